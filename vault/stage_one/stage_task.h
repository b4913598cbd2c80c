/* Stage one of a batch as the ledger sees it: what it is staged against, and what it leaves. */
#ifndef DV_VAULT_STAGE_ONE_STAGE_TASK_H
#define DV_VAULT_STAGE_ONE_STAGE_TASK_H

#include "common/thread/thread_pool.h"
#include "vault/stage_one/erased_delivery.h"
#include "vault/stage_one/stage_catalog.h"

typedef struct {
    arena *a;   /* the caller's */
    arena *own; /* of the thread that stages */
    batch *batch;
    stage_request request;
    const erasures *erasures;
    erased_delivery erased;
    bool is_trial; /* of a command that changes nothing */
    stage_result result;
    instant load_dts; /* that the table was published with, or NO_INSTANT */
    bool ok;
    dv_error err;
    atomic_bool cancel;
    bool is_started;
    async_call call;
} stage_task;

/* The columns that the batch must have if it follows `before`, which may be NULL. */
bool stage_task_required(const warehouse *w, arena *a, const batch *b, const batch *before,
                         names *out, dv_error *err);

/* Prepares to stage the batch's files, delivered or archived. Release it with stage_task_free. */
stage_task *stage_task_new(const warehouse *w, arena *a, batch *b, const batch *before,
                           dv_error *err);

/* Asks ahead for that, for a new batch. The warehouse must exist. */
void stage_task_ask_ahead(const warehouse *w, arena *a, const char *source_name, instant date);

/* On Citus, leaves the table undistributed. Distributing it could wait for a lock that the caller's
 * own transaction holds. */
void stage_task_keep_on_coordinator(stage_task *s);

/* Starts to stage on another thread. Without it, stage_task_wait does the work itself. */
void stage_task_start(stage_task *s);
bool stage_task_wait(stage_task *s, dv_error *err);

/* Inside a transaction, after a successful wait: gives the batch its counts, its settings and its
 * id, and records it with its rejects and any new columns. */
bool stage_task_save(const warehouse *w, stage_task *s, dv_error *err);

/* A load_dts later than every other, with room behind it for the batch's events. */
instant stage_task_next_load_dts(const warehouse *w, const batch *b, dv_error *err);

/* stage_task_save, and the record of its table with such a load_dts. */
bool stage_task_record(const warehouse *w, stage_task *s, instant *load_dts, dv_error *err);

/* After a successful wait: the table lacks rows that users would expect; see passing_batch.h. */
bool stage_task_is_hidden(const stage_task *s);

/* stage_task_record in a transaction of its own, which also shows the table in stage.<source>, and
 * remembers the files. Of a hidden table only the batch is saved. `replaced`, if not NULL, is the
 * batch whose place it takes. */
bool stage_task_publish(const warehouse *w, stage_task *s, batch *replaced, dv_error *err);

/* Inside a transaction: sets a batch aside for good, by EVENT_SKIP or EVENT_REPLACE. */
bool stage_task_retire(const warehouse *w, arena *a, batch *b, batch_event end, dv_error *err);

/* The same in a transaction of its own. */
bool stage_task_commit_retire(const warehouse *w, arena *a, batch *b, batch_event end,
                              dv_error *err);

/* Once the batch's files are archived: from now on they are read from there. */
void stage_task_use_archive(batch *b);

/* Inside a transaction, when a source's order has changed: its undone batches will not get their
 * old load_dts back. */
bool stage_task_reset_load_dts(const warehouse *w, arena *a, const char *source_name,
                               dv_error *err);

/* Stops the thread if it runs. A table that was not recorded is left to stage_cleanup_prune. */
void stage_task_free(stage_task *s);

/* Drops that table at once, on a spare connection, if it can. No transaction may hold it. */
void stage_task_drop_table(const warehouse *w, const stage_task *s);

#endif
