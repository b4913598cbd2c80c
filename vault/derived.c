/* A derived batch's watermark is the ids of its inputs, which tells when they have changed. */
#include "vault/derived.h"

#include "vault/staging.h"

/* Of a full extract the day's last batch counts, and of a delta all. */
static const char DAYS[] =
    "(SELECT day, max(extract_dts) AS extract_dts, array_agg(batch_id ORDER BY batch_id) AS inputs\n"
    "   FROM (SELECT *, date_trunc('day', extract_dts) AS day,\n"
    "                (SELECT is_full FROM unnest($3::text[], $6::timestamptz[], $7::boolean[])\n"
    "                                     era(name, until, is_full)\n"
    "                  WHERE name = source AND extract_dts <= until ORDER BY until LIMIT 1),\n"
    "                row_number() OVER (PARTITION BY source, date_trunc('day', extract_dts)\n"
    "                                   ORDER BY load_dts DESC) AS age\n"
    "           FROM {ledger}.batches\n"
    "          WHERE source = ANY ($2) AND status = 'loaded' AND extract_dts BETWEEN $4 AND $5) b\n"
    "  WHERE age = 1 OR NOT is_full\n"
    "  GROUP BY day HAVING count(DISTINCT source) = cardinality($2::text[]))";

static const char UNQUERIED[] =
    "SELECT d.extract_dts, d.inputs FROM {days} d\n"
    " WHERE NOT EXISTS (SELECT FROM {ledger}.batches b\n"
    "                    WHERE source = $1 AND watermark = d.inputs::text AND status <> 'replaced')";

/* The day's batch that was made from an input which no longer counts. */
static const char OUTDATED[] =
    "SELECT batch_id FROM {ledger}.batches\n"
    " WHERE source = $1 AND extract_dts BETWEEN $2 AND $3 AND status NOT IN ('replaced', 'skipped')\n"
    "   AND (status <> 'loaded' OR NOT watermark::bigint[] <@ $4::bigint[])\n"
    " ORDER BY batch_id DESC LIMIT 1";

static const db_rows *unqueried(const warehouse *w, arena *a, const source *s, const char *from,
                                const char *to, dv_error *err)
{
    names sources = {0};
    names ends = {0};
    names is_full = {0};
    for (size_t i = 0; i < s->after.count; i++) {
        const source *input = model_source(w->model, s->after.items[i]);
        for (size_t era = 0; era <= input->dated_count; era++) {
            const bool is_today = era == input->dated_count;
            names_add(a, &sources, input->name);
            names_add(a, &ends, is_today ? "infinity" : clock_iso(a, input->dated[era].until));
            names_add(a, &is_full, (is_today ? input : &input->dated[era])->full ? "t" : "f");
        }
    }
    sql *q = sql_new(a, w->names);
    sql_bind_template(q, "days", DAYS);
    return sql_query(w->conn, q, UNQUERIED,
                     DB_ARGS(s->name, db_array_text(a, s->after), db_array_text(a, sources), from,
                             to, db_array_text(a, ends), db_array_text(a, is_full)),
                     err);
}

bool derived_days(const warehouse *w, arena *a, const source *s, instant **dates, size_t *count,
                  dv_error *err)
{
    const db_rows *rows =
        w->exists ? unqueried(w, a, s, "-infinity", "infinity", err) : &(db_rows){0};
    for (size_t i = 0; rows && i < rows->count; i++)
        *ARENA_PUSH(a, *dates, *count) = db_instant(rows, i, 0);
    size_t kept = 0;
    for (size_t i = 0; i < *count; i++) {
        const instant end = clock_end_of_day((*dates)[i]);
        size_t at = 0;
        while (at < kept && (*dates)[at] != end)
            at++;
        (*dates)[at] = end;
        kept += at == kept;
    }
    *count = kept;
    return rows != NULL;
}

/* One run of a query: its inputs' tables, and the stagings that were needed for them. */
typedef struct {
    const warehouse *w;
    arena *a;
    batches inputs;
    staging **stagings; /* one for each input, or NULL */
} query_run;

/* An input that has been pruned, or lost in a crash, is staged again for this query alone. */
static const char *table_of(const query_run *run, size_t index, dv_error *err)
{
    batch *input = &run->inputs.items[index];
    const staged *found = NULL;
    if (!staged_find(run->w, run->a, input, false, &found, err))
        return NULL;
    if (found && input->rows_unchanged == 0)
        return found->table;
    staging *again = run->stagings[index] = staging_new(run->w, run->a, input, NULL, err);
    if (!again)
        return NULL;
    staging_keep_on_coordinator(again);
    again->request.archive = false;
    if (staging_wait(again, err))
        return staged_of(run->a, &again->request, &again->result).table;
    if (err->code == DV_BAD_INPUT)
        err->code = DV_FAILED;
    return NULL;
}

static const char *select_input(const query_run *run, const char *source_name, dv_error *err)
{
    staged_part *parts = ARENA_NEW(run->a, staged_part, run->inputs.count);
    size_t count = 0;
    for (size_t i = 0; i < run->inputs.count; i++) {
        const batch *b = &run->inputs.items[i];
        if (!text_equal(b->source, source_name))
            continue;
        parts[count] = (staged_part){table_of(run, i, err), b->load_dts, b->extract_dts, b->id};
        if (!parts[count++].table)
            return NULL;
    }
    return staged_select(run->w, run->a, source_name, parts, count, err);
}

/* On a spare connection, since the main one may be in a replay's transaction. */
static bool run_query(const query_run *run, const source *s, instant date, fetched *out,
                      dv_error *err)
{
    const warehouse *w = run->w;
    stage_input *views = ARENA_NEW(run->a, stage_input, s->after.count);
    for (size_t i = 0; i < s->after.count; i++) {
        views[i] = (stage_input){s->after.items[i], select_input(run, s->after.items[i], err)};
        if (!views[i].select)
            return false;
    }
    db *side = pool_take(w->connections, err);
    const bool ok =
        side && fetch_stage_query(run->a, w->model, model_source_at(w->model, s->name, date), date,
                                  side, views, s->after.count, out, err);
    pool_give(w->connections, side, ok);
    return ok;
}

static void find_paths(arena *a, batches inputs, batches unarchived)
{
    for (batch *b = inputs.items; b < inputs.items + inputs.count; b++)
        for (const batch *known = unarchived.items; known < unarchived.items + unarchived.count;
             known++)
            if (known->id == b->id)
                b->files = intake_copy_files(a, known->files, known->file_count);
}

static bool query(const warehouse *w, arena *a, const source *s, batches unarchived, instant date,
                  const char *ids, fetched *out, dv_error *err)
{
    query_run run = {.w = w, .a = a};
    if (!ledger_find(w, a, "SELECT unnest($1::bigint[])", DB_ARGS(ids), &run.inputs, err))
        return false;
    find_paths(a, run.inputs, unarchived);
    run.stagings = ARENA_NEW(a, staging *, run.inputs.count);
    const bool ok = run_query(&run, s, date, out, err);
    for (size_t i = 0; i < run.inputs.count; i++) {
        staging_free(run.stagings[i]);
        if (run.stagings[i])
            staging_drop_table(w, run.stagings[i]);
    }
    return ok;
}

bool derived_fetch(const warehouse *w, arena *a, const source *s, batches unarchived, instant *date,
                   fetched *out, dv_error *err)
{
    const char *from = clock_iso(a, *date + 1 - ONE_DAY);
    const char *to = clock_iso(a, *date);
    const db_rows *day = unqueried(w, a, s, from, to, err);
    if (!day || day->count == 0)
        return day != NULL;
    const char *ids = db_text(day, 0, 1);
    batches outdated;
    if (!ledger_find(w, a, OUTDATED, DB_ARGS(s->name, from, to, ids), &outdated, err))
        return false;
    /* A correction goes by the name and date of what it corrects; an addition by its own. */
    *date = outdated.count > 0 ? outdated.items[0].extract_dts : db_instant(day, 0, 0);
    if (!query(w, a, s, unarchived, *date, ids, out, err))
        return false;
    out->watermark = ids;
    out->file.name = outdated.count > 0
                         ? outdated.items[0].files[0].name
                         : arena_printf(a, "%.*s_%.8s.csv", (int)strcspn(out->file.name, "."),
                                        out->file.name, text_digest(a, ids));
    return true;
}
