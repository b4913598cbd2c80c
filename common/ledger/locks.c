#include "common/ledger/locks.h"

#include "common/db/transaction.h"

enum {
    MOST_MINUTES = 10,
    /* For all locks together. A reader that waits for us looks for a deadlock after a second. */
    ATTEMPT_MILLISECONDS = 700,
};

/* Views come first, as they do for a reader. LOCK would lock all that a view reads, and giving it
 * the owner that it has does not. */
static const char LOCKS[] =
    "SELECT CASE relkind WHEN 'v' THEN format('ALTER VIEW %s OWNER TO %s', name, relowner::regrole)\n"
    "                    ELSE 'LOCK ' || name END\n"
    "  FROM unnest($1::text[]) WITH ORDINALITY n(name, position)\n"
    "  JOIN pg_class c ON c.oid = to_regclass(name) ORDER BY relkind <> 'v', position";

static const char HOLDERS[] =
    "SELECT DISTINCT pid FROM pg_locks JOIN pg_database d ON d.oid = database\n"
    " WHERE datname = current_database() AND granted AND pid <> pg_backend_pid()\n"
    "   AND relation IN (SELECT to_regclass(name) FROM unnest($1::text[]) name) ORDER BY pid";

/* Transactions of this database that have a snapshot. One that waits for a lock may wait for us. */
static const char SNAPSHOTS[] =
    "SELECT pg_stat_clear_snapshot();\n"
    "SELECT virtualxid, pid FROM pg_locks JOIN pg_stat_activity USING (pid)\n"
    " WHERE locktype = 'virtualxid' AND datname = current_database() AND pid <> pg_backend_pid()\n"
    "   AND backend_xmin IS NOT NULL AND usesysid IS NOT NULL AND pg_blocking_pids(pid) = '{}'\n"
    " ORDER BY pid";

/* Server processes that are in the way, and why. */
typedef struct {
    names processes;
    const char *reason;
} blockers;

/* Gives the snapshots that exist now `seconds` to end, and finds those that do not. */
static bool await_snapshots(const warehouse *w, arena *a, double seconds, blockers *out,
                            dv_error *err)
{
    const double deadline = clock_seconds() + seconds;
    names awaited = {0};
    out->reason = "a snapshot from before the tables are replaced";
    for (bool is_first = true;; is_first = false) {
        const db_rows *rows = db_query(w->conn, a, SNAPSHOTS, DB_NO_ARGS, err);
        if (!rows)
            return false;
        const names before = awaited;
        awaited = out->processes = (names){0};
        for (size_t i = 0; i < rows->count; i++) {
            if (!is_first && !names_have(before, db_text(rows, i, 0)))
                continue;
            names_add(a, &awaited, db_text(rows, i, 0));
            names_add(a, &out->processes, db_text(rows, i, 1));
        }
        if (awaited.count == 0 || clock_seconds() >= deadline)
            return true;
        if (!db_run(w->conn, "SELECT pg_sleep(0.05)", err))
            return false;
    }
}

/* Takes all of the locks or none. */
static bool try_locks(const warehouse *w, arena *a, const char *relations, bool *taken,
                      dv_error *err)
{
    const db_rows *locks = db_query(w->conn, a, LOCKS, DB_ARGS(relations), err);
    if (!locks || !db_run(w->conn, "SAVEPOINT locks", err))
        return false;
    const double started = clock_seconds();
    dv_error failure = {0};
    *taken = true;
    for (size_t i = 0; *taken && i < locks->count; i++) {
        const int left = ATTEMPT_MILLISECONDS - (int)((clock_seconds() - started) * 1000);
        *taken = db_run(w->conn,
                        arena_printf(a, "SET LOCAL lock_timeout = %d; %s", left > 1 ? left : 1,
                                     db_text(locks, i, 0)),
                        &failure);
    }
    if (*taken)
        return db_run(w->conn, "SET LOCAL lock_timeout = " WAREHOUSE_LOCK_TIMEOUT "; RELEASE locks",
                      err);
    /* A lock timeout, or a deadlock on a server that looks for one sooner. */
    if (!text_equal(failure.sqlstate, "55P03") && !text_equal(failure.sqlstate, "40P01")) {
        *err = failure;
        return false;
    }
    return db_run(w->conn, "ROLLBACK TO locks; RELEASE locks", err);
}

static bool find_holders(const warehouse *w, arena *a, const char *relations, blockers *out,
                         dv_error *err)
{
    const db_rows *rows = db_query(w->conn, a, HOLDERS, DB_ARGS(relations), err);
    *out = (blockers){.reason = "a lock on a table or view that must change"};
    for (size_t i = 0; rows && i < rows->count; i++)
        names_add(a, &out->processes, db_text(rows, i, 0));
    return rows != NULL;
}

static void announce(const warehouse *w, arena *a, blockers o, names *announced)
{
    for (size_t i = 0; i < o.processes.count; i++) {
        if (names_have(*announced, o.processes.items[i]))
            continue;
        names_add(a, announced, o.processes.items[i]);
        warehouse_note(
            w, arena_printf(a, "Waiting for the transaction of server process %s, which has %s.",
                            o.processes.items[i], o.reason));
    }
}

static bool give_up(arena *a, blockers o, dv_error *err)
{
    error_set(err, DV_FAILED,
              "other transactions were in the way for %d minutes, so nothing was changed",
              MOST_MINUTES);
    if (o.processes.count > 0)
        error_detail(err, "These server processes have %s: %s.", o.reason,
                     names_join(a, o.processes, ", "));
    return error_hint(err, "End those transactions, or give the command again at a quieter time.");
}

static bool take(const warehouse *w, arena *a, names relations, bool after_snapshots, dv_error *err)
{
    transaction_require(w->conn);
    const char *list = db_array_text(a, relations);
    const double started = clock_seconds();
    names announced = {0};
    for (;;) {
        blockers o = {0};
        if (after_snapshots &&
            !await_snapshots(w, a, 1 + (clock_seconds() - started) / 10, &o, err))
            return false;
        if (o.processes.count == 0) {
            bool taken = false;
            if (!try_locks(w, a, list, &taken, err))
                return false;
            if (taken)
                return true;
            /* Let the readers that queued up behind us go on. */
            if (!db_run(w->conn, "SELECT pg_sleep(0.5)", err) || !find_holders(w, a, list, &o, err))
                return false;
        }
        if (clock_seconds() - started > MOST_MINUTES * 60)
            return give_up(a, o, err);
        announce(w, a, o, &announced);
    }
}

bool locks_take(const warehouse *w, arena *a, names relations, dv_error *err)
{
    if (relations.count == 0)
        return true;
    return take(w, a, relations, false, err);
}

bool locks_take_after_snapshots(const warehouse *w, arena *a, names relations, dv_error *err)
{
    return take(w, a, relations, true, err);
}
