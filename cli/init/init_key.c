/* Columns without gaps are ranked by how much they look like a key. Then single ones, pairs and
 * triples are tried in that order. */
#include "cli/init/init_key.h"

/* How many of the best columns are tried alone, in pairs and in triples; and how many keys may
 * hold for the first rows and then fail on the rest. */
static const size_t TRIED[SURVEY_KEY_PARTS] = {SIZE_MAX, 24, 12};
enum { FULL_PASSES = 12 };

typedef enum { RANK_OWN_ID, RANK_ID, RANK_PLAIN, RANK_MEASURE, RANK_COUNT } key_rank;

typedef struct {
    const survey *survey;
    size_t *ranked;
    size_t count;
    size_t passes;
} key_search;

static bool id_word(const char *word)
{
    static const char *const WORDS[] = {"id",     "key",  "code", "no",  "nr",    "num",
                                        "number", "uuid", "guid", "sku", "symbol"};
    for (size_t i = 0; i < COUNT_OF(WORDS); i++)
        if (text_equal(word, WORDS[i]))
            return true;
    return false;
}

static key_rank rank(const survey_column *column, const char *source_name)
{
    const char *name = column->name;
    const char *underscore = strrchr(name, '_');
    if (text_equal(name, "id") || (underscore && id_word(underscore + 1) &&
                                   strncmp(source_name, name, (size_t)(underscore - name)) == 0))
        return RANK_OWN_ID;
    if (id_word(underscore ? underscore + 1 : name) || strncmp(name, "id_", 3) == 0)
        return RANK_ID;
    /* An unnamed column is most often a row number, which means another row tomorrow. */
    const value_type type = init_type(&column->type).type;
    const bool measure = type == TYPE_DECIMAL || type == TYPE_TIMESTAMP || type == TYPE_BOOLEAN;
    return measure || strncmp(name, "column_", strlen("column_")) == 0 ? RANK_MEASURE : RANK_PLAIN;
}

/* The next choice of `size` out of `among`, such that choices of better columns come first. */
static bool next_choice(size_t *picks, size_t size, size_t among)
{
    size_t i = 0;
    for (; i + 1 < size && i + 1 < SURVEY_KEY_PARTS && picks[i] + 1 == picks[i + 1]; i++)
        picks[i] = i;
    return ++picks[i] < among;
}

static bool try_size(arena *a, key_search *q, size_t size, key_choice *out, dv_error *err)
{
    const size_t among = q->count < TRIED[size - 1] ? q->count : TRIED[size - 1];
    size_t picks[SURVEY_KEY_PARTS] = {0, 1, 2};
    size_t columns[SURVEY_KEY_PARTS] = {0};
    for (bool more = size <= among; more && !out->unique && q->passes < FULL_PASSES * size;
         more = next_choice(picks, size, among)) {
        for (size_t i = 0; i < SURVEY_KEY_PARTS; i++)
            columns[i] = q->ranked[picks[i < size ? i : 0]];
        if (!survey_unique(q->survey, columns, size, false, &out->unique, err))
            return false;
        q->passes += out->unique;
        if (out->unique && !survey_unique(q->survey, columns, size, true, &out->unique, err))
            return false;
    }
    for (size_t i = 0; out->unique && i < size; i++)
        names_add(a, &out->columns, q->survey->columns[columns[i]].name);
    return true;
}

bool init_choose_key(arena *a, const survey *s, const char *source_name, key_choice *out,
                     dv_error *err)
{
    key_search q = {.survey = s, .ranked = ARENA_NEW(a, size_t, s->column_count)};
    for (key_rank r = 0; r < RANK_COUNT; r++)
        for (size_t i = 0; i < s->column_count; i++) {
            const survey_column *column = &s->columns[i];
            if (!column->gaps && column->samples == s->sample_count &&
                rank(column, source_name) == r)
                q.ranked[q.count++] = i;
        }
    *out = (key_choice){0};
    for (size_t size = 1; !out->unique && size <= SURVEY_KEY_PARTS; size++)
        if (!try_size(a, &q, size, out, err))
            return false;
    if (!out->unique && q.count > 0)
        names_add(a, &out->columns, s->columns[q.ranked[0]].name);
    return true;
}
