/* The local file system, with whatever is mounted in it. */
#ifndef DV_STAGE_STORAGE_LOCAL_STORAGE_H
#define DV_STAGE_STORAGE_LOCAL_STORAGE_H

#include "stage/storage/storage_driver.h"

extern const storage_driver LOCAL_STORAGE;

#endif
