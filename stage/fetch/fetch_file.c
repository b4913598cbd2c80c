#include "stage/fetch/fetch_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "common/base/compression.h"
#include "stage/archive/archive_layout.h"
#include "stage/format/formats.h"
#include "stage/io/temp_file.h"

static const char *file_name(arena *a, const source *s, instant date)
{
    buffer name = {0};
    buffer_printf(&name, "%s_", s->name);
    for (const char *at = clock_iso(a, date); *at != '.'; at++)
        if (*at != '-' && *at != ':')
            buffer_add(&name, at, 1);
    /* Standard input is in the format of the source's own files. */
    const bool has_ending = s->files && !s->format.convert;
    buffer_printf(
        &name, ".%s",
        file_kind_word(has_ending ? formats_of_name(compression_stem(s->files)) : FILE_CSV));
    return buffer_finish(&name, a);
}

bool fetch_file_create(arena *a, const model *m, const source *s, instant date, fetched *out,
                       fetch_file *file, dv_error *err)
{
    *out = (fetched){.rows = -1};
    *file = (fetch_file){.meter = meter_start(NULL), .result = out};
    file->folder = archive_cache(a, m, s->name, err);
    if (!file->folder)
        return false;
    const char *path = arena_printf(a, "%s/%s.fetched", file->folder, text_random(a));
    file->fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file->fd < 0)
        return error_system(err, "could not create file \"%s\"", path);
    out->file = (batch_file){.name = file_name(a, s, date), .path = path};
    return true;
}

bool fetch_file_write(fetch_file *file, span bytes, dv_error *err)
{
    const uint64_t offset = (uint64_t)file->result->file.bytes;
    file->result->file.bytes += (int64_t)bytes.length;
    return temp_file_write(file->fd, file->folder, bytes, offset, err);
}

bool fetch_file_close(fetch_file *file, bool ok, dv_error *err)
{
    fetched *out = file->result;
    if (close(file->fd) != 0 && ok)
        ok = error_system(err, "could not write file \"%s\"", out->file.path);
    out->cost = meter_stop(&file->meter, "fetch", NULL, out->rows > 0 ? out->rows : 0);
    if (!ok) {
        (void)unlink(out->file.path);
        out->file = (batch_file){0};
    }
    return ok;
}

bool fetch_timed_out(const source *s, dv_error *err)
{
    error_set(err, DV_FAILED, "the %s of source \"%s\" was silent for %" PRId64 " s, and was ended",
              s->command ? "command" : "query", s->name, s->timeout_seconds);
    return error_hint(
        err, "Nothing was loaded. If it needs that long, raise \"timeout\" under [source %s].",
        s->name);
}
