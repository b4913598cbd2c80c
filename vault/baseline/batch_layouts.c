#include "vault/baseline/batch_layouts.h"

#include <ctype.h>

static bool add_layout(const warehouse *w, arena *a, const target *t, batch_layout wanted,
                       batch_layouts *out, dv_error *err)
{
    const source *s = wanted.source;
    column_orders orders;
    if (!ledger_column_orders(w, a, s, &orders, err))
        return false;
    const layout *l =
        layout_build(a, w->model, s, layout_aliased(a, &s->format, wanted.header), orders);
    for (size_t i = 0; i < t->payload_count; i++) {
        const payload_layout *p = layout_payload(l, &t->payloads[i]);
        wanted.slots[i] = p->slots;
        wanted.columns = names_union(a, wanted.columns, p->columns);
    }
    out->columns = names_union(a, out->columns, wanted.columns);
    *ARENA_PUSH(a, out->items, out->count) = wanted;
    return true;
}

static bool is_fed_by(const target *t, const char *source_name)
{
    for (size_t i = 0; i < t->feed_count; i++)
        if (text_equal(t->feeds[i]->source->name, source_name))
            return true;
    return false;
}

bool batch_layouts_make(const warehouse *w, arena *a, const target *t, batches pruned,
                        batch_layouts *out, dv_error *err)
{
    *out = (batch_layouts){.last_id = ledger_last_id(pruned)};
    out->by_id = ARENA_NEW(a, size_t, (size_t)out->last_id + 1);
    if (t->payload_count == 0)
        return true;
    for (const batch *b = pruned.items; b < pruned.items + pruned.count; b++) {
        if (!is_fed_by(t, b->source) || (b->imported && !text_equal(b->imported, t->table)))
            continue;
        const batch_layout wanted = {
            .first_batch = b->id,
            .source = b->imported ? model_source(w->model, b->source)
                                  : model_source_at(w->model, b->source, b->extract_dts),
            .header = b->header};
        size_t at = 0;
        while (at < out->count && (out->items[at].source != wanted.source ||
                                   !names_equal(out->items[at].header, wanted.header)))
            at++;
        if (at == out->count && !add_layout(w, a, t, wanted, out, err))
            return false;
        out->by_id[b->id] = at;
    }
    /* For the rows of a source that no longer feeds it. */
    if (out->count == 0)
        return add_layout(w, a, t, (batch_layout){.source = t->feeds[0]->source}, out, err);
    return true;
}

size_t batch_layouts_find(const batch_layouts *layouts, span batch_id)
{
    int64_t id = 0;
    for (size_t i = 0; i < batch_id.length; i++) {
        if (!isdigit((unsigned char)batch_id.data[i]) || id > layouts->last_id)
            return 0;
        id = id * 10 + (batch_id.data[i] - '0');
    }
    return id <= layouts->last_id ? layouts->by_id[id] : 0;
}
