/* A derived batch's watermark is the ids of its inputs, which tells when they have changed. */
#include "vault/derived.h"

#include "vault/staging.h"

/* Of a full extract the day's last batch counts, and of a delta all. */
static const char DAYS[] =
    "(SELECT day, max(extract_dts) AS extract_dts, array_agg(batch_id ORDER BY batch_id) AS inputs\n"
    "   FROM (SELECT *, date_trunc('day', extract_dts) AS day,\n"
    "                row_number() OVER (PARTITION BY source, date_trunc('day', extract_dts)\n"
    "                                   ORDER BY load_dts DESC) AS age\n"
    "           FROM {ledger}.batches\n"
    "          WHERE source = ANY ($2) AND status = 'loaded' AND extract_dts BETWEEN $4 AND $5) b\n"
    "  WHERE age = 1 OR source <> ALL ($3)\n"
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
    names full = {0};
    for (size_t i = 0; i < s->after.count; i++)
        if (model_source(w->model, s->after.items[i])->full)
            names_add(a, &full, s->after.items[i]);
    sql *q = sql_new(a, w->names);
    sql_bind_template(q, "days", DAYS);
    return sql_query(w->conn, q, UNQUERIED,
                     DB_ARGS(s->name, db_array_text(a, s->after), db_array_text(a, full), from, to),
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
        const instant end = (*dates)[i] - ((*dates)[i] % ONE_DAY + ONE_DAY) % ONE_DAY + ONE_DAY - 1;
        size_t at = 0;
        while (at < kept && (*dates)[at] != end)
            at++;
        (*dates)[at] = end;
        kept += at == kept;
    }
    *count = kept;
    return rows != NULL;
}

/* An input that has been pruned, or lost in a crash, comes back from the archive. */
static bool ensure_staged(const warehouse *w, arena *a, batch *input, dv_error *err)
{
    const staged *found = NULL;
    if (!staged_find(w, a, input, false, &found, err))
        return false;
    if (found && input->rows_unchanged == 0)
        return true;
    staging *again = staging_new(w, a, input, NULL, err);
    const bool ok = again && staging_wait(again, err) && staging_publish(w, again, NULL, err);
    staging_free(again);
    if (!ok && err->code == DV_BAD_INPUT)
        err->code = DV_FAILED;
    return ok;
}

static bool query(const warehouse *w, arena *a, const source *s, instant date, const char *ids,
                  fetched *out, dv_error *err)
{
    batches inputs;
    if (!ledger_find(w, a, "SELECT unnest($1::bigint[])", DB_ARGS(ids), &inputs, err))
        return false;
    for (size_t i = 0; i < inputs.count; i++)
        if (!ensure_staged(w, a, &inputs.items[i], err))
            return false;
    stage_input *views = ARENA_NEW(a, stage_input, s->after.count);
    sql *q = sql_new(a, w->names);
    sql_bind_literal(q, "ids", ids);
    for (size_t i = 0; i < s->after.count; i++) {
        sql_bind_table(q, "table", w->model->stage_schema, s->after.items[i]);
        views[i] = (stage_input){
            s->after.items[i],
            sql_render(q, "SELECT * FROM {table} WHERE batch_id = ANY ({ids}::bigint[])", err)};
    }
    return fetch_stage_query(a, w->model, s, date, w->conn, views, s->after.count, out, err);
}

bool derived_fetch(const warehouse *w, arena *a, const source *s, instant *date, fetched *out,
                   dv_error *err)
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
    if (!query(w, a, s, *date, ids, out, err))
        return false;
    out->watermark = ids;
    out->file.name = outdated.count > 0
                         ? outdated.items[0].files[0].name
                         : arena_printf(a, "%.*s_%.8s.csv", (int)strcspn(out->file.name, "."),
                                        out->file.name, text_digest(a, ids));
    return true;
}
