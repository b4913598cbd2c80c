#include "stage/copy/row_plan.h"

static void list_column(arena *a, column_list *list, names header, const char *name)
{
    *ARENA_PUSH(a, list->columns, list->count) = name ? names_find(header, name) : NOT_FOUND;
}

static bool dates_versions(const source *s)
{
    const value_type type = s->order_by ? model_type(s, s->order_by) : TYPE_TEXT;
    for (size_t i = 0; i < s->feed_count; i++)
        if (s->feeds[i].target->kind == TARGET_DIMENSION)
            return type == TYPE_DATE || type == TYPE_TIMESTAMP;
    return false;
}

static typed_plan plan_type(const typed_column *type, size_t column, const rule_plan *rules)
{
    typed_plan t = {.name = type->column, .format = &type->format, .column = column};
    for (size_t i = 0; rules && i < rules->step_count; i++)
        if (text_equal(rules->steps[i].rule->column, type->column)) {
            t.format = &rules->steps[i].format;
            t.is_derived = true;
        }
    for (size_t i = 0; rules && !t.is_derived && i < rules->input_count; i++)
        t.feeds_rule |= text_equal(rules->inputs[i].name, type->column);
    return t;
}

static constant_plan *plan_constants(arena *a, const source *s, names columns)
{
    constant_plan *plans = ARENA_NEW(a, constant_plan, s->constant_count);
    for (size_t i = 0; i < s->constant_count; i++) {
        const key_constant *c = &s->constants[i];
        plans[i].column = names_find(columns, c->column);
        plans[i].value = (span){c->value, strlen(c->value)};
        for (size_t k = 0; k < c->beside.count; k++)
            list_column(a, &plans[i].beside, columns, c->beside.items[k]);
    }
    return plans;
}

const row_plan *row_plan_make(arena *a, const stage_request *request, const layout *l,
                              const rule_plan *rules)
{
    const source *s = request->source;
    row_plan *plan = ARENA_NEW(a, row_plan, 1);
    *plan = (row_plan){.request = request,
                       .source = s,
                       .rules = rules,
                       .settings = request->model->hash,
                       .hash_bytes = hash_size(request->model->hash),
                       .depth = request->depth,
                       .with_part = request->file_count > 1,
                       .columns = l->columns,
                       .width = l->columns.count,
                       .delivered = l->header.count,
                       .constants = plan_constants(a, s, l->columns),
                       .list_count = s->key_count + l->payload_count,
                       .dates_versions = dates_versions(s)};
    for (size_t i = 0; i < s->order_columns.count; i++)
        list_column(a, &plan->order_by, l->columns, s->order_columns.items[i]);
    plan->delete_column = s->delete_column ? names_find(l->columns, s->delete_column) : NOT_FOUND;
    plan->lists = ARENA_NEW(a, column_list, plan->list_count);
    for (size_t k = 0; k < s->key_count; k++) {
        plan->lists[k].exact = ARENA_NEW(a, bool, s->keys[k].part_count);
        for (size_t i = 0; i < s->keys[k].part_count; i++) {
            list_column(a, &plan->lists[k], l->columns, s->keys[k].parts[i].column);
            plan->lists[k].exact[i] = s->keys[k].parts[i].exact;
        }
    }
    for (size_t p = 0; p < l->payload_count; p++)
        for (size_t i = 0; i < l->payloads[p].slots.count; i++)
            list_column(a, &plan->lists[s->key_count + p], l->columns,
                        l->payloads[p].slots.items[i]);
    for (size_t i = 0; i < plan->list_count; i++)
        if (plan->lists[i].count > plan->longest_list)
            plan->longest_list = plan->lists[i].count;
    for (size_t i = 0; i < s->type_count; i++) {
        const size_t column = names_find(l->columns, s->types[i].column);
        if (column != NOT_FOUND)
            *ARENA_PUSH(a, plan->typed, plan->typed_count) = plan_type(&s->types[i], column, rules);
    }
    return plan;
}
