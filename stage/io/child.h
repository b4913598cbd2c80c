/* Runs another program, and gives its standard output as a stream of bytes. One thread at a time
 * may use a child. */
#ifndef DV_STAGE_IO_CHILD_H
#define DV_STAGE_IO_CHILD_H

#include "common/base/text.h"
#include "stage/io/byte_source.h"

typedef struct {
    const char *title; /* for messages, which never show the command: it may hold a secret */

    names arguments;     /* the first is looked up in PATH */
    const char *command; /* instead of arguments: a line for the shell, under pipefail */

    const char *directory; /* NULL for ours */
    names environment;     /* changes to ours: "NAME=value" sets, "NAME" removes */

    /* Its standard input is empty unless one of these is set. `input` is read to its end, even if
     * a program that succeeds has not wanted all of it. */
    byte_source input;
    int input_file; /* an open file, which stays the caller's */

    int64_t timeout_seconds; /* the longest it may neither read nor write; 0 for no limit */
} child_spec;

typedef enum {
    CHILD_RUNNING, /* also after an interrupt, or a failure of its input */
    CHILD_NOT_STARTED,
    CHILD_NOT_FOUND,
    CHILD_SILENT, /* for its timeout */
    CHILD_KILLED,
    CHILD_EXITED,
} child_state;

typedef struct {
    child_state state;
    int number;         /* the errno, the signal or the exit status */
    const char *errors; /* the end of its standard error, as UTF-8; lasts until the next call */
} child_outcome;

typedef struct child child;

/* Only `input` must outlive this call. A failure to start shows at the first read. The program
 * never gets DVLOAD_URL. */
child *child_start(const child_spec *spec);

/* The output ends only once the program has exited with status 0. Otherwise reading fails with
 * DV_FAILED, and the end of its standard error as the detail; the caller adds a hint. */
byte_source child_output(child *c);

child_outcome child_look(child *c);

/* Ends the program and its children, if it is still running. */
void child_close(child *c);

#endif
