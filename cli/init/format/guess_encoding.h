/* Which encoding the samples of one source are in, as far as their bytes can tell. */
#ifndef DV_CLI_INIT_FORMAT_GUESS_ENCODING_H
#define DV_CLI_INIT_FORMAT_GUESS_ENCODING_H

#include "cli/init/draft_text.h"
#include "cli/init/sample_reader.h"

/* Writes the key and its note to `draft`, and to `reading` the key by which init reads on. They
 * differ where the user must name the encoding. Fails for a sample that is not text. */
bool guess_encoding(const sample_file *samples, size_t count, draft_text *draft,
                    draft_text *reading, dv_error *err);

#endif
