/* The tables that the samples of one pattern hold: one, or one for each member of a zip and each
 * sheet of a workbook. */
#ifndef DV_CLI_INIT_FORMAT_GUESS_TABLES_H
#define DV_CLI_INIT_FORMAT_GUESS_TABLES_H

#include "cli/init/draft_text.h"
#include "cli/init/sample_reader.h"

typedef struct {
    draft_text keys; /* `member`, `format` and `sheet`, where the reader needs them */
    file_kind kind;
    /* If it is one of several: how a note calls it, and a name for its source. */
    const char *title;
    const char *name;
    dv_error fault; /* why the first sample cannot be opened by those keys, if it cannot */
} table_guess;

typedef struct {
    table_guess *items; /* at least one */
    size_t count;
} table_guesses;

bool guess_tables(arena *a, const sample_file *samples, size_t count, table_guesses *out,
                  dv_error *err);

#endif
