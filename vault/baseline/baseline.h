/* The baseline: the rows that the pruned batches wrote, kept in the archive as values.
 *
 *   _baseline/<sha256>.json                      the manifest, which describes the tables
 *   _baseline/<sha256>_<target>.<part>.tsv.zst   one table's rows, in the text format of COPY
 *
 * A file is named by the SHA-256 of its bytes, and never changes. The ledger and the journal name
 * the one manifest that is in force. So a baseline is changed in three steps, and a kill between
 * any two loses nothing:
 *
 *   1. Write the tables that differ (baseline_file.h), and a manifest (baseline_write).
 *   2. In a transaction, ledger_save_baseline.
 *   3. baseline_sweep removes what that manifest does not name.
 *
 * docs/reference/archive.md describes the format. */
#ifndef DV_VAULT_BASELINE_BASELINE_H
#define DV_VAULT_BASELINE_BASELINE_H

#include "common/ledger/ledger.h"

/* No source's name starts with an underscore. */
#define BASELINE_FOLDER "_baseline"

/* The parts of a target. Any other is named after the suffix of its auxiliary table. */
#define BASELINE_ROWS "rows"
#define BASELINE_COUNTS "counts" /* its rows of dvload.changes */

/* An event log remembers events whose values no table has, so it alone keeps a hash, as hex behind
 * "\x". That is used only while the target is hashed as it was, and is NULL for a delete. */
#define BASELINE_EVENT_DIGEST "_hashdiff"
#define BASELINE_UNKNOWN_DIGEST "\\x" /* the event had values, but which is not known */

/* The time of a saved version with the event's values, or NULL. */
#define BASELINE_EVENT_VERSION "_version"

/* Columns of a table that hold the business key of a hub or a dimension. */
typedef struct {
    const char *owner; /* the table of that hub or dimension */
    names columns;     /* in the order of its key */
    bool is_own;       /* the row is that key's own record, and does not merely refer to it */
} baseline_key;

typedef struct {
    const char *target; /* its table's name */
    const char *part;
    /* Named as in the target. A hub's key is <hub or role>.<column> wherever it stands. */
    names columns;
    /* As in the config, for a source's column; "" for one of dvload's own. A typed value is in its
     * canonical text, except that a decimal keeps its zeros at the end. */
    names types;
    baseline_key *keys;
    size_t key_count;

    const char *sha256; /* these three are set by baseline_writer_finish */
    int64_t rows;
    int64_t bytes;

    /* The rest is set only for BASELINE_ROWS. */
    names definition;      /* the target's key definition, and which columns are of type 1 */
    const char *hashed_as; /* a digest of all that decides its hashes; NULL if it never had any */
    bool is_edited;        /* its values have changed, so a version may equal the one before it */
    int64_t last_key;      /* these four are as in dvload.targets */
    instant newest_fact;
    bool folded;
    bool unmatched;
} baseline_table;

/* A target may have several tables of one part. Their rows add up. */
typedef struct {
    const char *sha256; /* of the manifest; NULL if there is no baseline, or it is not written */
    baseline_table *tables;
    size_t count;
} baseline;

/* `sha256` may be NULL, which gives no tables. DV_FAILED if the manifest is missing or damaged. */
bool baseline_read(arena *a, const model *m, const char *sha256, baseline *out, dv_error *err);
bool baseline_in_force(const warehouse *w, arena *a, baseline *out, dv_error *err);

/* Writes the manifest durably, reads it back, and sets `sha256`. */
bool baseline_write(arena *a, const model *m, baseline *b, dv_error *err);

/* The first such table, or NULL. */
const baseline_table *baseline_find(const baseline *b, const char *table_name, const char *part);

const char *baseline_table_path(arena *a, const model *m, const baseline_table *t);

/* The error for a file of the baseline that cannot be used. `state` is "missing" or "damaged". */
bool baseline_refuse_file(const char *path, const char *state, dv_error *err);
bool baseline_is_lost(const dv_error *err); /* it is that error */

/* Outside a transaction, under the lock for loading: makes the journal durable, and then removes
 * every file that is no part of the baseline in force. */
bool baseline_sweep(const warehouse *w, arena *a, dv_error *err);

#endif
