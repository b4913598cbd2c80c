#include "vault/preview/pending.h"

#include "vault/ddl/schema_update.h"
#include "vault/rename/rename_plan.h"
#include "vault/run/archive_guard.h"
#include "vault/run/delivery_match.h"
#include "vault/run/stopped_sources.h"
#include "vault/stage_one/stage_query.h"

bool pending_inbox(const warehouse *w, arena *a, inbox *box, const source *s, deliveries *out,
                   dv_error *err)
{
    *out = (deliveries){0};
    const deliveries *unseen =
        delivery_match_unseen(w, a, box, (names){(const char *[]){s->name}, 1}, err);
    for (size_t i = 0; unseen && i < unseen->count; i++) {
        delivery_match found;
        if (!delivery_match_judge(w, a, s, &unseen->items[i], &found, err) &&
            err->code != DV_NOT_READY)
            return false;
        if (!found.same)
            *ARENA_PUSH(a, out->items, out->count) = unseen->items[i];
    }
    return unseen != NULL;
}

static instant newest_day(batches newest, const char *source_name)
{
    for (size_t i = 0; i < newest.count; i++)
        if (text_equal(newest.items[i].source, source_name))
            return clock_end_of_day(newest.items[i].extract_dts);
    return NO_INSTANT;
}

bool pending_query(const warehouse *w, arena *a, const source *s, pending_query_state *out,
                   dv_error *err)
{
    *out = (pending_query_state){0};
    instant *due = NULL;
    batches newest;
    if (!stage_query_days(w, a, s, &due, &out->days_due, err) ||
        !ledger_newest(w, a, s->after, &newest, err))
        return false;
    const names daily = names_without(a, s->after, s->latest);
    instant last = NO_INSTANT;
    for (size_t i = 0; i < daily.count; i++)
        if (newest_day(newest, daily.items[i]) > last)
            last = newest_day(newest, daily.items[i]);
    for (size_t i = 0; last != NO_INSTANT && i < s->after.count; i++) {
        const char *input = s->after.items[i];
        const instant day = newest_day(newest, input);
        if (names_have(daily, input) ? day < last : day == NO_INSTANT)
            names_add(a, &out->awaited, input);
    }
    return true;
}

bool pending_warehouse(const warehouse *w, arena *a, names selected, pending_changes *out,
                       dv_error *err)
{
    *out = (pending_changes){0};
    schema_update_list_moves(a, w->model, &out->notes);
    stopped_sources stopped;
    if (!archive_guard_check(w, a, err) || !stopped_sources_find(w, a, NULL, &stopped, err))
        return false;
    out->stopped = stopped.sources;
    for (size_t i = 0; i < stopped.widening.count; i++)
        names_add(a, &out->notes,
                  arena_printf(a, "The next run widens %s from integer to decimal.",
                               stopped.widening.items[i]));
    if (stopped.config_has_changed && !rename_plan_suggest(w, a, &out->notes, err))
        return false;
    if (!schema_gaps(w, a, false, &out->notes, err) ||
        !stopped_sources_allow(&stopped, selected, err))
        return false;
    if (stopped.sources.count > 0)
        names_add(a, &out->notes, stopped_sources_note(a, &stopped));
    return true;
}
