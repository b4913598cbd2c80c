/* Keeps the warehouse's tables in step with the model, and never at the cost of stored history. */
#ifndef DV_VAULT_DDL_SCHEMA_H
#define DV_VAULT_DDL_SCHEMA_H

#include "vault/ddl/table.h"

typedef enum {
    FIT_SAME,
    FIT_NEW,
    FIT_ADJUST,   /* it needs columns, inner tables or views */
    FIT_CONFLICT, /* its rows were made by another recipe */
} target_fit;

typedef struct {
    const target *target;
    target_fit fit;
    const char *why; /* of a conflict */
    names history;   /* of a conflict: the sources whose loaded batches are in the table */
    bool returns;    /* the last run's config lacked it */
    bool reshaped;   /* the conflict cannot be settled by emptying the table */
    names named;     /* the payload columns that the config names */
    tables tables;
    names recipe;
    const char *structure;
    const char *settings;
    names fed_by;
} target_review;

typedef struct {
    target_review *items; /* in the model's order */
    size_t count;
    bool settled; /* there is nothing to do */
    bool blocked; /* some conflict has history */
    const char
        *lost_sources;     /* NULL, or the sections that such history needs and the config lacks */
    bool to_distribute;    /* the warehouse is on one node, and the model says cluster */
    bool has_leavers;      /* the ledger still counts on targets that the model lacks */
    const char *functions; /* a digest of the installed hash functions */
} schema_review;

/* Changes nothing. */
bool schema_review_make(const warehouse *w, arena *a, schema_review *out, dv_error *err);

/* DV_USAGE if the model needs the name of a table, view or schema that is somebody else's. Without
 * a ledger, call it under the lock for loading. */
bool schema_check_names(const warehouse *w, arena *a, dv_error *err);

/* DV_USAGE, with the way to rebuild, if it is blocked. */
bool schema_allow(const schema_review *review, dv_error *err);

/* Inside a transaction, after schema_update_prepare: creates each target or, if it has no history,
 * remakes it, and replaces outdated views and comments. */
bool schema_sync(const warehouse *w, arena *a, const schema_review *review, dv_error *err);

/* The same with a fresh look, and only for the tables: a replay does the rest at its end, and a
 * preview never. `building` is `w`, or has some of its tables in another schema. */
bool schema_sync_tables(const warehouse *w, const warehouse *building, arena *a, dv_error *err);

/* The quoted views that carrying the review out replaces where they are. */
names schema_outdated_views(arena *a, const model *m, const schema_review *review);

/* Once those are locked and the tables are in place: writes the views and the comments. */
bool schema_finish(const warehouse *w, arena *a, const schema_review *review, dv_error *err);

/* The recipe's entries for those of the columns that are of type 1. */
names schema_type1_facts(arena *a, const target *t, names columns);

/* Whether the target has views on a reshaped table, and the quoted names of all such views. */
bool schema_loses_views(const model *m, const schema_review *review, const target *t);
names schema_lost_views(arena *a, const model *m, const schema_review *review);

/* The quoted inner tables that a target in conflict has now, but for its retired surrogate keys. */
typedef struct {
    names fit; /* they need only be emptied */
    names unfit;
} auxiliary_tables;

bool schema_auxiliary_tables(const warehouse *w, arena *a, const target_review *r,
                             auxiliary_tables *out, dv_error *err);

/* Sentences on targets that lack batches which are loaded. With `remember`, notes in the ledger
 * which lack none, so that they need no second look. */
bool schema_gaps(const warehouse *w, arena *a, bool remember, names *notes, dv_error *err);

#endif
