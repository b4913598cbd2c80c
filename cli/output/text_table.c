#include "cli/output/text_table.h"

/* A longer cell pushes its own row out of line, and does not pad every other. */
enum { WIDEST_COLUMN = 120 };

typedef struct {
    tone tone;
    const char **cells;
} grid_row;

struct text_table {
    arena *a;
    const char *alignment;
    size_t *widths;
    size_t column_count;
    grid_row *rows;
    size_t row_count;
};

text_table *text_table_new(arena *a, names headings, const char *alignment)
{
    text_table *g = ARENA_NEW(a, text_table, 1);
    *g = (text_table){.a = a,
                      .alignment = alignment,
                      .widths = ARENA_NEW(a, size_t, headings.count),
                      .column_count = headings.count};
    text_table_add(g, TONE_STRONG, headings.items);
    return g;
}

void text_table_add(text_table *g, tone t, const char *const *cells)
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

static void print_row(const text_table *g, const grid_row *row, int indent)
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

void text_table_print(const text_table *g, int indent)
{
    for (size_t i = 0; i < g->row_count && print_is_open(); i++)
        print_row(g, &g->rows[i], indent);
}
