/* Each cell of an early line is compared with the column below it. A word above numbers speaks for
 * a header; a number above numbers, or a value that comes again, speaks for a row.
 *
 *   Orchard yield,,        a title: it covers few columns, and a later line covers more
 *   ,2031,2032             the header: the first line that is no title, unless it is a row
 *   Fruit,Picked,Sold      more of the header: labels only, where the line above has a gap
 *   kiwi,8,6               the first row. No line from here on can be the header
 *
 * A row that is taken for a header is lost, and a header that is taken for a row is not. So a line
 * that could be either counts as a row, unless it is the first that covers the columns. Where
 * all is text, that line needs more cells that name their columns than cells that resemble the
 * values in them. Otherwise the user is asked. */
#include "cli/init/format/guess_header.h"

#include "stage/csv/header/header.h"

enum { MOST_HEADER_LINES = 4, LONG_TEXT = 60, FEWEST_CODES = 3 };

/* What one cell weighs. A year or a date weighs 1. */
enum { FOR_ROW = 2, FOR_LABEL = 2, FOR_CLEAR_LABEL = 3 };

typedef enum { SAYS_NOTHING, SAYS_ROW, SAYS_LABEL, SAYS_LABEL_CLEARLY, SAYS_PERIOD } testimony;

typedef struct {
    size_t for_row;
    size_t for_header;
    size_t clear_labels; /* different words that stand above numbers */
    bool first_is_label;
    size_t covered; /* the columns in use where it has a cell */
} judgement;

typedef struct {
    arena *arena;
    const sample_lines *first;
    size_t fields;
    bool *used; /* for each field: some row has a value there */
    size_t used_count;
    judgement judged[HEADER_LINES + MOST_HEADER_LINES];
    size_t first_row; /* the lines above it have been judged */
} sample_table;

/* The cells below one cell, as they compare with it. */
typedef struct {
    size_t filled;
    size_t numeric;
    size_t periods;
    size_t equal;
    size_t same_shape;
    size_t same_start; /* their first word is the same */
    size_t codes;
    size_t long_texts;
} column_counts;

static bool is_gap(const cell *c)
{
    return c->kind == CELL_EMPTY || c->kind == CELL_MISSING;
}

static column_counts count_below(const sample_table *t, const sample_line *line, size_t column)
{
    const cell *own = &line->cells[column];
    column_counts c = {0};
    for (const sample_line *row = line + 1; row < t->first->lines + t->first->count; row++) {
        const cell *other = sample_line_cell(row, column);
        /* Exports that were joined end to end repeat their header. */
        if (is_gap(other) || (row->found != t->fields && row->filled == 1) ||
            text_equal(row->raw, line->raw))
            continue;
        c.filled++;
        c.numeric += cell_is_numeric(other);
        c.periods += other->kind == CELL_PERIOD;
        c.equal += text_equal(other->text, own->text);
        c.same_shape += other->shape == own->shape;
        c.same_start += cell_starts_alike(other, own);
        c.codes += other->shape != 0;
        c.long_texts += strlen(other->text) > LONG_TEXT;
    }
    return c;
}

static bool most(size_t some, size_t all)
{
    return some * 3 >= all * 2 && some > 0;
}

static testimony hear(const sample_table *t, const sample_line *line, size_t column)
{
    const cell *own = &line->cells[column];
    if (is_gap(own))
        return SAYS_NOTHING;
    const column_counts below = count_below(t, line, column);
    if (own->kind == CELL_PERIOD && below.periods * 2 <= below.filled)
        return SAYS_PERIOD;
    if (cell_is_numeric(own))
        return below.numeric * 2 >= below.filled ? SAYS_ROW : SAYS_NOTHING;
    if (most(below.numeric, below.filled) && below.equal <= 1)
        return SAYS_LABEL_CLEARLY;
    if (below.equal > 1)
        return SAYS_ROW;
    if (cell_is_label(t->arena, own) && below.equal == 0)
        return SAYS_LABEL;
    if (own->shape != 0 && below.filled >= FEWEST_CODES && most(below.same_shape, below.filled))
        return SAYS_ROW;
    if (below.equal > 0 || (strlen(own->text) > LONG_TEXT && most(below.long_texts, below.filled)))
        return SAYS_ROW;
    return own->shape == 0 && most(below.codes, below.filled) ? SAYS_LABEL : SAYS_NOTHING;
}

static judgement judge(const sample_table *t, const sample_line *line)
{
    judgement j = {0};
    names labels = {0};
    size_t periods = 0;
    for (size_t i = 0; i < line->width; i++) {
        const testimony says = hear(t, line, i);
        j.for_row += says == SAYS_ROW ? FOR_ROW : 0;
        j.for_header += says == SAYS_LABEL ? FOR_LABEL : 0;
        j.first_is_label |= i == 0 && (says == SAYS_LABEL || says == SAYS_LABEL_CLEARLY);
        periods += says == SAYS_PERIOD;
        j.covered += i < t->fields && t->used[i] && line->cells[i].kind != CELL_EMPTY;
        if (says != SAYS_LABEL_CLEARLY)
            continue;
        j.for_header += FOR_CLEAR_LABEL;
        names_add_new(t->arena, &labels, line->cells[i].text);
    }
    j.clear_labels = labels.count;
    /* One year among other numbers is a number; several side by side are labels. */
    if (periods > 1)
        j.for_header += periods;
    else
        j.for_row += periods;
    return j;
}

static bool is_row(const judgement *j)
{
    return j->for_row > j->for_header;
}

/* The upper half of the lines may be titles, so the lower half says which columns are in use. */
static void find_used_columns(sample_table *t)
{
    const sample_lines *e = t->first;
    t->used = ARENA_NEW(t->arena, bool, t->fields);
    const size_t from = e->count / 2 < HEADER_LINES ? e->count / 2 : HEADER_LINES;
    for (size_t i = 0; i < t->fields && i <= COLUMN_LIMIT; i++) {
        for (size_t n = from; n < e->count && !t->used[i]; n++)
            t->used[i] = sample_line_cell(&e->lines[n], i)->kind != CELL_EMPTY;
        t->used_count += t->used[i];
    }
}

/* A title may have a date or a number too, but leaves columns empty or starts like "Rows:". */
static void find_first_row(sample_table *t)
{
    for (; t->first_row < t->first->count && t->first_row < COUNT_OF(t->judged); t->first_row++) {
        const sample_line *line = &t->first->lines[t->first_row];
        const judgement j = t->judged[t->first_row] = judge(t, line);
        const bool is_wide_or_sure = j.covered == t->used_count || j.for_row > 2 * FOR_ROW;
        const char *start = sample_line_cell(line, 0)->text;
        if (*start && start[strlen(start) - 1] == ':')
            continue;
        if (is_row(&j) && is_wide_or_sure && line->found * 2 > t->fields &&
            line->width <= t->fields)
            return;
    }
}

/* A title may fill the columns too, as in "Printed,2026-03-01,by,Ann". The later line must then
 * label every column, with nothing of a row in it. What tells it from a second line of the header
 * is the gap above it, or a value in the earlier line. */
static bool follows_wide_title(const sample_table *t, size_t later, size_t earlier)
{
    const judgement *up = &t->judged[earlier];
    const judgement *low = &t->judged[later];
    const bool has_gap = t->first->lines[later].after_gap;
    if (low->for_row > 0 || low->covered < t->used_count || (!has_gap && up->for_row == 0))
        return false;
    if (low->clear_labels > 1)
        return true;
    if (!low->first_is_label)
        return false;
    if (low->clear_labels == 1)
        return low->for_header + up->for_row >= up->for_header;
    return has_gap && low->for_header + up->for_row > up->for_header;
}

/* Whether the later line is so much more like a header that the earlier one must be a title. */
static bool outranks(const sample_table *t, size_t later, size_t earlier)
{
    const sample_line *upper = &t->first->lines[earlier];
    const sample_line *lower = &t->first->lines[later];
    const judgement *up = &t->judged[earlier];
    const judgement *low = &t->judged[later];
    if (is_row(low) || lower->filled < 2)
        return false;
    if (upper->filled < 2)
        return low->covered > 1 || low->for_header > 0;
    if (low->for_header == 0)
        return up->for_header == 0 && up->covered * 2 < low->covered;
    if (is_row(up))
        return low->for_row == 0 || low->clear_labels > 2;
    if (follows_wide_title(t, later, earlier))
        return true;
    if (up->covered * 2 <= t->used_count && low->covered > up->covered &&
        low->for_header > up->for_header)
        return true;
    if (upper->found != t->fields && lower->found == t->fields && low->for_row == 0)
        return lower->after_gap || low->for_header >= up->for_header;
    /* A block of other things, in a sheet that is wider than its table. */
    return upper->filled > 2 * up->covered && lower->filled == low->covered &&
           low->clear_labels > 2;
}

static bool fills_a_gap(const sample_table *t, const sample_line *line, const sample_line *of)
{
    for (size_t i = 0; i < line->width && i < t->fields; i++)
        if (t->used[i] && !is_gap(&line->cells[i]) && is_gap(sample_line_cell(of, i)))
            return true;
    return false;
}

/* Units, or the labels under a group's label. "kiwi,withheld,withheld" is a row. */
static bool continues_header(const sample_table *t, size_t n)
{
    const sample_line *line = &t->first->lines[n];
    const judgement *j = &t->judged[n];
    if (line->after_gap || j->clear_labels == 0 || is_row(j) || sample_line_has_number(line) ||
        line->width > t->fields)
        return false;
    if (line->cells[0].kind == CELL_EMPTY)
        return j->for_row == 0 || j->clear_labels > 1;
    if (j->clear_labels < 2)
        return false;
    return j->first_is_label || j->clear_labels > 2 || fills_a_gap(t, line, line - 1);
}

static bool repeats_a_label(const sample_line *line)
{
    for (size_t i = 0; i < line->width; i++)
        for (size_t before = 0; line->cells[i].kind != CELL_EMPTY && before < i; before++)
            if (text_equal(line->cells[i].text, line->cells[before].text))
                return true;
    return false;
}

/* The labels of groups, without which the line below would not name its columns. */
static bool starts_header(const sample_table *t, size_t n)
{
    const sample_line *line = &t->first->lines[n];
    const sample_line *below = line + 1;
    if (below->after_gap || line->filled < 2 || line->found != below->found ||
        is_row(&t->judged[n]))
        return false;
    return repeats_a_label(below) ||
           (below->cells[0].kind == CELL_EMPTY && fills_a_gap(t, line, below));
}

/* "H|2026-03-01" above rows that all start with "D", or "HDR,2026-03-01" above any. */
static bool starts_with_header_record(const sample_table *t)
{
    const sample_line *top = t->first->lines;
    if (top->found == t->fields || top->filled < 2 || t->first->count < 2 || top[1].width == 0)
        return false;
    const char *type = top->cells[0].text;
    if (text_equal(type, "HDR") || text_equal(type, "HEADER"))
        return true;
    const column_counts below = count_below(t, top + 1, 0);
    return *type && count_below(t, top, 0).equal == 0 && most(below.equal, below.filled);
}

/* Without a header, only such a record and lines with a single value can be told from rows. */
static size_t count_lone_titles(const sample_table *t)
{
    if (starts_with_header_record(t))
        return 1;
    size_t titles = 0;
    while (t->used_count > 1 && titles < t->first_row && t->first->lines[titles].filled == 1 &&
           !is_row(&t->judged[titles]))
        titles++;
    return titles;
}

/* As a database spells them: small letters and underscores. */
static bool is_spelled_as_columns(const sample_line *line)
{
    for (const cell *c = line->cells; c < line->cells + line->width; c++)
        if (!*c->text || c->text[strspn(c->text, "abcdefghijklmnopqrstuvwxyz_")])
            return false;
    return true;
}

/* "Shelf code" resembles "Shelf width". But "item" above "item1", "item2" and so on names them. */
static bool resembles_column(const sample_table *t, const sample_line *line, size_t column)
{
    const column_counts below = count_below(t, line, column);
    if (cell_is_one_word(&line->cells[column]) && below.equal == 0 &&
        most(below.same_start, below.filled))
        return false;
    return below.same_start > 0;
}

static header_evidence evidence_for(const sample_table *t, size_t n)
{
    const sample_line *line = &t->first->lines[n];
    if (n + 1 == t->first->count || t->judged[n].clear_labels > 0)
        return HEADER_PLAIN_TO_SEE;
    if (text_equal(line->raw, line[1].raw))
        return HEADER_BY_PLACE;
    names labels = {0};
    size_t like_values = 0;
    for (size_t i = 0; i < line->width; i++) {
        const testimony says = hear(t, line, i);
        if (says == SAYS_PERIOD && t->judged[n].for_header > 0)
            return HEADER_PLAIN_TO_SEE;
        if (resembles_column(t, line, i))
            like_values++;
        else if (says == SAYS_LABEL)
            names_add_new(t->arena, &labels, line->cells[i].text);
    }
    if (labels.count > like_values || (like_values == 0 && is_spelled_as_columns(line)))
        return HEADER_BY_WORDS;
    return HEADER_BY_PLACE;
}

header_guess guess_header(arena *a, const sample_lines *first)
{
    size_t fitting = 0;
    sample_table t = {
        .arena = a, .first = first, .fields = sample_lines_usual_fields(first, &fitting)};
    find_used_columns(&t);
    find_first_row(&t);
    size_t top = 0;
    for (size_t n = 1; n < t.first_row && n < HEADER_LINES; n++)
        if (outranks(&t, n, top))
            top = n;
    const bool lone_title =
        first->lines[top].filled == 1 && t.used_count > 2 && t.first_row < first->count;
    if (is_row(&t.judged[top]) || lone_title)
        return (header_guess){.titles = count_lone_titles(&t), .fields = t.fields};

    header_guess h = {top, 1, evidence_for(&t, top), t.fields};
    while (h.lines < MOST_HEADER_LINES && top + h.lines < t.first_row &&
           continues_header(&t, top + h.lines))
        h.lines++;
    for (; h.lines < MOST_HEADER_LINES && h.titles > 0 && starts_header(&t, h.titles - 1);
         h.titles--)
        h.lines++;
    return h;
}
