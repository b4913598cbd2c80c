#include "vault/run/next_batch.h"

#include <unistd.h>

#include "common/ledger/batch_state.h"
#include "vault/guard/guards.h"
#include "vault/stage_one/stage_query.h"

static const char FETCHED_BEFORE[] =
    "SELECT name FROM {ledger}.batches JOIN {ledger}.files USING (batch_id)\n"
    " WHERE source = $1 AND extract_dts = $2 AND right(name, length($3)) = $3\n"
    " ORDER BY batch_id DESC LIMIT 1";

delivery *next_batch_delivery(arena *a, const fetched *f, instant date)
{
    delivery *d = ARENA_NEW(a, delivery, 1);
    *d = (delivery){
        .extract_dts = date, .dated = true, .files = ARENA_NEW(a, batch_file, 1), .file_count = 1};
    d->files[0] = f->file;
    return d;
}

static bool fetch(const warehouse *w, const source *s, next_batch_setting setting, instant *date,
                  dv_error *err)
{
    fetched *f = setting.fetched;
    if (s->kind == SOURCE_STAGE_QUERY) {
        if (f->file.path)
            unlink(f->file.path);
        *f = (fetched){0};
        *date = clock_end_of_day(*date);
        return stage_query_fetch(w, w->a, s, (batches){0}, date, f, err);
    }
    *date = setting.now;
    if (f->file.path)
        return true;
    s = model_source_at(w->model, s->name, *date);
    warehouse_step(w, &(batch){.source = s->name, .extract_dts = *date}, "fetch", NULL);
    if (s->kind == SOURCE_COMMAND)
        return fetch_command(w->a, w->model, s, *date, f, err);
    const char *watermark = setting.newest ? setting.newest->watermark : NULL;
    return fetch_query(w->a, w->model, s, *date, watermark, f, err);
}

/* The delivery has the open batch's bytes, so that batch stays. If it has never been read whole, it
 * is read from the inbox, where the files have a checksum to meet, and where an erased key may now
 * be found by its column. */
static void keep_open(arena *a, const delivery *d, const batch *open, next_batch *out)
{
    out->batch = ARENA_NEW(a, batch, 1);
    *out->batch = *open;
    out->batch->files = delivery_match_copy_files(a, open->files, open->file_count);
    for (size_t i = 0; d->file_count == open->file_count && i < d->file_count; i++)
        if (text_equal(d->files[i].sha256, open->files[i].sha256) &&
            (d->files[i].checksum || open->files[i].rewritten_sha256) && open->header.count == 0)
            out->batch->files[i] = d->files[i];
}

/* A duplicate is a new batch all the same if it is fetched after its twin was replaced, or is given
 * by hand after its twin was skipped. */
static bool comes_back(const work_item *item, const delivery *d, const batch *same)
{
    if (item->fetches)
        return same->status == BATCH_REPLACED;
    return same->status == BATCH_SKIPPED && batch_file_is_one_off(&d->files[0]);
}

static bool judge(const warehouse *w, arena *a, const work_item *item, const delivery *d,
                  next_batch *out, dv_error *err)
{
    bool same = false;
    if (item->open && !delivery_match_same_bytes(a, d, item->open, &same, err))
        return false;
    if (same) {
        keep_open(a, d, item->open, out);
        return true;
    }
    delivery_match found;
    if (!delivery_match_judge(w, a, item->source, d, &found, err))
        return false;
    out->replaced = item->open;
    if (item->open) {
        /* If the sender puts the loaded file back, the held correction is withdrawn. */
        if (batch_awaits_replay(item->open) && found.loaded &&
            !delivery_match_same_bytes(a, d, found.loaded, &same, err))
            return false;
        out->same = same ? found.loaded : NULL;
    } else if (found.same && !comes_back(item, d, found.same)) {
        out->same = found.same;
    } else if (found.same_name && found.same_name->status == BATCH_HELD &&
               delivery_match_replaces(
                   model_source_at(w->model, item->source->name, d->extract_dts), d,
                   found.same_name)) {
        /* What was fetched has a name of its own making, which the work list could not know. */
        out->replaced = found.same_name;
    }
    if (!out->same)
        out->batch = delivery_match_batch(a, item->source, d, out->replaced);
    return true;
}

/* A fetched file is named after its source and date, and corrects a batch that has the same name.
 * That batch may be from before the source was renamed. */
static bool take_earlier_name(const warehouse *w, arena *a, const source *s, const delivery *d,
                              dv_error *err)
{
    if (!w->exists)
        return true;
    const char *ending = d->files[0].name + strlen(s->name);
    const db_rows *earlier = warehouse_query(
        w, a, FETCHED_BEFORE, DB_ARGS(s->name, clock_iso(a, d->extract_dts), ending), err);
    if (earlier && earlier->count > 0)
        d->files[0].name = db_text(earlier, 0, 0);
    return earlier != NULL;
}

static bool find_fetched(const warehouse *w, arena *a, const work_item *item,
                         next_batch_setting setting, next_batch *out, dv_error *err)
{
    const source *s = item->source;
    instant date = item->date;
    if (!fetch(w, s, setting, &date, err))
        return false;
    const fetched *f = setting.fetched;
    if (!f->file.path) {
        out->batch = item->open;
        return true;
    }
    const delivery *d = next_batch_delivery(a, f, date);
    /* An empty delta, or the same output as the last time, makes no batch. */
    if (s->kind != SOURCE_STAGE_QUERY && !item->open) {
        bool same = !model_source_at(w->model, s->name, date)->full && f->rows == 0;
        if (!same && !setting.dated && setting.before &&
            !delivery_match_same_bytes(a, d, setting.before, &same, err))
            return false;
        if (same)
            return true;
    }
    if (!take_earlier_name(w, a, s, d, err) || !judge(w, a, item, d, out, err))
        return false;
    if (out->batch && (out->batch->id == 0 || s->kind == SOURCE_STAGE_QUERY))
        out->batch->watermark = f->watermark;
    out->fault = out->batch ? f->fault : NULL;
    return true;
}

/* An incomplete delivery becomes a batch once it has stalled, so that the user can accept or skip
 * it. */
static bool stalls(const warehouse *w, const work_item *item, const batch *newest)
{
    const source *s = model_source_at(w->model, item->source->name, item->date);
    return item->open || guards_is_stalled(s, item->date, item->followers > 0, newest);
}

/* Without a date in their names, today's parts lie among those of the batch before until the last
 * of them is replaced, and for ever if today has fewer. Gives what the delivery waits for,
 * or NULL. */
static const char *leftover_part(const warehouse *w, arena *a, const work_item *item,
                                 const batch *before)
{
    const delivery *d = item->delivery;
    const source *s = model_source_at(w->model, item->source->name, item->date);
    if (!d->oldest_part || !before || s->guards_off & GUARD(HOLD_STALLED))
        return NULL;
    if (d->oldest_modified > before->extract_dts || d->extract_dts <= before->extract_dts ||
        !batch_shares_name(before, &(batch_file){.name = d->oldest_part}, 1))
        return NULL;
    return arena_printf(
        a, "its part \"%s\" to be replaced or removed, since that is left from batch %s",
        d->oldest_part, text_number(a, before->id));
}

bool next_batch_find(const warehouse *w, arena *a, const work_item *item,
                     next_batch_setting setting, next_batch *out, dv_error *err)
{
    *out = (next_batch){0};
    if (item->fault) {
        *err = *item->fault;
        return false;
    }
    if (item->fetches)
        return find_fetched(w, a, item, setting, out, err);
    if (!item->delivery) {
        out->batch = item->open;
        return true;
    }
    /* Judging notes checksums in the files, and those live no longer than `a`. */
    delivery *d = ARENA_NEW(a, delivery, 1);
    *d = *item->delivery;
    d->files = delivery_match_copy_files(a, d->files, d->file_count);
    out->delivery = d;
    if (!judge(w, a, item, d, out, err) && err->code != DV_NOT_READY)
        return false;
    if (out->same)
        return true;
    const upload sending = out->batch ? upload_watch(a, d) : upload_of_changing(a, d->files);
    const batch *before = setting.before ? setting.before : setting.newest;
    const bool becomes_batch =
        !sending.waits_for && (!d->waits_for || stalls(w, item, setting.newest));
    if (becomes_batch)
        out->waits_for = d->waits_for ? d->waits_for : leftover_part(w, a, item, before);
    else if (item->open)
        *out = (next_batch){.batch = item->open};
    else
        *out = (next_batch){.waits_for = d->waits_for ? d->waits_for : sending.waits_for,
                            .upload = sending.state};
    return true;
}
