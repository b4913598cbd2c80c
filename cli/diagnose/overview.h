/* Where each source stands, for status and report. */
#ifndef DV_CLI_DIAGNOSE_OVERVIEW_H
#define DV_CLI_DIAGNOSE_OVERVIEW_H

#include "cli/output/print.h"
#include "cli/session.h"
#include "common/ledger/ledger_query.h"
#include "vault/preview/pending.h"

/* A source has the first of these that applies. */
typedef enum {
    CONDITION_STOPPED,
    CONDITION_HELD,
    CONDITION_FAILED,
    CONDITION_ROLLED_BACK,
    CONDITION_UNREADABLE,
    CONDITION_STALLED,
    CONDITION_STAGED, /* from here on, nobody needs to act */
    CONDITION_NEW,
    CONDITION_WAITING,
    CONDITION_OVERDUE,
    CONDITION_EMPTY,
    CONDITION_CURRENT,
} condition;

typedef struct {
    const source *source;
    condition condition;
    bool is_stopped;     /* by a change of the model; the refusal says which */
    const batch *newest; /* loaded; NULL if none is */
    batches open;        /* staged, held, failed or rolled back: the oldest few of each */
    int64_t open_counts[BATCH_ROLLED_BACK + 1];
    deliveries inbox;
    size_t last_arrived;         /* the last of those that is not being written, or 0 */
    const dv_error *inbox_error; /* NULL if the inbox could be read */
    const char *failure;         /* why the last run made no batch of it, or NULL */
    pending_query_state query;
    instant overdue_since; /* NO_INSTANT if it is not */
} source_overview;

typedef struct {
    source_overview *sources;
    size_t source_count;
    run_records runs; /* those that are at work */
    names strays;
    names notes;
    const dv_error *refusal; /* why `run` would not start, or not load every source; or NULL */
} overview;

/* An overview of the session's sources, or of all, takes two calls. The first looks at the inboxes,
 * outside a transaction. The second reads the ledger, after session_begin_reading. */
bool overview_start(const session *s, overview *out, dv_error *err);
bool overview_finish(const session *s, overview *out, dv_error *err);

/* Whether somebody has to act, or a source is overdue. */
bool overview_needs_attention(const overview *all);

const char *overview_condition_name(condition c); /* rolled_back */
const char *overview_condition_text(condition c); /* rolled back */
tone overview_condition_tone(condition c);

/* How long after its newest extract date a source is overdue; 0 without `every`. */
int64_t overview_overdue_seconds(const source *s);

/* Something about a source that the user should act on or know. */
typedef struct {
    const char *label; /* held, waiting, overdue... */
    tone tone;
    const char *message;
    const char *detail; /* may be NULL, as may the hint */
    const char *hint;
} remark;

typedef struct {
    remark *items;
    size_t count;
} remarks;

remarks overview_source_remarks(arena *a, const source_overview *state);

/* Those on the warehouse as a whole. */
remarks overview_remarks(arena *a, const overview *all);

#endif
