/* A date format as users write it -> the few strptime directives that value_spelling.c reads. */
#include <ctype.h>
#include <strings.h>

#include "common/types/value_parts.h"

typedef struct {
    const char *written;
    const char *meaning;
} token;

static const char DIRECTIVES[] = "YymdjHIMSfbapzs%";

static const token SYNONYMS[] = {
    {"F", "%Y-%m-%d"}, {"T", "%H:%M:%S"}, {"R", "%H:%M"}, {"D", "%m/%d/%y"},
    {"e", "%d"},       {"k", "%H"},       {"l", "%I"},    {"B", "%b"},
    {"h", "%b"},       {"A", "%a"},       {"P", "%p"},    {"Z", "%z"},
};

/* MM is the minute after an hour, and SSS the fraction. */
static const token PICTURES[] = {
    {"YYYY", "%Y"}, {"YY", "%y"},     {"MONTH", "%b"}, {"MMMM", "%b"}, {"MMM", "%b"},
    {"MON", "%b"},  {"MM", "%m"},     {"MI", "%M"},    {"M", "%m"},    {"DDD", "%j"},
    {"DD", "%d"},   {"D", "%d"},      {"HH24", "%H"},  {"HH12", "%I"}, {"HH", "%H"},
    {"H", "%H"},    {"SSSSSS", "%f"}, {"SSS", "%f"},   {"SS", "%S"},   {"FFFFFF", "%f"},
    {"FFF", "%f"},  {"FF", "%f"},     {"US", "%f"},    {"AM", "%p"},   {"PM", "%p"},
    {"TT", "%p"},   {"A", "%p"},      {"T", "T"},      {"'T'", "T"},   {"\"T\"", "T"},
    {"TZ", "%z"},   {"XXX", "%z"},    {"Z", "%z"},
};

static bool from_directives(const char *text, buffer *out)
{
    for (const char *p = text; *p; p++) {
        /* Spelled out at the end, these still say that the time is not a local one. */
        if (strcmp(p, "Z") == 0 || strcmp(p, "UTC") == 0 || strcmp(p, "GMT") == 0) {
            buffer_add_text(out, "%z");
            break;
        }
        if (*p != '%') {
            buffer_add(out, p, 1);
            continue;
        }
        p += 1 + strspn(p + 1, "-:");
        const size_t before = out->length;
        if (*p && strchr(DIRECTIVES, *p))
            buffer_printf(out, "%%%c", *p);
        for (size_t i = 0; i < COUNT_OF(SYNONYMS); i++)
            if (*SYNONYMS[i].written == *p)
                buffer_add_text(out, SYNONYMS[i].meaning);
        if (out->length == before)
            return false;
    }
    return true;
}

static const token *longest_picture(const char *text)
{
    const token *longest = NULL;
    for (const token *t = PICTURES; t < PICTURES + COUNT_OF(PICTURES); t++)
        if (strncasecmp(text, t->written, strlen(t->written)) == 0 &&
            (!longest || strlen(t->written) > strlen(longest->written)))
            longest = t;
    return longest;
}

static bool from_picture(const char *text, buffer *out)
{
    bool after_hour = false;
    for (const char *p = text; *p;) {
        const token *t = longest_picture(p);
        if (!t && isalnum((unsigned char)*p))
            return false;
        if (!t) {
            buffer_add(out, p++, 1);
            continue;
        }
        buffer_add_text(out, after_hour && strcmp(t->meaning, "%m") == 0 ? "%M" : t->meaning);
        after_hour = *t->written == 'H';
        p += strlen(t->written);
    }
    return true;
}

/* How many directives of the pattern are among `letters`. */
static int count_of(const char *pattern, const char *letters)
{
    int count = 0;
    for (const char *p = pattern; (p = strchr(p, '%')); p += 2)
        count += strchr(letters, p[1]) != NULL;
    return count;
}

static const char *check_fields(const char *pattern)
{
    static const char *const FIELDS[] = {"Yys", "mbjs", "djs", "HIs", "Ms", "Ss", "f", "zs"};
    for (size_t i = 0; i < COUNT_OF(FIELDS); i++)
        if (count_of(pattern, FIELDS[i]) > 1)
            return "has a field twice; the month is %m and the minute %M";
    if (strstr(pattern, "%s%f"))
        return "cannot tell the seconds from their fraction; write epoch_ms or epoch_us";
    if (count_of(pattern, FIELDS[0]) == 0 || count_of(pattern, FIELDS[1]) == 0)
        return "needs a year and a month, as in %d/%m/%Y";
    if (count_of(pattern, "MSp") > 0 && count_of(pattern, "HI") == 0)
        return "needs an hour, as in %H:%M:%S";
    if (count_of(pattern, "I") > count_of(pattern, "p"))
        return "needs %p for AM or PM beside %I";
    return NULL;
}

static const char *one_pattern(arena *a, char *text, const char **pattern)
{
    if (strncasecmp(text, "epoch", strlen("epoch")) == 0) {
        for (char *at = text; *at; at++)
            *at = (char)tolower((unsigned char)*at);
        *pattern = text;
        return date_epoch_units(text) > 0 ? NULL : "is none of epoch, epoch_ms and epoch_us";
    }
    buffer out = {0};
    const bool known = strchr(text, '%') ? from_directives(text, &out) : from_picture(text, &out);
    *pattern = buffer_finish(&out, a);
    if (!known)
        return "has an unknown field; use %Y %y %m %b %d %j %a %H %I %p %M %S %f %z or %s";
    return check_fields(*pattern);
}

const char *value_time_pattern(arena *a, const char *text, value_format *format)
{
    static const char OR[] = " or ";
    names alternatives = {0};
    for (const char *next = NULL; text; text = next) {
        const char *end = strcasestr(text, OR);
        next = end ? end + strlen(OR) + strspn(end + strlen(OR), " ") : NULL;
        size_t length = end ? (size_t)(end - text) : strlen(text);
        while (end && length > 0 && text[length - 1] == ' ')
            length--;
        const char *pattern = NULL;
        const char *fault = one_pattern(a, arena_copy_bytes(a, text, length), &pattern);
        if (fault)
            return fault;
        names_add(a, &alternatives, pattern);
    }
    format->alternatives = alternatives;
    format->pattern = names_join(a, alternatives, OR);
    return NULL;
}
