/* Each scalar becomes a field, as does each list or map. A struct is taken apart:
 *
 *   id INTEGER                        id          c1
 *   ship STRUCT(at TIMESTAMP,         ship_at     iso(field(c2, 1))
 *               tags VARCHAR[])       ship_tags   wrap('[', ... each element's JSON ..., ']')
 *
 * The JSON is put together here, since DuckDB's own rounds decimals and spells times otherwise.
 * It has the form that stage/json gives an array: no spaces, and an object's keys in order. */
#include "stage/parquet/duckdb_sql.h"

const char DUCKDB_SETUP[] =
    "SET autoinstall_known_extensions = false;\n"
    "SET autoload_known_extensions = false;\n"
    "SET threads = 2;\n"
    "SET memory_limit = '2GiB';\n"
    "SET temp_directory = '';\n"
    "SET preserve_insertion_order = true;\n"
    "SET enable_progress_bar = false;\n"
    "CREATE MACRO field(x, n) AS struct_extract_at(x, n);\n"
    "CREATE MACRO iso(x) AS replace(x::VARCHAR, ' ', 'T');\n"
    "CREATE MACRO utc(x) AS CASE WHEN isfinite(x) THEN iso(make_timestamp(epoch_us(x))) || 'Z'\n"
    "    ELSE x::VARCHAR END;\n"
    /* Before Julian day 0. Spark's count of microseconds has then wrapped around. */
    "CREATE MACRO int96(x) AS CASE WHEN year(x) >= -4713 THEN utc(x)\n"
    "    WHEN x IS NOT NULL THEN error('an INT96 timestamp is out of range') END;\n"
    "CREATE MACRO duration(x) AS printf('P%dY%dM%dDT%dH%dM%sS', year(x), month(x), day(x),\n"
    "    hour(x), minute(x), rtrim(rtrim(printf('%.6f', microsecond(x) / 1e6), '0'), '.'));\n"
    "CREATE MACRO bytea(x) AS '\\x' || lower(hex(x));\n"
    "CREATE MACRO string(x) AS to_json(x::VARCHAR)::VARCHAR;\n"
    "CREATE MACRO number(x) AS CASE WHEN isfinite(x) THEN x::VARCHAR ELSE string(x) END;\n"
    "CREATE MACRO as_json(x) AS x::JSON;\n"
    "CREATE MACRO or_null(x) AS coalesce(x, 'null');\n"
    "CREATE MACRO wrap(opening, items, closing) AS\n"
    "    opening || coalesce(list_aggr(items, 'string_agg', ','), '') || closing;\n"
    "CREATE MACRO member(name, x) AS [string(name)[:-2], or_null(x)];\n"
    "CREATE MACRO object(members) AS\n"
    "    wrap('{', list_transform(list_sort(members), lambda m: m[1] || '\":' || m[2]), '}');";

/* DuckDB takes a timestamp for local unless it has a logical type that says UTC. But one with only
 * the older converted type is UTC by the format's rules, and so is an INT96 from any writer but
 * Impala. A variant's own timestamps, named typed_value, are no columns. */
const char DUCKDB_DESCRIBE[] =
    "WITH zoneless AS (\n"
    "    SELECT CASE WHEN logical_type IS NOT NULL THEN 'TIMESTAMP'\n"
    "                WHEN type <> 'INT96' THEN 'TIMESTAMP WITH TIME ZONE'\n"
    "                WHEN (SELECT created_by ILIKE 'impala%'\n"
    "                        FROM parquet_file_metadata('/dev/stdin')) THEN 'TIMESTAMP'\n"
    "                ELSE 'INT96' END AS meant, position\n"
    "      FROM (SELECT *, row_number() OVER () AS position FROM parquet_schema('/dev/stdin'))\n"
    "     WHERE name <> 'typed_value'\n"
    "       AND coalesce(logical_type LIKE 'TimestampType(isAdjustedToUTC=0%',\n"
    "                    type = 'INT96' OR converted_type LIKE 'TIMESTAMP%'))\n"
    "SELECT json_object(\n"
    "    'columns', list({name: column_name, type: column_type}),\n"
    "    'timestamps', (SELECT list(meant ORDER BY position) FROM zoneless\n"
    "                   HAVING bool_or(meant <> 'TIMESTAMP')),\n"
    "    'wide_decimal', (SELECT min(name) FROM parquet_schema('/dev/stdin')\n"
    "                      WHERE precision > 38))\n"
    "  FROM (DESCRIBE FROM read_parquet('/dev/stdin'));";

#define COPY_ROWS                                                                                  \
    "COPY (SELECT %s FROM read_parquet('/dev/stdin') AS delivered(%s))\n"                          \
    "  TO '/dev/stdout' (FORMAT csv, HEADER false, USE_TMP_FILE false%s);"

typedef struct {
    const char *type;
    const char *as_text; /* the macro that spells it, or "" if DuckDB's spelling is right */
    const char *as_json; /* the one that makes JSON of that; "" for a number or a boolean */
    bool is_native;      /* it has no quotes in the CSV */
} scalar_form;

static const scalar_form *form_of(const column_type *type)
{
    static const scalar_form TEXT = {"VARCHAR", "", "string", false};
    static const scalar_form WHOLE = {"INTEGER", "", "", true};
    static const scalar_form FORMS[] = {
        {"BOOLEAN", "", "", true},
        {"DECIMAL", "", "", true},
        {"FLOAT", "", "number", true},
        {"DOUBLE", "", "number", true},
        {"DATE", "", "string", true},
        {"TIMESTAMP", "iso", "string", true},
        {"TIMESTAMP_S", "iso", "string", true},
        {"TIMESTAMP_MS", "iso", "string", true},
        {"TIMESTAMP_NS", "iso", "string", true},
        {"TIMESTAMP WITH TIME ZONE", "utc", "string", true},
        {"INT96", "int96", "string", true},
        {"INTERVAL", "duration", "string", false},
        {"BLOB", "bytea", "string", false},
        {"VARIANT", "as_json", "", false},
    };
    for (size_t i = 0; i < COUNT_OF(FORMS); i++)
        if (strcmp(FORMS[i].type, type->scalar) == 0)
            return &FORMS[i];
    /* From TINYINT to UHUGEINT. */
    return strstr(type->scalar, "INT") ? &WHOLE : &TEXT;
}

static const char *call(arena *a, const char *macro, const char *value)
{
    return *macro ? arena_printf(a, "%s(%s)", macro, value) : value;
}

static const char *literal(arena *a, const char *text)
{
    buffer quoted = {0};
    for (const char *c = text; *c; c++) {
        buffer_add(&quoted, c, 1);
        buffer_add(&quoted, c, *c == '\'');
    }
    return arena_printf(a, "'%s'", buffer_finish(&quoted, a));
}

static const char *field(arena *a, const char *value, size_t index)
{
    return arena_printf(a, "field(%s, %zu)", value, index + 1);
}

typedef struct {
    arena *arena;
    names fields;
    names quoted;
    names *labels;
} select_list;

/* NOLINTBEGIN(misc-no-recursion): a type's depth is limited */

static const char *json_of(arena *a, const column_type *type, const char *value, int depth);

/* A key of any type becomes a string. */
static const char *text_of_key(arena *a, const column_type *type, const char *value, int depth)
{
    return type->shape == COLUMN_SCALAR ? call(a, form_of(type)->as_text, value)
                                        : json_of(a, type, value, depth);
}

static const char *json_of_parts(arena *a, const column_type *type, const char *value, int depth)
{
    const char *item = arena_printf(a, "item%d", depth);
    if (type->shape == COLUMN_LIST)
        return arena_printf(a, "wrap('[', list_transform(%s, lambda %s: or_null(%s)), ']')", value,
                            item, json_of(a, type->parts, item, depth + 1));
    if (type->shape == COLUMN_MAP)
        return arena_printf(a, "object(list_transform(map_entries(%s), lambda %s: member(%s, %s)))",
                            value, item,
                            text_of_key(a, &type->parts[0], field(a, item, 0), depth + 1),
                            json_of(a, &type->parts[1], field(a, item, 1), depth + 1));
    names members = {0};
    for (size_t i = 0; i < type->part_count; i++)
        names_add(a, &members,
                  arena_printf(a, "member(%s, %s)", literal(a, type->parts[i].name),
                               json_of(a, &type->parts[i], field(a, value, i), depth)));
    return arena_printf(a, "object([%s])", names_join(a, members, ", "));
}

/* SQL for a value's JSON text, which is NULL for NULL. `depth` names the lambdas' variables. */
static const char *json_of(arena *a, const column_type *type, const char *value, int depth)
{
    if (type->shape != COLUMN_SCALAR)
        return arena_printf(a, "CASE WHEN %s IS NOT NULL THEN %s END", value,
                            json_of_parts(a, type, value, depth));
    const scalar_form *form = form_of(type);
    return arena_printf(a, "%s::VARCHAR", call(a, form->as_json, call(a, form->as_text, value)));
}

static void add_fields(select_list *list, const column_type *type, const char *value,
                       const char *label)
{
    arena *a = list->arena;
    if (type->shape == COLUMN_STRUCT) {
        for (size_t i = 0; i < type->part_count; i++)
            add_fields(list, &type->parts[i], field(a, value, i),
                       arena_printf(a, "%s_%s", label, type->parts[i].name));
        return;
    }
    const scalar_form *form = type->shape == COLUMN_SCALAR ? form_of(type) : NULL;
    const char *text = form ? call(a, form->as_text, value) : json_of(a, type, value, 0);
    const char *alias = arena_printf(a, "f%zu", list->fields.count + 1);
    names_add(a, &list->fields, arena_printf(a, "%s AS %s", text, alias));
    if (!form || !form->is_native)
        names_add(a, &list->quoted, alias);
    names_add(a, list->labels, label);
}

/* NOLINTEND(misc-no-recursion) */

const char *duckdb_sql_rows(arena *a, const column_type *columns, size_t count, names *labels)
{
    *labels = (names){0};
    select_list list = {.arena = a, .labels = labels};
    names inputs = {0};
    for (size_t i = 0; i < count; i++) {
        names_add(a, &inputs, arena_printf(a, "c%zu", i + 1));
        add_fields(&list, &columns[i], inputs.items[i], columns[i].name);
    }
    const char *quoting = arena_printf(a, ", FORCE_QUOTE (%s)", names_join(a, list.quoted, ", "));
    return arena_printf(a, COPY_ROWS, names_join(a, list.fields, ", "), names_join(a, inputs, ", "),
                        list.quoted.count > 0 ? quoting : "");
}
