#include "vault/erase/erase_baseline.h"

#include <sys/param.h>

#include "common/model/identifier.h"
#include "stage/cdc/fingerprint_file.h"
#include "stage/erase/column_roles.h"
#include "vault/baseline/baseline_file.h"

/* One site, as one feed's rows in a saved table have it. The arrays are by saved column. */
typedef struct {
    const key_set *set;
    const key_site *site;
    const feed *feed;
    names origins; /* the source's column; NULL for one of dvload's own */
    column_role *roles;
    bool *is_listed; /* in personal.<name> */
    bool has_site;
} saved_site;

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
    buffer scratch;

    const baseline_table *table; /* that the rest is about */
    saved_site *sites;
    size_t site_count;
    span *before; /* the row as it came */
    delivered_part *parts;
} baseline_eraser;

static const char *origin_in_key(arena *a, const feed *f, const baseline_key *key, size_t part)
{
    const char *column = key->columns.items[part];
    const char *dot = strchr(column, '.');
    if (!dot)
        return column;
    const char *name = identifier_hash_key(a, arena_copy_bytes(a, column, (size_t)(dot - column)));
    size_t index = f->key;
    for (size_t k = 0; f->target->kind != TARGET_HUB && k < f->source->key_count; k++)
        index = text_equal(f->source->keys[k].name, name) ? k : index;
    const source_key *found = &f->source->keys[index];
    return part < found->part_count ? found->parts[part].column : NULL;
}

static names find_origins(arena *a, const baseline_table *t, const feed *f)
{
    static const char CHILD[] = "_child.";
    const names origins = {ARENA_NEW(a, const char *, t->columns.count), t->columns.count};
    for (size_t i = 0; i < t->columns.count; i++) {
        const char *column = t->columns.items[i];
        if (strncmp(column, CHILD, strlen(CHILD)) == 0)
            column += strlen(CHILD);
        origins.items[i] = *t->types.items[i] && *column != '_' ? column : NULL;
    }
    for (const baseline_key *key = t->keys; key < t->keys + t->key_count; key++)
        for (size_t i = 0; i < key->columns.count; i++)
            origins.items[names_find(t->columns, key->columns.items[i])] =
                origin_in_key(a, f, key, i);
    return origins;
}

static size_t find_origin(const saved_site *s, const char *column)
{
    for (size_t i = 0; i < s->origins.count; i++)
        if (text_equal(s->origins.items[i], column))
            return i;
    return NOT_FOUND;
}

static void fit_site(baseline_eraser *e, const key_set *set, const key_site *site, const feed *f)
{
    arena *a = e->a;
    const size_t width = e->table->columns.count;
    const names listed = column_roles_listed(a, set->sites, f->source);
    saved_site s = {set,
                    site,
                    f,
                    find_origins(a, e->table, f),
                    ARENA_NEW(a, column_role, width),
                    ARENA_NEW(a, bool, width),
                    true};
    for (size_t i = 0; i < width; i++) {
        const char *origin = s.origins.items[i];
        s.roles[i] = origin ? column_role_of(a, set->sites, site, f->source, origin) : COLUMN_KEPT;
        s.is_listed[i] = s.roles[i] == COLUMN_CLEARED && names_have(listed, origin);
    }
    for (size_t i = 0; i < site->columns.count; i++)
        s.has_site &=
            site->constants.items[i] || find_origin(&s, site->columns.items[i]) != NOT_FOUND;
    *ARENA_PUSH(a, e->sites, e->site_count) = s;
}

static void fit_table(baseline_eraser *e, const baseline_table *t)
{
    const target *own = model_target(e->files->w->model, t->target);
    const erased_keys *all = e->files->keys->all;
    e->table = t;
    e->sites = NULL;
    e->site_count = 0;
    e->before = ARENA_NEW(e->a, span, t->columns.count);
    for (size_t i = 0; own && i < own->feed_count; i++)
        for (const key_set *set = all->sets; set < all->sets + all->count; set++)
            for (size_t n = 0; n < set->sites->count; n++)
                if (set->sites->items[n].source == own->feeds[i]->source)
                    fit_site(e, set, &set->sites->items[n], own->feeds[i]);
}

static const erased_key *match(const baseline_eraser *e, const saved_site *s)
{
    for (size_t i = 0; s->has_site && i < s->site->columns.count; i++) {
        const size_t at = find_origin(s, s->site->columns.items[i]);
        const char *constant = s->site->constants.items[i];
        e->parts[i].value = at != NOT_FOUND ? e->before[at] : (span){constant, strlen(constant)};
    }
    return s->has_site ? key_finder_find(e->files->keys->finder, s->set, e->parts) : NULL;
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
        if (find_origin(s, wanted->parts[i].column) == NOT_FOUND)
            return false;
    for (size_t i = 0; i < wanted->part_count; i++) {
        buffer_add_text(&e->scratch, wanted->parts[i].column);
        add_value(e, e->before[find_origin(s, wanted->parts[i].column)]);
    }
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
        if (s->roles[i] == COLUMN_CLEARED || s->roles[i] == COLUMN_KEY_INPUT)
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
                                                e->parts[part].value, token);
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
        if (s->roles[i] == COLUMN_FROM_KEY && row[i].data && differ(row[i], e->before[i]))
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
        if (refers && s->is_listed[i])
            row[i] = (span){0};
        if (s->roles[i] == COLUMN_FROM_KEY && row[i].data)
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
        fit_table(e, t);
    if (e->site_count == 0)
        return true;
    memcpy(e->before, row, t->columns.count * sizeof *row);
    for (const saved_site *s = e->sites; s < e->sites + e->site_count; s++) {
        const erased_key *key = match(e, s);
        const size_t number = key ? given_keys_number(e->files->keys, key) : NOT_FOUND;
        if (number != NOT_FOUND)
            e->files->keys->is_found[number] = true;
        if (key)
            erase_values(e, s, key, row);
        if (key && e->is_learning)
            learn_from_row(e, s, row);
        if (!e->is_learning)
            erase_event(e, s, s->has_site ? key != NULL : apply_learnt(e, s, row), row);
    }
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
        fit_table(e, t);
        if (e->site_count > 0 && !baseline_file_read(e->a, e->files->w->model, t, &e->visitor, err))
            return false;
    }
    return true;
}

static bool erase_tables(baseline_eraser *e, const baseline *old, dv_error *err)
{
    warehouse_step(e->files->w, NULL, "erase", NULL);
    if (!read_tables(e, old, err))
        return false;
    e->is_learning = false;
    if (e->files->dry_run)
        return read_tables(e, old, err);
    e->table = NULL;
    return baseline_file_rewrite(e->a, e->files->w->model, old, &e->visitor, &e->out->rewritten,
                                 err);
}

bool erase_baseline(file_erasure *files, baseline_erasure *out, dv_error *err)
{
    baseline old;
    if (!baseline_in_force(files->w, files->a, &old, err))
        return false;
    if (old.count == 0)
        return true;
    size_t most_parts = 0;
    for (size_t i = 0; i < files->keys->all->count; i++)
        most_parts = MAX(most_parts, files->keys->all->sets[i].kind->types.count);
    baseline_eraser e = {
        .visitor = {visit},
        .files = files,
        .a = files->a,
        .out = out,
        .is_learning = true,
        .learnt = {.key_size = sizeof(fingerprint), .entry_size = sizeof(learnt_entry)},
        .parts = ARENA_NEW(files->a, delivered_part, most_parts)};
    const bool ok = erase_tables(&e, &old, err);
    hash_set_free(&e.learnt);
    buffer_free(&e.scratch);
    return ok;
}
