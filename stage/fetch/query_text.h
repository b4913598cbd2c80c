/* Users' queries, read just far enough to put them inside a statement of ours. */
#ifndef DV_STAGE_FETCH_QUERY_TEXT_H
#define DV_STAGE_FETCH_QUERY_TEXT_H

#include "common/base/text.h"

/* The query up to its last word, without the semicolons and comments behind that. DV_USAGE if it is
 * empty, has a second statement, or leaves a quote, comment or parenthesis open. */
const char *query_text_body(arena *a, const char *query, dv_error *err);

typedef struct {
    const char *schema; /* it counts beside "stage" */
    names sources;
    names tables; /* for each source, finished SQL for what takes its place; NULL to refuse it */
} stage_names;

/* Replaces stage.<source> in a body. The table keeps the source's name unless it has an alias. */
const char *query_text_redirect(arena *a, const char *body, const stage_names *stage,
                                dv_error *err);

#endif
