/* One file is read at a time, under the lock. Whoever is the last to let go of a file finishes it,
 * outside the lock, so that the fsyncs of many small files overlap. */
#include "stage/copy/dispatcher.h"

#include <pthread.h>

#include "common/thread/thread_pool.h"
#include "stage/archive/archive.h"
#include "stage/copy/record_context.h"
#include "stage/format/renamed_keys.h"

enum { SHA256_HEX_BYTES = 65, NEAR_END_BYTES = 4 << 20 };

typedef struct {
    batch_file file; /* the reader's own copy */
    arena *a;
    reader *reader;
    chunk_info info;
    atomic_size_t holders; /* its chunks that workers have, plus one until it is read to its end */
    _Atomic int64_t rows;
    int64_t last_line;
    int64_t position;
    bool finished;
    bool ends_line;
    char sha256[SHA256_HEX_BYTES];
} batch_part;

struct dispatcher {
    const stage_request *request;
    size_t chunk_bytes;
    size_t heavy_bytes;
    bool again;
    bool has_guessed;
    names header;
    names labels;
    batch_part *parts;

    pthread_mutex_t reading;
    size_t current;

    pthread_mutex_t failing;
    atomic_bool failed;
    size_t failed_part;
    int64_t failed_line;
    dv_error failure;
};

void dispatcher_fail(dispatcher *d, size_t part_index, int64_t line, const dv_error *err)
{
    pthread_mutex_lock(&d->failing);
    if (!d->failed || part_index < d->failed_part ||
        (part_index == d->failed_part && line < d->failed_line)) {
        d->failed_part = part_index;
        d->failed_line = line;
        d->failure = *err;
        d->failed = true;
    }
    pthread_mutex_unlock(&d->failing);
}

bool dispatcher_outcome(const dispatcher *d, dv_error *err)
{
    if (d->failed)
        *err = d->failure;
    return !d->failed;
}

static bool match_columns(const dispatcher *d, batch_part *p, dv_error *err)
{
    const names own = reader_columns(p->reader)->header;
    if (names_equal(own, d->header))
        return true;
    const names lacking = names_without(p->a, d->header, own);
    const names extra = names_without(p->a, own, d->header);
    if (lacking.count > 0 || extra.count > 0) {
        const char *first = d->parts[0].file.name;
        error_set(err, DV_BAD_INPUT, "file \"%s\" has other columns than \"%s\"", p->file.name,
                  first);
        error_detail(err, "Only \"%s\" has %s.", lacking.count > 0 ? first : p->file.name,
                     names_join(p->a, lacking.count > 0 ? lacking : extra, ", "));
        if (reader_columns(p->reader)->is_guess)
            err->cause = CAUSE_MORE_COLUMNS;
        return error_hint(err, "Deliver all parts of a batch with the same columns.");
    }
    size_t *positions = ARENA_NEW(p->a, size_t, own.count);
    for (size_t i = 0; i < own.count; i++)
        positions[i] = names_find(own, d->header.items[i]);
    p->info.positions = positions;
    return true;
}

static bool open_part(const dispatcher *d, batch_part *p, dv_error *err)
{
    const stage_request *r = d->request;
    const reader_options options = {.model = r->model,
                                    .source = r->source,
                                    .file = &p->file,
                                    .required = r->required,
                                    .labels_before = d->labels,
                                    .guess_columns = !r->without_guess,
                                    .archive = r->archive && p->file.path,
                                    .chunk_bytes = d->chunk_bytes};
    p->a = arena_new();
    p->holders = 1;
    p->reader = reader_open(p->a, &options, err);
    if (!p->reader)
        return false;
    p->info = (chunk_info){.part = (size_t)(p - d->parts), .reader = p->reader};
    p->info.shape = record_context_columns(reader_columns(p->reader));
    return true;
}

static void close_part(batch_part *p)
{
    reader_close(p->reader);
    arena_free(p->a);
    p->reader = NULL;
    p->a = NULL;
}

static dispatcher *allocate(arena *a, const stage_request *request, size_t chunk_bytes,
                            size_t heavy_bytes)
{
    dispatcher *d = ARENA_NEW(a, dispatcher, 1);
    d->request = request;
    d->chunk_bytes = chunk_bytes;
    d->heavy_bytes = heavy_bytes;
    d->parts = ARENA_NEW(a, batch_part, request->file_count);
    for (size_t i = 0; i < request->file_count; i++)
        d->parts[i].file = request->files[i];
    pthread_mutex_init(&d->reading, NULL);
    pthread_mutex_init(&d->failing, NULL);
    return d;
}

/* Parts without a header may each have some of the columns, so all are read for their labels. Their
 * faults are left for the reading that follows. */
static bool survey_parts(arena *a, dispatcher *d, names *present)
{
    const stage_request *request = d->request;
    bool read_all = true;
    for (size_t i = 0; i < request->file_count; i++) {
        batch_file file = request->files[i];
        const reader_options options = {.model = request->model,
                                        .source = request->source,
                                        .file = &file,
                                        .labels_before = d->labels};
        arena *scratch = arena_new();
        reader *r = reader_open(scratch, &options, &(dv_error){0});
        if (r) {
            d->labels = names_copy(a, reader_columns(r)->labels);
            renamed_keys_note(a, reader_columns(r), present);
        }
        read_all &= r != NULL;
        reader_close(r);
        arena_free(scratch);
    }
    return read_all;
}

static bool find_columns(arena *a, dispatcher *d, dv_error *err)
{
    const stage_request *r = d->request;
    names present = {0};
    d->labels = r->labels_before;
    bool has_faulty_part = false;
    if (r->without_guess && r->file_count > 1)
        has_faulty_part = !survey_parts(a, d, &present);
    if (!open_part(d, &d->parts[0], err))
        return false;
    const file_columns *columns = reader_columns(d->parts[0].reader);
    d->header = names_copy(a, columns->header);
    d->labels = names_copy(a, columns->labels);
    d->has_guessed = columns->is_guess;
    renamed_keys_note(a, columns, &present);
    const reader_options first = {.source = r->source,
                                  .file = r->files,
                                  .required = r->required,
                                  .labels_before = r->labels_before};
    if (has_faulty_part || renamed_keys_check(a, &first, present, err))
        return true;
    /* Later rows or parts may have the column. */
    if (d->has_guessed)
        err->cause = CAUSE_MORE_COLUMNS;
    return false;
}

dispatcher *dispatcher_new(arena *a, const stage_request *request, size_t chunk_bytes,
                           size_t heavy_bytes)
{
    dispatcher *d = allocate(a, request, chunk_bytes, heavy_bytes);
    d->failed = !find_columns(a, d, &d->failure);
    return d;
}

dispatcher *dispatcher_again(arena *a, const dispatcher *first)
{
    dispatcher *d = allocate(a, first->request, first->chunk_bytes, first->heavy_bytes);
    d->again = true;
    d->header = first->header;
    d->labels = first->labels;
    for (size_t i = 0; i < d->request->file_count; i++) {
        const batch_part *before = &first->parts[i];
        d->parts[i].file = (batch_file){.name = before->file.name,
                                        .sha256 = before->sha256,
                                        .bytes = before->file.bytes,
                                        .rewritten_sha256 = before->file.rewritten_sha256};
        d->parts[i].rows = before->rows;
    }
    return d;
}

void dispatcher_free(dispatcher *d)
{
    if (!d)
        return;
    for (size_t i = 0; i < d->request->file_count; i++)
        close_part(&d->parts[i]);
    pthread_mutex_destroy(&d->reading);
    pthread_mutex_destroy(&d->failing);
}

names dispatcher_header(const dispatcher *d)
{
    return d->header;
}

names dispatcher_labels(const dispatcher *d)
{
    return d->labels;
}

bool dispatcher_has_guessed(const dispatcher *d)
{
    return d->has_guessed;
}

fingerprint dispatcher_shape(const dispatcher *d)
{
    return d->parts[0].info.shape;
}

static void release_part(dispatcher *d, batch_part *p)
{
    if (--p->holders > 0)
        return;
    dv_error err = {0};
    p->ends_line = reader_ends_line(p->reader);
    p->finished = reader_finish(p->reader, p->rows, &err);
    if (p->finished)
        strncat(p->sha256, p->file.sha256, sizeof p->sha256 - 1);
    /* Without parsing, blank rows are counted too, so a trailer may disagree. */
    else if (d->request->depth > STAGE_READ || err.code != DV_BAD_INPUT)
        dispatcher_fail(d, p->info.part, INT64_MAX, &err);
    close_part(p);
}

static bool read_from_part(const dispatcher *d, batch_part *p, chunk *out, dv_error *err)
{
    if (!thread_pool_may_continue(d->request->cancel, err))
        return false;
    if (!p->reader && (!open_part(d, p, err) || !match_columns(d, p, err)))
        return false;
    return reader_next(p->reader, out, err);
}

static bool read_chunk(dispatcher *d, batch_part *p, chunk *out)
{
    dv_error err = {0};
    if (!read_from_part(d, p, out, &err)) {
        dispatcher_fail(d, d->current, p->last_line + 1, &err);
        return false;
    }
    const int64_t position = reader_position(p->reader);
    if (d->request->progress && !d->again)
        d->request->progress->bytes_done += position - p->position;
    p->position = position;
    return true;
}

static bool is_heavy(const dispatcher *d, const chunk *c)
{
    if (c->bytes.length + c->earlier.length <= d->heavy_bytes)
        return false;
    for (size_t i = 0; i < c->count; i++)
        if (c->records[i].raw.length > d->heavy_bytes)
            return true;
    return false;
}

bool dispatcher_next(dispatcher *d, chunk *out, chunk_info *t)
{
    const size_t count = d->request->file_count;
    for (;;) {
        pthread_mutex_lock(&d->reading);
        batch_part *p = &d->parts[d->current];
        if (d->failed || d->current == count || !read_chunk(d, p, out)) {
            pthread_mutex_unlock(&d->reading);
            return false;
        }
        if (out->count > 0) {
            p->holders++;
            p->last_line = out->records[out->count - 1].line;
            *t = p->info;
            t->near_end = p->file.bytes - p->position < NEAR_END_BYTES;
            t->heavy = is_heavy(d, out);
            if (!t->heavy)
                pthread_mutex_unlock(&d->reading);
            return true;
        }
        const bool last = ++d->current == count;
        pthread_mutex_unlock(&d->reading);
        if (!last)
            release_part(d, p);
    }
}

void dispatcher_done(dispatcher *d, const chunk_info *t, int64_t rows)
{
    batch_part *p = &d->parts[t->part];
    if (t->heavy)
        pthread_mutex_unlock(&d->reading);
    if (!d->again)
        p->rows += rows;
    if (!d->again && d->request->progress)
        d->request->progress->rows_done += rows;
    release_part(d, p);
}

void dispatcher_finish(dispatcher *d)
{
    if (!d->failed)
        release_part(d, &d->parts[d->request->file_count - 1]);
}

const int64_t *dispatcher_offsets(arena *a, const dispatcher *d)
{
    int64_t *offsets = ARENA_NEW(a, int64_t, d->request->file_count + 1);
    for (size_t i = 0; i < d->request->file_count; i++)
        offsets[i + 1] = offsets[i] + d->parts[i].last_line + 1;
    return offsets;
}

bool dispatcher_ends_line(const dispatcher *d, size_t part_index)
{
    return d->parts[part_index].ends_line;
}

bool dispatcher_ends_lines(const dispatcher *d)
{
    for (size_t i = 0; i < d->request->file_count; i++)
        if (!d->parts[i].ends_line)
            return false;
    return true;
}

bool dispatcher_checksum_all(arena *a, dispatcher *d, dv_error *err)
{
    const stage_request *r = d->request;
    for (size_t i = 0; i < r->file_count; i++) {
        batch_part *p = &d->parts[i];
        batch_file *file = &r->files[i];
        close_part(p);
        if (p->finished) {
            file->sha256 = arena_copy(a, p->sha256);
            file->bytes = p->file.bytes;
            continue;
        }
        if (!file->path)
            continue;
        const bool ok = r->archive ? archive_store(a, r->model, r->source->name, file, err)
                                   : archive_checksum(a, file, err);
        if (!ok)
            return false;
    }
    return true;
}
