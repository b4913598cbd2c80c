#include "cli/output/export.h"

#include <stdlib.h>
#include <unistd.h>
#include <utf8proc.h>

#include "cli/output/print.h"
#include "common/ledger/ledger.h"

char *export_json_dump(const json_t *value, size_t flags)
{
    char *text = json_dumps(value, JSON_COMPACT | JSON_REAL_PRECISION(9) | flags);
    if (!text)
        abort();
    return text;
}

/* jansson and PostgreSQL escape only the controls below a space. Outside strings JSON is ASCII. */
void export_json_text(const char *text)
{
    const char *written = text;
    const char *at = text;
    while (*at) {
        utf8proc_int32_t letter = (unsigned char)*at;
        at += letter < 0x7f ? 1 : utf8proc_iterate((const utf8proc_uint8_t *)at, -1, &letter);
        if (letter < 0x7f || !print_is_control(letter))
            continue;
        utf8proc_uint8_t bytes[4];
        const char *start = at - utf8proc_encode_char(letter, bytes);
        print_bytes(stdout, written, (size_t)(start - written));
        print_text(stdout, TONE_PLAIN, "\\u%04x", (unsigned)letter);
        written = at;
    }
    print_bytes(stdout, written, (size_t)(at - written));
}

void export_json(const json_t *value, size_t flags)
{
    char *text = export_json_dump(value, flags);
    export_json_text(text);
    free(text);
}

static bool is_negative_number(const char *cell)
{
    if (*cell != '-')
        return false;
    const size_t whole = strspn(cell + 1, "0123456789");
    const char *rest = cell + 1 + whole;
    return whole > 0 && (!*rest || (*rest == '.' && !rest[1 + strspn(rest + 1, "0123456789")]));
}

/* Spreadsheets skip leading blanks, and some read the full-width signs as the plain ones. */
static bool starts_like_formula(const char *cell)
{
    static const char *const SIGNS[] = {"=",  "+",      "-",      "@",      "\t",    "\r",
                                        "\n", "\uff1d", "\uff0b", "\uff0d", "\uff20"};
    const char *start = cell + strspn(cell, " ");
    for (size_t i = 0; i < COUNT_OF(SIGNS); i++)
        if (strncmp(start, SIGNS[i], strlen(SIGNS[i])) == 0)
            return !is_negative_number(cell);
    return false;
}

/* A semicolon or tab is quoted too, since a spreadsheet may split cells at those. */
static void add_cell(buffer *line, export_format format, const char *cell)
{
    const bool quoted = !*cell || strpbrk(cell, ",;\t\"\r\n") || strcmp(cell, "\\.") == 0;
    buffer_add_text(line, quoted ? "\"" : "");
    buffer_add_text(line, format == FORMAT_CSV && starts_like_formula(cell) ? "'" : "");
    for (const char *quote = NULL; (quote = strchr(cell, '"')); cell = quote + 1) {
        buffer_add(line, cell, (size_t)(quote - cell));
        buffer_add_text(line, "\"\"");
    }
    buffer_add_text(line, cell);
    buffer_add_text(line, quoted ? "\"" : "");
}

void export_csv(export_format format, const char *const *cells, size_t count)
{
    static int on_terminal = -1;
    if (on_terminal < 0)
        on_terminal = isatty(STDOUT_FILENO);
    buffer line = {0};
    for (size_t i = 0; i < count; i++) {
        buffer_add_text(&line, i > 0 ? "," : "");
        if (cells[i])
            add_cell(&line, format, cells[i]);
    }
    if (on_terminal && line.data)
        print_text(stdout, TONE_PLAIN, "%.*s", (int)line.length, line.data);
    else
        print_bytes(stdout, line.data, line.length);
    print_end(stdout);
    buffer_free(&line);
}

json_t *export_text(const char *text)
{
    if (!text)
        return json_null();
    json_t *value = json_string(text);
    if (value)
        return value;
    buffer repaired = {0};
    buffer_add_text(&repaired, text);
    text_repair(repaired.data, repaired.length);
    value = json_stringn(repaired.data, repaired.length);
    buffer_free(&repaired);
    return value;
}

json_t *export_time(instant when)
{
    arena *a = arena_new();
    json_t *value = export_text(clock_iso(a, when));
    arena_free(a);
    return value;
}

json_t *export_seconds(double seconds)
{
    return json_real((double)(int64_t)(seconds * 1e6) / 1e6);
}

json_t *export_names(names list)
{
    json_t *array = json_array();
    for (size_t i = 0; i < list.count; i++)
        json_array_append_new(array, export_text(list.items[i]));
    return array;
}

json_t *export_files(const batch_file *files, size_t count)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, EXPORT_OBJECT({"name", export_text(files[i].name)},
                                                   {"bytes", json_integer(files[i].bytes)},
                                                   {"sha256", export_text(files[i].sha256)}));
    return array;
}

json_t *export_batch(const batch *b)
{
    if (!b)
        return json_null();
    return EXPORT_OBJECT(
        {"batch_id", export_id(b->id)}, {"source", export_text(b->source)},
        {"extract_dts", export_time(b->extract_dts)}, {"load_dts", export_time(b->load_dts)},
        {"status", export_text(batch_status_name(b->status))},
        {"files", export_files(b->files, b->file_count)}, {"rows_read", json_integer(b->rows_read)},
        {"rows_staged", json_integer(b->rows_staged)},
        {"rows_unchanged", json_integer(b->rows_unchanged)},
        {"rows_filtered", json_integer(b->rows_filtered)},
        {"rows_rejected", json_integer(b->rows_rejected)},
        {"accepted", json_boolean(b->accepted != 0)},
        {"deletes_waiting", json_boolean(b->deletes_waiting)},
        {"hold", export_text(batch_hold_name(b->hold))}, {"reason", export_text(b->reason)},
        {"detail", export_text(b->detail)}, {"hint", export_text(b->hint)});
}

json_t *export_batches(batches list)
{
    json_t *array = json_array();
    for (size_t i = 0; i < list.count; i++)
        json_array_append_new(array, export_batch(&list.items[i]));
    return array;
}

json_t *export_changes(target_changes changes)
{
    json_t *array = json_array();
    for (const target_change *c = changes.items; changes.count-- > 0; c++)
        json_array_append_new(array, EXPORT_OBJECT({"target", export_text(c->target->table)},
                                                   {"inserted", json_integer(c->inserted)},
                                                   {"updated", json_integer(c->updated)},
                                                   {"deleted", json_integer(c->deleted)},
                                                   {"overwritten", json_integer(c->overwritten)},
                                                   {"inferred", json_integer(c->inferred)}));
    return array;
}

json_t *export_steps(step_costs costs)
{
    json_t *array = json_array();
    for (const step_cost *c = costs.items; costs.count-- > 0; c++)
        json_array_append_new(
            array, EXPORT_OBJECT({"step", export_text(c->name)}, {"target", export_text(c->target)},
                                 {"rows", json_integer(c->rows)},
                                 {"bytes_sent", json_integer(c->bytes_sent)},
                                 {"seconds", export_seconds(c->seconds)},
                                 {"cpu_seconds", export_seconds(c->cpu_seconds)},
                                 {"wait_seconds", export_seconds(c->wait_seconds)},
                                 {"peak_memory", json_integer(c->peak_memory)}));
    return array;
}

json_t *export_error(const dv_error *err)
{
    if (!err || err->code == DV_OK)
        return json_null();
    return EXPORT_OBJECT({"message", export_text(err->message)},
                         {"detail", export_text(*err->detail ? err->detail : NULL)},
                         {"hint", export_text(*err->hint ? err->hint : NULL)},
                         {"sqlstate", export_text(*err->sqlstate ? err->sqlstate : NULL)},
                         {"config_lines", export_text(err->config_lines)});
}

json_t *export_id(int64_t id)
{
    return id > 0 ? json_integer(id) : json_null();
}

json_t *export_object(const export_field *fields, size_t count)
{
    json_t *object = json_object();
    for (size_t i = 0; i < count; i++)
        json_object_set_new(object, fields[i].name, fields[i].value);
    return object;
}
