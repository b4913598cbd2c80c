/* The files that say that a delivery is complete: done markers and checksum files. */
#ifndef DV_STAGE_COMPANION_H
#define DV_STAGE_COMPANION_H

#include "stage/listing.h"

typedef struct companions companions;

/* One file of a delivery. */
typedef struct {
    const listed_file *file;
    instant date;
    bool alone; /* the delivery has no other part */
} companion_query;

/* Finds and claims all that match the pattern: beside the data if it has no slash. */
companions *companions_find(arena *a, listing *l, const pattern *p, listed_files data,
                            dv_error *err);

/* Whether the pattern would take this file for a companion. */
bool companion_named(const pattern *p, const char *path);

/* These give what the file waits for, or NULL. */
const char *companions_marker(companions *c, companion_query query);
const char *companions_checksum(companions *c, companion_query query, const char **digest);

#endif
