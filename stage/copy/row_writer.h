/* Writes a row in the binary format of COPY: line_number, _part if there are several files, the
 * keys, the payloads, the layout's columns, and the typed values of those. */
#ifndef DV_STAGE_COPY_ROW_WRITER_H
#define DV_STAGE_COPY_ROW_WRITER_H

#include "stage/copy/copy_binary.h"
#include "stage/copy/row_plan.h"

typedef struct {
    buffer canonical;
    buffer binary;
    const char *type_error;
} typed_value;

typedef struct {
    const row_plan *plan;
    const span *values;
    const typed_value *typed;
    const uint8_t *hashes; /* the keys and payloads, end to end */
    const key_traits *traits;
} sound_row;

/* DV_BAD_INPUT if it is too wide. */
bool row_writer_write(const sound_row *row, size_t part, int64_t line, copy_binary *to,
                      dv_error *err);

/* Makes `err`, whose detail it leaves empty, the error for a row that PostgreSQL cannot store. */
bool row_writer_too_wide(dv_error *err);

#endif
