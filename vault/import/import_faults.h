/* What is wrong with the rows of an import: each kind of fault with its count and a few examples.
 */
#ifndef DV_VAULT_IMPORT_IMPORT_FAULTS_H
#define DV_VAULT_IMPORT_IMPORT_FAULTS_H

#include "common/db/sql.h"

typedef struct {
    const char *problem;
    const char *hint;
} import_rule;

typedef struct {
    import_rule rule;
    int64_t count;
    names examples;
} import_fault;

/* Start it at {a}. */
typedef struct {
    arena *a;
    import_fault *items;
    size_t count;
} import_faults;

/* Counts one more. Gives the list to add its example to, or NULL if that has enough. */
names *import_faults_note(import_faults *faults, import_rule rule);

/* `select` is a template for one text for each offender. */
bool import_faults_search(import_faults *faults, db *conn, const sql *q, import_rule rule,
                          const char *select, dv_error *err);

/* DV_USAGE if there are any. The rows' values stand only in the detail, which no ledger keeps. */
bool import_faults_allow(const import_faults *faults, dv_error *err);

#endif
