/* The diff that every fed target shares: staged rows against each key's current hashdiff.
 *
 *   {rows} -> {keyed}: _hk, _hd, _order, _line and the values; _hd is NULL for a delete
 *          -> {delivered}: one row for each key, or with order_by for each event
 *          -> {changes}: those that differ from what came before, with _before (its _hd, NULL if
 *             the key was not there), _step (0, 1, ... within the key) and _again (an old event
 *             that brings a deleted key back); and a row with only _hk, _before and _step for each
 *             key that a full extract lacks. */
#ifndef DV_VAULT_LOAD_DIFF_H
#define DV_VAULT_LOAD_DIFF_H

#include "vault/load/bulk_insert.h"

/* Columns, each with the finished SQL that takes it from a staged row. */
typedef struct {
    names columns;
    names expressions;
} value_list;

typedef struct {
    size_t key;           /* of the source */
    const char *hashdiff; /* a template over {rows}; NULL if a key's presence is all there is */
    value_list values;    /* bound as {values} */
    const char *current;  /* a template for one row (_hk, _hd) of each stored key */
    /* Keys come and go: order_by and delete_when apply, and so does absence from a full extract. */
    bool historic;
    bool sets; /* a key's rows together are its version; `current` also has their number, _size */

    const char *keyed;  /* a template in place of the usual {keyed}, or NULL */
    bool repeats;       /* that template may repeat a key that the census found unique */
    const char *sifted; /* a template that drops rows from {keyed}, or NULL */

    /* The columns of `values` that spell the key, and a template for the stored (_hk, _spelled) of
     * this source, in which {spelled} is the array of those columns. NULL for no check of case. */
    names spelled;
    const char *spellings;
    bool folded; /* a staged key has a lower-case letter */
} diff_spec;

bool diff_rows(task *t, const diff_spec *spec, dv_error *err);

/* Counts {changes} into the task's change, unless it is `direct`. */
bool diff_count(task *t, dv_error *err);

/* After a diff without a cut: how many stored keys the batch lacks, though their deletes may wait.
 * -1 on failure. */
int64_t diff_count_absent(const task *t, dv_error *err);

/* With order_by: the inner table that remembers each key's events, and the insert into it. */
void diff_shape_event_log(arena *a, const model *m, const target *t, tables *list);
bool diff_apply_event_log(task *t, dv_error *err);

/* SQL for the time in _order, if the first column of order_by is a date or timestamp. */
const char *diff_order_time(const source *s);

/* Binds `name` to a LEFT JOIN of the template `relation`, as `alias`, on v._hk. */
void diff_bind_join(task *t, const char *name, const char *relation, const char *alias,
                    dv_error *err);

/* Keeps the (_line, reason) that a template selects as rows to refuse. */
bool diff_refuse(task *t, const sql *q, const char *select, dv_error *err);

void row_values_add(arena *a, value_list *list, const char *column, const char *expression);

/* These columns of the source, typed; those that the list has are passed over. */
void row_values_add_columns(const task *t, value_list *list, names columns);

/* SQL for a staged column, typed; and for a part of a key as it is stored, trimmed. */
const char *row_values_typed(arena *a, const source *s, const char *column);
const char *row_values_key_part(const task *t, size_t key, const char *column, bool as_text);

/* SQL for a staged hash key, which is the ghost key where the hash rules give none. */
const char *row_values_hash_key(const task *t, size_t key);

#endif
