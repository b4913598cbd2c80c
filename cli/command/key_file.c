#include "cli/command/key_file.h"

#include "common/base/blank.h"
#include "common/config/config_files.h"
#include "common/model/identifier.h"
#include "stage/csv/fields.h"
#include "stage/csv/splitter.h"
#include "stage/io/decoder.h"

static names split_line(arena *a, record line, char delimiter)
{
    const dialect d = {.format = &(file_format){0}, .delimiter = delimiter, .quote = '"'};
    chunk split = {0};
    splitter s = splitter_start(&d, line.line);
    splitter_finish(&s, line.raw, &split);
    field_parser *parser = field_parser_new(&d);
    const fields f = fields_split(parser, &split.records[0]);
    names parts = {0};
    for (size_t i = 0; f.outcome == FIELDS_OK && i < f.found && i <= COLUMN_LIMIT; i++)
        names_add(a, &parts, arena_copy_bytes(a, f.values[i].data, f.values[i].length));
    field_parser_free(parser);
    chunk_free(&split);
    return parts;
}

static bool is_empty(const char *text)
{
    return blank_trim((span){text, strlen(text)}).length == 0;
}

/* A spreadsheet adds an empty field for each further column that was ever used. No parts if the
 * line has another number of them. */
static names parts_of(arena *a, record line, size_t count)
{
    bool has_delimiter = false;
    for (const char *d = "\t;,"; *d; d++) {
        names parts = split_line(a, line, *d);
        if (parts.count < 2)
            continue;
        has_delimiter = true;
        while (parts.count > count && is_empty(parts.items[parts.count - 1]))
            parts.count--;
        if (parts.count == count)
            return parts;
    }
    return has_delimiter ? (names){0} : split_line(a, line, '\n');
}

/* An empty row of a spreadsheet, or the line by which it names its delimiter. */
static bool is_filler(arena *a, record line)
{
    const char *text = arena_copy_bytes(a, line.raw.data, line.raw.length);
    const bool has_sep = line.line == 1 && strncmp(text, "sep=", strlen("sep=")) == 0;
    text += has_sep ? strlen("sep=") : 0;
    return is_empty(text + strspn(text, "\t;,\" \x1a"));
}

static bool is_header(arena *a, names parts, names columns)
{
    for (size_t i = 0; i < parts.count; i++)
        if (!text_equal(identifier_column(a, (span){parts.items[i], strlen(parts.items[i])}),
                        columns.items[i]))
            return false;
    return true;
}

static bool read_text(arena *a, const char *path, span *text, dv_error *err)
{
    if (!config_files_read(a, text_equal(path, "-") ? "/dev/stdin" : path, text)) {
        error_system(err, "could not read \"%s\"", path);
        err->code = DV_USAGE;
        return false;
    }
    if (text->length > CONFIG_MAX_BYTES) {
        error_set(err, DV_USAGE, "\"%s\" is larger than 4 MiB", path);
        return error_hint(err, "Split it, and erase the keys of each piece.");
    }
    if (text_valid_length(text->data, text->length) < text->length) {
        error_set(err, DV_USAGE, "\"%s\" is not UTF-8 text", path);
        return error_hint(err, "Save it as UTF-8, with one key on each line.");
    }
    const size_t mark = strlen(UTF8_BOM);
    if (text->length >= mark && memcmp(text->data, UTF8_BOM, mark) == 0)
        *text = (span){text->data + mark, text->length - mark};
    return true;
}

bool key_file_read(arena *a, const char *path, names columns, erase_options *options, dv_error *err)
{
    record rest = {.line = 1};
    if (!read_text(a, path, &rest.raw, err))
        return false;
    key_to_erase *keys = NULL;
    for (record line; splitter_take_line(&rest, &line);) {
        if (is_filler(a, line))
            continue;
        const key_to_erase key = {parts_of(a, line, columns.count),
                                  arena_printf(a, "line %s", text_number(a, line.line))};
        if (key.parts.count != columns.count) {
            error_set(err, DV_USAGE, "%s of \"%s\" is not a key", key.place, path);
            return error_hint(
                err,
                "Give only its %s, in quotes if that has a comma, semicolon or tab. Nothing was erased.",
                names_join(a, columns, " and "));
        }
        if (options->key_count > 0 || !is_header(a, key.parts, columns))
            *ARENA_PUSH(a, keys, options->key_count) = key;
    }
    options->keys = keys;
    return options->key_count > 0 || error_set(err, DV_USAGE, "\"%s\" has no key", path);
}
