/* Why a call of rclone failed, in words for the user and without secrets. */
#ifndef DV_STAGE_STORAGE_RCLONE_FAILURE_H
#define DV_STAGE_STORAGE_RCLONE_FAILURE_H

#include "stage/io/child.h"
#include "stage/storage/rclone_store.h"

typedef enum {
    RCLONE_CALL_FAILED,
    RCLONE_PATH_MISSING,
    RCLONE_PATH_DENIED,
    /* With these, any other call of the store would fail the same way. */
    RCLONE_STORE_FAILED,
    RCLONE_OTHER_HOST_KEY,
    RCLONE_NO_SUCH_HOST_KEY, /* the server has no key of the type that was asked for */
} rclone_failure;

static inline bool rclone_failure_is_of_store(rclone_failure failure)
{
    return failure >= RCLONE_STORE_FAILED;
}

/* Rewrites the error that reading the child's output gave. */
rclone_failure rclone_failure_explain(const rclone_store *store, child_outcome outcome,
                                      dv_error *err);

#endif
