/* The rows that a replay takes from each table and adds to it. */
#ifndef DV_CLI_OUTPUT_TABLE_CHANGES_H
#define DV_CLI_OUTPUT_TABLE_CHANGES_H

#include "cli/output/export.h"
#include "vault/replay/row_counts.h"

void table_changes_print(arena *a, table_changes changes);
json_t *table_changes_export(arena *a, table_changes changes);

#endif
