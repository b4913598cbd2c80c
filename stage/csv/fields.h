/* Turns one record into its values: libcsv or fixed widths, then `trim` and the `null` words. */
#ifndef DV_STAGE_CSV_FIELDS_H
#define DV_STAGE_CSV_FIELDS_H

#include "stage/csv/dialect.h"

/* Reusable state for one thread. It allocates nothing for a record of a size that it has seen. */
typedef struct field_parser field_parser;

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

#endif
