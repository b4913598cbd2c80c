/* The file is a heading, a directory with a segment for each group, and the segments in any order.
 * Numbers are in the machine's byte order; on another machine the format number does not match. */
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
} segment;

typedef struct {
    uint64_t checksum; /* of the rest, with the directory */
    uint64_t format;
    fingerprint_file_shape shape;
    uint64_t bits;
    segment directory[1 << SPILL_MAX_BITS];
} heading;

struct fingerprint_file {
    const char *folder;
    buffer path;
    int fd;
    bool unsealed;
    _Atomic uint64_t end;
    heading heading;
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

static size_t heading_bytes(uint64_t bits)
{
    return offsetof(heading, directory) + (sizeof(segment) << bits);
}

static uint64_t heading_checksum(const heading *h)
{
    const size_t skipped = offsetof(heading, format);
    return checksum((const char *)h + skipped, heading_bytes(h->bits) - skipped);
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
    const heading *h = &p->heading;
    if (p->fd >= 0 && pread(p->fd, &p->heading, sizeof *h, 0) > 0 && h->format == FORMAT &&
        h->bits <= SPILL_MAX_BITS && h->checksum == heading_checksum(h) &&
        memcmp(&h->shape, &shape, sizeof shape) == 0)
        return p;
    fingerprint_file_close(p);
    return NULL;
}

uint64_t fingerprint_file_count(const fingerprint_file *p)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < (size_t)1 << p->heading.bits; i++)
        bytes += p->heading.directory[i].length;
    return bytes / p->heading.shape.entry_size;
}

static bool read_segment(const fingerprint_file *p, size_t index, buffer *out)
{
    const segment *s = &p->heading.directory[index];
    char *to = buffer_reserve(out, s->length);
    out->length += s->length;
    dv_error ignored;
    return temp_file_read(p->fd, p->folder, to, s->length, s->offset, &ignored) &&
           checksum(to, s->length) == s->checksum;
}

static void keep_group(buffer *entries, size_t size, hash_partition group)
{
    size_t kept = 0;
    for (size_t at = 0; at < entries->length; at += size) {
        if (hash_partition_of(entries->data + at, group.bits) != group.index)
            continue;
        memmove(entries->data + kept, entries->data + at, size);
        kept += size;
    }
    entries->length = kept;
}

bool fingerprint_file_read(const fingerprint_file *p, hash_partition group, buffer *out)
{
    const unsigned bits = (unsigned)p->heading.bits;
    bool ok = true;
    out->length = 0;
    if (bits < group.bits) {
        ok = read_segment(p, group.index >> (group.bits - bits), out);
        keep_group(out, p->heading.shape.entry_size, group);
    } else {
        const unsigned shift = bits - group.bits;
        for (size_t i = group.index << shift; ok && i < (group.index + 1) << shift; i++)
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
    p->end = heading_bytes(bits);
    p->heading.format = FORMAT;
    p->heading.shape = shape;
    p->heading.bits = bits;
    return p;
}

bool fingerprint_file_add(fingerprint_file *p, size_t group, span entries, dv_error *err)
{
    segment *s = &p->heading.directory[group];
    *s = (segment){.offset = atomic_fetch_add(&p->end, entries.length),
                   .length = entries.length,
                   .checksum = checksum(entries.data, entries.length)};
    return temp_file_write(p->fd, p->folder, entries, s->offset, err);
}

bool fingerprint_file_seal(fingerprint_file *p, dv_error *err)
{
    p->heading.checksum = heading_checksum(&p->heading);
    const span bytes = {(const char *)&p->heading, heading_bytes(p->heading.bits)};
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
    for (size_t i = 0; out->slots && i < (size_t)1 << p->heading.bits; i++) {
        entries.length = 0;
        if (!read_segment(p, i, &entries))
            fingerprint_file_unload(out);
        for (size_t at = 0; out->slots && at < entries.length; at += p->heading.shape.entry_size) {
            fingerprint print;
            memcpy(&print, entries.data + at, sizeof print);
            *fingerprint_file_slot(out, print) = print.low;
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
