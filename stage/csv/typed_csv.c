#include "stage/csv/typed_csv.h"

bool typed_csv_is_native(span field)
{
    if (field.length == 0)
        return false;
    const char first = field.data[0];
    return (first >= '0' && first <= '9') || first == '-' ||
           (field.length == strlen("true") && memcmp(field.data, "true", field.length) == 0) ||
           (field.length == strlen("false") && memcmp(field.data, "false", field.length) == 0);
}

void typed_csv_add_quoted(buffer *out, span text)
{
    char *const start = buffer_reserve(out, 2 * text.length + 2);
    char *at = start;
    *at++ = '"';
    for (size_t i = 0; i < text.length; i++) {
        if (text.data[i] == '"')
            *at++ = '"';
        *at++ = text.data[i];
    }
    *at++ = '"';
    out->length += (size_t)(at - start);
}

/* Other text stays bare, so that `comment` and `trailer` find it. */
void typed_csv_add_text(buffer *out, span text)
{
    if (text.length == 0)
        return;
    bool quote = typed_csv_is_native(text) || text.data[0] == '=' || text.data[0] == ' ';
    for (size_t i = 0; i < text.length; i++) {
        const char c = text.data[i];
        quote |= c == ',' || c == '"' || c == '\r' || c == '\n';
    }
    if (quote)
        typed_csv_add_quoted(out, text);
    else
        buffer_add(out, text.data, text.length);
}

/* Moves past the next row's line end. False if there is none. */
static bool take_row(span text, size_t *at)
{
    for (bool in_quotes = false; *at < text.length;) {
        const char c = text.data[(*at)++];
        in_quotes ^= c == '"';
        if (c == '\n' && !in_quotes)
            return true;
    }
    return false;
}

int64_t typed_csv_count_rows(span text)
{
    int64_t rows = 0;
    for (size_t at = 0; take_row(text, &at);)
        rows++;
    return rows;
}

size_t typed_csv_skip_rows(span text, int64_t rows)
{
    size_t at = 0;
    while (rows > 0 && take_row(text, &at))
        rows--;
    return at;
}
