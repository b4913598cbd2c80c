/* encoding -> for each sample: delimiter, comments, header, footer -> the keys -> trials of the
 * keys that settle refused rows
 *
 * Where samples differ, the one with the most lines decides, and the last trial reports the rest.
 */
#include "cli/init/format/init_format.h"

#include <inttypes.h>

#include "cli/init/format/init_comments.h"
#include "cli/init/format/init_encoding.h"
#include "cli/init/format/init_footer.h"
#include "cli/init/format/init_header.h"
#include "cli/init/format/init_split.h"
#include "cli/init/init_trial.h"
#include "stage/csv/header.h"
#include "stage/csv/header_collisions.h"

enum { FEWEST_SHORT_ROWS = 3 };

/* What one sample shows. */
typedef struct {
    init_split split;
    init_header header;
    init_footer footer;
} shape;

typedef struct {
    arena *arena;
    init_sample *samples;
    size_t count;
    init_text encoding; /* by which to read */
    init_text keys;     /* all but the encoding */
    init_text pins;     /* header.<column>, for labels that give one name */
    names pinned;
    init_comments *comments; /* of each sample */
    bool comment_key;
} finding;

static init_text both(const init_text *first, const init_text *second)
{
    init_text text = {.arena = first->arena};
    init_append(&text, first);
    init_append(&text, second);
    return text;
}

/* Such columns are numbered by position. With their labels in the config they may change places. */
static void pin_colliding_labels(finding *f, const dialect *d)
{
    const names rivals = header_collisions_rivals(f->arena, d->labels);
    for (size_t i = 0; i < rivals.count; i++) {
        const char *label = rivals.items[i];
        const char quote = strchr(label, '"') ? '\'' : '"';
        if (!*label || names_have(f->pinned, label) || strchr(label, quote))
            continue;
        names_add(f->arena, &f->pinned, label);
        init_write(&f->pins, "header.%s = %c%s%c", d->header.items[i], quote, label, quote);
    }
}

/* The reader names the columns, from the header's lines alone. */
static bool name_columns(finding *f, init_text *format, const shape *s, init_sample *sample,
                         dv_error *err)
{
    arena *a = format->arena;
    if (s->header.lines > 1)
        init_write(format, "header_lines = %zu", s->header.lines);
    init_append(format, &f->pins);
    const model *m = init_format_model(format, err);
    if (!m)
        return false;
    init_text lines = {.arena = a};
    for (size_t i = 0; i < s->header.lines; i++)
        names_add(a, &lines.lines, s->split.first.lines[s->header.titles + i].raw);
    const char *text = init_joined(&lines);
    const reader_options options = {
        .model = m, .source = &m->sources[0], .file = &(batch_file){.name = sample->name}};
    file_shape found;
    if (!header_find(a, &options, (file_start){{text, strlen(text)}, true}, &found, err))
        return false;
    sample->header = found.dialect.header;
    pin_colliding_labels(f, &found.dialect);
    return true;
}

static init_text split_format(const finding *f, const shape *s)
{
    init_text format = both(&f->encoding, &(init_text){0});
    init_write(&format, "%s", s->split.key);
    return format;
}

static bool find_splits(finding *f, shape *shapes, dv_error *err)
{
    f->comments = ARENA_NEW(f->arena, init_comments, f->count);
    for (size_t i = 0; i < f->count; i++) {
        if (!init_find_split(&f->encoding, &f->samples[i], &shapes[i].split, err))
            return false;
        const init_text format = split_format(f, &shapes[i]);
        if (!init_find_comments(&format, &shapes[i].split, &f->samples[i], &f->comments[i], err))
            return false;
    }
    f->comment_key = init_wants_comment_key(f->comments, f->count);
    return true;
}

static bool find_shape(finding *f, size_t n, shape *out, dv_error *err)
{
    init_sample *sample = &f->samples[n];
    excerpt *first = &out->split.first;
    init_text format = split_format(f, out);
    size_t comments = f->comments[n].on_top < first->count ? f->comments[n].on_top : 0;
    if (f->comment_key) {
        comments = 0;
        init_write(&format, INIT_COMMENT_KEY);
        if (!excerpt_first(&format, out->split.widths, sample, first, err))
            return false;
    }
    excerpt last;
    if (!excerpt_last(&format, out->split.widths, sample, &last, err))
        return false;
    const excerpt table = {first->lines + comments, first->count - comments, 0};
    out->header = init_find_header(f->arena, &table);
    out->header.titles += comments;
    out->footer = init_find_footer(first, out->header.titles + out->header.lines, &last);
    return out->header.lines == 0 || name_columns(f, &format, out, sample, err);
}

/* The fewest lines above the rows of any sample, since one too many would be a lost row. */
static size_t lines_to_skip(const shape *shapes, size_t count)
{
    size_t fewest = SIZE_MAX;
    for (const shape *s = shapes; s < shapes + count; s++) {
        const size_t above = s->split.first.lines[s->header.titles].records_above + s->header.lines;
        fewest = above < fewest ? above : fewest;
    }
    return fewest;
}

static void ask_for_header(init_text *question, const shape *s)
{
    arena *a = question->arena;
    const excerpt_line *top = &s->split.first.lines[s->header.titles];
    init_note(
        question,
        "Is %s the header? It could be a row. If it is, write \"header = yes\". If not, write \"header = no\", take the # from \"columns\"%s, and use those names wherever the draft names a column.",
        init_quote(a, top->raw), top->records_above > 0 ? " and \"skip_lines\"" : "");
    init_write(question, "header = ?");
    init_write(question, "# columns = %s", excerpt_column_names(a, s->header.fields));
    if (top->records_above > 0)
        init_write(question, "# skip_lines = %zu", top->records_above);
}

static void write_header(init_text *keys, const shape *s, size_t skipped)
{
    const init_header *h = &s->header;
    const excerpt_line *top = &s->split.first.lines[h->titles];
    const char *text = init_quote(keys->arena, top->raw);
    if (h->lines == 0) {
        init_note(keys,
                  "Line %" PRId64
                  ", %s, looks like a row, not a header. Give the columns their names.",
                  top->number, text);
        excerpt_write_columns(keys, h->fields);
        if (h->titles > 0 && skipped > 0) {
            init_note(keys, "The lines above it are taken for titles and are not loaded.");
            init_write(keys, "skip_lines = %zu", skipped);
        }
        return;
    }
    if (h->titles > 0)
        init_note(keys, "The header is line %" PRId64 ", %s. The lines above it are not loaded.",
                  top->number, text);
    if (h->evidence == HEADER_BY_WORDS)
        init_note(
            keys,
            "All columns are text, so only its place and its words mark %s as the header. If it is a row, set \"header = no\" and \"columns\".",
            text);
    if (h->lines > 1) {
        init_note(keys,
                  "Lines %" PRId64 " to %" PRId64
                  " are taken for one header. Check that the last is no row.",
                  top->number, top[h->lines - 1].number);
        init_write(keys, "header_lines = %zu", h->lines);
    }
}

static const shape *longest(const shape *shapes, size_t count)
{
    const shape *best = shapes;
    for (const shape *s = shapes; s < shapes + count; s++)
        if (s->footer.rows > best->footer.rows)
            best = s;
    return best;
}

static void write_shapes(finding *f, const shape *shapes, init_format *out)
{
    const shape *lead = longest(shapes, f->count);
    init_footer *footers = ARENA_NEW(f->arena, init_footer, f->count);
    bool same_split = true;
    const char *comment_note = NULL;
    for (size_t i = 0; i < f->count; i++) {
        const shape *s = &shapes[i];
        same_split &= text_equal(s->split.key, lead->split.key);
        if (!comment_note)
            comment_note = f->comments[i].note;
        if (s->header.lines != lead->header.lines)
            f->samples[i].header = f->samples[lead - shapes].header;
        footers[i] = s->footer;
    }
    if (lead->split.advice)
        init_note(&f->keys, "%s", lead->split.advice);
    if (lead->split.needs_key || (same_split && lead->header.lines == 0))
        init_write(&f->keys, "%s", lead->split.key);
    else if (same_split)
        out->delimiter = lead->split.key;
    if (comment_note)
        init_note(&f->keys, "%s", comment_note);
    if (f->comment_key) {
        init_note(&f->keys, "Lines that start with # are taken for comments and are not loaded.");
        init_write(&f->keys, INIT_COMMENT_KEY);
    }
    write_header(&f->keys, lead, lines_to_skip(shapes, f->count));
    if (lead->header.evidence == HEADER_BY_PLACE && lead->header.lines == 1)
        ask_for_header(&out->question, lead);
    if (lead->header.lines > 0)
        init_append(&f->keys, &f->pins);
    init_write_footer(&f->keys, footers, f->count);
}

/* With one more key, unless that is NULL. */
static bool try_keys(const finding *f, const char *key, init_trial *out, dv_error *err)
{
    init_text format = both(&f->encoding, &f->keys);
    if (key)
        init_write(&format, "%s", key);
    const model *m = init_format_model(&format, err);
    return m && init_try(f->arena, m, f->samples, f->count, true, out, err);
}

/* Without quotes, quoted values would keep theirs. So that is tried only where most quotes stray.
 */
static bool settle_quotes(finding *f, init_trial *trial, dv_error *err)
{
    static const char *const KEYS[] = {"escape = backslash", "quote = none"};
    const size_t tried = trial->stray_quotes > trial->quoted ? 2 : 1;
    for (size_t i = 0; i < tried && trial->stray_quotes > 0; i++) {
        init_trial other;
        if (!try_keys(f, KEYS[i], &other, err))
            return false;
        if (other.stray_quotes > 0 || other.rejects + trial->stray_quotes > trial->rejects ||
            other.rows <= trial->rows)
            continue;
        init_note(&f->keys,
                  "Some values have quotes that are not doubled. With \"%s\" they all can be read.",
                  KEYS[i]);
        init_write(&f->keys, "%s", KEYS[i]);
        *trial = other;
    }
    return true;
}

/* A key is drafted for what is the sender's habit. A few short rows are damage, and stay refused.
 */
static bool settle_rejects(finding *f, dv_error *err)
{
    init_trial trial;
    if (!try_keys(f, NULL, &trial, err) || !settle_quotes(f, &trial, err))
        return false;
    if (trial.totals > 0 && trial.ends_in_totals == f->count) {
        init_note(&f->keys,
                  "Rows of totals are not loaded. To load them, set \"total_rows = keep\".");
        init_write(&f->keys, "total_rows = skip");
    } else if (trial.totals > 0) {
        init_note(
            &f->keys,
            "Some rows look like totals, and are loaded. To drop them, set \"total_rows = skip\".");
        init_write(&f->keys, "total_rows = keep");
    }
    if (trial.short_rows >= FEWEST_SHORT_ROWS && trial.short_rows * 4 >= trial.rows &&
        trial.long_rows == 0) {
        init_note(&f->keys,
                  "Many rows have too few fields. Check that it is the last ones that they lack.");
        init_write(&f->keys, "short_rows = pad");
    }
    return true;
}

bool init_find_format(arena *a, init_sample *samples, size_t count, init_format *out, dv_error *err)
{
    *out = (init_format){.text = {.arena = a}, .question = {.arena = a}};
    finding f = {a, samples, count, {.arena = a}, {.arena = a}, {.arena = a}, {0}, NULL, false};
    if (!init_encoding(samples, count, &out->text, &f.encoding, err))
        return false;
    out->readable = names_without(a, f.encoding.lines, out->text.lines).count == 0;
    shape *shapes = ARENA_NEW(a, shape, count);
    if (!find_splits(&f, shapes, err))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!find_shape(&f, i, &shapes[i], err))
            return false;
    write_shapes(&f, shapes, out);
    if (!settle_rejects(&f, err))
        return false;
    init_append(&out->text, &f.keys);
    const init_text reading = both(&f.encoding, &f.keys);
    out->model = init_format_model(&reading, err);
    return out->model != NULL;
}
