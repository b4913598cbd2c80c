/* What a file format must offer, so that the rest of stage one need not know it.
 *
 *   once for a file        open -> columns
 *   one thread at a time   next_chunk splits the file into records, and ignores their values
 *   on every worker        decode turns a record into its values, as text
 *   once for a file        finish -> close
 *
 * Only decode runs in parallel, so that is where the work belongs. A record is not decoded at all
 * if `select = changed` finds its bytes in the batch before.
 *
 * These are the formats of text. contents.h says how a file becomes text, and formats.h how a
 * format that is not text is added. */
#ifndef DV_STAGE_FORMAT_FORMAT_H
#define DV_STAGE_FORMAT_FORMAT_H

#include <stdlib.h>

#include "common/ledger/batch.h"
#include "common/model/model.h"
#include "stage/io/byte_source.h"

enum { RECORD_LIMIT = 20 << 20, COLUMN_LIMIT = 1500, RECORD_SOUND = 0 };

/* Text that repeats itself compresses about 100 times, and a run of one byte 1000 times or more. */
enum { EXPANSION_LIMIT = 1000, FREE_EXPANSION_BYTES = 256 << 20 };

/* Fails if `given` bytes are too many to have come out of `stored` ones. */
bool format_check_expansion(const char *file_name, uint64_t stored, uint64_t given, dv_error *err);

/* One row, not yet decoded. */
typedef struct {
    /* Its text without the line end, which `dvload rejects` shows. Change detection compares it, so
     * under one signature equal bytes must give equal values. */
    span raw;
    int64_t line; /* the line on which it starts, or its row number; it rises, from 1 */
    int flaw;     /* RECORD_SOUND, or the format's own note to its decode of what is wrong */
} record;

/* Some records of a file, in their order. Start it at {0} and use it again for the next chunk. */
typedef struct {
    record *records;
    size_t count;
    size_t capacity;
    buffer bytes;   /* the records point into these two */
    buffer earlier; /* for records that were read with an earlier chunk, and held back */
} chunk;

static inline void chunk_add(chunk *c, record r)
{
    if (c->count == c->capacity) {
        c->capacity = c->capacity * 2 + 64;
        c->records = memory_resize(c->records, c->capacity, sizeof *c->records);
    }
    c->records[c->count++] = r;
}

static inline void chunk_free(chunk *c)
{
    buffer_free(&c->bytes);
    buffer_free(&c->earlier);
    free(c->records);
    *c = (chunk){0};
}

typedef struct {
    names header;          /* by identifier_column, with aliases resolved */
    names labels;          /* the header as the file spells it */
    names absent;          /* without a header: the columns that none of the rows read has */
    const char *signature; /* files with equal signatures decode equal records alike */
    bool is_guess;         /* see guess_columns */
} file_columns;

typedef enum {
    FIELDS_OK,
    FIELDS_BLANK,  /* not a row, and not counted: only separators, a rule, or skipped totals */
    FIELDS_RAGGED, /* rejected for too many or too few fields; `values` has the leading ones */
    FIELDS_BROKEN, /* rejected without values: bad quoting, bad UTF-8, a second header, totals */
} fields_outcome;

/* A decoded record. */
typedef struct {
    fields_outcome outcome;
    bool is_one_row;    /* if ragged: it is surely a single row, so a leading key can be read */
    bool may_be_joined; /* if rejected: it may be several rows; see take_joined_row */
    const span *values; /* one for each column of the header, in valid UTF-8; empty ones are NULL */
    /* NULL, or for each value whether the file holds it as a number, a date or a boolean. */
    const bool *native;
    size_t found;       /* how many fields the record had */
    const char *reason; /* if rejected: the cause, to follow "line 7 ", and any setting for it */
} fields;

typedef struct {
    const model *model;
    const source *source;
    batch_file *file;
    names required;     /* the header is the first early line that has them all */
    bool archive;       /* copy a delivered file into the archive */
    size_t chunk_bytes; /* 0 for the default */
    /* Of the file before. They show colliding headers that swap places, and in a format without a
     * header they stay columns although no row has them. */
    names labels_before;
    /* A format without a header is read twice, first for its columns. With this it guesses them
     * from its first rows, and fails with CAUSE_MORE_COLUMNS at any later point if that was wrong.
     */
    bool guess_columns;
    file_kind origin; /* set by the reader for a text's format: what the text came from */
    /* For `init`. If set, they get what `member` and `sheet` have to choose from, also on failure.
     */
    names *members;
    names *sheets;
} reader_options;

/* `file` is what open gave, and `decoder` what decoder_new gave. Faults of the file's contents are
 * DV_BAD_INPUT, and name the file. */
typedef struct {
    /* Reads as far as it takes to know the columns. `contents` is already decompressed. NULL on
     * failure. `options` lasts only for the call. Only open and finish may allocate from `a`. */
    void *(*open)(arena *a, const reader_options *options, byte_source contents, dv_error *err);
    const file_columns *(*columns)(const void *file);

    /* Replaces `out` with about `chunk_bytes` of records, and with none at the end. */
    bool (*next_chunk)(void *file, chunk *out, dv_error *err);

    /* After the end. False if the last row could have been truncated without a trace. */
    bool (*ends_line)(const void *file);

    /* After the end: checks what the file says about itself, such as its number of rows. `rows` is
     * how many records were not blank. */
    bool (*finish)(void *file, int64_t rows, dv_error *err);
    void (*close)(void *file);

    /* State for one thread, which may run while another is in next_chunk. It may be freed after
     * its file is closed. What decode gives lasts until its next call. */
    void *(*decoder_new)(const void *file);
    fields (*decode)(void *decoder, const record *r);
    void (*decoder_free)(void *decoder);

    /* Only for a format that sets `may_be_joined`. Takes the raw text of the next row off `rest`;
     * false if there is none. Each is rejected by itself, so that all count towards max_rejects.
     * The reason for all but the first is `joined_reason` and the first one's line. */
    bool (*take_joined_row)(record *rest, record *row);
    const char *joined_reason;

    const struct record_editor *editor; /* for erasure */
} format_ops;

#endif
