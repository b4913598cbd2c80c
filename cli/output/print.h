/* Everything that reaches standard output and standard error, made safe for a terminal. */
#ifndef DV_CLI_OUTPUT_PRINT_H
#define DV_CLI_OUTPUT_PRINT_H

#include <stdio.h>

#include "common/base/text.h"

typedef enum { TONE_PLAIN, TONE_STRONG, TONE_FAINT, TONE_GOOD, TONE_WARN, TONE_BAD } tone;

bool print_is_terminal(FILE *stream);

/* Whether a terminal would act on this character, or reorder the line, rather than show it. */
bool print_is_control(int32_t letter);

/* Appends the text with control characters and stray bytes spelled out, as in \x1b. */
void print_escape(buffer *out, span text);

/* The columns that the text takes once it is escaped. */
size_t print_width(const char *text);

/* The text, cut with "..." to about `width` columns. */
const char *print_shorten(arena *a, const char *text, size_t width);

/* Exactly these bytes. */
void print_bytes(FILE *stream, const char *bytes, size_t length);

/* Escaped, and coloured where that is wanted. Line breaks are escaped too: print_line adds one. */
void print_text(FILE *stream, tone t, const char *format, ...) DV_PRINTF(3, 4);
void print_line(FILE *stream, tone t, const char *format, ...) DV_PRINTF(3, 4);
void print_end(FILE *stream);

/* Each line of a text of several, after the indent. */
void print_block(FILE *stream, tone t, int indent, const char *text);

/* "label: message", then the detail and the hint; each unless it is NULL or empty. */
void print_problem(FILE *stream, tone t, const char *label, const char *message, const char *detail,
                   const char *hint);

/* The error that ends a command, on standard error, with its lines of config. */
void print_failure(const dv_error *err);

/* Whether standard output still takes what we write. */
bool print_is_open(void);
void print_flush(void);

/* Flushes standard output. Fails if any write to it did, unless its reader had gone away. */
bool print_finish(dv_error *err);

#endif
