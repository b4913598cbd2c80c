/* Each run of digits in the path is tried as a date, as a part's number and as a counter.
 * One name seldom shows whether its day or its month comes first, so a pattern has the day first
 * until all the samples of its source are known. */
#include "cli/init/guess_pattern.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "common/base/address.h"
#include "common/base/compression.h"
#include "common/model/identifier.h"
#include "stage/inbox/pattern.h"
#include "stage/io/container.h"
#include "stage/storage/storage.h"

enum { NAME_BYTES = 30, LONGEST_DATE = 32, COUNTER_DIGITS = 6 };

static const char *const DATES[] = {"%Y_%m_%d",   "%Y.%m.%d",   "%Y/%m/%d", "%d%b%Y",
                                    "%d-%b-%Y",   "%d_%b_%Y",   "%d %b %Y", "%-d.%-m.%Y",
                                    "%-d-%-m-%Y", "%-d_%-m_%Y", "%d%m%Y"};

/* They follow a date and a separator. The longest come first. */
static const char *const TIMES[] = {"%H-%M-%S", "%H_%M_%S", "%H.%M.%S", "%H:%M:%S", "%H%M%S",
                                    "%H-%M",    "%H_%M",    "%H.%M",    "%H:%M",    "%H%M"};

static const char *real_folder_of(arena *a, const char *path, dv_error *err)
{
    const size_t length = (size_t)(address_base_name(path) - path);
    const char *folder = length > 0 ? arena_copy_bytes(a, path, length) : ".";
    const char *real = storage_real_folder(a, folder);
    if (!real) {
        error_system(err, "could not open folder \"%s\"", folder);
        err->code = DV_USAGE;
    }
    return real;
}

static const char *month_first(arena *a, const char *text)
{
    static const char *const DAY_FIRST[] = {"{date:%d%m", "{date:%-d.%-m", "{date:%-d-%-m",
                                            "{date:%-d_%-m"};
    char *swapped = arena_copy(a, text);
    for (size_t i = 0; i < COUNT_OF(DAY_FIRST); i++)
        for (char *at = swapped; (at = strstr(at, DAY_FIRST[i]));) {
            at += strlen("{date:");
            *strchr(at, 'm') = 'd';
            *strchr(at, 'd') = 'm';
        }
    return swapped;
}

/* With two digits for each day and month. */
static const char *padded(arena *a, const char *text)
{
    buffer out = {0};
    bool in_placeholder = false;
    for (const char *at = text; *at; at++) {
        in_placeholder = *at == '{' || (in_placeholder && *at != '}');
        if (!in_placeholder || *at != '-' || at[-1] != '%')
            buffer_add(&out, at, 1);
    }
    return buffer_finish(&out, a);
}

/* How many bytes at `text` are a date of these centuries in this spelling. */
static size_t spelled_length(const char *spelling, const char *text)
{
    const instant first = clock_parse("1900-01-01");
    const instant last = clock_parse("2100-01-01");
    arena *a = arena_new();
    const pattern *either[] = {pattern_compile(a, spelling, &(dv_error){0}),
                               pattern_compile(a, month_first(a, spelling), &(dv_error){0})};
    size_t found = 0;
    for (size_t length = strnlen(text, LONGEST_DATE); length > 0 && found == 0; length--)
        for (size_t i = 0; i < COUNT_OF(either) && !isdigit((unsigned char)text[length]); i++) {
            pattern_values values;
            if (pattern_match(either[i], (span){text, length}, &values) && values.date >= first &&
                values.date < last)
                found = length;
        }
    arena_free(a);
    return found;
}

/* How many bytes at `text` are a date, perhaps with a time, and in which spelling. */
static size_t date_length(arena *a, const char *text, const char **spelling)
{
    *spelling = "{date}";
    size_t length = spelled_length(*spelling, text);
    for (size_t i = 0; length == 0 && i < COUNT_OF(DATES); i++) {
        *spelling = arena_printf(a, "{date:%s}", DATES[i]);
        length = spelled_length(*spelling, text);
        const char after = text[length];
        for (size_t n = 0; length > 0 && after && strchr("_- T", after) && n < COUNT_OF(TIMES);
             n++) {
            const char *timed = arena_printf(a, "{date:%s%c%s}", DATES[i], after, TIMES[n]);
            const size_t timed_length = spelled_length(timed, text);
            if (timed_length > 0) {
                *spelling = timed;
                return timed_length;
            }
        }
    }
    return length;
}

static bool after_part_word(const char *start, const char *at)
{
    at -= at > start && strchr("_-", at[-1]);
    return at - start >= 4 && strncasecmp(at - 4, "part", 4) == 0;
}

/* Adds what stands for the digits at `at`, and gives the end of what that covers. */
static const char *add_number(arena *a, buffer *out, const char *path, const char *at, bool dates)
{
    const char *spelling = NULL;
    const size_t date = date_length(a, at, &spelling);
    if (date > 0) {
        buffer_add_text(out, dates ? spelling : "*");
        return at + date;
    }
    const char *end = at + strspn(at, "0123456789");
    const bool in_name = !strchr(at, '/');
    if (in_name && (after_part_word(path, at) ||
                    (strncmp(end, "of", 2) == 0 && isdigit((unsigned char)end[2])))) {
        buffer_add_text(out, "{part}");
        return strncmp(end, "of", 2) == 0 ? end + 2 + strspn(end + 2, "0123456789") : end;
    }
    size_t digits = 0;
    const char *run_end = at;
    for (; isdigit((unsigned char)*run_end) ||
           (*run_end == '-' && isdigit((unsigned char)run_end[1]));
         run_end++)
        digits += *run_end != '-';
    if (in_name && digits >= COUNTER_DIGITS) {
        buffer_add_text(out, "*");
        return run_end;
    }
    buffer_add(out, at, (size_t)(end - at));
    return end;
}

static bool finds(arena *a, const char *text, const char *path)
{
    const pattern *p = pattern_compile(a, text, &(dv_error){0});
    pattern_values values;
    const char *name = p ? path + strlen(p->folder) : NULL;
    return p && pattern_match(p, (span){name, strlen(name)}, &values);
}

/* A star stands for any date before `from`, and for what a pattern or a config cannot hold. */
static const char *generalise(arena *a, const char *path, const char *from)
{
    buffer out = {0};
    buffer_add(&out, path, address_of(path).root_length);
    for (const char *at = path + out.length; *at;) {
        if (isdigit((unsigned char)*at)) {
            at = add_number(a, &out, path, at, at >= from);
            continue;
        }
        size_t length = 1;
        while (length < 4 && (at[length] & 0xc0) == 0x80)
            length++;
        const bool odd = *at == '{' || *at == '}' || iscntrl((unsigned char)*at) ||
                         text_valid_length(at, length) < length ||
                         (*at == ' ' && (at == path || !at[1]));
        buffer_add(&out, odd ? "*" : at, odd ? 1 : length);
        at += length;
    }
    return buffer_finish(&out, a);
}

static const char *relative_path(arena *a, const char *from, const char *folder, span name)
{
    size_t shared = 0;
    for (size_t i = 0; from[i] && from[i] == folder[i]; i++)
        shared = from[i] == '/' ? i + 1 : shared;
    buffer path = {0};
    for (const char *c = from + shared; *c; c++)
        buffer_add_text(&path, *c == '/' ? "../" : "");
    buffer_add_text(&path, folder + shared);
    buffer_add(&path, name.data, name.length);
    return buffer_finish(&path, a);
}

const char *guess_pattern_relative_path(arena *a, const char *config_path, const char *sample,
                                        dv_error *err)
{
    if (address_is_remote(sample))
        return arena_copy_bytes(a, sample, compression_stem(sample).length);
    const char *from = real_folder_of(a, config_path, err);
    const char *folder = from ? real_folder_of(a, sample, err) : NULL;
    return folder ? relative_path(a, from, folder, compression_stem(address_base_name(sample)))
                  : NULL;
}

const char *guess_pattern(arena *a, const char *path)
{
    /* Two dates in a path may differ, as in a range of days. Then the last one is the date. */
    const char *text = generalise(a, path, path);
    for (const char *at = path;
         *at && !finds(a, text, path) && !finds(a, month_first(a, text), path);) {
        const size_t digits = strspn(at, "0123456789");
        at += digits > 0 ? digits : 1;
        text = generalise(a, path, at);
    }
    return text;
}

static bool finds_all(arena *a, const char *text, names paths)
{
    for (size_t i = 0; i < paths.count; i++)
        if (!finds(a, text, paths.items[i]))
            return false;
    return true;
}

names guess_pattern_variants(arena *a, const char *file_pattern, names paths)
{
    const char *orders[] = {file_pattern, month_first(a, file_pattern)};
    names readings = {0};
    for (size_t i = 0; i < COUNT_OF(orders); i++) {
        const char *text = padded(a, orders[i]);
        if (finds_all(a, orders[i], paths))
            names_add_new(a, &readings, finds_all(a, text, paths) ? text : orders[i]);
    }
    /* Those who write dates with points put the day first. */
    if (readings.count > 1 && strstr(file_pattern, "{date:%-d.%-m"))
        readings.count = 1;
    return readings;
}

const char *guess_pattern_name(arena *a, span text)
{
    char *words = arena_copy_bytes(a, text.data, text.length);
    for (char *open = words; (open = strchr(open, '{'));) {
        const bool part = strncmp(open, "{part}", strlen("{part}")) == 0;
        memset(open, ' ', strcspn(open, "}"));
        if (part && after_part_word(words, open))
            for (char *c = open - 1 - (strchr("_-", open[-1]) != NULL) - 3; c < open; c++)
                *c = ' ';
    }
    const char *name = identifier_normalise(a, (span){words, text.length});
    const size_t length = text_valid_length(name, strnlen(name, NAME_BYTES));
    return identifier_normalise(a, (span){name, length});
}

const char *guess_pattern_source_name(arena *a, const char *file_pattern)
{
    char *path = arena_copy(a, file_pattern + address_of(file_pattern).root_length);
    /* As in orders.csv.zip. */
    const int endings = container_of_name((span){path, strlen(path)}) == CONTAINER_NONE ? 1 : 2;
    for (int i = 0; i < endings; i++) {
        char *dot = strrchr(path, '.');
        if (dot && !strpbrk(dot, "/}"))
            *dot = '\0';
    }
    /* The slashes of {date:%Y/%m/%d} part no folders of their own here. */
    for (char *slash = path; (slash = strstr(slash, "/%"));)
        *slash = ' ';
    for (const char *end = path + strlen(path); end > path;) {
        const char *slash = memrchr(path, '/', (size_t)(end - path));
        const char *start = slash ? slash + 1 : path;
        const char *name = guess_pattern_name(a, (span){start, (size_t)(end - start)});
        if (*name)
            return name;
        end = slash ? slash : path;
    }
    return "extract";
}
