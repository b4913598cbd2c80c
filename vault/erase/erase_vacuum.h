/* Frees the dead rows of tables, and renews their statistics, which have values in them. */
#ifndef DV_VAULT_ERASE_ERASE_VACUUM_H
#define DV_VAULT_ERASE_ERASE_VACUUM_H

#include "common/ledger/warehouse.h"

/* Outside a transaction. The names are quoted and qualified; a table need not exist. */
bool erase_vacuum(const warehouse *w, arena *a, names quoted, dv_error *err);

#endif
