/* Runs the steps that stage.h describes, and shares out the memory among them. */
#include "stage/stage.h"

#include <stdlib.h>

#include "common/db/citus.h"
#include "stage/archive/archive_layout.h"
#include "stage/cdc/change_detect.h"
#include "stage/cdc/first_keys.h"
#include "stage/copy/copy_workers.h"
#include "stage/copy/record_context.h"
#include "stage/rules/rule_check.h"
#include "stage/stage_table.h"

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

/* The first four are totals, which are divided among the workers. */
#define CHUNK_BYTES (2 * MIB)
#define SPILL_BYTES (16 * MIB)
#define HEAVY_BYTES (4 * MIB)
#define KEPT_BYTES (20 * MIB)
#define SORTING_BYTES (28 * MIB) /* for the fingerprints that tell which records to keep */
#define CHANGED_KEYS_BYTES (40 * MIB)
#define PARTITION_SIZE (8 * KIB)
#define BYTES_PER_SKIPPED_ROW 40
#define LOAD_ON_THREAD_BYTES MIB

typedef struct {
    arena *a;
    const stage_request *request;
    const char *folder; /* for working files */
    size_t hash_bytes;
    size_t partition_size;
    copy_workers_request scan;
    copy_workers_totals totals;
    thread_pool pool;
    fingerprint_file_shape shape;
    fingerprint_file *before;
    fingerprint_file *after;
    const char *after_name;
    change_detect_result changes;
    double table_seconds;
    step_cost detect_cost;
} stage_state;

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

/* The size of one of a worker's buffers. SPILL_BYTES is divided into shares: one for each key's
 * statistics, and four each for the fingerprints of parsed and of skipped records. */
static size_t run_bytes(const stage_state *st, size_t shares)
{
    const size_t share = SPILL_BYTES / st->scan.workers / (st->request->source->key_count + 8);
    return or_default(st->request->sizes.run_bytes, clamp(share * shares, 32 * KIB, 2 * MIB));
}

static const char *working_folder(arena *a, const stage_request *r, dv_error *err)
{
    if (r->archive)
        return archive_cache(a, r->model, r->source->name, err);
    return temp_file_folder();
}

static void prepare_change_detection(stage_state *st, const layout *l)
{
    const stage_request *r = st->request;
    if (!r->source->full && !r->source->select_changed)
        return;
    st->shape = record_context_shape(r, l, dispatcher_shape(st->scan.dispatcher));
    dv_error ignored;
    const char *cache =
        r->fingerprints_before ? archive_cache(st->a, r->model, r->source->name, &ignored) : NULL;
    if (cache)
        st->before = fingerprint_file_open(cache, r->fingerprints_before, st->shape);
    if (!st->before && !r->archive)
        return;
    const size_t key_bytes = change_detect_key_bytes(r->source, st->hash_bytes);
    st->scan.parsed =
        hash_partitions_new(st->folder, sizeof(row_fingerprint) + key_bytes, run_bytes(st, 4));
    st->scan.skipped = hash_partitions_new(st->folder, sizeof(row_fingerprint), run_bytes(st, 4));
}

static void load_known(void *context)
{
    stage_state *st = context;
    fingerprint_file_load(st->before, &st->scan.known);
}

static bool prepare_copy(stage_state *st, const layout *l, dv_error *err)
{
    const stage_request *r = st->request;
    st->scan.key_stats =
        key_stats_new(st->folder, r->source->key_count, st->hash_bytes, run_bytes(st, 1));
    st->scan.last_keys = last_keys_new(r->source, st->hash_bytes, r->file_count);
    prepare_change_detection(st, l);
    async_call loading = {0};
    /* Skipping needs the archive, from which a skipped record is read again if it is needed. */
    const size_t known_bytes = st->before ? fingerprint_file_known_bytes(st->before) : SIZE_MAX;
    const bool may_skip = r->source->select_changed || r->is_passing;
    const bool skips = may_skip && r->archive && known_bytes <= r->model->memory;
    if (!skips && known_bytes <= SORTING_BYTES && citus_traits(r->model)->keeps_row_order)
        st->scan.kept_bytes = KEPT_BYTES / st->scan.workers;
    if (skips || st->scan.kept_bytes > 0)
        async_call_start(&loading, known_bytes > LOAD_ON_THREAD_BYTES, load_known, st);
    const double started = clock_seconds();
    st->scan.copy_statement = stage_table_create(st->a, r, l, err);
    st->table_seconds = clock_seconds() - started;
    st->totals.cpu_seconds += async_call_wait(&loading);
    return st->scan.copy_statement != NULL;
}

static size_t changed_keys_memory(const stage_state *st)
{
    /* The known fingerprints are unloaded by now, so their memory can be used again. */
    const size_t allowed = (size_t)st->totals.skipped * BYTES_PER_SKIPPED_ROW / 2;
    const size_t bytes = CHANGED_KEYS_BYTES + clamp(allowed, 0, st->request->model->memory);
    return or_default(st->request->sizes.key_bytes,
                      clamp(bytes, 0, (size_t)HASH_SET_MAX_ENTRIES * 8));
}

static bool find_changes(stage_state *st, dv_error *err)
{
    const stage_request *r = st->request;
    const uint64_t now =
        hash_partitions_count(st->scan.parsed) + hash_partitions_count(st->scan.skipped);
    const uint64_t before = st->before ? fingerprint_file_count(st->before) : 0;
    const unsigned bits = hash_partitions_bits(now > before ? now : before, st->partition_size);
    if (r->archive && !st->totals.unreadable_key) {
        st->after_name = arena_printf(st->a, "%s.prints", text_random(st->a));
        st->after = fingerprint_file_create(st->folder, st->after_name, st->shape, bits, err);
        if (!st->after)
            return false;
    }
    /* The number of partitions is limited, so in a huge batch they grow. Fewer threads then keep
     * the memory bounded. */
    const size_t partition_bytes = 2 * ((now + before) >> bits) * st->shape.entry_size;
    st->pool.threads = clamp(SPILL_BYTES / (partition_bytes + 1), 1, st->pool.threads);
    st->scan.part_offsets = dispatcher_offsets(st->a, st->scan.dispatcher);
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
                                           .memory = changed_keys_memory(st),
                                           .threads = &st->pool};
    if (request.last_keys)
        last_keys_watch(request.last_keys);
    if (!change_detect_find(st->a, &request, &st->changes, err))
        return false;
    if (!request.last_keys)
        return true;
    return first_keys_find(&request, st->folder, run_bytes(st, 4), err);
}

static void drop_fingerprints(stage_state *st)
{
    hash_partitions_free(st->scan.parsed);
    hash_partitions_free(st->scan.skipped);
    st->scan.parsed = st->scan.skipped = NULL;
}

static void finish_files(void *context)
{
    dispatcher_finish(context);
}

static bool finish_and_find_changes(stage_state *st, dv_error *err)
{
    async_call finishing = {0};
    async_call_start(&finishing, st->scan.parsed && st->totals.workers > 1, finish_files,
                     st->scan.dispatcher);
    const meter m = meter_start(NULL);
    bool ok = true;
    if (st->scan.parsed)
        ok = find_changes(st, err);
    drop_fingerprints(st);
    st->detect_cost =
        meter_stop(&m, "cut", NULL, st->changes.changed ? st->changes.changed->rows : 0);
    st->totals.cpu_seconds += async_call_wait(&finishing);
    return dispatcher_outcome(st->scan.dispatcher, err) && ok;
}

static bool stage_wanted(stage_state *st, dv_error *err)
{
    if (st->changes.wanted_rows == 0)
        return true;
    const int64_t expected = st->totals.staged + st->changes.wanted_rows;
    copy_workers_request again = st->scan;
    again.dispatcher = dispatcher_again(st->a, st->scan.dispatcher);
    again.last_keys = NULL;
    again.wanted = st->changes.wanted;
    copy_workers_run(&again, &st->totals);
    dispatcher_finish(again.dispatcher);
    const bool ok = dispatcher_outcome(again.dispatcher, err);
    dispatcher_free(again.dispatcher);
    st->totals.skipped -= st->changes.wanted_rows;
    if (ok && st->totals.staged != expected)
        return error_set(err, DV_FAILED, "the archived copy of \"%s\" has other rows than it had",
                         st->request->files[0].name);
    return ok;
}

static bool summarise_keys(stage_state *st, stage_result *out, dv_error *err)
{
    const meter m = meter_start(NULL);
    out->key_summaries =
        st->scan.key_stats
            ? key_stats_finish(st->a, st->scan.key_stats, &st->pool, st->partition_size, err)
            : ARENA_NEW(st->a, key_summary, st->request->source->key_count);
    const step_cost cost = meter_stop(&m, "cut", NULL, 0);
    st->detect_cost.seconds += cost.seconds;
    st->detect_cost.cpu_seconds += cost.cpu_seconds;
    return out->key_summaries != NULL;
}

static bool seal_fingerprints(stage_state *st, stage_result *out, dv_error *err)
{
    if (!st->after || !st->changes.after_is_whole)
        return true;
    out->state = st->after_name;
    return fingerprint_file_seal(st->after, err);
}

static bool plan_rules(stage_state *st, const layout *l, dv_error *err)
{
    const stage_request *r = st->request;
    if (r->source->rule_count == 0 || r->depth < STAGE_HASH)
        return true;
    db *conn = pool_take(r->connections, err);
    if (!conn)
        return false;
    st->scan.rules = rule_check_layout(conn, st->a, r->source, l, err);
    pool_give(r->connections, conn, st->scan.rules != NULL);
    /* A rule may name a key that only later rows have. */
    if (!st->scan.rules && err->code == DV_BAD_INPUT && dispatcher_has_guessed(st->scan.dispatcher))
        err->cause = CAUSE_MORE_COLUMNS;
    if (!st->scan.rules && err->code == DV_BAD_INPUT)
        error_context(err, "cannot stage file \"%s\"", r->files[0].name);
    return st->scan.rules && rule_plan_check_parts(st->a, st->scan.rules, r, err);
}

static bool run_steps(stage_state *st, stage_result *out, dv_error *err)
{
    const stage_request *r = st->request;
    dispatcher *d = st->scan.dispatcher;
    if (!dispatcher_outcome(d, err))
        return false;
    out->layout = layout_build(st->a, r->model, r->source, dispatcher_header(d), r->orders);
    out->labels = dispatcher_labels(d);
    if (!plan_rules(st, out->layout, err))
        return false;
    st->scan.plan = row_plan_make(st->a, r, out->layout, st->scan.rules);
    if (r->depth == STAGE_COPY && !prepare_copy(st, out->layout, err))
        return false;
    copy_workers_run(&st->scan, &st->totals);
    fingerprint_file_unload(&st->scan.known);
    if (!dispatcher_outcome(d, err) || !finish_and_find_changes(st, err) || !stage_wanted(st, err))
        return false;
    return summarise_keys(st, out, err);
}

/* Reading and copying overlap. The time that workers waited for the server counts as copying, and
 * the rest as reading. "cut" is the stored name of change detection and the key statistics. */
static step_costs share_costs(const stage_state *st, step_cost whole)
{
    const double waited = st->table_seconds + st->totals.wait_seconds;
    step_cost detect = st->detect_cost;
    step_cost read = whole;
    read.seconds -= waited + detect.seconds;
    read.cpu_seconds += st->totals.cpu_seconds - detect.cpu_seconds;
    detect.cpu_seconds += st->pool.cpu_seconds;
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
    meter_add(st->a, &costs, detect);
    return costs;
}

static void release(stage_state *st)
{
    fingerprint_file_unload(&st->scan.known);
    fingerprint_file_close(st->before);
    fingerprint_file_close(st->after);
    drop_fingerprints(st);
    key_stats_free(st->scan.key_stats);
    last_keys_free(st->scan.last_keys);
    dispatcher_free(st->scan.dispatcher);
}

static bool stage_once(arena *a, const stage_request *request, stage_result *out, dv_error *err)
{
    const meter m = meter_start(NULL);
    const size_t workers = clamp(request->model->jobs, 1, THREAD_POOL_MAX_THREADS);
    /* Hard rules cost some round trips for each chunk. */
    const size_t largest_chunk = request->source->rule_count > 0 ? MIB : 256 * KIB;
    const size_t chunk_bytes =
        or_default(request->sizes.chunk_bytes, clamp(CHUNK_BYTES / workers, 0, largest_chunk));
    *out = (stage_result){0};
    stage_state st = {.a = a,
                      .request = request,
                      .folder = working_folder(a, request, err),
                      .hash_bytes = hash_size(request->model->hash),
                      .partition_size = or_default(request->sizes.partition_size, PARTITION_SIZE),
                      .pool = {.threads = workers, .cancel = request->cancel}};
    if (!st.folder)
        return false;
    st.scan = (copy_workers_request){
        .request = request,
        .dispatcher = dispatcher_new(a, request, chunk_bytes, HEAVY_BYTES / workers),
        .workers = workers,
        .worker_bytes = chunk_bytes,
        .rejects = reject_file_new(st.folder, request->source->key_count, st.hash_bytes)};

    bool ok = run_steps(&st, out, err);
    /* A batch that will be held is archived too. */
    const bool is_kept = ok || (err->code == DV_BAD_INPUT && err->cause != CAUSE_MORE_COLUMNS);
    if (is_kept && !dispatcher_checksum_all(a, st.scan.dispatcher, err))
        ok = false;
    if (ok)
        ok = seal_fingerprints(&st, out, err);
    out->ends_line = dispatcher_ends_lines(st.scan.dispatcher);
    if (st.scan.last_keys)
        out->last_keys = last_keys_lines(a, st.scan.last_keys, st.scan.dispatcher);
    release(&st);
    if (ok && st.totals.rejected > 0)
        out->rejects = st.scan.rejects;
    else
        reject_file_free(st.scan.rejects);

    out->rows_staged = st.totals.staged;
    out->rows_unchanged = st.totals.skipped;
    out->rows_rejected = st.totals.rejected;
    out->rows_filtered = st.totals.filtered;
    out->rows_read =
        out->rows_staged + out->rows_unchanged + out->rows_filtered + out->rows_rejected;
    out->changed = st.changes.changed;
    out->new_rows_last = st.scan.kept_bytes > 0 && !st.totals.new_in_place;
    out->costs = share_costs(&st, meter_stop(&m, "read", NULL, out->rows_read));
    return ok;
}

bool stage_files(arena *a, const stage_request *request, stage_result *out, dv_error *err)
{
    progress *bar = request->progress;
    const int64_t bytes_done = bar ? bar->bytes_done : 0;
    const int64_t rows_done = bar ? bar->rows_done : 0;
    if (stage_once(a, request, out, err))
        return true;
    if (err->cause != CAUSE_MORE_COLUMNS)
        return false;
    *err = (dv_error){0};
    if (bar) {
        bar->bytes_done = bytes_done;
        bar->rows_done = rows_done;
    }
    if (request->depth == STAGE_COPY && !stage_table_drop(a, request, err))
        return false;
    stage_request *again = ARENA_NEW(a, stage_request, 1);
    *again = *request;
    again->without_guess = true;
    return stage_once(a, again, out, err);
}
