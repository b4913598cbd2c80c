/* The checks on rows that several kinds of target share: pointers and the ghost row. */
#include "common/db/citus.h"
#include "vault/target/mart.h"
#include "vault/target/target_ops.h"
#include "vault/verify/audit.h"

static const char ORPHANS[] =
    "SELECT {pointer} || ' ' || s.{first}::text FROM {table} s\n"
    " WHERE NOT EXISTS (SELECT FROM {other} o WHERE {&pairs:s.% = o.@})";

/* On a cluster, for tables that are not distributed alike. */
static const char FAR_ORPHANS[] =
    "SELECT {pointer} || ' ' || {first}::text\n"
    "  FROM (SELECT DISTINCT {pairs} FROM {table} EXCEPT SELECT {pairs:@} FROM {other}) s";

static const audit_rule GHOST_ROW = {
    "ghosts", "the ghost row is missing",
    "SELECT 'batch 0' FROM {table} WHERE {hk} = {ghost} AND batch_id = 0 HAVING count(*) = 0"};

bool audit_pointers(const audit *u, names columns, const target *other, names other_columns,
                    dv_error *err)
{
    names quoted = {0};
    for (size_t i = 0; i < other_columns.count; i++)
        names_add(u->a, &quoted, sql_quote(u->a, other_columns.items[i]));
    const bool is_far = !citus_traits(u->w->model)->joins_any_columns &&
                        !target_ops_of(other)->has_surrogate_key &&
                        !text_equal(columns.items[0], u->target->hash_key);
    sql *q = sql_new(u->a, u->q);
    sql_bind_table(q, "other", other->schema, other->table);
    sql_bind_list(q, "pairs", columns, quoted);
    sql_bind_name(q, "first", columns.items[0]);
    sql_bind_literal(q, "pointer", columns.items[0]);
    const audit_rule rule = {"orphans",
                             arena_printf(u->a, "rows point at no row of %s", other->table),
                             is_far ? FAR_ORPHANS : ORPHANS};
    return audit_apply(u, q, rule, err);
}

bool audit_pointer(const audit *u, const char *column, const target *other, dv_error *err)
{
    const char *key = target_ops_of(other)->has_surrogate_key ? mart_key_column(u->a, other->name)
                                                              : other->hash_key;
    return audit_pointers(u, (names){&column, 1}, other, (names){&key, 1}, err);
}

bool audit_ghost_row(const audit *u, dv_error *err)
{
    return audit_apply(u, u->q, GHOST_ROW, err);
}
