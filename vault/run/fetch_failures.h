/* Why the last run could make no batch of a source, as when its fetch failed. A batch that fails
 * has its reason itself. */
#ifndef DV_VAULT_RUN_FETCH_FAILURES_H
#define DV_VAULT_RUN_FETCH_FAILURES_H

#include "common/ledger/warehouse.h"

bool fetch_failures_record(const warehouse *w, arena *a, const char *source_name,
                           const dv_error *why, dv_error *err);

/* Once a run has tried these sources: forgets what earlier runs recorded of them. */
bool fetch_failures_forget_earlier(const warehouse *w, arena *a, names sources, dv_error *err);

/* Rows of source and reason. */
const db_rows *fetch_failures_list(const warehouse *w, arena *a, dv_error *err);

#endif
