#include "stage/format/convert.h"

#include "stage/io/child.h"

bool convert_run(arena *a, const reader_options *options, byte_source input, spool *out,
                 dv_error *err)
{
    const source *s = options->source;
    const char *name = options->file->name;
    const char *variables[] = {arena_printf(a, "DVLOAD_SOURCE=%s", s->name),
                               arena_printf(a, "DVLOAD_FILE=%s", name), "DVLOAD_DATE"};
    child *c = child_start(&(child_spec){
        .title = arena_printf(a, "\"convert\" of source \"%s\", on file \"%s\",", s->name, name),
        .command = s->format.convert,
        .directory = options->model->directory,
        .environment = {variables, COUNT_OF(variables)},
        .input = input,
        .timeout_seconds = s->timeout_seconds});
    const bool ok = spool_add_all(out, child_output(c), err);
    const child_outcome outcome = child_look(c);
    child_close(c);
    if (ok)
        return true;
    if (outcome.state == CHILD_SILENT)
        return error_hint(
            err, "Nothing was loaded. If it needs that long, raise \"timeout\" under [source %s].",
            s->name);
    if (outcome.state == CHILD_KILLED || (outcome.state == CHILD_EXITED && outcome.number != 0))
        return error_hint(err,
                          "Nothing was loaded, and the next run starts the command again. If "
                          "the file is at fault, replace it or take it out of the inbox.");
    return false;
}
