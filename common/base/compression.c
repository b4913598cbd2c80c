#include "common/base/compression.h"

#include <strings.h>

/* `tar_ending` is short for ".tar" and the ending. */
static const struct {
    const char *name;
    const char *ending;
    const char *tar_ending;
} KINDS[] = {[COMPRESSION_GZIP] = {"gzip", ".gz", ".tgz"},
             [COMPRESSION_ZSTD] = {"zstd", ".zst", ".tzst"},
             [COMPRESSION_BZIP2] = {"bzip2", ".bz2", ".tbz2"},
             [COMPRESSION_XZ] = {"xz", ".xz", ".txz"}};

/* A question mark is any byte. pzstd starts with a frame that is skipped. bzip2's own mark could
 * start a text, so that of its first block, or of its end, is taken too. */
static const struct {
    const char *magic;
    compression kind;
} MAGICS[] = {{"\x1f\x8b", COMPRESSION_GZIP},          {"\x28\xb5\x2f\xfd", COMPRESSION_ZSTD},
              {"P*M\x18", COMPRESSION_ZSTD},           {"BZh?1AY&SY", COMPRESSION_BZIP2},
              {"BZh?\x17rE8P\x90", COMPRESSION_BZIP2}, {"\xfd\x37zXZ", COMPRESSION_XZ}};

bool compression_has_ending(span name, const char *ending)
{
    const size_t length = strlen(ending);
    return name.length >= length &&
           strncasecmp(name.data + name.length - length, ending, length) == 0;
}

static bool has_magic(span start, const char *magic)
{
    for (size_t i = 0; magic[i]; i++)
        if (i == start.length || (magic[i] != '?' && magic[i] != start.data[i]))
            return false;
    return true;
}

const char *compression_name(compression kind)
{
    return KINDS[kind].name;
}

compression compression_of_name(span name)
{
    for (size_t kind = COMPRESSION_NONE + 1; kind < COUNT_OF(KINDS); kind++)
        if (compression_has_ending(name, KINDS[kind].ending))
            return (compression)kind;
    return COMPRESSION_NONE;
}

compression compression_of_bytes(span start)
{
    for (size_t i = 0; i < COUNT_OF(MAGICS); i++)
        if (has_magic(start, MAGICS[i].magic))
            return MAGICS[i].kind;
    return COMPRESSION_NONE;
}

span compression_stem(const char *name)
{
    span stem = {name, strlen(name)};
    const compression kind = compression_of_name(stem);
    if (kind != COMPRESSION_NONE)
        stem.length -= strlen(KINDS[kind].ending);
    return stem;
}

const char *compression_long_name(arena *a, const char *name)
{
    const size_t length = strlen(name);
    for (size_t kind = COMPRESSION_NONE + 1; kind < COUNT_OF(KINDS); kind++)
        if (compression_has_ending((span){name, length}, KINDS[kind].tar_ending))
            return arena_printf(a, "%.*s.tar%s", (int)(length - strlen(KINDS[kind].tar_ending)),
                                name, KINDS[kind].ending);
    return name;
}
