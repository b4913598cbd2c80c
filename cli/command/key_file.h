/* The file of `erase --keys`: a key on each line. The parts of a longer key stand between commas,
 * semicolons or tabs, as a spreadsheet saves them, so a part with such a sign needs quotes. A first
 * line with the key's column names is a header. */
#ifndef DV_CLI_COMMAND_KEY_FILE_H
#define DV_CLI_COMMAND_KEY_FILE_H

#include "vault/erase/erase.h"

/* Sets the options' keys. "-" is standard input. */
bool key_file_read(arena *a, const char *path, names columns, erase_options *options,
                   dv_error *err);

#endif
