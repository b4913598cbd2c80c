/* One file is read at a time, under the lock. Whoever is the last to let go of a file finishes it,
 * outside the lock, so that the fsyncs of many small files overlap. */
#include "stage/copy/dispatcher.h"

#include <pthread.h>

#include "common/base/thread_pool.h"
#include "stage/archive/archive.h"

enum { SHA256_HEX_BYTES = 65, NEAR_END_BYTES = 4 << 20 };

typedef struct {
    batch_file file; /* the reader's own copy */
    arena *a;
    reader *reader;
    turn turn;
    atomic_size_t holders; /* its chunks that are out, and the feeder until the end */
    _Atomic int64_t rows;
    int64_t last_line;
    int64_t position;
    bool finished;
    bool ends_line;
    char sha256[SHA256_HEX_BYTES];
} part;

struct dispatcher {
    const stage_request *request;
    size_t chunk_bytes;
    size_t heavy_bytes;
    bool again;
    names header;
    names labels;
    part *parts;

    pthread_mutex_t reading;
    size_t current;

    pthread_mutex_t failing;
    atomic_bool failed;
    size_t failed_part;
    int64_t failed_line;
    dv_error failure;
};

void dispatcher_fail(dispatcher *f, size_t part_index, int64_t line, const dv_error *err)
{
    pthread_mutex_lock(&f->failing);
    if (!f->failed || part_index < f->failed_part ||
        (part_index == f->failed_part && line < f->failed_line)) {
        f->failed_part = part_index;
        f->failed_line = line;
        f->failure = *err;
        f->failed = true;
    }
    pthread_mutex_unlock(&f->failing);
}

bool dispatcher_outcome(const dispatcher *f, dv_error *err)
{
    if (f->failed)
        *err = f->failure;
    return !f->failed;
}

static fingerprint shape_of(arena *a, const file_columns *c)
{
    const char *text = arena_printf(a, "%s\n%s", c->signature, names_join(a, c->header, ","));
    return fingerprint_of((span){text, strlen(text)});
}

static bool match_columns(const dispatcher *f, part *p, dv_error *err)
{
    const names own = reader_columns(p->reader)->header;
    if (names_equal(own, f->header))
        return true;
    const names lacking = names_without(p->a, f->header, own);
    const names extra = names_without(p->a, own, f->header);
    if (lacking.count > 0 || extra.count > 0) {
        const char *first = f->parts[0].file.name;
        error_set(err, DV_BAD_INPUT, "file \"%s\" has other columns than \"%s\"", p->file.name,
                  first);
        error_detail(err, "Only \"%s\" has %s.", lacking.count > 0 ? first : p->file.name,
                     names_join(p->a, lacking.count > 0 ? lacking : extra, ", "));
        return error_hint(err, "Deliver all parts of a batch with the same columns.");
    }
    size_t *positions = ARENA_NEW(p->a, size_t, own.count);
    for (size_t i = 0; i < own.count; i++)
        positions[i] = names_find(own, f->header.items[i]);
    p->turn.positions = positions;
    return true;
}

static bool open_part(const dispatcher *f, part *p, dv_error *err)
{
    const stage_request *r = f->request;
    const reader_options options = {.model = r->model,
                                    .source = r->source,
                                    .file = &p->file,
                                    .required = r->required,
                                    .labels_before = p == f->parts ? r->labels_before : f->labels,
                                    .archive = r->archive && p->file.path,
                                    .chunk_bytes = f->chunk_bytes};
    p->a = arena_new();
    p->holders = 1;
    p->reader = reader_open(p->a, &options, err);
    if (!p->reader)
        return false;
    p->turn = (turn){.part = (size_t)(p - f->parts), .reader = p->reader};
    p->turn.shape = shape_of(p->a, reader_columns(p->reader));
    return true;
}

static void close_part(part *p)
{
    reader_close(p->reader);
    arena_free(p->a);
    p->reader = NULL;
    p->a = NULL;
}

static dispatcher *allocate(arena *a, const stage_request *request, size_t chunk_bytes,
                            size_t heavy_bytes)
{
    dispatcher *f = ARENA_NEW(a, dispatcher, 1);
    f->request = request;
    f->chunk_bytes = chunk_bytes;
    f->heavy_bytes = heavy_bytes;
    f->parts = ARENA_NEW(a, part, request->file_count);
    for (size_t i = 0; i < request->file_count; i++)
        f->parts[i].file = request->files[i];
    pthread_mutex_init(&f->reading, NULL);
    pthread_mutex_init(&f->failing, NULL);
    return f;
}

dispatcher *dispatcher_new(arena *a, const stage_request *request, size_t chunk_bytes,
                           size_t heavy_bytes)
{
    dispatcher *f = allocate(a, request, chunk_bytes, heavy_bytes);
    f->failed = !open_part(f, &f->parts[0], &f->failure);
    if (f->failed)
        return f;
    f->header = names_copy(a, reader_columns(f->parts[0].reader)->header);
    f->labels = names_copy(a, reader_columns(f->parts[0].reader)->labels);
    return f;
}

dispatcher *dispatcher_again(arena *a, const dispatcher *first)
{
    dispatcher *f = allocate(a, first->request, first->chunk_bytes, first->heavy_bytes);
    f->again = true;
    f->header = first->header;
    f->labels = first->labels;
    for (size_t i = 0; i < f->request->file_count; i++) {
        const part *before = &first->parts[i];
        f->parts[i].file = (batch_file){
            .name = before->file.name, .sha256 = before->sha256, .bytes = before->file.bytes};
        f->parts[i].rows = before->rows;
    }
    return f;
}

void dispatcher_free(dispatcher *f)
{
    if (!f)
        return;
    for (size_t i = 0; i < f->request->file_count; i++)
        close_part(&f->parts[i]);
    pthread_mutex_destroy(&f->reading);
    pthread_mutex_destroy(&f->failing);
}

names dispatcher_header(const dispatcher *f)
{
    return f->header;
}

names dispatcher_labels(const dispatcher *f)
{
    return f->labels;
}

fingerprint dispatcher_shape(const dispatcher *f)
{
    return f->parts[0].turn.shape;
}

static void let_go(dispatcher *f, part *p)
{
    if (--p->holders > 0)
        return;
    dv_error err = {0};
    p->ends_line = reader_ends_line(p->reader);
    p->finished = reader_finish(p->reader, p->rows, &err);
    if (p->finished)
        strncat(p->sha256, p->file.sha256, sizeof p->sha256 - 1);
    /* Without parsing, blank rows are counted too, so a trailer may disagree. */
    else if (f->request->depth > STAGE_READ || err.code != DV_BAD_INPUT)
        dispatcher_fail(f, p->turn.part, INT64_MAX, &err);
    close_part(p);
}

static bool read_chunk(dispatcher *f, part *p, chunk *out)
{
    dv_error err = {0};
    if (!thread_pool_may_continue(f->request->cancel, &err) ||
        (!p->reader && !(open_part(f, p, &err) && match_columns(f, p, &err))) ||
        !reader_next(p->reader, out, &err)) {
        dispatcher_fail(f, f->current, p->last_line + 1, &err);
        return false;
    }
    const int64_t position = reader_position(p->reader);
    if (f->request->progress && !f->again)
        f->request->progress->bytes_done += position - p->position;
    p->position = position;
    return true;
}

static bool is_heavy(const dispatcher *f, const chunk *c)
{
    if (c->bytes.length + c->earlier.length <= f->heavy_bytes)
        return false;
    for (size_t i = 0; i < c->count; i++)
        if (c->records[i].raw.length > f->heavy_bytes)
            return true;
    return false;
}

bool dispatcher_next(dispatcher *f, chunk *out, turn *t)
{
    const size_t count = f->request->file_count;
    for (;;) {
        pthread_mutex_lock(&f->reading);
        part *p = &f->parts[f->current];
        if (f->failed || f->current == count || !read_chunk(f, p, out)) {
            pthread_mutex_unlock(&f->reading);
            return false;
        }
        if (out->count > 0) {
            p->holders++;
            p->last_line = out->records[out->count - 1].line;
            *t = p->turn;
            t->near_end = p->file.bytes - p->position < NEAR_END_BYTES;
            t->heavy = is_heavy(f, out);
            if (!t->heavy)
                pthread_mutex_unlock(&f->reading);
            return true;
        }
        const bool last = ++f->current == count;
        pthread_mutex_unlock(&f->reading);
        if (!last)
            let_go(f, p);
    }
}

void dispatcher_done(dispatcher *f, const turn *t, int64_t rows)
{
    part *p = &f->parts[t->part];
    if (t->heavy)
        pthread_mutex_unlock(&f->reading);
    if (!f->again)
        p->rows += rows;
    if (!f->again && f->request->progress)
        f->request->progress->rows_done += rows;
    let_go(f, p);
}

void dispatcher_finish(dispatcher *f)
{
    if (!f->failed)
        let_go(f, &f->parts[f->request->file_count - 1]);
}

const int64_t *dispatcher_offsets(arena *a, const dispatcher *f)
{
    int64_t *offsets = ARENA_NEW(a, int64_t, f->request->file_count + 1);
    for (size_t i = 0; i < f->request->file_count; i++)
        offsets[i + 1] = offsets[i] + f->parts[i].last_line + 1;
    return offsets;
}

bool dispatcher_ends_line(const dispatcher *f, size_t part_index)
{
    return f->parts[part_index].ends_line;
}

bool dispatcher_ends_lines(const dispatcher *f)
{
    for (size_t i = 0; i < f->request->file_count; i++)
        if (!f->parts[i].ends_line)
            return false;
    return true;
}

bool dispatcher_account(arena *a, dispatcher *f, dv_error *err)
{
    const stage_request *r = f->request;
    for (size_t i = 0; i < r->file_count; i++) {
        part *p = &f->parts[i];
        batch_file *file = &r->files[i];
        close_part(p);
        if (p->finished) {
            file->sha256 = arena_copy(a, p->sha256);
            file->bytes = p->file.bytes;
        } else if (file->path &&
                   !(r->archive ? archive_store(a, r->model, r->source->name, file, err)
                                : archive_checksum(a, file, err))) {
            return false;
        }
    }
    return true;
}
