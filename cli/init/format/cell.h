/* What one value of a sample looks like, whatever its language or type. */
#ifndef DV_CLI_INIT_FORMAT_CELL_H
#define DV_CLI_INIT_FORMAT_CELL_H

#include "common/base/text.h"

typedef enum {
    CELL_EMPTY,
    CELL_MISSING, /* NA, NaN, a dash and so on */
    CELL_NUMBER,  /* also an amount or a time */
    CELL_PERIOD,  /* a year, a month or a date, which may also be a column's label */
    CELL_TEXT,
} cell_kind;

typedef struct {
    const char *text; /* without blanks around it */
    cell_kind kind;
    /* Equal for codes that are built alike, such as AB-12 and XY-345. 0 for words and numbers. */
    uint64_t shape;
} cell;

cell cell_read(arena *a, span text);

bool cell_is_numeric(const cell *c);
bool cell_means_missing(span text);

/* Whether its last word, or the one before "of", is one that labels often have, such as id
 * or name. */
bool cell_is_label(arena *a, const cell *c);

/* For these two, a word is a run of letters. */
bool cell_starts_alike(const cell *x, const cell *y);
bool cell_is_one_word(const cell *c);

size_t cell_count_words(const char *text);

#endif
