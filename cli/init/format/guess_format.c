/* JSON and Parquet name their columns, and need nothing guessed. A sheet has no encoding or
 * delimiter. Otherwise:
 *
 * First the encoding is guessed, and then for each sample its delimiter, comments, header and
 * footer. That gives the format keys. If a dry run by those keys rejects rows, keys such as
 * `escape` and `short_rows` are tried as well.
 *
 * Where samples differ, the one with the most lines decides, and init.c reports the rest. */
#include "cli/init/format/guess_format.h"

#include <inttypes.h>

#include "cli/init/format/guess_comments.h"
#include "cli/init/format/guess_delimiter.h"
#include "cli/init/format/guess_encoding.h"
#include "cli/init/format/guess_footer.h"
#include "cli/init/format/guess_header.h"
#include "cli/init/sample_reader.h"
#include "stage/csv/header/header.h"
#include "stage/csv/header/header_collisions.h"

enum { FEWEST_SHORT_ROWS = 3 };

/* What one sample shows. */
typedef struct {
    delimiter_guess split;
    header_guess header;
    footer_guess footer;
} sample_layout;

typedef struct {
    arena *arena;
    sample_file *samples;
    size_t count;
    bool is_sheet;
    draft_text reading; /* the table's keys, and the encoding by which to read */
    draft_text keys;    /* all others */
    draft_text pins;    /* header.<column>, for labels that give one name */
    names pinned;
    comments_guess *comments; /* of each sample */
    bool comment_key;
} format_search;

static draft_text concatenated(const draft_text *first, const draft_text *second)
{
    draft_text text = {.arena = first->arena};
    draft_append(&text, first);
    draft_append(&text, second);
    return text;
}

/* Such columns are numbered by position. With their labels in the config they may change places. */
static void pin_colliding_labels(format_search *f, const dialect *d)
{
    const names rivals = header_collisions_rivals(f->arena, d->labels);
    for (size_t i = 0; i < rivals.count; i++) {
        const char *label = rivals.items[i];
        const char quote = strchr(label, '"') ? '\'' : '"';
        if (!*label || names_have(f->pinned, label) || strchr(label, quote))
            continue;
        names_add(f->arena, &f->pinned, label);
        draft_write(&f->pins, "header.%s = %c%s%c", d->header.items[i], quote, label, quote);
    }
}

/* The reader names the columns, from the header's lines alone. */
static bool name_columns(format_search *f, draft_text *format, const sample_layout *s,
                         sample_file *sample, dv_error *err)
{
    arena *a = format->arena;
    if (s->header.lines > 1)
        draft_write(format, "header_lines = %zu", s->header.lines);
    draft_append(format, &f->pins);
    const model *m = draft_format_model(format, err);
    if (!m)
        return false;
    draft_text lines = {.arena = a};
    for (size_t i = 0; i < s->header.lines; i++)
        names_add(a, &lines.lines, s->split.first.lines[s->header.titles + i].raw);
    const char *text = draft_joined(&lines);
    const reader_options options = {
        .model = m, .source = &m->sources[0], .file = &(batch_file){.name = sample->name}};
    file_shape found;
    if (!header_find(a, &options, (file_start){{text, strlen(text)}, true}, &found, err))
        return false;
    sample->header = found.dialect.header;
    pin_colliding_labels(f, &found.dialect);
    return true;
}

static draft_text split_format(const format_search *f, const sample_layout *s)
{
    draft_text format = concatenated(&f->reading, &(draft_text){0});
    draft_write(&format, "%s", s->split.key);
    return format;
}

static bool find_splits(format_search *f, sample_layout *layouts, dv_error *err)
{
    f->comments = ARENA_NEW(f->arena, comments_guess, f->count);
    for (size_t i = 0; i < f->count; i++) {
        if (f->is_sheet) {
            if (!guess_delimiter_of_sheet(&f->reading, &f->samples[i], &layouts[i].split, err))
                return false;
            continue;
        }
        if (!guess_delimiter(&f->reading, &f->samples[i], &layouts[i].split, err))
            return false;
        const draft_text format = split_format(f, &layouts[i]);
        if (!guess_comments(&format, &layouts[i].split, &f->samples[i], &f->comments[i], err))
            return false;
    }
    f->comment_key = guess_comments_need_key(f->comments, f->count);
    return true;
}

static bool find_layout(format_search *f, size_t n, sample_layout *out, dv_error *err)
{
    sample_file *sample = &f->samples[n];
    sample_lines *first = &out->split.first;
    draft_text format = split_format(f, out);
    size_t comments = f->comments[n].on_top < first->count ? f->comments[n].on_top : 0;
    if (f->comment_key) {
        comments = 0;
        draft_write(&format, COMMENT_KEY_LINE);
        if (!sample_lines_first(&format, out->split.widths, sample, first, err))
            return false;
    }
    sample_lines last;
    if (!sample_lines_last(&format, out->split.widths, sample, &last, err))
        return false;
    const sample_lines table = {first->lines + comments, first->count - comments, 0};
    out->header = guess_header(f->arena, &table);
    out->header.titles += comments;
    out->footer = guess_footer(first, out->header.titles + out->header.lines, &last);
    return out->header.lines == 0 || name_columns(f, &format, out, sample, err);
}

/* The fewest lines above the rows of any sample, since one too many would be a lost row. */
static size_t lines_to_skip(const sample_layout *layouts, size_t count)
{
    size_t fewest = SIZE_MAX;
    for (const sample_layout *s = layouts; s < layouts + count; s++) {
        const size_t above = s->split.first.lines[s->header.titles].records_above + s->header.lines;
        fewest = above < fewest ? above : fewest;
    }
    return fewest;
}

/* Each width needs a name, also if most lines end before it. */
static size_t count_columns(const sample_layout *s)
{
    return s->split.widths > 0 ? s->split.widths : s->header.fields;
}

static void ask_for_header(draft_text *question, const sample_layout *s)
{
    arena *a = question->arena;
    const sample_line *top = &s->split.first.lines[s->header.titles];
    draft_note(
        question,
        "Is %s the header? It could be a row. If it is, write \"header = yes\". If not, write \"header = no\", take the # from \"columns\"%s, and use those names wherever the draft names a column.",
        draft_quote(a, top->raw), top->records_above > 0 ? " and \"skip_lines\"" : "");
    draft_write(question, "header = ?");
    draft_write(question, "# columns = %s", sample_lines_column_names(a, count_columns(s)));
    if (top->records_above > 0)
        draft_write(question, "# skip_lines = %zu", top->records_above);
}

static void write_header(draft_text *keys, const sample_layout *s, size_t skipped)
{
    const header_guess *h = &s->header;
    const sample_line *top = &s->split.first.lines[h->titles];
    const char *text = draft_quote(keys->arena, top->raw);
    if (h->lines == 0) {
        draft_note(keys,
                   "Line %" PRId64
                   ", %s, looks like a row, not a header. Give the columns their names.",
                   top->number, text);
        sample_lines_write_columns(keys, count_columns(s));
        if (h->titles > 0 && skipped > 0) {
            draft_note(keys, "The lines above it are taken for titles and are not loaded.");
            draft_write(keys, "skip_lines = %zu", skipped);
        }
        return;
    }
    if (h->titles > 0)
        draft_note(keys, "The header is line %" PRId64 ", %s. The lines above it are not loaded.",
                   top->number, text);
    if (h->evidence == HEADER_BY_WORDS)
        draft_note(
            keys,
            "All columns are text, so only its place and its words mark %s as the header. If it is a row, set \"header = no\" and \"columns\".",
            text);
    if (h->lines > 1) {
        draft_note(keys,
                   "Lines %" PRId64 " to %" PRId64
                   " are taken for one header. Check that the last is no row.",
                   top->number, top[h->lines - 1].number);
        draft_write(keys, "header_lines = %zu", h->lines);
    }
}

static const sample_layout *longest(const sample_layout *layouts, size_t count)
{
    const sample_layout *best = layouts;
    for (const sample_layout *s = layouts; s < layouts + count; s++)
        if (s->footer.rows > best->footer.rows)
            best = s;
    return best;
}

static void write_layouts(format_search *f, const sample_layout *layouts, format_guess *out)
{
    const sample_layout *lead = longest(layouts, f->count);
    footer_guess *footers = ARENA_NEW(f->arena, footer_guess, f->count);
    bool same_split = !f->is_sheet; /* and worth a key */
    const char *comment_note = NULL;
    for (size_t i = 0; i < f->count; i++) {
        const sample_layout *s = &layouts[i];
        same_split &= text_equal(s->split.key, lead->split.key);
        if (!comment_note)
            comment_note = f->comments[i].note;
        if (s->header.lines != lead->header.lines)
            f->samples[i].header = f->samples[lead - layouts].header;
        footers[i] = s->footer;
    }
    if (lead->split.advice)
        draft_note(&f->keys, "%s", lead->split.advice);
    if (lead->split.needs_key || (same_split && lead->header.lines == 0))
        draft_write(&f->keys, "%s", lead->split.key);
    else if (same_split)
        out->delimiter = lead->split.key;
    if (comment_note)
        draft_note(&f->keys, "%s", comment_note);
    if (f->comment_key) {
        draft_note(&f->keys, "Lines that start with # are taken for comments and are not loaded.");
        draft_write(&f->keys, COMMENT_KEY_LINE);
    }
    write_header(&f->keys, lead, lines_to_skip(layouts, f->count));
    if (lead->header.evidence == HEADER_BY_PLACE && lead->header.lines == 1)
        ask_for_header(&out->question, lead);
    if (lead->header.lines > 0)
        draft_append(&f->keys, &f->pins);
    guess_footer_write(&f->keys, footers, f->count);
}

/* With one more key, unless that is NULL. */
static bool try_keys(const format_search *f, const char *key, sample_dry_run *out, dv_error *err)
{
    draft_text format = concatenated(&f->reading, &f->keys);
    if (key)
        draft_write(&format, "%s", key);
    const model *m = draft_format_model(&format, err);
    return m && sample_reader_dry_run(f->arena, m, f->samples, f->count, true, out, err);
}

/* Without quotes, quoted values would keep theirs. So that is tried only where most
 * quotes stray. */
static bool resolve_quotes(format_search *f, sample_dry_run *dry_run, dv_error *err)
{
    static const char *const KEYS[] = {"escape = backslash", "quote = none"};
    const size_t tried = dry_run->stray_quotes > dry_run->quoted ? 2 : 1;
    for (size_t i = 0; i < tried && dry_run->stray_quotes > 0; i++) {
        sample_dry_run other;
        if (!try_keys(f, KEYS[i], &other, err))
            return false;
        if (other.stray_quotes > 0 || other.rejects + dry_run->stray_quotes > dry_run->rejects ||
            other.rows <= dry_run->rows)
            continue;
        draft_note(
            &f->keys,
            "Some values have quotes that are not doubled. With \"%s\" they all can be read.",
            KEYS[i]);
        draft_write(&f->keys, "%s", KEYS[i]);
        *dry_run = other;
    }
    return true;
}

/* A key is drafted for what is the sender's habit. A few short rows are damage, and
 * stay rejected. */
static bool resolve_rejects(format_search *f, dv_error *err)
{
    sample_dry_run dry_run;
    if (!try_keys(f, NULL, &dry_run, err) || !resolve_quotes(f, &dry_run, err))
        return false;
    if (dry_run.totals > 0 && dry_run.ends_in_totals == f->count) {
        draft_note(&f->keys,
                   "Rows of totals are not loaded. To load them, set \"total_rows = keep\".");
        draft_write(&f->keys, "total_rows = skip");
    } else if (dry_run.totals > 0) {
        draft_note(
            &f->keys,
            "Some rows look like totals, and are loaded. To drop them, set \"total_rows = skip\".");
        draft_write(&f->keys, "total_rows = keep");
    }
    if (dry_run.short_rows >= FEWEST_SHORT_ROWS && dry_run.short_rows * 4 >= dry_run.rows &&
        dry_run.long_rows == 0) {
        draft_note(&f->keys,
                   "Many rows have too few fields. Check that it is the last ones that they lack.");
        draft_write(&f->keys, "short_rows = pad");
    }
    return true;
}

static bool guess_layout(format_search *f, format_guess *out, dv_error *err)
{
    if (!f->is_sheet && !guess_encoding(f->samples, f->count, &out->text, &f->reading, err))
        return false;
    out->readable = names_without(f->arena, f->reading.lines, out->text.lines).count == 0;
    sample_layout *layouts = ARENA_NEW(f->arena, sample_layout, f->count);
    if (!find_splits(f, layouts, err))
        return false;
    for (size_t i = 0; i < f->count; i++)
        if (!find_layout(f, i, &layouts[i], err))
            return false;
    write_layouts(f, layouts, out);
    return resolve_rejects(f, err);
}

bool guess_format(arena *a, const table_guess *table, sample_file *samples, size_t count,
                  format_guess *out, dv_error *err)
{
    *out = (format_guess){.text = {.arena = a}, .question = {.arena = a}, .readable = true};
    format_search f = {.arena = a,
                       .samples = samples,
                       .count = count,
                       .is_sheet = table->kind == FILE_XLSX,
                       .reading = {.arena = a},
                       .keys = {.arena = a},
                       .pins = {.arena = a}};
    draft_append(&f.reading, &table->keys);
    draft_append(&out->text, &table->keys);
    for (size_t i = 0; i < count; i++)
        samples[i].header = (names){0};
    if ((table->kind == FILE_CSV || f.is_sheet) && !guess_layout(&f, out, err))
        return false;
    draft_append(&out->text, &f.keys);
    const draft_text reading = concatenated(&f.reading, &f.keys);
    out->model = draft_format_model(&reading, err);
    return out->model != NULL;
}
