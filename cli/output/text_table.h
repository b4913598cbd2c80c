/* A table of text with aligned columns, for standard output. */
#ifndef DV_CLI_OUTPUT_TEXT_TABLE_H
#define DV_CLI_OUTPUT_TEXT_TABLE_H

#include "cli/output/print.h"

typedef struct text_table text_table;

/* `alignment` has an l or r for each column; NULL aligns all to the left. */
text_table *text_table_new(arena *a, names headings, const char *alignment);
#define TEXT_TABLE_NEW(a, alignment, ...) text_table_new(a, NAMES(__VA_ARGS__), alignment)
#define NAMES(...)                                                                                 \
    ((names){(const char *[]){__VA_ARGS__}, COUNT_OF(((const char *[]){__VA_ARGS__}))})

/* One cell for each column; NULL shows as empty. The strings are borrowed
 * until text_table_print. */
void text_table_add(text_table *g, tone t, const char *const *cells);
#define TEXT_TABLE_ADD(g, t, ...) text_table_add(g, t, (const char *const[]){__VA_ARGS__})

void text_table_print(const text_table *g, int indent);

#endif
