/* stage.<source>, where users see the stage tables of a source together. It is their parent by
 * inheritance, or a view on a server that has no inheritance.
 *
 * It adds the stamps: load_dts, extract_dts, record_source and batch_id. These are the same for all
 * rows of a batch, so they are never copied to the server. */
#ifndef DV_VAULT_STAGE_ONE_STAGE_VIEW_H
#define DV_VAULT_STAGE_ONE_STAGE_VIEW_H

#include "common/ledger/ledger.h"

/* Inside a transaction: shows the batch's recorded table, with this load_dts. */
bool stage_view_show(const warehouse *w, arena *a, const batch *b, instant load_dts, dv_error *err);

/* Asks ahead for that, where the name of the batch's table is known. */
void stage_view_ask_ahead(const warehouse *w, arena *a, const batch *b, const char *own_table);

/* Outside a transaction: the same for a batch that a replay has loaded and kept in the stage. */
bool stage_view_show_replayed(const warehouse *w, arena *a, const batch *b, dv_error *err);

/* The statement that makes the view show just the recorded tables. A parent table needs none, and
 * gives "". */
const char *stage_view_refresh_sql(const warehouse *w, arena *a, const char *source_name,
                                   dv_error *err);

/* One batch's table, and its stamps. */
typedef struct {
    const char *table; /* quoted and qualified */
    instant load_dts;
    instant extract_dts;
    int64_t batch_id;
    names settings; /* the batch's, for its record_source */
} staged_part;

/* `*rows` selects the rows of these tables, with every column that any of them has. `*no_rows`
 * selects no rows, with only the columns that they all have. */
bool stage_view_select(const warehouse *w, arena *a, const char *source_name,
                       const staged_part *parts, size_t count, const char **rows,
                       const char **no_rows, dv_error *err);

#endif
