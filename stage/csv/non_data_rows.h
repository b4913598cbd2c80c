/* Lines that a report or a spreadsheet puts among its rows, and that are no data. */
#ifndef DV_STAGE_CSV_NON_DATA_ROWS_H
#define DV_STAGE_CSV_NON_DATA_ROWS_H

#include "stage/csv/dialect.h"

/* One record, split into fields. */
typedef struct {
    span raw;
    const span *values;
    size_t count;
} split_line;

/* A line of dashes across the columns, as sqlcmd, psql and SAP draw it. */
bool non_data_is_rule(const dialect *d, split_line line);

/* "Total" or a word like it, and after that nothing but numbers. */
bool non_data_is_total(split_line line);

/* The usual prefix of a comment that the line starts with, or NULL. It is only for hints. */
const char *non_data_comment_sign(span line);

#endif
