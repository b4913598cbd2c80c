/* COPY of the query -> each value in its column's type -> the row's own faults -> hashes -> {rows}
 */
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#include "common/base/blank.h"
#include "vault/baseline/copy_in.h"
#include "vault/baseline/copy_text.h"
#include "vault/baseline/retype.h"
#include "vault/baseline/saved_hashes.h"
#include "vault/erase/saved_sites.h"
#include "vault/import/import_job.h"
#include "vault/target/mart.h"

#define ROWS_TABLE "pg_temp.imported_rows"
#define OPEN_END "9999-12-31 00:00:00+00"

/* Tools write "never" as 2999, 8888 or 9999, and "always" as 0001, 1900 or 1901. */
#define FAR_FUTURE "2900-01-01"
#define FAR_PAST "1902-01-01"

enum { PIECE_BYTES = 256 * 1024, SHOWN_BYTES = 60, TIME_BYTES = 48, NUMBER_BYTES = 24 };

static const import_rule NO_KEY = {"rows without a business key",
                                   "Leave out rows without a key, or whose hub has no row."};
static const import_rule NO_TIME = {"rows without a date",
                                    "Give each row its date, as with coalesce()."};
static const import_rule BAD_TIME = {"dates that cannot be read, or lie before 1900",
                                     "Cast them to timestamptz, and leave out ghost records."};
static const import_rule FUTURE = {
    "dates in the future",
    "A time without a zone is read as UTC: use AT TIME ZONE. An open valid_to is NULL."};
static const import_rule NO_LENGTH = {"versions whose valid_to is not after their valid_from",
                                      "Leave out versions that never held."};
static const import_rule BAD_VALUE = {"values that do not fit their type",
                                      "Cast them in the query, or change the column's type."};
static const import_rule BAD_SURROGATE = {
    "surrogate keys that are not whole numbers above 0",
    "Leave out the old table's rows for unknown members: dvload has its own, with the key 0. If "
    "these are real members, leave that column out, and dvload numbers the versions."};
static const import_rule ERASED = {"rows with a key that has been erased",
                                   "Leave erased keys out of the query."};

typedef struct {
    import_job *job;
    saved_hashes *hashes;
    retyper *retypers; /* these two have one for each column of the query */
    span *given;
    span *values; /* for each of the part's columns */
    span *out;
    size_t *key; /* these are positions among `values`, or NOT_FOUND */
    size_t time; /* load_dts, valid_from, or a fact's extract_dts */
    size_t extract_dts;
    size_t valid_to;
    size_t is_deleted;
    size_t surrogate_key;
    bool *is_payload; /* and so empty in a delete */
    instant first_time;
    instant far_past;
    instant far_future;
    instant now;
    erased_keys *erased; /* these three are empty without erasures */
    key_finder *finder;
    saved_sites sites;
    bool is_faulty; /* the row at hand */
    copy_in copy;
} reader;

static bool span_is(span value, const char *text)
{
    return value.data && value.length == strlen(text) &&
           memcmp(value.data, text, value.length) == 0;
}

static span span_of(const char *text)
{
    return (span){text, strlen(text)};
}

static span value_at(const reader *r, size_t at)
{
    return at == NOT_FOUND ? (span){0} : r->values[at];
}

/* Names the row by its key and dates, as the query gave them. */
static void note_fault(reader *r, import_rule rule, const char *cause)
{
    import_job *j = r->job;
    r->is_faulty = true;
    names *examples = import_faults_note(&j->faults, rule);
    if (!examples)
        return;
    names shown = {0};
    for (size_t i = 0; i < j->column_count; i++) {
        const query_column *c = &j->columns[i];
        const span value = r->given[i].data ? r->given[i] : span_of("NULL");
        if (names_have(j->key_names, c->name) || c->to == r->time || c->to == r->extract_dts ||
            c->to == r->valid_to || c->to == r->surrogate_key)
            names_add(j->a, &shown,
                      arena_printf(j->a, "%s = %.*s", c->name, (int)MIN(value.length, SHOWN_BYTES),
                                   value.data));
    }
    names_add(j->a, examples,
              arena_printf(j->a, "row %" PRId64 ": %s%s%s", j->out->rows_read,
                           names_join(j->a, shown, ", "), cause ? ": " : "", cause ? cause : ""));
}

/* NO_INSTANT for NULL, and for what is no time. */
static instant read_time(const reader *r, span value)
{
    char text[TIME_BYTES] = {0};
    if (!value.data || value.length >= sizeof text)
        return NO_INSTANT;
    if (span_is(value, "infinity"))
        return r->far_future;
    if (span_is(value, "-infinity"))
        return r->first_time;
    memcpy(text, value.data, value.length);
    /* As when a day is added to an inclusive 9999-12-31. */
    if (strspn(text, "0123456789") == strlen("10000") && text[strlen("10000")] == '-')
        return r->far_future;
    return clock_parse(text);
}

static bool is_placeholder(span part)
{
    static const char *const WORDS[] = {"(unknown)", "(error)", "-1", "-2"};
    for (size_t i = 0; i < COUNT_OF(WORDS); i++)
        if (span_is(part, WORDS[i]))
            return true;
    for (size_t i = 0; i < part.length; i++)
        if (part.data[i] != '0')
            return false;
    return true;
}

/* It takes both an impossible date and a key that stands for none, so no real row is lost. */
static bool is_ghost(const reader *r, instant time)
{
    if (time == NO_INSTANT || (time >= r->far_past && time < r->far_future))
        return false;
    for (size_t i = 0; i < r->job->key.count; i++)
        if (!is_placeholder(r->values[r->key[i]]))
            return false;
    const span given = value_at(r, r->surrogate_key);
    if (given.length > 0)
        return given.data[0] == '-' || given.data[0] == '0';
    /* A dimension may well date all its first versions so. */
    return r->valid_to == NOT_FOUND || r->values[r->key[0]].length == 0;
}

static void retype_values(reader *r)
{
    const import_job *j = r->job;
    for (size_t i = 0; i < j->column_count; i++) {
        retyper *to_type = &r->retypers[i];
        const saved_column *to = to_type->to;
        span *value = &r->values[j->columns[i].to];
        if (!value->data || !to->source)
            continue;
        if (to_type->from == TYPE_BOOLEAN && (to->type == TYPE_BOOLEAN || to->type == TYPE_TEXT)) {
            *value = span_of(span_is(*value, "t") ? "true" : "false");
            continue;
        }
        if (to->type == TYPE_TEXT || (to->type == TYPE_INTEGER && to_type->from == TYPE_INTEGER))
            continue;
        dv_error why;
        if (!retype_value(to_type, to->source, value, &why))
            note_fault(r, BAD_VALUE, why.message);
    }
}

static bool may_be_untidy(span part)
{
    for (size_t i = 0; i < part.length; i++)
        if ((unsigned char)part.data[i] >= 0x80)
            return true;
    return blank_trim(part).length != part.length;
}

static void check_key(reader *r)
{
    bool is_empty = true;
    for (size_t i = 0; i < r->job->key.count; i++) {
        const span part = r->values[r->key[i]];
        is_empty &= blank_trim(part).length == 0;
        r->job->is_untidy |= may_be_untidy(part);
    }
    if (is_empty && !r->is_faulty)
        note_fault(r, NO_KEY, NULL);
}

static void check_erased(reader *r)
{
    for (size_t i = 0; i < r->sites.count; i++)
        if (saved_site_match(&r->sites.items[i], r->finder, r->values)) {
            note_fault(r, ERASED, NULL);
            return;
        }
}

static instant check_time(reader *r, size_t at, instant time)
{
    if (!r->values[at].data)
        note_fault(r, NO_TIME, NULL);
    else if (time == NO_INSTANT || (time <= r->first_time && r->valid_to == NOT_FOUND))
        note_fault(r, BAD_TIME, NULL);
    else if (time > r->now)
        note_fault(r, FUTURE, NULL);
    return time;
}

static bool is_surrogate_key(span value)
{
    enum { MOST_DIGITS = 18 };
    for (size_t i = 0; i < value.length; i++)
        if (value.data[i] < '0' || value.data[i] > '9')
            return false;
    return value.length > 0 && value.length <= MOST_DIGITS && value.data[0] != '0';
}

/* Gives the last moment at which the version began or ended. */
static instant check_validity(reader *r, instant from)
{
    if (r->surrogate_key != NOT_FOUND && !is_surrogate_key(r->values[r->surrogate_key]))
        note_fault(r, BAD_SURROGATE, NULL);
    if (from <= r->first_time) {
        from = r->first_time;
        r->values[r->time] = span_of(IMPORT_FIRST_TIME);
    }
    const instant until = read_time(r, r->values[r->valid_to]);
    if (!r->values[r->valid_to].data || until >= r->far_future) {
        r->values[r->valid_to] = span_of(OPEN_END);
        return from;
    }
    if (check_time(r, r->valid_to, until) != NO_INSTANT && until <= from)
        note_fault(r, NO_LENGTH, NULL);
    return until;
}

/* Gives the row's extract date. */
static instant check_times(reader *r, instant time)
{
    check_time(r, r->time, time);
    if (r->valid_to != NOT_FOUND)
        return check_validity(r, time);
    const span extracted = value_at(r, r->extract_dts);
    return extracted.data ? check_time(r, r->extract_dts, read_time(r, extracted)) : time;
}

static void clear_if_deleted(reader *r)
{
    const span flag = value_at(r, r->is_deleted);
    if (!flag.data || span_is(flag, "f"))
        return;
    if (!span_is(flag, "t"))
        note_fault(r, BAD_VALUE, "is_deleted is not a boolean");
    for (size_t i = 0; i < r->job->part->column_count; i++)
        if (r->is_payload[i])
            r->values[i] = (span){0};
}

static span print_number(char *text, int64_t number)
{
    char *at = text + NUMBER_BYTES;
    do
        *--at = (char)('0' + number % 10);
    while ((number /= 10) > 0);
    return (span){at, (size_t)(text + NUMBER_BYTES - at)};
}

static bool send_row(reader *r, int64_t day, dv_error *err)
{
    const import_job *j = r->job;
    char numbers[2][NUMBER_BYTES];
    span *out = r->out;
    *out++ = print_number(numbers[0], j->out->rows_read);
    *out++ = print_number(numbers[1], day);
    for (size_t i = 0; i < j->column_count; i++)
        *out++ = r->values[j->columns[i].to];
    for (size_t i = 0; i < j->part->hash_key_count; i++)
        *out++ = saved_hashes_key(r->hashes, i, r->values);
    for (size_t i = 0; i < j->part->hashdiff_count; i++)
        *out++ = saved_hashes_diff(r->hashes, i, 0, r->values);
    return copy_in_add(&r->copy, r->out, err);
}

static bool take_row(reader *r, dv_error *err)
{
    import_job *j = r->job;
    j->out->rows_read++;
    r->is_faulty = false;
    for (size_t i = 0; i < j->column_count; i++)
        r->values[j->columns[i].to] = r->given[i];
    const instant time = read_time(r, r->values[r->time]);
    if (is_ghost(r, time)) {
        j->out->ghosts++;
        return true;
    }
    clear_if_deleted(r);
    retype_values(r);
    check_key(r);
    check_erased(r);
    const instant extracted = check_times(r, time);
    if (r->is_faulty)
        return true;
    const int64_t day = (extracted - r->first_time) / ONE_DAY;
    j->day_rows[day]++;
    j->out->end = MAX(j->out->end, extracted);
    j->last_load_dts = MAX(j->last_load_dts, time);
    return send_row(r, day, err);
}

/* The server sends whole lines. */
static bool take_lines(reader *r, const buffer *lines, dv_error *err)
{
    for (size_t at = 0; at < lines->length;) {
        char *line = lines->data + at;
        const char *end = memchr(line, '\n', lines->length - at);
        if (!end || !copy_text_split(line, (size_t)(end - line), r->given, r->job->column_count))
            return error_set(err, DV_FAILED, "could not read a row from the server's answer");
        at += (size_t)(end - line) + 1;
        if (!take_row(r, err))
            return false;
    }
    return true;
}

/* A lost source must not be taken for a lost warehouse. */
static bool query_failed(dv_error *err)
{
    if (err->code == DV_DISCONNECTED)
        err->code = DV_FAILED;
    return error_context(err, "the query failed");
}

static bool relay_rows(reader *r, db *from, const char *select, dv_error *err)
{
    if (!db_copy_start(from, arena_printf(r->job->a, "COPY (%s) TO STDOUT", select), err))
        return query_failed(err);
    buffer lines = {0};
    bool ok = true;
    for (int64_t total = -1; ok && total < 0; lines.length = 0)
        ok = db_copy_read(from, &lines, PIECE_BYTES, &total, err) ? take_lines(r, &lines, err)
                                                                  : query_failed(err);
    buffer_free(&lines);
    return ok;
}

static const char *sql_type_of(const saved_part *p, const saved_column *c)
{
    if (c->source)
        return value_sql_type(c->is_hub_key ? TYPE_TEXT : c->type);
    const size_t at = names_find(p->table->columns, c->name);
    return at == NOT_FOUND ? "text" : p->table->types.items[at];
}

/* `sent` are the columns that send_row fills. */
static bool create_rows(const import_job *j, names *sent, dv_error *err)
{
    arena *a = j->a;
    const saved_part *p = j->part;
    table shape = {0};
    table_column(a, &shape, "_row", "bigint", NULL);
    table_column(a, &shape, "_day", "integer", NULL);
    *sent = names_copy(a, shape.columns);
    for (size_t i = 0; i < j->column_count; i++)
        names_add(a, sent, p->columns[j->columns[i].to].name);
    const size_t first_hash = sent->count;
    for (size_t i = 0; i < p->hash_key_count; i++)
        names_add(a, sent, p->hash_keys[i].column);
    for (size_t i = 0; i < p->hashdiff_count; i++)
        names_add(a, sent, p->hashdiffs[i].column);
    for (size_t i = first_hash; i < sent->count; i++)
        table_column(a, &shape, sent->items[i], "bytea", NULL);
    for (const saved_column *c = p->columns; c < p->columns + p->column_count; c++)
        table_column(a, &shape, c->name, sql_type_of(p, c), NULL);
    sql_bind_sql(j->q, "rows", ROWS_TABLE);
    sql *q = sql_new(a, j->q);
    sql_bind_list(q, "columns", shape.columns, shape.types);
    return sql_run(j->w->conn, q,
                   "DROP TABLE IF EXISTS {rows}; CREATE TEMP TABLE {rows} ({columns:% @})",
                   DB_NO_ARGS, err);
}

static void bind_example(const import_job *j, const char *time)
{
    arena *a = j->a;
    names parts = {0};
    for (size_t i = 0; i < j->key.count; i++)
        names_add(
            a, &parts,
            arena_printf(a, "%s || %s",
                         sql_quote_literal(a, arena_printf(a, "%s = ", j->key_names.items[i])),
                         sql_quote(a, j->key.items[i])));
    sql_bind_sql(j->q, "example",
                 arena_printf(a, "'row ' || _row || ': ' || concat_ws(', ', %s, '%s = ' || %s)",
                              names_join(a, parts, ", "), time, time));
}

static size_t position_if_given(const import_job *j, const char *name)
{
    return import_columns_have(j, name) ? saved_column_index(j->part, name) : NOT_FOUND;
}

static void find_columns(reader *r)
{
    const import_job *j = r->job;
    const target *t = j->target;
    const saved_part *p = j->part;
    const bool is_dimension = t->kind == TARGET_DIMENSION;
    const bool is_fact = t->kind == TARGET_FACT;
    const char *time = is_fact ? "extract_dts" : "load_dts";
    r->time = saved_column_index(p, is_dimension ? "valid_from" : time);
    r->extract_dts = is_fact ? NOT_FOUND : position_if_given(j, "extract_dts");
    r->valid_to = position_if_given(j, "valid_to");
    r->is_deleted = t->parent ? position_if_given(j, "is_deleted") : NOT_FOUND;
    r->surrogate_key =
        is_dimension ? position_if_given(j, mart_key_column(j->a, t->name)) : NOT_FOUND;
    for (size_t i = 0; i < j->key.count; i++)
        r->key[i] = saved_column_index(p, j->key.items[i]);
    for (size_t i = 0; i < p->column_count; i++)
        r->is_payload[i] = names_have(j->layouts.columns, p->columns[i].name) &&
                           !names_have(j->source->order_columns, p->columns[i].name);
    for (size_t i = 0; i < j->column_count; i++)
        r->retypers[i] = (retyper){.from = j->columns[i].type, .to = &p->columns[j->columns[i].to]};
    bind_example(j, p->columns[r->time].name);
}

static bool find_erasures(reader *r, dv_error *err)
{
    const import_job *j = r->job;
    const erasures *all = j->w->erasures;
    if (!all || all->count == 0)
        return true;
    r->erased = erased_keys_new(j->a, j->w->model, *all);
    r->erased->secret = erased_keys_secret(j->a, j->w->model, *all, false, err);
    const baseline_table described = saved_describe(j->saved, j->part);
    r->sites = saved_sites_fit(j->a, j->w->model, r->erased, &described);
    r->finder = r->erased->secret ? key_finder_new(r->erased, err) : NULL;
    return r->finder != NULL;
}

static bool fill_rows(reader *r, db *from, const char *select, dv_error *err)
{
    import_job *j = r->job;
    names sent;
    if (!find_erasures(r, err) || !create_rows(j, &sent, err))
        return false;
    r->out = ARENA_NEW(j->a, span, sent.count);
    if (!copy_in_start(&r->copy, j->w->conn, j->a, ROWS_TABLE, sent, err) ||
        !copy_in_end(&r->copy, relay_rows(r, from, select, err), err))
        return false;
    j->is_folded = saved_hashes_folded(r->hashes);
    return sql_run(j->w->conn, j->q, "ANALYZE {rows} ({hk})", DB_NO_ARGS, err);
}

bool import_read(import_job *j, db *from, const char *select, dv_error *err)
{
    arena *a = j->a;
    reader r = {.job = j,
                .hashes = saved_hashes_new(j->saved, j->part, &j->layouts, err),
                .retypers = ARENA_NEW(a, retyper, j->column_count),
                .given = ARENA_NEW(a, span, j->column_count),
                .values = ARENA_NEW(a, span, j->part->column_count),
                .key = ARENA_NEW(a, size_t, j->key.count),
                .is_payload = ARENA_NEW(a, bool, j->part->column_count),
                .first_time = clock_parse(IMPORT_FIRST_TIME),
                .far_past = clock_parse(FAR_PAST),
                .far_future = clock_parse(FAR_FUTURE),
                .now = clock_now()};
    if (!r.hashes)
        return false;
    j->out->end = j->last_load_dts = NO_INSTANT;
    j->day_count = (size_t)((r.now - r.first_time) / ONE_DAY) + 1;
    j->day_rows = ARENA_NEW(a, int64_t, j->day_count);
    find_columns(&r);
    const bool ok = fill_rows(&r, from, select, err);
    for (size_t i = 0; i < j->column_count; i++)
        retype_free(&r.retypers[i]);
    if (r.finder)
        key_finder_free(r.finder);
    if (r.erased)
        erased_keys_free(r.erased);
    saved_hashes_free(r.hashes);
    return ok;
}
