/* Writes an array again in one canonical form, so that the same array always gives the same text:
 * no spaces, only the escapes that JSON demands, and each object's keys in byte order.
 *
 *   [ 1.50, {"b": "\u00e9", "a": null} ]   ->   [1.50,{"a":null,"b":"é"}]
 *
 * That text is never longer than the original. */
#ifndef DV_STAGE_JSON_JSON_ARRAY_TEXT_H
#define DV_STAGE_JSON_JSON_ARRAY_TEXT_H

#include "common/base/text.h"

/* Start it at {0}, with `out`. */
typedef struct {
    buffer *out;
    size_t start;   /* of the outermost array in `out` */
    buffer members; /* of the objects that are open */
    buffer scratch;
} array_text;

void array_text_start(array_text *t);

/* A number, true, false, null, or an opening bracket or brace. */
void array_text_add_token(array_text *t, span token);
void array_text_add_string(array_text *t, span text);
void array_text_add_key(array_text *t, span key);
void array_text_close_array(array_text *t);

/* Closes the object that has the last `key_count` keys. False if two of them are equal. */
bool array_text_close_object(array_text *t, size_t key_count);

void array_text_free(array_text *t);

#endif
