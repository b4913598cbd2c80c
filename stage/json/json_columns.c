/*   file before     id   Name   fax   at.city
 *   today's keys    id   name   at (only null)   mail
 *   columns         id   name   fax   at.city   mail
 *
 * "name" takes the place of "Name", which gives the same column. No row has "fax", so it is NULL.
 * "at" stands for an object that is not there, and is no column. */
#include "stage/json/json_columns.h"

#include <inttypes.h>

#include "stage/csv/header/header_check.h"
#include "stage/csv/header/header_line.h"
#include "stage/json/json_row.h"

enum { CHUNK_BYTES = 256 << 10 };

typedef enum { KEY_UNSEEN, KEY_ONLY_NULL, KEY_FILLED } key_use;

/* What the rows have shown. */
typedef struct {
    arena *a;
    row_parser *parser;
    key_use uses[JSON_KEY_LIMIT];
    size_t order[JSON_KEY_LIMIT];
    size_t key_count;
    int64_t records;
    int64_t sound_rows;
    const char *first_fault; /* with its line */
    const char *nested_rows; /* a key of the first row whose array starts with an object */
    bool is_whole;
} survey;

static const char *label_of(const survey *v, size_t key)
{
    const span path = row_parser_path(v->parser, key);
    return arena_copy_bytes(v->a, path.data, path.length);
}

static void note_record(survey *v, const record *r)
{
    const json_row row = row_parser_parse(v->parser, r->raw);
    v->records++;
    v->sound_rows += !row.fault;
    if (row.fault && !v->first_fault)
        v->first_fault = arena_printf(v->a, "Line %" PRId64 " %s.", r->line, row.fault);
    for (size_t i = 0; i < row.count; i++) {
        const json_cell *cell = &row.cells[i];
        if (v->uses[cell->key] == KEY_UNSEEN)
            v->order[v->key_count++] = cell->key;
        if (v->uses[cell->key] != KEY_FILLED)
            v->uses[cell->key] = cell->kind == CELL_NULL ? KEY_ONLY_NULL : KEY_FILLED;
        if (v->records == 1 && !v->nested_rows && cell->kind == CELL_ARRAY &&
            cell->text.data[1] == '{')
            v->nested_rows = label_of(v, cell->key);
    }
}

static bool read_rows(survey *v, json_splitter *rows, size_t most, dv_error *err)
{
    chunk c = {0};
    bool ok = true;
    for (size_t bytes = 0; ok && !v->is_whole && bytes < most; bytes += c.bytes.length) {
        ok = json_splitter_next(rows, &c, CHUNK_BYTES, err);
        v->is_whole = c.count == 0;
        for (size_t i = 0; ok && i < c.count; i++)
            note_record(v, &c.records[i]);
    }
    chunk_free(&c);
    return ok;
}

static bool is_above(const char *label, const char *other)
{
    const size_t length = strlen(label);
    return strncmp(other, label, length) == 0 && other[length] == '.';
}

static bool is_above_any(const char *label, names others)
{
    for (size_t i = 0; i < others.count; i++)
        if (is_above(label, others.items[i]))
            return true;
    return false;
}

static names labels_today(const survey *v, names before)
{
    names all = {0};
    for (size_t i = 0; i < v->key_count; i++)
        names_add(v->a, &all, label_of(v, v->order[i]));
    names labels = {0};
    for (size_t i = 0; i < all.count; i++)
        if (v->uses[v->order[i]] == KEY_FILLED ||
            !(is_above_any(all.items[i], all) || is_above_any(all.items[i], before)))
            names_add(v->a, &labels, all.items[i]);
    return labels;
}

/* The column that each label would give if it stood alone. */
static names names_alone(arena *a, const file_format *format, names labels)
{
    names list = {0};
    for (size_t i = 0; i < labels.count; i++)
        names_add(a, &list, header_line_names(a, format, (names){labels.items + i, 1}).items[0]);
    return list;
}

static names merge_labels(arena *a, const file_format *format, names before, names today)
{
    const names columns_before = names_alone(a, format, before);
    const names columns_today = names_alone(a, format, today);
    names labels = {0};
    for (size_t i = 0; i < before.count; i++) {
        size_t successor = names_find(today, before.items[i]);
        if (successor == NOT_FOUND)
            successor = names_find(columns_today, columns_before.items[i]);
        if (successor < today.count)
            names_add_new(a, &labels, today.items[successor]);
        else if (names_find(columns_before, columns_before.items[i]) == i)
            names_add(a, &labels, arena_copy(a, before.items[i]));
    }
    return names_union(a, labels, today);
}

/* A key that was null before it held an object is never absent. Nor are the keys of an object that
 * is null in every row. */
static names absent_columns(const survey *v, names today, const file_columns *columns)
{
    names hollow = {0};
    for (size_t i = 0; i < v->key_count; i++) {
        const char *label = label_of(v, v->order[i]);
        if (v->uses[v->order[i]] == KEY_ONLY_NULL && !is_above_any(label, today))
            names_add(v->a, &hollow, label);
    }
    names absent = {0};
    for (size_t i = 0; i < columns->labels.count; i++) {
        const char *label = columns->labels.items[i];
        bool is_there = names_have(today, label) || is_above_any(label, columns->labels);
        for (size_t h = 0; !is_there && h < hollow.count; h++)
            is_there = is_above(hollow.items[h], label);
        if (!is_there)
            names_add(v->a, &absent, columns->header.items[i]);
    }
    return absent;
}

/* A header's twins are numbered by their places, but keys have none. */
static bool check_collisions(arena *a, const reader_options *options, names labels, dv_error *err)
{
    file_format unaliased = options->source->format;
    unaliased.alias_count = 0;
    const names columns = names_alone(a, &unaliased, labels);
    for (size_t i = 0; i < labels.count; i++) {
        const size_t first = names_find(columns, columns.items[i]);
        if (first == i)
            continue;
        error_set(err, DV_BAD_INPUT, "the keys \"%s\" and \"%s\" of file \"%s\" give one column",
                  labels.items[first], labels.items[i], options->file->name);
        return error_hint(err, "Give one of them another name, as in: header.%s_2 = \"%s\"",
                          columns.items[i], labels.items[i]);
    }
    return true;
}

static bool fail_as_wrapper(const survey *v, const char *name, dv_error *err)
{
    error_set(err, DV_BAD_INPUT, "file \"%s\" is one object, with an array under \"%s\"", name,
              v->nested_rows);
    const char *key = v->nested_rows;
    const char *quote = strpbrk(key, " -@$:/#") ? "\"" : "";
    return error_hint(
        err,
        "Set \"format = jsonl\". If the rows are those in the array, also set \"convert = jq '.%s%s%s'\", with jq 1.7 or later, which keeps long numbers.",
        quote, key, quote);
}

/* The required columns that are not known, and those that every row needs but none has. */
static names missing_columns(const survey *v, const reader_options *options, names today,
                             const file_columns *columns)
{
    names missing = {0};
    for (size_t i = 0; i < options->required.count; i++) {
        const char *column = options->required.items[i];
        const size_t at = names_find(columns->header, column);
        if (at == NOT_FOUND || (!names_have(today, columns->labels.items[at]) &&
                                header_check_is_essential(options->source, column)))
            names_add(v->a, &missing, column);
    }
    return missing;
}

static bool check_columns(const survey *v, const reader_options *options, bool is_one_object,
                          names today, const file_columns *columns, dv_error *err)
{
    const char *name = options->file->name;
    const names missing = missing_columns(v, options, today, columns);
    const bool could_be_a_row = missing.count == 0 && (options->labels_before.count > 0 ||
                                                       options->source->format.kind == FILE_JSONL);
    if (is_one_object && v->nested_rows && !could_be_a_row)
        return fail_as_wrapper(v, name, err);
    if (missing.count == 0)
        return true;
    error_set(err, DV_BAD_INPUT, "file \"%s\" lacks column%s \"%s\"", name,
              missing.count > 1 ? "s" : "", names_join(v->a, missing, "\", \""));
    error_detail(err, "Its rows have the keys: %s.", names_join(v->a, today, ", "));
    const char *column = missing.items[0];
    if (names_have(options->source->excluded_columns, column))
        return error_hint(err, "Correct its name under \"exclude\", or remove it there.");
    return error_hint(err, "If it was renamed, set \"alias.%s\" to its new key.%s", column,
                      header_check_is_essential(options->source, column)
                          ? ""
                          : " If only later files will have it, list it under \"optional\".");
}

static bool name_columns(const survey *v, const reader_options *options, bool is_array,
                         file_columns *out, dv_error *err)
{
    arena *a = v->a;
    const file_format *format = &options->source->format;
    if (v->records > 0 && v->sound_rows == 0) {
        error_set(err, DV_BAD_INPUT, "file \"%s\" has no row that can be read",
                  options->file->name);
        error_detail(err, "%s", v->first_fault);
        return error_hint(err, "Each row must be a JSON object.");
    }
    const names today = labels_today(v, options->labels_before);
    if (today.count <= COLUMN_LIMIT)
        out->labels = merge_labels(a, format, options->labels_before, today);
    if (today.count > COLUMN_LIMIT || out->labels.count > COLUMN_LIMIT) {
        error_set(err, DV_BAD_INPUT, "file \"%s\" has more than %d columns", options->file->name,
                  COLUMN_LIMIT);
        return error_hint(err,
                          "If an object's keys are data, such as ids, have it delivered as an "
                          "array, or change it with \"convert\".");
    }
    if (!check_collisions(a, options, out->labels, err))
        return false;
    out->header = header_line_names(a, format, out->labels);
    /* Rows that are not there, or were erased, cannot show that a column is misspelt. */
    if (v->records == 0 || options->file->rewritten_sha256) {
        out->labels = names_union(a, out->labels, names_without(a, options->required, out->header));
        out->header = header_line_names(a, format, out->labels);
    } else if (!check_columns(v, options, v->records == 1 && !is_array, today, out, err)) {
        return false;
    }
    out->absent = absent_columns(v, today, out);
    return true;
}

bool json_columns_find(arena *a, const reader_options *options, json_splitter *rows, size_t most,
                       file_columns *out, dv_error *err)
{
    survey *v = memory_new(1, sizeof *v);
    v->a = a;
    v->parser = row_parser_new();
    bool ok = read_rows(v, rows, most, err);
    if (ok && !name_columns(v, options, json_splitter_is_array(rows), out, err)) {
        err->cause = options->guess_columns ? CAUSE_MORE_COLUMNS : CAUSE_OTHER;
        ok = false;
    }
    out->is_guess = options->guess_columns;
    if (ok)
        out->signature = text_digest(
            a, arena_printf(a, "json %d\n%s", options->model->hash.rules == RULES_DATAVAULT4DBT,
                            names_join(a, out->labels, "\n")));
    row_parser_free(v->parser);
    free(v);
    return ok;
}
