/* One batch through stage one:
 *
 *   header -> layout -> table, while the known fingerprints load
 *   scan:  feeder -> workers -> COPY, reject spool, census, sightings
 *   cut, while the archive copy is made durable
 *   a second scan, if the cut needs records that were skipped
 *   census */
#include "stage/stage.h"

#include <stdlib.h>

#include "common/db/citus.h"
#include "stage/archive/archive_layout.h"
#include "stage/cdc/change_detect.h"
#include "stage/cdc/first_keys.h"
#include "stage/copy/copy_workers.h"
#include "stage/stage_table.h"

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

/* The first four are shared out among the workers. */
#define CHUNK_BYTES (2 * MIB)
#define SPILL_BYTES (16 * MIB)
#define HEAVY_BYTES (4 * MIB)
#define KEPT_BYTES (20 * MIB)
#define SORTING_BYTES (28 * MIB) /* for the fingerprints that tell which records to keep */
#define CUT_BYTES (40 * MIB)
#define GROUP_SIZE (8 * KIB)
#define SKIP_BYTES_A_ROW 40
#define LOAD_ASIDE_BYTES MIB

typedef struct {
    arena *a;
    const stage_request *request;
    const char *folder; /* for working files */
    size_t hash_bytes;
    size_t group_size;
    copy_workers_request scan;
    copy_workers_totals totals;
    thread_pool hands;
    fingerprint_file_shape shape;
    fingerprint_file *before;
    fingerprint_file *after;
    const char *after_name;
    change_detect_result cut;
    double table_seconds;
    step_cost cut_cost;
} staging;

static size_t clamp(size_t value, size_t least, size_t most)
{
    if (value < least)
        return least;
    return value < most ? value : most;
}

static size_t or_default(size_t value, size_t fallback)
{
    return value > 0 ? value : fallback;
}

/* A worker's buffer that takes `shares` of them, where a key's census takes one. */
static size_t run_bytes(const staging *st, size_t shares)
{
    const size_t share = SPILL_BYTES / st->scan.workers / (st->request->source->key_count + 8);
    return or_default(st->request->sizes.run_bytes, clamp(share * shares, 32 * KIB, 2 * MIB));
}

static const char *working_folder(arena *a, const stage_request *r, dv_error *err)
{
    if (r->archive)
        return archive_cache(a, r->model, r->source->name, err);
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

/* Of everything but a record's bytes that decides what it stages. */
static fingerprint signature(const staging *st, const layout *l)
{
    const fingerprint shape = dispatcher_shape(st->scan.feeder);
    const hash_settings recipe = st->request->model->hash;
    buffer text = {0};
    buffer_add(&text, &shape, sizeof shape);
    buffer_printf(&text, "%s %d %d", st->request->source->signature, (int)recipe.algorithm,
                  (int)recipe.rules);
    for (size_t p = 0; p < l->payload_count; p++) {
        const names slots = l->payloads[p].slots;
        buffer_printf(&text, "\n%s", l->payloads[p].payload->name);
        for (size_t i = 0; i < slots.count; i++)
            buffer_printf(&text, ",%s", slots.items[i] ? slots.items[i] : "");
    }
    const fingerprint print = fingerprint_of((span){text.data, text.length});
    buffer_free(&text);
    return print;
}

static void prepare_cut(staging *st, const layout *l)
{
    const stage_request *r = st->request;
    if (!r->source->full && !r->source->select_changed)
        return;
    st->shape = (fingerprint_file_shape){signature(st, l),
                                         change_detect_entry_bytes(r->source, st->hash_bytes)};
    dv_error ignored;
    const char *cache =
        r->base_state ? archive_cache(st->a, r->model, r->source->name, &ignored) : NULL;
    if (cache)
        st->before = fingerprint_file_open(cache, r->base_state, st->shape);
    if (!st->before && !r->archive)
        return;
    const size_t key_bytes = change_detect_key_bytes(r->source, st->hash_bytes);
    st->scan.parsed =
        hash_partitions_new(st->folder, sizeof(sighting) + key_bytes, run_bytes(st, 4));
    st->scan.skipped = hash_partitions_new(st->folder, sizeof(sighting), run_bytes(st, 4));
}

static void load_known(void *context)
{
    staging *st = context;
    fingerprint_file_load(st->before, &st->scan.known);
}

static bool prepare_copy(staging *st, const layout *l, dv_error *err)
{
    const stage_request *r = st->request;
    st->scan.census =
        key_stats_new(st->folder, r->source->key_count, st->hash_bytes, run_bytes(st, 1));
    st->scan.last_keys = last_keys_new(r->source, st->hash_bytes, r->file_count);
    prepare_cut(st, l);
    async_call loading = {0};
    /* A skipped record that is needed after all comes from the archive. */
    const size_t known_bytes = st->before ? fingerprint_file_known_bytes(st->before) : SIZE_MAX;
    const bool skips = r->source->select_changed && r->archive && known_bytes <= r->model->memory;
    if (!skips && known_bytes <= SORTING_BYTES && citus_traits(r->model)->keeps_row_order)
        st->scan.kept_bytes = KEPT_BYTES / st->scan.workers;
    if (skips || st->scan.kept_bytes > 0)
        async_call_start(&loading, known_bytes > LOAD_ASIDE_BYTES, load_known, st);
    const double started = clock_seconds();
    st->scan.copy_statement = stage_table_create(st->a, r, l, err);
    st->table_seconds = clock_seconds() - started;
    st->totals.cpu_seconds += async_call_wait(&loading);
    return st->scan.copy_statement != NULL;
}

static size_t cut_memory(const staging *st)
{
    /* The known fingerprints are unloaded by now, so what they were allowed is free. */
    const size_t allowed = (size_t)st->totals.skipped * SKIP_BYTES_A_ROW / 2;
    const size_t bytes = CUT_BYTES + clamp(allowed, 0, st->request->model->memory);
    return or_default(st->request->sizes.key_bytes,
                      clamp(bytes, 0, (size_t)KEYSET_MAX_ENTRIES * 8));
}

static bool find_cut(staging *st, dv_error *err)
{
    const stage_request *r = st->request;
    const uint64_t now =
        hash_partitions_count(st->scan.parsed) + hash_partitions_count(st->scan.skipped);
    const uint64_t before = st->before ? fingerprint_file_count(st->before) : 0;
    const unsigned bits = hash_partitions_bits(now > before ? now : before, st->group_size);
    if (r->archive && !st->totals.unreadable_key) {
        st->after_name = arena_printf(st->a, "%s.prints", text_random(st->a));
        st->after = fingerprint_file_create(st->folder, st->after_name, st->shape, bits, err);
        if (!st->after)
            return false;
    }
    /* With the most groups there can be, they grow with the batch: then fewer at once. */
    const size_t group_bytes = 2 * ((now + before) >> bits) * st->shape.entry_size;
    st->hands.threads = clamp(SPILL_BYTES / (group_bytes + 1), 1, st->hands.threads);
    st->scan.part_offsets = dispatcher_offsets(st->a, st->scan.feeder);
    const change_detect_request request = {.source = r->source,
                                           .hash_bytes = st->hash_bytes,
                                           .parsed = st->scan.parsed,
                                           .skipped = st->scan.skipped,
                                           .before = st->before,
                                           .after = st->after,
                                           .last_keys = r->source->full ? st->scan.last_keys : NULL,
                                           .bits = bits,
                                           .part_offsets = st->scan.part_offsets,
                                           .line_count = st->scan.part_offsets[r->file_count],
                                           .rows = st->totals.staged + st->totals.skipped,
                                           .memory = cut_memory(st),
                                           .hands = &st->hands};
    if (request.last_keys)
        last_keys_watch(request.last_keys);
    if (!change_detect_find(st->a, &request, &st->cut, err))
        return false;
    return !request.last_keys || first_keys_find(&request, st->folder, run_bytes(st, 4), err);
}

static void drop_sightings(staging *st)
{
    hash_partitions_free(st->scan.parsed);
    hash_partitions_free(st->scan.skipped);
    st->scan.parsed = st->scan.skipped = NULL;
}

static void finish_files(void *context)
{
    dispatcher_finish(context);
}

static bool finish_and_cut(staging *st, dv_error *err)
{
    async_call finishing = {0};
    async_call_start(&finishing, st->scan.parsed && st->totals.workers > 1, finish_files,
                     st->scan.feeder);
    const meter m = meter_start(NULL);
    const bool ok = !st->scan.parsed || find_cut(st, err);
    drop_sightings(st);
    st->cut_cost = meter_stop(&m, "cut", NULL, st->cut.cut ? st->cut.cut->rows : 0);
    st->totals.cpu_seconds += async_call_wait(&finishing);
    return dispatcher_outcome(st->scan.feeder, err) && ok;
}

static bool stage_wanted(staging *st, dv_error *err)
{
    if (st->cut.wanted_rows == 0)
        return true;
    const int64_t expected = st->totals.staged + st->cut.wanted_rows;
    copy_workers_request again = st->scan;
    again.feeder = dispatcher_again(st->a, st->scan.feeder);
    again.last_keys = NULL;
    again.wanted = st->cut.wanted;
    copy_workers_run(&again, &st->totals);
    dispatcher_finish(again.feeder);
    const bool ok = dispatcher_outcome(again.feeder, err);
    dispatcher_free(again.feeder);
    st->totals.skipped -= st->cut.wanted_rows;
    return ok &&
           (st->totals.staged == expected ||
            error_set(err, DV_FAILED, "the archived copy of \"%s\" has other rows than it had",
                      st->request->files[0].name));
}

static bool take_census(staging *st, stage_result *out, dv_error *err)
{
    const meter m = meter_start(NULL);
    out->key_summaries =
        st->scan.census ? key_stats_finish(st->a, st->scan.census, &st->hands, st->group_size, err)
                        : ARENA_NEW(st->a, key_summary, st->request->source->key_count);
    const step_cost cost = meter_stop(&m, "cut", NULL, 0);
    st->cut_cost.seconds += cost.seconds;
    st->cut_cost.cpu_seconds += cost.cpu_seconds;
    return out->key_summaries != NULL;
}

static bool seal_state(staging *st, stage_result *out, dv_error *err)
{
    if (!st->after || !st->cut.after_is_whole)
        return true;
    out->state = st->after_name;
    return fingerprint_file_seal(st->after, err);
}

static bool run_steps(staging *st, stage_result *out, dv_error *err)
{
    const stage_request *r = st->request;
    dispatcher *f = st->scan.feeder;
    if (!dispatcher_outcome(f, err))
        return false;
    out->layout = layout_build(st->a, r->model, r->source, dispatcher_header(f), r->orders);
    out->labels = dispatcher_labels(f);
    st->scan.plan = row_encoder_plan(st->a, r, out->layout);
    if (r->depth == STAGE_COPY && !prepare_copy(st, out->layout, err))
        return false;
    copy_workers_run(&st->scan, &st->totals);
    fingerprint_file_unload(&st->scan.known);
    return dispatcher_outcome(f, err) && finish_and_cut(st, err) && stage_wanted(st, err) &&
           take_census(st, out, err);
}

/* Reading and copying overlap, so they share the time as the workers spent it. */
static step_costs share_costs(const staging *st, step_cost whole)
{
    const double waited = st->table_seconds + st->totals.wait_seconds;
    step_cost cut = st->cut_cost;
    step_cost read = whole;
    read.seconds -= waited + cut.seconds;
    read.cpu_seconds += st->totals.cpu_seconds - cut.cpu_seconds;
    cut.cpu_seconds += st->hands.cpu_seconds;
    step_costs costs = {0};
    if (st->request->depth < STAGE_COPY) {
        read.seconds = whole.seconds;
        meter_add(st->a, &costs, read);
        return costs;
    }
    meter_add(st->a, &costs, read);
    meter_add(st->a, &costs,
              (step_cost){.name = "copy",
                          .rows = st->totals.staged,
                          .bytes_sent = st->totals.bytes_sent,
                          .seconds = waited,
                          .wait_seconds = waited,
                          .peak_memory = whole.peak_memory});
    meter_add(st->a, &costs, cut);
    return costs;
}

static void release(staging *st)
{
    fingerprint_file_unload(&st->scan.known);
    fingerprint_file_close(st->before);
    fingerprint_file_close(st->after);
    drop_sightings(st);
    key_stats_free(st->scan.census);
    last_keys_free(st->scan.last_keys);
    dispatcher_free(st->scan.feeder);
}

bool stage_files(arena *a, const stage_request *request, stage_result *out, dv_error *err)
{
    const meter m = meter_start(NULL);
    const size_t workers = clamp(request->model->jobs, 1, THREAD_POOL_MAX_THREADS);
    const size_t chunk_bytes =
        or_default(request->sizes.chunk_bytes, clamp(CHUNK_BYTES / workers, 0, 256 * KIB));
    *out = (stage_result){0};
    staging st = {.a = a,
                  .request = request,
                  .folder = working_folder(a, request, err),
                  .hash_bytes = hash_size(request->model->hash),
                  .group_size = or_default(request->sizes.group_size, GROUP_SIZE),
                  .hands = {.threads = workers, .cancel = request->cancel}};
    if (!st.folder)
        return false;
    st.scan = (copy_workers_request){
        .request = request,
        .feeder = dispatcher_new(a, request, chunk_bytes, HEAVY_BYTES / workers),
        .workers = workers,
        .worker_bytes = chunk_bytes,
        .rejects = reject_file_new(st.folder, request->source->key_count, st.hash_bytes)};

    bool ok = run_steps(&st, out, err);
    if (ok || err->code == DV_BAD_INPUT)
        ok = dispatcher_account(a, st.scan.feeder, err) && ok;
    ok = ok && seal_state(&st, out, err);
    out->ends_line = dispatcher_ends_lines(st.scan.feeder);
    if (st.scan.last_keys)
        out->last_keys = last_keys_lines(a, st.scan.last_keys, st.scan.feeder);
    release(&st);
    if (ok && st.totals.refused > 0)
        out->rejects = st.scan.rejects;
    else
        reject_file_free(st.scan.rejects);

    out->rows_staged = st.totals.staged;
    out->rows_unchanged = st.totals.skipped;
    out->rows_rejected = st.totals.refused;
    out->rows_read = out->rows_staged + out->rows_unchanged + out->rows_rejected;
    out->changed = st.cut.cut;
    out->new_rows_last = st.scan.kept_bytes > 0 && !st.totals.new_in_place;
    out->costs = share_costs(&st, meter_stop(&m, "read", NULL, out->rows_read));
    return ok;
}
