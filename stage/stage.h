/* Stage one for one batch: its files go, in parallel, into a new unlogged table.
 *
 * Data flow
 *
 *   inbox/ finds the files, or fetch/ writes one from a command or a query
 *     |
 *   format/reader   storage/ -> archive/file_stream (SHA-256, archive copy) -> format/contents
 *     |             -> the text's format (csv/, json/) -> chunks of records
 *   copy/dispatcher hands out the chunks, in the order of the files
 *     |
 *   copy/copy_workers, for each record:
 *     |   fingerprint -> cdc/hash_partitions; with `select = changed`, a known record stops here
 *     |   rules/ has the server evaluate the hard rules, for the whole chunk at once
 *     |   row_encoder: decode, check types, hash -> COPY into the table, or -> reject_file
 *     |
 *   cdc/change_detect compares the fingerprints with those of the batch before -> changed_rows
 *     |
 *   a second scan, from the archive, if some skipped records are needed after all
 *     |
 *   copy/key_stats -> key_summary
 *
 * JSON has no header, so its columns are guessed from the batch before and the first rows. If a
 * later row has another key, all this is done again, after a reading that only collects the keys.
 *
 * Threads. The caller is the first worker, and starts up to `jobs` - 1 more as chunks keep coming.
 * There is no reader thread: a worker reads its next chunk itself, under the dispatcher's lock.
 * Change detection and the key statistics then use up to `jobs` threads, a partition at a time. Two
 * calls overlap with other work: loading the known fingerprints while the table is created, and
 * making the last archive copy durable while changes are detected.
 *
 * Connections. All come from the request's pool, and go back to it. One creates the table. Each
 * worker then has one for its own COPY, which commits by itself, and for the hard rules. A further
 * worker that gets no connection does nothing. The ledger is not touched, so a batch can be staged
 * while another loads.
 *
 * The table has line_number bigint, _part integer (the file's index, from 0), a bytea for each of
 * the source's keys and payloads, a varchar for each column of the layout, present or absent, and
 * _t<i> with the typed value for each of the source's types. The caller adds the columns that are
 * the same in every row. A key that is not a grain key is NULL where the hash rules give NULL. */
#ifndef DV_STAGE_STAGE_H
#define DV_STAGE_STAGE_H

#include "stage/copy/raw_records.h"
#include "stage/copy/reject_file.h"
#include "stage/stage_types.h"

typedef struct {
    const layout *layout;
    names labels;      /* the header as the first file spells it */
    int64_t rows_read; /* staged + unchanged + filtered + rejected */
    int64_t rows_staged;
    int64_t rows_unchanged;
    int64_t rows_filtered;
    int64_t rows_rejected;
    reject_file *rejects;             /* NULL if there are none; see reject_file_send */
    const key_summary *key_summaries; /* for each key of the source */
    const changed_rows *changed;      /* NULL if every row counts; then none is unchanged */
    const char *state;                /* the fingerprint file in the source's cache, or NULL */
    bool new_rows_last;               /* the changed rows are probably at the table's end */
    bool ends_line;                   /* this and the next go into the batch */
    names last_keys;
    step_costs costs;
} stage_result;

/* After DV_BAD_INPUT the batch is to be held. CAUSE_WRONG_CHECKSUM says that a file does not match
 * its checksum file. */
bool stage_files(arena *a, const stage_request *request, stage_result *out, dv_error *err);

#endif
