/* Takes the erased keys out of one file. `erase` does this to each archived file, and stage one to
 * each later delivery, so both come out alike.
 *
 *   file_text       the file's text, in a working file
 *   reader          its records; here each is found again in that text
 *   record_eraser   on each worker: the edits of the records that have a key
 *   here            the lines between the records, such as titles, comments and footers, and all
 *                   of a file that cannot be read: a line with a key as a word is masked
 *
 * Everything else stays as it is, with its line numbers. */
#ifndef DV_STAGE_ERASE_FILTER_H
#define DV_STAGE_ERASE_FILTER_H

#include "common/thread/thread_pool.h"
#include "stage/erase/record_eraser.h"

typedef struct {
    /* As it would be staged, but for the table. Its file `part` gets its sha256 and bytes. */
    const stage_request *request;
    size_t part;
    const erased_keys *keys;
    const plain_keys *surveyed; /* may be NULL */
    clean_records *clean;       /* likewise; for one search of many files */
} filter_request;

typedef struct {
    file_text text;
    bool is_changed;       /* the archive must keep what filter_write gives, and not the file */
    bool is_readable;      /* it has a header, and records to its end */
    const file_plan *plan; /* NULL if it has no header */
    eraser_findings found;
    arena *workers[THREAD_POOL_MAX_THREADS];
} filtered_file;

/* Whether a file of that source and name may hold an erased key. Its source need not have one: the
 * file may be a zip or workbook that another source reads too. */
bool filter_concerns(arena *a, const erased_keys *keys, const source *s, const char *file_name);

/* Close `out` also after a failure. A fault of the file is no failure; see file_text. */
bool filter_open(arena *a, const filter_request *request, filtered_file *out, dv_error *err);
bool filter_write(const filtered_file *f, byte_sink to, dv_error *err);
void filter_close(filtered_file *f);

#endif
