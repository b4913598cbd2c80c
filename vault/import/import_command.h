/* What surrounds an import and its undo: the locks, the one transaction, and tidying up. */
#ifndef DV_VAULT_IMPORT_IMPORT_COMMAND_H
#define DV_VAULT_IMPORT_IMPORT_COMMAND_H

#include "vault/run/command.h"

/* Embed it in a struct of your own. Of `base`, set only the warehouse. */
typedef struct import_command import_command;
struct import_command {
    command base;
    bool dry_run;
    names dimensions; /* whose surrogate keys the archive must have before the change */
    /* Inside the transaction, in which the tables fit the config. */
    bool (*change)(import_command *self, arena *a, dv_error *err);
};

bool import_command_carry_out(import_command *c, dv_error *err);

#endif
