#include "stage/xlsx/number_format.h"

#include <ctype.h>
#include <strings.h>

#include "common/base/memory.h"

/* From 27 to 36 and from 50 to 58 they are East Asian, and from 71 on Thai. A few of those are a
 * date in one language and a time in another; cell_text.c tells them apart by the value. */
static const struct {
    uint32_t first;
    uint32_t last;
    number_format shows;
} BUILT_IN[] = {
    {14, 17, SHOWS_DATE}, {18, 21, SHOWS_TIME},     {22, 22, SHOWS_DATE_AND_TIME},
    {27, 31, SHOWS_DATE}, {32, 33, SHOWS_TIME},     {34, 36, SHOWS_DATE},
    {45, 45, SHOWS_TIME}, {46, 46, SHOWS_DURATION}, {47, 47, SHOWS_TIME},
    {50, 58, SHOWS_DATE}, {71, 74, SHOWS_DATE},     {75, 76, SHOWS_TIME},
    {78, 78, SHOWS_TIME}, {79, 79, SHOWS_DURATION}, {77, 77, SHOWS_DATE_AND_TIME},
    {80, 80, SHOWS_TIME}, {81, 81, SHOWS_DATE},
};

number_format number_format_built_in(uint32_t id)
{
    for (size_t i = 0; i < COUNT_OF(BUILT_IN); i++)
        if (id >= BUILT_IN[i].first && id <= BUILT_IN[i].last)
            return BUILT_IN[i].shows;
    return SHOWS_NUMBER;
}

/* The kinds of placeholder that a code has. */
typedef struct {
    bool date;
    bool time;
    bool month_or_minute;
    bool elapsed;
    bool digits;
} placeholders;

static const char *after(const char *at, char closing)
{
    const char *end = strchrnul(at, closing);
    return *end ? end + 1 : end;
}

static bool starts_with(const char *at, const char *word)
{
    return strncasecmp(at, word, strlen(word)) == 0;
}

/* Reads a run of one letter, or any other character, and gives what follows. */
static const char *read_placeholder(const char *at, placeholders *p)
{
    const int letter = tolower((unsigned char)*at);
    size_t run = 1;
    while (isalpha(letter) && tolower((unsigned char)at[run]) == letter)
        run++;
    p->date |= strchr("yde", letter) || (run >= 3 && strchr("ma", letter));
    p->time |= letter == 'h' || letter == 's';
    p->month_or_minute |= letter == 'm';
    p->digits |= strchr("0#?@", letter) != NULL;
    return at + run;
}

static const char *read_token(const char *at, placeholders *p)
{
    if (*at == '"')
        return after(at + 1, '"');
    /* A literal character, a gap of its width, or a fill with it. */
    if (strchr("\\_*", *at))
        return at + (at[1] ? 2 : 1);
    /* A colour, a locale, a condition, or elapsed time. */
    if (*at == '[') {
        const size_t units = strspn(at + 1, "hHmMsS");
        p->elapsed |= units > 0 && at[1 + units] == ']';
        return after(at, ']');
    }
    if (starts_with(at, "General")) {
        p->digits = true;
        return at + strlen("General");
    }
    if (starts_with(at, "AM/PM")) {
        p->time = true;
        return at + strlen("AM/PM");
    }
    /* Fractions of a second. */
    if ((*at == '.' || *at == ',') && (p->time || p->elapsed))
        return at + 1 + strspn(at + 1, "0");
    return read_placeholder(at, p);
}

number_format number_format_of_code(const char *code)
{
    placeholders p = {0};
    /* The later sections are for negative numbers, zero and text. */
    while (*code && *code != ';')
        code = read_token(code, &p);
    /* Beside digits, letters are a unit that lacks its quotes, or an exponent. */
    if (p.digits)
        return SHOWS_NUMBER;
    if (p.elapsed)
        return SHOWS_DURATION;
    if (p.time)
        return p.date ? SHOWS_DATE_AND_TIME : SHOWS_TIME;
    return p.date || p.month_or_minute ? SHOWS_DATE : SHOWS_NUMBER;
}
