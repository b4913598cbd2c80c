/* A first pass over each sample notes gaps and types and keeps hashes of its first rows, on which
 * keys are tried. Only a key that holds there costs another pass. */
#include "cli/init/init_survey.h"

#include <stdlib.h>
#include <xxhash.h>

enum {
    ROW_LIMIT = 2000000,
    BYTE_LIMIT = 400 << 20,
    KEPT_CELLS = 1 << 19,   /* in all samples together */
    FEWEST_CELLS = 1 << 13, /* of one sample */
};

/* One reading of the rows of one sample that would load, up to the limits. */
typedef struct {
    init_pass file;
    hasher *hasher;
    size_t rows;
    size_t bytes;
    bool cut_short;
} pass;

static bool pass_open(pass *p, const model *m, const init_sample *sample, dv_error *err)
{
    *p = (pass){0};
    if (init_pass_open(&p->file, m, sample, err))
        p->hasher = hasher_new(m->hash, err);
    p->file.failed = !p->hasher;
    return !p->file.failed;
}

/* False at the end, at the limits and on failure. */
static bool pass_next(pass *p, fields *row, dv_error *err)
{
    while (init_pass_row(&p->file, row, err)) {
        p->cut_short = p->rows++ >= ROW_LIMIT || p->bytes >= BYTE_LIMIT;
        p->bytes += p->file.record->raw.length;
        if (p->cut_short || row->outcome == FIELDS_OK)
            return !p->cut_short;
    }
    return false;
}

static bool pass_close(pass *p)
{
    hasher_free(p->hasher);
    return init_pass_close(&p->file);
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
    return XXH3_64bits(p->file.record->raw.data, p->file.record->raw.length);
}

static void note_value(survey_column *column, span value, type_scratch *scratch)
{
    value = trim_spaces(value);
    column->gaps |= value.length == 0;
    init_type_note(&column->type, value, scratch);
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

static void read_rows(arena *a, pass *p, survey *s, survey_sample *sample, dv_error *err)
{
    const size_t share = KEPT_CELLS / s->sample_count;
    const size_t room = (share > FEWEST_CELLS ? share : FEWEST_CELLS) / (sample->width + 1);
    sample->cells = ARENA_NEW(a, uint64_t, room * (sample->width + 1));
    type_scratch scratch = type_scratch_new(a);
    for (fields row; pass_next(p, &row, err); sample->rows++) {
        for (size_t i = 0; i < sample->width; i++)
            note_value(&s->columns[sample->slots[i]], row.values[i], &scratch);
        if (sample->kept_rows < room)
            keep_row(p, s, sample, row.values);
    }
    s->cut_short |= p->cut_short;
    type_scratch_free(&scratch);
}

bool survey_read(arena *a, const model *m, const init_sample *samples, size_t count, survey *out,
                 dv_error *err)
{
    *out =
        (survey){.model = m, .samples = ARENA_NEW(a, survey_sample, count), .sample_count = count};
    for (size_t i = 0; i < count; i++) {
        survey_sample *sample = &out->samples[i];
        sample->file = &samples[i];
        pass p;
        if (pass_open(&p, m, sample->file, err)) {
            note_header(a, out, sample, reader_columns(p.file.reader)->header);
            read_rows(a, &p, out, sample, err);
        }
        if (!pass_close(&p))
            return false;
    }
    return true;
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

bool survey_repeats_rows(const survey *s)
{
    bool repeats = false;
    for (const survey_sample *one = s->samples; !repeats && one < s->samples + s->sample_count;
         one++) {
        key_set seen = key_set_new(one->kept_rows);
        for (size_t row = 0; !repeats && row < one->kept_rows; row++)
            repeats = !key_set_add(&seen, &one->cells[row * (one->width + 1) + one->width], 1, row);
        free(seen.keys);
        free(seen.rows);
    }
    return repeats;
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

static bool try_all_rows(trial *t, const model *m, dv_error *err)
{
    pass p;
    /* The counts guard against a sample that has changed since the first pass. */
    const bool opened = pass_open(&p, m, t->sample->file, err) &&
                        reader_columns(p.file.reader)->header.count == t->sample->width;
    size_t left = t->sample->rows;
    for (fields row; opened && t->unique && left > 0 && pass_next(&p, &row, err);) {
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
            ok = try_all_rows(&t, s->model, err);
        else
            try_kept_rows(&t);
        *unique = t.unique;
        free(t.seen.keys);
        free(t.seen.rows);
    }
    return ok;
}
