/* a saved row -> today's columns, in today's types -> its hashes -> COPY [-> the part's INSERT] */
#include "vault/baseline/restore_rows.h"

#include "vault/baseline/baseline_file.h"
#include "vault/baseline/copy_in.h"
#include "vault/baseline/retype.h"
#include "vault/baseline/saved_hashes.h"

#define SCRATCH_TABLE "pg_temp.restored_rows"

/* One column of the file. */
typedef struct {
    size_t to; /* among the part's columns; NOT_FOUND if it is no longer stored */
    bool is_retyped;
    retyper retyper;
} file_column;

typedef struct {
    baseline_visitor base;
    const target_restore *target;
    const saved_part *part;
    saved_hashes *hashes;
    file_column *columns;
    size_t batch_id;     /* in the file */
    size_t event_digest; /* this and the next are among the part's columns */
    size_t hashed_by[2];
    bool **is_left_out; /* for each layout, and each of the part's columns */
    span *values;
    span *out;
    copy_in copy;
} restorer;

static value_type type_named(const char *name)
{
    for (value_type type = TYPE_INTEGER; type <= TYPE_BOOLEAN; type++)
        if (text_equal(value_type_name(type), name))
            return type;
    return TYPE_TEXT;
}

/* An alias may since have given a column another name. */
static size_t find_column(const restorer *r, const char *name)
{
    const saved_target *t = r->target->target;
    const size_t at = saved_column_index(r->part, name);
    if (at != NOT_FOUND)
        return at;
    const names today =
        layout_aliased(t->a, &t->target->feeds[0]->source->format, (names){&name, 1});
    return names_have(t->payload, today.items[0]) ? saved_column_index(r->part, today.items[0])
                                                  : NOT_FOUND;
}

static bool match_columns(restorer *r, const baseline_table *saved, dv_error *err)
{
    for (size_t i = 0; i < saved->columns.count; i++) {
        file_column *c = &r->columns[i];
        c->to = find_column(r, saved->columns.items[i]);
        if (c->to == NOT_FOUND)
            continue;
        const saved_column *to = &r->part->columns[c->to];
        c->retyper = (retyper){.from = type_named(saved->types.items[i]), .to = to};
        c->is_retyped = to->source && c->retyper.from != to->type;
        /* A new source may give a hub's key another type, and changes no old key by that. */
        if (to->is_hub_key && !r->target->change.retypes_key)
            c->is_retyped = false;
        else if (to->has_two_types && saved->rows > 0) {
            error_set(err, DV_BAD_INPUT, "the sources of the key \"%s\" disagree on its new type",
                      to->name);
            return error_hint(err, "Give it the same type in every source of its hub.");
        }
    }
    return true;
}

/* A row has only the columns that its batch would store today. A dimension's rows are written by
 * several batches, and keep all. */
static void find_left_out(restorer *r)
{
    const saved_target *t = r->target->target;
    const batch_layouts *layouts = r->target->layouts;
    if (r->part->hashdiff_count != 1 || layouts->count < 2)
        return;
    const names always =
        names_union(t->a, t->target->key_columns, t->target->feeds[0]->source->order_columns);
    r->is_left_out = ARENA_NEW(t->a, bool *, layouts->count);
    for (size_t l = 0; l < layouts->count; l++) {
        const names lacking =
            names_without(t->a, names_without(t->a, t->payload, layouts->items[l].columns), always);
        r->is_left_out[l] = ARENA_NEW(t->a, bool, r->part->column_count);
        for (size_t i = 0; i < lacking.count; i++)
            r->is_left_out[l][saved_column_index(r->part, lacking.items[i])] = true;
    }
}

static bool read_values(restorer *r, const baseline_table *saved, const span *row,
                        size_t layout_index, dv_error *err)
{
    const batch_layouts *layouts = r->target->layouts;
    memset(r->values, 0, r->part->column_count * sizeof *r->values);
    for (size_t i = 0; i < saved->columns.count; i++) {
        file_column *c = &r->columns[i];
        if (c->to == NOT_FOUND || !row[i].data ||
            (r->is_left_out && r->is_left_out[layout_index][c->to]))
            continue;
        r->values[c->to] = row[i];
        if (!c->is_retyped)
            continue;
        const source *s = c->retyper.to->source;
        if (layouts->count > 0 && text_equal(layouts->items[layout_index].source->name, s->name))
            s = layouts->items[layout_index].source;
        if (!retype_value(&c->retyper, s, &r->values[c->to], err))
            return false;
    }
    return true;
}

static bool restore_row(baseline_visitor *self, const baseline_table *saved, span *row,
                        dv_error *err)
{
    restorer *r = (restorer *)self;
    const saved_part *p = r->part;
    const size_t layout_index = batch_layouts_find(r->target->layouts, row[r->batch_id]);
    if (!read_values(r, saved, row, layout_index, err))
        return false;

    if (r->event_digest != NOT_FOUND && r->values[r->event_digest].data &&
        r->target->change.rehashes)
        r->values[r->event_digest] =
            (span){BASELINE_UNKNOWN_DIGEST, strlen(BASELINE_UNKNOWN_DIGEST)};

    span *out = r->out;
    for (size_t i = 0; i < p->column_count; i++)
        if (p->columns[i].column)
            *out++ = r->values[i];
    for (size_t i = 0; i < p->hash_key_count; i++)
        *out++ = saved_hashes_key(r->hashes, i, r->values);
    for (size_t i = 0; i < p->hashdiff_count; i++) {
        const span hashed_by =
            r->hashed_by[i] == NOT_FOUND ? (span){0} : r->values[r->hashed_by[i]];
        const size_t slots =
            hashed_by.data ? batch_layouts_find(r->target->layouts, hashed_by) : layout_index;
        *out++ = saved_hashes_diff(r->hashes, i, slots, r->values);
    }
    return copy_in_add(&r->copy, r->out, err);
}

/* In the order in which restore_row gives them, as a table. */
static table restored_columns(arena *a, const saved_part *p)
{
    table shape = {0};
    for (const saved_column *c = p->columns; c < p->columns + p->column_count; c++) {
        const size_t at = c->column ? names_find(p->table->columns, c->column) : NOT_FOUND;
        if (c->column)
            table_column(a, &shape, c->column, at == NOT_FOUND ? "text" : p->table->types.items[at],
                         NULL);
    }
    for (size_t i = 0; i < p->hash_key_count; i++)
        table_column(a, &shape, p->hash_keys[i].column, "bytea", NULL);
    for (size_t i = 0; i < p->hashdiff_count; i++)
        table_column(a, &shape, p->hashdiffs[i].column, "bytea", NULL);
    return shape;
}

static bool copy_rows(restorer *r, const baseline_table *saved, dv_error *err)
{
    const warehouse *w = r->target->target->w;
    arena *a = r->target->target->a;
    const saved_part *p = r->part;
    const table shape = restored_columns(a, p);
    r->out = ARENA_NEW(a, span, shape.columns.count);
    sql *q = sql_new(a, p->q);
    sql_bind_sql(q, "restored", SCRATCH_TABLE);
    sql_bind_list(q, "columns", shape.columns, shape.types);
    if (p->insert &&
        !sql_run(w->conn, q, "CREATE TEMP TABLE {restored} ({columns:% @})", DB_NO_ARGS, err))
        return false;
    if (!copy_in_start(&r->copy, w->conn, a, p->insert ? SCRATCH_TABLE : p->table->quoted,
                       shape.columns, err))
        return false;
    const bool is_read = baseline_file_read(a, w->model, saved, &r->base, err);
    if (!copy_in_end(&r->copy, is_read, err))
        return false;
    if (!p->insert)
        return true;
    sql_bind_template(q, "insert", p->insert);
    return sql_run(w->conn, q, "{insert};\nDROP TABLE {restored}", DB_NO_ARGS, err);
}

bool restore_rows(target_restore *t, const saved_part *p, const baseline_table *saved,
                  dv_error *err)
{
    arena *a = t->target->a;
    restorer r = {.base.visit = restore_row,
                  .target = t,
                  .part = p,
                  .hashes = saved_hashes_new(t->target, p, t->layouts, err),
                  .columns = ARENA_NEW(a, file_column, saved->columns.count),
                  .batch_id = names_find(saved->columns, "batch_id"),
                  .event_digest = saved_column_index(p, BASELINE_EVENT_DIGEST),
                  .values = ARENA_NEW(a, span, p->column_count)};
    if (!r.hashes)
        return false;
    for (size_t i = 0; i < p->hashdiff_count; i++)
        r.hashed_by[i] = saved_column_index(p, p->hashdiffs[i].hashed_by);
    find_left_out(&r);
    bool ok = match_columns(&r, saved, err);
    if (ok)
        ok = copy_rows(&r, saved, err);
    t->folded |= saved_hashes_folded(r.hashes);
    for (size_t i = 0; i < saved->columns.count; i++)
        retype_free(&r.columns[i].retyper);
    saved_hashes_free(r.hashes);
    return ok;
}
