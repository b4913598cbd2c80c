#include "stage/archive/chain_ends.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/base/disk.h"
#include "stage/storage/storage.h"

/* The files of a change feed have nothing in common, so each stays an end. */
enum { MOST_ENDS = 256 };

static const char *const ENDS[] = {
    [ENDS_OF_SOURCE] = "chain-ends", [ENDS_OF_SERIES] = "series-ends"};
static const char BASES[] = "chain-bases";

static const char *path_in(chain_ends ends, arena *a, const char *folder, const char *entry)
{
    return arena_printf(a, "%s/%s/%s", archive_cache_path(a, ends.model, ends.source_name), folder,
                        entry);
}

static void add_mark(const char *path)
{
    const int fd = disk_create(path);
    if (fd >= 0)
        close(fd);
}

void chain_ends_add(chain_ends ends, arena *a, const char *entry)
{
    add_mark(path_in(ends, a, ENDS[ends.scope], entry));
}

void chain_ends_drop(chain_ends ends, arena *a, const char *entry)
{
    (void)unlink(path_in(ends, a, ENDS[ends.scope], entry));
}

bool chain_ends_continue(chain_ends ends, arena *a, const char *entry)
{
    return rename(path_in(ends, a, ENDS[ends.scope], entry), path_in(ends, a, BASES, entry)) == 0;
}

bool chain_ends_is_base(chain_ends ends, arena *a, const char *entry)
{
    return access(path_in(ends, a, BASES, entry), F_OK) == 0;
}

static void mark_all(chain_ends ends, arena *a)
{
    archived_files all;
    if (!archive_scan(a, ends.model, ends.source_name, &all, &(dv_error){0}))
        return;
    for (const archived_file *f = all.items; f < all.items + all.count; f++)
        if (f->base)
            add_mark(path_in(ends, a, BASES, f->base));
    for (const archived_file *f = all.items; f < all.items + all.count; f++)
        if (f->is_packed && !f->is_base && f->depth < MOST_DIFFERENCES)
            chain_ends_add(ends, a, f->entry);
}

/* Whether it was missing, and has been made. */
static bool make_folder(chain_ends ends, arena *a, const char *folder)
{
    if (access(path_in(ends, a, folder, ""), F_OK) == 0)
        return false;
    return disk_make_folder(a, ends.model->archive,
                            arena_printf(a, "cache/%s/%s", ends.source_name, folder),
                            &(dv_error){0});
}

static stored_entries list_marks(chain_ends ends, arena *a)
{
    static pthread_mutex_t making = PTHREAD_MUTEX_INITIALIZER; /* parts are read side by side */
    stored_entries marks = {0};
    pthread_mutex_lock(&making);
    const bool lacked_bases = make_folder(ends, a, BASES);
    const bool lacked_ends = make_folder(ends, a, ENDS[ends.scope]);
    if ((lacked_bases || lacked_ends) && ends.scope == ENDS_OF_SOURCE)
        mark_all(ends, a);
    (void)storage_list(a, path_in(ends, a, ENDS[ends.scope], ""), &marks, &(dv_error){0});
    pthread_mutex_unlock(&making);
    return marks;
}

static int newest_first(const void *x, const void *y)
{
    const archived_file *first = x;
    const archived_file *second = y;
    if (first->modified != second->modified)
        return first->modified < second->modified ? 1 : -1;
    return strcmp(second->file.name, first->file.name);
}

const archived_file *chain_ends_find(chain_ends ends, arena *a, const sketch *wanted)
{
    const stored_entries marks = list_marks(ends, a);
    const char *folder = archive_source_folder(a, ends.model, ends.source_name);
    archived_file *found = ARENA_NEW(a, archived_file, marks.count + 1);
    size_t count = 0;
    for (size_t i = 0; i < marks.count; i++) {
        if (archive_find(a, folder, marks.items[i].name, &found[count]) && found[count].is_packed)
            count++;
        else
            chain_ends_drop(ends, a, marks.items[i].name);
    }
    qsort(found, count, sizeof *found, newest_first);
    for (; count > MOST_ENDS; count--)
        chain_ends_drop(ends, a, found[count - 1].entry);
    const archived_file *best = found;
    for (const archived_file *f = found; f < found + count; f++)
        if (sketch_likeness(&f->sketch, wanted) > sketch_likeness(&best->sketch, wanted))
            best = f;
    return count > 0 ? best : NULL;
}

void chain_ends_forget(arena *a, const model *m, const char *source_name)
{
    const chain_ends ends = {.model = m, .source_name = source_name};
    const char *const folders[] = {ENDS[ENDS_OF_SOURCE], ENDS[ENDS_OF_SERIES], BASES};
    for (size_t f = 0; f < COUNT_OF(folders); f++) {
        stored_entries marks = {0};
        (void)storage_list(a, path_in(ends, a, folders[f], ""), &marks, &(dv_error){0});
        for (size_t i = 0; i < marks.count; i++)
            (void)unlink(path_in(ends, a, folders[f], marks.items[i].name));
        (void)rmdir(path_in(ends, a, folders[f], ""));
    }
}
