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

int work_list_compare(const int64_t *x, const int64_t *y, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (x[i] != y[i])
            return x[i] < y[i] ? -1 : 1;
    return 0;
}

static int by_load_order(const void *left, const void *right)
{
    int64_t keys[2][5];
    for (size_t side = 0; side < 2; side++) {
        const work_item *item = side == 0 ? left : right;
        const batch *open = item->open;
        const int64_t key[] = {item->date, (int64_t)item->source->rank,
                               (int64_t)(intptr_t)item->source, open ? open->arrival : INT64_MAX,
                               (int64_t)item->position};
        memcpy(keys[side], key, sizeof key);
    }
    return work_list_compare(keys[0], keys[1], COUNT_OF(keys[0]));
}

static work_item *add(arena *a, work_list *list, const source *s, instant date)
{
    work_item *item = ARENA_PUSH(a, list->items, list->count);
    *item = (work_item){.source = s, .date = date, .position = list->count};
    return item;
}

/* A corrected file that only its modification time dates must not fall behind the files that were
 * waiting for it. */
static void add_delivery(arena *a, const model *m, work_list *list, size_t open_count,
                         const source *s, const delivery *d, bool overtaken)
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
        correction->extract_dts = overtaken ? item->date : d->extract_dts;
        item->delivery = correction;
        return;
    }
    add(a, list, s, d->extract_dts)->delivery = d;
}

/* What can be fetched again in full takes the place of a held batch. Any other output may be the
 * only copy of its rows, so its source waits. */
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

static bool add_derived(const warehouse *w, arena *a, work_list *list, const source *s,
                        dv_error *err)
{
    instant *dates = NULL;
    size_t count = 0;
    for (size_t i = 0; i < list->count; i++)
        if (names_have(s->after, list->items[i].source->name))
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

static bool add_new(const warehouse *w, arena *a, names sources, instant now, work_list *list,
                    dv_error *err)
{
    const size_t open_count = list->count;
    list->surveyed = sources;
    const deliveries *unseen = delivery_match_unseen(w, a, inbox_new(a, w->model), sources, err);
    size_t last_rank = 0;
    for (size_t i = 0; unseen && i < sources.count; i++) {
        const source *s = model_source(w->model, sources.items[i]);
        for (size_t d = 0; d < unseen[i].count; d++)
            add_delivery(a, w->model, list, open_count, s, &unseen[i].items[d], d > 0);
        if (s->kind == SOURCE_COMMAND || s->kind == SOURCE_QUERY)
            add_fetch(a, list, open_count, s, now);
        last_rank = s->rank > last_rank ? s->rank : last_rank;
    }
    for (size_t rank = 0; unseen && rank <= last_rank; rank++)
        for (size_t i = 0; i < sources.count; i++) {
            const source *s = model_source(w->model, sources.items[i]);
            if (s->kind == SOURCE_STAGE_QUERY && s->rank == rank &&
                !add_derived(w, a, list, s, err))
                return false;
        }
    return unseen != NULL;
}

static void mark_followed(arena *a, const model *m, work_list list)
{
    bool *has_later = ARENA_NEW(a, bool, m->source_count);
    for (size_t i = list.count; i-- > 0;) {
        work_item *item = &list.items[i];
        bool *later = &has_later[item->source - m->sources];
        item->is_followed = *later;
        *later |= item->open ? item->open->hold != HOLD_FUTURE_DATE : item->delivery != NULL;
    }
}

bool work_list_make(const warehouse *w, arena *a, const run_options *options,
                    const delivery *single, instant now, work_list *out, dv_error *err)
{
    *out = (work_list){0};
    const names sources = work_list_sources(a, w->model, options->sources);
    batches open;
    if (!ledger_find(w, a, OPEN, DB_ARGS(db_array_text(a, sources)), &open, err))
        return false;
    for (batch *b = open.items; b < open.items + open.count; b++)
        add(a, out, model_source(w->model, b->source), b->extract_dts)->open = b;
    if (single)
        add_delivery(a, w->model, out, out->count,
                     model_source(w->model, options->sources.items[0]), single, false);
    else if (options->mode != RUN_LOAD_ONLY && !add_new(w, a, sources, now, out, err))
        return false;
    if (out->count > 0)
        qsort(out->items, out->count, sizeof *out->items, by_load_order);
    mark_followed(a, w->model, *out);
    return true;
}
