/* Compares each batch's settings with today's config. If a replay would read one differently, the
 * error offers the dated sections that prevent it. */
#include <inttypes.h>
#include <stdlib.h>

#include "common/ledger/batch_state.h"
#include "common/settings/read_settings_parts.h"

static int by_source_and_date(const void *left, const void *right)
{
    return batch_compare_records(((const batch_needs *)left)->batch,
                                 ((const batch_needs *)right)->batch);
}

/* Neighbours mostly have the same settings and header, and then share one comparison. */
static void compare_all(arena *a, const model *m, batch_needs *list, size_t count)
{
    const source *before = NULL;
    for (batch_needs *r = list; r < list + count; r++) {
        const batch *b = r->batch;
        const source *s = model_source_at(m, b->source, b->extract_dts);
        const batch_needs *previous = s == before ? r - 1 : NULL;
        before = s;
        r->given = previous ? previous->given : read_settings_describe(a, s);
        if (b->settings.count == 0) {
            r->differs = read_settings_differ(a, m, b);
        } else if (previous && names_equal(previous->batch->settings, b->settings) &&
                   names_equal(previous->batch->header, b->header)) {
            r->needs = previous->needs;
            r->differs = previous->differs;
        } else {
            r->needs = read_settings_needs(a, s, b);
            r->differs = read_settings_unmet(r->needs, r->given) != NULL;
        }
        r->fails &= r->differs;
    }
}

static const char *batch_text(arena *a, const batch *b)
{
    return arena_printf(a, "batch %" PRId64 " of source \"%s\" (%s)", b->id, b->source,
                        clock_brief(a, b->extract_dts));
}

static const char *setting_text(arena *a, const char *key, const char *value)
{
    return *value ? arena_printf(a, "with \"%s = %s\"", key, value)
                  : arena_printf(a, "without \"%s\"", key);
}

static bool fail_unknown(arena *a, const batch *b, dv_error *err)
{
    error_set(err, DV_USAGE, "the config has changed since an earlier release loaded %s",
              batch_text(a, b));
    error_detail(err,
                 "That release did not record its settings, so dvload cannot tell how it has "
                 "changed.");
    return error_hint(err,
                      "Check with --reread --dry-run what today's settings would do to the past, "
                      "and apply them with --reread. If the files had another format then, put it "
                      "in a section [source %s until %.10s].",
                      b->source, clock_brief(a, b->extract_dts));
}

static bool fail_clash(arena *a, read_settings_clash clash, dv_error *err)
{
    error_set(err, DV_USAGE, "%s and batch %" PRId64 " were read with different \"%s\"",
              batch_text(a, clash.one), clash.other->id, clash.key);
    error_detail(err,
                 "They have the same extract date and time, so no dated section can part them.");
    return error_hint(err,
                      "--reread applies today's settings to both. Check its effect with "
                      "--reread --dry-run.");
}

static bool fail_known(arena *a, const batch_needs *r, const batch *unknown, names replaced,
                       dv_error *err)
{
    const key_value *need = read_settings_unmet(r->needs, r->given);
    error_set(err, DV_USAGE, "today's config would read %s differently: \"%s\" has changed",
              batch_text(a, r->batch), need->key);
    const char *change = "It was made by another query.";
    if (text_equal(need->key, "convert"))
        change =
            *need->value
                ? "It went through a command that the config no longer has for its date. A command may hold a secret, so only its digest was recorded."
                : "It was read without \"convert\".";
    else if (!text_equal(need->key, "query"))
        change = arena_printf(a, "It was read %s, and would now be read %s.",
                              setting_text(a, need->key, need->value),
                              setting_text(a, need->key, read_settings_value(r->given, need->key)));
    error_detail(err, "%s%s", change,
                 unknown ? arena_printf(a,
                                        " The config has also changed since an earlier release "
                                        "loaded %s, and dvload cannot tell how; check that with "
                                        "--reread --dry-run.",
                                        batch_text(a, unknown))
                         : "");
    return error_hint(
        err,
        "--reread applies today's settings to the past. To keep the past as it is, add the "
        "following to the config%s",
        replaced.count > 0
            ? arena_printf(a, ", in the place of the present %s:", names_join(a, replaced, " and "))
            : ":");
}

static bool report_differences(arena *a, const model *m, const batch_needs *list, size_t count,
                               dv_error *err)
{
    const batch_needs *known = NULL;
    const batch *unknown = NULL;
    read_settings_advice advice = {0};
    for (size_t first = 0, end = 0; first < count; first = end) {
        const char *name = list[first].batch->source;
        const batch_needs *failing = NULL;
        for (; end < count && text_equal(list[end].batch->source, name); end++) {
            if (list[end].fails && list[end].batch->settings.count > 0)
                failing = &list[end];
            else if (list[end].fails)
                unknown = list[end].batch;
        }
        if (failing &&
            !read_settings_sections(a, model_source(m, name), list + first, end - first, &advice)) {
            buffer_free(&advice.text);
            return fail_clash(a, advice.clash, err);
        }
        known = known ? known : failing;
    }
    if (!known && unknown)
        return fail_unknown(a, unknown, err);
    if (!known)
        return true;
    fail_known(a, known, unknown, advice.replaced, err);
    err->config_lines = buffer_finish(&advice.text, m->arena);
    return false;
}

bool read_settings_check(arena *a, const model *m, const batch *list, size_t count,
                         const bool *replayed, dv_error *err)
{
    batch_needs *needs_list = ARENA_NEW(a, batch_needs, count);
    size_t used = 0;
    for (size_t i = 0; i < count; i++)
        if (model_source(m, list[i].source))
            needs_list[used++] = (batch_needs){.batch = &list[i], .fails = replayed[i]};
    qsort(needs_list, used, sizeof *needs_list, by_source_and_date);
    compare_all(a, m, needs_list, used);
    return report_differences(a, m, needs_list, used, err);
}
