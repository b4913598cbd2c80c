/* Numbers go by position, so two headers that change places would exchange their values. Only one
 * order of them is therefore taken on trust: the shorter first, as in "Change", "Change %". Any
 * other needs header.<column>. */
#include "stage/collisions.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/naming.h"
#include "stage/fields.h"

typedef struct {
    const char *name;
    const char *label;
    size_t position;
    bool pinned;
} entry;

static int by_name(const void *left, const void *right)
{
    const entry *x = left;
    const entry *y = right;
    const int order = strcmp(x->name, y->name);
    if (order != 0)
        return order;
    if (x->pinned != y->pinned)
        return x->pinned ? -1 : 1;
    return (x->position > y->position) - (x->position < y->position);
}

static bool in_trusted_order(const char *first, const char *second)
{
    if (strlen(first) != strlen(second))
        return strlen(first) < strlen(second);
    return strcmp(first, second) <= 0;
}

static entry *list_entries(arena *a, const file_format *format, names labels, names *header)
{
    entry *entries = ARENA_NEW(a, entry, labels.count);
    for (size_t i = 0; i < labels.count; i++) {
        const span label = fields_trim((span){labels.items[i], strlen(labels.items[i])});
        entries[i] =
            (entry){header->items[i], arena_copy_bytes(a, label.data, label.length), i, false};
    }
    for (size_t p = 0; p < format->pin_count; p++) {
        size_t i = 0;
        while (i < labels.count && !text_equal(entries[i].label, format->pins[p].label))
            i++;
        if (i == labels.count)
            continue;
        entries[i].name = header->items[i] = format->pins[p].column;
        entries[i].pinned = true;
    }
    return entries;
}

/* The name with the next number that makes it none of `taken`. */
static const char *numbered(arena *a, const char *name, size_t *number, names taken)
{
    for (;;) {
        const char *text = arena_printf(a, "%s_%zu", name, ++*number);
        const char *column = naming_column(a, (span){text, strlen(text)});
        if (!naming_among(taken, column))
            return column;
    }
}

collision collisions_resolve(arena *a, const file_format *format, names labels, names *header)
{
    collision doubt = {0};
    if (labels.count == 0)
        return doubt;
    entry *entries = list_entries(a, format, labels, header);
    qsort(entries, labels.count, sizeof *entries, by_name);
    const names taken = naming_sorted(a, *header);
    size_t number = 1;
    for (const entry *e = entries + 1; e < entries + labels.count; e++) {
        const entry *before = e - 1;
        if (!text_equal(e->name, before->name)) {
            number = 1;
            continue;
        }
        header->items[e->position] = numbered(a, e->name, &number, taken);
        if (!doubt.first && !before->pinned && !in_trusted_order(before->label, e->label))
            doubt = (collision){before->label, e->label, header->items[before->position],
                                header->items[e->position]};
    }
    return doubt;
}

bool collisions_refuse(collision doubt, const char *file_name, int64_t line, dv_error *err)
{
    error_set(err, DV_BAD_INPUT,
              "headers \"%s\" and \"%s\" of file \"%s\" give one name, and may have changed places",
              doubt.first, doubt.second, file_name);
    error_detail(
        err, "They are on line %" PRId64 ". Without a setting, the shorter must come first.", line);
    return error_hint(err, "Say which is which: header.%s = \"%s\" and header.%s = \"%s\".",
                      doubt.first_column, doubt.second, doubt.second_column, doubt.first);
}
