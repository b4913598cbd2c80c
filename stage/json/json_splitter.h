/* Finds the rows in JSON text, without parsing them. The text's start says how they are laid out,
 * whatever the file is called:
 *
 *   lines      {"id": 1}⏎{"id": 2}       a bad line spoils only itself
 *   array      [{"id": 1}, {"id": 2}]    the rows are what lies between its commas
 *   sequence   {⏎"id": 1⏎}{"id": 2}      objects that have several lines, or share one
 *
 * A record's `line` is the one on which it starts, or else the next number above that of the record
 * before: in a file of one line, it counts the rows. */
#ifndef DV_STAGE_JSON_JSON_SPLITTER_H
#define DV_STAGE_JSON_JSON_SPLITTER_H

#include "stage/format/format.h"

typedef struct json_splitter json_splitter;

/* `name` and `encoding` must last. */
json_splitter *json_splitter_open(byte_source text, const char *name, const char *encoding,
                                  dv_error *err);

/* Replaces `out` with about `bytes` of records, and with none at the end. Text that stops inside a
 * row or an array is DV_BAD_INPUT. */
bool json_splitter_next(json_splitter *s, chunk *out, size_t bytes, dv_error *err);

/* After the end: whether the last row is followed by a line end, or by its array's bracket. */
bool json_splitter_ends_line(const json_splitter *s);

bool json_splitter_is_array(const json_splitter *s);

void json_splitter_close(json_splitter *s);

#endif
