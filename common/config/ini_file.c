/* inih parses the text: comments, blank lines, "key = value" and continued values. It reads through
 * read_line, one call for each line, which makes up for what inih lacks:
 *
 * - inih cuts a title to 49 bytes and does not report an empty section, so titles are noted here.
 * - inih continues a value in every indented line, but users also indent their keys. So a line is
 *   passed on indented only if the caller says that it continues a value.
 * - inih gives its callback no line number, and knows neither a lone CR nor UTF-8. */
#include "common/config/ini_file.h"

#include <ctype.h>
#include <ini.h>

enum { MAX_LINE_BYTES = 256 * 1024 };

static const char BOM[] = "\xEF\xBB\xBF";
static const char BLANKS[] = " \t\f\v";

typedef struct {
    arena *a;
    span rest;
    ini_continues *continues;
    ini_file file;
    size_t entry_indent; /* of the newest entry */
    buffer value;        /* of the newest entry, which may yet be continued */

    /* The line that inih is parsing. */
    int line;
    size_t indent;
    bool is_continuation;
    const char *line_fault; /* why it is unusable, unless it is a comment; or NULL */
} ini_state;

static span next_line(ini_state *s)
{
    const char *start = s->rest.data;
    size_t length = 0;
    while (length < s->rest.length && start[length] != '\n' && start[length] != '\r')
        length++;
    size_t used = length < s->rest.length ? length + 1 : length;
    if (used < s->rest.length && start[length] == '\r' && start[used] == '\n')
        used++;
    s->rest = (span){start + used, s->rest.length - used};
    s->line++;
    return (span){start, length};
}

static ini_entry *newest_entry(const ini_state *s)
{
    if (s->file.count == 0)
        return NULL;
    const ini_section *section = &s->file.sections[s->file.count - 1];
    return section->count > 0 ? &section->entries[section->count - 1] : NULL;
}

static void close_entry(ini_state *s)
{
    ini_entry *entry = newest_entry(s);
    if (entry && s->value.data)
        entry->value = buffer_finish(&s->value, s->a);
}

/* Returns NULL, or what is wrong with the title. */
static const char *open_section(ini_state *s, const char *line)
{
    const char *close = strchr(line, ']');
    if (!close)
        return "a section's title lacks its closing \"]\"";
    const char after = close[1 + strspn(close + 1, BLANKS)];
    if (after && after != ';' && after != '#')
        return "text follows a section's title on its line";
    close_entry(s);
    *ARENA_PUSH(s->a, s->file.sections, s->file.count) = (ini_section){
        .title = arena_copy_bytes(s->a, line + 1, (size_t)(close - line - 1)), .line = s->line};
    return NULL;
}

/* Copies the line without the blanks around it, and notes its indent and any fault. */
static void copy_trimmed(ini_state *s, span line, char *out, size_t size)
{
    s->indent = 0;
    while (s->indent < line.length && isspace((unsigned char)line.data[s->indent]))
        s->indent++;
    const char *text = line.data + s->indent;
    size_t length = line.length - s->indent;
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        length--;
    s->line_fault = NULL;
    if (text_valid_length(text, length) < length)
        s->line_fault = "the line is not UTF-8 text; save the file as UTF-8";
    else if (length >= size)
        s->line_fault = "the line is longer than 256 KiB";
    if (s->line_fault)
        length = 1; /* enough for inih to tell a comment */
    memcpy(out, text, length);
    text_repair(out, length); /* inih would take a NUL for a blank line */
    out[length] = '\0';
}

static char *read_line(char *out, int size, void *stream)
{
    ini_state *s = stream;
    if (s->rest.length == 0)
        return NULL;
    /* The first byte is kept for the indent of a continuation. */
    char *text = out + 1;
    copy_trimmed(s, next_line(s), text, (size_t)size - 1);
    s->is_continuation = false;
    const ini_entry *above = newest_entry(s);
    if (*text == '[')
        s->file.fault = s->line_fault ? s->line_fault : open_section(s, text);
    else if (*text && above)
        s->is_continuation = s->continues(s->a, above, text, s->indent > s->entry_indent);
    if (s->is_continuation)
        *out = ' ';
    else
        memmove(out, text, strlen(text) + 1);
    return s->file.fault ? NULL : out;
}

/* inih calls this for an entry, and again for each line that continues it. 0 is a mistake. */
static int take_entry(void *user, const char *title, const char *key, const char *value)
{
    (void)title;
    ini_state *s = user;
    if (s->line_fault || s->file.count == 0)
        return 0;
    if (!s->is_continuation) {
        close_entry(s);
        ini_section *section = &s->file.sections[s->file.count - 1];
        *ARENA_PUSH(s->a, section->entries, section->count) =
            (ini_entry){.key = arena_copy(s->a, key), .line = s->line};
        s->entry_indent = s->indent;
    }
    if (s->value.length > 0)
        buffer_add_text(&s->value, "\n");
    buffer_add_text(&s->value, value);
    *buffer_reserve(&s->value, 1) = '\0';
    newest_entry(s)->value = s->value.data;
    return 1;
}

/* Why inih stopped at the current line. */
static const char *parse_fault(const ini_state *s)
{
    if (s->line_fault)
        return s->line_fault;
    if (s->file.count == 0)
        return "a setting stands before the first [section]";
    return "the line is neither \"key = value\" nor a [section]";
}

ini_file ini_file_read(arena *a, span text, ini_continues *continues)
{
    const size_t bom = strlen(BOM);
    if (text.length >= bom && memcmp(text.data, BOM, bom) == 0)
        text = (span){text.data + bom, text.length - bom};
    ini_max_line = MAX_LINE_BYTES;
    ini_allow_inline_comments = false;
    ini_allow_multiline = true;
    ini_stop_on_first_error = true;
    ini_allow_bom = false;
    ini_state s = {.a = a, .rest = text, .continues = continues};
    if (ini_parse_stream(read_line, &s, take_entry, &s) != 0) {
        s.file.fault = parse_fault(&s);
        s.file.stray_line = !s.line_fault && s.file.count > 0;
    }
    close_entry(&s);
    s.file.line_count = s.line;
    return s.file;
}
