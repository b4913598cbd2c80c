/* A first pass over each sample notes gaps and types and keeps hashes of its first rows, on which
 * keys are tried. Only a key that holds there costs another pass. */
#include "cli/init/column_stats.h"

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
    sample_reader file;
    hasher *hasher;
    size_t rows;
    size_t bytes;
    bool truncated;
} stats_reader;

static bool stats_reader_open(stats_reader *p, const model *m, const sample_file *sample,
                              dv_error *err)
{
    *p = (stats_reader){0};
    if (sample_reader_open(&p->file, m, sample, err))
        p->hasher = hasher_new(m->hash, err);
    p->file.failed = !p->hasher;
    return !p->file.failed;
}

/* False at the end, at the limits and on failure. */
static bool stats_reader_next(stats_reader *p, fields *row, dv_error *err)
{
    while (sample_reader_row(&p->file, row, err)) {
        p->truncated = p->rows++ >= ROW_LIMIT || p->bytes >= BYTE_LIMIT;
        p->bytes += p->file.record->raw.length;
        if (p->truncated || row->outcome == FIELDS_OK)
            return !p->truncated;
    }
    return false;
}

static bool stats_reader_close(stats_reader *p)
{
    hasher_free(p->hasher);
    return sample_reader_close(&p->file);
}

/* By the rules that a hub would use, so 0 only for an empty key. */
static uint64_t hash_with_case(stats_reader *p, span value, bool exact)
{
    uint8_t hash[HASH_MAX_BYTES];
    uint64_t number = 0;
    if (hash_key(p->hasher, &value, &exact, 1, hash).ghost)
        return 0;
    memcpy(&number, hash, sizeof number);
    return number | 1;
}

static uint64_t hash_as_key(stats_reader *p, span value)
{
    return hash_with_case(p, value, false);
}

static uint64_t hash_row(const stats_reader *p)
{
    return XXH3_64bits(p->file.record->raw.data, p->file.record->raw.length);
}

static void note_value(column_stats *column, span value, bool native, type_scratch *scratch)
{
    value = trim_spaces(value);
    column->gaps |= value.length == 0;
    guess_type_add_value(&column->type, value, native, scratch);
}

static void note_header(arena *a, source_stats *s, sample_stats *sample, names header)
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

static void keep_row(stats_reader *p, source_stats *s, sample_stats *sample, const span *values)
{
    uint64_t *cells = &sample->cells[sample->kept_rows++ * (sample->width + 1)];
    for (size_t i = 0; i < sample->width; i++) {
        cells[i] = hash_as_key(p, values[i]);
        s->columns[sample->slots[i]].gaps |= cells[i] == 0;
    }
    cells[sample->width] = hash_row(p);
}

static void read_rows(arena *a, stats_reader *p, source_stats *s, sample_stats *sample,
                      dv_error *err)
{
    const size_t share = KEPT_CELLS / s->sample_count;
    const size_t room = (share > FEWEST_CELLS ? share : FEWEST_CELLS) / (sample->width + 1);
    sample->cells = ARENA_NEW(a, uint64_t, room * (sample->width + 1));
    type_scratch scratch = type_scratch_new(a);
    for (fields row; stats_reader_next(p, &row, err); sample->rows++) {
        for (size_t i = 0; i < sample->width; i++)
            note_value(&s->columns[sample->slots[i]], row.values[i], row.native && row.native[i],
                       &scratch);
        if (sample->kept_rows < room)
            keep_row(p, s, sample, row.values);
    }
    s->truncated |= p->truncated;
    type_scratch_free(&scratch);
}

bool column_stats_read(arena *a, const model *m, const sample_file *samples, size_t count,
                       source_stats *out, dv_error *err)
{
    *out = (source_stats){
        .model = m, .samples = ARENA_NEW(a, sample_stats, count), .sample_count = count};
    for (size_t i = 0; i < count; i++) {
        sample_stats *sample = &out->samples[i];
        sample->file = &samples[i];
        stats_reader p;
        if (stats_reader_open(&p, m, sample->file, err)) {
            note_header(a, out, sample, reader_columns(p.file.reader)->header);
            read_rows(a, &p, out, sample, err);
        }
        if (!stats_reader_close(&p))
            return false;
    }
    return true;
}

/* Open addressing. Each key has a part of its row's hash with it. */
typedef struct {
    uint64_t *keys;
    uint32_t *rows;
    size_t size;
} seen_keys;

static seen_keys seen_keys_new(size_t rows)
{
    const size_t size = rows + rows / 2 + 1;
    return (seen_keys){memory_new(size, sizeof(uint64_t)), memory_new(size, sizeof(uint32_t)),
                       size};
}

/* False if a part is empty, or another row has the key. */
static bool seen_keys_add(seen_keys *set, const uint64_t *parts, size_t count, uint64_t row)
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

bool column_stats_repeat_rows(const source_stats *s)
{
    bool repeats = false;
    for (const sample_stats *one = s->samples; !repeats && one < s->samples + s->sample_count;
         one++) {
        seen_keys seen = seen_keys_new(one->kept_rows);
        for (size_t row = 0; !repeats && row < one->kept_rows; row++)
            repeats =
                !seen_keys_add(&seen, &one->cells[row * (one->width + 1) + one->width], 1, row);
        free(seen.keys);
        free(seen.rows);
    }
    return repeats;
}

/* A key being tried on one sample. */
typedef struct {
    const sample_stats *sample;
    size_t fields[MOST_KEY_COLUMNS];
    size_t count;
    seen_keys seen;
    bool unique;
} key_check;

static void try_kept_rows(key_check *t)
{
    const size_t width = t->sample->width;
    for (size_t row = 0; t->unique && row < t->sample->kept_rows; row++) {
        const uint64_t *cells = &t->sample->cells[row * (width + 1)];
        uint64_t parts[MOST_KEY_COLUMNS];
        for (size_t i = 0; i < t->count; i++)
            parts[i] = cells[t->fields[i]];
        t->unique = seen_keys_add(&t->seen, parts, t->count, cells[width]);
    }
}

/* The width guards against a sample that has changed since the first pass, as the count of its
 * rows must. */
static bool stats_reader_reopen(stats_reader *p, const model *m, const sample_stats *sample,
                                dv_error *err)
{
    return stats_reader_open(p, m, sample->file, err) &&
           reader_columns(p->file.reader)->header.count == sample->width;
}

static size_t field_of(const sample_stats *sample, size_t column)
{
    size_t field = 0;
    while (sample->slots[field] != column)
        field++;
    return field;
}

static bool try_all_rows(key_check *t, const model *m, dv_error *err)
{
    stats_reader p;
    const bool opened = stats_reader_reopen(&p, m, t->sample, err);
    size_t left = t->sample->rows;
    for (fields row; opened && t->unique && left > 0 && stats_reader_next(&p, &row, err);) {
        uint64_t parts[MOST_KEY_COLUMNS];
        for (size_t i = 0; i < t->count; i++)
            parts[i] = hash_as_key(&p, row.values[t->fields[i]]);
        t->unique = seen_keys_add(&t->seen, parts, t->count, hash_row(&p));
        left--;
    }
    return stats_reader_close(&p);
}

/* Whether these columns tell apart the rows of every sample, or only its first rows. Rows that are
 * alike in every column count as one. */
static bool is_unique(const source_stats *s, const size_t *columns, size_t count, bool all_rows,
                      bool *unique, dv_error *err)
{
    bool ok = true;
    *unique = true;
    for (size_t n = 0; ok && *unique && n < s->sample_count; n++) {
        const sample_stats *sample = &s->samples[n];
        const bool reread = all_rows && sample->rows > sample->kept_rows;
        key_check t = {
            sample, {0}, count, seen_keys_new(reread ? sample->rows : sample->kept_rows), true};
        for (size_t i = 0; i < count; i++)
            t.fields[i] = field_of(sample, columns[i]);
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

/* Sets `found` if the sample has two values of the column that differ only in case. */
static bool find_case_twins(const model *m, const sample_stats *sample, size_t column, bool *found,
                            dv_error *err)
{
    stats_reader p;
    const bool opened = stats_reader_reopen(&p, m, sample, err);
    const size_t field = field_of(sample, column);
    seen_keys seen = seen_keys_new(sample->rows);
    size_t left = sample->rows;
    for (fields row; opened && !*found && left > 0 && stats_reader_next(&p, &row, err); left--) {
        const uint64_t key = hash_as_key(&p, row.values[field]);
        const uint64_t spelling = hash_with_case(&p, row.values[field], true);
        *found = key != 0 && !seen_keys_add(&seen, &key, 1, spelling);
    }
    free(seen.keys);
    free(seen.rows);
    return stats_reader_close(&p);
}

/* Choosing the key. Columns without gaps are ranked by how much they look like a key. Then single
 * ones, pairs and triples are tried in that order. */

/* How many of the best columns are tried alone, in pairs and in triples; and how many keys may
 * hold for the first rows and then fail on the rest. */
static const size_t TRIED[MOST_KEY_COLUMNS] = {SIZE_MAX, 24, 12};
enum { FULL_PASSES = 12 };

typedef enum { RANK_OWN_ID, RANK_ID, RANK_PLAIN, RANK_MEASURE, RANK_COUNT } key_rank;

typedef struct {
    const source_stats *stats;
    size_t *ranked;
    size_t count;
    size_t passes;
} key_search;

static bool id_word(const char *word)
{
    static const char *const WORDS[] = {"id",     "key",  "code", "no",  "nr",    "num",
                                        "number", "uuid", "guid", "sku", "symbol"};
    for (size_t i = 0; i < COUNT_OF(WORDS); i++)
        if (text_equal(word, WORDS[i]))
            return true;
    return false;
}

static key_rank rank(const column_stats *column, const char *source_name)
{
    const char *name = column->name;
    const char *underscore = strrchr(name, '_');
    if (text_equal(name, "id") || (underscore && id_word(underscore + 1) &&
                                   strncmp(source_name, name, (size_t)(underscore - name)) == 0))
        return RANK_OWN_ID;
    if (id_word(underscore ? underscore + 1 : name) || strncmp(name, "id_", 3) == 0)
        return RANK_ID;
    /* An unnamed column is most often a row number, which means another row tomorrow. */
    const value_type type = guess_type(&column->type).type;
    const bool measure = type == TYPE_DECIMAL || type == TYPE_TIMESTAMP || type == TYPE_BOOLEAN;
    return measure || strncmp(name, "column_", strlen("column_")) == 0 ? RANK_MEASURE : RANK_PLAIN;
}

/* The next choice of `size` out of `among`, such that choices of better columns come first. */
static bool next_choice(size_t *picks, size_t size, size_t among)
{
    size_t i = 0;
    for (; i + 1 < size && i + 1 < MOST_KEY_COLUMNS && picks[i] + 1 == picks[i + 1]; i++)
        picks[i] = i;
    return ++picks[i] < among;
}

static bool try_size(arena *a, key_search *q, size_t size, key_choice *out, dv_error *err)
{
    const size_t among = q->count < TRIED[size - 1] ? q->count : TRIED[size - 1];
    size_t picks[MOST_KEY_COLUMNS] = {0, 1, 2};
    size_t columns[MOST_KEY_COLUMNS] = {0};
    for (bool more = size <= among; more && !out->unique && q->passes < FULL_PASSES * size;
         more = next_choice(picks, size, among)) {
        for (size_t i = 0; i < MOST_KEY_COLUMNS; i++)
            columns[i] = q->ranked[picks[i < size ? i : 0]];
        if (!is_unique(q->stats, columns, size, false, &out->unique, err))
            return false;
        q->passes += out->unique;
        if (out->unique && !is_unique(q->stats, columns, size, true, &out->unique, err))
            return false;
    }
    for (size_t i = 0; out->unique && i < size; i++)
        names_add(a, &out->columns, q->stats->columns[columns[i]].name);
    return true;
}

bool column_stats_choose_key(arena *a, const source_stats *s, const char *source_name,
                             key_choice *out, dv_error *err)
{
    key_search q = {.stats = s, .ranked = ARENA_NEW(a, size_t, s->column_count)};
    for (key_rank r = 0; r < RANK_COUNT; r++)
        for (size_t i = 0; i < s->column_count; i++) {
            const column_stats *column = &s->columns[i];
            if (!column->gaps && column->samples == s->sample_count &&
                rank(column, source_name) == r)
                q.ranked[q.count++] = i;
        }
    *out = (key_choice){0};
    for (size_t size = 1; !out->unique && size <= MOST_KEY_COLUMNS; size++)
        if (!try_size(a, &q, size, out, err))
            return false;
    if (out->unique || q.count == 0)
        return true;
    names_add(a, &out->columns, s->columns[q.ranked[0]].name);
    for (size_t n = 0; !out->case_twins && n < s->sample_count; n++)
        if (!find_case_twins(s->model, &s->samples[n], q.ranked[0], &out->case_twins, err))
            return false;
    return true;
}
