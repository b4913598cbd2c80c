/* verify --deep: a rebuild from the archive into a scratch schema, in a transaction that is rolled
 * back, and then each target against its rebuilt twin. */
#include "common/db/transaction.h"
#include "common/ledger/ledger_schema.h"
#include "common/model/model_copy.h"
#include "vault/ddl/schema.h"
#include "vault/rebuild/widen.h"
#include "vault/replay/redo.h"
#include "vault/stage_one/stage_cleanup.h"
#include "vault/target/target_ops.h"
#include "vault/verify/audit.h"

/* As text, 1.5 is not 1.50. */
static const char DIFFERENCES[] =
    "SELECT sum(greatest(balance, 0)), min(_hk::text) FILTER (WHERE balance > 0),\n"
    "       sum(greatest(-balance, 0)), min(_hk::text) FILTER (WHERE balance < 0)\n"
    "  FROM (SELECT _hk, sum(weight) AS balance\n"
    "          FROM (SELECT {hk} AS _hk, md5(ROW({stored:@})::text) AS digest, 1 AS weight\n"
    "                  FROM {table}\n"
    "                UNION ALL SELECT {hk}, md5(ROW({rebuilt:@})::text), -1 FROM {twin}) r\n"
    "         GROUP BY _hk, digest HAVING sum(weight) <> 0) d";

/* Their rows may have been widened in place, so that a delivered 5.0 is stored as 5. */
static const char READ_AS_INTEGERS[] =
    "SELECT DISTINCT substring(line FROM '^type\\.(.*) = integer$')\n"
    "  FROM {ledger}.changes JOIN {ledger}.batches USING (batch_id), unnest(settings) line\n"
    " WHERE target = $1 AND line LIKE 'type.% = integer'";

static warehouse *scratch_warehouse(const warehouse *w, arena *a)
{
    const char *schema = arena_printf(a, "%s_verify_%.8s", w->model->ledger_schema, text_random(a));
    model *moved = model_copy(a, w->model);
    moved->ledger_schema = schema;
    for (target *t = moved->targets; t < moved->targets + moved->target_count; t++)
        t->configured_schema = t->schema = t->auxiliary_schema = schema;
    warehouse *scratch = warehouse_with_model(w, a, moved);
    scratch->exists = false;
    return scratch;
}

static bool rebuild_from_archive(warehouse *scratch, arena *a, dv_error *err)
{
    const model *m = scratch->model;
    recovery found;
    replay_plan plan;
    if (!recover_plan(scratch, a, true, JOURNAL_FOR_AUDIT, &found, err))
        return false;
    const replay_request request = {
        .reload = true, .catches_up = true, .lacks_from = NO_INSTANT, .restores = true};
    if (!replay_plan_make(a, m, found.journal.batches, &request, &plan, err) ||
        !redo_check_settings(a, m, found.journal.batches, &plan, err) ||
        !redo_check_files(a, m, &plan, err))
        return false;
    schema_review review;
    rebuild all_new;
    if (!ledger_create(scratch, err) || !schema_review_make(scratch, a, &review, err) ||
        !rebuild_begin(scratch, a, &review, (names){0}, &all_new, err))
        return false;
    redo_result unused;
    return redo_plan(&all_new, a, &(redo_request){.plan = &plan, .recovery = &found}, &unused, err);
}

/* A column that only one of the two tables has is NULL in the other. */
static void bind_values(arena *a, sql *q, const char *name, names all, stored_table own,
                        names integers)
{
    names values = {0};
    for (size_t i = 0; i < all.count; i++) {
        const size_t at = names_find(own.columns, all.items[i]);
        const char *value = at != NOT_FOUND ? sql_quote(a, all.items[i]) : "NULL::text";
        if (at != NOT_FOUND && names_have(integers, all.items[i]) &&
            text_equal(own.types.items[at], value_sql_type(TYPE_DECIMAL)))
            value = arena_printf(a, "trim_scale(%s)", value);
        names_add(a, &values, value);
    }
    sql_bind_list(q, name, all, values);
}

static bool is_widened(const target *t, names integers)
{
    for (size_t f = 0; f < t->feed_count; f++)
        for (size_t i = 0; i < integers.count; i++)
            if (model_type(t->feeds[f]->source, integers.items[i]) == TYPE_DECIMAL)
                return true;
    return false;
}

static void advise(const audit *u, names advice)
{
    finding *last = &u->result->findings[u->result->count - 1];
    if (advice.count > 0)
        last->problem = arena_printf(u->a, "%s. %s", last->problem, names_join(u->a, advice, " "));
}

/* A rebuild gives a target the batches that were loaded before it was added. */
static bool name_missed_batches(const audit *u, const target *t, dv_error *err)
{
    names gaps = {0};
    names own = {0};
    if (!schema_gaps(u->w, u->a, false, &gaps, err))
        return false;
    const char *start = arena_printf(u->a, "%s ", t->table);
    for (size_t i = 0; i < gaps.count; i++)
        if (strncmp(gaps.items[i], start, strlen(start)) == 0)
            names_add(u->a, &own, gaps.items[i]);
    advise(u, own);
    return true;
}

/* A rebuild loads the fractions that were rejected before their column was widened. */
static bool name_rejected_fractions(const audit *u, const target *t, dv_error *err)
{
    names advice = {0};
    if (!widen_advise_replays(u->w, u->a, target_sources(u->a, t), &advice, err))
        return false;
    advise(u, advice);
    return true;
}

static bool compare(audit u, const target *t, const target *twin, dv_error *err)
{
    stored_table stored;
    stored_table rebuilt;
    if (!readback_describe(u.w, u.a, t, &stored, err) ||
        !readback_describe(u.w, u.a, twin, &rebuilt, err))
        return false;
    const db_rows *read = warehouse_query(u.w, u.a, READ_AS_INTEGERS, DB_ARGS(t->table), err);
    if (!read)
        return false;
    const names integers = {read->cells, read->count};
    const names all = names_union(u.a, rebuilt.columns, stored.columns);
    sql *q = readback_bind(u.a, u.q, t);
    sql_bind_table(q, "twin", twin->schema, twin->table);
    bind_values(u.a, q, "stored", all, stored, integers);
    bind_values(u.a, q, "rebuilt", all, rebuilt, integers);
    const db_rows *found = sql_query(u.w->conn, q, DIFFERENCES, DB_NO_ARGS, err);
    if (!found)
        return false;
    const char *const problems[] = {"has rows that a rebuild from the archive does not give",
                                    "lacks rows that a rebuild from the archive gives"};
    u.subject = arena_printf(u.a, "%s.%s", t->schema, t->table);
    for (size_t i = 0; i < COUNT_OF(problems); i++)
        if (db_text(found, 0, 2 * i + 1))
            audit_tell(&u, "rebuild", problems[i], db_integer(found, 0, 2 * i),
                       arena_printf(u.a, "hash key %s", db_text(found, 0, 2 * i + 1)));
    const bool lacks_rows = db_text(found, 0, 3) != NULL;
    if (!lacks_rows)
        return true;
    if (!name_missed_batches(&u, t, err))
        return false;
    return is_widened(t, integers) ? name_rejected_fractions(&u, t, err) : true;
}

static bool rebuild_and_compare(audit u, schema_review review, dv_error *err)
{
    warehouse *scratch = scratch_warehouse(u.w, u.a);
    if (!rebuild_from_archive(scratch, u.a, err)) {
        /* What the server refuses says nothing about the archive. */
        const bool is_finding =
            !*err->sqlstate && err->code != DV_DISCONNECTED && err->code != DV_INTERRUPTED;
        u.subject = u.w->model->archive;
        if (!is_finding && err->code != DV_BAD_INPUT)
            return false;
        audit_report_error(&u, "rebuild", err);
        return true;
    }
    /* A table that is still to be made, or does not fit the config, has nothing to compare. */
    for (size_t i = 0; i < review.count; i++)
        if ((review.items[i].fit == FIT_SAME || review.items[i].fit == FIT_ADJUST) &&
            !compare(u, review.items[i].target, &scratch->model->targets[i], err))
            return false;
    return true;
}

static bool rebuild_and_roll_back(audit u, dv_error *err)
{
    schema_review review;
    if (!schema_review_make(u.w, u.a, &review, err) ||
        !transaction_begin(u.w->conn, u.w->model, TRANSACTION_DDL, err))
        return false;
    const bool ok = rebuild_and_compare(u, review, err);
    transaction_roll_back(u.w->conn);
    return ok;
}

bool audit_rebuild(audit u, dv_error *err)
{
    bool made_schema = false;
    bool ok = stage_cleanup_borrow_schema(u.w, u.a, &made_schema, err);
    if (ok)
        ok = rebuild_and_roll_back(u, err);
    if (made_schema)
        stage_cleanup_return_schema(u.w, u.a);
    if (!ok)
        return error_context(err, "could not rebuild the warehouse to compare it");
    return true;
}
