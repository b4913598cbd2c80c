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
    const char *columns; /* templates; the types of the two must match exactly */
    const char *select;  /* its first column leads the table's key */
    unsigned stamps;     /* further columns, which are in neither */
    int64_t about;       /* how many rows to expect; with 0, nothing is sent */
    bool committed;      /* the SELECT reads nothing that this transaction wrote */
    bool in_order;       /* the rows need no sorting */
} insertion;

/* Gives the number of rows, or -1. Many rows go through COPY. If the table's keys are dropped,
 * their indexes are built afterwards. */
int64_t bulk_insert(task *t, const sql *parent, insertion what, dv_error *err);

#endif
