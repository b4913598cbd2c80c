/* Describes the warehouse to dbt: a sources.yml with one dbt source for each schema. */
#ifndef DV_CLI_DBT_DBT_SOURCES_H
#define DV_CLI_DBT_DBT_SOURCES_H

#include "common/ledger/warehouse.h"

/* Appends the file to `out`. The columns and comments are the catalog's, so every target must have
 * its table. */
bool dbt_sources_write(const warehouse *w, arena *a, buffer *out, dv_error *err);

#endif
