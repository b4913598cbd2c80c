/* Writes HTML and SVG. Only the format is markup, so users' text stays text. */
#ifndef DV_CLI_OUTPUT_HTML_H
#define DV_CLI_OUTPUT_HTML_H

#include "common/base/text.h"

/* As printf, but every %s is escaped, and NULL is empty. Numbers are %d, %zu and %f, which is
 * written with one decimal. */
void html(buffer *page, const char *format, ...) DV_PRINTF(2, 3);

#endif
