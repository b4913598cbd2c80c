/* All that differs between one PostgreSQL server and a Citus cluster. On one server the functions
 * do nothing. Other modules never ask for Citus, but for the trait that they need. */
#ifndef DV_COMMON_DB_CITUS_H
#define DV_COMMON_DB_CITUS_H

#include "common/db/db.h"
#include "common/model/model.h"

typedef struct {
    bool has_temp_tables;   /* that can be joined to a target */
    bool has_inheritance;   /* so that stage.<source> can be the parent of its batches' tables */
    bool has_one_snapshot;  /* a transaction sees all tables as of one moment */
    bool joins_any_columns; /* otherwise a join is cheap only on the distribution columns */
    bool probes_indexes;    /* a join of few keys can look each of them up */
    bool sorts_in_place;    /* an ORDER BY moves no rows between servers */
    bool keeps_row_order;   /* a table has its rows in the order in which they were copied */
    bool works_in_parallel; /* by itself, so that spare connections would add nothing */
    bool builds_keys_fast;  /* it pays to drop a key and build it again */
    bool names_fields;      /* row_to_json of a subquery's row always has its columns' names */
    bool measures_any_plan; /* EXPLAIN ANALYZE takes every statement that can run */
    bool loses_rows_unseen; /* a crash can empty part of the stage and leave our connection up */
} server_traits;

const server_traits *citus_traits(const model *m);

/* DV_USAGE if the model asks for Citus, and the database lacks it. */
bool citus_check_extension(db *conn, arena *a, const model *m, dv_error *err);

/* Inside a transaction: allows joins that move rows between workers, of any size. */
bool citus_allow_any_join(db *conn, const model *m, dv_error *err);

/* The same model, for tables that are not to be distributed. */
const model *citus_on_coordinator(arena *a, const model *m);

/* Distributes a table by a column that is never NULL. Tables distributed by columns of one type are
 * co-located. Without a column, every node gets the whole table. `table` is quoted
 * and qualified. */
bool citus_distribute(db *conn, arena *a, const model *m, const char *table, const char *column,
                      dv_error *err);

/* After citus_distribute of a table with rows, in the same transaction: Citus has left the
 * coordinator a copy of them, which no statement would ever change. */
bool citus_drop_local_copy(db *conn, arena *a, const model *m, const char *table, dv_error *err);

/* `table` as it goes into a FROM clause, to be joined on any columns and with any table. A cluster
 * fetches it whole for that. */
const char *citus_whole(arena *a, const model *m, const char *table);

/* Outside a transaction: runs `before`, a table's name as a literal, and `after` on each server
 * that has rows of `table`. The name is the table's own, or that of a shard. */
bool citus_run_where_stored(db *conn, arena *a, const model *m, const char *table,
                            const char *before, const char *after, dv_error *err);

/* DV_FAILED if the coordinator has statistics of one of these tables from before it was
 * distributed. They quote its values, and ANALYZE no longer replaces them. */
bool citus_check_no_old_statistics(db *conn, arena *a, const model *m, names tables, dv_error *err);

/* On a new connection, once it has its settings: the workers get those that decide what a time
 * means and how long a statement may take, in place of their own and the role's. */
bool citus_share_settings(db *conn, const model *m, dv_error *err);

/* Early in a transaction: one connection to each worker, which still work at the same time. Citus
 * needs that to create a view, and to join a distributed table to one that every node has after
 * writing both. */
bool citus_use_one_connection(db *conn, const model *m, dv_error *err);

/* Outside a transaction. A worker that crashed during a commit shows that batch's rows only once
 * Citus has finished its prepared transaction, so this waits for that. */
bool citus_finish_commits(db *conn, const model *m, dv_error *err);

/* The column that a source's staged rows are distributed by: its first grain key, if it has one. */
const char *citus_stage_column(const source *s);

#endif
