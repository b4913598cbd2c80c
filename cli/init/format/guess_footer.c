/* A footer is a run of nearly empty lines at the end, whose first is unlike the rows. To be short
 * is not enough: the last row of a file that was cut off is short too, and must be rejected.
 * A line that is filled as a row is must also name itself as a trailer, a count or a sum.
 *
 * The last line becomes a `trailer`, so that a delivery without it is held and loses no row. Lines
 * above it join the trailer from the first on that has the count or could pass for a row. */
#include "cli/init/format/guess_footer.h"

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
    const cell *model; /* the first that is filled */
    size_t same_text;  /* as the model */
    size_t same_shape;
    size_t most_words;
    size_t fewest_cells; /* in any column */
} column_profile;

static void add_rows(column_profile *p, const sample_line *rows, size_t count, size_t column)
{
    for (const sample_line *row = rows; row < rows + count; row++) {
        if (row->found == 0)
            continue;
        const cell *c = sample_line_cell(row, column);
        const size_t words = cell_count_words(c->text);
        p->rows++;
        p->filled += c->kind != CELL_EMPTY;
        p->numeric += cell_is_numeric(c);
        if (!p->model && c->kind != CELL_EMPTY)
            p->model = c;
        p->same_text += p->model && text_equal(c->text, p->model->text);
        p->same_shape += p->model && c->shape == p->model->shape;
        p->most_words = words > p->most_words ? words : p->most_words;
        p->fewest_cells = row->filled < p->fewest_cells ? row->filled : p->fewest_cells;
    }
}

static bool starts_with_any(const char *text, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const size_t length = strlen(words[i]);
        if (strncasecmp(text, words[i], length) == 0 && !isalpha((unsigned char)text[length]))
            return true;
    }
    return false;
}

static bool starts_as_trailer(const char *text)
{
    static const char *const WORDS[] = {"end", "eof", "trailer", "trl", "footer"};
    return starts_with_any(text, WORDS, COUNT_OF(WORDS));
}

static bool starts_as_note(const char *text)
{
    static const char *const WORDS[] = {"note",    "notes",     "source",   "sources",   "printed",
                                        "created", "generated", "exported", "copyright", "end of"};
    return starts_with_any(text, WORDS, COUNT_OF(WORDS)) || strncmp(text, "©", strlen("©")) == 0;
}

/* "Total" is not among them: the reader knows that word, and has `total_rows` for it. */
static bool names_sum(const char *text)
{
    static const char *const WORDS[] = {"sum",   "summe", "gesamt", "gesamtsumme", "insgesamt",
                                        "somme", "suma",  "soma",   "summa",       "totaal"};
    return cell_count_words(text) == 1 && starts_with_any(text, WORDS, COUNT_OF(WORDS));
}

static bool names_count(const char *text)
{
    static const char *const WORDS[] = {"count", "row", "rows", "rowcount", "records", "lines"};
    for (const char *word = text; *word; word++)
        if ((word == text || !isalpha((unsigned char)word[-1])) &&
            starts_with_any(word, WORDS, COUNT_OF(WORDS)))
            return true;
    return false;
}

static bool in_capitals(const char *text)
{
    return text[strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")] == '\0';
}

static size_t first_filled(const sample_line *line)
{
    size_t column = 0;
    while (column < line->width && line->cells[column].kind == CELL_EMPTY)
        column++;
    return column;
}

static bool counts_rows(const sample_line *line, size_t rows)
{
    const char *digits = strpbrk(line->raw, DIGITS);
    return digits && strtoull(digits, NULL, 10) == rows;
}

static bool is_total(const sample_line *line)
{
    return line->filled > 1 && strcasestr(line->cells[first_filled(line)].text, "total");
}

/* ",,Total for March,17". The reader knows only the plain word, for which it has `total_rows`. */
static bool is_worded_total(const sample_line *line)
{
    const size_t first = first_filled(line);
    return is_total(line) && first > 0 && cell_count_words(line->cells[first].text) > 2;
}

static bool all_numeric(const column_profile *p)
{
    return p->numeric > 0 && p->numeric == p->filled;
}

/* Text under numbers, under codes that are built otherwise, or under one constant. */
static bool stands_out(const cell *c, const column_profile *p)
{
    if (c->kind != CELL_TEXT || !p->model)
        return false;
    if (all_numeric(p))
        return true;
    if (p->rows > 1 && p->same_text == p->rows)
        return !text_equal(c->text, p->model->text);
    return p->model->shape != 0 && p->same_shape == p->rows && c->shape != p->model->shape;
}

/* Enough to drop even a line that is filled as a row is. */
static bool names_itself(const sample_line *line, const column_profile *p, size_t rows)
{
    const cell *c = sample_line_cell(line, first_filled(line));
    const bool counts = counts_rows(line, rows);
    if (names_sum(c->text))
        return sample_line_has_number(line) && (all_numeric(p) || line->filled < p->fewest_cells);
    if (starts_as_trailer(c->text))
        return (counts && (in_capitals(c->text) || stands_out(c, p))) ||
               (all_numeric(p) && in_capitals(c->text));
    if (!counts || !stands_out(c, p))
        return false;
    return names_count(c->text) || text_equal(c->text, "T");
}

static bool filled_as_row(const sample_line *line, const column_profile *p, size_t usual)
{
    if (line->filled >= p->fewest_cells)
        return true;
    return line->found == usual && line->filled > 1 && sample_line_has_number(line);
}

static bool unlike_rows(const sample_line *line, const column_profile *p, size_t rows, size_t usual)
{
    const cell *c = sample_line_cell(line, first_filled(line));
    if (c->kind != CELL_TEXT)
        return false;
    if (is_worded_total(line))
        return line->filled < p->fewest_cells;
    if (names_itself(line, p, rows))
        return true;
    if (filled_as_row(line, p, usual))
        return starts_as_note(c->text) && all_numeric(p) && !sample_line_has_number(line);
    const size_t words = cell_count_words(c->text);
    /* One word in a line of full width, such as "(blank),,", may be a row with only its key. */
    const bool no_key = words > 1 || line->found != usual;
    if (starts_as_note(c->text) || starts_as_trailer(c->text) || (no_key && strchr("*(", *c->text)))
        return true;
    if (counts_rows(line, rows) && (stands_out(c, p) || names_count(c->text)))
        return true;
    if (line->filled > 2)
        return false;
    return (all_numeric(p) && (words > 1 || (line->filled == 1 && no_key))) ||
           words > p->most_words + 2 || (line->after_gap && words > 1);
}

footer_guess guess_footer(const sample_lines *first, size_t above, const sample_lines *last)
{
    const size_t skipped = last->total - last->count;
    const size_t first_row = above > skipped ? above - skipped : 0;
    size_t fitting = 0;
    const size_t usual = sample_lines_usual_fields(first, &fitting);
    footer_guess footer = {.rows = last->total - above, .fields = usual};
    for (size_t count = 1; count <= MOST_FOOTER_LINES && first_row + count < last->count; count++) {
        const size_t at = last->count - count;
        const sample_line *line = &last->lines[at];
        if (line->found == 0)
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
        const bool wide = (line->filled > 2 && line->found == usual) || line->filled > 4;
        if (wide ? count == 1 && names_itself(line, &p, rows)
                 : unlike_rows(line, &p, rows, usual)) {
            footer = (footer_guess){line, count, rows, usual, NULL};
            continue;
        }
        if (count == 1 && line->found == usual && all_numeric(&p) &&
            stands_out(sample_line_cell(line, first_filled(line)), &p))
            footer.odd_row = line;
        if (wide || (line->filled > 1 && (count > 1 || filled_as_row(line, &p, usual))))
            break;
    }
    return footer;
}

static const char *without_quotes(arena *a, const sample_line *line)
{
    buffer plain = {0};
    for (const char *c = line->raw; *c; c++)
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
        if (isdigit(c) || (iscntrl(c) && c != '\t') || c == '{' || c == '\\' || padding ||
            words == TRAILER_WORDS)
            break;
    }
    while (length > 0 && !isdigit((unsigned char)text[length]) &&
           strchr(",;|\t ", text[length - 1]))
        length--;
    return text_valid_length(text, length);
}

static bool all_count_rows(const footer_guess *footers, size_t count, size_t n)
{
    for (const footer_guess *f = footers; f < footers + count; f++)
        if (!counts_rows(&f->lines[n], f->rows))
            return false;
    return true;
}

/* For line `n` of each footer. NULL if those have neither the count nor words in common. */
static const char *pattern_of(arena *a, const footer_guess *footers, size_t count, size_t n,
                              bool counted)
{
    char *text = arena_copy(a, without_quotes(a, &footers->lines[n]));
    size_t length = steady_length(text);
    for (const footer_guess *f = footers; f < footers + count; f++) {
        const char *other = without_quotes(a, &f->lines[n]);
        while (strncmp(text, other, length) != 0)
            length--;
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

static size_t lines_above_last(const footer_guess *f)
{
    return f->count > 0 ? f->lines[f->count - 1].lines_above - f->lines->lines_above : 0;
}

/* The line that has the count, or else the number of lines. A footnote's number is no count. */
static size_t find_count_line(const footer_guess *footers, size_t count)
{
    for (size_t n = footers->count; n-- > 0;) {
        const bool last = n + 1 == footers->count;
        const char *text = footers->lines[n].raw;
        const bool footnote = isdigit((unsigned char)*text) && !names_count(text);
        if (all_count_rows(footers, count, n) && (last || !footnote))
            return n;
    }
    return footers->count;
}

/* `footer_lines` may refuse to drop it. */
static bool may_pass_for_row(const footer_guess *f, const sample_line *line)
{
    return line->filled > 1 || f->fields == 1 || !strchr(line->raw, ' ');
}

static void write_keys(draft_text *format, const footer_guess *footers, size_t count)
{
    arena *a = format->arena;
    const size_t count_line = find_count_line(footers, count);
    names trailer = {0};
    size_t lines_above = 0;
    for (size_t n = 0; n < footers->count; n++) {
        const sample_line *line = &footers->lines[n];
        const bool last = n + 1 == footers->count;
        const size_t rules = last ? 0 : line[1].lines_above - line->lines_above - line->lines;
        const char *pattern = pattern_of(a, footers, count, n, n == count_line);
        const bool starts = pattern && (last || n == count_line || may_pass_for_row(footers, line));
        if (trailer.count == 0 && !starts) {
            lines_above += line->lines + rules;
            continue;
        }
        names_add(a, &trailer, pattern ? pattern : "*");
        for (size_t i = 0; i < rules; i++)
            names_add(a, &trailer, "*");
    }
    if (lines_above > 0)
        draft_write(format, "footer_lines = %zu", lines_above);
    if (trailer.count > 0)
        draft_write(format, "trailer = \"%s\"", names_join(a, trailer, "\\n"));
}

static void note_odd_row(draft_text *format, const footer_guess *footers, size_t count)
{
    for (const footer_guess *f = footers; f < footers + count; f++) {
        if (!f->odd_row)
            continue;
        draft_note(
            format,
            "The last line, %s, has text where the rows have numbers, and is loaded as a row. If it is a footer, set \"trailer\".",
            draft_quote(format->arena, f->odd_row->raw));
        return;
    }
}

void guess_footer_write(draft_text *format, const footer_guess *footers, size_t count)
{
    arena *a = format->arena;
    const footer_guess *example = NULL;
    bool alike = true;
    for (const footer_guess *f = footers; f < footers + count; f++) {
        alike &= f->count == footers->count && lines_above_last(f) == lines_above_last(footers);
        if (!example && f->count > 0)
            example = f;
    }
    if (!example) {
        note_odd_row(format, footers, count);
        return;
    }
    const char *start = draft_quote(a, example->lines->raw);
    if (!alike) {
        draft_note(
            format,
            "Only some samples end in a footer such as %s. If all deliveries have it, set \"trailer\".",
            start);
        return;
    }
    if (example->count == 1)
        draft_note(format, "The last line, %s, is taken for a footer and is not loaded.", start);
    else
        draft_note(format,
                   "The last %zu lines, from %s on, are taken for a footer and are not loaded.",
                   example->count, start);
    write_keys(format, footers, count);
}
