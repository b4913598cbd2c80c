#include "vault/baseline/saved_target.h"

#include "vault/diff/diff.h"
#include "vault/target/target_ops.h"

/* An event is saved with a version that has its values, if there is one. Where the event's hashdiff
 * no longer holds, it gets that version's new one. A key's delete names it for all its events. */
static const char EVENTS[] =
    "(SELECT e.*, v._version, k._logged_key FROM {table} e\n"
    "   LEFT JOIN (SELECT _hk, min(_business_key) AS _logged_key FROM {table}\n"
    "               WHERE _business_key IS NOT NULL GROUP BY _hk) k ON k._hk = e._hk\n"
    "   LEFT JOIN (SELECT _hk, _hd, min(_version) AS _version\n"
    "                FROM ({versions}) v(_hk, _hd, _version) GROUP BY _hk, _hd) v\n"
    "     ON v._hk = e._hk AND v._hd = e._hd)";

static const char INSERT_EVENTS[] =
    "INSERT INTO {table} (_hk, _order, _hd, batch_id, _business_key)\n"
    "SELECT e._hk, e._order, coalesce(v._hd, e._hd), e.batch_id,\n"
    "       CASE WHEN e._hd IS NULL OR {logs_every_key} THEN ARRAY[{key_parts}] END\n"
    "  FROM {restored} e LEFT JOIN ({versions}) v(_hk, _hd, _version)\n"
    "    ON e._hd = '' AND v._hk = e._hk AND v._version = e._version::timestamptz";

saved_target *saved_target_new(const warehouse *w, arena *a, const target *t, names payload_columns,
                               batches pruned)
{
    saved_target *saved = ARENA_NEW(a, saved_target, 1);
    *saved = (saved_target){
        .w = w,
        .a = a,
        .target = t,
        .payload = payload_columns,
        .pruned = arena_printf(a, "%s::bigint[]", sql_quote_literal(a, ledger_ids(a, pruned))),
        .tables = target_tables(a, w->model, t, payload_columns)};
    if (target_ops_of(t)->list_saved)
        target_ops_of(t)->list_saved(saved);
    return saved;
}

baseline_table saved_describe(const saved_target *t, const saved_part *p)
{
    baseline_table out = {
        .target = t->target->table, .part = p->name, .keys = p->keys, .key_count = p->key_count};
    for (const saved_column *c = p->columns; c < p->columns + p->column_count; c++) {
        names_add(t->a, &out.columns, c->name);
        names_add(t->a, &out.types, c->source ? value_type_name(c->type) : "");
    }
    return out;
}

size_t saved_column_index(const saved_part *p, const char *name)
{
    for (size_t i = 0; name && i < p->column_count; i++)
        if (text_equal(p->columns[i].name, name))
            return i;
    return NOT_FOUND;
}

static saved_part *add_part(saved_target *t, const char *name, const table *of)
{
    saved_part *p = &t->parts[t->part_count++];
    *p = (saved_part){.name = name,
                      .table = of,
                      .q = sql_new(t->a, t->w->names),
                      .from = "{table} s{joins} WHERE s.batch_id = ANY ({pruned})"};
    sql_bind_sql(p->q, "table", of->quoted);
    sql_bind_name(p->q, "hk", t->target->hash_key);
    sql_bind_sql(p->q, "joins", "");
    sql_bind_sql(p->q, "pruned", t->pruned);
    return p;
}

saved_column *saved_add_column(saved_target *t, saved_part *p, const char *name, const char *value)
{
    saved_column *c = ARENA_PUSH(t->a, p->columns, p->column_count);
    *c = (saved_column){.name = name,
                        .value = value ? value : arena_printf(t->a, "s.%s", sql_quote(t->a, name)),
                        .column = value ? NULL : name};
    return c;
}

static void give_type(const saved_target *t, saved_column *c, const char *source_column)
{
    c->source = t->target->feeds[0]->source;
    c->source_column = source_column;
    c->type = model_type(c->source, source_column);
}

saved_part *saved_add_rows(saved_target *t)
{
    const target *of = t->target;
    const table *own = &t->tables.items[0];
    const names delivered = names_union(t->a, names_union(t->a, of->key_columns, t->payload),
                                        of->feeds[0]->source->order_columns);
    saved_part *p = add_part(t, BASELINE_ROWS, own);
    for (size_t i = 0; i < own->columns.count; i++) {
        const char *column = own->columns.items[i];
        const bool is_hub_key =
            target_ops_of(of)->has_text_key && names_have(of->key_columns, column);
        if (is_hub_key || text_equal(own->types.items[i], "bytea"))
            continue;
        saved_column *c = saved_add_column(t, p, column, NULL);
        if (names_have(delivered, column))
            give_type(t, c, column);
    }
    return p;
}

saved_part *saved_add_auxiliary(saved_target *t, const char *suffix)
{
    const char *name = arena_printf(t->a, "%s_%s", t->target->table, suffix);
    for (size_t i = 1; i < t->tables.count; i++)
        if (text_equal(t->tables.items[i].name, name))
            return add_part(t, suffix, &t->tables.items[i]);
    return NULL;
}

void saved_add_hash_key(saved_target *t, saved_part *p, saved_hash_key hash_key, const feed *of,
                        size_t key, size_t first)
{
    bool *exact = ARENA_NEW(t->a, bool, hash_key.parts.count);
    for (size_t i = 0; i < hash_key.parts.count; i++)
        exact[i] = of->source->keys[key].parts[first + i].exact;
    hash_key.exact = exact;
    *ARENA_PUSH(t->a, p->hash_keys, p->hash_key_count) = hash_key;
}

saved_part *saved_add_event_log(saved_target *t, const char *versions)
{
    saved_part *p = saved_add_auxiliary(t, EVENT_LOG_SUFFIX);
    if (!p)
        return NULL;
    sql_bind_sql(p->q, "own", t->tables.items[0].quoted);
    sql_bind_template(p->q, "versions", versions);
    sql_bind_template(p->q, "events", EVENTS);
    p->from = "{events} s{joins} WHERE s.batch_id = ANY ({pruned})";
    p->insert = INSERT_EVENTS;

    const source *s = t->target->feeds[0]->source;
    saved_column *order = saved_add_column(t, p, "_order", NULL);
    if (s->order_columns.count == 1)
        give_type(t, order, s->order_by);
    saved_add_column(t, p, "batch_id", NULL);
    saved_add_column(t, p, BASELINE_EVENT_VERSION, NULL);
    saved_add_column(t, p, BASELINE_EVENT_DIGEST, "s._hd")->column = "_hd";
    return p;
}

void saved_end_event_log(saved_target *t, saved_part *p)
{
    const names key = p->hash_keys[0].parts;
    names restored = {0};
    for (size_t i = 0; i < key.count; i++) {
        saved_column *c = &p->columns[saved_column_index(p, key.items[i])];
        c->value =
            arena_printf(t->a, "(CASE WHEN p.%s IS NULL THEN s._logged_key[%zu]::%s ELSE %s END)",
                         sql_quote(t->a, t->target->hash_key), i + 1,
                         value_sql_type(c->is_hub_key ? TYPE_TEXT : c->type), c->value);
        c->column = arena_printf(t->a, "_part%zu", i + 1);
        names_add(t->a, &restored, c->column);
    }
    sql_bind_list(p->q, "key_parts", restored, (names){0});
    sql_bind_sql(p->q, "logs_every_key", diff_logs_every_key(t->target) ? "true" : "false");
}
