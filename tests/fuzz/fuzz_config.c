/* Any text gives either a usage error or a model whose keys and names are sound. */
#include <stdlib.h>

#include "common/layout.h"
#include "common/naming.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool holds)
{
    if (!holds)
        abort();
}

static void check_source(arena *a, const model *m, const source *s)
{
    names stage = layout_required(a, s, (names){0}, (names){0});
    const layout *l = layout_build(a, m, s, stage, (column_orders){0});
    stage = names_union(a, stage, l->absent);
    for (size_t i = 0; i < s->key_count; i++)
        names_add(a, &stage, s->keys[i].name);
    for (size_t i = 0; i < l->payload_count; i++)
        names_add(a, &stage, l->payloads[i].payload->name);
    for (size_t i = 0; i < stage.count; i++)
        require(strlen(stage.items[i]) <= NAMING_MAX_BYTES &&
                names_find(stage, stage.items[i]) == i);
    for (const feed *f = s->feeds; f < s->feeds + s->feed_count; f++) {
        require(f->key < s->key_count && s->keys[f->key].part_count > 0);
        for (size_t i = 0; i < f->ref_count; i++)
            require(f->refs[i] < s->key_count);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    arena *a = arena_new();
    dv_error err = {0};
    const model *m = model_parse(a, "dvload.ini", (span){(const char *)data, size}, &err);
    require(m ? err.code == DV_OK : err.code == DV_USAGE);
    for (size_t i = 0; m && i < m->source_count; i++)
        check_source(a, m, &m->sources[i]);
    arena_free(a);
    return 0;
}
