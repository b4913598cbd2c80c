/* The rejects command. Rows come through a cursor, so that any number of them fits in memory. */
#include "cli/command/commands.h"
#include "cli/output/humanize.h"
#include "cli/output/text_table.h"
#include "common/ledger/ledger_query.h"

enum { SHOWN_RAW_COLUMNS = 500 };

static void print_reject(session *s, arena *a, const db_rows *rows, size_t row)
{
    const char *const *cells = rows->cells + row * rows->columns.count;
    if (s->format == FORMAT_TEXT) {
        print_text(stdout, TONE_STRONG,
                   "%s, line %s:", cells[REJECT_FILE] ? cells[REJECT_FILE] : "",
                   cells[REJECT_LINE]);
        print_line(stdout, TONE_PLAIN, " %s", cells[REJECT_REASON]);
        if (cells[REJECT_RAW])
            print_line(stdout, TONE_PLAIN, "    %s",
                       print_shorten(a, cells[REJECT_RAW], SHOWN_RAW_COLUMNS));
    } else if (s->format == FORMAT_CSV || s->format == FORMAT_RAW_CSV) {
        export_csv(s->format, cells, rows->columns.count);
    } else {
        session_stream(
            s, EXPORT_OBJECT({"batch_id", json_integer(db_integer(rows, row, REJECT_BATCH_ID))},
                             {"source", export_text(cells[REJECT_SOURCE])},
                             {"file", export_text(cells[REJECT_FILE])},
                             {"line_number", json_integer(db_integer(rows, row, REJECT_LINE))},
                             {"reason", export_text(cells[REJECT_REASON])},
                             {"raw", export_text(cells[REJECT_RAW])}));
    }
}

static bool print_batch(session *s, const batch *b, dv_error *err)
{
    if (s->format == FORMAT_TEXT)
        print_line(stdout, TONE_PLAIN, "%s of %s rejected in %s, which is %s.",
                   humanize_number(s->a, b->rows_rejected),
                   humanize_count(s->a, b->rows_read, "row"), humanize_batch(s->a, b),
                   humanize_status(b->status));
    if (b->pruned)
        session_say(s, "The batch is pruned, and its rejected rows are gone.");
    bool ok = ledger_query_open_rejects(s->warehouse, s->a, b->id, err);
    for (size_t fetched = 1; ok && fetched > 0 && print_is_open();) {
        arena *a = arena_new();
        const db_rows *rows = ledger_query_fetch_rejects(s->warehouse, a, err);
        ok = rows != NULL;
        fetched = rows ? rows->count : 0;
        for (size_t i = 0; i < fetched; i++)
            print_reject(s, a, rows, i);
        arena_free(a);
    }
    return ok && ledger_query_close_rejects(s->warehouse, err);
}

/* The batch with this id or, with 0, the newest of each source that has rejects. */
static bool choose_batches(const session *s, int64_t id, batches *out, dv_error *err)
{
    if (id == 0)
        return ledger_query_newest_with_rejects(s->warehouse, s->a, out, err);
    *out = (batches){ledger_get(s->warehouse, s->a, id, err), 1};
    return out->items != NULL;
}

static bool print_rejects(session *s, dv_error *err)
{
    const int64_t id = options_number(&s->args, OPTION_BATCH);
    batches chosen;
    if (!choose_batches(s, id, &chosen, err))
        return false;
    session_stream_start(s, "rejects");
    const names headings = NAMES("batch_id", "source", "file", "line_number", "reason", "raw");
    if (s->format == FORMAT_CSV || s->format == FORMAT_RAW_CSV)
        export_csv(s->format, headings.items, headings.count);
    bool any = false;
    for (size_t i = 0; i < chosen.count; i++) {
        if (id == 0 && !session_wants(s, chosen.items[i].source))
            continue;
        any = true;
        if (!print_batch(s, &chosen.items[i], err))
            return false;
    }
    if (!any)
        session_say(s, s->warehouse->exists ? "No row has been rejected." : SESSION_NOTHING_LOADED);
    return true;
}

bool command_rejects(session *s, dv_error *err)
{
    if (!session_configure(s, s->args.operands, err) ||
        !session_connect(s, SERVER_IF_PRESENT, err) || !session_begin_reading(s, err))
        return false;
    const bool ok = print_rejects(s, err);
    session_end_reading(s);
    return ok;
}
