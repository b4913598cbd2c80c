/* Each token in turn tries the ways in which it could go on, and the match backs up when one has
 * none left. What a token reads of the date or the part must agree with what earlier ones have. */
#include "stage/inbox/pattern_token.h"

#include <ctype.h>
#include <strings.h>
#include <time.h>

enum { STEP_LIMIT = 100000, PART_DIGITS = 18, UNSET = -1 };

/* How a plain {date} is tried: longest first. */
typedef enum { TO_FRACTION, TO_SECOND, TO_MINUTE, TO_HOUR, TO_DAY } date_extent;

typedef enum { STEP_TAKEN, STEP_TRY_NEXT, STEP_NONE_LEFT } step;

typedef struct {
    const char *at;
    const char *end;
    int64_t date[FIELD_COUNT];
    pattern_values values;
    size_t way; /* the next one to try for the token that starts here */
} position;

static bool at_digit(const position *p)
{
    return p->at < p->end && isdigit((unsigned char)*p->at);
}

static bool skip_one_of(position *p, const char *letters)
{
    const bool there = p->at < p->end && *p->at && strchr(letters, *p->at);
    p->at += there;
    return there;
}

static bool skip_text(position *p, span text, bool any_case)
{
    if ((size_t)(p->end - p->at) < text.length ||
        (any_case ? strncasecmp : strncmp)(p->at, text.data, text.length) != 0)
        return false;
    p->at += text.length;
    return true;
}

/* UNSET if there are fewer digits than `least`. */
static int64_t read_number(position *p, size_t least, size_t most)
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

static bool read_field(position *p, date_field field, size_t digits)
{
    return agree(&p->date[field], read_number(p, digits, digits));
}

static bool read_fraction(position *p)
{
    skip_one_of(p, ".");
    const char *first = p->at;
    int64_t micro = read_number(p, 1, 9);
    for (ptrdiff_t digits = p->at - first; micro > 0 && digits != 6; digits += digits < 6 ? 1 : -1)
        micro = digits < 6 ? micro * 10 : micro / 10;
    return (first[-1] == '.' || (p->at - first) % 3 == 0) && agree(&p->date[MICRO], micro);
}

static bool read_time(position *p, date_extent extent)
{
    const bool marked = skip_one_of(p, "Tt");
    if (!marked)
        skip_one_of(p, "_- .");
    /* Without the T, two digits alone are more likely a counter than an hour. */
    if ((extent == TO_HOUR && !marked) || !read_field(p, HOUR, 2))
        return false;
    for (date_field field = MINUTE; field <= SECOND; field++) {
        if (extent > (field == MINUTE ? TO_MINUTE : TO_SECOND))
            return true;
        skip_one_of(p, ":-_.");
        if (!read_field(p, field, 2))
            return false;
    }
    return extent != TO_FRACTION || read_fraction(p);
}

/* Even ways take a Z after the time. */
static bool read_date(position *p, size_t way)
{
    const date_extent extent = (date_extent)(way / 2);
    if (!read_field(p, YEAR, 4))
        return false;
    const bool dashes = skip_one_of(p, "-");
    if (!read_field(p, MONTH, 2) || (dashes && !skip_one_of(p, "-")) || !read_field(p, DAY, 2))
        return false;
    return extent == TO_DAY || (read_time(p, extent) && (way % 2 == 1 || skip_one_of(p, "Z")));
}

static bool read_month_name(position *p, bool whole)
{
    static const char *const MONTHS[] = {"january",   "february", "march",    "april",
                                         "may",       "june",     "july",     "august",
                                         "september", "october",  "november", "december"};
    for (size_t i = 0; i < COUNT_OF(MONTHS); i++)
        if (skip_text(p, (span){MONTHS[i], whole ? strlen(MONTHS[i]) : 3}, true))
            return agree(&p->date[MONTH], (int64_t)i + 1);
    return false;
}

static bool read_directive(position *p, const pattern_token *token, size_t digits)
{
    int64_t number = read_number(p, digits, digits);
    if (token->field == YEAR && token->digits == 2 && number != UNSET)
        number += number < 69 ? 2000 : 1900;
    return agree(&p->date[token->field], number);
}

/* The total in "2of3" counts even where the pattern has its own text for it. */
static bool read_part(position *p, bool with_total)
{
    if (!agree(&p->values.part, read_number(p, 1, PART_DIGITS)))
        return false;
    position after = *p;
    skip_one_of(&after, "_- .");
    if (!skip_text(&after, (span){"of", 2}, true))
        return !with_total;
    skip_one_of(&after, "_- .");
    p->values.part_total = read_number(&after, 1, PART_DIGITS);
    if (with_total)
        p->at = after.at;
    return !with_total || p->values.part_total != UNSET;
}

static step take_any(position *p, const pattern_token *token, size_t length)
{
    if (length > (size_t)(p->end - p->at) || (length > 0 && p->at[length - 1] == '/'))
        return STEP_NONE_LEFT;
    if (token->kind == TOKEN_FILE)
        p->values.file = (span){p->at, length};
    p->at += length;
    return STEP_TAKEN;
}

static step outcome(bool taken)
{
    return taken ? STEP_TAKEN : STEP_TRY_NEXT;
}

/* Before a star, "north" must not take the file of "northeast". */
static bool starts_longer_part(const position *p, names parts, size_t length)
{
    for (size_t i = 0; i < parts.count; i++) {
        position after = *p;
        const span name = {parts.items[i], strlen(parts.items[i])};
        if (name.length > length && skip_text(&after, name, false))
            return true;
    }
    return false;
}

static step take_named_part(position *p, names parts, size_t way)
{
    if (way >= parts.count)
        return STEP_NONE_LEFT;
    const span name = {parts.items[way], strlen(parts.items[way])};
    p->values.part_total = (int64_t)parts.count;
    const position start = *p;
    return outcome(skip_text(p, name, false) && !starts_longer_part(&start, parts, name.length) &&
                   agree(&p->values.part, (int64_t)way + 1));
}

static step take(position *p, const pattern_token *token, names parts, size_t way)
{
    switch (token->kind) {
    case TOKEN_STAR:
    case TOKEN_FILE:
        return take_any(p, token, way);
    case TOKEN_DATE:
        return way > 2 * (size_t)TO_DAY || !at_digit(p) ? STEP_NONE_LEFT
                                                        : outcome(read_date(p, way));
    case TOKEN_PART:
        if (parts.count > 0)
            return take_named_part(p, parts, way);
        return way > 1 ? STEP_NONE_LEFT : outcome(read_part(p, way == 0));
    case TOKEN_MONTH_NAME:
        return way > 1 ? STEP_NONE_LEFT : outcome(read_month_name(p, way == 0));
    case TOKEN_NUMBER:
        return way >= (token->unpadded ? token->digits : 1)
                   ? STEP_NONE_LEFT
                   : outcome(read_directive(p, token, token->digits - way));
    default:
        return way == 0 && skip_text(p, token->text, token->kind == TOKEN_ENDING) ? STEP_TAKEN
                                                                                  : STEP_NONE_LEFT;
    }
}

static void note_spelling(token_kind kind, const char *start, position *after)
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

/* A star takes no digits off a number beside it, or one long number would hold many dates. */
static bool cuts_number(const pattern *p, size_t token, const position *here, span name)
{
    if (token == 0 || token == p->token_count || here->at == name.data)
        return false;
    const token_kind before = p->tokens[token - 1].kind;
    const token_kind after = p->tokens[token].kind;
    return ((before == TOKEN_STAR && numeric(after)) || (numeric(before) && after == TOKEN_STAR)) &&
           at_digit(here) && isdigit((unsigned char)here->at[-1]);
}

static int field_or(const position *p, date_field field, int otherwise)
{
    return p->date[field] == UNSET ? otherwise : (int)p->date[field];
}

/* False if there is no such day or time: timegm would carry 30 February over into March. */
static bool settle_date(position *p)
{
    if (p->date[YEAR] == UNSET)
        return true;
    const bool ordinal = p->date[DAY_OF_YEAR] != UNSET;
    const struct tm given = {.tm_year = field_or(p, YEAR, 0) - 1900,
                             .tm_mon = ordinal ? 0 : field_or(p, MONTH, 1) - 1,
                             .tm_mday = field_or(p, ordinal ? DAY_OF_YEAR : DAY, 1),
                             .tm_hour = field_or(p, HOUR, 0),
                             .tm_min = field_or(p, MINUTE, 0),
                             .tm_sec = field_or(p, SECOND, 0)};
    struct tm t = given;
    p->values.date = timegm(&t) * MICROSECONDS + field_or(p, MICRO, 0);
    return p->date[YEAR] > 0 && t.tm_year == given.tm_year && t.tm_hour == given.tm_hour &&
           t.tm_min == given.tm_min &&
           (ordinal || (t.tm_mon == given.tm_mon && t.tm_mday == given.tm_mday));
}

static bool match(const pattern *p, span name, bool folder, pattern_values *out)
{
    position stack[TOKEN_LIMIT + 1];
    stack[0] = (position){.at = name.data,
                          .end = name.data + name.length,
                          .values = {.date = NO_INSTANT, .part = NO_PART, .part_total = NO_PART}};
    for (size_t i = 0; i < FIELD_COUNT; i++)
        stack[0].date[i] = UNSET;
    size_t token = 0;
    for (int steps = 0; steps < STEP_LIMIT; steps++) {
        position *here = &stack[token];
        const bool last = token == p->token_count;
        if (here->at == here->end &&
            (folder ? !last && p->tokens[token].kind == TOKEN_SLASH : last && settle_date(here))) {
            *out = here->values;
            return true;
        }
        step result = STEP_NONE_LEFT;
        if (!last && !cuts_number(p, token, here, name)) {
            here[1] = *here;
            here[1].way = 0;
            result = take(&here[1], &p->tokens[token], p->parts, here->way++);
        }
        if (result == STEP_TAKEN)
            note_spelling(p->tokens[token].kind, here->at, &here[1]);
        token += result == STEP_TAKEN;
        if (result == STEP_NONE_LEFT && token-- == 0)
            break;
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
