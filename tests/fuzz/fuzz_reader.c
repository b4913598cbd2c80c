/* Two bytes pick the settings and one the chunk size, and a fourth from 0xf0 up more settings; the
 * rest is the file. It must give valid UTF-8 or be refused as bad input, and give the same for any
 * chunk size. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/support/read_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const char *columns[] = {"a", "b", "c"};
static const char *others[] = {"x"};

static file_format format_numbered(unsigned low, unsigned high)
{
    static const char *const ENCODINGS[] = {NULL, NULL,           NULL,       NULL,
                                            NULL, "windows-1252", "utf-16le", "shift_jis"};
    static const size_t WIDTHS[] = {2, 9, 3};
    static const column_alias ALIAS = {"a", {others, 1}};
    const bool fixed = (low & 3) == 3;
    return (file_format){.delimiter = (low & 3) == 2 ? ' ' : '\0',
                         .widths = WIDTHS,
                         .width_count = fixed ? COUNT_OF(WIDTHS) : 0,
                         .quote = low & 4 ? '\0' : '"',
                         .escape = low & 8 ? '\\' : '\0',
                         .has_header = !(low & 16),
                         .columns = {columns, low & 16 ? COUNT_OF(columns) : 0},
                         .encoding = ENCODINGS[low >> 5],
                         .null_words = {others, high & 1},
                         .trim = high & 2 ? TRIM_YES : TRIM_UNSET,
                         .pad_short_rows = high & 4,
                         .total_rows = high & 64 ? TOTALS_SKIP : TOTALS_REJECT,
                         .skip_lines = high >> 7,
                         .trailer = high & 8 ? "T*{count},*" : NULL,
                         .aliases = &ALIAS,
                         .alias_count = 1};
}

static void add_numbered(file_format *format, unsigned bits)
{
    static const column_null NULLS = {"b", {others, 1}, true};
    static const header_pin PIN = {"a_2", "A %"};
    if (bits & 1 && format->width_count == 0) {
        format->long_delimiter = "~|~";
        format->delimiter = '~';
    }
    format->comment = bits & 2 ? "//" : NULL;
    format->extra_header_lines = bits >> 2 & 1;
    format->footer_lines = bits & 8 ? 2 : 0;
    format->column_nulls = &NULLS;
    format->column_null_count = 1;
    format->pins = &PIN;
    format->pin_count = 1;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < 4)
        return 0;
    const bool more = data[3] >= 0xf0;
    const size_t skipped = more ? 4 : 3;
    const int fd = memfd_create("sample", 0);
    if (fd < 0 || write(fd, data + skipped, size - skipped) != (ssize_t)(size - skipped))
        abort();
    arena *a = arena_new();
    const model m = {0};
    source s = {.name = "s", .format = format_numbered(data[0], data[1])};
    if (more)
        add_numbered(&s.format, data[3]);
    batch_file file = {.name = "sample", .path = arena_printf(a, "/proc/self/fd/%d", fd)};
    reader_options options = {.model = &m,
                              .source = &s,
                              .file = &file,
                              .required = {columns, (size_t)data[1] >> 4 & 3},
                              .chunk_bytes = 4096};
    dv_error err = {0};
    const char *rows = read_file(a, &options, true, &err);
    options.chunk_bytes = (size_t)data[2] + 1;
    if (!text_equal(rows, read_file(a, &options, true, &err)) ||
        (rows ? text_valid_length(rows, strlen(rows)) < strlen(rows) : err.code != DV_BAD_INPUT))
        abort();
    arena_free(a);
    close(fd);
    return 0;
}
