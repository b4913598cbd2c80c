#include "stage/format/formats.h"

#include "common/base/compression.h"
#include "stage/csv/csv_format.h"
#include "stage/json/json_format.h"
#include "stage/parquet/parquet.h"
#include "stage/xlsx/xlsx.h"

static const struct {
    const format_ops *text;
    const table_ops *table;
} FORMATS[FILE_XLSX + 1] = {
    [FILE_CSV] = {.text = &CSV_FORMAT},   [FILE_JSONL] = {.text = &JSON_FORMAT},
    [FILE_JSON] = {.text = &JSON_FORMAT}, [FILE_PARQUET] = {.table = &PARQUET_TABLE},
    [FILE_XLSX] = {.table = &XLSX_TABLE},
};

static const struct {
    const char *ending;
    file_kind kind;
} ENDINGS[] = {{".jsonl", FILE_JSONL},     {".ndjson", FILE_JSONL}, {".json", FILE_JSON},
               {".parquet", FILE_PARQUET}, {".xlsx", FILE_XLSX},    {".xlsm", FILE_XLSX}};

file_kind formats_of_name(span name)
{
    for (size_t i = 0; i < COUNT_OF(ENDINGS); i++)
        if (compression_has_ending(name, ENDINGS[i].ending))
            return ENDINGS[i].kind;
    return FILE_CSV;
}

const format_ops *formats_text(file_kind kind)
{
    return FORMATS[kind].text;
}

const table_ops *formats_table(file_kind kind)
{
    return FORMATS[kind].table;
}

bool format_check_expansion(const char *file_name, uint64_t stored, uint64_t given, dv_error *err)
{
    if (given <= FREE_EXPANSION_BYTES || given / EXPANSION_LIMIT <= stored)
        return true;
    error_set(err, DV_BAD_INPUT, "file \"%s\" expands to more than %d times its size", file_name,
              EXPANSION_LIMIT);
    return error_hint(err, "If its contents are meant, have it delivered with less compression.");
}
