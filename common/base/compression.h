/* How compressed files are recognised, by their names and by their first bytes. No other file
 * spells these endings. The code that unpacks them is in stage/io. */
#ifndef DV_COMMON_BASE_COMPRESSION_H
#define DV_COMMON_BASE_COMPRESSION_H

#include "common/base/text.h"

typedef enum {
    COMPRESSION_NONE,
    COMPRESSION_GZIP,
    COMPRESSION_ZSTD,
    COMPRESSION_BZIP2,
    COMPRESSION_XZ
} compression;

/* The endings that compression_of_name knows, for SQL. Match it without regard to case. */
#define COMPRESSION_ENDING_REGEX "\\.(gz|zst|bz2|xz)$"

/* How a delivered file is compressed: by its ending, in any case, and by its first ten bytes. */
compression compression_of_name(span name);
compression compression_of_bytes(span start);

/* In any case. */
bool compression_has_ending(span name, const char *ending);

/* The name without such an ending. x.csv and x.csv.gz are the same delivery. */
span compression_stem(const char *name);

/* x.tar.gz for x.tgz, and so on; any other name as it is. */
const char *compression_long_name(arena *a, const char *name);

/* Such as "gzip". */
const char *compression_name(compression kind);

#endif
