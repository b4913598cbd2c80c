/* What a rewritten record must still give, where its own text no longer does: it was filtered for a
 * value that is now cleared, say, or its token is too long for a fixed width. The notes stand
 * before the text of a file that erasure has rewritten, and count in no other file.
 *
 *   #dvload-notes 71
 *   12 {"fate":"loaded","values":{"net":"9.50"}}
 *   40 {"fate":"filtered"}
 *
 * The first line has the length of the others. Each of those starts with a record's line, which is
 * counted without the notes. A value of false is one that could not be derived. */
#ifndef DV_STAGE_FORMAT_ROW_NOTES_H
#define DV_STAGE_FORMAT_ROW_NOTES_H

#include "common/base/text.h"
#include "stage/io/byte_source.h"

#define ROW_NOTES_MARK "#dvload-notes "

/* All that is kept of a file that gave no text, and so could not be searched. */
#define ROW_NOTES_LOST ROW_NOTES_MARK "lost\n"

typedef enum {
    FATE_LOADED,
    FATE_FILTERED,
    FATE_REJECTED,
    FATE_UNREADABLE, /* rejected, and no more than a stand-in for what was there */
} row_fate;

typedef struct {
    const char *column;
    span value;
    bool is_unknown;
} noted_value;

typedef struct {
    row_fate fate;
    noted_value *values;
    size_t count;
} row_note;

typedef struct row_notes row_notes;

/* Takes any notes off the start of `from`. NULL on failure. */
row_notes *row_notes_open(byte_source from, const char *file_name, dv_error *err);
byte_source row_notes_rest(row_notes *notes);
void row_notes_close(row_notes *notes);

/* Any thread may call these. `notes` may be NULL, and a line without a note gives NULL. */
size_t row_notes_count(const row_notes *notes);
int64_t row_notes_line(const row_notes *notes, size_t index);
const char *row_notes_find(const row_notes *notes, int64_t line);

/* A note's text, without its line number, and back. */
const char *row_note_spell(arena *a, row_note note);
row_note row_note_read(arena *a, const char *text);

#endif
