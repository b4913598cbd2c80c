/* Each block of 64 bytes becomes bit masks of its quotes, delimiters and line ends. A running XOR
 * over the quotes marks what is inside them. That is right only if every quote is next to a
 * separator or another quote; a block where one is not goes through the state machine instead.
 * So does a block that may have a comment, and all of a file with a long delimiter. */
#include "stage/csv/splitter.h"

#include <endian.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

#define INLINED static inline __attribute__((always_inline))

enum { BLOCK = 64 };

typedef struct {
    uint64_t quotes;
    uint64_t delimiters;
    uint64_t returns;
    uint64_t feeds;
    uint64_t escapes; /* and bytes that may start a comment */
} block_masks;

typedef uint64_t find_function(const char *block, char wanted);

splitter splitter_start(const dialect *d, int64_t line)
{
    return (splitter){.dialect = d, .line = line, .record_line = line};
}

INLINED void end_record(splitter *s, const char *text, size_t end, int64_t next_line, chunk *out)
{
    if (end > s->record_start || s->dialect->verbatim) {
        chunk_add(
            out,
            (record){{text + s->record_start, end - s->record_start}, s->record_line, s->flaw});
    }
    s->record_start = end + 1;
    s->record_line = s->dialect->typed ? s->record_line + 1 : next_line;
    s->flaw = RECORD_SOUND;
}

/* The state after a byte that has no meaning of its own. */
static split_state after_data(splitter *s)
{
    if (s->state == AFTER_QUOTE || s->state == AFTER_QUOTE_AND_BLANK)
        s->flaw = RECORD_TEXT_AFTER_QUOTE;
    return s->state == IN_QUOTES ? IN_QUOTES : IN_PLAIN;
}

static split_state after_byte(splitter *s, char c)
{
    const dialect *d = s->dialect;
    const bool quote = d->quote && c == d->quote;
    if (s->state == IN_QUOTES)
        return quote ? AFTER_QUOTE : IN_QUOTES;
    if (c == d->delimiter && d->long_delimiter.length == 0)
        return IN_FIELD_START;
    if (quote && (s->state == IN_FIELD_START || s->state == AFTER_QUOTE))
        return IN_QUOTES;
    if (is_blank(c))
        return s->state == AFTER_QUOTE ? AFTER_QUOTE_AND_BLANK : s->state;
    return after_data(s);
}

static void scan_bytes(splitter *s, const char *text, size_t end, chunk *out)
{
    const char escape = s->dialect->escape;
    for (; s->scanned < end; s->scanned++) {
        const char c = text[s->scanned];
        const bool escaped = s->escaped || (s->escaped_return && c == '\n');
        s->line += c == '\r' || (c == '\n' && !s->after_return);
        s->after_return = c == '\r';
        s->escaped_return = s->escaped && c == '\r';
        s->escaped = !escaped && escape && c == escape;
        if (escaped || s->escaped) {
            s->state = after_data(s);
        } else if ((c == '\r' || c == '\n') && s->state != IN_QUOTES) {
            end_record(s, text, s->scanned, s->line, out);
            s->state = IN_FIELD_START;
        } else {
            s->state = after_byte(s, c);
        }
    }
}

typedef enum { MARK_ABSENT, MARK_THERE, MARK_CUT_OFF } mark_match;

static mark_match match_mark(span text, size_t at, span mark, bool at_end)
{
    if (mark.length == 0 || text.data[at] != mark.data[0])
        return MARK_ABSENT;
    const size_t left = text.length - at;
    if (left >= mark.length)
        return memcmp(text.data + at, mark.data, mark.length) == 0 ? MARK_THERE : MARK_ABSENT;
    return !at_end && memcmp(text.data + at, mark.data, left) == 0 ? MARK_CUT_OFF : MARK_ABSENT;
}

static bool is_line_end(char c)
{
    return c == '\r' || c == '\n';
}

/* Stops before the comment's line end, which then ends an empty line. */
static void skip_comment(splitter *s, const char *text, size_t end)
{
    while (s->scanned < end && !is_line_end(text[s->scanned]))
        s->scanned++;
    if (s->scanned == end)
        return;
    s->record_start = s->scanned;
    s->state = IN_FIELD_START;
}

/* As scan_bytes, with comments and long delimiters. One that starts before `end` may go past it. */
static void scan_marks(splitter *s, span text, size_t end, bool at_end, chunk *out)
{
    const dialect *d = s->dialect;
    while (s->scanned < end) {
        if (s->state == IN_COMMENT) {
            skip_comment(s, text.data, end);
            continue;
        }
        mark_match comment = MARK_ABSENT;
        mark_match delimiter = MARK_ABSENT;
        if (s->scanned == s->record_start)
            comment = match_mark(text, s->scanned, d->comment, at_end);
        if (comment == MARK_ABSENT && s->state != IN_QUOTES && !s->escaped)
            delimiter = match_mark(text, s->scanned, d->long_delimiter, at_end);
        if (comment == MARK_CUT_OFF || delimiter == MARK_CUT_OFF)
            return;
        if (comment == MARK_ABSENT && delimiter == MARK_ABSENT) {
            scan_bytes(s, text.data, s->scanned + 1, out);
            continue;
        }
        s->state = comment == MARK_THERE ? IN_COMMENT : IN_FIELD_START;
        s->scanned += comment == MARK_THERE ? d->comment.length : d->long_delimiter.length;
        s->after_return = s->escaped_return = false;
    }
}

static void scan_slowly(splitter *s, span text, size_t end, chunk *out)
{
    if (s->dialect->comment.length > 0 || s->dialect->long_delimiter.length > 0)
        scan_marks(s, text, end, false, out);
    else
        scan_bytes(s, text.data, end, out);
}

/* Bit i is the XOR of bits 0 to i. */
INLINED uint64_t running_xor(uint64_t bits)
{
    bits ^= bits << 1;
    bits ^= bits << 2;
    bits ^= bits << 4;
    bits ^= bits << 8;
    bits ^= bits << 16;
    return bits ^ bits << 32;
}

/* The state after a regular block that ends outside quotes and not on one. */
INLINED split_state state_outside(const splitter *s, const char *block, uint64_t separators)
{
    for (size_t i = BLOCK; i-- > 0;) {
        if (separators >> i & 1)
            return IN_FIELD_START;
        if (!is_blank(block[i]))
            return IN_PLAIN;
    }
    return s->state;
}

/* False, having changed nothing, if the block needs the state machine. */
INLINED bool scan_block(splitter *s, const char *text, block_masks m, chunk *out)
{
    if (m.escapes || s->escaped || s->escaped_return || s->state == AFTER_QUOTE_AND_BLANK ||
        s->state == IN_COMMENT)
        return false;
    const uint64_t inside = running_xor(m.quotes) ^ (s->state == IN_QUOTES ? UINT64_MAX : 0);
    const uint64_t separators = m.delimiters | m.returns | m.feeds;
    const uint64_t closing = m.quotes & ~inside;
    const uint64_t after_closing = closing << 1 | (s->state == AFTER_QUOTE);
    const uint64_t may_open = separators << 1 | (s->state == IN_FIELD_START) | after_closing;
    if ((m.quotes & inside & ~may_open) || (after_closing & ~(separators | m.quotes)))
        return false;

    const uint64_t breaks = m.returns | (m.feeds & ~(m.returns << 1 | s->after_return));
    for (uint64_t ends = (m.returns | m.feeds) & ~inside; ends; ends &= ends - 1) {
        const int lines = __builtin_popcountll(breaks & (ends ^ (ends - 1)));
        end_record(s, text, s->scanned + (size_t)__builtin_ctzll(ends), s->line + lines, out);
    }
    s->line += __builtin_popcountll(breaks);
    s->after_return = m.returns >> (BLOCK - 1);
    if (inside >> (BLOCK - 1))
        s->state = IN_QUOTES;
    else if (closing >> (BLOCK - 1))
        s->state = AFTER_QUOTE;
    else
        s->state = state_outside(s, text + s->scanned, separators);
    s->scanned += BLOCK;
    return true;
}

INLINED void scan_blocks(splitter *s, span text, chunk *out, find_function *find)
{
    const dialect d = *s->dialect;
    while (text.length - s->scanned >= BLOCK) {
        const char *block = text.data + s->scanned;
        block_masks m = {.quotes = d.quote ? find(block, d.quote) : 0,
                         .delimiters = find(block, d.delimiter),
                         .returns = find(block, '\r'),
                         .feeds = find(block, '\n'),
                         .escapes = d.escape ? find(block, d.escape) : 0};
        if (d.comment.length > 0)
            m.escapes |= find(block, d.comment.data[0]);
        if (!scan_block(s, text.data, m, out))
            scan_slowly(s, text, s->scanned + BLOCK, out);
    }
}

static inline uint64_t find_portable(const char *block, char wanted)
{
    const uint64_t low_bits = 0x7f7f7f7f7f7f7f7f;
    uint64_t found = 0;
    for (size_t at = 0; at < BLOCK; at += sizeof found) {
        uint64_t word = 0;
        memcpy(&word, block + at, sizeof word);
        word = le64toh(word) ^ UINT64_C(0x0101010101010101) * (unsigned char)wanted;
        /* The top bit of each zero byte; the product gathers those eight bits in the top byte. */
        const uint64_t zeros = ~(((word & low_bits) + low_bits) | word | low_bits);
        found |= (zeros * UINT64_C(0x0002040810204081)) >> 56 << at;
    }
    return found;
}

#ifdef __x86_64__
__attribute__((target("avx2"))) static inline uint64_t find_avx2(const char *block, char wanted)
{
    const __m256i all = _mm256_set1_epi8(wanted);
    const __m256i low = _mm256_loadu_si256((const __m256i_u *)block);
    const __m256i high = _mm256_loadu_si256((const __m256i_u *)block + 1);
    return (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(low, all)) |
           (uint64_t)(uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(high, all)) << 32;
}

__attribute__((target("avx2"))) static void scan_avx2(splitter *s, span text, chunk *out)
{
    scan_blocks(s, text, out, find_avx2);
}
#endif

void splitter_scan(splitter *s, span text, chunk *out)
{
    const scan_method method = s->dialect->long_delimiter.length > 0 ? SCAN_BYTES : s->method;
#ifdef __x86_64__
    if (method == SCAN_FASTEST && __builtin_cpu_supports("avx2"))
        scan_avx2(s, text, out);
#endif
    if (method != SCAN_BYTES)
        scan_blocks(s, text, out, find_portable);
    scan_slowly(s, text, text.length, out);
}

void splitter_finish(splitter *s, span text, chunk *out)
{
    scan_marks(s, text, text.length, true, out);
    if (s->state == IN_QUOTES)
        s->flaw = RECORD_OPEN_QUOTE;
    if (s->record_start < text.length && s->state != IN_COMMENT)
        end_record(s, text.data, text.length, s->line, out);
    s->record_start = text.length;
}

bool splitter_take_line(record *rest, record *line)
{
    const span text = rest->raw;
    size_t start = 0;
    while (start < text.length && is_line_end(text.data[start]))
        start++;
    size_t end = start;
    while (end < text.length && !is_line_end(text.data[end]))
        end++;
    rest->line += splitter_count_lines((span){text.data, start});
    rest->raw = (span){text.data + end, text.length - end};
    *line = (record){{text.data + start, end - start}, rest->line, rest->flaw};
    return end > start;
}

int64_t splitter_count_lines(span text)
{
    int64_t lines = 0;
    for (size_t i = 0; i < text.length; i++)
        lines += text.data[i] == '\r' || (text.data[i] == '\n' && (!i || text.data[i - 1] != '\r'));
    return lines;
}
