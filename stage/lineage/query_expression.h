/* What one expression of a query does with its columns. It runs from `first` to `last`. */
#ifndef DV_STAGE_LINEAGE_QUERY_EXPRESSION_H
#define DV_STAGE_LINEAGE_QUERY_EXPRESSION_H

#include "stage/lineage/query_words.h"

/* How closely a result follows a column. Each includes those before it. */
typedef enum {
    FLOW_COPY, /* as it is */
    FLOW_SAME, /* but for its case, blanks or type; or as a choice, as by coalesce or max */
    FLOW_ANY,
} flow_kind;

flow_kind expression_flow(query_words w, size_t first, size_t last);

/* Whether the word is the b of "nullif(a, b)", or a part of it, and so never the value. */
bool expression_only_compares(query_words w, size_t first, size_t at);

/* Whether its last word is an alias, with or without AS. */
bool expression_has_alias(query_words w, size_t first, size_t last);

/* Without an alias it is named after its column or its function, also through a cast. */
const char *expression_default_name(query_words w, size_t first, size_t last);

/* The first word of the operand before the sign, and the last of the one behind it. */
size_t expression_before(query_words w, size_t sign);
size_t expression_behind(query_words w, size_t sign);

#endif
