/* In a format without a header an absent key is NULL, and an unknown one is a new column. Both in
 * one batch are what a renamed key looks like, so that batch is held, as for a renamed header. */
#ifndef DV_STAGE_FORMAT_RENAMED_KEYS_H
#define DV_STAGE_FORMAT_RENAMED_KEYS_H

#include "stage/format/format.h"

/* Adds the columns that some row of the file has to those of the batch's other files. */
void renamed_keys_note(arena *a, const file_columns *file, names *present);

/* `first` is how the batch's first file is opened, with the labels of the batch before. */
bool renamed_keys_check(arena *a, const reader_options *first, names present, dv_error *err);

#endif
