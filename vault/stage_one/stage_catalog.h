/* The ledger's record of each batch's stage table (dvload.stages): its name, and what stage one
 * learnt of its rows. With it, another process can load the batch later. */
#ifndef DV_VAULT_STAGE_ONE_STAGE_CATALOG_H
#define DV_VAULT_STAGE_ONE_STAGE_CATALOG_H

#include "common/ledger/ledger.h"
#include "stage/stage.h"

typedef struct {
    const char *table; /* quoted and qualified */
    instant load_dts;
    const char *fingerprints_before;  /* the file that its rows were compared with, or NULL */
    const key_summary *key_summaries; /* one for each key of the source */
    const changed_rows *changed;      /* since that file; NULL if every row must be diffed */
    bool changed_are_last;            /* those rows probably lie at the end of the table */
} staged_batch;

/* A name for the next table of this source. */
const char *stage_catalog_new_name(arena *a, const source *s);

/* Inside a transaction: records the table as the batch's, in place of any before it. */
bool stage_catalog_record(const warehouse *w, arena *a, const batch *b,
                          const stage_request *request, const stage_result *result,
                          instant load_dts, dv_error *err);

bool stage_catalog_forget(const warehouse *w, arena *a, const batch *b, dv_error *err);

/* What stage one has just left, without a load_dts. It borrows from both. */
staged_batch stage_catalog_of(arena *a, const stage_request *request, const stage_result *result);

/* `*out` is NULL unless the batch has a table with all its rows, staged under today's settings.
 * Rows that are `fresh`, copied since we connected, need no counting on one node: a crash would
 * have ended the connection. */
bool stage_catalog_find(const warehouse *w, arena *a, const batch *b, bool fresh,
                        const staged_batch **out, dv_error *err);

/* Only the name of the batch's table, or NULL if it has none. The rows are not checked. */
bool stage_catalog_table_of(const warehouse *w, arena *a, const batch *b, const char **quoted,
                            dv_error *err);

/* For a batch that has a table. Returns the table's quoted name. */
const char *stage_catalog_set_load_dts(const warehouse *w, arena *a, const batch *b,
                                       instant load_dts, dv_error *err);

#endif
