#include "vault/baseline/copy_text.h"

static const char LETTERS[256] = {['\\'] = '\\', ['\t'] = 't', ['\n'] = 'n', ['\r'] = 'r'};
static const char SIGNS[256] = {['\\'] = '\\', ['t'] = '\t', ['n'] = '\n', ['r'] = '\r',
                                ['b'] = '\b',  ['f'] = '\f', ['v'] = '\v'};

void copy_text_add_row(buffer *out, const span *row, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        char *const start = buffer_reserve(out, 2 * row[i].length + 3);
        char *to = start;
        if (!row[i].data) {
            *to++ = '\\';
            *to++ = 'N';
        }
        for (size_t at = 0; row[i].data && at < row[i].length; at++) {
            const char letter = LETTERS[(unsigned char)row[i].data[at]];
            if (letter) {
                *to++ = '\\';
                *to++ = letter;
            } else {
                *to++ = row[i].data[at];
            }
        }
        *to++ = i + 1 < count ? '\t' : '\n';
        out->length += (size_t)(to - start);
    }
}

static span unescape(char *value, size_t length)
{
    char *to = memchr(value, '\\', length);
    if (!to)
        return (span){value, length};
    if (length == 2 && value[0] == '\\' && value[1] == 'N')
        return (span){0};
    for (const char *from = to; from < value + length; from++) {
        if (*from == '\\' && from + 1 < value + length)
            *to++ = SIGNS[(unsigned char)*++from];
        else
            *to++ = *from;
    }
    return (span){value, (size_t)(to - value)};
}

bool copy_text_split(char *line, size_t length, span *row, size_t count)
{
    char *const end = line + length;
    for (size_t i = 0; i < count; i++) {
        char *tab = memchr(line, '\t', (size_t)(end - line));
        row[i] = unescape(line, (size_t)((tab ? tab : end) - line));
        if (!tab)
            return i + 1 == count;
        line = tab + 1;
    }
    return false;
}
