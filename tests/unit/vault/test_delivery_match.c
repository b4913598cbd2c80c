/* "x=A,y=B" are the files x and y, with the bytes A and B. Their checksums are known, so nothing is
 * read. A ! in front marks a one-off. */
#include "tests/support/model_support.h"
#include "vault/run/delivery_match.h"

static delivery delivery_of(const char *text)
{
    const bool is_one_off = *text == '!';
    delivery d = {.extract_dts = ONE_DAY, .dated = true};
    char *rest = arena_copy(a, text + is_one_off);
    while (rest) {
        char *bytes = strsep(&rest, ",");
        const char *name = strsep(&bytes, "=");
        *ARENA_PUSH(a, d.files, d.file_count) = (batch_file){.name = name,
                                                             .identity = is_one_off ? NULL : "1",
                                                             .sha256 = bytes,
                                                             .bytes = (int64_t)strlen(bytes)};
    }
    return d;
}

static batch loaded_batch(const char *text, int64_t id)
{
    const delivery d = delivery_of(text);
    batch *b = delivery_match_batch(a, &(source){.kind = SOURCE_FILES}, &d, NULL);
    b->id = id;
    b->status = BATCH_LOADED;
    b->loaded_before = true;
    return *b;
}

static void a_duplicate_has_the_bytes_last_seen_under_its_name(void **state)
{
    (void)state;
    static const struct {
        const char *loaded; /* batches 1, 2, ... of the delivery's date */
        const char *delivered;
        int64_t same;
        int64_t same_name;
    } CASES[] = {
        {"", "x=A", 0, 0},
        {"x=A", "x=A", 1, 1},
        {"x=A", "x=B", 0, 1},
        {"x=A", "x=AA", 0, 1},
        {"x=A", "y=A", 1, 0},
        {"x=A", "y=B", 0, 0},
        {"x=A x=B", "x=A", 0, 2},
        {"x=A x=B", "x=B", 2, 2},
        {"x=A y=B", "y=A", 0, 2},
        /* A correction that was given by hand is not undone by the file left in the inbox. */
        {"x=A !x=B", "x=A", 1, 2},
        {"x=A !x=B", "!x=A", 0, 2},
        {"x=A,y=B", "x=A,y=B", 1, 1},
        {"x=A,y=B", "x=A,y=C", 0, 1},
        {"x=A,y=B", "y=B", 1, 1},
        {"x=A", "x=A,y=B", 0, 1},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        const names loaded = words(CASES[i].loaded);
        batches known = {ARENA_NEW(a, batch, loaded.count), loaded.count};
        for (size_t b = 0; b < loaded.count; b++)
            known.items[b] = loaded_batch(loaded.items[b], (int64_t)b + 1);
        const delivery d = delivery_of(CASES[i].delivered);
        delivery_match found;
        dv_error err = {0};
        must(delivery_match_among(a, &d, known, &found, &err), &err);
        if ((found.same ? found.same->id : 0) != CASES[i].same ||
            (found.same_name ? found.same_name->id : 0) != CASES[i].same_name)
            fail_msg("%s after %s", CASES[i].delivered, CASES[i].loaded);
    }
}

static void a_delivery_replaces_an_open_batch_only_if_no_rows_are_lost(void **state)
{
    (void)state;
    enum { DELTA, FULL };
    static const struct {
        int extract;
        const char *status; /* of the open batch x=A */
        const char *hold;
        const char *delivered;
        instant later_by; /* if not 0, the delivery is dated by its modification time */
        bool replaces;
    } CASES[] = {
        {FULL, "held", "rejects", "x=B", 0, true},
        {DELTA, "held", "rejects", "x=B", 0, true},
        {DELTA, "failed", NULL, "x=B", 0, true},
        {FULL, "held", "late", "x.gz=B", 0, true},
        {FULL, "staged", NULL, "x=B", 0, false},
        {FULL, "held", "rejects", "y=B", 0, false},
        {FULL, "held", "rejects", "!y=B", 0, true},
        {DELTA, "held", "rejects", "!y=B", 0, false},
        {FULL, "held", "rejects", "x=B", ONE_DAY, true},
        {FULL, "rolled_back", NULL, "x=B", ONE_DAY, true},
        {FULL, "held", "late", "x=B", ONE_DAY, false},
        {FULL, "failed", NULL, "x=B", ONE_DAY, false},
        {DELTA, "held", "rejects", "x=B", 1, false},
        {DELTA, "held", "checksum", "x=B", 1, true},
        {DELTA, "held", "stalled", "x=B", 1, true},
        {DELTA, "rolled_back", NULL, "x=B", 1, true},
        {DELTA, "rolled_back", NULL, "x=B", ONE_DAY, false},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        batch open = loaded_batch("x=A", 1);
        assert_true(batch_read_state(&open, CASES[i].status, CASES[i].hold));
        delivery d = delivery_of(CASES[i].delivered);
        d.extract_dts += CASES[i].later_by;
        d.dated = CASES[i].later_by == 0;
        const source s = {.full = CASES[i].extract == FULL};
        if (delivery_match_replaces(&s, &d, &open) != CASES[i].replaces)
            fail_msg("case %zu", i);
    }
}

static void a_delivery_named_for_another_date_replaces_nothing(void **state)
{
    (void)state;
    batch open = loaded_batch("x=A", 1);
    open.status = BATCH_ROLLED_BACK;
    delivery d = delivery_of("x=B");
    d.extract_dts += ONE_DAY;
    assert_false(delivery_match_replaces(&(source){.full = true}, &d, &open));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_duplicate_has_the_bytes_last_seen_under_its_name),
        cmocka_unit_test(a_delivery_replaces_an_open_batch_only_if_no_rows_are_lost),
        cmocka_unit_test(a_delivery_named_for_another_date_replaces_nothing),
    };
    return cmocka_run_group_tests(tests, open_arena, close_arena);
}
