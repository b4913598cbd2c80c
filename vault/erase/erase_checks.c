#include "vault/erase/erase_checks.h"

#include "common/model/identifier.h"
#include "stage/erase/column_roles.h"
#include "stage/erase/query_check.h"
#include "vault/ddl/schema_review.h"
#include "vault/replay/replay.h"
#include "vault/target/target_ops.h"

/* With their auxiliary tables. $1 has the config's targets, $2 the sources that have the key, and
 * $3 its hash keys' names. */
static const char LOST_TABLES[] =
    "WITH lost AS (\n"
    "    SELECT target, c.oid, relnamespace FROM {ledger}.targets t\n"
    "      JOIN pg_class c ON relname = target AND relnamespace = to_regnamespace(quote_ident($4 || schema))\n"
    "     WHERE target <> ALL ($1)\n"
    "       AND (EXISTS (SELECT FROM {ledger}.changes JOIN {ledger}.batches USING (batch_id)\n"
    "                     WHERE target = t.target AND source = ANY ($2))\n"
    "            OR EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attname = ANY ($3)))\n"
    "    UNION ALL\n"
    "    SELECT target, NULL, NULL FROM {ledger}.targets t\n"
    "     WHERE target <> ALL ($1) AND fed_by && $2)\n"
    "SELECT DISTINCT c.oid::regclass::text FROM lost JOIN pg_class c\n"
    "    ON c.oid = lost.oid\n"
    "    OR relkind = 'r' AND starts_with(relname, target || '_') AND relname <> ALL ($5)\n"
    "       AND c.relnamespace = to_regnamespace(quote_ident($6))\n"
    "       AND substr(relname, length(target) + 2) ~ '^[a-z]+$'\n"
    " ORDER BY 1";

static names sources_of(arena *a, const key_sites *sites)
{
    names sources = {0};
    for (size_t i = 0; i < sites->count; i++)
        names_add_new(a, &sources, sites->items[i].source->name);
    return sources;
}

static names delivered_columns(arena *a, const source *s, batches ledger)
{
    names known = {0};
    for (const batch *b = ledger.items; b < ledger.items + ledger.count; b++)
        if (text_equal(b->source, s->name))
            known = names_union(a, known, layout_aliased(a, &s->format, b->header));
    return known;
}

/* A source without the key may be a list of countries, or addresses that a row id ties to their
 * owners. Only the user can tell. */
static bool check_keyless_input(arena *a, const key_sites *sites, const source *s, batches ledger,
                                dv_error *err)
{
    if (s->personal_count > 0 || key_sites_concern(sites, s->name))
        return true;
    const names all = names_union(a, s->computed_columns, delivered_columns(a, s, ledger));
    const names personal = column_roles_queried_personal(a, sites, s, all);
    if (personal.count == 0)
        return true;
    const char *columns = names_join(a, personal, ", ");
    error_set(err, DV_USAGE, "cannot tell which records of source \"%s\" are the key's", s->name);
    error_detail(err,
                 "A query makes personal columns from its %s, but does not join it on the key.",
                 columns);
    return error_hint(
        err,
        "If it describes nobody, as a list of countries does, put \"personal.%s = none\" into [source %s]. "
        "Otherwise make a hub of the columns that join it, put \"personal.<that hub> = %s\" there, "
        "give \"dvload replay --from start\", and erase the person's key of that hub too.",
        model_target(sites->model, sites->targets.items[0])->name, s->name, columns);
}

static bool check_personal(arena *a, const key_sites *sites, const source *s, batches ledger,
                           dv_error *err)
{
    const names listed = column_roles_listed(a, sites, s);
    if (listed.count == 0)
        return true;
    if (!key_sites_concern(sites, s->name)) {
        error_set(err, DV_USAGE, "source \"%s\" lists personal columns, but does not have the key",
                  s->name);
        return error_hint(
            err,
            "Say which of its columns is the key, with \"from.%s\" on the hub or "
            "with a lookup of the dimension. If it has only a row id, make a hub of that, and list the columns under that hub's name.",
            s->name);
    }
    const names known = delivered_columns(a, s, ledger);
    const names unknown = names_without(a, listed, names_union(a, s->computed_columns, known));
    const names wrong = names_without(a, unknown, s->optional);
    if (known.count == 0 || wrong.count == 0)
        return true;
    const char *nearest = identifier_nearest(wrong.items[0], known);
    error_set(err, DV_USAGE, "no file of source \"%s\" has the personal column \"%s\"", s->name,
              wrong.items[0]);
    if (nearest)
        return error_hint(err, "Did you mean \"%s\"?", nearest);
    return error_hint(err, "Correct its name, or list it under \"optional\" too.");
}

/* The fact that would lose this number, or NULL. */
static const target *fact_losing(arena *a, const key_sites *sites, const key_site *site,
                                 const char *column)
{
    const source *s = site->source;
    const value_type type = model_type(s, column);
    if ((type != TYPE_INTEGER && type != TYPE_DECIMAL) ||
        column_role_of(a, sites, site, s, column) != COLUMN_CLEARED)
        return NULL;
    const names others = column_roles_other_targets(a, sites, site, column);
    for (size_t i = 0; i < others.count; i++) {
        const target *t = model_target(sites->model, others.items[i]);
        if (t->kind == TARGET_FACT)
            return t;
    }
    return NULL;
}

/* An erasure cannot be undone, so the user must have said that a total may change. */
static bool check_totals(arena *a, const key_sites *sites, const key_site *site, dv_error *err)
{
    const source *s = site->source;
    const names listed = column_roles_listed(a, sites, s);
    names columns = {0};
    names facts = {0};
    for (size_t i = 0; i < s->type_count; i++) {
        const char *column = s->types[i].column;
        const target *fact =
            names_have(listed, column) ? NULL : fact_losing(a, sites, site, column);
        if (!fact)
            continue;
        names_add(a, &columns, column);
        names_add_new(a, &facts, fact->table);
    }
    if (columns.count == 0)
        return true;
    error_set(err, DV_USAGE, "cannot erase without changing the totals of %s",
              names_join(a, facts, ", "));
    error_detail(err,
                 "A satellite or dimension of the key also stores %s, and so makes it personal.",
                 names_join(a, columns, ", "));
    return error_hint(err,
                      "To keep the totals, leave that out of the satellite or dimension, and give "
                      "\"dvload replay --from start\". To clear it in the fact too, put "
                      "\"personal.%s = %s\" into [source %s].",
                      model_target(sites->model, sites->targets.items[0])->name,
                      names_join(a, names_union(a, listed, columns), ", "), s->name);
}

static bool check_lost_tables(const warehouse *w, arena *a, const key_sites *sites, dv_error *err)
{
    const model *m = w->model;
    names known = {0};
    names own_tables = {0};
    names hash_keys = {0};
    for (const target *t = m->targets; t < m->targets + m->target_count; t++) {
        const tables list = target_tables(a, m, t, (names){0});
        for (size_t i = 0; i < list.count; i++)
            names_add(a, &own_tables, list.items[i].name);
        names_add(a, &known, t->table);
        if (names_have(sites->targets, t->table))
            names_add(a, &hash_keys, t->hash_key);
    }
    const db_rows *lost =
        warehouse_query(w, a, LOST_TABLES,
                        DB_ARGS(db_array_text(a, known), db_array_text(a, sources_of(a, sites)),
                                db_array_text(a, hash_keys), m->schema_prefix,
                                db_array_text(a, own_tables), m->ledger_schema),
                        err);
    if (!lost || lost->count == 0)
        return lost != NULL;
    error_set(err, DV_USAGE, "%s may have the key, and is no longer in the config",
              db_text(lost, lost->count - 1, 0));
    return error_hint(err,
                      "Put its section back and give \"dvload replay --from start\". Or drop it, "
                      "with \"DROP TABLE %s CASCADE\". Then erase again.",
                      names_join(a, (names){lost->cells, lost->count}, ", "));
}

static bool has_config_changed(const model *m, batches ledger)
{
    for (const batch *b = ledger.items; b < ledger.items + ledger.count; b++) {
        const source *s = model_source_at(m, b->source, b->extract_dts);
        if (s && b->status == BATCH_LOADED && !b->pruned && !text_equal(b->signature, s->signature))
            return true;
    }
    return false;
}

names erase_checks_sources(names sources, batches ledger)
{
    for (size_t i = 0; i < ledger.count; i++)
        if (ledger.items[i].pruned)
            return (names){0};
    return sources;
}

/* Under an unchanged config a replay gives the same rows, so only a changed one is tried out. */
static bool check_replay(command *c, arena *a, const key_sites *sites, batches ledger,
                         dv_error *err)
{
    schema_review review;
    if (!schema_review_make(c->w, a, &review, err) || !schema_allow(&review, err))
        return false;
    if (!has_config_changed(c->w->model, ledger))
        return true;
    const replay_options trial = {.reload = true,
                                  .from = "start",
                                  .sources = erase_checks_sources(sources_of(a, sites), ledger),
                                  .dry_run = true,
                                  .amendment = &(replay_amendment){.begin = NULL}};
    replay_result result;
    if (!replay_within(c, &trial, &result, err))
        return error_context(err, "nothing was erased");
    names changed = {0};
    for (size_t i = 0; i < result.tables.count; i++)
        if (result.tables.items[i].removed + result.tables.items[i].added > 0)
            names_add(a, &changed, result.tables.items[i].target->table);
    if (changed.count == 0)
        return true;
    error_set(err, DV_USAGE, "cannot erase without changing the history of other keys");
    error_detail(err, "An erasure replays its sources, and today's config gives other rows in %s.",
                 names_join(a, changed, ", "));
    return error_hint(err,
                      "Apply the config first, with \"dvload replay --from start\"; "
                      "\"--dry-run\" shows what that changes. Then erase again.");
}

bool erase_checks(command *c, arena *a, const key_sites *sites, batches ledger, dv_error *err)
{
    const model *m = c->w->model;
    if (!query_check(a, sites, NULL, err))
        return false;
    for (const source *s = m->sources; s < m->sources + m->source_count; s++)
        if (!check_personal(a, sites, s, ledger, err) ||
            !check_keyless_input(a, sites, s, ledger, err))
            return false;
    if (!c->w->exists)
        return true;
    for (size_t i = 0; i < sites->count; i++)
        if (!check_totals(a, sites, &sites->items[i], err))
            return false;
    return check_lost_tables(c->w, a, sites, err) && check_replay(c, a, sites, ledger, err);
}
