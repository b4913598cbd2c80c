/* Searches every archived file for the keys, and writes what takes the place of those that have
 * one. The ledger does not hear of the new files here. */
#ifndef DV_VAULT_ERASE_ERASE_FILES_H
#define DV_VAULT_ERASE_ERASE_FILES_H

#include "common/ledger/ledger.h"
#include "stage/stage_types.h"
#include "vault/erase/given_keys.h"

typedef struct {
    const warehouse *w;
    arena *a;
    given_keys *keys;
    bool dry_run;
    erase_result *result;

    batches ledger;     /* all batches; their files get their new checksums */
    bool *is_rewritten; /* by place in `ledger` */
    names touched;      /* the sources whose stage, caches and messages may have a key */
    names replayed;     /* those of them where it was in a loaded batch */
    /* Delivered checksums: of the files that were searched, and of those that had a given key. */
    names searched;
    names with_key;
} file_erasure;

bool erase_files(file_erasure *e, dv_error *err);

/* Adds a sentence to the result's remarks, unless they have it. */
void erase_files_remark(const file_erasure *e, const char *sentence);

/* How a batch's files are read for a search. */
stage_request erase_files_request(const warehouse *w, const batch *b);

#endif
