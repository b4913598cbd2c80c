/* A model whose tables lie in other schemas, for building them beside the ones that users read. */
#ifndef DV_COMMON_MODEL_MOVE_H
#define DV_COMMON_MODEL_MOVE_H

#include "common/model.h"

typedef struct {
    model *model;
    target *targets; /* the model's, in the same order */
} movable_model;

/* A copy whose schemas the caller may change before using it. It borrows from the original all
 * that does not point at a source or a target. */
movable_model model_move(arena *a, const model *m);

#endif
