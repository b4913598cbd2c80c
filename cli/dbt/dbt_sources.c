/* Each table or view becomes a `dbt_table`: its columns from the catalog, and its keys and
 * references from the model. That is then written as YAML.
 *
 * dbt's own tests take one column, which may be any expression. So a key or reference of several
 * columns is tested as the row ("a", "b"), and needs no package. */
#include "cli/dbt/dbt_sources.h"

#include <inttypes.h>
#include <utf8proc.h>

#include "cli/diagnose/overview.h"
#include "vault/ddl/comments.h"
#include "vault/target/mart.h"
#include "vault/target/snapshot.h"
#include "vault/target/target_ops.h"

enum { COLUMN_NAME, COLUMN_TYPE, COLUMN_COMMENT, TABLE_COMMENT };

static const char COLUMNS[] =
    "SELECT attname, format_type(atttypid, atttypmod), col_description(attrelid, attnum),\n"
    "       obj_description(attrelid, 'pg_class')\n"
    "  FROM pg_attribute\n"
    " WHERE attrelid = " SQL_FIND_RELATION("$1") " AND attnum > 0\n"
    "   AND NOT attisdropped ORDER BY attnum";

/* When a source's next extract is overdue, less the table's `error_after`. */
static const char NEWEST_EXTRACT[] =
    "(SELECT max(extract_dts) + interval '{slack} seconds' FROM {ledger}.batches"
    " WHERE source = {source} AND status = 'loaded')";

/* These columns are the primary key of a row of `to`. */
typedef struct {
    names columns;
    const target *to;
} reference;

typedef struct {
    const char *name;
    const db_rows *columns;
    table_keys keys; /* only their columns count */
    reference *references;
    size_t reference_count;
} dbt_table;

typedef struct {
    const warehouse *w;
    arena *a;
    buffer *out;
} writer;

/* A YAML string in double quotes. The text is valid UTF-8. */
static const char *yaml(arena *a, const char *text)
{
    buffer out = {0};
    buffer_add_text(&out, "\"");
    while (*text) {
        utf8proc_int32_t letter = 0;
        const size_t size = (size_t)utf8proc_iterate((const utf8proc_uint8_t *)text, -1, &letter);
        if (letter == '"' || letter == '\\')
            buffer_printf(&out, "\\%c", letter);
        else if (print_is_control(letter) || letter == 0xfffe || letter == 0xffff)
            buffer_printf(&out, "\\u%04x", (unsigned)letter);
        else
            buffer_add(&out, text, size);
        text += size;
    }
    buffer_add_text(&out, "\"");
    return buffer_finish(&out, a);
}

/* dbt renders a description as a Jinja template, in which every tag opens with a brace. */
static void write_description(const writer *d, int indent, const char *comment)
{
    if (!comment)
        return;
    size_t length = strlen(comment);
    if (length >= strlen(COMMENT_MARK) &&
        text_equal(comment + length - strlen(COMMENT_MARK), COMMENT_MARK))
        length -= strlen(COMMENT_MARK);
    buffer text = {0};
    for (size_t i = 0; i < length; i++) {
        if (comment[i] == '{')
            buffer_add_text(&text, "{{ '{' }}");
        else
            buffer_add(&text, &comment[i], 1);
    }
    buffer_printf(d->out, "%*sdescription: %s\n", indent, "",
                  yaml(d->a, buffer_finish(&text, d->a)));
}

/* Without the prefix, so that a dbt model reads the same in every environment. */
static const char *source_name(const model *m, const target *t)
{
    return t->schema + strlen(m->schema_prefix);
}

static table own_table(const writer *d, const target *t)
{
    return target_tables(d->a, d->w->model, t, (names){0}).items[0];
}

/* One column, or a row of several, as SQL in a YAML string. */
static const char *expression(arena *a, names columns)
{
    names quoted = {0};
    for (size_t i = 0; i < columns.count; i++)
        names_add(a, &quoted, sql_quote(a, columns.items[i]));
    const char *list = names_join(a, quoted, ", ");
    return yaml(a, columns.count == 1 ? list : arena_printf(a, "(%s)", list));
}

static void refer(arena *a, dbt_table *from, const char *column, const target *to)
{
    reference *added = ARENA_PUSH(a, from->references, from->reference_count);
    names_add(a, &added->columns, column);
    added->to = to;
}

static void find_references(arena *a, const target *t, const table *own, dbt_table *out)
{
    if (t->parent)
        refer(a, out, t->hash_key, t->parent);
    for (size_t i = 0; i < t->role_count; i++)
        refer(a, out, target_role_column(a, t->roles[i].name), t->roles[i].hub);
    for (size_t i = 0; i < t->lookup_count; i++)
        refer(a, out, mart_key_column(a, t->lookups[i].name), t->lookups[i].dimension);
    for (size_t i = 0; i < t->hop_count; i++) {
        const bridge_hop *hop = &t->hops[i];
        const hop_columns columns = snapshot_hop_columns(own, i);
        refer(a, out, columns.link, hop->link);
        refer(a, out, columns.to, hop->link->roles[hop->to_role].hub);
    }
    for (size_t i = 0; i < t->satellite_count; i++)
        *ARENA_PUSH(a, out->references, out->reference_count) =
            (reference){{snapshot_pointer_columns(own).items + 2 * i, 2}, t->satellites[i]};
}

/* Whether a test of these columns belongs under `column`, or with NULL under the table. */
static bool belongs(names columns, const char *column)
{
    return columns.count == 1 ? text_equal(columns.items[0], column) : !column;
}

static const char *relationship_test(const writer *d, const reference *r)
{
    arena *a = d->a;
    const names key = {own_table(d, r->to).key.items, r->columns.count};
    const char *to =
        arena_printf(a, "source('%s', '%s')", source_name(d->w->model, r->to), r->to->table);
    const char *row =
        r->columns.count > 1 ? arena_printf(a, "column_name: %s, ", expression(a, r->columns)) : "";
    return arena_printf(a, "relationships: {arguments: {%sto: %s, field: %s}}", row, yaml(a, to),
                        expression(a, key));
}

static void write_tests(const writer *d, int indent, const dbt_table *t, const char *column)
{
    arena *a = d->a;
    names tests = {0};
    for (const table_key *key = t->keys.items; key < t->keys.items + t->keys.count; key++) {
        if (column && names_have(key->columns, column))
            names_add_new(a, &tests, "not_null");
        if (belongs(key->columns, column))
            names_add(a, &tests,
                      column ? "unique"
                             : arena_printf(a, "unique: {arguments: {column_name: %s}}",
                                            expression(a, key->columns)));
    }
    for (const reference *r = t->references; r < t->references + t->reference_count; r++) {
        if (column && names_have(r->columns, column))
            names_add_new(a, &tests, "not_null");
        if (belongs(r->columns, column))
            names_add(a, &tests, relationship_test(d, r));
    }
    if (tests.count > 0)
        buffer_printf(d->out, "%*sdata_tests:\n", indent, "");
    for (size_t i = 0; i < tests.count; i++)
        buffer_printf(d->out, "%*s  - %s\n", indent, "", tests.items[i]);
}

/* A table with no new rows is not stale, so the ledger is asked. dbt has one limit for a table: it
 * is the shortest of the sources' limits, and the others' dates are moved up by the difference. */
static bool write_freshness(const writer *d, const target *t, dv_error *err)
{
    enum { MINUTE = 60, HOUR = 3600 };
    const names sources = target_sources(d->a, t);
    int64_t *limits = ARENA_NEW(d->a, int64_t, sources.count);
    int64_t shortest = INT64_MAX;
    for (size_t i = 0; i < sources.count; i++) {
        limits[i] = overview_overdue_seconds(model_source(d->w->model, sources.items[i]));
        if (limits[i] > 0 && limits[i] < shortest)
            shortest = limits[i];
    }
    if (shortest == INT64_MAX)
        return true;
    const int64_t period = shortest % HOUR == 0 ? HOUR : MINUTE;
    const int64_t count = (shortest + period - 1) / period;
    names dates = {0};
    for (size_t i = 0; i < sources.count; i++) {
        if (limits[i] == 0)
            continue;
        sql *q = sql_new(d->a, d->w->names);
        sql_bind_number(q, "slack", limits[i] - count * period);
        sql_bind_literal(q, "source", sources.items[i]);
        const char *date = sql_render(q, NEWEST_EXTRACT, err);
        if (!date)
            return false;
        names_add(d->a, &dates, date);
    }
    const char *query = arena_printf(d->a, "SELECT least(%s)", names_join(d->a, dates, ", "));
    buffer_printf(d->out,
                  "        config:\n"
                  "          loaded_at_query: %s\n"
                  "          freshness: {error_after: {count: %" PRId64 ", period: %s}}\n",
                  yaml(d->a, query), count, period == HOUR ? "hour" : "minute");
    return true;
}

static bool write_table(const writer *d, const target *of, dbt_table t, dv_error *err)
{
    arena *a = d->a;
    t.columns =
        db_query(d->w->conn, a, COLUMNS, DB_ARGS(sql_quote_table(a, of->schema, t.name)), err);
    if (!t.columns)
        return false;
    if (t.columns->count == 0) {
        error_set(err, DV_FAILED, "cannot describe %s: it does not exist yet", t.name);
        return error_hint(err, "\"dvload run\" creates it.");
    }
    buffer_printf(d->out, "      - name: %s\n", yaml(a, t.name));
    write_description(d, 8, db_text(t.columns, 0, TABLE_COMMENT));
    if (!write_freshness(d, of, err))
        return false;
    write_tests(d, 8, &t, NULL);
    buffer_add_text(d->out, "        columns:\n");
    for (size_t i = 0; i < t.columns->count; i++) {
        const char *column = db_text(t.columns, i, COLUMN_NAME);
        buffer_printf(d->out,
                      "          - name: %s\n"
                      "            quote: true\n"
                      "            data_type: %s\n",
                      yaml(a, column), yaml(a, db_text(t.columns, i, COLUMN_TYPE)));
        write_description(d, 12, db_text(t.columns, i, COLUMN_COMMENT));
        write_tests(d, 12, &t, column);
    }
    return true;
}

/* A satellite's views repeat its rows, so only the key of the current ones needs a test. */
static bool write_target(const writer *d, const target *t, dv_error *err)
{
    arena *a = d->a;
    const table own = own_table(d, t);
    dbt_table described = {.name = t->table, .keys = table_list_keys(a, &own)};
    find_references(a, t, &own, &described);
    if (!write_table(d, t, described, err))
        return false;
    if (!target_ops_of(t)->views)
        return true;
    const names key = names_without(a, own.key, (names){(const char *[]){"load_dts"}, 1});
    const dbt_table current = {.name = arena_printf(a, "%s_current", t->table),
                               .keys = {.items = {{.columns = key}}, .count = 1}};
    if (!write_table(d, t, current, err))
        return false;
    return write_table(d, t, (dbt_table){.name = arena_printf(a, "%s_history", t->table)}, err);
}

bool dbt_sources_write(const warehouse *w, arena *a, buffer *out, dv_error *err)
{
    const writer d = {w, a, out};
    const model *m = w->model;
    const target *end = m->targets + m->target_count;
    buffer_printf(out,
                  "# Written by \"dvload export dbt\". Export it again when the model changes.\n"
                  "version: 2\n\nsources:%s\n",
                  m->target_count == 0 ? " []" : "");
    names written = {0};
    for (const target *first = m->targets; first < end; first++) {
        if (names_have(written, first->schema))
            continue;
        names_add(a, &written, first->schema);
        buffer_printf(out,
                      "  - name: %s\n"
                      "    schema: %s\n"
                      "    loader: dvload\n"
                      "    quoting: {schema: true, identifier: true}\n"
                      "    tables:\n",
                      yaml(a, source_name(m, first)), yaml(a, first->schema));
        for (const target *t = first; t < end; t++)
            if (text_equal(t->schema, first->schema) && !write_target(&d, t, err))
                return false;
    }
    return true;
}
