/* JSON has no header. Its columns are those of the file before, and then the keys that its rows
 * have, in the order in which they first appear. A key's label is its path, such as at.city. */
#ifndef DV_STAGE_JSON_JSON_COLUMNS_H
#define DV_STAGE_JSON_JSON_COLUMNS_H

#include "stage/json/json_splitter.h"

/* Reads the rows of about `most` bytes, or to the end. A fault that more rows could mend has
 * CAUSE_MORE_COLUMNS under guess_columns. */
bool json_columns_find(arena *a, const reader_options *options, json_splitter *rows, size_t most,
                       file_columns *out, dv_error *err);

#endif
