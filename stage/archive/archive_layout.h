/* Where things lie in the archive.
 *
 *   <source>/<sha256>_<name>   a delivered file: its entry name, and the ending of its form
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

enum { ARCHIVE_SHA256_DIGITS = 64 };

/* In the order in which a reader looks for them. */
typedef enum { ARCHIVE_PLAIN, ARCHIVE_DIFFERENCE, ARCHIVE_WHOLE } archive_form;
#define ARCHIVE_FORMS (ARCHIVE_WHOLE + 1)

/* <sha256>_<name>, by which a source's folder knows the file in any form. */
const char *archive_entry(arena *a, const batch_file *file);
bool archive_is_entry(const char *name);

/* Puts the form's ending behind the path of a plain copy; takes any form's ending off. */
const char *archive_form_path(arena *a, const char *plain, archive_form form);
const char *archive_without_ending(arena *a, const char *name);

const char *archive_source_folder(arena *a, const model *m, const char *source_name);

/* Where the archive would keep a plain copy of the file. */
const char *archive_path(arena *a, const model *m, const char *source_name, const batch_file *file);

/* <archive>/cache/<source>. The second creates it if it is missing. */
const char *archive_cache_path(arena *a, const model *m, const char *source_name);
const char *archive_cache(arena *a, const model *m, const char *source_name, dv_error *err);

/* Removes one file from the source's cache. */
void archive_forget(arena *a, const model *m, const char *source_name, const char *name);

/* Removes every file from the source's cache but those named. Call it under the source's lock. */
void archive_sweep(arena *a, const model *m, const char *source_name, names keep);

#endif
