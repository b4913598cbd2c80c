/* The baseline's part of a rename: a manifest under the new names, which the transaction puts in
 * force. A table is written again if its file is named after the target, or its rows name a source.
 */
#include "vault/baseline/baseline_file.h"
#include "vault/rename/rename_step.h"

typedef struct {
    baseline_visitor base;
    renamings list;
    size_t source_column; /* or NOT_FOUND */
    baseline_writer *writer;
} copier;

static const char *renamed(renamings list, bool is_source, span name)
{
    for (const renaming *r = list.items; r < list.items + list.count; r++)
        if (r->is_source == is_source && strlen(r->from) == name.length &&
            memcmp(r->from, name.data, name.length) == 0)
            return r->to;
    return NULL;
}

static bool copy_row(baseline_visitor *self, const baseline_table *t, span *row, dv_error *err)
{
    (void)t;
    const copier *c = (copier *)self;
    const char *name =
        c->source_column != NOT_FOUND ? renamed(c->list, true, row[c->source_column]) : NULL;
    if (name)
        row[c->source_column] = (span){name, strlen(name)};
    return baseline_writer_add(c->writer, row, err);
}

/* Only in an auxiliary table is record_source the source's name, and not a label. */
static bool copy_if_needed(const rename_step *step, arena *a, const baseline_table *old,
                           baseline_table *t, dv_error *err)
{
    copier c = {.base.visit = copy_row, .list = step->list, .source_column = NOT_FOUND};
    for (size_t i = 0; i < step->list.count; i++)
        if (step->list.items[i].is_source && !text_equal(t->part, BASELINE_ROWS))
            c.source_column = names_find(t->columns, "record_source");
    if (c.source_column == NOT_FOUND && text_equal(old->target, t->target))
        return true;
    t->rows = t->bytes = 0;
    c.writer = baseline_writer_open(a, step->after, t, err);
    bool ok = c.writer != NULL;
    if (ok)
        ok = baseline_file_read(a, step->after, old, &c.base, err);
    if (ok)
        ok = baseline_writer_finish(c.writer, err);
    baseline_writer_close(c.writer);
    return ok;
}

/* A hub's key is saved as <hub or role>.<column>. */
static void compare_hub_keys(arena *a, name_changes *changes, const target *before,
                             const target *after)
{
    for (size_t c = 0; before->kind == TARGET_HUB && c < before->key_columns.count; c++) {
        const char *column = before->key_columns.items[c];
        rename_step_compare(a, changes, arena_printf(a, "%s.%s", before->name, column),
                            arena_printf(a, "%s.%s", after->name, column));
    }
    for (size_t i = 0; i < before->role_count; i++) {
        const names key = before->roles[i].hub->key_columns;
        for (size_t c = 0; c < key.count; c++)
            rename_step_compare(a, changes,
                                arena_printf(a, "%s.%s", before->roles[i].name, key.items[c]),
                                arena_printf(a, "%s.%s", after->roles[i].name, key.items[c]));
    }
}

static names with_changes(arena *a, names list, name_changes changes)
{
    names out = {0};
    for (size_t i = 0; i < list.count; i++) {
        const size_t at = names_find(changes.from, list.items[i]);
        names_add(a, &out, at < changes.to.count ? changes.to.items[at] : list.items[i]);
    }
    return out;
}

static baseline_table describe(const rename_step *step, arena *a, const baseline_table *old)
{
    const model *m = step->before->model;
    const target *before = model_target(m, old->target);
    baseline_table t = *old;
    name_changes columns = {0};
    if (before) {
        const size_t index = (size_t)(before - m->targets);
        const target *after = &step->after->targets[index];
        columns = rename_step_columns(step, a, index);
        compare_hub_keys(a, &columns, before->parent ? before->parent : before,
                         after->parent ? after->parent : after);
        t.target = after->table;
        t.definition = rename_definition(a, old->definition, before, after);
    }
    t.columns = with_changes(a, old->columns, columns);
    t.keys = ARENA_NEW(a, baseline_key, old->key_count);
    for (size_t i = 0; i < old->key_count; i++) {
        const baseline_key *key = &old->keys[i];
        const char *owner = renamed(step->list, false, (span){key->owner, strlen(key->owner)});
        t.keys[i] = (baseline_key){owner ? owner : key->owner,
                                   with_changes(a, key->columns, columns), key->is_own};
    }
    return t;
}

bool rename_baseline(const rename_step *step, arena *a, dv_error *err)
{
    baseline old;
    if (!baseline_in_force(step->before, a, &old, err))
        return false;
    if (!old.sha256)
        return true;
    baseline out = {.tables = ARENA_NEW(a, baseline_table, old.count), .count = old.count};
    for (size_t i = 0; i < old.count; i++) {
        out.tables[i] = describe(step, a, &old.tables[i]);
        if (!copy_if_needed(step, a, &old.tables[i], &out.tables[i], err))
            return false;
    }
    if (!baseline_write(a, step->after, &out, err))
        return false;
    return ledger_save_baseline(step->before, out.sha256, err);
}
