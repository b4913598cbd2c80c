#include "vault/erase/erase_files.h"

#include <stdlib.h>

#include "common/ledger/batch_state.h"
#include "stage/archive/archive.h"
#include "stage/archive/archive_series.h"
#include "stage/erase/filter.h"
#include "vault/stage_one/stage_task.h"

/* A file that has been searched. It is written on a thread, while the next one is searched. */
typedef struct {
    arena *a; /* has all of this */
    batch_file *file;
    filtered_file filtered;
    archive_series *series;
    async_call writing;
    const char *sha256; /* of what was written; NULL after a failure */
    dv_error err;
} searched_file;

/* The work on one source. */
typedef struct {
    file_erasure *e;
    const source *source;
    archive_series *series;
    clean_records *clean;
    erased_source total;
    searched_file *pending; /* being written, or NULL */
} source_erasure;

void erase_files_remark(const file_erasure *e, const char *sentence)
{
    if (!names_have(e->result->remarks, sentence))
        names_add(e->a, &e->result->remarks, arena_copy(e->a, sentence));
}

stage_request erase_files_request(const warehouse *w, const batch *b)
{
    return (stage_request){.model = w->model,
                           .source = model_source_at(w->model, b->source, b->extract_dts),
                           .connections = w->connections,
                           .files = b->files,
                           .file_count = b->file_count,
                           .extract_dts = b->extract_dts,
                           .labels_before = b->labels};
}

static void note_column(source_erasure *s, arena *a, const fitted_site *site, const char *column,
                        column_role role)
{
    const file_erasure *e = s->e;
    if (role == COLUMN_NEEDED)
        erase_files_remark(
            e, arena_printf(a,
                            "Column \"%s\" of source \"%s\" stays, although it is listed as "
                            "personal: it is part of another key, or orders or deletes rows.",
                            column, s->source->name));
    if ((role != COLUMN_CLEARED && role != COLUMN_KEY_INPUT) ||
        names_have(s->total.cleared, column))
        return;
    names_add(e->a, &s->total.cleared, arena_copy(e->a, column));
    const key_sites *sites = site->set->sites;
    const names others = column_roles_other_targets(a, sites, site->site, column);
    if (role == COLUMN_CLEARED && others.count > 0 &&
        !names_have(column_roles_listed(a, sites, s->source), column))
        erase_files_remark(
            e, arena_printf(a,
                            "Column \"%s\" of source \"%s\" is personal, and so is cleared in "
                            "%s too.",
                            column, s->source->name, names_join(a, others, ", ")));
}

static void note_columns(source_erasure *s, arena *a, const filtered_file *f)
{
    const names columns = f->plan->rows->columns;
    for (size_t i = 0; i < f->plan->site_count; i++) {
        const fitted_site *site = &f->plan->sites[i];
        if (!f->found.site_is_found[i] || !given_keys_are_like(s->e->keys, site->set))
            continue;
        for (size_t c = 0; c < columns.count; c++)
            note_column(s, a, site, columns.items[c], site->roles[c]);
    }
    for (size_t c = 0; c < f->plan->rows->delivered; c++)
        if (f->found.elsewhere[c] > 0)
            erase_files_remark(
                s->e,
                arena_printf(a,
                             "Column \"%s\" of source \"%s\" has a key's text, and stays: the "
                             "config does not say that it is this key.",
                             columns.items[c], s->source->name));
}

static bool write_to_series(void *series, span bytes, dv_error *err)
{
    return archive_series_write(series, bytes, err);
}

static void write_file(void *argument)
{
    searched_file *f = argument;
    if (filter_write(&f->filtered, (byte_sink){write_to_series, f->series}, &f->err))
        f->sha256 = archive_series_commit(f->series, f->a, f->file->name, &f->err);
}

static void close_file(searched_file *f)
{
    filter_close(&f->filtered);
    arena_free(f->a);
}

static bool finish_writing(source_erasure *s, dv_error *err)
{
    searched_file *f = s->pending;
    if (!f)
        return true;
    s->pending = NULL;
    (void)async_call_wait(&f->writing);
    const bool ok = f->sha256 != NULL;
    if (ok)
        f->file->rewritten_sha256 = arena_copy(s->e->a, f->sha256);
    else
        *err = f->err;
    close_file(f);
    return ok;
}

static bool count_rewrite(source_erasure *s, arena *a, const batch *b, const batch_file *file,
                          const filtered_file *f, dv_error *err)
{
    file_erasure *e = s->e;
    if (f->text.is_lost && (b->status == BATCH_LOADED || b->status == BATCH_ROLLED_BACK)) {
        *err = f->text.fault;
        err->code = DV_FAILED;
        return error_context(err, "could not read batch %s, so nothing was erased",
                             text_number(a, b->id));
    }
    if (f->text.is_lost)
        erase_files_remark(
            e, arena_printf(a,
                            "File \"%s\" of batch %s cannot be unpacked and searched, so "
                            "none of it is kept.",
                            file->name, text_number(a, b->id)));
    s->total.files++;
    s->total.records += (int64_t)f->found.edits.count;
    e->is_rewritten[b - e->ledger.items] = true;
    if (f->text.is_lost || f->found.edits.count > 0)
        names_add_new(e->a, &e->touched, s->source->name);
    if (f->found.edits.count > 0 && b->status == BATCH_LOADED)
        names_add_new(e->a, &e->replayed, s->source->name);
    return true;
}

static bool take_file(source_erasure *s, arena *a, const batch *b, const batch_file *file,
                      const filtered_file *f, dv_error *err)
{
    file_erasure *e = s->e;
    if (!f->text.is_lost)
        names_add(e->a, &e->searched, file->sha256);
    bool has_key = false;
    for (size_t i = 0; i < f->found.key_count; i++)
        has_key |= given_keys_mark_found(e->keys, f->found.keys[i]);
    if (has_key)
        names_add(e->a, &e->with_key, file->sha256);
    if (f->plan)
        note_columns(s, a, f);
    return !f->is_changed || count_rewrite(s, a, b, file, f, err);
}

static bool erase_file(source_erasure *s, batch *b, const stage_request *request, size_t part,
                       dv_error *err)
{
    const file_erasure *e = s->e;
    batch_file *file = &b->files[part];
    arena *a = arena_new();
    const bool is_concerned = filter_concerns(a, e->keys->all, s->source, file->name);
    const bool is_wanted = is_concerned && batch_is_in_force(b);
    if (!is_wanted && !archive_has(a, e->w->model, b->source, file)) {
        arena_free(a);
        return true;
    }
    searched_file *f = ARENA_NEW(a, searched_file, 1);
    *f = (searched_file){.a = a, .file = file, .series = s->series};
    /* Reading fills in the file's checksum anew, from the scratch arena. */
    const batch_file recorded = *file;
    const filter_request search = {request, part, e->keys->all, &e->keys->plain, s->clean};
    bool ok = filter_open(a, &search, &f->filtered, err);
    *file = recorded;
    if (ok)
        ok = take_file(s, a, b, file, &f->filtered, err);
    if (!ok || !f->filtered.is_changed || e->dry_run) {
        close_file(f);
        /* The files of other sources are only surveyed. */
        return ok || (!is_concerned && err->code == DV_FAILED);
    }
    if (!finish_writing(s, err)) {
        close_file(f);
        return false;
    }
    s->pending = f;
    async_call_start(&f->writing, true, write_file, f);
    return true;
}

static int by_source_and_date(const void *left, const void *right)
{
    return batch_compare_records(left, right);
}

/* A pruned file cannot be searched, and its rows may still be staged although no target has them.
 */
static void note_pruned(const source_erasure *s)
{
    file_erasure *e = s->e;
    if (e->keys->added.key_count > 0 && key_sites_concern(e->keys->sites, s->source->name))
        names_add_new(e->a, &e->touched, s->source->name);
}

static bool erase_batches(source_erasure *s, dv_error *err)
{
    const file_erasure *e = s->e;
    const batch *before = NULL;
    for (batch *b = e->ledger.items; b < e->ledger.items + e->ledger.count; b++) {
        if (!text_equal(b->source, s->source->name))
            continue;
        if (b->pruned) {
            note_pruned(s);
            continue;
        }
        stage_request request = erase_files_request(e->w, b);
        request.archive = !e->dry_run;
        warehouse_step(e->w, b, "erase", NULL);
        if (!stage_task_required(e->w, e->a, b, before, &request.required, err))
            return false;
        for (size_t part = 0; part < b->file_count; part++)
            if (!erase_file(s, b, &request, part, err))
                return false;
        before = b->status == BATCH_LOADED ? b : before;
    }
    return true;
}

static void note_names(const file_erasure *e, const batch *b)
{
    if (!model_source(e->w->model, b->source)) {
        if (!b->pruned)
            erase_files_remark(
                e, arena_printf(e->a,
                                "The archive has files of source \"%s\", which the config "
                                "lacks. They were not searched.",
                                b->source));
        return;
    }
    for (size_t i = 0; i < b->file_count; i++) {
        const span name = {b->files[i].name, strlen(b->files[i].name)};
        const erased_key *key =
            record_eraser_search(e->keys->all, e->keys->finder, b->source, name);
        if (key && given_keys_number(e->keys, key) != NOT_FOUND)
            erase_files_remark(
                e, arena_printf(e->a,
                                "The name of a file of source \"%s\" has a key's text, and "
                                "stays.",
                                b->source));
    }
}

bool erase_files(file_erasure *e, dv_error *err)
{
    const model *m = e->w->model;
    if (e->ledger.count > 0)
        qsort(e->ledger.items, e->ledger.count, sizeof(batch), by_source_and_date);
    e->is_rewritten = ARENA_NEW(e->a, bool, e->ledger.count);
    for (const source *from = m->sources; from < m->sources + m->source_count; from++) {
        source_erasure s = {.e = e,
                            .source = from,
                            .series = archive_series_open(m, from->name),
                            .clean = memory_new(1, sizeof(clean_records)),
                            .total = {.source = from->name}};
        bool ok = erase_batches(&s, err);
        ok &= finish_writing(&s, ok ? err : &(dv_error){0});
        archive_series_close(s.series);
        free(s.clean);
        if (!ok)
            return false;
        if (s.total.files > 0 || key_sites_concern(e->keys->sites, from->name))
            *ARENA_PUSH(e->a, e->result->sources, e->result->source_count) = s.total;
    }
    for (size_t i = 0; i < e->ledger.count; i++)
        note_names(e, &e->ledger.items[i]);
    return true;
}
