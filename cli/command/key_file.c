#include "cli/command/key_file.h"

#include "common/base/blank.h"
#include "common/config/config_files.h"
#include "common/model/identifier.h"
#include "stage/csv/fields.h"
#include "stage/csv/splitter.h"
#include "stage/io/decoder.h"

/* A key of one part may have any sign in it, so its line is not split. */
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

static names parts_of(arena *a, record line, size_t count)
{
    names parts = {0};
    for (const char *d = count == 1 ? "\n" : "\t;,"; *d && parts.count != count; d++)
        parts = split_line(a, line, *d);
    return parts;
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
        if (blank_trim(line.raw).length == 0)
            continue;
        const key_to_erase key = {parts_of(a, line, columns.count),
                                  arena_printf(a, "line %s", text_number(a, line.line))};
        if (key.parts.count != columns.count) {
            error_set(err, DV_USAGE, "%s of \"%s\" is not a key", key.place, path);
            return error_hint(err, "Give its %s, in quotes if need be. Nothing was erased.",
                              names_join(a, columns, " and "));
        }
        if (options->key_count > 0 || !is_header(a, key.parts, columns))
            *ARENA_PUSH(a, keys, options->key_count) = key;
    }
    options->keys = keys;
    return options->key_count > 0 || error_set(err, DV_USAGE, "\"%s\" has no key", path);
}
