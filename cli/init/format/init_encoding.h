/* Which encoding the samples of one source are in, as far as their bytes can tell. */
#ifndef DV_CLI_INIT_FORMAT_INIT_ENCODING_H
#define DV_CLI_INIT_FORMAT_INIT_ENCODING_H

#include "cli/init/init_pass.h"
#include "cli/init/init_text.h"

/* Writes the key and its note to `draft`, and to `reading` the key by which init reads on. They
 * differ where the user must name the encoding. Fails for a sample that is not text. */
bool init_encoding(const init_sample *samples, size_t count, init_text *draft, init_text *reading,
                   dv_error *err);

#endif
