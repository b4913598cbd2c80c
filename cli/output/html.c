#include "cli/output/html.h"

#include <stdarg.h>

#include "cli/output/print.h"

static void add_escaped(buffer *page, const char *text)
{
    static const char SPECIAL[] = "&<>\"'";
    buffer shown = {0};
    if (text)
        print_escape(&shown, (span){text, strlen(text)});
    for (size_t i = 0; i < shown.length; i++) {
        if (strchr(SPECIAL, shown.data[i]))
            buffer_printf(page, "&#%d;", shown.data[i]);
        else
            buffer_add(page, &shown.data[i], 1);
    }
    buffer_free(&shown);
}

void html(buffer *page, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    for (const char *mark = NULL; (mark = strchr(format, '%'));) {
        buffer_add(page, format, (size_t)(mark - format));
        format = mark + 2 + (mark[1] == 'z');
        if (mark[1] == 's')
            add_escaped(page, va_arg(args, const char *));
        else if (mark[1] == 'd')
            buffer_printf(page, "%d", va_arg(args, int));
        else if (mark[1] == 'z')
            buffer_printf(page, "%zu", va_arg(args, size_t));
        else if (mark[1] == 'f')
            buffer_printf(page, "%.1f", va_arg(args, double));
        else
            buffer_add_text(page, "%");
    }
    va_end(args);
    buffer_add_text(page, format);
}
