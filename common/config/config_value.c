/* The values of settings: lists, keywords, numbers with units, and characters. */
#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "common/config/config.h"
#include "common/config/environment.h"
#include "common/model/identifier.h"

/* PostgreSQL's limit on the columns of a table. */
enum { MAX_ITEMS = 1600 };

typedef struct {
    const char *words; /* each with a space before and behind */
    double amount;
} unit;

static const unit BYTE_UNITS[] = {
    {" b ", 1},
    {" k kb kib ", 1024},
    {"  m mb mib ", 1024 * 1024},
    {" g gb gib ", 1024.0 * 1024 * 1024},
    {" t tb tib ", 1024.0 * 1024 * 1024 * 1024},
};

static const unit TIME_UNITS[] = {
    {" s sec secs second seconds ", 1},     {" m min mins minute minutes ", 60},
    {" h hr hrs hour hours hourly ", 3600}, {" d day days daily ", 86400},
    {" w week weeks weekly ", 7 * 86400},   {" month months monthly ", 31 * 86400},
    {" y year years yearly ", 366 * 86400},
};

static const unit CHARACTERS[] = {
    {" none no ", 0},    {" tab \\t ", '\t'},         {" space ", ' '},
    {" comma ", ','},    {" point dot period ", '.'}, {" semicolon ", ';'},
    {" pipe bar ", '|'}, {" backslash \\\\ ", '\\'},
};

/* Negative if no unit has the word. */
static double amount_of(arena *a, const char *word, const unit *units, size_t count)
{
    const char *padded = arena_printf(a, " %s ", word);
    for (size_t i = 0; i < count && !strchr(word, ' '); i++)
        if (strcasestr(units[i].words, padded))
            return units[i].amount;
    return -1;
}

/* Reads digits with an optional fraction, and the blanks after them. Negative if there are none. */
static double leading_number(arena *a, const char **at)
{
    const char *digits = arena_copy_bytes(a, *at, strspn(*at, "0123456789."));
    char *end = NULL;
    const double number = strtod(digits, &end);
    *at += end - digits;
    *at += strspn(*at, " \t");
    return end > digits ? number : -1;
}

static void bad_value(config *c, const setting *s, const char *text, const char *expected)
{
    config_fail(c, s->line, "\"%s%s\" cannot be \"%s\"", s->key, s->subject, text);
    config_hint(c, "Write %s.", expected);
}

const char *config_unquote(arena *a, span text)
{
    const char *start = text.data;
    const char *end = start + text.length;
    while (start < end && isspace((unsigned char)*start))
        start++;
    while (start < end && isspace((unsigned char)end[-1]))
        end--;
    const size_t length = (size_t)(end - start);
    const bool quoted = length >= 2 && (*start == '"' || *start == '\'') &&
                        memchr(start + 1, *start, length - 1) == end - 1;
    return environment_unmask(a, quoted ? (span){start + 1, length - 2} : (span){start, length});
}

const char *config_text(config *c, const setting *s)
{
    return s ? config_unquote(c->a, (span){s->value, strlen(s->value)}) : NULL;
}

/* Where the quotes end that open at `at`. As in SQL, two single quotes inside them are one. */
static const char *find_closing_quote(const char *at)
{
    const char *close = strchr(at + 1, *at);
    while (*at == '\'' && close && close[1] == '\'')
        close = strchr(close + 2, '\'');
    return close;
}

const char *config_constant(arena *a, const char *item)
{
    const char *close = *item == '\'' ? find_closing_quote(item) : NULL;
    if (!close || close[1 + strspn(close + 1, " \t\n")])
        return NULL;
    buffer value = {0};
    for (const char *at = item + 1; at < close; at += *at == '\'' ? 2 : 1)
        buffer_add(&value, at, 1);
    const char *masked = buffer_finish(&value, a);
    return environment_unmask(a, (span){masked, strlen(masked)});
}

names config_written_items(config *c, const setting *s, const char *list)
{
    names items = {0};
    for (const char *at = list; *at && config_ok(c); at += *at == ',') {
        at += strspn(at, " \t\n");
        const char *close = *at == '"' || *at == '\'' ? find_closing_quote(at) : NULL;
        const char *end = strchrnul(close ? close : at, ',');
        if (*at == ',')
            config_fail(c, s->line, "\"%s%s\" has an empty item", s->key, s->subject);
        else if (items.count == MAX_ITEMS)
            config_fail(c, s->line, "\"%s%s\" has over %d items", s->key, s->subject, MAX_ITEMS);
        else if (*at)
            names_add(c->a, &items, arena_copy_bytes(c->a, at, (size_t)(end - at)));
        at = end;
    }
    if (items.count == 0)
        config_fail(c, s->line, "\"%s%s\" lists nothing", s->key, s->subject);
    if (items.count == 1 && strstr(items.items[0], ", ") && strstr(s->written, ", ")) {
        config_fail(c, s->line, "\"%s%s\" has its whole list in quotes", s->key, s->subject);
        config_hint(c, "Leave out the quotes or, if it is one column's name, the comma.");
    }
    return config_ok(c) ? items : (names){0};
}

names config_items(config *c, const setting *s, const char *list)
{
    const names items = config_written_items(c, s, list);
    for (size_t i = 0; i < items.count; i++)
        items.items[i] = config_unquote(c->a, (span){items.items[i], strlen(items.items[i])});
    return items;
}

names config_names(config *c, const setting *s)
{
    const names items = s ? config_items(c, s, s->value) : (names){0};
    names list = {0};
    for (size_t i = 0; i < items.count; i++) {
        const char *name =
            identifier_normalise(c->a, (span){items.items[i], strlen(items.items[i])});
        if (names_have(list, name)) {
            config_fail(c, s->line, "\"%s\" lists \"%s\" twice", s->key, name);
            if (strcmp(s->key, "hubs") == 0)
                config_hint(c, "Give its second use a role: role.<name> = %s: <columns>.", name);
            return (names){0};
        }
        names_add(c->a, &list, name);
    }
    return list;
}

const char *config_name(config *c, const setting *s)
{
    const names list = config_names(c, s);
    if (list.count > 1)
        config_fail(c, s->line, "\"%s\" takes one name here, not a list", s->key);
    return list.count == 1 ? list.items[0] : NULL;
}

size_t config_choice(config *c, const setting *s, const char *const *words, size_t fallback)
{
    if (!s)
        return fallback;
    const char *text = config_text(c, s);
    names choices = {0};
    for (size_t i = 0; words[i]; i++) {
        if (strcasecmp(words[i], text) == 0)
            return i;
        names_add(c->a, &choices, words[i]);
    }
    bad_value(c, s, text, names_join(c->a, choices, " or "));
    return fallback;
}

bool config_boolean(config *c, const setting *s, bool fallback)
{
    static const unit WORDS[] = {{" yes true on 1 ", 1}, {" no false off 0 ", 0}};
    if (!s)
        return fallback;
    const double amount = amount_of(c->a, config_text(c, s), WORDS, COUNT_OF(WORDS));
    if (amount < 0)
        bad_value(c, s, s->value, "yes or no");
    return amount > 0;
}

size_t config_number_in(config *c, const setting *s, const char *text, size_t least, size_t most)
{
    const char *at = text;
    const double number = leading_number(c->a, &at);
    if (!*at && !strchr(text, '.') && number >= (double)least && number <= (double)most)
        return (size_t)number;
    bad_value(c, s, text, arena_printf(c->a, "a whole number from %zu to %zu", least, most));
    return least;
}

size_t config_number(config *c, const setting *s, size_t least, size_t most, size_t fallback)
{
    return s ? config_number_in(c, s, config_text(c, s), least, most) : fallback;
}

size_t config_bytes(config *c, const setting *s, size_t fallback)
{
    if (!s)
        return fallback;
    const char *at = config_text(c, s);
    const double number = leading_number(c->a, &at);
    const double amount = amount_of(c->a, at, BYTE_UNITS, COUNT_OF(BYTE_UNITS));
    if (number >= 0 && amount > 0 && number * amount < (double)(SIZE_MAX / 2))
        return (size_t)(number * amount);
    bad_value(c, s, s->value, "a size such as 512MB or 2GB");
    return fallback;
}

int64_t config_seconds(config *c, const setting *s)
{
    if (!s)
        return 0;
    const char *at = config_text(c, s);
    const double number = isalpha((unsigned char)*at) ? 1 : leading_number(c->a, &at);
    const double amount = amount_of(c->a, at, TIME_UNITS, COUNT_OF(TIME_UNITS));
    if (number >= 0 && amount > 0 && number * amount <= INT32_MAX)
        return (int64_t)(number * amount + 0.5);
    bad_value(c, s, s->value, "a length of time such as 30m, 6h, 1 day or weekly");
    return 0;
}

int64_t config_retention(config *c, const setting *s, int64_t fallback)
{
    if (!s)
        return fallback;
    if (strcasecmp(config_text(c, s), "forever") == 0)
        return 0;
    const int64_t seconds = config_seconds(c, s);
    if (seconds < 86400)
        bad_value(c, s, s->value,
                  "a day or more, such as 90 days, 6 months or 7 years, or forever");
    return seconds;
}

threshold config_threshold(config *c, const setting *s, threshold fallback)
{
    if (!s)
        return fallback;
    const char *at = config_text(c, s);
    const double number = leading_number(c->a, &at);
    const bool percent = strcmp(at, "%") == 0;
    if (number >= 0 && (percent ? number <= 100 : !*at && number < 1e18 && !strchr(s->value, '.')))
        return (threshold){number, percent};
    bad_value(c, s, s->value, "a number of rows such as 100, or a share up to 100% such as 0.5%");
    return fallback;
}

char config_character(config *c, const setting *s, char fallback)
{
    if (!s)
        return fallback;
    const char *text = config_text(c, s);
    if (strlen(text) == 1 && !isalnum((unsigned char)*text) && *text != '\n')
        return *text;
    const double named = amount_of(c->a, text, CHARACTERS, COUNT_OF(CHARACTERS));
    if (named >= 0)
        return (char)named;
    char *end = NULL;
    const bool hex = strncasecmp(text, "\\x", 2) == 0 || strncasecmp(text, "0x", 2) == 0;
    const long code = hex ? strtol(text + 2, &end, 16) : 0;
    if (code > 0 && code < 0x80 && !*end && code != '\n' && code != '\r')
        return (char)code;
    bad_value(c, s, text, "one ASCII sign, its code such as \\x1f, or tab, space or none");
    return fallback;
}
