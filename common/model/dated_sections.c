/* [source X until DATE]: its keys are laid over those of the next later section, and at last over
 * the source's own. model_load.c reads the result as a source, which is then fitted to the model.
 */
#include <stdlib.h>

#include "common/model/builder.h"

/* These say how the next extract is fetched, which has no past. */
static const char *const UNDATED_KEYS[] = {"command", "connect",      "watermark",
                                           "overlap", "after",        "every",
                                           "timeout", "keep_archive", "renamed_from"};

void builder_check_dated_names(model_builder *b)
{
    for (size_t i = 0; i < b->config->count; i++)
        if (b->config->sections[i].dated)
            builder_source(b, b->config->sections[i].line, b->config->sections[i].name);
}

static int by_date(const void *left, const void *right)
{
    const instant x = ((const section *)left)->until;
    const instant y = ((const section *)right)->until;
    return (x > y) - (x < y);
}

dated_sections builder_dated_sections(model_builder *b, const source_builder *s)
{
    dated_sections list = {0};
    for (size_t i = 0; i < b->config->count; i++) {
        const section *one = &b->config->sections[i];
        if (one->dated && text_equal(one->name, s->source->name))
            *ARENA_PUSH(b->a, list.items, list.count) = *one;
    }
    if (list.count > 0)
        qsort(list.items, list.count, sizeof *list.items, by_date);
    return list;
}

static bool is_datable(const source *s, const char *key)
{
    for (size_t i = 0; i < COUNT_OF(UNDATED_KEYS); i++)
        if (text_equal(key, UNDATED_KEYS[i]))
            return false;
    if (text_equal(key, "personal."))
        return false;
    if (text_equal(key, "files"))
        return s->kind == SOURCE_FILES;
    return !text_equal(key, "query") || s->kind == SOURCE_STAGE_QUERY;
}

/* type.load_dts and type.load_dts_src are one key. */
static size_t find_same_key(model_builder *b, const source_builder *s, const section *in,
                            const setting *where)
{
    const char *column = builder_column_name(b, s, where->subject);
    for (size_t i = 0; i < in->count; i++)
        if (text_equal(in->settings[i].key, where->key) &&
            text_equal(builder_column_name(b, s, in->settings[i].subject), column))
            return i;
    return NOT_FOUND;
}

static void check_setting(model_builder *b, const source_builder *s, const setting *where)
{
    config *c = b->config;
    const char *key = where->key;
    if (!is_datable(s->source, key)) {
        config_fail(c, where->line, "\"%s\" cannot be set in a dated section of source \"%s\"", key,
                    s->source->name);
        config_hint(c,
                    "A dated section takes \"extract\", the format keys and the rules; also the "
                    "patterns of a source with \"files\", and the query of one with \"after\".");
    }
    if (*where->value)
        return;
    if (text_equal(key, "extract") || text_equal(key, "files") || text_equal(key, "query")) {
        config_fail(c, where->line, "\"%s\" has no value", key);
        config_hint(c, "Give it one, or remove the line.");
    }
    const value_type type = model_type(s->source, builder_column_name(b, s, where->subject));
    if (text_equal(key, "type.") && type != TYPE_TEXT &&
        find_same_key(b, s, s->section, where) != NOT_FOUND) {
        config_fail(c, where->line, "a dated section cannot take away the type of \"%s\"",
                    where->subject);
        config_hint(c, "If it had no format then, write \"type.%s = %s\".", where->subject,
                    value_type_name(type));
    }
}

section builder_overlay(model_builder *b, const source_builder *s, const section *later,
                        const section *dated)
{
    section merged = *dated;
    merged.settings = ARENA_NEW(b->a, setting, later->count + dated->count);
    memcpy(merged.settings, later->settings, later->count * sizeof *later->settings);
    merged.count = later->count;
    for (size_t i = 0; i < dated->count; i++) {
        const setting *where = &dated->settings[i];
        check_setting(b, s, where);
        /* A key keeps its place, since the order of types and aliases is part of a signature. */
        const size_t place = find_same_key(b, s, later, where);
        merged.settings[place == NOT_FOUND ? merged.count++ : place] = *where;
    }
    return merged;
}

void builder_use_overlay(model_builder *b, source_builder *s, const section *merged,
                         const source *undated)
{
    section *set = ARENA_NEW(b->a, section, 1);
    *set = *merged;
    set->settings = ARENA_NEW(b->a, setting, merged->count);
    set->count = 0;
    for (size_t i = 0; i < merged->count; i++)
        if (*merged->settings[i].value)
            set->settings[set->count++] = merged->settings[i];
    s->section = set;
    s->undated = undated;
    s->unset_mark = config_find(merged, "decimal_mark") && !config_find(set, "decimal_mark");
    s->unset_zone = config_find(merged, "timezone") && !config_find(set, "timezone");
    s->unset_pivot = config_find(merged, "pivot_year") && !config_find(set, "pivot_year");
}

key_values builder_written(model_builder *b, const source_builder *s, const section *own)
{
    key_values lines = {0};
    for (const setting *at = own->settings; lines.count < own->count; at++)
        *ARENA_PUSH(b->a, lines.items, lines.count) =
            (key_value){arena_printf(b->a, "%s%s", at->key, builder_column_name(b, s, at->subject)),
                        at->written};
    return lines;
}

static names order_types(arena *a, const source *s)
{
    names types = {0};
    for (size_t i = 0; i < s->order_columns.count; i++)
        names_add(a, &types, value_type_name(model_type(s, s->order_columns.items[i])));
    return types;
}

/* The tables of a source's targets are made for one type of order, or for none. */
static void check_order_by(config *c, const source *then, const source *now, const section *dated)
{
    const names types = order_types(c->a, now);
    const setting *where = config_find(dated, "order_by");
    if (!where || names_equal(order_types(c->a, then), types))
        return;
    config_fail(c, where->line, "a dated \"order_by\" must have the type of that in [source %s]",
                now->name);
    if (now->order_by)
        config_hint(c, "Name a column of type %s.",
                    names_join(c->a, types, ", and then one of type "));
    else
        config_hint(c, "That section has none. A source has \"order_by\" at all dates or at none.");
}

source builder_variant(model_builder *b, const source_builder *built, const section *dated)
{
    const source *undated = built->undated;
    source variant = *built->source;
    check_order_by(b->config, &variant, undated, dated);
    typed_column *types = ARENA_NEW(b->a, typed_column, undated->type_count);
    for (size_t i = 0; i < undated->type_count; i++) {
        const size_t index = model_type_index(&variant, undated->types[i].column);
        if (index == NOT_FOUND)
            config_fail(b->config, dated->line, "%s takes away the type of \"%s\"", dated->title,
                        undated->types[i].column);
        else
            types[i] = variant.types[index];
    }
    variant.types = types;
    variant.type_count = undated->type_count;
    variant.keys = undated->keys;
    variant.feeds = undated->feeds;
    variant.until = dated->until;
    variant.written = builder_written(b, built, dated);
    return variant;
}
