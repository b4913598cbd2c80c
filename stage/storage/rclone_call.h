/* The calls of rclone that storage needs. */
#ifndef DV_STAGE_STORAGE_RCLONE_CALL_H
#define DV_STAGE_STORAGE_RCLONE_CALL_H

#include "stage/storage/rclone_failure.h"
#include "stage/storage/storage_driver.h"

/* A store, and how long rclone may be silent on it. */
typedef struct {
    rclone_store store;
    int64_t timeout_seconds;
} rclone_access;

typedef struct {
    const char *name; /* the path below the listed folder */
    bool is_folder;
    int64_t bytes;    /* negative if the store does not know */
    instant modified; /* in whole seconds, since a bucket's calls differ in their precision */
} rclone_entry;

typedef struct {
    rclone_entry *items;
    size_t count;
    bool has_gaps; /* a folder below that seems empty may be closed to us, or gone */
} rclone_entries;

/* Works out how to reach the store of a path. It connects to nothing. */
bool rclone_call_find_store(arena *a, const char *path, rclone_store *out, dv_error *err);

/* All that is in the folder, and in `depth` levels of folders below it. */
bool rclone_call_list(arena *a, const rclone_access *to, const char *folder, size_t depth,
                      rclone_entries *out, rclone_failure *failure, dv_error *err);

/* `out` has no name. STORAGE_MISSING also for a folder. */
storage_result rclone_call_stat(const rclone_access *to, const char *path, rclone_entry *out,
                                dv_error *err);

/* The output is the file's contents, unless there is no such file: then it may be anything. */
child *rclone_call_cat(const rclone_access *to, const char *path);

#endif
