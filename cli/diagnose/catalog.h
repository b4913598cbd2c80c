/* What PostgreSQL's catalog says of the model's tables that bears on the speed of a load. */
#ifndef DV_CLI_DIAGNOSE_CATALOG_H
#define DV_CLI_DIAGNOSE_CATALOG_H

#include "common/ledger/warehouse.h"

typedef struct {
    const target *target;
    bool lacks_statistics;
    bool lacks_primary_key;
    bool lacks_lookup_index; /* a dimension's, on its hash key */
    names triggers;          /* these four are the user's additions */
    names deferred_triggers;
    names foreign_keys;
    names extra_indexes;
} table_facts;

typedef struct {
    table_facts *items;
    size_t count;
} table_facts_list;

/* Of the target with this table, or with NULL of all. Tables that do not exist are left out. */
bool catalog_read(const warehouse *w, arena *a, const char *table, table_facts_list *out,
                  dv_error *err);

#endif
