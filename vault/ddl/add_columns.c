#include "vault/ddl/add_columns.h"

#include "common/db/transaction.h"
#include "common/ledger/locks.h"
#include "vault/ddl/comments.h"
#include "vault/target/target_ops.h"

/* Without its entry in the key definition, a type 1 column that the table has would count as
 * type 2. */
static const char MARK_OUTDATED[] =
    "UPDATE {ledger}.targets SET settings = 'outdated', recipe = recipe || $2::text[]\n"
    " WHERE target = $1";

typedef struct {
    const target *target;
    table wanted;
    names present;
} narrow_table;

typedef struct {
    narrow_table *items;
    size_t count;
} narrow_tables;

needed_columns add_columns_needs_new(arena *a, const model *m)
{
    return (needed_columns){a, ARENA_NEW(a, names, m->target_count)};
}

static bool add_needs(needed_columns *needs, const model *m, const target *t, names columns)
{
    names *known = &needs->columns[t - m->targets];
    const names added = names_without(needs->a, columns, *known);
    for (size_t i = 0; i < added.count; i++)
        names_add(needs->a, known, arena_copy(needs->a, added.items[i]));
    return added.count > 0;
}

bool add_columns_needs_of_job(needed_columns *needs, const job *j)
{
    bool has_grown = false;
    for (const task *t = j->tasks; t < j->tasks + j->task_count; t++)
        has_grown |= add_needs(needs, j->w->model, t->target, t->stored);
    return has_grown;
}

bool add_columns_needs_of_batch(needed_columns *needs, const warehouse *w, const batch *b,
                                dv_error *err)
{
    arena *a = arena_new();
    const source *s = model_source_at(w->model, b->source, b->extract_dts);
    column_orders orders = {0};
    const bool ok = ledger_column_orders(w, a, s, &orders, err);
    const layout *l =
        layout_build(a, w->model, s, layout_aliased(a, &s->format, b->header), orders);
    for (const feed *f = s->feeds; ok && f < s->feeds + s->feed_count; f++)
        for (size_t p = 0; p < f->target->payload_count; p++)
            add_needs(needs, w->model, f->target,
                      layout_payload(l, &f->target->payloads[p])->columns);
    arena_free(a);
    return ok;
}

static bool find_narrow_tables(const warehouse *w, arena *a, const schema_review *review,
                               needed_columns needs, narrow_tables *out, dv_error *err)
{
    *out = (narrow_tables){0};
    for (size_t i = 0; i < review->count; i++) {
        const target_review *r = &review->items[i];
        if (r->fit == FIT_NEW || r->reshaped || r->is_passed_over ||
            (r->fit == FIT_SAME && needs.columns[i].count == 0))
            continue;
        const tables wanted =
            target_tables(a, w->model, r->target, names_union(a, r->named, needs.columns[i]));
        for (const table *t = wanted.items; t < wanted.items + wanted.count; t++) {
            names present;
            names types;
            if (!table_describe(w, a, t->quoted, &present, &types, err))
                return false;
            if (present.count > 0 && names_without(a, t->columns, present).count > 0)
                *ARENA_PUSH(a, out->items, out->count) = (narrow_table){r->target, *t, present};
        }
    }
    return true;
}

bool add_columns_find(const warehouse *w, arena *a, const schema_review *review,
                      needed_columns needs, names *targets, dv_error *err)
{
    narrow_tables narrow;
    *targets = (names){0};
    if (!find_narrow_tables(w, a, review, needs, &narrow, err))
        return false;
    for (size_t i = 0; i < narrow.count; i++)
        names_add_new(a, targets, narrow.items[i].target->table);
    for (const target_review *r = review->items; r < review->items + review->count; r++)
        if (r->widens)
            names_add_new(a, targets, r->target->table);
    return true;
}

static bool widen_and_mark(const warehouse *w, arena *a, const narrow_table *n, dv_error *err)
{
    const names added = n->wanted.role == TABLE_MUTABLE
                            ? names_without(a, n->wanted.columns, n->present)
                            : (names){0};
    const char *entries = db_array_text(a, schema_type1_entries(a, n->target, added));
    if (!table_add_columns(w, a, &n->wanted, n->present, err))
        return error_context(err, "could not add columns to %s", n->target->table);
    return warehouse_run(w, MARK_OUTDATED, DB_ARGS(n->target->table, entries), err);
}

static bool lock_and_widen(const warehouse *w, arena *a, const schema_review *review,
                           needed_columns needs, narrow_tables narrow, dv_error *err)
{
    names relations = {0};
    for (size_t i = 0; i < narrow.count; i++)
        names_add(a, &relations, narrow.items[i].wanted.quoted);
    if (!locks_take(w, a, relations, err))
        return false;
    for (const narrow_table *n = narrow.items; n < narrow.items + narrow.count; n++) {
        const size_t index = (size_t)(n->target - w->model->targets);
        if (!widen_and_mark(w, a, n, err) ||
            !comments_write(w, a, &review->items[index], needs.columns[index], err))
            return false;
    }
    return true;
}

bool add_columns_and_commit(const warehouse *w, arena *a, const schema_review *review,
                            needed_columns needs, bool *changed, dv_error *err)
{
    narrow_tables narrow;
    if (!find_narrow_tables(w, a, review, needs, &narrow, err))
        return false;
    *changed = narrow.count > 0;
    if (!*changed)
        return true;
    if (!transaction_begin(w->conn, w->model, TRANSACTION_DDL, err))
        return false;
    return transaction_end(w->conn, lock_and_widen(w, a, review, needs, narrow, err), err);
}

bool add_columns_now(const warehouse *w, arena *a, const schema_review *review,
                     needed_columns needs, dv_error *err)
{
    narrow_tables narrow;
    if (!find_narrow_tables(w, a, review, needs, &narrow, err))
        return false;
    return narrow.count > 0 ? lock_and_widen(w, a, review, needs, narrow, err) : true;
}

static bool lock_and_drop(const warehouse *w, arena *a, const target *t, names columns,
                          dv_error *err)
{
    const tables all = target_tables(a, w->model, t, columns);
    names relations = {0};
    for (const table *own = all.items; own < all.items + all.count; own++)
        if (names_without(a, columns, own->columns).count == 0)
            names_add(a, &relations, own->quoted);
    if (!locks_take(w, a, relations, err))
        return false;
    sql *q = sql_new(a, NULL);
    sql_bind_list(q, "columns", columns, (names){0});
    for (size_t i = 0; i < relations.count; i++) {
        sql_bind_sql(q, "table", relations.items[i]);
        if (!sql_run(w->conn, q, "ALTER TABLE {table} {columns:DROP COLUMN %}", DB_NO_ARGS, err))
            return false;
    }
    return true;
}

bool add_columns_take_back(const warehouse *w, arena *a, const target *t, names columns,
                           dv_error *err)
{
    if (!transaction_begin(w->conn, w->model, TRANSACTION_DDL, err))
        return false;
    return transaction_end(w->conn, lock_and_drop(w, a, t, columns, err), err);
}

bool add_columns_is_needed(const task *t)
{
    return names_without(t->a, t->tables.items[0].columns, t->state.columns).count > 0;
}

bool add_columns_in_private(task *t, dv_error *err)
{
    const warehouse *w = t->job->w;
    for (const table *wanted = t->tables.items; wanted < t->tables.items + t->tables.count;
         wanted++) {
        names present;
        names types;
        if (!table_describe(w, t->a, wanted->quoted, &present, &types, err) ||
            !table_add_columns(w, t->a, wanted, present, err))
            return error_context(err, "could not add columns to %s", t->target->table);
    }
    return true;
}
