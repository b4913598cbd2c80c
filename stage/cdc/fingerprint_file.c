/* The file is a header, a directory with a segment for each partition, and the segments in any
 * order. Numbers are in the machine's byte order; on another machine the format number does not
 * match. */
#include "stage/cdc/fingerprint_file.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "common/base/disk.h"
#include "stage/io/temp_file.h"

enum { FORMAT = 1, HUGE_PAGE_BYTES = 2 * 1024 * 1024 };

typedef struct {
    uint64_t offset;
    uint64_t length;
    uint64_t checksum;
} file_segment;

typedef struct {
    uint64_t checksum; /* of the rest, with the directory */
    uint64_t format;
    fingerprint_file_shape shape;
    uint64_t bits;
    file_segment directory[1 << PARTITION_MAX_BITS];
} file_header;

struct fingerprint_file {
    const char *folder;
    buffer path;
    int fd;
    bool unsealed;
    _Atomic uint64_t end;
    file_header file_header;
};

fingerprint fingerprint_of(span bytes)
{
    const XXH128_hash_t hash = XXH3_128bits(bytes.data, bytes.length);
    return (fingerprint){hash.high64, hash.low64};
}

static uint64_t checksum(const char *bytes, size_t length)
{
    return fingerprint_of((span){bytes, length}).low;
}

static size_t header_bytes(uint64_t bits)
{
    return offsetof(file_header, directory) + (sizeof(file_segment) << bits);
}

static uint64_t header_checksum(const file_header *h)
{
    const size_t skipped = offsetof(file_header, format);
    return checksum((const char *)h + skipped, header_bytes(h->bits) - skipped);
}

static fingerprint_file *open_file(const char *folder, const char *name, bool creates)
{
    fingerprint_file *p = memory_new(1, sizeof *p);
    p->folder = folder;
    buffer_printf(&p->path, "%s/%s%c", folder, name, '\0');
    p->fd = creates ? disk_create(p->path.data) : open(p->path.data, O_RDONLY | O_CLOEXEC);
    return p;
}

void fingerprint_file_close(fingerprint_file *p)
{
    if (!p)
        return;
    if (p->unsealed)
        (void)unlink(p->path.data);
    if (p->fd >= 0)
        close(p->fd);
    buffer_free(&p->path);
    free(p);
}

fingerprint_file *fingerprint_file_open(const char *folder, const char *name,
                                        fingerprint_file_shape shape)
{
    fingerprint_file *p = open_file(folder, name, false);
    const file_header *h = &p->file_header;
    if (p->fd >= 0 && pread(p->fd, &p->file_header, sizeof *h, 0) > 0 && h->format == FORMAT &&
        h->bits <= PARTITION_MAX_BITS && h->checksum == header_checksum(h) &&
        memcmp(&h->shape, &shape, sizeof shape) == 0)
        return p;
    fingerprint_file_close(p);
    return NULL;
}

uint64_t fingerprint_file_count(const fingerprint_file *p)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < (size_t)1 << p->file_header.bits; i++)
        bytes += p->file_header.directory[i].length;
    return bytes / p->file_header.shape.entry_size;
}

static bool read_segment(const fingerprint_file *p, size_t index, buffer *out)
{
    const file_segment *s = &p->file_header.directory[index];
    char *to = buffer_reserve(out, s->length);
    out->length += s->length;
    dv_error ignored;
    return temp_file_read(p->fd, p->folder, to, s->length, s->offset, &ignored) &&
           checksum(to, s->length) == s->checksum;
}

static void keep_partition(buffer *entries, size_t size, hash_partition partition)
{
    size_t kept = 0;
    for (size_t at = 0; at < entries->length; at += size) {
        if (hash_partition_of(entries->data + at, partition.bits) != partition.index)
            continue;
        memmove(entries->data + kept, entries->data + at, size);
        kept += size;
    }
    entries->length = kept;
}

bool fingerprint_file_read(const fingerprint_file *p, hash_partition partition, buffer *out)
{
    const unsigned bits = (unsigned)p->file_header.bits;
    bool ok = true;
    out->length = 0;
    if (bits < partition.bits) {
        ok = read_segment(p, partition.index >> (partition.bits - bits), out);
        keep_partition(out, p->file_header.shape.entry_size, partition);
    } else {
        const unsigned shift = bits - partition.bits;
        for (size_t i = partition.index << shift; ok && i < (partition.index + 1) << shift; i++)
            ok = read_segment(p, i, out);
    }
    if (!ok)
        out->length = 0;
    return ok;
}

fingerprint_file *fingerprint_file_create(const char *folder, const char *name,
                                          fingerprint_file_shape shape, unsigned bits,
                                          dv_error *err)
{
    fingerprint_file *p = open_file(folder, name, true);
    if (p->fd < 0) {
        error_system(err, "could not create file \"%s\"", p->path.data);
        fingerprint_file_close(p);
        return NULL;
    }
    p->unsealed = true;
    p->end = header_bytes(bits);
    p->file_header.format = FORMAT;
    p->file_header.shape = shape;
    p->file_header.bits = bits;
    return p;
}

bool fingerprint_file_add(fingerprint_file *p, size_t partition, span entries, dv_error *err)
{
    file_segment *s = &p->file_header.directory[partition];
    *s = (file_segment){.offset = atomic_fetch_add(&p->end, entries.length),
                        .length = entries.length,
                        .checksum = checksum(entries.data, entries.length)};
    return temp_file_write(p->fd, p->folder, entries, s->offset, err);
}

bool fingerprint_file_seal(fingerprint_file *p, dv_error *err)
{
    p->file_header.checksum = header_checksum(&p->file_header);
    const span bytes = {(const char *)&p->file_header, header_bytes(p->file_header.bits)};
    p->unsealed = !temp_file_write(p->fd, p->folder, bytes, 0, err);
    return !p->unsealed;
}

size_t fingerprint_file_known_bytes(const fingerprint_file *p)
{
    const uint64_t slots = 2 * fingerprint_file_count(p) + 1;
    return slots <= UINT32_MAX ? slots * sizeof(uint64_t) : SIZE_MAX;
}

void fingerprint_file_load(const fingerprint_file *p, known_fingerprints *out)
{
    const size_t bytes = fingerprint_file_known_bytes(p);
    void *slots = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (slots == MAP_FAILED)
        return;
    /* Look-ups are random, so with small pages nearly each would miss the TLB. */
    if (bytes > HUGE_PAGE_BYTES)
        (void)madvise(slots, bytes, MADV_HUGEPAGE);
    *out = (known_fingerprints){.slots = slots, .size = bytes / sizeof(uint64_t)};

    buffer entries = {0};
    for (size_t i = 0; out->slots && i < (size_t)1 << p->file_header.bits; i++) {
        entries.length = 0;
        if (!read_segment(p, i, &entries))
            fingerprint_file_unload(out);
        for (size_t at = 0; out->slots && at < entries.length;
             at += p->file_header.shape.entry_size) {
            fingerprint fp;
            memcpy(&fp, entries.data + at, sizeof fp);
            *fingerprint_file_slot(out, fp) = fp.low;
        }
    }
    buffer_free(&entries);
}

void fingerprint_file_unload(known_fingerprints *known)
{
    if (known->slots)
        (void)munmap(known->slots, known->size * sizeof *known->slots);
    *known = (known_fingerprints){0};
}
