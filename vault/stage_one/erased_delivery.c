#include "vault/stage_one/erased_delivery.h"

#include <unistd.h>

#include "common/base/disk.h"
#include "stage/archive/archive.h"
#include "stage/archive/digest.h"
#include "stage/erase/filter.h"
#include "stage/erase/query_check.h"

typedef struct {
    spool file;
    running_digest sha256;
} working_file;

static bool write_piece(void *context, span bytes, dv_error *err)
{
    working_file *to = context;
    return digest_add(&to->sha256, bytes, err) && spool_add(&to->file, bytes, err);
}

/* Fills in the size and checksums of the text at that path. */
static bool write_text(arena *a, const filtered_file *f, batch_file *text, dv_error *err)
{
    working_file to = {.file = {.fd = disk_create(text->path), .folder = f->text.stored.folder}};
    if (to.file.fd < 0)
        return error_system(err, "could not write \"%s\"", text->path);
    bool ok = digest_start(&to.sha256, "SHA256", NULL, err);
    if (ok)
        ok = filter_write(f, (byte_sink){write_piece, &to}, err);
    if (ok)
        ok = digest_end(&to.sha256, err);
    text->bytes = (int64_t)to.file.size;
    text->sha256 = text->rewritten_sha256 = arena_copy(a, to.sha256.hex);
    digest_free(&to.sha256);
    spool_close(&to.file);
    return ok;
}

static bool take_place(arena *a, const filtered_file *f, batch_file *file, size_t part,
                       erased_delivery *out, dv_error *err)
{
    out->working_paths[part] =
        arena_printf(a, "%s/erased-%s", f->text.stored.folder, text_random(a));
    batch_file text = {.name = file->name, .path = out->working_paths[part]};
    if (!write_text(a, f, &text, err))
        return false;
    out->delivered[part] = *file;
    out->replaces_archived |= !file->path;
    *file = text;
    if (out->fault.code == DV_OK)
        out->fault = f->text.fault;
    return true;
}

static bool filter_part(arena *a, const filter_request *request, erased_delivery *out,
                        dv_error *err)
{
    batch_file *file = &request->request->files[request->part];
    arena *scratch = arena_new();
    filtered_file f;
    bool ok = filter_open(scratch, request, &f, err);
    file->sha256 = arena_copy(a, file->sha256);
    /* What the archive has is given up only by the command, which tells the user. */
    if (ok && f.is_changed && (file->path || !f.text.is_lost))
        ok = take_place(a, &f, file, request->part, out, err);
    filter_close(&f);
    arena_free(scratch);
    return ok;
}

static bool needs_filter(arena *a, const erased_keys *keys, const source *s, const batch_file *file)
{
    if (!file->path)
        return erased_keys_have_new_site(a, keys, s->name);
    return !file->rewritten_sha256 && filter_concerns(a, keys, s, file->name);
}

/* Only a new delivery is refused: a replay of archived files is how a query gets rewritten. */
static bool check_queries(arena *a, const erased_keys *keys, const stage_request *request,
                          dv_error *err)
{
    bool is_new = false;
    for (size_t part = 0; part < request->file_count; part++)
        is_new |= request->files[part].path != NULL;
    for (size_t i = 0; is_new && i < keys->count; i++)
        if (!query_check(a, keys->sets[i].sites, request->source->name, err))
            return false;
    return true;
}

static bool filter_parts(arena *a, erasures all, erased_keys *keys, const stage_request *request,
                         erased_delivery *out, dv_error *err)
{
    for (size_t part = 0; part < request->file_count; part++) {
        const batch_file *file = &request->files[part];
        if (!needs_filter(a, keys, request->source, file))
            continue;
        if (!keys->secret)
            keys->secret = erased_keys_secret(a, request->model, all, false, err);
        if (!keys->secret ||
            !filter_part(a, &(filter_request){.request = request, .part = part, .keys = keys}, out,
                         err))
            return false;
    }
    return true;
}

bool erased_delivery_filter(arena *a, const erasures *all, const stage_request *request,
                            erased_delivery *out, dv_error *err)
{
    out->count = 0;
    out->fault.code = DV_OK;
    out->replaces_archived = false;
    if (!all || all->count == 0)
        return true;
    out->count = request->file_count;
    out->delivered = ARENA_NEW(a, batch_file, out->count);
    out->working_paths = ARENA_NEW(a, const char *, out->count);
    erased_keys *keys = erased_keys_new(a, request->model, *all);
    const bool ok =
        check_queries(a, keys, request, err) && filter_parts(a, *all, keys, request, out, err);
    erased_keys_free(keys);
    /* Bad input is held, and so taken to be in the archive. */
    if (!ok && err->code == DV_BAD_INPUT)
        err->code = DV_FAILED;
    return ok;
}

bool erased_delivery_archive(arena *a, const stage_request *request, dv_error *err)
{
    for (batch_file *file = request->files; file < request->files + request->file_count; file++)
        if (file->path && !archive_store(a, request->model, request->source->name, file, err))
            return false;
    return true;
}

void erased_delivery_restore(const erased_delivery *d, const stage_request *request,
                             bool is_archived)
{
    for (size_t i = 0; i < d->count; i++) {
        if (!d->delivered[i].name)
            continue;
        const batch_file text = request->files[i];
        request->files[i] = d->delivered[i];
        if (request->archive && !is_archived)
            continue;
        request->files[i].rewritten_sha256 = text.rewritten_sha256;
        request->files[i].path = request->archive ? NULL : text.path;
    }
}

void erased_delivery_free(const erased_delivery *d, batch_file *files)
{
    for (size_t i = 0; i < d->count; i++) {
        if (!d->working_paths[i])
            continue;
        (void)unlink(d->working_paths[i]);
        if (files[i].path == d->working_paths[i]) {
            files[i].path = d->delivered[i].path;
            files[i].rewritten_sha256 = d->delivered[i].rewritten_sha256;
        }
    }
}
