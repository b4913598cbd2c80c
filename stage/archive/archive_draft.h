/* One file on its way into the archive, in a form that the caller has chosen. It lies in the
 * source's cache until it is installed. */
#ifndef DV_STAGE_ARCHIVE_ARCHIVE_DRAFT_H
#define DV_STAGE_ARCHIVE_ARCHIVE_DRAFT_H

#include "stage/archive/archive_layout.h"
#include "stage/archive/packed_header.h"
#include "stage/io/byte_source.h"

typedef struct {
    archive_form form;
    sketch sketch;
    const char *base_entry; /* these three for a difference */
    byte_source base;
    bool is_like_base; /* going by their first lines */
} draft_plan;

typedef struct archive_draft archive_draft;

archive_draft *archive_draft_open(arena *a, const model *m, const char *source_name,
                                  const draft_plan *plan, dv_error *err);

/* A zstd_sink. */
bool archive_draft_write(void *draft, span bytes, dv_error *err);

/* Completes the file, which can then be read at its path. */
bool archive_draft_end(archive_draft *d, const char *entry, dv_error *err);

/* A difference that has copied nothing is a whole file. */
archive_form archive_draft_form(const archive_draft *d);
const char *archive_draft_path(const archive_draft *d);
int64_t archive_draft_bytes(const archive_draft *d);

/* Makes it durable under `path`, in place of any file there. */
bool archive_draft_install(archive_draft *d, const char *path, dv_error *err);

/* Removes a draft that was not installed. */
void archive_draft_close(archive_draft *d);

/* Removes the drafts that killed processes have left. Call it under the source's lock. */
void archive_draft_sweep(arena *a, const model *m, const char *source_name);

#endif
