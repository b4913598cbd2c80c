/* The benchmark's tables, a row at a time. */
#ifndef DV_BENCH_ROWS_H
#define DV_BENCH_ROWS_H

#include <stdint.h>
#include <stdio.h>

typedef enum { TABLE_CUSTOMER, TABLE_NARROW, TABLE_WIDE, TABLE_SALES } row_table;
typedef enum { FORM_PLAIN, FORM_QUOTED, FORM_SEMICOLON, FORM_FIXED } row_form;
typedef enum { CHANGE_CREDIT, CHANGE_STORE, CHANGE_MIXED } row_change;

typedef struct {
    row_table table;
    row_form form;
    row_change change;
    uint64_t seed;
    uint64_t rows_per_customer;
    uint64_t customers; /* whom the sales refer to */
} row_options;

/* The same for the same arguments. */
uint64_t row_random(uint64_t seed, uint64_t number, uint64_t draw);

/* Fixed-width files have none. */
void row_write_header(FILE *out, const row_options *o);

/* `version` counts the row's changes; each gives other values than the one before. */
void row_write(FILE *out, const row_options *o, uint64_t number, uint64_t version);

#endif
