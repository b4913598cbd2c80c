/* A first pass over each sample notes gaps and types and keeps hashes of its first rows, on which
 * keys are tried. Only a key that holds there costs another pass. */
#include "cli/init_survey.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <xxhash.h>

#include "stage/fields.h"
#include "stage/listing.h"

enum {
    ROW_LIMIT = 2000000,
    BYTE_LIMIT = 400 << 20,
    KEPT_CELLS = 1 << 19,   /* in all samples together */
    FEWEST_CELLS = 1 << 13, /* of one sample */
};

static const value_type SUGGESTED[] = {TYPE_INTEGER, TYPE_DECIMAL, TYPE_DATE, TYPE_TIMESTAMP,
                                       TYPE_BOOLEAN};

/* One reading of one sample. */
typedef struct {
    arena *arena;
    model model;
    batch_file file;
    reader *reader;
    field_parser *parser;
    hasher *hasher;
    chunk chunk;
    size_t next;
    size_t rows;
    size_t bytes;
    bool failed;
    bool cut_short;
    const record *record;
} pass;

static bool pass_open(pass *p, const source *s, const char *path, bool any_header, dv_error *err)
{
    *p = (pass){.arena = arena_new(), .file = {.path = path}};
    p->file.name = listing_printable(p->arena, path);
    const reader_options options = {
        .model = &p->model, .source = s, .file = &p->file, .any_header = any_header};
    p->reader = reader_open(p->arena, &options, err);
    p->parser = p->reader ? field_parser_new(reader_dialect(p->reader)) : NULL;
    p->hasher = p->reader ? hasher_new(p->model.hash, err) : NULL;
    p->failed = !p->hasher;
    return !p->failed;
}

/* The next row that is not blank. False at the end, at the limits and on failure. */
static bool pass_next(pass *p, fields *row, dv_error *err)
{
    do {
        if (p->next == p->chunk.count) {
            p->next = 0;
            p->failed = !reader_next(p->reader, &p->chunk, err);
            if (p->failed || p->chunk.count == 0)
                return false;
        }
        p->cut_short = p->rows >= ROW_LIMIT || p->bytes >= BYTE_LIMIT;
        p->record = &p->chunk.records[p->next++];
        p->bytes += p->record->raw.length;
        *row = fields_parse(p->parser, p->record);
    } while (!p->cut_short && row->outcome == FIELDS_BLANK);
    p->rows++;
    return !p->cut_short;
}

static bool pass_close(pass *p)
{
    hasher_free(p->hasher);
    field_parser_free(p->parser);
    chunk_free(&p->chunk);
    reader_close(p->reader);
    arena_free(p->arena);
    return !p->failed;
}

/* By the rules that a hub would use, so 0 only for an empty key. */
static uint64_t hash_as_key(pass *p, span value)
{
    uint8_t hash[HASH_MAX_BYTES];
    const bool exact = false;
    uint64_t number = 0;
    if (hash_key(p->hasher, &value, &exact, 1, hash).ghost)
        return 0;
    memcpy(&number, hash, sizeof number);
    return number | 1;
}

static uint64_t hash_row(const pass *p)
{
    return XXH3_64bits(p->record->raw.data, p->record->raw.length);
}

/* 007 and +4930 are codes: as numbers they would lose their first character. */
static bool is_code(span v)
{
    return v.length > 1 && (v.data[0] == '0' || v.data[0] == '+') &&
           isdigit((unsigned char)v.data[1]);
}

static void note_value(survey_column *column, span value, buffer *canonical, buffer *binary)
{
    value = fields_trim(value);
    column->gaps |= value.length == 0;
    column->filled |= value.length > 0;
    /* 500.00 is an integer, but the next amount will not be. */
    if (value.length > 0 && memchr(value.data, '.', value.length))
        column->ruled_out |= 1U << TYPE_INTEGER;
    if (is_code(value))
        column->ruled_out |= 1U << TYPE_INTEGER | 1U << TYPE_DECIMAL;
    for (size_t i = 0; value.length > 0 && i < COUNT_OF(SUGGESTED); i++) {
        const value_format format = {.type = SUGGESTED[i]};
        canonical->length = binary->length = 0;
        if (!(column->ruled_out & 1U << format.type) &&
            value_parse(&format, value, canonical, binary))
            column->ruled_out |= 1U << format.type;
    }
}

value_type survey_type(const survey_column *column)
{
    for (size_t i = 0; column->filled && i < COUNT_OF(SUGGESTED); i++)
        if (!(column->ruled_out & 1U << SUGGESTED[i]))
            return SUGGESTED[i];
    return TYPE_TEXT;
}

static void note_header(arena *a, survey *s, survey_sample *sample, names header)
{
    sample->width = header.count;
    sample->slots = ARENA_NEW(a, size_t, header.count);
    for (size_t i = 0; i < header.count; i++) {
        size_t slot = 0;
        while (slot < s->column_count && !text_equal(s->columns[slot].name, header.items[i]))
            slot++;
        if (slot == s->column_count)
            ARENA_PUSH(a, s->columns, s->column_count)->name = arena_copy(a, header.items[i]);
        s->columns[slot].samples++;
        sample->slots[i] = slot;
    }
}

static void keep_row(pass *p, survey *s, survey_sample *sample, const span *values)
{
    uint64_t *cells = &sample->cells[sample->kept_rows++ * (sample->width + 1)];
    for (size_t i = 0; i < sample->width; i++) {
        cells[i] = hash_as_key(p, values[i]);
        s->columns[sample->slots[i]].gaps |= cells[i] == 0;
    }
    cells[sample->width] = hash_row(p);
}

static bool names_encoding(const char *text)
{
    return strstr(text, "\"encoding") != NULL;
}

/* Rows that are not UTF-8 are a failure here, since a setting settles them. */
static void read_rows(arena *a, pass *p, survey *s, survey_sample *sample, dv_error *err)
{
    const size_t share = KEPT_CELLS / s->sample_count;
    const size_t room = (share > FEWEST_CELLS ? share : FEWEST_CELLS) / (sample->width + 1);
    sample->cells = ARENA_NEW(a, uint64_t, room * (sample->width + 1));
    buffer canonical = {0};
    buffer binary = {0};
    size_t rejects = 0;
    for (fields row; !p->failed && pass_next(p, &row, err);) {
        if (row.outcome == FIELDS_OK) {
            sample->rows++;
            for (size_t i = 0; i < sample->width; i++)
                note_value(&s->columns[sample->slots[i]], row.values[i], &canonical, &binary);
            if (sample->kept_rows < room)
                keep_row(p, s, sample, row.values);
            continue;
        }
        const bool undecoded = !s->source.format.encoding && strstr(row.reason, "not valid UTF-8");
        if (!s->first_reject || undecoded)
            s->first_reject = arena_printf(a, "line %" PRId64 " of \"%s\" %s", p->record->line,
                                           p->file.name, row.reason);
        if (undecoded)
            p->failed = !error_set(err, DV_BAD_INPUT, "%s", s->first_reject);
        if (++rejects > s->most_rejects)
            s->most_rejects = rejects;
    }
    s->cut_short |= p->cut_short;
    buffer_free(&canonical);
    buffer_free(&binary);
}

/* Headers may be years or months, but not the first of them, and they are no other numbers. */
static bool reads_as_a_row(names labels)
{
    for (size_t i = 0; i < labels.count; i++) {
        const char *label = labels.items[i];
        const bool number =
            strpbrk(label, "0123456789") && !label[strspn(label, "0123456789 +-.,:/")];
        if (number && (i == 0 || !(strstr(label, "19") || strstr(label, "20"))))
            return true;
    }
    return false;
}

static bool settle_header(arena *a, source *s, const char *path, dv_error *err)
{
    pass p;
    const dialect *d = pass_open(&p, s, path, true, err) ? reader_dialect(p.reader) : NULL;
    if (d && reads_as_a_row(d->labels)) {
        s->format.has_header = false;
        for (size_t n = 1; n <= d->header.count + d->spare_fields && n <= COLUMN_LIMIT; n++)
            names_add(a, &s->format.columns, arena_printf(a, "column_%zu", n));
    }
    return pass_close(&p);
}

static bool read_samples(arena *a, names paths, const char *encoding, survey *s, dv_error *err)
{
    *s = (survey){.source = {.name = "sample",
                             .format = {.quote = '"', .has_header = true, .encoding = encoding}},
                  .samples = ARENA_NEW(a, survey_sample, paths.count),
                  .sample_count = paths.count};
    if (!settle_header(a, &s->source, paths.items[0], err))
        return false;
    for (size_t i = 0; i < paths.count; i++) {
        survey_sample *sample = &s->samples[i];
        sample->path = paths.items[i];
        pass p;
        if (pass_open(&p, &s->source, sample->path, false, err)) {
            note_header(a, s, sample, reader_dialect(p.reader)->header);
            read_rows(a, &p, s, sample, err);
        }
        if (!pass_close(&p))
            return false;
    }
    return true;
}

/* The draft must name some encoding to run at all; its notes say that the user has to check it. */
bool survey_read(arena *a, names paths, survey *out, dv_error *err)
{
    dv_error first = {0};
    if (read_samples(a, paths, NULL, out, &first))
        return true;
    const char *encoding = strstr(first.message, "is UTF-16") ? "utf-16" : "windows-1252";
    if (first.code == DV_BAD_INPUT &&
        (names_encoding(first.message) || names_encoding(first.hint)) &&
        read_samples(a, paths, encoding, out, &(dv_error){0}))
        return true;
    *err = first;
    return false;
}

/* Open addressing. Each key has a part of its row's hash with it. */
typedef struct {
    uint64_t *keys;
    uint32_t *rows;
    size_t size;
} key_set;

static key_set key_set_new(size_t rows)
{
    const size_t size = rows + rows / 2 + 1;
    return (key_set){memory_new(size, sizeof(uint64_t)), memory_new(size, sizeof(uint32_t)), size};
}

/* False if a part is empty, or another row has the key. */
static bool key_set_add(key_set *set, const uint64_t *parts, size_t count, uint64_t row)
{
    for (size_t i = 0; i < count; i++)
        if (parts[i] == 0)
            return false;
    const uint64_t key = XXH3_64bits(parts, count * sizeof *parts) | 1;
    size_t at = (key >> 1) % set->size;
    for (; set->keys[at]; at = (at + 1) % set->size)
        if (set->keys[at] == key)
            return set->rows[at] == (uint32_t)row;
    set->keys[at] = key;
    set->rows[at] = (uint32_t)row;
    return true;
}

/* A key being tried on one sample. */
typedef struct {
    const survey_sample *sample;
    size_t fields[SURVEY_KEY_PARTS];
    size_t count;
    key_set seen;
    bool unique;
} trial;

static void try_kept_rows(trial *t)
{
    const size_t width = t->sample->width;
    for (size_t row = 0; t->unique && row < t->sample->kept_rows; row++) {
        const uint64_t *cells = &t->sample->cells[row * (width + 1)];
        uint64_t parts[SURVEY_KEY_PARTS];
        for (size_t i = 0; i < t->count; i++)
            parts[i] = cells[t->fields[i]];
        t->unique = key_set_add(&t->seen, parts, t->count, cells[width]);
    }
}

static bool try_all_rows(trial *t, const source *s, dv_error *err)
{
    pass p;
    /* The counts guard against a sample that has changed since the first pass. */
    const bool opened = pass_open(&p, s, t->sample->path, false, err) &&
                        reader_dialect(p.reader)->header.count == t->sample->width;
    size_t left = t->sample->rows;
    for (fields row; opened && t->unique && left > 0 && pass_next(&p, &row, err);) {
        if (row.outcome != FIELDS_OK)
            continue;
        uint64_t parts[SURVEY_KEY_PARTS];
        for (size_t i = 0; i < t->count; i++)
            parts[i] = hash_as_key(&p, row.values[t->fields[i]]);
        t->unique = key_set_add(&t->seen, parts, t->count, hash_row(&p));
        left--;
    }
    return pass_close(&p);
}

bool survey_unique(const survey *s, const size_t *columns, size_t count, bool all_rows,
                   bool *unique, dv_error *err)
{
    bool ok = true;
    *unique = true;
    for (size_t n = 0; ok && *unique && n < s->sample_count; n++) {
        const survey_sample *sample = &s->samples[n];
        const bool reread = all_rows && sample->rows > sample->kept_rows;
        trial t = {
            sample, {0}, count, key_set_new(reread ? sample->rows : sample->kept_rows), true};
        for (size_t i = 0; i < count; i++)
            while (sample->slots[t.fields[i]] != columns[i])
                t.fields[i]++;
        if (reread)
            ok = try_all_rows(&t, &s->source, err);
        else
            try_kept_rows(&t);
        *unique = t.unique;
        free(t.seen.keys);
        free(t.seen.rows);
    }
    return ok;
}
