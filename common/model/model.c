#include "common/model/model.h"

const source *model_source(const model *m, const char *name)
{
    for (size_t i = 0; i < m->source_count; i++)
        if (text_equal(m->sources[i].name, name))
            return &m->sources[i];
    return NULL;
}

const source *model_source_at(const model *m, const char *name, instant extract_dts)
{
    const source *s = model_source(m, name);
    for (size_t i = 0; s && i < s->dated_count; i++)
        if (extract_dts <= s->dated[i].until)
            return &s->dated[i];
    return s;
}

const target *model_target(const model *m, const char *table)
{
    for (size_t i = 0; i < m->target_count; i++)
        if (text_equal(m->targets[i].table, table))
            return &m->targets[i];
    return NULL;
}

size_t model_type_index(const source *s, const char *column)
{
    for (size_t i = 0; i < s->type_count; i++)
        if (text_equal(s->types[i].column, column))
            return i;
    return NOT_FOUND;
}

value_type model_type(const source *s, const char *column)
{
    const size_t index = model_type_index(s, column);
    return index == NOT_FOUND ? TYPE_TEXT : s->types[index].format.type;
}

names model_schemas(arena *a, const model *m)
{
    names schemas = {0};
    names_add(a, &schemas, m->ledger_schema);
    names_add_new(a, &schemas, m->stage_schema);
    names_add_new(a, &schemas, arena_printf(a, "%svault", m->schema_prefix));
    names_add_new(a, &schemas, arena_printf(a, "%smart", m->schema_prefix));
    for (size_t i = 0; i < m->target_count; i++)
        names_add_new(a, &schemas, m->targets[i].configured_schema);
    return schemas;
}

const char *model_schema_key(const model *m, const target *t)
{
    return t->configured_schema + strlen(m->schema_prefix);
}

void model_locate_target(const model *m, const char *table, const char *schema)
{
    const target *t = model_target(m, table);
    if (t)
        m->targets[t - m->targets].schema = schema;
}

bool model_exceeds(threshold limit, int64_t count, int64_t total)
{
    if (limit.percent)
        return (double)count * 100 > limit.amount * (double)total;
    return (double)count > limit.amount;
}

const char *model_constant(const source *s, const char *column)
{
    for (size_t i = 0; i < s->constant_count; i++)
        if (text_equal(s->constants[i].column, column))
            return s->constants[i].value;
    return NULL;
}
