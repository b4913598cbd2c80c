/* Statements that travel to the server together, in one round trip, for common/db/db.c. */
#ifndef DV_COMMON_DB_DB_PIPELINE_H
#define DV_COMMON_DB_DB_PIPELINE_H

#include <libpq-fe.h>

#include "common/db/db.h"

typedef struct {
    const char *sql;
    db_args args;
    PGresult *result; /* NULL before it is sent, and after it is taken */
} db_statement;

/* Starts as {0}. It owns its statements and their results. */
typedef struct {
    arena *a;
    db_statement *items;
    size_t count;
} db_pipeline;

/* Whether the text is surely one statement, and no COPY. No other may be added. */
bool db_pipeline_accepts(const char *sql);

/* Copies the statement, whose parameters must be text. */
void db_pipeline_add(db_pipeline *p, const char *sql, db_args args);

/* Adds those that differ from the last statement of `p`, which must have one. */
void db_pipeline_add_questions(db_pipeline *p, const db_pipeline *questions);

/* The result of that very statement, which the caller then owns; or NULL. */
PGresult *db_pipeline_take(db_pipeline *p, const char *sql, db_args args);

void db_pipeline_clear(db_pipeline *p);

/* Reads more from the server, and is false if nothing more can come. */
typedef bool db_pipeline_wait(db *conn);

/* Runs the statements in order, up to the first that fails. Outside a transaction they commit
 * together. On failure `*failed` is that statement's place, and it has the error as its result,
 * unless only the connection knows the cause. */
bool db_pipeline_run(db_pipeline *p, PGconn *pg, db_pipeline_wait *wait, db *conn, size_t *failed);

#endif
