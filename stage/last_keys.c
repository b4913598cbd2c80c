/* Each chunk gives its own last keys, and those on the highest lines win. Records are parsed here
 * whether or not they are staged, so neither `select` nor the cache changes the result. */
#include "stage/last_keys.h"

#include <pthread.h>
#include <stdlib.h>

typedef struct {
    int64_t line;
    uint8_t hash[HASH_MAX_BYTES];
} key_place;

typedef struct {
    key_place items[LAST_KEY_COUNT];
    size_t count;
} key_list;

struct last_keys {
    const source *source;
    size_t hash_bytes;
    size_t part_count;
    pthread_mutex_t lock;
    key_list *lists; /* by part, then by key */
};

last_keys *last_keys_new(const source *s, size_t hash_bytes, size_t part_count)
{
    last_keys *found = memory_new(1, sizeof *found);
    *found = (last_keys){.source = s,
                         .hash_bytes = hash_bytes,
                         .part_count = part_count,
                         .lists = memory_new(part_count * s->key_count, sizeof(key_list))};
    pthread_mutex_init(&found->lock, NULL);
    return found;
}

void last_keys_free(last_keys *found)
{
    if (!found)
        return;
    pthread_mutex_destroy(&found->lock);
    free(found->lists);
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
    if (!same && list->count < LAST_KEY_COUNT) {
        list->items[list->count++] = *key;
        return;
    }
    key_place *rival = same ? same : earliest;
    if (key->line > rival->line)
        *rival = *key;
}

static bool lacks_keys(const source *s, const key_list *lists)
{
    for (size_t k = 0; k < s->key_count; k++)
        if (s->keys[k].owner && lists[k].count < LAST_KEY_COUNT)
            return true;
    return false;
}

void last_keys_note(last_keys *found, size_t part, const chunk *c, encoder *e)
{
    const source *s = found->source;
    key_list *own = memory_new(s->key_count, sizeof *own);
    for (size_t i = c->count; i-- > 0 && lacks_keys(s, own);) {
        const encoded_row row = encoder_read(e, &c->records[i]);
        for (size_t k = 0; row.outcome == ROW_SOUND && k < s->key_count; k++) {
            key_place key = {.line = c->records[i].line};
            memcpy(key.hash, row.keys + k * found->hash_bytes, found->hash_bytes);
            if (s->keys[k].owner)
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

names last_keys_lines(arena *a, const last_keys *found)
{
    const source *s = found->source;
    names lines = {0};
    for (size_t at = 0; at < found->part_count * s->key_count; at++) {
        key_list list = found->lists[at];
        if (list.count < LAST_KEY_COUNT)
            continue;
        qsort(list.items, list.count, sizeof *list.items, by_line);
        buffer line = {0};
        buffer_add_text(&line, s->keys[at % s->key_count].name);
        for (size_t i = 0; i < list.count; i++) {
            char hex[2 * HASH_MAX_BYTES + 1];
            text_hex(list.items[i].hash, found->hash_bytes, hex);
            buffer_printf(&line, " %s", hex);
        }
        names_add(a, &lines, buffer_finish(&line, a));
    }
    return lines;
}

names last_keys_read(arena *a, const char *line, const char *key_name)
{
    names hashes = {0};
    char *rest = arena_copy(a, line);
    if (!text_equal(strsep(&rest, " "), key_name))
        return hashes;
    while (rest)
        names_add(a, &hashes, strsep(&rest, " "));
    return hashes;
}
