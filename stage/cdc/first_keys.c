/* Sightings are grouped by their record, so they are grouped again by their key:
 *
 *   spread  each sighting becomes a place in a spill. A skipped one gets its key from the entries
 *           of the batch before.
 *   settle  the earliest place of each key goes to last_keys. */
#include "stage/cdc/first_keys.h"

/* It follows the key's hash in an entry of the spill. */
typedef struct {
    uint64_t line : 39;
    uint64_t part : 24;
    uint64_t shared : 1; /* the key stands in several parts, so no cut of one deletes it */
} place;

/* What one thread reuses from group to group. */
typedef struct {
    _Alignas(64) hash_set records;
    hash_set keys;
    buffer read;
    buffer pending;
    buffer spare;
} workspace;

typedef struct {
    const change_detect_request *request;
    size_t key;    /* of the source */
    size_t offset; /* of its hash among the owner keys */
    hash_partitions *places;
    workspace spaces[THREAD_POOL_MAX_THREADS];
} search;

static void add_place(const search *s, workspace *w, const char *bytes, const char *keys)
{
    sighting seen;
    memcpy(&seen, bytes, sizeof seen);
    if (seen.refused)
        return;
    const place p = {.line = seen.line, .part = seen.part};
    buffer_add(&w->pending, keys + s->offset, s->request->hash_bytes);
    buffer_add(&w->pending, &p, sizeof p);
}

static void spread_parsed(const search *s, workspace *w)
{
    const size_t size =
        sizeof(sighting) + change_detect_key_bytes(s->request->source, s->request->hash_bytes);
    for (size_t at = 0; at < w->read.length; at += size)
        add_place(s, w, w->read.data + at, w->read.data + at + sizeof(sighting));
}

static void spread_skipped(const search *s, workspace *w)
{
    for (size_t at = 0; at < w->read.length; at += sizeof(sighting)) {
        const size_t number = hash_set_find(&w->records, w->read.data + at);
        if (number != NOT_FOUND)
            add_place(s, w, w->read.data + at,
                      hash_set_entry(&w->records, number) + sizeof(fingerprint));
    }
}

static void keep_earliest(const search *s, workspace *w)
{
    const size_t hash_bytes = s->request->hash_bytes;
    for (size_t at = 0; at < w->read.length; at += w->keys.entry_size) {
        const size_t count = w->keys.count;
        const size_t number = hash_set_add(&w->keys, w->read.data + at);
        char *kept = hash_set_entry(&w->keys, number) + hash_bytes;
        place now;
        memcpy(&now, w->read.data + at + hash_bytes, sizeof now);
        place earliest = now;
        if (number < count)
            memcpy(&earliest, kept, sizeof earliest);
        if (now.part != earliest.part)
            earliest.shared = true;
        if (now.line < earliest.line)
            earliest.line = now.line;
        memcpy(kept, &earliest, sizeof earliest);
    }
}

static bool read_group(const search *s, workspace *w, const hash_partitions *from,
                       hash_partition group, void (*visit)(const search *s, workspace *w),
                       dv_error *err)
{
    size_t cursor = 0;
    while (hash_partitions_read(from, group, &cursor, &w->read, err)) {
        if (w->read.length == 0)
            return true;
        visit(s, w);
        if (!hash_partitions_offer(s->places, &w->pending, &w->spare, false, err))
            return false;
    }
    return false;
}

static bool spread_group(void *context, size_t hand, size_t index, dv_error *err)
{
    search *s = context;
    const change_detect_request *r = s->request;
    workspace *w = &s->spaces[hand];
    const hash_partition group = {r->bits, index};
    if (!read_group(s, w, r->parsed, group, spread_parsed, err))
        return false;
    if (hash_partitions_count(r->skipped) == 0 ||
        !fingerprint_file_read(r->before, group, &w->records.entries))
        return true;
    hash_set_index(&w->records, 0);
    return read_group(s, w, r->skipped, group, spread_skipped, err);
}

static bool settle_group(void *context, size_t hand, size_t index, dv_error *err)
{
    search *s = context;
    const change_detect_request *r = s->request;
    workspace *w = &s->spaces[hand];
    w->keys.entries.length = 0;
    hash_set_index(&w->keys, 0);
    if (!read_group(s, w, s->places, (hash_partition){r->bits, index}, keep_earliest, err))
        return false;
    for (size_t i = 0; i < w->keys.count; i++) {
        const char *entry = hash_set_entry(&w->keys, i);
        place p;
        memcpy(&p, entry + r->hash_bytes, sizeof p);
        if (!p.shared)
            last_keys_note_first(r->last_keys, p.part, s->key, entry, (int64_t)p.line);
    }
    return true;
}

static bool search_key(search *s, dv_error *err)
{
    const change_detect_request *r = s->request;
    const size_t groups = (size_t)1 << r->bits;
    if (!thread_pool_run(r->hands, groups, spread_group, s, err))
        return false;
    for (workspace *w = s->spaces; w < s->spaces + THREAD_POOL_MAX_THREADS; w++)
        if (!hash_partitions_offer(s->places, &w->pending, &w->spare, true, err))
            return false;
    return thread_pool_run(r->hands, groups, settle_group, s, err);
}

static void prepare(search *s, const char *folder, size_t run_bytes)
{
    const change_detect_request *r = s->request;
    const size_t place_bytes = r->hash_bytes + sizeof(place);
    s->places = hash_partitions_new(folder, place_bytes, run_bytes);
    for (workspace *w = s->spaces; w < s->spaces + THREAD_POOL_MAX_THREADS; w++) {
        w->records = (hash_set){.key_size = sizeof(fingerprint),
                                .entry_size = change_detect_entry_bytes(r->source, r->hash_bytes)};
        w->keys = (hash_set){.key_size = r->hash_bytes, .entry_size = place_bytes};
    }
}

static void release(search *s)
{
    for (workspace *w = s->spaces; w < s->spaces + THREAD_POOL_MAX_THREADS; w++) {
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
            search s = {.request = request, .key = k, .offset = offset};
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
