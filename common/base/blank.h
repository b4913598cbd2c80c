/* The blanks that mean nothing around a key or a typed value: spaces, tabs and no-break spaces. */
#ifndef DV_COMMON_BASE_BLANK_H
#define DV_COMMON_BASE_BLANK_H

#include "common/base/text.h"

/* The length of the blank that a text starts or ends with, or 0. */
static inline size_t blank_length(span text, bool at_end)
{
    if (text.length == 0)
        return 0;
    const char edge = text.data[at_end ? text.length - 1 : 0];
    if (edge == ' ' || edge == '\t')
        return 1;
    if (text.length < 2)
        return 0;
    return memcmp(text.data + (at_end ? text.length - 2 : 0), "\xC2\xA0", 2) == 0 ? 2 : 0;
}

static inline span blank_trim(span text)
{
    for (size_t blank = 0; (blank = blank_length(text, false)) > 0;)
        text = (span){text.data + blank, text.length - blank};
    for (size_t blank = 0; (blank = blank_length(text, true)) > 0;)
        text.length -= blank;
    return text;
}

#endif
