#include "stage/erase/file_plan.h"

/* False if the file does not give one of its columns. */
static bool fit_parts(arena *a, const row_plan *rows, fitted_site *fitted)
{
    const source *s = rows->source;
    const key_site *site = fitted->site;
    fitted->columns = ARENA_NEW(a, size_t, site->columns.count);
    fitted->formats = ARENA_NEW(a, const value_format *, site->columns.count);
    fitted->is_delivered = ARENA_NEW(a, bool, site->columns.count);
    for (size_t i = 0; i < site->columns.count; i++) {
        const char *column = site->columns.items[i];
        const size_t typed = model_type_index(s, column);
        fitted->columns[i] = NOT_FOUND;
        if (site->constants.items[i])
            continue;
        fitted->columns[i] = names_find(rows->columns, column);
        fitted->formats[i] = typed == NOT_FOUND ? NULL : &s->types[typed].format;
        fitted->is_delivered[i] =
            fitted->columns[i] < rows->delivered && !names_have(s->derived_columns, column);
        if (fitted->columns[i] == NOT_FOUND ||
            (!rows->rules && names_have(s->derived_columns, column)))
            return false;
    }
    return true;
}

static bool has_any(arena *a, names list, names wanted)
{
    return names_without(a, list, wanted).count < list.count;
}

static bool is_in_query(arena *a, const key_sites *sites, const source *s, const char *column)
{
    const model *m = sites->model;
    for (size_t i = 0; i < m->source_count; i++)
        if (names_have(m->sources[i].after, s->name) &&
            (query_columns_tests(sites->queries[i], s->name, column) ||
             query_columns_results(a, sites->queries[i], s->name, column, FLOW_ANY).count > 0))
            return true;
    return false;
}

/* The columns that are personal by a list or by a query's words, whether or not a file has them. */
static names named_personal(arena *a, const fitted_site *fitted, const source *s)
{
    const key_sites *sites = fitted->set->sites;
    names personal = column_roles_listed(a, sites, s);
    for (size_t i = 0; i < sites->model->source_count; i++) {
        if (!names_have(sites->model->sources[i].after, s->name))
            continue;
        const names copied = query_columns_copied(a, sites->queries[i], s->name);
        for (size_t c = 0; c < copied.count; c++)
            if (column_role_of(a, sites, fitted->site, s, copied.items[c]) == COLUMN_CLEARED)
                personal = names_union(a, personal, (names){&copied.items[c], 1});
    }
    return personal;
}

/* A personal column that the file lacks may be there under a new name. So the columns that nobody
 * expected are cleared too: all of them if the file will be held, and otherwise those that no table
 * takes. Once a held file has its alias, it is read from the inbox again. */
static void clear_renamed(arena *a, const row_plan *rows, const fitted_site *fitted)
{
    const source *s = rows->source;
    const key_sites *sites = fitted->set->sites;
    const names required = rows->request->required;
    const names lacking = names_without(a, required, rows->columns);
    bool is_held = false;
    for (size_t i = 0; i < lacking.count; i++)
        is_held |= column_role_of(a, sites, fitted->site, s, lacking.items[i]) == COLUMN_CLEARED;
    if (!is_held && names_without(a, named_personal(a, fitted, s), rows->columns).count == 0)
        return;
    for (size_t i = 0; i < rows->delivered; i++) {
        const char *column = rows->columns.items[i];
        if (fitted->roles[i] != COLUMN_KEPT || names_have(required, column) ||
            names_have(s->named_columns, column))
            continue;
        const bool is_stored = column_roles_other_targets(a, sites, fitted->site, column).count > 0;
        if ((is_held || !is_stored) && !is_in_query(a, sites, s, column))
            fitted->roles[i] = COLUMN_CLEARED;
    }
}

static void fit_site(arena *a, file_plan *plan, const key_set *set, const key_site *site)
{
    const row_plan *rows = plan->rows;
    const source *s = rows->source;
    fitted_site fitted = {.set = set, .site = site};
    if (!fit_parts(a, rows, &fitted)) {
        plan->lacks_key |= !site->is_guess && !has_any(a, site->columns, s->optional);
        return;
    }
    fitted.roles = ARENA_NEW(a, column_role, rows->width);
    for (size_t i = 0; i < rows->width; i++)
        fitted.roles[i] = column_role_of(a, set->sites, site, s, rows->columns.items[i]);
    clear_renamed(a, rows, &fitted);
    plan->derives_key |= has_any(a, site->columns, s->derived_columns);
    if (site->columns.count > plan->most_parts)
        plan->most_parts = site->columns.count;
    *ARENA_PUSH(a, plan->sites, plan->site_count) = fitted;
}

const file_plan *file_plan_make(arena *a, const erased_keys *keys, const row_plan *rows)
{
    file_plan *plan = ARENA_NEW(a, file_plan, 1);
    plan->rows = rows;
    for (const key_set *set = keys->sets; set < keys->sets + keys->count; set++)
        for (size_t i = 0; i < set->sites->count; i++)
            if (text_equal(set->sites->items[i].source->name, rows->source->name))
                fit_site(a, plan, set, &set->sites->items[i]);
    return plan;
}

const erased_key *file_plan_match(const fitted_site *site, key_finder *finder, const span *values,
                                  const bool *native, delivered_part *parts)
{
    bool is_empty = true;
    for (size_t i = 0; i < site->site->columns.count; i++) {
        const char *constant = site->site->constants.items[i];
        const size_t column = site->columns[i];
        parts[i] =
            (delivered_part){constant ? (span){constant, strlen(constant)} : values[column],
                             site->formats[i], native && site->is_delivered[i] && native[column]};
        is_empty &= constant || parts[i].value.length == 0;
    }
    return is_empty ? NULL : key_finder_find(finder, site->set, parts);
}
