#include "common/ledger/erasures.h"

#include <stdlib.h>

#include "common/ledger/ledger.h"

static const char READ[] = "SELECT to_jsonb(e) FROM {ledger}.erasures e ORDER BY erasure_id";

static const char ADD[] =
    "WITH {next_revision}\n"
    "INSERT INTO {ledger}.erasures\n"
    "SELECT (SELECT coalesce(max(erasure_id), 0) + 1 FROM {ledger}.erasures), $1, $2, $3, $4, $5,\n"
    "       $6, $7, false, $8, revision FROM next";

/* A database that has gone its own way may have another erasure under the same number. */
static const char RESTORE[] =
    "WITH {next_revision},\n"
    "     journal AS (SELECT * FROM jsonb_populate_recordset(NULL::{ledger}.erasures, $1)),\n"
    "     unknown AS (DELETE FROM {ledger}.erasures\n"
    "                  WHERE erasure_id NOT IN (SELECT erasure_id FROM journal))\n"
    "INSERT INTO {ledger}.erasures AS e\n"
    "SELECT erasure_id, name, erased_at, keys, files, records, rows_removed, rows_added, false,\n"
    "       matching, next.revision FROM journal, next\n"
    "    ON CONFLICT (erasure_id) DO UPDATE\n"
    "   SET name = excluded.name, erased_at = excluded.erased_at, keys = excluded.keys,\n"
    "       files = excluded.files, records = excluded.records, matching = excluded.matching,\n"
    "       rows_removed = excluded.rows_removed, rows_added = excluded.rows_added,\n"
    "       finished = e.finished AND e.erased_at = excluded.erased_at,\n"
    "       revision = excluded.revision";

static const char *text_of(arena *a, const json_t *object, const char *key)
{
    return arena_copy(a, json_string_value(json_object_get(object, key)));
}

static names names_of(arena *a, const json_t *object, const char *key)
{
    return ledger_names_from_json(a, json_object_get(object, key));
}

static json_t *names_to_json(names list)
{
    json_t *array = json_array();
    for (size_t i = 0; i < list.count; i++)
        json_array_append_new(array, list.items[i] ? json_string(list.items[i]) : json_null());
    return array;
}

static char *dump(arena *a, const json_t *value)
{
    char *text = json_dumps(value, JSON_COMPACT);
    if (!text)
        memory_exhausted();
    char *kept = arena_copy(a, text);
    free(text);
    return kept;
}

static bool read_keys(arena *a, const json_t *keys, erasure *out)
{
    out->key_count = json_array_size(keys);
    out->keys = ARENA_NEW(a, erased_key, out->key_count);
    for (size_t i = 0; i < out->key_count; i++) {
        const json_t *one = json_array_get(keys, i);
        erased_key *key = &out->keys[i];
        *key = (erased_key){text_of(a, one, "hash"), text_of(a, one, "token_hash"),
                            text_of(a, one, "word_hash"), names_of(a, one, "token")};
        if (!key->hash || !key->token_hash || !key->word_hash ||
            key->token.count != out->kind.types.count)
            return false;
    }
    return true;
}

bool erasures_from_json(arena *a, const json_t *record, erasure *out)
{
    const json_t *matching = json_object_get(record, "matching");
    if (!matching)
        return false;
    *out = (erasure){.id = json_integer_value(json_object_get(record, "erasure_id")),
                     .kind = {.targets = names_of(a, matching, "targets"),
                              .sites = names_of(a, matching, "sites"),
                              .types = names_of(a, matching, "types"),
                              .exact = json_is_true(json_object_get(matching, "exact")),
                              .secret_digest = text_of(a, matching, "secret_digest")},
                     .is_finished = json_is_true(json_object_get(record, "finished")),
                     .record = dump(a, record)};
    const char *rules = text_of(a, matching, "hash_rules");
    for (hash_rules r = RULES_DVLOAD; HASH_RULES_NAMES[r]; r++)
        if (text_equal(rules, HASH_RULES_NAMES[r]))
            out->kind.rules = r;
    if (out->id < 1 || !out->kind.secret_digest)
        return false;
    return read_keys(a, json_object_get(matching, "keys"), out);
}

void erasures_ask_ahead(const warehouse *w)
{
    if (w->exists)
        warehouse_ask_ahead(w, READ, DB_NO_ARGS);
}

bool erasures_read(warehouse *w, dv_error *err)
{
    erasures *all = ARENA_NEW(w->a, erasures, 1);
    w->erasures = all;
    if (!w->exists)
        return true;
    const db_rows *rows = warehouse_query(w, w->a, READ, DB_NO_ARGS, err);
    for (size_t i = 0; rows && i < rows->count; i++) {
        json_t *record = json_loads(db_text(rows, i, 0), 0, NULL);
        const bool is_sound =
            erasures_from_json(w->a, record, ARENA_PUSH(w->a, all->items, all->count));
        json_decref(record);
        if (!is_sound)
            return error_set(err, DV_FAILED, "the ledger's record of an erasure is damaged");
    }
    return rows != NULL;
}

bool erasures_are_finished(const erasures *all)
{
    for (size_t i = 0; all && i < all->count; i++)
        if (!all->items[i].is_finished)
            return false;
    return true;
}

static const char *matching_of(arena *a, const erasure *e)
{
    json_t *keys = json_array();
    for (const erased_key *key = e->keys; key < e->keys + e->key_count; key++)
        json_array_append_new(keys, json_pack("{ss ss ss so}", "hash", key->hash, "token_hash",
                                              key->token_hash, "word_hash", key->word_hash, "token",
                                              names_to_json(key->token)));
    const key_kind *kind = &e->kind;
    json_t *matching =
        json_pack("{so so so ss sb ss so}", "targets", names_to_json(kind->targets), "sites",
                  names_to_json(kind->sites), "types", names_to_json(kind->types), "hash_rules",
                  HASH_RULES_NAMES[kind->rules], "exact", kind->exact, "secret_digest",
                  kind->secret_digest, "keys", keys);
    const char *text = dump(a, matching);
    json_decref(matching);
    return text;
}

static bool run_revising(const warehouse *w, arena *a, const char *template, db_args args,
                         dv_error *err)
{
    sql *q = sql_new(a, w->names);
    sql_bind_template(q, "next_revision", LEDGER_NEXT_REVISION);
    return sql_run(w->conn, q, template, args, err);
}

bool erasures_add(const warehouse *w, arena *a, const char *name, const erasure *e,
                  erasure_counts counts, dv_error *err)
{
    return run_revising(w, a, ADD,
                        DB_ARGS(name, clock_iso(a, clock_now()),
                                text_number(a, (int64_t)e->key_count), text_number(a, counts.files),
                                text_number(a, counts.records), text_number(a, counts.rows_removed),
                                text_number(a, counts.rows_added), matching_of(a, e)),
                        err);
}

bool erasures_mark_finished(const warehouse *w, bool finished, dv_error *err)
{
    return warehouse_run(w, "UPDATE {ledger}.erasures SET finished = $1 WHERE finished <> $1",
                         DB_ARGS(finished ? "t" : "f"), err);
}

bool erasures_restore(const warehouse *w, erasures journal, dv_error *err)
{
    arena *a = arena_new();
    names records = {0};
    for (size_t i = 0; i < journal.count; i++)
        names_add(a, &records, journal.items[i].record);
    const char *array = arena_printf(a, "[%s]", names_join(a, records, ","));
    const bool ok = run_revising(w, a, RESTORE, DB_ARGS(array), err);
    arena_free(a);
    return ok;
}
