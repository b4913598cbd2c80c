/* The files that match a pattern. Each folder is listed once, however many patterns look in it. */
#ifndef DV_STAGE_INBOX_LISTING_H
#define DV_STAGE_INBOX_LISTING_H

#include "common/model/model.h"
#include "stage/inbox/pattern.h"
#include "stage/storage/storage.h"

typedef struct listing listing;

typedef struct {
    const char *name; /* the path after the pattern's folder, as the file system spells it */
    const char *path;
    pattern_values values;
    stored_status status;
    bool *claimed; /* set it to take the file off the list of strays */
} listed_file;

typedef struct {
    listed_file *items;
    size_t count;
} listed_files;

/* It sees remote folders as they are from now on. */
listing *listing_new(arena *a, const model *m);

/* The pattern's fixed folder, in `base` unless it is absolute or remote. */
const char *listing_root(arena *a, const pattern *p, const char *base);

/* Adds the regular files that match. The pattern's folder is taken to be in `beside`, which is
 * absolute and ends in a slash, or in the config's directory if that is NULL. For `data`, a
 * compressed file matches by its name without that ending, and temporary files do not match
 * a star. */
bool listing_find(listing *l, const pattern *p, const char *beside, bool data, listed_files *out,
                  dv_error *err);

/* The files in all listed folders that are neither claimed nor hidden. */
names listing_unclaimed(listing *l);

/* The last component of a path, with so many folders before it. */
const char *listing_last_parts(const char *path, size_t folders);

/* A path as valid UTF-8: any other byte becomes %XX. */
const char *listing_printable(arena *a, const char *path);

#endif
