/* Sidecars are the files that say that a delivery is complete: done markers and checksum files. */
#ifndef DV_STAGE_INBOX_SIDECAR_H
#define DV_STAGE_INBOX_SIDECAR_H

#include "stage/inbox/listing.h"

typedef struct sidecars sidecars;

/* One file of a delivery. */
typedef struct {
    const listed_file *file;
    instant date;
    bool alone; /* the delivery has no other part */
} sidecar_query;

/* Finds and claims all that match the pattern: beside the data if it has no slash. */
sidecars *sidecar_find(arena *a, listing *l, const pattern *p, listed_files data, dv_error *err);

/* Whether the pattern would take this file for a sidecar. */
bool sidecar_named(const pattern *p, const char *path);

/* Comes before sidecar_checksum. */
bool sidecar_read_checksum_file(sidecars *c, sidecar_query query, dv_error *err);

/* These give what the file waits for, or NULL. */
const char *sidecar_marker(sidecars *c, sidecar_query query);
const char *sidecar_checksum(sidecars *c, sidecar_query query, const char **digest);

#endif
