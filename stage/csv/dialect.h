/* How one file of delimited or fixed-width text is written. header_find works it out. */
#ifndef DV_STAGE_CSV_DIALECT_H
#define DV_STAGE_CSV_DIALECT_H

#include "stage/format/format.h"

/* The values of a record's `flaw`, besides RECORD_SOUND. */
enum { RECORD_TEXT_AFTER_QUOTE = 1, RECORD_OPEN_QUOTE };

/* What the header and the settings together say of a file's shape. */
typedef struct {
    const file_format *format;
    names header; /* by identifier_column, with aliases resolved */
    names labels; /* the header as the file spells it */
    const char *header_line;
    names header_rows; /* the text of each row of a header that has several */
    char delimiter;
    span long_delimiter; /* empty, or all its bytes, the first of which is `delimiter` */
    span comment;        /* empty, or what a comment line starts with */
    char quote;          /* 0: none */
    char escape;         /* 0: none */
    bool space_after_delimiter;
    bool delimiter_ends_line;
    size_t spare_fields;    /* how many empty fields a row may have after the last column */
    bool verbatim;          /* from a query or Parquet: every line is a row, also an empty one */
    bool typed;             /* from a workbook or Parquet: see typed_csv.h */
    bool empty_is_text;     /* a quoted empty field is not NULL: datavault4dbt's rules need that */
    int64_t first_row_line; /* of the first record */
    const char *signature;  /* equal signatures read equal records alike */
} dialect;

static inline bool is_blank(char c)
{
    return c == ' ' || c == '\t';
}

static inline bool is_delimiter_byte(const dialect *d, char c)
{
    return c == d->delimiter || (d->long_delimiter.length > 0 &&
                                 memchr(d->long_delimiter.data, c, d->long_delimiter.length));
}

/* Without the spaces and tabs at both ends. */
static inline span trim_spaces(span text)
{
    static const char SPACES[] = "        ";
    const size_t run = sizeof SPACES - 1;
    while (text.length >= run && memcmp(text.data + text.length - run, SPACES, run) == 0)
        text.length -= run;
    while (text.length > 0 && is_blank(text.data[text.length - 1]))
        text.length--;
    while (text.length > 0 && is_blank(text.data[0]))
        text = (span){text.data + 1, text.length - 1};
    return text;
}

#endif
