#include "stage/archive/chain_ends.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/base/disk.h"
#include "stage/archive/archive_folder.h"
#include "stage/storage/storage.h"

/* The files of a change feed have nothing in common, so each stays an end. */
enum { MOST_ENDS = 256 };

static const char *const FOLDERS[] = {
    [ENDS_OF_SOURCE] = "chain-ends", [ENDS_OF_SERIES] = "series-ends"};

static const char *below_archive(chain_ends ends, arena *a)
{
    return arena_printf(a, "cache/%s/%s", ends.source_name, FOLDERS[ends.scope]);
}

static const char *mark_path(chain_ends ends, arena *a, const char *entry)
{
    return arena_printf(a, "%s/%s/%s", ends.model->archive, below_archive(ends, a), entry);
}

bool chain_ends_take(chain_ends ends, arena *a, const char *entry)
{
    return unlink(mark_path(ends, a, entry)) == 0;
}

void chain_ends_add(chain_ends ends, arena *a, const char *entry)
{
    const int fd = disk_create(mark_path(ends, a, entry));
    if (fd >= 0)
        close(fd);
}

static void mark_all_ends(chain_ends ends, arena *a)
{
    archived_files all;
    if (!archive_scan(a, ends.model, ends.source_name, &all, &(dv_error){0}))
        return;
    for (const archived_file *f = all.items; f < all.items + all.count; f++)
        if (f->is_packed && !f->is_base && f->depth < MOST_DIFFERENCES)
            chain_ends_add(ends, a, f->entry);
}

static stored_entries list_marks(chain_ends ends, arena *a)
{
    static pthread_mutex_t making = PTHREAD_MUTEX_INITIALIZER; /* parts are read side by side */
    const char *folder = mark_path(ends, a, "");
    dv_error ignored = {0};
    stored_entries marks = {0};
    pthread_mutex_lock(&making);
    if (access(folder, F_OK) != 0 &&
        disk_make_folder(a, ends.model->archive, below_archive(ends, a), &ignored) &&
        ends.scope == ENDS_OF_SOURCE)
        mark_all_ends(ends, a);
    (void)storage_list(a, folder, &marks, &ignored);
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

const char *chain_ends_find(chain_ends ends, arena *a, const sketch *wanted)
{
    const stored_entries marks = list_marks(ends, a);
    const char *folder = archive_source_folder(a, ends.model, ends.source_name);
    archived_file *found = ARENA_NEW(a, archived_file, marks.count + 1);
    size_t count = 0;
    for (size_t i = 0; i < marks.count; i++) {
        if (archive_find(a, folder, marks.items[i].name, &found[count]) && found[count].is_packed)
            count++;
        else
            (void)chain_ends_take(ends, a, marks.items[i].name);
    }
    qsort(found, count, sizeof *found, newest_first);
    for (; count > MOST_ENDS; count--)
        (void)chain_ends_take(ends, a, found[count - 1].entry);
    const archived_file *best = found;
    for (const archived_file *f = found; f < found + count; f++)
        if (sketch_likeness(&f->sketch, wanted) > sketch_likeness(&best->sketch, wanted))
            best = f;
    return count > 0 ? best->entry : NULL;
}

void chain_ends_forget(arena *a, const model *m, const char *source_name)
{
    for (size_t scope = 0; scope < COUNT_OF(FOLDERS); scope++) {
        const chain_ends ends = {m, source_name, (ends_scope)scope};
        stored_entries marks = {0};
        (void)storage_list(a, mark_path(ends, a, ""), &marks, &(dv_error){0});
        for (size_t i = 0; i < marks.count; i++)
            (void)chain_ends_take(ends, a, marks.items[i].name);
        (void)rmdir(mark_path(ends, a, ""));
    }
}
