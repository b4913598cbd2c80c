/* A failure, filled in where its cause is known and printed by cli/ alone. */
#ifndef DV_COMMON_BASE_ERROR_H
#define DV_COMMON_BASE_ERROR_H

#include <stdbool.h>
#include <stddef.h>

#define DV_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))

typedef enum {
    DV_OK,
    DV_FAILED,       /* the database, the disk or another program failed */
    DV_USAGE,        /* the command line or the config is wrong */
    DV_BAD_INPUT,    /* a delivery cannot load as it is: its batch is held */
    DV_NOT_READY,    /* a file is still being written: it is left for the next run */
    DV_DISCONNECTED, /* the connection is lost: the work may be tried again */
    DV_INTERRUPTED,  /* a signal asked us to stop */
} dv_code;

/* Tells errors of one code apart, where a caller must act on the difference. */
typedef enum {
    CAUSE_OTHER,
    CAUSE_WRONG_CHECKSUM, /* DV_BAD_INPUT: a file does not match its checksum file */
    CAUSE_MORE_COLUMNS,   /* DV_BAD_INPUT: see guess_columns in stage/format/format.h */
} dv_cause;

/* Owns its text, which is always valid UTF-8. Start it at {0}. */
typedef struct {
    dv_code code;
    dv_cause cause;
    char sqlstate[6];
    char message[1024];
    char detail[2048];
    char hint[1024];
    /* NULL, or lines of config for the user to paste, which the hint introduces. They can have any
     * length, so they alone are borrowed: they last as long as the model. */
    const char *config_lines;
} dv_error;

/* Of the process, and of its run in the ledger. */
typedef enum { EXIT_DONE, EXIT_FAILED, EXIT_USAGE, EXIT_HELD } exit_status;

/* For a command that ends with this error. */
exit_status error_exit_status(const dv_error *err);

/* For one that ends without an error, and leaves this many batches held. */
exit_status error_exit_status_of_held(size_t held);

/* These all return false, so that `return error_hint(...)` can end a failing function. */

/* Starts a new error: one lower-case line without a full stop. */
bool error_set(dv_error *err, dv_code code, const char *format, ...) DV_PRINTF(3, 4);

/* A DV_FAILED whose message ends with the text of errno. */
bool error_system(dv_error *err, const char *format, ...) DV_PRINTF(2, 3);

/* Puts "context: " before the message. */
bool error_context(dv_error *err, const char *format, ...) DV_PRINTF(2, 3);

/* The facts and the next step, as sentences. */
bool error_detail(dv_error *err, const char *format, ...) DV_PRINTF(2, 3);
bool error_hint(dv_error *err, const char *format, ...) DV_PRINTF(2, 3);

#endif
