/* S3, SFTP and every other store that the program rclone can reach. */
#ifndef DV_STAGE_STORAGE_RCLONE_STORAGE_H
#define DV_STAGE_STORAGE_RCLONE_STORAGE_H

#include "stage/storage/storage_driver.h"

extern const storage_driver RCLONE_STORAGE;

/* Whether a file with this identity was at that path. */
bool rclone_storage_was_at(const char *identity, const char *path);

#endif
