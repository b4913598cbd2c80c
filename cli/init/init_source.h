/* The sections that one source gets in a draft: itself, a hub and a satellite. For init.c. */
#ifndef DV_CLI_INIT_INIT_SOURCE_H
#define DV_CLI_INIT_INIT_SOURCE_H

#include "cli/init/init.h"
#include "cli/init/init_pass.h"

/* The samples that have one pattern. */
typedef struct {
    const char *pattern; /* as init_pattern gives it */
    names relative_paths;
    init_sample *samples;
    size_t count;
} init_group;

/* Adds the sections to `text`, and fills in `out`, which has its name. */
bool init_draft_source(arena *a, init_group *group, init_source *out, buffer *text, dv_error *err);

#endif
