/* The report command. The page is built whole, and only then written. */
#include "cli/report/report.h"
#include "cli/command/commands.h"
#include "cli/output/print.h"

static bool write_page(const char *path, const buffer *page, dv_error *err)
{
    if (text_equal(path, "-")) {
        print_bytes(stdout, page->data, page->length);
        return true;
    }
    FILE *file = fopen(path, "we");
    const bool written = file && fwrite(page->data, 1, page->length, file) == page->length;
    const bool closed = file && fclose(file) == 0;
    if (!written || !closed)
        return error_system(err, "could not write \"%s\"", path);
    return true;
}

bool command_report(session *s, dv_error *err)
{
    const char *path = options_text(&s->args, OPTION_OUTPUT);
    if (!path || (text_equal(path, "-") && s->format == FORMAT_JSON)) {
        error_set(err, DV_USAGE, "\"report\" needs a file to write");
        return error_hint(err, "Write: dvload report -o report.html.");
    }
    buffer page = {0};
    bool ok = session_configure(s, (names){0}, err) && session_connect(s, SERVER_IF_PRESENT, err);
    if (ok)
        ok = report_build(s, &page, err) && write_page(path, &page, err);
    session_set(s, "file", export_text(path));
    session_set(s, "bytes", json_integer(ok ? (json_int_t)page.length : 0));
    if (ok && s->format == FORMAT_TEXT && !text_equal(path, "-"))
        session_say(s, "Wrote %s.", path);
    buffer_free(&page);
    return ok;
}
