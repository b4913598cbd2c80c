/* Walks through the base and the file side by side, and copies while they agree. Where they part,
 * it looks for the nearest line that both have. In the gap before that line, each line of the file
 * is paired with a like line of the base, and copies its start and its end.
 *
 *   base        file
 *   1,Ann,10    1,Ann,10     copied
 *   2,Bob,20                 gap: skipped
 *   3,Cyd,30    3,Cyd,35     gap: paired, only "5" is new
 *               9,Eve,90     gap: new
 *   4,Dan,40    4,Dan,40     the nearest common line
 *
 * The search looks LOOKAHEAD bytes ahead. To get over a longer gap, a sample of the lines that it
 * has passed is kept: once one of them turns up on the other side, the distance is known.
 *
 * Hashes only suggest; every copied byte has been compared. A row that has moved is new bytes. */
#include "stage/archive/difference.h"

#include <stdlib.h>
#include <xxhash.h>

enum {
    LOOKAHEAD = 1 << 20,
    BLOCK_BYTES = 3 << 20,
    LONGEST_LINE = 4096, /* a longer one counts as several */
    SHORTEST_KEY = 48,   /* a shorter line is too common, and is matched with those after it */
    PAIR_CANDIDATES = 8,
    SHORTEST_COPY = 4,
    NEAR_SLOTS = 1 << 15,
    FAR_SLOTS = 1 << 16,
    FAR_SAMPLE = 64,
};

typedef enum { BASE, FILE_SIDE, SIDES } side;

typedef struct {
    buffer bytes;
    size_t at;
    uint64_t dropped; /* before `bytes` */
} window;

typedef struct {
    uint64_t base_position;
    size_t at; /* in the file's window */
    size_t length;
} match;

typedef struct {
    uint64_t hash;
    uint64_t position;
    side seen_in;
} far_line;

struct difference_writer {
    byte_source base;
    bool base_ended;
    zstd_writer *instructions;
    zstd_writer *new_bytes;
    window windows[SIDES];
    char line_end;
    int64_t lead; /* how far the base should be ahead of the file, by the last far line */
    bool lead_found;
    uint64_t base_held_until; /* a position in the file */

    buffer matches; /* of this block */
    buffer numbers;
    buffer inserted;
    uint64_t copied_until; /* a position in the base */
    uint64_t skip;         /* the instruction that may still grow */
    uint64_t copy;
    uint64_t insert;

    uint32_t near[SIDES][NEAR_SLOTS]; /* the low bits of a line's position, by its hash */
    far_line far[FAR_SLOTS];
};

difference_writer *difference_writer_new(byte_source base, zstd_writer *instructions,
                                         zstd_writer *new_bytes)
{
    difference_writer *w = memory_new(1, sizeof *w);
    w->base = base;
    w->instructions = instructions;
    w->new_bytes = new_bytes;
    buffer_reserve(&w->windows[BASE].bytes, DIFFERENCE_PIECE_BYTES); /* also for an empty base */
    return w;
}

static size_t smaller(size_t x, size_t y)
{
    return x < y ? x : y;
}

static uint64_t position_of(const window *v)
{
    return v->dropped + v->at;
}

static span ahead_of(const window *v)
{
    return (span){v->bytes.data + v->at, smaller(v->bytes.length - v->at, LOOKAHEAD)};
}

static span after(span text, size_t count)
{
    return (span){text.data + count, text.length - count};
}

/* `at` may lie beyond the bytes that have been read. */
static void drop_passed(window *v)
{
    const size_t passed = smaller(v->at, v->bytes.length);
    if (passed > 0)
        memmove(v->bytes.data, v->bytes.data + passed, v->bytes.length - passed);
    v->bytes.length -= passed;
    v->at -= passed;
    v->dropped += passed;
}

static bool fill_base(difference_writer *w, dv_error *err)
{
    window *v = &w->windows[BASE];
    while (!w->base_ended && v->bytes.length < v->at + LOOKAHEAD) {
        if (v->at >= BLOCK_BYTES)
            drop_passed(v);
        const size_t before = v->bytes.length;
        if (!byte_source_read(w->base, &v->bytes, DIFFERENCE_PIECE_BYTES, err))
            return false;
        w->base_ended = v->bytes.length == before;
    }
    v->at = smaller(v->at, v->bytes.length);
    return true;
}

/* The last two are EBCDIC's NL and, for JSON on one line, the end of an object. */
static char find_line_end(span start)
{
    for (const char *end = "\n\r\x15}"; *end; end++)
        if (memchr(start.data, *end, start.length - 1))
            return *end;
    return '\n';
}

/* Up to and with the first line end that gives at least `least` bytes. */
static span first_line(const difference_writer *w, span text, size_t least)
{
    const size_t most = smaller(text.length, LONGEST_LINE);
    const char *end =
        most >= least ? memchr(text.data + least - 1, w->line_end, most - least + 1) : NULL;
    return (span){text.data, end ? (size_t)(end + 1 - text.data) : most};
}

static size_t common_start(span x, span y)
{
    const size_t most = smaller(x.length, y.length);
    size_t same = 0;
    while (same + 32 <= most && memcmp(x.data + same, y.data + same, 32) == 0)
        same += 32;
    while (same < most && x.data[same] == y.data[same])
        same++;
    return same;
}

static size_t common_end(span x, span y)
{
    const size_t most = smaller(x.length, y.length);
    size_t same = 0;
    while (same < most && x.data[x.length - 1 - same] == y.data[y.length - 1 - same])
        same++;
    return same;
}

static void add_match(difference_writer *w, const char *in_base, const char *in_file, size_t length)
{
    const window *base = &w->windows[BASE];
    const match m = {base->dropped + (size_t)(in_base - base->bytes.data),
                     (size_t)(in_file - w->windows[FILE_SIDE].bytes.data), length};
    buffer_add(&w->matches, &m, sizeof m);
}

static void copy_ahead(difference_writer *w, size_t length)
{
    add_match(w, ahead_of(&w->windows[BASE]).data, ahead_of(&w->windows[FILE_SIDE]).data, length);
    w->windows[BASE].at += length;
    w->windows[FILE_SIDE].at += length;
}

static void note_far_line(difference_writer *w, side s, uint64_t hash, uint64_t position)
{
    far_line *slot = &w->far[hash % FAR_SLOTS];
    if (slot->hash == hash && slot->seen_in != s) {
        const int64_t distance = (int64_t)position - (int64_t)slot->position;
        w->lead = s == BASE ? distance : -distance;
        w->lead_found = true;
    }
    *slot = (far_line){hash, position, s};
}

/* Gives the length of the nearest common line, and the gap before it on each side; or 0. */
static size_t find_common_line(difference_writer *w, const span ahead[SIDES], size_t gap[SIDES])
{
    size_t seen[SIDES] = {0};
    w->lead_found = false;
    while (seen[BASE] < ahead[BASE].length || seen[FILE_SIDE] < ahead[FILE_SIDE].length) {
        const bool base_is_next = seen[FILE_SIDE] == ahead[FILE_SIDE].length ||
                                  (seen[BASE] < ahead[BASE].length && seen[BASE] < seen[FILE_SIDE]);
        const side s = base_is_next ? BASE : FILE_SIDE;
        const side other = base_is_next ? FILE_SIDE : BASE;
        const span rest = after(ahead[s], seen[s]);
        const span key = first_line(w, rest, SHORTEST_KEY);
        const uint64_t hash = XXH3_64bits(key.data, key.length);
        gap[s] = seen[s];
        gap[other] = w->near[other][hash % NEAR_SLOTS] - (uint32_t)position_of(&w->windows[other]);
        if (gap[other] < seen[other] &&
            common_start(key, after(ahead[other], gap[other])) == key.length)
            return key.length;
        const uint64_t position = position_of(&w->windows[s]) + seen[s];
        w->near[s][hash % NEAR_SLOTS] = (uint32_t)position;
        if (hash < UINT64_MAX / FAR_SAMPLE)
            note_far_line(w, s, hash, position);
        seen[s] += first_line(w, rest, 1).length;
    }
    return 0;
}

/* Copies from the most alike of the first lines of `base`, if they have a third in common. Gives
 * how much of `base` that uses up. */
static size_t pair_line(difference_writer *w, span base, span line)
{
    span best = {0};
    size_t start = 0;
    size_t end = 0;
    span rest = base;
    for (int i = 0; i < PAIR_CANDIDATES && rest.length > 0; i++) {
        const span old = first_line(w, rest, 1);
        const size_t same_start = common_start(old, line);
        const size_t same_end = common_end(after(old, same_start), after(line, same_start));
        if (same_start + same_end > start + end) {
            best = old;
            start = same_start;
            end = same_end;
        }
        rest = after(rest, old.length);
    }
    if (!best.data || 3 * (start + end) < line.length)
        return 0;
    if (start >= SHORTEST_COPY)
        add_match(w, best.data, line.data, start);
    if (end > 0)
        add_match(w, best.data + best.length - end, line.data + line.length - end, end);
    return (size_t)(best.data + best.length - base.data);
}

/* Passes over the lines of `file` that start in its first `length` bytes. Gives how much of `base`
 * they have used up. */
static size_t pair_lines(difference_writer *w, span base, span file, size_t length)
{
    size_t used = 0;
    size_t done = 0;
    while (done < length) {
        const span line = first_line(w, after(file, done), 1);
        used += pair_line(w, after(base, used), line);
        done += line.length;
    }
    w->windows[FILE_SIDE].at += done;
    return used;
}

/* No line ahead is on both sides: every row has changed, or the gap is longer than the view. */
static void cross_long_gap(difference_writer *w, const span ahead[SIDES])
{
    window *base = &w->windows[BASE];
    const size_t length = smaller(ahead[FILE_SIDE].length, LOOKAHEAD / 2);
    const size_t used = pair_lines(w, ahead[BASE], ahead[FILE_SIDE], length);
    base->at += used > length / 2 ? used : length;
    if (!w->lead_found)
        return;
    const uint64_t here = position_of(&w->windows[FILE_SIDE]);
    const int64_t behind = (int64_t)here + w->lead - (int64_t)position_of(base);
    if (behind > 0)
        base->at += (size_t)behind;
    else
        w->base_held_until = here + (uint64_t)-behind;
}

static void take_step(difference_writer *w)
{
    window *base = &w->windows[BASE];
    window *file = &w->windows[FILE_SIDE];
    const span ahead[SIDES] = {ahead_of(base), ahead_of(file)};
    if (ahead[BASE].length == 0) {
        file->at += ahead[FILE_SIDE].length;
        return;
    }
    if (position_of(file) < w->base_held_until) {
        file->at += smaller(ahead[FILE_SIDE].length, w->base_held_until - position_of(file));
        return;
    }
    const size_t same = common_start(ahead[BASE], ahead[FILE_SIDE]);
    const char *last_end = memrchr(ahead[BASE].data, w->line_end, same);
    if (last_end || same >= LONGEST_LINE) {
        copy_ahead(w, last_end ? (size_t)(last_end + 1 - ahead[BASE].data) : same);
        return;
    }
    size_t gap[SIDES];
    const size_t common = find_common_line(w, ahead, gap);
    if (common == 0) {
        cross_long_gap(w, ahead);
        return;
    }
    pair_lines(w, (span){ahead[BASE].data, gap[BASE]},
               (span){ahead[FILE_SIDE].data, gap[FILE_SIDE]}, gap[FILE_SIDE]);
    base->at += gap[BASE];
    copy_ahead(w, common);
}

static void add_number(buffer *out, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        buffer_add(out, &(uint8_t){(uint8_t)(number | 0x80)}, 1);
    buffer_add(out, &(uint8_t){(uint8_t)number}, 1);
}

static void end_instruction(difference_writer *w)
{
    add_number(&w->numbers, w->skip);
    add_number(&w->numbers, w->copy);
    add_number(&w->numbers, w->insert);
    w->skip = w->copy = w->insert = 0;
}

static void add_copy(difference_writer *w, match m)
{
    if (w->insert > 0 || m.base_position != w->copied_until) {
        end_instruction(w);
        w->skip = m.base_position - w->copied_until;
    }
    w->copy += m.length;
    w->copied_until = m.base_position + m.length;
}

static void add_insert(difference_writer *w, size_t from, size_t until)
{
    buffer_add(&w->inserted, w->windows[FILE_SIDE].bytes.data + from, until - from);
    w->insert += until - from;
}

/* A block that would copy only a little copies nothing. That way shuffled rows, which meet their
 * old selves now and then, do not tie a file to its base. */
static void describe_block(difference_writer *w)
{
    const match *matches = (const void *)w->matches.data;
    const size_t count = w->matches.length / sizeof *matches;
    const size_t length = w->windows[FILE_SIDE].at;
    size_t copied = 0;
    for (size_t i = 0; i < count; i++)
        copied += matches[i].length;
    size_t done = 0;
    for (size_t i = 0; i < count && copied >= length / 4; i++) {
        add_insert(w, done, matches[i].at);
        add_copy(w, matches[i]);
        done = matches[i].at + matches[i].length;
    }
    add_insert(w, done, length);
    w->matches.length = 0;
}

static bool flush(buffer *pending, zstd_writer *to, dv_error *err)
{
    const span bytes = buffer_span(pending);
    pending->length = 0;
    return zstd_writer_write(to, bytes, err);
}

/* Describes at least `length` bytes of the file's window, and drops them. */
static bool write_block(difference_writer *w, size_t length, dv_error *err)
{
    window *file = &w->windows[FILE_SIDE];
    if (length == 0)
        return true;
    if (!w->line_end)
        w->line_end = find_line_end(ahead_of(file));
    while (file->at < length) {
        if (!fill_base(w, err))
            return false;
        take_step(w);
    }
    describe_block(w);
    drop_passed(file);
    return flush(&w->numbers, w->instructions, err) && flush(&w->inserted, w->new_bytes, err);
}

bool difference_writer_write(difference_writer *w, span bytes, dv_error *err)
{
    buffer *file = &w->windows[FILE_SIDE].bytes;
    while (bytes.length > 0) {
        const size_t length = smaller(bytes.length, BLOCK_BYTES + LOOKAHEAD - file->length);
        buffer_add(file, bytes.data, length);
        bytes = after(bytes, length);
        if (file->length == BLOCK_BYTES + LOOKAHEAD && !write_block(w, BLOCK_BYTES, err))
            return false;
    }
    return true;
}

bool difference_writer_end(difference_writer *w, dv_error *err)
{
    if (!write_block(w, w->windows[FILE_SIDE].bytes.length, err))
        return false;
    end_instruction(w);
    return flush(&w->numbers, w->instructions, err);
}

bool difference_writer_uses_base(const difference_writer *w)
{
    return w->copied_until > 0;
}

void difference_writer_free(difference_writer *w)
{
    if (!w)
        return;
    buffer_free(&w->windows[BASE].bytes);
    buffer_free(&w->windows[FILE_SIDE].bytes);
    buffer_free(&w->matches);
    buffer_free(&w->numbers);
    buffer_free(&w->inserted);
    free(w);
}
