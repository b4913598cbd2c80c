/* Hubs: each business key once, as its first line spelled it. */
#include "vault/load/diff.h"
#include "vault/target/first_seen.h"
#include "vault/target/target_ops.h"

static const char ONE_KEY[] =
    "SELECT {key} AS _hk, {line} AS _line{,parts:@ AS %} FROM {rows} r WHERE {key} <> {ghost}";

/* Grouping by hash shrinks a million references to a few stores before anything is sorted. */
static const char SPELLINGS[] =
    "(SELECT _hk, {ghost} AS _hd, 0 AS _order, min(_line) AS _line{,values}\n"
    "   FROM ({mentions}) v GROUP BY _hk{,values})";

static const char AS_IT_IS[] = "(SELECT *, {ghost} AS _hd, 0 AS _order FROM ({mentions}) v)";

static const char CURRENT[] = "(SELECT {hk} AS _hk, {ghost} AS _hd FROM {table})";

static const char OWN_SPELLINGS[] =
    "(SELECT {hk} AS _hk, {spelled} AS _spelled FROM {table} WHERE record_source = {source})";

static const char SHARED_SPELLINGS[] =
    "(SELECT {hk} AS _hk, {spelled} AS _spelled FROM {table} WHERE record_source = {source}\n"
    "  UNION ALL SELECT _hk, _spelled FROM {others} WHERE record_source = {source})";

static const char UNNOTED[] =
    "SELECT v._hk, v._spelled\n"
    "  FROM (SELECT _hk, {spelled} AS _spelled FROM {delivered} v) v\n"
    "  {join_spellings} {join_hub}\n"
    " WHERE c._hk IS NULL AND h._hk IS NOT NULL\n"
    "   AND upper(v._spelled::text) <> lower(v._spelled::text)";

/* Sources may spell a key differently from each other, but each must keep to one spelling. The hub
 * has the first source's; an inner table has the others'. */
static bool keeps_spellings(const target *t)
{
    return t->feed_count > 1 && t->key_case == KEY_CASE_UNSET;
}

static void shape_spellings(arena *a, const model *m, const target *t, tables *out)
{
    table *others = table_auxiliary(a, out, m, t, "case", TABLE_HISTORY);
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

static const char *mention(const task *t, size_t index, dv_error *err)
{
    const source_key *key = &t->job->source->keys[index];
    names parts = {0};
    for (size_t i = 0; i < key->part_count; i++)
        names_add(t->a, &parts, row_values_key_part(t, index, key->parts[i].column, true));
    sql *q = sql_new(t->a, t->q);
    sql_bind_name(q, "key", key->name);
    sql_bind_list(q, "parts", t->target->key_columns, parts);
    return sql_render(q, ONE_KEY, err);
}

static bool diff(task *t, dv_error *err)
{
    const feed *f = t->feed;
    const bool shared = keeps_spellings(t->target);
    diff_spec spec = {.key = f->refs[0],
                      .values = {t->target->key_columns, t->target->key_columns},
                      .current = CURRENT,
                      .repeats = f->ref_count > 1,
                      .spelled = t->target->key_columns,
                      .spellings = shared ? SHARED_SPELLINGS : OWN_SPELLINGS};
    names mentions = {0};
    for (size_t i = 0; i < f->ref_count; i++) {
        const char *one = mention(t, f->refs[i], err);
        if (!one)
            return false;
        names_add(t->a, &mentions, one);
        spec.folded |= !t->job->census[f->refs[i]].unfolded;
    }
    spec.keyed = t->job->census[spec.key].unique && !spec.repeats ? AS_IT_IS : SPELLINGS;
    sql_bind_sql(t->q, "mentions", names_join(t->a, mentions, "\nUNION ALL "));
    if (shared)
        sql_bind_sql(t->q, "others", t->tables.items[1].quoted);
    if (!diff_rows(t, &spec, err) || !first_seen_diff(t, err))
        return false;
    if (shared && t->state.written > 0) {
        diff_bind_join(t, "join_hub", CURRENT, "h", err);
        t->noted = task_scratch(t, t->q, "unnoted", UNNOTED, t->spread, DB_NO_ARGS, err);
    }
    return t->noted >= 0;
}

static bool apply(task *t, dv_error *err)
{
    const insertion keys = {.into = &t->tables.items[0],
                            .columns = "{hk}{,values}",
                            .select = "SELECT _hk{,values} FROM {changes} v",
                            .stamps = STAMP_LOAD_DTS | STAMP_SOURCE | STAMP_BATCH,
                            .about = t->changed,
                            .committed = true};
    const insertion spellings = {.into = &t->tables.items[1],
                                 .columns = "_hk, _spelled",
                                 .select = "TABLE {unnoted}",
                                 .stamps = STAMP_SOURCE | STAMP_BATCH,
                                 .about = t->noted,
                                 .committed = true};
    t->change.inserted = t->change.written = bulk_insert(t, t->q, keys, err);
    return t->change.written >= 0 && bulk_insert(t, t->q, spellings, err) >= 0 &&
           first_seen_apply(t, err);
}

const target_ops HUB = {.shape = shape, .diff = diff, .apply = apply};
