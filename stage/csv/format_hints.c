#include "stage/csv/format_hints.h"

#include "stage/csv/non_data_rows.h"

static const char COMMENT[] = "; if it is a comment, set \"comment\" to the sign that starts it";

static bool may_be_comment(const dialect *d, span raw)
{
    return d->comment.length == 0 && non_data_comment_sign(raw);
}

static bool has_pair(span raw, char first, char second)
{
    return memmem(raw.data, raw.length, (char[]){first, second}, 2) != NULL;
}

static bool opens_field(const dialect *d, span raw, char quote)
{
    return raw.data[0] == quote || has_pair(raw, d->delimiter, quote);
}

const char *format_hint_for_quotes(const dialect *d, const record *r)
{
    if (may_be_comment(d, r->raw))
        return COMMENT;
    if (has_pair(r->raw, '\\', d->quote))
        return d->escape ? "; if a backslash is data, set \"escape = none\""
                         : "; if a backslash escapes a quote, set \"escape = backslash\"";
    return r->flaw == RECORD_OPEN_QUOTE
               ? "; if quotes are data, set \"quote = none\""
               : "; have the quotes inside a value doubled or, if all quotes are data, set \"quote = none\"";
}

static const char *remedy_for_too_many(const dialect *d, span raw)
{
    if (d->format->width_count > 0)
        return "";
    if (!d->escape && has_pair(raw, '\\', d->delimiter))
        return "; if a backslash escapes the delimiter, set \"escape = backslash\"";
    if (d->quote != '"' && opens_field(d, raw, '"'))
        return "; if double quotes enclose a value, unset \"quote\"";
    if (d->quote != '\'' && opens_field(d, raw, '\''))
        return "; if single quotes enclose a value, set \"quote = '\"";
    return "";
}

const char *format_hint_for_count(const dialect *d, const record *r, size_t count)
{
    const span raw = r->raw;
    if (d->verbatim)
        return "";
    if (may_be_comment(d, raw))
        return COMMENT;
    const bool on_top = !d->format->has_header && r->line == d->first_row_line;
    if (count > d->header.count) {
        const char *remedy = remedy_for_too_many(d, raw);
        return on_top && !*remedy ? "; if it stands above the rows, count it in \"skip_lines\""
                                  : remedy;
    }
    if (d->escape && has_pair(raw, d->escape, d->delimiter))
        return "; if a backslash is data, set \"escape = none\"";
    if (on_top)
        return "; if it stands above the rows, count it in \"skip_lines\", and if it is one, set \"short_rows = pad\"";
    return "; if it is a footer, set \"trailer\", and if a row, \"short_rows = pad\"";
}
