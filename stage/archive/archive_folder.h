/* The files that the archive has for one source, whether or not a batch names them. */
#ifndef DV_STAGE_ARCHIVE_ARCHIVE_FOLDER_H
#define DV_STAGE_ARCHIVE_ARCHIVE_FOLDER_H

#include "stage/archive/archive_layout.h"
#include "stage/archive/packed_header.h"

typedef struct {
    const char *path;
    const char *entry;
    /* The name and sha256 by which file_stream_open reads it. The name may have been cut, and has
     * "_" for "/". */
    batch_file file;
    int64_t stored_bytes;
    instant modified;
    bool is_packed; /* it has a packed_header, which gives the next two */
    sketch sketch;
    const char *base; /* an entry name, or NULL */
    /* These are known only in a list. */
    size_t depth; /* how many files it needs */
    bool is_base;
} archived_file;

typedef struct {
    archived_file *items; /* by sha256; one content may be there under several names */
    size_t count;
} archived_files;

/* The file that a reader would open for this entry name. False if there is none. */
bool archive_find(arena *a, const char *folder, const char *entry, archived_file *out);

/* A source that has no folder has no files. */
bool archive_list(arena *a, const model *m, const char *source_name, archived_files *out,
                  dv_error *err);

/* The same from the headers alone. It takes a file that release 0.1.0 has compressed for a delivery
 * whose name ends in .zst, since only reading it tells them apart. */
bool archive_scan(arena *a, const model *m, const char *source_name, archived_files *out,
                  dv_error *err);

/* NULL if it has none, or the list lacks it. */
archived_file *archive_base_of(archived_files all, const archived_file *f);

/* The file at a path that a user has given. DV_USAGE if its name is not an archived file's. */
bool archive_describe(arena *a, const char *path, archived_file *out, dv_error *err);

/* Reads a scanned file if it must, and corrects its entry and name. */
bool archive_identify(arena *a, archived_file *f, dv_error *err);

/* The size of all the files in the source's folder. */
int64_t archive_folder_bytes(const model *m, const char *source_name);

#endif
