#include "stage/csv/header/header_check.h"

#include <ctype.h>
#include <inttypes.h>

#include "common/model/identifier.h"
#include "stage/csv/header/header_collisions.h"
#include "stage/csv/non_data_rows.h"
#include "stage/csv/splitter.h"

bool header_check_is_essential(const source *s, const char *column)
{
    for (size_t k = 0; k < s->key_count; k++)
        for (size_t i = 0; s->keys[k].is_grain && i < s->keys[k].part_count; i++)
            if (text_equal(s->keys[k].parts[i].column, column))
                return true;
    return names_have(s->order_columns, column);
}

/* Whether a name is a run of whole words in a line. */
static bool mentions(arena *a, span line, const char *name)
{
    return strstr(arena_printf(a, "_%s_", identifier_normalise(a, line)),
                  arena_printf(a, "_%s_", name)) != NULL;
}

/* Whether one of the comments that start the file has the column. */
static bool is_in_comment(arena *a, const header_site *site, span prefix, const char *column)
{
    record rest = {.raw = site->start.text};
    for (record line; prefix.length > 0 && splitter_take_line(&rest, &line);) {
        if (line.raw.length < prefix.length ||
            memcmp(line.raw.data, prefix.data, prefix.length) != 0)
            return false;
        if (mentions(a, line.raw, column))
            return true;
    }
    return false;
}

/* For a line that seems to be misread, or no header at all. NULL if it looks like one. */
static const char *shape_hint(arena *a, const header_site *site, const header_line *h)
{
    const dialect *d = &h->dialect;
    const char *column = h->missing.items[0];
    const bool has_none = h->missing.count == site->options->required.count;
    const span line = {d->header_line, strlen(d->header_line)};
    if (has_none && is_in_comment(a, site, d->comment, column))
        return "If the header starts as a comment does, unset \"comment\".";
    if (has_none && !d->format->comment && non_data_comment_sign(line) &&
        site->next_line.length > 0 && site->next_line.data[0] == line.data[0])
        return "If many comment lines stand above the header, set \"comment\" to what they start with.";
    if (d->header.count == 1 && mentions(a, line, column))
        return strstr(d->header_line, "  ") ? "If its columns have fixed widths, set \"widths\"."
                                            : "If the line has several columns, set \"delimiter\".";
    if (has_none && !h->wordy)
        return "If the file has no header, set \"header = no\" and name its \"columns\".";
    return NULL;
}

static bool hint_at_missing(arena *a, const header_site *site, const header_line *h, dv_error *err)
{
    const source *s = site->options->source;
    const char *column = h->missing.items[0];
    if (names_have(s->excluded_columns, column))
        return error_hint(err, "Correct its name under \"exclude\", or remove it there.");
    const char *gone =
        header_check_is_essential(s, column) ? "" : " If it is gone, list it under \"optional\".";
    if (h->line == 0)
        return error_hint(err, "If the file has it, name it under \"columns\".%s", gone);
    const char *shape = h->dialect.verbatim ? NULL : shape_hint(a, site, h);
    if (shape)
        return error_hint(err, "%s", shape);
    const bool has_none = h->missing.count == site->options->required.count;
    return error_hint(
        err, "If it was renamed, set \"alias.%s\" to its new header.%s%s", column, gone,
        has_none && !h->dialect.verbatim
            ? " If the file has no header, set \"header = no\" and name its \"columns\"; if the header has several rows, set \"header_lines\"."
            : "");
}

static bool lacks_columns(arena *a, const header_site *site, const header_line *h, dv_error *err)
{
    error_set(err, DV_BAD_INPUT, "file \"%s\" lacks column%s \"%s\"", site->options->file->name,
              h->missing.count > 1 ? "s" : "", names_join(a, h->missing, "\", \""));
    if (h->dialect.verbatim)
        error_detail(err, "Its columns are: %s.", names_join(a, h->dialect.header, ", "));
    else if (h->line > 0)
        error_detail(err, "The nearest to a header is line %" PRId64 ", with: %s.", h->line,
                     names_join(a, h->dialect.header, ", "));
    return hint_at_missing(a, site, h, err);
}

/* Binary files would otherwise pass for text in an unknown encoding. */
static bool check_not_binary(const char *name, span text, dv_error *err)
{
    static const char CONVERT[] =
        "Have it delivered as text, or turn it into text with \"convert\".";
    static const char *const KINDS[][3] = {
        {"PK\3\4", "a workbook", "Set \"format = xlsx\"."},
        {"PAR1", "a Parquet file", "Set \"format = parquet\"."},
        {"\xd0\xcf\x11\xe0", "an old or encrypted spreadsheet", CONVERT},
        {"7z\xbc\xaf", "a 7z file", CONVERT},
        {"Rar!", "a RAR file", CONVERT}};
    for (size_t i = 0; i < COUNT_OF(KINDS); i++) {
        if (text.length < 4 || memcmp(text.data, KINDS[i][0], 4) != 0)
            continue;
        error_set(err, DV_BAD_INPUT, "file \"%s\" is %s", name, KINDS[i][1]);
        return error_hint(err, "%s", KINDS[i][2]);
    }
    return true;
}

/* Read as delimited text, a first row such as {"id": 1} would be a header with the right words. */
static bool check_not_json(const char *name, span text, dv_error *err)
{
    size_t at = 0;
    bool in_object = false;
    for (; at < text.length && text.data[at] && strchr("[{ \t\r\n", text.data[at]); at++)
        in_object |= text.data[at] == '{';
    if (!in_object || at == text.length || text.data[at] != '"')
        return true;
    error_set(err, DV_BAD_INPUT, "file \"%s\" is JSON", name);
    return error_hint(err, "Set \"format = %s\".", text.data[0] == '[' ? "json" : "jsonl");
}

static bool no_header(arena *a, const header_site *site, const header_line *h, dv_error *err)
{
    const char *name = site->options->file->name;
    const span text = site->start.text;
    const size_t valid = text_valid_length(text.data, text.length);
    const int64_t bad_line = 1 + splitter_count_lines((span){text.data, valid});
    if (valid < text.length && !check_not_binary(name, text, err))
        return false;
    const bool matched = h->missing.count < site->options->required.count;
    if (valid < text.length && (matched ? bad_line < h->line : bad_line <= HEADER_LINES) &&
        (site->start.whole || valid + 4 < text.length)) {
        error_set(err, DV_BAD_INPUT, "line %" PRId64 " of file \"%s\" is not valid UTF-8", bad_line,
                  name);
        return error_hint(err, "Set \"encoding\" to the file's, such as windows-1252 or utf-16le.");
    }
    if (h->fault)
        return error_set(err, DV_BAD_INPUT, "the header on line %" PRId64 " of file \"%s\" %s",
                         h->line, name, h->fault);
    return lacks_columns(a, site, h, err);
}

/* NEL, Unicode's line and paragraph separators and ASCII's record separator do not end a line here.
 * A file that uses them would pass for a header without rows. */
static bool check_line_ends(const header_site *site, const dialect *d, dv_error *err)
{
    static const char *const SIGNS[] = {"\xc2\x85", "\u2028", "\u2029", "\x1e"};
    for (size_t i = 0; site->next_line.length == 0 && i < d->labels.count; i++) {
        for (size_t j = 0; j < COUNT_OF(SIGNS); j++) {
            if (!strstr(d->labels.items[i], SIGNS[j]))
                continue;
            error_set(err, DV_BAD_INPUT,
                      "file \"%s\" ends its lines with a sign other than LF, CRLF or CR",
                      site->options->file->name);
            return error_hint(err, "Have it delivered with one of those.");
        }
    }
    return true;
}

/* The sign on both sides of every delimiter in the header, or 0. */
static char flanking_sign(const dialect *d)
{
    const char *at = strchr(d->header_line, d->delimiter);
    if (!at || at == d->header_line)
        return 0;
    const char sign = at[-1];
    if (!ispunct((unsigned char)sign) || sign == '"' || sign == d->quote || sign == d->delimiter)
        return 0;
    for (; at; at = strchr(at + 1, d->delimiter))
        if (at[-1] != sign || at[1] != sign)
            return 0;
    return sign;
}

/* The names in id~|~name and 'id','name' come out right, but each value would keep the sign. */
static bool check_delimiter(const header_site *site, const header_line *h, dv_error *err)
{
    const dialect *d = &h->dialect;
    const char sign = flanking_sign(d);
    if (!sign || d->format->delimiter || d->format->width_count > 0 ||
        !memchr(site->next_line.data, sign, site->next_line.length))
        return true;
    error_set(err, DV_BAD_INPUT,
              "line %" PRId64 " of file \"%s\" has %c on both sides of each separator", h->line,
              site->options->file->name, sign);
    static const char OTHERWISE[] =
        "If the sign belongs to the values, set \"delimiter\" to the separator alone.";
    if (d->header_line[0] == sign)
        return error_hint(err, "Set \"quote = %c\". %s", sign, OTHERWISE);
    return error_hint(err, "Set \"delimiter = %c%c%c\". %s", sign, d->delimiter, sign, OTHERWISE);
}

bool header_check(arena *a, const header_site *site, const header_line *h, dv_error *err)
{
    const dialect *d = &h->dialect;
    const char *name = site->options->file->name;
    if (h->line == 0 && h->missing.count > 0)
        return lacks_columns(a, site, h, err);
    if (h->line == 0)
        return true;
    const bool may_be_json =
        h->fault || h->missing.count > 0 || strpbrk(d->header_line, "{[") == d->header_line;
    if (may_be_json && !d->verbatim && !check_not_json(name, site->start.text, err))
        return false;
    if (d->header.count > COLUMN_LIMIT) {
        error_set(err, DV_BAD_INPUT, "file \"%s\" has more than %d columns", name, COLUMN_LIMIT);
        return error_hint(err, "Deliver it as several sources that share a key.");
    }
    if (!d->verbatim && !check_line_ends(site, d, err))
        return false;
    if (h->fault || h->missing.count > 0)
        return no_header(a, site, h, err);
    if (!d->verbatim && !check_delimiter(site, h, err))
        return false;
    return header_collisions_check(a, site->options, d->labels, err);
}
