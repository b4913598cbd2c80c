/* The formats, by their file_kind. Each is either text, which a format_ops reads, or a table that
 * is first turned into text. */
#ifndef DV_STAGE_FORMAT_FORMATS_H
#define DV_STAGE_FORMAT_FORMATS_H

#include "stage/format/format.h"
#include "stage/io/temp_file.h"

/* Turns a workbook or a Parquet file into UTF-8 text. Faults of the file are DV_BAD_INPUT, and name
 * it. */
typedef struct {
    /* FILE_JSONL, or FILE_CSV with commas and double quotes. The source's `encoding`, `delimiter`,
     * `quote`, `escape` and `widths` do not apply to that text; its other keys do. */
    file_kind text;

    /* `bytes` lasts until close, and `options` only for the call. Only open may allocate from `a`.
     * NULL on failure. */
    void *(*open)(arena *a, const reader_options *options, const spool *bytes, dv_error *err);

    /* As byte_source_read. It gives the end only once it knows that the text is whole. */
    bool (*read)(void *table, buffer *out, size_t most, dv_error *err);

    /* Whether the file has data that is not in the text, such as other sheets. May be NULL. */
    bool (*has_others)(const void *table);
    void (*close)(void *table);
} table_ops;

/* By the name's last ending, in any case. FILE_CSV for one that says nothing else. */
file_kind formats_of_name(span name);

/* Each is NULL for the other sort of format. */
const format_ops *formats_text(file_kind kind);
const table_ops *formats_table(file_kind kind);

#endif
