/* COPY of a part's values and hashes -> the values give those hashes again? -> the part's file */
#include "vault/baseline/baseline_save.h"

#include "common/db/citus.h"
#include "vault/baseline/baseline_file.h"
#include "vault/baseline/batch_counts.h"
#include "vault/baseline/copy_text.h"
#include "vault/baseline/definition.h"
#include "vault/baseline/saved_hashes.h"
#include "vault/target/target_ops.h"
#include "vault/verify/readback.h"

enum { PIECE_BYTES = 256 * 1024 };

static const char STATE[] =
    "SELECT newest_fact, folded, unmatched FROM {ledger}.targets WHERE target = $1";

/* A key that a pruned batch gave may be left only in a before-image. */
static const char LAST_KEY[] =
    "SELECT greatest((SELECT max({sk}) FROM {table} WHERE batch_id = ANY ({pruned})),\n"
    "                (SELECT max({sk}) FROM {before_images} WHERE batch_id = ANY ({pruned})))";

typedef struct {
    const saved_target *target;
    const saved_part *part;
    const batch_layouts *layouts;
    saved_hashes *hashes;
    baseline_writer *writer;
    span *row; /* the saved columns, then the stored hash keys and hashdiffs */
    size_t width;
    size_t hashed_by[2];
    names first_batches; /* the id of each layout's */
} saver;

static bool is_same(span x, span y)
{
    return x.data && y.data && x.length == y.length && memcmp(x.data, y.data, x.length) == 0;
}

static bool check_keys(const saver *s, dv_error *err)
{
    const span *stored = s->row + s->part->column_count;
    for (size_t i = 0; i < s->part->hash_key_count; i++) {
        if (!stored[i].data || is_same(saved_hashes_key(s->hashes, i, s->row), stored[i]))
            continue;
        error_set(err, DV_FAILED, "no stored business key gives the hash key %.*s of %s",
                  (int)stored[i].length, stored[i].data, s->part->table->name);
        return error_hint(err,
                          "\"dvload verify\" tells what is damaged, and \"dvload replay --from "
                          "start\" mends it.");
    }
    return true;
}

static void find_hashing_batches(const saver *s)
{
    const span *stored = s->row + s->part->column_count + s->part->hash_key_count;
    for (size_t i = 0; i < s->part->hashdiff_count; i++)
        for (size_t l = 0;
             s->hashed_by[i] != NOT_FOUND && s->layouts->count > 1 && l < s->layouts->count; l++)
            if (is_same(saved_hashes_diff(s->hashes, i, l, s->row), stored[i])) {
                const char *id = s->first_batches.items[l];
                s->row[s->hashed_by[i]] = (span){id, strlen(id)};
                break;
            }
}

/* The server sends whole lines. */
static bool save_lines(const saver *s, const buffer *lines, dv_error *err)
{
    for (size_t at = 0; at < lines->length;) {
        char *line = lines->data + at;
        const char *end = memchr(line, '\n', lines->length - at);
        if (!end || !copy_text_split(line, (size_t)(end - line), s->row, s->width))
            return error_set(err, DV_FAILED, "could not read a row from the server's answer");
        at += (size_t)(end - line) + 1;
        if (!check_keys(s, err))
            return false;
        find_hashing_batches(s);
        if (!baseline_writer_add(s->writer, s->row, err))
            return false;
    }
    return true;
}

static names select_list(arena *a, const saved_part *p)
{
    names values = {0};
    for (const saved_column *c = p->columns; c < p->columns + p->column_count; c++) {
        const bool prints_otherwise = c->type == TYPE_TIMESTAMP || c->type == TYPE_BOOLEAN;
        names_add(a, &values,
                  prints_otherwise && !c->is_hub_key ? value_canonical_sql(a, c->type, c->value)
                                                     : c->value);
    }
    for (size_t i = 0; i < p->hash_key_count; i++)
        names_add(a, &values, p->hash_keys[i].stored ? p->hash_keys[i].stored : "NULL");
    for (size_t i = 0; i < p->hashdiff_count; i++)
        if (p->hashdiffs[i].hashed_by)
            names_add(a, &values, arena_printf(a, "s.%s", sql_quote(a, p->hashdiffs[i].column)));
    return values;
}

static bool copy_out(saver *s, dv_error *err)
{
    arena *a = s->target->a;
    db *conn = s->target->w->conn;
    const names values = select_list(a, s->part);
    s->width = values.count;
    s->row = ARENA_NEW(a, span, values.count);
    sql *q = sql_new(a, s->part->q);
    sql_bind_sql(q, "values", names_join(a, values, ", "));
    sql_bind_template(q, "from", s->part->from);
    const char *statement = sql_render(q, "COPY (SELECT {values}\n  FROM {from}) TO STDOUT", err);
    if (!statement || !db_copy_start(conn, statement, err))
        return false;
    buffer lines = {0};
    bool ok = true;
    for (int64_t total = -1; ok && total < 0; lines.length = 0) {
        ok = db_copy_read(conn, &lines, PIECE_BYTES, &total, err);
        if (ok)
            ok = save_lines(s, &lines, err);
    }
    buffer_free(&lines);
    return ok;
}

static bool save_part(const saved_target *t, const saved_part *p, const batch_layouts *layouts,
                      baseline_table *out, dv_error *err)
{
    arena *a = t->a;
    *out = saved_describe(t, p);
    saver s = {
        .target = t, .part = p, .layouts = layouts, .hashes = saved_hashes_new(t, p, layouts, err)};
    for (size_t i = 0; i < p->hashdiff_count; i++)
        s.hashed_by[i] = saved_column_index(p, p->hashdiffs[i].hashed_by);
    for (size_t i = 0; i < layouts->count; i++)
        names_add(a, &s.first_batches, text_number(a, layouts->items[i].first_batch));
    if (s.hashes)
        s.writer = baseline_writer_open(a, t->w->model, out, err);
    bool ok = s.writer != NULL;
    if (ok)
        ok = copy_out(&s, err);
    if (ok)
        ok = baseline_writer_finish(s.writer, err);
    baseline_writer_close(s.writer);
    saved_hashes_free(s.hashes);
    return ok;
}

static bool note_state(const saved_target *t, const baseline *old, baseline_table *rows,
                       dv_error *err)
{
    const db_rows *state = warehouse_query(t->w, t->a, STATE, DB_ARGS(rows->target), err);
    if (!state)
        return false;
    rows->newest_fact = db_instant(state, 0, 0);
    rows->folded = db_boolean(state, 0, 1);
    rows->unmatched = db_boolean(state, 0, 2);
    if (!target_ops_of(t->target)->has_surrogate_key)
        return true;
    const db_rows *last = sql_query(t->w->conn, t->parts[0].q, LAST_KEY, DB_NO_ARGS, err);
    if (!last)
        return false;
    const baseline_table *before = baseline_find(old, rows->target, BASELINE_ROWS);
    rows->last_key = db_integer(last, 0, 0);
    if (before && before->last_key > rows->last_key)
        rows->last_key = before->last_key;
    return true;
}

/* With every column that its table has, in the type that it has there. */
static saved_target *describe(const warehouse *w, arena *a, const target *t, batches pruned,
                              dv_error *err)
{
    stored_table stored;
    if (!readback_describe(w, a, t, &stored, err))
        return NULL;
    const table bare = target_tables(a, w->model, t, (names){0}).items[0];
    saved_target *saved =
        saved_target_new(w, a, t, names_without(a, stored.columns, bare.columns), pruned);
    for (size_t i = 0; saved->part_count > 0 && i < saved->parts[0].column_count; i++) {
        saved_column *c = &saved->parts[0].columns[i];
        if (names_have(saved->payload, c->column))
            c->type = readback_type(&stored, c->column);
    }
    return saved;
}

static bool save_target(const warehouse *w, arena *a, const target *t, batches pruned,
                        const baseline *old, baseline *out, dv_error *err)
{
    batch_layouts layouts;
    saved_target *saved = describe(w, a, t, pruned, err);
    if (!saved || !batch_layouts_make(w, a, t, pruned, &layouts, err))
        return false;
    for (saved_part *p = saved->parts; p < saved->parts + saved->part_count; p++) {
        baseline_table *written = ARENA_PUSH(a, out->tables, out->count);
        if (!save_part(saved, p, &layouts, written, err))
            return false;
        if (p != saved->parts)
            continue;
        definition_describe(a, t, &layouts, written);
        if (!note_state(saved, old, written, err))
            return false;
    }
    return batch_counts_save(w, a, t, ledger_ids(a, pruned), ARENA_PUSH(a, out->tables, out->count),
                             err);
}

bool baseline_save_targets(const warehouse *w, arena *a, batches pruned, names targets,
                           const baseline *old, baseline *out, dv_error *err)
{
    const model *m = w->model;
    *out = (baseline){0};
    /* Whole tables are read, whatever their statistics say. */
    if (!db_run(w->conn, "SET LOCAL enable_nestloop = off", err) ||
        !citus_allow_any_join(w->conn, m, err))
        return false;
    for (const target *t = m->targets; t < m->targets + m->target_count; t++) {
        if (!names_have(targets, t->table))
            continue;
        warehouse_step(w, NULL, "save", t->table);
        if (!save_target(w, a, t, pruned, old, out, err))
            return error_context(err, "could not save %s in the baseline", t->table);
    }
    for (size_t i = 0; i < old->count; i++)
        if (!names_have(targets, old->tables[i].target))
            *ARENA_PUSH(a, out->tables, out->count) = old->tables[i];
    return baseline_write(a, m, out, err);
}

bool baseline_save(const warehouse *w, arena *a, batches pruned, const baseline *old, baseline *out,
                   dv_error *err)
{
    names all = {0};
    for (size_t i = 0; i < w->model->target_count; i++)
        names_add(a, &all, w->model->targets[i].table);
    return baseline_save_targets(w, a, pruned, all, old, out, err);
}
