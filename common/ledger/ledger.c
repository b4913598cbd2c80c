#include "common/ledger/ledger.h"

#include "common/db/transaction.h"

#include <inttypes.h>

const char LEDGER_BATCH_JSON[] =
    "jsonb_strip_nulls(to_jsonb(b)) || jsonb_build_object('files',\n"
    "    (SELECT jsonb_agg(jsonb_strip_nulls(to_jsonb(f)) - 'batch_id' - 'part' ORDER BY part)\n"
    "       FROM {ledger}.files f WHERE f.batch_id = b.batch_id))";

static const char FIND[] =
    "SELECT {record} FROM {ledger}.batches b\n"
    " WHERE batch_id = ANY (ARRAY({selection}))\n"
    " ORDER BY load_dts, batch_id";

/* An import is loaded after batches of later dates. */
static const char NEWEST[] =
    "SELECT (SELECT batch_id FROM {ledger}.batches\n"
    "         WHERE source = name AND status = 'loaded'\n"
    "         ORDER BY extract_dts DESC, load_dts DESC LIMIT 1)\n"
    "  FROM unnest($1::text[]) name";

/* Ids are counted, not drawn from a sequence, so that a failed run leaves no gap. The lock comes
 * in a statement of its own so that the count sees every committed batch. */
static const char LOCK_IDS[] = "SELECT FROM {ledger}.warehouse FOR UPDATE";
static const char NEXT_ID[] = "SELECT coalesce(max(batch_id), 0) + 1 FROM {ledger}.batches";

/* All changes of one transaction share a revision. The row is written only once, since a replay
 * would otherwise have to step over a dead version of it for each batch before. */
const char LEDGER_NEXT_REVISION[] =
    "raised AS (UPDATE {ledger}.warehouse SET revision = revision + 1\n"
    "            WHERE current_setting('dvload.revised', true) IS DISTINCT FROM 'yes'\n"
    "           RETURNING revision, set_config('dvload.revised', 'yes', true)),\n"
    "next AS (SELECT coalesce((SELECT revision FROM raised), revision) AS revision\n"
    "           FROM {ledger}.warehouse)";

static const char SAVE[] =
    "WITH {next_revision},\n"
    "     files AS (INSERT INTO {ledger}.files\n"
    "               SELECT $1::bigint, part - 1, name, sha256, bytes, nullif(rewritten, '')\n"
    "                 FROM unnest({file_names}::text[], {digests}::text[], {sizes}::bigint[],\n"
    "                             {rewritten}::text[])\n"
    "                      WITH ORDINALITY f(name, sha256, bytes, rewritten, part)\n"
    "                   ON CONFLICT (batch_id, part) DO UPDATE\n"
    "                  SET rewritten_sha256 = excluded.rewritten_sha256\n"
    "                WHERE files.rewritten_sha256 IS DISTINCT FROM excluded.rewritten_sha256)\n"
    "INSERT INTO {ledger}.batches ({fields}, revision)\n"
    "VALUES ({fields:$#}, (SELECT revision FROM next))\n"
    "    ON CONFLICT (batch_id) DO UPDATE\n"
    "   SET {fields:% = excluded.%}, revision = excluded.revision";

static const char REMEMBER[] =
    "INSERT INTO {ledger}.inbox SELECT $1, * FROM unnest($2::text[], $3::text[], $4::text[])\n"
    "    ON CONFLICT (source, name) DO UPDATE\n"
    "   SET identity = excluded.identity, sha256 = excluded.sha256";

static const char NEXT_LOAD_DTS[] =
    "UPDATE {ledger}.warehouse\n"
    "   SET last_load_dts = greatest($1, last_load_dts + interval '1 microsecond')\n"
    "                       + $2 * interval '1 microsecond'\n"
    "RETURNING last_load_dts";

static const char ORDERS[] =
    "SELECT payload, columns FROM {ledger}.column_orders WHERE payload = ANY ($1)";

static const char SAVE_ORDER[] =
    "WITH {next_revision}\n"
    "INSERT INTO {ledger}.column_orders SELECT $1, $2, revision FROM next\n"
    "    ON CONFLICT (payload) DO UPDATE\n"
    "   SET columns = excluded.columns, revision = excluded.revision";

static const char SAVE_BASELINE[] =
    "WITH {next_revision} SELECT revision FROM next;\n"
    "UPDATE {ledger}.warehouse SET baseline = {baseline}, baseline_revision = revision";

static const char REVISE[] = "WITH {next_revision} SELECT revision FROM next";

static const char SAVE_RENAMES[] =
    "UPDATE {ledger}.warehouse SET renames = $1, renames_revision = revision + $2\n"
    " WHERE coalesce(renames, '{}') <> $1";

static const char *text_of(arena *a, const json_t *object, const char *key)
{
    return arena_copy(a, json_string_value(json_object_get(object, key)));
}

static int64_t number_of(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

/* JSON has the offset as +00:00. */
static instant instant_of(arena *a, const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? clock_parse(arena_copy_bytes(a, text, strcspn(text, "+"))) : NO_INSTANT;
}

names ledger_names_from_json(arena *a, const json_t *array)
{
    names list = {0};
    for (size_t i = 0; i < json_array_size(array); i++)
        names_add(a, &list, arena_copy(a, json_string_value(json_array_get(array, i))));
    return list;
}

static guard_set guards_of(arena *a, const json_t *object, const char *key)
{
    return batch_guards_named(ledger_names_from_json(a, json_object_get(object, key)));
}

/* In format 1, accept let a batch load whatever it rejected or deleted, and a hold had
 * one guard. */
static void read_guards(arena *a, const json_t *record, batch *b)
{
    const guard_set on_counts = GUARD(HOLD_REJECTS) | GUARD(HOLD_NOTHING_USABLE) |
                                GUARD(HOLD_MISSING_PART) | GUARD(HOLD_DELETES) |
                                GUARD(HOLD_CUT_SHORT) | GUARD(HOLD_DELAYED_DELETES);
    b->accepted = guards_of(a, record, "overridden");
    if (!b->accepted && json_is_true(json_object_get(record, "accepted")))
        b->accepted = on_counts;
    b->shown = guards_of(a, record, "shown") | (GUARD(b->hold) & on_counts);
}

batch *ledger_batch_from_json(arena *a, const json_t *record)
{
    const json_t *files = json_object_get(record, "files");
    if (json_array_size(files) == 0)
        return NULL;
    batch *b = ARENA_NEW(a, batch, 1);
    *b = (batch){.id = number_of(record, "batch_id"),
                 .source = text_of(a, record, "source"),
                 .extract_dts = instant_of(a, record, "extract_dts"),
                 .load_dts = instant_of(a, record, "load_dts"),
                 .arrival = number_of(record, "arrival"),
                 .files = ARENA_NEW(a, batch_file, json_array_size(files)),
                 .file_count = json_array_size(files),
                 .header = ledger_names_from_json(a, json_object_get(record, "header")),
                 .labels = ledger_names_from_json(a, json_object_get(record, "labels")),
                 .rows_read = number_of(record, "rows_read"),
                 .rows_staged = number_of(record, "rows_staged"),
                 .rows_unchanged = number_of(record, "rows_unchanged"),
                 .rows_filtered = number_of(record, "rows_filtered"),
                 .rows_rejected = number_of(record, "rows_rejected"),
                 .one_off = json_is_true(json_object_get(record, "one_off")),
                 .added = json_is_true(json_object_get(record, "added")),
                 .pruned = json_is_true(json_object_get(record, "pruned")),
                 .ends_line = json_is_true(json_object_get(record, "ends_line")),
                 .last_keys = ledger_names_from_json(a, json_object_get(record, "last_keys")),
                 .deletes_waiting = json_is_true(json_object_get(record, "deletes_waiting")),
                 .loaded_before = json_object_get(record, "tolerated") != NULL,
                 .tolerated_rejects = number_of(record, "tolerated"),
                 .watermark = text_of(a, record, "watermark"),
                 .imported = text_of(a, record, "imported"),
                 .signature = text_of(a, record, "signature"),
                 .fingerprint_file = text_of(a, record, "state"),
                 .settings = ledger_names_from_json(a, json_object_get(record, "settings")),
                 .reason = text_of(a, record, "reason"),
                 .detail = text_of(a, record, "detail"),
                 .hint = text_of(a, record, "hint")};
    if (!batch_read_state(b, json_string_value(json_object_get(record, "status")),
                          json_string_value(json_object_get(record, "hold"))))
        return NULL;
    read_guards(a, record, b);
    for (size_t i = 0; i < b->file_count; i++) {
        const json_t *file = json_array_get(files, i);
        b->files[i] = (batch_file){.name = text_of(a, file, "name"),
                                   .sha256 = text_of(a, file, "sha256"),
                                   .bytes = number_of(file, "bytes"),
                                   .rewritten_sha256 = text_of(a, file, "rewritten_sha256")};
        if (!b->files[i].name || !b->files[i].sha256)
            return NULL;
    }
    return b->id > 0 && b->source && b->extract_dts != NO_INSTANT ? b : NULL;
}

bool ledger_find(const warehouse *w, arena *a, const char *selection, db_args args, batches *out,
                 dv_error *err)
{
    *out = (batches){0};
    if (!w->exists)
        return true;
    sql *q = sql_new(a, w->names);
    sql_bind_template(q, "record", LEDGER_BATCH_JSON);
    sql_bind_template(q, "selection", selection);
    const db_rows *rows = sql_query(w->conn, q, FIND, args, err);
    for (size_t i = 0; rows && i < rows->count; i++) {
        json_t *record = json_loads(db_text(rows, i, 0), 0, NULL);
        const batch *b = ledger_batch_from_json(a, record);
        json_decref(record);
        if (!b)
            return error_set(err, DV_FAILED, "the ledger has a damaged entry: %s",
                             db_text(rows, i, 0));
        *ARENA_PUSH(a, out->items, out->count) = *b;
    }
    return rows != NULL;
}

bool ledger_all(const warehouse *w, arena *a, batches *out, dv_error *err)
{
    return ledger_find(w, a, "SELECT batch_id FROM {ledger}.batches", DB_NO_ARGS, out, err);
}

bool ledger_lacks(int64_t id, dv_error *err)
{
    error_set(err, DV_USAGE, "there is no batch %" PRId64, id);
    return error_hint(err, "\"dvload status\" and \"dvload history\" list the batches.");
}

batch *ledger_get(const warehouse *w, arena *a, int64_t id, dv_error *err)
{
    batches found;
    if (!ledger_find(w, a, "SELECT $1::bigint", DB_ARGS(text_number(a, id)), &found, err))
        return NULL;
    if (found.count == 0)
        ledger_lacks(id, err);
    return found.items;
}

bool ledger_newest(const warehouse *w, arena *a, names sources, batches *out, dv_error *err)
{
    return ledger_find(w, a, NEWEST, DB_ARGS(db_array_text(a, sources)), out, err);
}

static const char *array_or_null(arena *a, names list)
{
    return list.count > 0 ? db_array_text(a, list) : NULL;
}

static bool save(const warehouse *w, arena *a, const batch *b, dv_error *err)
{
    names file_names = {0};
    names digests = {0};
    names sizes = {0};
    names rewritten = {0};
    for (size_t i = 0; i < b->file_count; i++) {
        names_add(a, &rewritten, b->files[i].rewritten_sha256 ? b->files[i].rewritten_sha256 : "");
        names_add(a, &file_names, b->files[i].name);
        names_add(a, &digests, b->files[i].sha256);
        names_add(a, &sizes, text_number(a, b->files[i].bytes));
    }
    const char *const row[][2] = {
        {"batch_id", text_number(a, b->id)},
        {"source", b->source},
        {"extract_dts", clock_iso(a, b->extract_dts)},
        {"load_dts", clock_iso(a, b->load_dts)},
        {"status", batch_status_name(b->status)},
        {"rows_read", text_number(a, b->rows_read)},
        {"rows_staged", text_number(a, b->rows_staged)},
        {"rows_unchanged", text_number(a, b->rows_unchanged)},
        {"rows_filtered", text_number(a, b->rows_filtered)},
        {"rows_rejected", text_number(a, b->rows_rejected)},
        {"one_off", b->one_off ? "t" : "f"},
        {"added", b->added ? "t" : "f"},
        {"accepted", b->accepted ? "t" : "f"},
        {"deletes_waiting", b->deletes_waiting ? "t" : "f"},
        {"hold", batch_hold_name(b->hold)},
        {"reason", b->reason},
        {"detail", b->detail},
        {"hint", b->hint},
        {"header", db_array_text(a, b->header)},
        {"labels", db_array_text(a, b->labels)},
        {"watermark", b->watermark},
        {"signature", b->signature},
        {"state", b->fingerprint_file},
        {"tolerated", b->loaded_before ? text_number(a, b->tolerated_rejects) : NULL},
        {"arrival", text_number(a, b->arrival)},
        {"settings", db_array_text(a, b->settings)},
        {"shown", array_or_null(a, batch_guard_names(a, b->shown))},
        {"overridden", array_or_null(a, batch_guard_names(a, b->accepted))},
        {"pruned", b->pruned ? "t" : "f"},
        {"imported", b->imported},
        {"ends_line", b->ends_line ? "t" : "f"},
        {"last_keys", array_or_null(a, b->last_keys)},
    };
    names fields = {0};
    names values = {0};
    for (size_t i = 0; i < COUNT_OF(row); i++) {
        names_add(a, &fields, row[i][0]);
        names_add(a, &values, row[i][1]);
    }
    sql *q = sql_new(a, w->names);
    sql_bind_template(q, "next_revision", LEDGER_NEXT_REVISION);
    sql_bind_literal(q, "file_names", db_array_text(a, file_names));
    sql_bind_literal(q, "digests", db_array_text(a, digests));
    sql_bind_literal(q, "sizes", db_array_text(a, sizes));
    sql_bind_literal(q, "rewritten", db_array_text(a, rewritten));
    sql_bind_list(q, "fields", fields, (names){0});
    return sql_defer(w->conn, q, SAVE, (db_args){.values = values.items, .count = values.count},
                     err);
}

static const db_rows *next_id(const warehouse *w, arena *a, dv_error *err)
{
    transaction_require(w->conn);
    if (!warehouse_defer(w, LOCK_IDS, DB_NO_ARGS, err))
        return NULL;
    return warehouse_query(w, a, NEXT_ID, DB_NO_ARGS, err);
}

bool ledger_save(const warehouse *w, batch *b, dv_error *err)
{
    arena *a = arena_new();
    const db_rows *next = b->id == 0 ? next_id(w, a, err) : NULL;
    if (next)
        b->id = db_integer(next, 0, 0);
    if (b->arrival == 0)
        b->arrival = b->id;
    const bool ok = b->id > 0 && save(w, a, b, err);
    arena_free(a);
    return ok;
}

bool ledger_commit(const warehouse *w, batch *b, dv_error *err)
{
    if (!transaction_begin(w->conn, w->model, TRANSACTION_WRITE, err))
        return false;
    const bool ok = ledger_save(w, b, err);
    return transaction_end(w->conn, ok, err);
}

int64_t ledger_last_id(batches list)
{
    int64_t last = 0;
    for (size_t i = 0; i < list.count; i++)
        last = list.items[i].id > last ? list.items[i].id : last;
    return last;
}

const char *ledger_ids(arena *a, batches list)
{
    names ids = {0};
    for (size_t i = 0; i < list.count; i++)
        names_add(a, &ids, text_number(a, list.items[i].id));
    return arena_printf(a, "{%s}", names_join(a, ids, ","));
}

bool ledger_remember(const warehouse *w, const char *source_name, const batch_file *files,
                     size_t count, dv_error *err)
{
    arena *a = arena_new();
    names file_names = {0};
    names identities = {0};
    names digests = {0};
    for (size_t i = 0; i < count; i++) {
        if (!files[i].identity || !files[i].sha256)
            continue;
        names_add(a, &file_names, files[i].name);
        names_add(a, &identities, files[i].identity);
        names_add(a, &digests, files[i].sha256);
    }
    bool ok = true;
    if (file_names.count > 0)
        ok = warehouse_defer(w, REMEMBER,
                             DB_ARGS(source_name, db_array_text(a, file_names),
                                     db_array_text(a, identities), db_array_text(a, digests)),
                             err);
    arena_free(a);
    return ok;
}

instant ledger_next_load_dts(const warehouse *w, int64_t reserve, dv_error *err)
{
    arena *a = arena_new();
    const db_rows *last = warehouse_query(
        w, a, NEXT_LOAD_DTS, DB_ARGS(clock_iso(a, clock_now()), text_number(a, reserve)), err);
    const instant next = last ? db_instant(last, 0, 0) - reserve : NO_INSTANT;
    arena_free(a);
    return next;
}

static names payload_names(arena *a, const source *s)
{
    names payloads = {0};
    for (size_t i = 0; i < s->feed_count; i++)
        for (size_t p = 0; p < s->feeds[i].target->payload_count; p++) {
            const char *name = s->feeds[i].target->payloads[p].name;
            names_add(a, &payloads, name);
            names_add(a, &payloads, layout_mark(a, name));
        }
    return payloads;
}

void ledger_ask_for_column_orders(const warehouse *w, arena *a, const source *s)
{
    const names payloads = payload_names(a, s);
    if (w->exists && payloads.count > 0)
        warehouse_ask_ahead(w, ORDERS, DB_ARGS(db_array_text(a, payloads)));
}

bool ledger_column_orders(const warehouse *w, arena *a, const source *s, column_orders *out,
                          dv_error *err)
{
    *out = (column_orders){0};
    const names payloads = payload_names(a, s);
    if (!w->exists || payloads.count == 0)
        return true;
    const db_rows *rows = warehouse_query(w, a, ORDERS, DB_ARGS(db_array_text(a, payloads)), err);
    for (size_t i = 0; rows && i < rows->count; i++)
        *ARENA_PUSH(a, out->items, out->count) =
            (column_order){db_text(rows, i, 0), db_array(a, rows, i, 1)};
    return rows != NULL;
}

bool ledger_save_column_order(const warehouse *w, column_order order, dv_error *err)
{
    arena *a = arena_new();
    sql *q = sql_new(a, w->names);
    sql_bind_template(q, "next_revision", LEDGER_NEXT_REVISION);
    const bool ok = sql_defer(w->conn, q, SAVE_ORDER,
                              DB_ARGS(order.payload, db_array_text(a, order.columns)), err);
    arena_free(a);
    return ok;
}

bool ledger_baseline(const warehouse *w, arena *a, const char **sha256, dv_error *err)
{
    *sha256 = NULL;
    if (!w->exists)
        return true;
    const db_rows *rows =
        warehouse_query(w, a, "SELECT baseline FROM {ledger}.warehouse", DB_NO_ARGS, err);
    if (rows)
        *sha256 = db_text(rows, 0, 0);
    return rows != NULL;
}

bool ledger_save_baseline(const warehouse *w, const char *sha256, dv_error *err)
{
    arena *a = arena_new();
    sql *q = sql_new(a, w->names);
    sql_bind_template(q, "next_revision", LEDGER_NEXT_REVISION);
    sql_bind_literal(q, "baseline", sha256);
    const bool ok = sql_run(w->conn, q, SAVE_BASELINE, DB_NO_ARGS, err);
    arena_free(a);
    return ok;
}

bool ledger_renames(const warehouse *w, arena *a, names *out, dv_error *err)
{
    *out = (names){0};
    if (!w->exists)
        return true;
    const db_rows *rows = warehouse_query(
        w, a, "SELECT coalesce(renames, '{}') FROM {ledger}.warehouse", DB_NO_ARGS, err);
    if (rows)
        *out = db_array(a, rows, 0, 0);
    return rows != NULL;
}

bool ledger_save_renames(const warehouse *w, names renames, bool revises, dv_error *err)
{
    arena *a = arena_new();
    sql *q = sql_new(a, w->names);
    sql_bind_template(q, "next_revision", LEDGER_NEXT_REVISION);
    bool ok = !revises || sql_run(w->conn, q, REVISE, DB_NO_ARGS, err);
    if (ok)
        ok = sql_run(w->conn, q, SAVE_RENAMES,
                     DB_ARGS(db_array_text(a, renames), revises ? "0" : "1"), err);
    arena_free(a);
    return ok;
}
