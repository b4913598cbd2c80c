/* Whether a delivery's files are still being written. */
#ifndef DV_STAGE_INBOX_UPLOAD_H
#define DV_STAGE_INBOX_UPLOAD_H

#include "stage/inbox/inbox.h"

typedef enum {
    UPLOAD_DONE,
    UPLOAD_UNSETTLED, /* the system cannot tell, and a file has changed within `settle` */
    UPLOAD_OPEN,      /* a process has a file open for writing */
} upload_state;

typedef struct {
    upload_state state;
    const char *waits_for; /* as in a delivery; NULL if it is done */
} upload;

upload upload_look(arena *a, const delivery *d);

/* The same, before the files are read. It may first wait for some seconds, so that reading will
 * show whether a remote file is still growing. */
upload upload_watch(arena *a, const delivery *d);

/* For a file that turned out to change while it was read. */
upload upload_of_changing(arena *a, const batch_file *file);

#endif
