/* One piece of work on the targets (a job: loading a batch, or undoing some), each target's share
 * of it (a task), and the ways in which a task sends SQL. */
#ifndef DV_VAULT_LOAD_TASK_H
#define DV_VAULT_LOAD_TASK_H

#include "common/model/layout.h"
#include "vault/ddl/table.h"
#include "vault/load/scratch_pool.h"
#include "vault/run/preview.h"

/* From this many rows on, a job uses spare connections, COPY and index builds. The tests' sanitised
 * build lowers it, so that small files take those ways too. */
#ifndef BULK_ROWS
#define BULK_ROWS 10000
#endif

typedef struct task task;

typedef struct {
    const warehouse *w;
    arena *a;
    /* For a batch it binds {batch_id}, {load_dts}, {extract_dts}, {source}, and {rows} to the
     * staged rows that count. */
    sql *q;
    const batch *batch; /* this and the next five are unset in an undo */
    const source *source;
    const layout *layout;
    const key_summary *census;
    const changed_rows *cut;
    int64_t row_count; /* of {rows} */
    bool has_rejects;
    bool deletes_wait;
    scratch_pool *replay_scratch; /* NULL unless the batch loads in a replay's transaction */
    /* Scratch tables are committed, so that spare connections can make and read them. */
    bool shared;
    preview_hooks *hooks;
    plan_mode plans;
    task *tasks; /* in the model's order */
    size_t task_count;
    const char *scratch_prefix;
    atomic_size_t scratch_count;
} job;

/* What the ledger and the catalog say of a target. */
typedef struct {
    int64_t written; /* rows ever; 0 means that it is empty */
    int64_t live;    /* keys that are not deleted */
    int64_t last_key;
    instant newest_fact;
    bool folded;
    bool unmatched;
    names columns;
} target_state;

struct task {
    job *job;
    const target *target;
    const feed *feed; /* NULL unless the batch's source feeds it */
    arena *a;
    db *conn;
    sql *q; /* binds {table} and {hk} to the target's table and hash key */
    const char *step;
    names stored; /* its payload columns */
    tables tables;
    bool is_private; /* this transaction has made the tables, so nobody else sees them */
    bool has_dropped_keys;
    names keyless;      /* those of the tables, quoted, whose indexes are still to be built */
    const char *spread; /* of its scratch tables */
    target_state state;
    bool state_changed;
    step_costs costs;

    /* What the diff found. */
    target_change change;
    int64_t changed; /* rows in {changes}; at most that many if `direct` */
    bool direct;     /* the target is empty, and {changes} only selects from {rows} */
    bool historic;   /* a full extract deletes the keys that it lacks, */
    size_t key;      /* which are this key of the source */
    int64_t absent;  /* keys deleted because a full extract lacks them */
    names refusals;  /* scratch tables (_line, reason) */
    bool unsure;     /* a refused row's key is only a guess, and is no live key */
    int64_t noted;   /* rows for an inner table */

    int64_t newly_seen; /* stored keys that the batch's source has for the first time */
};

/* Tasks for these targets, with their state. For an undo, `b` and `l` are NULL. */
job *job_new(const warehouse *w, arena *a, const batch *b, const layout *l, names targets,
             dv_error *err);

/* Drops the scratch tables that the transaction's end has not. */
void job_free(job *j);

task *job_task(const job *j, const target *t);

/* Stores the states that have changed. */
bool job_save_states(const job *j, dv_error *err);

/* Forgets what an earlier diff found. */
void task_reset(task *t);

/* `q` is the task's bindings, or a child of them. */
const db_rows *task_query(task *t, const sql *q, const char *template, dv_error *err);

/* Tells the job's hooks of a statement that has no plan. False for a NULL text. */
bool task_show(const task *t, const char *text, dv_error *err);

/* Keeps the rows of a SELECT in a scratch table, spread by that column, and binds `name` to it
 * in `q`. Gives their number, or -1. */
int64_t task_scratch(task *t, sql *q, const char *name, const char *select, const char *spread,
                     db_args args, dv_error *err);

/* Whether `rows` keys are better looked up one by one than by a scan of the target. */
bool task_probes(const task *t, int64_t rows);

/* Binds {narrow} to a condition on `column` that, for few keys, makes the target's index find those
 * that the template `keys` selects. It only speeds a join up, and is no filter to rely on. */
void task_bind_narrow(const task *t, sql *q, const char *column, const char *keys, int64_t rows);

/* "line 3 of "a.csv"" for a _line, which is the part times 2^40 plus the line number. */
#define TASK_LINE "((_part::bigint << 40) + line_number)"
const char *task_place(const task *t, int64_t line);

#endif
