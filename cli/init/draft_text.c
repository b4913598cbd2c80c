#include "cli/init/draft_text.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

#include "common/model/model_load.h"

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

void draft_write(draft_text *t, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    names_add(t->arena, &t->lines, one_line(t->arena, format, arguments));
    va_end(arguments);
}

void draft_note(draft_text *t, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *note = one_line(t->arena, format, arguments);
    va_end(arguments);
    names_add(t->arena, &t->notes, note);
    draft_write(t, "# %s", note);
}

void draft_append(draft_text *t, const draft_text *more)
{
    for (size_t i = 0; i < more->lines.count; i++)
        names_add(t->arena, &t->lines, more->lines.items[i]);
    for (size_t i = 0; i < more->notes.count; i++)
        names_add(t->arena, &t->notes, more->notes.items[i]);
}

const char *draft_quote(arena *a, const char *line)
{
    const size_t length = text_valid_length(line, strnlen(line, QUOTED_BYTES));
    return arena_printf(a, "\"%.*s%s\"", (int)length, line, line[length] ? "..." : "");
}

const char *draft_joined(const draft_text *t)
{
    return arena_printf(t->arena, "%s\n", names_join(t->arena, t->lines, "\n"));
}

const model *draft_model(const draft_text *t, dv_error *err)
{
    const char *text = draft_joined(t);
    return model_parse(t->arena, "draft", (span){text, strlen(text)}, err);
}

const model *draft_format_model(const draft_text *format, dv_error *err)
{
    draft_text whole = {.arena = format->arena};
    draft_write(&whole, "[source sample]");
    draft_write(&whole, "files = sample");
    draft_write(&whole, "extract = full");
    draft_append(&whole, format);
    return draft_model(&whole, err);
}
