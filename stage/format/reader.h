/* Reads one file of a batch, once, in whatever format it has:
 *
 *   storage -> file_stream (checksums, archive copy) -> contents -> the format -> chunks of records
 */
#ifndef DV_STAGE_FORMAT_READER_H
#define DV_STAGE_FORMAT_READER_H

#include "stage/format/contents.h"
#include "stage/format/row_notes.h"

typedef struct reader reader;

/* Reads up to the header. Faults of the file are DV_BAD_INPUT and name it; a delivered file that
 * changes while it is read is DV_NOT_READY; a damaged archive copy is DV_FAILED. The reader
 * allocates from `a` only in reader_open and reader_finish. */
reader *reader_open(arena *a, const reader_options *options, dv_error *err);
const file_columns *reader_columns(const reader *r);

/* What the file turned out to be. Its text is the reader's to read. */
const contents *reader_contents(const reader *r);

/* NULL unless erasure has rewritten the file. */
const row_notes *reader_notes(const reader *r);

/* Reads a text that the caller has taken out of `origin` already. Such a reader has no position,
 * contents or notes. */
reader *reader_open_text(arena *a, const reader_options *options, const contents *origin,
                         byte_source text, dv_error *err);

/* For a caller that needs one format, whatever the file's name and settings say. reader_format_file
 * is then what that format's open gave. */
reader *reader_open_as(arena *a, const format_ops *format, const reader_options *options,
                       dv_error *err);
const void *reader_format_file(const reader *r);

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

/* Decodes the records of one reader on one thread. It may be freed after the reader is closed. */
typedef struct {
    const format_ops *format;
    void *state;
} row_decoder;

row_decoder row_decoder_new(const reader *r);
void row_decoder_free(row_decoder d);

static inline fields row_decoder_decode(row_decoder d, const record *r)
{
    return d.format->decode(d.state, r);
}

#endif
