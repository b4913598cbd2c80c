/* A thread's entries are sorted by their top bits into a run. Full runs go to the file, and each
 * thread's last one stays in memory. A partition is one slice of every run. */
#include "stage/cdc/hash_partitions.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "stage/io/temp_file.h"

enum { SLICES = 1 << PARTITION_MAX_BITS, READ_BYTES = 64 * 1024 };

typedef struct {
    char *memory; /* NULL if it is in the file */
    uint64_t offset;
    uint32_t *starts; /* of each slice, in bytes, and the end */
} sorted_run;

struct hash_partitions {
    const char *folder;
    size_t entry_size;
    size_t run_bytes;
    pthread_mutex_t lock;
    arena *a;
    sorted_run *runs;
    size_t run_count;
    int fd;
    uint64_t file_bytes;
    uint64_t count;
};

unsigned hash_partitions_bits(uint64_t count, size_t partition_size)
{
    unsigned bits = 0;
    while (bits < PARTITION_MAX_BITS && count >> bits > partition_size)
        bits++;
    return bits;
}

hash_partitions *hash_partitions_new(const char *folder, size_t entry_size, size_t run_bytes)
{
    hash_partitions *s = memory_new(1, sizeof *s);
    *s = (hash_partitions){.folder = folder,
                           .entry_size = entry_size,
                           .run_bytes = run_bytes,
                           .a = arena_new(),
                           .fd = -1};
    pthread_mutex_init(&s->lock, NULL);
    return s;
}

void hash_partitions_free(hash_partitions *s)
{
    if (!s)
        return;
    for (size_t i = 0; i < s->run_count; i++) {
        free(s->runs[i].memory);
        free(s->runs[i].starts);
    }
    if (s->fd >= 0)
        close(s->fd);
    pthread_mutex_destroy(&s->lock);
    arena_free(s->a);
    free(s);
}

/* Entries are a few words long, which a loop copies sooner than memcpy is called. */
static void copy_entry(char *to, const char *from, size_t size)
{
    const size_t word = sizeof(uint64_t);
    for (size_t at = 0; at + word < size; at += word)
        memcpy(to + at, from + at, word);
    memcpy(to + size - word, from + size - word, word);
}

/* Gives the starts of the slices. */
static uint32_t *sort_into(char *sorted, const buffer *entries, size_t size)
{
    uint32_t *starts = memory_new(SLICES + 2, sizeof *starts);
    const char *end = entries->data + entries->length;
    for (const char *entry = entries->data; entry < end; entry += size)
        starts[hash_partition_of(entry, PARTITION_MAX_BITS) + 2] += (uint32_t)size;
    for (size_t i = 2; i < SLICES + 2; i++)
        starts[i] += starts[i - 1];
    for (const char *entry = entries->data; entry < end; entry += size) {
        uint32_t *next = &starts[hash_partition_of(entry, PARTITION_MAX_BITS) + 1];
        copy_entry(sorted + *next, entry, size);
        *next += (uint32_t)size;
    }
    return starts;
}

static bool add_run(hash_partitions *s, const buffer *pending, buffer *spare, bool in_memory,
                    dv_error *err)
{
    const size_t length = pending->length;
    char *sorted = in_memory ? memory_resize(NULL, length, 1) : buffer_reserve(spare, length);
    sorted_run r = {.memory = in_memory ? sorted : NULL,
                    .starts = sort_into(sorted, pending, s->entry_size)};

    pthread_mutex_lock(&s->lock);
    if (!in_memory && s->fd < 0)
        s->fd = temp_file_open(s->folder, err);
    const int fd = s->fd;
    r.offset = s->file_bytes;
    s->file_bytes += in_memory ? 0 : length;
    s->count += length / s->entry_size;
    *ARENA_PUSH(s->a, s->runs, s->run_count) = r;
    pthread_mutex_unlock(&s->lock);

    return in_memory ||
           (fd >= 0 && temp_file_write(fd, s->folder, (span){sorted, length}, r.offset, err));
}

bool hash_partitions_offer(hash_partitions *s, buffer *pending, buffer *spare, bool last,
                           dv_error *err)
{
    if (!last && pending->length < s->run_bytes)
        return true;
    const bool ok = pending->length == 0 || add_run(s, pending, spare, last, err);
    pending->length = 0;
    if (last)
        buffer_free(pending);
    return ok;
}

uint64_t hash_partitions_count(const hash_partitions *s)
{
    return s->count;
}

bool hash_partitions_read(const hash_partitions *s, hash_partition partition, size_t *cursor,
                          buffer *out, dv_error *err)
{
    const unsigned shift = PARTITION_MAX_BITS - partition.bits;
    out->length = 0;
    while (*cursor < s->run_count && out->length < READ_BYTES) {
        const sorted_run *r = &s->runs[(*cursor)++];
        const size_t start = r->starts[partition.index << shift];
        const size_t length = r->starts[(partition.index + 1) << shift] - start;
        char *to = buffer_reserve(out, length);
        if (r->memory)
            memcpy(to, r->memory + start, length);
        else if (!temp_file_read(s->fd, s->folder, to, length, r->offset + start, err))
            return false;
        out->length += length;
    }
    return true;
}
