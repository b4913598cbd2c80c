/* The report's frame and tables. The files beside this one draw its pictures. */
#include "cli/report/report.h"

#include "cli/diagnose/archive_size.h"
#include "cli/diagnose/attempts.h"
#include "cli/diagnose/overview.h"
#include "cli/output/html.h"
#include "cli/output/humanize.h"
#include "common/base/version.h"

enum { RECENT_BATCHES = 25 };

static const char *const TONES[] = {
    [TONE_PLAIN] = "",    [TONE_STRONG] = "",   [TONE_FAINT] = "faint",
    [TONE_GOOD] = "good", [TONE_WARN] = "warn", [TONE_BAD] = "bad"};

static void add_head(const session *s, buffer *page)
{
    html(page,
         "<!DOCTYPE html>\n<html lang='en'><head><meta charset='utf-8'>"
         "<meta name='viewport' content='width=device-width,initial-scale=1'>"
         "<meta http-equiv='Content-Security-Policy' "
         "content=\"default-src 'none'; style-src 'unsafe-inline'\">"
         "<title>dvload report</title><style>\n");
    buffer_add_text(page, REPORT_STYLE);
    html(page,
         "</style></head><body><h1>dvload report</h1>"
         "<p class='faint'>%s &middot; %s UTC &middot; dvload " DV_VERSION "</p>\n",
         s->model->path, humanize_time(s->a, clock_now()));
}

static void add_tile(arena *a, buffer *page, int64_t number, const char *label, tone t)
{
    const double millions = (double)number / 1e6;
    const char *figure = millions >= 1000 ? arena_printf(a, "%.1f billion", millions / 1000)
                         : millions >= 10 ? arena_printf(a, "%.0f million", millions)
                                          : humanize_number(a, number);
    html(page, "<div><b class='%s'>%s</b><small>%s</small></div>", number > 0 ? TONES[t] : "",
         figure, label);
}

static bool add_tiles(const session *s, const overview *all, buffer *page, dv_error *err)
{
    const db_rows *totals = NULL;
    if (s->warehouse->exists) {
        totals = ledger_query_totals(s->warehouse, s->a, err);
        if (!totals)
            return false;
    }
    int64_t current = 0;
    int64_t stuck = 0;
    int64_t overdue = 0;
    for (size_t i = 0; i < all->source_count; i++) {
        const source_overview *state = &all->sources[i];
        current += state->condition == CONDITION_CURRENT;
        overdue += state->overdue_since != NO_INSTANT;
        stuck += state->open_counts[BATCH_HELD] + state->open_counts[BATCH_FAILED] +
                 state->open_counts[BATCH_ROLLED_BACK];
    }
    html(page, "<div class='tiles'>");
    add_tile(s->a, page, current,
             arena_printf(s->a, "of %s up to date",
                          humanize_count(s->a, (int64_t)all->source_count, "source")),
             TONE_GOOD);
    add_tile(s->a, page, stuck, stuck == 1 ? "batch needs attention" : "batches need attention",
             TONE_BAD);
    add_tile(s->a, page, overdue, overdue == 1 ? "source is overdue" : "sources are overdue",
             TONE_WARN);
    add_tile(s->a, page, totals ? db_integer(totals, 0, LOADED_BATCHES) : 0, "batches loaded",
             TONE_PLAIN);
    add_tile(s->a, page, totals ? db_integer(totals, 0, LOADED_ROWS) : 0, "rows read", TONE_PLAIN);
    html(page, "</div>\n");
    return true;
}

static void add_remarks(buffer *page, remarks list, bool urgent)
{
    for (const remark *r = list.items; list.count-- > 0; r++) {
        if ((r->tone == TONE_BAD) != urgent)
            continue;
        html(page, "<div class='remark'><div><span class='pill %s'>%s</span></div><div><p>%s</p>",
             TONES[r->tone], r->label, r->message);
        if (r->detail && *r->detail)
            html(page, "<p class='faint'>%s</p>", r->detail);
        if (r->hint && *r->hint)
            html(page, "<p><b>What to do:</b> %s</p>", r->hint);
        html(page, "</div></div>\n");
    }
}

static void add_attention(arena *a, const overview *all, buffer *page)
{
    buffer body = {0};
    for (int urgent = 1; urgent >= 0; urgent--) {
        add_remarks(&body, overview_remarks(a, all), urgent);
        for (size_t i = 0; i < all->source_count; i++)
            add_remarks(&body, overview_source_remarks(a, &all->sources[i]), urgent);
    }
    if (body.length > 0) {
        html(page, "<section id='attention'><h2>Open matters</h2><div class='scroll'>");
        buffer_add(page, body.data, body.length);
        html(page, "</div></section>\n");
    }
    buffer_free(&body);
}

static void add_sources(arena *a, const overview *all, buffer *page)
{
    html(page,
         "<section id='sources'><h2>Sources</h2><div class='scroll'><table><tr><th>Source</th>"
         "<th>State</th><th class='n'>Newest batch</th><th>Extract date</th><th>File</th>"
         "<th class='n'>Rows</th><th class='n'>Rejected</th><th>Loaded (UTC)</th></tr>\n");
    for (size_t i = 0; i < all->source_count; i++) {
        const source_overview *state = &all->sources[i];
        const batch *b = state->newest;
        html(page, "<tr><td><b>%s</b></td><td><span class='pill %s'>%s</span></td>",
             state->source->name, TONES[overview_condition_tone(state->condition)],
             overview_condition_text(state->condition));
        if (b)
            html(page,
                 "<td class='n'>%s</td><td>%s</td><td class='wrap'>%s</td><td class='n'>%s</td>"
                 "<td class='n'>%s</td><td>%s</td></tr>\n",
                 text_number(a, b->id), clock_brief(a, b->extract_dts),
                 humanize_files(a, b->files, b->file_count), humanize_number(a, b->rows_read),
                 humanize_number(a, b->rows_rejected), humanize_time(a, b->load_dts));
        else
            html(page, "<td colspan='6'></td></tr>\n");
    }
    html(page, "</table></div></section>\n");
}

static bool add_archive(const session *s, buffer *page, dv_error *err)
{
    archive_size size;
    if (!archive_size_find(s, &size, err))
        return false;
    if (size.bytes > 0)
        html(page, "<section id='archive'><h2>Archive</h2><p>%s</p></section>\n",
             archive_size_sentence(s->a, size));
    return true;
}

static bool add_recent(const session *s, buffer *page, dv_error *err)
{
    const attempt_filter filter = {
        .since = "-infinity", .before = "infinity", .limit = RECENT_BATCHES};
    arena *a = s->a;
    attempts found;
    if (!attempts_find(s, &filter, &found, err))
        return false;
    if (found.count == 0)
        return true;
    html(
        page,
        "<section id='recent'><h2>Recent batches</h2><div class='scroll'><table><tr><th class='n'>Batch</th>"
        "<th>Source</th><th>Extract date</th><th>Result</th><th>Ended (UTC)</th><th class='n'>Rows</th>"
        "<th class='n'>Time</th><th>Slowest step</th></tr>\n");
    for (const attempt *one = found.items; one < found.items + found.count; one++) {
        const bool stuck = text_equal(one->status, "held") || text_equal(one->status, "failed");
        html(page,
             "<tr><td class='n'>%s</td><td>%s</td><td>%s</td><td class='%s'>%s</td><td>%s</td>"
             "<td class='n'>%s</td><td class='n'>%s</td><td class='wrap'>%s",
             text_number(a, one->batch_id), one->source, clock_brief(a, one->extract_dts),
             stuck ? "bad" : "", one->status, humanize_time(a, one->ended_at),
             humanize_number(a, one->rows), humanize_seconds(a, one->seconds),
             slow_step_label(a, one->slowest.name, one->slowest.target));
        if (one->slow && one->cause)
            html(page, "<p class='warn'>Slow: %s. The likely cause is %s.</p>",
                 attempts_slowness(a, one), one->cause->text);
        html(page, "</td></tr>\n");
    }
    html(page, "</table></div></section>\n");
    return true;
}

static bool add_sections(const session *s, const overview *all, buffer *page, dv_error *err)
{
    add_head(s, page);
    if (!add_tiles(s, all, page, err))
        return false;
    if (!s->warehouse->exists)
        html(page, "<section>" SESSION_NOTHING_LOADED "</section>\n");
    add_attention(s->a, all, page);
    add_sources(s->a, all, page);
    if (!report_calendar(s, page, err) || !report_charts(s, page, err))
        return false;
    report_model(s->a, s->model, page);
    if (!add_archive(s, page, err) || !add_recent(s, page, err))
        return false;
    html(page, "</body></html>\n");
    return true;
}

bool report_build(const session *s, buffer *page, dv_error *err)
{
    overview all;
    if (!overview_start(s, &all, err) || !session_begin_reading(s, err))
        return false;
    const bool ok = overview_finish(s, &all, err) && add_sections(s, &all, page, err);
    session_end_reading(s);
    return ok;
}
