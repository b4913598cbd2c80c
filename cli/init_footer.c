/* A footer is a run of nearly empty lines at the end, whose first is unlike the rows. To be short
 * is not enough: the last row of a file that was cut off is short too, and must be refused.
 *
 * The last line becomes a `trailer`, so that a delivery without it is held and loses no row. */
#include "cli/init_footer.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

enum { TRAILER_WORDS = 3, TRAILER_BYTES = 40, MOST_FOOTER_LINES = 30 };

static const char DIGITS[] = "0123456789";

/* What the rows have in one column. */
typedef struct {
    size_t rows;
    size_t filled;
    size_t numeric;
    size_t most_words;
    size_t fewest_cells; /* in any column */
} column_profile;

static void add_rows(column_profile *p, const excerpt_line *rows, size_t count, size_t column)
{
    for (const excerpt_line *row = rows; row < rows + count; row++) {
        if (row->found == 0)
            continue;
        const cell *c = excerpt_cell(row, column);
        const size_t words = cell_count_words(c->text);
        p->rows++;
        p->filled += c->kind != CELL_EMPTY;
        p->numeric += cell_is_numeric(c);
        p->most_words = words > p->most_words ? words : p->most_words;
        p->fewest_cells = row->filled < p->fewest_cells ? row->filled : p->fewest_cells;
    }
}

static bool starts_as_footer(const char *text)
{
    static const char *const WORDS[] = {"note",    "notes",     "source",   "sources",  "end of",
                                        "eof",     "trailer",   "trl",      "footer",   "printed",
                                        "created", "generated", "exported", "copyright"};
    for (size_t i = 0; i < COUNT_OF(WORDS); i++) {
        const size_t length = strlen(WORDS[i]);
        if (strncasecmp(text, WORDS[i], length) == 0 && !isalpha((unsigned char)text[length]))
            return true;
    }
    return *text == '*' || *text == '(' || strncmp(text, "©", strlen("©")) == 0;
}

static size_t first_filled(const excerpt_line *line)
{
    size_t column = 0;
    while (column < line->width && line->cells[column].kind == CELL_EMPTY)
        column++;
    return column;
}

static bool counts_rows(const excerpt_line *line, size_t rows)
{
    const char *digits = strpbrk(line->raw, DIGITS);
    return digits && strtoull(digits, NULL, 10) == rows;
}

static bool is_total(const excerpt_line *line)
{
    return line->filled > 1 && strcasestr(line->cells[first_filled(line)].text, "total");
}

/* ",,Total for March,17". The reader knows only the plain word, for which it has `total_rows`. */
static bool is_worded_total(const excerpt_line *line)
{
    const size_t first = first_filled(line);
    return is_total(line) && first > 0 && cell_count_words(line->cells[first].text) > 2;
}

static bool unlike_rows(const excerpt_line *line, const column_profile *p, size_t rows)
{
    const cell *c = excerpt_cell(line, first_filled(line));
    if (c->kind != CELL_TEXT)
        return false;
    const bool emptier = line->filled < p->fewest_cells;
    const bool among_numbers = p->numeric > 0 && p->numeric == p->filled;
    if (is_worded_total(line))
        return emptier;
    if (starts_as_footer(c->text) || (among_numbers && counts_rows(line, rows)))
        return emptier || among_numbers;
    const size_t words = cell_count_words(c->text);
    if (!emptier || line->filled > 2)
        return false;
    return (among_numbers && (words > 1 || line->filled == 1)) || words > p->most_words + 2 ||
           (line->after_gap && words > 1);
}

init_footer init_find_footer(const excerpt *first, size_t above, const excerpt *last)
{
    const size_t skipped = last->total - last->count;
    const size_t first_row = above > skipped ? above - skipped : 0;
    size_t fitting = 0;
    const size_t usual = excerpt_usual_fields(first, &fitting);
    init_footer footer = {.rows = last->total - above};
    for (size_t count = 1; count <= MOST_FOOTER_LINES && first_row + count < last->count; count++) {
        const size_t at = last->count - count;
        const excerpt_line *line = &last->lines[at];
        if (line->found == 0 || (line->filled > 2 && line->found == usual) || line->filled > 4)
            break;
        const size_t rows = last->total - above - count;
        /* The lines just above may be more of the footer, so they are not asked. */
        size_t end = at;
        while (end > first_row + 1 && last->lines[end - 1].filled <= 1 && usual > 1)
            end--;
        column_profile p = {.fewest_cells = SIZE_MAX};
        add_rows(&p, last->lines + first_row, end - first_row, first_filled(line));
        if (skipped > first->count)
            add_rows(&p, first->lines + above, first->count - above, first_filled(line));
        if (is_total(line) && !is_worded_total(line) && !counts_rows(line, rows))
            break;
        if (unlike_rows(line, &p, rows))
            footer = (init_footer){line, count, rows};
        else if (line->filled > 1 && count > 1)
            break;
    }
    return footer;
}

static const char *last_text(arena *a, const init_footer *f)
{
    buffer plain = {0};
    for (const char *c = f->lines[f->count - 1].raw; *c; c++)
        if (*c != '"')
            buffer_add(&plain, c, 1);
    return buffer_finish(&plain, a);
}

/* How many bytes of the text are its first words, up to what may differ from day to day. */
static size_t steady_length(const char *text)
{
    size_t length = 0;
    for (size_t words = 0; length < TRAILER_BYTES; length++) {
        const unsigned char c = (unsigned char)text[length];
        words += c == ' ' && length > 0 && text[length - 1] != ' ';
        const bool padding = c == ' ' && length > 0 && strchr(",;|", text[length - 1]);
        if (isdigit(c) || (iscntrl(c) && c != '\t') || c == '{' || padding ||
            words == TRAILER_WORDS)
            break;
    }
    while (length > 0 && !isdigit((unsigned char)text[length]) &&
           strchr(",;|\t ", text[length - 1]))
        length--;
    return text_valid_length(text, length);
}

/* NULL if the last lines have no words in common. */
static const char *trailer_of(arena *a, const init_footer *footers, size_t count)
{
    char *text = arena_copy(a, last_text(a, footers));
    size_t length = steady_length(text);
    bool counted = true;
    for (const init_footer *f = footers; f < footers + count; f++) {
        const char *other = last_text(a, f);
        while (strncmp(text, other, length) != 0)
            length--;
        counted &= counts_rows(&f->lines[f->count - 1], f->rows);
    }
    length = text_valid_length(text, length);
    const bool at_digits = isdigit((unsigned char)text[length]);
    text[length] = '\0';
    for (char *tab = text; (tab = strchr(tab, '\t'));)
        *tab = '*';
    if (counted)
        return arena_printf(a, "%s%s{count}*", text, at_digits ? "" : "*");
    for (const char *c = text; *c; c++)
        if (isalpha((unsigned char)*c) || (unsigned char)*c >= 0xc3)
            return arena_printf(a, "%s*", text);
    return NULL;
}

static size_t lines_above_last(const init_footer *f)
{
    return f->count > 0 ? f->lines[f->count - 1].lines_above - f->lines->lines_above : 0;
}

void init_write_footer(init_text *format, const init_footer *footers, size_t count)
{
    arena *a = format->arena;
    const init_footer *example = NULL;
    bool alike = true;
    for (const init_footer *f = footers; f < footers + count; f++) {
        alike &= f->count == footers->count && lines_above_last(f) == lines_above_last(footers);
        if (!example && f->count > 0)
            example = f;
    }
    if (!example)
        return;
    const char *start = init_quote(a, example->lines->raw);
    if (!alike) {
        init_note(
            format,
            "Only some samples end in a footer such as %s. If all deliveries have it, set \"trailer\" or \"footer_lines\".",
            start);
        return;
    }
    if (example->count == 1)
        init_note(format, "The last line, %s, is taken for a footer and is not loaded.", start);
    else
        init_note(format,
                  "The last %zu lines, from %s on, are taken for a footer and are not loaded.",
                  example->count, start);
    const char *trailer = trailer_of(a, footers, count);
    const size_t lines =
        lines_above_last(example) + (trailer ? 0 : example->lines[example->count - 1].lines);
    if (lines > 0)
        init_write(format, "footer_lines = %zu", lines);
    if (trailer)
        init_write(format, "trailer = \"%s\"", trailer);
}
