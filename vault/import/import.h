/* import: takes a target's history over from another tool's tables, and takes that back again. */
#ifndef DV_VAULT_IMPORT_IMPORT_H
#define DV_VAULT_IMPORT_IMPORT_H

#include "common/ledger/ledger.h"

typedef struct {
    const target *target;
    const char *query;
    const char *connect; /* NULL for the warehouse; may hold a password */
    bool dry_run;
} import_options;

typedef struct {
    const char *table;
    int64_t rows;
} import_rows;

typedef struct {
    int64_t rows_read;
    int64_t ghosts;      /* the other tool's, which are left out */
    int64_t repeats;     /* rows that are left out because they change nothing */
    int64_t overwritten; /* versions that were given their member's last type 1 values */
    instant end;         /* the newest extract date */
    import_rows *tables; /* the rows written; or, by an undo, removed */
    size_t table_count;
} import_result;

/* Both are all or nothing. `*out` lives in the warehouse's arena. DV_USAGE if the target has
 * history or the rows are wrong. */
bool import_history(warehouse *w, const import_options *options, import_result *out, dv_error *err);
bool import_undo(warehouse *w, names targets, bool dry_run, import_result *out, dv_error *err);

#endif
