#include "common/ledger/batch_state.h"

#include <inttypes.h>

#include "common/base/compression.h"

static const char *const STATUSES[] = {"staged",  "loaded",   "held",       "failed",
                                       "skipped", "replaced", "rolled_back"};
static const char *const HOLDS[HOLD_KINDS] = {
    [HOLD_INPUT] = "input",
    [HOLD_CHECKSUM] = "checksum",
    [HOLD_LATE] = "late",
    [HOLD_REDELIVERY] = "namesake", /* as the first release stored it */
    [HOLD_STALLED] = "stalled",
    [HOLD_FUTURE_DATE] = "future_date",
    [HOLD_REPEATED] = "repeated",
    [HOLD_REJECTS] = "rejects",
    [HOLD_NOTHING_USABLE] = "nothing_usable",
    [HOLD_MISSING_PART] = "missing_part",
    [HOLD_DELETES] = "deletes",
    [HOLD_CUT_SHORT] = "cut_short",
    [HOLD_DELAYED_DELETES] = "delayed_deletes",
};

#define FROM(status) (1U << BATCH_##status)
#define FROM_OPEN (FROM(STAGED) | FROM(HELD) | FROM(FAILED) | FROM(ROLLED_BACK))

static const struct {
    const char *verb;
    unsigned from;
    batch_status to;
} TRANSITIONS[] = {
    [EVENT_STAGE] = {"stage", FROM_OPEN, BATCH_STAGED},
    [EVENT_LOAD] = {"load", FROM(STAGED) | FROM(HELD) | FROM(FAILED), BATCH_LOADED},
    [EVENT_HOLD] = {"hold", FROM(STAGED) | FROM(HELD) | FROM(FAILED), BATCH_HELD},
    [EVENT_ACCEPT] = {"accept", FROM(HELD), BATCH_HELD},
    [EVENT_FAIL] = {"fail", FROM(STAGED) | FROM(FAILED), BATCH_FAILED},
    [EVENT_ROLL_BACK] = {"roll back", FROM(LOADED), BATCH_ROLLED_BACK},
    [EVENT_SKIP] = {"skip", FROM_OPEN | FROM(SKIPPED), BATCH_SKIPPED},
    [EVENT_REPLACE] = {"replace", FROM_OPEN, BATCH_REPLACED},
};

const char *batch_status_name(batch_status status)
{
    return STATUSES[status];
}

const char *batch_hold_name(hold_kind hold)
{
    return HOLDS[hold];
}

static size_t position(const char *const *words, size_t count, const char *word)
{
    size_t at = 0;
    while (at < count && !text_equal(words[at], word))
        at++;
    return at;
}

names batch_guard_names(arena *a, guard_set guards)
{
    names list = {0};
    for (unsigned hold = FIRST_GUARD; hold < HOLD_KINDS; hold++)
        if (guards & GUARD(hold))
            names_add(a, &list, HOLDS[hold]);
    return list;
}

guard_set batch_guards_named(names list)
{
    guard_set guards = 0;
    for (unsigned hold = FIRST_GUARD; hold < HOLD_KINDS; hold++)
        if (names_have(list, HOLDS[hold]))
            guards |= GUARD(hold);
    return guards;
}

bool batch_read_state(batch *b, const char *status_name, const char *hold_name)
{
    const size_t status = position(STATUSES, COUNT_OF(STATUSES), status_name);
    const size_t hold = position(HOLDS, COUNT_OF(HOLDS), hold_name);
    if (status == COUNT_OF(STATUSES) || hold == COUNT_OF(HOLDS))
        return false;
    b->status = (batch_status)status;
    b->hold = (hold_kind)hold;
    return true;
}

bool batch_is_open(const batch *b)
{
    return (FROM_OPEN & 1U << b->status) != 0;
}

bool batch_is_in_force(const batch *b)
{
    return batch_is_open(b) || b->status == BATCH_LOADED;
}

bool batch_awaits_replay(const batch *b)
{
    return b->hold == HOLD_LATE || b->hold == HOLD_REDELIVERY;
}

bool batch_is_incomplete(const batch *b)
{
    return b->hold == HOLD_STALLED && !(b->accepted & GUARD(HOLD_STALLED));
}

bool batch_allows(const batch *b, batch_event event)
{
    /* No override makes an unreadable or damaged file loadable. */
    if (event == EVENT_ACCEPT && (b->hold == HOLD_INPUT || b->hold == HOLD_CHECKSUM))
        return false;
    return (TRANSITIONS[event].from & 1U << b->status) != 0;
}

/* The hold stays until the batch has been tried again. */
static void accept(batch *b)
{
    if (b->hold == HOLD_REDELIVERY) {
        b->added = true;
        return;
    }
    b->accepted |= b->shown;
    if (b->loaded_before && b->shown & GUARD(HOLD_REJECTS))
        b->tolerated_rejects = b->rows_rejected;
}

bool batch_move(batch *b, batch_event event, dv_error *err)
{
    if (!batch_allows(b, event))
        return error_set(err, DV_FAILED, "cannot %s batch %" PRId64 ", whose status is %s",
                         TRANSITIONS[event].verb, b->id, STATUSES[b->status]);
    if (event == EVENT_ACCEPT) {
        accept(b);
        return true;
    }
    b->status = TRANSITIONS[event].to;
    b->hold = HOLD_NONE;
    b->shown &= event == EVENT_STAGE ? GUARD(HOLD_FUTURE_DATE) : 0;
    b->reason = b->detail = b->hint = NULL;
    switch (event) {
    case EVENT_LOAD:
        b->loaded_before = true;
        b->tolerated_rejects = b->rows_rejected;
        /* Its fingerprints lack the keys whose deletes wait, so the next batch needs a
         * whole diff. */
        if (b->deletes_waiting)
            b->fingerprint_file = NULL;
        break;
    case EVENT_HOLD:
        b->load_dts = NO_INSTANT;
        break;
    case EVENT_ROLL_BACK: /* keeps its load_dts, for a replay to give back */
        b->fingerprint_file = NULL;
        break;
    case EVENT_SKIP:
    case EVENT_REPLACE:
        b->fingerprint_file = NULL;
        b->load_dts = NO_INSTANT;
        break;
    default:
        break;
    }
    return true;
}

bool batch_hold(arena *a, batch *b, hold_kind hold, const dv_error *why, dv_error *err)
{
    /* What a replay has shown of a late batch still stands when a run finds it late again. */
    const guard_set shown = hold == HOLD_LATE && b->hold == HOLD_LATE ? b->shown : 0;
    if (!batch_move(b, EVENT_HOLD, err))
        return false;
    b->hold = hold;
    b->shown = hold >= (hold_kind)FIRST_GUARD ? GUARD(hold) : shown;
    batch_explain(a, b, why);
    return true;
}

void batch_explain(arena *a, batch *b, const dv_error *why)
{
    b->reason = arena_copy(a, why->message);
    b->detail = *why->detail ? arena_copy(a, why->detail) : NULL;
    b->hint = *why->hint ? arena_copy(a, why->hint) : NULL;
}

int batch_compare(const batch *x, const batch *y)
{
    if (x->extract_dts != y->extract_dts)
        return x->extract_dts < y->extract_dts ? -1 : 1;
    const int64_t x_arrival = x->arrival > 0 ? x->arrival : INT64_MAX;
    const int64_t y_arrival = y->arrival > 0 ? y->arrival : INT64_MAX;
    return (x_arrival > y_arrival) - (x_arrival < y_arrival);
}

bool batch_is_late(const batch *b, const batch *newest)
{
    return newest && batch_compare(b, newest) < 0;
}

bool batch_date_is_late(instant extract_dts, const batch *newest)
{
    return batch_is_late(&(batch){.extract_dts = extract_dts}, newest);
}

int batch_compare_records(const batch *x, const batch *y)
{
    const int by_source = strcmp(x->source, y->source);
    if (by_source != 0)
        return by_source;
    if (x->extract_dts != y->extract_dts)
        return x->extract_dts < y->extract_dts ? -1 : 1;
    return (x->id > y->id) - (x->id < y->id);
}

bool batch_file_is_archived(const batch_file *file)
{
    return file->path == NULL;
}

bool batch_file_is_one_off(const batch_file *file)
{
    return file->identity == NULL;
}

bool batch_same_name(const char *x, const char *y)
{
    const size_t length = compression_stem(x).length;
    return length == compression_stem(y).length && strncmp(x, y, length) == 0;
}

bool batch_shares_name(const batch *b, const batch_file *files, size_t count)
{
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; k < b->file_count; k++)
            if (batch_same_name(files[i].name, b->files[k].name))
                return true;
    return false;
}
