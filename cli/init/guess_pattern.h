/* From a sample's path to the pattern that finds it and the source's other files. */
#ifndef DV_CLI_INIT_GUESS_PATTERN_H
#define DV_CLI_INIT_GUESS_PATTERN_H

#include "common/base/text.h"

/* The sample's path from the folder of `config_path`, without .gz. */
const char *guess_pattern_relative_path(arena *a, const char *config_path, const char *sample,
                                        dv_error *err);

/* Equal for the samples of one source. It is not fit for a config until guess_pattern_variants. */
const char *guess_pattern(arena *a, const char *path);

/* The forms of that pattern which find all these paths. There are two if the names do not show
 * whether the day or the month comes first, in that order, and none if they contradict
 * each other. */
names guess_pattern_variants(arena *a, const char *file_pattern, names paths);

/* A name for the source: the words of the pattern's file name, or else of its folder. */
const char *guess_pattern_source_name(arena *a, const char *file_pattern);

/* The same for any text, such as a sheet's name. It may be empty. */
const char *guess_pattern_name(arena *a, span text);

#endif
