#include "vault/rename/rename_plan.h"

#include "vault/rename/rename_log.h"

/* A batch that has never been read, such as one of a stopped source, is no history. */
static const char SOURCES[] =
    "SELECT ARRAY(SELECT source FROM {ledger}.batches\n"
    "             UNION SELECT unnest(fed_by) FROM {ledger}.targets ORDER BY 1),\n"
    "       ARRAY(SELECT DISTINCT source FROM {ledger}.batches WHERE signature IS NOT NULL ORDER BY 1)";

static const char TARGETS[] =
    "SELECT ARRAY(SELECT target FROM {ledger}.targets ORDER BY 1),\n"
    "       ARRAY(SELECT target FROM {ledger}.targets t\n"
    "              WHERE EXISTS (SELECT FROM {ledger}.changes c WHERE c.target = t.target) ORDER BY 1)";

typedef struct {
    names all;
    names with_history;
} stored_names;

typedef struct {
    stored_names sources;
    stored_names targets;
} inventory;

static bool read_names(const warehouse *w, arena *a, const char *select, stored_names *out,
                       dv_error *err)
{
    const db_rows *rows = warehouse_query(w, a, select, DB_NO_ARGS, err);
    if (rows)
        *out = (stored_names){db_array(a, rows, 0, 0), db_array(a, rows, 0, 1)};
    return rows != NULL;
}

static bool read_inventory(const warehouse *w, arena *a, inventory *out, dv_error *err)
{
    return read_names(w, a, SOURCES, &out->sources, err) &&
           read_names(w, a, TARGETS, &out->targets, err);
}

const char *rename_plan_text(arena *a, renaming r)
{
    return arena_printf(a, r.is_source ? "source \"%s\" to \"%s\"" : "%s to %s", r.from, r.to);
}

static bool is_same_kind(const char *table, const char *other)
{
    return strncmp(table, other, (size_t)(model_rename_section_name(table) - table)) == 0;
}

/* Those with history that the config neither has nor renames. `table` is NULL for sources, or else
 * one of the wanted kind. */
static names left_behind(arena *a, const model *m, const inventory *stored, const char *table)
{
    const renamings stated = model_rename_stated(a, m);
    const names all = table ? stored->targets.with_history : stored->sources.with_history;
    names left = {0};
    for (size_t i = 0; i < all.count; i++) {
        const char *name = all.items[i];
        bool is_left =
            table ? is_same_kind(table, name) && !model_target(m, name) : !model_source(m, name);
        for (const renaming *r = stated.items; r < stated.items + stated.count; r++)
            is_left &= r->is_source != !table || !text_equal(r->from, name);
        if (is_left)
            names_add(a, &left, name);
    }
    return left;
}

static bool refuse_unknown(arena *a, const model *m, const inventory *stored, renaming r,
                           dv_error *err)
{
    error_set(err, DV_USAGE, "cannot rename %s: the warehouse has no %s \"%s\"",
              rename_plan_text(a, r), r.is_source ? "source" : "target", r.from);
    error_detail(err, "Nothing was changed.");
    const names left = left_behind(a, m, stored, r.is_source ? NULL : r.to);
    names choices = {0};
    for (size_t i = 0; i < left.count; i++)
        names_add(a, &choices,
                  r.is_source ? left.items[i] : model_rename_section_name(left.items[i]));
    if (choices.count == 0)
        return error_hint(err, "Remove its \"renamed_from\": there is no history to take over.");
    return error_hint(err,
                      "Correct its \"renamed_from\", or remove it. These have history, and are "
                      "not in the config: %s.",
                      names_join(a, choices, ", "));
}

static bool refuse_merge(arena *a, renaming r, dv_error *err)
{
    error_set(err, DV_USAGE, "cannot rename %s: both have history", rename_plan_text(a, r));
    error_detail(err, "Two histories cannot be merged. Nothing was changed.");
    if (r.is_source)
        return error_hint(err,
                          "Remove its \"renamed_from\" to keep them apart, or rename \"%s\" to a "
                          "name that has no batches.",
                          r.from);
    return error_hint(err,
                      "Remove its \"renamed_from\", and fill %s from the archive with \"dvload "
                      "replay --from start\". Or rename %s to a name that is free.",
                      r.to, r.from);
}

static bool plan(arena *a, const model *m, const inventory *stored, renamings lacking,
                 renamings *out, dv_error *err)
{
    if (stored->sources.all.count + stored->targets.all.count == 0)
        return true;
    for (const renaming *r = lacking.items; r < lacking.items + lacking.count; r++) {
        const stored_names *known = r->is_source ? &stored->sources : &stored->targets;
        if (!names_have(known->all, r->from))
            return refuse_unknown(a, m, stored, *r, err);
        if (!names_have(known->with_history, r->to))
            *ARENA_PUSH(a, out->items, out->count) = *r;
        else if (names_have(known->with_history, r->from))
            return refuse_merge(a, *r, err);
    }
    return true;
}

bool rename_plan_for_ledger(const warehouse *w, arena *a, renamings *out, dv_error *err)
{
    *out = (renamings){0};
    names log;
    if (!w->exists || model_rename_stated(a, w->model).count == 0)
        return true;
    if (!ledger_renames(w, a, &log, err))
        return false;
    const renamings lacking = rename_log_lacking(a, w->model, log);
    inventory stored = {0};
    if (lacking.count > 0 && !read_inventory(w, a, &stored, err))
        return false;
    return plan(a, w->model, &stored, lacking, out, err);
}

static bool has_column_order(arena *a, column_orders orders, const char *table)
{
    for (const column_order *o = orders.items; o < orders.items + orders.count; o++)
        if (o->columns.count > 0 && (text_equal(o->payload, arena_printf(a, "hd_%s", table)) ||
                                     text_equal(o->payload, arena_printf(a, "hd_%s_type2", table))))
            return true;
    return false;
}

/* The journal does not list the targets. An old name is believed unless the new one is in use. */
bool rename_plan_for_journal(arena *a, const model *m, const journal_contents *journal,
                             renamings *out, dv_error *err)
{
    *out = (renamings){0};
    const renamings lacking = rename_log_lacking(a, m, journal->renames);
    inventory stored = {0};
    const batches all = journal->batches;
    for (const batch *b = all.items; lacking.count > 0 && b < all.items + all.count; b++) {
        names_add_new(a, &stored.sources.all, b->source);
        if (b->signature)
            names_add_new(a, &stored.sources.with_history, b->source);
    }
    for (const renaming *r = lacking.items; r < lacking.items + lacking.count; r++) {
        if (r->is_source)
            continue;
        const bool has_old = has_column_order(a, journal->orders, r->from);
        const bool has_new = has_column_order(a, journal->orders, r->to);
        if (has_old || !has_new)
            names_add(a, &stored.targets.all, r->from);
        if (has_old)
            names_add(a, &stored.targets.with_history, r->from);
        if (has_new)
            names_add(a, &stored.targets.with_history, r->to);
    }
    return plan(a, m, &stored, lacking, out, err);
}

/* The values of a key definition that say what the key is, whatever its sources are called. */
static names key_values_of(arena *a, names definition)
{
    names values = {0};
    for (size_t i = 0; i < definition.count; i++)
        if (strncmp(definition.items[i], "key", strlen("key")) == 0)
            names_add_new(a, &values, strstr(definition.items[i], " = "));
    return values;
}

static bool suggest_target(const warehouse *w, arena *a, const target *t, names left, names *notes,
                           dv_error *err)
{
    const names key = key_values_of(a, t->key_definition);
    for (size_t i = 0; i < left.count; i++) {
        const db_rows *old =
            warehouse_query(w, a, "SELECT recipe FROM {ledger}.targets WHERE target = $1",
                            DB_ARGS(left.items[i]), err);
        if (!old)
            return false;
        if (names_without(a, key, key_values_of(a, db_array(a, old, 0, 0))).count > 0)
            continue;
        names_add(a, notes,
                  arena_printf(
                      a,
                      "%s is new, and has the key of %s, which has left the config. If "
                      "that is a rename, \"renamed_from = %s\" keeps the history, until "
                      "%s has loaded a batch. After that, a replay from the start fills it.",
                      t->table, left.items[i], model_rename_section_name(left.items[i]), t->table));
    }
    return true;
}

static bool suggest_source(const warehouse *w, arena *a, const source *s, names left, names *notes,
                           dv_error *err)
{
    batches newest = {0};
    if (left.count > 0 && !ledger_newest(w, a, left, &newest, err))
        return false;
    const names needed = layout_required(a, s, (names){0}, (names){0});
    for (const batch *b = newest.items; b < newest.items + newest.count; b++)
        if (names_without(a, needed, layout_aliased(a, &s->format, b->header)).count == 0)
            names_add(a, notes,
                      arena_printf(a,
                                   "Source \"%s\" is new, and has the columns of \"%s\", which has "
                                   "left the config. If that is a rename, \"renamed_from = %s\" "
                                   "keeps the history, until \"%s\" has read a file.",
                                   s->name, b->source, b->source, s->name));
    return true;
}

bool rename_plan_suggest(const warehouse *w, arena *a, names *notes, dv_error *err)
{
    const model *m = w->model;
    inventory stored = {0};
    if (w->exists && !read_inventory(w, a, &stored, err))
        return false;
    for (const source *s = m->sources; s < m->sources + m->source_count; s++)
        if (!names_have(stored.sources.with_history, s->name) &&
            !suggest_source(w, a, s, left_behind(a, m, &stored, NULL), notes, err))
            return false;
    for (const target *t = m->targets; t < m->targets + m->target_count; t++)
        if (!names_have(stored.targets.with_history, t->table) &&
            !suggest_target(w, a, t, left_behind(a, m, &stored, t->table), notes, err))
            return false;
    return true;
}
