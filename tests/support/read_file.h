/* A file through the reader and its decoder, as one line of text. For tests and the fuzzer. */
#ifndef DV_TESTS_SUPPORT_READ_FILE_H
#define DV_TESTS_SUPPORT_READ_FILE_H

#include <inttypes.h>

#include "stage/format/reader.h"

static inline void show_row(buffer *out, const record *r, fields f, size_t columns, bool lines)
{
    buffer_add_text(out, " / ");
    if (lines || f.outcome != FIELDS_OK)
        buffer_printf(out, "line %" PRId64 " ", r->line);
    if (f.outcome != FIELDS_OK)
        buffer_add_text(out, f.reason);
    for (size_t i = 0; f.outcome == FIELDS_OK && i < columns; i++) {
        buffer_add_text(out, i > 0 ? "|" : "");
        const span value = f.values[i].data ? f.values[i] : (span){"~", 1};
        buffer_add(out, value.data, value.length);
    }
}

/* "id|name / 1|a / 2|~ / line 4 has 3 fields ...", where ~ is NULL. NULL on failure. */
static inline const char *read_file(arena *a, const reader_options *options, bool lines,
                                    dv_error *err)
{
    reader *r = reader_open(a, options, err);
    if (!r)
        return NULL;
    const names header = reader_columns(r)->header;
    const row_decoder decoder = row_decoder_new(r);
    buffer out = {0};
    buffer_add_text(&out, names_join(a, header, "|"));
    chunk c = {0};
    int64_t rows = 0;
    bool ok = true;
    while ((ok = reader_next(r, &c, err)) && c.count > 0)
        for (size_t i = 0; i < c.count; i++) {
            const fields f = row_decoder_decode(decoder, &c.records[i]);
            if (f.outcome != FIELDS_BLANK) {
                show_row(&out, &c.records[i], f, header.count, lines);
                rows++;
            }
        }
    ok = ok && reader_finish(r, rows, err);
    chunk_free(&c);
    row_decoder_free(decoder);
    reader_close(r);
    const char *text = buffer_finish(&out, a);
    return ok ? text : NULL;
}

#endif
