/* The input is a byte of settings, a text, and after a line feed a format. A value that is accepted
 * must have a canonical text that reads back as itself. */
#include <stdlib.h>

#include "common/types/value.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const timezone_rules *berlin(void)
{
    static arena *lasting;
    static const timezone_rules *zone;
    if (!lasting) {
        lasting = arena_new();
        zone = timezone_load(lasting, "Europe/Berlin");
    }
    return zone;
}

static void check_value(arena *a, const value_format *format, span text)
{
    buffer canonical = {0};
    buffer binary = {0};
    const char *fault = value_parse(format, text, &canonical, &binary);
    if ((canonical.length > 0) != (binary.length > 0) || (fault && binary.length > 0))
        abort();
    const char *first = buffer_finish(&canonical, a);
    /* A huge number, and an instant just outside the years 1 to 9999, cannot be read back. */
    const bool readable = strlen(first) < 1000 && !strstr(first, "BC") && !strstr(first, "10000-");
    fault = value_parse(&(value_format){.type = format->type}, (span){first, strlen(first)},
                        &canonical, &binary);
    const char *second = buffer_finish(&canonical, a);
    if (readable && (fault || strcmp(first, second) != 0))
        abort();
    buffer_free(&binary);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    value_format format = {.type = (value_type)(TYPE_INTEGER + data[0] % 5),
                           .decimal_mark = "\0.,"[data[0] / 5 % 3],
                           .zone = data[0] / 15 % 2 ? berlin() : NULL,
                           .pivot_year = data[0] / 30 % 2 ? 1930 : 0};
    span text = {(const char *)data + 1, size - 1};
    arena *a = arena_new();
    const char *end = memchr(text.data, '\n', text.length);
    const char *fault = NULL;
    if (end) {
        const size_t length = (size_t)(end - text.data);
        fault =
            value_set_pattern(a, &format, arena_copy_bytes(a, end + 1, text.length - length - 1));
        text.length = length;
    }
    if (!fault)
        check_value(a, &format, text);
    arena_free(a);
    return 0;
}
