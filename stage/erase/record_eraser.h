/* Rewrites the records of one file that have an erased key. For one thread.
 *
 * Each such record is read twice as stage one would read it: as it is, and after its edit. Whatever
 * then differs, and should not, goes into a note. Say that name is personal, and that
 * "where = name <> 'test'":
 *
 *   record          edited           read again     note
 *   7,Ann,12.50     9305…,,12.50     filtered       {"fate":"loaded"}
 *   7,test,0.00     9305…,,0.00      filtered       none
 *   7,Ann           9,xxx            ragged         {"fate":"unreadable","values":{"id":"9305…"}}
 *
 * The last is a stand-in. A record without sure columns is searched for the key as a word, and
 * keeps only its signs, and in its note the keys that could be read. */
#ifndef DV_STAGE_ERASE_RECORD_ERASER_H
#define DV_STAGE_ERASE_RECORD_ERASER_H

#include "stage/erase/clean_records.h"
#include "stage/erase/file_plan.h"
#include "stage/erase/file_text.h"
#include "stage/erase/survey.h"
#include "stage/format/reader.h"
#include "stage/format/record_editor.h"

/* What one thread has found. */
typedef struct {
    text_edits edits; /* only those that change something */
    const erased_key **keys;
    size_t key_count;    /* one for each time that a key or its token was found */
    bool *site_is_found; /* by site of the plan */
    int64_t *elsewhere;  /* by column of the header: see survey.h */
} eraser_findings;

typedef struct {
    const erased_keys *keys;
    const file_plan *plan;
    const reader *reader;
    const record_editor *editor;
    const row_notes *notes;
    size_t part;
    const survey *survey; /* may be NULL */
    clean_records *clean; /* may be NULL */
    /* The records of the batch before, if those have no erased key. May be empty. */
    known_fingerprints known;
    fingerprint context; /* see record_context.h */
} eraser_request;

typedef struct record_eraser record_eraser;

/* The findings go into `a`. */
record_eraser *record_eraser_new(arena *a, const eraser_request *request, eraser_findings *out,
                                 dv_error *err);
void record_eraser_free(record_eraser *e);

/* `offsets` says where each record is in the text. */
bool record_eraser_take(record_eraser *e, const chunk *c, const size_t *offsets, dv_error *err);

/* A key of that source that stands in the text as a word, or NULL. */
const erased_key *record_eraser_search(const erased_keys *keys, key_finder *finder,
                                       const char *source_name, span text);

/* Appends the text with x for each letter and 9 for each digit. */
void record_eraser_mask(span text, buffer *out);

#endif
