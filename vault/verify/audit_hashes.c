/* Stored values -> canonical text -> the hash, as the loader computes it -> the stored hash.
 *
 * A hashdiff is made from the slots that the ledger has for the row's batch. A later batch may have
 * rewritten a dimension's row without hashing it anew, so there any of the target's slots will do.
 */
#include <openssl/evp.h>
#include <stdlib.h>

#include "vault/target/target_ops.h"
#include "vault/verify/audit.h"

/* The columns of every query. */
enum { AT_HASH_KEY, AT_STORED, AT_MOMENT, AT_VALUES };
enum { MOST_EMPTY_PARTS = 10, HEX_BYTES = 2 * HASH_MAX_BYTES + 1, MOMENT_BYTES = 48 };

static const char KEYS[] =
    "SELECT s.{hk}, encode(s.{stored}, 'hex'), NULL{,texts:@}\n"
    "  FROM {table} s {joins} WHERE s.batch_id <> 0";

static const char ROWS[] =
    "SELECT {hk}, encode(hashdiff, 'hex'), NULL{,texts:@}\n"
    "  FROM {table} s WHERE batch_id = ANY ({batches}::bigint[]) AND {is_live}";

static const char SET_ROWS[] =
    "SELECT {hk}, encode(hashdiff, 'hex'), load_dts{,texts:@}\n"
    "  FROM {table} s WHERE batch_id = ANY ({batches}::bigint[]) AND NOT is_deleted\n"
    " ORDER BY {hk}, load_dts, hashdiff";

static const char DIMENSION_ROWS[] =
    "SELECT {hk}, encode({stored}, 'hex'), NULL{,texts:@}\n"
    "  FROM {table} s WHERE batch_id <> 0 AND NOT is_inferred";

static const char SLOTS[] =
    "SELECT ARRAY(SELECT jsonb_array_elements_text(slots)), batches\n"
    "  FROM (SELECT hashed_columns -> $2 AS slots, array_agg(batch_id) AS batches\n"
    "          FROM {ledger}.changes WHERE target = $1 AND hashed_columns -> $2 IS NOT NULL\n"
    "         GROUP BY 1 ORDER BY max(batch_id) DESC) c";

/* Which of a query's values a hash takes, in order. */
typedef struct {
    size_t *positions;
    size_t count;
} slot_list;

typedef struct {
    char hash_key[HEX_BYTES + 2];
    char stored[HEX_BYTES];
    char moment[MOMENT_BYTES];
} row_name;

typedef struct {
    row_taker taker;
    const audit *audit;
    hasher *hasher;
    size_t size; /* of a hash */
    const slot_list *choices;
    size_t choice_count;
    span *values;
    const bool *exact; /* NULL for a hashdiff */
    row_name set;      /* of a multi-active satellite */
    buffer members;    /* its hashdiffs, each padded to HASH_MAX_BYTES */
    int64_t wrong;
    const char *example;
} checker;

static bool is_stored(const checker *c, const uint8_t *hash, const char *stored)
{
    char hex[HEX_BYTES];
    text_hex(hash, c->size, hex);
    return text_equal(hex, stored);
}

static void count_wrong(checker *c, const char *hash_key)
{
    if (c->wrong++ == 0)
        c->example = arena_printf(c->audit->a, "hash key %s", hash_key ? hash_key : "NULL");
}

static void gather(checker *c, const slot_list *slots, const db_rows *page, size_t row)
{
    for (size_t i = 0; i < slots->count; i++) {
        const size_t at = slots->positions[i];
        const char *text = at == NOT_FOUND ? NULL : db_text(page, row, AT_VALUES + at);
        c->values[i] = (span){text, text ? strlen(text) : 0};
    }
}

/* datavault4dbt hashes an empty part apart from a NULL one, but both are stored as NULL. */
static bool key_matches(checker *c, size_t count, const char *stored)
{
    const bool either = c->audit->w->model->hash.rules == RULES_DATAVAULT4DBT;
    span *empty[MOST_EMPTY_PARTS];
    size_t empty_count = 0;
    for (size_t i = 0; either && i < count && empty_count < COUNT_OF(empty); i++)
        if (!c->values[i].data)
            empty[empty_count++] = &c->values[i];
    for (size_t choice = 0; choice < (size_t)1 << empty_count; choice++) {
        uint8_t hash[HASH_MAX_BYTES];
        for (size_t i = 0; i < empty_count; i++)
            empty[i]->data = choice >> i & 1 ? "" : NULL;
        hash_key(c->hasher, c->values, c->exact, count, hash);
        if (is_stored(c, hash, stored))
            return true;
    }
    return false;
}

static bool hashdiff_matches(checker *c, size_t count, const char *stored)
{
    uint8_t hash[HASH_MAX_BYTES];
    hash_diff(c->hasher, c->values, count, hash);
    return is_stored(c, hash, stored);
}

static bool take_row(row_taker *self, const db_rows *page, size_t row, dv_error *err)
{
    (void)err;
    checker *c = (checker *)self;
    for (const slot_list *slots = c->choices; slots < c->choices + c->choice_count; slots++) {
        gather(c, slots, page, row);
        if ((c->exact ? key_matches : hashdiff_matches)(c, slots->count,
                                                        db_text(page, row, AT_STORED)))
            return true;
    }
    count_wrong(c, db_text(page, row, AT_HASH_KEY));
    return true;
}

static int by_bytes(const void *x, const void *y)
{
    return memcmp(x, y, HASH_MAX_BYTES);
}

/* A set is stored without its repeats, so one that has any does not match. */
static bool end_set(checker *c, dv_error *err)
{
    const size_t count = c->members.length / HASH_MAX_BYTES;
    if (count == 0)
        return true;
    char *members = c->members.data;
    c->members.length = 0;
    qsort(members, count, HASH_MAX_BYTES, by_bytes);
    for (size_t i = 1; i < count; i++)
        memmove(members + i * c->size, members + i * HASH_MAX_BYTES, c->size);
    uint8_t hash[EVP_MAX_MD_SIZE];
    if (!EVP_Digest(members, count * c->size, hash, NULL, EVP_sha256(), NULL))
        return error_set(err, DV_FAILED, "could not compute a SHA-256");
    if (!is_stored(c, hash, c->set.stored))
        count_wrong(c, c->set.hash_key);
    return true;
}

static void copy_cell(char *to, size_t room, const char *cell)
{
    if (cell)
        memcpy(to, cell, strnlen(cell, room - 1));
}

static bool take_member(row_taker *self, const db_rows *page, size_t row, dv_error *err)
{
    checker *c = (checker *)self;
    row_name set = {0};
    copy_cell(set.hash_key, sizeof set.hash_key, db_text(page, row, AT_HASH_KEY));
    copy_cell(set.stored, sizeof set.stored, db_text(page, row, AT_STORED));
    copy_cell(set.moment, sizeof set.moment, db_text(page, row, AT_MOMENT));
    if (memcmp(&set, &c->set, sizeof set) != 0 && !end_set(c, err))
        return false;
    c->set = set;
    uint8_t hash[HASH_MAX_BYTES] = {0};
    gather(c, c->choices, page, row);
    hash_diff(c->hasher, c->values, c->choices->count, hash);
    buffer_add(&c->members, hash, sizeof hash);
    return true;
}

/* `texts` is the SQL of the values that the checker's choices choose from. */
static bool scan(checker *c, sql *q, const char *select, names texts, dv_error *err)
{
    size_t most = 0;
    for (size_t i = 0; i < c->choice_count; i++)
        most = c->choices[i].count > most ? c->choices[i].count : most;
    c->values = ARENA_NEW(c->audit->a, span, most);
    c->taker.take = select == SET_ROWS ? take_member : take_row;
    sql_bind_list(q, "texts", texts, texts);
    if (!readback_rows(c->audit->w->conn, q, select, &c->taker, err))
        return false;
    return end_set(c, err);
}

static bool scan_in_order(checker *c, sql *q, const char *select, names texts, dv_error *err)
{
    slot_list *slots = ARENA_NEW(c->audit->a, slot_list, 1);
    *slots = (slot_list){ARENA_NEW(c->audit->a, size_t, texts.count), texts.count};
    for (size_t i = 0; i < texts.count; i++)
        slots->positions[i] = i;
    c->choices = slots;
    c->choice_count = 1;
    return scan(c, q, select, texts, err);
}

static void tell(checker *c, const char *column, const char *origin)
{
    audit_tell(c->audit, "hashes",
               arena_printf(c->audit->a, "%s is not the hash of the stored %s", column, origin),
               c->wrong, c->example);
    c->wrong = 0;
}

/* `key` is the source's key that `column` holds. It is made of the roles' keys and `parts`. */
static bool audit_key(checker *c, const char *column, size_t key, names parts, dv_error *err)
{
    const audit *u = c->audit;
    const target *t = u->target;
    buffer joins = {0};
    names texts = {0};
    for (size_t r = 0; r < t->role_count; r++) {
        const target *hub = t->roles[r].hub;
        buffer_printf(&joins, "JOIN %s h%zu ON h%zu.%s = s.%s ",
                      sql_quote_table(u->a, hub->schema, hub->table), r, r,
                      sql_quote(u->a, hub->hash_key),
                      sql_quote(u->a, target_role_column(u->a, t->roles[r].name)));
        for (size_t i = 0; i < hub->key_columns.count; i++)
            names_add(u->a, &texts,
                      arena_printf(u->a, "h%zu.%s", r, sql_quote(u->a, hub->key_columns.items[i])));
    }
    const names own = readback_texts(u->a, &u->stored, parts);
    for (size_t i = 0; i < own.count; i++)
        names_add(u->a, &texts, own.items[i]);
    bool *exact = ARENA_NEW(u->a, bool, texts.count);
    for (size_t i = 0; i < texts.count; i++)
        exact[i] = t->feeds[0]->source->keys[key].parts[i].exact;
    c->exact = exact;

    sql *q = sql_new(u->a, u->q);
    sql_bind_name(q, "stored", column);
    sql_bind_sql(q, "joins", buffer_finish(&joins, u->a));
    const bool ok = scan_in_order(c, q, KEYS, texts, err);
    tell(c, column, "key");
    c->exact = NULL;
    return ok;
}

static const db_rows *slots_used(const audit *u, const payload *p, dv_error *err)
{
    return warehouse_query(u->w, u->a, SLOTS, DB_ARGS(u->target->table, p->name), err);
}

static bool audit_hashdiffs(checker *c, dv_error *err)
{
    const audit *u = c->audit;
    const target *t = u->target;
    const db_rows *used = slots_used(u, &t->payloads[0], err);
    bool ok = used != NULL;
    for (size_t i = 0; ok && i < used->count; i++) {
        sql *q = sql_new(u->a, u->q);
        sql_bind_literal(q, "batches", db_text(used, i, 1));
        sql_bind_sql(q, "is_live", target_ops_of(t)->adds_versions ? "NOT is_deleted" : "true");
        ok = scan_in_order(c, q, t->multi_active ? SET_ROWS : ROWS,
                           readback_texts(u->a, &u->stored, db_array(u->a, used, i, 0)), err);
    }
    tell(c, "hashdiff", "values");
    return ok;
}

/* Makes every list of slots that the payload has had a choice, and gives their columns. */
static bool choose_any(checker *c, const payload *p, names *columns, dv_error *err)
{
    arena *a = c->audit->a;
    const db_rows *used = slots_used(c->audit, p, err);
    if (!used)
        return false;
    slot_list *choices = ARENA_NEW(a, slot_list, used->count);
    for (size_t i = 0; i < used->count; i++) {
        const names slots = db_array(a, used, i, 0);
        choices[i] = (slot_list){ARENA_NEW(a, size_t, slots.count), slots.count};
        for (size_t j = 0; j < slots.count; j++) {
            if (slots.items[j])
                names_add_new(a, columns, slots.items[j]);
            choices[i].positions[j] =
                slots.items[j] ? names_find(*columns, slots.items[j]) : NOT_FOUND;
        }
    }
    c->choices = choices;
    c->choice_count = used->count;
    return true;
}

static bool audit_attributes(checker *c, const payload *p, dv_error *err)
{
    const audit *u = c->audit;
    names columns = {0};
    sql *q = sql_new(u->a, u->q);
    sql_bind_name(q, "stored", p->name);
    if (!choose_any(c, p, &columns, err))
        return false;
    const bool ok = scan(c, q, DIMENSION_ROWS, readback_texts(u->a, &u->stored, columns), err);
    tell(c, p->name, "values");
    return ok;
}

static bool audit_all_hashes(checker *c, dv_error *err)
{
    const target *t = c->audit->target;
    const target_ops *ops = target_ops_of(t);
    const feed *f = t->feeds[0];
    if (!ops->has_parent_key && !audit_key(c, t->hash_key, f->key, t->key_columns, err))
        return false;
    for (size_t i = 0; i < t->lookup_count; i++)
        if (!audit_key(c, target_member_column(c->audit->a, &t->lookups[i]), f->refs[i],
                       t->lookups[i].columns, err))
            return false;
    if (!ops->has_type1)
        return t->payload_count > 0 ? audit_hashdiffs(c, err) : true;
    for (size_t i = 0; i < t->payload_count; i++)
        if (!audit_attributes(c, &t->payloads[i], err))
            return false;
    return true;
}

bool audit_hashes(const audit *u, dv_error *err)
{
    if (target_ops_of(u->target)->is_derived)
        return true;
    checker c = {.audit = u,
                 .hasher = hasher_new(u->w->model->hash, err),
                 .size = hash_size(u->w->model->hash)};
    if (!c.hasher)
        return false;
    const bool ok = audit_all_hashes(&c, err);
    buffer_free(&c.members);
    hasher_free(c.hasher);
    return ok;
}
