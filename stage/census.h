/* Finds out, as rows are staged, what stage two may assume about each key. */
#ifndef DV_STAGE_CENSUS_H
#define DV_STAGE_CENSUS_H

#include "stage/crew.h"
#include "stage/stage.h"

typedef struct census census;

census *census_new(const char *folder, size_t key_count, size_t hash_bytes, size_t run_bytes);
void census_free(census *c);

/* One thread's share of a census. */
typedef struct census_tally census_tally;

census_tally *census_tally_new(census *c);
void census_tally_free(census_tally *t);

/* One row: each key's hash, end to end, and its traits. */
void census_note(census_tally *t, const uint8_t *hashes, const key_traits *traits);

/* As spill_offer. */
bool census_offer(census_tally *t, buffer *spare, bool last, dv_error *err);

/* An element for each key, or NULL on failure. */
const key_census *census_finish(arena *a, census *c, crew *hands, size_t group_size, dv_error *err);

#endif
