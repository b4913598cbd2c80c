/* Stage one for one batch: its files go, in parallel, into a new unlogged table.
 *
 * The table has line_number bigint, _part integer (the file's index, from 0), a bytea for each of
 * the source's keys and payloads, a varchar for each column of the layout, present or absent, and
 * _t<i> with the typed value for each of the source's types. The caller adds the columns that are
 * the same in every row. A key that is not an owner is NULL where the hash rules give NULL.
 *
 * Nothing here touches the ledger, so a batch can be staged on one thread while another loads. */
#ifndef DV_STAGE_STAGE_H
#define DV_STAGE_STAGE_H

#include "common/db/meter.h"
#include "common/db/pool.h"
#include "common/ledger/batch.h"
#include "common/model/layout.h"

/* How far the rows go. Short of STAGE_COPY there is no table. */
typedef enum { STAGE_READ, STAGE_PARSE, STAGE_HASH, STAGE_COPY } stage_depth;

/* 0 is each one's default. Tests make them tiny, so that small files take the paths of huge ones.
 */
typedef struct {
    size_t chunk_bytes;
    size_t run_bytes;  /* of fingerprints or keys, that a worker gathers before it spills them */
    size_t group_size; /* how many of those are compared at a time */
    size_t key_bytes;  /* for the keys that the cut follows */
} stage_sizes;

typedef struct {
    const model *model;
    const source *source;
    pool *connections;
    const char *table; /* in the stage schema; the caller drops it, also after a failure */
    batch_file *files; /* their sha256 and bytes are filled in, also on DV_BAD_INPUT */
    size_t file_count;
    bool archive; /* delivered files are archived, also on DV_BAD_INPUT; else there is no state */
    names required;
    names labels_before; /* the header of the batch before, as its file spelled it */
    column_orders orders;
    const char *base_state; /* what the batch before left, or NULL */
    stage_depth depth;
    progress *progress;        /* may be NULL; bytes_total is for the caller to add to */
    const atomic_bool *cancel; /* may be NULL; once set, the call soon fails */
    stage_sizes sizes;
} stage_request;

/* What is known of one key's values. It errs towards false. Where there is a cut, rely on it only
 * for the cut's rows. */
typedef struct {
    bool unique;   /* no two staged rows share a value, and none has the ghost */
    bool tidy;     /* no value has key_traits.untidy */
    bool unfolded; /* no value has key_traits.folded */
} key_summary;

/* The rows that can change a target, given that the batch behind base_state is loaded. With any
 * row it has all the rows that share one of its owner keys. */
typedef struct {
    int64_t rows;
    /* Bit (line_number + part_offsets[_part]) is set, as get_bit counts. Empty if the table holds
     * no other rows. */
    span lines;
    const int64_t *part_offsets;
    /* For each key of the source. For an owner in a full extract: the values, end to end, that the
     * batch before had and that no staged, unchanged or refused row of this one has. The keys of
     * the earlier batch's refused rows count as had, so a value may be unknown to the warehouse. */
    const span *absent;
} changed_rows;

typedef struct reject_file reject_file;

typedef struct {
    const layout *layout;
    names labels;      /* the header as the first file spells it */
    int64_t rows_read; /* staged + unchanged + rejected */
    int64_t rows_staged;
    int64_t rows_unchanged;
    int64_t rows_rejected;
    reject_file *rejects;             /* NULL if there are none; see reject_file_send */
    const key_summary *key_summaries; /* for each key of the source */
    const changed_rows *changed;      /* NULL if every row counts; then none is unchanged */
    const char *state;                /* the name of a file in the source's cache, or NULL */
    bool new_rows_last;               /* the cut's rows probably lie at the end of the table */
    bool ends_line;                   /* this and the next as in a batch */
    names last_keys;
    step_costs costs;
} stage_result;

/* DV_BAD_INPUT holds the batch; with CAUSE_WRONG_CHECKSUM, for its checksum file. */
bool stage_files(arena *a, const stage_request *request, stage_result *out, dv_error *err);

/* Copies the refused rows into `table`, which is quoted and has the columns batch_id bigint,
 * part integer, line_number bigint, raw text, reason text, keys bytea[] and keys_sure boolean.
 * `keys` has an element for each key of the source, NULL unless it is an owner that could be read.
 * From a ragged row that is a guess. keys_sure says that every owner was read, so NULL is an empty
 * key. */
bool reject_file_send(reject_file *rejects, db *conn, const char *table, int64_t batch_id,
                      dv_error *err);
void reject_file_free(reject_file *rejects);

/* The text of the archived records that start on the given lines, which rise. */
bool raw_records_find(arena *a, const model *m, const source *s, batch_file *file, names required,
                      const int64_t *lines, size_t count, names *out, dv_error *err);

#endif
