/* inih splits keys from values. It knows no line numbers, cuts section names short and skips empty
 * sections, so the reader that feeds it keeps those and hands on only the lines with an entry. */
#include "common/config/ini_file.h"

#include <ini.h>

enum { MAX_LINE_BYTES = 256 * 1024 };

static const char BOM[] = "\xEF\xBB\xBF";
static const char BLANKS[] = " \t\f\v";

typedef struct {
    arena *a;
    span rest;
    ini_continues *continues;
    ini_file file;
    int line;
    size_t entry_indent;
    buffer value;      /* of the newest entry, which may yet be continued */
    bool awaits_entry; /* inih has been given a line and has not called back */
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

static void add_to_value(ini_state *s, ini_entry *entry, const char *text)
{
    buffer_add_text(&s->value, text);
    *buffer_reserve(&s->value, 1) = '\0';
    entry->value = s->value.data;
}

static void close_entry(ini_state *s)
{
    ini_entry *entry = newest_entry(s);
    if (entry && s->value.data)
        entry->value = buffer_finish(&s->value, s->a);
}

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

/* Deals with one line, and leaves it in `out` if it is an entry. Returns any fault. */
static const char *take_line(ini_state *s, span line, char *out, size_t size)
{
    size_t indent = 0;
    while (indent < line.length && line.data[indent] && strchr(BLANKS, line.data[indent]))
        indent++;
    line = (span){line.data + indent, line.length - indent};
    if (line.length == 0 || line.data[0] == ';' || line.data[0] == '#')
        return NULL;
    if (text_valid_length(line.data, line.length) < line.length)
        return "the line is not UTF-8 text; save the file as UTF-8";
    while (strchr(BLANKS, line.data[line.length - 1]))
        line.length--;
    if (line.length + 2 > size)
        return "the line is longer than 256 KiB";
    memcpy(out, line.data, line.length);
    out[line.length] = '\0';
    if (out[0] == '[')
        return open_section(s, out);
    if (s->file.count == 0)
        return "a setting stands before the first [section]";
    ini_entry *above = newest_entry(s);
    if (above && s->continues(s->a, above, out, indent > s->entry_indent)) {
        add_to_value(s, above, *above->value ? "\n" : "");
        add_to_value(s, above, out);
        return NULL;
    }
    s->entry_indent = indent;
    s->awaits_entry = true;
    return NULL;
}

static char *read_line(char *out, int size, void *stream)
{
    ini_state *s = stream;
    if (s->awaits_entry)
        s->file.fault = "the line is neither \"key = value\" nor a [section]";
    while (!s->file.fault && !s->awaits_entry && s->rest.length > 0)
        s->file.fault = take_line(s, next_line(s), out, (size_t)size);
    return s->awaits_entry && !s->file.fault ? out : NULL;
}

static int take_entry(void *user, const char *title, const char *key, const char *value)
{
    (void)title;
    ini_state *s = user;
    close_entry(s);
    ini_section *section = &s->file.sections[s->file.count - 1];
    ini_entry *entry = ARENA_PUSH(s->a, section->entries, section->count);
    *entry = (ini_entry){.key = arena_copy(s->a, key), .line = s->line};
    add_to_value(s, entry, value);
    s->awaits_entry = false;
    return 1;
}

ini_file ini_file_read(arena *a, span text, ini_continues *continues)
{
    const size_t bom = strlen(BOM);
    if (text.length >= bom && memcmp(text.data, BOM, bom) == 0)
        text = (span){text.data + bom, text.length - bom};
    ini_max_line = MAX_LINE_BYTES;
    ini_allow_inline_comments = false;
    ini_allow_multiline = false;
    ini_allow_bom = false;
    ini_state s = {.a = a, .rest = text, .continues = continues};
    (void)ini_parse_stream(read_line, &s, take_entry, &s);
    close_entry(&s);
    s.file.fault_line = s.line;
    return s.file;
}
