/* A file's whole text in a working file without a name, so that it can be searched first and then
 * written out with some stretches replaced. */
#ifndef DV_STAGE_ERASE_FILE_TEXT_H
#define DV_STAGE_ERASE_FILE_TEXT_H

#include "stage/archive/file_stream.h"
#include "stage/format/contents.h"
#include "stage/format/row_notes.h"
#include "stage/io/temp_file.h"

typedef struct {
    file_stream *stream;
    contents *contents; /* NULL if it could not be opened */
    row_notes *notes;   /* of a file that has been rewritten before */
    bool is_lost;       /* the file gives no text, as when it is a damaged zip */
    dv_error fault;     /* why it is lost, or that it does not match its checksum file */
    spool stored;       /* the text in its own encoding, without the notes */

    /* After file_text_view: */
    const char *encoding;
    spool decoded;
    span text; /* in UTF-8, as far as it is valid */
    void *mapping;
} file_text;

/* Fills in the file's sha256 and bytes. Close the text also after a failure. */
bool file_text_open(arena *a, const reader_options *options, const char *folder, file_text *out,
                    dv_error *err);

/* Without `is_readable`, or if the text is not in the source's encoding, the bytes themselves say
 * which to use. `*is_readable` is then false. */
bool file_text_view(file_text *t, bool *is_readable, dv_error *err);

/* Gives back the memory of the text before that offset. It can still be read. */
void file_text_release(const file_text *t, size_t offset);

/* A stretch of the text, and what takes its place. */
typedef struct {
    size_t offset;
    size_t length;
    span text;
    int64_t line;     /* of a record; else 0 */
    const char *note; /* the record's, or NULL */
} text_edit;

typedef struct {
    text_edit *items;
    size_t count;
} text_edits;

typedef struct {
    bool (*write)(void *context, span bytes, dv_error *err);
    void *context;
} byte_sink;

/* Writes all that the archive stores for the rewritten file. The edits are in the text's order. */
bool file_text_write(const file_text *t, text_edits edits, byte_sink to, dv_error *err);

void file_text_close(file_text *t);

#endif
