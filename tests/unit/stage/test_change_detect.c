/* Random histories go through stage_files, and the changed rows are checked by brute force.
 */
#include <unistd.h>

#include "tests/support/stage_fixture.h"

enum {
    SEEDS = 36,
    DAYS = 7,
    MAX_ROWS = 400,
    KEYS = 600,
    GRAIN_KEYS = 2,
    PARTS = 3,
    HASH_BYTES = 16
};

static const char *const GRAIN_KEY_NAMES[GRAIN_KEYS] = {"hk_a", "hk_b"};

typedef enum { SOUND, MISFIT, BROKEN } row_kind;

typedef struct {
    size_t keys[GRAIN_KEYS];
    size_t value;
    row_kind kind;
} row;

typedef struct {
    row rows[MAX_ROWS];
    size_t count;
} extract;

typedef struct {
    bool needed[MAX_ROWS];
    int64_t needed_rows;
    int64_t sound_rows;
    bool touched[GRAIN_KEYS][KEYS];
    bool unreadable;
} expectation;

typedef struct {
    fixture *f;
    unsigned short random[3];
    size_t grain_keys;
    size_t parts;
    bool full;
    bool changed;
    extract before;
    extract now;
    const char *state;
} history;

/* How often each path was taken, so that the test cannot pass by missing them. */
static struct {
    int cuts;
    int given_up;
    int read_again;
    int absent;
} seen;

static size_t draw(history *h, size_t below)
{
    return (size_t)nrand48(h->random) % below;
}

static void add_row(history *h, row r)
{
    if (h->now.count < MAX_ROWS)
        h->now.rows[h->now.count++] = r;
}

static void next_day(history *h)
{
    h->before = h->now;
    h->now.count = 0;
    const size_t calm = draw(h, 8) == 0 ? 6 : 150;
    for (size_t i = 0; i < h->before.count; i++) {
        row r = h->before.rows[i];
        const size_t fate = draw(h, calm);
        r.kind = r.kind == MISFIT && draw(h, 2) ? MISFIT : SOUND;
        r.value += fate == 0;
        if (fate == 1)
            r.kind = draw(h, 12) ? MISFIT : BROKEN;
        if (fate == 2)
            add_row(h, r);
        if (fate != 3 && fate != 4)
            add_row(h, r);
    }
    if (draw(h, 30) == 0)
        h->now.count = 0;
    for (size_t n = h->before.count > 0 ? draw(h, 4) : 40 + draw(h, 120); n > 0; n--)
        add_row(h, (row){.keys = {draw(h, KEYS), draw(h, KEYS)}});
    for (size_t i = h->now.count; i > 1; i--) {
        row *other = &h->now.rows[draw(h, i)];
        const row last = h->now.rows[i - 1];
        h->now.rows[i - 1] = *other;
        *other = last;
    }
}

static size_t times_in(const extract *e, const row *r)
{
    size_t times = 0;
    for (const row *x = e->rows; x < e->rows + e->count; x++)
        times += x->kind == SOUND && x->value == r->value && x->keys[0] == r->keys[0] &&
                 x->keys[1] == r->keys[1];
    return times;
}

static void touch(const history *h, expectation *e, const row *r)
{
    for (size_t k = 0; k < h->grain_keys && r->kind != BROKEN; k++)
        e->touched[k][r->keys[k]] = true;
}

static void touch_changes(const history *h, expectation *e, const extract *from)
{
    for (const row *r = from->rows; r < from->rows + from->count; r++)
        if (r->kind != SOUND || times_in(&h->before, r) != times_in(&h->now, r))
            touch(h, e, r);
}

static expectation expect(const history *h)
{
    expectation e = {0};
    touch_changes(h, &e, &h->before);
    touch_changes(h, &e, &h->now);
    for (int64_t known = -1; known < e.needed_rows;) {
        known = e.needed_rows;
        for (size_t i = 0; i < h->now.count; i++) {
            const row *r = &h->now.rows[i];
            if (r->kind != SOUND || e.needed[i] ||
                !(e.touched[0][r->keys[0]] || e.touched[1][r->keys[1]] ||
                  times_in(&h->before, r) == 0))
                continue;
            e.needed[i] = true;
            e.needed_rows++;
            touch(h, &e, r);
        }
    }
    for (size_t i = 0; i < h->now.count; i++) {
        e.sound_rows += h->now.rows[i].kind == SOUND;
        e.unreadable |= h->now.rows[i].kind == BROKEN && h->grain_keys > 0;
    }
    return e;
}

/* Row i goes to part i % parts. */
static batch_file *write_parts(const history *h)
{
    static const char *const ENDINGS[] = {[SOUND] = "", [MISFIT] = "x", [BROKEN] = "\xff"};
    arena *a = h->f->a;
    batch_file *files = ARENA_NEW(a, batch_file, h->parts);
    for (size_t part = 0; part < h->parts; part++) {
        buffer text = {0};
        buffer_add_text(&text, "a,b,v\n");
        for (size_t i = part; i < h->now.count; i += h->parts) {
            const row *r = &h->now.rows[i];
            buffer_printf(&text, "%zu,%zu,%zu%s\n", r->keys[0], r->keys[1], r->value,
                          ENDINGS[r->kind]);
        }
        files[part] = put_file(h->f, arena_printf(a, "%zu.csv", part), buffer_finish(&text, a));
    }
    return files;
}

static void check_rows(const history *h, const expectation *e, const stage_result *result)
{
    fixture *f = h->f;
    const db_rows *rows = db_query(f->conn, f->a, "SELECT _part, line_number, a, v FROM stage.t",
                                   DB_NO_ARGS, &f->err);
    expect_ok(f, rows != NULL);
    const changed_rows *changed = result->changed;
    bool counts[MAX_ROWS] = {0};
    for (size_t n = 0; n < rows->count; n++) {
        const int64_t part = db_integer(rows, n, 0);
        const int64_t line = db_integer(rows, n, 1);
        const size_t i = (size_t)(line - 2) * h->parts + (size_t)part;
        assert_int_equal(db_integer(rows, n, 2), h->now.rows[i].keys[0]);
        assert_int_equal(db_integer(rows, n, 3), h->now.rows[i].value);
        assert_false(counts[i]);
        const int64_t bit = changed ? changed->part_offsets[part] + line : 0;
        counts[i] = !changed || !changed->lines.length ||
                    (uint8_t)changed->lines.data[bit / 8] >> bit % 8 & 1;
    }
    for (size_t i = 0; i < h->now.count; i++)
        assert_int_equal(counts[i], changed ? e->needed[i] : h->now.rows[i].kind == SOUND);
    assert_int_equal(result->rows_staged, rows->count);
    assert_int_equal(result->rows_staged, changed && h->changed ? e->needed_rows : e->sound_rows);
    assert_int_equal(result->rows_staged + result->rows_unchanged, e->sound_rows);
    assert_int_equal(result->rows_read, h->now.count);
}

static bool has_key(const extract *e, size_t grain_key, size_t key)
{
    for (size_t i = 0; i < e->count; i++)
        if (e->rows[i].kind != BROKEN && e->rows[i].keys[grain_key] == key)
            return true;
    return false;
}

static void check_absent(const history *h, size_t grain_key, span absent)
{
    hasher *hashes = hasher_new(h->f->model->hash, &h->f->err);
    size_t count = 0;
    for (size_t key = 0; h->full && key < KEYS; key++) {
        if (!has_key(&h->before, grain_key, key) || has_key(&h->now, grain_key, key))
            continue;
        const char *text = text_number(h->f->a, (int64_t)key);
        uint8_t hash[HASH_MAX_BYTES];
        hash_key(hashes, &(span){text, strlen(text)}, &(bool){false}, 1, hash);
        assert_non_null(memmem(absent.data, absent.length, hash, HASH_BYTES));
        count++;
        seen.absent++;
    }
    hasher_free(hashes);
    assert_int_equal(absent.length, count * HASH_BYTES);
}

/* Changes one byte of the state, or cuts it short. */
static void damage_state(history *h)
{
    const char *path = path_of(h->f, arena_printf(h->f->a, "archive/cache/s/%s", h->state));
    FILE *file = fopen(path, "r+");
    expect_ok(h->f, file && fseek(file, 0, SEEK_END) == 0);
    const long at = (long)draw(h, (size_t)ftell(file));
    assert_int_equal(fseek(file, at, SEEK_SET), 0);
    const int byte = fgetc(file);
    assert_int_equal(fseek(file, at, SEEK_SET), 0);
    assert_int_not_equal(fputc(byte ^ 1, file), EOF);
    assert_int_equal(fclose(file), 0);
    if (draw(h, 2))
        assert_int_equal(truncate(path, at), 0);
}

static void check_day(history *h)
{
    next_day(h);
    const expectation e = expect(h);
    const bool damaged = h->state && draw(h, 10) == 0;
    const bool cramped = draw(h, 10) == 0;
    if (damaged)
        damage_state(h);
    stage_request request = request_for(h->f, write_parts(h), h->parts);
    request.fingerprints_before = h->state;
    request.sizes = (stage_sizes){.chunk_bytes = 40 + draw(h, 200),
                                  .run_bytes = 1 + draw(h, 600),
                                  .partition_size = 2 + draw(h, 60),
                                  .key_bytes = cramped ? 100 : 0};
    const stage_result result = stage(h->f, &request);
    reject_file_free(result.rejects);

    check_rows(h, &e, &result);
    assert_int_equal(result.state == NULL, e.unreadable);
    if (!h->state || damaged)
        assert_null(result.changed);
    else if (!cramped && e.needed_rows * 3 <= e.sound_rows)
        assert_non_null(result.changed);
    seen.given_up += h->state && !damaged && !result.changed;
    h->state = result.state;
    if (!result.changed)
        return;
    seen.cuts++;
    for (size_t i = 0; i < h->now.count; i++)
        seen.read_again += h->changed && e.needed[i] && times_in(&h->before, &h->now.rows[i]) > 0;
    assert_int_equal(result.changed->rows, e.needed_rows);
    for (size_t k = 0; k < h->grain_keys; k++)
        check_absent(h, k, result.changed->absent[key_index(request.source, GRAIN_KEY_NAMES[k])]);
}

static void configure_history(const history *h, size_t jobs)
{
    configure(h->f,
              arena_printf(h->f->a,
                           "[warehouse]\njobs = %zu\n"
                           "[source s]\nfiles = s_{date}.csv\nextract = %s\nselect = %s\n"
                           "type.v = integer\n[hub a]\nfrom.s = a\n[hub b]\nfrom.s = b\n%s%s",
                           jobs, h->full ? "full" : "delta", h->changed ? "changed" : "all",
                           h->grain_keys > 0 ? "[satellite a]\nsource = s\nparent = a\n" : "",
                           h->grain_keys > 1 ? "[satellite b]\nsource = s\nparent = b\n" : ""));
}

static void the_cut_is_what_brute_force_finds(void **state)
{
    for (unsigned seed = 0; seed < SEEDS; seed++) {
        history h = {.f = *state,
                     .random = {1, (unsigned short)seed, (unsigned short)seed},
                     .grain_keys = seed % 9 == 8 ? 0 : 1 + seed / 2 % GRAIN_KEYS,
                     .changed = seed % 2,
                     .full = seed % 10 != 5};
        h.parts = 1 + draw(&h, PARTS);
        configure_history(&h, 1 + draw(&h, 3));
        for (int day = 0; day < DAYS; day++)
            check_day(&h);
    }
    assert_true(seen.cuts > SEEDS * 3 && seen.given_up > 5);
    assert_true(seen.read_again > 50 && seen.absent > 50);
}

static stage_result stage_after(fixture *f, const char *text, const char *fingerprints_before,
                                bool archive)
{
    batch_file file = put_file(f, "s.csv", text);
    stage_request request = request_for(f, &file, 1);
    request.fingerprints_before = fingerprints_before;
    request.archive = archive;
    return stage(f, &request);
}

static void a_state_serves_only_what_reads_alike(void **state)
{
    fixture *f = *state;
    history h = {.f = f, .grain_keys = 1, .full = true, .changed = true};
    configure_history(&h, 1);
    const char *text = "a,b,v\n1,2,3\n";
    const char *first = stage_after(f, text, NULL, true).state;
    assert_int_equal(stage_after(f, text, first, true).rows_unchanged, 1);
    assert_null(stage_after(f, "b,a,v\n1,2,3\n", first, true).changed);
    assert_null(stage_after(f, text, "missing", true).changed);

    const stage_result dry_run = stage_after(f, text, first, false);
    assert_true(dry_run.rows_staged == 1 && dry_run.changed && dry_run.changed->rows == 0 &&
                !dry_run.state);

    h.grain_keys = 2;
    configure_history(&h, 1);
    assert_null(stage_after(f, text, first, true).changed);

    h = (history){.f = f, .grain_keys = 1};
    configure_history(&h, 1);
    assert_null(stage_after(f, text, NULL, true).state);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(the_cut_is_what_brute_force_finds),
        FIXTURE_TEST(a_state_serves_only_what_reads_alike),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
