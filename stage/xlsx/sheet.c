/* With a width of 3:
 *
 *   <row r="1"><c r="A1" t="s"><v>0</v></c></row>              Stock,,
 *                                                              (an empty line)
 *   <row r="3"><c r="A3" t="inlineStr"><is><t>007</t></is></c>
 *              <c r="C3" s="1"><v>45352</v></c></row>          "007",,2024-03-01
 *
 * Only cells with a value count. The sheet's own note of its size is often wrong, and is ignored.
 */
#include "stage/xlsx/sheet.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "common/base/blank.h"
#include "stage/csv/typed_csv.h"
#include "stage/format/format.h"

enum { ROW_LIMIT = 1 << 24, MEASURED_ROWS = 300, MEASURED_BYTES = 1 << 20, LETTERS = 26 };

typedef enum {
    CELL_NUMBER,
    CELL_SHARED,
    CELL_STRING,
    CELL_BOOLEAN,
    CELL_ERROR,
    CELL_ISO,
    CELL_UNKNOWN,
} cell_type;

typedef struct {
    cell_type type;
    uint32_t style;
    bool has_formula;
    bool has_value;
} cell;

struct sheet {
    const workbook *book;
    const worksheet *which;
    size_t width;
    part *part;

    buffer *out;
    size_t enough;  /* the length of `out` at which to pause */
    uint32_t lines; /* that have been ended */
    size_t filled_rows;
    size_t widest;
    bool after_gap; /* an empty row has come since the last row of several cells */

    bool in_data;
    bool in_cell;
    uint32_t row;    /* from 1 */
    uint32_t column; /* from 1; 0 before the row's first cell */
    size_t fields;   /* the last column of this row that has a value */
    buffer line;     /* of this row */
    cell cell;
    buffer value;
};

static void fail_at(const sheet *s, const char *format, ...) DV_PRINTF(2, 3);

static void fail_at(const sheet *s, const char *format, ...)
{
    char letters[8] = "";
    char *first = letters + sizeof letters - 1;
    for (uint32_t n = s->column; n > 0; n = (n - 1) / LETTERS)
        *--first = (char)('A' + (n - 1) % LETTERS);
    char fault[128];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(fault, sizeof fault, format, arguments);
    va_end(arguments);
    dv_error *err = part_fail(s->part);
    error_set(err, DV_BAD_INPUT, "%s %s%" PRIu32 " of sheet \"%s\" in workbook \"%s\" %s",
              s->column > 0 ? "cell" : "row", first, s->row, s->which->name, s->book->zip.name,
              fault);
    error_hint(err, "Have the workbook corrected, and saved by a spreadsheet program.");
}

/* Quicker than strcmp for the names of one letter, which nearly all are. */
static bool is_letter(const char *name, char letter)
{
    return name[0] == letter && name[1] == '\0';
}

static void repeat(buffer *out, char c, size_t count)
{
    memset(buffer_reserve(out, count), c, count);
    out->length += count;
}

/* Rows */

static void start_row(sheet *s, const char **attributes)
{
    const char *reference = part_attribute(attributes, "r");
    const uint32_t before = s->row++;
    s->column = 0;
    s->fields = s->line.length = 0;
    if (reference && !part_number((span){reference, strlen(reference)}, &s->row))
        fail_at(s, "has no valid number");
    else if (s->row <= before)
        fail_at(s, "is out of order");
    else if (s->row > ROW_LIMIT)
        fail_at(s, "is past the limit of %d rows", ROW_LIMIT);
}

static void end_row(sheet *s)
{
    if (s->fields == 0)
        return;
    repeat(s->out, '\n', s->row - 1 - s->lines);
    buffer_add(s->out, s->line.data, s->line.length);
    /* A first cell alone, set apart from the table, is more likely a note than a row. Left short,
     * it is rejected as it would be in delimited text. */
    s->after_gap = s->fields == 1 && (s->after_gap || s->row - 1 > s->lines);
    const bool is_note = s->after_gap && s->widest > 1;
    if (!is_note && s->width > s->fields)
        repeat(s->out, ',', s->width - s->fields);
    buffer_add(s->out, "\n", 1);
    s->lines = s->row;
    s->filled_rows++;
    s->widest = s->fields > s->widest ? s->fields : s->widest;
    s->fields = s->line.length = 0;
    if (s->out->length >= s->enough)
        part_pause(s->part);
}

/* Cells */

static cell_type type_named(const char *name)
{
    static const struct {
        const char *name;
        cell_type type;
    } TYPES[] = {{"s", CELL_SHARED},   {"n", CELL_NUMBER},  {"inlineStr", CELL_STRING},
                 {"str", CELL_STRING}, {"b", CELL_BOOLEAN}, {"e", CELL_ERROR},
                 {"d", CELL_ISO},      {"", CELL_NUMBER}};
    for (size_t i = 0; i < COUNT_OF(TYPES); i++)
        if (name[0] == TYPES[i].name[0] && strcmp(name, TYPES[i].name) == 0)
            return TYPES[i].type;
    return CELL_UNKNOWN;
}

/* As in AB12. A row without a number takes that of its first cell. */
static void read_reference(sheet *s, const char *reference)
{
    uint32_t column = 0;
    for (int i = 0; i < 3 && (*reference | ' ') >= 'a' && (*reference | ' ') <= 'z'; i++)
        column = column * LETTERS + (uint32_t)((*reference++ | ' ') - 'a' + 1);
    uint32_t row = 0;
    if (column == 0 || !part_number((span){reference, strlen(reference)}, &row) ||
        row > ROW_LIMIT) {
        fail_at(s, "has no valid reference");
        return;
    }
    const bool in_order = row == s->row || (row > s->row && s->fields == 0);
    s->column = column;
    s->row = row;
    if (!in_order)
        fail_at(s, "is out of order");
}

static void start_cell(sheet *s, const char **attributes)
{
    s->in_cell = true;
    s->cell = (cell){0};
    s->value.length = 0;
    s->column++;
    for (; *attributes; attributes += 2) {
        const char *value = attributes[1];
        if (is_letter(*attributes, 'r'))
            read_reference(s, value);
        else if (is_letter(*attributes, 't'))
            s->cell.type = type_named(value);
        else if (is_letter(*attributes, 's'))
            (void)part_number((span){value, strlen(value)}, &s->cell.style);
    }
}

static bool is_text(span text, const char *wanted)
{
    return text.length == strlen(wanted) && memcmp(text.data, wanted, text.length) == 0;
}

static bool is_uncalculated(const sheet *s)
{
    const cell *c = &s->cell;
    if (!c->has_formula)
        return false;
    if (s->book->zero_is_uncalculated && c->type == CELL_NUMBER &&
        is_text(buffer_span(&s->value), "0"))
        return true;
    return c->type == CELL_STRING ? !c->has_value : s->value.length == 0;
}

/* Appends the cell's field, if it has a value. Gives NULL, or what is wrong with it. */
static const char *add_value(const sheet *s, buffer *out)
{
    const workbook *w = s->book;
    const cell *c = &s->cell;
    span stored = buffer_span(&s->value);
    if (is_uncalculated(s)) {
        buffer_add_text(out, TYPED_CSV_UNCALCULATED);
        return NULL;
    }
    if (c->type != CELL_STRING && stored.length > 0)
        stored = blank_trim(stored);
    if (stored.length == 0)
        return NULL;
    const number_format shows = c->style < w->style_count ? w->styles[c->style] : SHOWS_NUMBER;
    uint32_t index = 0;
    switch (c->type) {
    case CELL_NUMBER:
        if (c->style > 0 && c->style >= w->style_count)
            return "has a style that is missing, so it could be a number or a date";
        /* Some writers leave out the type of a text. */
        if (!cell_text_number(out, stored, shows, w->dates))
            typed_csv_add_quoted(out, stored);
        return NULL;
    case CELL_SHARED:
        if (!part_number(stored, &index) || !workbook_string(w, index, &stored))
            return "refers to a shared string that is missing";
        typed_csv_add_text(out, stored);
        return NULL;
    case CELL_STRING:
        typed_csv_add_text(out, stored);
        return NULL;
    case CELL_BOOLEAN:
        if (is_text(stored, "1") || is_text(stored, "true"))
            buffer_add_text(out, "true");
        else if (is_text(stored, "0") || is_text(stored, "false"))
            buffer_add_text(out, "false");
        else
            typed_csv_add_quoted(out, stored);
        return NULL;
    case CELL_ISO:
        if (!cell_text_iso(out, stored, shows))
            typed_csv_add_quoted(out, stored);
        return NULL;
    case CELL_ERROR: /* without quotes, #N/A could start a comment */
        typed_csv_add_quoted(out, stored);
        return NULL;
    case CELL_UNKNOWN:
        break;
    }
    return "has an unknown type";
}

static void end_cell(sheet *s)
{
    s->in_cell = false;
    const size_t before = s->line.length;
    const bool fits = s->column > s->fields && s->column <= COLUMN_LIMIT;
    if (fits)
        repeat(&s->line, ',', s->column - (s->fields > 0 ? s->fields : 1));
    const size_t start = s->line.length;
    const char *fault = add_value(s, &s->line);
    if (fault)
        fail_at(s, "%s", fault);
    else if (s->line.length == start)
        s->line.length = before;
    else if (s->column > COLUMN_LIMIT)
        fail_at(s, "is past the limit of %d columns", COLUMN_LIMIT);
    else if (!fits || s->row <= s->lines)
        fail_at(s, "is out of order");
    else if (s->line.length > RECORD_LIMIT)
        fail_at(s, "makes its row longer than %d MiB", RECORD_LIMIT >> 20);
    else
        s->fields = s->column;
}

/* Elements */

static void start_in_cell(sheet *s, const char *element)
{
    if (is_letter(element, 'v')) {
        /* An inline string may have both forms, and its own wins. */
        if (s->cell.has_value)
            return;
        s->cell.has_value = true;
        part_collect_text(s->part, &s->value);
    } else if (is_letter(element, 'f')) {
        s->cell.has_formula = true;
    } else if (strcmp(element, "is") == 0) {
        s->cell.type = CELL_STRING;
        s->cell.has_value = true;
        s->value.length = 0;
    } else if (s->value.length > RECORD_LIMIT) {
        fail_at(s, "is longer than %d MiB", RECORD_LIMIT >> 20);
    } else {
        part_string_start(s->part, element, &s->value);
    }
}

static void start_element(void *context, part *p, const char *element, const char **attributes)
{
    (void)p;
    sheet *s = context;
    if (s->in_cell)
        start_in_cell(s, element);
    else if (!s->in_data)
        s->in_data = strcmp(element, "sheetData") == 0;
    else if (is_letter(element, 'c'))
        start_cell(s, attributes);
    else if (strcmp(element, "row") == 0)
        start_row(s, attributes);
}

static void end_element(void *context, part *p, const char *element)
{
    sheet *s = context;
    if (s->in_cell && is_letter(element, 'c')) {
        end_cell(s);
    } else if (s->in_cell) {
        if (s->cell.type == CELL_STRING)
            part_string_end(p, element, &s->value);
    } else if (strcmp(element, "row") == 0) {
        end_row(s);
    } else if (strcmp(element, "sheetData") == 0) {
        end_row(s);
        s->in_data = false;
    }
}

sheet *sheet_open(const workbook *w, const worksheet *which, size_t width, dv_error *err)
{
    sheet *s = memory_new(1, sizeof *s);
    *s = (sheet){.book = w, .which = which, .width = width};
    s->part = part_open(&w->zip, which->part,
                        (part_handlers){start_element, end_element, s, "row>"}, err);
    if (s->part)
        return s;
    free(s);
    return NULL;
}

static bool read_rows(void *context, buffer *out, size_t most, dv_error *err)
{
    sheet *s = context;
    s->out = out;
    s->enough = out->length + most;
    while (out->length < s->enough && !part_ended(s->part))
        if (!part_step(s->part, err))
            return false;
    return true;
}

byte_source sheet_bytes(sheet *s)
{
    return (byte_source){read_rows, s};
}

void sheet_close(sheet *s)
{
    if (!s)
        return;
    part_close(s->part);
    buffer_free(&s->line);
    buffer_free(&s->value);
    free(s);
}

bool sheet_measure(const workbook *w, const worksheet *which, size_t *width, dv_error *err)
{
    sheet *s = sheet_open(w, which, 0, err);
    if (!s)
        return false;
    buffer text = {0};
    bool ok = true;
    while (ok && !part_ended(s->part) && s->filled_rows < MEASURED_ROWS &&
           text.length < MEASURED_BYTES)
        ok = read_rows(s, &text, 1, err);
    *width = s->widest;
    buffer_free(&text);
    sheet_close(s);
    return ok;
}
