/* The life cycle of a batch, and the order of a source's batches. A status changes only here.
 *
 *                      +--> held ----+
 *   new --> staged ----+--> failed --+--> loaded --> rolled_back --> staged again, by a replay
 *                      +-------------+
 *
 * A batch that is staged, held, failed or rolled back is open. Any open batch can be skipped or
 * replaced, and those two are final. */
#ifndef DV_COMMON_LEDGER_BATCH_STATE_H
#define DV_COMMON_LEDGER_BATCH_STATE_H

#include "common/ledger/batch.h"

typedef enum {
    EVENT_STAGE,
    EVENT_LOAD,
    EVENT_HOLD,
    EVENT_ACCEPT,
    EVENT_FAIL,
    EVENT_ROLL_BACK,
    EVENT_SKIP,
    EVENT_REPLACE,
} batch_event;

/* As the ledger and the journal spell them. The name of HOLD_NONE is NULL. */
const char *batch_status_name(batch_status status);
const char *batch_hold_name(hold_kind hold);

/* Other names than those of guards are passed over. */
names batch_guard_names(arena *a, guard_set guards);
guard_set batch_guards_named(names list);

/* False if a name is unknown. */
bool batch_read_state(batch *b, const char *status_name, const char *hold_name);

bool batch_is_open(const batch *b);

/* It is loaded, or may yet be: neither skipped nor replaced. */
bool batch_is_in_force(const batch *b);

/* It is held until a replay gives it its place: late, or sent again under a loaded name. */
bool batch_awaits_replay(const batch *b);

/* It is held as stalled, and only the rest of its delivery or accept lets it load. */
bool batch_is_incomplete(const batch *b);

bool batch_allows(const batch *b, batch_event event);

/* Gives the batch its next status, and drops what no longer holds in that status. If the life cycle
 * forbids the event, the batch stays as it is and the error is DV_FAILED. */
bool batch_move(batch *b, batch_event event, dv_error *err);

/* EVENT_HOLD, with its cause. */
bool batch_hold(arena *a, batch *b, hold_kind hold, const dv_error *why, dv_error *err);

/* Records why the batch is failed or rolled back. */
void batch_explain(arena *a, batch *b, const dv_error *why);

/* The order in which two batches of one source load: by extract date, then by arrival. One that is
 * not recorded yet arrives last. */
int batch_compare(const batch *x, const batch *y);

/* It would have had to load before `newest`, its source's newest loaded batch, which may
 * be NULL. */
bool batch_is_late(const batch *b, const batch *newest);

/* The same for a delivery of this extract date that is no batch yet. */
bool batch_date_is_late(instant extract_dts, const batch *newest);

/* An order for lists: by source, extract date and id. */
int batch_compare_records(const batch *x, const batch *y);

/* It is to be read from the archive, and not from where it was delivered. */
bool batch_file_is_archived(const batch_file *file);

/* Of a delivered file: it was fetched, piped in or given with --file, not found in the inbox. So
 * the next run will not find it again. */
bool batch_file_is_one_off(const batch_file *file);

/* Whether two files are one delivery's, though one of them may have been gzipped since. */
bool batch_same_name(const char *x, const char *y);
bool batch_shares_name(const batch *b, const batch_file *files, size_t count);

#endif
