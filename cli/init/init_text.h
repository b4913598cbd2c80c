/* A part of a drafted config, with the notes that it leaves for the user. */
#ifndef DV_CLI_INIT_INIT_TEXT_H
#define DV_CLI_INIT_INIT_TEXT_H

#include "common/model/model.h"

/* Start it with an arena. */
typedef struct {
    arena *arena;
    names lines;
    names notes; /* they are among the lines too, as comments */
} init_text;

void init_write(init_text *t, const char *format, ...) DV_PRINTF(2, 3);
void init_note(init_text *t, const char *format, ...) DV_PRINTF(2, 3);
void init_append(init_text *t, const init_text *more);

/* The start of a sample's line, fit to stand in a note. */
const char *init_quote(arena *a, const char *line);

/* The text of the lines, and the model that they give as a whole config. */
const char *init_joined(const init_text *t);
const model *init_model(const init_text *t, dv_error *err);

/* A model with one source, which has these lines as its format keys. */
const model *init_format_model(const init_text *format, dv_error *err);

#endif
