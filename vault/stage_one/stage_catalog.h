/* The staged batches' tables, and stage.<source>, which shows a source's together: their parent by
 * inheritance, or on Citus, which has no inheritance, a view. */
#ifndef DV_VAULT_STAGE_ONE_STAGE_CATALOG_H
#define DV_VAULT_STAGE_ONE_STAGE_CATALOG_H

#include "common/ledger/ledger.h"
#include "stage/stage.h"

typedef struct {
    const char *table; /* quoted and qualified */
    instant load_dts;
    const char *base_state;
    const key_summary *census;
    const changed_rows *cut;
    bool cut_is_last; /* its rows probably lie at the end of the table */
} staged_batch;

/* A name for the next table of this source. */
const char *stage_catalog_new_name(arena *a, const source *s);

/* Inside a transaction: records the table as the batch's, in place of any before it. */
bool stage_catalog_record(const warehouse *w, arena *a, const batch *b,
                          const stage_request *request, const stage_result *result,
                          instant load_dts, dv_error *err);

/* Inside a transaction: shows the recorded table in stage.<source>, with this load_dts. */
bool stage_catalog_show(const warehouse *w, arena *a, const batch *b, instant load_dts,
                        dv_error *err);

/* Outside a transaction: the same for a batch that a replay has loaded and kept in the stage. */
bool stage_catalog_show_replayed(const warehouse *w, arena *a, const batch *b, dv_error *err);

/* What stage one has just left, without a load_dts. It borrows from both. */
staged_batch stage_catalog_of(arena *a, const stage_request *request, const stage_result *result);

/* `*out` is NULL unless the batch has a table with all its rows, staged under today's settings.
 * Rows that are `fresh`, copied since we connected, need no counting on one node: a crash would
 * have ended the connection. */
bool stage_catalog_find(const warehouse *w, arena *a, const batch *b, bool fresh,
                        const staged_batch **out, dv_error *err);

typedef struct {
    const char *table; /* quoted and qualified */
    instant load_dts;
    instant extract_dts;
    int64_t batch_id;
} staged_part;

/* SQL for the rows of these tables, with all their columns; and for no rows, with only the columns
 * that they all have. */
bool stage_catalog_select(const warehouse *w, arena *a, const char *source_name,
                          const staged_part *parts, size_t count, const char **rows,
                          const char **no_rows, dv_error *err);

/* For work that will be rolled back. Spare connections fill stage tables, so their schema must be
 * committed: if `*made`, return it after the rollback. */
bool stage_catalog_borrow_schema(const warehouse *w, arena *a, bool *made, dv_error *err);
void stage_catalog_return_schema(const warehouse *w, arena *a);

/* Drops the source's tables that belong to no batch, or to one that no longer needs its table, as
 * far as no reader holds them. Call it outside a transaction, under the source's lock. `spare`, if
 * not NULL, names one that is being filled. */
bool stage_catalog_prune(const warehouse *w, const source *s, const char *spare, dv_error *err);

/* Drops the scratch tables of a killed dvload. Call it under the lock for loading. */
bool stage_catalog_drop_scratch(const warehouse *w, dv_error *err);

/* Outside a transaction, before a move to a cluster. */
bool stage_catalog_drop_all(const warehouse *w, arena *a, dv_error *err);

#endif
