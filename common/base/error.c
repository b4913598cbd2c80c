#include "common/base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "common/base/text.h"

/* Errors quote users' bytes and may be cut short, yet they are stored in the ledger as text. */
static void fill(char *out, size_t size, const char *format, va_list args) DV_PRINTF(3, 0);
static void fill(char *out, size_t size, const char *format, va_list args)
{
    (void)vsnprintf(out, size, format, args);
    text_repair(out, strlen(out));
}

#define FILL(field, format)                                                                        \
    do {                                                                                           \
        va_list args;                                                                              \
        va_start(args, format);                                                                    \
        fill(field, sizeof(field), format, args);                                                  \
        va_end(args);                                                                              \
    } while (0)

static bool join_message(dv_error *err, const char *format, ...) DV_PRINTF(2, 3);
static bool join_message(dv_error *err, const char *format, ...)
{
    char joined[sizeof err->message];
    FILL(joined, format);
    memcpy(err->message, joined, sizeof joined);
    return false;
}

bool error_set(dv_error *err, dv_code code, const char *format, ...)
{
    dv_error fresh = {.code = code};
    FILL(fresh.message, format);
    *err = fresh;
    return false;
}

bool error_system(dv_error *err, const char *format, ...)
{
    char scratch[128];
    const char *cause = strerror_r(errno, scratch, sizeof scratch);
    *err = (dv_error){.code = DV_FAILED};
    FILL(err->message, format);
    return join_message(err, "%s: %s", err->message, cause);
}

bool error_context(dv_error *err, const char *format, ...)
{
    char context[sizeof err->message];
    FILL(context, format);
    return join_message(err, "%s: %s", context, err->message);
}

bool error_detail(dv_error *err, const char *format, ...)
{
    FILL(err->detail, format);
    return false;
}

bool error_hint(dv_error *err, const char *format, ...)
{
    FILL(err->hint, format);
    return false;
}

exit_status error_exit_status(const dv_error *err)
{
    if (err->code == DV_USAGE)
        return EXIT_USAGE;
    return err->code == DV_BAD_INPUT ? EXIT_HELD : EXIT_FAILED;
}

exit_status error_exit_status_of_held(size_t held)
{
    return held > 0 ? EXIT_HELD : EXIT_DONE;
}
