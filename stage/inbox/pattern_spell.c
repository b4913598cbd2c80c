/* The reverse of a match, for messages about a file that is not there yet. */
#include "stage/inbox/pattern.h"

#include <time.h>

#include "stage/inbox/pattern_token.h"

static void add_field(buffer *name, const pattern_token *token, const struct tm *t)
{
    const int fields[FIELD_COUNT] = {[YEAR] =
                                         (t->tm_year + 1900) % (token->digits == 2 ? 100 : 10000),
                                     [MONTH] = t->tm_mon + 1,
                                     [DAY] = t->tm_mday,
                                     [HOUR] = t->tm_hour,
                                     [MINUTE] = t->tm_min,
                                     [SECOND] = t->tm_sec,
                                     [DAY_OF_YEAR] = t->tm_yday + 1};
    buffer_printf(name, "%0*d", token->unpadded ? 1 : (int)token->digits, fields[token->field]);
}

static void add_token(buffer *name, const pattern_token *token, const pattern_values *v,
                      const struct tm *t)
{
    char word[sizeof "-2147483648-01-01"];
    span text = token->text;
    if (token->kind == TOKEN_NUMBER)
        add_field(name, token, t);
    else if (token->kind == TOKEN_MONTH_NAME)
        text = (span){word, strftime(word, sizeof word, "%b", t)};
    else if (token->kind == TOKEN_DATE)
        text = v->date_text.length > 0 ? v->date_text
                                       : (span){word, strftime(word, sizeof word, "%F", t)};
    else if (token->kind == TOKEN_PART)
        text = v->part_text.length > 0 ? v->part_text : (span){"*", 1};
    else if (token->kind == TOKEN_FILE)
        text = v->file;
    else if (token->kind == TOKEN_STAR)
        text = (span){"*", 1};
    buffer_add(name, text.data, text.length);
}

const char *pattern_spell(arena *a, const pattern *p, pattern_values values)
{
    const time_t seconds = values.date / MICROSECONDS;
    struct tm t = {0};
    (void)gmtime_r(&seconds, &t);
    buffer name = {0};
    buffer_add_text(&name, p->folder);
    for (size_t i = 0; i < p->token_count; i++)
        add_token(&name, &p->tokens[i], &values, &t);
    return buffer_finish(&name, a);
}
