/* New columns lock a table's readers out until the commit. So they are added in a short transaction
 * between the preparation and the change, and a dry run adds them to a copy. */
#include "vault/import/import_command.h"

#include "common/db/citus.h"
#include "common/db/transaction.h"
#include "common/ledger/ledger_schema.h"
#include "vault/baseline/baseline.h"
#include "vault/ddl/schema_update.h"
#include "vault/rebuild/rebuild.h"
#include "vault/replay/surrogate_keys.h"
#include "vault/run/archive_guard.h"

static bool begin(const warehouse *w, dv_error *err)
{
    if (!transaction_begin(w->conn, w->model, TRANSACTION_DDL, err))
        return false;
    return citus_allow_any_join(w->conn, w->model, err) ? true
                                                        : transaction_end(w->conn, false, err);
}

static needed_columns needs_of(const import_command *c, arena *a)
{
    const model *m = c->base.w->model;
    const needed_columns needs = add_columns_needs_new(a, m);
    if (c->target)
        needs.columns[c->target - m->targets] = c->columns;
    return needs;
}

static bool change_copies(import_command *c, arena *a, dv_error *err)
{
    const warehouse *w = c->base.w;
    schema_review review;
    names copied;
    if (!schema_review_make(w, a, &review, err) ||
        !add_columns_find(w, a, &review, add_columns_needs_new(a, w->model), &copied, err))
        return false;
    if (c->target && c->target->payload_count > 0)
        names_add_new(a, &copied, c->target->table);
    rebuild copies;
    if (!rebuild_begin(w, a, &review, copied, &copies, err) || !rebuild_tables(&copies, a, err))
        return false;
    const warehouse *building = copies.building;
    if (c->prepare && !c->prepare(c, building, a, err))
        return false;
    if (!schema_review_make(building, a, &review, err) ||
        !add_columns_now(building, a, &review, needs_of(c, a), err))
        return false;
    return c->change(c, building, a, err);
}

/* It also makes the ledger and the tables in its transaction. */
static bool dry_run(import_command *c, arena *a, dv_error *err)
{
    warehouse *w = c->base.w;
    if (!command_lock(&c->base, a, true, (names){0}, err) || !archive_guard_check(w, a, err) ||
        !begin(w, err))
        return false;
    const bool existed = w->exists;
    bool ok = ledger_create(w, err);
    if (ok)
        ok = change_copies(c, a, err);
    transaction_roll_back(w->conn);
    w->exists = existed;
    return ok;
}

/* New columns reach the views, and the baseline before this one goes. */
static bool tidy_after_commit(const warehouse *w, arena *a, dv_error *err)
{
    if (baseline_sweep(w, a, err) && schema_update(w, add_columns_needs_new(a, w->model), err))
        return true;
    /* A lost connection would be retried, and would find the work done. */
    if (err->code == DV_DISCONNECTED)
        err->code = DV_FAILED;
    error_context(err, "it is committed, but tidying up after it failed");
    return error_hint(err, "The next \"dvload run\" does the rest.");
}

/* `added` are the columns that the table has gained. */
static bool prepare(import_command *c, arena *a, names *added, dv_error *err)
{
    const warehouse *w = c->base.w;
    if (!begin(w, err) || !transaction_end(w->conn, c->prepare(c, w, a, err), err))
        return false;
    names present;
    names types;
    schema_review review;
    const char *quoted = sql_quote_table(a, c->target->schema, c->target->table);
    if (!table_describe(w, a, quoted, &present, &types, err) ||
        !schema_review_make(w, a, &review, err))
        return false;
    *added = names_without(a, c->columns, present);
    bool changed = false;
    return add_columns_and_commit(w, a, &review, needs_of(c, a), &changed, err);
}

/* After a lost connection the change may be committed. */
static void tidy_after_failure(const import_command *c, arena *a, names added, const dv_error *err)
{
    dv_error ignored = {0};
    (void)baseline_sweep(c->base.w, a, &ignored);
    if (added.count > 0 && err->code != DV_DISCONNECTED)
        (void)add_columns_take_back(c->base.w, a, c->target, added, &ignored);
}

static bool attempt(command *base, arena *a, dv_error *err)
{
    import_command *c = (import_command *)base;
    const warehouse *w = base->w;
    if (c->dry_run)
        return dry_run(c, a, err);
    if (!command_begin(base, a, true, (names){0}, err))
        return false;
    for (size_t i = 0; i < c->dimensions.count; i++)
        if (!surrogate_keys_save_again(w, a, model_target(w->model, c->dimensions.items[i]), err))
            return false;
    names added = {0};
    if (c->prepare && !prepare(c, a, &added, err))
        return false;
    if (begin(w, err) && transaction_end(w->conn, c->change(c, w, a, err), err))
        return tidy_after_commit(w, a, err);
    tidy_after_failure(c, a, added, err);
    return false;
}

bool import_command_carry_out(import_command *c, dv_error *err)
{
    c->base.name = "import";
    c->base.attempt = attempt;
    return command_carry_out(&c->base, err);
}
