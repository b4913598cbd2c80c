/* Rows on standard output for other programs: JSON and CSV. */
#ifndef DV_CLI_OUTPUT_EXPORT_H
#define DV_CLI_OUTPUT_EXPORT_H

#include <jansson.h>

#include "common/ledger/ledger.h"

typedef enum { FORMAT_TEXT, FORMAT_JSONL, FORMAT_CSV, FORMAT_RAW_CSV, FORMAT_JSON } export_format;

/* On one line, without a line end. `flags` are jansson's. */
void export_json(const json_t *value, size_t flags);

/* Its two halves: the text, which the caller frees, and the printing of any valid JSON text. */
char *export_json_dump(const json_t *value, size_t flags);
void export_json_text(const char *text);

/* One line. NULL is an empty cell, and an empty string a quoted one. FORMAT_CSV puts an apostrophe
 * before a cell that a spreadsheet would take for a formula. */
void export_csv(export_format format, const char *const *cells, size_t count);

/* New JSON values, as docs/reference/commands.md describes them. NULL and NO_INSTANT give null. */
json_t *export_text(const char *text);
json_t *export_id(int64_t id); /* 0 gives null */
json_t *export_time(instant when);
json_t *export_seconds(double seconds);
json_t *export_names(names list);
json_t *export_files(const batch_file *files, size_t count);
json_t *export_batch(const batch *b);
json_t *export_batches(batches list);
json_t *export_changes(target_changes changes);
json_t *export_steps(step_costs costs);
json_t *export_error(const dv_error *err);

typedef struct {
    const char *name;
    json_t *value;
} export_field;

/* A new object, which takes over the values. The macro evaluates each of them once. */
json_t *export_object(const export_field *fields, size_t count);
#define EXPORT_OBJECT(...)                                                                         \
    export_object((const export_field[]){__VA_ARGS__},                                             \
                  COUNT_OF(((const export_field[]){__VA_ARGS__})))

#endif
