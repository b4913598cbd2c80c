#include "cli/init/init_text.h"

#include "common/model/model_load.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

enum { QUOTED_BYTES = 50 };

/* Names and lines of samples may hold anything, and must not start a line of the config. */
static char *one_line(arena *a, const char *format, va_list arguments) DV_PRINTF(2, 0);
static char *one_line(arena *a, const char *format, va_list arguments)
{
    va_list again;
    va_copy(again, arguments);
    const size_t length = (size_t)vsnprintf(NULL, 0, format, again);
    va_end(again);
    char *line = arena_alloc(a, length + 1, 1);
    (void)vsnprintf(line, length + 1, format, arguments);
    text_repair(line, length);
    for (char *c = line; *c; c++)
        if (iscntrl((unsigned char)*c))
            *c = ' ';
    return line;
}

void init_write(init_text *t, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    names_add(t->arena, &t->lines, one_line(t->arena, format, arguments));
    va_end(arguments);
}

void init_note(init_text *t, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *note = one_line(t->arena, format, arguments);
    va_end(arguments);
    names_add(t->arena, &t->notes, note);
    init_write(t, "# %s", note);
}

void init_append(init_text *t, const init_text *more)
{
    for (size_t i = 0; i < more->lines.count; i++)
        names_add(t->arena, &t->lines, more->lines.items[i]);
    for (size_t i = 0; i < more->notes.count; i++)
        names_add(t->arena, &t->notes, more->notes.items[i]);
}

const char *init_quote(arena *a, const char *line)
{
    const size_t length = text_valid_length(line, strnlen(line, QUOTED_BYTES));
    return arena_printf(a, "\"%.*s%s\"", (int)length, line, line[length] ? "..." : "");
}

const char *init_joined(const init_text *t)
{
    return arena_printf(t->arena, "%s\n", names_join(t->arena, t->lines, "\n"));
}

const model *init_model(const init_text *t, dv_error *err)
{
    const char *text = init_joined(t);
    return model_parse(t->arena, "draft", (span){text, strlen(text)}, err);
}

const model *init_format_model(const init_text *format, dv_error *err)
{
    init_text whole = {.arena = format->arena};
    init_write(&whole, "[source sample]");
    init_write(&whole, "files = sample");
    init_write(&whole, "extract = full");
    init_append(&whole, format);
    return init_model(&whole, err);
}
