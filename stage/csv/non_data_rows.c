/* Every row passes through here, so each test gives up at the first byte that it can. */
#include "stage/csv/non_data_rows.h"

#include <strings.h>
#include <utf8proc.h>

bool non_data_is_rule(const dialect *d, split_line line)
{
    for (const char *c = line.raw.data; c < line.raw.data + line.raw.length; c++)
        if (*c != '-' && *c != '+' && *c != ' ' && !is_delimiter_byte(d, *c))
            return false;
    size_t filled = 0;
    for (size_t i = 0; i < line.count; i++)
        filled += trim_spaces(line.values[i]).length > 0;
    /* Dashes in just one field of a whole row are a value, unless they span the header. */
    const bool spans = d->header_line && d->header_line[0] == d->delimiter &&
                       line.raw.length == strlen(d->header_line);
    return (filled > 1 || line.count < d->header.count || spans) &&
           memmem(line.raw.data, line.raw.length, "---", 3);
}

static bool is_total_word(span text)
{
    static const char *const WORDS[] = {"total", "totals", "subtotal", "grand total"};
    text = trim_spaces(text);
    if (text.length < strlen("total") || text.data[0] <= '9')
        return false;
    text.length -= text.data[text.length - 1] == ':';
    for (size_t i = 0; i < COUNT_OF(WORDS); i++)
        if (strlen(WORDS[i]) == text.length && strncasecmp(text.data, WORDS[i], text.length) == 0)
            return true;
    return false;
}

static bool has_letter(span text)
{
    for (size_t i = 0; i < text.length;) {
        utf8proc_int32_t code = 0;
        const utf8proc_ssize_t bytes = utf8proc_iterate((const utf8proc_uint8_t *)text.data + i,
                                                        (utf8proc_ssize_t)(text.length - i), &code);
        const utf8proc_category_t category = utf8proc_category(code);
        if (bytes < 1 || (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LO))
            return true;
        i += (size_t)bytes;
    }
    return false;
}

bool non_data_is_total(split_line line)
{
    size_t first = 0;
    while (first < line.count && line.values[first].length == 0)
        first++;
    if (first == line.count || !is_total_word(line.values[first]))
        return false;
    bool digits = false;
    for (const span *v = line.values + first + 1; v < line.values + line.count; v++) {
        if (has_letter(*v))
            return false;
        for (size_t i = 0; i < v->length; i++)
            digits |= v->data[i] >= '0' && v->data[i] <= '9';
    }
    return digits;
}

const char *non_data_comment_sign(span line)
{
    static const char *const SIGNS[] = {"#", "//", "--"};
    for (size_t i = 0; i < COUNT_OF(SIGNS); i++)
        if (line.length >= strlen(SIGNS[i]) && memcmp(line.data, SIGNS[i], strlen(SIGNS[i])) == 0)
            return SIGNS[i];
    return NULL;
}
