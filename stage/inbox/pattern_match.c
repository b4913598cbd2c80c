/* Matches a name against a pattern's tokens by backtracking. A token may fit in several ways: a
 * star takes 0, 1, 2, ... characters, and a date may or may not have a time. Each token tries its
 * next way, and when it has none left the match returns to the token before. A date or part that
 * occurs twice in a name, as in a folder and in the file, must be the same both times. */
#include "stage/inbox/pattern.h"

#include <ctype.h>
#include <strings.h>

#include "common/base/compression.h"
#include "common/time/date_parser.h"
#include "stage/inbox/pattern_token.h"

enum { STEP_LIMIT = 100000, PART_DIGITS = 18, UNSET = -1 };

typedef enum { STEP_TAKEN, STEP_TRY_NEXT, STEP_NONE_LEFT } match_step;

typedef struct {
    const char *at;
    const char *end;
    int64_t date[FIELD_COUNT];
    pattern_values values;
    size_t way; /* the next one to try for the token that starts here */
} match_position;

static bool at_digit(const match_position *p)
{
    return p->at < p->end && isdigit((unsigned char)*p->at);
}

static bool skip_one_of(match_position *p, const char *letters)
{
    const bool there = p->at < p->end && *p->at && strchr(letters, *p->at);
    p->at += there;
    return there;
}

static bool skip_text(match_position *p, span text, bool any_case)
{
    if ((size_t)(p->end - p->at) < text.length ||
        (any_case ? strncasecmp : strncmp)(p->at, text.data, text.length) != 0)
        return false;
    p->at += text.length;
    return true;
}

/* UNSET if there are fewer digits than `least`. */
static int64_t read_number(match_position *p, size_t least, size_t most)
{
    int64_t number = 0;
    size_t count = 0;
    for (; count < most && at_digit(p); count++)
        number = number * 10 + (*p->at++ - '0');
    return count >= least ? number : UNSET;
}

static bool agree(int64_t *known, int64_t value)
{
    if (value == UNSET || (*known != UNSET && *known != value))
        return false;
    *known = value;
    return true;
}

static span rest_of(const match_position *p)
{
    return (span){p->at, (size_t)(p->end - p->at)};
}

/* The ways go from the longest date to the shortest. Even ones take a Z after the time. */
static bool read_date(match_position *p, size_t way)
{
    static const date_field LAST_FIELD[] = {[DATE_TO_FRACTION] = MICRO,
                                            [DATE_TO_SECOND] = SECOND,
                                            [DATE_TO_MINUTE] = MINUTE,
                                            [DATE_TO_HOUR] = HOUR,
                                            [DATE_TO_DAY] = DAY};
    const date_precision precision = (date_precision)(way / 2);
    written_time t = {0};
    const size_t length = date_read_in_name(rest_of(p), precision, &t);
    if (length == 0)
        return false;
    p->at += length;
    const int found[] = {
        [YEAR] = t.date.year, [MONTH] = t.date.month, [DAY] = t.date.day,     [HOUR] = t.hour,
        [MINUTE] = t.minute,  [SECOND] = t.second,    [MICRO] = t.microsecond};
    for (date_field field = YEAR; field <= LAST_FIELD[precision]; field++)
        if (!agree(&p->date[field], found[field]))
            return false;
    if (precision == DATE_TO_DAY || way % 2 == 1)
        return true;
    return skip_one_of(p, "Z");
}

static bool read_month_name(match_position *p, bool in_full)
{
    int month = 0;
    const size_t length = date_read_month_name(rest_of(p), in_full, &month);
    if (length == 0)
        return false;
    p->at += length;
    return agree(&p->date[MONTH], month);
}

static bool read_directive(match_position *p, const pattern_token *token, size_t digits)
{
    int64_t number = read_number(p, digits, digits);
    if (token->field == YEAR && token->digits == 2 && number != UNSET)
        number = date_full_year((int)number, DEFAULT_PIVOT_YEAR);
    return agree(&p->date[token->field], number);
}

/* The total in "2of3" counts even where the pattern has its own text for it. */
static bool read_part(match_position *p, bool with_total)
{
    if (!agree(&p->values.part, read_number(p, 1, PART_DIGITS)))
        return false;
    match_position after = *p;
    skip_one_of(&after, "_- .");
    if (!skip_text(&after, (span){"of", 2}, true))
        return !with_total;
    skip_one_of(&after, "_- .");
    p->values.part_total = read_number(&after, 1, PART_DIGITS);
    if (with_total)
        p->at = after.at;
    return !with_total || p->values.part_total != UNSET;
}

static match_step take_any(match_position *p, const pattern_token *token, size_t length)
{
    if (length > (size_t)(p->end - p->at) || (length > 0 && p->at[length - 1] == '/'))
        return STEP_NONE_LEFT;
    if (token->kind == TOKEN_FILE)
        p->values.file = (span){p->at, length};
    p->at += length;
    return STEP_TAKEN;
}

static match_step outcome(bool taken)
{
    return taken ? STEP_TAKEN : STEP_TRY_NEXT;
}

/* Before a star, "north" must not take the file of "northeast". */
static bool starts_longer_part(const match_position *p, names parts, size_t length)
{
    for (size_t i = 0; i < parts.count; i++) {
        match_position after = *p;
        const span name = {parts.items[i], strlen(parts.items[i])};
        if (name.length > length && skip_text(&after, name, false))
            return true;
    }
    return false;
}

static match_step take_named_part(match_position *p, names parts, size_t way)
{
    if (way >= parts.count)
        return STEP_NONE_LEFT;
    const span name = {parts.items[way], strlen(parts.items[way])};
    p->values.part_total = (int64_t)parts.count;
    const match_position start = *p;
    return outcome(skip_text(p, name, false) && !starts_longer_part(&start, parts, name.length) &&
                   agree(&p->values.part, (int64_t)way + 1));
}

static match_step take(match_position *p, const pattern_token *token, names parts, size_t way)
{
    switch (token->kind) {
    case TOKEN_STAR:
    case TOKEN_FILE:
        return take_any(p, token, way);
    case TOKEN_DATE:
        if (way > 2 * (size_t)DATE_TO_DAY || !at_digit(p))
            return STEP_NONE_LEFT;
        return outcome(read_date(p, way));
    case TOKEN_PART:
        if (parts.count > 0)
            return take_named_part(p, parts, way);
        if (way > 1)
            return STEP_NONE_LEFT;
        return outcome(read_part(p, way == 0));
    case TOKEN_MONTH_NAME:
        if (way > 1)
            return STEP_NONE_LEFT;
        return outcome(read_month_name(p, way == 0));
    case TOKEN_NUMBER:
        if (way >= (token->unpadded ? token->digits : 1))
            return STEP_NONE_LEFT;
        return outcome(read_directive(p, token, token->digits - way));
    default:
        if (way > 0 || !skip_text(p, token->text, token->kind == TOKEN_ENDING))
            return STEP_NONE_LEFT;
        return STEP_TAKEN;
    }
}

static void note_spelling(token_kind kind, const char *start, match_position *after)
{
    const span text = {start, (size_t)(after->at - start)};
    if (kind == TOKEN_DATE)
        after->values.date_text = text;
    if (kind == TOKEN_PART)
        after->values.part_text = text;
}

static bool numeric(token_kind kind)
{
    return kind == TOKEN_DATE || kind == TOKEN_PART || kind == TOKEN_NUMBER;
}

/* A star must not take digits off a number beside it. Otherwise any long number would match, since
 * some eight of its digits make a date. */
static bool splits_number(const pattern *p, size_t token, const match_position *here, span name)
{
    if (token == 0 || token == p->token_count || here->at == name.data)
        return false;
    const token_kind before = p->tokens[token - 1].kind;
    const token_kind after = p->tokens[token].kind;
    return ((before == TOKEN_STAR && numeric(after)) || (numeric(before) && after == TOKEN_STAR)) &&
           at_digit(here) && isdigit((unsigned char)here->at[-1]);
}

static int field_or(const match_position *p, date_field field, int otherwise)
{
    return p->date[field] == UNSET ? otherwise : (int)p->date[field];
}

/* Puts the fields together. False if there is no such day or time. */
static bool settle_date(match_position *p)
{
    if (p->date[YEAR] == UNSET)
        return true;
    const int year = field_or(p, YEAR, 0);
    if (year == 0)
        return false;
    written_time t = {.date = {year, field_or(p, MONTH, 1), field_or(p, DAY, 1)},
                      .hour = field_or(p, HOUR, 0),
                      .minute = field_or(p, MINUTE, 0),
                      .second = field_or(p, SECOND, 0),
                      .microsecond = field_or(p, MICRO, 0)};
    if (p->date[DAY_OF_YEAR] != UNSET) {
        const int64_t new_year = calendar_days((calendar_date){year, 1, 1});
        t.date = calendar_date_of(new_year + p->date[DAY_OF_YEAR] - 1);
    }
    p->values.date = date_instant(&t);
    return t.date.year == year && p->values.date != NO_INSTANT;
}

/* At the end of the name: whether the tokens from `token` on need no more of it. */
static bool is_complete(const pattern *p, size_t token, bool folder, match_position *here)
{
    if (folder)
        return token < p->token_count && p->tokens[token].kind == TOKEN_SLASH;
    if (token < p->token_count)
        return false;
    return settle_date(here);
}

static bool match(const pattern *p, span name, bool folder, pattern_values *out)
{
    match_position stack[TOKEN_LIMIT + 1];
    stack[0] =
        (match_position){.at = name.data,
                         .end = name.data + name.length,
                         .values = {.date = NO_INSTANT, .part = NO_PART, .part_total = NO_PART}};
    for (size_t i = 0; i < FIELD_COUNT; i++)
        stack[0].date[i] = UNSET;
    size_t token = 0;
    for (int steps = 0; steps < STEP_LIMIT; steps++) {
        match_position *here = &stack[token];
        const bool last = token == p->token_count;
        if (here->at == here->end && is_complete(p, token, folder, here)) {
            *out = here->values;
            return true;
        }
        match_step result = STEP_NONE_LEFT;
        if (!last && !splits_number(p, token, here, name)) {
            here[1] = *here;
            here[1].way = 0;
            result = take(&here[1], &p->tokens[token], p->parts, here->way++);
        }
        if (result == STEP_TAKEN) {
            note_spelling(p->tokens[token].kind, here->at, &here[1]);
            token++;
        } else if (result == STEP_NONE_LEFT) {
            if (token == 0)
                return false;
            token--;
        }
    }
    return false;
}

bool pattern_match(const pattern *p, span name, pattern_values *out)
{
    return match(p, name, false, out);
}

bool pattern_match_folder(const pattern *p, span name)
{
    pattern_values unused;
    return match(p, name, true, &unused);
}

bool pattern_match_file(const pattern *p, const char *name, pattern_values *out)
{
    return pattern_match(p, (span){name, strlen(name)}, out) ||
           pattern_match(p, compression_stem(name), out);
}
