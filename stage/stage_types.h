/* What stage_files is asked to do, and what it finds out for stage two. stage.h has
 * the overview. */
#ifndef DV_STAGE_STAGE_TYPES_H
#define DV_STAGE_STAGE_TYPES_H

#include "common/db/meter.h"
#include "common/db/pool.h"
#include "common/ledger/batch.h"
#include "common/model/layout.h"

/* How far the rows go. Short of STAGE_COPY there is no table. */
typedef enum { STAGE_READ, STAGE_PARSE, STAGE_HASH, STAGE_COPY } stage_depth;

/* 0 means the default. Tests make these tiny, so that small files behave like huge ones. */
typedef struct {
    size_t chunk_bytes;
    size_t run_bytes; /* of fingerprints or keys, that a worker gathers before it spills them */
    size_t partition_size; /* how many of those are compared at a time */
    size_t key_bytes;      /* for the keys that change detection follows */
} stage_sizes;

typedef struct {
    const model *model;
    const source *source;
    pool *connections;
    const char *table; /* in the stage schema; the caller drops it, also after a failure */
    batch_file *files; /* their sha256 and bytes are filled in, also on DV_BAD_INPUT */
    size_t file_count;
    instant extract_dts;
    bool archive;    /* archive the files, also on DV_BAD_INPUT, and leave a fingerprint file */
    bool is_passing; /* leave out the unchanged records, whatever `select` says */
    names required;
    names labels_before; /* the header of the batch before, as its file spelled it */
    bool without_guess;  /* set by stage_files, once a guess of the columns has been wrong */
    column_orders orders;
    const char *fingerprints_before; /* the name of the file that the batch before left, or NULL */
    stage_depth depth;
    progress *progress;        /* may be NULL; bytes_total is for the caller to add to */
    const atomic_bool *cancel; /* may be NULL; once set, the call soon fails */
    stage_sizes sizes;
} stage_request;

/* What is known of one key's values. In doubt a field is false. If there are changed_rows, rely on
 * it only for those. */
typedef struct {
    bool unique;   /* no two staged rows share a value, and none has the ghost */
    bool tidy;     /* no value has key_traits.untidy */
    bool unfolded; /* no value has key_traits.folded */
} key_summary;

/* The rows that can change a target, provided that the batch which left fingerprints_before is
 * loaded. If a row is among them, so is every row that shares one of its grain keys. */
typedef struct {
    int64_t rows;
    /* Bit (line_number + part_offsets[_part]) is set, as get_bit counts. Empty if the table holds
     * no other rows. */
    span lines;
    const int64_t *part_offsets;
    /* For each key of the source. For a grain key in a full extract: the values, end to end, that
     * the batch before had and that no staged, unchanged or rejected row of this one has. The keys
     * of the earlier batch's rejected rows count as had, so a value may be unknown to the
     * warehouse. */
    const span *absent;
} changed_rows;

#endif
