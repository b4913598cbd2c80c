/* A model whose tables lie in other schemas, for building them beside the ones that users read. */
#ifndef DV_COMMON_MODEL_MODEL_COPY_H
#define DV_COMMON_MODEL_MODEL_COPY_H

#include "common/model/model.h"

/* A copy whose schemas the caller may change before using it. It borrows from the original all
 * that does not point at a source or a target. */
model *model_copy(arena *a, const model *m);

#endif
