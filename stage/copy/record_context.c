#include "stage/copy/record_context.h"

#include "stage/cdc/change_detect.h"

fingerprint record_context_columns(const file_columns *c)
{
    arena *a = arena_new();
    const char *text = arena_printf(a, "%s\n%s", c->signature, names_join(a, c->header, ","));
    const fingerprint fp = fingerprint_of((span){text, strlen(text)});
    arena_free(a);
    return fp;
}

fingerprint record_context_batch(const rule_plan *rules, const stage_request *r, size_t part)
{
    if (!rules)
        return (fingerprint){0};
    arena *a = arena_new();
    const char *values = rule_plan_batch_values(a, rules, r, part);
    const fingerprint fp = fingerprint_of((span){values, strlen(values)});
    arena_free(a);
    return fp;
}

fingerprint_file_shape record_context_shape(const stage_request *r, const layout *l,
                                            fingerprint columns)
{
    const hash_settings settings = r->model->hash;
    buffer text = {0};
    buffer_add(&text, &columns, sizeof columns);
    buffer_printf(&text, "%s %d %d", r->source->signature, (int)settings.algorithm,
                  (int)settings.rules);
    for (size_t p = 0; p < l->payload_count; p++) {
        const names slots = l->payloads[p].slots;
        buffer_printf(&text, "\n%s", l->payloads[p].payload->name);
        for (size_t i = 0; i < slots.count; i++)
            buffer_printf(&text, ",%s", slots.items[i] ? slots.items[i] : "");
    }
    const fingerprint signature = fingerprint_of(buffer_span(&text));
    buffer_free(&text);
    return (fingerprint_file_shape){signature,
                                    change_detect_entry_bytes(r->source, hash_size(settings))};
}
