/* Finds the base for a new file: the last file of a chain that has room for one more.
 *
 * Each such file has an empty file of its entry name in a folder of the source's cache, so that no
 * load reads every header in the archive. Whoever continues a chain moves that mark to the folder
 * of bases, where it stays even if the file is lost and delivered again. So chains never branch or
 * join, and one damaged file costs at most MOST_DIFFERENCES others. Folders that are lost are made
 * again from the archive; the mark of an end that is lost costs one whole copy. */
#ifndef DV_STAGE_ARCHIVE_CHAIN_ENDS_H
#define DV_STAGE_ARCHIVE_CHAIN_ENDS_H

#include "stage/archive/archive_folder.h"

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

/* The one whose first lines are most like `wanted`, and of those the newest. NULL if there is none.
 */
const archived_file *chain_ends_find(chain_ends ends, arena *a, const sketch *wanted);

void chain_ends_add(chain_ends ends, arena *a, const char *entry);
void chain_ends_drop(chain_ends ends, arena *a, const char *entry);

/* Makes a base of an end. False if it is no end any more. */
bool chain_ends_continue(chain_ends ends, arena *a, const char *entry);

/* After chain_ends_find: whether a file needs this one, which may be missing. */
bool chain_ends_is_base(chain_ends ends, arena *a, const char *entry);

/* Removes all marks, of both scopes. Call it under the source's lock. */
void chain_ends_forget(arena *a, const model *m, const char *source_name);

#endif
