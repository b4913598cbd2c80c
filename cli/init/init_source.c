/* The sections are written, parsed as any config is, and tried on the samples. A load finds the
 * header by the columns that its config names, so where the key alone leads it to another line,
 * they are written again with more names. */
#include "cli/init/init_source.h"

#include "cli/init/format/init_format.h"
#include "cli/init/init_key.h"
#include "cli/init/init_pattern.h"
#include "cli/init/init_trial.h"
#include "cli/output/humanize.h"

enum { FEWEST_LANDMARKS = 2 };

typedef struct {
    arena *arena;
    const char *name;
    const init_group *group;
    names patterns;
    init_format format;
    survey survey;
    key_choice key;
    names landmarks; /* columns that are named only so that the header is found */
} draft;

/* `chosen` takes the first of two patterns, so that the text can be tried. */
static void write_files(const draft *d, bool chosen, init_text *t)
{
    const char *first = d->patterns.items[0];
    if (d->patterns.count > 1 && !chosen) {
        init_note(
            t,
            "Does the day or the month come first in the names? Take the # from \"files = %s\" or from \"files = %s\".",
            first, d->patterns.items[1]);
        for (size_t i = 0; i < d->patterns.count; i++)
            init_write(t, "# files = %s", d->patterns.items[i]);
        return;
    }
    if (!strstr(first, "{date"))
        init_note(
            t,
            "The names show no clear date, so a file's modification time is its extract date. Put {date} or, say, {date:%%d%%m%%y} where they have one.");
    init_write(t, "files = %s", first);
}

static void write_optional(const draft *d, init_text *t)
{
    const survey *s = &d->survey;
    names optional = {0};
    for (size_t i = 0; i < s->column_count; i++)
        if (s->columns[i].samples < s->sample_count)
            names_add(d->arena, &optional, s->columns[i].name);
    if (optional.count == 0)
        return;
    init_note(
        t,
        "Some columns are not in every sample. If one was renamed, use alias.<column> instead of optional.");
    init_write(t, "optional = %s", names_join(d->arena, optional, ", "));
}

static void write_landmarks(const draft *d, init_text *t)
{
    if (d->landmarks.count == 0)
        return;
    if (d->format.delimiter)
        init_write(t, "%s", d->format.delimiter);
    init_write(t, "# The header is the first line that has the key and these columns.");
    for (size_t i = 0; i < d->landmarks.count; i++)
        init_write(t, "type.%s = text", d->landmarks.items[i]);
}

static void write_types(const draft *d, init_text *t)
{
    const size_t before = t->lines.count;
    for (size_t i = 0; i < d->survey.column_count; i++) {
        const survey_column *column = &d->survey.columns[i];
        const value_format format = init_type(&column->type);
        if (format.type == TYPE_TEXT || names_have(d->key.columns, column->name) ||
            names_have(d->landmarks, column->name))
            continue;
        if (t->lines.count == before)
            init_write(t, "# Columns are text. These also fit a type in the samples:");
        init_write(t, "# type.%s = %s%s%s", column->name, value_type_name(format.type),
                   format.pattern ? " " : "", format.pattern ? format.pattern : "");
        if (column->type.null_word[0])
            init_write(t, "# null.%s = \"%s\"", column->name, column->type.null_word);
    }
}

static void write_targets(const draft *d, init_text *t)
{
    if (d->key.columns.count == 0) {
        init_note(
            t,
            "No key was found: every column is empty in some row. Until a hub names one, the files are only staged.");
        return;
    }
    names_add(d->arena, &t->lines, "");
    init_write(t, "[hub %s]", d->name);
    if (!d->key.unique)
        init_note(
            t,
            "No key was found: no column, pair or triple is unique in the samples. Until one is named here, each value keeps all its rows.");
    else if (d->survey.cut_short)
        init_note(t, "The key is unique in the first part of the samples; the rest was not read.");
    else
        init_write(t, "# Never empty, and unique in each sample.");
    init_write(t, "from.%s = %s", d->name, names_join(d->arena, d->key.columns, ", "));
    names_add(d->arena, &t->lines, "");
    init_write(t, "[satellite %s]", d->name);
    init_write(t, "# Keeps the history of every other column, future ones too.");
    if (survey_repeats_rows(&d->survey))
        init_note(
            t,
            "Some rows are alike in every column, and the satellite stores such rows once. If each counts, have the sender number them.");
    init_write(t, "source = %s", d->name);
    init_write(t, "parent = %s", d->name);
    if (!d->key.unique)
        init_write(t, "multi_active = yes");
}

/* `verdict` has the notes of a trial. Without it, the text is the one to try. */
static init_text write_sections(const draft *d, const init_text *verdict)
{
    init_text t = {.arena = d->arena};
    init_write(&t, "[source %s]", d->name);
    if (verdict)
        init_append(&t, verdict);
    write_files(d, !verdict, &t);
    init_write(&t, "# full: each file has every row, so a key that is absent has been deleted.");
    init_write(&t, "# delta: each file has only new and changed rows.");
    init_write(&t, "extract = full");
    if (d->key.columns.count > 0) {
        init_write(
            &t, "# Stages only the rows that differ from the last file. The history is the same.");
        init_write(&t, "select = changed");
    }
    init_append(&t, &d->format.text);
    if (verdict)
        init_append(&t, &d->format.question);
    write_optional(d, &t);
    write_landmarks(d, &t);
    write_types(d, &t);
    write_targets(d, &t);
    return t;
}

/* Text columns are taken first, since the others lose the suggestion of their type. */
static names choose_landmarks(const draft *d, size_t most)
{
    names text = {0};
    names typed = {0};
    for (const survey_column *c = d->survey.columns; c < d->survey.columns + d->survey.column_count;
         c++) {
        const bool unnamed = strncmp(c->name, "column_", strlen("column_")) == 0;
        if (c->samples == d->survey.sample_count && !names_have(d->key.columns, c->name))
            names_add(d->arena, init_type(&c->type).type == TYPE_TEXT && !unnamed ? &text : &typed,
                      c->name);
    }
    names all = names_union(d->arena, text, typed);
    all.count = all.count < most ? all.count : most;
    return all;
}

static bool try_draft(draft *d, init_trial *trial, dv_error *err)
{
    for (size_t most = FEWEST_LANDMARKS;; most *= 4) {
        const init_text text = write_sections(d, NULL);
        const model *m = init_model(&text, err);
        if (!m || !init_try(d->arena, m, d->group->samples, d->group->count, false, trial, err))
            return false;
        if (!trial->misread || !d->format.readable)
            return true;
        const names more = choose_landmarks(d, most);
        if (more.count == d->landmarks.count)
            break;
        d->landmarks = more;
    }
    error_set(err, DV_BAD_INPUT, "cannot tell the header of file \"%s\" from the lines above it",
              trial->misread->name);
    return error_hint(err,
                      "Write its source with \"header = no\", \"columns\" and \"skip_lines\".");
}

static init_text judge_trial(arena *a, const init_trial *trial)
{
    init_text verdict = {.arena = a};
    if (trial->fault.code != DV_OK)
        init_note(&verdict, "A sample would be held: %s.%s%s", trial->fault.message,
                  *trial->fault.hint ? " " : "", trial->fault.hint);
    if (trial->empty)
        init_note(&verdict, "\"%s\" has no rows, which holds the batch of a full extract.",
                  trial->empty->name);
    if (trial->rejects > 0)
        init_note(&verdict, "%s would be refused, which holds the batch: %s.",
                  humanize_count(a, (int64_t)trial->rejects, "row"), trial->first_reject);
    return verdict;
}

static bool contradicting_names(const init_group *group, dv_error *err)
{
    error_set(
        err, DV_USAGE,
        "in the names of samples such as \"%s\", the day comes first in some and the month in others",
        group->samples->name);
    return error_hint(err, "Name only samples of one kind.");
}

bool init_draft_source(arena *a, init_group *group, init_source *out, buffer *text, dv_error *err)
{
    draft d = {.arena = a, .name = out->name, .group = group};
    d.patterns = init_pattern_readings(a, group->pattern, group->relative_paths);
    if (d.patterns.count == 0)
        return contradicting_names(group, err);
    init_trial trial;
    if (!init_find_format(a, group->samples, group->count, &d.format, err) ||
        !survey_read(a, d.format.model, group->samples, group->count, &d.survey, err) ||
        !init_choose_key(a, &d.survey, d.name, &d.key, err) || !try_draft(&d, &trial, err))
        return false;
    const init_text verdict = judge_trial(a, &trial);
    const init_text sections = write_sections(&d, &verdict);
    buffer_printf(text, "\n%s", init_joined(&sections));
    *out = (init_source){.name = d.name,
                         .pattern = d.patterns.count == 1 ? d.patterns.items[0] : NULL,
                         .key = d.key.unique ? d.key.columns : (names){0},
                         .column_count = d.survey.column_count,
                         .sample_count = group->count,
                         .rows = trial.rows,
                         .rejects = trial.rejects,
                         .held = verdict.notes.count > 0,
                         .asks_header = d.format.question.lines.count > 0,
                         .notes = sections.notes};
    return true;
}
