/* The remote folders that have been listed. Starting rclone and logging in costs far more than a
 * listing, so whatever can be is answered from here. Any thread may call. */
#ifndef DV_STAGE_STORAGE_RCLONE_FOLDERS_H
#define DV_STAGE_STORAGE_RCLONE_FOLDERS_H

#include "stage/storage/rclone_call.h"

/* As the storage_driver's calls of these names. */
void rclone_folders_survey(const char *folder, size_t depth, int64_t timeout_seconds);
void rclone_folders_forget(void);
bool rclone_folders_list(arena *a, const char *folder, stored_entries *out, dv_error *err);

typedef struct {
    rclone_entry entry;   /* without its name */
    rclone_access access; /* valid until the process ends */
    instant listed;       /* by our clock, when its listing had ended */
} rclone_sighting;

/* A folder's path ends in a slash. A file is looked up in the listing of its folder. */
storage_result rclone_folders_find(const char *path, rclone_sighting *out, dv_error *err);

/* Whether a new listing of its folder has the file. What is remembered stays as it is. */
bool rclone_folders_still_has(const rclone_access *to, const char *path);

#endif
