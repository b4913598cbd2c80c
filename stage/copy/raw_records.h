/* Finds records again by their lines, for the rows that stage two rejects. */
#ifndef DV_STAGE_COPY_RAW_RECORDS_H
#define DV_STAGE_COPY_RAW_RECORDS_H

#include "common/ledger/batch.h"
#include "common/model/model.h"

/* The text of the archived records that start on the given lines, which are in ascending order. */
bool raw_records_find(arena *a, const model *m, const source *s, batch_file *file, names required,
                      const int64_t *lines, size_t count, names *out, dv_error *err);

#endif
