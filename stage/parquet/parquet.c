/* DuckDB runs twice: it describes the columns, and then prints the rows by a statement that is
 * written for their types (duckdb_sql.c). The text ends only when it has exited with status 0.
 *
 * What DuckDB says of the file is DV_BAD_INPUT. If it is missing, too old, killed or out of memory,
 * that is DV_FAILED, and the next run tries again. */
#include "stage/parquet/parquet.h"

#include <jansson.h>

#include "stage/csv/typed_csv.h"
#include "stage/io/child.h"
#include "stage/parquet/duckdb_sql.h"

/* Linux takes no longer argument. */
enum { STATEMENT_LIMIT = (128 << 10) - 1, DESCRIPTION_LIMIT = 1 << 20 };

static const char INSTALL_HINT[] =
    "Put DuckDB 1.4 or later on PATH, as by \"micromamba install -c conda-forge duckdb-cli\" or from duckdb.org. The next run then loads the file.";

typedef struct {
    const char *name;
    int fd;
    buffer header; /* until it is read */
    child *duckdb;
} parquet;

static void start(parquet *p, const char *statement)
{
    const char *arguments[] = {"duckdb",    "-init", "/dev/null",  "-batch", "-bail",  "-list",
                               "-noheader", "-c",    DUCKDB_SETUP, "-c",     statement};
    const char *environment[] = {"TZ=UTC"};
    child_close(p->duckdb);
    p->duckdb = child_start(&(child_spec){.title = "duckdb",
                                          .arguments = {arguments, COUNT_OF(arguments)},
                                          .environment = {environment, COUNT_OF(environment)},
                                          .input_file = p->fd});
}

static bool is_fault_of_file(child_outcome o)
{
    static const char *const OTHER_CAUSES[] = {"Out of Memory Error", "Parser Error",
                                               "Catalog Error", "Could not write"};
    for (size_t i = 0; i < COUNT_OF(OTHER_CAUSES); i++)
        if (strstr(o.errors, OTHER_CAUSES[i]))
            return false;
    return o.state == CHILD_EXITED && o.number == 1;
}

static bool explain_failure(const parquet *p, dv_error *err)
{
    const child_outcome o = child_look(p->duckdb);
    if (o.state == CHILD_RUNNING)
        return false;
    if (o.state == CHILD_NOT_FOUND) {
        error_set(err, DV_FAILED, "cannot read Parquet file \"%s\": duckdb is not installed",
                  p->name);
        return error_hint(err, INSTALL_HINT);
    }
    if (!is_fault_of_file(o)) {
        error_context(err, "could not read Parquet file \"%s\"", p->name);
        if (strstr(o.errors, "Out of Memory"))
            return error_hint(
                err, "DuckDB may take 2 GiB. Have the file written in smaller row groups.");
        return error_hint(err, "%s",
                          o.state == CHILD_EXITED ? INSTALL_HINT : "The next run tries again.");
    }
    error_set(err, DV_BAD_INPUT, "file \"%s\" cannot be read as Parquet", p->name);
    error_detail(err, "DuckDB says: %.*s", (int)strcspn(o.errors, "\n"), o.errors);
    return error_hint(err,
                      "Have it delivered again: whole, or without what DuckDB does not support.");
}

static bool too_wide(const parquet *p, dv_error *err)
{
    error_set(err, DV_BAD_INPUT, "Parquet file \"%s\" has more than %d columns or nested fields",
              p->name, COLUMN_LIMIT);
    return error_hint(err, "Have it delivered with fewer.");
}

static json_t *describe(parquet *p, dv_error *err)
{
    start(p, DUCKDB_DESCRIBE);
    buffer text = {0};
    bool ok = byte_source_fill(child_output(p->duckdb), &text, DESCRIPTION_LIMIT, err);
    if (!ok)
        explain_failure(p, err);
    else if (text.length >= DESCRIPTION_LIMIT)
        ok = too_wide(p, err);
    json_t *description = ok ? json_loadb(text.data, text.length, 0, NULL) : NULL;
    buffer_free(&text);
    if (ok && !description) {
        error_set(err, DV_FAILED, "duckdb did not describe Parquet file \"%s\"", p->name);
        error_hint(err, INSTALL_HINT);
    }
    return description;
}

static bool read_column(arena *a, const parquet *p, const json_t *column, column_type *out,
                        dv_error *err)
{
    const char *name = json_string_value(json_object_get(column, "name"));
    const char *type = json_string_value(json_object_get(column, "type"));
    if (name && type && column_type_parse(a, type, out)) {
        out->name = arena_copy(a, name);
        return true;
    }
    error_set(err, DV_BAD_INPUT,
              "column \"%s\" of Parquet file \"%s\" has an unknown type, or more than %d levels",
              name ? name : "", p->name, COLUMN_DEPTH_LIMIT);
    return error_detail(err, "DuckDB calls it %s.", type ? type : "nothing");
}

/* Gives the count of timestamps without a zone, from `count` on. */
/* NOLINTNEXTLINE(misc-no-recursion): a type's depth is limited */
static size_t retype_timestamps(column_type *types, size_t type_count, const json_t *meant,
                                size_t count)
{
    for (column_type *t = types; t < types + type_count; t++) {
        if (t->shape != COLUMN_SCALAR)
            count = retype_timestamps(t->parts, t->part_count, meant, count);
        else if (strstr(t->scalar, "TIMESTAMP") && !strstr(t->scalar, "ZONE"))
            t->scalar = json_string_value(json_array_get(meant, count++));
    }
    return count;
}

static bool start_rows(arena *a, parquet *p, const json_t *description, dv_error *err)
{
    const char *rounded = json_string_value(json_object_get(description, "wide_decimal"));
    if (rounded) {
        error_set(err, DV_BAD_INPUT,
                  "column \"%s\" of Parquet file \"%s\" is a decimal of more than 38 digits",
                  rounded, p->name);
        return error_hint(err,
                          "DuckDB would round it. Have it written as text, or with 38 digits.");
    }
    const json_t *list = json_object_get(description, "columns");
    const size_t count = json_array_size(list);
    column_type *columns = ARENA_NEW(a, column_type, count);
    for (size_t i = 0; i < count; i++)
        if (!read_column(a, p, json_array_get(list, i), &columns[i], err))
            return false;
    const json_t *meant = json_object_get(description, "timestamps");
    if (json_is_array(meant) &&
        retype_timestamps(columns, count, meant, 0) != json_array_size(meant)) {
        error_set(err, DV_BAD_INPUT, "cannot tell which timestamps of Parquet file \"%s\" are UTC",
                  p->name);
        return error_hint(err, "Have them written as TIMESTAMP_MICROS, by a current program.");
    }
    names labels;
    const char *statement = duckdb_sql_rows(a, columns, count, &labels);
    if (labels.count > COLUMN_LIMIT || strlen(statement) > STATEMENT_LIMIT)
        return too_wide(p, err);
    for (size_t i = 0; i < labels.count; i++) {
        typed_csv_add_quoted(&p->header, (span){labels.items[i], strlen(labels.items[i])});
        buffer_add_text(&p->header, i + 1 < labels.count ? "," : "\n");
    }
    start(p, statement);
    return true;
}

static void close_table(void *table)
{
    parquet *p = table;
    child_close(p->duckdb);
    buffer_free(&p->header);
}

static void *open_table(arena *a, const reader_options *options, const spool *bytes, dv_error *err)
{
    parquet *p = ARENA_NEW(a, parquet, 1);
    *p = (parquet){.name = options->file->name, .fd = bytes->fd};
    json_t *description = describe(p, err);
    const bool started = description && start_rows(a, p, description, err);
    json_decref(description);
    if (started)
        return p;
    close_table(p);
    return NULL;
}

static bool read_table(void *table, buffer *out, size_t most, dv_error *err)
{
    parquet *p = table;
    if (p->header.length > 0) {
        buffer_add(out, p->header.data, p->header.length);
        p->header.length = 0;
        return true;
    }
    /* A pipe gives little at a time, and small chunks are slow to hand out. */
    if (!byte_source_fill(child_output(p->duckdb), out, out->length + most, err))
        return explain_failure(p, err);
    return true;
}

const table_ops PARQUET_TABLE = {
    .text = FILE_CSV, .open = open_table, .read = read_table, .close = close_table};
