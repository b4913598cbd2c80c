/* The rejects command. Rows come through a cursor, so that any number of them fits in memory. */
#include "cli/command/commands.h"
#include "cli/output/humanize.h"
#include "cli/output/text_table.h"

enum { SHOWN_RAW_COLUMNS = 500 };
enum { BATCH_ID, SOURCE, FILE_NAME, LINE, REASON, RAW };

static const char NEWEST_WITH_REJECTS[] =
    "SELECT max(batch_id) FROM {ledger}.batches WHERE rows_rejected > 0 GROUP BY source";

static const char OPEN_CURSOR[] =
    "DECLARE rejected NO SCROLL CURSOR FOR\n"
    "SELECT batch_id, source, f.name AS file, line_number, r.reason, raw\n"
    "  FROM {ledger}.rejects r JOIN {ledger}.batches USING (batch_id)\n"
    "  LEFT JOIN {ledger}.files f USING (batch_id, part)\n"
    " WHERE batch_id = $1\n"
    " ORDER BY part, line_number";

static void print_reject(session *s, arena *a, const db_rows *rows, size_t row)
{
    const char *const *cells = rows->cells + row * rows->columns.count;
    if (s->format == FORMAT_TEXT) {
        print_text(stdout, TONE_STRONG, "%s, line %s:", cells[FILE_NAME] ? cells[FILE_NAME] : "",
                   cells[LINE]);
        print_line(stdout, TONE_PLAIN, " %s", cells[REASON]);
        if (cells[RAW])
            print_line(stdout, TONE_PLAIN, "    %s",
                       print_shorten(a, cells[RAW], SHOWN_RAW_COLUMNS));
    } else if (s->format == FORMAT_CSV || s->format == FORMAT_RAW_CSV) {
        export_csv(s->format, cells, rows->columns.count);
    } else {
        session_stream(s, EXPORT_OBJECT({"batch_id", json_integer(db_integer(rows, row, BATCH_ID))},
                                        {"source", export_text(cells[SOURCE])},
                                        {"file", export_text(cells[FILE_NAME])},
                                        {"line_number", json_integer(db_integer(rows, row, LINE))},
                                        {"reason", export_text(cells[REASON])},
                                        {"raw", export_text(cells[RAW])}));
    }
}

static bool print_batch(session *s, const batch *b, dv_error *err)
{
    if (s->format == FORMAT_TEXT)
        print_line(stdout, TONE_PLAIN, "%s of %s refused in %s, which is %s.",
                   humanize_number(s->a, b->rows_rejected),
                   humanize_count(s->a, b->rows_read, "row"), humanize_batch(s->a, b),
                   humanize_status(b->status));
    bool ok = warehouse_run(s->warehouse, OPEN_CURSOR, DB_ARGS(text_number(s->a, b->id)), err);
    for (size_t fetched = 1; ok && fetched > 0 && print_is_open();) {
        arena *a = arena_new();
        const db_rows *rows =
            db_query(s->warehouse->conn, a, "FETCH 200 rejected", DB_NO_ARGS, err);
        ok = rows != NULL;
        fetched = rows ? rows->count : 0;
        for (size_t i = 0; i < fetched; i++)
            print_reject(s, a, rows, i);
        arena_free(a);
    }
    return ok && db_run(s->warehouse->conn, "CLOSE rejected", err);
}

bool command_rejects(session *s, dv_error *err)
{
    if (!session_configure(s, s->args.operands, err) ||
        !session_connect(s, SERVER_IF_PRESENT, err) || !session_begin_reading(s, err))
        return false;
    const int64_t id = options_number(&s->args, OPTION_BATCH);
    batches chosen = {id > 0 ? ledger_get(s->warehouse, s->a, id, err) : NULL, 1};
    if (id > 0 ? !chosen.items
               : !ledger_find(s->warehouse, s->a, NEWEST_WITH_REJECTS, DB_NO_ARGS, &chosen, err))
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
        session_say(s, s->warehouse->exists ? "No row has been refused." : SESSION_NOTHING_LOADED);
    return true;
}
