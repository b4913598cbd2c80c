/* The file <archive>/journal.jsonl: its lock, its lines and its appends. journal.h says what the
 * lines mean.
 *
 * Every line of an append but the last has "more": true. A crash may leave an append unfinished,
 * and then none of its lines counts. */
#ifndef DV_COMMON_JOURNAL_JOURNAL_FILE_H
#define DV_COMMON_JOURNAL_JOURNAL_FILE_H

#include <jansson.h>

#include "common/model/model.h"

typedef enum { JOURNAL_READ, JOURNAL_WRITE, JOURNAL_CREATE } journal_access;

typedef struct {
    const char *path;
    const char *folder;
    int fd; /* negative if there is no journal */
    char *text;
    size_t size;
    size_t whole; /* the end of the last finished append; 0 if there is none */
    int64_t format;
    const char *warehouse_id;
    const char *holder; /* of the last entry */
    int64_t revision;   /* of the last entry; 0 if there is none */
} journal_file;

/* Locks it until journal_file_close, which is due also after a failure. Only for reading may the
 * file be absent. */
bool journal_file_open(arena *a, const model *m, journal_access access, journal_file *f,
                       dv_error *err);
void journal_file_close(journal_file *f);

/* Steps through the entries; start `*at` at 0. False after the last. `*entry` is for the caller to
 * release, and NULL for a line that is not JSON. */
bool journal_file_next(const journal_file *f, size_t *at, json_t **entry);

/* Always false. `line` is 0 if it is not known. */
bool journal_file_damaged(const journal_file *f, size_t line, dv_error *err);

/* `lines` end with a line end. An empty journal gets its first line, and an older one this
 * release's format number. */
bool journal_file_append(const journal_file *f, const char *warehouse_id, span lines,
                         dv_error *err);
bool journal_file_flush(const journal_file *f, dv_error *err);

/* Puts a journal with just these lines in its place, durably. */
bool journal_file_replace(arena *a, const journal_file *f, const char *warehouse_id, span lines,
                          dv_error *err);

#endif
