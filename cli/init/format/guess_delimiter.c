/* The delimiter is the one that gives the most lines the same number of fields, and leaves the
 * fewest other delimiters inside them. So 1,5;2,5 has two decimal commas and not three fields.
 * Lines that no delimiter fits have fixed widths, or one column, or are no table. */
#include "cli/init/format/guess_delimiter.h"

#include <strings.h>

enum { FEWEST_ALIGNED = 3, LONG_RECORD = 40, SENTENCE_WORDS = 7 };

typedef enum {
    SIGN_USUAL, /* the reader tries it */
    SIGN_RARE,
    SIGN_IN_TEXT, /* values have it too, so it must fit every line */
} sign_kind;

typedef struct {
    const char *bytes;
    const char *spelling;
    sign_kind kind;
} sign;

/* Of two that fit as well, the earlier is taken. */
static const sign SIGNS[] = {
    {"~|~", "~|~", SIGN_RARE},  {"|~|", "|~|", SIGN_RARE},    {"||", "||", SIGN_RARE},
    {"\t", "tab", SIGN_USUAL},  {";", "\";\"", SIGN_USUAL},   {"|", "|", SIGN_USUAL},
    {",", "\",\"", SIGN_USUAL}, {"\x01", "\\x01", SIGN_RARE}, {"\x1f", "\\x1f", SIGN_RARE},
    {"~", "~", SIGN_RARE},      {"^", "^", SIGN_RARE},        {" ", "space", SIGN_IN_TEXT}};

static bool read_with(const draft_text *reading, const sample_file *sample, delimiter_guess *split,
                      dv_error *err)
{
    draft_text format = {.arena = reading->arena};
    draft_append(&format, reading);
    draft_write(&format, "%s", split->key);
    return sample_lines_first(&format, split->widths, sample, &split->first, err);
}

static const char *other_format(const sample_lines *e)
{
    static const char *const STARTS[][2] = {
        {"{\"", "JSON"},    {"{ \"", "JSON"}, {"[{", "JSON"},        {"[[", "JSON"},
        {"[\"", "JSON"},    {"<?xml", "XML"}, {"<!doctype", "HTML"}, {"<html", "HTML"},
        {"<table", "HTML"}, {"%PDF", "PDF"}};
    const char *line = e->lines[0].raw + strspn(e->lines[0].raw, " \t");
    if (text_equal(line, "{") || text_equal(line, "["))
        return "JSON";
    for (size_t i = 0; i < COUNT_OF(STARTS); i++)
        if (strncasecmp(line, STARTS[i][0], strlen(STARTS[i][0])) == 0)
            return STARTS[i][1];
    const char *last = e->lines[e->count - 1].raw;
    return line[0] == '<' && strchr(line, '>') && strchr(last, '<') ? "XML" : NULL;
}

static bool not_a_table(const sample_file *sample, const char *what, dv_error *err)
{
    error_set(err, DV_BAD_INPUT, "file \"%s\" is %s, not a table of delimited or fixed-width text",
              sample->name, what);
    return error_hint(
        err,
        "Have it delivered as CSV, JSON Lines or a JSON array of objects, or turn it into one of those with \"convert\".");
}

static bool first_line_is_shifted(const sample_file *sample, dv_error *err)
{
    error_set(err, DV_BAD_INPUT,
              "file \"%s\" is fixed-width, but its first line does not line up with the rows",
              sample->name);
    return error_hint(
        err,
        "Write its source with \"widths\" and \"columns\" from the sender's layout, and \"skip_lines\" for the lines above the rows.");
}

/* Comments may outnumber the rows, and say nothing of their delimiter. */
static sample_lines without_comments(arena *a, const sample_lines *e)
{
    sample_lines rest = {0};
    for (size_t i = 0; i < e->count; i++)
        if (e->lines[i].raw[0] != '#')
            *ARENA_PUSH(a, rest.lines, rest.count) = e->lines[i];
    return rest.count > 1 ? rest : *e;
}

/* 0 for a delimiter that does not part these lines, and above 1 for one that fits them all. */
static double fit_of(const sample_lines *e, sign_kind kind)
{
    size_t fitting = 0;
    const size_t usual = sample_lines_usual_fields(e, &fitting);
    size_t parted = 0;
    size_t cells = 0;
    size_t mixed = 0;
    for (const sample_line *line = e->lines; line < e->lines + e->count; line++) {
        parted += line->found != 1;
        for (size_t i = 0; line->found == usual && i < line->width; i++, cells++)
            mixed += line->cells[i].kind == CELL_TEXT && strpbrk(line->cells[i].text, ",;\t|~^");
    }
    if (kind == SIGN_IN_TEXT &&
        (fitting < e->count || e->count < FEWEST_ALIGNED || usual < 3 || mixed > 0))
        return 0;
    const bool enough = fitting * (usual > 2 ? 4 : 2) >= e->count || parted * 10 >= e->count * 9;
    if (!enough || cells == 0)
        return 0;
    const double share = (double)(fitting + parted) / (double)(2 * e->count);
    return (fitting == e->count) + share * (1 - (double)mixed / (double)(2 * cells));
}

static bool has_sign(const sample_lines *e, const sign *s)
{
    for (size_t i = 0; i < e->count; i++)
        if (strstr(e->lines[i].raw, s->bytes))
            return true;
    return false;
}

static size_t count_characters(const char *text)
{
    size_t count = 0;
    for (; *text; text++)
        count += (*text & 0xc0) != 0x80;
    return count;
}

static void mark_ink(const char *text, bool *ink)
{
    for (; *text; text++)
        if ((*text & 0xc0) != 0x80)
            *ink++ |= *text != ' ';
}

/* Whether at least `blanks` blanks in a row stand between two inked positions. */
static bool has_gap(const bool *ink, size_t start, size_t end, size_t blanks)
{
    size_t inked = NOT_FOUND;
    for (size_t at = start; at < end; at++) {
        if (ink[at] && inked != NOT_FOUND && at - inked > blanks)
            return true;
        if (ink[at])
            inked = at;
    }
    return false;
}

/* The positions at which lines have text. */
typedef struct {
    bool *first;
    bool *below; /* any line but the first */
} line_ink;

typedef struct {
    names widths;
    bool shifted; /* the first line does not line up with the columns below it */
} alignment;

/* A field with two labels far apart, above two columns, would merge them. */
static void add_field(arena *a, const line_ink *ink, size_t start, size_t end, alignment *out)
{
    names_add(a, &out->widths, text_number(a, (int64_t)(end - start)));
    out->shifted |= has_gap(ink->first, start, end, 2) && has_gap(ink->below, start, end, 1);
}

/* A field starts where the first line has text behind a position that is blank in every line. */
static alignment find_alignment(arena *a, const sample_lines *e)
{
    size_t longest = 0;
    size_t padded = 0;
    for (size_t i = 0; i < e->count; i++) {
        const size_t length = count_characters(e->lines[i].raw);
        longest = length > longest ? length : longest;
        padded += strstr(e->lines[i].raw, "  ") != NULL;
    }
    alignment found = {0};
    if (e->count < FEWEST_ALIGNED || padded * 2 <= e->count)
        return found;
    const line_ink ink = {ARENA_NEW(a, bool, longest + 1), ARENA_NEW(a, bool, longest + 1)};
    for (size_t i = 0; i < e->count; i++)
        mark_ink(e->lines[i].raw, i == 0 ? ink.first : ink.below);
    size_t start = 0;
    size_t run = 0;
    size_t labelled = NOT_FOUND;
    for (size_t at = 0; at < longest; at++) {
        if (!ink.first[at] && !ink.below[at])
            run = at + 1;
        if (ink.first[at] && labelled != NOT_FOUND && labelled != run) {
            add_field(a, &ink, start, run, &found);
            start = run;
        }
        if (ink.first[at])
            labelled = run;
    }
    if (found.widths.count > 0)
        add_field(a, &ink, start, longest, &found);
    return found;
}

/* Records whose fields touch show nothing but their equal length. */
static bool equally_long(const sample_lines *e)
{
    const size_t length = count_characters(e->lines[e->count / 2].raw);
    size_t alike = 0;
    bool padded = false;
    for (size_t i = 0; i < e->count; i++) {
        alike += count_characters(e->lines[i].raw) == length;
        padded |= strstr(e->lines[i].raw, "  ") != NULL;
    }
    return alike > 1 && alike + 2 >= e->count &&
           (padded || (length >= LONG_RECORD && alike == e->count));
}

static bool is_prose(const sample_lines *e)
{
    size_t words = 0;
    for (size_t i = 0; i < e->count; i++)
        words += cell_count_words(e->lines[i].raw);
    return cell_count_words(e->lines[0].raw) > 2 && words >= SENTENCE_WORDS * e->count;
}

static bool read_first_lines(const draft_text *reading, const sample_file *sample,
                             delimiter_guess *out, dv_error *err)
{
    if (!read_with(reading, sample, out, err))
        return false;
    if (out->first.count > 0)
        return true;
    error_set(err, DV_BAD_INPUT, "file \"%s\" has only blank lines", sample->name);
    return error_hint(err, "Name a sample that has rows.");
}

bool guess_delimiter_of_sheet(const draft_text *reading, const sample_file *sample,
                              delimiter_guess *out, dv_error *err)
{
    *out = (delimiter_guess){.key = "delimiter = comma"};
    return read_first_lines(reading, sample, out, err);
}

bool guess_delimiter(const draft_text *reading, const sample_file *sample, delimiter_guess *out,
                     dv_error *err)
{
    arena *a = reading->arena;
    delimiter_guess whole = {.key = "delimiter = tab"};
    if (!read_first_lines(reading, sample, &whole, err))
        return false;
    const sample_lines *lines = &whole.first;
    if (other_format(lines))
        return not_a_table(sample, other_format(lines), err);

    double best = 0;
    for (const sign *s = SIGNS; s < SIGNS + COUNT_OF(SIGNS); s++) {
        if (!has_sign(lines, s) || (s->kind == SIGN_IN_TEXT && best > 0))
            continue;
        delimiter_guess split = {.key = arena_printf(a, "delimiter = %s", s->spelling),
                                 .needs_key = s->kind != SIGN_USUAL};
        /* Under the wrong delimiter, a quote may seem to stay open past the reader's limit. */
        if (!read_with(reading, sample, &split, &(dv_error){0}))
            continue;
        const sample_lines rows = without_comments(a, &split.first);
        const double fit = fit_of(&rows, s->kind);
        if (fit > best) {
            best = fit;
            *out = split;
        }
    }
    /* Values of a fixed-width file may have commas, but then its first line has none. */
    if (best > 0 && out->first.lines[0].found != 1)
        return true;
    const alignment aligned = find_alignment(a, lines);
    const names widths = aligned.widths;
    size_t fitting = 0;
    if (widths.count > (best > 0 ? sample_lines_usual_fields(&out->first, &fitting) : 1)) {
        if (aligned.shifted)
            return first_line_is_shifted(sample, err);
        *out = (delimiter_guess){
            .key = arena_printf(a, "widths = %s", names_join(a, widths, ", ")),
            .needs_key = true,
            .widths = widths.count,
            .advice =
                "The samples are fixed-width. Check \"widths\" against the sender's layout: "
                "only blanks show where a field ends."};
        return read_with(reading, sample, out, err);
    }
    if (best > 0)
        return true;
    *out = whole;
    if (equally_long(lines)) {
        error_set(err, DV_BAD_INPUT,
                  "file \"%s\" is fixed-width, and does not show where its fields end",
                  sample->name);
        return error_hint(
            err, "Write its source with \"widths\" and \"columns\" from the sender's layout.");
    }
    if (is_prose(lines))
        return not_a_table(sample, "running text", err);
    out->advice =
        "No delimiter was found, so each line is one value. If it has several, set "
        "\"delimiter\" or \"widths\".";
    return true;
}
