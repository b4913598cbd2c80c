/* What surrounds an import and its undo: the locks, the transactions, and tidying up. */
#ifndef DV_VAULT_IMPORT_IMPORT_COMMAND_H
#define DV_VAULT_IMPORT_IMPORT_COMMAND_H

#include "vault/run/command.h"

/* Embed it in a struct of your own. Of `base`, set only the warehouse. */
typedef struct import_command import_command;
struct import_command {
    command base;
    bool dry_run;
    names dimensions; /* whose surrogate keys the archive must have before the change */
    /* Both run in a transaction, in which the tables fit the config. In a dry run `w` may have
     * copies of them.
     *
     * Only an import has `prepare`, which changes nothing, and sets the `columns` that the table of
     * its `target` must have for the change. */
    bool (*prepare)(import_command *self, const warehouse *w, arena *a, dv_error *err);
    bool (*change)(import_command *self, const warehouse *w, arena *a, dv_error *err);
    const target *target;
    names columns;
};

bool import_command_carry_out(import_command *c, dv_error *err);

#endif
