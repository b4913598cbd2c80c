/* Turns one record into its values: libcsv or fixed widths, then `trim` and the `null` words. */
#ifndef DV_STAGE_CSV_FIELDS_H
#define DV_STAGE_CSV_FIELDS_H

#include "stage/format/reader.h"

/* Reusable state for one thread. It allocates nothing for a record of a size that it has seen. */
typedef struct field_parser field_parser;

typedef enum {
    FIELDS_OK,
    FIELDS_BLANK,  /* not a row: only separators and blanks, a rule, or skipped totals */
    FIELDS_RAGGED, /* too many or too few; `values` has the leading ones */
    FIELDS_BROKEN, /* bad quoting, bad UTF-8, a second header or totals; no values */
} fields_outcome;

typedef struct {
    fields_outcome outcome;
    const span *values; /* one for each column of the header; empty ones are NULL */
    size_t found;       /* how many fields the record had */
    const char *reason; /* if ragged or broken: the cause, with any setting that settles it */
} fields;

field_parser *field_parser_new(const dialect *d);
void field_parser_free(field_parser *p);

/* The result lasts until the next call. */
fields fields_parse(field_parser *p, const record *r);

/* For a record whose shape is not known yet: every field up to one past COLUMN_LIMIT, with blanks
 * and null words left in. The outcome is FIELDS_OK or FIELDS_BROKEN. */
fields fields_split(field_parser *p, const record *r);

/* After fields_split: the number of fields up to the last that is not blank. */
size_t fields_width(const field_parser *p);

/* After fields_split: whether there are several fields, and a space before each but the first. */
bool fields_padded(const field_parser *p);

/* Without the spaces and tabs at both ends. */
span trim_spaces(span text);

#endif
