#include "stage/archive/packed_header.h"

#include <unistd.h>
#include <xxhash.h>

#include "stage/archive/archive_layout.h"

/* A frame that zstd skips, its length, and the name of the format. */
static const char MAGIC[] = "\x50\x2a\x4d\x18\x80\0\0\0dvload1\n";

enum { SHA256_AT = 16, INSTRUCTIONS_AT = 80, BASE_AT = 88, SKETCH_AT = 96, CHECK_AT = 128 };

/* Each line falls into one slot by its hash, and a slot keeps the greatest that it has seen. */
sketch sketch_of(span start)
{
    sketch s = {0};
    for (size_t at = 0; at < start.length;) {
        const char *end = memchr(start.data + at, '\n', start.length - at);
        const size_t length = end ? (size_t)(end - start.data) - at : start.length - at;
        const uint64_t hash = XXH3_64bits(start.data + at, length);
        uint16_t *slot = &s.slots[hash % SKETCH_SLOTS];
        if (hash >> 48 > *slot)
            *slot = (uint16_t)(hash >> 48);
        at += length + 1;
    }
    return s;
}

size_t sketch_likeness(const sketch *x, const sketch *y)
{
    size_t same = 0;
    for (size_t i = 0; i < SKETCH_SLOTS; i++)
        same += x->slots[i] != 0 && x->slots[i] == y->slots[i];
    return same;
}

static void put_number(char *to, uint64_t number, size_t bytes)
{
    for (size_t i = 0; i < bytes; i++)
        to[i] = (char)(number >> 8 * i);
}

static uint64_t get_number(const char *from, size_t bytes)
{
    uint64_t number = 0;
    for (size_t i = 0; i < bytes; i++)
        number |= (uint64_t)(uint8_t)from[i] << 8 * i;
    return number;
}

void packed_header_spell(const packed_header *h, const char *entry, char out[PACKED_HEADER_BYTES])
{
    memcpy(out, MAGIC, SHA256_AT);
    memcpy(out + SHA256_AT, entry, ARCHIVE_SHA256_DIGITS);
    put_number(out + INSTRUCTIONS_AT, h->instructions_at, 8);
    put_number(out + BASE_AT, h->base_at, 8);
    for (size_t i = 0; i < SKETCH_SLOTS; i++)
        put_number(out + SKETCH_AT + 2 * i, h->sketch.slots[i], 2);
    const uint64_t of_base = XXH3_64bits(h->base, strlen(h->base));
    put_number(out + CHECK_AT, XXH3_64bits_withSeed(out, CHECK_AT, of_base), 8);
}

bool packed_header_read(int fd, const char *entry, packed_header *out)
{
    *out = (packed_header){0};
    char bytes[PACKED_HEADER_BYTES];
    if (pread(fd, bytes, sizeof bytes, 0) != sizeof bytes || memcmp(bytes, MAGIC, SHA256_AT) != 0)
        return false;
    packed_header h = {.instructions_at = get_number(bytes + INSTRUCTIONS_AT, 8),
                       .base_at = get_number(bytes + BASE_AT, 8)};
    for (size_t i = 0; i < SKETCH_SLOTS; i++)
        h.sketch.slots[i] = (uint16_t)get_number(bytes + SKETCH_AT + 2 * i, 2);
    if (h.instructions_at > h.base_at || pread(fd, h.base, NAME_MAX, (off_t)h.base_at) < 0)
        return false;
    char expected[PACKED_HEADER_BYTES];
    packed_header_spell(&h, entry, expected);
    if (memcmp(bytes, expected, sizeof bytes) != 0 || (*h.base && !archive_is_entry(h.base)))
        return false;
    *out = h;
    return true;
}
