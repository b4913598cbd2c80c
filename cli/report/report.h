/* The drawn sections of the report. Each appends to the page, and reads the ledger if there is one.
 */
#ifndef DV_CLI_REPORT_REPORT_H
#define DV_CLI_REPORT_REPORT_H

#include "cli/session.h"

extern const char REPORT_STYLE[];

bool report_calendar(const session *s, buffer *page, dv_error *err);
bool report_charts(const session *s, buffer *page, dv_error *err);
void report_model(arena *a, const model *m, buffer *page);

#endif
