/* Finds the dated sections under which every batch of a source is read as it was.
 *
 * A section reaches back to all earlier dates, so the walk goes from the newest batch to the oldest
 * and remembers which keys it has changed. Where a batch needs another value than the one in force,
 * a section starts. With "encoding = utf-16" in the source's own section:
 *
 *   batch    was read as    section
 *   03-04    utf-16
 *   03-03    latin1         until 03-03: encoding = latin1
 *   03-02    latin1
 *   03-01    utf-16         until 03-01: encoding = utf-16
 *
 * A section that the config has already ends the changes to the keys that it sets. */
#include "common/config/config.h"
#include "common/settings/read_settings_parts.h"

/* These depend on each other: their defaults do, and so does which of them may be set. */
static const char *const SHAPE_KEYS[] = {"header", "columns", "widths", "skip_lines",  "delimiter",
                                         "quote",  "escape",  "trim",   "header_lines"};

typedef struct {
    instant until;
    key_values lines;
    bool exists;
    bool changed;
} planned_section;

typedef struct {
    arena *a;
    const source *source;
    size_t ahead;              /* how many of its dated sections the walk has yet to pass */
    planned_section *sections; /* those that the walk has passed or started, latest first */
    size_t section_count;
    instant later;      /* the date of the batches that came last */
    key_values changes; /* the values in force that are not today's; NULL if today's again */
} section_search;

static bool is_shape_key(const char *key)
{
    for (size_t i = 0; i < COUNT_OF(SHAPE_KEYS); i++)
        if (text_equal(key, SHAPE_KEYS[i]))
            return true;
    return false;
}

static const char *changed_value(const section_search *w, const char *key)
{
    const key_value *change = read_settings_find(w->changes, key);
    return change ? change->value : NULL;
}

/* As today's config spells it, at the date that the walk has reached. */
static const char *written_value(const section_search *w, const char *key)
{
    for (size_t i = w->ahead; i < w->source->dated_count; i++) {
        const key_value *line = read_settings_find(w->source->dated[i].written, key);
        if (line)
            return line->value;
    }
    return read_settings_value(w->source->written, key);
}

static void set_line(const section_search *w, planned_section *e, const char *key,
                     const char *value)
{
    if (!*value && text_equal(key, "encoding"))
        value = "utf-8";
    read_settings_put(w->a, &e->lines, key, value);
    e->changed = true;
}

static instant end_of(instant date, int64_t unit)
{
    return date - (date % unit + unit) % unit + unit - 1;
}

/* The section that ends with the day of `date`, or else as soon after it as it must. */
static planned_section *section_at(section_search *w, instant date)
{
    planned_section *last = w->section_count > 0 ? &w->sections[w->section_count - 1] : NULL;
    instant until = end_of(date, ONE_DAY);
    if (until >= w->later)
        until = end_of(date, MICROSECONDS);
    if (until >= w->later)
        until = date;
    if (last && last->until <= until)
        return last;
    planned_section *fresh = ARENA_PUSH(w->a, w->sections, w->section_count);
    fresh->until = until;
    return fresh;
}

static void pass_section(section_search *w)
{
    const source *variant = &w->source->dated[--w->ahead];
    planned_section *e = ARENA_PUSH(w->a, w->sections, w->section_count);
    *e = (planned_section){.until = variant->until, .exists = true};
    bool shapes = false;
    for (size_t i = 0; i < variant->written.count; i++) {
        const key_value line = variant->written.items[i];
        read_settings_put(w->a, &e->lines, line.key, line.value);
        read_settings_put(w->a, &w->changes, line.key, NULL);
        shapes |= is_shape_key(line.key);
    }
    /* Its shape keys were written to go with today's others, and may not go with the changes. */
    for (size_t i = 0; shapes && i < COUNT_OF(SHAPE_KEYS); i++) {
        const char *key = SHAPE_KEYS[i];
        const char *change = changed_value(w, key);
        if (change && !text_equal(change, written_value(w, key)))
            set_line(w, e, key, written_value(w, key));
        read_settings_put(w->a, &w->changes, key, NULL);
    }
}

/* Word for word, because a batch without settings is known only by its signature. */
static void return_to_today(section_search *w, instant date)
{
    for (size_t i = 0; i < w->changes.count; i++) {
        key_value *change = &w->changes.items[i];
        if (change->value && !text_equal(change->value, written_value(w, change->key)))
            set_line(w, section_at(w, date), change->key, written_value(w, change->key));
        change->value = NULL;
    }
}

static bool is_met(const section_search *w, key_value need, key_values given)
{
    const char *change = changed_value(w, need.key);
    return read_settings_same(need.key, need.value,
                              change ? change : read_settings_value(given, need.key));
}

static void meet_needs(section_search *w, instant date, key_values needs, key_values given)
{
    bool reshapes = false;
    for (size_t i = 0; i < needs.count; i++) {
        const char *key = needs.items[i].key;
        if (text_equal(key, "header") || text_equal(key, "widths"))
            reshapes |= !is_met(w, needs.items[i], given);
    }
    for (size_t i = 0; i < needs.count; i++) {
        const key_value need = needs.items[i];
        const bool met = is_met(w, need, given);
        if (met && !(reshapes && is_shape_key(need.key)))
            continue;
        /* Under another shape, a key that is set to its default may matter, or be a mistake. */
        const char *change = changed_value(w, need.key);
        const char *spelled = change ? change : written_value(w, need.key);
        if (!text_equal(spelled, need.value) || (!met && !is_shape_key(need.key)))
            set_line(w, section_at(w, date), need.key, config_escape(w->a, need.key, need.value));
        read_settings_put(w->a, &w->changes, need.key, need.value);
    }
}

/* What batches of one date need together. Sets `clash` if they disagree. */
static key_values joint_needs(arena *a, const batch_needs *list, size_t count,
                              read_settings_clash *clash)
{
    if (count == 1)
        return list->needs;
    key_values all = {0};
    size_t *needed_by = NULL;
    size_t needed_by_count = 0;
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < list[i].needs.count; j++) {
            const key_value need = list[i].needs.items[j];
            const key_value *known = read_settings_find(all, need.key);
            if (!known) {
                read_settings_put(a, &all, need.key, need.value);
                *ARENA_PUSH(a, needed_by, needed_by_count) = i;
            } else if (needed_by && !read_settings_same(need.key, need.value, known->value)) {
                *clash = (read_settings_clash){list[needed_by[known - all.items]].batch,
                                               list[i].batch, need.key};
            }
        }
    }
    return all;
}

static bool pass_batches(section_search *w, const batch_needs *list, size_t count,
                         read_settings_clash *out)
{
    const instant date = list->batch->extract_dts;
    const batch_needs *failing = NULL;
    const batch *signed_today = NULL;
    for (const batch_needs *r = list; r < list + count; r++) {
        if (r->batch->settings.count > 0 && r->fails)
            failing = r;
        if (r->batch->settings.count == 0 && !r->differs)
            signed_today = r->batch;
    }
    read_settings_clash clash = {0};
    const key_values needs = joint_needs(w->a, list, count, &clash);
    if (signed_today && failing)
        clash = (read_settings_clash){signed_today, failing->batch,
                                      read_settings_unmet(failing->needs, failing->given)->key};
    if (clash.key && failing) {
        *out = clash;
        return false;
    }
    if (clash.key || signed_today)
        return_to_today(w, date);
    else
        meet_needs(w, date, needs, list->given);
    w->later = date;
    return true;
}

static void write_section(const section_search *w, const planned_section *e,
                          read_settings_advice *out)
{
    const char *title = config_dated_title(w->a, w->source->name, e->until);
    if (e->exists)
        names_add(w->a, &out->replaced, title);
    buffer_printf(&out->text, "%s%s\n", out->text.length > 0 ? "\n" : "", title);
    for (size_t i = 0; i < e->lines.count; i++) {
        key_value line = e->lines.items[i];
        if (text_equal(line.key, "convert") && *line.value)
            line.value = "<the command for these dates>";
        buffer_printf(&out->text, "%s\n", read_settings_line(w->a, line));
    }
}

bool read_settings_sections(arena *a, const source *s, const batch_needs *list, size_t count,
                            read_settings_advice *out)
{
    section_search w = {.a = a, .source = s, .ahead = s->dated_count, .later = INT64_MAX};
    for (size_t end = count, first = count; end > 0; end = first) {
        const instant date = list[end - 1].batch->extract_dts;
        while (first > 0 && list[first - 1].batch->extract_dts == date)
            first--;
        while (w.ahead > 0 && s->dated[w.ahead - 1].until >= date)
            pass_section(&w);
        if (!pass_batches(&w, list + first, end - first, &out->clash))
            return false;
    }
    while (w.ahead > 0)
        pass_section(&w);
    for (size_t i = w.section_count; i-- > 0;)
        if (w.sections[i].changed)
            write_section(&w, &w.sections[i], out);
    return true;
}
