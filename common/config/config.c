/* INI sections -> kinds and names; their entries -> rows of the table of keys, without comments. */
#include "common/config/config.h"

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <strings.h>

#include "common/config/config_files.h"
#include "common/config/environment.h"
#include "common/config/ini_file.h"
#include "common/config/redact.h"
#include "common/model/identifier.h"

const char *const CONFIG_SECTION_NAMES[] = {"hub", "link",   "satellite", "dimension", "fact",
                                            "pit", "bridge", "source",    "warehouse"};

/* What a value may hold decides what in it is a comment. */
typedef enum {
    HOLDS_KEYWORD,   /* never a # or ; */
    HOLDS_NAMES,     /* headers such as "Order #" */
    HOLDS_TEXT,      /* a path, URL or format */
    HOLDS_WORDS,     /* values from a file, such as #N/A */
    HOLDS_CHARACTER, /* perhaps # or ; itself */
    HOLDS_TRAILER,   /* anything, up to {count} */
    HOLDS_COMMAND,   /* anything */
    HOLDS_SQL,       /* anything */
} value_style;

enum {
    FILES = 1U << SOURCE_FILES,
    TEXTS = FILES | 1U << SOURCE_COMMAND,
    REMOTE = 1U << SOURCE_QUERY,
    ANY = TEXTS | REMOTE | 1U << SOURCE_STAGE_QUERY,
};

typedef struct {
    section_kind kind;
    const char *name;
    value_style style;
    unsigned source_kinds;
} key_row;

static const key_row KEYS[] = {
    {SECTION_WAREHOUSE, "url", HOLDS_TEXT, 0},
    {SECTION_WAREHOUSE, "include", HOLDS_TEXT, 0},
    {SECTION_WAREHOUSE, "archive", HOLDS_TEXT, 0},
    {SECTION_WAREHOUSE, "compress_archive", HOLDS_KEYWORD, 0},
    {SECTION_WAREHOUSE, "keep_archive", HOLDS_KEYWORD, 0},
    {SECTION_WAREHOUSE, "keep_batches", HOLDS_KEYWORD, 0},
    {SECTION_WAREHOUSE, "jobs", HOLDS_KEYWORD, 0},
    {SECTION_WAREHOUSE, "hash", HOLDS_KEYWORD, 0},
    {SECTION_WAREHOUSE, "hash_rules", HOLDS_KEYWORD, 0},
    {SECTION_WAREHOUSE, "memory", HOLDS_KEYWORD, 0},
    {SECTION_WAREHOUSE, "schema_prefix", HOLDS_TEXT, 0},
    {SECTION_WAREHOUSE, "distributed", HOLDS_KEYWORD, 0},

    {SECTION_SOURCE, "files", HOLDS_TEXT, ANY},
    {SECTION_SOURCE, "command", HOLDS_COMMAND, ANY},
    {SECTION_SOURCE, "query", HOLDS_SQL, ANY},
    {SECTION_SOURCE, "connect", HOLDS_TEXT, REMOTE},
    {SECTION_SOURCE, "watermark", HOLDS_NAMES, REMOTE},
    {SECTION_SOURCE, "overlap", HOLDS_KEYWORD, REMOTE},
    {SECTION_SOURCE, "after", HOLDS_KEYWORD, 1U << SOURCE_STAGE_QUERY},
    {SECTION_SOURCE, "extract", HOLDS_KEYWORD, ANY},
    {SECTION_SOURCE, "record_source", HOLDS_TEXT, ANY},
    {SECTION_SOURCE, "parts", HOLDS_NAMES, FILES},
    {SECTION_SOURCE, "settle", HOLDS_KEYWORD, FILES},
    {SECTION_SOURCE, "done_marker", HOLDS_TEXT, FILES},
    {SECTION_SOURCE, "checksum_file", HOLDS_TEXT, FILES},
    {SECTION_SOURCE, "trailer", HOLDS_TRAILER, TEXTS},
    {SECTION_SOURCE, "timeout", HOLDS_KEYWORD, ANY},
    {SECTION_SOURCE, "every", HOLDS_KEYWORD, ANY},
    {SECTION_SOURCE, "keep_archive", HOLDS_KEYWORD, ANY},
    {SECTION_SOURCE, "format", HOLDS_KEYWORD, TEXTS},
    {SECTION_SOURCE, "member", HOLDS_TEXT, TEXTS},
    {SECTION_SOURCE, "sheet", HOLDS_NAMES, TEXTS},
    {SECTION_SOURCE, "convert", HOLDS_COMMAND, TEXTS},
    {SECTION_SOURCE, "delimiter", HOLDS_CHARACTER, TEXTS},
    {SECTION_SOURCE, "quote", HOLDS_CHARACTER, TEXTS},
    {SECTION_SOURCE, "escape", HOLDS_CHARACTER, TEXTS},
    {SECTION_SOURCE, "encoding", HOLDS_KEYWORD, TEXTS},
    {SECTION_SOURCE, "header", HOLDS_KEYWORD, TEXTS},
    {SECTION_SOURCE, "columns", HOLDS_NAMES, TEXTS},
    {SECTION_SOURCE, "widths", HOLDS_KEYWORD, TEXTS},
    {SECTION_SOURCE, "null", HOLDS_WORDS, TEXTS},
    {SECTION_SOURCE, "null.", HOLDS_WORDS, TEXTS},
    {SECTION_SOURCE, "comment", HOLDS_CHARACTER, TEXTS},
    {SECTION_SOURCE, "header.", HOLDS_NAMES, TEXTS},
    {SECTION_SOURCE, "header_lines", HOLDS_KEYWORD, TEXTS},
    {SECTION_SOURCE, "footer_lines", HOLDS_KEYWORD, TEXTS},
    {SECTION_SOURCE, "pivot_year", HOLDS_KEYWORD, ANY},
    {SECTION_SOURCE, "trim", HOLDS_KEYWORD, TEXTS},
    {SECTION_SOURCE, "short_rows", HOLDS_KEYWORD, TEXTS},
    {SECTION_SOURCE, "total_rows", HOLDS_KEYWORD, TEXTS},
    {SECTION_SOURCE, "skip_lines", HOLDS_KEYWORD, TEXTS},
    {SECTION_SOURCE, "decimal_mark", HOLDS_CHARACTER, TEXTS},
    {SECTION_SOURCE, "timezone", HOLDS_KEYWORD, ANY},
    {SECTION_SOURCE, "alias.", HOLDS_NAMES, ANY},
    {SECTION_SOURCE, "optional", HOLDS_NAMES, ANY},
    {SECTION_SOURCE, "type.", HOLDS_TEXT, ANY},
    {SECTION_SOURCE, "max_rejects", HOLDS_KEYWORD, ANY},
    {SECTION_SOURCE, "max_deleted", HOLDS_KEYWORD, ANY},
    {SECTION_SOURCE, "guards_off", HOLDS_KEYWORD, ANY},
    {SECTION_SOURCE, "order_by", HOLDS_NAMES, ANY},
    {SECTION_SOURCE, "delete_when", HOLDS_WORDS, ANY},
    {SECTION_SOURCE, "select", HOLDS_KEYWORD, ANY},
    {SECTION_SOURCE, "derive.", HOLDS_SQL, ANY},
    {SECTION_SOURCE, "where", HOLDS_SQL, ANY},
    {SECTION_SOURCE, "check.", HOLDS_SQL, ANY},
    {SECTION_SOURCE, "personal.", HOLDS_NAMES, ANY},
    {SECTION_SOURCE, "renamed_from", HOLDS_KEYWORD, ANY},

    {SECTION_HUB, "from.", HOLDS_NAMES, 0},
    {SECTION_HUB, "key", HOLDS_NAMES, 0},
    {SECTION_HUB, "key_case", HOLDS_KEYWORD, 0},
    {SECTION_HUB, "renamed_from", HOLDS_KEYWORD, 0},

    {SECTION_LINK, "source", HOLDS_KEYWORD, 0},
    {SECTION_LINK, "hubs", HOLDS_KEYWORD, 0},
    {SECTION_LINK, "role.", HOLDS_NAMES, 0},
    {SECTION_LINK, "child", HOLDS_NAMES, 0},
    {SECTION_LINK, "driving_key", HOLDS_KEYWORD, 0},
    {SECTION_LINK, "columns", HOLDS_NAMES, 0},
    {SECTION_LINK, "key_case", HOLDS_KEYWORD, 0},
    {SECTION_LINK, "renamed_from", HOLDS_KEYWORD, 0},

    {SECTION_SATELLITE, "source", HOLDS_KEYWORD, 0},
    {SECTION_SATELLITE, "parent", HOLDS_KEYWORD, 0},
    {SECTION_SATELLITE, "columns", HOLDS_NAMES, 0},
    {SECTION_SATELLITE, "exclude", HOLDS_NAMES, 0},
    {SECTION_SATELLITE, "multi_active", HOLDS_KEYWORD, 0},
    {SECTION_SATELLITE, "schema", HOLDS_KEYWORD, 0},
    {SECTION_SATELLITE, "renamed_from", HOLDS_KEYWORD, 0},

    {SECTION_DIMENSION, "source", HOLDS_KEYWORD, 0},
    {SECTION_DIMENSION, "key", HOLDS_NAMES, 0},
    {SECTION_DIMENSION, "type1", HOLDS_NAMES, 0},
    {SECTION_DIMENSION, "type2", HOLDS_NAMES, 0},
    {SECTION_DIMENSION, "key_case", HOLDS_KEYWORD, 0},
    {SECTION_DIMENSION, "schema", HOLDS_KEYWORD, 0},
    {SECTION_DIMENSION, "renamed_from", HOLDS_KEYWORD, 0},

    {SECTION_FACT, "source", HOLDS_KEYWORD, 0},
    {SECTION_FACT, "key", HOLDS_NAMES, 0},
    {SECTION_FACT, "columns", HOLDS_NAMES, 0},
    {SECTION_FACT, "lookup.", HOLDS_NAMES, 0},
    {SECTION_FACT, "no_match", HOLDS_KEYWORD, 0},
    {SECTION_FACT, "key_case", HOLDS_KEYWORD, 0},
    {SECTION_FACT, "schema", HOLDS_KEYWORD, 0},
    {SECTION_FACT, "renamed_from", HOLDS_KEYWORD, 0},

    {SECTION_PIT, "parent", HOLDS_KEYWORD, 0},
    {SECTION_PIT, "satellites", HOLDS_KEYWORD, 0},
    {SECTION_PIT, "renamed_from", HOLDS_KEYWORD, 0},

    {SECTION_BRIDGE, "path", HOLDS_KEYWORD, 0},
    {SECTION_BRIDGE, "renamed_from", HOLDS_KEYWORD, 0},
};

bool config_ok(const config *c)
{
    return c->mistakes == 0;
}

static const config_file *file_of(const config *c, int line)
{
    const config_file *file = &c->files[c->file_count - 1];
    while (file > c->files && file->lines_before >= line)
        file--;
    return file;
}

const char *config_place(const config *c, int line)
{
    const config_file *file = file_of(c, line);
    return arena_printf(c->a, "%s:%d", file->path, line - file->lines_before);
}

const char *config_other_line(const config *c, int line, int other)
{
    const config_file *file = file_of(c, other);
    if (file == file_of(c, line))
        return arena_printf(c->a, "line %d", other - file->lines_before);
    return arena_printf(c->a, "line %d of %s", other - file->lines_before, file->path);
}

bool config_fail(config *c, int line, const char *format, ...)
{
    if (c->mistakes++ > 0)
        return false;
    c->fault_line = line;
    va_list args;
    va_start(args, format);
    const char *message = redact_format(c, format, args);
    va_end(args);
    return error_set(c->err, DV_USAGE, "%s: %s", config_place(c, line), message);
}

bool config_hint(config *c, const char *format, ...)
{
    if (c->mistakes > 1)
        return false;
    va_list args;
    va_start(args, format);
    const char *hint = redact_format(c, format, args);
    va_end(args);
    return error_hint(c->err, "%s", hint);
}

bool config_unknown(config *c, int line, const char *what, const char *name, names choices)
{
    config_fail(c, line, "unknown %s \"%s\"", what, name);
    const char *nearest = identifier_nearest(name, choices);
    if (nearest)
        return config_hint(c, "Did you mean \"%s\"?", nearest);
    if (choices.count > 0)
        return config_hint(c, "Choose from: %s.", names_join(c->a, choices, ", "));
    return config_hint(c, "The config has none.");
}

bool config_check_name(config *c, int line, const char *name)
{
    if (strlen(name) > CONFIG_NAME_BYTES)
        return config_fail(c, line, "the name \"%s\" is too long: the limit is %d bytes", name,
                           CONFIG_NAME_BYTES);
    return true;
}

const setting *config_find(const section *s, const char *key)
{
    for (size_t i = 0; i < s->count; i++)
        if (strcmp(s->settings[i].key, key) == 0)
            return &s->settings[i];
    return NULL;
}

const setting *config_find_subject(const section *s, const char *key, const char *subject)
{
    for (size_t i = 0; i < s->count; i++)
        if (strcmp(s->settings[i].key, key) == 0 && strcmp(s->settings[i].subject, subject) == 0)
            return &s->settings[i];
    return NULL;
}

const setting *config_require(config *c, const section *s, const char *key)
{
    const setting *found = config_find(s, key);
    if (!found)
        config_fail(c, s->line, "%s needs the key \"%s\"", s->title, key);
    return found;
}

void config_needs(config *c, const section *s, const char *key, const char *other)
{
    const setting *found = config_find(s, key);
    if (found && !config_find(s, other))
        config_fail(c, found->line, "\"%s\" needs \"%s\" in %s", key, other, s->title);
}

void config_excludes(config *c, const section *s, const char *key, const char *other)
{
    const setting *one = config_find(s, key);
    const setting *two = config_find(s, other);
    if (one && two)
        config_fail(c, one->line > two->line ? one->line : two->line,
                    "\"%s\" and \"%s\" do not go together in %s", key, other, s->title);
}

/* "Max-Rejects" is max_rejects, and "Type.Price" is "type.". */
static const char *key_name(arena *a, const char *written)
{
    const size_t length = strcspn(written, ".=");
    const char *name = identifier_normalise(a, (span){written, length});
    return written[length] == '.' ? arena_printf(a, "%s.", name) : name;
}

static const key_row *find_key(section_kind kind, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(KEYS); i++)
        if (KEYS[i].kind == kind && strcmp(KEYS[i].name, name) == 0)
            return &KEYS[i];
    return NULL;
}

static bool is_code(const key_row *row)
{
    return row->style == HOLDS_COMMAND || row->style == HOLDS_SQL;
}

const char *config_escape(arena *a, const char *key, const char *value)
{
    const key_row *row = find_key(SECTION_SOURCE, key_name(a, key));
    return row && is_code(row) ? value : environment_escape(a, value);
}

/* SQL goes on in every line that is indented further, unless that line sets a source's key. A
 * command goes on after a backslash, and a list after a comma or below an empty value. */
static bool continues(arena *a, const ini_entry *above, const char *line, bool deeper)
{
    const char *key = key_name(a, above->key);
    const size_t length = strlen(above->value);
    const char *last = above->value + (length > 0 ? length - 1 : 0);
    const key_row *row = find_key(SECTION_SOURCE, key);
    if (row && row->style == HOLDS_SQL)
        return deeper && !(strchr(line, '=') && find_key(SECTION_SOURCE, key_name(a, line)));
    if (strcmp(key, "command") == 0)
        return *last == '\\';
    /* The colon of a ${NAME:-default} ends no key. */
    const char *mark = strpbrk(line, "=:");
    const char *variable = strstr(line, "${");
    const bool sets_key = mark && (!variable || mark < variable);
    return (*last == ',' || (length == 0 && deeper)) && !sets_key;
}

typedef enum { MARK_LITERAL, MARK_COMMENT, MARK_UNCLEAR } mark_meaning;

/* Whether the # or ; at `at` starts a comment. `before` is the last character ahead of it that is
 * not a blank, or 0. */
static mark_meaning meaning_of(const char *value, const char *at, char before, value_style style)
{
    const bool after_blank = at == value || isspace((unsigned char)at[-1]);
    const bool ends_word = !at[1] || isspace((unsigned char)at[1]);
    const bool starts_item = !before || before == ',' || before == '=';
    if (style == HOLDS_KEYWORD)
        return MARK_COMMENT;
    if (!after_blank)
        return ends_word && at[1] ? MARK_UNCLEAR : MARK_LITERAL;
    if (*at == ';' || style == HOLDS_CHARACTER)
        return MARK_COMMENT;
    if (style == HOLDS_TEXT || style == HOLDS_TRAILER)
        return ends_word ? MARK_COMMENT : MARK_UNCLEAR;
    if (at[1] == ',' || (style == HOLDS_WORDS && starts_item && !ends_word))
        return MARK_LITERAL;
    return ends_word && !starts_item && !strchr(at, ',') ? MARK_COMMENT : MARK_UNCLEAR;
}

/* NULL if a # or ; might be either a comment or a part of the value. */
static const char *without_comment(arena *a, const char *value, value_style style)
{
    if (style == HOLDS_COMMAND || style == HOLDS_SQL)
        return value;
    const char *at = value;
    if (style == HOLDS_TRAILER && *at != '"')
        at = strchrnul(value, '{');
    else if (style == HOLDS_CHARACTER && (*at == ';' || *at == '#'))
        at++;
    const char *end = at;
    for (; *at; at++) {
        const char before = *(end > value ? end - 1 : "");
        const bool opens = (*at == '"' || *at == '\'') && (!before || strchr(",=:", before));
        const char *close = opens ? strchr(at + 1, *at) : NULL;
        if (close)
            at = close;
        const mark_meaning meaning =
            strchr("#;", *at) ? meaning_of(value, at, before, style) : MARK_LITERAL;
        if (meaning == MARK_UNCLEAR || (meaning == MARK_COMMENT && strchr(at, '\n')))
            return NULL;
        if (meaning == MARK_COMMENT)
            break;
        if (!isspace((unsigned char)*at))
            end = at + 1;
    }
    return arena_copy_bytes(a, value, (size_t)(end - value));
}

static bool unknown_key(config *c, const section *s, int line, const char *name)
{
    names choices = {0};
    const key_row *elsewhere = NULL;
    for (size_t i = 0; i < COUNT_OF(KEYS); i++) {
        if (KEYS[i].kind == s->kind)
            names_add(c->a, &choices, KEYS[i].name);
        else if (!elsewhere && strcmp(KEYS[i].name, name) == 0)
            elsewhere = &KEYS[i];
    }
    config_unknown(c, line, "key", name, choices);
    error_detail(c->err, "It stands in %s.", s->title);
    if (find_key(s->kind, arena_printf(c->a, "%s.", name)))
        return config_hint(c, "Write \"%s.<name> = ...\".", name);
    if (s->kind == SECTION_SOURCE && text_equal(name, "filter"))
        return config_hint(c, "Did you mean \"where\"?");
    if (elsewhere)
        config_hint(c, "It belongs in a [%s] section.", CONFIG_SECTION_NAMES[elsewhere->kind]);
    return false;
}

/* `written` has the section's keys so far, also those that came out empty. */
static bool add_setting(config *c, section *s, section *written, const ini_entry *entry)
{
    const int line = entry->line;
    const char *key = key_name(c->a, entry->key);
    const key_row *row = find_key(s->kind, key);
    if (!row)
        return unknown_key(c, s, line, key);
    const char *dot = strchrnul(entry->key, '.');
    const char *subject = identifier_normalise(c->a, (span){dot, strlen(dot)});
    if (*dot && !*subject)
        return config_fail(c, line, "\"%s\" needs a name after its dot", key);
    const setting *first = config_find_subject(written, key, subject);
    if (first)
        return config_fail(c, line, "\"%s%s\" is set twice in %s, first on %s", key, subject,
                           s->title, config_other_line(c, line, first->line));
    const char *value = without_comment(c->a, entry->value, row->style);
    if (!value) {
        config_fail(c, line, "cannot tell whether # or ; starts a comment in \"%s%s\"", key,
                    subject);
        return config_hint(c, "Put a comment on a line of its own, or the text in double quotes.");
    }
    const bool unsets = s->dated && !*value;
    const bool is_empty =
        row->style == HOLDS_SQL ? !*value : !*config_unquote(c->a, (span){value, strlen(value)});
    if (!unsets && is_empty) {
        config_fail(c, line, "\"%s%s\" has no value", key, subject);
        return config_hint(c, "%s",
                           row->style == HOLDS_CHARACTER ? "Write a character, tab, space or none."
                                                         : "Give it one, or remove the line.");
    }
    setting fresh = {row->name, subject, value, value, line, row->source_kinds};
    *ARENA_PUSH(c->a, written->settings, written->count) = fresh;
    if (!is_code(row) && !environment_expand(c, &fresh))
        return false;
    /* With ${NAME:-} a key may come out empty, and then it is as if its line were absent. */
    if (unsets || is_code(row) || *config_text(c, &fresh))
        *ARENA_PUSH(c->a, s->settings, s->count) = fresh;
    return true;
}

const char *config_dated_title(arena *a, const char *name, instant until)
{
    char *date = clock_iso(a, until);
    if ((until + 1) % ONE_DAY == 0)
        *strchr(date, 'T') = '\0';
    else
        *strchr(date, (until + 1) % MICROSECONDS == 0 ? '.' : 'Z') = '\0';
    return arena_printf(a, "[source %s until %s]", name, date);
}

/* The last word "until" that has a kind and a name before it, or NULL. Outside a source it is part
 * of the name unless a digit follows, as in [satellite offer valid until]. */
static const char *find_until(const char *title)
{
    const char *found = NULL;
    size_t word = 0;
    for (const char *at = title; *(at += strspn(at, " \t")); word++) {
        const size_t length = strcspn(at, " \t");
        if (word >= 2 && length == strlen("until") && strncasecmp(at, "until", length) == 0)
            found = at;
        at += length;
    }
    const bool is_source = strncasecmp(title + strspn(title, " \t"), "source", 6) == 0;
    return found && (is_source || strpbrk(found, "0123456789")) ? found : NULL;
}

/* A date covers its whole day, and a time its whole second. */
static bool date_section(config *c, section *s, const char *written)
{
    if (s->kind != SECTION_SOURCE)
        return config_fail(c, s->line, "only a [source] can have \"until\" and a date");
    const char *date = config_unquote(c->a, (span){written, strlen(written)});
    s->until = clock_parse(date);
    if (s->until == NO_INSTANT) {
        config_fail(c, s->line, "\"until\" needs a date, not \"%s\"", date);
        return config_hint(c, "Write 2026-03-02 or, in UTC, 2026-03-02T06:00:00.");
    }
    if (strlen(date) <= strlen("2026-03-02") && !strpbrk(date, "T _"))
        s->until += ONE_DAY - 1;
    else if (!strchr(date, '.'))
        s->until += MICROSECONDS - 1;
    s->dated = true;
    s->title = config_dated_title(c->a, s->name, s->until);
    return true;
}

static bool name_section(config *c, section *s, const char *title)
{
    const char *until = find_until(title);
    const char *words =
        identifier_normalise(c->a, (span){title, until ? (size_t)(until - title) : strlen(title)});
    const size_t length = strcspn(words, "_");
    const char *kind = arena_copy_bytes(c->a, words, length);
    names kinds = {0};
    for (size_t i = 0; i < COUNT_OF(CONFIG_SECTION_NAMES); i++)
        names_add(c->a, &kinds, CONFIG_SECTION_NAMES[i]);
    if (!names_have(kinds, kind))
        return config_unknown(c, s->line, "section", kind, kinds);
    s->kind = (section_kind)names_find(kinds, kind);
    s->name = words + length + (words[length] != '\0');
    s->title = arena_printf(c->a, "[%s%s%s]", kind, *s->name ? " " : "", s->name);
    if (s->kind == SECTION_WAREHOUSE && *s->name)
        return config_fail(c, s->line, "[warehouse] takes no name");
    if (s->kind == SECTION_WAREHOUSE && c->file_count > 1) {
        config_fail(c, s->line, "an included file cannot have a [warehouse] section");
        return config_hint(c, "Move its keys to %s, or leave this file out of \"include\".",
                           c->path);
    }
    if (s->kind != SECTION_WAREHOUSE && !*s->name)
        return config_fail(c, s->line, "%s needs a name, as in [%s customer]", s->title, kind);
    if (!config_check_name(c, s->line, s->name))
        return false;
    if (until && !date_section(c, s, until + strlen("until")))
        return false;
    for (const section *other = c->sections; other < s; other++)
        if (strcmp(other->title, s->title) == 0)
            return config_fail(c, s->line, "%s appears twice, first on %s", s->title,
                               config_other_line(c, s->line, other->line));
    return true;
}

static bool ends_in_sql(arena *a, const ini_file *file)
{
    const ini_section *last = &file->sections[file->count - 1];
    if (last->count == 0)
        return false;
    const key_row *row = find_key(SECTION_SOURCE, key_name(a, last->entries[last->count - 1].key));
    return row && row->style == HOLDS_SQL;
}

/* `*lines` counts the lines of all the files so far. */
static bool read_file(config *c, const char *path, span text, int *lines)
{
    const int before = *lines;
    *ARENA_PUSH(c->a, c->files, c->file_count) = (config_file){path, before};
    const ini_file file = ini_file_read(c->a, text, continues);
    *lines += file.line_count;
    if (file.fault) {
        config_fail(c, *lines, "%s", file.fault);
        if (file.stray_line && ends_in_sql(c->a, &file))
            config_hint(c, "If it belongs to the SQL above, indent it further than that key.");
        return false;
    }
    for (size_t i = 0; i < file.count; i++) {
        section *s = ARENA_PUSH(c->a, c->sections, c->count);
        *s = (section){.line = before + file.sections[i].line};
        if (!name_section(c, s, file.sections[i].title))
            return false;
        section written = {0};
        for (size_t j = 0; j < file.sections[i].count; j++) {
            ini_entry entry = file.sections[i].entries[j];
            entry.line += before;
            if (!add_setting(c, s, &written, &entry))
                return false;
        }
    }
    return true;
}

bool config_read(config *c, span text)
{
    int lines = 0;
    if (!read_file(c, c->path, text, &lines))
        return false;
    const setting *include = NULL;
    for (size_t i = 0; i < c->count && !include; i++)
        include = config_find(&c->sections[i], "include");
    if (!include)
        return true;
    const names paths = config_files_included(c, include);
    size_t bytes = text.length;
    for (size_t i = 0; i < paths.count && config_ok(c); i++) {
        const char *path = paths.items[i];
        if (!config_files_read(c->a, path, &text))
            return config_fail(c, include->line, "could not read %s: %s", path, strerror(errno));
        bytes += text.length;
        if (bytes > CONFIG_MAX_BYTES)
            return config_fail(c, include->line, "with %s the config is larger than 4 MiB", path);
        read_file(c, path, text, &lines);
    }
    return config_ok(c);
}
