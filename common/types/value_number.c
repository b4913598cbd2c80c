/* Text -> sign, digits and the place of the point -> canonical text and binary. */
#include <sys/param.h>

#include "common/types/value_parts.h"

enum { MAX_DIGITS = 1000, MAX_EXPONENT = 1000, NUMERIC_NEGATIVE = 0x4000 };

static const char NOT_A_NUMBER[] = "is not a number";
static const char TOO_LONG[] = "has more than 1,000 digits, or an exponent beyond that";
static const char NEEDS_MARK[] =
    "has a comma; set decimal_mark to say whether a comma or a point starts the fraction";
static const char NEEDS_GROUPS[] =
    "has its digits in groups; set decimal_mark to the sign that would start a fraction";
static const char BAD_GROUPS[] = "has separators that do not fit decimal_mark and groups of three";

typedef struct {
    bool negative;
    bool exponent;
    int count; /* of digits, the first of which is not 0 */
    int scale; /* the value is the digits divided by ten to this power */
    char digits[MAX_DIGITS + 1];
} number;

/* How many digits it read. Past the limit `count` stays one above it. */
static ptrdiff_t read_digits(cursor *c, number *n)
{
    const char *start = c->at;
    for (; cursor_at_digit(c); c->at++)
        if ((n->count > 0 || *c->at != '0') && n->count <= MAX_DIGITS)
            n->digits[n->count++] = *c->at;
    return c->at - start;
}

/* The thousands separator that stands next, before a digit, or NULL. */
static const char *separator_at(const cursor *c, char mark)
{
    static const char *const SEPARATORS[] = {
        ",", ".", " ", "'", "\u00A0", "\u202F", "\u2009", "\u2019",
    };
    if (!mark || c->at == c->end || *c->at == mark)
        return NULL;
    for (size_t i = 0; i < COUNT_OF(SEPARATORS); i++) {
        const size_t length = strlen(SEPARATORS[i]);
        if ((size_t)(c->end - c->at) > length && memcmp(c->at, SEPARATORS[i], length) == 0 &&
            cursor_at_digit(&(cursor){c->at + length, c->end}))
            return SEPARATORS[i];
    }
    return NULL;
}

/* Reads the groups that follow a first one of `leading` digits. */
static bool read_groups(cursor *c, char mark, ptrdiff_t leading, number *n)
{
    const char *first = separator_at(c, mark);
    if (first && (leading < 1 || leading > 3 || n->count < leading))
        return false;
    for (const char *next = first; next; next = separator_at(c, mark)) {
        c->at += strlen(next);
        if (next != first || read_digits(c, n) != 3)
            return false;
    }
    return true;
}

static const char *read_exponent(cursor *c, number *n)
{
    if (!cursor_take(c, 'e') && !cursor_take(c, 'E'))
        return NULL;
    n->exponent = true;
    const bool negative = !cursor_take(c, '+') && cursor_take(c, '-');
    if (!cursor_at_digit(c))
        return NOT_A_NUMBER;
    int exponent = 0;
    for (; cursor_at_digit(c) && exponent <= MAX_EXPONENT; c->at++)
        exponent = exponent * 10 + (*c->at - '0');
    n->scale += negative ? exponent : -exponent;
    return exponent > MAX_EXPONENT ? TOO_LONG : NULL;
}

/* Whether it is a minus: in front, behind as SAP has it, or an accountant's brackets. */
static bool take_sign(cursor *c)
{
    static const char MINUS[] = "\u2212";
    const size_t length = sizeof MINUS - 1;
    if ((size_t)(c->end - c->at) > length && memcmp(c->at, MINUS, length) == 0) {
        c->at += length;
        return true;
    }
    if (*c->at == '-' || *c->at == '+')
        return *c->at++ == '-';
    const char last = c->end[-1];
    if (last == '-' || last == '+' || (last == ')' && cursor_take(c, '(')))
        return *--c->end != '+';
    return false;
}

static const char *read_number(char mark, span text, number *n)
{
    cursor c = {text.data, text.data + text.length};
    n->count = 0;
    n->exponent = false;
    n->negative = take_sign(&c);
    const ptrdiff_t leading = read_digits(&c, n);
    if (!read_groups(&c, mark, leading, n))
        return BAD_GROUPS;
    (void)cursor_take(&c, mark == ',' ? ',' : '.');
    const ptrdiff_t fraction = read_digits(&c, n);
    if (n->count > MAX_DIGITS || fraction > MAX_DIGITS)
        return TOO_LONG;
    n->scale = (int)fraction;
    const char *fault = read_exponent(&c, n);
    if (fault)
        return fault;
    if (c.at < c.end && (*c.at == ',' || (mark && *c.at == '.')))
        return mark ? BAD_GROUPS : NEEDS_MARK;
    n->negative &= n->count > 0;
    return c.at == c.end && leading + fraction > 0 ? NULL : NOT_A_NUMBER;
}

/* Says so if it takes a decimal_mark to read the text. */
static const char *read_or_explain(char mark, span text, number *n)
{
    const char *fault = read_number(mark, text, n);
    if (mark || (fault != NOT_A_NUMBER && fault != NEEDS_MARK))
        return fault;
    if (read_number('.', text, n) && read_number(',', text, n))
        return NOT_A_NUMBER;
    return memchr(text.data, ',', text.length) ? NEEDS_MARK : NEEDS_GROUPS;
}

/* The digit that counts ten to the given power. */
static int digit_of(const number *n, int power)
{
    const int index = n->count - 1 - n->scale - power;
    return index >= 0 && index < n->count ? n->digits[index] - '0' : 0;
}

/* The powers of ten of the first and the last digit that is not 0. Both are 0 for zero. */
static int highest_power(const number *n)
{
    return n->count > 0 ? n->count - 1 - n->scale : 0;
}

static int lowest_power(const number *n)
{
    int last = n->count - 1;
    while (last > 0 && n->digits[last] == '0')
        last--;
    return highest_power(n) - MAX(last, 0);
}

const char *value_parse_integer(char mark, span text, buffer *canonical, buffer *binary)
{
    number n;
    const char *fault = read_or_explain(mark, text, &n);
    if (fault)
        return fault == NOT_A_NUMBER ? "is not an integer" : fault;
    if (!mark && n.scale == 3 && !n.exponent)
        return "has a point; set decimal_mark to say whether it starts a fraction or groups digits";
    if (n.exponent || lowest_power(&n) < 0)
        return "is not an integer; declare the column as decimal";
    n.count = MAX(n.count - n.scale, 0);
    uint64_t magnitude = 0;
    for (int i = 0; i < n.count && i < 19; i++)
        magnitude = magnitude * 10 + (uint64_t)(n.digits[i] - '0');
    if (n.count > 19 || magnitude > (uint64_t)INT64_MAX + n.negative)
        return "is too large for an integer; declare the column as decimal";
    buffer_add(canonical, n.negative ? "-" : "0", n.negative || n.count == 0);
    buffer_add(canonical, n.digits, (size_t)n.count);
    value_put(binary, (int64_t)(n.negative ? 0 - magnitude : magnitude), sizeof(int64_t));
    return NULL;
}

static void put_decimal_text(const number *n, int high, int low, buffer *canonical)
{
    high = MAX(high, 0);
    low = MIN(low, 0);
    char *const start = buffer_reserve(canonical, (size_t)(high - low) + sizeof "-0.");
    char *out = start;
    if (n->negative)
        *out++ = '-';
    for (int power = high; power >= low; power--) {
        if (power == -1)
            *out++ = '.';
        *out++ = (char)('0' + digit_of(n, power));
    }
    canonical->length += (size_t)(out - start);
}

/* A numeric is the count of its base-10000 digits, the weight of the first, its sign, the decimals
 * to show, and the digits. */
static void put_numeric(const number *n, int high, int low, buffer *binary)
{
    const int first = (int)calendar_divide(high, 4);
    const int count = n->count > 0 ? first - (int)calendar_divide(low, 4) + 1 : 0;
    value_put(binary, count, 2);
    value_put(binary, first, 2);
    value_put(binary, n->negative ? NUMERIC_NEGATIVE : 0, 2);
    value_put(binary, MAX(n->scale, 0), 2);
    for (int weight = first; weight > first - count; weight--) {
        int group = 0;
        for (int power = 4 * weight + 3; power >= 4 * weight; power--)
            group = group * 10 + digit_of(n, power);
        value_put(binary, group, 2);
    }
}

const char *value_parse_decimal(char mark, span text, buffer *canonical, buffer *binary)
{
    number n;
    const char *fault = read_or_explain(mark, text, &n);
    if (fault)
        return fault == NOT_A_NUMBER ? "is not a decimal number" : fault;
    const int high = highest_power(&n);
    const int low = lowest_power(&n);
    put_decimal_text(&n, high, low, canonical);
    put_numeric(&n, high, low, binary);
    return NULL;
}
