/* Sends rows of text to a table by COPY. */
#ifndef DV_VAULT_BASELINE_COPY_IN_H
#define DV_VAULT_BASELINE_COPY_IN_H

#include "common/db/db.h"

typedef struct {
    db *conn;
    size_t width;
    buffer lines;
    int64_t rows;
} copy_in;

bool copy_in_start(copy_in *c, db *conn, arena *a, const char *quoted_table, names columns,
                   dv_error *err);
bool copy_in_add(copy_in *c, const span *row, dv_error *err);

/* Unless `ok`, it only frees the memory, and the transaction must be rolled back. */
bool copy_in_end(copy_in *c, bool ok, dv_error *err);

#endif
