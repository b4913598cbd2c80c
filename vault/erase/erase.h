/* The command `erase`. It changes the input, and lets a replay do the rest.
 *
 *   1. Checks that a replay would change nothing else (erase_checks.h).
 *   2. Gives each key a token (given_keys.h).
 *   3. Writes the rewritten files and baseline beside the old ones (erase_files.h,
 *      erase_baseline.h).
 *   4. In one transaction: points the ledger at them, hands the surrogate keys on to the tokens
 *      (erase_members.h), replays the sources that had a key, and records the erasure.
 *   5. Removes the old files, and whatever else is left outside the tables (erase_finish.h).
 *
 * Until 4 commits, nothing has changed. After it, the ledger says that 5 is due. */
#ifndef DV_VAULT_ERASE_ERASE_H
#define DV_VAULT_ERASE_ERASE_H

#include "vault/replay/row_counts.h"

typedef struct {
    names parts;
    const char *place; /* for messages, which never show a key: "line 3" */
} key_to_erase;

typedef struct {
    const target *target;
    const key_to_erase *keys;
    size_t key_count;
    bool dry_run;
} erase_options;

typedef struct {
    const char *source;
    int64_t files; /* that were rewritten */
    int64_t records;
    names cleared; /* columns */
} erased_source;

typedef struct {
    names targets; /* the tables of the hubs and dimensions that have the key */
    size_t new_keys;
    size_t known_keys; /* erased before */
    names unknown;     /* the places of the keys that nothing has */
    erased_source *sources;
    size_t source_count;
    bool changes_baseline;
    table_changes tables; /* none after a dry run */
    names inbox_files;    /* that have one of the keys */
    names remarks;        /* sentences on what else stays, or goes unexpectedly */
} erase_result;

/* The hub or dimension of that name, or with that table. DV_USAGE if there is none, or two. */
const target *erase_find_target(arena *a, const model *m, const char *name, dv_error *err);

/* `*out` lives in the warehouse's arena. */
bool erase_keys(warehouse *w, const erase_options *options, erase_result *out, dv_error *err);

#endif
