/* A part of a drafted config, with the notes that it leaves for the user. */
#ifndef DV_CLI_INIT_DRAFT_TEXT_H
#define DV_CLI_INIT_DRAFT_TEXT_H

#include "common/model/model.h"

/* Start it with an arena. */
typedef struct {
    arena *arena;
    names lines;
    names notes; /* they are among the lines too, as comments */
} draft_text;

void draft_write(draft_text *t, const char *format, ...) DV_PRINTF(2, 3);
void draft_note(draft_text *t, const char *format, ...) DV_PRINTF(2, 3);
void draft_append(draft_text *t, const draft_text *more);

/* The start of a sample's line, fit to stand in a note. */
const char *draft_quote(arena *a, const char *line);

/* The text of the lines, and the model that they give as a whole config. */
const char *draft_joined(const draft_text *t);
const model *draft_model(const draft_text *t, dv_error *err);

/* A model with one source, which has these lines as its format keys. */
const model *draft_format_model(const draft_text *format, dv_error *err);

#endif
