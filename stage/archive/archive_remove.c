#include "stage/archive/archive_remove.h"

#include <stdlib.h>
#include <unistd.h>

#include "common/base/disk.h"
#include "common/model/identifier.h"
#include "stage/archive/archive_draft.h"
#include "stage/archive/archive_reader.h"
#include "stage/archive/archive_writer.h"
#include "stage/archive/chain_ends.h"

static bool is_leaving(arena *a, names leaving, const char *entry)
{
    return identifier_among(leaving, arena_copy_bytes(a, entry, ARCHIVE_SHA256_DIGITS));
}

static int deepest_first(const void *x, const void *y)
{
    const size_t first = ((const archived_file *)x)->depth;
    const size_t second = ((const archived_file *)y)->depth;
    return (first < second) - (first > second);
}

/* Stored whole, it would be about as large as the first file of its chain. */
static bool estimate_whole(const char *folder, const archived_file *f, int64_t *bytes,
                           dv_error *err)
{
    archive_reader *r = archive_reader_open(folder, f->entry, f->path, err);
    if (!r)
        return false;
    *bytes = (int64_t)archive_reader_chain(r).first_bytes;
    archive_reader_close(r);
    return true;
}

static bool make_independent(arena *a, const model *m, const char *source_name,
                             const archived_file *f, bool dry_run, archive_removal *total,
                             dv_error *err)
{
    int64_t bytes = 0;
    const bool ok = dry_run
                        ? estimate_whole(archive_source_folder(a, m, source_name), f, &bytes, err)
                        : archive_rewrite(m, source_name, f, false, &bytes, err);
    if (ok)
        total->bytes_freed += f->stored_bytes - bytes;
    return ok;
}

bool archive_remove(arena *a, const model *m, const char *source_name, names checksums,
                    bool dry_run, archive_removal *total, dv_error *err)
{
    archived_files all;
    if (!archive_scan(a, m, source_name, &all, err))
        return false;
    if (!dry_run) {
        archive_draft_sweep(a, m, source_name);
        chain_ends_forget(a, m, source_name);
    }
    if (all.count == 0)
        return true;
    /* Nothing goes while a file that stays needs it, and whatever a kill leaves can still be read.
     */
    qsort(all.items, all.count, sizeof *all.items, deepest_first);
    const names leaving = identifier_sorted(a, checksums);
    for (const archived_file *f = all.items; f < all.items + all.count; f++) {
        const bool loses_base =
            f->base && is_leaving(a, leaving, f->base) && !is_leaving(a, leaving, f->entry);
        if (loses_base && !make_independent(a, m, source_name, f, dry_run, total, err))
            return false;
    }
    for (const archived_file *f = all.items; f < all.items + all.count; f++) {
        if (!is_leaving(a, leaving, f->entry))
            continue;
        if (!dry_run && unlink(f->path) != 0)
            return error_system(err, "could not remove \"%s\"", f->path);
        total->files++;
        total->bytes_freed += f->stored_bytes;
    }
    return dry_run || disk_sync_parent(all.items[0].path, err);
}
