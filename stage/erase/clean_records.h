/* Remembers records that had no erased key, so that a search of many full extracts decodes each
 * only once. It has a fixed size, and forgets a record whose slot another takes. Any thread may use
 * it. */
#ifndef DV_STAGE_ERASE_CLEAN_RECORDS_H
#define DV_STAGE_ERASE_CLEAN_RECORDS_H

#include <stdatomic.h>

#include "stage/cdc/fingerprint_file.h"

enum { CLEAN_RECORD_SLOTS = 4 << 20 };

/* Start it zeroed. */
typedef struct {
    _Atomic uint64_t slots[CLEAN_RECORD_SLOTS];
} clean_records;

static inline _Atomic uint64_t *clean_records_slot(clean_records *clean, fingerprint fp)
{
    return &clean->slots[fp.low % CLEAN_RECORD_SLOTS];
}

static inline bool clean_records_have(clean_records *clean, fingerprint fp)
{
    return atomic_load_explicit(clean_records_slot(clean, fp), memory_order_relaxed) ==
           (fp.high | 1);
}

static inline void clean_records_add(clean_records *clean, fingerprint fp)
{
    atomic_store_explicit(clean_records_slot(clean, fp), fp.high | 1, memory_order_relaxed);
}

#endif
