#include "common/db/lock_watch.h"

static const char BLOCKERS[] =
    "SELECT DISTINCT pid, coalesce(' (' || nullif(concat_ws(', ', 'role ' || usename,\n"
    "                                            nullif(application_name, '')), '') || ')', '')\n"
    "  FROM unnest(pg_blocking_pids($1)) pid LEFT JOIN pg_stat_activity USING (pid) ORDER BY pid";

typedef struct {
    db_watcher base;
    const warehouse *w;
    const char *process;
    names announced;
} lock_watch;

/* It is only advice, so it gives way where the server has no connection to spare. */
static void name_blockers(db_watcher *self)
{
    lock_watch *watch = (lock_watch *)self;
    const warehouse *w = watch->w;
    db *side = pool_try(w->connections);
    if (!side)
        return;
    arena *a = arena_new();
    dv_error ignored = {0};
    const db_rows *blockers = db_query(side, a, BLOCKERS, DB_ARGS(watch->process), &ignored);
    pool_give(w->connections, side, blockers != NULL);
    for (size_t i = 0; blockers && i < blockers->count; i++) {
        const char *process = db_text(blockers, i, 0);
        if (names_have(watch->announced, process))
            continue;
        names_add(w->a, &watch->announced, arena_copy(w->a, process));
        warehouse_note(w, arena_printf(a, "Waiting for a lock that server process %s%s holds.",
                                       process, db_text(blockers, i, 1)));
    }
    arena_free(a);
}

void lock_watch_start(const warehouse *w, const char *process)
{
    lock_watch *watch = ARENA_NEW(w->a, lock_watch, 1);
    *watch = (lock_watch){.base.still_waiting = name_blockers, .w = w, .process = process};
    db_watch(w->conn, &watch->base);
}
