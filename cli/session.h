/* One invocation: its arguments, the config and warehouse that they name, and its result. */
#ifndef DV_CLI_SESSION_H
#define DV_CLI_SESSION_H

#include "cli/options.h"
#include "cli/output/run_log.h"
#include "vault/rename/rename.h"

struct session {
    arena *a;
    command_line args;
    export_format format;
    const model *model;        /* after session_configure */
    names sources;             /* likewise: those that the arguments name */
    warehouse *warehouse;      /* after session_connect */
    postponed_renames renames; /* likewise; the model and `sources` then have the old names */
    run_log *log;
    json_t *result;   /* the fields of --json */
    int64_t streamed; /* items since session_stream_start; -1 before it */
    exit_status exit; /* of a command that does not fail */
};

#define SESSION_NOTHING_LOADED "Nothing is loaded yet."

/* Whether a private server that does not exist yet is created. */
typedef enum { SERVER_IF_PRESENT, SERVER_ALWAYS } server_need;

/* `args` are read already, or as far as they could be. */
session *session_new(arena *a, const command_line *args);

/* Prints the error, if there is one, and the JSON object; closes the warehouse. */
exit_status session_finish(session *s, const dv_error *err);

const char *session_config_path(const session *s);

/* Reads the config, and finds the sources that --source and `source_names` name. */
bool session_configure(session *s, names source_names, dv_error *err);

/* Finds the target that --target names. Without that option it leaves `*out` as it is. */
bool session_target(const session *s, const target **out, dv_error *err);

/* The same for a name that stands anywhere on the command line. */
bool session_find_target(const session *s, const char *word, const target **out, dv_error *err);

/* Whether the arguments name this source, or name none. */
bool session_wants(const session *s, const char *source_name);

/* Sets `*url` to the warehouse's, or to NULL for a private server that is left uncreated. Reads the
 * config only if it must. */
bool session_url(session *s, server_need need, const char **url, dv_error *err);

/* Without a server, and after a failure, the warehouse is one that does not exist and has no
 * connection. Renames that the config states and no run has made are postponed. */
bool session_connect(session *s, server_need need, dv_error *err);

/* Around the reading of the ledger: one snapshot, with the planner's usual choices. The function
 * that begins it ends it. Without a ledger both do nothing. */
bool session_begin_reading(const session *s, dv_error *err);
void session_end_reading(const session *s);

/* Around a command that changes the warehouse: connects, renames, shows progress, and then reports
 * what was loaded, even if a later batch failed. `idle` is said if nothing was. The second returns
 * `ok`. */
bool session_begin_run(session *s, dv_error *err);
bool session_end_run(session *s, bool ok, size_t held, const char *idle);

/* A field of --json. Takes over the value. */
void session_set(const session *s, const char *name, json_t *value);

/* A sentence of the readable result; other formats get it as a note. */
void session_say(const session *s, const char *format, ...) DV_PRINTF(2, 3);

/* Writes the file of --output, or for "-" to standard output, and sets the field "bytes". */
bool session_write_output(const session *s, const char *path, const buffer *text, dv_error *err);

/* Writes items as they come: with --json as the elements of one field, else as JSON Lines. Takes
 * over the item. */
void session_stream_start(session *s, const char *name);
void session_stream(session *s, json_t *item);
void session_stream_text(session *s, const char *json); /* an item that is JSON already */

#endif
