/* Why the last run could make no batch of a source, as when its fetch failed. A batch that fails
 * has its reason itself. */
#ifndef DV_VAULT_FAILURES_H
#define DV_VAULT_FAILURES_H

#include "common/warehouse.h"

bool failures_record(const warehouse *w, arena *a, const char *source_name, const dv_error *why,
                     dv_error *err);

/* Once a run has tried these sources: forgets what earlier runs recorded of them. */
bool failures_forget_earlier(const warehouse *w, arena *a, names sources, dv_error *err);

/* Rows of source and reason. */
const db_rows *failures_list(const warehouse *w, arena *a, dv_error *err);

#endif
