/* Renames tables, views, indexes and columns. They stay the same objects, so their rows and grants
 * stay, and users' views go on reading them. The statements are collected first, so that the locks
 * are held only while they run. The next review finds the comments outdated. */
#include "common/db/citus.h"
#include "common/ledger/locks.h"
#include "vault/rename/rename_step.h"
#include "vault/target/satellite_views.h"
#include "vault/target/target_ops.h"

/* Also those that no batch owns any more, which would otherwise never be dropped. */
static const char STAGE_TABLES[] =
    "SELECT relname FROM pg_class WHERE relnamespace = to_regnamespace(quote_ident($1))\n"
    "   AND relkind = 'r' AND starts_with(relname, $2)\n"
    "   AND substr(relname, length($2) + 1) ~ '^[0-9a-f]{16}$'";

/* An inherited column is renamed with its parent's. */
static const char COLUMNS[] =
    "SELECT attname, attinhcount = 0 FROM pg_attribute\n"
    " WHERE attrelid = to_regclass($1) AND attnum > 0 AND NOT attisdropped";

/* On a cluster the stage is a view, whose query would go to the workers with the old names. */
static const char DEFINE_AGAIN[] =
    "DECLARE statement text; BEGIN FOR statement IN\n"
    "    SELECT format('CREATE OR REPLACE VIEW %s %s AS %s', oid::regclass,\n"
    "                  'WITH (' || array_to_string(reloptions, ',') || ')', pg_get_viewdef(oid))\n"
    "      FROM pg_class WHERE oid = to_regclass({view}) AND relkind = 'v'\n"
    "LOOP EXECUTE statement; END LOOP; END";

typedef struct {
    const rename_step *step;
    arena *a;
    names relations; /* to be locked */
    names statements;
} script;

static void add(script *s, const char *quoted, const char *statement)
{
    names_add_new(s->a, &s->relations, quoted);
    names_add(s->a, &s->statements, statement);
}

static bool refuse_taken(const char *quoted, const char *old, const char *name, dv_error *err)
{
    error_set(err, DV_USAGE, "%s has a column \"%s\" already, so \"%s\" cannot get that name",
              quoted, name, old);
    error_detail(err, "Nothing was changed.");
    return error_hint(err, "Choose another name.");
}

/* The stage is a cache, so there a name that is taken is left to its owner. */
static bool add_columns(script *s, const char *quoted, name_changes changes, bool is_stage,
                        dv_error *err)
{
    arena *a = s->a;
    if (changes.from.count == 0)
        return true;
    const db_rows *rows = db_query(s->step->before->conn, a, COLUMNS, DB_ARGS(quoted), err);
    names present = {0};
    for (size_t i = 0; rows && i < rows->count; i++)
        names_add(a, &present, db_text(rows, i, 0));
    for (size_t i = 0; i < changes.from.count; i++) {
        const char *old = changes.from.items[i];
        const char *name = changes.to.items[i];
        const size_t at = names_find(present, old);
        if (at == NOT_FOUND || !db_boolean(rows, at, 1) || (is_stage && names_have(present, name)))
            continue;
        if (names_have(present, name))
            return refuse_taken(quoted, old, name, err);
        add(s, quoted,
            arena_printf(a, "ALTER TABLE %s RENAME %s TO %s", quoted, sql_quote(a, old),
                         sql_quote(a, name)));
    }
    return rows != NULL;
}

/* ALTER TABLE also renames a view. */
static void add_relation(script *s, const char *schema, const char *old, const char *name)
{
    const char *quoted = sql_quote_table(s->a, schema, old);
    if (!text_equal(old, name))
        add(s, quoted,
            arena_printf(s->a, "ALTER TABLE IF EXISTS %s RENAME TO %s", quoted,
                         sql_quote(s->a, name)));
}

static bool add_table(script *s, const char *schema, const char *old, const char *name,
                      name_changes columns, dv_error *err)
{
    arena *a = s->a;
    if (!add_columns(s, sql_quote_table(a, schema, old), columns, false, err))
        return false;
    add_relation(s, schema, old, name);
    table both[] = {{.name = old}, {.name = name}};
    for (size_t i = 0; i < COUNT_OF(both); i++)
        both[i].key = both[i].second_key = (names){&old, 1};
    const table_keys keys[] = {table_list_keys(a, &both[0]), table_list_keys(a, &both[1])};
    for (size_t i = 0; !text_equal(old, name) && i < keys[0].count; i++)
        names_add(a, &s->statements,
                  arena_printf(a, "ALTER INDEX IF EXISTS %s RENAME TO %s",
                               sql_quote_table(a, schema, keys[0].items[i].name),
                               sql_quote(a, keys[1].items[i].name)));
    return true;
}

static names auxiliary_suffixes(arena *a, const target *t)
{
    names suffixes = target_auxiliary_suffixes(a, t);
    if (target_ops_of(t)->has_surrogate_key)
        names_add(a, &suffixes, FORMER_KEYS_SUFFIX);
    return suffixes;
}

static bool add_views(script *s, const target *before, const target *after, dv_error *err)
{
    arena *a = s->a;
    if (!target_ops_of(before)->views)
        return true;
    const names from = satellite_business_key(a, s->step->after, before->parent).values.columns;
    const names to = satellite_business_key(a, s->step->after, after->parent).values.columns;
    name_changes columns = {0};
    rename_step_compare(a, &columns, before->hash_key, after->hash_key);
    for (size_t i = 0; i < from.count; i++)
        rename_step_compare(a, &columns, from.items[i], to.items[i]);
    const names suffixes = satellite_view_suffixes(a);
    for (size_t i = 0; i < suffixes.count; i++) {
        const char *old = arena_printf(a, "%s_%s", before->table, suffixes.items[i]);
        if (!add_columns(s, sql_quote_table(a, before->schema, old), columns, false, err))
            return false;
        add_relation(s, before->schema, old,
                     arena_printf(a, "%s_%s", after->table, suffixes.items[i]));
    }
    return true;
}

static bool add_target(script *s, size_t index, dv_error *err)
{
    arena *a = s->a;
    const target *before = &s->step->before->model->targets[index];
    const target *after = &s->step->after->targets[index];
    const name_changes columns = rename_step_columns(s->step, a, index);
    if (!add_views(s, before, after, err) ||
        !add_table(s, before->schema, before->table, after->table, columns, err))
        return false;
    const names suffixes = auxiliary_suffixes(a, before);
    for (size_t i = 0; i < suffixes.count; i++)
        if (!add_table(s, before->auxiliary_schema,
                       arena_printf(a, "%s_%s", before->table, suffixes.items[i]),
                       arena_printf(a, "%s_%s", after->table, suffixes.items[i]), columns, err))
            return false;
    return true;
}

/* A run without the renamed_from has made this empty target under the new name. */
static void add_drop(script *s, const target *t)
{
    arena *a = s->a;
    const names views = satellite_view_names(a, t);
    for (size_t i = 0; i < views.count; i++)
        add(s, views.items[i], arena_printf(a, "DROP VIEW IF EXISTS %s", views.items[i]));
    const names suffixes = auxiliary_suffixes(a, t);
    for (size_t i = 0; i <= suffixes.count; i++) {
        const char *quoted = i < suffixes.count
                                 ? table_auxiliary_name(a, s->step->after, t, suffixes.items[i])
                                 : sql_quote_table(a, t->schema, t->table);
        add(s, quoted, arena_printf(a, "DROP TABLE IF EXISTS %s", quoted));
    }
}

static bool add_stage(script *s, size_t index, dv_error *err)
{
    arena *a = s->a;
    const warehouse *w = s->step->before;
    const char *schema = w->model->stage_schema;
    const char *old = w->model->sources[index].name;
    const char *name = s->step->after->sources[index].name;
    const name_changes columns = rename_step_stage_columns(s->step, a, index);
    if (columns.from.count == 0 && text_equal(old, name))
        return true;
    const char *prefix = arena_printf(a, "_%s_", old);
    const db_rows *children = db_query(w->conn, a, STAGE_TABLES, DB_ARGS(schema, prefix), err);
    if (!children || !add_columns(s, sql_quote_table(a, schema, old), columns, true, err))
        return false;
    add_relation(s, schema, old, name);
    for (size_t i = 0; i < children->count; i++) {
        const char *child = db_text(children, i, 0);
        if (!add_columns(s, sql_quote_table(a, schema, child), columns, true, err))
            return false;
        add_relation(s, schema, child, arena_printf(a, "_%s_%s", name, child + strlen(prefix)));
    }
    if (citus_traits(w->model)->has_inheritance)
        return true;
    sql *q = sql_new(a, w->names);
    sql_bind_literal(q, "view", sql_quote_table(a, schema, name));
    const char *block = sql_render(q, DEFINE_AGAIN, err);
    if (block)
        names_add(a, &s->statements, arena_printf(a, "DO %s", sql_quote_literal(a, block)));
    return block != NULL;
}

bool rename_tables(const rename_step *step, arena *a, names stored, dv_error *err)
{
    const warehouse *w = step->before;
    const model *m = w->model;
    script s = {.step = step, .a = a};
    /* A satellite's views go before its parent. */
    for (size_t i = m->target_count; i-- > 0;) {
        const target *after = &step->after->targets[i];
        if (!text_equal(m->targets[i].table, after->table) &&
            names_have(stored, m->targets[i].table) && names_have(stored, after->table))
            add_drop(&s, after);
    }
    for (size_t i = 0; i < m->target_count; i++)
        if (names_have(stored, m->targets[i].table) && !add_target(&s, i, err))
            return false;
    for (size_t i = 0; i < m->source_count; i++)
        if (!add_stage(&s, i, err))
            return false;
    if (!locks_take(w, a, s.relations, err))
        return false;
    for (size_t i = 0; i < s.statements.count; i++)
        if (!db_run(w->conn, s.statements.items[i], err))
            return false;
    return true;
}
