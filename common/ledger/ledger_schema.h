/* Creates the tables of the dvload schema. Some stored names are older than the code's words:
 * targets.recipe is the key definition; batches.state and stages.base_state name fingerprint files;
 * batches.tolerated counts rejects; stages.census holds the key statistics, and stages.cut_* the
 * changed rows. docs/reference/tables.md describes them. */
#ifndef DV_COMMON_LEDGER_LEDGER_SCHEMA_H
#define DV_COMMON_LEDGER_LEDGER_SCHEMA_H

#include "common/ledger/warehouse.h"

/* Of the ledger and of the journal: see migrate.h. */
enum { LEDGER_FORMAT = 2 };

/* A template that adds what vault/changes/change_log.h describes to a ledger. */
extern const char LEDGER_CHANGE_LOG[];

/* Whether there is a ledger now: another process may have made one since we connected. */
bool ledger_exists(const warehouse *w, bool *exists, dv_error *err);
void ledger_ask_if_exists(const warehouse *w); /* ahead of that */

/* Whether ledger_create would find nothing to do. */
bool ledger_is_complete(const warehouse *w, bool *is_complete, dv_error *err);

/* Inside a transaction: creates the schemas and the ledger, unless they are there. */
bool ledger_create(warehouse *w, dv_error *err);

/* Gives the tables of the ledger's schema that have no primary key a replica identity. Under a
 * publication they would refuse UPDATE and DELETE. */
bool ledger_identify_rows(const warehouse *w, arena *a, dv_error *err);

#endif
