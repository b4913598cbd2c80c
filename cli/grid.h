/* A table of text with aligned columns, for standard output. */
#ifndef DV_CLI_GRID_H
#define DV_CLI_GRID_H

#include "cli/print.h"

typedef struct grid grid;

/* `alignment` has an l or r for each column; NULL aligns all to the left. */
grid *grid_new(arena *a, names headings, const char *alignment);
#define GRID_NEW(a, alignment, ...) grid_new(a, NAMES(__VA_ARGS__), alignment)
#define NAMES(...)                                                                                 \
    ((names){(const char *[]){__VA_ARGS__}, COUNT_OF(((const char *[]){__VA_ARGS__}))})

/* One cell for each column; NULL shows as empty. The strings are borrowed until grid_print. */
void grid_add(grid *g, tone t, const char *const *cells);
#define GRID_ADD(g, t, ...) grid_add(g, t, (const char *const[]){__VA_ARGS__})

void grid_print(const grid *g, int indent);

#endif
