/* Chooses a source's key from its samples. For init.c. */
#ifndef DV_CLI_INIT_INIT_KEY_H
#define DV_CLI_INIT_INIT_KEY_H

#include "cli/init/init_survey.h"

typedef struct {
    names columns; /* empty if every column has gaps */
    bool unique;   /* if not, `columns` is only the likeliest one without gaps */
} key_choice;

bool init_choose_key(arena *a, const survey *s, const char *source_name, key_choice *out,
                     dv_error *err);

#endif
