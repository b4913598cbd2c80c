/* Builds the model from a config file.
 *
 *   config/ini_file.c              text -> sections of entries, each with its line
 *   config/config.c                entries -> settings of known keys
 *   config/environment.c           ${NAME} in their values
 *   config/config_files.c          the same again for each file in `include`
 *   source.c, source_format.c      each [source]
 *   rules.c                        its expressions and constants
 *   vault.c, mart.c, pit_bridge.c  the targets, kind by kind; each adds keys to its sources
 *   signature.c                    each target's key definition and each source's signature
 *   dated_sections.c               all of it again for each [source X until DATE]
 *
 * builder.h is what those files share. */
#ifndef DV_COMMON_MODEL_MODEL_LOAD_H
#define DV_COMMON_MODEL_MODEL_LOAD_H

#include "common/model/model.h"

/* Reads and checks a config file. Mistakes are DV_USAGE and name their line. Call it before other
 * threads start: see timezone_load. */
const model *model_load(arena *a, const char *path, dv_error *err);

/* The same for a text that stands for the file at `path`, whose folder must exist. */
const model *model_parse(arena *a, const char *path, span text, dv_error *err);

#endif
