#include "stage/erase/survey.h"

#include <sys/param.h>

#include "common/base/blank.h"
#include "stage/cdc/fingerprint_file.h"

enum { COMPARED_BYTES = 256 };

static fingerprint fingerprint_in_any_case(span text)
{
    char folded[COMPARED_BYTES];
    const size_t length = MIN(text.length, sizeof folded);
    for (size_t i = 0; i < length; i++) {
        const char c = text.data[i];
        folded[i] = (char)(c >= 'a' && c <= 'z' ? c - ('a' - 'A') : c);
    }
    return fingerprint_of((span){folded, length});
}

void plain_keys_add(plain_keys *keys, const char *text)
{
    const span key = {text, strlen(text)};
    const fingerprint fp = fingerprint_in_any_case(key);
    keys->fingerprints.key_size = keys->fingerprints.entry_size = sizeof fp;
    keys->shortest = keys->fingerprints.count == 0 ? key.length : MIN(keys->shortest, key.length);
    keys->longest = MAX(keys->longest, key.length);
    (void)hash_set_add(&keys->fingerprints, &fp);
}

void plain_keys_free(plain_keys *keys)
{
    hash_set_free(&keys->fingerprints);
}

static bool is_in_key(const file_plan *plan, size_t column)
{
    const row_plan *rows = plan->rows;
    for (size_t k = 0; k < rows->source->key_count; k++)
        for (size_t i = 0; i < rows->lists[k].count; i++)
            if (rows->lists[k].columns[i] == column)
                return true;
    for (size_t i = 0; i < plan->site_count; i++)
        if (plan->sites[i].roles[column] == COLUMN_KEY)
            return true;
    return false;
}

const survey *survey_new(arena *a, const plain_keys *keys, const file_plan *plan)
{
    const row_plan *rows = plan->rows;
    survey *s = ARENA_NEW(a, survey, 1);
    s->keys = keys;
    for (size_t i = 0; i < rows->delivered; i++) {
        const value_type type = model_type(rows->source, rows->columns.items[i]);
        if ((type == TYPE_TEXT || type == TYPE_INTEGER) && !is_in_key(plan, i))
            *ARENA_PUSH(a, s->columns, s->column_count) = i;
    }
    return s;
}

void survey_count(const survey *s, const span *values, int64_t *counts)
{
    for (size_t i = 0; i < s->column_count; i++) {
        const span value = blank_trim(values[s->columns[i]]);
        if (value.length < s->keys->shortest || value.length > s->keys->longest)
            continue;
        const fingerprint fp = fingerprint_in_any_case(value);
        counts[s->columns[i]] += hash_set_find(&s->keys->fingerprints, &fp) != NOT_FOUND;
    }
}
