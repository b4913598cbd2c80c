#include "vault/import/import_command.h"

#include "common/db/citus.h"
#include "common/db/transaction.h"
#include "common/ledger/ledger_schema.h"
#include "vault/baseline/baseline.h"
#include "vault/ddl/schema_update.h"
#include "vault/replay/surrogate_keys.h"
#include "vault/run/archive_guard.h"

static bool begin(const warehouse *w, dv_error *err)
{
    if (!transaction_begin(w->conn, w->model, TRANSACTION_DDL, err))
        return false;
    return citus_allow_any_join(w->conn, w->model, err) ? true
                                                        : transaction_end(w->conn, false, err);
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
        ok = schema_sync_tables(w, w, a, err);
    if (ok)
        ok = c->change(c, a, err);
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
    if (!begin(w, err))
        return false;
    if (transaction_end(w->conn, c->change(c, a, err), err))
        return tidy_after_commit(w, a, err);
    (void)baseline_sweep(w, a, &(dv_error){0});
    return false;
}

bool import_command_carry_out(import_command *c, dv_error *err)
{
    c->base.name = "import";
    c->base.attempt = attempt;
    return command_carry_out(&c->base, err);
}
