/* The first sample is opened as a load would open it. Where that needs a choice, it is opened again
 * with a key for each thing that can be chosen:
 *
 *   day_20260301.zip -+- member = orders_*.csv
 *                     +- member = prices.xlsx -+- sheet = Retail
 *                     |                        +- sheet = Trade
 *                     +- member = events.txt --- format = jsonl
 */
#include "cli/init/format/guess_tables.h"

#include <ctype.h>

#include "cli/init/guess_pattern.h"
#include "common/base/address.h"
#include "common/config/environment.h"
#include "stage/archive/file_stream.h"
#include "stage/io/decoder.h"

enum { TABLE_LIMIT = 100, START_BYTES = 256 << 10 };

/* What opening a sample shows. */
typedef struct {
    dv_error fault;
    names members;
    names sheets;
    file_kind kind;
    const char *start; /* of its text */
} opening;

typedef struct {
    arena *arena;
    const sample_file *samples;
    size_t count;
    table_guesses *out;
} table_search;

static void open_contents(arena *a, const reader_options *options, file_stream *stream,
                          opening *out)
{
    contents *c = contents_open(a, options, file_stream_bytes(stream), &out->fault);
    if (!c)
        return;
    buffer start = {0};
    (void)byte_source_fill(contents_text(c), &start, START_BYTES, &out->fault);
    out->kind = contents_kind(c);
    out->start = buffer_finish(&start, a);
    contents_close(c);
}

/* A fault of the sample is no failure. */
static bool open_sample(const draft_text *keys, const sample_file *sample, opening *out,
                        dv_error *err)
{
    arena *a = keys->arena;
    *out = (opening){.start = ""};
    const model *m = draft_format_model(keys, err);
    batch_file file = {.path = sample->path, .name = sample->name};
    file_stream *stream = m ? file_stream_open(a, m, NULL, &file, false, err) : NULL;
    if (!stream)
        return false;
    const reader_options options = {.model = m,
                                    .source = &m->sources[0],
                                    .file = &file,
                                    .members = &out->members,
                                    .sheets = &out->sheets};
    open_contents(a, &options, stream, out);
    file_stream_close(stream);
    if (out->fault.code == DV_OK || out->fault.code == DV_BAD_INPUT)
        return true;
    *err = out->fault;
    return false;
}

static table_guess with_key(const table_guess *before, const char *key, const char *value)
{
    arena *a = before->keys.arena;
    table_guess t = {.keys = {.arena = a}, .title = before->title, .name = before->name};
    draft_append(&t.keys, &before->keys);
    const bool plain =
        *value && !strpbrk(value, ";#\"'") && *value != ' ' && value[strlen(value) - 1] != ' ';
    const char *quote = plain ? "" : strchr(value, '"') ? "'" : "\"";
    draft_write(&t.keys, "%s = %s%s%s", key, quote, environment_escape(a, value), quote);
    return t;
}

static bool add_table(const table_search *s, table_guess table, const opening *o, dv_error *err)
{
    if (s->out->count == TABLE_LIMIT) {
        error_set(err, DV_USAGE, "sample \"%s\" holds more than %d tables", s->samples->name,
                  TABLE_LIMIT);
        return error_hint(err, "Draft from a copy with fewer members or sheets.");
    }
    table.kind = o->kind;
    table.fault = o->fault;
    *ARENA_PUSH(s->arena, s->out->items, s->out->count) = table;
    return true;
}

static bool add_sheets(const table_search *s, const table_guess *workbook, names sheets,
                       dv_error *err)
{
    for (size_t i = 0; i < sheets.count; i++) {
        table_guess table = with_key(workbook, "sheet", sheets.items[i]);
        table.title = arena_printf(s->arena, "sheet \"%s\"", sheets.items[i]);
        const char *name =
            guess_pattern_name(s->arena, (span){sheets.items[i], strlen(sheets.items[i])});
        /* The workbook's name says more than "Sheet1". */
        if (strncmp(name, "sheet", strlen("sheet")) != 0)
            table.name = name;
        if (!add_table(s, table, &(opening){.kind = FILE_XLSX}, err))
            return false;
    }
    return true;
}

static const char *skip_spaces(const char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

/* The format that the bytes show, or FILE_BY_NAME if they say nothing against the name. */
static file_kind evident_kind(const opening *o)
{
    if (names_have(o->members, "xl/workbook.xml"))
        return FILE_XLSX;
    if (o->fault.code != DV_OK)
        return strstr(o->fault.hint, "format = csv") ? FILE_CSV : FILE_BY_NAME;
    if (o->kind == FILE_XLSX || o->kind == FILE_PARQUET)
        return FILE_BY_NAME;
    if (strncmp(o->start, "PAR1\x15", strlen("PAR1\x15")) == 0)
        return FILE_PARQUET;
    const bool has_mark = strncmp(o->start, UTF8_BOM, strlen(UTF8_BOM)) == 0;
    const char *first = skip_spaces(o->start + (has_mark ? strlen(UTF8_BOM) : 0));
    if (*first == '[' && *skip_spaces(first + 1) == '{')
        return FILE_JSON;
    if (*first != '{' || *skip_spaces(first + 1) != '"' || o->kind == FILE_JSONL)
        return FILE_BY_NAME;
    /* A lone object may be one row, or a wrapper around many. The reader of arrays asks which. */
    return *skip_spaces(strchrnul(first, '\n')) == '{' ? FILE_JSONL : FILE_JSON;
}

/* For a file or a member, which `o` shows as the table's keys open it. */
static bool add_file(const table_search *s, table_guess table, opening *o, dv_error *err)
{
    const file_kind evident = evident_kind(o);
    if (evident != FILE_BY_NAME && evident != o->kind) {
        table = with_key(&table, "format", file_kind_word(evident));
        if (!open_sample(&table.keys, s->samples, o, err))
            return false;
    }
    /* For delimited text that is left to guess_encoding.c. */
    const bool is_json = o->kind == FILE_JSON || o->kind == FILE_JSONL;
    if (is_json && (strncmp(o->start, "\xff\xfe", 2) == 0 || strncmp(o->start, "\xfe\xff", 2) == 0))
        table = with_key(&table, "encoding", "utf-16");
    /* A later sample may have more sheets than the first. */
    bool needs_sheet = o->sheets.count > 1;
    for (size_t i = 1; i < s->count && o->sheets.count == 1 && !needs_sheet; i++) {
        opening later;
        if (!open_sample(&table.keys, &s->samples[i], &later, err))
            return false;
        needs_sheet = later.sheets.count > 1;
    }
    return needs_sheet ? add_sheets(s, &table, o->sheets, err) : add_table(s, table, o, err);
}

/* A member's date need not be that of the delivered file, so a star stands for it. */
static const char *starred(arena *a, const char *pattern_text)
{
    buffer out = {0};
    for (const char *at = pattern_text; *at; at++) {
        buffer_add(&out, *at == '{' ? "*" : at, 1);
        at += *at == '{' ? strcspn(at, "}") : 0;
    }
    return buffer_finish(&out, a);
}

/* By the loosest pattern that matches no other member. */
static bool add_member(const table_search *s, const char *member, dv_error *err)
{
    arena *a = s->arena;
    const char *own = guess_pattern(a, address_base_name(member));
    const char *patterns[] = {starred(a, own), starred(a, guess_pattern(a, member)), member};
    const table_guess whole = {.keys = {.arena = a},
                               .title = arena_printf(a, "member \"%s\"", member),
                               .name = guess_pattern_source_name(a, own)};
    table_guess table = whole;
    opening o = {0};
    for (size_t i = 0; i < COUNT_OF(patterns); i++) {
        table = with_key(&whole, "member", patterns[i]);
        if (!open_sample(&table.keys, s->samples, &o, err))
            return false;
        if (!strstr(o.fault.hint, "\"member\""))
            break;
    }
    return add_file(s, table, &o, err);
}

bool guess_tables(arena *a, const sample_file *samples, size_t count, table_guesses *out,
                  dv_error *err)
{
    *out = (table_guesses){0};
    const table_search s = {a, samples, count, out};
    const table_guess whole = {.keys = {.arena = a}};
    opening o;
    if (!open_sample(&whole.keys, samples, &o, err))
        return false;
    if (o.members.count < 2 || evident_kind(&o) == FILE_XLSX)
        return add_file(&s, whole, &o, err);
    for (size_t i = 0; i < o.members.count; i++)
        if (!add_member(&s, o.members.items[i], err))
            return false;
    return true;
}
