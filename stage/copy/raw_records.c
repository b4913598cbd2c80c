#include "stage/copy/raw_records.h"

#include "stage/copy/reject_file.h"
#include "stage/format/reader.h"

static bool collect(arena *a, reader *r, const int64_t *lines, size_t count, names *out,
                    dv_error *err)
{
    chunk c = {0};
    bool ok = true;
    while (out->count < count) {
        ok = reader_next(r, &c, err);
        if (!ok || c.count == 0)
            break;
        for (const record *at = c.records; at < c.records + c.count; at++)
            while (out->count < count && lines[out->count] == at->line)
                names_add(a, out, reject_file_readable(a, at->raw));
    }
    chunk_free(&c);
    return ok;
}

bool raw_records_find(arena *a, const model *m, const source *s, batch_file *file, names required,
                      const int64_t *lines, size_t count, names *out, dv_error *err)
{
    *out = (names){0};
    batch_file archived = {.name = file->name,
                           .sha256 = file->sha256,
                           .bytes = file->bytes,
                           .rewritten_sha256 = file->rewritten_sha256};
    reader_options options = {.model = m,
                              .source = s,
                              .file = &archived,
                              .required = required,
                              .labels_before = required};
    reader *r = reader_open(a, &options, err);
    /* A dry run has archived nothing. */
    if (!r && file->path) {
        options.file = file;
        r = reader_open(a, &options, err);
    }
    if (!r)
        return false;
    const bool ok = collect(a, r, lines, count, out, err);
    reader_close(r);
    if (ok && out->count < count)
        return error_set(err, DV_FAILED, "no record of file \"%s\" starts on line %s", file->name,
                         text_number(a, lines[out->count]));
    return ok;
}
