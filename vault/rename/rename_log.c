#include "vault/rename/rename_log.h"

static const char *next_word(arena *a, const char **at)
{
    const size_t length = strcspn(*at, " ");
    const char *word = arena_copy_bytes(a, *at, length);
    *at += length + strspn(*at + length, " ");
    return word;
}

renaming rename_log_entry(arena *a, const char *entry)
{
    renaming r = {.is_source = text_equal(next_word(a, &entry), "source")};
    r.from = next_word(a, &entry);
    r.to = next_word(a, &entry);
    return r;
}

names rename_log_with(arena *a, names log, renamings more)
{
    names all = names_copy(a, log);
    for (const renaming *r = more.items; r < more.items + more.count; r++)
        names_add(a, &all,
                  arena_printf(a, "%s %s %s", r->is_source ? "source" : "target", r->from, r->to));
    return all;
}

static bool is_done(arena *a, names log, renaming stated)
{
    for (size_t i = log.count; i-- > 0;) {
        const renaming r = rename_log_entry(a, log.items[i]);
        if (r.is_source == stated.is_source &&
            (text_equal(r.from, stated.from) || text_equal(r.to, stated.from)))
            return text_equal(r.to, stated.to);
    }
    return false;
}

renamings rename_log_lacking(arena *a, const model *m, names log)
{
    const renamings stated = model_rename_stated(a, m);
    renamings lacking = {0};
    for (size_t i = 0; i < stated.count; i++)
        if (!is_done(a, log, stated.items[i]))
            *ARENA_PUSH(a, lacking.items, lacking.count) = stated.items[i];
    return lacking;
}

bool rename_log_note_stated(const warehouse *w, arena *a, dv_error *err)
{
    names log;
    if (model_rename_stated(a, w->model).count == 0)
        return true;
    if (!ledger_renames(w, a, &log, err))
        return false;
    const renamings lacking = rename_log_lacking(a, w->model, log);
    if (lacking.count == 0)
        return true;
    return ledger_save_renames(w, rename_log_with(a, log, lacking), false, err);
}
