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

const char *placement_stage_column(const source *s)
{
    for (size_t i = 0; i < s->key_count; i++)
        if (s->keys[i].owner)
            return s->keys[i].name;
    return "line_number";
}
