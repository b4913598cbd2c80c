/* One connection to PostgreSQL, for one thread at a time. */
#ifndef DV_COMMON_DB_DB_H
#define DV_COMMON_DB_DB_H

#include "common/base/text.h"
#include "common/thread/interrupt.h"
#include "common/time/clock.h"

typedef struct db db;

/* Parameters $1, $2, ... as text; NULL is SQL's NULL. */
typedef struct {
    const char *const *values;
    size_t count;
    const int *lengths; /* only for db_query_binary */
} db_args;

#define DB_ARGS(...)                                                                               \
    ((db_args){.values = (const char *const[]){__VA_ARGS__},                                       \
               .count = COUNT_OF(((const char *const[]){__VA_ARGS__}))})
#define DB_NO_ARGS ((db_args){0})

/* A whole result, copied into an arena. */
typedef struct {
    size_t count;
    names columns;
    const char **cells;
    int64_t affected; /* rows written, or rows selected */
} db_rows;

/* What a connection has cost so far. */
typedef struct {
    double wait_seconds;
    int64_t bytes_sent;
} db_usage;

enum { DB_CONNECT_SECONDS = 30 };

/* `url` is a URL or a libpq connection string; no error ever shows its password. The session has
 * UTF-8, ISO dates, UTC and no search_path of the user's, so qualify every table. A pooler that
 * would lend the session to others is refused before anything is set. */
db *db_open(const char *url, dv_error *err);

/* The same for a URL that db_open has accepted, without testing its pooler again. */
db *db_open_another(const char *url, int64_t connect_seconds, dv_error *err);

/* To another application's server, of version 10 or later and behind any pooler. Nothing is set, so
 * send every statement after DB_BEGIN_READING. It has db_limit_silence, and no error of this call
 * shows any part of the URL. */
db *db_open_source(const char *url, int64_t silence_seconds, dv_error *err);

/* Begins a read-only snapshot, with the settings of db_open until it ends. */
extern const char DB_BEGIN_READING[];

/* From now on each transaction starts with these, as a text of their own. So a text that begins a
 * transaction must start with its BEGIN, and any other runs inside one. */
void db_set_preamble(db *conn, const char *statements);

/* A statement fails once the server has sent nothing for this long; 0 for no limit. The connection
 * is then cut, and db_fell_silent tells why. */
void db_limit_silence(db *conn, int64_t seconds);
bool db_fell_silent(const db *conn);

/* Is called every few seconds, on the waiting thread, while a statement runs. Embed it in a
 * struct of your own, which must last as long as the connection. */
typedef struct db_watcher db_watcher;
struct db_watcher {
    void (*still_waiting)(db_watcher *self);
};

void db_watch(db *conn, db_watcher *watcher);

void db_close(db *conn);

/* Without parameters the text may hold several statements, and the last one's rows come back. */
const db_rows *db_query(db *conn, arena *a, const char *sql, db_args args, dv_error *err);

/* Parameters and results are in PostgreSQL's binary forms. A NUL follows each cell. */
const db_rows *db_query_binary(db *conn, arena *a, const char *sql, const span *values,
                               size_t count, dv_error *err);

bool db_run(db *conn, const char *sql, dv_error *err);

/* Two ways to save a round trip. Each holds a single statement back until the next one is sent, and
 * a failure is reported by the call that sends that one:
 *
 *   db_defer(A); db_ask_ahead(C); db_query(B); db_query(C)     sends A, B and C at once
 *
 * If A or C fails in a transaction, so does every later call until db_rollback, with that error. */

/* For a statement whose result and locks nobody needs yet. Outside a transaction it is not held
 * back. */
bool db_defer(db *conn, const char *sql, db_args args, dv_error *err);

/* For a query that changes nothing, and is valid whatever the next statement finds. Its answer
 * serves one call with the same text and parameters, unless something else is sent before that.
 * Outside a transaction its failure also undoes the statement that it followed. */
void db_ask_ahead(db *conn, const char *sql, db_args args);

/* Outside any transaction, and so without the preamble: for VACUUM. */
bool db_run_bare(db *conn, const char *sql, dv_error *err);

/* When the COMMIT is sent, if statements are still deferred. */
typedef enum { DB_COMMIT_AFTER_ANSWERS, DB_COMMIT_AT_ONCE } db_commit_timing;

/* For transaction.c. The BEGIN is deferred, and the commit fails unless the server did commit. */
bool db_begin(db *conn, const char *sql, dv_error *err);
bool db_commit(db *conn, db_commit_timing timing, dv_error *err);

/* For tidying up: runs also after an interrupt, and may fail unnoticed. */
void db_run_last(db *conn, const char *sql);

/* On a connection that is lost, the first is true and the second false. */
bool db_in_transaction(const db *conn);
bool db_has_open_transaction(const db *conn);

/* Ends whatever COPY or transaction is open, also after an interrupt. */
void db_rollback(db *conn);

const char *db_text(const db_rows *rows, size_t row, size_t column);
int64_t db_integer(const db_rows *rows, size_t row, size_t column); /* 0 for NULL */
bool db_boolean(const db_rows *rows, size_t row, size_t column);
instant db_instant(const db_rows *rows, size_t row, size_t column);

/* A one-dimensional array, from a result and as a parameter. */
names db_array(arena *a, const db_rows *rows, size_t row, size_t column);
const char *db_array_text(arena *a, names items);

/* Bytes from the text of a bytea, which gives none if it is NULL; and as a bytea parameter. */
span db_bytes(arena *a, const char *text);
const char *db_bytes_text(arena *a, span bytes);

/* Starts COPY ... FROM STDIN or COPY ... TO STDOUT. */
bool db_copy_start(db *conn, const char *sql, dv_error *err);
bool db_copy_write(db *conn, const char *bytes, size_t length, dv_error *err);

/* Ends a COPY FROM, and fails unless the server stored exactly `rows` rows. */
bool db_copy_end(db *conn, int64_t rows, dv_error *err);

/* Appends the next rows of a COPY TO to `out`, until it holds `enough` bytes. After the last row
 * `*total` is the server's count of rows; before, it is -1. */
bool db_copy_read(db *conn, buffer *out, size_t enough, int64_t *total, dv_error *err);

/* Feeds what one connection's COPY TO gives into another's COPY FROM. The number of rows, or -1. */
int64_t db_copy_relay(db *from, const char *copy_to, db *to, const char *copy_from, dv_error *err);

/* The names and types of a query's columns, as a text to compare. It does not run the query. */
const char *db_shape(db *conn, arena *a, const char *sql, dv_error *err);

db_usage db_used(const db *conn);

bool db_is_pooled(const db *conn);
int db_server_version(const db *conn); /* 150004 for 15.4 */

/* Safe in a signal handler: cancels the statement on every connection, and makes each later call
 * fail with DV_INTERRUPTED. */
void db_interrupt(void);

#endif
