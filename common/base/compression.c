#include "common/base/compression.h"

#include <strings.h>

static const struct {
    const char *ending;
    const char *magic;
} SUPPORTED[] = {[COMPRESSION_GZIP] = {".gz", "\x1f\x8b"}};

static const struct {
    const char *magic;
    const char *description;
} UNSUPPORTED[] = {{"\x28\xb5\x2f\xfd", "compressed with zstd"},
                   {"\xfd\x37\x7a\x58", "compressed with xz"},
                   {"BZh9", "compressed with bzip2"}};

bool compression_has_ending(span name, const char *ending)
{
    const size_t length = strlen(ending);
    return name.length >= length &&
           strncasecmp(name.data + name.length - length, ending, length) == 0;
}

static bool has_magic(span start, const char *magic)
{
    return start.length >= strlen(magic) && memcmp(start.data, magic, strlen(magic)) == 0;
}

compression compression_of_name(span name)
{
    for (size_t kind = COMPRESSION_NONE + 1; kind < COUNT_OF(SUPPORTED); kind++)
        if (compression_has_ending(name, SUPPORTED[kind].ending))
            return (compression)kind;
    return COMPRESSION_NONE;
}

compression compression_of_bytes(span start)
{
    for (size_t kind = COMPRESSION_NONE + 1; kind < COUNT_OF(SUPPORTED); kind++)
        if (has_magic(start, SUPPORTED[kind].magic))
            return (compression)kind;
    return COMPRESSION_NONE;
}

span compression_stem(const char *name)
{
    span stem = {name, strlen(name)};
    const compression kind = compression_of_name(stem);
    if (kind != COMPRESSION_NONE)
        stem.length -= strlen(SUPPORTED[kind].ending);
    return stem;
}

const char *compression_unsupported(span start)
{
    for (size_t i = 0; i < COUNT_OF(UNSUPPORTED); i++)
        if (has_magic(start, UNSUPPORTED[i].magic))
            return UNSUPPORTED[i].description;
    return NULL;
}
