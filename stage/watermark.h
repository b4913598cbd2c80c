/* Narrows a query to the rows that are new since a mark, and finds the next mark.
 *
 * A mark is the column's highest value as text. Rows that have that very value or NULL, the edge,
 * can still come or change without passing it. With an overlap they are always fetched. Without
 * one the mark ends in " #" and a digest of the edge, which is fetched again when that differs. */
#ifndef DV_STAGE_WATERMARK_H
#define DV_STAGE_WATERMARK_H

#include "common/db.h"
#include "common/model.h"

typedef struct {
    const char *select;
    const char *mark; /* NULL until some row has a value */
} narrowed_query;

/* Call it in the transaction that will run `select`. `mark` may be NULL. */
bool watermark_narrow(db *conn, arena *a, const source *s, const char *body, const char *mark,
                      narrowed_query *out, dv_error *err);

#endif
