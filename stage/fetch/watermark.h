/* Narrows a query to the rows that are new since a mark, and finds the next mark.
 *
 * A mark is the column's highest value as text. Rows that have that very value or NULL, the edge,
 * can still come or change without passing it. With an overlap they are always fetched. Without
 * one the mark ends in " #" and a digest of the edge, which is fetched again when that differs.
 *
 * A transaction that is open when the highest value is read may later commit a lower one. So that
 * value becomes the mark only in a fetch that starts after all those transactions have ended.
 * Mostly that is the same fetch, after a short wait. Otherwise the mark stays, and is stored as
 * JSON with the value that waits: {"mark": "7 #…", "next": "9", "after": the open transactions}. */
#ifndef DV_STAGE_FETCH_WATERMARK_H
#define DV_STAGE_FETCH_WATERMARK_H

#include "common/db/db.h"
#include "common/model/model.h"

typedef struct {
    const char *select;
    const char *mark; /* NULL until some row has a value */
} narrowed_query;

/* Call it outside a transaction. It starts the one that will run `select`, by `begin`. `stored` is
 * the last batch's mark, or NULL. */
bool watermark_narrow(db *conn, arena *a, const source *s, const char *body, const char *stored,
                      const char *begin, narrowed_query *out, dv_error *err);

#endif
