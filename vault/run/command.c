#include "vault/run/command.h"
#include "stage/rules/rule_check.h"

#include <inttypes.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "common/db/citus.h"
#include "common/db/transaction.h"
#include "common/ledger/erasures.h"
#include "common/ledger/ledger_schema.h"
#include "common/ledger/warehouse_open.h"
#include "vault/ddl/schema_update.h"
#include "vault/erase/erase_finish.h"
#include "vault/rename/rename_log.h"
#include "vault/rename/rename_plan.h"
#include "vault/run/archive_guard.h"
#include "vault/run/work_list.h"
#include "vault/stage_one/stage_cleanup.h"

/* Pauses before each retry, in tenths of a second. A batch that loads starts them over. */
static const int PAUSES[] = {1, 4, 15, 60};

static const char START[] =
    "INSERT INTO {ledger}.runs (command, started_at, host, backend_pid)\n"
    "VALUES ($1, $2, $3, pg_backend_pid()) RETURNING run_id";

static const char RESUME[] =
    "UPDATE {ledger}.runs SET backend_pid = pg_backend_pid()\n"
    " WHERE run_id = $1 AND started_at = $2 RETURNING run_id";

static const char FINISH[] =
    "UPDATE {ledger}.runs\n"
    "   SET ended_at = {now}, exit_code = {code}, error = {error},\n"
    "       progress = NULL WHERE run_id = {run}";

static const char RECORD_COSTS[] =
    "WITH costs AS (SELECT * FROM jsonb_populate_recordset(NULL::{ledger}.steps, $7)),\n"
    "     earlier AS (DELETE FROM {ledger}.steps WHERE batch_id = $2 AND run_id = $1),\n"
    "     kept AS (INSERT INTO {ledger}.steps SELECT * FROM costs)\n"
    "INSERT INTO {ledger}.attempts\n"
    "SELECT $1, $2, $3, $4, $5, $6, sum(seconds) OVER (), step, target, seconds\n"
    "  FROM costs ORDER BY seconds DESC LIMIT 1\n"
    "    ON CONFLICT (batch_id, run_id) DO UPDATE\n"
    "   SET status = $4, ended_at = $5, seconds = excluded.seconds,\n"
    "       slowest_step = excluded.slowest_step, slowest_target = excluded.slowest_target,\n"
    "       slowest_seconds = excluded.slowest_seconds";

bool command_lock(command *c, arena *a, bool loads, names sources, dv_error *err)
{
    warehouse *w = c->w;
    const meter started = meter_start(w->conn);
    if (loads && !warehouse_lock_loading(w, err))
        return false;
    /* The dvload that we waited for may have created the ledger. */
    if (loads && !w->exists && !ledger_exists(w, &w->exists, err))
        return false;
    names needed = work_list_sources(a, w->model, sources);
    for (size_t i = 0; i < needed.count; i++)
        needed = names_union(a, needed, model_source(w->model, needed.items[i])->after);
    warehouse_ask_for_targets(w);
    erasures_ask_ahead(w);
    if (!warehouse_lock_sources(w, needed, err) || !citus_finish_commits(w->conn, w->model, err))
        return false;
    meter_add(w->a, &c->unrecorded_costs, meter_stop(&started, "lock", NULL, 0));
    /* The dvload that we waited for may have moved tables to other schemas, or erased keys. */
    if (w->exists && (!warehouse_locate_targets(w, err) || !erasures_read(w, err)))
        return false;
    return schema_check_names(w, a, err) && rule_check_model(w->conn, w->model, err);
}

bool command_check_source(const warehouse *w, const batch *b, dv_error *err)
{
    if (model_source(w->model, b->source))
        return true;
    return error_set(err, DV_USAGE, "batch %" PRId64 " is of source \"%s\", which the config lacks",
                     b->id, b->source);
}

static bool create_ledger(warehouse *w, dv_error *err)
{
    bool is_complete = false;
    if (!ledger_is_complete(w, &is_complete, err))
        return false;
    if (is_complete)
        return true;
    if (!transaction_begin(w->conn, w->model, TRANSACTION_WRITE, err))
        return false;
    const bool ok = ledger_create(w, err);
    return transaction_end(w->conn, ok, err);
}

/* A retry goes on under the record of the first attempt, if the server still has that. */
static const db_rows *resume_or_start(const command *c, dv_error *err)
{
    const warehouse *w = c->w;
    const char *started = clock_iso(w->a, c->started);
    if (w->run_id > 0) {
        const db_rows *run =
            warehouse_query(w, w->a, RESUME, DB_ARGS(text_number(w->a, w->run_id), started), err);
        if (!run || run->count > 0)
            return run;
    }
    char host[256] = "";
    (void)gethostname(host, sizeof host - 1);
    return warehouse_query(w, w->a, START, DB_ARGS(c->name, started, host), err);
}

bool command_record_start(command *c, dv_error *err)
{
    if (!create_ledger(c->w, err) || !rename_log_note_stated(c->w, c->w->a, err))
        return false;
    const db_rows *run = resume_or_start(c, err);
    c->w->run_id = run ? db_integer(run, 0, 0) : 0;
    return run != NULL;
}

static bool report_batch_in_doubt(command *c, arena *a, dv_error *err)
{
    batches found = {0};
    if (c->in_doubt > 0 && !ledger_find(c->w, a, "SELECT $1::bigint",
                                        DB_ARGS(text_number(a, c->in_doubt)), &found, err))
        return false;
    c->in_doubt = 0;
    if (found.count > 0 && found.items[0].status == BATCH_LOADED)
        warehouse_settled(c->w, &found.items[0], (target_changes){0}, 0);
    return true;
}

bool command_find_stopped(command *c, const dv_error *failed_widening, dv_error *err)
{
    warehouse *w = c->w;
    w->stopped_targets = (names){0};
    if (!stopped_sources_find(w, w->a, failed_widening, &c->stopped, err))
        return false;
    w->stopped_targets = c->stopped.targets;
    return true;
}

static bool update_unless_all_stopped(const command *c, arena *a, dv_error *err)
{
    const model *m = c->w->model;
    if (!c->spares_stopped && !stopped_sources_allow(&c->stopped, (names){0}, err))
        return false;
    if (c->stopped.targets.count > 0 && c->stopped.sources.count == m->source_count)
        return true;
    return schema_update(c->w, add_columns_needs_new(a, m), err);
}

/* A widening that fails, as on a user's view that needs an integer, stops only its own sources. */
static bool update_schema(command *c, arena *a, dv_error *err)
{
    if (update_unless_all_stopped(c, a, err))
        return true;
    if (err->code != DV_FAILED || c->stopped.widening.count == 0)
        return false;
    const dv_error failure = *err;
    *err = (dv_error){0};
    if (!command_find_stopped(c, &failure, err))
        return false;
    return update_unless_all_stopped(c, a, err);
}

static bool suggest_renames(const command *c, arena *a, dv_error *err)
{
    names notes = {0};
    if (c->stopped.config_has_changed && !rename_plan_suggest(c->w, a, &notes, err))
        return false;
    for (size_t i = 0; i < notes.count; i++)
        warehouse_note(c->w, notes.items[i]);
    return true;
}

/* A command that only stages may run beside a load. It takes the lock for loading only if there are
 * tables to create or change, and only for that long. */
bool command_begin(command *c, arena *a, bool loads, names sources, dv_error *err)
{
    const warehouse *w = c->w;
    schema_review review = {.settled = true};
    if (!erase_finish_if_due(c->w, err))
        return false;
    if (!loads && !schema_review_make(w, a, &review, err))
        return false;
    const bool updates_schema = loads || !review.settled;
    if (!command_lock(c, a, updates_schema, sources, err) || !archive_guard_check(w, a, err))
        return false;
    if (!command_record_start(c, err) || !archive_guard_claim(w, a, err))
        return false;
    if (!report_batch_in_doubt(c, a, err))
        return false;
    if (!updates_schema)
        return true;
    if (!command_find_stopped(c, NULL, err) || !suggest_renames(c, a, err))
        return false;
    if (!update_schema(c, a, err) || !stage_cleanup_drop_scratch(w, err))
        return false;
    if (loads)
        return true;
    return warehouse_unlock_loading(w, err);
}

static bool write_costs(const command *c, arena *a, const batch *b, step_costs costs, dv_error *err)
{
    json_t *steps = json_array();
    for (size_t i = 0; i < costs.count; i++) {
        const step_cost *s = &costs.items[i];
        json_array_append_new(
            steps, json_pack("{sI sI sI ss ss? sI sI sf sf sf sI}", "run_id",
                             (json_int_t)c->w->run_id, "batch_id", (json_int_t)b->id, "position",
                             (json_int_t)i + 1, "step", s->name, "target", s->target, "row_count",
                             (json_int_t)s->rows, "bytes_sent", (json_int_t)s->bytes_sent,
                             "seconds", s->seconds, "cpu_seconds", s->cpu_seconds, "wait_seconds",
                             s->wait_seconds, "peak_memory", (json_int_t)s->peak_memory));
    }
    char *text = json_dumps(steps, JSON_COMPACT | JSON_REAL_PRECISION(6));
    const bool ok =
        warehouse_run(c->w, RECORD_COSTS,
                      DB_ARGS(text_number(a, c->w->run_id), text_number(a, b->id), b->source,
                              batch_status_name(b->status), clock_iso(a, clock_now()),
                              text_number(a, b->rows_read), text),
                      err);
    free(text);
    json_decref(steps);
    return ok;
}

bool command_record_costs(command *c, const batch *b, step_costs costs, double *seconds,
                          dv_error *err)
{
    *seconds = 0;
    if (costs.count == 0)
        return true;
    arena *a = arena_new();
    step_costs all = {0};
    meter_add_all(a, &all, c->unrecorded_costs);
    meter_add_all(a, &all, costs);
    for (size_t i = 0; i < all.count; i++)
        *seconds += all.items[i].seconds;
    c->unrecorded_costs = (step_costs){0};
    const bool ok = write_costs(c, a, b, all, err);
    arena_free(a);
    return ok;
}

/* The observer hears of a batch that has committed even if its costs cannot be written. */
bool command_settle(command *c, const batch *b, target_changes changes, step_costs costs,
                    dv_error *err)
{
    double seconds = 0;
    const bool recorded = command_record_costs(c, b, costs, &seconds, err);
    c->in_doubt = 0;
    c->loaded += b->status == BATCH_LOADED;
    warehouse_settled(c->w, b, changes, seconds);
    if (!recorded)
        return false;
    if (costs.count == 0)
        return true;
    return journal_sync(c->w, false, err);
}

static bool pause_for(int tenths, dv_error *err)
{
    for (; tenths > 0 && interrupt_check(err); tenths--)
        nanosleep(&(struct timespec){.tv_nsec = 100000000}, NULL);
    return tenths == 0;
}

static bool attempt(command *c, dv_error *err)
{
    arena *a = arena_new();
    c->held = 0;
    c->stopped = (stopped_sources){0};
    c->w->stopped_targets = (names){0};
    const bool ok = c->attempt(c, a, err);
    arena_free(a);
    return ok;
}

/* After a failure this is done as far as it can be, and the first error stands. */
static bool finish(command *c, bool ok, dv_error *err)
{
    const warehouse *w = c->w;
    for (size_t i = 0; i < w->model->source_count; i++)
        if (c->fetches[i].file.path)
            unlink(c->fetches[i].file.path);
    if (w->run_id == 0 || !w->conn)
        return ok;
    dv_error later = {0};
    if (!journal_sync(w, true, ok ? err : &later))
        ok = false;
    sql *q = sql_new(w->a, w->names);
    sql_bind_number(q, "run", w->run_id);
    sql_bind_literal(q, "now", clock_iso(w->a, clock_now()));
    sql_bind_literal(q, "error", ok ? NULL : err->message);
    sql_bind_number(q, "code", ok ? error_exit_status_of_held(c->held) : error_exit_status(err));
    db_run_last(w->conn, sql_render(q, FINISH, &later));
    return ok;
}

static bool retry(command *c, int pause_tenths, dv_error *err)
{
    warehouse *w = c->w;
    warehouse_note(w,
                   arena_printf(w->a, "The connection failed (%s). Trying again.", err->message));
    if (!pause_for(pause_tenths, err) || !warehouse_reconnect(w, err))
        return false;
    return attempt(c, err);
}

bool command_carry_out(command *c, dv_error *err)
{
    c->started = clock_now();
    c->fetches = ARENA_NEW(c->w->a, fetched, c->w->model->source_count);
    bool ok = attempt(c, err);
    size_t tries = 0;
    while (!ok && err->code == DV_DISCONNECTED && tries < COUNT_OF(PAUSES)) {
        const size_t loaded = c->loaded;
        ok = retry(c, PAUSES[tries], err);
        tries = c->loaded > loaded ? 0 : tries + 1;
    }
    return finish(c, ok, err);
}
