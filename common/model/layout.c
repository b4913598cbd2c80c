/* Lists may have 1,600 names and a source many payloads, so every search is of a sorted copy. */
#include "common/model/layout.h"

#include <stdlib.h>

#include "common/model/identifier.h"

/* The names of `list` that are in `others`, or those that are not. */
static names filtered(arena *a, names list, names others, bool present)
{
    const names sorted = identifier_sorted(a, others);
    names kept = {0};
    for (size_t i = 0; i < list.count; i++)
        if (identifier_among(sorted, list.items[i]) == present)
            names_add(a, &kept, list.items[i]);
    return kept;
}

static names within(arena *a, names list, names others)
{
    return filtered(a, list, others, true);
}

static names outside(arena *a, names list, names others)
{
    return filtered(a, list, others, false);
}

static names joined(arena *a, names first, names second)
{
    names both = outside(a, first, (names){0});
    const names added = outside(a, second, first);
    for (size_t i = 0; i < added.count; i++)
        names_add(a, &both, added.items[i]);
    return both;
}

static names known_order(column_orders known, const char *name)
{
    for (size_t i = 0; i < known.count; i++)
        if (strcmp(known.items[i].payload, name) == 0)
            return known.items[i].columns;
    return (names){0};
}

typedef struct {
    const char *delivered;
    const char *stored;
} column_names;

/* A column keeps its place among the others when it gets "_src" for having a name of dvload's. */
static const char *delivered_name(arena *a, const source *s, const char *column)
{
    const char *stem = identifier_before_set_apart(a, column);
    if (!stem)
        return column;
    if (text_equal(identifier_column(a, (span){stem, strlen(stem)}), column))
        return stem;
    return names_have(s->own_names, stem) ? stem : column;
}

static int by_delivered_name(const void *x, const void *y)
{
    return strcmp(((const column_names *)x)->delivered, ((const column_names *)y)->delivered);
}

static names sorted_as_delivered(arena *a, const source *s, names columns)
{
    column_names *pairs = ARENA_NEW(a, column_names, columns.count + 1);
    for (size_t i = 0; i < columns.count; i++)
        pairs[i] = (column_names){delivered_name(a, s, columns.items[i]), columns.items[i]};
    qsort(pairs, columns.count, sizeof *pairs, by_delivered_name);
    names sorted = {0};
    for (size_t i = 0; i < columns.count; i++)
        names_add(a, &sorted, pairs[i].stored);
    return sorted;
}

static bool sort_orders_differ(arena *a, const source *s, names columns)
{
    return !names_equal(sorted_as_delivered(a, s, columns), identifier_sorted(a, columns));
}

const char *layout_mark(arena *a, const char *payload_name)
{
    return arena_printf(a, "%s by delivered name", payload_name);
}

static names slots_of(arena *a, hash_rules rules, const source *s, const payload_layout *l)
{
    const names sorted = identifier_sorted(a, l->columns);
    if (rules == RULES_AUTOMATEDV)
        return l->mark ? sorted_as_delivered(a, s, l->columns) : sorted;
    if (rules == RULES_DATAVAULT4DBT)
        return joined(a, l->payload->columns, l->columns);
    names slots = {0};
    for (size_t i = 0; i < l->order.count; i++)
        names_add(a, &slots,
                  identifier_among(sorted, l->order.items[i]) ? l->order.items[i] : NULL);
    return slots;
}

/* The payload is that of today's settings, and `s` may be a dated section with another order_by. */
static names excluded(arena *a, const source *s, const payload *p)
{
    return p->without_order ? joined(a, p->excluded, s->order_columns) : p->excluded;
}

static payload_layout lay_out(arena *a, const model *m, const source *s, const payload *p,
                              names header, column_orders orders)
{
    const names known = known_order(orders, p->name);
    names stored = p->columns;
    if (p->open) {
        const names offered = joined(a, header, within(a, known, s->optional));
        stored = joined(a, stored, outside(a, offered, excluded(a, s, p)));
    }
    payload_layout l = {.payload = p, .order = joined(a, known, stored)};
    l.columns = within(a, l.order, stored);
    const char *mark = layout_mark(a, p->name);
    const bool hashed_in_format_1 = m->hash.rules == RULES_AUTOMATEDV &&
                                    known_order(orders, mark).count == 0 &&
                                    sort_orders_differ(a, s, known);
    if (!hashed_in_format_1 && sort_orders_differ(a, s, l.order))
        l.mark = mark;
    l.slots = slots_of(a, m->hash.rules, s, &l);
    return l;
}

const layout *layout_build(arena *a, const model *m, const source *s, names header,
                           column_orders known)
{
    layout *l = ARENA_NEW(a, layout, 1);
    const names values = joined(a, header, s->derived_columns);
    names constants = {0};
    for (size_t i = 0; i < s->constant_count; i++)
        names_add(a, &constants, s->constants[i].column);
    *l = (layout){.header = header, .columns = joined(a, values, constants)};
    l->absent = outside(a, s->named_columns, l->columns);
    payload_layout *payloads = NULL;
    for (size_t i = 0; i < s->feed_count; i++) {
        const target *t = s->feeds[i].target;
        for (const payload *p = t->payloads; p < t->payloads + t->payload_count; p++)
            *ARENA_PUSH(a, payloads, l->payload_count) = lay_out(a, m, s, p, values, known);
    }
    l->payloads = payloads;
    return l;
}

const payload_layout *layout_payload(const layout *l, const payload *p)
{
    for (size_t i = 0; i < l->payload_count; i++)
        if (l->payloads[i].payload == p)
            return &l->payloads[i];
    return NULL;
}

names layout_aliased(arena *a, const file_format *format, names columns)
{
    for (size_t i = 0; i < format->alias_count; i++) {
        const column_alias *alias = &format->aliases[i];
        names renamed = {0};
        bool seen = false;
        for (size_t j = 0; j < columns.count; j++) {
            const char *column = columns.items[j];
            const bool meant =
                names_have(alias->headers, column) || text_equal(alias->column, column);
            if (!meant || !seen)
                names_add(a, &renamed, meant ? alias->column : column);
            seen |= meant;
        }
        columns = renamed;
    }
    return columns;
}

/* The columns of the previous batch that an open payload has stored. If that batch lacks one of
 * today's order_by columns, it was ordered by former ones, and those were not stored either. */
static names stored_before(arena *a, const source *s, const payload *p, names before)
{
    const names stored = outside(a, before, excluded(a, s, p));
    if (!p->without_order || outside(a, s->order_columns, before).count == 0)
        return stored;
    return outside(a, stored, s->former_order_columns);
}

names layout_required(arena *a, const source *s, names before, names later)
{
    before = layout_aliased(a, &s->format, before);
    names required = s->named_columns;
    if (before.count == 0)
        required = joined(a, required, s->excluded_columns);
    for (size_t i = 0; i < s->feed_count; i++) {
        const target *t = s->feeds[i].target;
        for (const payload *p = t->payloads; p < t->payloads + t->payload_count; p++)
            if (p->open)
                required = joined(a, required, stored_before(a, s, p, before));
    }
    names keys = {0};
    for (size_t i = 0; i < s->key_count; i++)
        for (size_t j = 0; j < s->keys[i].part_count; j++)
            names_add(a, &keys, s->keys[i].parts[j].column);
    const names excused =
        outside(a, outside(a, layout_aliased(a, &s->format, later), before), keys);
    return outside(a, outside(a, required, excused), joined(a, s->optional, s->computed_columns));
}
