#include "vault/erase/erase_inbox.h"

#include "common/base/address.h"
#include "common/model/identifier.h"
#include "stage/erase/filter.h"
#include "stage/inbox/inbox.h"

static const char KNOWN_IN_INBOX[] =
    "SELECT sha256 FROM unnest($2::text[], $3::text[]) WITH ORDINALITY f(name, identity, position)\n"
    "  LEFT JOIN (SELECT * FROM {ledger}.inbox WHERE source = $1) i USING (name, identity)\n"
    " ORDER BY position";

/* A file that cannot be searched may have a key. */
static bool may_have_key(const file_erasure *e, const source *s, instant date, batch_file file)
{
    arena *a = arena_new();
    const batch b = {.source = s->name, .extract_dts = date, .files = &file, .file_count = 1};
    stage_request request = erase_files_request(e->w, &b);
    request.required = layout_required(a, request.source, (names){0}, (names){0});
    filtered_file f;
    const bool is_searched = filter_open(
        a, &(filter_request){&request, 0, e->keys->all, NULL, NULL}, &f, &(dv_error){0});
    bool may = !is_searched || f.text.is_lost;
    for (size_t i = 0; !may && i < f.found.key_count; i++)
        may = given_keys_number(e->keys, f.found.keys[i]) != NOT_FOUND;
    filter_close(&f);
    arena_free(a);
    return may;
}

/* A file that is as it was when it was archived need not be read again. */
static bool search_inbox(file_erasure *e, const source *s, deliveries found, dv_error *err)
{
    names file_names = {0};
    names identities = {0};
    for (size_t d = 0; d < found.count; d++)
        for (size_t i = 0; i < found.items[d].file_count; i++) {
            names_add(e->a, &file_names, found.items[d].files[i].name);
            names_add(e->a, &identities, found.items[d].files[i].identity);
        }
    const db_args args =
        DB_ARGS(s->name, db_array_text(e->a, file_names), db_array_text(e->a, identities));
    const db_rows *known =
        e->w->exists ? warehouse_query(e->w, e->a, KNOWN_IN_INBOX, args, err) : NULL;
    if (e->w->exists && !known)
        return false;
    size_t unsearched = 0;
    for (size_t d = 0, row = 0; d < found.count; d++)
        for (size_t i = 0; i < found.items[d].file_count; i++, row++) {
            const batch_file *file = &found.items[d].files[i];
            const char *sha256 = known ? db_text(known, row, 0) : NULL;
            const bool is_searched = sha256 && identifier_among(e->searched, sha256);
            if (!is_searched && address_is_remote(file->path))
                unsearched++;
            else if (is_searched ? identifier_among(e->with_key, sha256)
                                 : may_have_key(e, s, found.items[d].extract_dts, *file))
                names_add_new(e->a, &e->result->inbox_files, file->path);
        }
    if (unsearched > 0)
        erase_files_remark(e, arena_printf(e->a,
                                           "The remote inbox of source \"%s\" has files that the "
                                           "archive lacks, and that may have a key: %zu.",
                                           s->name, unsearched));
    return thread_pool_may_continue(NULL, err);
}

bool erase_inbox_search(file_erasure *e, dv_error *err)
{
    const model *m = e->w->model;
    inbox *box = inbox_new(e->a, m);
    e->searched = identifier_sorted(e->a, e->searched);
    e->with_key = identifier_sorted(e->a, e->with_key);
    for (const source *s = m->sources; s < m->sources + m->source_count; s++) {
        if (s->kind != SOURCE_FILES || !key_sites_concern(e->keys->sites, s->name))
            continue;
        deliveries found = {0};
        dv_error why = {0};
        if (!inbox_list(box, s, &found, &why))
            erase_files_remark(e,
                               arena_printf(e->a, "An inbox was not searched: %s.", why.message));
        else if (!search_inbox(e, s, found, err))
            return false;
    }
    return true;
}
