/* From a sample's path to the pattern that finds it and its kin. For init.c. */
#ifndef DV_CLI_INIT_PATTERN_H
#define DV_CLI_INIT_PATTERN_H

#include "common/text.h"

/* The pattern is relative to the folder of `config_path`. */
const char *init_pattern(arena *a, const char *config_path, const char *sample, dv_error *err);

/* A name for the source: the words of the pattern's file name, or else of its folder. */
const char *init_source_name(arena *a, const char *file_pattern);

#endif
