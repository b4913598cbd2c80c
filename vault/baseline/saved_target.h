/* How a target's tables go into a baseline and come back: each kind says so through
 * target_ops.list_saved, and baseline_save.c and baseline_restore.c carry it out.
 *
 * A hash is left out, and the values that it is made from are saved in its place:
 *
 *   sat_customer   hk_customer  load_dts  hashdiff  name       from the table
 *   saved          customer.id  load_dts            name       with the hub's key
 *   restored       hash(id)     load_dts  hash(name) name */
#ifndef DV_VAULT_BASELINE_SAVED_TARGET_H
#define DV_VAULT_BASELINE_SAVED_TARGET_H

#include "vault/baseline/baseline.h"
#include "vault/ddl/table.h"

typedef struct {
    const char *name;   /* in the baseline */
    const char *value;  /* SQL for it, over the part's `from` */
    const char *column; /* that it is restored to; NULL if it only goes into hashes */
    /* Whose column it is, and so which type it has. `source` is NULL for one of dvload's own. */
    const source *source;
    const char *source_column;
    value_type type;
    bool is_hub_key;    /* it is stored as text, whatever its type */
    bool has_two_types; /* the hub's sources disagree, and `type` is text */
} saved_column;

typedef struct {
    const char *column; /* that it is restored to */
    const char *stored; /* SQL for the hash key that the row has now; NULL if it has none */
    names parts;        /* saved columns */
    const bool *exact;
} saved_hash_key;

typedef struct {
    const char *column;
    size_t payload; /* of the target; NOT_FOUND if it is always the ghost key */
    /* NULL, or a saved column with a batch that had the hashed columns. Else it is the row's. */
    const char *hashed_by;
    const char *absent_if; /* NULL, or a boolean column that says that the row has no values */
    bool absent_is_null;   /* the hashdiff of such a row; else it is the ghost key */
} saved_hashdiff;

typedef struct {
    const char *name;
    const table *table;
    sql *q;           /* binds {table}, {hk} and {pruned}, and all that the templates below need */
    const char *from; /* a template for FROM and WHERE */
    saved_column *columns;
    size_t column_count;
    baseline_key *keys;
    size_t key_count;
    saved_hash_key *hash_keys;
    size_t hash_key_count;
    saved_hashdiff hashdiffs[2];
    size_t hashdiff_count;
    /* NULL if the restored rows go straight into the table. Else they go into {restored}, and this
     * template takes them from there. */
    const char *insert;
} saved_part;

typedef struct saved_target {
    const warehouse *w;
    arena *a;
    const target *target;
    names payload;      /* the columns behind those that the table always has */
    const char *pruned; /* SQL for an array of the batches whose rows are saved */
    tables tables;
    saved_part parts[4]; /* the first is BASELINE_ROWS */
    size_t part_count;
    const char *merge; /* NULL, or a template that makes one of neighbouring equal versions */
} saved_target;

/* A derived target has no parts. */
saved_target *saved_target_new(const warehouse *w, arena *a, const target *t, names payload_columns,
                               batches pruned);

/* Its target, part, columns, types and keys. */
baseline_table saved_describe(const saved_target *t, const saved_part *p);

size_t saved_column_index(const saved_part *p, const char *name);

/* The rest is for the kinds of target. */

/* A part for the target's own table, with all its columns but the hashes. They are read from `s`.
 */
saved_part *saved_add_rows(saved_target *t);

/* An empty part for this auxiliary table; NULL if the target has none. */
saved_part *saved_add_auxiliary(saved_target *t, const char *suffix);

/* One of dvload's own columns. Without `value` it is the column `name` of `s`, and goes back there.
 */
saved_column *saved_add_column(saved_target *t, saved_part *p, const char *name, const char *value);

/* Its parts are those of this key of the feed's source, from number `first` on. */
void saved_add_hash_key(saved_target *t, saved_part *p, saved_hash_key hash_key, const feed *of,
                        size_t key, size_t first);

/* The event log's part with all but its key, or NULL. `from` must read {events} as `s`, and join a
 * row `p` that has the key and the target's hash key. `versions` is a template for the saved
 * versions in the table {own}, each with the log's _hk and _hd and a time that tells it from the
 * key's others. */
saved_part *saved_add_event_log(saved_target *t, const char *versions);

/* Once the part has its key: where there is no row `p`, the key is the one that the log has. */
void saved_end_event_log(saved_target *t, saved_part *p);

void saved_hub(saved_target *t);
void saved_link(saved_target *t);
void saved_satellite(saved_target *t);
void saved_dimension(saved_target *t);
void saved_fact(saved_target *t);

#endif
