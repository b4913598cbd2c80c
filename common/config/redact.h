/* Keeps the values of environment variables out of the messages about a config. */
#ifndef DV_COMMON_CONFIG_REDACT_H
#define DV_COMMON_CONFIG_REDACT_H

#include <stdarg.h>

#include "common/config/config.h"

/* Notes the forms in which a message may quote a variable that was expanded on `line`. */
void redact_remember(config *c, int line, const char *name, const char *value);

/* Formats a message, with ${NAME} wherever a %s brings in a variable's value. */
const char *redact_format(const config *c, const char *format, va_list args) DV_PRINTF(2, 0);

#endif
