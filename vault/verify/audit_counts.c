/* One scan tallies a target's rows by batch, and the tally is set against the ledger. It travels
 * as arrays, since on a cluster the ledger and the target live apart. */
#include "vault/target/target_ops.h"
#include "vault/verify/audit.h"

static const char TALLY[] =
    "SELECT format('unnest(%L::bigint[], %L::bigint[], %L::timestamptz[], %L::timestamptz[])',\n"
    "              array_agg(batch_id), array_agg(held), array_agg(earliest), array_agg(latest))\n"
    "  FROM (SELECT batch_id, count(*) AS held, min(load_dts) AS earliest, max(load_dts) AS latest\n"
    "          FROM ({stamps}) s GROUP BY batch_id) t";

static const char STAMPS[] = "SELECT batch_id, load_dts FROM {table}";

static const char MART_STAMPS[] =
    "SELECT batch_id, NULL::timestamptz AS load_dts FROM {table}\n"
    " UNION ALL SELECT batch_id, NULL FROM {before_images}";

static const char AUXILIARY_STAMPS[] =
    "SELECT {writer} AS batch_id, NULL::timestamptz AS load_dts FROM {auxiliary}";

static const char STRAYS[] =
    "SELECT 'batch ' || coalesce(batch_id::text, 'NULL') FROM {tally}\n"
    " WHERE NOT (batch_id IS NOT DISTINCT FROM 0 AND held <= {ghosts})\n"
    "   AND NOT EXISTS (SELECT FROM {ledger}.batches b\n"
    "                    WHERE b.batch_id = t.batch_id AND status = 'loaded')";

static const audit_rule RULES[] = {
    {"counts", "rows belong to no loaded batch", STRAYS},
    {"counts", "the number of rows is not the ledger's",
     "SELECT format('batch %s wrote %s and has %s',\n"
     "              batch_id, coalesce(written, 0), coalesce(held, 0))\n"
     "  FROM {ledger}.batches LEFT JOIN {tally} USING (batch_id)\n"
     "  LEFT JOIN (SELECT * FROM {ledger}.changes WHERE target = {name}) c USING (batch_id)\n"
     " WHERE status = 'loaded' AND coalesce(written, 0) <> coalesce(held, 0)"},
    {"times", "rows do not have their batch's load_dts",
     "SELECT 'batch ' || batch_id FROM {ledger}.batches JOIN {tally} USING (batch_id)\n"
     " WHERE status = 'loaded' AND imported IS NULL\n"
     "   AND (earliest < load_dts OR latest > load_dts + {events} * interval '1 microsecond')"},
};

static bool bind_tally(const audit *u, sql *q, const char *stamps, dv_error *err)
{
    sql_bind_template(q, "stamps", stamps);
    const db_rows *tally = sql_query(u->w->conn, q, TALLY, DB_NO_ARGS, err);
    if (tally)
        sql_bind_sql(
            q, "tally",
            arena_printf(u->a, "%s t(batch_id, held, earliest, latest)", db_text(tally, 0, 0)));
    return tally != NULL;
}

/* One that a new setting calls for is made by the next run. */
static bool audit_auxiliary(const audit *u, const table *auxiliary, dv_error *err)
{
    stored_table stored;
    if (!table_describe(u->w, u->a, auxiliary->quoted, &stored.columns, &stored.types, err))
        return false;
    sql *q = sql_new(u->a, u->q);
    sql_bind_sql(q, "auxiliary", auxiliary->quoted);
    sql_bind_name(q, "writer", auxiliary->role == TABLE_BEFORE_IMAGES ? "_changed_by" : "batch_id");
    sql_bind_number(q, "ghosts", 0);
    const audit_rule rule = {"counts",
                             arena_printf(u->a, "rows of %s.%s belong to no loaded batch",
                                          auxiliary->schema, auxiliary->name),
                             STRAYS};
    if (stored.columns.count == 0)
        return true;
    if (!bind_tally(u, q, AUXILIARY_STAMPS, err))
        return false;
    return audit_apply(u, q, rule, err);
}

bool audit_counts(const audit *u, dv_error *err)
{
    const target *t = u->target;
    const tables list = target_tables(u->a, u->w->model, t, (names){0});
    const table *own = &list.items[0];
    if (own->role == TABLE_SNAPSHOTS)
        return true;
    const bool has_events = target_ops_of(t)->adds_versions && t->feeds[0]->source->order_by;
    sql_bind_literal(u->q, "name", t->table);
    sql_bind_number(u->q, "ghosts", own->ghost_columns.count > 0);
    sql_bind_sql(u->q, "events", has_events ? "rows_staged" : "0");
    sql_bind_sql(u->q, "before_images",
                 table_auxiliary_name(u->a, u->w->model, t, BEFORE_IMAGES_SUFFIX));
    if (!bind_tally(u, u->q, own->role == TABLE_MUTABLE ? MART_STAMPS : STAMPS, err) ||
        !audit_apply_all(u, RULES, COUNT_OF(RULES), err))
        return false;
    for (size_t i = 1; i < list.count; i++)
        if (list.items[i].role != TABLE_KEYS && !audit_auxiliary(u, &list.items[i], err))
            return false;
    return true;
}
