/* Finds the rows of a batch that can change a target, without asking the database.
 *
 * Each batch leaves a fingerprint file. It has an entry for each distinct record: a hash of the
 * record's bytes, its grain keys, and how often it came. The next batch is compared with that. A
 * grain key is one by which some target keeps its rows (see source_key in model.h).
 *
 * Here a source feeds one satellite by customer (A to D) and another by store (x, y, z):
 *
 *   before       now
 *   A x  1       A x  1     the same bytes, but needed: it shares the key x with the next row
 *   B x  2       B x  9     new bytes: a changed row. The keys B and x have changed
 *   C y  3                  gone: C and y have changed, and in a full extract they are absent
 *   D z  4       D z  4     the same bytes, and no changed key: stage two never reads it
 *
 * The first row is needed because stage two must see all the rows of a key or none: to find
 * duplicates, to compare a set of rows, or to order events. There are three steps. Each works on
 * one hash partition at a time, on several threads:
 *
 *   join    compares this batch's fingerprints with the old entries. That gives the new entries,
 *           the lines of the new records, and the changed keys (B, x, C, y).
 *   widen   finds the unchanged records that have a changed key (A x). Their other keys (A) count
 *           as changed too, so it repeats until no key is added.
 *   locate  finds the lines of those records.
 *
 * A record is "parsed" if the workers decoded it. With `select = changed` they do not decode or
 * stage one that the old file has: it is "skipped", and is read again if it turns out to be needed.
 *
 * A rejected row may be the only sign of its key. It therefore counts as new in every batch, and
 * its key is never absent.
 *
 * The search is given up if the old file is missing or damaged, the keys outgrow their memory, the
 * widening does not end, or over a third of the rows have changed and none was skipped. Then every
 * row counts, which is slower and has the same result. The new file is still written. */
#include "stage/cdc/change_detect.h"

#include <stdlib.h>

#include "stage/cdc/changed_keys.h"

enum {
    MAX_WIDENINGS = 12, /* each reads all entries, so a long chain of keys is not worth following */
    MAX_PARTITIONS = 1 << PARTITION_MAX_BITS,
};

/* What one thread reuses from partition to partition. */
typedef struct {
    _Alignas(64) hash_set records; /* the old entries first, then the new ones */
    size_t old_count;
    buffer times; /* for each old entry a uint32_t: how often it came now */
    buffer fingerprints;
    buffer present; /* keys that have changed, and that this batch has */
    buffer gone;
    buffer needed; /* fingerprints */
} change_buffers;

typedef struct {
    const change_detect_request *request;
    size_t key_bytes;
    size_t entry_bytes;
    bool skipping;
    atomic_bool given_up;
    atomic_bool keys_lost; /* a skipped record is not among the old entries */
    _Atomic uint8_t *lines;
    _Atomic int64_t new_rows;
    _Atomic int64_t located_rows;
    /* A bit for each old entry that this batch has too. It is cleared once the entry is needed. */
    uint8_t *came_again[MAX_PARTITIONS];

    pthread_mutex_t lock; /* over the next three */
    changed_keys changed_keys;
    buffer next_keys; /* found in this round of widening, while `changed_keys` is only read */
    hash_set needed;

    change_buffers buffers_of[THREAD_POOL_MAX_THREADS];
} change_search;

size_t change_detect_key_bytes(const source *s, size_t hash_bytes)
{
    size_t bytes = 0;
    for (size_t i = 0; i < s->key_count; i++)
        bytes += s->keys[i].is_grain ? hash_bytes : 0;
    return bytes;
}

size_t change_detect_entry_bytes(const source *s, size_t hash_bytes)
{
    return sizeof(fingerprint) + change_detect_key_bytes(s, hash_bytes) + sizeof(uint32_t);
}

static uint32_t load_count(const char *at)
{
    uint32_t count = 0;
    memcpy(&count, at, sizeof count);
    return count;
}

static void store_count(char *at, uint32_t count)
{
    memcpy(at, &count, sizeof count);
}

/* The count saturates: wrapping to 0 would say that the record is gone. */
static void count_one(char *at)
{
    const uint32_t count = load_count(at);
    store_count(at, count + (count < UINT32_MAX));
}

static char *count_of(const change_search *c, char *entry)
{
    return entry + sizeof(fingerprint) + c->key_bytes;
}

/* Whether the record is a row of the batch, and not rejected. If so, and if `sets_bit`, its line is
 * added to `lines`. */
static bool note_row(const change_search *c, const char *bytes, bool sets_bit)
{
    row_fingerprint s;
    memcpy(&s, bytes, sizeof s);
    const uint64_t bit = (uint64_t)c->request->part_offsets[s.part] + s.line;
    if (sets_bit && !s.rejected)
        atomic_fetch_or_explicit(&c->lines[bit / 8], (uint8_t)(1U << bit % 8),
                                 memory_order_relaxed);
    return !s.rejected;
}

static void tell_last_keys(const change_search *c, const char *bytes, const char *keys)
{
    row_fingerprint s;
    memcpy(&s, bytes, sizeof s);
    if (c->request->last_keys && !s.rejected)
        last_keys_see_row(c->request->last_keys, s.part, keys, (int64_t)s.line);
}

/* Call it under the lock. */
static void check_size(change_search *c)
{
    const size_t bytes =
        changed_keys_bytes(&c->changed_keys) + c->next_keys.length + hash_set_bytes(&c->needed);
    const int64_t rows = c->new_rows + (int64_t)c->needed.count;
    /* Once rows are skipped, giving up means reading the files again. */
    if (bytes > c->request->memory || (!c->skipping && rows * 3 > c->request->rows))
        c->given_up = true;
}

static void join_parsed(change_search *c, change_buffers *b)
{
    const bool searching = !c->given_up;
    int64_t new_count = 0;
    for (size_t at = 0; at < b->fingerprints.length; at += sizeof(row_fingerprint) + c->key_bytes) {
        const char *s = b->fingerprints.data + at;
        tell_last_keys(c, s, s + sizeof(row_fingerprint));
        const size_t before = b->records.count;
        const size_t number = hash_set_add(&b->records, s);
        if (number < b->old_count) {
            count_one(b->times.data + number * sizeof(uint32_t));
            continue;
        }
        char *entry = hash_set_entry(&b->records, number);
        if (number == before) {
            memcpy(entry + sizeof(fingerprint), s + sizeof(row_fingerprint), c->key_bytes);
            store_count(count_of(c, entry), 0);
        }
        count_one(count_of(c, entry));
        if (searching && note_row(c, s, !c->skipping))
            new_count++;
    }
    c->new_rows += new_count;
}

static void join_skipped(change_search *c, change_buffers *b)
{
    for (size_t at = 0; at < b->fingerprints.length; at += sizeof(row_fingerprint)) {
        const size_t number = hash_set_find(&b->records, b->fingerprints.data + at);
        if (number >= b->old_count) {
            c->keys_lost = c->given_up = true;
            continue;
        }
        count_one(b->times.data + number * sizeof(uint32_t));
        tell_last_keys(c, b->fingerprints.data + at,
                       hash_set_entry(&b->records, number) + sizeof(fingerprint));
    }
}

static bool each_fingerprint(change_search *c, change_buffers *b, const hash_partitions *from,
                             size_t partition, void (*visit)(change_search *c, change_buffers *b),
                             dv_error *err)
{
    size_t cursor = 0;
    while (hash_partitions_read(from, (hash_partition){c->request->bits, partition}, &cursor,
                                &b->fingerprints, err)) {
        if (b->fingerprints.length == 0)
            return true;
        visit(c, b);
    }
    return false;
}

/* Notes which old entries came again, and the keys of all that are new, gone or came more or less
 * often. */
static void note_changed_keys(change_search *c, change_buffers *b, size_t partition)
{
    uint8_t *came_again = c->came_again[partition] = memory_new(b->old_count / 8 + 1, 1);
    b->present.length = b->gone.length = 0;
    for (size_t i = 0; i < b->records.count; i++) {
        char *entry = hash_set_entry(&b->records, i);
        const bool old = i < b->old_count;
        const uint32_t times = old ? load_count(b->times.data + i * sizeof(uint32_t)) : 1;
        if (old && times > 0)
            came_again[i / 8] |= (uint8_t)(1U << i % 8);
        if (!old || times != load_count(count_of(c, entry)))
            buffer_add(times > 0 ? &b->present : &b->gone, entry + sizeof(fingerprint),
                       c->key_bytes);
    }
    pthread_mutex_lock(&c->lock);
    changed_keys_add(&c->changed_keys, &b->present, true);
    changed_keys_add(&c->changed_keys, &b->gone, false);
    check_size(c);
    pthread_mutex_unlock(&c->lock);
}

/* Turns the records into this batch's entries. The last one takes the place of one that is gone. */
static span new_entries(const change_search *c, change_buffers *b)
{
    size_t count = b->records.count;
    for (size_t i = b->old_count; i-- > 0;) {
        char *entry = hash_set_entry(&b->records, i);
        const uint32_t times = load_count(b->times.data + i * sizeof(uint32_t));
        if (times > 0)
            store_count(count_of(c, entry), times);
        else
            memmove(entry, hash_set_entry(&b->records, --count), c->entry_bytes);
    }
    return (span){b->records.entries.data, count * c->entry_bytes};
}

static bool join_partition(void *context, size_t worker, size_t partition, dv_error *err)
{
    change_search *c = context;
    const change_detect_request *r = c->request;
    change_buffers *b = &c->buffers_of[worker];
    if (c->given_up && !r->after && !r->last_keys)
        return true;
    b->records.entries.length = 0;
    /* Skipped records need the old entries even after giving up, since their keys are there. */
    const bool needs_old = c->skipping || !c->given_up;
    if (needs_old && !fingerprint_file_read(r->before, (hash_partition){r->bits, partition},
                                            &b->records.entries))
        c->given_up = true;
    hash_set_index(&b->records, 2 * ((size_t)r->rows >> r->bits));
    b->old_count = b->records.count;
    const size_t times_bytes = b->old_count * sizeof(uint32_t);
    memset(buffer_reserve(&b->times, times_bytes), 0, times_bytes);

    if (!each_fingerprint(c, b, r->skipped, partition, join_skipped, err))
        return false;
    if (!each_fingerprint(c, b, r->parsed, partition, join_parsed, err))
        return false;
    if (!c->given_up)
        note_changed_keys(c, b, partition);
    if (!r->after)
        return true;
    return fingerprint_file_add(r->after, partition, new_entries(c, b), err);
}

static bool widen_partition(void *context, size_t worker, size_t partition, dv_error *err)
{
    (void)err;
    change_search *c = context;
    change_buffers *b = &c->buffers_of[worker];
    buffer *entries = &b->records.entries;
    if (c->given_up ||
        !fingerprint_file_read(c->request->before, (hash_partition){c->request->bits, partition},
                               entries)) {
        c->given_up = true;
        return true;
    }
    uint8_t *came_again = c->came_again[partition];
    b->present.length = b->needed.length = 0;
    for (size_t i = 0; i * c->entry_bytes < entries->length; i++) {
        const char *entry = entries->data + i * c->entry_bytes;
        const uint8_t bit = (uint8_t)(1U << i % 8);
        if (!(came_again[i / 8] & bit) ||
            !changed_keys_any(&c->changed_keys, entry + sizeof(fingerprint)))
            continue;
        came_again[i / 8] ^= bit;
        buffer_add(&b->needed, entry, sizeof(fingerprint));
        buffer_add(&b->present, entry + sizeof(fingerprint), c->key_bytes);
    }
    pthread_mutex_lock(&c->lock);
    for (size_t at = 0; at < b->needed.length; at += sizeof(fingerprint))
        hash_set_add(&c->needed, b->needed.data + at);
    buffer_add(&c->next_keys, b->present.data, b->present.length);
    check_size(c);
    pthread_mutex_unlock(&c->lock);
    return true;
}

static bool each_partition(change_search *c, thread_pool_job *job, dv_error *err)
{
    return thread_pool_run(c->request->threads, (size_t)1 << c->request->bits, job, c, err);
}

static bool widen(change_search *c, dv_error *err)
{
    size_t followed = 0;
    for (int round = 0; !c->given_up && changed_keys_count(&c->changed_keys) > followed; round++) {
        followed = changed_keys_count(&c->changed_keys);
        c->given_up = round == MAX_WIDENINGS;
        if (!each_partition(c, widen_partition, err))
            return false;
        changed_keys_add(&c->changed_keys, &c->next_keys, true);
        c->next_keys.length = 0;
    }
    return true;
}

static void locate_fingerprints(change_search *c, change_buffers *b)
{
    const size_t size = sizeof(row_fingerprint) + (c->skipping ? 0 : c->key_bytes);
    const bool all = c->given_up;
    int64_t rows = 0;
    for (size_t at = 0; at < b->fingerprints.length; at += size)
        if (all || hash_set_find(&c->needed, b->fingerprints.data + at) != NOT_FOUND)
            rows += note_row(c, b->fingerprints.data + at, true);
    c->located_rows += rows;
}

static bool locate_partition(void *context, size_t worker, size_t partition, dv_error *err)
{
    change_search *c = context;
    const hash_partitions *from = c->skipping ? c->request->skipped : c->request->parsed;
    return each_fingerprint(c, &c->buffers_of[worker], from, partition, locate_fingerprints, err);
}

static const changed_rows *describe(arena *a, const change_search *c, span lines)
{
    const source *s = c->request->source;
    span *absent = ARENA_NEW(a, span, s->key_count);
    for (size_t i = 0, grain_key = 0; s->full && i < s->key_count; i++)
        if (s->keys[i].is_grain)
            absent[i] = changed_keys_absent(a, &c->changed_keys, grain_key++);
    changed_rows *changed = ARENA_NEW(a, changed_rows, 1);
    *changed = (changed_rows){.rows = c->new_rows + c->located_rows,
                              .part_offsets = c->request->part_offsets,
                              .absent = absent};
    if (!c->skipping && changed->rows < c->request->rows)
        changed->lines = lines;
    return changed;
}

static void release(change_search *c)
{
    for (size_t i = 0; i < THREAD_POOL_MAX_THREADS; i++) {
        change_buffers *b = &c->buffers_of[i];
        hash_set_free(&b->records);
        buffer *buffers[] = {&b->times, &b->fingerprints, &b->present, &b->gone, &b->needed};
        for (size_t k = 0; k < COUNT_OF(buffers); k++)
            buffer_free(buffers[k]);
    }
    for (size_t i = 0; i < MAX_PARTITIONS; i++)
        free(c->came_again[i]);
    changed_keys_free(&c->changed_keys);
    buffer_free(&c->next_keys);
    hash_set_free(&c->needed);
    pthread_mutex_destroy(&c->lock);
}

bool change_detect_find(arena *a, const change_detect_request *request, change_detect_result *out,
                        dv_error *err)
{
    const size_t line_bytes = request->before ? (size_t)request->line_count / 8 + 1 : 0;
    void *bitmap = arena_alloc(a, line_bytes, 1);
    change_search c = {
        .request = request,
        .key_bytes = change_detect_key_bytes(request->source, request->hash_bytes),
        .entry_bytes = change_detect_entry_bytes(request->source, request->hash_bytes),
        .skipping = hash_partitions_count(request->skipped) > 0,
        .given_up = !request->before,
        .lines = bitmap,
        .needed = {.key_size = sizeof(fingerprint), .entry_size = sizeof(fingerprint)}};
    c.changed_keys = changed_keys_new(c.key_bytes / request->hash_bytes, request->hash_bytes);
    pthread_mutex_init(&c.lock, NULL);
    for (size_t i = 0; i < THREAD_POOL_MAX_THREADS; i++)
        c.buffers_of[i].records =
            (hash_set){.key_size = sizeof(fingerprint), .entry_size = c.entry_bytes};

    bool ok = each_partition(&c, join_partition, err) && widen(&c, err);
    /* After giving up, every skipped record is needed. */
    const bool has_more_rows = c.given_up ? c.skipping : c.needed.count > 0;
    if (ok && has_more_rows)
        ok = each_partition(&c, locate_partition, err);
    const span lines = {bitmap, line_bytes};
    *out = (change_detect_result){.changed = ok && !c.given_up ? describe(a, &c, lines) : NULL,
                                  .wanted = lines,
                                  .wanted_rows = c.skipping ? c.located_rows : 0,
                                  .after_is_whole = !c.keys_lost};
    release(&c);
    return ok;
}
