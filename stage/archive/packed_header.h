/* The start and the end of a file that dvload has compressed. docs/reference/archive.md has the
 * layout:
 *
 *   whole        header, zstd frame of the file
 *   difference   header, zstd frame of new bytes, zstd frame of instructions, its base's name
 *
 * The header repeats the SHA-256 in the file's name. No delivered file can contain its own, so none
 * is mistaken for one of these. */
#ifndef DV_STAGE_ARCHIVE_PACKED_HEADER_H
#define DV_STAGE_ARCHIVE_PACKED_HEADER_H

#include <limits.h>

#include "common/base/text.h"

enum { PACKED_HEADER_BYTES = 136, SKETCH_SLOTS = 16 };

/* A few bits about a file's first lines, by which its successor finds it. */
typedef struct {
    uint16_t slots[SKETCH_SLOTS];
} sketch;

sketch sketch_of(span start);

/* From 0 to SKETCH_SLOTS, in step with the share of lines that the two have in common. */
size_t sketch_likeness(const sketch *x, const sketch *y);

typedef struct {
    uint64_t instructions_at; /* where the first frame ends */
    uint64_t base_at;         /* where the second ends; in a whole file, the same */
    sketch sketch;
    char base[NAME_MAX + 1]; /* an entry name; empty in a whole file */
} packed_header;

/* `entry` starts with the file's hex SHA-256. */
void packed_header_spell(const packed_header *h, const char *entry, char out[PACKED_HEADER_BYTES]);

/* False, and zeroes, unless the open file has an intact header for that SHA-256. */
bool packed_header_read(int fd, const char *entry, packed_header *out);

#endif
