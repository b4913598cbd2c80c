/* The text that a stored file holds:
 *
 *   stored bytes -> convert -> decompression and members, as they nest -> a table's text -> text
 *
 * Erasure stores that last text in the file's place. A file with a rewritten_sha256 therefore takes
 * none of the steps, and its text is read in the same format and dialect as before. */
#ifndef DV_STAGE_FORMAT_CONTENTS_H
#define DV_STAGE_FORMAT_CONTENTS_H

#include "stage/format/format.h"
#include "stage/io/temp_file.h"

typedef struct contents contents;

/* `stored` is what a file_stream gives. Of the options it uses the model, the source, the file and
 * `archive`. It allocates from `a` only here. */
contents *contents_open(arena *a, const reader_options *options, byte_source stored, dv_error *err);

/* In the encoding of contents_source. It ends only once every step has found its input whole. */
byte_source contents_text(const contents *c);

/* A zip, a tar or a converter's input is read to its end before any text is given. This is the
 * share of `stored_bytes` whose text is still to come, and never more than the length of that text.
 */
int64_t contents_unread(const contents *c, int64_t stored_bytes);

/* What the text came from, such as FILE_XLSX; never FILE_BY_NAME. */
file_kind contents_kind(const contents *c);

/* How the text is read: its format, and the source with the settings that apply to it. */
const format_ops *contents_format(const contents *c);
const source *contents_source(const contents *c);

/* Whether the file may hold data besides the text: other members, other sheets, or what a
 * converter has left out. */
bool contents_has_others(const contents *c);

/* What must be stored before a rewritten text. It is empty unless a member's name decided the
 * format, and is then one line that says so, which contents_open takes off again. */
const char *contents_preamble(const contents *c);

void contents_close(contents *c);

/* Copies a stream to a working file: in the source's cache if the file is being archived, and else
 * in TMPDIR. The caller closes the spool, also after a failure. */
bool contents_spool(arena *a, const reader_options *options, byte_source from, spool *out,
                    dv_error *err);

#endif
