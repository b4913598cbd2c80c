/* The keys of a [source] that say how its text is read: shape, encoding, aliases and types. */
#include <ctype.h>
#include <iconv.h>
#include <strings.h>

#include "common/base/address.h"
#include "common/model/builder.h"
#include "common/model/identifier.h"

enum { MAX_WIDTH = 16 * 1024 * 1024, MAX_SKIPPED = 50, MAX_HEADER_LINES = 10, MAX_MARK_BYTES = 16 };

const char *const FILE_KIND_WORDS[] = {"csv", "jsonl", "json", "parquet", "xlsx", NULL};

/* The keys that lead from a delivered file to its text. */
static void read_packaging(config *c, const section *s, file_format *format)
{
    const setting *kind = config_find(s, "format");
    const setting *sheet = config_find(s, "sheet");
    const setting *convert = config_find(s, "convert");
    const setting *timeout = config_find(s, "timeout");
    if (kind)
        format->kind = (file_kind)(FILE_CSV + config_choice(c, kind, FILE_KIND_WORDS, 0));
    format->member = config_text(c, config_find(s, "member"));
    format->sheet = config_text(c, sheet);
    format->convert = convert ? convert->value : NULL;
    if (sheet && kind && format->kind != FILE_XLSX && !s->dated)
        config_fail(c, sheet->line, "\"sheet\" does not go with \"format = %s\"",
                    file_kind_word(format->kind));
    const char *files = config_text(c, config_find(s, "files"));
    if (timeout && !convert && files && !address_is_remote(files) && !s->dated)
        config_fail(
            c, timeout->line,
            "\"timeout\" does not go with \"files\" in %s, unless it has \"convert\" or a remote inbox",
            s->title);
}

/* A comment's prefix, or a delimiter of several bytes. */
static const char *read_mark(config *c, const setting *where, const file_format *format)
{
    const char *text = config_text(c, where);
    if (strlen(text) > MAX_MARK_BYTES)
        config_fail(c, where->line, "\"%s\" is too long: the limit is %d bytes", where->key,
                    MAX_MARK_BYTES);
    if (strpbrk(text, "\r\n") || (format->quote && strchr(text, format->quote)))
        config_fail(c, where->line, "\"%s\" cannot hold the quote or a line end", where->key);
    return text;
}

/* Not a character, nor the name or code of one. */
static bool is_long_delimiter(const char *text)
{
    const char *sign = text;
    while (isalnum((unsigned char)*sign))
        sign++;
    return *sign && strlen(text) > 1 && !strchr(text, '\\');
}

static void read_delimiter(config *c, const setting *where, file_format *format)
{
    if (where && is_long_delimiter(config_text(c, where))) {
        format->long_delimiter = read_mark(c, where, format);
        format->delimiter = *format->long_delimiter;
    } else {
        format->delimiter = config_character(c, where, 0);
    }
}

static void read_separators(config *c, const section *s, file_format *format)
{
    const setting *delimiter = config_find(s, "delimiter");
    const setting *quote = config_find(s, "quote");
    const setting *escape = config_find(s, "escape");
    format->quote = config_character(c, quote, config_find(s, "widths") ? 0 : '"');
    format->escape = config_character(c, escape, 0);
    read_delimiter(c, delimiter, format);
    /* A doubled quote is always understood. */
    if (format->escape == format->quote)
        format->escape = 0;
    if (escape && format->escape && format->escape != '\\')
        config_fail(c, escape->line, "\"escape\" can only be backslash or none");
    if (delimiter && !format->delimiter)
        config_fail(c, delimiter->line, "\"delimiter\" cannot be none");
    if (delimiter && (format->delimiter == format->quote || format->delimiter == format->escape))
        config_fail(c, delimiter->line, "the delimiter cannot also be the quote or the escape");
    if (quote && format->quote && strchr(delimiter ? " " : " ,;\t|", format->quote))
        config_fail(c, quote->line, "\"quote\" cannot be a space or a separator");
}

static const char *read_encoding(config *c, const setting *where)
{
    const char *name = config_text(c, where);
    if (!name)
        return NULL;
    const char *plain = identifier_normalise(c->a, (span){name, strlen(name)});
    if (strcmp(plain, "utf_8") == 0 || strcmp(plain, "utf8") == 0)
        return NULL;
    /* //IGNORE and //TRANSLIT would lose characters silently, and no name at all means the
     * locale's. */
    if (*plain && !strchr(name, '/')) {
        iconv_t converter = iconv_open("UTF-8", name);
        if ((intptr_t)converter != -1) {
            iconv_close(converter);
            return name;
        }
    }
    config_fail(c, where->line, "unknown encoding \"%s\"", name);
    config_hint(c, "Write a name that \"iconv -l\" lists: windows-1252, latin1, utf-16, ibm037.");
    return NULL;
}

static void read_widths(config *c, const section *s, file_format *format)
{
    const setting *where = config_find(s, "widths");
    if (!where)
        return;
    config_excludes(c, s, "widths", "delimiter");
    config_excludes(c, s, "widths", "quote");
    config_excludes(c, s, "widths", "escape");
    const names items = config_items(c, where, where->value);
    size_t *widths = ARENA_NEW(c->a, size_t, items.count);
    for (size_t i = 0; i < items.count; i++)
        widths[i] = config_number_in(c, where, items.items[i], 1, MAX_WIDTH);
    format->widths = widths;
    format->width_count = items.count;
    if (!format->has_header && items.count != format->columns.count)
        config_fail(c, where->line, "\"widths\" has %zu items but \"columns\" has %zu", items.count,
                    format->columns.count);
}

static void read_header(model_builder *b, source_builder *s)
{
    file_format *format = &s->source->format;
    const setting *header = config_find(s->section, "header");
    const setting *columns = config_find(s->section, "columns");
    format->has_header =
        config_boolean(b->config, header, !(columns && config_find(s->section, "widths")));
    if (columns)
        format->columns = builder_column_names(b, s, columns, columns->value);
    if (columns && format->has_header) {
        config_fail(b->config, columns->line, "a source's \"columns\" needs \"header = no\"");
        config_hint(b->config,
                    "To choose what is stored, set \"columns\" in the satellite or fact.");
    }
    if (header && !columns && !format->has_header)
        config_fail(b->config, header->line, "\"header = no\" needs \"columns\"");
    const setting *skip = config_find(s->section, "skip_lines");
    format->skip_lines = config_number(b->config, skip, 0, MAX_SKIPPED, 0);
    if (skip && format->has_header) {
        config_fail(b->config, skip->line, "\"skip_lines\" needs \"header = no\"");
        config_hint(b->config, "Lines above a header are skipped without a setting.");
    }
    const setting *lines = config_find(s->section, "header_lines");
    format->extra_header_lines = config_number(b->config, lines, 1, MAX_HEADER_LINES, 1) - 1;
    if (lines && !format->has_header) {
        config_fail(b->config, lines->line, "\"header_lines\" does not go with \"header = no\"");
        config_hint(b->config, "To pass over lines above the rows, set \"skip_lines\".");
    }
}

static const char *read_comment(config *c, const setting *where, const file_format *format)
{
    if (!where || strcasecmp(where->value, "none") == 0)
        return NULL;
    return read_mark(c, where, format);
}

static void read_column_null(model_builder *b, source_builder *s, const setting *where)
{
    file_format *format = &s->source->format;
    const char *column = builder_column_name(b, s, where->subject);
    builder_use_column(b, s, where->line, column);
    for (size_t i = 0; i < format->column_null_count; i++)
        if (text_equal(s->column_nulls[i].column, column))
            config_fail(b->config, where->line, "\"null.%s\" is set twice", column);
    *ARENA_PUSH(b->a, s->column_nulls, format->column_null_count) =
        (column_null){.column = column, .words = config_items(b->config, where, where->value)};
    format->column_nulls = s->column_nulls;
}

static void read_pin(model_builder *b, source_builder *s, const setting *where)
{
    file_format *format = &s->source->format;
    const header_pin pin = {builder_column_name(b, s, where->subject),
                            config_text(b->config, where)};
    for (size_t i = 0; i < format->pin_count; i++)
        if (text_equal(s->pins[i].label, pin.label))
            config_fail(b->config, where->line, "\"%s\" is in both header.%s and header.%s",
                        pin.label, s->pins[i].column, pin.column);
    *ARENA_PUSH(b->a, s->pins, format->pin_count) = pin;
    format->pins = s->pins;
}

static const char *read_trailer(config *c, const setting *where)
{
    const char *text = config_text(c, where);
    const char *count = strstr(text, "{count}");
    if (count && strstr(count + 1, "{count}"))
        config_fail(c, where->line, "\"trailer\" can hold {count} only once");
    if (!*identifier_normalise(c->a, (span){text, strlen(text)}))
        config_fail(c, where->line, "\"trailer\" needs a word or {count} to tell it from a row");
    return text;
}

static void read_alias(model_builder *b, source_builder *s, const setting *where)
{
    /* The headers are those of the file, before any is set apart. */
    const source_builder plain = {.source = s->source};
    file_format *format = &s->source->format;
    const column_alias alias = {builder_column_name(b, s, where->subject),
                                builder_column_names(b, &plain, where, where->value)};
    for (size_t i = 0; i < format->alias_count; i++) {
        const column_alias *other = &s->aliases[i];
        const char *shared = NULL;
        if (names_have(other->headers, alias.column) || text_equal(other->column, alias.column))
            shared = alias.column;
        for (size_t j = 0; j < alias.headers.count; j++)
            if (names_have(other->headers, alias.headers.items[j]) ||
                text_equal(other->column, alias.headers.items[j]))
                shared = alias.headers.items[j];
        if (shared)
            config_fail(b->config, where->line, "\"%s\" is in both alias.%s and alias.%s", shared,
                        other->column, alias.column);
    }
    *ARENA_PUSH(b->a, s->aliases, format->alias_count) = alias;
    format->aliases = s->aliases;
}

void builder_read_format(model_builder *b, source_builder *s)
{
    static const char *const SHORT_ROWS[] = {"reject", "pad", NULL};
    static const char *const TOTAL_ROWS[] = {"reject", "skip", "keep", NULL};
    config *c = b->config;
    file_format *format = &s->source->format;
    read_packaging(c, s->section, format);
    read_separators(c, s->section, format);
    if (s->source->query && !format->delimiter)
        format->delimiter = ',';
    format->encoding = read_encoding(c, config_find(s->section, "encoding"));
    read_header(b, s);
    read_widths(c, s->section, format);
    format->comment = read_comment(c, config_find(s->section, "comment"), format);
    format->footer_lines =
        config_number(c, config_find(s->section, "footer_lines"), 0, MAX_SKIPPED, 0);
    format->pad_short_rows =
        config_choice(c, config_find(s->section, "short_rows"), SHORT_ROWS, 0) == 1;
    format->total_rows =
        (total_rule)config_choice(c, config_find(s->section, "total_rows"), TOTAL_ROWS, 0);
    for (size_t i = 0; i < s->section->count; i++) {
        const setting *where = &s->section->settings[i];
        if (strcmp(where->key, "null") == 0) {
            format->null_words = config_items(c, where, where->value);
        } else if (strcmp(where->key, "trim") == 0) {
            format->trim = config_boolean(c, where, false) ? TRIM_YES : TRIM_NO;
        } else if (strcmp(where->key, "alias.") == 0) {
            read_alias(b, s, where);
        } else if (strcmp(where->key, "header.") == 0) {
            read_pin(b, s, where);
        } else if (strcmp(where->key, "trailer") == 0) {
            format->trailer = read_trailer(c, where);
        }
    }
    /* These need all the aliases. */
    for (size_t i = 0; i < s->section->count; i++)
        if (strcmp(s->section->settings[i].key, "null.") == 0)
            read_column_null(b, s, &s->section->settings[i]);
}

static const timezone_rules *read_zone(model_builder *b, const setting *where)
{
    const char *name = config_text(b->config, where);
    if (!name)
        return NULL;
    for (size_t i = 0; i < b->zone_count; i++)
        if (strcmp(timezone_name(b->zones[i]), name) == 0)
            return b->zones[i];
    const timezone_rules *zone = timezone_load(b->a, name);
    if (zone) {
        *ARENA_PUSH(b->a, b->zones, b->zone_count) = zone;
    } else {
        config_fail(b->config, where->line, "unknown timezone \"%s\"", name);
        config_hint(b->config,
                    "Write an offset such as +02:00, or a name from the tzdata package "
                    "such as Europe/Berlin, with its capitals.");
    }
    return zone;
}

static void read_type(model_builder *b, source_builder *s, const setting *where)
{
    const char *column = builder_column_name(b, s, where->subject);
    builder_use_column(b, s, where->line, column);
    if (model_type_index(s->source, column) != NOT_FOUND || names_have(s->text_columns, column))
        config_fail(b->config, where->line, "the column \"%s\" has two types", column);

    const char *text = config_text(b->config, where);
    const size_t length = strcspn(text, " \t");
    const char *word = identifier_normalise(b->a, (span){text, length});
    names types = {0};
    for (value_type type = TYPE_TEXT; type <= TYPE_BOOLEAN; type++)
        names_add(b->a, &types, value_type_name(type));
    if (!names_have(types, word)) {
        config_unknown(b->config, where->line, "type", word, types);
        return;
    }
    value_format format = s->locale;
    format.type = (value_type)names_find(types, word);
    if (s->undated && format.type != model_type(s->undated, column)) {
        config_fail(b->config, where->line,
                    "a dated section cannot change the type of \"%s\" from %s to %s", column,
                    value_type_name(model_type(s->undated, column)), word);
        config_hint(b->config,
                    "A column has one type at all dates; only its format may differ. "
                    "Set the type in [source %s].",
                    s->source->name);
    }
    const char *pattern = config_unquote(b->a, (span){text + length, strlen(text + length)});
    const char *fault = *pattern ? value_set_pattern(b->a, &format, pattern) : NULL;
    if (fault)
        config_fail(b->config, where->line, "the format \"%s\" %s", pattern, fault);
    if (format.type == TYPE_TEXT)
        names_add(b->a, &s->text_columns, column);
    else
        builder_add_type(b, s, column, format);
}

void builder_read_types(model_builder *b, source_builder *s)
{
    const setting *mark = config_find(s->section, "decimal_mark");
    s->locale.decimal_mark = config_character(b->config, mark, 0);
    if (mark && s->locale.decimal_mark != '.' && s->locale.decimal_mark != ',')
        config_fail(b->config, mark->line, "\"decimal_mark\" must be a point or a comma");
    s->locale.zone = read_zone(b, config_find(s->section, "timezone"));
    s->locale.pivot_year =
        (int)config_number(b->config, config_find(s->section, "pivot_year"), 1000, 9900, 0);
    for (size_t i = 0; i < s->section->count; i++)
        if (strcmp(s->section->settings[i].key, "type.") == 0)
            read_type(b, s, &s->section->settings[i]);
}
