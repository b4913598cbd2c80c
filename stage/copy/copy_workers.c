/* The caller is the first worker. Others start as chunks keep coming, if the server has connections
 * for them. One that stays alone connects only when it has rows to send, so that a small batch
 * costs at most one connection and no thread. */
#include "stage/copy/copy_workers.h"

#include <inttypes.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "stage/cdc/change_detect.h"
#include "stage/copy/record_context.h"
#include "stage/copy/row_writer.h"

enum {
    BLOCK_RECORDS = 64,     /* fingerprinted together, while their slots are fetched from memory */
    PART_BYTES = 64 * 1024, /* what opening and syncing a file costs, as bytes of records */
    SLICE_RECORDS = 8192,   /* whose hard rules are evaluated together */
    MAPPED_BYTES = 256 * 1024,
};

typedef struct file_scan file_scan;

/* A record that is to be parsed. */
typedef struct {
    const record *record;
    fingerprint fp;
    bool is_new;
} wanted_record;

typedef struct {
    file_scan *scan;
    async_call thread;
    chunk chunk;
    chunk_info info;
    row_encoder *encoder;
    size_t encoder_part;
    fingerprint batch_values; /* of those that the rules read; else zero */
    buffer waiting;           /* the slice's wanted_records, until the rules are evaluated */
    copy_binary copy;
    copy_binary last; /* holds back the new rows, so that they are sent last */
    buffer kept;
    key_stats_counter *key_counter;
    buffer parsed;
    buffer skipped;
    buffer spare;
    copy_workers_totals totals;
    int64_t line;
    dv_error err;
} copy_worker;

struct file_scan {
    const copy_workers_request *request;
    size_t hash_bytes;
    fingerprint salt; /* random; a rejected record's fingerprint gets it, and so never matches */
    atomic_size_t bytes_taken;
    copy_worker *workers[THREAD_POOL_MAX_THREADS];
    size_t worker_count;
};

static void add_fingerprint(const copy_worker *w, buffer *to, fingerprint fp, bool rejected)
{
    const row_fingerprint s = {.fp = fp,
                               .line = (uint64_t)w->line & FINGERPRINT_MAX_LINE,
                               .part = w->info.part & FINGERPRINT_MAX_PART,
                               .rejected = rejected};
    buffer_add(to, &s, sizeof s);
}

static void note_parsed(copy_worker *w, fingerprint fp, const encoded_row *row)
{
    const source *s = w->scan->request->request->source;
    const size_t size = w->scan->hash_bytes;
    const bool rejected = row->outcome == ROW_REJECTED;
    add_fingerprint(w, &w->parsed, rejected ? fingerprint_mix(fp, w->scan->salt) : fp, rejected);
    for (size_t k = 0; k < s->key_count; k++) {
        if (!s->keys[k].is_grain)
            continue;
        buffer_add(&w->parsed, row->keys + k * size, size);
        w->totals.unreadable_key |= row->traits[k].ghost;
    }
}

static bool add_reject(copy_worker *w, const record *shown, const encoded_row *row)
{
    w->totals.rejected++;
    const rejected_row rejected = {.part = w->info.part,
                                   .line = shown->line,
                                   .raw = shown->raw,
                                   .reason = row->reason,
                                   .keys = row->keys,
                                   .traits = row->traits,
                                   .keys_sure = row->keys_sure};
    return reject_file_add(w->scan->request->rejects, &rejected, &w->err);
}

/* Rows that a fault has joined into one record are rejected one by one, so that each counts. */
static bool reject_record(copy_worker *w, const record *r, encoded_row row)
{
    const row_decoder decoder = row_encoder_decoder(w->encoder);
    record rest = *r;
    if (!row.may_be_joined)
        return add_reject(w, &rest, &row);
    char reason[128];
    (void)snprintf(reason, sizeof reason, "%s %" PRId64, decoder.format->joined_reason, r->line);
    record joined;
    while (decoder.format->take_joined_row(&rest, &joined)) {
        if (!add_reject(w, &joined, &row))
            return false;
        row.reason = reason;
    }
    return true;
}

static bool take_record(copy_worker *w, wanted_record wanted)
{
    const copy_workers_request *request = w->scan->request;
    const record *r = wanted.record;
    const encoded_row row = row_encoder_read(w->encoder, r);
    /* Without a fingerprint, a filtered record is read and counted in every batch. */
    w->totals.filtered += row.outcome == ROW_FILTERED;
    if (row.outcome == ROW_BLANK || row.outcome == ROW_FILTERED)
        return true;
    if (request->parsed)
        note_parsed(w, wanted.fp, &row);
    if (row.outcome == ROW_REJECTED)
        return reject_record(w, r, row);
    w->totals.staged++;
    if (request->request->depth < STAGE_COPY)
        return true;
    key_stats_note(w->key_counter, row.keys, row.traits);
    const bool keeps = wanted.is_new && w->kept.length + r->raw.length < request->kept_bytes;
    w->totals.new_in_place |= wanted.is_new && !keeps;
    return row_encoder_write(w->encoder, w->info.part, r->line, keeps ? &w->last : &w->copy,
                             &w->err);
}

static bool is_wanted(const copy_worker *w)
{
    const copy_workers_request *request = w->scan->request;
    if (request->wanted.length == 0)
        return true;
    const size_t bit = (size_t)(request->part_offsets[w->info.part] + w->line);
    return bit / 8 < request->wanted.length &&
           (uint8_t)request->wanted.data[bit / 8] >> bit % 8 & 1;
}

static bool spill(copy_worker *w, bool last)
{
    const copy_workers_request *r = w->scan->request;
    if (w->key_counter && !key_stats_offer(w->key_counter, &w->spare, last, &w->err))
        return false;
    if (!r->parsed)
        return true;
    return hash_partitions_offer(r->parsed, &w->parsed, &w->spare, last, &w->err) &&
           hash_partitions_offer(r->skipped, &w->skipped, &w->spare, last, &w->err);
}

static bool take_block(copy_worker *w, const record *records, size_t count)
{
    const copy_workers_request *request = w->scan->request;
    const known_fingerprints *known = &request->known;
    const fingerprint shape = fingerprint_mix(w->info.shape, w->batch_values);
    const row_notes *notes = reader_notes(w->info.reader);
    fingerprint block[BLOCK_RECORDS] = {0};
    for (size_t i = 0; request->parsed && i < count; i++) {
        block[i] = fingerprint_mix(fingerprint_of(records[i].raw), shape);
        const char *note = notes ? row_notes_find(notes, records[i].line) : NULL;
        if (note)
            block[i] = fingerprint_mix(block[i], fingerprint_of((span){note, strlen(note)}));
        if (known->slots)
            __builtin_prefetch(&known->slots[fingerprint_file_home(known, block[i])]);
    }
    for (size_t i = 0; i < count; i++) {
        w->line = records[i].line;
        const bool is_known = known->slots && records[i].flaw == RECORD_SOUND &&
                              *fingerprint_file_slot(known, block[i]) != 0;
        const wanted_record wanted = {&records[i], block[i], known->slots && !is_known};
        if (is_known && request->kept_bytes == 0) {
            add_fingerprint(w, &w->skipped, block[i], false);
            w->totals.skipped++;
        } else if (is_wanted(w) && request->rules) {
            buffer_add(&w->waiting, &wanted, sizeof wanted);
        } else if (is_wanted(w) && !take_record(w, wanted)) {
            return false;
        }
    }
    return spill(w, false);
}

static wanted_record waiting_record(const copy_worker *w, size_t index)
{
    wanted_record wanted;
    memcpy(&wanted, w->waiting.data + index * sizeof wanted, sizeof wanted);
    return wanted;
}

static bool notes_last_keys(const copy_worker *w)
{
    return w->scan->request->last_keys && w->info.near_end;
}

static bool evaluate_rules(copy_worker *w, const chunk *c, size_t waiting_count)
{
    /* A file's last keys may be in records that are skipped. */
    const bool all = notes_last_keys(w);
    const size_t count = all ? c->count : waiting_count;
    if (count == 0)
        return true;
    row_encoder_start_rules(w->encoder, c);
    for (size_t i = 0; i < count; i++)
        row_encoder_offer_to_rules(w->encoder, all ? &c->records[i] : waiting_record(w, i).record);
    db *conn = copy_binary_pause(&w->copy, &w->err);
    const double began = clock_seconds();
    const bool ok = conn && row_encoder_run_rules(w->encoder, conn, &w->err);
    w->copy.used.wait_seconds += clock_seconds() - began;
    return ok;
}

static bool take_waiting_records(copy_worker *w, const chunk *c)
{
    const size_t count = w->waiting.length / sizeof(wanted_record);
    if (!evaluate_rules(w, c, count))
        return false;
    for (size_t i = 0; i < count; i++) {
        const wanted_record wanted = waiting_record(w, i);
        w->line = wanted.record->line;
        if (!take_record(w, wanted) || (i % BLOCK_RECORDS == 0 && !spill(w, false)))
            return false;
    }
    w->waiting.length = 0;
    return true;
}

static void drop_encoder(copy_worker *w)
{
    row_encoder_free(w->encoder);
    w->encoder = NULL;
}

static bool take_slice(copy_worker *w, const chunk *c)
{
    const copy_workers_request *request = w->scan->request;
    for (size_t at = 0; at < c->count; at += BLOCK_RECORDS)
        if (!take_block(w, c->records + at, MIN(c->count - at, (size_t)BLOCK_RECORDS)))
            return false;
    if (request->rules && !take_waiting_records(w, c))
        return false;
    if (notes_last_keys(w))
        last_keys_note(request->last_keys, w->info.part, c, w->encoder);
    return true;
}

static bool take_chunk(copy_worker *w)
{
    const copy_workers_request *request = w->scan->request;
    const chunk *c = &w->chunk;
    w->line = c->records[0].line;
    if (request->request->depth == STAGE_READ) {
        w->totals.staged += (int64_t)c->count;
        return true;
    }
    if (!w->encoder || w->encoder_part != w->info.part) {
        drop_encoder(w);
        w->encoder = row_encoder_new(request->plan, w->info.reader, w->info.part, w->info.positions,
                                     &w->err);
        w->batch_values =
            record_context_batch(w->scan->request->rules, w->scan->request->request, w->info.part);
        w->encoder_part = w->info.part;
    }
    bool ok = w->encoder != NULL;
    for (size_t at = 0; ok && at < c->count; at += SLICE_RECORDS) {
        const chunk slice = {.records = c->records + at,
                             .count = MIN(c->count - at, (size_t)SLICE_RECORDS)};
        ok = take_slice(w, &slice);
    }
    return ok;
}

/* Buffers that grew for a huge record must go back to the system, or each worker would keep a set.
 * Left alone, glibc learns to serve ever larger sizes from each thread's heap, and keeps them. */
static void release_buffers(copy_worker *w)
{
#ifdef M_MMAP_THRESHOLD
    (void)mallopt(M_MMAP_THRESHOLD, MAPPED_BYTES);
    (void)mallopt(M_TRIM_THRESHOLD, MAPPED_BYTES);
#endif
    drop_encoder(w);
    chunk_free(&w->chunk);
}

static int64_t rows_of(const copy_workers_totals *t)
{
    return t->staged + t->skipped + t->filtered + t->rejected;
}

static void report_failure(copy_worker *w, size_t part)
{
    const stage_request *request = w->scan->request->request;
    if (strcmp(w->err.sqlstate, "54000") == 0) {
        /* A row is too big. The server reports that late, so the part and line are unknown. */
        row_writer_too_wide(&w->err);
        part = request->file_count;
    }
    if (w->err.code == DV_BAD_INPUT)
        error_context(&w->err, "cannot stage file \"%s\"%s",
                      request->files[part < request->file_count ? part : 0].name,
                      part == request->file_count && part > 1 ? " and its other parts" : "");
    dispatcher_fail(w->scan->request->dispatcher, part, w->line, &w->err);
}

static bool send_rest(copy_worker *w)
{
    return spill(w, true) && copy_binary_take_over(&w->copy, &w->last, &w->err) &&
           copy_binary_end(&w->copy, &w->err);
}

static void end_work(copy_worker *w, bool ok)
{
    const copy_workers_request *request = w->scan->request;
    if (ok && !send_rest(w)) {
        report_failure(w, request->request->file_count);
        ok = false;
    }
    if (w->copy.conn)
        pool_give(request->request->connections, w->copy.conn, ok);
    drop_encoder(w);
    chunk_free(&w->chunk);
    key_stats_counter_free(w->key_counter);
    buffer *buffers[] = {&w->copy.out, &w->last.out, &w->kept,   &w->parsed,
                         &w->skipped,  &w->spare,    &w->waiting};
    for (size_t i = 0; i < COUNT_OF(buffers); i++)
        buffer_free(buffers[i]);
}

static copy_worker *add_worker(file_scan *s)
{
    const copy_workers_request *r = s->request;
    copy_worker *w = s->workers[s->worker_count++] = memory_new(1, sizeof *w);
    w->scan = s;
    w->copy = (copy_binary){.statement = r->copy_statement, .connections = r->request->connections};
    w->last.kept = &w->kept;
    w->key_counter = r->key_stats ? key_stats_counter_new(r->key_stats) : NULL;
    return w;
}

static void work(void *context);

/* Once there are several workers, none may wait for a connection. It could hold a chunk that the
 * workers with the connections are waiting for, and that would be a deadlock. */
static bool try_connect(copy_worker *w)
{
    if (w->scan->request->request->depth < STAGE_COPY && !w->scan->request->rules)
        return true;
    if (!w->copy.conn)
        w->copy.conn = pool_try(w->copy.connections);
    return w->copy.conn != NULL;
}

static void work_if_connected(void *context)
{
    if (try_connect(context))
        work(context);
    else
        end_work(context, true);
}

/* Only the first worker starts others. */
static void start_more_workers(copy_worker *w)
{
    file_scan *s = w->scan;
    const bool new_part = w->info.part != w->encoder_part;
    const size_t before =
        atomic_fetch_add(&s->bytes_taken, w->chunk.bytes.length + (new_part ? PART_BYTES : 0));
    while (w == s->workers[0] && s->worker_count < s->request->workers &&
           before >= s->worker_count * s->request->worker_bytes) {
        if (!try_connect(w))
            return;
        copy_worker *other = add_worker(s);
        async_call_start(&other->thread, true, work_if_connected, other);
    }
}

static void work(void *context)
{
    copy_worker *w = context;
    dispatcher *f = w->scan->request->dispatcher;
    bool ok = true;
    while (ok && dispatcher_next(f, &w->chunk, &w->info)) {
        if (!w->info.heavy)
            start_more_workers(w);
        const int64_t rows_before = rows_of(&w->totals);
        ok = take_chunk(w);
        if (!ok)
            report_failure(w, w->info.part);
        if (w->info.heavy)
            release_buffers(w);
        dispatcher_done(f, &w->info, rows_of(&w->totals) - rows_before);
    }
    end_work(w, ok);
}

void copy_workers_run(const copy_workers_request *request, copy_workers_totals *totals)
{
    file_scan s = {.request = request, .hash_bytes = hash_size(request->request->model->hash)};
    arc4random_buf(&s.salt, sizeof s.salt);
    work(add_worker(&s));
    for (size_t i = 0; i < s.worker_count; i++)
        totals->cpu_seconds += async_call_wait(&s.workers[i]->thread);
    for (size_t i = 0; i < s.worker_count; i++) {
        copy_worker *w = s.workers[i];
        totals->staged += w->totals.staged;
        totals->skipped += w->totals.skipped;
        totals->filtered += w->totals.filtered;
        totals->rejected += w->totals.rejected;
        totals->unreadable_key |= w->totals.unreadable_key;
        totals->new_in_place |= w->totals.new_in_place;
        totals->bytes_sent += w->copy.used.bytes_sent;
        totals->wait_seconds += w->copy.used.wait_seconds / (double)s.worker_count;
        free(w);
    }
    totals->workers = s.worker_count;
}
