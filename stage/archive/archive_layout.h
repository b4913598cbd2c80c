/* Where things lie in the archive.
 *
 *   <source>/<sha256>_<name>   a delivered file, with .zst behind if dvload compressed it
 *   cache/<source>/            what may be lost: files on their way in, fingerprints, working files
 *   journal.jsonl              see common/journal/journal.h
 *   keys/<table>.tsv           see vault/replay/surrogate_keys.h
 *
 * A delivered file gets its name only once it is whole and durable. The cache is always on the
 * local file system. */
#ifndef DV_STAGE_ARCHIVE_ARCHIVE_LAYOUT_H
#define DV_STAGE_ARCHIVE_ARCHIVE_LAYOUT_H

#include "common/ledger/batch.h"
#include "common/model/model.h"

/* Where the archive keeps the file, without any COMPRESSION_ARCHIVE_ENDING. */
const char *archive_path(arena *a, const model *m, const char *source_name, const batch_file *file);

/* <archive>/cache/<source>, created if it is missing. */
const char *archive_cache(arena *a, const model *m, const char *source_name, dv_error *err);

/* Removes one file from the source's cache. */
void archive_forget(arena *a, const model *m, const char *source_name, const char *name);

/* Removes every file from the source's cache but those named. Call it under the source's lock. */
void archive_sweep(arena *a, const model *m, const char *source_name, names keep);

#endif
