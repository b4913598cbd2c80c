#include "vault/erase/erase.h"

#include "common/journal/journal.h"
#include "common/ledger/batch_state.h"

#include "vault/erase/erase_baseline.h"
#include "vault/erase/erase_checks.h"
#include "vault/erase/erase_files.h"
#include "vault/erase/erase_finish.h"
#include "vault/erase/erase_inbox.h"
#include "vault/erase/erase_members.h"
#include "vault/replay/replay.h"
#include "vault/run/archive_guard.h"

typedef struct {
    command base;
    const erase_options *options;
    erase_result *out;
} erase_command;

/* One attempt. */
typedef struct {
    replay_amendment amendment;
    const erase_options *options;
    given_keys keys;
    file_erasure files;
    baseline_erasure baseline;
} erasing;

static bool names_key(const target *t, const char *name)
{
    const bool has_key = t->kind == TARGET_HUB || t->kind == TARGET_DIMENSION;
    return has_key && (text_equal(t->name, name) || text_equal(t->table, name));
}

const target *erase_find_target(arena *a, const model *m, const char *name, dv_error *err)
{
    const target *found = NULL;
    names choices = {0};
    for (const target *t = m->targets; t < m->targets + m->target_count; t++) {
        if (names_key(t, t->name))
            names_add_new(a, &choices, t->name);
        if (!names_key(t, name))
            continue;
        found = found ? found : t;
        if (names_have(given_keys_sites(a, m, found)->targets, t->table))
            continue;
        error_set(err, DV_USAGE, "%s and %s have different keys", found->table, t->table);
        error_hint(err, "Name the table, and erase from each in turn.");
        return NULL;
    }
    if (found)
        return found;
    /* The word is not repeated: if the name was left out, it is a key. */
    error_set(err, DV_USAGE, "the first argument of \"erase\" is no hub or dimension");
    if (choices.count > 0)
        error_hint(err, "Choose from: %s.", names_join(a, choices, ", "));
    return NULL;
}

/* These are held for their names, dates or checksums, and so quote no value. */
static bool has_harmless_message(const batch *b)
{
    return b->status == BATCH_ROLLED_BACK || batch_awaits_replay(b) || b->hold == HOLD_CHECKSUM ||
           b->hold == HOLD_STALLED || b->hold == HOLD_FUTURE_DATE;
}

/* For a batch that the replay does not load again. */
static void forget_values(arena *a, batch *b)
{
    b->last_keys = (names){0};
    b->fingerprint_file = NULL;
    if (!b->reason || has_harmless_message(b))
        return;
    const bool is_open = batch_is_open(b);
    b->reason = arena_printf(a, "it was %s before an erasure, which removed the message",
                             batch_status_name(b->status));
    b->detail = NULL;
    b->hint = is_open ? "\"dvload run\" looks at it again." : NULL;
}

static void amend_batches(erasing *e)
{
    const file_erasure *files = &e->files;
    batches *amended = &e->amendment.batches;
    for (batch *b = files->ledger.items; b < files->ledger.items + files->ledger.count; b++) {
        const bool forgets =
            (b->status != BATCH_LOADED || b->pruned) && names_have(files->touched, b->source);
        if (forgets)
            forget_values(files->a, b);
        if (forgets || files->is_rewritten[b - files->ledger.items])
            *ARENA_PUSH(files->a, amended->items, amended->count) = *b;
    }
}

static bool begin_transaction(replay_amendment *self, const warehouse *w, arena *a, dv_error *err)
{
    const erasing *e = (const erasing *)self;
    for (size_t i = 0; i < self->batches.count; i++)
        if (!ledger_save(w, &self->batches.items[i], err))
            return false;
    if (!warehouse_run(w, "DELETE FROM {ledger}.stages WHERE source = ANY ($1)",
                       DB_ARGS(db_array_text(a, e->files.touched)), err))
        return false;
    if (e->baseline.is_changed && !ledger_save_baseline(w, e->baseline.rewritten.sha256, err))
        return false;
    return erase_members_hand_on(w, a, &e->keys, err);
}

static bool end_transaction(replay_amendment *self, const warehouse *w, arena *a,
                            table_changes changes, dv_error *err)
{
    const erasing *e = (const erasing *)self;
    const erase_result *result = e->files.result;
    erasure_counts counts = {.records = e->baseline.rows};
    for (size_t i = 0; i < result->source_count; i++) {
        counts.files += result->sources[i].files;
        counts.records += result->sources[i].records;
    }
    for (size_t i = 0; i < changes.count; i++) {
        counts.rows_removed += changes.items[i].removed;
        counts.rows_added += changes.items[i].added;
    }
    if (!erase_members_check_gone(w, a, &e->keys, err))
        return false;
    return erasures_add(w, a, e->options->target->name, &e->keys.added, counts, err);
}

static void count_keys(const erasing *e, erase_result *out)
{
    const given_keys *keys = &e->keys;
    out->targets = keys->added.kind.targets;
    out->new_keys = keys->added.key_count;
    out->known_keys = keys->count - out->new_keys;
    out->changes_baseline = e->baseline.is_changed;
    for (size_t i = 0; i < keys->count; i++)
        if (!keys->is_found[i])
            names_add(e->files.a, &out->unknown, keys->items[i].place);
}

static bool search_and_write(erasing *e, dv_error *err)
{
    file_erasure *files = &e->files;
    if (!erase_files(files, err) || !erase_baseline(files, &e->baseline, err))
        return false;
    count_keys(e, files->result);
    return erase_inbox_search(files, err);
}

static bool change_history(command *c, erasing *e, dv_error *err)
{
    erase_result *out = e->files.result;
    amend_batches(e);
    if (out->new_keys + e->amendment.batches.count == 0 && !e->baseline.is_changed)
        return true;
    const names sources = e->files.replayed;
    const replay_options options = {.reload = true,
                                    .from = sources.count > 0 ? "start" : NULL,
                                    .sources = erase_checks_sources(sources, e->files.ledger),
                                    .amendment = &e->amendment};
    replay_result replayed = {0};
    if (!replay_within(c, &options, &replayed, err))
        return false;
    out->tables = replayed.tables;
    return true;
}

/* The new files would only be in the way of a rebuild. */
static void take_back_files(const erasing *e)
{
    const file_erasure *files = &e->files;
    dv_error ignored = {0};
    names sources = {0};
    /* If the commit did go through, the old files are needed until the journal has it. */
    if (!journal_sync(files->w, true, &ignored))
        return;
    for (size_t i = 0; files->is_rewritten && i < files->ledger.count; i++)
        if (files->is_rewritten[i])
            names_add_new(files->a, &sources, files->ledger.items[i].source);
    for (size_t i = 0; i < sources.count; i++)
        (void)erase_finish_remove_unlisted(files->w, files->a, sources.items[i], &ignored);
    (void)baseline_sweep(files->w, files->a, &ignored);
}

static bool carry_out(command *c, erasing *e, dv_error *err)
{
    warehouse *w = c->w;
    if (!given_keys_make(w, w->a, e->options, &e->keys, err))
        return false;
    if (e->options->dry_run)
        return search_and_write(e, err);
    if (search_and_write(e, err) && change_history(c, e, err))
        return erase_finish_always(w, err);
    if (err->code != DV_DISCONNECTED)
        take_back_files(e);
    return false;
}

static bool attempt(command *c, arena *scratch, dv_error *err)
{
    const erase_command *self = (const erase_command *)c;
    const erase_options *options = self->options;
    warehouse *w = c->w;
    *self->out = (erase_result){0};
    erasing e = {.amendment = {.begin = begin_transaction, .end = end_transaction},
                 .options = options,
                 .files = {.w = w, .a = w->a, .dry_run = options->dry_run, .result = self->out}};
    e.files.keys = &e.keys;
    const key_sites *sites = given_keys_sites(scratch, w->model, options->target);
    if (!command_lock(c, scratch, true, (names){0}, err) || !archive_guard_check(w, scratch, err))
        return false;
    if (!ledger_all(w, w->a, &e.files.ledger, err) ||
        !erase_checks(c, scratch, sites, e.files.ledger, err))
        return false;
    if (!options->dry_run &&
        (!command_record_start(c, err) || !archive_guard_claim(w, scratch, err)))
        return false;
    const bool ok = carry_out(c, &e, err);
    given_keys_free(&e.keys);
    return ok;
}

bool erase_keys(warehouse *w, const erase_options *options, erase_result *out, dv_error *err)
{
    erase_command c = {
        .base = {.w = w, .name = "erase", .attempt = attempt}, .options = options, .out = out};
    return command_carry_out(&c.base, err);
}
