/* The commands that feed other systems: export and changes. */
#include "cli/command/commands.h"
#include "cli/dbt/dbt_sources.h"
#include "cli/output/print.h"
#include "vault/changes/change_stream.h"

static bool connect_to_loaded(session *s, dv_error *err)
{
    if (!session_connect(s, SERVER_IF_PRESENT, err))
        return false;
    if (s->warehouse->exists)
        return true;
    error_set(err, DV_FAILED, "the warehouse has no tables yet");
    return error_hint(err, "\"dvload run\" creates them.");
}

static bool export_dbt(session *s, const char *path, dv_error *err)
{
    if (!session_begin_reading(s, err))
        return false;
    buffer file = {0};
    bool ok = dbt_sources_write(s->warehouse, s->a, &file, err);
    session_end_reading(s);
    if (ok)
        ok = session_write_output(s, path, &file, err);
    buffer_free(&file);
    return ok;
}

bool command_export(session *s, dv_error *err)
{
    const names kinds = {(const char *[]){"dbt"}, 1};
    if (!names_have(kinds, s->args.operands.items[0]))
        return options_refuse(s->a, "export", s->args.operands.items[0], kinds, err);
    const char *path = options_text(&s->args, OPTION_OUTPUT);
    path = path ? path : "-";
    if (text_equal(path, "-") && s->format == FORMAT_JSON) {
        error_set(err, DV_USAGE, "\"export\" needs a file to write with \"--json\"");
        return error_hint(err, "Write: dvload export dbt -o sources.yml --json.");
    }
    session_set(s, "file", export_text(path));
    session_set(s, "bytes", json_integer(0));
    if (!session_configure(s, (names){0}, err) || !connect_to_loaded(s, err))
        return false;
    return export_dbt(s, path, err);
}

typedef struct {
    change_taker taker;
    session *s;
} change_printer;

static bool print_change(change_taker *self, const char *json, dv_error *err)
{
    session_stream_text(((change_printer *)self)->s, json);
    if (print_is_open())
        return true;
    return error_set(err, DV_FAILED, "could not write the changes");
}

bool command_changes(session *s, dv_error *err)
{
    const target *t = NULL;
    if (!session_configure(s, (names){0}, err) || !session_target(s, &t, err))
        return false;
    if (!t) {
        error_set(err, DV_USAGE, "\"changes\" needs a target");
        return error_hint(err, "Write: dvload changes --target TABLE [--since CURSOR].");
    }
    if (!connect_to_loaded(s, err))
        return false;
    change_printer printer = {{print_change}, s};
    session_stream_start(s, "changes");
    const char *cursor = change_stream_read(
        s->warehouse, s->a, t, options_text(&s->args, OPTION_SINCE), &printer.taker, err);
    /* The cursor says that every line before it was written. */
    print_flush();
    if (!print_is_open())
        return true;
    if (!cursor)
        return false;
    if (s->format == FORMAT_JSON)
        session_set(s, "cursor", export_text(cursor));
    else
        session_stream(s, EXPORT_OBJECT({"cursor", export_text(cursor)}));
    return true;
}
