/* Any text gives either a usage error or a model whose keys and names are sound. So that random
 * bytes get past the syntax, they are put into a sound config, at a place that the first one picks.
 */
#include <stdlib.h>

#include "common/model/identifier.h"
#include "common/model/layout.h"
#include "common/model/model_load.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const char *const FRAME[] = {
    "",
    "[warehouse]\n",
    "[source s]\nfiles = s\nextract = full\n",
    "type.t = date ",
    "\noptional = o",
    "\n[source q]\nquery = q\nextract = delta\nafter = s",
    "\n[hub a]\nfrom.s = a",
    "\n[hub b]\nfrom.s = b",
    "\n[link l]\nsource = s",
    "\nhubs = a, b",
    "\nrole.c = a: c",
    "\n[link m]\nsource = q\nrole.d = a: d\nrole.e = b: e",
    "\n[satellite x]\nparent = l",
    "\n[dimension d]\nsource = s\nkey = t",
    "\n[fact f]\nsource = q\nkey = n",
    "\nlookup.d = k",
    "\n[pit p]\nparent = l\nsatellites = x",
    "\n[bridge r]\npath = c, l, b",
};

static const char *framed(arena *a, const uint8_t *data, size_t size, size_t *length)
{
    buffer text = {0};
    for (size_t i = 0; i < COUNT_OF(FRAME); i++) {
        buffer_add_text(&text, FRAME[i]);
        if (size > 0 && data[0] % COUNT_OF(FRAME) == i)
            buffer_add(&text, data + 1, size - 1);
    }
    *length = text.length;
    return buffer_finish(&text, a);
}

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
        require(strlen(stage.items[i]) <= IDENTIFIER_MAX_BYTES &&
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
    span text = {0};
    text.data = framed(a, data, size, &text.length);
    const model *m = model_parse(a, "dvload.ini", text, &err);
    require(m || size > 1);
    require(m ? err.code == DV_OK : err.code == DV_USAGE);
    for (size_t i = 0; m && i < m->source_count; i++) {
        const source *s = &m->sources[i];
        check_source(a, m, s);
        for (size_t j = 0; j < s->dated_count; j++) {
            check_source(a, m, &s->dated[j]);
            require(model_source_at(m, s->name, s->dated[j].until) == &s->dated[j]);
            for (size_t k = 0; k < s->type_count; k++)
                require(s->dated[j].types[k].format.type == s->types[k].format.type);
        }
    }
    arena_free(a);
    return 0;
}
