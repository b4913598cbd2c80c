#include "common/model/model_load.h"

#include <errno.h>
#include <libgen.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/param.h>

#include "common/config/config_files.h"
#include "common/model/builder.h"
#include "common/model/identifier.h"

enum { DEFAULT_MAX_JOBS = 16, MAX_JOBS = 64 };

static const struct {
    const char *prefix;
    void (*read)(model_builder *b, target_builder *t);
} KINDS[] = {
    [TARGET_HUB] = {"hub", builder_read_hub},
    [TARGET_LINK] = {"link", builder_read_link},
    [TARGET_SATELLITE] = {"sat", builder_read_satellite},
    [TARGET_DIMENSION] = {"dim", builder_read_dimension},
    [TARGET_FACT] = {"fact", builder_read_fact},
    [TARGET_PIT] = {"pit", builder_read_pit},
    [TARGET_BRIDGE] = {"bridge", builder_read_bridge},
};

static size_t default_jobs(void)
{
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return DEFAULT_MAX_JOBS; /* more CPUs than the set holds */
    return MIN((size_t)CPU_COUNT(&allowed), (size_t)DEFAULT_MAX_JOBS);
}

static void read_schemas(config *c, const setting *where, model *m)
{
    const char *prefix = where ? config_text(c, where) : "";
    m->stage_schema = arena_printf(c->a, "%sstage", prefix);
    m->schema_prefix = prefix;
    m->ledger_schema = arena_printf(c->a, "%sdvload", prefix);
    if (where && strlen(prefix) > CONFIG_NAME_BYTES)
        config_fail(c, where->line, "\"schema_prefix\" is too long: the limit is %d bytes",
                    CONFIG_NAME_BYTES);
    if (where && strncmp(prefix, "pg_", 3) == 0)
        config_fail(c, where->line, "\"schema_prefix\" cannot start with pg_, as PostgreSQL's do");
}

static void read_warehouse(config *c, model *m)
{
    static const char *const DISTRIBUTIONS[] = {"no", "citus", NULL};
    const section none = {0};
    const section *s = &none;
    for (size_t i = 0; i < c->count; i++)
        if (c->sections[i].kind == SECTION_WAREHOUSE)
            s = &c->sections[i];
    m->url = config_text(c, config_find(s, "url"));
    const char *archive = config_text(c, config_find(s, "archive"));
    if (!archive)
        archive = "archive";
    m->archive = *archive == '/' ? archive : arena_printf(c->a, "%s/%s", m->directory, archive);
    m->compress_archive = config_boolean(c, config_find(s, "compress_archive"), true);
    m->keep_archive_seconds = config_retention(c, config_find(s, "keep_archive"), 0);
    m->keep_batches = config_number(c, config_find(s, "keep_batches"), 0, INT32_MAX, 3);
    m->jobs = config_number(c, config_find(s, "jobs"), 1, MAX_JOBS, default_jobs());
    m->memory = config_bytes(c, config_find(s, "memory"), (size_t)1 << 30);
    m->hash.algorithm =
        (hash_algorithm)config_choice(c, config_find(s, "hash"), HASH_ALGORITHM_NAMES, 0);
    m->hash.rules = (hash_rules)config_choice(c, config_find(s, "hash_rules"), HASH_RULES_NAMES, 0);
    m->distributed = config_choice(c, config_find(s, "distributed"), DISTRIBUTIONS, 0) == 1;
    read_schemas(c, config_find(s, "schema_prefix"), m);
}

static int by_name(const void *x, const void *y)
{
    return strcmp(((const source_builder *)x)->section->name,
                  ((const source_builder *)y)->section->name);
}

static void list_sources(model_builder *b)
{
    size_t count = 0;
    b->sources = ARENA_NEW(b->a, source_builder, b->config->count);
    for (size_t i = 0; i < b->config->count; i++)
        if (b->config->sections[i].kind == SECTION_SOURCE && !b->config->sections[i].dated)
            b->sources[count++].section = &b->config->sections[i];
    qsort(b->sources, count, sizeof *b->sources, by_name);
    source *sources = ARENA_NEW(b->a, source, count);
    for (size_t i = 0; i < count; i++) {
        sources[i].name = b->sources[i].section->name;
        b->sources[i].source = &sources[i];
    }
    b->model->sources = sources;
    b->model->source_count = count;
}

static const char *read_target_schema(config *c, const model *m, const section *s,
                                      const char *usual)
{
    const setting *where = config_find(s, "schema");
    const char *name = where ? config_name(c, where) : NULL;
    const char *schema = arena_printf(c->a, "%s%s", m->schema_prefix, name ? name : usual);
    if (!name)
        return schema;
    if (strlen(schema) > IDENTIFIER_MAX_BYTES)
        config_fail(c, where->line, "\"schema\" is too long: with its prefix the limit is %d bytes",
                    IDENTIFIER_MAX_BYTES);
    if (strncmp(schema, "pg_", 3) == 0 || text_equal(schema, "information_schema"))
        config_fail(c, where->line, "schema \"%s\" has a name that PostgreSQL keeps for itself",
                    schema);
    if (text_equal(schema, m->stage_schema) || text_equal(schema, m->ledger_schema))
        config_fail(c, where->line, "schema \"%s\" is for dvload's own tables", schema);
    return schema;
}

static void list_targets(model_builder *b)
{
    model *m = b->model;
    target *targets = ARENA_NEW(b->a, target, b->config->count);
    b->targets = ARENA_NEW(b->a, target_builder, b->config->count);
    m->targets = targets;
    m->target_count = 0;
    for (target_kind kind = TARGET_HUB; kind < COUNT_OF(KINDS); kind++) {
        const bool mart = kind == TARGET_DIMENSION || kind == TARGET_FACT;
        for (size_t i = 0; i < b->config->count; i++) {
            const section *s = &b->config->sections[i];
            if (s->kind != (section_kind)kind)
                continue;
            target *t = &targets[m->target_count];
            const char *schema = read_target_schema(b->config, m, s, mart ? "mart" : "vault");
            *t = (target){.kind = kind,
                          .name = s->name,
                          .configured_schema = schema,
                          .schema = schema,
                          .auxiliary_schema = m->ledger_schema,
                          .table = arena_printf(b->a, "%s_%s", KINDS[kind].prefix, s->name),
                          .hash_key = identifier_hash_key(b->a, s->name)};
            b->targets[m->target_count++] = (target_builder){.target = t, .section = s};
        }
    }
}

/* Lays the feeds out by source, and points the targets at them. */
static void join_feeds(model_builder *b)
{
    const model *m = b->model;
    size_t *counts = ARENA_NEW(b->a, size_t, m->source_count);
    for (size_t i = 0; i < m->target_count; i++)
        for (size_t j = 0; j < b->targets[i].feed_count; j++)
            counts[b->targets[i].feeds[j].from - b->sources]++;
    feed **next = ARENA_NEW(b->a, feed *, m->source_count);
    for (size_t i = 0; i < m->source_count; i++) {
        b->sources[i].source->feeds = next[i] = ARENA_NEW(b->a, feed, counts[i]);
        b->sources[i].source->feed_count = counts[i];
    }
    for (size_t i = 0; i < m->target_count; i++) {
        const target_builder *t = &b->targets[i];
        const feed **feeds = ARENA_NEW(b->a, const feed *, t->feed_count);
        for (size_t j = 0; j < t->feed_count; j++) {
            const feed_builder *f = &t->feeds[j];
            feed *placed = next[f->from - b->sources]++;
            *placed =
                (feed){t->target, f->from->source, f->key, f->refs, f->ref_count, f->driving_key};
            feeds[j] = placed;
        }
        t->target->feeds = feeds;
        t->target->feed_count = t->feed_count;
    }
}

/* The columns that dvload puts beside those of the source, in its stage and in its targets. */
static names own_names(arena *a, const source *s)
{
    names own = {0};
    for (size_t i = 0; i < s->key_count; i++)
        names_add(a, &own, s->keys[i].name);
    for (size_t i = 0; i < s->constant_count; i++)
        names_add(a, &own, s->constants[i].column);
    for (size_t i = 0; i < s->feed_count; i++) {
        const target *t = s->feeds[i].target;
        names_add_new(a, &own, t->hash_key);
        for (size_t j = 0; j < t->payload_count; j++)
            names_add_new(a, &own, t->payloads[j].name);
        if (t->kind == TARGET_DIMENSION)
            names_add_new(a, &own, arena_printf(a, "%s_sk", t->name));
        for (size_t j = 0; j < t->lookup_count; j++)
            names_add_new(a, &own, arena_printf(a, "%s_sk", t->lookups[j].name));
    }
    return own;
}

/* `earlier` is NULL in the first round. In the second it holds the first round's sources, whose
 * keys and payloads show which column names dvload needs for itself. */
static bool read_sections(model_builder *b, const source *earlier)
{
    list_targets(b);
    for (size_t i = 0; i < b->model->source_count && config_ok(b->config); i++) {
        if (earlier)
            b->sources[i].own_names = own_names(b->a, &earlier[i]);
        builder_read_source(b, &b->sources[i]);
        builder_read_personal(b, &b->sources[i]);
    }
    for (size_t i = 0; i < b->model->target_count && config_ok(b->config); i++)
        KINDS[b->targets[i].target->kind].read(b, &b->targets[i]);
    if (!config_ok(b->config))
        return false;
    builder_type_lookups(b);
    for (size_t i = 0; i < b->model->source_count; i++)
        builder_type_delete_when(b, &b->sources[i]);
    builder_check_vault(b);
    join_feeds(b);
    builder_rank_sources(b);
    return config_ok(b->config);
}

/* Maps a header that equals one of dvload's names to its _src column, unless an alias has it. */
static void alias_reserved_header(arena *a, source_builder *s, const char *header)
{
    file_format *format = &s->source->format;
    const char *column = identifier_set_apart(a, header);
    column_alias *alias = NULL;
    for (size_t i = 0; i < format->alias_count; i++) {
        if (names_have(s->aliases[i].headers, header))
            return;
        if (strcmp(s->aliases[i].column, column) == 0)
            alias = &s->aliases[i];
    }
    if (!alias)
        alias = ARENA_PUSH(a, s->aliases, format->alias_count);
    alias->column = column;
    names_add(a, &alias->headers, header);
    format->aliases = s->aliases;
}

static void finish_source(model_builder *b, source_builder *s)
{
    source *out = s->source;
    out->own_names = s->own_names;
    for (size_t i = 0; i < s->own_names.count; i++)
        alias_reserved_header(b->a, s, s->own_names.items[i]);
    names keys = {0};
    for (size_t i = 0; i < out->key_count; i++)
        keys = names_union(b->a, keys, builder_key_columns(b->a, &out->keys[i]));
    out->named_columns = names_union(b->a, keys, out->named_columns);
    out->excluded_columns = names_without(b->a, out->excluded_columns, out->named_columns);
    out->signature = builder_signature(b->a, b->model, out);
}

/* Reads the whole config again, with `merged` in the place of one source's section. So a dated
 * source is checked, and signed, exactly as a plain one with its settings would be. */
static bool read_variant(model_builder *b, size_t index, const section *merged,
                         const section *dated, source *out)
{
    model scratch = *b->model;
    model_builder again = *b;
    again.model = &scratch;
    list_sources(&again);
    source_builder *s = &again.sources[index];
    builder_use_overlay(b, s, merged, &b->model->sources[index]);
    if (!read_sections(&again, b->model->sources))
        return error_detail(b->config->err,
                            "This is about %s at %s. A key that it does not set comes from "
                            "later sections; \"key =\" without a value unsets it.",
                            dated->title, config_place(b->config, dated->line));
    finish_source(&again, s);
    *out = builder_variant(b, s, dated);
    return config_ok(b->config);
}

static bool read_dated(model_builder *b, size_t index)
{
    const source_builder *s = &b->sources[index];
    const dated_sections list = builder_dated_sections(b, s);
    source *variants = ARENA_NEW(b->a, source, list.count);
    section merged = *s->section;
    for (size_t i = list.count; i-- > 0;) {
        merged = builder_overlay(b, s, &merged, &list.items[i]);
        if (!config_ok(b->config) || !read_variant(b, index, &merged, &list.items[i], &variants[i]))
            return false;
    }
    s->source->written = builder_written(b, s, s->section);
    s->source->dated = variants;
    s->source->dated_count = list.count;
    return true;
}

static bool cannot_read(dv_error *err, const char *path)
{
    const bool absent = errno == ENOENT;
    error_system(err, "could not read config file \"%s\"", path);
    err->code = DV_USAGE;
    if (absent)
        error_hint(err, "Name it with -c, or draft one with \"dvload init FILE...\".");
    return false;
}

const model *model_parse(arena *a, const char *path, span text, dv_error *err)
{
    char directory[PATH_MAX];
    if (!realpath(dirname(arena_copy(a, path)), directory)) {
        cannot_read(err, path);
        return NULL;
    }
    model *m = ARENA_NEW(a, model, 1);
    *m = (model){.arena = a, .path = arena_copy(a, path), .directory = arena_copy(a, directory)};
    config c = {.a = a, .path = path, .err = err};
    if (!config_read(&c, text))
        return NULL;
    read_warehouse(&c, m);
    /* Which columns get _src depends on the keys and payloads, so those are found first. */
    model_builder b = {.a = a, .config = &c, .model = m};
    list_sources(&b);
    builder_check_dated_names(&b);
    if (!read_sections(&b, NULL))
        return NULL;
    const source *first_round = m->sources;
    list_sources(&b);
    if (!read_sections(&b, first_round) || !builder_read_old_names(&b))
        return NULL;
    for (size_t i = 0; i < m->source_count; i++)
        finish_source(&b, &b.sources[i]);
    for (size_t i = 0; i < m->source_count; i++)
        if (!read_dated(&b, i))
            return NULL;
    for (size_t i = 0; i < m->target_count; i++)
        b.targets[i].target->key_definition = builder_key_definition(a, m, &m->targets[i]);
    return m;
}

const model *model_load(arena *a, const char *path, dv_error *err)
{
    span text;
    if (!config_files_read(a, path, &text)) {
        cannot_read(err, path);
        return NULL;
    }
    if (text.length > CONFIG_MAX_BYTES) {
        error_set(err, DV_USAGE, "config file \"%s\" is larger than 4 MiB", path);
        return NULL;
    }
    return model_parse(a, path, text, err);
}
