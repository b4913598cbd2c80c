#include "cli/grid.h"

/* A longer cell pushes its own row out of line, and does not pad every other. */
enum { WIDEST_COLUMN = 120 };

typedef struct {
    tone tone;
    const char **cells;
} grid_row;

struct grid {
    arena *a;
    const char *alignment;
    size_t *widths;
    size_t column_count;
    grid_row *rows;
    size_t row_count;
};

grid *grid_new(arena *a, names headings, const char *alignment)
{
    grid *g = ARENA_NEW(a, grid, 1);
    *g = (grid){.a = a,
                .alignment = alignment,
                .widths = ARENA_NEW(a, size_t, headings.count),
                .column_count = headings.count};
    grid_add(g, TONE_STRONG, headings.items);
    return g;
}

void grid_add(grid *g, tone t, const char *const *cells)
{
    const char **kept = ARENA_NEW(g->a, const char *, g->column_count);
    for (size_t i = 0; i < g->column_count; i++) {
        kept[i] = cells[i] ? cells[i] : "";
        const size_t width = print_width(kept[i]);
        if (width > g->widths[i] && width <= WIDEST_COLUMN)
            g->widths[i] = width;
    }
    *ARENA_PUSH(g->a, g->rows, g->row_count) = (grid_row){t, kept};
}

static void print_row(const grid *g, const grid_row *row, int indent)
{
    buffer line = {0};
    int gap = indent;
    for (size_t i = 0; i < g->column_count; i++) {
        const size_t width = print_width(row->cells[i]);
        const int padding = width < g->widths[i] ? (int)(g->widths[i] - width) : 0;
        const bool right = g->alignment && g->alignment[i] == 'r';
        gap += right ? padding : 0;
        if (*row->cells[i]) {
            buffer_printf(&line, "%*s%s", gap, "", row->cells[i]);
            gap = 0;
        }
        gap += (right ? 0 : padding) + 2;
    }
    print_line(stdout, row->tone, "%.*s", (int)line.length, line.data ? line.data : "");
    buffer_free(&line);
}

void grid_print(const grid *g, int indent)
{
    for (size_t i = 0; i < g->row_count && print_is_open(); i++)
        print_row(g, &g->rows[i], indent);
}
