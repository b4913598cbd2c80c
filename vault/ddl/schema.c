/* Carries a review out. */
#include "vault/ddl/schema.h"

#include "common/db/citus.h"
#include "common/db/transaction.h"
#include "common/ledger/locks.h"
#include "common/types/hash_sql.h"
#include "vault/changes/change_log.h"
#include "vault/ddl/comments.h"
#include "vault/rebuild/carry_over.h"
#include "vault/rebuild/widen.h"
#include "vault/target/mart.h"
#include "vault/target/satellite_views.h"
#include "vault/target/target_ops.h"

/* A table that exists keeps its schema until it is moved. */
static const char RECORD[] =
    "INSERT INTO {ledger}.targets AS t (target, recipe, structure, settings, fed_by, schema)\n"
    "VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (target) DO UPDATE\n"
    "   SET recipe = $2, structure = $3, settings = $4, fed_by = $5, stale = false,\n"
    "       schema = CASE WHEN to_regclass(format('%I.%I', $7 || t.schema, t.target)) IS NULL THEN $6\n"
    "                     ELSE t.schema END";

static const char MARK_REMOVED[] =
    "UPDATE {ledger}.targets SET fed_by = '{}', settings = '' WHERE target <> ALL ($1)";

static bool is_dropped(const schema_review *review, const model *m, const target *t)
{
    return t && review->items[t - m->targets].reshaped;
}

/* A satellite's views also read its parent, and a link's hubs. */
bool schema_loses_views(const model *m, const schema_review *review, const target *t)
{
    if (t->kind != TARGET_SATELLITE || review->items[t - m->targets].is_passed_over)
        return false;
    bool loses = is_dropped(review, m, t) || is_dropped(review, m, t->parent);
    for (size_t i = 0; i < t->parent->role_count; i++)
        loses |= is_dropped(review, m, t->parent->roles[i].hub);
    return loses;
}

static bool auxiliary_fits(const table *wanted, names columns, names types)
{
    for (size_t i = 0; i < wanted->columns.count; i++) {
        const size_t at = names_find(columns, wanted->columns.items[i]);
        if (at != NOT_FOUND && !text_equal(types.items[at], wanted->types.items[i]))
            return false;
    }
    return true;
}

bool schema_auxiliary_tables(const warehouse *w, arena *a, const target_review *r,
                             auxiliary_tables *out, dv_error *err)
{
    const names suffixes = target_auxiliary_suffixes(a, r->target);
    *out = (auxiliary_tables){0};
    for (size_t i = 0; i < suffixes.count; i++) {
        const char *name = table_auxiliary_name(a, w->model, r->target, suffixes.items[i]);
        names columns;
        names types;
        if (!table_describe(w, a, name, &columns, &types, err))
            return false;
        bool fits = false;
        for (size_t t = 1; !r->reshaped && t < r->tables.count; t++)
            fits |= text_equal(r->tables.items[t].quoted, name) &&
                    auxiliary_fits(&r->tables.items[t], columns, types);
        if (columns.count > 0)
            names_add(a, fits ? &out->fit : &out->unfit, name);
    }
    return true;
}

/* Empties a target that is in conflict. A table that still fits is kept, so that readers with an
 * older snapshot still see its rows; the others have been dropped or set aside. The surrogate keys
 * of undone versions always stay. */
static bool clear(const warehouse *w, arena *a, const target_review *r, dv_error *err)
{
    const table *own = &r->tables.items[0];
    auxiliary_tables old;
    if (!schema_auxiliary_tables(w, a, r, &old, err))
        return false;
    if (!r->reshaped)
        names_add(a, &old.fit, own->quoted);
    for (size_t i = 0; i < old.fit.count; i++)
        if (!db_run(w->conn, arena_printf(a, "DELETE FROM %s", old.fit.items[i]), err))
            return false;
    if (!r->reshaped && !table_add_ghost(w, a, own, err))
        return false;
    return warehouse_run(w, "DELETE FROM {ledger}.changes WHERE target = $1", DB_ARGS(own->name),
                         err);
}

static bool create_or_widen(const warehouse *w, arena *a, const table *t, names present,
                            bool distribute, dv_error *err)
{
    if (present.count == 0)
        return table_create(w, a, t, err);
    if (!table_add_columns(w, a, t, present, err))
        return false;
    if (!distribute)
        return true;
    if (!citus_distribute(w->conn, a, w->model, t->quoted, t->distribution_column, err))
        return false;
    return citus_drop_local_copy(w->conn, a, w->model, t->quoted, err);
}

/* Before-images must have every column of their table, also those that the config does not name. */
static bool build(const warehouse *w, arena *a, const target_review *r, bool distribute,
                  dv_error *err)
{
    names own_columns = {0};
    names own_types = {0};
    for (size_t i = 0; i < r->tables.count; i++) {
        table t = r->tables.items[i];
        for (size_t c = 0; t.role == TABLE_BEFORE_IMAGES && c < own_columns.count; c++)
            if (!names_have(t.columns, own_columns.items[c]))
                table_column(a, &t, own_columns.items[c], own_types.items[c], NULL);
        names columns = {0};
        names types = {0};
        if (r->fit != FIT_NEW && !table_describe(w, a, t.quoted, &columns, &types, err))
            return false;
        if (i == 0) {
            own_columns = columns;
            own_types = types;
        }
        if (!create_or_widen(w, a, &t, columns, distribute, err))
            return false;
    }
    return warehouse_run(w, RECORD,
                         DB_ARGS(r->target->table, db_array_text(a, r->key_definition),
                                 r->structure, r->settings,
                                 db_array_text(a, r->fit == FIT_CONFLICT ? (names){0} : r->fed_by),
                                 model_schema_key(w->model, r->target), w->model->schema_prefix),
                         err);
}

static bool build_views(const warehouse *w, arena *a, const target_review *r, dv_error *err)
{
    names columns;
    names types;
    const target_ops *k = target_ops_of(r->target);
    if (!k->views)
        return true;
    if (!table_describe(w, a, r->tables.items[0].quoted, &columns, &types, err))
        return false;
    return k->views(w, a, r->target, columns, err);
}

static bool is_outdated(const model *m, const schema_review *review, const target_review *r)
{
    if (r->is_passed_over)
        return false;
    return r->fit != FIT_SAME || review->to_distribute || schema_loses_views(m, review, r->target);
}

names schema_outdated_views(arena *a, const model *m, const schema_review *review)
{
    names views = {0};
    for (const target_review *r = review->items; r < review->items + review->count; r++)
        if (is_outdated(m, review, r) && !schema_loses_views(m, review, r->target))
            views = names_union(a, views, satellite_view_names(a, r->target));
    return views;
}

bool schema_finish(const warehouse *w, arena *a, const schema_review *review, dv_error *err)
{
    for (const target_review *r = review->items; r < review->items + review->count; r++)
        if (is_outdated(w->model, review, r) &&
            (!build_views(w, a, r, err) || !comments_write(w, a, r, (names){0}, err)))
            return error_context(err, "could not set up %s", r->target->table);
    return true;
}

names schema_lost_views(arena *a, const model *m, const schema_review *review)
{
    names views = {0};
    for (const target *t = m->targets; t < m->targets + m->target_count; t++)
        if (schema_loses_views(m, review, t))
            views = names_union(a, views, satellite_view_names(a, t));
    return views;
}

/* Drops the tables that cannot be kept, with their views. `old` stays empty if there are none. */
static bool drop_unfit(const warehouse *w, arena *a, const schema_review *review,
                       carried_objects *old, dv_error *err)
{
    names unfit = schema_lost_views(a, w->model, review);
    for (const target_review *r = review->items; r < review->items + review->count; r++) {
        auxiliary_tables auxiliary = {0};
        if (r->fit == FIT_CONFLICT && !schema_auxiliary_tables(w, a, r, &auxiliary, err))
            return false;
        unfit = names_union(a, unfit, auxiliary.unfit);
        if (r->reshaped)
            names_add(a, &unfit, r->tables.items[0].quoted);
    }
    if (unfit.count == 0)
        return true;
    if (!carry_over_read(w, a, unfit, old, err))
        return false;
    /* All at once, so that none is held while another is waited for. */
    const names locked =
        names_union(a, schema_outdated_views(a, w->model, review), carry_over_names(a, old));
    if (!locks_take(w, a, locked, err))
        return false;
    return carry_over_drop(w, a, old, err);
}

static bool sync_target(const warehouse *w, arena *a, const schema_review *review,
                        const target_review *r, dv_error *err)
{
    if (r->fit == FIT_CONFLICT && !clear(w, a, r, err))
        return false;
    const bool starts_anew = r->fit == FIT_CONFLICT || r->fit == FIT_NEW;
    if (starts_anew && !change_log_restart(w, r->target, err))
        return false;
    if (r->fit == FIT_SAME && !review->to_distribute)
        return true;
    /* Any other command has widened the tables themselves by now. */
    if (r->widens && !widen_in_private(w, a, r, err))
        return false;
    return build(w, a, r, review->to_distribute, err);
}

static bool sync_functions(const warehouse *w, arena *a, const char *installed, dv_error *err)
{
    const char *functions = hash_sql_functions(a, w->model->ledger_schema, w->model->hash, err);
    if (!functions)
        return false;
    const char *digest = text_digest(a, functions);
    if (text_equal(digest, installed))
        return true;
    if (!db_run(w->conn, functions, err))
        return false;
    return warehouse_run(w, "UPDATE {ledger}.warehouse SET functions = $1", DB_ARGS(digest), err);
}

static bool sync_tables(const warehouse *w, arena *a, const schema_review *review, dv_error *err)
{
    names targets = {0};
    /* A fact that was out of the config has missed what its dimensions did meanwhile. */
    names shifted = {0};
    for (const target_review *r = review->items; r < review->items + review->count; r++) {
        names_add(a, &targets, r->target->table);
        if (!sync_target(w, a, review, r, err))
            return error_context(err, "could not set up %s", r->target->table);
        for (size_t i = 0; r->is_back && i < r->target->lookup_count; i++)
            names_add(a, &shifted, r->target->lookups[i].dimension->table);
    }
    if (!sync_functions(w, a, review->functions, err) || !mart_repoint_all(w, a, shifted, err))
        return false;
    if (review->has_removed_targets &&
        !warehouse_run(w, MARK_REMOVED, DB_ARGS(db_array_text(a, targets)), err))
        return false;
    if (!review->to_distribute)
        return true;
    return warehouse_run(w, "UPDATE {ledger}.warehouse SET distributed = true", DB_NO_ARGS, err);
}

bool schema_sync(const warehouse *w, arena *a, const schema_review *review, dv_error *err)
{
    transaction_require(w->conn);
    carried_objects old = {0};
    if (!drop_unfit(w, a, review, &old, err) || !sync_tables(w, a, review, err))
        return false;
    if (!locks_take(w, a, schema_outdated_views(a, w->model, review), err) ||
        !schema_finish(w, a, review, err))
        return false;
    if (old.count == 0)
        return true;
    return carry_over_restore(w, a, &old, NULL, err);
}

bool schema_sync_tables(const warehouse *w, const warehouse *building, arena *a, dv_error *err)
{
    /* To `building`, a table that was set aside is merely missing. */
    schema_review review;
    if (!schema_review_make(w, a, &review, err) || !schema_allow(&review, err))
        return false;
    if (!schema_review_make(building, a, &review, err) || !schema_allow(&review, err))
        return false;
    return sync_tables(building, a, &review, err);
}
