/* The report command. The page is built whole, and only then written. */
#include "cli/report/report.h"
#include "cli/command/commands.h"

bool command_report(session *s, dv_error *err)
{
    const char *path = options_text(&s->args, OPTION_OUTPUT);
    if (!path || (text_equal(path, "-") && s->format == FORMAT_JSON)) {
        error_set(err, DV_USAGE, "\"report\" needs a file to write");
        return error_hint(err, "Write: dvload report -o report.html.");
    }
    session_set(s, "file", export_text(path));
    session_set(s, "bytes", json_integer(0));
    buffer page = {0};
    bool ok = session_configure(s, (names){0}, err) && session_connect(s, SERVER_IF_PRESENT, err);
    if (ok)
        ok = report_build(s, &page, err);
    if (ok)
        ok = session_write_output(s, path, &page, err);
    buffer_free(&page);
    return ok;
}
