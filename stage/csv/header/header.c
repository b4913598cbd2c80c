/* Each early line is read under each delimiter, and the first that has all required columns is the
 * header. Fewer than two required columns cannot tell a header from a title, so then the rows
 * below must also agree with it. */
#include "stage/csv/header/header.h"

#include <strings.h>

#include "stage/csv/fields.h"
#include "stage/csv/header/header_check.h"
#include "stage/csv/splitter.h"
#include "stage/csv/typed_csv.h"

static const char DELIMITERS[] = ",;\t|";

typedef struct {
    const reader_options *options;
    file_start start;
    dialect base;
    char delimiters[sizeof DELIMITERS];
} header_search;

/* Where a line starts, and the delimiter to read it with. */
typedef struct {
    size_t offset;
    int64_t line; /* 0 for none */
    char delimiter;
} line_start;

/* What the search keeps of a header line, without its names, which would take too much memory. */
typedef struct {
    line_start place;
    bool fault;
    size_t columns;
    size_t missing;
    bool wordy;
    size_t found;
    row_widths widths;
} header_candidate;

static span span_or_empty(const char *text)
{
    return (span){text, text ? strlen(text) : 0};
}

static header_search search_new(const reader_options *options, file_start start)
{
    const source *s = options->source;
    const file_format *format = &s->format;
    header_search q = {.options = options, .start = start, .base = {.format = format}};
    q.base.empty_is_text = options->model->hash.rules == RULES_DATAVAULT4DBT;
    q.base.verbatim =
        s->kind == SOURCE_QUERY || s->kind == SOURCE_STAGE_QUERY || options->origin == FILE_PARQUET;
    q.base.typed = options->origin == FILE_PARQUET || options->origin == FILE_XLSX;
    if (!q.base.verbatim) {
        q.base.comment = span_or_empty(format->comment);
        q.base.long_delimiter = span_or_empty(format->long_delimiter);
    }
    if (q.base.verbatim) {
        q.base.quote = '"';
        q.delimiters[0] = ',';
    } else if (format->width_count > 0) {
        q.delimiters[0] = ' ';
    } else {
        q.base.quote = format->quote;
        q.base.escape = format->escape;
        if (format->delimiter)
            q.delimiters[0] = format->delimiter;
        else
            memcpy(q.delimiters, DELIMITERS, sizeof DELIMITERS);
    }
    return q;
}

static header_line read_at(arena *a, const header_search *q, line_start at)
{
    dialect d = q->base;
    d.delimiter = at.delimiter;
    return header_line_read(a, q->options, &d, q->start, at.offset, at.line);
}

static header_candidate read_candidate(const header_search *q, line_start at)
{
    arena *scratch = arena_new();
    header_line h = read_at(scratch, q, at);
    if (h.missing.count > 0)
        header_line_add_unnamed(scratch, q->options, &h, q->start);
    header_candidate c = {
        at, h.fault != NULL, h.dialect.header.count, h.missing.count, h.wordy, h.found, {0}};
    if (c.missing == 0 && c.columns > 1 && !h.starts_alone && q->options->required.count < 2)
        c.widths = header_line_row_widths(&h, q->start);
    arena_free(scratch);
    return c;
}

static bool reads_better(const header_candidate *x, const header_candidate *y)
{
    /* A sound reading wins, unless it is sound only because the line lacks that delimiter. */
    if (x->fault != y->fault) {
        const header_candidate *sound = x->fault ? y : x;
        const bool is_unsplit = sound->columns == 1 && sound->missing > 0;
        return is_unsplit ? x->fault : y->fault;
    }
    /* A row of nothing but separators is blank, whatever other delimiters make of it. */
    if ((x->columns == 0) != (y->columns == 0))
        return x->columns == 0;
    if (x->missing != y->missing)
        return x->missing < y->missing;
    if (x->widths.fitting != y->widths.fitting)
        return x->widths.fitting > y->widths.fitting;
    return x->columns != y->columns ? x->columns > y->columns : x->found > y->found;
}

static header_candidate best_candidate(const header_search *q, line_start at)
{
    header_candidate best = {0};
    for (const char *d = q->delimiters; *d; d++) {
        at.delimiter = *d;
        const header_candidate c = read_candidate(q, at);
        if (d == q->delimiters || reads_better(&c, &best))
            best = c;
    }
    return best;
}

/* Moves on to a line that is not empty, and gives its text. */
static span filled_line_at(const header_search *q, line_start *at)
{
    const span text = q->start.text;
    for (; at->offset < text.length; at->offset++) {
        const char c = text.data[at->offset];
        if (c != '\r' && c != '\n')
            break;
        at->line += c == '\r' || at->offset == 0 || text.data[at->offset - 1] != '\r';
    }
    size_t end = at->offset;
    while (end < text.length && text.data[end] != '\r' && text.data[end] != '\n')
        end++;
    return (span){text.data + at->offset, end - at->offset};
}

/* The same, for one that is no comment either. */
static span line_at(const header_search *q, line_start *at)
{
    const span prefix = q->base.comment;
    span line = filled_line_at(q, at);
    while (prefix.length > 0 && line.length >= prefix.length &&
           memcmp(line.data, prefix.data, prefix.length) == 0) {
        at->offset += line.length;
        line = filled_line_at(q, at);
    }
    return line;
}

/* Excel's "sep=;", which may be in quotes. */
static bool take_sep_line(header_search *q, span line)
{
    if (line.length > 0 && line.data[0] == '"')
        line = (span){line.data + 1, line.length - 1};
    const size_t at = sizeof "sep=" - 1;
    if (line.length <= at || strncasecmp(line.data, "sep=", at) != 0 || line.data[at] == '"' ||
        (signed char)line.data[at] <= 0)
        return false;
    for (size_t i = at + 1; i < line.length; i++)
        if (!strchr(",;\t|\" ", line.data[i]))
            return false;
    if (q->delimiters[1] && line.data[at] != q->base.quote && line.data[at] != q->base.escape)
        memcpy(q->delimiters, (char[]){line.data[at], '\0'}, 2);
    return true;
}

static bool rows_agree(const header_candidate *c, size_t required)
{
    return c->columns > 1 && 2 * c->widths.fitting >= c->widths.rows &&
           (c->widths.rows > 0 || required > 0);
}

/* The header, or else the line that comes nearest. */
static header_candidate find_line(header_search *q)
{
    const size_t required = q->options->required.count;
    header_candidate best = {0};
    line_start at = {.line = 1};
    for (int tried = 0; tried < HEADER_LINES; tried++) {
        const span line = line_at(q, &at);
        if (line.length == 0)
            break;
        const header_candidate c =
            take_sep_line(q, line) ? (header_candidate){0} : best_candidate(q, at);
        at.offset += line.length;
        if (c.columns == 0 && !c.fault)
            continue;
        /* Without required columns, skipping a faulty line could make a row the header. */
        if (required == 0 && c.fault)
            return best.place.line ? best : c;
        if (c.missing == 0 && (required > 1 || rows_agree(&c, required)))
            return required > 0 || c.wordy || !best.place.line ? c : best;
        if (!best.place.line || c.missing < best.missing)
            best = c;
    }
    return best;
}

/* Without a header line: the delimiter that gives the most rows the right number of fields. */
static header_line given_header(header_search *q)
{
    line_start at = {.line = 1};
    const span first = line_at(q, &at);
    size_t end = take_sep_line(q, first) ? at.offset + first.length : 0;
    for (size_t i = 0; i < q->base.format->skip_lines; i++) {
        at.offset = end;
        const size_t length = line_at(q, &at).length;
        end = at.offset + length;
    }
    header_line best = {0};
    size_t best_fitting = 0;
    for (const char *d = q->delimiters; *d; d++) {
        header_line h = {.dialect = q->base, .end = end};
        h.dialect.delimiter = *d;
        h.dialect.header = h.dialect.labels = q->base.format->columns;
        const row_widths widths = header_line_row_widths(&h, q->start);
        const size_t fitting = widths.fitting + widths.exact;
        if (d == q->delimiters || (h.dialect.header.count > 1 && fitting > best_fitting)) {
            best = h;
            best_fitting = fitting;
        }
    }
    return best;
}

/* A stray delimiter in a row whose last value is empty also leaves an empty field at the end. So
 * such fields pass only if the header has them, or if the first rows show them to be the rule. */
static void settle_line_ends(const header_search *q, header_line *h)
{
    dialect *d = &h->dialect;
    if (d->verbatim || q->options->source->format.width_count > 0)
        return;
    const row_widths widths = header_line_row_widths(h, q->start);
    d->delimiter_ends_line = 2 * widths.spare > widths.rows && widths.exact == 0;
    d->spare_fields = h->found > d->header.count ? h->found - d->header.count : 0;
    if (d->delimiter_ends_line && widths.spare_fields > d->spare_fields)
        d->spare_fields = widths.spare_fields;
}

/* Labels as a row that repeats them would have them. */
static void tidy_labels(arena *a, const file_format *format, dialect *d)
{
    const trim_mode trim = format->trim;
    const bool trimmed = trim == TRIM_YES || (trim == TRIM_UNSET && format->width_count > 0);
    names labels = {0};
    for (size_t i = 0; i < d->labels.count; i++) {
        span label = {d->labels.items[i], strlen(d->labels.items[i])};
        if (trimmed)
            label = trim_spaces(label);
        else if (d->space_after_delimiter && i > 0 && label.data[0] == ' ')
            label = (span){label.data + 1, label.length - 1};
        names_add(a, &labels, arena_copy_bytes(a, label.data, label.length));
    }
    d->labels = labels;
}

static const char *signature(arena *a, const dialect *d)
{
    const char *text =
        d->header_rows.count > 0 ? names_join(a, d->header_rows, "\n") : d->header_line;
    return text_digest(a, arena_printf(a, "%s%d %d %d %d %d %zu %d %d %s\n%s",
                                       d->typed ? "typed " : "", d->delimiter, d->quote, d->escape,
                                       d->space_after_delimiter, d->delimiter_ends_line,
                                       d->spare_fields, d->empty_is_text, d->verbatim,
                                       names_join(a, d->header, ","), text ? text : ""));
}

static bool check(arena *a, const header_search *q, const header_line *h, dv_error *err)
{
    const header_site site = {q->options, q->start, line_at(q, &(line_start){.offset = h->end})};
    return header_check(a, &site, h, err);
}

static bool choose_header(arena *a, header_search *q, header_line *out, dv_error *err)
{
    if (!q->base.format->has_header && !q->base.verbatim) {
        *out = given_header(q);
        out->missing = names_without(a, q->options->required, out->dialect.header);
        return check(a, q, out, err);
    }
    const line_start at = q->base.verbatim ? (line_start){0, 1, ','} : find_line(q).place;
    if (at.line == 0) {
        error_set(err, DV_BAD_INPUT, "file \"%s\" has no header", q->options->file->name);
        return error_hint(err, "Even a delivery without rows needs its header line.");
    }
    *out = read_at(a, q, at);
    header_line_add_unnamed(a, q->options, out, q->start);
    return check(a, q, out, err);
}

/* The number of the line that follows the text. The header of a Parquet file is not one of its
 * rows. */
static int64_t line_after(const dialect *d, span text)
{
    if (d->typed)
        return typed_csv_count_rows(text) + !d->verbatim;
    return splitter_count_lines(text) + 1;
}

bool header_find(arena *a, const reader_options *options, file_start start, file_shape *out,
                 dv_error *err)
{
    header_search q = search_new(options, start);
    header_line h = {.dialect = q.base};
    if (!choose_header(a, &q, &h, err))
        return false;
    settle_line_ends(&q, &h);
    tidy_labels(a, &options->source->format, &h.dialect);
    h.dialect.signature = signature(a, &h.dialect);
    const char *text = start.text.data;
    if (h.end > 0 && h.end < start.text.length && text[h.end - 1] == '\r' && text[h.end] == '\n')
        h.end++;
    line_start first_row = {.offset = h.end};
    (void)line_at(&q, &first_row);
    h.dialect.first_row_line = line_after(&h.dialect, (span){text, first_row.offset});
    *out = (file_shape){h.dialect, h.end, line_after(&h.dialect, (span){text, h.end})};
    return true;
}
