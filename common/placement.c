#include "common/placement.h"

bool placement_spread(db *conn, arena *a, const model *m, const char *table, const char *column,
                      dv_error *err)
{
    if (!m->distributed)
        return true;
    if (!column)
        return db_query(conn, a, "SELECT create_reference_table($1)", DB_ARGS(table), err);
    return db_query(conn, a, "SELECT create_distributed_table($1, $2)", DB_ARGS(table, column),
                    err);
}

bool placement_create_views(db *conn, arena *a, const model *m, const char *statements,
                            dv_error *err)
{
    return statements &&
           db_run(conn,
                  m->distributed ? arena_printf(a,
                                                "SET LOCAL citus.enable_ddl_propagation = off; %s;"
                                                "SET LOCAL citus.enable_ddl_propagation = on",
                                                statements)
                                 : statements,
                  err);
}

bool placement_allow_mixed_joins(db *conn, const model *m, dv_error *err)
{
    return !m->distributed ||
           db_run(conn, "SET LOCAL citus.multi_shard_modify_mode = sequential", err);
}

const char *placement_stage_column(const source *s)
{
    for (size_t i = 0; i < s->key_count; i++)
        if (s->keys[i].owner)
            return s->keys[i].name;
    return "line_number";
}
