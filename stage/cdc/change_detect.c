/* Three steps, each a group at a time on several threads:
 *
 *   join    this batch's sightings against the entries of the batch before. That gives the new
 *           entries, the fresh lines, the touched keys, and which old entries came again.
 *   widen   of the entries that came again, those with a touched key are needed as well, and their
 *           other keys are touched in turn.
 *   locate  the lines of those, if there are any. */
#include "stage/cdc/change_detect.h"

#include <stdlib.h>

#include "stage/cdc/changed_keys.h"

enum {
    MAX_WIDENINGS = 12, /* each reads all entries, so a long chain of keys is not worth following */
    GROUPS = 1 << SPILL_MAX_BITS,
};

/* What one thread reuses from group to group. */
typedef struct {
    _Alignas(64) hash_set records; /* the old entries first, then the fresh ones */
    size_t old_count;
    buffer times; /* for each old entry a uint32_t: how often it came now */
    buffer sightings;
    buffer present; /* keys to touch */
    buffer gone;
    buffer needed; /* fingerprints */
} bench;

typedef struct {
    const change_detect_request *request;
    size_t key_bytes;
    size_t entry_bytes;
    bool skipping;
    atomic_bool given_up;
    atomic_bool keys_lost; /* a skipped record is not among the old entries */
    _Atomic uint8_t *lines;
    _Atomic int64_t fresh_rows;
    _Atomic int64_t located_rows;
    uint8_t *came_again[GROUPS]; /* a bit for each old entry, until it is found to be needed */

    pthread_mutex_t lock; /* over the next three */
    changed_keys touched;
    buffer next_keys; /* to touch after this widening, during which `touched` is only read */
    hash_set needed;

    bench benches[THREAD_POOL_MAX_THREADS];
} cutter;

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

/* It stops short of overflow, where it would say that the record is gone. */
static void count_one(char *at)
{
    const uint32_t count = load_count(at);
    store_count(at, count + (count < UINT32_MAX));
}

static char *count_of(const cutter *c, char *entry)
{
    return entry + sizeof(fingerprint) + c->key_bytes;
}

/* Marks a staged or skipped record's line. A refused one is neither. */
static bool mark(const cutter *c, const char *bytes, bool in_lines)
{
    sighting s;
    memcpy(&s, bytes, sizeof s);
    const uint64_t bit = (uint64_t)c->request->part_offsets[s.part] + s.line;
    if (in_lines && !s.refused)
        atomic_fetch_or_explicit(&c->lines[bit / 8], (uint8_t)(1U << bit % 8),
                                 memory_order_relaxed);
    return !s.refused;
}

static void show_keys(const cutter *c, const char *bytes, const char *keys)
{
    sighting s;
    memcpy(&s, bytes, sizeof s);
    if (c->request->last_keys && !s.refused)
        last_keys_sight(c->request->last_keys, s.part, keys, (int64_t)s.line);
}

/* Call it under the lock. */
static void check_size(cutter *c)
{
    const size_t bytes =
        changed_keys_bytes(&c->touched) + c->next_keys.length + hash_set_bytes(&c->needed);
    const int64_t rows = c->fresh_rows + (int64_t)c->needed.count;
    /* Once rows are skipped, giving up means reading the files again. */
    if (bytes > c->request->memory || (!c->skipping && rows * 3 > c->request->rows))
        c->given_up = true;
}

static void join_parsed(cutter *c, bench *b)
{
    const bool cutting = !c->given_up;
    int64_t fresh = 0;
    for (size_t at = 0; at < b->sightings.length; at += sizeof(sighting) + c->key_bytes) {
        const char *s = b->sightings.data + at;
        show_keys(c, s, s + sizeof(sighting));
        const size_t before = b->records.count;
        const size_t number = hash_set_add(&b->records, s);
        if (number < b->old_count) {
            count_one(b->times.data + number * sizeof(uint32_t));
            continue;
        }
        char *entry = hash_set_entry(&b->records, number);
        if (number == before) {
            memcpy(entry + sizeof(fingerprint), s + sizeof(sighting), c->key_bytes);
            store_count(count_of(c, entry), 0);
        }
        count_one(count_of(c, entry));
        fresh += cutting && mark(c, s, !c->skipping);
    }
    c->fresh_rows += fresh;
}

static void join_skipped(cutter *c, bench *b)
{
    for (size_t at = 0; at < b->sightings.length; at += sizeof(sighting)) {
        const size_t number = hash_set_find(&b->records, b->sightings.data + at);
        if (number >= b->old_count) {
            c->keys_lost = c->given_up = true;
            continue;
        }
        count_one(b->times.data + number * sizeof(uint32_t));
        show_keys(c, b->sightings.data + at,
                  hash_set_entry(&b->records, number) + sizeof(fingerprint));
    }
}

static bool each_sighting(cutter *c, bench *b, const hash_partitions *from, size_t group,
                          void (*visit)(cutter *c, bench *b), dv_error *err)
{
    size_t cursor = 0;
    while (hash_partitions_read(from, (hash_partition){c->request->bits, group}, &cursor,
                                &b->sightings, err)) {
        if (b->sightings.length == 0)
            return true;
        visit(c, b);
    }
    return false;
}

/* Sorts the old entries into those that came again and those that are gone, and touches keys. */
static void touch_changes(cutter *c, bench *b, size_t group)
{
    uint8_t *came_again = c->came_again[group] = memory_new(b->old_count / 8 + 1, 1);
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
    changed_keys_add(&c->touched, &b->present, true);
    changed_keys_add(&c->touched, &b->gone, false);
    check_size(c);
    pthread_mutex_unlock(&c->lock);
}

/* Turns the records into this batch's entries, by moving the last one into each gone one's place.
 */
static span new_entries(const cutter *c, bench *b)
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

static bool join_group(void *context, size_t hand, size_t group, dv_error *err)
{
    cutter *c = context;
    const change_detect_request *r = c->request;
    bench *b = &c->benches[hand];
    if (c->given_up && !r->after && !r->last_keys)
        return true;
    b->records.entries.length = 0;
    if ((c->skipping || !c->given_up) &&
        !fingerprint_file_read(r->before, (hash_partition){r->bits, group}, &b->records.entries))
        c->given_up = true;
    hash_set_index(&b->records, 2 * ((size_t)r->rows >> r->bits));
    b->old_count = b->records.count;
    const size_t times_bytes = b->old_count * sizeof(uint32_t);
    memset(buffer_reserve(&b->times, times_bytes), 0, times_bytes);

    if (!each_sighting(c, b, r->skipped, group, join_skipped, err) ||
        !each_sighting(c, b, r->parsed, group, join_parsed, err))
        return false;
    if (!c->given_up)
        touch_changes(c, b, group);
    return !r->after || fingerprint_file_add(r->after, group, new_entries(c, b), err);
}

static bool widen_group(void *context, size_t hand, size_t group, dv_error *err)
{
    (void)err;
    cutter *c = context;
    bench *b = &c->benches[hand];
    buffer *entries = &b->records.entries;
    if (c->given_up || !fingerprint_file_read(c->request->before,
                                              (hash_partition){c->request->bits, group}, entries)) {
        c->given_up = true;
        return true;
    }
    uint8_t *came_again = c->came_again[group];
    b->present.length = b->needed.length = 0;
    for (size_t i = 0; i * c->entry_bytes < entries->length; i++) {
        const char *entry = entries->data + i * c->entry_bytes;
        const uint8_t bit = (uint8_t)(1U << i % 8);
        if (!(came_again[i / 8] & bit) ||
            !changed_keys_any(&c->touched, entry + sizeof(fingerprint)))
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

static bool each_group(cutter *c, thread_pool_job *job, dv_error *err)
{
    return thread_pool_run(c->request->hands, (size_t)1 << c->request->bits, job, c, err);
}

static bool widen(cutter *c, dv_error *err)
{
    size_t followed = 0;
    for (int round = 0; !c->given_up && changed_keys_count(&c->touched) > followed; round++) {
        followed = changed_keys_count(&c->touched);
        c->given_up = round == MAX_WIDENINGS;
        if (!each_group(c, widen_group, err))
            return false;
        changed_keys_add(&c->touched, &c->next_keys, true);
        c->next_keys.length = 0;
    }
    return true;
}

static void locate_sightings(cutter *c, bench *b)
{
    const size_t size = sizeof(sighting) + (c->skipping ? 0 : c->key_bytes);
    const bool all = c->given_up;
    int64_t rows = 0;
    for (size_t at = 0; at < b->sightings.length; at += size)
        if (all || hash_set_find(&c->needed, b->sightings.data + at) != NOT_FOUND)
            rows += mark(c, b->sightings.data + at, true);
    c->located_rows += rows;
}

static bool locate_group(void *context, size_t hand, size_t group, dv_error *err)
{
    cutter *c = context;
    const hash_partitions *from = c->skipping ? c->request->skipped : c->request->parsed;
    return each_sighting(c, &c->benches[hand], from, group, locate_sightings, err);
}

static const changed_rows *describe(arena *a, const cutter *c, span lines)
{
    const source *s = c->request->source;
    span *absent = ARENA_NEW(a, span, s->key_count);
    for (size_t i = 0, owner = 0; s->full && i < s->key_count; i++)
        if (s->keys[i].is_grain)
            absent[i] = changed_keys_absent(a, &c->touched, owner++);
    changed_rows *cut = ARENA_NEW(a, changed_rows, 1);
    *cut = (changed_rows){.rows = c->fresh_rows + c->located_rows,
                          .part_offsets = c->request->part_offsets,
                          .absent = absent};
    if (!c->skipping && cut->rows < c->request->rows)
        cut->lines = lines;
    return cut;
}

static void release(cutter *c)
{
    for (size_t i = 0; i < THREAD_POOL_MAX_THREADS; i++) {
        bench *b = &c->benches[i];
        hash_set_free(&b->records);
        buffer *buffers[] = {&b->times, &b->sightings, &b->present, &b->gone, &b->needed};
        for (size_t k = 0; k < COUNT_OF(buffers); k++)
            buffer_free(buffers[k]);
    }
    for (size_t i = 0; i < GROUPS; i++)
        free(c->came_again[i]);
    changed_keys_free(&c->touched);
    buffer_free(&c->next_keys);
    hash_set_free(&c->needed);
    pthread_mutex_destroy(&c->lock);
}

bool change_detect_find(arena *a, const change_detect_request *request, change_detect_result *out,
                        dv_error *err)
{
    const size_t line_bytes = request->before ? (size_t)request->line_count / 8 + 1 : 0;
    void *bitmap = arena_alloc(a, line_bytes, 1);
    cutter c = {.request = request,
                .key_bytes = change_detect_key_bytes(request->source, request->hash_bytes),
                .entry_bytes = change_detect_entry_bytes(request->source, request->hash_bytes),
                .skipping = hash_partitions_count(request->skipped) > 0,
                .given_up = !request->before,
                .lines = bitmap,
                .needed = {.key_size = sizeof(fingerprint), .entry_size = sizeof(fingerprint)}};
    c.touched = changed_keys_new(c.key_bytes / request->hash_bytes, request->hash_bytes);
    pthread_mutex_init(&c.lock, NULL);
    for (size_t i = 0; i < THREAD_POOL_MAX_THREADS; i++)
        c.benches[i].records =
            (hash_set){.key_size = sizeof(fingerprint), .entry_size = c.entry_bytes};

    bool ok = each_group(&c, join_group, err) && widen(&c, err);
    if (ok && (c.given_up ? c.skipping : c.needed.count > 0))
        ok = each_group(&c, locate_group, err);
    const span lines = {bitmap, line_bytes};
    *out = (change_detect_result){.cut = ok && !c.given_up ? describe(a, &c, lines) : NULL,
                                  .wanted = lines,
                                  .wanted_rows = c.skipping ? c.located_rows : 0,
                                  .after_is_whole = !c.keys_lost};
    release(&c);
    return ok;
}
