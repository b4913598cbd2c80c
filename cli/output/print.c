#include "cli/output/print.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>
#include <utf8proc.h>

static const char *const COLOURS[] = {"", "\033[1m", "\033[2m", "\033[32m", "\033[33m", "\033[31m"};

/* Of the first write to standard output that failed. */
static int output_errno;

bool print_is_terminal(FILE *stream)
{
    return isatty(fileno(stream)) && !text_equal(getenv("TERM"), "dumb");
}

static bool wants_colour(FILE *stream)
{
    const char *refusal = getenv("NO_COLOR");
    return !(refusal && *refusal) && print_is_terminal(stream);
}

bool print_is_control(int32_t letter)
{
    return letter < 0x20 || (letter >= 0x7f && letter <= 0x9f) ||
           (letter >= 0x2028 && letter <= 0x202e) || (letter >= 0x2066 && letter <= 0x2069);
}

/* Appends the first character of a text that is not empty, and gives its bytes and its columns. */
static size_t escape_first(buffer *out, span text, size_t *columns)
{
    utf8proc_int32_t letter = 0;
    const utf8proc_ssize_t size = utf8proc_iterate((const utf8proc_uint8_t *)text.data,
                                                   (utf8proc_ssize_t)text.length, &letter);
    if (size > 0 && !print_is_control(letter)) {
        buffer_add(out, text.data, (size_t)size);
        *columns += (size_t)utf8proc_charwidth(letter);
        return (size_t)size;
    }
    const size_t before = out->length;
    if (size > 1)
        buffer_printf(out, "\\u%04x", (unsigned)letter);
    else if (letter == '\n' || letter == '\r' || letter == '\t')
        buffer_add_text(out, letter == '\n' ? "\\n" : letter == '\r' ? "\\r" : "\\t");
    else
        buffer_printf(out, "\\x%02x", (unsigned char)*text.data);
    *columns += out->length - before;
    return size > 0 ? (size_t)size : 1;
}

/* Escapes until `limit` columns are filled, and gives how many bytes that took. */
static size_t escape_until(buffer *out, span text, size_t limit, size_t *columns)
{
    size_t at = 0;
    while (at < text.length && *columns < limit)
        at += escape_first(out, (span){text.data + at, text.length - at}, columns);
    return at;
}

void print_escape(buffer *out, span text)
{
    size_t columns = 0;
    escape_until(out, text, SIZE_MAX, &columns);
}

size_t print_width(const char *text)
{
    buffer shown = {0};
    size_t columns = 0;
    escape_until(&shown, (span){text, strlen(text)}, SIZE_MAX, &columns);
    buffer_free(&shown);
    return columns;
}

const char *print_shorten(arena *a, const char *text, size_t width)
{
    buffer shown = {0};
    size_t columns = 0;
    const size_t kept = escape_until(&shown, (span){text, strlen(text)}, width, &columns);
    buffer_free(&shown);
    return text[kept] ? arena_printf(a, "%.*s...", (int)kept, text) : text;
}

void print_bytes(FILE *stream, const char *bytes, size_t length)
{
    if (length == 0 || (stream == stdout && output_errno != 0))
        return;
    if (fwrite(bytes, 1, length, stream) != length && stream == stdout)
        output_errno = errno;
}

static void emit(FILE *stream, tone t, const char *end, const char *format, va_list args)
    DV_PRINTF(4, 0);
static void emit(FILE *stream, tone t, const char *end, const char *format, va_list args)
{
    char *text = NULL;
    const int length = vasprintf(&text, format, args);
    if (length < 0)
        abort();
    const bool coloured = t != TONE_PLAIN && wants_colour(stream);
    buffer shown = {0};
    buffer_add_text(&shown, coloured ? COLOURS[t] : "");
    print_escape(&shown, (span){text, (size_t)length});
    buffer_printf(&shown, "%s%s", coloured ? "\033[0m" : "", end);
    print_bytes(stream, shown.data, shown.length);
    buffer_free(&shown);
    free(text);
}

void print_text(FILE *stream, tone t, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    emit(stream, t, "", format, args);
    va_end(args);
}

void print_line(FILE *stream, tone t, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    emit(stream, t, "\n", format, args);
    va_end(args);
}

void print_end(FILE *stream)
{
    print_bytes(stream, "\n", 1);
}

void print_block(FILE *stream, tone t, int indent, const char *text)
{
    while (*text) {
        const size_t length = strcspn(text, "\n");
        print_line(stream, t, "%*s%.*s", indent, "", (int)length, text);
        text += length + (text[length] == '\n');
    }
}

static void print_labelled(FILE *stream, tone t, int indent, const char *label, const char *text)
{
    if (!text || !*text)
        return;
    print_text(stream, t, "%*s%s:", indent, "", label);
    print_line(stream, TONE_PLAIN, " %s", text);
}

void print_problem(FILE *stream, tone t, const char *label, const char *message, const char *detail,
                   const char *hint)
{
    const int indent = stream == stdout ? 2 : 0;
    if (stream != stdout)
        print_flush();
    print_labelled(stream, t, 0, label, message);
    print_labelled(stream, TONE_STRONG, indent, "detail", detail);
    print_labelled(stream, TONE_STRONG, indent, "hint", hint);
}

void print_failure(const dv_error *err)
{
    print_problem(stderr, TONE_BAD, "error", err->message, err->detail, err->hint);
    if (!err->config_lines)
        return;
    print_end(stderr);
    /* Tabs stay as they are, because they may be part of a value. */
    for (const char *at = err->config_lines; *at;) {
        const size_t length = strcspn(at, "\t\n");
        print_text(stderr, TONE_PLAIN, "%.*s", (int)length, at);
        at += length;
        if (*at)
            print_bytes(stderr, at++, 1);
    }
}

bool print_is_open(void)
{
    return output_errno == 0;
}

void print_flush(void)
{
    if (fflush(stdout) != 0 && output_errno == 0)
        output_errno = errno;
}

bool print_finish(dv_error *err)
{
    print_flush();
    errno = output_errno;
    if (errno != 0 && errno != EPIPE)
        return error_system(err, "could not write to standard output");
    return true;
}
