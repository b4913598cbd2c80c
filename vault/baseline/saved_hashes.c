#include "vault/baseline/saved_hashes.h"

#include <stdlib.h>

typedef char bytea_text[sizeof "\\x" + 2 * (size_t)HASH_MAX_BYTES];

/* Which of a row's values a hash takes, in order. NOT_FOUND stands for NULL. */
typedef struct {
    size_t *at;
    size_t count;
} positions;

struct saved_hashes {
    const saved_part *part;
    hasher *hasher;
    size_t size;
    positions *keys;
    positions *diffs[2]; /* for each layout */
    size_t absent_if[2];
    span *values;
    size_t most_values;
    bytea_text *texts; /* of the keys, and then of the hashdiffs */
    bool folded;
};

static positions locate(arena *a, saved_hashes *h, names columns)
{
    const positions found = {ARENA_NEW(a, size_t, columns.count), columns.count};
    for (size_t i = 0; i < columns.count; i++)
        found.at[i] = saved_column_index(h->part, columns.items[i]);
    if (found.count > h->most_values)
        h->most_values = found.count;
    return found;
}

saved_hashes *saved_hashes_new(const saved_target *t, const saved_part *p,
                               const batch_layouts *layouts, dv_error *err)
{
    arena *a = t->a;
    saved_hashes *h = ARENA_NEW(a, saved_hashes, 1);
    *h = (saved_hashes){.part = p,
                        .hasher = hasher_new(t->w->model->hash, err),
                        .size = hash_size(t->w->model->hash),
                        .keys = ARENA_NEW(a, positions, p->hash_key_count),
                        .texts = ARENA_NEW(a, bytea_text, p->hash_key_count + p->hashdiff_count)};
    for (size_t i = 0; i < p->hash_key_count; i++)
        h->keys[i] = locate(a, h, p->hash_keys[i].parts);
    for (size_t i = 0; i < p->hashdiff_count; i++) {
        h->absent_if[i] = saved_column_index(p, p->hashdiffs[i].absent_if);
        h->diffs[i] = ARENA_NEW(a, positions, layouts->count);
        for (size_t l = 0; l < layouts->count; l++)
            h->diffs[i][l] = locate(a, h, layouts->items[l].slots[p->hashdiffs[i].payload]);
    }
    h->values = ARENA_NEW(a, span, h->most_values);
    return h->hasher ? h : NULL;
}

void saved_hashes_free(saved_hashes *h)
{
    if (h)
        hasher_free(h->hasher);
}

span saved_hashes_trim_decimal(span text)
{
    if (!text.data || !memchr(text.data, '.', text.length))
        return text;
    while (text.data[text.length - 1] == '0')
        text.length--;
    text.length -= text.data[text.length - 1] == '.';
    return text;
}

static void gather(saved_hashes *h, positions wanted, const span *row)
{
    for (size_t i = 0; i < wanted.count; i++) {
        const size_t at = wanted.at[i];
        h->values[i] = at == NOT_FOUND ? (span){0} : row[at];
        if (at != NOT_FOUND && h->part->columns[at].type == TYPE_DECIMAL)
            h->values[i] = saved_hashes_trim_decimal(row[at]);
    }
}

static span as_text(const saved_hashes *h, size_t number, const uint8_t *hash)
{
    char *text = h->texts[number];
    text[0] = '\\';
    text[1] = 'x';
    text_hex(hash, h->size, text + 2);
    return (span){text, 2 + 2 * h->size};
}

span saved_hashes_key(saved_hashes *h, size_t index, const span *row)
{
    uint8_t hash[HASH_MAX_BYTES];
    gather(h, h->keys[index], row);
    h->folded |=
        hash_key(h->hasher, h->values, h->part->hash_keys[index].exact, h->keys[index].count, hash)
            .folded;
    return as_text(h, index, hash);
}

span saved_hashes_diff(saved_hashes *h, size_t index, size_t layout_index, const span *row)
{
    const saved_hashdiff *diff = &h->part->hashdiffs[index];
    const size_t flag = h->absent_if[index];
    const bool is_absent = flag != NOT_FOUND && row[flag].length > 0 && row[flag].data[0] == 't';
    if (is_absent && diff->absent_is_null)
        return (span){0};
    uint8_t hash[HASH_MAX_BYTES] = {0};
    if (!is_absent && diff->payload != NOT_FOUND) {
        gather(h, h->diffs[index][layout_index], row);
        hash_diff(h->hasher, h->values, h->diffs[index][layout_index].count, hash);
    }
    return as_text(h, h->part->hash_key_count + index, hash);
}

bool saved_hashes_folded(const saved_hashes *h)
{
    return h->folded;
}
