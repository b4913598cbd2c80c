#include "stage/format/member.h"

#include <utf8proc.h>

#include "common/base/address.h"
#include "stage/inbox/pattern.h"

enum { LISTED = 20 };

static instant day_of(instant date)
{
    return date == NO_INSTANT ? date : date - (date % ONE_DAY + ONE_DAY) % ONE_DAY;
}

/* The date in its name, or NO_INSTANT. */
static instant date_of_file(arena *a, const reader_options *options)
{
    const source *s = options->source;
    const pattern *p =
        s->files ? pattern_compile_with_parts(a, s->files, s->parts, &(dv_error){0}) : NULL;
    pattern_values values;
    return p && pattern_match_file(p, options->file->name, &values) ? values.date : NO_INSTANT;
}

/* A pattern without a folder matches in any, and ./ is the top one. Its date must be on the
 * delivered file's day. */
static bool matches(const pattern *p, const char *member, instant date)
{
    const char *folder = p->folder + (strncmp(p->folder, "./", 2) == 0 ? 2 : 0);
    if (!strchr(p->text, '/'))
        member = address_base_name(member);
    pattern_values values;
    if (strncmp(member, folder, strlen(folder)) != 0 ||
        !pattern_match_file(p, member + strlen(folder), &values))
        return false;
    return !p->has_date || date == NO_INSTANT || day_of(values.date) == day_of(date);
}

/* In NFC, as the members' names are. */
static const pattern *compile(arena *a, const source *s, const char *text, dv_error *err)
{
    char *composed = (char *)utf8proc_NFC((const utf8proc_uint8_t *)text);
    const char *copy = arena_copy(a, composed ? composed : text);
    free(composed);
    return pattern_compile_with_parts(a, copy, s->parts, err);
}

static const char *listed(arena *a, names list)
{
    const char *first =
        names_join(a, (names){list.items, list.count < LISTED ? list.count : LISTED}, ", ");
    return list.count <= LISTED ? first
                                : arena_printf(a, "%s and %zu more", first, list.count - LISTED);
}

static bool fail_without_pattern(arena *a, const reader_options *options, const char *name,
                                 names members, dv_error *err)
{
    if (names_have(members, "xl/workbook.xml")) {
        error_set(err, DV_BAD_INPUT, "file \"%s\" is an Excel workbook", name);
        return error_hint(err, "Set \"format = xlsx\".");
    }
    error_set(err, DV_BAD_INPUT, "file \"%s\" has %zu members", name, members.count);
    error_detail(err, "They are: %s.", listed(a, members));
    if (options->source->format.member)
        return error_hint(
            err,
            "\"member\" chooses only in the outer file. Have it delivered without the inner one, or unpack the outer one with \"convert\".");
    return error_hint(err, "Set \"member\" to a pattern for the one to read.");
}

size_t member_choose(arena *a, const reader_options *options, const char *wanted, const char *name,
                     names members, dv_error *err)
{
    if (members.count == 0) {
        error_set(err, DV_BAD_INPUT, "file \"%s\" has no members", name);
        error_hint(err, "Have it delivered again, or skip the batch.");
        return NOT_FOUND;
    }
    if (!wanted && members.count == 1)
        return 0;
    if (!wanted) {
        fail_without_pattern(a, options, name, members, err);
        return NOT_FOUND;
    }
    const pattern *p = compile(a, options->source, wanted, err);
    if (!p)
        return NOT_FOUND;
    const instant date = date_of_file(a, options);
    names found = {0};
    size_t index = NOT_FOUND;
    for (size_t i = 0; i < members.count; i++) {
        if (matches(p, members.items[i], date)) {
            names_add(a, &found, members.items[i]);
            index = i;
        }
    }
    if (found.count == 1)
        return index;
    if (found.count == 0) {
        error_set(err, DV_BAD_INPUT, "no member of file \"%s\" matches \"%s\"", name, wanted);
        error_detail(err, "It has: %s.", listed(a, members));
    } else {
        error_set(err, DV_BAD_INPUT, "%zu members of file \"%s\" match \"%s\"", found.count, name,
                  wanted);
        error_detail(err, "They are: %s.", listed(a, found));
    }
    error_hint(err, "Set \"member\" to a pattern that matches one.%s",
               p->has_date ? " {date} is the day in the delivered file's name; * is any text."
                           : "");
    return NOT_FOUND;
}
