/* Each rule is a temporary function. It gets an array for each value that the rule reads, and gives
 * the results as arrays of text, which are then typed and hashed here like a file's own values.
 *
 * The function evaluates all rows in one statement. If that fails, it halves the range until it has
 * the failing row, gives that row's error, and goes on behind it. For seven rows of which the fifth
 * fails:
 *
 *   1-7 fails    1-3 {a,b,c}    4-5 fails    4 {d}    5 error    6-7 {f,g}
 *
 * So a failing row costs a few statements in the server, and no round trip. */
#include "stage/rules/rule_runner.h"

#include <stdlib.h>

#include "stage/copy/copy_binary.h"

static const char CREATE[] =
    "CREATE OR REPLACE FUNCTION pg_temp.{function}(_count integer{,inputs:_# @[]})\n"
    "    RETURNS TABLE (_values text[], _error text) LANGUAGE plpgsql\n"
    "    SET plan_cache_mode = force_generic_plan\n"
    "    SET lc_numeric = 'C' SET lc_monetary = 'C' SET lc_time = 'C' AS {body}";

/* Only faults of the data are caught. A full disk must not decide which rows load. */
static const char BODY[] =
    "#variable_conflict use_column\n"
    "DECLARE\n"
    "    _first integer := 1;\n"
    "    _last integer;\n"
    "    _size integer := _count;\n"
    "    _failed_by integer := 0; -- some row from _first up to this one fails\n"
    "BEGIN\n"
    "    WHILE _first <= _count LOOP\n"
    "        IF _first <= _failed_by THEN _size := greatest((_failed_by - _first + 1) / 2, 1); END IF;\n"
    "        _last := least(_first + _size - 1, _count);\n"
    "        BEGIN\n"
    "            SELECT array_agg({expression}::{result}::text), NULL INTO _values, _error\n"
    "              FROM (SELECT generate_series(_first, _last) AS _row\n"
    "                           {,inputs:unnest(_#[_first:_last]) AS %}) _rows;\n"
    "        EXCEPTION WHEN data_exception OR integrity_constraint_violation OR plpgsql_error\n"
    "                    OR feature_not_supported OR program_limit_exceeded THEN\n"
    "            _failed_by := _last;\n"
    "            CONTINUE WHEN _first < _last;\n"
    "            _values := NULL;\n"
    "            _error := SQLERRM;\n"
    "        END;\n"
    "        RETURN NEXT;\n"
    "        _first := _last + 1;\n"
    "        _size := least(_size * 4, _count);\n"
    "    END LOOP;\n"
    "END";

static const char CALL[] = "SELECT * FROM pg_temp.{function}({count}{,inputs:$#::@[]})";

/* A binary array's dimensions, flag, element type, length and lower bound. */
enum { ARRAY_HEADER_BYTES = 20 };

static const uint32_t TYPE_OIDS[] = {
    [TYPE_TEXT] = 25,   [TYPE_INTEGER] = 20,     [TYPE_DECIMAL] = 1700,
    [TYPE_DATE] = 1082, [TYPE_TIMESTAMP] = 1184, [TYPE_BOOLEAN] = 16};

typedef struct {
    buffer array;
    bool *is_unknown; /* by row */
    bool *is_null;    /* likewise */
    span constant;    /* of an input that is the same in every row */
} input_rows;

typedef struct {
    span value;
    const char *error;
    bool is_unknown; /* it failed, or one of its inputs is unknown */
} rule_result;

struct rule_runner {
    const rule_plan *plan;
    arena *a;
    arena *chunk; /* holds what follows `inputs` */
    bool has_functions;
    input_rows *inputs;
    size_t *row_of; /* by record */
    size_t row_count;
    rule_result **results; /* by step, then by row */
};

static span parse_constant(arena *a, value_type type, const char *text)
{
    if (!text || type == TYPE_TEXT)
        return (span){text, text ? strlen(text) : 0};
    buffer canonical = {0};
    buffer binary = {0};
    value_parse(&(value_format){.type = type}, (span){text, strlen(text)}, &canonical, &binary);
    buffer_free(&canonical);
    const size_t length = binary.length;
    return (span){buffer_finish(&binary, a), length};
}

rule_runner *rule_runner_new(const rule_plan *plan, const stage_request *request, size_t part)
{
    arena *a = arena_new();
    rule_runner *r = ARENA_NEW(a, rule_runner, 1);
    *r = (rule_runner){.plan = plan, .a = a, .inputs = ARENA_NEW(a, input_rows, plan->input_count)};
    for (size_t i = 0; i < plan->input_count; i++)
        r->inputs[i].constant =
            parse_constant(a, plan->inputs[i].type,
                           rule_plan_batch_value(a, request, part, plan->inputs[i].origin));
    return r;
}

void rule_runner_free(rule_runner *r)
{
    if (!r)
        return;
    for (size_t i = 0; i < r->plan->input_count; i++)
        buffer_free(&r->inputs[i].array);
    arena_free(r->chunk);
    arena_free(r->a);
}

void rule_runner_start(rule_runner *r, size_t capacity)
{
    arena_free(r->chunk);
    r->chunk = arena_new();
    r->row_of = ARENA_NEW(r->chunk, size_t, capacity);
    r->row_count = 0;
    r->results = ARENA_NEW(r->chunk, rule_result *, r->plan->step_count);
    for (input_rows *input = r->inputs; input < r->inputs + r->plan->input_count; input++) {
        input->array.length = 0;
        buffer_reserve(&input->array, ARRAY_HEADER_BYTES);
        input->array.length = ARRAY_HEADER_BYTES;
        input->is_unknown = ARENA_NEW(r->chunk, bool, capacity);
        input->is_null = ARENA_NEW(r->chunk, bool, capacity);
    }
}

static void add_element(input_rows *input, size_t row, span value, bool is_unknown)
{
    if (is_unknown || value.length == 0)
        value = (span){0};
    char *end = copy_binary_put_value(
        buffer_reserve(&input->array, sizeof(uint32_t) + value.length), value);
    input->array.length = (size_t)(end - input->array.data);
    input->is_unknown[row] = is_unknown;
    input->is_null[row] = !value.data;
}

void rule_runner_add(rule_runner *r, size_t record_number, const rule_operand *columns)
{
    const size_t row = r->row_of[record_number] = r->row_count++;
    for (size_t i = 0; i < r->plan->input_count; i++) {
        const rule_input *input = &r->plan->inputs[i];
        if (input->origin == INPUT_DERIVED)
            continue;
        if (input->origin != INPUT_COLUMN)
            add_element(&r->inputs[i], row, r->inputs[i].constant, false);
        else if (input->type == TYPE_TEXT)
            add_element(&r->inputs[i], row, columns[input->index].text, false);
        else
            add_element(&r->inputs[i], row, columns[input->index].binary,
                        columns[input->index].is_unfit);
    }
}

static sql *bind_step(const rule_runner *r, size_t step)
{
    sql *q = rule_plan_bind(r->chunk, r->plan, &r->plan->steps[step]);
    sql_bind_name(q, "function", arena_printf(r->chunk, "dvload_rule_%zu", step));
    sql_bind_sql(q, "result", r->plan->steps[step].rule->kind == RULE_DERIVE ? "text" : "boolean");
    sql_bind_number(q, "count", (int64_t)r->row_count);
    return q;
}

static bool create_functions(rule_runner *r, db *conn, dv_error *err)
{
    names statements = {0};
    for (size_t i = 0; i < r->plan->step_count; i++) {
        sql *q = bind_step(r, i);
        const char *body = sql_render(q, BODY, err);
        sql_bind_literal(q, "body", body);
        const char *create = body ? sql_render(q, CREATE, err) : NULL;
        if (!create)
            return false;
        names_add(r->chunk, &statements, create);
    }
    r->has_functions = db_run(conn, names_join(r->chunk, statements, ";\n"), err);
    return r->has_functions;
}

static span finish_array(input_rows *input, value_type type, size_t count)
{
    const size_t header[] = {1, 1, TYPE_OIDS[type], count, 1};
    char *at = input->array.data;
    for (size_t i = 0; i < COUNT_OF(header); i++)
        at = copy_binary_put_32(at, header[i]);
    return (span){input->array.data, input->array.length};
}

static uint32_t read_32(const char *at)
{
    uint32_t bytes = 0;
    memcpy(&bytes, at, sizeof bytes);
    return be32toh(bytes);
}

/* An empty text is NULL, as it is in a file. Gives the place behind the last result. */
static rule_result *read_array(const char *array, rule_result *out, const rule_result *end)
{
    const char *at = array + ARRAY_HEADER_BYTES;
    for (uint32_t left = read_32(at - 2 * sizeof(uint32_t)); left > 0 && out < end; left--, out++) {
        const uint32_t length = read_32(at);
        at += sizeof length;
        if (length == UINT32_MAX || length == 0)
            continue;
        out->value = (span){at, length};
        at += length;
    }
    return out;
}

static bool call_function(rule_runner *r, db *conn, size_t index, dv_error *err)
{
    const rule_step *step = &r->plan->steps[index];
    span *arrays = ARENA_NEW(r->chunk, span, step->input_count);
    for (size_t i = 0; i < step->input_count; i++)
        arrays[i] = finish_array(&r->inputs[step->inputs[i]], r->plan->inputs[step->inputs[i]].type,
                                 r->row_count);
    const char *call = sql_render(bind_step(r, index), CALL, err);
    const db_rows *ranges =
        call ? db_query_binary(conn, r->chunk, call, arrays, step->input_count, err) : NULL;
    if (!ranges)
        return error_context(err, "could not evaluate \"%s\"", step->rule->key);
    rule_result *next = r->results[index] = ARENA_NEW(r->chunk, rule_result, r->row_count);
    const rule_result *end = next + r->row_count;
    for (size_t i = 0; i < ranges->count && next < end; i++) {
        if (db_text(ranges, i, 0))
            next = read_array(db_text(ranges, i, 0), next, end);
        else
            *next++ = (rule_result){.error = db_text(ranges, i, 1), .is_unknown = true};
    }
    if (next != end)
        return error_set(err, DV_FAILED, "the server gave too few values for \"%s\"",
                         step->rule->key);
    return true;
}

static void forget_results_of_unknown_inputs(const rule_runner *r, size_t index)
{
    const rule_step *step = &r->plan->steps[index];
    for (size_t i = 0; i < step->input_count; i++) {
        const bool *is_unknown = r->inputs[step->inputs[i]].is_unknown;
        for (size_t row = 0; row < r->row_count; row++)
            if (is_unknown[row])
                r->results[index][row] = (rule_result){.is_unknown = true};
    }
}

/* Makes a step's results the input of later ones. */
static void hand_on(const rule_runner *r, size_t index, input_rows *to)
{
    const value_format *format = &r->plan->steps[index].format;
    buffer canonical = {0};
    buffer binary = {0};
    for (size_t row = 0; row < r->row_count; row++) {
        const rule_result *result = &r->results[index][row];
        if (format->type == TYPE_TEXT || !result->value.data) {
            add_element(to, row, result->value, result->is_unknown);
            continue;
        }
        canonical.length = binary.length = 0;
        const bool is_unfit = value_parse(format, result->value, &canonical, &binary) != NULL;
        add_element(to, row, (span){binary.data, binary.length}, is_unfit);
    }
    buffer_free(&canonical);
    buffer_free(&binary);
}

bool rule_runner_run(rule_runner *r, db *conn, dv_error *err)
{
    const rule_plan *plan = r->plan;
    if (r->row_count == 0)
        return true;
    if (!r->has_functions && !create_functions(r, conn, err))
        return false;
    for (size_t step = 0; step < plan->step_count; step++) {
        if (!call_function(r, conn, step, err))
            return false;
        forget_results_of_unknown_inputs(r, step);
        for (size_t i = 0; i < plan->input_count; i++)
            if (plan->inputs[i].origin == INPUT_DERIVED && plan->inputs[i].index == step)
                hand_on(r, step, &r->inputs[i]);
    }
    return true;
}

void rule_runner_derive(const rule_runner *r, size_t record_number, span *values, bool *unknown)
{
    for (size_t i = 0; i < r->plan->step_count; i++) {
        const rule_step *step = &r->plan->steps[i];
        if (step->rule->kind != RULE_DERIVE)
            continue;
        const rule_result *result = &r->results[i][r->row_of[record_number]];
        values[step->column] = result->value;
        unknown[step->column] = result->is_unknown;
    }
}

/* Whether the step reads columns of the file, directly or through other steps, and all are NULL. */
static bool reads_only_nulls(const rule_runner *r, const rule_step *step, size_t row)
{
    bool reads_column = false;
    for (size_t i = 0; i < step->input_count; i++) {
        const rule_input *input = &r->plan->inputs[step->inputs[i]];
        if (input->origin == INPUT_COLUMN && !r->inputs[step->inputs[i]].is_null[row])
            return false;
        if (input->origin == INPUT_DERIVED &&
            !reads_only_nulls(r, &r->plan->steps[input->index], row))
            return false;
        reads_column |= input->origin == INPUT_COLUMN || input->origin == INPUT_DERIVED;
    }
    return reads_column;
}

/* A delete often has nothing but its key, and must not be lost for the values that it lacks. */
static bool fails_condition(const rule_runner *r, size_t index, size_t row, bool is_delete)
{
    const rule_step *step = &r->plan->steps[index];
    const rule_result *result = &r->results[index][row];
    if (step->rule->kind == RULE_DERIVE || result->is_unknown)
        return false;
    if (!result->value.data)
        return step->rule->kind == RULE_WHERE && !is_delete;
    return *result->value.data == 'f' && !(is_delete && reads_only_nulls(r, step, row));
}

/* What `where` leaves out is not rejected by another rule: test rows are often wrong too. */
rules_verdict rule_runner_judge(const rule_runner *r, size_t record_number, bool is_delete,
                                buffer *reason)
{
    const size_t row = r->row_of[record_number];
    size_t broken = NOT_FOUND;
    for (size_t i = 0; i < r->plan->step_count; i++) {
        const bool fails = fails_condition(r, i, row, is_delete);
        if (fails && r->plan->steps[i].rule->kind == RULE_WHERE)
            return RULES_FILTERED;
        if (broken == NOT_FOUND && (fails || r->results[i][row].error))
            broken = i;
    }
    if (broken == NOT_FOUND)
        return RULES_PASSED;
    buffer_printf(reason, "fails \"%s\"", r->plan->steps[broken].rule->key);
    if (r->results[broken][row].error)
        buffer_printf(reason, ": %s", r->results[broken][row].error);
    return RULES_REJECTED;
}
