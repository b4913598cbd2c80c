/* An open warehouse: its connections, its names for SQL templates, the locks between dvload
 * processes, and the observer that is told of progress. warehouse_open.h makes one. */
#ifndef DV_COMMON_LEDGER_WAREHOUSE_H
#define DV_COMMON_LEDGER_WAREHOUSE_H

#include "common/db/meter.h"
#include "common/db/pool.h"
#include "common/db/sql.h"
#include "common/ledger/batch.h"
#include "common/model/model.h"

/* The longest that a statement waits for a lock, unless another dvload has it. */
#define WAREHOUSE_LOCK_TIMEOUT "'10min'"

/* What one batch did to one target, in keys or, with order_by, in events. */
typedef struct {
    const target *target;
    int64_t inserted;
    int64_t updated; /* for a dimension: type 2 */
    int64_t deleted;
    int64_t overwritten; /* type 1 */
    int64_t inferred;    /* members that a fact's lookups added */
    int64_t written;     /* rows that carry the batch's id */
} target_change;

typedef struct {
    target_change *items;
    size_t count;
} target_changes;

/* Is called on the thread that runs the command. Arguments last for the call only, and any
 * function may be NULL. Embed it in a struct of your own. */
typedef struct observer observer;
struct observer {
    /* A step starts, named as in step_cost. The batch is NULL for waiting on a lock. */
    void (*step)(observer *self, const batch *b, const char *name, const char *table);
    /* A batch has reached, or still has, the status that it shows. */
    void (*settled)(observer *self, const batch *b, target_changes changes, double seconds);
    /* Something that the user should know: a sentence or two. */
    void (*note)(observer *self, const char *text);
    progress *progress; /* of the batch that is being read; may be NULL */
};

typedef struct {
    arena *a;
    const model *model;
    const char *url;
    observer *observer;
    db *conn;
    pool *connections;
    /* Binds {ledger} to its quoted schema, {ghost} to the all-zero key, {hash_size} to its length,
     * and {ghost_dts} and {open_end} to the first and last of times. */
    const sql *names;
    /* Targets that a schema review passes over: see vault/run/stopped_sources.h. */
    names stopped_targets;
    const struct erasures *erasures; /* see erasures_read */
    bool exists;                     /* it has a ledger */
    int64_t run_id; /* of dvload.runs, once a command that changes the warehouse has begun */
} warehouse;

/* The value for `names`. */
const sql *warehouse_names(arena *a, const model *m);

/* Tells the model in which schemas the targets' tables are. Opening does that too. */
bool warehouse_locate_targets(const warehouse *w, dv_error *err);
void warehouse_ask_for_targets(const warehouse *w); /* ahead of that */

/* The same connections under another model. It is neither closed nor reconnected. */
warehouse *warehouse_with_model(const warehouse *w, arena *a, const model *m);

/* Renders a template with the warehouse's names, and sends it on the main connection. */
const db_rows *warehouse_query(const warehouse *w, arena *a, const char *template, db_args args,
                               dv_error *err);
bool warehouse_run(const warehouse *w, const char *template, db_args args, dv_error *err);

/* The same for db_defer and db_ask_ahead. */
bool warehouse_defer(const warehouse *w, const char *template, db_args args, dv_error *err);
void warehouse_ask_ahead(const warehouse *w, const char *template, db_args args);

/* Runs statements that are only an optimisation, and says in `*done` whether they worked. They
 * take effect together or not at all, and give up rather than wait for a lock. */
bool warehouse_try(const warehouse *w, const char *statements, bool *done, dv_error *err);

/* Session locks. Take the loading lock before those of sources. Each call waits for other
 * dvload processes for as long as it takes. */
bool warehouse_lock_sources(const warehouse *w, names sources, dv_error *err);
bool warehouse_lock_loading(const warehouse *w, dv_error *err);
bool warehouse_unlock_loading(const warehouse *w, dv_error *err);
bool warehouse_lock_everything(const warehouse *w, dv_error *err);
bool warehouse_unlock_everything(const warehouse *w, dv_error *err);

/* Until the transaction ends, no other process changes the ledger's shape or the journal. */
bool warehouse_lock_ledger(const warehouse *w, dv_error *err);

void warehouse_step(const warehouse *w, const batch *b, const char *name, const char *table);
void warehouse_settled(const warehouse *w, const batch *b, target_changes changes, double seconds);
void warehouse_note(const warehouse *w, const char *text);

#endif
