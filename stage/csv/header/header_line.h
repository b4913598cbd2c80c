/* One early line of a file, read as if it were the header. For header.c. */
#ifndef DV_STAGE_CSV_HEADER_HEADER_LINE_H
#define DV_STAGE_CSV_HEADER_HEADER_LINE_H

#include "stage/csv/dialect.h"

enum {
    HEADER_LINES = 50,      /* the header starts on one of so many lines that are not empty */
    HEADER_BYTES = 1 << 20, /* and ends within so many bytes */
    SAMPLE_ROWS = 100,      /* the rows after it that are looked at */
};

/* The start of a file's text. */
typedef struct {
    span text;
    bool whole; /* the file has no more */
} file_start;

typedef struct {
    dialect dialect; /* with header, labels, header_line and space_after_delimiter */
    int64_t line;
    size_t end;        /* the offset after it and the first byte of its line end */
    size_t found;      /* its fields, also the blank ones at the end */
    names missing;     /* the required columns that it lacks */
    const char *fault; /* why it cannot be read, or NULL */
    bool wordy;        /* none of its fields is a number or a date */
    bool starts_alone; /* its first row has one field, as a title has */
} header_line;

/* How the rows after a header line agree with it. Blank and broken ones are not counted. */
typedef struct {
    size_t rows;
    size_t fitting;      /* several fields, and no value beyond the header */
    size_t exact;        /* as many fields as columns, and the last is not blank */
    size_t spare;        /* more fields than columns, but only blank ones */
    size_t spare_fields; /* how many of those the first such row has */
    size_t unnamed; /* as many fields as the header line, and a value under its blank last ones */
    size_t widest;  /* the most fields that one of those fills */
} row_widths;

/* The column of each label, with aliases resolved. */
names header_line_names(arena *a, const file_format *format, names labels);

/* Reads the record that starts at `offset`, and any further `header_lines`, in the dialect `d`. */
header_line header_line_read(arena *a, const reader_options *options, const dialect *d,
                             file_start start, size_t offset, int64_t line);

row_widths header_line_row_widths(const header_line *h, file_start start);

/* Makes columns of the header line's blank last fields, if most rows have values there. In only a
 * few rows, such values come from a stray delimiter. A line that names no more than half of its
 * columns is a title, and stays as it is. */
void header_line_add_unnamed(arena *a, const reader_options *options, header_line *h,
                             file_start start);

#endif
