#include "common/db/sql.h"

#include <ctype.h>

typedef enum { BOUND_SQL, BOUND_TEMPLATE, BOUND_LIST } binding_kind;

typedef struct binding {
    const struct binding *older;
    const char *name;
    binding_kind kind;
    const char *text;
    names identifiers;
    names expressions;
} binding;

struct sql {
    arena *a;
    const sql *parent;
    const binding *newest;
};

sql *sql_new(arena *a, const sql *parent)
{
    sql *q = ARENA_NEW(a, sql, 1);
    *q = (sql){.a = a, .parent = parent};
    return q;
}

static void add_quoted(buffer *out, const char *text, char quote)
{
    buffer_add(out, &quote, 1);
    for (; *text; text++) {
        if (*text == quote)
            buffer_add(out, text, 1);
        buffer_add(out, text, 1);
    }
    buffer_add(out, &quote, 1);
}

static const char *quoted(arena *a, const char *text, char quote)
{
    buffer out = {0};
    add_quoted(&out, text, quote);
    return buffer_finish(&out, a);
}

const char *sql_quote(arena *a, const char *identifier)
{
    return quoted(a, identifier, '"');
}

const char *sql_quote_table(arena *a, const char *schema, const char *table)
{
    return arena_printf(a, "%s.%s", sql_quote(a, schema), sql_quote(a, table));
}

/* Every session has standard_conforming_strings on, so a backslash is plain. */
const char *sql_quote_literal(arena *a, const char *value)
{
    return value ? quoted(a, value, '\'') : "NULL";
}

static binding *add_binding(sql *q, const char *name, binding_kind kind, const char *text)
{
    binding *b = ARENA_NEW(q->a, binding, 1);
    *b = (binding){.older = q->newest, .name = name, .kind = kind, .text = text};
    q->newest = b;
    return b;
}

void sql_bind_sql(sql *q, const char *name, const char *text)
{
    add_binding(q, name, BOUND_SQL, text);
}

void sql_bind_template(sql *q, const char *name, const char *template)
{
    add_binding(q, name, BOUND_TEMPLATE, template);
}

void sql_bind_name(sql *q, const char *name, const char *identifier)
{
    sql_bind_sql(q, name, sql_quote(q->a, identifier));
}

void sql_bind_table(sql *q, const char *name, const char *schema, const char *table)
{
    sql_bind_sql(q, name, sql_quote_table(q->a, schema, table));
}

void sql_bind_literal(sql *q, const char *name, const char *value)
{
    sql_bind_sql(q, name, sql_quote_literal(q->a, value));
}

void sql_bind_number(sql *q, const char *name, int64_t value)
{
    sql_bind_sql(q, name, text_number(q->a, value));
}

void sql_bind_list(sql *q, const char *name, names identifiers, names expressions)
{
    binding *b = add_binding(q, name, BOUND_LIST, "");
    b->identifiers = identifiers;
    b->expressions = expressions;
}

static const binding *find(const sql *q, span name)
{
    for (; q; q = q->parent)
        for (const binding *b = q->newest; b; b = b->older)
            if (strncmp(b->name, name.data, name.length) == 0 && b->name[name.length] == '\0')
                return b;
    return NULL;
}

static void add_list(buffer *out, const binding *list, char joiner, span pattern)
{
    for (size_t i = 0; i < list->identifiers.count; i++) {
        if (i > 0 || joiner == ',')
            buffer_add_text(out, joiner == '&' ? " AND " : ", ");
        for (const char *p = pattern.data; p < pattern.data + pattern.length; p++) {
            if (*p == '%')
                add_quoted(out, list->identifiers.items[i], '"');
            else if (*p == '@' && i < list->expressions.count)
                buffer_add_text(out, list->expressions.items[i]);
            else if (*p == '#')
                buffer_printf(out, "%zu", i + 1);
            else
                buffer_add(out, p, 1);
        }
    }
}

/* Templates nest only as deep as the constants in the source do. */
// NOLINTNEXTLINE(misc-no-recursion)
static bool expand(const sql *q, const char *at, buffer *out, dv_error *err)
{
    for (const char *open = NULL; (open = strchr(at, '{'));) {
        const char joiner = open[1];
        const char *start = open + 1 + (joiner == ',' || joiner == '&');
        const char *close = strchr(start, '}');
        if (!close || !islower((unsigned char)*start)) {
            buffer_add(out, at, (size_t)(start - at));
            at = start;
            continue;
        }
        buffer_add(out, at, (size_t)(open - at));
        at = close + 1;
        const span name = {start, strcspn(start, ":}")};
        const char *end = start + name.length;
        const binding *b = find(q, name);
        if (!b || !b->text)
            return error_set(err, DV_FAILED, "SQL placeholder \"%.*s\" is unbound",
                             (int)name.length, name.data);
        if (b->kind == BOUND_LIST)
            add_list(out, b, joiner,
                     end < close ? (span){end + 1, (size_t)(close - end - 1)} : (span){"%", 1});
        else if (b->kind == BOUND_SQL)
            buffer_add_text(out, b->text);
        else if (!expand(q, b->text, out, err))
            return false;
    }
    buffer_add_text(out, at);
    return true;
}

const char *sql_render(const sql *q, const char *template, dv_error *err)
{
    buffer out = {0};
    const bool ok = expand(q, template, &out, err);
    const char *text = buffer_finish(&out, q->a);
    return ok ? text : NULL;
}

const db_rows *sql_query(db *conn, const sql *q, const char *template, db_args args, dv_error *err)
{
    const char *text = sql_render(q, template, err);
    return text ? db_query(conn, q->a, text, args, err) : NULL;
}

bool sql_run(db *conn, const sql *q, const char *template, db_args args, dv_error *err)
{
    return sql_query(conn, q, template, args, err) != NULL;
}

bool sql_defer(db *conn, const sql *q, const char *template, db_args args, dv_error *err)
{
    const char *text = sql_render(q, template, err);
    if (!text)
        return false;
    return db_defer(conn, text, args, err);
}

void sql_ask_ahead(db *conn, const sql *q, const char *template, db_args args)
{
    dv_error ignored = {0}; /* the query itself will report it */
    const char *text = sql_render(q, template, &ignored);
    if (text)
        db_ask_ahead(conn, text, args);
}
