/* Reads one file of a batch, once: checksum and archive copy, then gunzip, decoding, the header,
 * and chunks of whole records. */
#ifndef DV_STAGE_FORMAT_READER_H
#define DV_STAGE_FORMAT_READER_H

#include "common/ledger/batch.h"
#include "common/model/model.h"

enum { RECORD_LIMIT = 20 << 20, COLUMN_LIMIT = 1500 };

typedef struct reader reader;

typedef enum { RECORD_SOUND, RECORD_TEXT_AFTER_QUOTE, RECORD_OPEN_QUOTE } record_flaw;

typedef struct {
    span raw;     /* UTF-8 as far as the file is, without the line end */
    int64_t line; /* where it starts, from 1 */
    record_flaw flaw;
} record;

/* Start it at {0} and use it again for the next chunk. Blank lines, comments, the header, the
 * footer and the trailer are not among the records. */
typedef struct {
    buffer bytes;
    record *records;
    size_t count;
    size_t capacity;
    buffer first; /* the bytes of records that were kept back in case they ended the file */
} chunk;

/* What the header and the settings together say of a file's shape. */
typedef struct {
    const file_format *format;
    names header; /* by identifier_column, with aliases resolved */
    names labels; /* the header as the file spells it */
    const char *header_line;
    names header_rows; /* the text of each row of a header that has several */
    char delimiter;
    span long_delimiter; /* empty, or all its bytes, the first of which is `delimiter` */
    span comment;        /* empty, or what a comment line starts with */
    char quote;          /* 0: none */
    char escape;         /* 0: none */
    bool space_after_delimiter;
    bool delimiter_ends_line;
    size_t spare_fields;    /* how many empty fields a row may have after the last column */
    bool verbatim;          /* PostgreSQL wrote it: every line is a row, also an empty one */
    bool empty_is_text;     /* a quoted empty field is not NULL: datavault4dbt's rules need that */
    int64_t first_row_line; /* of the first record */
    const char *signature;  /* equal signatures read equal records alike */
} dialect;

static inline bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

static inline bool is_delimiter_byte(const dialect *d, char c)
{
    return c == d->delimiter || (d->long_delimiter.length > 0 &&
                                 memchr(d->long_delimiter.data, c, d->long_delimiter.length));
}

typedef struct {
    const model *model;
    const source *source;
    batch_file *file;
    names required;      /* the header is the first early line that has them all */
    bool archive;        /* copy a delivered file into the archive */
    size_t chunk_bytes;  /* 0 for the default */
    names labels_before; /* of the file before, in which no colliding header may have had another
                            place */
} reader_options;

/* Reads up to the header. Faults of the file are DV_BAD_INPUT and name it; a delivered file that
 * changes while it is read is DV_NOT_READY; a damaged archive copy is DV_FAILED. The reader
 * allocates from `a` only in reader_open and reader_finish. */
reader *reader_open(arena *a, const reader_options *options, dv_error *err);
const dialect *reader_dialect(const reader *r);

/* One thread at a time. A chunk without records means the end of the file. */
bool reader_next(reader *r, chunk *out, dv_error *err);

/* Bytes of the stored file that have been read. */
int64_t reader_position(const reader *r);

/* After the end: whether the last line has its line end. */
bool reader_ends_line(const reader *r);

/* After the end: checks trailer and checksums, makes the archive copy durable and fills in the
 * file's sha256 and bytes. `rows` is how many records were not blank. */
bool reader_finish(reader *r, int64_t rows, dv_error *err);

/* Discards an unfinished archive copy. */
void reader_close(reader *r);

void chunk_free(chunk *c);

#endif
