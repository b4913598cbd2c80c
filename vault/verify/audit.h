/* What the parts of verify share: the target under audit, and the way to report on it. */
#ifndef DV_VAULT_VERIFY_AUDIT_H
#define DV_VAULT_VERIFY_AUDIT_H

#include "vault/verify/readback.h"
#include "vault/verify/verify.h"

typedef struct {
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

/* Makes a finding of the failure, and clears it. Always true. */
bool audit_report_error(const audit *u, const char *check, dv_error *err);

/* Reports a problem with its count and an example, unless the count is 0. */
void audit_tell(const audit *u, const char *check, const char *problem, int64_t count,
                const char *example);

/* `q` is the audit's bindings, or a child of them. */
bool audit_apply(const audit *u, const sql *q, audit_rule rule, dv_error *err);
bool audit_apply_all(const audit *u, const audit_rule *rules, size_t count, dv_error *err);

/* The target's rows against the ledger; against each other and other targets; against their
 * hashes. Call them inside a transaction. */
bool audit_counts(const audit *u, dv_error *err);
bool audit_rows(const audit *u, dv_error *err);
bool audit_hashes(const audit *u, dv_error *err);

/* A part of audit_rows: a pit or bridge against the tables that it is made from. */
bool audit_snapshots(const audit *u, dv_error *err);

/* The journal against the ledger; the archived files; every row against a rebuild. Call them
 * outside a transaction. */
bool audit_journal(audit u, dv_error *err);
bool audit_files(audit u, dv_error *err);
bool audit_rebuild(audit u, dv_error *err);

#endif
