/* Each chunk gives its own last keys, and those on the highest lines win. Records are parsed here
 * whether or not they are staged, so neither `select` nor the cache changes the result. */
#include "stage/cdc/last_keys.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "stage/cdc/hash_set.h"

typedef struct {
    int64_t line;
    uint8_t hash[HASH_MAX_BYTES];
} key_place;

typedef struct {
    key_place items[LAST_KEYS_KEPT];
    size_t count;
} key_list;

typedef struct {
    key_list list;
    _Atomic int64_t floor; /* no line up to this one can enter the list any more */
} first_list;

/* Follows a watched hash. If the hash also appears outside these bounds, its key is in doubt. */
typedef struct {
    size_t part;
    int64_t after_line;
} key_bound;

typedef struct {
    bool starts[UINT8_MAX + 1]; /* some hash has this first byte; it spares most rows the set */
    hash_set hashes;
    atomic_bool in_doubt;
} key_watch;

struct last_keys {
    const source *source;
    size_t hash_bytes;
    size_t part_count;
    pthread_mutex_t lock;
    key_list *lists;       /* by part, then by key */
    key_place *final_rows; /* likewise; the line is 0 if a file has no record */
    first_list *firsts;    /* likewise */
    key_watch *watches;    /* by key */
};

last_keys *last_keys_new(const source *s, size_t hash_bytes, size_t part_count)
{
    last_keys *found = memory_new(1, sizeof *found);
    *found = (last_keys){.source = s,
                         .hash_bytes = hash_bytes,
                         .part_count = part_count,
                         .lists = memory_new(part_count * s->key_count, sizeof(key_list)),
                         .final_rows = memory_new(part_count * s->key_count, sizeof(key_place)),
                         .firsts = memory_new(part_count * s->key_count, sizeof(first_list)),
                         .watches = memory_new(s->key_count, sizeof(key_watch))};
    pthread_mutex_init(&found->lock, NULL);
    return found;
}

void last_keys_free(last_keys *found)
{
    if (!found)
        return;
    pthread_mutex_destroy(&found->lock);
    free(found->lists);
    free(found->final_rows);
    free(found->firsts);
    for (size_t k = 0; k < found->source->key_count; k++)
        hash_set_free(&found->watches[k].hashes);
    free(found->watches);
    free(found);
}

static void add_key(key_list *list, const key_place *key)
{
    key_place *same = NULL;
    key_place *earliest = list->items;
    for (key_place *known = list->items; known < list->items + list->count; known++) {
        if (memcmp(known->hash, key->hash, sizeof key->hash) == 0)
            same = known;
        if (known->line < earliest->line)
            earliest = known;
    }
    if (!same && list->count < LAST_KEYS_KEPT) {
        list->items[list->count++] = *key;
        return;
    }
    key_place *replaced = same ? same : earliest;
    if (key->line > replaced->line)
        *replaced = *key;
}

static bool has_list(const source *s, size_t key)
{
    return s->full && s->keys[key].is_grain;
}

static bool lacks_keys(const source *s, const key_list *lists)
{
    for (size_t k = 0; k < s->key_count; k++)
        if (has_list(s, k) && lists[k].count < LAST_KEYS_KEPT)
            return true;
    return false;
}

static key_place place_of(const last_keys *found, const record *r, encoded_row row, size_t key)
{
    key_place place = {.line = r->line};
    memcpy(place.hash, row.keys + key * found->hash_bytes, found->hash_bytes);
    return place;
}

/* A rejected row leaves zeros. That is the ghost key, whose rows never change. */
static void note_final_row(last_keys *found, size_t part, const record *r, row_encoder *e)
{
    const size_t count = found->source->key_count;
    const encoded_row row = row_encoder_read(e, r);
    key_place *known = found->final_rows + part * count;
    pthread_mutex_lock(&found->lock);
    for (size_t k = 0; k < count; k++)
        if (r->line > known[k].line)
            known[k] = row.outcome == ROW_SOUND ? place_of(found, r, row, k)
                                                : (key_place){.line = r->line};
    pthread_mutex_unlock(&found->lock);
}

void last_keys_note(last_keys *found, size_t part, const chunk *c, row_encoder *e)
{
    const source *s = found->source;
    note_final_row(found, part, &c->records[c->count - 1], e);
    key_list *own = memory_new(s->key_count, sizeof *own);
    for (size_t i = c->count; i-- > 0 && lacks_keys(s, own);) {
        const encoded_row row = row_encoder_read(e, &c->records[i]);
        if (row.outcome != ROW_SOUND || row_encoder_is_delete(e))
            continue;
        for (size_t k = 0; k < s->key_count; k++) {
            const key_place key = place_of(found, &c->records[i], row, k);
            if (has_list(s, k))
                add_key(&own[k], &key);
        }
    }
    pthread_mutex_lock(&found->lock);
    for (size_t k = 0; k < s->key_count; k++)
        for (size_t i = 0; i < own[k].count; i++)
            add_key(&found->lists[part * s->key_count + k], &own[k].items[i]);
    pthread_mutex_unlock(&found->lock);
    free(own);
}

static int by_line(const void *left, const void *right)
{
    const int64_t x = ((const key_place *)left)->line;
    const int64_t y = ((const key_place *)right)->line;
    return (x > y) - (x < y);
}

static key_list in_order(key_list list)
{
    qsort(list.items, list.count, sizeof *list.items, by_line);
    return list;
}

static void watch_list(key_watch *watch, size_t part, const key_list *list)
{
    for (size_t i = list->count > LAST_KEY_COUNT ? list->count - LAST_KEY_COUNT : 0;
         i < list->count; i++) {
        const key_bound bound = {part, i > 0 ? list->items[i - 1].line : 0};
        const size_t number = hash_set_add(&watch->hashes, list->items[i].hash);
        memcpy(hash_set_entry(&watch->hashes, number) + watch->hashes.key_size, &bound,
               sizeof bound);
        watch->starts[list->items[i].hash[0]] = true;
    }
}

void last_keys_watch(last_keys *found)
{
    const size_t count = found->source->key_count;
    for (size_t k = 0; k < count; k++) {
        found->watches[k].hashes = (hash_set){.key_size = found->hash_bytes,
                                              .entry_size = found->hash_bytes + sizeof(key_bound)};
        for (size_t part = 0; part < found->part_count; part++) {
            const key_list list = in_order(found->lists[part * count + k]);
            watch_list(&found->watches[k], part, &list);
        }
    }
}

static bool is_out_of_bounds(const key_watch *watch, size_t part, const char *hash, int64_t line)
{
    const size_t number = hash_set_find(&watch->hashes, hash);
    if (number == NOT_FOUND)
        return false;
    key_bound bound;
    memcpy(&bound, hash_set_entry(&watch->hashes, number) + watch->hashes.key_size, sizeof bound);
    return part != bound.part || line <= bound.after_line;
}

void last_keys_see_row(last_keys *found, size_t part, const char *grain_keys, int64_t line)
{
    const char *hash = grain_keys;
    for (size_t k = 0; k < found->source->key_count; k++) {
        if (!found->source->keys[k].is_grain)
            continue;
        key_watch *watch = &found->watches[k];
        if (watch->starts[(uint8_t)*hash] && !watch->in_doubt &&
            is_out_of_bounds(watch, part, hash, line))
            watch->in_doubt = true;
        hash += found->hash_bytes;
    }
}

bool last_keys_in_doubt(const last_keys *found, size_t key)
{
    return found->watches[key].in_doubt;
}

void last_keys_note_first(last_keys *found, size_t part, size_t key, const char *hash, int64_t line)
{
    first_list *first = &found->firsts[part * found->source->key_count + key];
    if (line <= first->floor)
        return;
    key_place place = {.line = line};
    memcpy(place.hash, hash, found->hash_bytes);
    pthread_mutex_lock(&found->lock);
    add_key(&first->list, &place);
    if (first->list.count == LAST_KEYS_KEPT)
        first->floor = in_order(first->list).items[0].line;
    pthread_mutex_unlock(&found->lock);
}

static const char *spell(arena *a, const last_keys *found, const char *name, const key_place *keys,
                         size_t count)
{
    buffer line = {0};
    buffer_add_text(&line, name);
    for (size_t i = 0; i < count; i++) {
        char hex[2 * HASH_MAX_BYTES + 1];
        text_hex(keys[i].hash, found->hash_bytes, hex);
        buffer_printf(&line, " %s", hex);
    }
    return buffer_finish(&line, a);
}

static const char *unended_name(arena *a, const char *key_name)
{
    return arena_printf(a, "unended:%s", key_name);
}

names last_keys_lines(arena *a, const last_keys *found, const dispatcher *f)
{
    const source *s = found->source;
    const size_t count = found->part_count * s->key_count;
    names lines = {0};
    for (size_t at = 0; at < count; at++) {
        if (!has_list(s, at % s->key_count))
            continue;
        const key_list list = in_order(found->lists[at]);
        const key_list first = in_order(found->firsts[at].list);
        const char *name = s->keys[at % s->key_count].name;
        const char *line = spell(a, found, name, list.items, list.count);
        if (first.count > 0)
            line = spell(a, found, arena_printf(a, "%s |", line), first.items, first.count);
        names_add(a, &lines, line);
    }
    for (size_t at = 0; at < count; at++) {
        if (dispatcher_ends_line(f, at / s->key_count) || found->final_rows[at].line == 0)
            continue;
        const char *name = unended_name(a, s->keys[at % s->key_count].name);
        names_add(a, &lines, spell(a, found, name, &found->final_rows[at], 1));
    }
    return lines;
}

void last_keys_take_over(arena *a, const source *s, batch *b, const batch *earlier)
{
    size_t count = 0;
    for (size_t k = 0; k < s->key_count; k++)
        count += has_list(s, k) ? earlier->file_count : 0;
    b->last_keys = names_copy(a, b->last_keys);
    for (size_t i = 0; i < count && i < earlier->last_keys.count; i++)
        if (!names_have(b->last_keys, earlier->last_keys.items[i]))
            names_add(a, &b->last_keys, arena_copy(a, earlier->last_keys.items[i]));
}

static names read_list(arena *a, const batch *b, size_t index, const char *key_name, bool first)
{
    names hashes = {0};
    if (index >= b->last_keys.count)
        return hashes;
    char *rest = arena_copy(a, b->last_keys.items[index]);
    if (!text_equal(strsep(&rest, " "), key_name))
        return hashes;
    for (bool past_bar = false; rest;) {
        const char *word = strsep(&rest, " ");
        if (text_equal(word, "|"))
            past_bar = true;
        else if (past_bar == first)
            names_add(a, &hashes, word);
    }
    return hashes;
}

names last_keys_read(arena *a, const batch *b, size_t index, const char *key_name)
{
    return read_list(a, b, index, key_name, false);
}

names last_keys_read_first(arena *a, const batch *b, size_t index, const char *key_name)
{
    return read_list(a, b, index, key_name, true);
}

names last_keys_unended(arena *a, const batch *b, const char *key_name)
{
    names hashes = {0};
    for (size_t i = 0; i < b->last_keys.count; i++) {
        const names row = last_keys_read(a, b, i, unended_name(a, key_name));
        if (row.count > 0)
            names_add(a, &hashes, row.items[0]);
    }
    return hashes;
}
