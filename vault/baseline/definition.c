#include "vault/baseline/definition.h"

#include "vault/ddl/key_definition.h"
#include "vault/ddl/schema_widening.h"
#include "vault/target/target_ops.h"

/* An integer is hashed like the decimal of its value. */
static const char *hashed_type(const source *s, const char *column)
{
    const value_type type = model_type(s, column);
    return value_type_name(type == TYPE_INTEGER ? TYPE_DECIMAL : type);
}

static void describe_slots(buffer *out, const source *s, names slots)
{
    buffer_add_text(out, "\n");
    for (size_t i = 0; i < slots.count; i++)
        if (slots.items[i])
            buffer_printf(out, "%zu %s %s,", i, slots.items[i], hashed_type(s, slots.items[i]));
}

void definition_describe(arena *a, const target *t, const batch_layouts *layouts,
                         baseline_table *out)
{
    out->definition = names_union(a, t->key_definition, (names){0});
    for (size_t i = 0; target_ops_of(t)->has_type1 && i < layouts->columns.count; i++) {
        const char *column = layouts->columns.items[i];
        const bool is_type1 = names_have(t->payloads[PAYLOAD_OVERWRITTEN].columns, column);
        names_add(a, &out->definition,
                  arena_printf(a, "column %s = type%d", column, is_type1 ? 1 : 2));
    }
    buffer hashed = {0};
    buffer_add_text(&hashed, "slots");
    for (size_t i = 0; i < layouts->count; i++)
        for (size_t p = 0; p < t->payload_count; p++)
            describe_slots(&hashed, t->feeds[0]->source, layouts->items[i].slots[p]);
    out->hashed_as = text_digest(a, buffer_finish(&hashed, a));
}

/* "key from sale = day date, no integer" gives "day, no". */
static const char *without_types(arena *a, const char *entry)
{
    buffer out = {0};
    const char *at = strstr(entry, " = ") + strlen(" = ");
    while (*at) {
        const size_t length = 1 + strcspn(at + 1, " ,)");
        bool is_type = false;
        for (value_type type = TYPE_INTEGER; *at == ' ' && type <= TYPE_BOOLEAN; type++)
            is_type |= text_equal(arena_copy_bytes(a, at + 1, length - 1), value_type_name(type));
        if (!is_type)
            buffer_add(&out, at, length);
        at += length;
    }
    return buffer_finish(&out, a);
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static bool is_hash_setting(const char *entry)
{
    return starts_with(entry, "hash = ") || starts_with(entry, "hash_rules = ");
}

bool definition_allows(arena *a, const baseline_table *saved, const char *entry)
{
    const char *was = key_definition_find(saved->definition, entry);
    return !was || saved->rows == 0 || is_hash_setting(entry) ||
           schema_widening_of_entry(was, entry) ||
           text_equal(without_types(a, was), without_types(a, entry));
}

bool definition_advise(const char *imports, const char *advice, dv_error *err)
{
    advice = advice ? advice : "";
    if (imports)
        return error_hint(err,
                          "Put the config back: no replay can change that in imported history. To "
                          "have the new setting, then give \"dvload import --undo %s\", change the "
                          "config, and import again.%s",
                          imports, advice);
    return error_hint(err,
                      "Put the config back: no replay can change that in pruned or imported "
                      "history. A target under a new name can have the new setting. It gets the "
                      "batches that are not pruned, and can be imported.%s",
                      advice);
}

static bool refuse(const target *t, const char *was, const char *is, dv_error *err)
{
    error_set(err, DV_USAGE,
              "the config does not fit the baseline: %s was saved with \"%s\", and the config now "
              "gives \"%s\"",
              t->table, was, is);
    error_detail(err, "The archive has no files for those rows. Nothing was changed.");
    return definition_advise(NULL, NULL, err);
}

bool definition_compare(arena *a, const target *t, const batch_layouts *layouts,
                        const baseline_table *saved, definition_change *out, dv_error *err)
{
    baseline_table today = {0};
    definition_describe(a, t, layouts, &today);
    *out = (definition_change){.rehashes = !text_equal(saved->hashed_as, today.hashed_as)};
    for (size_t i = 0; i < today.definition.count; i++) {
        const char *is = today.definition.items[i];
        const char *was = key_definition_find(saved->definition, is);
        if (!was || text_equal(was, is) || schema_widening_of_entry(was, is))
            continue;
        if (!definition_allows(a, saved, is))
            return refuse(t, was, is, err);
        const bool is_order = starts_with(is, "order_by = ");
        out->retypes_key |= !is_hash_setting(is) && !is_order;
        out->rehashes = true;
    }
    return true;
}
