/* One transaction that takes the database from one set of names to another.
 *
 * The two models differ only in their names, so what must be renamed is read off by comparing them
 * place by place. For [hub client] with renamed_from = customer:
 *
 *                    before                       after
 *   the hub          hub_customer (hk_customer)   hub_client (hk_client)
 *   a link to it     link_placed (hk_customer)    link_placed (hk_client)
 *   its satellite    "parent = hub_customer"      "parent = hub_client"
 *
 * No row of a target is written. The exclusive locks come last, and are taken as locks.h says. */
#ifndef DV_VAULT_RENAME_RENAME_STEP_H
#define DV_VAULT_RENAME_RENAME_STEP_H

#include "common/ledger/ledger.h"
#include "common/model/model_rename.h"

typedef struct {
    const warehouse *before; /* under the old names, with its targets located */
    const model *after;
    renamings list;
    names log; /* the ledger's list of renames afterwards */
    /* The archive has had these renames, so neither its journal nor its baseline changes. */
    bool follows_archive;
} rename_step;

/* Outside a transaction, under all locks. */
bool rename_step_commit(const rename_step *step, arena *a, dv_error *err);

/* The names that differ, each old one beside its new one. */
typedef struct {
    names from;
    names to;
} name_changes;

/* Of the columns of the target at this index, and of the hash columns of the source's stage. */
name_changes rename_step_columns(const rename_step *step, arena *a, size_t target_index);
name_changes rename_step_stage_columns(const rename_step *step, arena *a, size_t source_index);
void rename_step_compare(arena *a, name_changes *changes, const char *before, const char *after);

/* A stored key definition under the new names. A value that needs a replay stays. */
names rename_definition(arena *a, names stored, const target *before, const target *after);

/* The parts of the transaction, in rename_ledger.c, rename_baseline.c and rename_tables.c. `stored`
 * are the tables of the targets that the ledger had when it began. */
bool rename_ledger(const rename_step *step, arena *a, names stored, dv_error *err);
bool rename_baseline(const rename_step *step, arena *a, dv_error *err);
bool rename_tables(const rename_step *step, arena *a, names stored, dv_error *err);

#endif
