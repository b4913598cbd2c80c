/* Puts the rows of a SELECT into a table by the fastest way that is safe. */
#ifndef DV_VAULT_LOAD_BULK_INSERT_H
#define DV_VAULT_LOAD_BULK_INSERT_H

#include "vault/load/task.h"

/* Columns that have the batch's own value in every row. */
enum {
    STAMP_LOAD_DTS = 1,
    STAMP_EXTRACT_DTS = 2,
    STAMP_SOURCE = 4,
    STAMP_BATCH = 8,
};

typedef struct {
    const table *into;
    const char *columns;   /* a template, with the bindings of `select` */
    query_spec select;     /* has exactly the columns' types; its first leads the table's key */
    unsigned stamps;       /* further columns, which are in neither */
    int64_t expected_rows; /* roughly; with 0, nothing is sent */
    /* The SELECT reads nothing that this transaction wrote, so a spare connection may run it. */
    bool reads_committed;
    bool is_in_order; /* the rows need no sorting */
} insertion;

/* Gives the number of rows, or -1. Many rows go through COPY. If the table's keys are dropped,
 * their indexes are built afterwards. */
int64_t bulk_insert(task *t, insertion what, dv_error *err);

#endif
