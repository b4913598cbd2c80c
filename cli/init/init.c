/* How `dvload init` drafts a config. For each source:
 *
 *   guess_pattern.c        the samples' paths -> `files` patterns
 *   format/guess_tables.c  their members and sheets, each of which is one source, and `format`
 *   format/guess_format.c  their bytes -> encoding, delimiter, comments, header and footer
 *   column_stats.c         their rows -> each column's gaps and type (guess_type.c), and a key
 *   this file              those findings -> [source], [hub] and [satellite]
 *   sample_reader.c        a dry run of that text on the samples -> notes on what would be held
 *
 * Every step reads the samples with the reader of a real load, by a small config of what is known
 * so far (draft_text.c). What cannot be told from the samples becomes a note for the user. */
#include "cli/init/init.h"

#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/init/column_stats.h"
#include "cli/init/format/guess_format.h"
#include "cli/init/guess_pattern.h"
#include "cli/output/humanize.h"
#include "stage/inbox/listing.h"
#include "stage/storage/storage.h"

static const char OPENING[] =
    "# Drafted by `dvload init`. Paths are relative to this file.\n"
    "# Check each key before the first `dvload run`: to change it later takes a replay.\n"
    "\n"
    "[warehouse]\n"
    "# Without a url, dvload runs a private PostgreSQL under .dvload/.\n"
    "# url = postgresql://user@host/database\n"
    "archive = archive\n";

/* The samples that have one pattern. */
typedef struct {
    const char *pattern; /* as guess_pattern gives it */
    names relative_paths;
    sample_file *samples;
    size_t count;
} sample_group;

enum { FEWEST_HEADER_COLUMNS = 2 };

typedef struct {
    arena *arena;
    const char *name;
    const sample_group *group;
    const table_guess *table;
    names patterns;
    format_guess format;
    source_stats stats;
    key_choice key;
    names header_columns; /* columns that are named only so that the header is found */
} draft;

/* `chosen` takes the first of two patterns, so that the text can be tried. */
static void write_files(const draft *d, bool chosen, draft_text *t)
{
    const char *first = d->patterns.items[0];
    if (d->patterns.count > 1 && !chosen) {
        draft_note(
            t,
            "Does the day or the month come first in the names? Take the # from \"files = %s\" or from \"files = %s\".",
            first, d->patterns.items[1]);
        for (size_t i = 0; i < d->patterns.count; i++)
            draft_write(t, "# files = %s", d->patterns.items[i]);
        return;
    }
    if (!strstr(first, "{date"))
        draft_note(
            t,
            "The names show no clear date, so a file's modification time is its extract date. Put {date} or, say, {date:%%d%%m%%y} where they have one.");
    draft_write(t, "files = %s", first);
}

static void write_optional(const draft *d, draft_text *t)
{
    const source_stats *s = &d->stats;
    names optional = {0};
    for (size_t i = 0; i < s->column_count; i++)
        if (s->columns[i].samples < s->sample_count)
            names_add(d->arena, &optional, s->columns[i].name);
    if (optional.count == 0)
        return;
    draft_note(
        t,
        "Some columns are not in every sample. If one was renamed, use alias.<column> instead of optional.");
    draft_write(t, "optional = %s", names_join(d->arena, optional, ", "));
}

static void write_header_columns(const draft *d, draft_text *t)
{
    if (d->header_columns.count == 0)
        return;
    if (d->format.delimiter)
        draft_write(t, "%s", d->format.delimiter);
    draft_write(t, "# The header is the first line that has the key and these columns.");
    for (size_t i = 0; i < d->header_columns.count; i++)
        draft_write(t, "type.%s = text", d->header_columns.items[i]);
}

/* Parquet has a schema. Anywhere else the next file may break a type, so it is only suggested. */
static bool has_declared_type(const draft *d, const column_stats *column)
{
    return d->table->kind == FILE_PARQUET && !column->type.has_text && !column->type.null_word[0];
}

static void write_declared_types(const draft *d, draft_text *t)
{
    for (size_t i = 0; i < d->stats.column_count; i++) {
        const column_stats *column = &d->stats.columns[i];
        const value_type type = guess_type(&column->type).type;
        if (type != TYPE_TEXT && has_declared_type(d, column) &&
            !names_have(d->key.columns, column->name))
            draft_write(t, "type.%s = %s", column->name, value_type_name(type));
    }
}

static void write_types(const draft *d, draft_text *t)
{
    write_declared_types(d, t);
    const size_t before = t->lines.count;
    for (size_t i = 0; i < d->stats.column_count; i++) {
        const column_stats *column = &d->stats.columns[i];
        const value_format format = guess_type(&column->type);
        if (format.type == TYPE_TEXT || names_have(d->key.columns, column->name) ||
            names_have(d->header_columns, column->name) || has_declared_type(d, column))
            continue;
        if (t->lines.count == before)
            draft_write(t, "# Columns are text. These also fit a type in the samples:");
        draft_write(t, "# type.%s = %s%s%s", column->name, value_type_name(format.type),
                    format.pattern ? " " : "", format.pattern ? format.pattern : "");
        if (column->type.null_word[0])
            draft_write(t, "# null.%s = \"%s\"", column->name, column->type.null_word);
    }
}

static void write_targets(const draft *d, draft_text *t)
{
    if (d->key.columns.count == 0) {
        draft_note(
            t,
            "No key was found: every column is empty in some row. Until a hub names one, the files are only staged.");
        return;
    }
    names_add(d->arena, &t->lines, "");
    draft_write(t, "[hub %s]", d->name);
    if (!d->key.unique)
        draft_note(
            t,
            "No key was found: no column, pair or triple is unique in the samples. Until one is named here, each value keeps all its rows.");
    else if (d->stats.truncated)
        draft_note(t, "The key is unique in the first part of the samples; the rest was not read.");
    else
        draft_write(t, "# Never empty, and unique in each sample.");
    draft_write(t, "from.%s = %s", d->name, names_join(d->arena, d->key.columns, ", "));
    if (d->key.case_twins) {
        draft_note(
            t,
            "Some values of the hub's key differ only in case, and are kept apart. If they are one key, write \"key_case = fold\".");
        draft_write(t, "key_case = exact");
    }
    names_add(d->arena, &t->lines, "");
    draft_write(t, "[satellite %s]", d->name);
    draft_write(t, "# Keeps the history of every other column, future ones too.");
    if (column_stats_repeat_rows(&d->stats))
        draft_note(
            t,
            "Some rows are alike in every column, and the satellite stores such rows once. If each counts, have the sender number them.");
    draft_write(t, "source = %s", d->name);
    draft_write(t, "parent = %s", d->name);
    if (!d->key.unique)
        draft_write(t, "multi_active = yes");
}

/* `warnings` has the notes on a dry run. Without it, the text is the one to try. */
static draft_text write_sections(const draft *d, const draft_text *warnings)
{
    draft_text t = {.arena = d->arena};
    draft_write(&t, "[source %s]", d->name);
    if (warnings)
        draft_append(&t, warnings);
    write_files(d, !warnings, &t);
    draft_write(&t, "# full: each file has every row, so a key that is absent has been deleted.");
    draft_write(&t, "# delta: each file has only new and changed rows.");
    draft_write(&t, "extract = full");
    if (d->key.columns.count > 0) {
        draft_write(
            &t, "# Stages only the rows that differ from the last file. The history is the same.");
        draft_write(&t, "select = changed");
    }
    draft_append(&t, &d->format.text);
    if (warnings)
        draft_append(&t, &d->format.question);
    write_optional(d, &t);
    write_header_columns(d, &t);
    write_types(d, &t);
    write_targets(d, &t);
    return t;
}

/* Text columns are taken first, since the others lose the suggestion of their type. */
static names choose_header_columns(const draft *d, size_t most)
{
    names text = {0};
    names typed = {0};
    for (const column_stats *c = d->stats.columns; c < d->stats.columns + d->stats.column_count;
         c++) {
        const bool unnamed = strncmp(c->name, "column_", strlen("column_")) == 0;
        if (c->samples == d->stats.sample_count && !names_have(d->key.columns, c->name))
            names_add(d->arena, guess_type(&c->type).type == TYPE_TEXT && !unnamed ? &text : &typed,
                      c->name);
    }
    names all = names_union(d->arena, text, typed);
    all.count = all.count < most ? all.count : most;
    return all;
}

/* Writes the sections, parses them as any config, and reads the samples by them. A load finds the
 * header by the columns that its config names. So where the key alone leads it to another line, the
 * sections are written again with more columns named. */
static bool try_draft(draft *d, sample_dry_run *dry_run, dv_error *err)
{
    for (size_t most = FEWEST_HEADER_COLUMNS;; most *= 4) {
        const draft_text text = write_sections(d, NULL);
        const model *m = draft_model(&text, err);
        if (!m || !sample_reader_dry_run(d->arena, m, d->group->samples, d->group->count, false,
                                         dry_run, err))
            return false;
        if (!dry_run->misread || !d->format.readable)
            return true;
        const names more = choose_header_columns(d, most);
        if (more.count == d->header_columns.count)
            break;
        d->header_columns = more;
    }
    error_set(err, DV_BAD_INPUT, "cannot tell the header of file \"%s\" from the lines above it",
              dry_run->misread->name);
    return error_hint(err,
                      "Write its source with \"header = no\", \"columns\" and \"skip_lines\".");
}

static draft_text notes_on_dry_run(arena *a, const sample_dry_run *dry_run)
{
    draft_text warnings = {.arena = a};
    if (dry_run->fault.code != DV_OK)
        draft_note(&warnings, "A sample would be held: %s.%s%s", dry_run->fault.message,
                   *dry_run->fault.hint ? " " : "", dry_run->fault.hint);
    if (dry_run->empty)
        draft_note(&warnings, "\"%s\" has no rows, which holds the batch of a full extract.",
                   dry_run->empty->name);
    if (dry_run->rejects > 0)
        draft_note(&warnings, "%s would be rejected, which holds the batch: %s.",
                   humanize_count(a, (int64_t)dry_run->rejects, "row"), dry_run->first_reject);
    return warnings;
}

static bool contradicting_names(const sample_group *group, dv_error *err)
{
    error_set(
        err, DV_USAGE,
        "in the names of samples such as \"%s\", the day comes first in some and the month in others",
        group->samples->name);
    return error_hint(err, "Name only samples of one kind.");
}

/* A source as it is drafted, or why it could not be. */
typedef struct {
    init_source summary;
    draft_text sections;
    dv_error fault;
} drafted_source;

static bool draft_source(draft *d, drafted_source *out, dv_error *err)
{
    arena *a = d->arena;
    const sample_group *group = d->group;
    sample_dry_run dry_run;
    if (!guess_format(a, d->table, group->samples, group->count, &d->format, err))
        return false;
    if (!column_stats_read(a, d->format.model, group->samples, group->count, &d->stats, err))
        return false;
    if (!column_stats_choose_key(a, &d->stats, d->name, &d->key, err) ||
        !try_draft(d, &dry_run, err))
        return false;
    const draft_text warnings = notes_on_dry_run(a, &dry_run);
    out->sections = write_sections(d, &warnings);
    out->summary = (init_source){.name = d->name,
                                 .pattern = d->patterns.count == 1 ? d->patterns.items[0] : NULL,
                                 .key = d->key.unique ? d->key.columns : (names){0},
                                 .column_count = d->stats.column_count,
                                 .sample_count = group->count,
                                 .rows = dry_run.rows,
                                 .rejects = dry_run.rejects,
                                 .held = warnings.notes.count > 0,
                                 .asks_header = d->format.question.lines.count > 0};
    return true;
}

static const char *unused_name(arena *a, const char *base, names *taken)
{
    const char *name = base;
    for (size_t n = 2; names_have(*taken, name); n++)
        name = arena_printf(a, "%s_%zu", base, n);
    names_add(a, taken, name);
    return name;
}

/* The config so far. */
typedef struct {
    arena *arena;
    names taken; /* as names of sources */
    buffer text;
    init_summary *summary;
} whole_draft;

typedef enum { NO_TABLE, DOUBTFUL_TABLE, PLAIN_TABLE } table_rank;

static table_rank rank_of(const drafted_source *s)
{
    if (s->fault.code != DV_OK)
        return NO_TABLE;
    return s->summary.column_count > 1 && s->summary.rows > 0 ? PLAIN_TABLE : DOUBTFUL_TABLE;
}

/* A zip's README and a workbook's cover sheet are left out, with a note on the first source. */
static bool keep_best(whole_draft *w, table_guesses tables, drafted_source *drafts, dv_error *err)
{
    drafted_source *best = drafts;
    for (size_t i = 0; i < tables.count; i++)
        best = rank_of(&drafts[i]) > rank_of(best) ? &drafts[i] : best;
    if (rank_of(best) == NO_TABLE) {
        *err = best->fault;
        if (strstr(best->fault.hint, "\"convert"))
            error_hint(err, "Give init a converted copy, and then adjust the draft's \"files\". %s",
                       best->fault.hint);
        return false;
    }
    for (size_t i = 0; i < tables.count; i++)
        if (rank_of(&drafts[i]) < rank_of(best))
            draft_note(&best->sections, "No source reads %s: %s.", tables.items[i].title,
                       drafts[i].fault.code != DV_OK ? drafts[i].fault.message
                                                     : "it has only one column, or no rows");
    for (drafted_source *s = drafts; s < drafts + tables.count; s++) {
        if (rank_of(s) < rank_of(best))
            continue;
        s->summary.notes = s->sections.notes;
        *ARENA_PUSH(w->arena, w->summary->sources, w->summary->source_count) = s->summary;
        buffer_printf(&w->text, "\n%s", draft_joined(&s->sections));
    }
    return true;
}

static bool draft_group(whole_draft *w, const sample_group *group, dv_error *err)
{
    arena *a = w->arena;
    const names patterns = guess_pattern_variants(a, group->pattern, group->relative_paths);
    if (patterns.count == 0)
        return contradicting_names(group, err);
    table_guesses tables;
    if (!guess_tables(a, group->samples, group->count, &tables, err))
        return false;
    drafted_source *drafts = ARENA_NEW(a, drafted_source, tables.count);
    for (size_t i = 0; i < tables.count; i++) {
        const table_guess *table = &tables.items[i];
        dv_error *fault = &drafts[i].fault;
        *fault = table->fault;
        if (fault->code != DV_OK)
            continue;
        const char *name = table->name && *table->name
                               ? table->name
                               : guess_pattern_source_name(a, group->pattern);
        draft d = {.arena = a,
                   .name = unused_name(a, name, &w->taken),
                   .group = group,
                   .table = table,
                   .patterns = patterns};
        if (draft_source(&d, &drafts[i], fault)) {
            fault->code = DV_OK;
        } else if (fault->code != DV_BAD_INPUT) {
            *err = *fault;
            return false;
        }
    }
    return keep_best(w, tables, drafts, err);
}

/* `groups` has room for one of each sample. Those that are not needed stay empty. */
static bool group_samples(arena *a, const char *config_path, names samples, sample_group *groups,
                          dv_error *err)
{
    names patterns = {0};
    for (size_t i = 0; i < samples.count; i++) {
        const char *sample = samples.items[i];
        struct stat status;
        const char *local = storage_local_copy(a, sample, err);
        if (!local)
            return false;
        if (stat(local, &status) != 0 || !S_ISREG(status.st_mode))
            return error_set(err, DV_USAGE, "there is no sample file \"%s\"", sample);
        if (status.st_size == 0) {
            error_set(err, DV_USAGE, "sample file \"%s\" is empty", sample);
            return error_hint(err, "Name a sample that has rows.");
        }
        const char *path = guess_pattern_relative_path(a, config_path, sample, err);
        if (!path)
            return false;
        const char *text = guess_pattern(a, path);
        names_add_new(a, &patterns, text);
        sample_group *group = &groups[names_find(patterns, text)];
        group->pattern = text;
        if (names_find(samples, sample) < i)
            continue;
        names_add(a, &group->relative_paths, path);
        *ARENA_PUSH(a, group->samples, group->count) =
            (sample_file){.path = local, .name = listing_printable(a, sample)};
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
    if (!file && errno == EEXIST)
        return already_there(path, err);
    if (!file)
        return error_system(err, "could not create file \"%s\"", path);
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
    sample_group *groups = ARENA_NEW(a, sample_group, samples.count);
    whole_draft w = {.arena = a, .summary = out};
    names_add(a, &w.taken, "cache"); /* the archive's own folder */
    buffer_add_text(&w.text, OPENING);
    bool ok = group_samples(a, config_path, samples, groups, err);
    for (size_t i = 0; ok && i < samples.count && groups[i].count > 0; i++)
        ok = draft_group(&w, &groups[i], err);
    if (ok)
        ok = write_new_file(config_path, &w.text, err);
    buffer_free(&w.text);
    /* No batch is held here: the user has named a file that is of no use as a sample. */
    if (!ok && err->code == DV_BAD_INPUT)
        err->code = DV_USAGE;
    return ok;
}
