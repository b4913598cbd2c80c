#include "vault/load/job.h"

#include "common/db/citus.h"
#include "common/ledger/ledger.h"
#include "common/settings/read_settings.h"
#include "vault/target/target_ops.h"

static const char STATES[] =
    "SELECT c.written, c.live, t.last_key, t.newest_fact, t.folded, t.unmatched,\n"
    "       ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = to_regclass(n.quoted)\n"
    "                AND attnum > 0 AND NOT attisdropped ORDER BY attnum),\n"
    "       $3::timestamptz < " LEDGER_IMPORT_END("n.target") "\n"
    "  FROM unnest($1::text[], $2::text[]) WITH ORDINALITY n(target, quoted, position)\n"
    "  LEFT JOIN {ledger}.targets t USING (target),\n"
    "       LATERAL (SELECT sum(written) AS written, sum(inserted - deleted) AS live\n"
    "                  FROM {ledger}.changes WHERE target = n.target) c\n"
    " ORDER BY position";

/* The batches of other sources that wrote to the target, and the ghost row's. */
static const char BATCHES_OF_OTHERS[] =
    "SELECT 0::bigint UNION ALL SELECT batch_id FROM {ledger}.changes"
    " JOIN {ledger}.batches b USING (batch_id)"
    " WHERE target = {target_name} AND written > 0 AND b.source <> {source}";

static const char SAVE_STATE[] =
    "UPDATE {ledger}.targets\n"
    "   SET last_key = $2, newest_fact = $3, folded = $4, unmatched = $5\n"
    " WHERE target = $1";

static void bind_batch(job *j)
{
    const char *const times[][2] = {{"load_dts", clock_iso(j->a, j->batch->load_dts)},
                                    {"extract_dts", clock_iso(j->a, j->batch->extract_dts)}};
    for (size_t i = 0; i < COUNT_OF(times); i++)
        sql_bind_sql(j->q, times[i][0],
                     arena_printf(j->a, "%s::timestamptz", sql_quote_literal(j->a, times[i][1])));
    sql_bind_sql(j->q, "batch_id",
                 arena_printf(j->a, "%s::bigint", text_number(j->a, j->batch->id)));
    sql_bind_sql(j->q, "source",
                 arena_printf(j->a, "%s::varchar", sql_quote_literal(j->a, j->batch->source)));
    const char *label = read_settings_label(j->a, j->batch->source, j->batch->settings);
    sql_bind_sql(j->q, "record_source",
                 arena_printf(j->a, "%s::varchar", sql_quote_literal(j->a, label)));
    sql_bind_sql(j->q, "line", TASK_LINE);
}

static void start_task(job *j, task *t, const target *of)
{
    *t = (task){.job = j, .target = of, .a = arena_new(), .conn = j->w->conn};
    for (size_t i = 0; i < of->feed_count; i++)
        if (j->source && text_equal(of->feeds[i]->source->name, j->source->name))
            t->feed = of->feeds[i];
    for (size_t i = 0; t->feed && i < of->payload_count; i++)
        t->stored =
            names_union(t->a, t->stored, layout_payload(j->layout, &of->payloads[i])->columns);
    t->tables = target_tables(t->a, j->w->model, of, t->stored);
    t->distribution_column = task_own_table(t)->distribution_column ? "_hk" : NULL;
    t->change = (target_change){.target = of};
    sql *q = sql_new(t->a, j->q);
    sql_bind_sql(q, "table", task_own_table(t)->quoted);
    sql_bind_name(q, "hk", of->hash_key);
    t->q = q;
}

/* Where the ledger and the target live apart, the batches travel as an array. */
static bool bind_others(task *t, dv_error *err)
{
    const warehouse *w = t->job->w;
    sql *q = sql_new(t->a, t->q);
    t->q = q;
    sql_bind_literal(q, "target_name", t->target->table);
    const char *select = sql_render(q, BATCHES_OF_OTHERS, err);
    if (!select)
        return false;
    if (citus_traits(w->model)->joins_any_columns) {
        sql_bind_sql(q, "batches_of_others", select);
        return true;
    }
    const db_rows *ids = db_query(
        w->conn, t->a, arena_printf(t->a, "SELECT ARRAY(%s ORDER BY 1)", select), DB_NO_ARGS, err);
    if (!ids)
        return false;
    sql_bind_sql(q, "batches_of_others",
                 arena_printf(t->a, "%s::bigint[]", sql_quote_literal(t->a, db_text(ids, 0, 0))));
    return true;
}

/* The parameters of STATES. */
static db_args state_args(arena *a, const model *m, const batch *b, names targets)
{
    names quoted = {0};
    for (size_t i = 0; i < targets.count; i++)
        names_add(
            a, &quoted,
            target_tables(a, m, model_target(m, targets.items[i]), (names){0}).items[0].quoted);
    names values = {0};
    names_add(a, &values, db_array_text(a, targets));
    names_add(a, &values, db_array_text(a, quoted));
    names_add(a, &values, b ? clock_iso(a, b->extract_dts) : NULL);
    return (db_args){.values = values.items, .count = values.count};
}

void job_ask_ahead(const warehouse *w, arena *a, const batch *b, names targets)
{
    warehouse_ask_ahead(w, STATES, state_args(a, w->model, b, targets));
}

job *job_new(const warehouse *w, arena *a, const batch *b, const layout *l, names targets,
             dv_error *err)
{
    job *j = ARENA_NEW(a, job, 1);
    *j = (job){.w = w,
               .a = a,
               .q = sql_new(a, w->names),
               .batch = b,
               .source = b ? model_source_at(w->model, b->source, b->extract_dts) : NULL,
               .layout = l,
               .tasks = ARENA_NEW(a, task, targets.count),
               .scratch_prefix = arena_printf(a, SCRATCH_PREFIX "%s_", text_random(a))};
    if (b)
        bind_batch(j);
    for (; j->task_count < targets.count; j->task_count++)
        start_task(j, &j->tasks[j->task_count],
                   model_target(w->model, targets.items[j->task_count]));
    const db_rows *rows = warehouse_query(w, a, STATES, state_args(a, w->model, b, targets), err);
    if (!rows) {
        job_free(j);
        return NULL;
    }
    for (size_t i = 0; i < j->task_count; i++) {
        const target_kind kind = j->tasks[i].target->kind;
        const bool only_gains_keys = kind == TARGET_HUB || kind == TARGET_LINK;
        /* The import has what such a batch said. Other targets may still need its keys. */
        if (!only_gains_keys && j->tasks[i].feed && db_boolean(rows, i, 7)) {
            j->tasks[i].feed = NULL;
            j->precedes_import = true;
        }
        if (b && only_gains_keys && !bind_others(&j->tasks[i], err)) {
            job_free(j);
            return NULL;
        }
        j->tasks[i].state = (target_state){.written = db_integer(rows, i, 0),
                                           .live = db_integer(rows, i, 1),
                                           .last_key = db_integer(rows, i, 2),
                                           .newest_fact = db_instant(rows, i, 3),
                                           .folded = db_boolean(rows, i, 4),
                                           .unmatched = db_boolean(rows, i, 5),
                                           .columns = db_array(a, rows, i, 6)};
    }
    return j;
}

void job_free(job *j)
{
    if (!j)
        return;
    names scratch = {0};
    for (size_t i = 0; i < j->scratch_count; i++)
        names_add(j->a, &scratch,
                  sql_quote_table(j->a, j->w->model->stage_schema,
                                  arena_printf(j->a, "%s%zu", j->scratch_prefix, i)));
    /* What this cannot drop, the next run does. */
    if (scratch.count > 0)
        db_run_last(j->w->conn,
                    arena_printf(j->a, "DROP TABLE IF EXISTS %s", names_join(j->a, scratch, ", ")));
    for (size_t i = 0; i < j->task_count; i++)
        arena_free(j->tasks[i].a);
}

bool job_save_states(const job *j, dv_error *err)
{
    for (const task *t = j->tasks; t < j->tasks + j->task_count; t++)
        if (t->state_changed &&
            !warehouse_defer(j->w, SAVE_STATE,
                             DB_ARGS(t->target->table, text_number(j->a, t->state.last_key),
                                     clock_iso(j->a, t->state.newest_fact),
                                     t->state.folded ? "t" : "f", t->state.unmatched ? "t" : "f"),
                             err))
            return false;
    return true;
}
