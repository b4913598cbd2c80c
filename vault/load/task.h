/* One piece of work on the targets (a job: loading a batch, or undoing some), each target's share
 * of it (a task), and the ways in which a task sends SQL. job.h sets both up. */
#ifndef DV_VAULT_LOAD_TASK_H
#define DV_VAULT_LOAD_TASK_H

#include "common/model/layout.h"
#include "stage/stage_types.h"
#include "vault/ddl/table.h"
#include "vault/diff/diff_result.h"
#include "vault/load/preview_hooks.h"
#include "vault/load/scratch_pool.h"

/* From this many rows on, a job uses spare connections, COPY and index builds. The tests' sanitised
 * build lowers it, so that small files take those ways too. */
#ifndef BULK_ROWS
#define BULK_ROWS 10000
#endif

typedef struct task task;

typedef struct {
    const warehouse *w;
    arena *a;
    /* For a batch it binds {batch_id}, {load_dts}, {extract_dts}, {record_source}, {line}, and the
     * source's name as {source}. */
    sql *q;
    const batch *batch; /* this and the next six are unset in an undo */
    const source *source;
    const layout *layout;
    const key_summary *key_summaries; /* for each key of the source */
    const changed_rows *changed_rows; /* NULL if all staged rows are to be compared */
    const relation *rows;             /* {rows}: the staged rows that are still to be compared */
    int64_t row_count;                /* of those */
    bool precedes_import;             /* so some target of its source is passed over */
    bool has_rejects;
    bool deletes_wait;            /* a rejected row may hide any key, so none counts as absent */
    scratch_pool *replay_scratch; /* NULL unless the batch loads in a replay's transaction */
    /* Scratch tables are committed, so that spare connections can make and read them. */
    bool uses_spare_connections;
    preview_hooks *hooks;
    plan_mode plans;
    task *tasks; /* in the model's order */
    size_t task_count;
    const char *scratch_prefix;
    atomic_size_t scratch_count;
} job;

/* What the ledger and the catalog say of a target. */
typedef struct {
    int64_t written;     /* rows ever; 0 means that it is empty */
    int64_t live;        /* keys that are not deleted */
    int64_t last_key;    /* of a dimension: the highest surrogate key that it has given */
    instant newest_fact; /* of a fact: the latest time at which a row looks a dimension up */
    bool folded;         /* some key has had a lower-case letter, so two spellings may clash */
    bool unmatched;      /* of a fact: rows may point at the unknown member for want of their own */
    names columns;
} target_state;

struct task {
    job *job;
    const target *target;
    const feed *feed; /* NULL unless the batch's source feeds it */
    arena *a;
    db *conn;     /* the job's, or during a diff a spare one */
    const sql *q; /* binds {table} and {hk} to the target's table and hash key */
    const char *step;
    names stored; /* its payload columns */
    tables tables;
    bool is_private; /* this transaction has made the tables, so nobody else sees them */
    bool has_dropped_keys;
    names keyless; /* those of the tables, quoted, whose indexes are still to be built */
    const char *distribution_column; /* of its scratch tables: _hk, or NULL as for its own table */
    target_state state;
    bool state_changed;
    step_costs costs;

    diff_result diff;
    target_change change; /* for the ledger */
    bool has_newly_seen;  /* its apply has added to the table of first_seen.h */
};

/* The job's task for this target, or NULL. */
task *task_of(const job *j, const target *t);

const table *task_own_table(const task *t);

/* The target's auxiliary table with this suffix, or NULL. */
const table *task_auxiliary_table(const task *t, const char *suffix);

const db_rows *task_query(const task *t, query_spec query, dv_error *err);

/* Tells the job's hooks of a statement that has no plan. */
bool task_show(const task *t, const char *text, dv_error *err);

/* Keeps the rows of a SELECT in a scratch table. `distribution_column` is as for
 * citus_distribute. NULL on failure. */
const relation *task_scratch(const task *t, const char *name, query_spec select,
                             const char *distribution_column, db_args args, dv_error *err);

/* The same, distributed as the target is, for a SELECT that is known to give `rows` rows. The
 * statement is deferred. */
const relation *task_scratch_counted(const task *t, const char *name, query_spec select,
                                     db_args args, int64_t rows, dv_error *err);

/* Whether `rows` keys are better looked up one by one than by a scan of the target. */
bool task_probes(const task *t, int64_t rows);

/* The relation of each row of `keys` with `columns` of the row `c` of `stored` that has its _hk.
 * Those are NULL where there is none. It probes or scans, going by the size of the batch. */
const relation *task_lookup(const task *t, const char *name, const relation *keys,
                            const relation *stored, const char *columns, dv_error *err);

/* Binds {narrow} in `q`. For few `rows` it is `condition`, a template that reads `keys` and has the
 * form "column = ANY (ARRAY(SELECT ...))", which makes the planner use the index of t's table.
 * For many it is true. So it only speeds a join up, and is no filter to rely on. */
bool task_bind_narrow(const task *t, sql *q, const char *condition, const relation *keys,
                      int64_t rows, dv_error *err);

/* SQL for a staged row's _line, which is its part times 2^40 plus its line number. */
#define TASK_LINE "((_part::bigint << 40) + line_number)"

/* "line 3 of "a.csv"" for a _line. */
const char *task_place(const task *t, int64_t line);

#endif
