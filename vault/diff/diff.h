/* The diff that every fed target shares. It finds the staged rows that change the target, by
 * comparing each key's hashdiff with the one that the key has now.
 *
 *   current     delivered     changes (_before, _hd)
 *   A  h1       A  h1         none
 *   B  h2       B  h9         (h2, h9)    an update
 *   C  h3                     (h3, NULL)  a delete, if the extract is a full one
 *               D  h4         (NULL, h4)  an insert
 *
 * The steps are the relations of diff_result.h: the staged rows -> keyed -> delivered -> changes.
 * A rejected row may be the only sign of its key, so its key is never deleted as absent.
 *
 * With order_by a batch may have several events for a key. Each is compared with the one before it,
 * and the first with the stored state. The target's event log remembers how far each key has come:
 *
 *   event log    delivered     changes
 *   B  10:00     B  09:00 h1   none: it is old, and is rejected if the log says otherwise of 09:00
 *      (h2)      B  11:00 h2   none, but the log moves on
 *                B  12:00 h5   (h2, h5)    _step 0
 *                B  13:00 -    (h5, NULL)  _step 1, by delete_when */
#ifndef DV_VAULT_DIFF_DIFF_H
#define DV_VAULT_DIFF_DIFF_H

#include "vault/diff/row_values.h"

/* What a kind of target tells the diff. The relations are described in diff_result.h. */
typedef struct {
    const sql *q;         /* the bindings of the two templates below */
    size_t key;           /* of the source */
    const char *hashdiff; /* SQL over a staged row; NULL if a key's presence is all there is */
    value_list values;
    const char *current; /* a template for that relation */
    /* Keys come and go: order_by and delete_when apply, and so does absence from a full extract. */
    bool is_historic;
    bool has_sets; /* a key's rows together are its version; `current` also has _size */

    const relation *all_keyed; /* in place of the usual one, or NULL */
    bool repeats_keys;         /* that one may repeat a key that is unique in the staged rows */
    /* Gives the rows of the task's `all_keyed` that count. May be NULL. */
    const relation *(*filter)(const task *t, dv_error *err);

    /* For the check of case: a template for `spellings`, or NULL. In it {spelling} is the array of
     * the target's key columns. */
    const char *spellings;
    bool has_lower_case; /* in some staged key */
} diff_spec;

/* Fills in the task's `diff`. DV_BAD_INPUT if a guard on keys holds the batch. */
bool diff_rows(task *t, const diff_spec *spec, dv_error *err);

/* Counts `changes` into the task's change, unless the diff is direct. */
bool diff_count(task *t, dv_error *err);

/* After a diff of all rows: how many stored keys the batch lacks, though their deletes may wait.
 * -1 on failure. */
int64_t diff_count_absent(const task *t, dv_error *err);

/* Keeps the (_line, reason) that a query selects as rows to reject. */
bool diff_reject(task *t, query_spec select, dv_error *err);

/* New bindings for a statement that reads the diff's relations: the task's, {values},
 * and {logged_key}, which with order_by is the column _business_key. */
sql *diff_bindings(const task *t);

/* The suffix of the event log, the auxiliary table of a target whose source has order_by. It has
 * a row (_hk, _order, _hd) for each event that changed a key, and for a batch's first and last.
 *
 * A deleted key may be in no other table, and a baseline needs its values. So a delete also has
 * them as text in _business_key. So has every event of a target whose rows a full extract can
 * remove. */
#define EVENT_LOG_SUFFIX "trail"

bool diff_logs_every_key(const target *t);

/* With order_by: each row of `events`, with the _order of its key's newest logged event as _newest.
 */
const relation *diff_add_newest(const task *t, const char *name, const relation *events,
                                dv_error *err);

/* Both do nothing without order_by. */
void diff_shape_event_log(arena *a, const model *m, const target *t, tables *list);
bool diff_apply_event_log(task *t, dv_error *err);

#endif
