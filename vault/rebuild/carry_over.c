#include "vault/rebuild/carry_over.h"

#include "common/db/sql_token.h"
#include "vault/rebuild/carry_over_catalog.h"

enum { STATEMENT_RELATION, STATEMENT_CREATES, STATEMENT_WHAT, STATEMENT_TEXT };

static const char VIEW_OPTIONS[] =
    "SELECT coalesce('WITH (' || string_agg(format('%I = %L', option_name, option_value), ', ')\n"
    "                || ')', '')\n"
    "  FROM pg_class, pg_options_to_table(reloptions) WHERE oid = to_regclass($1)";

static void refuse(arena *a, const db_rows *obstacles, dv_error *err)
{
    names all = {0};
    for (size_t i = 0; i < obstacles->count; i++)
        names_add(a, &all, db_text(obstacles, i, 0));
    error_set(err, DV_FAILED, "cannot make the tables anew whose columns the config changes");
    error_detail(err, "Nothing was changed. This cannot be carried over: %s.",
                 names_join(a, all, "; "));
    error_hint(err, "Remove it, give the command again, and then set it up anew.");
}

bool carry_over_read(const warehouse *w, arena *a, names relations, carried_objects *out,
                     dv_error *err)
{
    *out = (carried_objects){.asked = relations};
    const db_rows *obstacles = carry_catalog(w, a, CARRY_OBSTACLES, relations, err);
    if (!obstacles)
        return false;
    if (obstacles->count > 0) {
        refuse(a, obstacles, err);
        return false;
    }
    const db_rows *found = carry_catalog(w, a, CARRY_RELATIONS, relations, err);
    if (!found)
        return false;
    for (size_t i = 0; i < found->count; i++)
        *ARENA_PUSH(a, out->relations, out->count) = (carried_relation){
            .schema = db_text(found, i, 0),
            .quoted = sql_quote_table(a, db_text(found, i, 0), db_text(found, i, 1)),
            .is_view = db_boolean(found, i, 2)};
    out->spellings = carry_catalog(w, a, CARRY_SPELLINGS, relations, err);
    if (!out->spellings)
        return false;
    out->statements = carry_catalog(w, a, CARRY_STATEMENTS, relations, err);
    return out->statements != NULL;
}

names carry_over_names(arena *a, const carried_objects *c)
{
    names all = {0};
    for (size_t i = c->count; i-- > 0;)
        names_add(a, &all, c->relations[i].quoted);
    return all;
}

static names statement_texts(arena *a, const carried_objects *c)
{
    names texts = {0};
    for (size_t i = 0; i < c->statements->count; i++)
        names_add(a, &texts, db_text(c->statements, i, STATEMENT_TEXT));
    return texts;
}

bool carry_over_drop(const warehouse *w, arena *a, const carried_objects *c, dv_error *err)
{
    carried_objects now;
    if (!carry_over_read(w, a, c->asked, &now, err))
        return false;
    if (!names_equal(statement_texts(a, c), statement_texts(a, &now))) {
        error_set(err, DV_FAILED,
                  "what is set up on the old tables was altered meanwhile, so nothing was changed");
        return error_hint(err, "Give the command again.");
    }
    /* All that depends on them has just been found among what is carried over. */
    for (const carried_relation *r = c->relations; r < c->relations + c->count; r++)
        if (!db_run(w->conn,
                    arena_printf(a, "DROP %s IF EXISTS %s CASCADE", r->is_view ? "VIEW" : "TABLE",
                                 r->quoted),
                    err))
            return false;
    return true;
}

const char *carry_over_build_schema(arena *a, const model *m, const char *build_id,
                                    const char *schema)
{
    return arena_printf(a, "%s_rebuild_%.8s", m->ledger_schema,
                        text_digest(a, arena_printf(a, "%s %s", build_id, schema)));
}

/* NULL, or the successor of the relation whose name starts at the token, which then gets its end.
 * A function can have a view's name, and the server writes its parenthesis without a space. */
static const char *successor_at(arena *a, const model *m, const carried_objects *c,
                                const char *build_id, sql_token *t)
{
    const bool is_constant = strncmp(t->end, "::regclass", strlen("::regclass")) == 0;
    if (!is_constant && *t->end != '.')
        return NULL;
    const char *end = is_constant ? t->end : sql_token_next(t->end + 1).end;
    const size_t length = (size_t)(end - t->start);
    for (size_t i = 0; *end != '(' && i < c->spellings->count; i++) {
        const char *name = db_text(c->spellings, i, 0);
        const char *spelling = is_constant ? sql_quote_literal(a, name) : name;
        if (strlen(spelling) != length || memcmp(spelling, t->start, length) != 0)
            continue;
        t->end = end;
        const char *schema = carry_over_build_schema(a, m, build_id, db_text(c->spellings, i, 1));
        const char *successor = sql_quote_table(a, schema, db_text(c->spellings, i, 2));
        return is_constant ? sql_quote_literal(a, successor) : successor;
    }
    return NULL;
}

/* The text with each relation's successor in its place. Strings stay as they are. */
static const char *redirect(arena *a, const model *m, const carried_objects *c,
                            const char *build_id, const char *text)
{
    if (!build_id)
        return text;
    buffer out = {0};
    const char *copied = text;
    for (sql_token t = sql_token_next(text); t.end > t.start; t = sql_token_next(t.end)) {
        const char *successor = successor_at(a, m, c, build_id, &t);
        if (!successor)
            continue;
        buffer_add(&out, copied, (size_t)(t.start - copied));
        buffer_printf(&out, "%s", successor);
        copied = t.end;
    }
    buffer_printf(&out, "%s", copied);
    return buffer_finish(&out, a);
}

static bool explain_misfit(const char *what, dv_error *err)
{
    if (err->code != DV_FAILED)
        return false;
    error_context(err, "cannot carry over %s, so nothing was changed", what);
    return error_hint(err,
                      "It does not fit the tables that the config now gives. Remove it, give "
                      "the command again, and then set it up anew.");
}

bool carry_over_restore(const warehouse *w, arena *a, const carried_objects *c,
                        const char *build_id, dv_error *err)
{
    const db_rows *rows = c->statements;
    for (size_t i = 0; i < rows->count; i++) {
        const char *successor =
            redirect(a, w->model, c, build_id, db_text(rows, i, STATEMENT_RELATION));
        const db_rows *found = db_query(w->conn, a, "SELECT WHERE to_regclass($1) IS NOT NULL",
                                        DB_ARGS(successor), err);
        if (!found)
            return false;
        if (found->count == 0 && !db_boolean(rows, i, STATEMENT_CREATES))
            continue;
        if (!db_run(w->conn, redirect(a, w->model, c, build_id, db_text(rows, i, STATEMENT_TEXT)),
                    err))
            return explain_misfit(db_text(rows, i, STATEMENT_WHAT), err);
    }
    return true;
}

const char *carry_over_view_options(const warehouse *w, arena *a, const char *view, dv_error *err)
{
    const db_rows *rows = db_query(w->conn, a, VIEW_OPTIONS, DB_ARGS(view), err);
    return rows ? db_text(rows, 0, 0) : NULL;
}
