/* What a target's diff has found, for the guards and for apply. diff.h explains the method. */
#ifndef DV_VAULT_DIFF_DIFF_RESULT_H
#define DV_VAULT_DIFF_DIFF_RESULT_H

#include "vault/load/relation.h"

/* Each relation's placeholder is the name of its field. */
typedef struct {
    /* The staged rows in the target's terms:
     *   _hk     the hash key
     *   _hd     the hashdiff; NULL for a delete
     *   _order  the value of order_by, or 0
     *   _line   the row's place in the batch, as for task_place
     * and then the `values`. */
    const relation *all_keyed;
    /* Those of them that count, which are all unless the spec has a filter. */
    const relation *keyed;
    /* One of those for each key, or with order_by for each event. A set of rows has its number of
     * rows, _size, in place of the values. */
    const relation *delivered;
    /* _hk and _hd of each stored key; _hd is NULL for a deleted one. */
    const relation *current;
    /* _hk and _spelled, an array of the key's parts, as stored from this source. May be NULL. */
    const relation *spellings;
    /* _hk of the rejected rows. NULL unless there are any, and keys can be deleted. */
    const relation *rejected_keys;
    /* The delivered rows that differ from what came before them, with
     *   _before  the _hd before; NULL if the key was not there
     *   _step    0, 1, ... within the key
     *   _again   true for an old event that brings a deleted key back
     * and a row of only _hk, _before and _step for each key that a full extract lacks. */
    const relation *changes;
    /* The scratch table behind `changes`, without _step. With order_by it also has the new events
     * that change nothing, and _edge, which is true for a key's first and last. NULL if
     * `is_direct`. */
    const relation *found;
    names values; /* the names of the value columns */

    int64_t count;    /* rows in `found`; if `is_direct`, at least those in `changes` */
    bool is_direct;   /* the target is empty, so `changes` selects straight from the staged rows */
    bool is_historic; /* as in the spec */
    size_t key;       /* as in the spec */
    int64_t absent;   /* keys deleted because a full extract lacks them */
    names rejections; /* scratch tables (_line, reason) of rows that the target cannot take */
    bool is_unsure;   /* a rejected row's key is only a guess, and is no live key */

    const void *own; /* what else this kind of target's diff hands to its apply */
} diff_result;

#endif
