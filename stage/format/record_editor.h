/* What a format of text must offer, so that erasure can change some values of a record and leave
 * its other bytes alone. */
#ifndef DV_STAGE_FORMAT_RECORD_EDITOR_H
#define DV_STAGE_FORMAT_RECORD_EDITOR_H

#include "stage/format/format.h"

typedef struct {
    bool is_set;
    span value; /* NULL, or ASCII letters, digits and hyphens */
} value_edit;

/* `file` is what the format's open gave. Any thread may call these. */
typedef struct record_editor {
    /* Appends a record whose outcome is FIELDS_OK, with an edit for each column of the header. No
     * edited value may remain, and every line end must. Where the result decodes to other values
     * than were asked for, the caller adds a note. */
    void (*edit)(const void *file, span raw, const value_edit *edits, buffer *out);

    /* Whether a line outside the records belongs to the header. NULL if the text has no such
     * lines; otherwise every record starts a line, and has that line's number. */
    bool (*is_header)(const void *file, span line);
} record_editor;

#endif
