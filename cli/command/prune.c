/* The prune command. */
#include "vault/prune/prune.h"
#include "cli/command/commands.h"
#include "cli/output/humanize.h"
#include "cli/output/print.h"
#include "cli/output/text_table.h"
#include "common/time/clock.h"

static const char *date_text(arena *a, instant date)
{
    return date == NO_INSTANT ? NULL : clock_brief(a, date);
}

static void export_result(const session *s, const prune_result *result, bool dry_run)
{
    json_t *sources = json_array();
    for (size_t i = 0; result->plan.cuts && i < s->model->source_count; i++) {
        const source_cut *cut = &result->plan.cuts[i];
        json_array_append_new(sources,
                              EXPORT_OBJECT({"source", export_text(cut->source->name)},
                                            {"asked", export_text(date_text(s->a, cut->asked))},
                                            {"before", export_text(date_text(s->a, cut->before))},
                                            {"batches", json_integer(cut->batch_count)},
                                            {"reason", export_text(cut->why)}));
    }
    session_set(s, "dry_run", json_boolean(dry_run));
    session_set(s, "sources", sources);
    session_set(s, "pruned", export_batches(result->plan.going));
    session_set(s, "files", json_integer(result->removed.files));
    session_set(s, "bytes_freed", json_integer(result->removed.bytes_freed));
    session_set(s, "rejects", json_integer(result->rejects));
    session_set(s, "before_images", json_integer(result->before_images));
    session_set(s, "runs", json_integer(result->runs));
    session_set(s, "baseline",
                result->wrote_baseline
                    ? EXPORT_OBJECT({"rows", json_integer(result->baseline_rows)},
                                    {"bytes", json_integer(result->baseline_bytes)})
                    : json_null());
}

static void print_cuts(const session *s, const source_cut *cuts)
{
    text_table *g = TEXT_TABLE_NEW(s->a, "llr", "source", "before", "batches");
    for (const source_cut *cut = cuts; cut < cuts + s->model->source_count; cut++)
        TEXT_TABLE_ADD(g, cut->batch_count > 0 ? TONE_PLAIN : TONE_FAINT, cut->source->name,
                       cut->before == NO_INSTANT ? "keeps all" : clock_brief(s->a, cut->before),
                       humanize_number(s->a, cut->batch_count));
    text_table_print(g, 0);
    for (const source_cut *cut = cuts; cut < cuts + s->model->source_count; cut++)
        if (cut->why)
            session_say(s, "Source \"%s\" keeps its batches from %s on, and not only from %s: %s.",
                        cut->source->name, clock_brief(s->a, cut->before),
                        clock_brief(s->a, cut->asked), cut->why);
}

static void print_result(const session *s, const prune_result *result, bool dry_run)
{
    arena *a = s->a;
    if (result->plan.cuts)
        print_cuts(s, result->plan.cuts);
    if (result->plan.going.count == 0 && result->removed.files + result->runs == 0)
        session_say(s, "Nothing to prune.");
    else
        session_say(s, "%s %s (%s), %s, %s and %s.", dry_run ? "Would remove" : "Removed",
                    humanize_count(a, result->removed.files, "file"),
                    humanize_bytes(a, result->removed.bytes_freed),
                    humanize_count(a, result->rejects, "reject"),
                    humanize_count(a, result->before_images, "before-image"),
                    humanize_count(a, result->runs, "run record"));
    if (result->wrote_baseline)
        session_say(s, "The baseline has %s in %s.",
                    humanize_count(a, result->baseline_rows, "row"),
                    humanize_bytes(a, result->baseline_bytes));
    if (dry_run)
        session_say(s, "This was a dry run: nothing has changed.");
}

static bool check_has_date(const model *m, instant before, dv_error *err)
{
    /* Tomorrow's date takes everything, in any time zone. A later one is a mistyped year. */
    if (before != NO_INSTANT && before > clock_now() + 2 * ONE_DAY) {
        error_set(err, DV_USAGE, "the date of \"--before\" is in the future");
        return error_hint(err, "Check its year. To prune every batch, give tomorrow's date.");
    }
    bool has_date = before != NO_INSTANT;
    for (size_t i = 0; i < m->source_count; i++)
        has_date |= m->sources[i].keep_archive_seconds > 0;
    if (has_date)
        return true;
    error_set(err, DV_USAGE, "\"prune\" needs a date");
    return error_hint(err,
                      "Give \"--before DATE\", or set \"keep_archive = 90 days\" under [warehouse] "
                      "or a source.");
}

bool command_prune(session *s, dv_error *err)
{
    const prune_options options = {.before = options_date(&s->args, OPTION_BEFORE),
                                   .dry_run = options_have(&s->args, OPTION_DRY_RUN)};
    if (!session_configure(s, (names){0}, err) || !check_has_date(s->model, options.before, err))
        return false;
    if (!session_begin_run(s, err))
        return false;
    prune_result result = {0};
    const bool ok = prune_batches(s->warehouse, &options, &result, err);
    if (!session_end_run(s, ok, 0, NULL))
        return false;
    if (s->format == FORMAT_JSON)
        export_result(s, &result, options.dry_run);
    else
        print_result(s, &result, options.dry_run);
    return true;
}
