/* One Sync ends the pipeline, so the server skips all that follows an error. With one for each
 * statement, writes would commit by themselves after a BEGIN that was cancelled. */
#include "common/db/db_pipeline.h"

#include <sys/param.h>
#include <sys/socket.h>

bool db_pipeline_accepts(const char *sql)
{
    return !strchr(sql, ';') && !strcasestr(sql, "copy");
}

void db_pipeline_add(db_pipeline *p, const char *sql, db_args args)
{
    if (!p->a)
        p->a = arena_new();
    const char **values = ARENA_NEW(p->a, const char *, args.count);
    for (size_t i = 0; i < args.count; i++)
        values[i] = arena_copy(p->a, args.values[i]);
    *ARENA_PUSH(p->a, p->items, p->count) = (db_statement){
        .sql = arena_copy(p->a, sql), .args = {.values = values, .count = args.count}};
}

static bool is_same(const db_statement *s, const char *sql, db_args args)
{
    if (args.lengths || args.count != s->args.count || strcmp(sql, s->sql) != 0)
        return false;
    for (size_t i = 0; i < args.count; i++)
        if (!text_equal(args.values[i], s->args.values[i]))
            return false;
    return true;
}

void db_pipeline_add_questions(db_pipeline *p, const db_pipeline *questions)
{
    const db_statement last = p->items[p->count - 1];
    for (size_t i = 0; i < questions->count; i++)
        if (!is_same(&last, questions->items[i].sql, questions->items[i].args))
            db_pipeline_add(p, questions->items[i].sql, questions->items[i].args);
}

PGresult *db_pipeline_take(db_pipeline *p, const char *sql, db_args args)
{
    for (size_t i = 0; i < p->count; i++) {
        PGresult *result = p->items[i].result;
        if (result && is_same(&p->items[i], sql, args)) {
            p->items[i].result = NULL;
            return result;
        }
    }
    return NULL;
}

void db_pipeline_clear(db_pipeline *p)
{
    for (size_t i = 0; i < p->count; i++)
        PQclear(p->items[i].result);
    arena_free(p->a);
    *p = (db_pipeline){0};
}

static bool send_all(const db_pipeline *p, PGconn *pg)
{
    if (PQstatus(pg) != CONNECTION_OK || !PQenterPipelineMode(pg))
        return false;
    for (const db_statement *s = p->items; s < p->items + p->count; s++)
        if (!PQsendQueryParams(pg, s->sql, (int)s->args.count, NULL, s->args.values, NULL, NULL, 0))
            return false;
    return PQpipelineSync(pg) == 1;
}

/* libpq gives a NULL after the result of each statement. The commit that the Sync causes can add
 * an error, which counts as the last statement's. True once the Sync has been answered. */
static bool receive_all(db_pipeline *p, PGconn *pg, db_pipeline_wait *wait, db *conn,
                        size_t *failed)
{
    for (size_t at = 0; at <= p->count + 1 && PQstatus(pg) == CONNECTION_OK;) {
        while (PQisBusy(pg) && wait(conn))
            ;
        PGresult *result = PQgetResult(pg);
        if (!result) {
            at++;
            continue;
        }
        const ExecStatusType status = PQresultStatus(result);
        if (status == PGRES_PIPELINE_SYNC) {
            PQclear(result);
            return true;
        }
        if (*failed < p->count) {
            PQclear(result);
            continue;
        }
        const size_t place = MIN(at, p->count - 1);
        PQclear(p->items[place].result);
        p->items[place].result = result;
        if (status == PGRES_FATAL_ERROR || status == PGRES_BAD_RESPONSE)
            *failed = place;
    }
    return false;
}

/* Nobody knows how far the server has come, so no later statement may follow. */
static void cut(PGconn *pg)
{
    if (PQsocket(pg) >= 0)
        (void)shutdown(PQsocket(pg), SHUT_RDWR);
    while (PQstatus(pg) == CONNECTION_OK && PQconsumeInput(pg))
        ;
}

bool db_pipeline_run(db_pipeline *p, PGconn *pg, db_pipeline_wait *wait, db *conn, size_t *failed)
{
    *failed = p->count;
    if (send_all(p, pg) && receive_all(p, pg, wait, conn, failed) && PQexitPipelineMode(pg))
        return *failed == p->count;
    cut(pg);
    if (*failed == p->count)
        *failed = 0;
    return false;
}
