#include "stage/archive/archive_series.h"

#include "stage/archive/archive_writer.h"
#include "stage/archive/chain_ends.h"
#include "stage/archive/digest.h"

struct archive_series {
    arena *arena;
    const model *model;
    const char *source_name;
    archive_writer *copy; /* NULL between files */
    running_digest sha256;
};

archive_series *archive_series_open(const model *m, const char *source_name)
{
    arena *a = arena_new();
    archive_series *s = ARENA_NEW(a, archive_series, 1);
    *s = (archive_series){.arena = a, .model = m, .source_name = source_name};
    chain_ends_forget(a, m, source_name);
    return s;
}

bool archive_series_write(archive_series *s, span bytes, dv_error *err)
{
    if (!s->copy) {
        s->copy = archive_writer_open(s->model, s->source_name, WRITE_IN_SERIES);
        if (!digest_start(&s->sha256, "SHA256", NULL, err))
            return false;
    }
    if (!digest_add(&s->sha256, bytes, err))
        return false;
    return archive_writer_write(s->copy, bytes, err);
}

const char *archive_series_commit(archive_series *s, arena *a, const char *name, dv_error *err)
{
    if (!archive_series_write(s, (span){"", 0}, err) || !digest_end(&s->sha256, err))
        return NULL;
    const batch_file file = {.name = name, .sha256 = arena_copy(a, s->sha256.hex)};
    const bool ok = archive_writer_commit(s->copy, &file, err);
    archive_series_discard(s);
    return ok ? file.sha256 : NULL;
}

void archive_series_discard(archive_series *s)
{
    archive_writer_close(s->copy);
    digest_free(&s->sha256);
    s->copy = NULL;
}

void archive_series_close(archive_series *s)
{
    if (!s)
        return;
    archive_series_discard(s);
    chain_ends_forget(s->arena, s->model, s->source_name);
    arena_free(s->arena);
}
