#include "stage/erase/query_check.h"

static bool meets_key(const key_sites *sites, const source *query)
{
    for (size_t i = 0; i < query->after.count; i++)
        if (key_sites_concern(sites, query->after.items[i]))
            return true;
    return key_sites_concern(sites, query->name);
}

/* Directly, or through other queries. They form no cycle. */
static bool reads(const model *m, const source *query, const char *input)
{
    for (size_t i = 0; i < query->after.count; i++)
        if (text_equal(query->after.items[i], input) ||
            reads(m, model_source(m, query->after.items[i]), input))
            return true;
    return false;
}

static bool refuse(const source *query, const char *cause, const char *remedy, dv_error *err)
{
    error_set(err, DV_USAGE, "an erasure cannot follow the query of source \"%s\"", query->name);
    error_detail(err, "%s", cause);
    return error_hint(
        err, "%s If that query has run, then give \"dvload replay --from start --reread\".",
        remedy);
}

static bool check_blind_spot(arena *a, const source *query, blind_spot spot, dv_error *err)
{
    const char *cause = NULL;
    const char *remedy = NULL;
    switch (spot.kind) {
    case BLIND_NONE:
        return true;
    case BLIND_STAR:
        cause = "has its columns matched to others by position";
        remedy = "Select those columns by name.";
        break;
    case BLIND_ROW:
        cause = "may stand for a whole row";
        remedy = "Name each column that you mean with its table, as in \"crm.city\".";
        break;
    case BLIND_COLUMN_LIST:
        cause = "has a list that renames its columns by position";
        remedy = "Take the list out, and rename them with AS where you select them.";
        break;
    case BLIND_UNNAMED:
        cause = "makes columns without naming them";
        remedy = "Make them in FROM, and list them behind an alias, as in \"AS t (name, value)\".";
        break;
    case BLIND_NATURAL:
        cause = "join does not say on which columns it joins";
        remedy = "Join with USING or ON.";
        break;
    }
    return refuse(query, arena_printf(a, "Its \"%s\" %s.", spot.word, cause), remedy, err);
}

static bool check_key(arena *a, const query_columns *q, const key_site *site, dv_error *err)
{
    for (size_t i = 0; i < site->columns.count; i++) {
        const char *column = site->columns.items[i];
        if (!query_columns_computes(a, q, column))
            continue;
        const char *cause = arena_printf(
            a, "It computes the key \"%s\", so no record of its inputs has that key.", column);
        const char *remedy = arena_printf(
            a,
            "Select it as a plain column of an input: join where a subquery looks it up, and compute it with \"derive.%s\" in that input's section.",
            column);
        return refuse(site->source, cause, remedy, err);
    }
    return true;
}

bool query_check(arena *a, const key_sites *sites, const char *input, dv_error *err)
{
    for (size_t i = 0; i < sites->model->source_count; i++) {
        const source *query = &sites->model->sources[i];
        const query_columns *q = sites->queries[i];
        if (!q || !meets_key(sites, query) || (input && !reads(sites->model, query, input)))
            continue;
        if (!check_blind_spot(a, query, query_columns_blind_spot(q), err))
            return false;
        for (const key_site *site = sites->items; site < sites->items + sites->count; site++)
            if (site->source == query && !check_key(a, q, site, err))
                return false;
    }
    return true;
}
