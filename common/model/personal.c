/* personal.<name> on a source: the columns that are about the key of that hub or dimension. Only
 * erasure reads it, so it is in no signature, and a file need not have the columns. */
#include "common/model/builder.h"

static names key_names(const model_builder *b)
{
    names list = {0};
    for (size_t i = 0; i < b->model->target_count; i++) {
        const target *t = b->targets[i].target;
        if (t->kind == TARGET_HUB || t->kind == TARGET_DIMENSION)
            names_add_new(b->a, &list, t->name);
    }
    return list;
}

void builder_read_personal(model_builder *b, source_builder *s)
{
    personal_columns *lists = NULL;
    for (size_t i = 0; i < s->section->count; i++) {
        const setting *where = &s->section->settings[i];
        if (!text_equal(where->key, "personal."))
            continue;
        if (!names_have(key_names(b), where->subject))
            config_unknown(b->config, where->line, "hub or dimension", where->subject,
                           key_names(b));
        const names columns = text_equal(where->value, "none")
                                  ? (names){0}
                                  : builder_column_names(b, s, where, where->value);
        for (size_t c = 0; c < columns.count; c++)
            builder_check_column(b, s, where->line, columns.items[c]);
        *ARENA_PUSH(b->a, lists, s->source->personal_count) =
            (personal_columns){where->subject, columns};
    }
    s->source->personal = lists;
}
