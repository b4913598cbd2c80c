#include "stage/copy/row_writer.h"

#include <inttypes.h>

enum {
    /* A heap row: its limit, its header, the longest value that always stays in it, and what stays
     * of a longer one. */
    ROW_LIMIT = 8160,
    ROW_HEADER = 24,
    INLINE_VALUE = 23,
    TOAST_POINTER = 18,
    NUMERIC_HEADER = 3,
};

static size_t stored_bytes(size_t length)
{
    return length <= INLINE_VALUE ? length + 1 : TOAST_POINTER;
}

/* Leaves padding out, so the server may still refuse a row that passes. */
static bool row_fits(const sound_row *row)
{
    const row_plan *plan = row->plan;
    size_t bytes = ROW_HEADER + sizeof(int64_t) + sizeof(int32_t) +
                   plan->list_count * stored_bytes(plan->hash_bytes);
    for (size_t i = 0; i < plan->width; i++)
        bytes += row->values[i].data ? stored_bytes(row->values[i].length) : 0;
    for (size_t i = 0; i < plan->typed_count; i++) {
        const size_t length = row->typed[i].binary.length;
        const bool numeric = plan->typed[i].format->type == TYPE_DECIMAL;
        bytes += numeric && length > 0 ? NUMERIC_HEADER : length;
    }
    return bytes <= ROW_LIMIT;
}

bool row_writer_too_wide(dv_error *err)
{
    error_set(err, DV_BAD_INPUT, "a row is too wide for PostgreSQL");
    return error_hint(err,
                      "A row holds %d bytes, of which each filled column takes up to %d. Deliver "
                      "the columns in several files, as several sources.",
                      ROW_LIMIT, INLINE_VALUE + 1);
}

/* Sends the values from where they are, so that a huge row is not held once more. */
static bool send_values(const sound_row *row, copy_binary *to, dv_error *err)
{
    for (size_t i = 0; i < row->plan->width; i++) {
        const span value = row->values[i];
        copy_binary_put_32(buffer_reserve(&to->out, sizeof(uint32_t)),
                           value.data ? value.length : UINT32_MAX);
        to->out.length += sizeof(uint32_t);
        if (!value.data)
            continue;
        if (value.length < COPY_SEND_BYTES)
            buffer_add(&to->out, value.data, value.length);
        else if (!copy_binary_send(to, value, err))
            return false;
        if (to->out.length >= COPY_SEND_BYTES && !copy_binary_send(to, (span){0}, err))
            return false;
    }
    return true;
}

static char *put_hashes(const sound_row *row, char *at)
{
    const row_plan *plan = row->plan;
    const bool ghost_is_null = plan->settings.rules == RULES_AUTOMATEDV;
    for (size_t i = 0; i < plan->list_count; i++) {
        const span hash = {(const char *)row->hashes + i * plan->hash_bytes, plan->hash_bytes};
        at = copy_binary_put_value(at, ghost_is_null && row->traits[i].ghost ? (span){0} : hash);
    }
    return at;
}

bool row_writer_write(const sound_row *row, size_t part, int64_t line, copy_binary *to,
                      dv_error *err)
{
    const row_plan *plan = row->plan;
    const size_t count = 1 + plan->with_part + plan->list_count + plan->width + plan->typed_count;
    size_t value_bytes = 0;
    for (size_t i = 0; i < plan->width; i++)
        value_bytes += row->values[i].length;
    const size_t other_bytes = ROW_HEADER + count * 12 + plan->list_count * plan->hash_bytes;
    if (value_bytes + other_bytes > ROW_LIMIT && !row_fits(row)) {
        row_writer_too_wide(err);
        return error_detail(err, "It is on line %" PRId64 ".", line);
    }

    const bool huge = value_bytes >= COPY_SEND_BYTES;
    buffer *out = &to->out;
    char *at =
        copy_binary_put_16(buffer_reserve(out, other_bytes + (huge ? 0 : value_bytes)), count);
    at = copy_binary_put_bigint(at, line);
    if (plan->with_part)
        at = copy_binary_put_integer(at, part);
    at = put_hashes(row, at);
    const span *values = row->values;
    for (const span *v = values, *end = values + (huge ? 0 : plan->width); v < end; v++)
        at = copy_binary_put_value(at, *v);
    out->length = (size_t)(at - out->data);
    if (huge && !send_values(row, to, err))
        return false;
    for (size_t i = 0; i < plan->typed_count; i++) {
        const span binary = buffer_span(&row->typed[i].binary);
        at = copy_binary_put_value(buffer_reserve(out, sizeof(uint32_t) + binary.length), binary);
        out->length = (size_t)(at - out->data);
    }
    to->rows++;
    if (out->length < COPY_SEND_BYTES)
        return true;
    return copy_binary_send(to, (span){0}, err);
}
