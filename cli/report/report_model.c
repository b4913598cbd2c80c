/* A diagram of the model in four columns, so that every line joins two neighbours:
 *
 *   links' satellites, bridges -> links, facts -> hubs, dimensions <- hubs' satellites, pits */
#include <math.h>
#include <stdlib.h>

#include "cli/output/html.h"
#include "cli/output/print.h"
#include "cli/report/report.h"

enum { OUTER_LEFT, RELATIONS, ENTITIES, OUTER_RIGHT, COLUMN_COUNT };
enum { BOX_WIDTH = 204, BOX_HEIGHT = 40, COLUMN_STEP = 274, ROW_STEP = 50, BOX_COLUMNS = 22 };

static const struct {
    const char *name;
    const char *colour;
} KINDS[] = {
    [TARGET_HUB] = {"hub", "c3"},
    [TARGET_LINK] = {"link", "c6"},
    [TARGET_SATELLITE] = {"satellite", "c5"},
    [TARGET_DIMENSION] = {"dimension", "c2"},
    [TARGET_FACT] = {"fact", "c1"},
    [TARGET_PIT] = {"point in time", "c4"},
    [TARGET_BRIDGE] = {"bridge", "c7"},
};

typedef struct {
    const target *target;
    int column;
    double row;
    size_t *ends; /* the boxes that it points at */
    size_t end_count;
} box;

static box box_of(arena *a, const model *m, const target *t)
{
    box b = {.target = t, .column = ENTITIES};
    if (t->kind == TARGET_LINK || t->kind == TARGET_FACT) {
        b.column = RELATIONS;
        for (size_t i = 0; i < t->role_count; i++)
            *ARENA_PUSH(a, b.ends, b.end_count) = (size_t)(t->roles[i].hub - m->targets);
        for (size_t i = 0; i < t->lookup_count; i++)
            *ARENA_PUSH(a, b.ends, b.end_count) = (size_t)(t->lookups[i].dimension - m->targets);
    } else if (t->kind == TARGET_BRIDGE) {
        b.column = OUTER_LEFT;
        for (size_t i = 0; i < t->hop_count; i++)
            *ARENA_PUSH(a, b.ends, b.end_count) = (size_t)(t->hops[i].link - m->targets);
    } else if (t->parent) {
        b.column = t->parent->kind == TARGET_LINK ? OUTER_LEFT : OUTER_RIGHT;
        *ARENA_PUSH(a, b.ends, b.end_count) = (size_t)(t->parent - m->targets);
    }
    return b;
}

/* Each hub or dimension gets as many rows as it has satellites, and sits in their middle. */
static void place_entities(box *boxes, size_t count)
{
    double next = 0;
    for (size_t i = 0; i < count; i++) {
        if (boxes[i].column != ENTITIES)
            continue;
        const double first = next;
        for (size_t j = 0; j < count; j++)
            if (boxes[j].column == OUTER_RIGHT && boxes[j].ends[0] == i)
                boxes[j].row = next++;
        next = fmax(next, first + 1);
        boxes[i].row = (first + next - 1) / 2;
    }
}

static int by_row(const void *x, const void *y)
{
    const box *first = *(const box *const *)x;
    const box *second = *(const box *const *)y;
    if (first->row < second->row || first->row > second->row)
        return first->row < second->row ? -1 : 1;
    return first < second ? -1 : 1;
}

/* Level with what they point at, and pushed down where that is taken. */
static void place_column(arena *a, box *boxes, size_t count, int column)
{
    box **members = ARENA_NEW(a, box *, count);
    size_t member_count = 0;
    for (box *b = boxes; b < boxes + count; b++) {
        if (b->column != column)
            continue;
        members[member_count++] = b;
        for (size_t i = 0; i < b->end_count; i++)
            b->row += boxes[b->ends[i]].row / (double)b->end_count;
    }
    qsort((void *)members, member_count, sizeof(box *), by_row);
    for (size_t i = 1; i < member_count; i++)
        members[i]->row = fmax(members[i]->row, members[i - 1]->row + 1);
}

static void add_line(buffer *page, const box *x, const box *y)
{
    const box *left = x->column < y->column ? x : y;
    const box *right = left == x ? y : x;
    const int from = left->column * COLUMN_STEP + BOX_WIDTH;
    const int to = right->column * COLUMN_STEP;
    const double from_y = left->row * ROW_STEP + BOX_HEIGHT / 2.0;
    const double to_y = right->row * ROW_STEP + BOX_HEIGHT / 2.0;
    html(page, "<path d='M%d %fC%d %f %d %f %d %f'/>", from, from_y, (from + to) / 2, from_y,
         (from + to) / 2, to_y, to, to_y);
}

static void add_box(arena *a, buffer *page, const box *b)
{
    const target *t = b->target;
    names sources = {0};
    for (size_t i = 0; i < t->feed_count; i++)
        names_add(a, &sources, t->feeds[i]->source->name);
    const char *origin =
        sources.count > 0 ? arena_printf(a, "from %s", names_join(a, sources, ", ")) : "derived";
    html(page,
         "<g transform='translate(%d %f)'><title>%s.%s, %s%s%s</title>"
         "<rect class='node %s' width='%d' height='%d' rx='7'/>"
         "<text class='name bold' x='10' y='17'>%s</text><text x='10' y='32'>%s</text></g>",
         b->column * COLUMN_STEP, b->row * ROW_STEP, t->schema, t->table, origin,
         t->key_columns.count > 0 ? "; key " : "", names_join(a, t->key_columns, ", "),
         KINDS[t->kind].colour, BOX_WIDTH, BOX_HEIGHT, print_shorten(a, t->table, BOX_COLUMNS),
         print_shorten(a, origin, BOX_COLUMNS + 6));
}

void report_model(arena *a, const model *m, buffer *page)
{
    const size_t count = m->target_count;
    if (count == 0)
        return;
    box *boxes = ARENA_NEW(a, box, count);
    for (size_t i = 0; i < count; i++)
        boxes[i] = box_of(a, m, &m->targets[i]);
    place_entities(boxes, count);
    place_column(a, boxes, count, RELATIONS);
    place_column(a, boxes, count, OUTER_LEFT);
    int leftmost = OUTER_RIGHT;
    int rightmost = OUTER_LEFT;
    double lowest = 0;
    bool used[COUNT_OF(KINDS)] = {false};
    for (const box *b = boxes; b < boxes + count; b++) {
        leftmost = b->column < leftmost ? b->column : leftmost;
        rightmost = b->column > rightmost ? b->column : rightmost;
        lowest = fmax(lowest, b->row);
        used[b->target->kind] = true;
    }
    html(page,
         "<section id='model'><h2>Model</h2><div class='scroll'>"
         "<svg class='wide' role='img' aria-label='Diagram of the model' viewBox='%d -2 %d %f'>",
         (leftmost + rightmost - OUTER_RIGHT) * COLUMN_STEP / 2 - 8,
         (COLUMN_COUNT - 1) * COLUMN_STEP + BOX_WIDTH + 16, lowest * ROW_STEP + BOX_HEIGHT + 4);
    for (const box *b = boxes; b < boxes + count; b++) {
        for (size_t i = 0; i < b->end_count; i++)
            add_line(page, b, &boxes[b->ends[i]]);
        add_box(a, page, b);
    }
    html(page, "</svg></div><p class='legend'>");
    for (size_t kind = 0; kind < COUNT_OF(KINDS); kind++)
        if (used[kind])
            html(page, "<span><i class='%s'></i>%s</span>", KINDS[kind].colour, KINDS[kind].name);
    html(page, "</p></section>\n");
}
