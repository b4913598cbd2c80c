/* samples -> sources, by their patterns -> survey -> key -> the config's text -> a new file */
#include "cli/init.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/init_key.h"
#include "cli/init_pattern.h"

static const char OPENING[] =
    "# Drafted by `dvload init`. Paths are relative to this file.\n"
    "# Check each key before the first `dvload run`: to change it later takes a replay.\n"
    "\n"
    "[warehouse]\n"
    "# Without a url, dvload runs a private PostgreSQL under .dvload/.\n"
    "# url = postgresql://user@host/database\n"
    "archive = archive\n";

/* One source while its text is written. */
typedef struct {
    arena *arena;
    buffer *text;
    init_source *source;
    survey survey;
    key_choice key;
} draft;

/* For the summary and, as a comment, for the config. */
static void note(draft *d, const char *sentence)
{
    char *line = arena_copy(d->arena, sentence);
    for (char *c = line; (c = strpbrk(c, "\r\n"));)
        *c = ' ';
    names_add(d->arena, &d->source->notes, line);
    buffer_printf(d->text, "# %s\n", line);
}

static void write_format(draft *d)
{
    const survey *s = &d->survey;
    const char *encoding = s->source.format.encoding;
    if (text_equal(encoding, "windows-1252"))
        note(d, "The samples are not UTF-8. Check that windows-1252 is really their encoding.");
    if (encoding)
        buffer_printf(d->text, "encoding = %s\n", encoding);
    if (!s->source.format.has_header) {
        note(d, "The first line looks like a row, not a header. Give the columns their names.");
        buffer_printf(d->text, "header = no\ncolumns = %s\n",
                      names_join(d->arena, s->source.format.columns, ", "));
    }

    names optional = {0};
    for (size_t i = 0; i < s->column_count; i++)
        if (s->columns[i].samples < s->sample_count)
            names_add(d->arena, &optional, s->columns[i].name);
    if (optional.count > 0) {
        note(
            d,
            "Some columns are not in every sample. If one was renamed, use alias.<column> instead of optional.");
        buffer_printf(d->text, "optional = %s\n", names_join(d->arena, optional, ", "));
    }
    if (s->most_rejects > 0) {
        note(d, arena_printf(d->arena, "Some rows will be refused: %s.", s->first_reject));
        buffer_printf(d->text,
                      "# With more of them than this, a batch is held.\nmax_rejects = %zu\n",
                      s->most_rejects);
    }
}

static void write_types(draft *d)
{
    const char *lead = "# Columns are text. These also fit a type in the samples:\n";
    for (size_t i = 0; i < d->survey.column_count; i++) {
        const survey_column *column = &d->survey.columns[i];
        const value_type type = survey_type(column);
        if (type == TYPE_TEXT || names_have(d->key.columns, column->name))
            continue;
        buffer_printf(d->text, "%s# type.%s = %s\n", lead, column->name, value_type_name(type));
        lead = "";
    }
}

static void write_source(draft *d)
{
    buffer_printf(d->text, "\n[source %s]\n", d->source->name);
    if (!strstr(d->source->pattern, "{date"))
        note(
            d,
            "The names show no clear date, so a file's modification time is its extract date. Put {date} or, say, {date:%d%m%Y} where they have one.");
    buffer_printf(d->text,
                  "files = %s\n"
                  "# full: each file has every row, so a key that is absent has been deleted.\n"
                  "# delta: each file has only new and changed rows.\n"
                  "extract = full\n",
                  d->source->pattern);
    write_format(d);
    write_types(d);
}

static void write_targets(draft *d)
{
    const char *name = d->source->name;
    if (d->key.columns.count == 0) {
        note(
            d,
            "No key was found: every column is empty in some row. Until a hub names one, the files are only staged.");
        return;
    }
    buffer_printf(d->text, "\n[hub %s]\n", name);
    if (!d->key.unique)
        note(
            d,
            "No key was found: no column, pair or triple is unique in the samples. Until one is named here, each value keeps all its rows.");
    else if (d->survey.cut_short)
        note(d, "The key is unique in the first part of the samples; the rest was not read.");
    else
        buffer_add_text(d->text, "# Never empty, and unique in each sample.\n");
    buffer_printf(d->text,
                  "from.%s = %s\n\n"
                  "[satellite %s]\n"
                  "# Keeps the history of every other column, future ones too.\n"
                  "source = %s\nparent = %s\n%s",
                  name, names_join(d->arena, d->key.columns, ", "), name, name, name,
                  d->key.unique ? "" : "multi_active = yes\n");
}

static bool draft_source(arena *a, init_source *s, names samples, buffer *text, dv_error *err)
{
    draft d = {.arena = a, .text = text, .source = s};
    if (!survey_read(a, samples, &d.survey, err) ||
        !init_choose_key(a, &d.survey, s->name, &d.key, err))
        return false;
    s->key = d.key.unique ? d.key.columns : (names){0};
    s->column_count = d.survey.column_count;
    s->sample_count = samples.count;
    write_source(&d);
    write_targets(&d);
    return true;
}

static const char *free_name(arena *a, const char *file_pattern, names *taken)
{
    const char *base = init_source_name(a, file_pattern);
    const char *name = base;
    for (size_t n = 2; names_have(*taken, name); n++)
        name = arena_printf(a, "%s_%zu", base, n);
    names_add(a, taken, name);
    return name;
}

static bool group_samples(arena *a, const char *config_path, names samples, init_summary *out,
                          names *groups, dv_error *err)
{
    names patterns = {0};
    names taken = {0};
    names_add(a, &taken, "cache"); /* the archive's own folder */
    for (size_t i = 0; i < samples.count; i++) {
        struct stat status;
        if (stat(samples.items[i], &status) != 0 || !S_ISREG(status.st_mode))
            return error_set(err, DV_USAGE, "there is no sample file \"%s\"", samples.items[i]);
        const char *text = init_pattern(a, config_path, samples.items[i], err);
        if (!text)
            return false;
        if (!names_have(patterns, text)) {
            names_add(a, &patterns, text);
            *ARENA_PUSH(a, out->sources, out->source_count) =
                (init_source){.name = free_name(a, text, &taken), .pattern = text};
        }
        names_add_new(a, &groups[names_find(patterns, text)], samples.items[i]);
    }
    return true;
}

static bool already_there(const char *path, dv_error *err)
{
    error_set(err, DV_USAGE, "config file \"%s\" already exists", path);
    return error_hint(err, "Remove it, or name another with -c.");
}

static bool write_new_file(const char *path, const buffer *text, dv_error *err)
{
    FILE *file = fopen(path, "wxe");
    if (!file)
        return errno == EEXIST ? already_there(path, err)
                               : error_system(err, "could not create file \"%s\"", path);
    const bool written = fwrite(text->data, 1, text->length, file) == text->length;
    if (fclose(file) == 0 && written)
        return true;
    error_system(err, "could not write file \"%s\"", path);
    (void)unlink(path);
    return false;
}

bool init_config(arena *a, const char *config_path, names samples, init_summary *out, dv_error *err)
{
    *out = (init_summary){0};
    if (samples.count == 0)
        return error_set(err, DV_USAGE, "init needs at least one sample file");
    if (access(config_path, F_OK) == 0)
        return already_there(config_path, err);
    names *groups = ARENA_NEW(a, names, samples.count);
    buffer text = {0};
    buffer_add_text(&text, OPENING);
    bool ok = group_samples(a, config_path, samples, out, groups, err);
    for (size_t i = 0; ok && i < out->source_count; i++)
        ok = draft_source(a, &out->sources[i], groups[i], &text, err);
    ok = ok && write_new_file(config_path, &text, err);
    buffer_free(&text);
    /* No batch is held here: the user has named a file that is of no use as a sample. */
    if (!ok && err->code == DV_BAD_INPUT)
        err->code = DV_USAGE;
    return ok;
}
