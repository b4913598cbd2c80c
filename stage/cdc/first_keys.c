/* The fingerprints are partitioned by their record's bytes, so they are partitioned again, by key:
 *
 *   repartition  each fingerprint becomes an entry of key, part and line. A skipped record gets
 *                its key from the fingerprint file of the batch before.
 *   report       the earliest line of each key goes to last_keys. */
#include "stage/cdc/first_keys.h"

/* It follows the key's hash in an entry of `places`. */
typedef struct {
    uint64_t line : 39;
    uint64_t part : 24;
    uint64_t shared : 1; /* the key is in several parts, so truncating one does not delete it */
} key_line;

/* What one thread reuses from partition to partition. */
typedef struct {
    _Alignas(64) hash_set records;
    hash_set keys;
    buffer read;
    buffer pending;
    buffer spare;
} first_key_buffers;

typedef struct {
    const change_detect_request *request;
    size_t key;    /* of the source */
    size_t offset; /* of its hash among the grain keys */
    hash_partitions *places;
    first_key_buffers buffers_of[THREAD_POOL_MAX_THREADS];
} first_key_search;

static void add_place(const first_key_search *s, first_key_buffers *w, const char *bytes,
                      const char *keys)
{
    row_fingerprint seen;
    memcpy(&seen, bytes, sizeof seen);
    if (seen.rejected)
        return;
    const key_line p = {.line = seen.line, .part = seen.part};
    buffer_add(&w->pending, keys + s->offset, s->request->hash_bytes);
    buffer_add(&w->pending, &p, sizeof p);
}

static void repartition_parsed(const first_key_search *s, first_key_buffers *w)
{
    const size_t size = sizeof(row_fingerprint) +
                        change_detect_key_bytes(s->request->source, s->request->hash_bytes);
    for (size_t at = 0; at < w->read.length; at += size)
        add_place(s, w, w->read.data + at, w->read.data + at + sizeof(row_fingerprint));
}

static void repartition_skipped(const first_key_search *s, first_key_buffers *w)
{
    for (size_t at = 0; at < w->read.length; at += sizeof(row_fingerprint)) {
        const size_t number = hash_set_find(&w->records, w->read.data + at);
        if (number != NOT_FOUND)
            add_place(s, w, w->read.data + at,
                      hash_set_entry(&w->records, number) + sizeof(fingerprint));
    }
}

static void keep_earliest(const first_key_search *s, first_key_buffers *w)
{
    const size_t hash_bytes = s->request->hash_bytes;
    for (size_t at = 0; at < w->read.length; at += w->keys.entry_size) {
        const size_t count = w->keys.count;
        const size_t number = hash_set_add(&w->keys, w->read.data + at);
        char *kept = hash_set_entry(&w->keys, number) + hash_bytes;
        key_line now;
        memcpy(&now, w->read.data + at + hash_bytes, sizeof now);
        key_line earliest = now;
        if (number < count)
            memcpy(&earliest, kept, sizeof earliest);
        if (now.part != earliest.part)
            earliest.shared = true;
        if (now.line < earliest.line)
            earliest.line = now.line;
        memcpy(kept, &earliest, sizeof earliest);
    }
}

static bool read_partition(const first_key_search *s, first_key_buffers *w,
                           const hash_partitions *from, hash_partition partition,
                           void (*visit)(const first_key_search *s, first_key_buffers *w),
                           dv_error *err)
{
    size_t cursor = 0;
    while (hash_partitions_read(from, partition, &cursor, &w->read, err)) {
        if (w->read.length == 0)
            return true;
        visit(s, w);
        if (!hash_partitions_offer(s->places, &w->pending, &w->spare, false, err))
            return false;
    }
    return false;
}

static bool repartition(void *context, size_t worker, size_t index, dv_error *err)
{
    first_key_search *s = context;
    const change_detect_request *r = s->request;
    first_key_buffers *w = &s->buffers_of[worker];
    const hash_partition partition = {r->bits, index};
    if (!read_partition(s, w, r->parsed, partition, repartition_parsed, err))
        return false;
    if (hash_partitions_count(r->skipped) == 0 ||
        !fingerprint_file_read(r->before, partition, &w->records.entries))
        return true;
    hash_set_index(&w->records, 0);
    return read_partition(s, w, r->skipped, partition, repartition_skipped, err);
}

static bool report_earliest(void *context, size_t worker, size_t index, dv_error *err)
{
    first_key_search *s = context;
    const change_detect_request *r = s->request;
    first_key_buffers *w = &s->buffers_of[worker];
    w->keys.entries.length = 0;
    hash_set_index(&w->keys, 0);
    if (!read_partition(s, w, s->places, (hash_partition){r->bits, index}, keep_earliest, err))
        return false;
    for (size_t i = 0; i < w->keys.count; i++) {
        const char *entry = hash_set_entry(&w->keys, i);
        key_line p;
        memcpy(&p, entry + r->hash_bytes, sizeof p);
        if (!p.shared)
            last_keys_note_first(r->last_keys, p.part, s->key, entry, (int64_t)p.line);
    }
    return true;
}

static bool search_key(first_key_search *s, dv_error *err)
{
    const change_detect_request *r = s->request;
    const size_t partitions = (size_t)1 << r->bits;
    if (!thread_pool_run(r->threads, partitions, repartition, s, err))
        return false;
    for (first_key_buffers *w = s->buffers_of; w < s->buffers_of + THREAD_POOL_MAX_THREADS; w++)
        if (!hash_partitions_offer(s->places, &w->pending, &w->spare, true, err))
            return false;
    return thread_pool_run(r->threads, partitions, report_earliest, s, err);
}

static void prepare(first_key_search *s, const char *folder, size_t run_bytes)
{
    const change_detect_request *r = s->request;
    const size_t place_bytes = r->hash_bytes + sizeof(key_line);
    s->places = hash_partitions_new(folder, place_bytes, run_bytes);
    for (first_key_buffers *w = s->buffers_of; w < s->buffers_of + THREAD_POOL_MAX_THREADS; w++) {
        w->records = (hash_set){.key_size = sizeof(fingerprint),
                                .entry_size = change_detect_entry_bytes(r->source, r->hash_bytes)};
        w->keys = (hash_set){.key_size = r->hash_bytes, .entry_size = place_bytes};
    }
}

static void release(first_key_search *s)
{
    for (first_key_buffers *w = s->buffers_of; w < s->buffers_of + THREAD_POOL_MAX_THREADS; w++) {
        hash_set_free(&w->records);
        hash_set_free(&w->keys);
        buffer_free(&w->read);
        buffer_free(&w->pending);
        buffer_free(&w->spare);
    }
    hash_partitions_free(s->places);
}

bool first_keys_find(const change_detect_request *request, const char *folder, size_t run_bytes,
                     dv_error *err)
{
    size_t offset = 0;
    for (size_t k = 0; k < request->source->key_count; k++) {
        if (last_keys_in_doubt(request->last_keys, k)) {
            first_key_search s = {.request = request, .key = k, .offset = offset};
            prepare(&s, folder, run_bytes);
            const bool ok = search_key(&s, err);
            release(&s);
            if (!ok)
                return false;
        }
        offset += request->source->keys[k].is_grain ? request->hash_bytes : 0;
    }
    return true;
}
