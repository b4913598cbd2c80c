/* All that differs between the kinds of target, once the config is read. To add a kind, write one
 * file in this folder that fills in a target_ops, and give it a row in target_ops.c. Where another
 * module needs to tell kinds apart, add an operation or a trait here. */
#ifndef DV_VAULT_TARGET_TARGET_OPS_H
#define DV_VAULT_TARGET_TARGET_OPS_H

#include "vault/load/task.h"

struct audit;        /* vault/verify/audit.h */
struct saved_target; /* vault/baseline/saved_target.h */
struct states_query; /* vault/verify/states.h */

typedef struct {
    const char *section; /* its word in the config */

    /* The suffixes of the auxiliary tables that it has under any config, up to a NULL. One that
     * outlives a rebuild (TABLE_KEYS) is not listed. */
    const char *auxiliary_suffixes[3];

    bool is_derived;          /* from other targets, so no source feeds it */
    bool has_parent_key;      /* its hash key is its parent's, and not made from its own columns */
    bool has_text_key;        /* it stores its key's columns as text, whatever their types */
    bool has_surrogate_key;   /* others point at <name>_sk, and every node has the whole table */
    bool has_type1;           /* it has two payloads, one of which is overwritten in place */
    bool adds_versions;       /* each change is a new row, with its own load_dts and is_deleted */
    bool may_be_multi_active; /* the config may say so */
    bool groups_staged_rows;  /* its diff shrinks many rows to few keys */
    bool joins_dimensions;    /* when it loads */
    bool rejects_updates;     /* a stored key's values may not change */

    /* Lists its tables, its own first. `stored` are the payload columns. */
    void (*shape)(arena *a, const model *m, const target *t, names stored, tables *out);
    /* Creates or replaces its views over a table with these columns. May be NULL. */
    bool (*views)(const warehouse *w, arena *a, const target *t, names columns, dv_error *err);

    /* Fills in the task's `diff` and writes to no target, so it may run beside other diffs, on a
     * connection of its own. NULL for a derived target. */
    bool (*diff)(task *t, dv_error *err);
    /* Runs in the batch's transaction, after the targets before it in the model. */
    bool (*apply)(task *t, dv_error *err);

    /* An undo takes rows out of each table by its role. This runs before that, if the batches {ids}
     * of `q` changed the target. May be NULL. */
    bool (*before_undo)(const warehouse *w, arena *a, const sql *q, const target *t, dv_error *err);
    /* Of a derived target: works its rows out again from this extract date on. */
    bool (*rederive)(task *t, instant from, dv_error *err);

    /* For a change set: binds what it needs, and gives the template that states.h describes. NULL
     * for a derived target. */
    const char *(*states)(const struct states_query *s);

    /* For a baseline: lists what it saves, and how that is restored. NULL for a derived target. */
    void (*list_saved)(struct saved_target *t);

    /* For verify: checks its rows against each other and against the rows that they point at. */
    bool (*audit)(const struct audit *u, dv_error *err);
} target_ops;

/* Auxiliary tables: a hub's other spellings, and a driving key's history. In stored names and in
 * messages, a relationship is called a tie. */
#define SPELLINGS_SUFFIX "case"
#define RELATIONSHIPS_SUFFIX "ties"

extern const target_ops HUB, LINK, SATELLITE, DIMENSION, FACT, PIT, BRIDGE;

const target_ops *target_ops_of(const target *t);
tables target_tables(arena *a, const model *m, const target *t, names stored);
names target_auxiliary_suffixes(arena *a, const target *t);

/* The column in which a link has the hash key of a role, and a fact that of a lookup's member. */
const char *target_role_column(arena *a, const char *role);
const char *target_member_column(arena *a, const fact_lookup *lookup);

/* The sources whose batches the target is made from. */
names target_sources(arena *a, const target *t);

/* Whether one of its batches can change the target: through a feed, an inferred member, a fact's
 * pointers or a snapshot. */
bool target_is_touched(arena *a, const target *t, const source *s);

/* The effectivity satellites of a link, and the sources that feed them. */
typedef struct {
    const target **satellites;
    size_t count;
    names sources;
} effectivities;

effectivities target_effectivities(arena *a, const model *m, const target *link);

#endif
