/* Named relations, from which the loader's statements are put together.
 *
 * A relation is a table or a SELECT. A statement lists those that it reads, and its template has a
 * placeholder of each one's name. The SELECTs go in front of it as CTEs:
 *
 *   delivered = relation_define(a, "delivered", QUERY(q, FIRST_OF_EACH, keyed), err);
 *   query_render(a, QUERY(q, "SELECT count(*) FROM {delivered}", delivered), err);
 *
 *   WITH keyed AS NOT MATERIALIZED (SELECT ...),
 *   delivered AS NOT MATERIALIZED (SELECT DISTINCT ON (_hk, _order) * FROM keyed ...)
 *   SELECT count(*) FROM delivered
 *
 * PostgreSQL and Citus plan such a CTE as a subquery, so a name costs nothing. Citus does that only
 * in a SELECT, so an UPDATE or DELETE should read nothing but tables. */
#ifndef DV_VAULT_LOAD_RELATION_H
#define DV_VAULT_LOAD_RELATION_H

#include "common/db/sql.h"

typedef struct {
    const char *name;      /* its placeholder */
    const char *reference; /* what stands in FROM: a quoted table, or the name of a CTE */
    names definitions;     /* the CTEs that it needs, each after those that it reads */
    int64_t rows;          /* of a scratch table, as it was made */
} relation;

/* A template with all that it is filled in from. It may start with a WITH of its own. */
typedef struct {
    const sql *q;
    const char *template;
    const relation *reads[4];
} query_spec;

#define QUERY(bindings, text, ...) ((query_spec){(bindings), (text), {__VA_ARGS__}})

/* For a template that reads no relation. */
#define PLAIN_QUERY(bindings, text) QUERY(bindings, text, NULL)

/* NULL if a placeholder is unbound. */
const char *query_render(arena *a, query_spec query, dv_error *err);

/* The CTEs of one statement need different names. NULL if a placeholder is unbound. */
const relation *relation_define(arena *a, const char *name, query_spec select, dv_error *err);

/* The same for the UNION ALL of several SELECTs, none of which has a WITH. */
const relation *relation_union(arena *a, const char *name, const query_spec *selects, size_t count,
                               dv_error *err);

const relation *relation_of_table(arena *a, const char *name, const char *quoted, int64_t rows);

/* The same rows under another placeholder. NULL gives NULL. */
const relation *relation_alias(arena *a, const char *name, const relation *r);

#endif
