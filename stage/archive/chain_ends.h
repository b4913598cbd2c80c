/* Finds the base for a new file: the last file of a chain that has room for one more.
 *
 * Each such file has an empty file of its entry name in a folder of the source's cache, so that no
 * load reads every header in the archive. Whoever continues a chain takes that mark away. So chains
 * never branch, and one damaged file costs at most MOST_DIFFERENCES others. A folder that is lost
 * is made again from the archive; a mark that is lost costs one whole copy. */
#ifndef DV_STAGE_ARCHIVE_CHAIN_ENDS_H
#define DV_STAGE_ARCHIVE_CHAIN_ENDS_H

#include "common/model/model.h"
#include "stage/archive/packed_header.h"

enum { MOST_DIFFERENCES = 30 };

typedef enum {
    ENDS_OF_SOURCE,
    ENDS_OF_SERIES, /* only those of the archive_series that is being written */
} ends_scope;

typedef struct {
    const model *model;
    const char *source_name;
    ends_scope scope;
} chain_ends;

/* The entry name of the one whose first lines are most like `wanted`, and of those the newest.
 * NULL if there is none. */
const char *chain_ends_find(chain_ends ends, arena *a, const sketch *wanted);

/* False if it is no end any more. */
bool chain_ends_take(chain_ends ends, arena *a, const char *entry);
void chain_ends_add(chain_ends ends, arena *a, const char *entry);

/* Removes the marks of both scopes. Call it under the source's lock. */
void chain_ends_forget(arena *a, const model *m, const char *source_name);

#endif
