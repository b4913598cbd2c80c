/* In one snapshot: checks the cursor against the target's log (change_log.h), and looks up the rows
 * that the notes since then name. The server keeps the result past the end of the transaction, so
 * that a slow consumer stands in no load's way.
 *
 * A cursor also has the number of the rows' columns, and a digest of their names and types. Columns
 * are only ever added at the end. If there are more now, every row is sent again. If those that the
 * consumer knows have changed, it must start again. */
#include "vault/changes/change_stream.h"

#include <stdlib.h>

#include "common/db/citus.h"
#include "common/db/transaction.h"
#include "vault/changes/change_key.h"
#include "vault/changes/change_log.h"
#include "vault/target/satellite_views.h"
#include "vault/target/target_ops.h"
#include "vault/verify/readback.h"

static const char POSITION[] =
    "SELECT change_log, change_number, change_mark, (SELECT id FROM {ledger}.warehouse)\n"
    "  FROM {ledger}.targets WHERE target = $1";

/* Workers show a commit a moment after the ledger does. So there the cursor stays before the last
 * transaction, whose changes come once more. */
static const char POSITION_BEFORE_LAST[] =
    "SELECT number - 1, follows FROM {ledger}.change_notes WHERE change_log = {log} AND part = 0\n"
    " ORDER BY noted_at DESC, number LIMIT 1";

static const char NEXT_NOTE[] =
    "SELECT FROM {ledger}.change_notes\n"
    " WHERE change_log = {log} AND number = {since} + 1 AND part = 0 AND follows::text = $1";

#define NEW_NOTES "{ledger}.change_notes n WHERE change_log = {log} AND number > {since}"

static const char BATCHES_TO_SCAN[] =
    "SELECT array_agg(batch_id), bool_or(batch_id IS NULL) FROM " NEW_NOTES " AND scan";

/* Each of these has _id, batch_id, _key, _row, and for a satellite load_dts. */
static const char ROWS[] =
    "SELECT {id} AS _id, s.batch_id, {key} AS _key, {row} AS _row{,timed:s.%}\n"
    "  FROM {relation} s {key_join}, LATERAL (SELECT {columns:@ AS %}) _r";

static const char SETS[] =
    "SELECT {id} AS _id, s.batch_id, {key} AS _key,\n"
    "       {set_start} || string_agg({row}, ',' ORDER BY s.sub_sequence)\n"
    "                   || {set_end} AS _row, s.load_dts\n"
    "  FROM {relation} s {key_join}, LATERAL (SELECT {columns:@ AS %}) _r GROUP BY 1, 2, 3, 5";

static const char NOTED_HASHES[] = "SELECT DISTINCT unnest(hashes) AS _id FROM " NEW_NOTES;

static const char NOTED_VERSIONS[] =
    "SELECT unnest(surrogate_keys) AS _id FROM " NEW_NOTES
    "\n"
    "UNION\n"
    "SELECT s._id FROM (SELECT DISTINCT unnest(hashes) AS _hk, batch_id FROM " NEW_NOTES
    ") m,\n"
    "       LATERAL (SELECT {id} AS _id FROM {relation} s\n"
    "                 WHERE s.{hk} = m._hk AND s.batch_id = m.batch_id {each}) s";

#define NOTED_KEYS "SELECT unnest(former_keys) AS _key FROM " NEW_NOTES

/* A row that a load deletes from a satellite stays in its history, so the load notes no key. */
static const char NOTED_AND_DELETED_KEYS[] = NOTED_KEYS
    "\n"
    "UNION ALL\n"
    "SELECT h._key FROM (SELECT _id FROM looked_up WHERE _row IS NULL) l,\n"
    "       LATERAL (SELECT {key} AS _key FROM {history} s {key_join} WHERE {id} = l._id {each}) h";

static const char PROBED_ROWS[] =
    "LATERAL (SELECT * FROM ({rows}) r WHERE r._id = k._id {each}) r ON true";

/* Left to itself, a satellite's view may compare each version of the key with all the others. */
static const char PROBED_NEWEST_ROWS[] =
    "LATERAL (SELECT * FROM ({rows}) r\n"
    "          WHERE r._id = k._id\n"
    "            AND r.load_dts = (SELECT load_dts FROM {history} s WHERE {id} = k._id\n"
    "                               ORDER BY load_dts DESC LIMIT 1) {each}) r ON true";

/* A cluster sends the keys to its workers, and joins what they find. */
static const char FETCHED_ROWS[] =
    "(SELECT r.* FROM ({rows}) r JOIN ({noted}) k USING (_id) OFFSET 0) r ON r._id = k._id";

/* The deletes are the former keys that no row has now. They come first, for a consumer to whom
 * two spellings of a key are one. Unlike EXCEPT, GROUP BY keeps within the server's work_mem. */
static const char CHANGES[] =
    "WITH looked_up AS MATERIALIZED (\n"
    "    SELECT k._id, batch_id, _key, _row FROM ({noted}) k LEFT JOIN {noted_rows})\n"
    "SELECT _key, NULL AS _row\n"
    "  FROM (SELECT _key, true AS _is_gone FROM ({former_keys}) f\n"
    "        UNION ALL SELECT _key, false FROM looked_up) k\n"
    " GROUP BY _key HAVING bool_and(_is_gone)\n"
    "UNION ALL\n"
    "SELECT _key, _row FROM looked_up WHERE _row IS NOT NULL AND NOT {is_scanned}\n"
    "UNION ALL\n"
    "SELECT _key, _row FROM ({rows}) r WHERE {is_scanned}";

/* The parts of a cursor, between dots. The last is a digest of the others. */
enum {
    PART_WAREHOUSE,
    PART_TARGET,
    PART_NUMBER,
    PART_MARK,
    PART_COLUMN_COUNT,
    PART_SHAPE,
    PART_CHECK,
    PART_COUNT,
};

typedef struct {
    row_taker rows;
    const warehouse *w;
    arena *a;
    const target *target;
    change_taker *taker;
    const char *relation; /* the table or view with the current rows, quoted */
    const char *history;  /* a satellite's other view, or NULL */
    stored_table shown;   /* its columns, but for dvload's own */
    sql *q;
    buffer line;
} stream;

static bool refuse(const stream *s, const char *why, const char *detail, dv_error *err)
{
    error_set(err, DV_USAGE, "cannot follow the cursor for %s: %s", s->target->table, why);
    error_detail(err, "%s", detail);
    return error_hint(err,
                      "Start again: empty your copy, and fill it with \"dvload changes --target "
                      "%s\", without \"--since\".",
                      s->target->table);
}

static const char *shape_digest(const stream *s, size_t column_count)
{
    const names columns = {s->shown.columns.items, column_count};
    const names types = {s->shown.types.items, column_count};
    const names key = change_key_columns(s->a, s->target, columns);
    return text_digest(s->a,
                       arena_printf(s->a, "%zu %d %s %s", key.count, s->target->multi_active,
                                    names_join(s->a, columns, ","), names_join(s->a, types, ",")));
}

static const char *check_digest(arena *a, const char **parts)
{
    return text_digest(a, names_join(a, (names){parts, PART_CHECK}, "."));
}

static bool describe(stream *s, dv_error *err)
{
    stored_table all;
    if (!table_describe(s->w, s->a, s->relation, &all.columns, &all.types, err))
        return false;
    s->shown = (stored_table){0};
    for (size_t i = 0; i < all.columns.count; i++) {
        if (all.columns.items[i][0] == '_')
            continue;
        names_add(s->a, &s->shown.columns, all.columns.items[i]);
        names_add(s->a, &s->shown.types, all.types.items[i]);
    }
    return true;
}

static bool refuse_missing(const stream *s, dv_error *err)
{
    error_set(err, DV_FAILED, "cannot read the changes of %s: it does not exist yet",
              s->target->table);
    return error_hint(err, "\"dvload run\" creates it.");
}

/* Fills in the cursor for where the target stands, but for its check, and binds {log}. */
static bool find_position(const stream *s, const char **now, dv_error *err)
{
    const db_rows *found = sql_query(s->w->conn, s->q, POSITION, DB_ARGS(s->target->table), err);
    if (!found)
        return false;
    if (found->count == 0)
        return refuse_missing(s, err);
    sql_bind_literal(s->q, "log", db_text(found, 0, 0));
    now[PART_WAREHOUSE] = db_text(found, 0, 3);
    now[PART_TARGET] = text_digest(s->a, s->target->table);
    now[PART_NUMBER] = db_text(found, 0, 1);
    now[PART_MARK] = db_text(found, 0, 2);
    now[PART_COLUMN_COUNT] = text_number(s->a, (int64_t)s->shown.columns.count);
    now[PART_SHAPE] = shape_digest(s, s->shown.columns.count);
    return true;
}

static bool step_back(const stream *s, const char **now, dv_error *err)
{
    const db_rows *found = sql_query(s->w->conn, s->q, POSITION_BEFORE_LAST, DB_NO_ARGS, err);
    if (found && found->count > 0) {
        now[PART_NUMBER] = db_text(found, 0, 0);
        now[PART_MARK] = db_text(found, 0, 1);
    }
    return found != NULL;
}

static bool split_cursor(const stream *s, const char *cursor, const char **parts, dv_error *err)
{
    char *rest = arena_copy(s->a, cursor + strspn(cursor, " \t\r\n"));
    for (size_t end = strlen(rest); end > 0 && strchr(" \t\r\n", rest[end - 1]); end--)
        rest[end - 1] = '\0';
    for (size_t i = 0; i < PART_COUNT; i++)
        parts[i] = strsep(&rest, ".");
    if (!rest && parts[PART_CHECK] && text_equal(parts[PART_CHECK], check_digest(s->a, parts)))
        return true;
    return refuse(s, "it is damaged, or is no cursor",
                  "\"--since\" takes the value of \"cursor\" in an earlier stream's last line, "
                  "without its quotes.",
                  err);
}

/* Binds {since}. */
static bool check_cursor(const stream *s, const char **since, const char **now, dv_error *err)
{
    if (!text_equal(since[PART_WAREHOUSE], now[PART_WAREHOUSE]))
        return refuse(s, "it is from another warehouse", "Each warehouse has its own cursors.",
                      err);
    sql_bind_number(s->q, "since", strtoll(since[PART_NUMBER], NULL, 10));
    const db_rows *next = sql_query(s->w->conn, s->q, NEXT_NOTE, DB_ARGS(since[PART_MARK]), err);
    if (!next)
        return false;
    /* A target that was renamed has kept its marks. */
    const bool is_in_log = text_equal(since[PART_MARK], now[PART_MARK]) || next->count > 0;
    if (!is_in_log && !text_equal(since[PART_TARGET], now[PART_TARGET]))
        return refuse(s, "it is for another target", "Each target has its own cursors.", err);
    const size_t column_count = strtoul(since[PART_COLUMN_COUNT], NULL, 10);
    if (column_count > s->shown.columns.count ||
        !text_equal(since[PART_SHAPE], shape_digest(s, column_count)))
        return refuse(s, "the rows have another shape now",
                      "A column is gone, or has another name or type.", err);
    if (is_in_log)
        return true;
    return refuse(s, "it is too old, or from another database",
                  "Since it was given, the table was rebuilt, a key was erased, its changes were "
                  "pruned, or the database was restored or rebuilt.",
                  err);
}

/* Binds {is_scanned}: which rows are sent whether or not a note has their key. */
static bool bind_scan(const stream *s, bool wants_all, dv_error *err)
{
    const db_rows *found = sql_query(s->w->conn, s->q, BATCHES_TO_SCAN, DB_NO_ARGS, err);
    if (!found)
        return false;
    const char *ids = db_text(found, 0, 0);
    sql_bind_literal(s->q, "ids", ids);
    if (wants_all || db_boolean(found, 0, 1))
        sql_bind_sql(s->q, "is_scanned", "true");
    else
        sql_bind_template(s->q, "is_scanned", ids ? "(batch_id = ANY ({ids}::bigint[]))" : "false");
    return true;
}

static void bind_rows(const stream *s)
{
    names values = {0};
    for (size_t i = 0; i < s->shown.columns.count; i++) {
        const bool is_hash = text_equal(s->shown.types.items[i], "bytea");
        names_add(s->a, &values,
                  arena_printf(s->a, is_hash ? "encode(s.%s, 'hex')" : "s.%s",
                               sql_quote(s->a, s->shown.columns.items[i])));
    }
    const bool has_versions = target_ops_of(s->target)->has_surrogate_key;
    sql_bind_list(s->q, "columns", s->shown.columns, values);
    sql_bind_sql(s->q, "row", change_key_json(s->a, s->w->model, "_r", s->shown.columns));
    change_key_bind(s->a, s->w->model, s->q, s->target,
                    change_key_columns(s->a, s->target, s->shown.columns));
    sql_bind_name(s->q, "hk", s->target->hash_key);
    sql_bind_literal(s->q, "set_start", "{\"rows\":[");
    sql_bind_literal(s->q, "set_end", "]}");
    names timed = {0};
    if (s->history)
        names_add(s->a, &timed, "load_dts");
    sql_bind_list(s->q, "timed", timed, (names){0});
    sql_bind_template(s->q, "rows", s->target->multi_active ? SETS : ROWS);
    sql_bind_template(s->q, "noted", has_versions ? NOTED_VERSIONS : NOTED_HASHES);
    sql_bind_template(s->q, "former_keys", s->history ? NOTED_AND_DELETED_KEYS : NOTED_KEYS);
    const bool probes = citus_traits(s->w->model)->probes_indexes;
    const char *probed = s->history ? PROBED_NEWEST_ROWS : PROBED_ROWS;
    sql_bind_template(s->q, "noted_rows", probes ? probed : FETCHED_ROWS);
    /* OFFSET keeps the planner from turning the lookups into a join that reads all rows. */
    sql_bind_sql(s->q, "each", probes ? "OFFSET 0" : "");
}

/* The lock comes before the snapshot, so that no rebuild or new column gets between the two. */
static bool select_changes(stream *s, const char **since, const char **now, dv_error *err)
{
    if (!sql_run(s->w->conn, s->q,
                 "LOCK {relation} IN ACCESS SHARE MODE; SET LOCAL enable_nestloop = on", DB_NO_ARGS,
                 err))
        return false;
    if (!citus_allow_any_join(s->w->conn, s->w->model, err) || !describe(s, err) ||
        !find_position(s, now, err))
        return false;
    sql_bind_sql(s->q, "since", now[PART_NUMBER]);
    if (since && !check_cursor(s, since, now, err))
        return false;
    if (!bind_scan(s, !since || !text_equal(since[PART_SHAPE], now[PART_SHAPE]), err))
        return false;
    if (!citus_traits(s->w->model)->has_one_snapshot && !step_back(s, now, err))
        return false;
    bind_rows(s);
    return readback_hold(s->w->conn, s->q, CHANGES, err);
}

static bool take_row(row_taker *self, const db_rows *page, size_t row, dv_error *err)
{
    stream *s = (stream *)self;
    const char *values = db_text(page, row, 1);
    s->line.length = 0;
    buffer_printf(&s->line, "{\"op\":\"%s\",\"key\":%s,\"row\":", values ? "upsert" : "delete",
                  db_text(page, row, 0));
    buffer_add_text(&s->line, values ? values : "null");
    buffer_add(&s->line, "}", sizeof "}");
    return s->taker->take(s->taker, s->line.data, err);
}

static bool send_changes(stream *s, const char **since, const char **now, dv_error *err)
{
    if (!describe(s, err))
        return false;
    if (s->shown.columns.count == 0)
        return refuse_missing(s, err);
    db *conn = s->w->conn;
    if (!transaction_begin(conn, s->w->model, TRANSACTION_READ_ONLY, err))
        return false;
    if (!transaction_end(conn, select_changes(s, since, now, err), err))
        return false;
    const bool ok = readback_fetch(conn, &s->rows, err);
    buffer_free(&s->line);
    return ok;
}

const char *change_stream_read(const warehouse *w, arena *a, const target *t, const char *since,
                               change_taker *taker, dv_error *err)
{
    if (!change_log_covers(t)) {
        error_set(err, DV_USAGE, "cannot give the changes of %s", t->table);
        error_hint(err, "Name a satellite, a dimension or a fact.");
        return NULL;
    }
    const names views = satellite_view_names(a, t);
    stream s = {.rows = {take_row},
                .w = w,
                .a = a,
                .target = t,
                .taker = taker,
                .relation = views.count > 0 ? views.items[VIEW_CURRENT]
                                            : sql_quote_table(a, t->schema, t->table),
                .history = views.count > 0 ? views.items[VIEW_HISTORY] : NULL,
                .q = sql_new(a, w->names)};
    sql_bind_sql(s.q, "relation", s.relation);
    sql_bind_sql(s.q, "history", s.history ? s.history : s.relation);
    const char *before[PART_COUNT] = {0};
    const char *now[PART_COUNT] = {0};
    if (since && !split_cursor(&s, since, before, err))
        return NULL;
    if (!send_changes(&s, since ? before : NULL, now, err))
        return NULL;
    now[PART_CHECK] = check_digest(a, now);
    return names_join(a, (names){now, PART_COUNT}, ".");
}
