/* To tell whether a key is unique, the first eight bytes of each hash go into hash partitions, and
 * each partition is searched for a duplicate. Most keys that repeat do so soon, so a small table of
 * recent values usually settles it first. */
#include "stage/copy/key_stats.h"

#include <stdlib.h>

#include "stage/cdc/hash_partitions.h"

enum { RECENT_VALUES = 512 };

typedef struct {
    hash_partitions *prefixes;
    atomic_bool repeats;
    atomic_bool untidy;
    atomic_bool folded;
} key_findings;

struct key_stats {
    size_t key_count;
    size_t hash_bytes;
    key_findings keys[];
};

typedef struct {
    buffer pending;
    uint64_t recent[RECENT_VALUES];
} key_prefixes;

struct key_stats_counter {
    key_stats *key_stats;
    key_prefixes keys[];
};

typedef struct {
    key_findings *key;
    unsigned bits;
    hash_set seen[THREAD_POOL_MAX_THREADS];
    buffer prefixes[THREAD_POOL_MAX_THREADS];
} pair_search;

key_stats *key_stats_new(const char *folder, size_t key_count, size_t hash_bytes, size_t run_bytes)
{
    key_stats *c = memory_new(1, sizeof *c + key_count * sizeof c->keys[0]);
    c->key_count = key_count;
    c->hash_bytes = hash_bytes;
    for (size_t i = 0; i < key_count; i++)
        c->keys[i].prefixes = hash_partitions_new(folder, sizeof(uint64_t), run_bytes);
    return c;
}

void key_stats_free(key_stats *c)
{
    for (size_t i = 0; c && i < c->key_count; i++)
        hash_partitions_free(c->keys[i].prefixes);
    free(c);
}

key_stats_counter *key_stats_counter_new(key_stats *c)
{
    key_stats_counter *t = memory_new(1, sizeof *t + c->key_count * sizeof t->keys[0]);
    t->key_stats = c;
    return t;
}

void key_stats_counter_free(key_stats_counter *t)
{
    for (size_t i = 0; t && i < t->key_stats->key_count; i++)
        buffer_free(&t->keys[i].pending);
    free(t);
}

/* Writes only once, so that the threads keep sharing the cache line. */
static void raise_flag(atomic_bool *flag, bool when)
{
    if (when && !*flag)
        *flag = true;
}

void key_stats_note(key_stats_counter *t, const uint8_t *hashes, const key_traits *traits)
{
    key_stats *c = t->key_stats;
    for (size_t i = 0; i < c->key_count; i++) {
        key_findings *key = &c->keys[i];
        raise_flag(&key->untidy, traits[i].untidy);
        raise_flag(&key->folded, traits[i].folded);
        if (key->repeats)
            continue;
        const uint64_t prefix = hash_set_word(hashes + i * c->hash_bytes);
        uint64_t *recent = &t->keys[i].recent[prefix % RECENT_VALUES];
        raise_flag(&key->repeats, traits[i].ghost || *recent == prefix);
        *recent = prefix;
        buffer_add(&t->keys[i].pending, &prefix, sizeof prefix);
    }
}

bool key_stats_offer(key_stats_counter *t, buffer *spare, bool last, dv_error *err)
{
    for (size_t i = 0; i < t->key_stats->key_count; i++) {
        key_findings *key = &t->key_stats->keys[i];
        if (!key->repeats &&
            !hash_partitions_offer(key->prefixes, &t->keys[i].pending, spare, last, err))
            return false;
    }
    return true;
}

static bool search_partition(void *context, size_t worker, size_t index, dv_error *err)
{
    pair_search *search = context;
    key_findings *key = search->key;
    hash_set seen = search->seen[worker];
    buffer *prefixes = &search->prefixes[worker];
    seen.key_size = seen.entry_size = sizeof(uint64_t);
    seen.entries.length = 0;
    hash_set_index(&seen, 2 * (hash_partitions_count(key->prefixes) >> search->bits));

    bool ok = true;
    size_t cursor = 0;
    size_t total = 0;
    while (!key->repeats) {
        ok = hash_partitions_read(key->prefixes, (hash_partition){search->bits, index}, &cursor,
                                  prefixes, err);
        if (!ok || prefixes->length == 0)
            break;
        for (size_t at = 0; at < prefixes->length; at += sizeof(uint64_t), total++)
            hash_set_add(&seen, prefixes->data + at);
        raise_flag(&key->repeats, seen.count < total);
    }
    search->seen[worker] = seen;
    return ok;
}

const key_summary *key_stats_finish(arena *a, key_stats *c, thread_pool *threads,
                                    size_t partition_size, dv_error *err)
{
    key_summary *found = ARENA_NEW(a, key_summary, c->key_count);
    pair_search search = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < c->key_count; i++) {
        key_findings *key = search.key = &c->keys[i];
        search.bits = hash_partitions_bits(hash_partitions_count(key->prefixes), partition_size);
        if (!key->repeats)
            ok = thread_pool_run(threads, (size_t)1 << search.bits, search_partition, &search, err);
        found[i] =
            (key_summary){.unique = !key->repeats, .tidy = !key->untidy, .unfolded = !key->folded};
    }
    for (size_t i = 0; i < THREAD_POOL_MAX_THREADS; i++) {
        hash_set_free(&search.seen[i]);
        buffer_free(&search.prefixes[i]);
    }
    return ok ? found : NULL;
}
