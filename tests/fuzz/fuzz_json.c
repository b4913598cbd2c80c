/* One byte picks the chunk size and one the settings; the rest is a JSON file. It must give valid
 * UTF-8 or be refused as bad input, and give the same for any chunk size, with or without a guess
 * of its columns. Each array's canonical text must be its own canonical text, and an edit
 * of all columns must leave none of a row's values. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "stage/format/record_editor.h"
#include "stage/json/json_editor.h"
#include "stage/json/json_row.h"
#include "tests/support/read_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_arrays(arena *a, span text)
{
    row_parser *first = row_parser_new();
    row_parser *second = row_parser_new();
    const json_row row = row_parser_parse(first, text);
    for (size_t i = 0; i < row.count; i++) {
        const span array = row.cells[i].text;
        if (row.cells[i].kind != CELL_ARRAY)
            continue;
        const char *line = arena_printf(a, "{\"k\":%.*s}", (int)array.length, array.data);
        const json_row again = row_parser_parse(second, (span){line, strlen(line)});
        if (again.count != 1 || again.cells->text.length != array.length ||
            memcmp(again.cells->text.data, array.data, array.length) != 0)
            abort();
    }
    row_parser_free(first);
    row_parser_free(second);
}

static void check_edit(arena *a, const reader *r, row_parser *parser, span raw)
{
    const size_t width = reader_columns(r)->labels.count;
    value_edit *edits = ARENA_NEW(a, value_edit, width);
    for (size_t i = 0; i < width; i++)
        edits[i] = (value_edit){.is_set = true};
    buffer edited = {0};
    JSON_EDITOR.edit(reader_format_file(r), raw, edits, &edited);
    const json_row row = row_parser_parse(parser, buffer_span(&edited));
    if (row.fault)
        abort();
    for (size_t i = 0; i < row.count; i++)
        if (row.cells[i].kind != CELL_NULL)
            abort();
    buffer_free(&edited);
}

static void check_edits(arena *a, const reader_options *options)
{
    dv_error err = {0};
    reader *r = reader_open(a, options, &err);
    row_parser *parser = row_parser_new();
    chunk c = {0};
    while (r && reader_next(r, &c, &err) && c.count > 0)
        for (size_t i = 0; i < c.count; i++)
            if (!row_parser_parse(parser, c.records[i].raw).fault)
                check_edit(a, r, parser, c.records[i].raw);
    chunk_free(&c);
    row_parser_free(parser);
    reader_close(r);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *labels[] = {"a", "b.c", "B c", "x"};
    static const column_alias ALIAS = {"a", {labels + 3, 1}};
    if (size < 3)
        return 0;
    const span text = {(const char *)data + 2, size - 2};
    const int fd = memfd_create("sample", 0);
    if (fd < 0 || write(fd, text.data, text.length) != (ssize_t)text.length)
        abort();
    arena *a = arena_new();
    const model m = {0};
    const source s = {.name = "s",
                      .format = {.kind = data[1] & 1 ? FILE_JSON : FILE_JSONL,
                                 .encoding = data[1] >> 5 == 7 ? "utf-16le" : NULL,
                                 .trim = data[1] & 2 ? TRIM_YES : TRIM_UNSET,
                                 .aliases = &ALIAS,
                                 .alias_count = 1}};
    batch_file file = {.name = "sample", .path = arena_printf(a, "/proc/self/fd/%d", fd)};
    reader_options options = {.model = &m,
                              .source = &s,
                              .file = &file,
                              .required = {labels, data[1] >> 2 & 1},
                              .labels_before = {labels, data[1] >> 3 & 3}};
    dv_error err = {0};
    const char *rows = read_file(a, &options, true, &err);
    check_edits(a, &options);
    options.chunk_bytes = (size_t)data[0] + 1;
    options.guess_columns = true;
    if (!text_equal(rows, read_file(a, &options, true, &err)) ||
        (rows ? text_valid_length(rows, strlen(rows)) < strlen(rows) : err.code != DV_BAD_INPUT))
        abort();
    check_arrays(a, text);
    arena_free(a);
    close(fd);
    return 0;
}
