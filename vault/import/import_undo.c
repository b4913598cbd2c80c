/* Takes imports back: their batches are undone and skipped, and the baseline is saved without them.
 * The parents and members that they added go too, so nothing may be left that relies on those. */
#include "vault/import/import_batches.h"
#include "vault/import/import_command.h"
#include "vault/replay/undo.h"
#include "vault/target/target_ops.h"

static const char BATCHES[] =
    "SELECT batch_id FROM {ledger}.batches WHERE imported = ANY ($1) AND status = 'loaded'";

static const char WRITTEN[] =
    "SELECT target, sum(written), min(load_dts) FILTER (WHERE written > 0)\n"
    "  FROM {ledger}.changes JOIN {ledger}.batches USING (batch_id)\n"
    " WHERE batch_id = ANY ($1) AND target !~ '^(pit|bridge)_' GROUP BY 1 ORDER BY 1";

static const char FILLED_BY[] =
    "SELECT ARRAY(SELECT batch_id FROM {ledger}.changes WHERE target = $1 AND written + deleted > 0)";

typedef struct {
    import_command base;
    names targets;
    import_result *out;
} undoing;

/* What stands in the way. */
typedef struct {
    names imports;
    const batch *first_load;
    names load_sources;
} dependants;

/* The undo removes rows of `t` that were there from `since` on. An imported hub or link has also
 * taken over the rows that earlier imports had added to it. */
static bool find_dependants(const undoing *u, arena *a, batches ledger, const target *t,
                            instant since, dependants *out, dv_error *err)
{
    const warehouse *w = u->base.base.w;
    const bool is_named = names_have(u->targets, t->table);
    const db_rows *found = warehouse_query(w, a, FILLED_BY, DB_ARGS(t->table), err);
    if (!found)
        return false;
    const names filled_by = db_array(a, found, 0, 0);
    for (const batch *b = ledger.items; b < ledger.items + ledger.count; b++) {
        if (b->status != BATCH_LOADED || (b->imported && names_have(u->targets, b->imported)))
            continue;
        const bool is_later = b->load_dts > since;
        const target *imported = b->imported ? model_target(w->model, b->imported) : NULL;
        if (imported && (is_later || is_named) && import_keys_relies_on(imported, t))
            names_add_new(a, &out->imports, b->imported);
        const source *s = b->imported ? NULL : model_source(w->model, b->source);
        const bool builds_on_it = is_named && names_have(filled_by, text_number(a, b->id));
        if (!s || !(is_later || builds_on_it) || !target_is_touched(a, t, s))
            continue;
        names_add_new(a, &out->load_sources, s->name);
        if (!out->first_load || b->load_dts < out->first_load->load_dts)
            out->first_load = b;
    }
    return true;
}

static bool allow(const undoing *u, arena *a, dependants found, dv_error *err)
{
    if (found.first_load) {
        const char *id = text_number(a, found.first_load->id);
        error_set(err, DV_USAGE, "batch %s was loaded on top of it", id);
        if (found.first_load->pruned)
            return error_hint(err,
                              "That batch is pruned, so the import stays. A target under a "
                              "new name can be imported anew.");
        return error_hint(err,
                          "Give \"dvload rollback --from %s %s\" first. After the next import, "
                          "\"dvload replay\" with the same arguments loads those batches again.",
                          id, names_join(a, found.load_sources, " "));
    }
    if (found.imports.count == 0)
        return true;
    error_set(err, DV_USAGE, "the import of %s relies on its rows",
              names_join(a, found.imports, ", "));
    return error_hint(err, "Take them back together, with \"dvload import --undo %s\".",
                      names_join(a, names_union(a, u->targets, found.imports), " "));
}

static bool find_touched(const undoing *u, arena *a, batches going, names *touched, dv_error *err)
{
    const warehouse *w = u->base.base.w;
    batches ledger;
    const db_rows *written = warehouse_query(w, a, WRITTEN, DB_ARGS(ledger_ids(a, going)), err);
    if (!written || !ledger_all(w, a, &ledger, err))
        return false;
    dependants found = {0};
    for (size_t i = 0; i < written->count; i++) {
        const target *t = model_target(w->model, db_text(written, i, 0));
        if (!t)
            return error_set(err, DV_USAGE, "it has rows in %s, which the config lacks",
                             db_text(written, i, 0));
        names_add(a, touched, t->table);
        if (!db_text(written, i, 2))
            continue;
        *ARENA_PUSH(w->a, u->out->tables, u->out->table_count) =
            (import_rows){t->table, db_integer(written, i, 1)};
        if (!find_dependants(u, a, ledger, t, db_instant(written, i, 2), &found, err))
            return false;
    }
    return allow(u, a, found, err);
}

static bool find_batches(const undoing *u, arena *a, batches *going, dv_error *err)
{
    if (!ledger_find(u->base.base.w, a, BATCHES, DB_ARGS(db_array_text(a, u->targets)), going, err))
        return false;
    names imported = {0};
    for (size_t i = 0; i < going->count; i++)
        names_add_new(a, &imported, going->items[i].imported);
    const names others = names_without(a, u->targets, imported);
    if (others.count > 0)
        return error_set(err, DV_USAGE, "%s has no imported history", others.items[0]);
    return true;
}

static bool change(import_command *c, const warehouse *w, arena *a, dv_error *err)
{
    const undoing *u = (undoing *)c;
    *u->out = (import_result){0};
    batches going;
    names touched = {0};
    if (!find_batches(u, a, &going, err) || !find_touched(u, a, going, &touched, err))
        return false;
    if (c->dry_run)
        return true;
    undo_result undone;
    warehouse_step(w, NULL, "undo", NULL);
    if (!undo_batches(w, a, going, &undone, err))
        return false;
    for (batch *b = going.items; b < going.items + going.count; b++)
        if (!batch_move(b, EVENT_ROLL_BACK, err) || !batch_move(b, EVENT_SKIP, err) ||
            !ledger_save(w, b, err))
            return false;
    if (!import_batches_rederive(w, a, touched, undone.earliest, err))
        return false;
    return import_batches_save_baseline(w, a, touched, err);
}

bool import_undo(warehouse *w, names targets, bool dry_run, import_result *out, dv_error *err)
{
    undoing u = {.base = {.base.w = w, .dry_run = dry_run, .change = change},
                 .targets = targets,
                 .out = out};
    /* As in a rollback, no surrogate key is given a second time. */
    for (size_t i = 0; i < targets.count; i++) {
        const target *t = model_target(w->model, targets.items[i]);
        if (target_ops_of(t)->has_surrogate_key)
            names_add_new(w->a, &u.base.dimensions, t->table);
        for (size_t l = 0; l < t->lookup_count; l++)
            names_add_new(w->a, &u.base.dimensions, t->lookups[l].dimension->table);
    }
    if (import_command_carry_out(&u.base, err))
        return true;
    return error_context(err, "could not take back the import of %s",
                         names_join(w->a, targets, ", "));
}
