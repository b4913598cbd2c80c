#include "stage/archive/archive_pack.h"

#include <stdlib.h>

#include "stage/archive/archive_draft.h"
#include "stage/archive/archive_reader.h"
#include "stage/archive/archive_writer.h"
#include "stage/archive/chain_ends.h"

typedef struct {
    const archived_file *file;
    size_t place;
} queued_file;

static int by_entry(const void *entry, const void *queued)
{
    return strcmp(entry, ((const queued_file *)queued)->file->entry);
}

static int by_place(const void *x, const void *y)
{
    const queued_file *first = x;
    const queued_file *second = y;
    if (first->place != second->place)
        return first->place < second->place ? -1 : 1;
    return strcmp(first->file->file.name, second->file->file.name);
}

static queued_file *queue_up(arena *a, const model *m, archived_files all, names order,
                             size_t *count)
{
    queued_file *queue = ARENA_NEW(a, queued_file, all.count + 1);
    *count = 0;
    for (const archived_file *f = all.items; f < all.items + all.count; f++)
        if (!f->is_packed || !m->compress_archive)
            queue[(*count)++] = (queued_file){f, order.count};
    for (size_t i = order.count; i-- > 0;) {
        queued_file *found = bsearch(order.items[i], queue, *count, sizeof *queue, by_entry);
        if (found)
            found->place = i;
    }
    qsort(queue, *count, sizeof *queue, by_place);
    return queue;
}

/* After a failure: whether the cause lies in the old file, so that the others can go on. */
static bool is_unreadable(const char *folder, const archived_file *f, dv_error *why)
{
    archive_reader *r = archive_reader_open(folder, f->entry, f->path, why);
    const bool readable = r && archive_reader_copy(r, NULL, NULL, why);
    archive_reader_close(r);
    return !readable && why->code == DV_FAILED;
}

bool archive_pack(arena *a, const model *m, const char *source_name, names order,
                  archive_packing *total, dv_error *err)
{
    archive_draft_sweep(a, m, source_name);
    chain_ends_forget(a, m, source_name);
    archived_files all;
    if (!archive_list(a, m, source_name, &all, err))
        return false;
    total->files += (int64_t)all.count;
    total->bytes_before += archive_folder_bytes(m, source_name);
    const char *folder = archive_source_folder(a, m, source_name);
    size_t count = 0;
    const queued_file *queue = queue_up(a, m, all, order, &count);
    for (size_t i = 0; i < count; i++) {
        const archived_file *f = queue[i].file;
        int64_t bytes = 0;
        dv_error why = {0};
        /* A base starts a chain of its own, or the chain would grow too long, or into a circle. */
        if (archive_rewrite(m, source_name, f, !f->is_base, &bytes, err)) {
            total->converted += bytes >= 0;
        } else if (is_unreadable(folder, f, &why)) {
            names_add(a, &total->problems, arena_copy(a, why.message));
            *err = (dv_error){0};
        } else {
            return false;
        }
    }
    total->bytes_after += archive_folder_bytes(m, source_name);
    return true;
}
