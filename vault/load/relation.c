#include "vault/load/relation.h"

static const char WITH[] = "WITH ";

/* Renders the template alone, and adds the CTEs that it needs to `definitions`. */
static const char *render_body(arena *a, query_spec query, names *definitions, dv_error *err)
{
    sql *q = sql_new(a, query.q);
    for (size_t i = 0; i < COUNT_OF(query.reads) && query.reads[i]; i++) {
        sql_bind_sql(q, query.reads[i]->name, query.reads[i]->reference);
        *definitions = names_union(a, *definitions, query.reads[i]->definitions);
    }
    return sql_render(q, query.template, err);
}

const char *query_render(arena *a, query_spec query, dv_error *err)
{
    names definitions = {0};
    const char *body = render_body(a, query, &definitions, err);
    if (!body || definitions.count == 0)
        return body;
    const char *ctes = names_join(a, definitions, ",\n");
    if (strncmp(body, WITH, strlen(WITH)) == 0)
        return arena_printf(a, "WITH %s,\n%s", ctes, body + strlen(WITH));
    return arena_printf(a, "WITH %s\n%s", ctes, body);
}

const relation *relation_union(arena *a, const char *name, const query_spec *selects, size_t count,
                               dv_error *err)
{
    relation *r = ARENA_NEW(a, relation, 1);
    *r = (relation){.name = name, .reference = name};
    names bodies = {0};
    for (size_t i = 0; i < count; i++) {
        const char *body = render_body(a, selects[i], &r->definitions, err);
        if (!body)
            return NULL;
        names_add(a, &bodies, body);
    }
    names_add(a, &r->definitions,
              arena_printf(a, "%s AS NOT MATERIALIZED (\n%s\n)", name,
                           names_join(a, bodies, "\nUNION ALL\n")));
    return r;
}

const relation *relation_define(arena *a, const char *name, query_spec select, dv_error *err)
{
    return relation_union(a, name, &select, 1, err);
}

const relation *relation_of_table(arena *a, const char *name, const char *quoted, int64_t rows)
{
    relation *r = ARENA_NEW(a, relation, 1);
    *r = (relation){.name = name, .reference = quoted, .rows = rows};
    return r;
}

const relation *relation_alias(arena *a, const char *name, const relation *r)
{
    if (!r)
        return NULL;
    relation *alias = ARENA_NEW(a, relation, 1);
    *alias = *r;
    alias->name = name;
    return alias;
}
