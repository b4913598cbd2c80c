/* The type to suggest for a column, from the values that the samples have in it. */
#ifndef DV_CLI_INIT_GUESS_TYPE_H
#define DV_CLI_INIT_GUESS_TYPE_H

#include "common/types/value.h"

enum { TYPE_NULL_WORD_BYTES = 8 };

/* Start it at {0}. */
typedef struct {
    bool filled;
    bool has_text;      /* some value is not a number, a date or a boolean in the file itself */
    unsigned ruled_out; /* a bit for each format that some value does not fit */
    char null_word[TYPE_NULL_WORD_BYTES]; /* the first word like NA; no format need fit that */
} type_evidence;

typedef struct {
    const value_format *formats;
    buffer canonical;
    buffer binary;
} type_scratch;

type_scratch type_scratch_new(arena *a);
void type_scratch_free(type_scratch *scratch);

/* `value` has no blanks around it. For `native`, see `fields`. */
void guess_type_add_value(type_evidence *e, span value, bool native, type_scratch *scratch);

/* TYPE_TEXT if no other fits every value, or if day and month could be either way round. Its
 * pattern is as a config spells it. */
value_format guess_type(const type_evidence *e);

#endif
