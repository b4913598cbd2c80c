/* Parses one row, with yajl, into flat keys and their text:
 *
 *   {"id": 1.50, "at": {"city": "Oslo", "zip": null}, "tags": [ "a" ]}
 *   id = 1.50   at.city = Oslo   at.zip = NULL   tags = ["a"]
 *
 * A parser numbers the keys in the order in which it meets them. One thread at a time may use it.
 */
#ifndef DV_STAGE_JSON_JSON_ROW_H
#define DV_STAGE_JSON_JSON_ROW_H

#include "common/base/text.h"

enum { JSON_DEPTH_LIMIT = 64, JSON_KEY_LIMIT = 8192, JSON_KEY_BYTES = 1000 };

typedef enum { CELL_NULL, CELL_TEXT, CELL_NATIVE, CELL_ARRAY } cell_kind;

typedef struct {
    size_t key;
    cell_kind kind; /* an empty object is CELL_NULL; a number, true and false are CELL_NATIVE */
    span text;
} json_cell;

typedef struct {
    const char *fault; /* NULL, or why it is no row, to follow "line 7 " */
    const json_cell *cells;
    size_t count;
} json_row;

typedef struct row_parser row_parser;

row_parser *row_parser_new(void);
void row_parser_free(row_parser *p);

/* `raw` has no space at its ends. The result lasts until the next call. A row with a fault adds no
 * keys. */
json_row row_parser_parse(row_parser *p, span raw);

/* The number of a key, which is below JSON_KEY_LIMIT; NOT_FOUND if there is no room for it. */
size_t row_parser_key(row_parser *p, span path);
span row_parser_path(const row_parser *p, size_t key);

#endif
