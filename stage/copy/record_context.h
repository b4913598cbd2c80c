/* All that decides, besides its own bytes, which row a record becomes. A record's fingerprint is
 * that of its bytes, mixed with those of its file's columns and of the values that rules read from
 * its batch. The rest goes into the shape of the fingerprint file. */
#ifndef DV_STAGE_COPY_RECORD_CONTEXT_H
#define DV_STAGE_COPY_RECORD_CONTEXT_H

#include "stage/cdc/fingerprint_file.h"
#include "stage/format/format.h"
#include "stage/rules/rule_plan.h"

static inline fingerprint fingerprint_mix(fingerprint x, fingerprint y)
{
    return (fingerprint){x.high ^ y.high, x.low ^ y.low};
}

fingerprint record_context_columns(const file_columns *c);

/* Zero without rules. */
fingerprint record_context_batch(const rule_plan *rules, const stage_request *r, size_t part);

/* `columns` are those of the batch's first file. */
fingerprint_file_shape record_context_shape(const stage_request *r, const layout *l,
                                            fingerprint columns);

#endif
