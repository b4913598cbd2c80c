/* Finds the renames of the config that are still to be made, and the mistakes among them. */
#ifndef DV_VAULT_RENAME_RENAME_PLAN_H
#define DV_VAULT_RENAME_RENAME_PLAN_H

#include "common/journal/journal.h"
#include "common/model/model_rename.h"

/* DV_USAGE if an old name is unknown, or both names have history. Nothing is changed. */
bool rename_plan_for_ledger(const warehouse *w, arena *a, renamings *out, dv_error *err);

/* The same for a database that is about to get the journal's batches. */
bool rename_plan_for_journal(arena *a, const model *m, const journal_contents *journal,
                             renamings *out, dv_error *err);

/* source "a" to "b", or sat_a to sat_b. */
const char *rename_plan_text(arena *a, renaming r);

/* Adds a sentence for each new source or target that resembles one which has left the config. */
bool rename_plan_suggest(const warehouse *w, arena *a, names *notes, dv_error *err);

#endif
