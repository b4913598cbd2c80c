#include "cli/init/format/cell.h"

#include <ctype.h>
#include <strings.h>

#include "common/model/identifier.h"
#include "stage/csv/fields.h"

static const char DIGITS[] = "0123456789";

enum { LONGEST_ABBREVIATION = 4, LABEL_WORDS = 4 };

static bool is_among(span text, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strlen(words[i]) == text.length && strncasecmp(words[i], text.data, text.length) == 0)
            return true;
    return false;
}

bool cell_means_missing(span text)
{
    static const char *const WORDS[] = {"na",  "n/a",  "n.a.", "#n/a",   "nan", "null",
                                        "\\n", "none", "nil",  "-",      "--",  ".",
                                        "..",  "...",  "?",    "missing"};
    return is_among(text, WORDS, COUNT_OF(WORDS));
}

static bool is_month(span word)
{
    static const char *const MONTHS[] = {"january",   "february", "march",    "april",
                                         "may",       "june",     "july",     "august",
                                         "september", "october",  "november", "december"};
    for (size_t i = 0; word.length >= 3 && i < COUNT_OF(MONTHS); i++)
        if (strncasecmp(MONTHS[i], word.data, word.length) == 0)
            return true;
    return false;
}

static size_t currency_length(const char *at)
{
    static const char *const SIGNS[] = {"£", "€", "¥", "\u00a0"};
    for (size_t i = 0; i < COUNT_OF(SIGNS); i++)
        if (strncmp(at, SIGNS[i], strlen(SIGNS[i])) == 0)
            return strlen(SIGNS[i]);
    return 0;
}

static bool is_year(const char *digits, size_t length)
{
    return length == 4 && (strncmp(digits, "19", 2) == 0 || strncmp(digits, "20", 2) == 0);
}

/* Digits and signs, and only such letters as numbers, dates and times have. */
static cell_kind numeric_kind(const char *text)
{
    static const char *const AFTER_DIGITS[] = {"e", "t", "z", "q", "am", "pm", "utc"};
    const char *point = strchr(text, '.');
    const bool fraction = point && point == strrchr(text, '.');
    bool digits = false;
    bool period = false;
    for (const char *at = text; *at;) {
        size_t length = 0;
        while (isalpha((unsigned char)at[length]))
            length++;
        if (length > 0) {
            const span word = {at, length};
            period |= is_month(word);
            if (!is_month(word) &&
                !(digits && is_among(word, AFTER_DIGITS, COUNT_OF(AFTER_DIGITS))))
                return CELL_TEXT;
        } else if (isdigit((unsigned char)*at)) {
            length = strspn(at, DIGITS);
            period |= is_year(at, length) && !fraction;
            digits = true;
        } else {
            length = strchr(" +-.,:/%$()<=>'", *at) ? 1 : currency_length(at);
            if (length == 0)
                return CELL_TEXT;
        }
        at += length;
    }
    if (!digits)
        return CELL_TEXT;
    return period ? CELL_PERIOD : CELL_NUMBER;
}

static uint64_t shape_of(const char *text)
{
    if (strstr(text, "://"))
        return ':';
    if (strchr(text, '@'))
        return '@';
    const size_t capitals = strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    if (!text[capitals] && capitals <= LONGEST_ABBREVIATION)
        return capitals;
    if (!strpbrk(text, DIGITS))
        return 0;
    uint64_t shape = 0;
    int before = 0;
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        int sort = isdigit(*c) ? '9' : *c;
        if (isalpha(*c) || *c >= 0x80)
            sort = 'a';
        if (sort != before)
            shape = shape * 131 + (uint64_t)sort;
        before = sort;
    }
    return shape;
}

cell cell_read(arena *a, span text)
{
    text = trim_spaces(text);
    if (text.length == 0)
        return (cell){.text = ""};
    cell c = {.text = arena_copy_bytes(a, text.data, text.length)};
    c.kind = cell_means_missing(text) ? CELL_MISSING : numeric_kind(c.text);
    c.shape = c.kind == CELL_TEXT ? shape_of(c.text) : 0;
    return c;
}

bool cell_is_numeric(const cell *c)
{
    return c->kind == CELL_NUMBER || c->kind == CELL_PERIOD;
}

bool cell_is_label(arena *a, const cell *c)
{
    static const char *const WORDS[] = {
        "id",          "key",   "code",      "nr",     "number",  "name",   "title",
        "description", "type",  "date",      "status", "country", "region", "address",
        "category",    "email", "amount",    "value",  "year",    "month",  "comment",
        "label",       "url",   "reference", "unit",   "units"};
    if (cell_count_words(c->text) > LABEL_WORDS)
        return false;
    const char *name = identifier_normalise(a, (span){c->text, strlen(c->text)});
    const char *of = strstr(name, "_of_");
    const char *end = of ? of : name + strlen(name);
    const char *underscore = memrchr(name, '_', (size_t)(end - name));
    const char *word = underscore ? underscore + 1 : name;
    return is_among((span){word, (size_t)(end - word)}, WORDS, COUNT_OF(WORDS));
}

static size_t count_leading_letters(const char *text)
{
    size_t length = 0;
    while (isalpha((unsigned char)text[length]) || (unsigned char)text[length] >= 0x80)
        length++;
    return length;
}

bool cell_starts_alike(const cell *x, const cell *y)
{
    const size_t length = count_leading_letters(x->text);
    return length > 0 && length == count_leading_letters(y->text) &&
           memcmp(x->text, y->text, length) == 0;
}

bool cell_is_one_word(const cell *c)
{
    return !c->text[count_leading_letters(c->text)];
}

size_t cell_count_words(const char *text)
{
    size_t words = 0;
    for (const char *c = text; *c; c++)
        words += *c != ' ' && (c == text || c[-1] == ' ');
    return words;
}
