/* Carries out `renamed_from`. Afterwards the ledger, the tables and the archive are as if the
 * source or target had always had its new name, so no other module knows of the old one.
 *
 * A rename is one transaction (rename_step.h), with a note in the archive that lets the next
 * command finish moving its files (rename_archive.h). The ledger and the journal list all renames
 * (rename_log.h), so the config's line can go once it has been carried out.
 *
 *   command            the config is ahead                the archive is ahead
 *   reads or previews  works under the old names
 *   writes             renames first                      is refused later
 *   replay             renames first                      gives the database the archive's names,
 *                                                         replays under those, and then renames */
#ifndef DV_VAULT_RENAME_RENAME_H
#define DV_VAULT_RENAME_RENAME_H

#include "common/ledger/warehouse.h"
#include "common/model/model_rename.h"

typedef struct {
    bool writes;
    bool catches_up; /* it is a replay, or its dry run */
    bool takes_over;
} rename_purpose;

/* Renames that are still to be made. If there are any, the warehouse's model has the old names. */
typedef struct {
    renamings list;
    const model *configured; /* a copy with the new names */
} postponed_renames;

/* Right after opening the warehouse. DV_USAGE if a `renamed_from` cannot be meant. */
bool rename_begin(warehouse *w, rename_purpose purpose, postponed_renames *out, dv_error *err);

/* After a replay has committed. */
bool rename_finish(warehouse *w, const postponed_renames *postponed, dv_error *err);

#endif
