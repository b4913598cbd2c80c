#include "stage/archive/archive_remove.h"

#include <unistd.h>

#include "common/base/disk.h"
#include "common/model/identifier.h"
#include "stage/archive/archive_folder.h"

bool archive_remove(arena *a, const model *m, const char *source_name, names checksums,
                    bool dry_run, archive_removal *total, dv_error *err)
{
    archived_files all;
    if (!archive_list(a, m, source_name, &all, err))
        return false;
    const names leaving = identifier_sorted(a, checksums);
    for (const archived_file *f = all.items; f < all.items + all.count; f++) {
        if (!identifier_among(leaving, f->file.sha256))
            continue;
        if (!dry_run && unlink(f->path) != 0)
            return error_system(err, "could not remove \"%s\"", f->path);
        total->files++;
        total->bytes_freed += f->stored_bytes;
    }
    return dry_run || all.count == 0 || disk_sync_parent(all.items[0].path, err);
}
