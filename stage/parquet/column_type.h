/* The type of a Parquet file's column, from the way DuckDB spells it. */
#ifndef DV_STAGE_PARQUET_COLUMN_TYPE_H
#define DV_STAGE_PARQUET_COLUMN_TYPE_H

#include "common/base/text.h"

enum { COLUMN_DEPTH_LIMIT = 20 };

typedef enum { COLUMN_SCALAR, COLUMN_STRUCT, COLUMN_LIST, COLUMN_MAP } column_shape;

typedef struct column_type column_type;
struct column_type {
    column_shape shape;
    const char *name;   /* of a column, or of a struct's field */
    const char *scalar; /* such as DECIMAL or TIMESTAMP WITH TIME ZONE, without any arguments */
    column_type *parts; /* a struct's fields, a list's element, or a map's key and value */
    size_t part_count;
};

/* Reads a text such as `STRUCT(id INTEGER, "all tags" VARCHAR[])`. False if it is no type, or
 * nested past the limit. */
bool column_type_parse(arena *a, const char *text, column_type *out);

#endif
