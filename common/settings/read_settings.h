/* The settings that decide how a batch's values were read, and whether the config still agrees. */
#ifndef DV_COMMON_SETTINGS_READ_SETTINGS_H
#define DV_COMMON_SETTINGS_READ_SETTINGS_H

#include "common/ledger/batch.h"
#include "common/model/model.h"

/* Canonical lines of config, "key = value", for a batch's `settings`. Never empty. Defaults are
 * left out, so that a key which a later release adds changes nothing. */
names read_settings_of(arena *a, const source *s);

/* The key of one more line, in a batch that was loaded before its source was renamed. It has the
 * name that the source had then, which stays the batch's label. */
#define READ_SETTINGS_OLD_NAME "renamed_from"

/* For a batch that is read again: today's lines, and that one. */
names read_settings_renewed(arena *a, const source *s, names before);

/* The record_source of a batch that has these settings. It tells no source from another: several
 * may share it, and it may change. A row's batch_id does. */
const char *read_settings_label(arena *a, const char *source_name, names settings);

/* Whether today's config would read the batch differently. A change of a column's type alone is no
 * difference. A batch without settings differs unless it has today's signature, and one whose
 * source has left the config never does. */
bool read_settings_differ(arena *a, const model *m, const batch *b);

/* `list` has every batch that is loaded and stays in force, in any order, and `replayed` says for
 * each whether it is about to be read again. DV_USAGE if one of those differs. The error's
 * `config_lines` then has the dated sections under which all batches of the sources concerned are
 * read as they were. Each takes the place of any section with its title. */
bool read_settings_check(arena *a, const model *m, const batch *list, size_t count,
                         const bool *replayed, dv_error *err);

#endif
