/* Searches every archived file for the keys, and writes what takes the place of those that have
 * one. The ledger does not hear of the new files here. */
#ifndef DV_VAULT_ERASE_ERASE_FILES_H
#define DV_VAULT_ERASE_ERASE_FILES_H

#include "common/ledger/ledger.h"
#include "vault/erase/given_keys.h"

typedef struct {
    const warehouse *w;
    arena *a;
    given_keys *keys;
    bool dry_run;
    erase_result *result;

    batches ledger;     /* all batches; their files get their new checksums */
    bool *is_rewritten; /* by place in `ledger` */
    names touched;      /* the sources in whose files something has changed */
    names replayed;     /* those of them where it was in a loaded batch */
    /* Delivered checksums: of the files that were searched, and of those that had a given key. */
    names searched;
    names with_key;
} file_erasure;

bool erase_files(file_erasure *e, dv_error *err);

/* Lists the files in the inboxes that have one of the keys. */
bool erase_files_find_in_inbox(file_erasure *e, dv_error *err);

#endif
