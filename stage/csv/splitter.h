/* Finds where records end and on which lines they start, as libcsv would, without parsing them.
 *
 * A quote opens a field if only blanks come before it there. In such a field two quotes are data,
 * and a single one closes it. Any other quote is data. A comment line starts where a record could,
 * and quotes mean nothing in it. */
#ifndef DV_STAGE_CSV_SPLITTER_H
#define DV_STAGE_CSV_SPLITTER_H

#include "stage/csv/dialect.h"

typedef enum {
    SCAN_FASTEST,  /* AVX2 if the processor has it */
    SCAN_PORTABLE, /* 64 bytes at a time, in plain C */
    SCAN_BYTES,    /* the state machine alone */
} scan_method;

typedef enum {
    IN_FIELD_START,
    IN_PLAIN,
    IN_QUOTES,
    AFTER_QUOTE,
    AFTER_QUOTE_AND_BLANK,
    IN_COMMENT,
} split_state;

/* Made by splitter_start. Offsets count from the start of the chunk's bytes. */
typedef struct {
    const dialect *dialect;
    scan_method method;
    size_t scanned;
    int64_t line;
    size_t record_start; /* of the record that has not ended yet */
    int64_t record_line;
    int flaw;
    split_state state;
    bool after_return;
    bool escaped;
    bool escaped_return;
} splitter;

splitter splitter_start(const dialect *d, int64_t line);

/* Scans the bytes that it has not seen, and adds each record that ends in them. Once it has added
 * one, the text must stay where it is. It leaves a last few bytes for the next call if they may be
 * the start of a comment's prefix or of a long delimiter. */
void splitter_scan(splitter *s, span text, chunk *out);

/* At the end of the input: adds the record that has no line end. */
void splitter_finish(splitter *s, span text, chunk *out);

/* Takes the first line that is not empty off `rest`. False if there is none. */
bool splitter_take_line(record *rest, record *line);

/* LF, CR and CRLF each count once. */
int64_t splitter_count_lines(span text);

#endif
