/* Keeps the warehouse's tables in step with the model, and never at the cost of stored history. */
#ifndef DV_VAULT_DDL_SCHEMA_H
#define DV_VAULT_DDL_SCHEMA_H

#include "vault/ddl/schema_review.h"

/* DV_USAGE if the model needs the name of a table, view or schema that is somebody else's. Without
 * a ledger, call it under the lock for loading. */
bool schema_check_names(const warehouse *w, arena *a, dv_error *err);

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

/* Whether the target has views on a reshaped table, and the quoted names of all such views. */
bool schema_loses_views(const model *m, const schema_review *review, const target *t);
names schema_lost_views(arena *a, const model *m, const schema_review *review);

/* The quoted auxiliary tables that a target in conflict has now, but for its retired surrogate
 * keys. */
typedef struct {
    names fit; /* they need only be emptied */
    names unfit;
} auxiliary_tables;

bool schema_auxiliary_tables(const warehouse *w, arena *a, const target_review *r,
                             auxiliary_tables *out, dv_error *err);

#endif
