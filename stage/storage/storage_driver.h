/* What a place that stores files must offer. To add one, write a storage_driver in this folder and
 * name it in driver_for of storage.c. local_storage.c is the example.
 *
 * A driver only reads. When a call fails, the message of `err` is the bare cause, such as
 * "Permission denied", and the caller puts in front of it what it was doing. */
#ifndef DV_STAGE_STORAGE_STORAGE_DRIVER_H
#define DV_STAGE_STORAGE_STORAGE_DRIVER_H

#include "common/base/text.h"
#include "common/time/clock.h"

typedef enum {
    STORAGE_OK,
    STORAGE_MISSING, /* nothing is at that path */
    STORAGE_VACANT,  /* a bucket has no object in that folder: it was emptied, or never was there */
    STORAGE_BUSY,    /* a writer keeps readers out for now */
    STORAGE_FAILED,
} storage_result;

typedef enum { STORED_OTHER, STORED_FILE, STORED_FOLDER } stored_kind;

/* Equal for two paths that lead to the same file or folder, and only for those. */
typedef struct {
    uint64_t volume;
    uint64_t number;
} stored_id;

typedef struct {
    stored_kind kind;
    stored_id id;
    int64_t bytes;
    instant modified; /* which a sender can set to any time */
    instant changed;  /* by the storage's own clock: the last write or rename */
    instant listed;   /* by our clock, if this comes from a remote listing; else 0 */
    /* Differs once the contents may differ. The ledger stores it to recognise a file without
     * reading it, so a driver must keep its spelling from release to release. */
    char identity[128];
} stored_status;

typedef struct {
    const char *name;
    stored_kind kind; /* STORED_OTHER also if only the status can tell, as for a link */
} stored_entry;

typedef struct {
    stored_entry *items; /* in any order, without . and .. */
    size_t count;
} stored_entries;

typedef enum { WRITER_NONE, WRITER_PRESENT, WRITER_UNKNOWN } writer_presence;

typedef struct {
    /* Both are NULL unless the driver answers from listings that it remembers. `survey` announces
     * that a folder and `depth` levels below it will be looked at, and how long the store may be
     * silent. If it fails, so do the calls about those folders. */
    void (*survey)(const char *folder, size_t depth, int64_t timeout_seconds);
    void (*forget)(void);

    /* A listing that is not complete must fail, or it would pass for an empty inbox. */
    bool (*list)(arena *a, const char *folder, stored_entries *out, dv_error *err);
    storage_result (*status)(const char *path, stored_status *out, dv_error *err);

    /* The folder's one true path, with a slash at its end. NULL, with errno, if it is not there. */
    const char *(*real_folder)(arena *a, const char *path);

    /* Whether some process has the file open for writing. */
    writer_presence (*find_writer)(const char *path);

    /* A file is read once, from its start. `read` appends up to `most` bytes, and none only at the
     * end; it may fail with DV_NOT_READY. `status_of_open` describes the file that is being read,
     * as it is now. */
    storage_result (*open)(const char *path, void **handle, dv_error *err);
    bool (*read)(void *handle, buffer *out, size_t most, dv_error *err);
    bool (*status_of_open)(void *handle, stored_status *out, dv_error *err);
    void (*close)(void *handle);
} storage_driver;

#endif
