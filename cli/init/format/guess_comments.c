/* `comment` drops every line that starts with #, also a row of a later delivery. So it is drafted
 * only where nothing else will do, and never if it would drop a row of a sample. */
#include "cli/init/format/guess_comments.h"

#include <inttypes.h>

#include "cli/init/format/guess_header.h"
#include "stage/csv/header/header.h"

typedef struct {
    arena *arena;
    const sample_file *sample;
    size_t fields;   /* of a row */
    int64_t top_end; /* the first line that does not start with # */
    bool top_fits;   /* the newest of the lines above that has as many fields as a row */
    comments_guess *out;
} comment_counts;

static bool fits(const comment_counts *c, const sample_line *line)
{
    return line->found == c->fields && (line->filled > 1 || c->fields == 1);
}

static void count_on_top(comment_counts *c, const sample_line *line)
{
    comments_guess *out = c->out;
    const bool in_reach = out->on_top++ < HEADER_LINES;
    c->top_fits = in_reach && fits(c, line);
    if (fits(c, line) && line->raw[1] != ' ' && (in_reach || sample_line_has_number(line)))
        out->forbid_key = true;
    /* A load could take it for the header, or its quote could swallow the header. */
    if (fits(c, line) || line->found == 0 || line->lines > 1)
        out->need_key = true;
}

static void count_line(void *context, const sample_line *line)
{
    comment_counts *c = context;
    if (line->number < c->top_end) {
        count_on_top(c, line);
        return;
    }
    if (line->found != c->fields || (line->filled == 1 && line->raw[1] == ' ')) {
        c->out->need_key = true;
        return;
    }
    if (!c->out->note)
        c->out->note = arena_printf(
            c->arena,
            "Line %" PRId64
            " of \"%s\", %s, fits the columns and is loaded as a row. To set \"comment\" would drop it.",
            line->number, c->sample->name, draft_quote(c->arena, line->raw));
}

bool guess_comments(const draft_text *format, const delimiter_guess *split,
                    const sample_file *sample, comments_guess *out, dv_error *err)
{
    *out = (comments_guess){0};
    arena *a = format->arena;
    draft_text keyed = {.arena = a};
    draft_append(&keyed, format);
    draft_write(&keyed, COMMENT_KEY_LINE);
    sample_lines rest;
    if (!sample_lines_first(&keyed, split->widths, sample, &rest, err))
        return false;
    if (rest.count == 0) {
        out->forbid_key = true;
        return true;
    }
    size_t fitting = 0;
    comment_counts c = {.arena = a,
                        .sample = sample,
                        .fields = sample_lines_usual_fields(&rest, &fitting),
                        .top_end = rest.lines->number,
                        .out = out};
    if (!sample_lines_visit(format, split->widths, sample, '#', count_line, &c, err))
        return false;
    /* The last line on top may be the header. */
    if (out->forbid_key || c.top_fits)
        *out = (comments_guess){.forbid_key = true, .note = out->note};
    out->forbid_key |= out->note != NULL;
    if (out->on_top == 0 && !out->need_key && split->first.lines->raw[0] != '#')
        out->note = NULL;

    const header_guess header = guess_header(a, &rest);
    out->headless = header.lines == 0;
    /* No row can be taken for a comment where rows start with a number. */
    const bool numbered = cell_is_numeric(sample_line_cell(&rest.lines[header.titles], 0));
    if (out->on_top > 0)
        out->need_key |= out->on_top + header.titles >= HEADER_LINES || (out->headless && numbered);
    return true;
}

bool guess_comments_need_key(const comments_guess *found, size_t count)
{
    bool needed = false;
    for (const comments_guess *c = found; c < found + count; c++) {
        if (c->forbid_key)
            return false;
        needed |= c->need_key || (c->headless && c->on_top != found->on_top);
    }
    return needed;
}
