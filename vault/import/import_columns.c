/* The query's columns -> the source's header -> the target's saved columns and hashes.
 *
 * The query names a business key as the satellites' views do. */
#include <stdlib.h>

#include "common/model/identifier.h"
#include "vault/import/import_job.h"
#include "vault/target/mart.h"
#include "vault/target/satellite_views.h"
#include "vault/target/target_ops.h"

/* The columns that say when a row held. */
typedef struct {
    names required;
    names optional;
} time_columns;

static value_type type_of(unsigned long oid)
{
    static const struct {
        unsigned long oid;
        value_type type;
    } TYPES[] = {{16, TYPE_BOOLEAN},    {20, TYPE_INTEGER},  {21, TYPE_INTEGER},
                 {23, TYPE_INTEGER},    {700, TYPE_DECIMAL}, {701, TYPE_DECIMAL},
                 {1700, TYPE_DECIMAL},  {1082, TYPE_DATE},   {1114, TYPE_TIMESTAMP},
                 {1184, TYPE_TIMESTAMP}};
    for (size_t i = 0; i < COUNT_OF(TYPES); i++)
        if (TYPES[i].oid == oid)
            return TYPES[i].type;
    return TYPE_TEXT;
}

static bool read_shape(import_job *j, const char *shape, names *given, dv_error *err)
{
    for (const char *line = shape; *line; line += strcspn(line, "\n") + 1) {
        const size_t length = strcspn(line, "\t\n");
        const char *name = identifier_normalise(j->a, (span){line, length});
        if (names_have(*given, name))
            return error_set(err, DV_USAGE, "the query has the column \"%s\" twice", name);
        names_add(j->a, given, name);
        *ARENA_PUSH(j->a, j->columns, j->column_count) =
            (query_column){.name = name, .type = type_of(strtoul(line + length, NULL, 10))};
    }
    return true;
}

static time_columns time_columns_of(arena *a, const target *t)
{
    time_columns found = {0};
    if (t->kind == TARGET_DIMENSION) {
        names_add(a, &found.required, "valid_from");
        names_add(a, &found.required, "valid_to");
        names_add(a, &found.optional, mart_key_column(a, t->name));
    } else if (t->kind == TARGET_FACT) {
        names_add(a, &found.required, "extract_dts");
    } else {
        names_add(a, &found.required, "load_dts");
        names_add(a, &found.optional, "extract_dts");
        names_add(a, &found.optional, "record_source");
        names_add(a, &found.optional, "is_deleted");
    }
    return found;
}

/* Every file has the columns that the config names, and those that the last one had. */
static bool find_known_columns(const import_job *j, names *out, dv_error *err)
{
    arena *a = j->a;
    const source *s = j->source;
    batches newest;
    if (!ledger_newest(j->w, a, (names){(const char *[]){s->name}, 1}, &newest, err))
        return false;
    *out = s->named_columns;
    if (newest.count > 0)
        *out = names_union(a, *out, layout_aliased(a, &s->format, newest.items[0].header));
    return true;
}

static bool make_header(import_job *j, names known, names values, dv_error *err)
{
    arena *a = j->a;
    const source *s = j->source;
    names own = {0};
    for (size_t i = 0; i < values.count; i++) {
        const char *name = values.items[i];
        if (!names_have(s->own_names, name) &&
            text_equal(identifier_column(a, (span){name, strlen(name)}), name))
            names_add(a, &own, name);
    }
    const names all = names_union(a, own, names_without(a, known, s->optional));
    j->header = names_without(a, all, s->computed_columns);
    batch like = {.id = 1, .source = s->name, .header = j->header, .imported = j->target->table};
    return batch_layouts_make(j->w, a, j->target, (batches){&like, 1}, &j->layouts, err);
}

static bool refuse(const import_job *j, names missing, names unknown, names required,
                   names optional, dv_error *err)
{
    arena *a = j->a;
    names clauses = {0};
    if (missing.count > 0)
        names_add(a, &clauses, arena_printf(a, "lacks \"%s\"", names_join(a, missing, "\", \"")));
    if (unknown.count > 0)
        names_add(a, &clauses,
                  arena_printf(a, "has \"%s\", which the target does not take",
                               names_join(a, unknown, "\", \"")));
    error_set(err, DV_USAGE, "the query %s", names_join(a, clauses, " and "));
    error_detail(err, "It needs %s. It may also have %s. Nothing was changed.",
                 names_join(a, required, ", "),
                 optional.count > 0 ? names_join(a, optional, ", ") : "nothing else");
    return error_hint(err,
                      "Name its columns with AS, and leave out hashes. For a value that the old "
                      "table lacks, select NULL.");
}

/* A satellite that stores every column would keep a misnamed flag as a value, and lose the deletes.
 */
static bool check_delete_flag(const import_job *j, names given, names only_given, dv_error *err)
{
    if (j->target->kind != TARGET_SATELLITE || names_have(given, "is_deleted"))
        return true;
    for (size_t i = 0; i < only_given.count; i++) {
        if (!strstr(only_given.items[i], "delet"))
            continue;
        error_set(err, DV_USAGE, "the query has \"%s\" and no \"is_deleted\"", only_given.items[i]);
        return error_hint(err,
                          "If it marks the deletes, name it is_deleted. If it is a column of the "
                          "source, also select false AS is_deleted.");
    }
    return true;
}

static void add_missing_column(import_job *j, const char *name, bool is_delivered)
{
    if (saved_column_index(j->part, name) != NOT_FOUND)
        return;
    saved_column *c = saved_add_column(j->saved, j->part, name, "NULL");
    if (!is_delivered)
        return;
    c->source = j->source;
    c->source_column = name;
    c->type = model_type(j->source, name);
}

/* A satellite of a link may have to add the link's rows, which point at their hubs. */
static void add_role_keys(import_job *j, const target *link)
{
    const feed *f = link->feeds[0];
    size_t first = 0;
    for (size_t i = 0; i < link->role_count; i++) {
        const saved_hash_key key = {.column = target_role_column(j->a, link->roles[i].name),
                                    .parts = j->part->keys[i].columns};
        saved_add_hash_key(j->saved, j->part, key, f, f->key, first);
        first += key.parts.count;
    }
}

static void describe_rows(import_job *j, time_columns times)
{
    const target *t = j->target;
    j->saved = saved_target_new(j->w, j->a, t, j->layouts.columns, (batches){0});
    j->part = &j->saved->parts[0];
    for (size_t i = 0; i < j->part->hash_key_count; i++)
        if (text_equal(j->part->hash_keys[i].column, t->hash_key))
            j->key = j->part->hash_keys[i].parts;
    for (size_t i = 0; i < times.optional.count; i++)
        add_missing_column(j, times.optional.items[i], false);
    for (size_t i = 0; t->kind >= TARGET_SATELLITE && i < j->source->order_columns.count; i++)
        add_missing_column(j, j->source->order_columns.items[i], true);
    if (t->parent)
        add_role_keys(j, t->parent);
    for (query_column *c = j->columns; c < j->columns + j->column_count; c++) {
        const size_t part = names_find(j->key_names, c->name);
        c->to = saved_column_index(j->part, part == NOT_FOUND ? c->name : j->key.items[part]);
    }
}

bool import_columns_match(import_job *j, const char *shape, dv_error *err)
{
    arena *a = j->a;
    const target *t = j->target;
    names given = {0};
    if (!read_shape(j, shape, &given, err))
        return false;
    const time_columns times = time_columns_of(a, t);
    j->key_names = satellite_business_key(a, j->w->model, t->parent ? t->parent : t).values.columns;
    names required = names_union(a, j->key_names, times.required);
    const names values = names_without(a, names_without(a, given, required), times.optional);
    names known;
    if (!find_known_columns(j, &known, err) ||
        !make_header(j, known, t->payload_count > 0 ? values : (names){0}, err))
        return false;

    required = names_union(a, required, names_without(a, j->layouts.columns, j->source->optional));
    if (t->kind >= TARGET_SATELLITE)
        required = names_union(a, required, j->source->order_columns);
    const names optional =
        names_union(a, times.optional, names_without(a, j->layouts.columns, required));
    const names missing = names_without(a, required, given);
    const names unknown = names_without(a, names_without(a, given, required), optional);
    /* A target that stores every column takes any, so it does not need those that only the query
     * has. */
    const names only_given = names_without(a, values, known);
    if (missing.count + unknown.count > 0)
        return refuse(j, missing, unknown, names_without(a, required, only_given), optional, err);
    if (!check_delete_flag(j, given, only_given, err))
        return false;
    describe_rows(j, times);
    return true;
}

bool import_columns_have(const import_job *j, const char *name)
{
    for (size_t i = 0; i < j->column_count; i++)
        if (text_equal(j->columns[i].name, name))
            return true;
    return false;
}
