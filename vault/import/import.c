/* Steps 1 to 3 change nothing. The others are one transaction, which a dry run rolls back:
 *
 *   1. The query's columns are matched to the target's (import_columns.c).
 *   2. Its rows are typed, hashed and copied into a temporary table (import_read.c).
 *   3. They are checked against each other. After any fault so far, it ends here.
 *   4. The ledger gets the batches, and the target and its parents their rows.
 *   5. Snapshots and the facts' pointers are worked out.
 *   6. The changed targets are saved from their tables in a new baseline, as prune saves them. */
#include "vault/import/import.h"

#include <errno.h>
#include <unistd.h>

#include "vault/import/import_batches.h"
#include "vault/import/import_command.h"
#include "vault/replay/surrogate_keys.h"
#include "vault/target/target_ops.h"

/* The parents that an import has added are no history of their own. */
static const char HISTORY[] =
    "SELECT bool_or(imported = $1), min(batch_id) FILTER (WHERE imported IS NULL),\n"
    "       string_agg(DISTINCT imported, ' '), bool_or(pruned AND imported IS NULL),\n"
    "       string_agg(DISTINCT source, ' ') FILTER (WHERE imported IS NULL)\n"
    "  FROM {ledger}.changes JOIN {ledger}.batches USING (batch_id)\n"
    " WHERE target = $1 AND written + deleted > 0";

typedef struct {
    import_command base;
    const import_options *options;
    import_result *out;
    import_job job; /* of the current attempt */
} importer;

static const import_kind *kind_of(const target *t)
{
    static const import_kind *const KINDS[] = {[TARGET_HUB] = &IMPORT_HUB_OR_LINK,
                                               [TARGET_LINK] = &IMPORT_HUB_OR_LINK,
                                               [TARGET_SATELLITE] = &IMPORT_SATELLITE,
                                               [TARGET_DIMENSION] = &IMPORT_DIMENSION,
                                               [TARGET_FACT] = &IMPORT_FACT};
    return KINDS[t->kind];
}

static bool check_has_no_history(const warehouse *w, arena *a, const target *t, dv_error *err)
{
    const db_rows *found = warehouse_query(w, a, HISTORY, DB_ARGS(t->table), err);
    if (!found)
        return false;
    const char *loaded = db_text(found, 0, 1);
    const char *imports = db_text(found, 0, 2);
    if (db_boolean(found, 0, 0)) {
        error_set(err, DV_USAGE, "it has been imported already");
        return error_hint(err, "\"dvload import --undo %s\" takes that back.", t->table);
    }
    const bool is_pruned = db_boolean(found, 0, 3);
    /* The undo comes first, since it names a rollback that serves both. */
    if (imports && t->kind == TARGET_DIMENSION && !is_pruned) {
        error_set(err, DV_USAGE, "it has members that were inferred for imported facts");
        return error_hint(err,
                          "Dimensions come before their facts. Give \"dvload import --undo %s\" "
                          "first, and import the facts again afterwards.",
                          imports);
    }
    if (!loaded)
        return true;
    error_set(err, DV_USAGE, "it has history already, from batch %s on", loaded);
    if (is_pruned)
        return error_hint(err, "That is pruned, and stays. Import into a target under a new name.");
    return error_hint(err,
                      "Give \"dvload rollback --from %s %s\" first, and \"dvload replay --from "
                      "start\" after the import.",
                      loaded, db_text(found, 0, 4));
}

static bool read_query(import_job *j, const import_options *options, dv_error *err)
{
    db *from = NULL;
    const char *select = NULL;
    const char *url = options->connect ? options->connect : j->w->url;
    const char *shape = NULL;
    warehouse_step(j->w, NULL, "read", j->target->table);
    if (fetch_open_query(j->a, url, options->query, &from, &select, err))
        shape = db_shape(from, j->a, select, err);
    if (!shape && err->code == DV_DISCONNECTED) {
        err->code = DV_FAILED;
        error_hint(err, "Check --connect, and that its server is running.");
    }
    bool ok = shape != NULL;
    if (ok)
        ok = import_columns_match(j, shape, err);
    if (ok)
        ok = import_read(j, from, select, err);
    db_close(from);
    return ok;
}

static bool check_rows(import_job *j, dv_error *err)
{
    warehouse_step(j->w, NULL, "check", j->target->table);
    if (!import_keys_check_spellings(j, err) || !kind_of(j->target)->check(j, err) ||
        !import_faults_allow(&j->faults, err))
        return false;
    if (j->out->rows_read > j->out->ghosts)
        return true;
    return error_set(err, DV_USAGE, "the query gives no rows");
}

static bool write_rows(import_job *j, dv_error *err)
{
    const target *t = j->target;
    warehouse_step(j->w, NULL, "apply", t->table);
    if (!import_batches_add(j, err) || !kind_of(t)->write(j, err) ||
        !import_faults_allow(&j->faults, err))
        return false;
    if (!names_have(j->touched, t->table) || j->out->repeats + j->out->ghosts == j->out->rows_read)
        return error_set(err, DV_USAGE, "the query gives only deletes");
    /* A hub or link may have taken over keys of any date. */
    const instant from =
        t->kind <= TARGET_LINK ? clock_parse(IMPORT_FIRST_TIME) : j->batches.items[0].extract_dts;
    return import_batches_rederive(j->w, j->a, j->touched, from, err);
}

/* The archive's copy of the keys that RESET_KEYS has removed. */
static bool forget_former_keys(const import_job *j, dv_error *err)
{
    const char *path = surrogate_keys_path(j->a, j->w->model, j->target->table);
    if (j->target->kind == TARGET_DIMENSION && unlink(path) != 0 && errno != ENOENT)
        return error_system(err, "could not remove \"%s\"", path);
    return true;
}

static bool prepare(import_command *c, const warehouse *w, arena *a, dv_error *err)
{
    importer *self = (importer *)c;
    import_job *j = &self->job;
    const target *t = model_target(w->model, c->target->table);
    *self->out = (import_result){0};
    *j = (import_job){.w = w,
                      .a = a,
                      .target = t,
                      .source = t->feeds[0]->source,
                      .out = self->out,
                      .faults = {.a = a},
                      .q = sql_new(a, w->names)};
    sql_bind_table(j->q, "table", t->schema, t->table);
    sql_bind_literal(j->q, "name", t->table);
    sql_bind_name(j->q, "hk", t->hash_key);
    sql_bind_literal(j->q, "label",
                     j->source->record_source ? j->source->record_source : j->source->name);
    if (!check_has_no_history(w, a, t, err) || !read_query(j, self->options, err))
        return false;
    c->columns = j->layouts.columns;
    return check_rows(j, err);
}

static bool change(import_command *c, const warehouse *w, arena *a, dv_error *err)
{
    import_job *j = &((importer *)c)->job;
    if (!write_rows(j, err))
        return false;
    if (c->dry_run)
        return true;
    if (!import_batches_save_baseline(w, a, j->touched, err))
        return false;
    return forget_former_keys(j, err);
}

bool import_history(warehouse *w, const import_options *options, import_result *out, dv_error *err)
{
    const target *t = options->target;
    if (target_ops_of(t)->is_derived) {
        error_set(err, DV_USAGE, "cannot import %s: it is made from other targets", t->table);
        return error_hint(err, "Import those, and it gets a snapshot for each of their days.");
    }
    importer self = {.base = {.base.w = w,
                              .dry_run = options->dry_run,
                              .prepare = prepare,
                              .change = change,
                              .target = t},
                     .options = options,
                     .out = out};
    /* A rebuild will begin with the members that the facts infer, and must still give the loaded
     * ones their keys. */
    for (size_t i = 0; t->no_match == NO_MATCH_INFER && i < t->lookup_count; i++)
        names_add_new(w->a, &self.base.dimensions, t->lookups[i].dimension->table);
    if (import_command_carry_out(&self.base, err))
        return true;
    return error_context(err, "could not import %s", t->table);
}
