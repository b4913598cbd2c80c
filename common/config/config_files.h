/* The files of a config: their text, and which ones `include` names. */
#ifndef DV_COMMON_CONFIG_CONFIG_FILES_H
#define DV_COMMON_CONFIG_CONFIG_FILES_H

#include "common/config/config.h"

/* For all files together. */
enum { CONFIG_MAX_BYTES = 4 * 1024 * 1024 };

/* Reads up to one byte more than that. After a failure errno has the cause. */
bool config_files_read(arena *a, const char *path, span *out);

/* The paths, pattern by pattern and then in the order of their bytes. Each file comes once, and the
 * main one never. */
names config_files_included(config *c, const setting *include);

#endif
