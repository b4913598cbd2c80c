#include "vault/erase/erase_members.h"

#include "common/model/identifier.h"
#include "vault/ddl/table.h"
#include "vault/target/mart.h"

/* As the text of a bytea. */
typedef struct {
    names before;
    names after;
} hash_key_pairs;

/* The undo then finds these surrogate keys recalled already, and leaves their _hk alone. */
static const char HAND_ON[] =
    "WITH pairs AS (SELECT DISTINCT ON (old) * FROM unnest($1::bytea[], $2::bytea[]) p(old, new)),\n"
    "     versions AS (SELECT _sk, _hk, valid_from FROM {keys}\n"
    "                  UNION ALL SELECT {sk}, {hk}, valid_from FROM {table}\n"
    "                  UNION ALL SELECT {sk}, {hk}, valid_from FROM {before_images})\n"
    "INSERT INTO {keys}\n"
    "SELECT DISTINCT ON (_sk) _sk, new, valid_from FROM versions JOIN pairs ON _hk = old\n"
    " ORDER BY _sk, valid_from DESC\n"
    "    ON CONFLICT (_sk) DO UPDATE SET _hk = excluded._hk, valid_from = excluded.valid_from";

/* It may give more members than have a key; they are compared again here. */
static const char MEMBERS_WITH_PART[] =
    "SELECT DISTINCT {hk}{,parts:@} FROM {table}\n"
    " WHERE upper(btrim({part})) IN (SELECT upper(word) FROM unnest($1::text[]) word)";

static const char LEFT[] =
    "SELECT b.source FROM {table} t LEFT JOIN {ledger}.batches b USING (batch_id)\n"
    " WHERE t.{hk} IN (SELECT unnest($1::bytea[])) LIMIT 1";

static const char *hash_text(arena *a, hasher *h, hash_settings settings, names parts, bool exact)
{
    span *values = ARENA_NEW(a, span, parts.count);
    bool *are_exact = ARENA_NEW(a, bool, parts.count);
    for (size_t i = 0; i < parts.count; i++) {
        const char *part = parts.items[i];
        values[i] = part && *part ? (span){part, strlen(part)} : (span){0};
        are_exact[i] = exact;
    }
    uint8_t hash[HASH_MAX_BYTES];
    (void)hash_key(h, values, are_exact, parts.count, hash);
    return db_bytes_text(a, (span){(const char *)hash, hash_size(settings)});
}

/* Where the target's own key has each part of the erased one; NULL if it does not have them all. */
static const size_t *find_places(arena *a, const key_sites *sites, const target *t)
{
    const feed *f = t->feeds[0];
    const names columns = key_sites_columns_of(a, f->source, f->key);
    const size_t *places = NULL;
    for (size_t i = 0; !places && i < sites->count; i++)
        if (sites->items[i].source == f->source)
            places = key_sites_places(a, &sites->items[i], columns);
    return places;
}

static names in_order(arena *a, names parts, const size_t *places)
{
    names ordered = {ARENA_NEW(a, const char *, parts.count), parts.count};
    for (size_t i = 0; i < parts.count; i++)
        ordered.items[places[i]] = parts.items[i];
    return ordered;
}

static bool add_pairs(arena *a, const given_keys *keys, const size_t *places,
                      hash_settings settings, bool exact, hash_key_pairs *out, dv_error *err)
{
    hasher *h = hasher_new(settings, err);
    for (const given_key *key = keys->items; h && key < keys->items + keys->count; key++) {
        const names after = given_keys_after(a, key);
        /* A token may be given for its key. */
        if (names_equal(after, key->parts))
            continue;
        names_add(a, &out->before,
                  hash_text(a, h, settings, in_order(a, key->parts, places), exact));
        names_add(a, &out->after, hash_text(a, h, settings, in_order(a, after, places), exact));
    }
    hasher_free(h);
    return h != NULL;
}

/* Of the target's whole key: under each way of hashing that an earlier config may have had, or
 * only under today's. */
static bool find_hash_keys(arena *a, const model *m, const given_keys *keys, const target *t,
                           bool only_today, hash_key_pairs *out, dv_error *err)
{
    const size_t *places = find_places(a, keys->sites, t);
    const bool exact = t->key_case == KEY_CASE_EXACT;
    if (!places)
        return true;
    if (!add_pairs(a, keys, places, m->hash, exact, out, err))
        return false;
    const size_t count = out->after.count;
    /* What this system cannot compute, it has not stored. */
    for (size_t i = 0; !only_today && HASH_ALGORITHM_NAMES[i]; i++)
        for (size_t rules = 0; HASH_RULES_NAMES[rules]; rules++)
            for (int is_exact = 0; is_exact <= 1; is_exact++)
                (void)add_pairs(a, keys, places,
                                (hash_settings){(hash_algorithm)i, (hash_rules)rules}, is_exact,
                                out, &(dv_error){0});
    /* Two ways of hashing may agree on the key and not on its token, and today's must win. An
     * older hash recalls nothing any more, so its token's hash need not either. */
    const names today = identifier_sorted(a, (names){out->before.items, count});
    size_t kept = count;
    for (size_t i = count; i < out->before.count; i++)
        if (!identifier_among(today, out->before.items[i])) {
            out->before.items[kept] = out->before.items[i];
            out->after.items[kept++] = "\\x";
        }
    out->before.count = out->after.count = kept;
    return true;
}

/* For a dimension whose key is longer than the erased one. */
static bool find_members(const warehouse *w, arena *a, sql *q, const given_keys *keys,
                         const target *t, const size_t *places, hash_key_pairs *out, dv_error *err)
{
    const size_t part_count = keys->added.kind.types.count;
    names texts = {0};
    names words = {0};
    for (size_t i = 0; i < t->key_columns.count; i++) {
        const char *column = t->key_columns.items[i];
        const value_type type = model_type(t->feeds[0]->source, column);
        names_add(a, &texts, value_canonical_sql(a, type, sql_quote(a, column)));
    }
    for (size_t i = 0; i < keys->count; i++)
        names_add(a, &words, keys->items[i].parts.items[part_count - 1]);
    sql_bind_list(q, "parts", t->key_columns, texts);
    sql_bind_sql(q, "part", texts.items[places[part_count - 1]]);
    const db_rows *rows =
        sql_query(w->conn, q, MEMBERS_WITH_PART, DB_ARGS(db_array_text(a, words)), err);
    hasher *h = rows ? hasher_new(w->model->hash, err) : NULL;
    for (size_t row = 0; h && row < rows->count; row++) {
        const names member = {rows->cells + row * rows->columns.count + 1, t->key_columns.count};
        names parts = {0};
        for (size_t i = 0; i < part_count; i++)
            names_add(a, &parts, member.items[places[i]]);
        const erased_key *key = given_keys_find(a, keys, parts);
        if (!key)
            continue;
        for (size_t i = 0; i < part_count; i++)
            if (key->token.items[i])
                member.items[places[i]] = key->token.items[i];
        names_add(a, &out->before, db_text(rows, row, 0));
        names_add(a, &out->after,
                  hash_text(a, h, w->model->hash, member, t->key_case == KEY_CASE_EXACT));
    }
    hasher_free(h);
    return h != NULL;
}

/* NULL on failure. `*exists` says whether the target has its table yet. */
static sql *bind_target(const warehouse *w, arena *a, const target *t, bool *exists, dv_error *err)
{
    const char *quoted = sql_quote_table(a, t->schema, t->table);
    names columns;
    names types;
    if (!table_describe(w, a, quoted, &columns, &types, err))
        return NULL;
    *exists = columns.count > 0;
    sql *q = sql_new(a, w->names);
    sql_bind_sql(q, "table", quoted);
    sql_bind_name(q, "hk", t->hash_key);
    return q;
}

static bool hand_on(const warehouse *w, arena *a, const given_keys *keys, const target *t,
                    dv_error *err)
{
    const size_t *places = find_places(a, keys->sites, t);
    if (!places)
        return true;
    bool exists = false;
    sql *q = bind_target(w, a, t, &exists, err);
    if (!q || !exists)
        return q != NULL;
    hash_key_pairs pairs = {0};
    const bool found = names_have(keys->sites->targets, t->table)
                           ? find_hash_keys(a, w->model, keys, t, false, &pairs, err)
                           : find_members(w, a, q, keys, t, places, &pairs, err);
    if (!found)
        return false;
    sql_bind_name(q, "sk", mart_key_column(a, t->name));
    sql_bind_sql(q, "keys", table_auxiliary_name(a, w->model, t, FORMER_KEYS_SUFFIX));
    sql_bind_sql(q, "before_images", table_auxiliary_name(a, w->model, t, BEFORE_IMAGES_SUFFIX));
    return sql_run(w->conn, q, HAND_ON,
                   DB_ARGS(db_array_text(a, pairs.before), db_array_text(a, pairs.after)), err);
}

bool erase_members_hand_on(const warehouse *w, arena *a, const given_keys *keys, dv_error *err)
{
    const model *m = w->model;
    for (const target *t = m->targets; t < m->targets + m->target_count; t++)
        if (t->kind == TARGET_DIMENSION && !hand_on(w, a, keys, t, err))
            return false;
    return true;
}

static bool check_gone(const warehouse *w, arena *a, const given_keys *keys, const target *t,
                       dv_error *err)
{
    bool exists = false;
    hash_key_pairs pairs = {0};
    const sql *q = bind_target(w, a, t, &exists, err);
    if (!q || !exists)
        return q != NULL;
    if (!find_hash_keys(a, w->model, keys, t, true, &pairs, err))
        return false;
    const db_rows *left = sql_query(w->conn, q, LEFT, DB_ARGS(db_array_text(a, pairs.before)), err);
    if (!left || left->count == 0)
        return left != NULL;
    const char *from = db_text(left, 0, 0);
    error_set(err, DV_USAGE, "%s would keep a key, so nothing was erased", t->table);
    if (!from)
        return error_hint(err, "No batch wrote that row. Delete it, and erase again.");
    error_detail(err, "It came from source \"%s\", which no longer feeds that table.", from);
    return error_hint(err,
                      "Put the source, and what it fed, back into the config, and erase again.");
}

bool erase_members_check_gone(const warehouse *w, arena *a, const given_keys *keys, dv_error *err)
{
    const names owners = keys->sites->targets;
    for (size_t i = 0; i < owners.count; i++)
        if (!check_gone(w, a, keys, model_target(w->model, owners.items[i]), err))
            return false;
    return true;
}
