/* One HTML page on the sources and their history. */
#ifndef DV_CLI_REPORT_REPORT_H
#define DV_CLI_REPORT_REPORT_H

#include "cli/session.h"

bool report_build(const session *s, buffer *page, dv_error *err);

/* For report.c: the style sheet, and the drawn sections. Each appends to the page. */
extern const char REPORT_STYLE[];
bool report_calendar(const session *s, buffer *page, dv_error *err);
bool report_charts(const session *s, buffer *page, dv_error *err);
void report_model(arena *a, const model *m, buffer *page);

#endif
