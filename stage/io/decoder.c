/* glibc's iconv takes each character through UCS-4, which is slower than all the rest of reading.
 * For an encoding of one byte a character it is therefore asked once for each byte, and its answers
 * are kept in a table. */
#include "stage/io/decoder.h"

#include <errno.h>
#include <iconv.h>
#include <limits.h>
#include <stdint.h>
#include <stdlib.h>

enum { CHARACTER_BYTES = 4, EBCDIC_NEW_LINE = 0x15 };

/* What iconv makes of EBCDIC's line end. */
static const char NEXT_LINE[] = "\xc2\x85";

typedef struct {
    char bytes[CHARACTER_BYTES];
    uint8_t length; /* 0: the encoding does not use this byte */
} utf8_character;

struct decoder {
    byte_source input;
    bool converts;
    iconv_t conversion;
    buffer raw; /* read, and not yet converted */
    bool tabled;
    bool keeps_ascii;
    bool ebcdic;
    utf8_character table[UCHAR_MAX + 1];
};

static bool is_ebcdic(iconv_t conversion)
{
    char byte = EBCDIC_NEW_LINE;
    char text[CHARACTER_BYTES + 1] = {0};
    char *in = &byte;
    char *out = text;
    size_t left = 1;
    size_t room = CHARACTER_BYTES;
    (void)iconv(conversion, &in, &left, &out, &room);
    (void)iconv(conversion, NULL, NULL, NULL, NULL);
    return strcmp(text, NEXT_LINE) == 0;
}

/* Turns each NEXT_LINE from `start` on into LF. */
static void end_lines(buffer *text, size_t start)
{
    size_t length = start;
    for (size_t i = start; i < text->length; i++) {
        char c = text->data[i];
        if (c == NEXT_LINE[0] && i + 1 < text->length && text->data[i + 1] == NEXT_LINE[1]) {
            c = '\n';
            i++;
        }
        text->data[length++] = c;
    }
    text->length = length;
}

/* False if some byte is only a part of a character, or changes what the next one means. */
static bool fill_table(decoder *d)
{
    d->keeps_ascii = true;
    for (int code = 0; code <= UCHAR_MAX; code++) {
        utf8_character *l = &d->table[code];
        char byte = (char)code;
        char *in = &byte;
        char *out = l->bytes;
        size_t left = 1;
        size_t room = sizeof l->bytes;
        const bool unused =
            iconv(d->conversion, &in, &left, &out, &room) == (size_t)-1 && errno == EILSEQ;
        l->length = (uint8_t)(sizeof l->bytes - room);
        (void)iconv(d->conversion, NULL, NULL, NULL, NULL);
        if (!unused && (l->length == 0 || left > 0))
            return false;
        if (code <= SCHAR_MAX && (l->length != 1 || l->bytes[0] != byte))
            d->keeps_ascii = false;
    }
    return true;
}

decoder *decoder_open(byte_source input, const char *encoding, dv_error *err)
{
    decoder *d = memory_new(1, sizeof *d);
    d->input = input;
    if (!encoding)
        return d;
    d->conversion = iconv_open("UTF-8", encoding);
    d->converts = (intptr_t)d->conversion != -1;
    if (!d->converts) {
        free(d);
        error_set(err, DV_USAGE, "unknown encoding \"%s\"", encoding);
        error_hint(err, "Set \"encoding\" to a name that `iconv -l` lists.");
        return NULL;
    }
    d->ebcdic = is_ebcdic(d->conversion);
    d->tabled = fill_table(d);
    if (d->ebcdic)
        d->table[EBCDIC_NEW_LINE] = (utf8_character){"\n", 1};
    return d;
}

/* Copies eight bytes, and says how many of them, from the first, are ASCII. */
static size_t copy_ascii(const char *in, char *out)
{
    uint64_t word = 0;
    memcpy(&word, in, sizeof word);
    memcpy(out, &word, sizeof word);
    const uint64_t high = le64toh(word) & 0x8080808080808080;
    return high ? (size_t)__builtin_ctzll(high) / CHAR_BIT : sizeof word;
}

static bool convert_by_table(decoder *d, buffer *out)
{
    const char *in = d->raw.data;
    const char *end = in + d->raw.length;
    char *to = buffer_reserve(out, d->raw.length * CHARACTER_BYTES);
    while (in < end) {
        if (d->keeps_ascii && end - in > (ptrdiff_t)sizeof(uint64_t)) {
            const size_t ascii = copy_ascii(in, to);
            if (ascii == sizeof(uint64_t)) {
                in += sizeof(uint64_t);
                to += sizeof(uint64_t);
                continue;
            }
            in += ascii;
            to += ascii;
        }
        const utf8_character *l = &d->table[(unsigned char)*in];
        if (l->length == 0)
            break;
        memcpy(to, l->bytes, sizeof l->bytes);
        to += l->length;
        in++;
    }
    out->length = (size_t)(to - out->data);
    d->raw.length = 0;
    return in == end;
}

/* Keeps a character that is cut off for the next call. At the end it flushes what iconv
 * holds back. */
static bool convert(decoder *d, buffer *out, bool at_end)
{
    const size_t before = out->length;
    char *in = d->raw.data;
    int fault = 0;
    do {
        size_t room = (d->raw.length + 16) * CHARACTER_BYTES;
        char *to = buffer_reserve(out, room);
        const size_t result = iconv(d->conversion, at_end ? NULL : &in, &d->raw.length, &to, &room);
        fault = result == (size_t)-1 ? errno : 0;
        out->length = (size_t)(to - out->data);
    } while (fault == E2BIG);
    if (d->ebcdic)
        end_lines(out, before);
    if (d->raw.length > 0)
        memmove(d->raw.data, in, d->raw.length);
    return at_end ? d->raw.length == 0 : fault != EILSEQ;
}

decode_result decoder_read(decoder *d, buffer *out, size_t most, dv_error *err)
{
    if (!d->converts)
        return byte_source_read(d->input, out, most, err) ? DECODE_OK : DECODE_FAILED;
    const size_t before = out->length;
    for (bool at_end = false; !at_end && out->length == before;) {
        const size_t kept = d->raw.length;
        if (!byte_source_read(d->input, &d->raw, most, err))
            return DECODE_FAILED;
        at_end = d->raw.length == kept;
        const bool valid =
            d->tabled && !at_end ? convert_by_table(d, out) : convert(d, out, at_end);
        if (!valid)
            return DECODE_INVALID;
    }
    return DECODE_OK;
}

void decoder_close(decoder *d)
{
    if (!d)
        return;
    if (d->converts)
        iconv_close(d->conversion);
    buffer_free(&d->raw);
    free(d);
}

/* The last three are marks that were read as Latin-1. */
bool decoder_check_mark(span text, const char *name, const char *encoding, dv_error *err)
{
    static const struct {
        span mark;
        const char *name;
        const char *setting;
    } MARKS[] = {
        {{"\xff\xfe\0\0", 4}, "UTF-32", "utf-32"},
        {{"\0\0\xfe\xff", 4}, "UTF-32", "utf-32"},
        {{"\xff\xfe", 2}, "UTF-16", "utf-16"},
        {{"\xfe\xff", 2}, "UTF-16", "utf-16"},
        {{"\xc3\xbf\xc3\xbe", 4}, "UTF-16", "utf-16"},
        {{"\xc3\xbe\xc3\xbf", 4}, "UTF-16", "utf-16"},
        {{"\xc3\xaf\xc2\xbb\xc2\xbf", 6}, "UTF-8", "utf-8"},
    };
    /* The last one is no mark of anything in a file that is read as UTF-8. */
    const size_t count = COUNT_OF(MARKS) - !encoding;
    for (size_t i = 0; i < count; i++) {
        const span mark = MARKS[i].mark;
        if (text.length < mark.length || memcmp(text.data, mark.data, mark.length) != 0)
            continue;
        error_set(err, DV_BAD_INPUT, "line 1 of file \"%s\" is %s, not %s", name, MARKS[i].name,
                  encoding ? encoding : "UTF-8");
        return error_hint(err, "Set \"encoding = %s\".", MARKS[i].setting);
    }
    return true;
}
