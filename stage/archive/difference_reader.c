#include "stage/archive/difference.h"

#include <stdlib.h>

enum { NUMBER_BITS = 63 };

typedef struct {
    byte_source from;
    buffer piece;
    size_t used;
} input;

struct difference_reader {
    input base;
    input instructions;
    input new_bytes;
    uint64_t to_copy; /* what is left of the current instruction */
    uint64_t to_insert;
};

difference_reader *difference_reader_new(byte_source base, byte_source instructions,
                                         byte_source new_bytes)
{
    difference_reader *r = memory_new(1, sizeof *r);
    r->base.from = base;
    r->instructions.from = instructions;
    r->new_bytes.from = new_bytes;
    return r;
}

/* Makes sure of one more byte. UNPACK_DAMAGED at the end of the input. */
static inline unpack_result refill(input *in, dv_error *err)
{
    if (in->used < in->piece.length)
        return UNPACK_OK;
    in->used = in->piece.length = 0;
    if (!byte_source_read(in->from, &in->piece, DIFFERENCE_PIECE_BYTES, err))
        return UNPACK_FAILED;
    return in->piece.length > 0 ? UNPACK_OK : UNPACK_DAMAGED;
}

/* Drops the bytes if `to` is NULL. */
static inline unpack_result take(input *in, char *to, uint64_t count, dv_error *err)
{
    for (uint64_t done = 0; done < count;) {
        const unpack_result result = refill(in, err);
        if (result != UNPACK_OK)
            return result;
        const size_t ready = in->piece.length - in->used;
        const size_t length = count - done < ready ? count - done : ready;
        if (to)
            memcpy(to + done, in->piece.data + in->used, length);
        in->used += length;
        done += length;
    }
    return UNPACK_OK;
}

static inline unpack_result take_number(input *in, uint64_t *number, dv_error *err)
{
    *number = 0;
    for (unsigned shift = 0; shift < NUMBER_BITS; shift += 7) {
        const unpack_result result = refill(in, err);
        if (result != UNPACK_OK)
            return result;
        const uint8_t byte = (uint8_t)in->piece.data[in->used++];
        *number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return UNPACK_OK;
    }
    return UNPACK_DAMAGED;
}

static unpack_result start_instruction(difference_reader *r, dv_error *err)
{
    uint64_t skip = 0;
    unpack_result result = take_number(&r->instructions, &skip, err);
    if (result == UNPACK_OK)
        result = take_number(&r->instructions, &r->to_copy, err);
    if (result == UNPACK_OK)
        result = take_number(&r->instructions, &r->to_insert, err);
    return result == UNPACK_OK ? take(&r->base, NULL, skip, err) : result;
}

unpack_result difference_reader_read(difference_reader *r, buffer *out, size_t most, dv_error *err)
{
    char *room = buffer_reserve(out, most);
    size_t done = 0;
    while (done < most) {
        if (r->to_copy == 0 && r->to_insert == 0) {
            unpack_result result = refill(&r->instructions, err);
            if (result == UNPACK_DAMAGED)
                break; /* between two instructions, this is the end */
            if (result == UNPACK_OK)
                result = start_instruction(r, err);
            if (result != UNPACK_OK)
                return result;
        }
        const bool copies = r->to_copy > 0;
        uint64_t *left = copies ? &r->to_copy : &r->to_insert;
        const size_t length = *left < most - done ? *left : most - done;
        const unpack_result result =
            take(copies ? &r->base : &r->new_bytes, room + done, length, err);
        if (result != UNPACK_OK)
            return result;
        *left -= length;
        done += length;
    }
    out->length += done;
    return UNPACK_OK;
}

void difference_reader_free(difference_reader *r)
{
    if (!r)
        return;
    buffer_free(&r->base.piece);
    buffer_free(&r->instructions.piece);
    buffer_free(&r->new_bytes.piece);
    free(r);
}
