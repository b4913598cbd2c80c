#include "vault/baseline/retype.h"

#include "common/base/blank.h"

enum { NUMERIC_SCALE_AT = 6, SHOWN_BYTES = 80 };

static bool has_word(names words, span text)
{
    for (size_t i = 0; i < words.count; i++)
        if (strlen(words.items[i]) == text.length &&
            memcmp(words.items[i], text.data, text.length) == 0)
            return true;
    return false;
}

static bool is_column_null(const source *s, const char *column, span text)
{
    for (size_t i = 0; i < s->format.column_null_count; i++)
        if (text_equal(s->format.column_nulls[i].column, column))
            return has_word(s->format.column_nulls[i].words, text);
    return false;
}

/* Only text is still spelled as it was delivered. */
static value_format format_of(const retyper *r, const source *s)
{
    const size_t index = model_type_index(s, r->to->source_column);
    value_format format = s->types[index].format;
    if (r->from != TYPE_TEXT)
        format.decimal_mark = '.';
    if (r->from == TYPE_DATE || r->from == TYPE_TIMESTAMP) {
        format.pattern = NULL;
        format.alternatives = (names){0};
    }
    return format;
}

/* The canonical text of 1.50 is 1.5, and only the binary form tells how many decimals it had. */
static void pad_decimals(retyper *r)
{
    const unsigned char *scale = (const unsigned char *)r->binary.data + NUMERIC_SCALE_AT;
    const size_t wanted = (size_t)scale[0] << 8 | scale[1];
    const char *point = memchr(r->text.data, '.', r->text.length);
    size_t decimals = point ? (size_t)(r->text.data + r->text.length - point) - 1 : 0;
    if (!point && wanted > 0)
        buffer_add_text(&r->text, ".");
    for (; decimals < wanted; decimals++)
        buffer_add_text(&r->text, "0");
}

bool retype_value(retyper *r, const source *s, span *value, dv_error *err)
{
    if (r->to->type == TYPE_TEXT)
        return true;
    const span given = *value;
    const span trimmed = blank_trim(given);
    *value = (span){0};
    if (is_column_null(s, r->to->source_column, trimmed))
        return true;
    const value_format format = format_of(r, s);
    r->text.length = r->binary.length = 0;
    const char *fault = value_parse(&format, given, &r->text, &r->binary);
    if (fault && has_word(s->format.null_words, trimmed))
        return true;
    if (fault) {
        error_set(err, DV_BAD_INPUT, "the value \"%.*s\" of column \"%s\" %s",
                  (int)(given.length < SHOWN_BYTES ? given.length : SHOWN_BYTES), given.data,
                  r->to->source_column, fault);
        return error_hint(err,
                          "Put the type back, or give it a format that fits. If the value means "
                          "NULL, list it in null.%s.",
                          r->to->source_column);
    }
    if (r->to->type == TYPE_DECIMAL && !r->to->is_hub_key && r->text.length > 0)
        pad_decimals(r);
    *value = buffer_span(&r->text);
    return true;
}

void retype_free(retyper *r)
{
    buffer_free(&r->text);
    buffer_free(&r->binary);
}
