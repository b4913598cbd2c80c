/* ${NAME} and ${NAME:-default} in a setting's value. $${ stands for ${ itself.
 *
 * A value is expanded after its comment is gone, but before it is split into items and unquoted.
 * So the quotes in a variable, and the blanks at its ends, are masked by bytes that UTF-8 never
 * has, until config_unquote or config_constant gives out the text. */
#ifndef DV_COMMON_CONFIG_ENVIRONMENT_H
#define DV_COMMON_CONFIG_ENVIRONMENT_H

#include "common/config/config.h"

/* Sets the setting's `value` from its `written` one. False after a mistake. */
bool environment_expand(config *c, setting *s);

const char *environment_unmask(arena *a, span text);

/* What expands to `text`. */
const char *environment_escape(arena *a, const char *text);

#endif
