/* A survey of s3://b/in/ to depth 1 is one call of rclone, whose entries are dealt out to folders:
 *
 *   2026-03-01                 s3://b/in/              2026-03-01, 2026-03-02
 *   2026-03-01/a.csv     ->    s3://b/in/2026-03-01/   a.csv
 *   2026-03-02                 s3://b/in/2026-03-02/
 *
 * A folder that no survey has covered is listed when it is first asked for. Failures are remembered
 * too, so that twenty sources on a dead server wait for it once. */
#include "stage/storage/rclone_folders.h"

#include <pthread.h>
#include <search.h>
#include <stdlib.h>

typedef struct known_store known_store;
struct known_store {
    rclone_store store;
    dv_error failure; /* if it has a code, no call is made */
    known_store *next;
};

typedef struct {
    const char *path;
    size_t depth; /* of the levels below it that are known too */
    rclone_access access;
    instant listed;
    rclone_entries entries; /* by name */
    bool is_doubtful;       /* it seems empty, in a survey with gaps */
    storage_result result;
    const dv_error *failure;
} known_folder;

static struct {
    pthread_mutex_t lock;
    arena *lasting; /* for the stores, which open files refer to */
    known_store *stores;
    arena *arena;  /* for the folders */
    void *folders; /* a tree of search.h */
} known = {.lock = PTHREAD_MUTEX_INITIALIZER};

static int by_path(const void *x, const void *y)
{
    return strcmp(((const known_folder *)x)->path, ((const known_folder *)y)->path);
}

static int by_name(const void *x, const void *y)
{
    return strcmp(((const rclone_entry *)x)->name, ((const rclone_entry *)y)->name);
}

static known_folder *find_folder(const char *path)
{
    known_folder *const *node = tfind(&(known_folder){.path = path}, &known.folders, by_path);
    return node ? *node : NULL;
}

/* It takes the place of any folder with its path. */
static known_folder *add_folder(known_folder folder)
{
    known_folder *f = find_folder(folder.path);
    if (!f)
        f = ARENA_NEW(known.arena, known_folder, 1);
    *f = folder;
    if (!tsearch(f, &known.folders, by_path))
        memory_exhausted();
    return f;
}

static const char *folder_of(arena *a, const char *path)
{
    return arena_copy_bytes(a, path, (size_t)(address_base_name(path) - path));
}

static known_store *find_store(const char *path, dv_error *err)
{
    for (known_store *s = known.stores; s; s = s->next)
        if (strncmp(path, s->store.root, strlen(s->store.root)) == 0)
            return s;
    if (!known.lasting)
        known.lasting = arena_new();
    known_store *s = ARENA_NEW(known.lasting, known_store, 1);
    if (!rclone_call_find_store(known.lasting, path, &s->store, err))
        return NULL;
    s->next = known.stores;
    known.stores = s;
    return s;
}

/* ssh asks a server for a type of host key that it knows, and often notes only that one. rclone
 * takes any type, and then finds that it differs. So it is told to ask for each in turn. */
static bool list_with_known_key(known_store *s, known_folder *f, rclone_entries *out,
                                rclone_failure *failure, dv_error *err)
{
    static const char *const KEY_TYPES[] = {
        "ssh-ed25519", "rsa-sha2-512 rsa-sha2-256 ssh-rsa",
        "ecdsa-sha2-nistp256 ecdsa-sha2-nistp384 ecdsa-sha2-nistp521"};
    f->access.store = s->store;
    if (rclone_call_list(known.arena, &f->access, f->path, f->depth, out, failure, err))
        return true;
    for (size_t i = 0; *failure == RCLONE_OTHER_HOST_KEY && i < COUNT_OF(KEY_TYPES); i++) {
        rclone_access other = f->access;
        other.store.environment = names_union(known.lasting, s->store.environment, (names){0});
        names_add(known.lasting, &other.store.environment,
                  arena_printf(known.lasting, "RCLONE_SFTP_HOST_KEY_ALGORITHMS=%s", KEY_TYPES[i]));
        rclone_failure cause;
        dv_error why = {0};
        const bool ok = rclone_call_list(known.arena, &other, f->path, f->depth, out, &cause, &why);
        if (!ok && (cause == RCLONE_OTHER_HOST_KEY || cause == RCLONE_NO_SUCH_HOST_KEY))
            continue;
        s->store = other.store;
        f->access = other;
        *failure = cause;
        *err = why;
        return ok;
    }
    return false;
}

static void deal_out(known_folder top, rclone_entries all)
{
    arena *a = known.arena;
    (void)add_folder(top);
    /* A folder sorts before all that is in it. */
    if (all.count > 0)
        qsort(all.items, all.count, sizeof *all.items, by_name);
    for (size_t i = 0; i < all.count; i++) {
        rclone_entry e = all.items[i];
        const char *path = arena_printf(a, "%s%s", top.path, e.name);
        known_folder *parent = find_folder(folder_of(a, path));
        e.name = address_base_name(path);
        if (!parent || !*e.name)
            continue;
        *ARENA_PUSH(a, parent->entries.items, parent->entries.count) = e;
        parent->is_doubtful = false;
        if (!e.is_folder || parent->depth == 0)
            continue;
        known_folder below = top;
        below.path = arena_printf(a, "%s/", path);
        below.depth = parent->depth - 1;
        below.is_doubtful = all.has_gaps;
        (void)add_folder(below);
    }
}

static known_folder *list_folder(const char *path, size_t depth, int64_t timeout_seconds)
{
    if (!known.arena)
        known.arena = arena_new();
    known_folder f = {.path = arena_copy(known.arena, path),
                      .depth = depth,
                      .access.timeout_seconds = timeout_seconds};
    dv_error *err = ARENA_NEW(known.arena, dv_error, 1);
    rclone_failure failure = RCLONE_STORE_FAILED;
    rclone_entries all;
    known_store *s = find_store(path, err);
    if (s && s->failure.code != DV_OK) {
        *err = s->failure;
    } else if (s && list_with_known_key(s, &f, &all, &failure, err)) {
        f.listed = clock_now();
        deal_out(f, all);
        return find_folder(path);
    }
    if (s && rclone_failure_is_of_store(failure))
        s->failure = *err;
    f.result = failure == RCLONE_PATH_MISSING ? STORAGE_MISSING : STORAGE_FAILED;
    f.failure = err;
    return add_folder(f);
}

/* That of the nearest folder above it. */
static int64_t inherited_timeout(arena *a, const char *path)
{
    for (size_t length = strlen(path); length-- > address_of(path).root_length;) {
        const known_folder *above = find_folder(arena_copy_bytes(a, path, length));
        if (above)
            return above->access.timeout_seconds;
    }
    return REMOTE_TIMEOUT_SECONDS;
}

static const known_folder *open_folder(arena *a, const char *path)
{
    const known_folder *f = find_folder(path);
    return f && !f->is_doubtful ? f : list_folder(path, 0, inherited_timeout(a, path));
}

static const rclone_entry *find_entry(rclone_entries entries, const char *name, bool is_folder)
{
    const rclone_entry *e = entries.count > 0
                                ? bsearch(&(rclone_entry){.name = name}, entries.items,
                                          entries.count, sizeof *e, by_name)
                                : NULL;
    if (!e || e->is_folder == is_folder)
        return e;
    /* In a bucket, a file and a folder can share a name. */
    if (e > entries.items && text_equal(e[-1].name, name))
        return e - 1;
    return e + 1 < entries.items + entries.count && text_equal(e[1].name, name) ? e + 1 : e;
}

/* A bucket gives an empty listing for any folder, so the one above must tell whether it is there.
 * An account that may not list that one gets the benefit of the doubt. */
static bool is_vacant(arena *a, const known_folder *f)
{
    const rclone_store *store = &f->access.store;
    if (!store->is_bucket || f->entries.count > 0 || text_equal(f->path, store->root))
        return false;
    const char *path = arena_copy_bytes(a, f->path, strlen(f->path) - 1);
    const char *parent = folder_of(a, path);
    const known_folder *above = find_folder(parent);
    if (!above || above->is_doubtful)
        above = list_folder(parent, 0, f->access.timeout_seconds);
    const rclone_entry *e = find_entry(above->entries, address_base_name(path), true);
    return above->result == STORAGE_OK && !(e && e->is_folder);
}

static storage_result find_path(arena *a, const char *path, rclone_sighting *out, dv_error *err)
{
    const char *name = address_base_name(path);
    const known_folder *f = open_folder(a, folder_of(a, path));
    if (f->result != STORAGE_OK) {
        *err = *f->failure;
        return f->result;
    }
    static const rclone_entry FOLDER = {.is_folder = true};
    const rclone_entry *e = *name ? find_entry(f->entries, name, false) : &FOLDER;
    if (!e) {
        error_set(err, DV_FAILED, "it does not exist");
        return STORAGE_MISSING;
    }
    if (!*name && is_vacant(a, f)) {
        error_set(err, DV_FAILED, "the bucket has no object in it");
        return STORAGE_VACANT;
    }
    *out = (rclone_sighting){*e, f->access, f->listed};
    out->entry.name = NULL;
    return STORAGE_OK;
}

storage_result rclone_folders_find(const char *path, rclone_sighting *out, dv_error *err)
{
    arena *a = arena_new();
    pthread_mutex_lock(&known.lock);
    const storage_result result = find_path(a, path, out, err);
    pthread_mutex_unlock(&known.lock);
    arena_free(a);
    return result;
}

bool rclone_folders_list(arena *a, const char *folder, stored_entries *out, dv_error *err)
{
    *out = (stored_entries){0};
    pthread_mutex_lock(&known.lock);
    const known_folder *f = open_folder(a, folder);
    const bool ok = f->result == STORAGE_OK;
    if (!ok)
        *err = *f->failure;
    for (size_t i = 0; i < f->entries.count; i++) {
        const rclone_entry *e = &f->entries.items[i];
        *ARENA_PUSH(a, out->items, out->count) =
            (stored_entry){arena_copy(a, e->name), e->is_folder ? STORED_FOLDER : STORED_FILE};
    }
    pthread_mutex_unlock(&known.lock);
    return ok;
}

void rclone_folders_survey(const char *folder, size_t depth, int64_t timeout_seconds)
{
    pthread_mutex_lock(&known.lock);
    known_folder *f = find_folder(folder);
    if (!f || f->is_doubtful || f->depth < depth)
        (void)list_folder(folder, depth, timeout_seconds);
    else if (f->access.timeout_seconds < timeout_seconds)
        f->access.timeout_seconds = timeout_seconds;
    pthread_mutex_unlock(&known.lock);
}

static void leave_in_arena(void *folder)
{
    (void)folder;
}

void rclone_folders_forget(void)
{
    pthread_mutex_lock(&known.lock);
    tdestroy(known.folders, leave_in_arena);
    arena_free(known.arena);
    known.folders = NULL;
    known.arena = NULL;
    for (known_store *s = known.stores; s; s = s->next)
        s->failure.code = DV_OK;
    pthread_mutex_unlock(&known.lock);
}

bool rclone_folders_still_has(const rclone_access *to, const char *path)
{
    arena *a = arena_new();
    rclone_entries entries;
    rclone_failure unused;
    bool found = false;
    if (rclone_call_list(a, to, folder_of(a, path), 0, &entries, &unused, &(dv_error){0}))
        for (size_t i = 0; i < entries.count; i++)
            found |= !entries.items[i].is_folder &&
                     text_equal(entries.items[i].name, address_base_name(path));
    arena_free(a);
    return found;
}
