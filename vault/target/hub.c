/* Hubs: each business key once, as its first line spelled it.
 *
 * Sources may spell a key differently from each other, but each must keep to one spelling. The hub
 * has the first source's, and an auxiliary table has those of the others, by their names. */
#include "vault/baseline/saved_target.h"
#include "vault/diff/diff.h"
#include "vault/guard/duplicate_keys.h"
#include "vault/load/bulk_insert.h"
#include "vault/target/first_seen.h"
#include "vault/target/target_ops.h"
#include "vault/verify/audit.h"
#include "vault/verify/states.h"

/* A row may name the hub several times, once for each of its roles. */
static const char MENTIONS[] =
    "SELECT {key} AS _hk, {line} AS _line{,parts:@ AS %} FROM {rows} r WHERE {key} <> {ghost}";

static const char KEYED_AS_THEY_ARE[] = "SELECT *, {ghost} AS _hd, 0 AS _order FROM {mentions} v";

/* Grouping by hash shrinks a million mentions to a few keys before anything is sorted. */
static const char KEYED_BY_SPELLING[] =
    "SELECT _hk, {ghost} AS _hd, 0 AS _order, min(_line) AS _line{,values}\n"
    "  FROM {mentions} v GROUP BY _hk{,values}";

static const char CURRENT[] = "SELECT {hk} AS _hk, {ghost} AS _hd FROM {table}";

static const char OWN_SPELLINGS[] =
    "SELECT {hk} AS _hk, {spelling} AS _spelled FROM {table}\n"
    " WHERE NOT batch_id = ANY ({batches_of_others})";

static const char SHARED_SPELLINGS[] =
    "SELECT {hk} AS _hk, {spelling} AS _spelled FROM {table}\n"
    " WHERE NOT batch_id = ANY ({batches_of_others})\n"
    "UNION ALL\n"
    "SELECT _hk, _spelled FROM {other_spellings} WHERE record_source = {source}";

static const char SPELLED[] = "SELECT _hk, {spelling} AS _spelled FROM {delivered} v";

/* A key without letters has only one spelling. */
static const char NEW_SPELLINGS[] =
    "SELECT _hk, _spelled FROM {beside_hub} v\n"
    " WHERE _known IS NULL AND _in_hub IS NOT NULL\n"
    "   AND upper(_spelled::text) <> lower(_spelled::text)";

/* Scratch tables, each NULL if there is nothing to look for. */
typedef struct {
    const relation
        *new_spellings;         /* _hk, _spelled: stored keys that this source has yet to spell */
    const relation *newly_seen; /* from first_seen_diff */
} hub_diff;

static bool keeps_spellings(const target *t)
{
    return t->feed_count > 1 && t->key_case == KEY_CASE_UNSET;
}

static void shape_spellings(arena *a, const model *m, const target *t, tables *out)
{
    table *others = table_auxiliary(a, out, m, t, SPELLINGS_SUFFIX, TABLE_HISTORY);
    table_column(a, others, "_hk", "bytea", NULL);
    table_column(a, others, "_spelled", "text[]", NULL);
    table_column(a, others, "record_source", value_sql_type(TYPE_TEXT), NULL);
    table_column(a, others, "batch_id", "bigint", NULL);
    names_add(a, &others->key, "_hk");
    names_add(a, &others->key, "record_source");
}

static void shape(arena *a, const model *m, const target *t, names stored, tables *out)
{
    (void)stored;
    table *hub = table_own(a, out, t, TABLE_HISTORY);
    table_column(a, hub, t->hash_key, "bytea", "{ghost}");
    for (size_t i = 0; i < t->key_columns.count; i++)
        table_column(a, hub, t->key_columns.items[i], value_sql_type(TYPE_TEXT), NULL);
    table_load_columns(a, hub);
    hub->fixed_count = hub->columns.count;
    names_add(a, &hub->key, t->hash_key);
    if (keeps_spellings(t))
        shape_spellings(a, m, t, out);
    first_seen_shape(a, m, t, out);
}

static query_spec select_mentions(const task *t, size_t key_index)
{
    const source_key *key = &t->job->source->keys[key_index];
    names parts = {0};
    for (size_t i = 0; i < key->part_count; i++)
        names_add(t->a, &parts, row_values_key_part(t, key_index, key->parts[i].column, true));
    sql *q = sql_new(t->a, t->q);
    sql_bind_name(q, "key", key->name);
    sql_bind_list(q, "parts", t->target->key_columns, parts);
    return QUERY(q, MENTIONS, t->job->rows);
}

static const relation *define_keyed(const task *t, dv_error *err)
{
    const feed *f = t->feed;
    query_spec *selects = ARENA_NEW(t->a, query_spec, f->ref_count);
    for (size_t i = 0; i < f->ref_count; i++)
        selects[i] = select_mentions(t, f->refs[i]);
    const relation *mentions = relation_union(t->a, "mentions", selects, f->ref_count, err);
    if (!mentions)
        return NULL;
    const bool is_unique = f->ref_count == 1 && t->job->key_summaries[f->refs[0]].unique;
    sql *q = sql_new(t->a, t->q);
    sql_bind_list(q, "values", t->target->key_columns, (names){0});
    return relation_define(
        t->a, "keyed", QUERY(q, is_unique ? KEYED_AS_THEY_ARE : KEYED_BY_SPELLING, mentions), err);
}

static const relation *find_new_spellings(const task *t, dv_error *err)
{
    const diff_result *d = &t->diff;
    sql *q = sql_new(t->a, t->q);
    sql_bind_sql(q, "spelling", duplicate_keys_spelling(t));
    const relation *keys = relation_define(t->a, "spelled", QUERY(q, SPELLED, d->delivered), err);
    if (!keys)
        return NULL;
    keys = task_lookup(t, "beside_spellings", keys, d->spellings, "c._hk AS _known", err);
    if (!keys)
        return NULL;
    keys = task_lookup(t, "beside_hub", keys, d->current, "c._hk AS _in_hub", err);
    if (!keys)
        return NULL;
    return task_scratch(t, "new_spellings", QUERY(q, NEW_SPELLINGS, keys), t->distribution_column,
                        DB_NO_ARGS, err);
}

static bool diff(task *t, dv_error *err)
{
    const feed *f = t->feed;
    const table *other_spellings = task_auxiliary_table(t, SPELLINGS_SUFFIX);
    sql *q = sql_new(t->a, t->q);
    if (other_spellings)
        sql_bind_sql(q, "other_spellings", other_spellings->quoted);
    diff_spec spec = {.q = q,
                      .key = f->refs[0],
                      .values.columns = t->target->key_columns,
                      .current = CURRENT,
                      .all_keyed = define_keyed(t, err),
                      .repeats_keys = f->ref_count > 1,
                      .spellings = other_spellings ? SHARED_SPELLINGS : OWN_SPELLINGS};
    for (size_t i = 0; i < f->ref_count; i++)
        spec.has_lower_case |= !t->job->key_summaries[f->refs[i]].unfolded;
    hub_diff *own = ARENA_NEW(t->a, hub_diff, 1);
    t->diff.own = own;
    if (!spec.all_keyed || !diff_rows(t, &spec, err) || !first_seen_diff(t, &own->newly_seen, err))
        return false;
    if (!other_spellings || t->state.written == 0)
        return true;
    own->new_spellings = find_new_spellings(t, err);
    return own->new_spellings != NULL;
}

static bool insert_spellings(task *t, const relation *new_spellings, dv_error *err)
{
    const insertion spellings = {
        .into = task_auxiliary_table(t, SPELLINGS_SUFFIX),
        .columns = "_hk, _spelled, record_source",
        .select = QUERY(t->q, "SELECT *, {source} FROM {new_spellings} v", new_spellings),
        .stamps = STAMP_BATCH,
        .expected_rows = new_spellings->rows,
        .reads_committed = true};
    return bulk_insert(t, spellings, err) >= 0;
}

static bool apply(task *t, dv_error *err)
{
    const hub_diff *own = t->diff.own;
    const insertion keys = {
        .into = task_own_table(t),
        .columns = "{hk}{,values}",
        .select = QUERY(diff_bindings(t), "SELECT _hk{,values} FROM {changes} v", t->diff.changes),
        .stamps = STAMP_LOAD_DTS | STAMP_SOURCE | STAMP_BATCH,
        .expected_rows = t->diff.count,
        .reads_committed = true};
    t->change.inserted = t->change.written = bulk_insert(t, keys, err);
    if (t->change.written < 0)
        return false;
    if (own->new_spellings && !insert_spellings(t, own->new_spellings, err))
        return false;
    return first_seen_apply(t, own->newly_seen, err);
}

const target_ops HUB = {.section = "hub",
                        .auxiliary_suffixes = {SPELLINGS_SUFFIX, FIRST_SEEN_SUFFIX},
                        .has_text_key = true,
                        .groups_staged_rows = true,
                        .shape = shape,
                        .diff = diff,
                        .apply = apply,
                        .states = states_of_new_keys,
                        .list_saved = saved_hub,
                        .audit = audit_ghost_row};
