/* encoding -> for each sample: delimiter, comments, header, footer -> the keys -> trials of the
 * keys that settle refused rows
 *
 * Where samples differ, the one with the most lines decides, and the last trial reports the rest.
 */
#include "cli/init_format.h"

#include <inttypes.h>

#include "cli/init_encoding.h"
#include "cli/init_footer.h"
#include "cli/init_header.h"
#include "cli/init_split.h"
#include "cli/init_trial.h"
#include "common/naming.h"
#include "stage/header.h"

enum { FEWEST_SHORT_ROWS = 3 };

static const char COMMENT_KEY[] = "comment = \"#\"";

/* What one sample shows. */
typedef struct {
    init_split split;
    bool comments;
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
} finding;

static init_text both(const init_text *first, const init_text *second)
{
    init_text text = {.arena = first->arena};
    init_append(&text, first);
    init_append(&text, second);
    return text;
}

/* A header may start with #, and so may a row. Then the sign cannot mean a comment. */
static bool has_comments(const excerpt *e)
{
    size_t fitting = 0;
    const size_t usual = excerpt_usual_fields(e, &fitting);
    size_t comments = 0;
    for (size_t i = 0; i < e->count; i++) {
        const excerpt_line *line = &e->lines[i];
        if (line->raw[0] != '#')
            continue;
        const bool out_of_reach = i >= HEADER_LINES && comments == i;
        const bool last_on_top = comments == i && (i + 1 == e->count || line[1].raw[0] != '#');
        const bool fits = line->found == usual && (line->filled > 1 || usual == 1);
        if (fits && !out_of_reach && (last_on_top || line->raw[1] != ' '))
            return false;
        comments++;
    }
    return comments > 0 && comments < e->count;
}

/* Such columns are numbered by position. With their labels in the config they may change places. */
static void pin_colliding_labels(finding *f, const dialect *d)
{
    names labels = {0};
    names plain = {0};
    for (size_t i = 0; i < d->labels.count; i++) {
        const span label = fields_trim((span){d->labels.items[i], strlen(d->labels.items[i])});
        names_add(f->arena, &labels, arena_copy_bytes(f->arena, label.data, label.length));
        names_add(f->arena, &plain, naming_column(f->arena, label));
    }
    for (size_t i = 0; i < labels.count; i++) {
        const char *label = labels.items[i];
        bool collides = false;
        for (size_t j = 0; *plain.items[i] && j < labels.count; j++)
            collides |=
                text_equal(plain.items[i], plain.items[j]) && !text_equal(label, labels.items[j]);
        const char quote = strchr(label, '"') ? '\'' : '"';
        if (!collides || names_have(f->pinned, label) || strchr(label, quote))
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

static bool find_shape(finding *f, init_sample *sample, shape *out, dv_error *err)
{
    if (!init_find_split(&f->encoding, sample, &out->split, err))
        return false;
    excerpt *first = &out->split.first;
    init_text format = both(&f->encoding, &(init_text){0});
    init_write(&format, "%s", out->split.key);
    out->comments = has_comments(first);
    if (out->comments) {
        init_write(&format, COMMENT_KEY);
        if (!excerpt_first(&format, out->split.widths, sample, first, err))
            return false;
    }
    excerpt last;
    if (!excerpt_last(&format, out->split.widths, sample, &last, err))
        return false;
    out->header = init_find_header(f->arena, first);
    out->footer = init_find_footer(first, out->header.titles + out->header.lines, &last);
    return out->header.lines == 0 || name_columns(f, &format, out, sample, err);
}

static void write_header(init_text *keys, const shape *s)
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
        if (h->titles > 0) {
            init_note(keys, "The lines above it are taken for titles and are not loaded.");
            init_write(keys, "skip_lines = %zu", top->records_above);
        }
        return;
    }
    if (h->titles > 0)
        init_note(keys, "The header is line %" PRId64 ", %s. The lines above it are not loaded.",
                  top->number, text);
    if (h->doubtful)
        init_note(
            keys,
            "Only its place marks %s as the header. If it is a row, set \"header = no\" and \"columns\".",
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
    bool comments = false;
    for (size_t i = 0; i < f->count; i++) {
        const shape *s = &shapes[i];
        same_split &= text_equal(s->split.key, lead->split.key);
        comments |= s->comments;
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
    if (comments) {
        init_note(&f->keys, "Lines that start with # are taken for comments and are not loaded.");
        init_write(&f->keys, COMMENT_KEY);
    }
    write_header(&f->keys, lead);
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
    *out = (init_format){.text = {.arena = a}};
    finding f = {a, samples, count, {.arena = a}, {.arena = a}, {.arena = a}, {0}};
    if (!init_encoding(samples, count, &out->text, &f.encoding, err))
        return false;
    out->readable = names_without(a, f.encoding.lines, out->text.lines).count == 0;
    shape *shapes = ARENA_NEW(a, shape, count);
    for (size_t i = 0; i < count; i++)
        if (!find_shape(&f, &samples[i], &shapes[i], err))
            return false;
    write_shapes(&f, shapes, out);
    if (!settle_rejects(&f, err))
        return false;
    init_append(&out->text, &f.keys);
    const init_text reading = both(&f.encoding, &f.keys);
    out->model = init_format_model(&reading, err);
    return out->model != NULL;
}
