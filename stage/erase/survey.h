/* Counts the values that equal a key which is being erased, in columns that the model does not tie
 * to it. They may be the key, or only look like it, so the user is told and they stay. Only `erase`
 * can do this: it has the keys themselves, which are much quicker to compare than keyed hashes. */
#ifndef DV_STAGE_ERASE_SURVEY_H
#define DV_STAGE_ERASE_SURVEY_H

#include "stage/cdc/hash_set.h"
#include "stage/erase/file_plan.h"

/* Start it at {0}. */
typedef struct {
    hash_set fingerprints;
    size_t shortest;
    size_t longest;
} plain_keys;

void plain_keys_add(plain_keys *keys, const char *text);
void plain_keys_free(plain_keys *keys);

/* For one file. Any thread may read it. */
typedef struct {
    const plain_keys *keys;
    size_t *columns;
    size_t column_count;
} survey;

const survey *survey_new(arena *a, const plain_keys *keys, const file_plan *plan);

/* Both arrays are by column of the header. */
void survey_count(const survey *s, const span *values, int64_t *counts);

#endif
