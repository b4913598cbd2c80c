/* What pattern.c compiles and pattern_match.c runs. */
#ifndef DV_STAGE_INBOX_PATTERN_TOKEN_H
#define DV_STAGE_INBOX_PATTERN_TOKEN_H

#include "common/base/text.h"

enum { TOKEN_LIMIT = 64 };

typedef enum { YEAR, MONTH, DAY, HOUR, MINUTE, SECOND, MICRO, DAY_OF_YEAR, FIELD_COUNT } date_field;

typedef enum {
    TOKEN_TEXT,
    TOKEN_ENDING,
    TOKEN_SLASH,
    TOKEN_STAR,
    TOKEN_FILE,
    TOKEN_PART,
    TOKEN_DATE,
    TOKEN_NUMBER,
    TOKEN_MONTH_NAME,
} token_kind;

struct pattern_token {
    token_kind kind;
    span text;
    date_field field;
    size_t digits;
    bool unpadded;
};

#endif
