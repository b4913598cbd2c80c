/* What the parts of verify share: the target under audit, and the way to report on it. */
#ifndef DV_VAULT_VERIFY_AUDIT_H
#define DV_VAULT_VERIFY_AUDIT_H

#include "vault/verify/readback.h"
#include "vault/verify/verify.h"

typedef struct audit {
    const warehouse *w;
    arena *a; /* of the result */
    verify_result *result;
    const char *subject;
    sql *q;               /* for a target, as from readback_bind */
    const target *target; /* NULL while the ledger is under audit */
    stored_table stored;
} audit;

/* Something that must not be. */
typedef struct {
    const char *check;
    const char *problem;
    const char *select; /* a template for one text for each offender, to name it by */
} audit_rule;

/* SQL that names the row with the hash key {hk}. */
#define AUDIT_KEY "'hash key ' || {hk}::text"

void audit_report(const audit *u, const char *check, const char *problem);

/* Makes a finding of the failure, and clears it. */
void audit_report_error(const audit *u, const char *check, dv_error *err);

/* Reports a problem with its count and an example, unless the count is 0. */
void audit_tell(const audit *u, const char *check, const char *problem, int64_t count,
                const char *example);

/* `q` is the audit's bindings, or a child of them. */
bool audit_apply(const audit *u, const sql *q, audit_rule rule, dv_error *err);
bool audit_apply_all(const audit *u, const audit_rule *rules, size_t count, dv_error *err);

/* The target's rows against the ledger, and against their hashes. Call these and the next ones
 * inside a transaction. */
bool audit_counts(const audit *u, dv_error *err);
bool audit_hashes(const audit *u, dv_error *err);

/* The rest is for the `audit` of a kind of target. */

bool audit_ghost_row(const audit *u, dv_error *err);

/* `columns` of each row name a row of `other` by its `other_columns`. */
bool audit_pointers(const audit *u, names columns, const target *other, names other_columns,
                    dv_error *err);

/* The same for one column that has the hash key or the surrogate key of `other`. */
bool audit_pointer(const audit *u, const char *column, const target *other, dv_error *err);

/* A pit or bridge against the tables that it is made from. */
bool audit_pit_snapshots(const audit *u, dv_error *err);
bool audit_bridge_snapshots(const audit *u, dv_error *err);

/* The journal against the ledger; the baseline; the archived files; every row against a rebuild.
 * Call them outside a transaction. */
bool audit_journal(audit u, dv_error *err);
bool audit_baseline(audit u, dv_error *err);
bool audit_files(audit u, dv_error *err);
bool audit_rebuild(audit u, dv_error *err);

#endif
