/* The watermark of such a batch lists the ids of its input batches, so a change of them shows. */
#include "vault/stage_one/stage_query.h"

#include <unistd.h>

#include "vault/stage_one/stage_task.h"
#include "vault/stage_one/stage_view.h"

/* SQLSTATEs. */
static const char DATA_EXCEPTION_CLASS[] = "22";
static const char UNDEFINED_COLUMN[] = "42703";

/* The days between $4 and $5 that the query $1 has yet to run for, with their inputs.
 *
 * Of a full extract the day's last batch counts, and of a delta all. A `latest` source gives those
 * of its newest day so far. A day that lacks an input waits for it, unless that source has gone on
 * to a later day and the query has not. Then the day is listed with the sources that have passed
 * it, with $9 also if it is before $4. */
static const char UNQUERIED[] =
    "WITH eras AS (SELECT * FROM unnest($3::text[], $6::timestamptz[], $7::boolean[])\n"
    "                            era(name, until, is_full)),\n"
    "     loaded AS NOT MATERIALIZED (SELECT *, date_trunc('day', extract_dts) AS day\n"
    "                                   FROM {ledger}.batches WHERE status = 'loaded' AND NOT pruned),\n"
    "     done AS (SELECT coalesce(max(extract_dts), '-infinity') AS up_to FROM {ledger}.batches\n"
    "               WHERE source = $1 AND status = 'loaded'),\n"
    "     days AS (SELECT day, max(extract_dts) AS extract_dts FROM loaded\n"
    "               WHERE source = ANY ($2) AND source <> ALL ($8) AND extract_dts <= $5\n"
    "                 AND extract_dts >= CASE WHEN $9 THEN least($4::timestamptz, (TABLE done)) ELSE $4 END\n"
    "               GROUP BY day),\n"
    "     wanted AS (SELECT day, extract_dts, name,\n"
    "                       CASE WHEN name <> ALL ($8) THEN day\n"
    "                            ELSE (SELECT date_trunc('day', max(l.extract_dts)) FROM loaded l\n"
    "                                   WHERE source = name AND l.extract_dts < d.day + '1 day')\n"
    "                       END AS input_day\n"
    "                  FROM days d, unnest($2::text[]) name),\n"
    "     found AS (SELECT w.day, w.extract_dts, name, batch_id\n"
    "                 FROM wanted w LEFT JOIN LATERAL (\n"
    "                      SELECT batch_id, row_number() OVER (ORDER BY load_dts DESC) AS age,\n"
    "                             (SELECT is_full FROM eras WHERE name = source AND extract_dts <= until\n"
    "                               ORDER BY until LIMIT 1)\n"
    "                        FROM loaded WHERE source = name AND extract_dts >= input_day\n"
    "                                      AND extract_dts < input_day + '1 day') b\n"
    "                   ON age = 1 OR NOT is_full),\n"
    "     inputs AS (SELECT day, max(extract_dts) AS extract_dts, bool_and(batch_id IS NOT NULL) AS whole,\n"
    "                       array_remove(array_agg(batch_id ORDER BY batch_id), NULL) AS ids,\n"
    "                       array_agg(name) FILTER (WHERE batch_id IS NULL AND day <\n"
    "                           (SELECT max(l.extract_dts) FROM loaded l WHERE source = name)) AS passed\n"
    "                  FROM found GROUP BY day)\n"
    "SELECT extract_dts, ids, passed FROM inputs i\n"
    " WHERE (whole AND extract_dts >= $4 OR passed IS NOT NULL AND day > (TABLE done))\n"
    "   AND NOT EXISTS (SELECT FROM {ledger}.batches b\n"
    "                    WHERE source = $1 AND watermark = i.ids::text AND status <> 'replaced'\n"
    "                      AND (hold IS NULL OR hold IN ('late', 'namesake')))\n"
    " ORDER BY day";

static const char QUERIED_SINCE[] =
    "SELECT extract_dts FROM {ledger}.batches\n"
    " WHERE source = $1 AND status = 'loaded' AND extract_dts >= $2";

/* The day's batch that was made from an input which no longer counts. */
static const char OUTDATED[] =
    "SELECT batch_id FROM {ledger}.batches\n"
    " WHERE source = $1 AND extract_dts BETWEEN $2 AND $3 AND status NOT IN ('replaced', 'skipped')\n"
    "   AND imported IS NULL AND (status <> 'loaded' OR NOT watermark::bigint[] <@ $4::bigint[])\n"
    " ORDER BY batch_id DESC LIMIT 1";

static const db_rows *unqueried(const warehouse *w, arena *a, const source *s, const char *from,
                                const char *to, bool looks_back, dv_error *err)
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
    return warehouse_query(w, a, UNQUERIED,
                           DB_ARGS(s->name, db_array_text(a, s->after), db_array_text(a, sources),
                                   from, to, db_array_text(a, ends), db_array_text(a, is_full),
                                   db_array_text(a, s->latest), looks_back ? "t" : "f"),
                           err);
}

static bool add_dates(arena *a, const db_rows *rows, instant **dates, size_t *count)
{
    for (size_t i = 0; rows && i < rows->count; i++)
        *ARENA_PUSH(a, *dates, *count) = db_instant(rows, i, 0);
    return rows != NULL;
}

/* A new extract of a `latest` source is also an input of the days that follow it. */
static bool add_open_days(const warehouse *w, arena *a, const source *s, instant **dates,
                          size_t *count, dv_error *err)
{
    instant first = INT64_MAX;
    for (size_t i = 0; s->latest.count > 0 && i < *count; i++)
        first = (*dates)[i] < first ? (*dates)[i] : first;
    if (first < INT64_MAX &&
        !add_dates(a,
                   warehouse_query(w, a, QUERIED_SINCE, DB_ARGS(s->name, clock_iso(a, first)), err),
                   dates, count))
        return false;
    return add_dates(a, unqueried(w, a, s, "-infinity", "infinity", false, err), dates, count);
}

bool stage_query_days(const warehouse *w, arena *a, const source *s, instant **dates, size_t *count,
                      dv_error *err)
{
    if (w->exists && !add_open_days(w, a, s, dates, count, err))
        return false;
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
    return true;
}

/* One run of a query: its inputs' tables, and the stagings that were needed for them. */
typedef struct {
    const warehouse *w;
    arena *a;
    batches inputs;
    stage_task **stagings; /* one for each input, or NULL */
} query_run;

/* An input that has left the stage, or was lost in a crash, is staged again for this query alone.
 */
static const char *table_of(const query_run *run, size_t index, dv_error *err)
{
    batch *input = &run->inputs.items[index];
    const staged_batch *found = NULL;
    if (!stage_catalog_find(run->w, run->a, input, false, &found, err))
        return NULL;
    if (found && input->rows_unchanged == 0)
        return found->table;
    stage_task *again = run->stagings[index] = stage_task_new(run->w, run->a, input, NULL, err);
    if (!again)
        return NULL;
    stage_task_keep_on_coordinator(again);
    again->request.archive = false;
    if (stage_task_wait(again, err))
        return stage_catalog_of(run->a, &again->request, &again->result).table;
    if (err->code == DV_BAD_INPUT)
        err->code = DV_FAILED;
    return NULL;
}

/* `all` selects the source's rows. `common` selects no rows, with only the columns that all its
 * batches have. */
static bool select_input(const query_run *run, const char *source_name, stage_input *all,
                         stage_input *common, dv_error *err)
{
    staged_part *parts = ARENA_NEW(run->a, staged_part, run->inputs.count);
    size_t count = 0;
    for (size_t i = 0; i < run->inputs.count; i++) {
        const batch *b = &run->inputs.items[i];
        if (!text_equal(b->source, source_name))
            continue;
        const char *quoted = table_of(run, i, err);
        if (!quoted)
            return false;
        parts[count++] = (staged_part){quoted, b->load_dts, b->extract_dts, b->id, b->settings};
    }
    all->source = common->source = source_name;
    return stage_view_select(run->w, run->a, source_name, parts, count, &all->select,
                             &common->select, err);
}

static bool hold_for_column(const query_run *run, const source *s, instant date, fetched *out,
                            dv_error *err)
{
    names files = {0};
    for (size_t i = 0; i < run->inputs.count; i++)
        names_add(run->a, &files, run->inputs.items[i].files[0].name);
    dv_error why = *err;
    error_detail(&why, "The query reads %s.", names_join(run->a, files, ", "));
    error_hint(
        &why,
        "If the column has a new name, give it an \"alias\" under the source that delivers it; "
        "if a file may lack it, list it there under \"optional\". Or correct the query.");
    return fetch_nothing(run->a, run->w->model, s, date, &why, out, err);
}

/* Where a source has several batches, a column that one of them lacks would silently be NULL. So
 * the query first runs on no rows, with only the columns that they all have. */
static bool check_columns(const query_run *run, const source *s, instant date, db *conn,
                          const stage_input *common, fetched *out, dv_error *err)
{
    if (run->inputs.count <= s->after.count)
        return true;
    if (fetch_stage_query(run->a, run->w->model, s, date, conn, common, s->after.count, out, err)) {
        unlink(out->file.path);
        return true;
    }
    /* A data exception, such as a division by zero, comes from the lack of rows. */
    if (strncmp(err->sqlstate, DATA_EXCEPTION_CLASS, strlen(DATA_EXCEPTION_CLASS)) != 0)
        return false;
    *err = (dv_error){0};
    return true;
}

/* A replay runs the query in its own transaction, so that it sees what has been loaded so far.
 * Otherwise it runs on a spare connection, which its timeout may close. */
static bool run_query(const query_run *run, const source *s, instant date, fetched *out,
                      dv_error *err)
{
    const warehouse *w = run->w;
    const size_t count = s->after.count;
    stage_input *all = ARENA_NEW(run->a, stage_input, count);
    stage_input *common = ARENA_NEW(run->a, stage_input, count);
    for (size_t i = 0; i < count; i++)
        if (!select_input(run, s->after.items[i], &all[i], &common[i], err))
            return false;
    s = model_source_at(w->model, s->name, date);
    const bool is_replay = db_in_transaction(w->conn);
    db *conn = is_replay ? w->conn : pool_take(w->connections, err);
    if (!conn)
        return false;
    bool ok = check_columns(run, s, date, conn, common, out, err);
    if (ok)
        ok = fetch_stage_query(run->a, w->model, s, date, conn, all, count, out, err);
    if (!is_replay)
        pool_give(w->connections, conn, ok);
    if (!ok && text_equal(err->sqlstate, UNDEFINED_COLUMN))
        return hold_for_column(run, s, date, out, err);
    return ok;
}

static bool hold_for_input(const warehouse *w, arena *a, const source *s, instant date,
                           names passed, fetched *out, dv_error *err)
{
    dv_error why;
    error_set(&why, DV_BAD_INPUT,
              "source \"%s\" has later extracts, but none for the query of %.10s", passed.items[0],
              clock_iso(a, date));
    if (names_have(s->latest, passed.items[0]))
        error_hint(&why,
                   "Deliver one of that date or earlier, or skip the batch to leave the day out.");
    else
        error_hint(
            &why,
            "Deliver it, or skip the batch to leave the day out. If the source comes less often, "
            "write \"latest %s\" in \"after\".",
            passed.items[0]);
    return fetch_nothing(a, w->model, s, date, &why, out, err);
}

static void find_paths(arena *a, batches inputs, batches replayed)
{
    for (batch *b = inputs.items; b < inputs.items + inputs.count; b++)
        for (const batch *known = replayed.items; known < replayed.items + replayed.count; known++)
            if (known->id == b->id)
                b->files = delivery_match_copy_files(a, known->files, known->file_count);
}

static bool query(const warehouse *w, arena *a, const source *s, batches replayed, instant date,
                  const char *ids, fetched *out, dv_error *err)
{
    query_run run = {.w = w, .a = a};
    if (!ledger_find(w, a, "SELECT unnest($1::bigint[])", DB_ARGS(ids), &run.inputs, err))
        return false;
    find_paths(a, run.inputs, replayed);
    run.stagings = ARENA_NEW(a, stage_task *, run.inputs.count);
    const bool ok = run_query(&run, s, date, out, err);
    for (size_t i = 0; i < run.inputs.count; i++) {
        stage_task_free(run.stagings[i]);
        if (run.stagings[i])
            stage_task_drop_table(w, run.stagings[i]);
    }
    return ok;
}

bool stage_query_fetch(const warehouse *w, arena *a, const source *s, batches replayed,
                       instant *date, fetched *out, dv_error *err)
{
    const db_rows *day = unqueried(w, a, s, clock_iso(a, *date + 1 - ONE_DAY), clock_iso(a, *date),
                                   replayed.count == 0, err);
    if (!day || day->count == 0)
        return day != NULL;
    const instant end = clock_end_of_day(db_instant(day, 0, 0));
    const char *from = clock_iso(a, end + 1 - ONE_DAY);
    const char *to = clock_iso(a, end);
    const char *ids = db_text(day, 0, 1);
    batches outdated;
    if (!ledger_find(w, a, OUTDATED, DB_ARGS(s->name, from, to, ids), &outdated, err))
        return false;
    /* A correction goes by the name and date of what it corrects; an addition by its own. */
    *date = outdated.count > 0 ? outdated.items[0].extract_dts : db_instant(day, 0, 0);
    const bool lacks_input = db_text(day, 0, 2) != NULL;
    if (lacks_input && !hold_for_input(w, a, s, *date, db_array(a, day, 0, 2), out, err))
        return false;
    if (!lacks_input && !query(w, a, s, replayed, *date, ids, out, err))
        return false;
    out->watermark = ids;
    out->file.name = outdated.count > 0
                         ? outdated.items[0].files[0].name
                         : arena_printf(a, "%.*s_%.8s.csv", (int)strcspn(out->file.name, "."),
                                        out->file.name, text_digest(a, ids));
    return true;
}
