/* Numbers go by position, so two headers that change places would exchange their values. Each batch
 * therefore records its labels, and the next file is compared with them. */
#include "stage/csv/header/header_collisions.h"

#include <stdlib.h>

#include "common/model/identifier.h"

typedef struct {
    const char *name;
    size_t position;
    bool pinned;
} named_label;

static int by_name(const void *left, const void *right)
{
    const named_label *x = left;
    const named_label *y = right;
    const int order = strcmp(x->name, y->name);
    if (order != 0)
        return order;
    if (x->pinned != y->pinned)
        return x->pinned ? -1 : 1;
    return (x->position > y->position) - (x->position < y->position);
}

static names trimmed(arena *a, names labels)
{
    names list = {0};
    for (size_t i = 0; i < labels.count; i++) {
        const span label = trim_spaces((span){labels.items[i], strlen(labels.items[i])});
        names_add(a, &list, arena_copy_bytes(a, label.data, label.length));
    }
    return list;
}

static const char *plain_name(arena *a, const char *label)
{
    return identifier_column(a, (span){label, strlen(label)});
}

static named_label *list_entries(arena *a, const file_format *format, names labels)
{
    named_label *entries = ARENA_NEW(a, named_label, labels.count);
    for (size_t i = 0; i < labels.count; i++) {
        const char *name = plain_name(a, labels.items[i]);
        entries[i] = (named_label){*name ? name : arena_printf(a, "column_%zu", i + 1), i, false};
    }
    for (size_t p = 0; p < format->pin_count; p++) {
        const size_t at = names_find(labels, format->pins[p].label);
        if (at != NOT_FOUND)
            entries[at] = (named_label){format->pins[p].column, at, true};
    }
    return entries;
}

/* The name with the next number that makes it none of `taken`. */
static const char *numbered(arena *a, const char *name, size_t *number, names taken)
{
    for (;;) {
        const char *text = arena_printf(a, "%s_%zu", name, ++*number);
        const char *column = identifier_column(a, (span){text, strlen(text)});
        if (!identifier_among(taken, column))
            return column;
    }
}

names header_collisions_name(arena *a, const file_format *format, names labels)
{
    names header = {0};
    if (labels.count == 0)
        return header;
    named_label *entries = list_entries(a, format, trimmed(a, labels));
    for (size_t i = 0; i < labels.count; i++)
        names_add(a, &header, entries[i].name);
    qsort(entries, labels.count, sizeof *entries, by_name);
    const names taken = identifier_sorted(a, header);
    size_t number = 1;
    for (size_t i = 1; i < labels.count; i++) {
        if (text_equal(entries[i].name, entries[i - 1].name))
            header.items[entries[i].position] = numbered(a, entries[i].name, &number, taken);
        else
            number = 1;
    }
    return header;
}

names header_collisions_rivals(arena *a, names labels)
{
    const names list = trimmed(a, labels);
    if (list.count == 0)
        return list;
    named_label *entries = list_entries(a, &(file_format){0}, list);
    qsort(entries, list.count, sizeof *entries, by_name);
    for (size_t start = 0, end = 0; start < list.count; start = end) {
        const char *first = list.items[entries[start].position];
        bool differ = false;
        for (; end < list.count && text_equal(entries[end].name, entries[start].name); end++)
            differ |= !text_equal(list.items[entries[end].position], first);
        for (size_t i = start; !differ && i < end; i++)
            list.items[entries[i].position] = "";
    }
    return list;
}

static bool is_pinned(const file_format *format, const char *label)
{
    for (size_t p = 0; p < format->pin_count; p++)
        if (text_equal(format->pins[p].label, label))
            return true;
    return false;
}

/* The name of each label that does not simply give its own. */
static names shared_names(arena *a, names labels, names header)
{
    names shared = {0};
    for (size_t i = 0; i < labels.count; i++) {
        const char *name = plain_name(a, labels.items[i]);
        if (*name && !text_equal(name, header.items[i]))
            names_add(a, &shared, name);
    }
    return identifier_sorted(a, shared);
}

bool header_collisions_check(arena *a, const reader_options *options, names labels, dv_error *err)
{
    const file_format *format = &options->source->format;
    const names now = trimmed(a, labels);
    const names before = trimmed(a, options->labels_before);
    if (before.count == 0)
        return true;
    const names header = header_collisions_name(a, format, now);
    const names header_before = header_collisions_name(a, format, before);
    const names shared = shared_names(a, now, header);
    const names shared_before = shared_names(a, before, header_before);
    for (size_t i = 0; i < now.count; i++) {
        const char *label = now.items[i];
        const char *name = plain_name(a, label);
        if (is_pinned(format, label) ||
            !(identifier_among(shared, name) || identifier_among(shared_before, name)))
            continue;
        const size_t place = names_find(header_before, header.items[i]);
        const size_t former = names_find(before, label);
        if (place == NOT_FOUND || text_equal(before.items[place], label))
            continue;
        header_pin pin = {header.items[i], label};
        if (former != NOT_FOUND)
            pin.column = header_before.items[former];
        else if (names_have(now, before.items[place]))
            pin.label = before.items[place];
        error_set(err, DV_BAD_INPUT,
                  "headers that give one name have changed places in file \"%s\"",
                  options->file->name);
        error_detail(err, "Column \"%s\" was \"%s\", and would now be \"%s\".", header.items[i],
                     before.items[place], label);
        return error_hint(err, "Say which is which, as in: header.%s = \"%s\"", pin.column,
                          pin.label);
    }
    return true;
}
