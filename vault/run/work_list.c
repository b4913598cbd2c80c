#include "vault/run/work_list.h"

#include <stdlib.h>

#include "vault/stage_one/stage_query.h"

static const char OPEN[] =
    "SELECT batch_id FROM {ledger}.batches WHERE " LEDGER_OPEN " AND source = ANY ($1)";

names work_list_sources(arena *a, const model *m, names selected)
{
    names sources = {0};
    for (size_t i = 0; i < m->source_count; i++)
        if (selected.count == 0 || names_have(selected, m->sources[i].name))
            names_add(a, &sources, m->sources[i].name);
    return sources;
}

int work_list_load_order(const source *x_source, const batch *x, const source *y_source,
                         const batch *y)
{
    if (x->extract_dts != y->extract_dts || x_source == y_source)
        return batch_compare(x, y);
    if (x_source->rank != y_source->rank)
        return x_source->rank < y_source->rank ? -1 : 1;
    return x_source < y_source ? -1 : 1;
}

/* As much of the item's batch as decides its place. */
static batch stand_in(const work_item *item)
{
    return (batch){.extract_dts = item->date, .arrival = item->open ? item->open->arrival : 0};
}

static int by_load_order(const void *left, const void *right)
{
    const work_item *x = left;
    const work_item *y = right;
    const batch x_batch = stand_in(x);
    const batch y_batch = stand_in(y);
    const int order = work_list_load_order(x->source, &x_batch, y->source, &y_batch);
    if (order != 0)
        return order;
    return (x->position > y->position) - (x->position < y->position);
}

static work_item *add(arena *a, work_list *list, const source *s, instant date)
{
    work_item *item = ARENA_PUSH(a, list->items, list->count);
    *item = (work_item){.source = s, .date = date, .position = list->count};
    return item;
}

/* The first `open_count` items are open batches. A delivery that corrects one shares its item. If
 * it `follows_others` in the inbox it also takes that batch's date: one that is dated by its
 * modification time would otherwise be newer than the files that were waiting for it. */
static void add_delivery(arena *a, const model *m, work_list *list, size_t open_count,
                         const source *s, const delivery *d, bool follows_others)
{
    const source *dated = model_source_at(m, s->name, d->extract_dts);
    for (size_t i = open_count; i-- > 0;) {
        work_item *item = &list->items[i];
        if (d->waits_for && !batch_is_incomplete(item->open))
            continue;
        if (item->source != s || item->delivery || !delivery_match_replaces(dated, d, item->open))
            continue;
        delivery *correction = ARENA_NEW(a, delivery, 1);
        *correction = *d;
        correction->extract_dts = follows_others ? item->date : d->extract_dts;
        item->delivery = correction;
        return;
    }
    add(a, list, s, d->extract_dts)->delivery = d;
}

/* A full extract, or a query with a watermark, gives a held batch's rows again, so the new fetch
 * replaces that batch. Any other held output may be the only copy of its rows, and stays. */
static void add_fetch(arena *a, work_list *list, size_t open_count, const source *s, instant date)
{
    for (size_t i = open_count; (s->full || s->watermark) && i-- > 0;) {
        const batch *open = list->items[i].open;
        if (list->items[i].source == s && open->status == BATCH_HELD && open->hold != HOLD_LATE &&
            open->hold != HOLD_FUTURE_DATE) {
            list->items[i].fetches = true;
            return;
        }
    }
    add(a, list, s, date)->fetches = true;
}

/* A query on the stage runs again for a day whose batch is held. */
static work_item *held_on(const work_list *list, const source *s, instant end_of_day)
{
    for (work_item *item = list->items; item < list->items + list->count; item++)
        if (item->source == s && item->open && item->open->status == BATCH_HELD &&
            !batch_awaits_replay(item->open) && clock_end_of_day(item->date) == end_of_day)
            return item;
    return NULL;
}

static bool add_stage_query(const warehouse *w, arena *a, work_list *list, const source *s,
                            dv_error *err)
{
    instant *dates = NULL;
    size_t count = 0;
    for (size_t i = 0; i < list->count; i++)
        if (!list->items[i].fault && names_have(s->after, list->items[i].source->name))
            *ARENA_PUSH(a, dates, count) = list->items[i].date;
    if (!stage_query_days(w, a, s, &dates, &count, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        work_item *item = held_on(list, s, dates[i]);
        if (!item)
            item = add(a, list, s, dates[i]);
        item->fetches = true;
    }
    return true;
}

/* By rank, so that a query on a query finds the days of its input in the list. */
static bool add_stage_queries(const warehouse *w, arena *a, names sources, work_list *list,
                              dv_error *err)
{
    const model *m = w->model;
    size_t last_rank = 0;
    for (const source *s = m->sources; s < m->sources + m->source_count; s++)
        last_rank = s->rank > last_rank ? s->rank : last_rank;
    for (size_t rank = 0; rank <= last_rank; rank++)
        for (size_t i = 0; i < sources.count; i++) {
            const source *s = model_source(m, sources.items[i]);
            if (s->kind != SOURCE_STAGE_QUERY || s->rank != rank)
                continue;
            if (!add_stage_query(w, a, list, s, err))
                return false;
        }
    return true;
}

static bool add_new(const warehouse *w, arena *a, names sources, instant now, work_list *list,
                    dv_error *err)
{
    const size_t open_count = list->count;
    list->searched = sources;
    const dv_error **faults = ARENA_NEW(a, const dv_error *, sources.count);
    const deliveries *unseen =
        delivery_match_reachable(w, a, inbox_new(a, w->model), sources, faults, err);
    if (!unseen)
        return false;
    for (size_t i = 0; i < sources.count; i++) {
        const source *s = model_source(w->model, sources.items[i]);
        /* It comes first, since the inbox may correct any of the source's open batches. */
        if (faults[i])
            add(a, list, s, NO_INSTANT)->fault = faults[i];
        for (size_t d = 0; d < unseen[i].count; d++)
            add_delivery(a, w->model, list, open_count, s, &unseen[i].items[d], d > 0);
        if (s->kind == SOURCE_COMMAND || s->kind == SOURCE_QUERY)
            add_fetch(a, list, open_count, s, now);
    }
    return add_stage_queries(w, a, sources, list, err);
}

void work_list_sort(arena *a, const model *m, work_list list)
{
    if (list.count > 0)
        qsort(list.items, list.count, sizeof *list.items, by_load_order);
    size_t *counts = ARENA_NEW(a, size_t, m->source_count);
    for (size_t i = list.count; i-- > 0;) {
        work_item *item = &list.items[i];
        size_t *later = &counts[item->source - m->sources];
        item->followers = *later;
        if (item->open ? item->open->hold != HOLD_FUTURE_DATE : item->delivery != NULL)
            ++*later;
    }
}

bool work_list_make(const warehouse *w, arena *a, names selected, run_mode mode,
                    const delivery *single, instant now, work_list *out, dv_error *err)
{
    *out = (work_list){0};
    const names sources = work_list_sources(a, w->model, selected);
    batches open;
    if (!ledger_find(w, a, OPEN, DB_ARGS(db_array_text(a, sources)), &open, err))
        return false;
    for (batch *b = open.items; b < open.items + open.count; b++)
        add(a, out, model_source(w->model, b->source), b->extract_dts)->open = b;
    if (single)
        add_delivery(a, w->model, out, out->count, model_source(w->model, selected.items[0]),
                     single, false);
    else if (mode != RUN_LOAD_ONLY && !add_new(w, a, sources, now, out, err))
        return false;
    work_list_sort(a, w->model, *out);
    return true;
}
