#include "stage/rules/rule_plan.h"

#include "common/model/identifier.h"
#include "stage/inbox/pattern.h"

static const rule_input BATCH_VALUES[] = {
    {.name = "extract_dts", .type = TYPE_TIMESTAMP, .origin = INPUT_EXTRACT_DTS},
    {.name = "file_name", .type = TYPE_TEXT, .origin = INPUT_FILE_NAME},
    {.name = "file_part", .type = TYPE_TEXT, .origin = INPUT_FILE_PART},
};

typedef struct {
    arena *a;
    const source *source;
    const layout *layout;
    rule_plan *plan;
    size_t *step_of; /* by rule; NOT_FOUND until it has its step */
    bool *is_open;   /* by rule: its inputs are being planned */
} rule_planner;

static size_t find_derive(const source *s, const char *column)
{
    for (size_t i = 0; i < s->rule_count; i++)
        if (text_equal(s->rules[i].column, column))
            return i;
    return NOT_FOUND;
}

static bool is_delivered(const rule_planner *p, const char *name)
{
    if (p->layout)
        return names_have(p->layout->header, name);
    return text_equal(identifier_column(p->a, (span){name, strlen(name)}), name);
}

static size_t plan_rule(rule_planner *p, size_t rule);

static rule_input derived_input(rule_planner *p, const char *name, size_t rule)
{
    return (rule_input){name, model_type(p->source, name), INPUT_DERIVED, plan_rule(p, rule)};
}

/* False if the name stands for nothing, as a keyword does. */
static bool find_input(rule_planner *p, const char *name, rule_input *out)
{
    const source *s = p->source;
    const size_t derive = find_derive(s, name);
    if (derive != NOT_FOUND && !p->is_open[derive]) {
        *out = derived_input(p, name, derive);
        return true;
    }
    /* The type of a derived column is that of the result, and the file's own value is text. */
    const value_type type = derive == NOT_FOUND ? model_type(s, name) : TYPE_TEXT;
    if (is_delivered(p, name)) {
        *out = (rule_input){name, type, INPUT_COLUMN,
                            p->layout ? names_find(p->layout->columns, name) : 0};
        return true;
    }
    for (size_t i = 0; i < COUNT_OF(BATCH_VALUES); i++)
        if (text_equal(name, BATCH_VALUES[i].name)) {
            *out = BATCH_VALUES[i];
            return true;
        }
    *out = (rule_input){name, type, INPUT_ABSENT, 0};
    return names_have(s->optional, name) || (p->layout && names_have(p->layout->absent, name));
}

static size_t share_input(const rule_planner *p, rule_input input)
{
    rule_plan *plan = p->plan;
    for (size_t i = 0; i < plan->input_count; i++)
        if (plan->inputs[i].origin == input.origin && text_equal(plan->inputs[i].name, input.name))
            return i;
    *ARENA_PUSH(p->a, plan->inputs, plan->input_count) = input;
    return plan->input_count - 1;
}

static size_t plan_rule(rule_planner *p, size_t rule)
{
    if (p->step_of[rule] != NOT_FOUND)
        return p->step_of[rule];
    rule_step step = {.rule = &p->source->rules[rule]};
    p->is_open[rule] = true;
    for (size_t i = 0; i < step.rule->names.count; i++) {
        rule_input input;
        if (find_input(p, step.rule->names.items[i], &input))
            *ARENA_PUSH(p->a, step.inputs, step.input_count) = share_input(p, input);
    }
    p->is_open[rule] = false;
    if (step.rule->column) {
        const size_t typed = model_type_index(p->source, step.rule->column);
        step.column = p->layout ? names_find(p->layout->columns, step.rule->column) : 0;
        if (typed != NOT_FOUND)
            step.format = p->source->types[typed].format;
    }
    p->plan->steps[p->plan->step_count] = step;
    p->step_of[rule] = p->plan->step_count++;
    return p->step_of[rule];
}

rule_plan *rule_plan_make(arena *a, const source *s, const layout *l)
{
    rule_planner p = {.a = a,
                      .source = s,
                      .layout = l,
                      .plan = ARENA_NEW(a, rule_plan, 1),
                      .step_of = ARENA_NEW(a, size_t, s->rule_count),
                      .is_open = ARENA_NEW(a, bool, s->rule_count)};
    p.plan->steps = ARENA_NEW(a, rule_step, s->rule_count);
    for (size_t i = 0; i < s->rule_count; i++)
        p.step_of[i] = NOT_FOUND;
    for (size_t i = 0; i < s->rule_count; i++)
        plan_rule(&p, i);
    return p.plan;
}

static const char *part_of(arena *a, const source *s, const char *name)
{
    const pattern *p =
        s->files ? pattern_compile_with_parts(a, s->files, s->parts, &(dv_error){0}) : NULL;
    pattern_values values;
    if (!p || !p->has_part || !pattern_match_file(p, name, &values))
        return NULL;
    return s->parts.count > 0 ? s->parts.items[values.part - 1] : text_number(a, values.part);
}

bool rule_plan_check_parts(arena *a, const rule_plan *plan, const stage_request *request,
                           dv_error *err)
{
    const source *s = request->source;
    bool reads_part = false;
    for (size_t i = 0; i < plan->input_count; i++)
        reads_part |= plan->inputs[i].origin == INPUT_FILE_PART;
    if (!reads_part || (request->file_count == 1 && !pattern_has_part(a, s->files)))
        return true;
    for (const batch_file *f = request->files; f < request->files + request->file_count; f++) {
        if (part_of(a, s, f->name))
            continue;
        error_set(err, DV_BAD_INPUT,
                  "a rule reads file_part, and \"files\" finds no {part} in \"%s\"", f->name);
        return error_hint(
            err,
            "If the names have changed, give their old pattern as \"files\" under [source %s until %s].",
            s->name, clock_brief(a, request->extract_dts));
    }
    return true;
}

const char *rule_plan_batch_value(arena *a, const stage_request *request, size_t part,
                                  input_origin origin)
{
    const char *name = request->files[part].name;
    if (origin == INPUT_EXTRACT_DTS)
        return clock_iso(a, request->extract_dts);
    if (origin == INPUT_FILE_PART)
        return part_of(a, request->source, name);
    return origin == INPUT_FILE_NAME ? name : NULL;
}

const char *rule_plan_batch_values(arena *a, const rule_plan *plan, const stage_request *request,
                                   size_t part)
{
    names values = {0};
    for (size_t i = 0; i < plan->input_count; i++) {
        const char *value = rule_plan_batch_value(a, request, part, plan->inputs[i].origin);
        if (value)
            names_add(a, &values, value);
    }
    return names_join(a, values, "\n");
}

sql *rule_plan_bind(arena *a, const rule_plan *plan, const rule_step *step)
{
    names inputs = {0};
    names types = {0};
    for (size_t i = 0; i < step->input_count; i++) {
        const rule_input *input = &plan->inputs[step->inputs[i]];
        names_add(a, &inputs, input->name);
        names_add(a, &types, input->type == TYPE_TEXT ? "text" : value_sql_type(input->type));
    }
    sql *q = sql_new(a, NULL);
    sql_bind_list(q, "inputs", inputs, types);
    /* The line end closes a comment. */
    sql_bind_sql(q, "expression", arena_printf(a, "(%s\n)", step->rule->expression));
    return q;
}
