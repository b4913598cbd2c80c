/* A place in a text, for parsers that read it from left to right. */
#ifndef DV_COMMON_BASE_CURSOR_H
#define DV_COMMON_BASE_CURSOR_H

#include <stdbool.h>

/* The part of a text that is still to be read. */
typedef struct {
    const char *at;
    const char *end;
} cursor;

static inline bool cursor_take(cursor *c, char expected)
{
    const bool there = c->at < c->end && *c->at == expected;
    c->at += there;
    return there;
}

static inline bool cursor_at_digit(const cursor *c)
{
    return c->at < c->end && *c->at >= '0' && *c->at <= '9';
}

#endif
