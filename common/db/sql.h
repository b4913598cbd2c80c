/* SQL templates with named placeholders. The only module that quotes for SQL.
 *
 *   {name}            what the name is bound to; a list is joined with commas
 *   {list:s.% = @}    the pattern for each item: % is its name, @ its expression, # its number
 *   {,list}           as above, with a comma before every item, for lists that may be empty
 *   {&list:% = s.%}   as above, joined with AND
 *
 * Only templates are searched for placeholders, never what is bound, so users' text stays text.
 * Values travel as $1 parameters wherever PostgreSQL takes them. */
#ifndef DV_COMMON_DB_SQL_H
#define DV_COMMON_DB_SQL_H

#include "common/db/db.h"

/* A set of bindings. It lives in an arena and falls back on its parent, which may be NULL.
 * A later binding hides an earlier one of the same name. */
typedef struct sql sql;

sql *sql_new(arena *a, const sql *parent);

void sql_bind_name(sql *q, const char *name, const char *identifier);
void sql_bind_table(sql *q, const char *name, const char *schema, const char *table);
void sql_bind_literal(sql *q, const char *name, const char *value); /* NULL gives NULL */
void sql_bind_number(sql *q, const char *name, int64_t value);

/* `expressions` is empty, or has finished SQL for each identifier. */
void sql_bind_list(sql *q, const char *name, names identifiers, names expressions);

/* Finished SQL, such as what sql_render or sql_quote gave. */
void sql_bind_sql(sql *q, const char *name, const char *text);

/* Another template, filled in from the bindings of the statement that uses it. */
void sql_bind_template(sql *q, const char *name, const char *template);

/* The oid of the relation with this quoted and qualified name, or NULL. Unlike to_regclass, it
 * needs no privilege on the schema. */
#define SQL_FIND_RELATION(name)                                                                    \
    "(SELECT r.oid FROM pg_class r JOIN pg_namespace s ON s.oid = r.relnamespace\n"                \
    "  WHERE s.nspname = (parse_ident(" name                                                       \
    "))[1]::name\n"                                                                                \
    "    AND r.relname = (parse_ident(" name "))[2]::name)"

const char *sql_quote(arena *a, const char *identifier);
const char *sql_quote_table(arena *a, const char *schema, const char *table);
const char *sql_quote_literal(arena *a, const char *value);

/* NULL if a placeholder is unbound. */
const char *sql_render(const sql *q, const char *template, dv_error *err);

/* Render and send. The rows live in the arena of `q`. */
const db_rows *sql_query(db *conn, const sql *q, const char *template, db_args args, dv_error *err);
bool sql_run(db *conn, const sql *q, const char *template, db_args args, dv_error *err);

/* The same for db_defer and db_ask_ahead. */
bool sql_defer(db *conn, const sql *q, const char *template, db_args args, dv_error *err);
void sql_ask_ahead(db *conn, const sql *q, const char *template, db_args args);

#endif
