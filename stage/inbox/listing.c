/* A pattern is followed down one level of folders at a time. Listings are sorted, so that the
 * fixed start of a name leads straight to its files. */
#include "stage/inbox/listing.h"

#include <stdlib.h>
#include <strings.h>

#include "common/base/address.h"
#include "common/base/compression.h"

typedef struct {
    const char *name;
    stored_kind kind;
    bool claimed;
} folder_entry;

typedef struct {
    const char *path; /* with a slash at its end */
    stored_status status;
    folder_entry *entries; /* by name */
    size_t count;
} listed_folder;

struct listing {
    arena *arena;
    const model *model;
    const char *base; /* the config's directory, with a slash at its end */
    stored_status config;
    const char *real_archive; /* NULL if there is none yet */
    listed_folder **folders;
    size_t folder_count;
};

listing *listing_new(arena *a, const model *m)
{
    listing *l = ARENA_NEW(a, listing, 1);
    storage_forget();
    l->arena = a;
    l->model = m;
    l->base = arena_printf(a, "%s/", m->directory);
    l->real_archive = storage_real_folder(a, m->archive);
    if (m->path)
        (void)storage_status(m->path, &l->config, &(dv_error){0});
    return l;
}

const char *listing_last_parts(const char *path, size_t folders)
{
    const char *name = address_base_name(path);
    const char *start = path + address_of(path).root_length;
    for (size_t i = 0; i < folders && name > start; i++)
        for (name--; name > start && name[-1] != '/';)
            name--;
    return name;
}

const char *listing_printable(arena *a, const char *path)
{
    buffer text = {0};
    for (size_t left = strlen(path); left > 0;) {
        size_t valid = text_valid_length(path, left);
        buffer_add(&text, path, valid);
        if (valid < left)
            buffer_printf(&text, "%%%02X", (unsigned char)path[valid++]);
        path += valid;
        left -= valid;
    }
    return buffer_finish(&text, a);
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static bool same_file(const stored_status *x, const stored_status *y)
{
    return x->id.number == y->id.number && x->id.volume == y->id.volume;
}

static bool is_ours(listing *l, const char *path)
{
    const char *real = storage_real_folder(l->arena, path);
    return real &&
           (strstr(real, "/.dvload/") || (l->real_archive && starts_with(real, l->real_archive)));
}

static int by_name(const void *x, const void *y)
{
    return strcmp(((const folder_entry *)x)->name, ((const folder_entry *)y)->name);
}

static bool read_entries(arena *a, listed_folder *f, dv_error *err)
{
    stored_entries stored;
    if (!storage_list(a, f->path, &stored, err))
        return error_context(err, "could not list folder \"%s\"", f->path);
    f->entries = ARENA_NEW(a, folder_entry, stored.count);
    f->count = stored.count;
    for (size_t i = 0; i < stored.count; i++)
        f->entries[i] = (folder_entry){stored.items[i].name, stored.items[i].kind, false};
    qsort(f->entries, f->count, sizeof *f->entries, by_name);
    return true;
}

/* A path that is gone, or is a link to nowhere, leaves `status` empty. */
static bool look_at(const char *path, stored_status *status, dv_error *err)
{
    dv_error cause;
    const storage_result result = storage_status(path, status, &cause);
    if (result == STORAGE_OK || result == STORAGE_MISSING || result == STORAGE_VACANT)
        return true;
    *err = cause;
    if (address_is_remote(path))
        return error_context(err, "could not list folder \"%s\"", path);
    return error_context(err, "could not look at \"%s\"", path);
}

/* One that is missing, or that is dvload's own, has no entries. */
static const listed_folder *open_folder(listing *l, const char *path, dv_error *err)
{
    listed_folder *f = ARENA_NEW(l->arena, listed_folder, 1);
    f->path = path;
    if (!look_at(path, &f->status, err))
        return NULL;
    if (f->status.kind != STORED_FOLDER)
        return f;
    for (size_t i = 0; i < l->folder_count; i++)
        if (same_file(&l->folders[i]->status, &f->status))
            return l->folders[i];
    if (is_ours(l, path))
        return f;
    if (!read_entries(l->arena, f, err))
        return NULL;
    *ARENA_PUSH(l->arena, l->folders, l->folder_count) = f;
    return f;
}

static size_t first_from(const listed_folder *f, const char *prefix)
{
    size_t low = 0;
    for (size_t high = f->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (strcmp(f->entries[middle].name, prefix) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* What editors, browsers and transfer programs call a file that they have not finished. */
static bool is_temporary(const char *name, const char *pattern_text)
{
    static const char *const ENDINGS[] = {
        ".tmp", ".temp", ".part", ".partial", ".filepart", ".crdownload", ".download", ".swp", "~"};
    const size_t length = strlen(name);
    for (size_t i = 0; i < COUNT_OF(ENDINGS); i++)
        if (length >= strlen(ENDINGS[i]) &&
            strcasecmp(name + length - strlen(ENDINGS[i]), ENDINGS[i]) == 0)
            return !strcasestr(address_base_name(pattern_text), ENDINGS[i]);
    return name[0] == '~' && address_base_name(pattern_text)[0] != '~';
}

typedef struct {
    const pattern *pattern;
    const char *root;
    bool data;
    size_t depth;
    names deeper; /* the folders to look in next */
    listed_files *files;
} folder_walk;

static bool add_file(listing *l, folder_walk *w, const char *name, folder_entry *e, dv_error *err)
{
    listed_file file = {.name = name, .claimed = &e->claimed};
    const span stem = compression_stem(name);
    bool matches = pattern_match(w->pattern, (span){name, strlen(name)}, &file.values);
    if (!matches && w->data && name[stem.length])
        matches = pattern_match(w->pattern, stem, &file.values);
    if (!matches)
        return true;
    if (w->data && w->pattern->has_star && is_temporary(e->name, w->pattern->text))
        return true;
    file.path = arena_printf(l->arena, "%s%s", w->root, name);
    if (!look_at(file.path, &file.status, err))
        return false;
    if (file.status.kind == STORED_FILE && !same_file(&file.status, &l->config))
        *ARENA_PUSH(l->arena, w->files->items, w->files->count) = file;
    return true;
}

/* A hidden name matches only where the pattern itself has the dot. */
static bool wants_hidden(const folder_walk *w)
{
    const char *part = w->pattern->text + strlen(w->pattern->folder);
    for (size_t i = 0; i < w->depth && strchr(part, '/'); i++)
        part = strchr(part, '/') + 1;
    return *part == '.';
}

static bool visit(listing *l, folder_walk *w, const char *below, dv_error *err)
{
    const listed_folder *f = open_folder(l, arena_printf(l->arena, "%s%s", w->root, below), err);
    if (!f)
        return false;
    const char *prefix = w->depth == 0 ? w->pattern->prefix : "";
    for (size_t i = first_from(f, prefix); i < f->count && starts_with(f->entries[i].name, prefix);
         i++) {
        folder_entry *e = &f->entries[i];
        if (e->name[0] == '.' && !wants_hidden(w))
            continue;
        const char *name = *below ? arena_printf(l->arena, "%s%s", below, e->name) : e->name;
        if (w->depth == w->pattern->depth) {
            if (!add_file(l, w, name, e, err))
                return false;
        } else if (e->kind != STORED_FILE &&
                   pattern_match_folder(w->pattern, (span){name, strlen(name)})) {
            names_add(l->arena, &w->deeper, arena_printf(l->arena, "%s/", name));
        }
    }
    return true;
}

const char *listing_root(arena *a, const pattern *p, const char *base)
{
    const bool is_absolute = p->folder[0] == '/' || address_is_remote(p->folder);
    return arena_printf(a, "%s%s", is_absolute ? "" : base, p->folder);
}

bool listing_find(listing *l, const pattern *p, const char *beside, bool data, listed_files *out,
                  dv_error *err)
{
    folder_walk w = {.pattern = p, .data = data, .files = out};
    w.root = listing_root(l->arena, p, beside ? beside : l->base);
    if (data && is_ours(l, w.root)) {
        error_set(err, DV_USAGE, "pattern \"%s\" looks inside dvload's own folders", p->text);
        return error_hint(err, "Keep deliveries outside \"archive\" and .dvload.");
    }
    for (names_add(l->arena, &w.deeper, ""); w.depth <= p->depth; w.depth++) {
        const names level = w.deeper;
        w.deeper = (names){0};
        for (size_t i = 0; i < level.count; i++)
            if (!visit(l, &w, level.items[i], err))
                return false;
    }
    return true;
}

names listing_unclaimed(listing *l)
{
    names found = {0};
    for (size_t i = 0; i < l->folder_count; i++) {
        const listed_folder *f = l->folders[i];
        for (const folder_entry *e = f->entries; f->count > 0 && e < f->entries + f->count; e++) {
            if (e->claimed || e->name[0] == '.' || e->kind == STORED_FOLDER)
                continue;
            const char *path = arena_printf(l->arena, "%s%s", f->path, e->name);
            stored_status status;
            if (storage_status(path, &status, &(dv_error){0}) == STORAGE_OK &&
                (status.kind == STORED_FOLDER || same_file(&status, &l->config)))
                continue;
            path += starts_with(path, l->base) ? strlen(l->base) : 0;
            names_add(l->arena, &found, listing_printable(l->arena, path));
        }
    }
    return found;
}
