/* The tables of the dvload schema. docs/tables.md describes them. */
#ifndef DV_COMMON_LEDGER_SCHEMA_H
#define DV_COMMON_LEDGER_SCHEMA_H

#include "common/warehouse.h"

enum { LEDGER_FORMAT = 1 };

/* Creates the schemas and the ledger, under this warehouse id, unless they are there. */
bool ledger_create(warehouse *w, const char *id, dv_error *err);

#endif
