#include "vault/erase/erase_baseline.h"

#include "stage/cdc/fingerprint_file.h"
#include "vault/baseline/baseline_file.h"
#include "vault/erase/saved_sites.h"

/* What the first pass learns: a fingerprint, and the text that takes its place, if any. */
typedef struct {
    fingerprint fp;
    const char *text;
} learnt_entry;

typedef struct {
    baseline_visitor visitor;
    file_erasure *files;
    arena *a;
    baseline_erasure *out;
    bool is_learning;
    hash_set learnt;
    names traced; /* what the first pass can learn of; see trace_of */
    buffer scratch;

    const baseline_table *table; /* that the rest is about */
    saved_sites sites;
    survey survey;
    int64_t *elsewhere; /* by column: see survey.h */
    span *before;       /* the row as it came */
} baseline_eraser;

static bool is_personal(column_role role)
{
    return role == COLUMN_CLEARED || role == COLUMN_KEY_INPUT;
}

static bool has_columns(const saved_site *s, names columns)
{
    for (size_t i = 0; i < columns.count; i++)
        if (saved_site_column(s, columns.items[i]) == NOT_FOUND)
            return false;
    return true;
}

/* Names some columns that stand beside a site. */
static const char *trace_of(arena *a, const saved_site *s, names columns)
{
    return arena_printf(a, "%s %s: %s", s->feed->source->name, names_join(a, s->site->columns, " "),
                        names_join(a, columns, " "));
}

static void note_traced(baseline_eraser *e, const saved_site *s)
{
    for (size_t k = 0; k < s->feed->source->key_count; k++) {
        const names columns = key_sites_columns_of(e->a, s->feed->source, k);
        if (has_columns(s, columns))
            names_add_new(e->a, &e->traced, trace_of(e->a, s, columns));
    }
    for (size_t i = 0; i < s->origins.count; i++)
        if (s->roles[i] == COLUMN_FROM_KEY)
            names_add_new(e->a, &e->traced, trace_of(e->a, s, (names){&s->origins.items[i], 1}));
}

static void remark_untraced(const baseline_eraser *e, const saved_site *s)
{
    const names key = key_sites_columns_of(e->a, s->feed->source, s->feed->key);
    for (size_t i = 0; i < s->origins.count; i++) {
        if (!is_personal(s->roles[i]) && s->roles[i] != COLUMN_FROM_KEY)
            continue;
        const names by = is_personal(s->roles[i]) ? key : (names){&s->origins.items[i], 1};
        if (!names_have(e->traced, trace_of(e->a, s, by)))
            erase_files_remark(e->files,
                               arena_printf(e->a,
                                            "Column \"%s\" of %s stays in pruned and imported "
                                            "history, where no link says which rows are the key's.",
                                            s->origins.items[i], e->table->target));
    }
}

static bool is_surveyed(const baseline_eraser *e, size_t column)
{
    const baseline_table *t = e->table;
    for (size_t k = 0; k < t->key_count; k++)
        if (names_have(t->keys[k].columns, t->columns.items[column]))
            return false;
    for (size_t i = 0; i < e->sites.count; i++)
        if (e->sites.items[i].roles[column] == COLUMN_KEY)
            return false;
    return text_equal(t->types.items[column], value_type_name(TYPE_TEXT)) ||
           text_equal(t->types.items[column], value_type_name(TYPE_INTEGER));
}

static void finish_table(baseline_eraser *e)
{
    for (size_t i = 0; e->table && i < e->table->columns.count; i++)
        if (e->elsewhere[i] > 0)
            erase_files_remark(
                e->files, arena_printf(e->a,
                                       "Column \"%s\" of %s has a key's text in the baseline, "
                                       "and stays: the config does not say that it is this key.",
                                       e->table->columns.items[i], e->table->target));
    e->table = NULL;
}

static void start_table(baseline_eraser *e, const baseline_table *t)
{
    const given_keys *keys = e->files->keys;
    finish_table(e);
    e->table = t;
    e->sites = saved_sites_fit(e->a, e->files->w->model, keys->all, t);
    e->before = ARENA_NEW(e->a, span, t->columns.count);
    e->elsewhere = ARENA_NEW(e->a, int64_t, t->columns.count);
    e->survey = (survey){.keys = &keys->plain};
    for (size_t i = 0; !e->is_learning && i < t->columns.count; i++)
        if (is_surveyed(e, i))
            *ARENA_PUSH(e->a, e->survey.columns, e->survey.column_count) = i;
    if (!text_equal(t->part, BASELINE_ROWS))
        return;
    for (const saved_site *s = e->sites.items; s < e->sites.items + e->sites.count; s++)
        if (e->is_learning && s->has_site)
            note_traced(e, s);
        else if (!e->is_learning && !s->has_site && given_keys_are_like(keys, s->set))
            remark_untraced(e, s);
}

/* Of a text under a topic, such as a source's key or column. */
static fingerprint fingerprint_scratch(baseline_eraser *e, const char *topic)
{
    buffer_add_text(&e->scratch, topic);
    const fingerprint fp = fingerprint_of(buffer_span(&e->scratch));
    e->scratch.length = 0;
    return fp;
}

static void add_value(baseline_eraser *e, span value)
{
    buffer_add(&e->scratch, value.data, value.length);
    buffer_add(&e->scratch, "", 1);
}

/* False if the table lacks a part of that key of the source. */
static bool fingerprint_key(baseline_eraser *e, const saved_site *s, size_t key, fingerprint *out)
{
    const source_key *wanted = &s->feed->source->keys[key];
    for (size_t i = 0; i < wanted->part_count; i++)
        if (saved_site_column(s, wanted->parts[i].column) == NOT_FOUND)
            return false;
    for (size_t i = 0; i < wanted->part_count; i++) {
        buffer_add_text(&e->scratch, wanted->parts[i].column);
        add_value(e, e->before[saved_site_column(s, wanted->parts[i].column)]);
    }
    /* Beside the key at one site, a row may have somebody else's values for another. */
    buffer_add(&e->scratch, &(uintptr_t){(uintptr_t)s->site}, sizeof(uintptr_t));
    *out = fingerprint_scratch(e, s->feed->source->name);
    return true;
}

static fingerprint fingerprint_value(baseline_eraser *e, const char *column, span value)
{
    add_value(e, value);
    return fingerprint_scratch(e, column);
}

static void learn(baseline_eraser *e, fingerprint fp, const char *text)
{
    const learnt_entry entry = {fp, text};
    const size_t number = hash_set_add(&e->learnt, &fp);
    memcpy(hash_set_entry(&e->learnt, number), &entry, sizeof entry);
}

static bool recall(const baseline_eraser *e, fingerprint fp, span *text)
{
    const size_t number = hash_set_find(&e->learnt, &fp);
    if (number == NOT_FOUND)
        return false;
    learnt_entry entry;
    memcpy(&entry, hash_set_entry(&e->learnt, number), sizeof entry);
    if (entry.text)
        *text = (span){entry.text, strlen(entry.text)};
    return true;
}

static void erase_values(baseline_eraser *e, const saved_site *s, const erased_key *key, span *row)
{
    for (size_t i = 0; i < s->origins.count; i++)
        if (is_personal(s->roles[i]))
            row[i] = (span){0};
    for (size_t part = 0; part < key->token.count; part++) {
        const char *text = key->token.items[part];
        const span token = text && *text ? (span){text, strlen(text)} : (span){0};
        for (size_t i = 0; text && i < s->origins.count; i++) {
            const value_type type =
                s->origins.items[i] ? model_type(s->feed->source, s->origins.items[i]) : TYPE_TEXT;
            if (text_equal(s->origins.items[i], s->site->columns.items[part]))
                row[i] = token;
            else
                row[i] = column_roles_put_token(e->a, s->roles[i], type, e->before[i], row[i],
                                                s->parts[part].value, token);
        }
    }
}

static bool differ(span x, span y)
{
    return x.length != y.length || (x.length > 0 && memcmp(x.data, y.data, x.length) != 0);
}

static void learn_from_row(baseline_eraser *e, const saved_site *s, const span *row)
{
    fingerprint fp;
    for (size_t k = 0; k < s->feed->source->key_count; k++)
        if (fingerprint_key(e, s, k, &fp))
            learn(e, fp, NULL);
    for (size_t i = 0; i < s->origins.count; i++)
        if ((s->roles[i] == COLUMN_FROM_KEY || s->roles[i] == COLUMN_KEY) && row[i].data &&
            differ(row[i], e->before[i]))
            learn(e, fingerprint_value(e, s->origins.items[i], e->before[i]),
                  arena_copy_bytes(e->a, row[i].data, row[i].length));
}

/* For a row of a table that does not have the key. Whether it refers to the key, or has a value
 * that was made from it. */
static bool apply_learnt(baseline_eraser *e, const saved_site *s, span *row)
{
    fingerprint fp;
    const bool refers = fingerprint_key(e, s, s->feed->key, &fp) && recall(e, fp, &(span){0});
    bool is_derived = false;
    for (size_t i = 0; i < s->origins.count; i++) {
        if (refers && is_personal(s->roles[i]))
            row[i] = (span){0};
        if (row[i].data &&
            (s->roles[i] == COLUMN_FROM_KEY || (refers && s->roles[i] == COLUMN_KEY)))
            is_derived |=
                recall(e, fingerprint_value(e, s->origins.items[i], e->before[i]), &row[i]);
    }
    return refers || is_derived;
}

/* An event's hashdiff is of values that its row does not show. It goes if they may have changed, or
 * if no version has them, so that nobody can tell. */
static void erase_event(const baseline_eraser *e, const saved_site *s, bool refers, span *row)
{
    const size_t digest = names_find(e->table->columns, BASELINE_EVENT_DIGEST);
    const size_t version = names_find(e->table->columns, BASELINE_EVENT_VERSION);
    if (digest == NOT_FOUND || !row[digest].data)
        return;
    if (refers || (!s->has_site && !row[version].data))
        row[digest] = (span){BASELINE_UNKNOWN_DIGEST, strlen(BASELINE_UNKNOWN_DIGEST)};
}

static void note_change(baseline_eraser *e)
{
    file_erasure *files = e->files;
    const target *own = model_target(files->w->model, e->table->target);
    e->out->is_changed = true;
    e->out->rows++;
    for (size_t i = 0; i < own->feed_count; i++) {
        names_add_new(files->a, &files->touched, own->feeds[i]->source->name);
        names_add_new(files->a, &files->replayed, own->feeds[i]->source->name);
    }
}

static bool visit(baseline_visitor *self, const baseline_table *t, span *row, dv_error *err)
{
    (void)err;
    baseline_eraser *e = (baseline_eraser *)self;
    if (t != e->table)
        start_table(e, t);
    memcpy(e->before, row, t->columns.count * sizeof *row);
    for (const saved_site *s = e->sites.items; s < e->sites.items + e->sites.count; s++) {
        const erased_key *key = saved_site_match(s, e->files->keys->finder, e->before);
        if (key) {
            (void)given_keys_mark_found(e->files->keys, key);
            erase_values(e, s, key, row);
        }
        if (key && e->is_learning)
            learn_from_row(e, s, row);
        if (!e->is_learning)
            erase_event(e, s, s->has_site ? key != NULL : apply_learnt(e, s, row), row);
    }
    survey_count(&e->survey, row, e->elsewhere);
    bool is_changed = false;
    for (size_t i = 0; i < t->columns.count; i++)
        is_changed |= differ(row[i], e->before[i]);
    if (!e->is_learning && is_changed)
        note_change(e);
    return true;
}

/* A saved table of a target that the config lacks cannot be traced back. */
static bool check_table(const baseline_eraser *e, const baseline_table *t, dv_error *err)
{
    for (size_t i = 0; !model_target(e->files->w->model, t->target) && i < t->key_count; i++) {
        if (!names_have(e->files->keys->sites->targets, t->keys[i].owner))
            continue;
        error_set(err, DV_USAGE, "the baseline has rows of %s, which is no longer in the config",
                  t->target);
        return error_hint(err,
                          "Put its section back, give \"dvload replay --from start\", and "
                          "erase again.");
    }
    return true;
}

static bool read_tables(baseline_eraser *e, const baseline *old, dv_error *err)
{
    for (const baseline_table *t = old->tables; t < old->tables + old->count; t++) {
        if (!check_table(e, t, err))
            return false;
        start_table(e, t);
        const bool is_wanted = e->sites.count > 0 || e->survey.column_count > 0;
        if (is_wanted && !baseline_file_read(e->a, e->files->w->model, t, &e->visitor, err))
            return false;
    }
    return true;
}

static bool erase_tables(baseline_eraser *e, const baseline *old, dv_error *err)
{
    warehouse_step(e->files->w, NULL, "erase", NULL);
    if (!read_tables(e, old, err))
        return false;
    finish_table(e);
    e->is_learning = false;
    const bool ok = e->files->dry_run ? read_tables(e, old, err)
                                      : baseline_file_rewrite(e->a, e->files->w->model, old,
                                                              &e->visitor, &e->out->rewritten, err);
    finish_table(e);
    return ok;
}

bool erase_baseline(file_erasure *files, baseline_erasure *out, dv_error *err)
{
    baseline old;
    if (!baseline_in_force(files->w, files->a, &old, err))
        return false;
    if (old.count == 0)
        return true;
    baseline_eraser e = {
        .visitor = {visit},
        .files = files,
        .a = files->a,
        .out = out,
        .is_learning = true,
        .learnt = {.key_size = sizeof(fingerprint), .entry_size = sizeof(learnt_entry)}};
    const bool ok = erase_tables(&e, &old, err);
    hash_set_free(&e.learnt);
    buffer_free(&e.scratch);
    return ok;
}
