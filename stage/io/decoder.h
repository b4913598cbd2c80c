/* A file's contents as UTF-8, through iconv. Without an encoding the bytes pass unchecked. */
#ifndef DV_STAGE_IO_DECODER_H
#define DV_STAGE_IO_DECODER_H

#include "common/base/text.h"
#include "stage/io/byte_source.h"

#define UTF8_BOM "\xef\xbb\xbf"

typedef struct decoder decoder;

typedef enum {
    DECODE_OK,
    DECODE_INVALID, /* what follows the appended text is not in the encoding; `err` is not set */
    DECODE_FAILED,
} decode_result;

decoder *decoder_open(byte_source input, const char *encoding, dv_error *err);

/* Appends the text of about `most` bytes or fewer, and none only at the end. */
decode_result decoder_read(decoder *d, buffer *out, size_t most, dv_error *err);

/* DV_BAD_INPUT if the decoded text of file `name` starts with the byte order mark of another
 * encoding. */
bool decoder_check_mark(span text, const char *name, const char *encoding, dv_error *err);

void decoder_close(decoder *d);

#endif
