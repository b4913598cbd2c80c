/* With order_by, the event log must know how far each key has come. Otherwise an old event that is
 * sent again would count as a new one. */
#include "vault/diff/diff.h"
#include "vault/import/import_job.h"

static const char UNORDERED[] =
    "SELECT {example} FROM ({events}) r WHERE {event_digest} IS NOT NULL AND NOT ({has_order})";

static const char FALLING[] =
    "SELECT {example}\n"
    "  FROM (SELECT *, {order} < lag({order}) OVER (PARTITION BY {hk} ORDER BY {event_time}, {order})\n"
    "                  AS _falls\n"
    "          FROM {rows} r WHERE {has_order}) r WHERE _falls";

/* A delete that only repeats the order of the row before it is no event. */
static const char LOG[] =
    "INSERT INTO {event_log} (_hk, _order, _hd, batch_id)\n"
    "SELECT DISTINCT ON (_hk, _order) _hk, _order, _hd, {batch_id}\n"
    "  FROM (SELECT {event_key} AS _hk, {order} AS _order, {event_digest} AS _hd,\n"
    "               {event_time} AS _at, _day FROM ({events}) r WHERE {has_order}) e\n"
    " ORDER BY _hk, _order, _hd IS NULL, _at DESC";

/* A dimension has no row for a delete. It is the end of a version that no other follows at once. */
static const char LOG_DELETES[] =
    "INSERT INTO {event_log} (_hk, _order, _hd, batch_id)\n"
    "SELECT {hk}, {order}, NULL, {batch_id}\n"
    "  FROM (SELECT {hk}, _day, _end AS {time}{,tie_breakers}\n"
    "          FROM (SELECT *, valid_to::{time_type} AS _end, lead({time}) OVER w AS _next_event,\n"
    "                       lead(valid_from, 1, {open_end}) OVER w AS _next_from\n"
    "                  FROM {rows} WINDOW w AS (PARTITION BY {hk} ORDER BY valid_from)) v\n"
    "         WHERE valid_to < _next_from AND _end > {time}\n"
    "           AND (_next_event IS NULL OR _end < _next_event)) r";

/* row_values_order reads the columns under the names that the stage has for them. */
static sql *bind_order(const import_job *j, const sql *parent)
{
    arena *a = j->a;
    const source *s = j->source;
    names aliases = {0};
    names given = {0};
    for (size_t i = 0; i < s->order_columns.count; i++) {
        const char *column = sql_quote(a, s->order_columns.items[i]);
        names_add(a, &aliases,
                  arena_printf(a, "r.%s AS %s", column,
                               row_values_typed(a, s, s->order_columns.items[i])));
        names_add(a, &given, arena_printf(a, "%s IS NOT NULL", column));
    }
    sql *q = sql_new(a, parent);
    sql_bind_sql(q, "order",
                 arena_printf(a, "(SELECT %s FROM (SELECT %s) o)", row_values_order(a, s),
                              names_join(a, aliases, ", ")));
    sql_bind_sql(q, "has_order", names_join(a, given, " AND "));
    sql_bind_sql(q, "event_log", table_auxiliary_name(a, j->w->model, j->target, EVENT_LOG_SUFFIX));
    return q;
}

bool import_events_check(import_job *j, const sql *q, dv_error *err)
{
    static const char HINT[] =
        "Later files are compared by \"order_by\", so each version needs the "
        "value that the source gave it.";
    if (!j->source->order_by)
        return true;
    const sql *own = bind_order(j, q);
    const import_rule unordered = {"rows without a value for order_by", HINT};
    const import_rule falling = {"versions that are older by order_by than the one before", HINT};
    if (!import_faults_search(&j->faults, j->w->conn, own, unordered, UNORDERED, err))
        return false;
    return import_faults_search(&j->faults, j->w->conn, own, falling, FALLING, err);
}

bool import_events_write(const import_job *j, const sql *q, dv_error *err)
{
    const source *s = j->source;
    if (!s->order_by)
        return true;
    sql *own = bind_order(j, q);
    if (!sql_run(j->w->conn, own, LOG, DB_NO_ARGS, err))
        return false;
    if (j->target->kind != TARGET_DIMENSION || !row_values_order_time(s))
        return true;
    const names tie_breakers = {s->order_columns.items + 1, s->order_columns.count - 1};
    sql_bind_name(own, "time", s->order_by);
    sql_bind_sql(own, "time_type", value_sql_type(model_type(s, s->order_by)));
    sql_bind_list(own, "tie_breakers", tie_breakers, (names){0});
    return sql_run(j->w->conn, own, LOG_DELETES, DB_NO_ARGS, err);
}
