/* stored rows and before-images -> each key's states (states.h) -> changes -> the sink */
#include "vault/verify/changeset.h"

#include "common/db/transaction.h"
#include "vault/target/target_ops.h"
#include "vault/verify/readback.h"
#include "vault/verify/states.h"

typedef char hash_text[2 * HASH_MAX_BYTES + 3];

typedef struct {
    json_t *key;
    json_t *values; /* NULL while the key is gone */
    bool ends;
    hash_text hash_key;
    hash_text type2;
    hash_text type1;
} state;

typedef struct {
    row_taker taker;
    const target *target;
    change_sink *sink;
    state last;
} walker;

static void forget(state *s)
{
    json_decref(s->key);
    json_decref(s->values);
    *s = (state){0};
}

static void copy_hash(hash_text to, const char *from)
{
    (void)snprintf(to, sizeof(hash_text), "%s", from ? from : "");
}

static bool read_state(const db_rows *page, size_t row, state *out, dv_error *err)
{
    const char *values = db_text(page, row, STATE_VALUES);
    *out = (state){.key = json_loads(db_text(page, row, STATE_KEY), 0, NULL),
                   .values = values ? json_loads(values, 0, NULL) : NULL,
                   .ends = db_boolean(page, row, STATE_ENDS)};
    copy_hash(out->hash_key, db_text(page, row, STATE_HASH_KEY));
    copy_hash(out->type2, db_text(page, row, STATE_TYPE2));
    copy_hash(out->type1, db_text(page, row, STATE_TYPE1));
    if (!out->key || (values && !out->values))
        return error_set(err, DV_FAILED, "could not read a change from the server's answer");
    return true;
}

/* Takes the key from its last values to `after`. */
static bool move_on(walker *k, const char *op, json_t *key, json_t *after, dv_error *err)
{
    const change c = {k->target->table, op, key, k->last.values, after};
    const bool ok = k->sink->take(k->sink, &c, err);
    json_decref(k->last.values);
    k->last.values = json_incref(after);
    return ok;
}

static bool end_key(walker *k, dv_error *err)
{
    if (!k->last.values)
        return true;
    return move_on(k, "delete", k->last.key, NULL, err);
}

static bool overwrite(walker *k, const state *next, dv_error *err)
{
    const names type1 = k->target->payloads[PAYLOAD_OVERWRITTEN].columns;
    json_t *after = json_copy(k->last.values);
    for (size_t i = 0; i < type1.count; i++)
        json_object_set(after, type1.items[i], json_object_get(next->values, type1.items[i]));
    const bool ok = move_on(k, "type1", next->key, after, err);
    json_decref(after);
    return ok;
}

static bool tell_changes(walker *k, const state *next, dv_error *err)
{
    if (!next->values)
        return end_key(k, err);
    if (!k->last.values)
        return move_on(k, "insert", next->key, next->values, err);
    if (!target_ops_of(k->target)->has_type1)
        return move_on(k, "update", next->key, next->values, err);
    if (!text_equal(k->last.type1, next->type1) && !overwrite(k, next, err))
        return false;
    if (text_equal(k->last.type2, next->type2))
        return true;
    return move_on(k, "type2", next->key, next->values, err);
}

static bool leave_key(walker *k, dv_error *err)
{
    const bool ok = k->last.ends ? end_key(k, err) : true;
    forget(&k->last);
    return ok;
}

static bool reach_state(walker *k, const db_rows *page, size_t row, state *next, dv_error *err)
{
    if (!read_state(page, row, next, err))
        return false;
    if (!text_equal(k->last.hash_key, next->hash_key) && !leave_key(k, err))
        return false;
    if (db_boolean(page, row, STATE_GAP) && !end_key(k, err))
        return false;
    if (db_boolean(page, row, STATE_EARLIER))
        return true;
    return tell_changes(k, next, err);
}

static bool take_state(row_taker *self, const db_rows *page, size_t row, dv_error *err)
{
    walker *k = (walker *)self;
    state next;
    const bool ok = reach_state(k, page, row, &next, err);
    forget(&k->last);
    k->last = next;
    return ok;
}

/* The columns that came from the source. A fact's pointers are not among them: they follow the
 * dimensions, whatever batch wrote the row. */
static names value_columns(arena *a, const model *m, const target *t, names stored)
{
    const table own = target_tables(a, m, t, (names){0}).items[0];
    const size_t others = target_ops_of(t)->joins_dimensions ? own.columns.count : own.fixed_count;
    return names_without(a, stored, (names){own.columns.items, others});
}

static bool read_target(const warehouse *w, arena *a, const batch *b, walker *k, dv_error *err)
{
    const target *t = k->target;
    stored_table stored;
    if (!readback_describe(w, a, t, &stored, err))
        return false;
    if (stored.columns.count == 0)
        return true;
    const names values = value_columns(a, w->model, t, stored.columns);
    sql *q = readback_bind(a, w->names, t);
    sql_bind_number(q, "batch_id", b->id);
    sql_bind_sql(q, "values", states_json_object(a, values, readback_texts(a, &stored, values)));
    const states_query states = {
        .a = a, .m = w->model, .target = t, .columns = stored.columns, .q = q};
    if (!readback_rows(w->conn, q, target_ops_of(t)->states(&states), &k->taker, err))
        return false;
    return leave_key(k, err);
}

/* A source that has left the config may have fed any target. */
static bool was_touched(arena *a, const model *m, const target *t, const batch *b)
{
    const source *s = model_source_at(m, b->source, b->extract_dts);
    return !s || target_is_touched(a, t, s);
}

/* A dimension's or fact's changes are read from before-images, which a prune removes. */
static bool pass_over(const warehouse *w, arena *a, const batch *b, const target *t,
                      const target *only, dv_error *err)
{
    const char *id = text_number(a, b->id);
    if (only)
        return error_set(err, DV_USAGE, "cannot show what batch %s changed in %s: it is pruned", id,
                         t->table);
    warehouse_note(
        w, arena_printf(a, "Batch %s is pruned, so its changes to %s are left out.", id, t->table));
    return true;
}

bool changeset_read(const warehouse *w, const batch *b, const target *only, change_sink *sink,
                    dv_error *err)
{
    transaction_require(w->conn);
    const model *m = w->model;
    arena *a = arena_new();
    bool ok = true;
    for (const target *t = m->targets; ok && t < m->targets + m->target_count; t++) {
        if (target_ops_of(t)->is_derived || (only && !text_equal(t->table, only->table)) ||
            !was_touched(a, m, t, b))
            continue;
        if (b->pruned && target_tables(a, m, t, (names){0}).items[0].role == TABLE_MUTABLE) {
            ok = pass_over(w, a, b, t, only, err);
            continue;
        }
        walker k = {.taker.take = take_state, .target = t, .sink = sink};
        ok = read_target(w, a, b, &k, err);
        forget(&k.last);
    }
    arena_free(a);
    return ok;
}
