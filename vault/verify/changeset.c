/* Each kind of target has a query for the states that a batch took its keys through:
 *
 *   stored rows and images -> states, key by key in the order of time -> changes -> the sink
 *
 * A state is the values that a key held, or none. One that is `_earlier` held before the batch. */
#include "vault/verify/changeset.h"

#include "vault/target/satellite.h"
#include "vault/target/target_ops.h"
#include "vault/verify/readback.h"

/* The columns of every query. Only a dimension's has the last two, its hashdiffs. */
enum {
    AT_HASH_KEY,
    AT_KEY,
    AT_VALUES,
    AT_EARLIER,
    AT_ENDS, /* the key is gone after this state, unless another follows */
    AT_GAP,  /* the key was gone between the last state and this one */
    AT_VERSION,
    AT_TYPE1,
};

static const char KEY[] = "json_object({key_names}, ARRAY[{key_texts:@}]::text[])";
static const char VALUES[] = "json_object({value_names}, ARRAY[{value_texts:@}]::text[])";

static const char NEW_KEYS[] =
    "SELECT p.{hk}, {key}, p._values, false, false, false, NULL, NULL\n"
    "  FROM (SELECT *, {values} AS _values FROM {table} s WHERE batch_id = {batch_id}) p {joins}\n"
    " ORDER BY {order:@}, p.{hk}";

static const char SATELLITE_STATES[] =
    "SELECT s.{hk}, {key}, s._values, s.batch_id <> {batch_id}, false, false, NULL, NULL\n"
    "  FROM (SELECT *, lead(batch_id) OVER (PARTITION BY {hk} ORDER BY load_dts) AS _next\n"
    "          FROM ({versions}) s) s\n"
    "  JOIN {parent} p ON p.{hk} = s.{hk} {joins}\n"
    " WHERE {batch_id} IN (s.batch_id, s._next) ORDER BY {order:@}, s.{hk}, s.load_dts";

static const char PLAIN_VERSIONS[] =
    "SELECT {hk}, load_dts, batch_id, CASE WHEN NOT is_deleted THEN {values} END AS _values\n"
    "  FROM {table} s WHERE {hk} IN (SELECT {hk} FROM {table} WHERE batch_id = {batch_id})";

static const char SET_VERSIONS[] =
    "SELECT {hk}, load_dts, batch_id,\n"
    "       CASE WHEN NOT is_deleted\n"
    "            THEN json_build_object('rows', json_agg({values} ORDER BY sub_sequence))\n"
    "        END AS _values\n"
    "  FROM {table} s WHERE {hk} IN (SELECT {hk} FROM {table} WHERE batch_id = {batch_id})\n"
    " GROUP BY {hk}, load_dts, batch_id, is_deleted";

/* The rows that the batch replaced and those that it wrote, wherever these are by now. */
static const char BOTH_SIDES[] =
    "(SELECT false AS _earlier, {columns} FROM {table} WHERE batch_id = {batch_id}\n"
    "  UNION ALL SELECT _changed_by = {batch_id}, {columns} FROM {images}\n"
    "             WHERE {batch_id} IN (batch_id, _changed_by))";

/* A key's rows may spell it differently, and must still come together. */
static const char FACT_STATES[] =
    "SELECT {hk}, {key}, {values}, _earlier, _earlier, false, NULL, NULL\n"
    "  FROM {both_sides} s WINDOW w AS (PARTITION BY {hk} ORDER BY _earlier DESC)\n"
    " ORDER BY {order:first_value(@) OVER w}, {hk}, _earlier DESC";

/* A closed version that kept its range only had its type 1 values overwritten. Filling in an
 * inferred member is an insert, so that row is no earlier state. */
static const char DIMENSION_STATES[] =
    "SELECT {hk}, {key}, {values}, _earlier, _earlier OR NOT is_current,\n"
    "       is_inferred OR valid_from > lag(CASE WHEN _earlier THEN valid_from\n"
    "                                            ELSE valid_to END) OVER w,\n"
    "       {hd2}, {hd1}\n"
    "  FROM (SELECT *, bool_or(_earlier AND NOT is_current)\n"
    "                  OVER (PARTITION BY {hk}, valid_from, valid_to) AS _past\n"
    "          FROM {both_sides} s WHERE NOT (_earlier AND is_inferred)) s\n"
    " WHERE NOT _past WINDOW w AS (PARTITION BY {hk} ORDER BY _earlier DESC, valid_from)\n"
    " ORDER BY {order:first_value(@) OVER w}, {hk}, _earlier DESC, valid_from";

typedef char hash_text[2 * HASH_MAX_BYTES + 3];

typedef struct {
    json_t *key;
    json_t *values; /* NULL while the key is gone */
    bool ends;
    hash_text hash_key;
    hash_text version;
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
    const char *values = db_text(page, row, AT_VALUES);
    *out = (state){.key = json_loads(db_text(page, row, AT_KEY), 0, NULL),
                   .values = values ? json_loads(values, 0, NULL) : NULL,
                   .ends = db_boolean(page, row, AT_ENDS)};
    copy_hash(out->hash_key, db_text(page, row, AT_HASH_KEY));
    copy_hash(out->version, db_text(page, row, AT_VERSION));
    copy_hash(out->type1, db_text(page, row, AT_TYPE1));
    return (out->key && (out->values || !values)) ||
           error_set(err, DV_FAILED, "could not read a change from the server's answer");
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
    return !k->last.values || move_on(k, "delete", k->last.key, NULL, err);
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
    if (k->target->kind != TARGET_DIMENSION)
        return move_on(k, "update", next->key, next->values, err);
    return (text_equal(k->last.type1, next->type1) || overwrite(k, next, err)) &&
           (text_equal(k->last.version, next->version) ||
            move_on(k, "type2", next->key, next->values, err));
}

static bool leave_key(walker *k, dv_error *err)
{
    const bool ok = !k->last.ends || end_key(k, err);
    forget(&k->last);
    return ok;
}

static bool take_state(row_taker *self, const db_rows *page, size_t row, dv_error *err)
{
    walker *k = (walker *)self;
    state next;
    const bool ok = read_state(page, row, &next, err) &&
                    (text_equal(k->last.hash_key, next.hash_key) || leave_key(k, err)) &&
                    (!db_boolean(page, row, AT_GAP) || end_key(k, err)) &&
                    (db_boolean(page, row, AT_EARLIER) || tell_changes(k, &next, err));
    forget(&k->last);
    k->last = next;
    return ok;
}

static void bind_names(arena *a, sql *q, const char *name, names columns)
{
    sql_bind_sql(q, name,
                 arena_printf(a, "%s::text[]", sql_quote_literal(a, db_array_text(a, columns))));
}

/* `key` ends with the owner's own key columns, which but for a hub's have their source's types.
 * Text sorts by its bytes, so that the order is the same on every server. Citus would mistake the
 * type of a varchar that is only cast. */
static void bind_key(arena *a, sql *q, const target *owner, value_list key)
{
    const size_t first_own = key.columns.count - owner->key_columns.count;
    names texts = {0};
    names order = {0};
    for (size_t i = 0; i < key.columns.count; i++) {
        const value_type type =
            i < first_own || owner->kind == TARGET_HUB
                ? TYPE_TEXT
                : model_type(owner->feeds[0]->source, owner->key_columns.items[i - first_own]);
        const char *value = key.expressions.items[i];
        names_add(a, &texts, value_canonical_sql(a, type, value));
        names_add(a, &order,
                  type == TYPE_TEXT ? arena_printf(a, "(%s || '') COLLATE \"C\"", value) : value);
    }
    bind_names(a, q, "key_names", key.columns);
    sql_bind_list(q, "key_texts", key.columns, texts);
    sql_bind_list(q, "order", key.columns, order);
    sql_bind_template(q, "key", KEY);
}

/* The columns that came from the source. A fact's pointers are not among them: they follow the
 * dimensions, whatever batch wrote the row. */
static names value_columns(arena *a, const model *m, const target *t, names stored)
{
    const table own = target_tables(a, m, t, (names){0}).items[0];
    const size_t inner = t->kind == TARGET_FACT ? own.columns.count : own.fixed_count;
    return names_without(a, stored, (names){own.columns.items, inner});
}

static const char *plan_vault(arena *a, const model *m, sql *q, const target *t)
{
    const target *owner = t->kind == TARGET_SATELLITE ? t->parent : t;
    const business_key key = satellite_business_key(a, m, owner);
    bind_key(a, q, owner, key.values);
    sql_bind_sql(q, "joins", key.joins);
    sql_bind_table(q, "parent", owner->schema, owner->table);
    sql_bind_template(q, "versions", t->multi_active ? SET_VERSIONS : PLAIN_VERSIONS);
    return owner == t ? NEW_KEYS : SATELLITE_STATES;
}

static const char *plan_mart(arena *a, const model *m, sql *q, const target *t, names columns)
{
    value_list key = {0};
    for (size_t i = 0; i < t->key_columns.count; i++)
        row_values_add(a, &key, t->key_columns.items[i], sql_quote(a, t->key_columns.items[i]));
    bind_key(a, q, t, key);
    sql_bind_list(q, "columns", columns, (names){0});
    sql_bind_sql(q, "images", table_auxiliary_name(a, m, t, "undo"));
    sql_bind_template(q, "both_sides", BOTH_SIDES);
    if (t->kind == TARGET_FACT)
        return FACT_STATES;
    sql_bind_name(q, "hd2", t->payloads[PAYLOAD_VERSIONED].name);
    sql_bind_name(q, "hd1", t->payloads[PAYLOAD_OVERWRITTEN].name);
    return DIMENSION_STATES;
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
    bind_names(a, q, "value_names", values);
    sql_bind_list(q, "value_texts", values, readback_texts(a, &stored, values));
    sql_bind_template(q, "values", VALUES);
    const char *select = t->kind <= TARGET_SATELLITE ? plan_vault(a, w->model, q, t)
                                                     : plan_mart(a, w->model, q, t, stored.columns);
    return readback_rows(w->conn, q, select, &k->taker, err) && leave_key(k, err);
}

/* A source that has left the config may have fed any target. */
static bool was_touched(arena *a, const model *m, const target *t, const batch *b)
{
    const source *s = model_source_at(m, b->source, b->extract_dts);
    return !s || target_is_touched(a, t, s);
}

bool changeset_read(const warehouse *w, const batch *b, const target *only, change_sink *sink,
                    dv_error *err)
{
    const model *m = w->model;
    arena *a = arena_new();
    bool ok = true;
    for (const target *t = m->targets; ok && t < m->targets + m->target_count; t++) {
        if (t->feed_count == 0 || (only && !text_equal(t->table, only->table)) ||
            !was_touched(a, m, t, b))
            continue;
        walker k = {.taker.take = take_state, .target = t, .sink = sink};
        ok = read_target(w, a, b, &k, err);
        forget(&k.last);
    }
    arena_free(a);
    return ok;
}
