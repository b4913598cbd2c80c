/* What the FROM clauses of a query read, at any depth. */
#ifndef DV_STAGE_LINEAGE_QUERY_TABLES_H
#define DV_STAGE_LINEAGE_QUERY_TABLES_H

#include "stage/lineage/query_words.h"

typedef enum {
    FROM_NAMED,    /* stage.crm c, or a CTE */
    FROM_SUBQUERY, /* (SELECT ...) t */
    FROM_VALUES,   /* (VALUES (home), (work)) v (phone) */
    FROM_FUNCTION, /* unnest(...) u (tag) */
} from_kind;

typedef struct {
    from_kind kind;
    size_t first;  /* its name without the schema, or its opening parenthesis */
    size_t end;    /* behind the name or the closing parenthesis */
    size_t name;   /* the alias, or else `first` */
    names columns; /* as listed behind the alias */
} query_table;

typedef struct {
    query_table *items;
    size_t count;
} query_tables;

query_tables query_tables_find(arena *a, query_words w);

#endif
