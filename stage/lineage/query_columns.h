/* Which columns of its inputs a query on the stage copies, computes from and joins on. The query's
 * words are read, without a server, so a column that it names without a table is taken to be in
 * every input. The branches of a UNION, and lists of column names, are matched by position.
 *
 *   SELECT o.cust AS customer_id, sum(o.amount) AS spent      orders.cust   -> customer_id, copied
 *     FROM orders o JOIN crm c ON c.id = o.cust               orders.amount -> spent, computed
 *    WHERE c.region = 'EU' GROUP BY 1                         crm.id joins orders.cust */
#ifndef DV_STAGE_LINEAGE_QUERY_COLUMNS_H
#define DV_STAGE_LINEAGE_QUERY_COLUMNS_H

#include "stage/lineage/query_expression.h"

typedef struct query_columns query_columns;

/* A way of writing that hides from which columns a result comes. */
typedef enum {
    BLIND_NONE,
    BLIND_STAR,        /* SELECT * FROM crm UNION ...; WITH t (a, b) AS (SELECT * ...) */
    BLIND_ROW,         /* to_jsonb(c) */
    BLIND_COLUMN_LIST, /* FROM crm c (a, b) */
    BLIND_UNNAMED,     /* FROM crm, jsonb_each(extra::jsonb) e */
    BLIND_NATURAL,     /* FROM crm NATURAL JOIN orders */
} blind_kind;

typedef struct {
    blind_kind kind;
    const char *word;
} blind_spot;

/* Of the source's query, and of those of its dated sections. */
const query_columns *query_columns_read(arena *a, const source *query);

/* The result columns that an input's column goes into, and the other way round. */
names query_columns_results(arena *a, const query_columns *q, const char *input, const char *column,
                            flow_kind most);
names query_columns_origins(arena *a, const query_columns *q, const char *input,
                            const char *result);

/* Whether the result may have a value that no input has. */
bool query_columns_computes(arena *a, const query_columns *q, const char *result);

/* The first one. If there is one, the other answers may lack columns. */
blind_spot query_columns_blind_spot(const query_columns *q);

/* The input's columns that the query names and copies. */
names query_columns_copied(arena *a, const query_columns *q, const char *input);

/* The columns of input `other` that the query sets equal to this one. */
names query_columns_joined(arena *a, const query_columns *q, const char *input, const char *column,
                           const char *other);

/* Whether it is read outside the select lists, and so decides which rows there are. */
bool query_columns_tests(const query_columns *q, const char *input, const char *column);

#endif
