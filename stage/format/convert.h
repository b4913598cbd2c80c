/* Runs a source's `convert` on a file. */
#ifndef DV_STAGE_FORMAT_CONVERT_H
#define DV_STAGE_FORMAT_CONVERT_H

#include "stage/format/format.h"
#include "stage/io/temp_file.h"

/* Adds the command's whole output to `out`, so that nothing is read of one that fails. Such a
 * failure is DV_FAILED, as with `command`: its cause is more often a missing key than the file. */
bool convert_run(arena *a, const reader_options *options, byte_source input, spool *out,
                 dv_error *err);

#endif
