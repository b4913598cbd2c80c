/* Compares a batch's records with those of the batch before, to find the few that matter. */
#ifndef DV_STAGE_CUT_H
#define DV_STAGE_CUT_H

#include "stage/crew.h"
#include "stage/last_keys.h"
#include "stage/prints.h"
#include "stage/stage.h"

#define SIGHTING_MAX_LINE ((UINT64_C(1) << 39) - 1)
#define SIGHTING_MAX_PART ((1U << 24) - 1)

/* One record of this batch, as it lies in a spill. */
typedef struct {
    fingerprint print;
    uint64_t line : 39;
    uint64_t part : 24;
    uint64_t refused : 1;
} sighting;

typedef struct {
    const source *source;
    size_t hash_bytes;
    const spill *parsed;  /* a sighting and the owner keys, with zero bytes for an unreadable one */
    const spill *skipped; /* a sighting alone: the record is known, and was not staged */
    const prints *before; /* NULL for no cut */
    prints *after;        /* takes this batch's entries; may be NULL */
    last_keys *last_keys; /* is shown every row that is not refused; may be NULL */
    unsigned bits;        /* the groups to work in, which are those of `after` */
    const int64_t *part_offsets;
    int64_t line_count; /* above the highest line's bit */
    int64_t rows;       /* staged or skipped */
    size_t memory;      /* bytes, for what is touched */
    crew *hands;
} cut_request;

typedef struct {
    const stage_cut *cut; /* NULL if there is none, or it was given up */
    span wanted;          /* the lines of the skipped records that must be staged after all */
    int64_t wanted_rows;
    bool after_is_whole;
} cut_result;

/* Of a source's owner keys together, and of an entry in its fingerprints. */
size_t cut_key_bytes(const source *s, size_t hash_bytes);
size_t cut_entry_bytes(const source *s, size_t hash_bytes);

bool cut_find(arena *a, const cut_request *request, cut_result *out, dv_error *err);

#endif
