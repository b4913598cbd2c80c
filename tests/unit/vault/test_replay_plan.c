/* A ledger is written as its batches in the order of their ids: "a3@20" is source a's batch of day
 * 3, loaded with load_dts 20. Behind it, r is rolled back and l is held as late. */
#include <inttypes.h>

#include "tests/support/model_support.h"
#include "vault/replay/replay_plan.h"

static const char CONFIG[] =
    "[source a]\nfiles = a_{date}.csv\nextract = full\n"
    "[source b]\nfiles = b_{date}.csv\nextract = full\n"
    "[source c]\nfiles = c_{date}.csv\nextract = full\n"
    "[source d]\nafter = c\nquery = SELECT * FROM c\nextract = full\n"
    "[hub k]\nfrom.a = id\nfrom.b = id\n";

static batches ledger_of(const char *text)
{
    const names items = words(text);
    batches ledger = {ARENA_NEW(a, batch, items.count), items.count};
    for (size_t i = 0; i < items.count; i++) {
        const char *word = items.items[i];
        const char *at = strchr(word, '@');
        const char mark = word[strlen(word) - 1];
        batch *b = &ledger.items[i];
        *b = (batch){.id = (int64_t)i + 1,
                     .arrival = (int64_t)i + 1,
                     .source = arena_copy_bytes(a, word, 1),
                     .extract_dts = (word[1] - '0') * ONE_DAY,
                     .load_dts = at ? strtoll(at + 1, NULL, 10) : NO_INSTANT,
                     .status = BATCH_LOADED,
                     .loaded_before = mark != 'l',
                     .files = ARENA_NEW(a, batch_file, 1),
                     .file_count = 1};
        b->files[0].name = arena_copy_bytes(a, word, strcspn(word, "@rl"));
        if (mark == 'r')
            b->status = BATCH_ROLLED_BACK;
        if (mark == 'l') {
            b->status = BATCH_HELD;
            b->hold = HOLD_LATE;
        }
    }
    return ledger;
}

/* By their files' names, with * for a new load_dts. A query's step is its source and day. */
static const char *listed(batches list, bool marks_renewed)
{
    names items = {0};
    for (const batch *b = list.items; b < list.items + list.count; b++)
        names_add(a, &items,
                  b->file_count == 0
                      ? arena_printf(a, "%s%" PRId64 "?", b->source, b->extract_dts / ONE_DAY)
                      : arena_printf(a, "%s%s", b->files[0].name,
                                     marks_renewed && b->load_dts == NO_INSTANT ? "*" : ""));
    return shown(items);
}

static replay_request replay_from(int day, const char *sources)
{
    return (replay_request){
        .reload = true, .takes_open = true, .from = day * ONE_DAY, .sources = words(sources)};
}

/* "undone | dropped | steps" */
static const char *planned(batches ledger, replay_request request)
{
    dv_error err = {0};
    replay_plan plan;
    if (!replay_plan_make(a, parsed(CONFIG), ledger, &request, &plan, &err))
        return arena_copy(a, err.message);
    return arena_printf(a, "%s | %s | %s", listed(plan.undone, false), listed(plan.dropped, false),
                        listed(plan.steps, true));
}

static void a_late_file_renews_what_follows_it_and_shares_a_target(void **state)
{
    (void)state;
    assert_string_equal(
        planned(ledger_of("a1@1 b1@2 c1@3 a3@4 b3@5 c3@6 a2l"), replay_from(1, "a")),
        "a1 b1 a3 b3 |  | a1 b1 a2* a3* b3*");
}

static void a_rollback_reloads_other_sources_as_they_were(void **state)
{
    (void)state;
    const replay_request rollback = {.from = 2 * ONE_DAY, .sources = words("a")};
    assert_string_equal(planned(ledger_of("a1@1 b1@2 a2@3 b2@4 c2@5"), rollback), "a2 b2 |  | b2");
}

static void a_rolled_back_batch_follows_a_predecessor_that_was_renewed(void **state)
{
    (void)state;
    assert_string_equal(planned(ledger_of("a2@9 a3@2r"), replay_from(3, "a")), " |  | a3*");
    assert_string_equal(planned(ledger_of("a2x@9 a2y@2r"), replay_from(2, "a")),
                        "a2x |  | a2x a2y*");
    assert_string_equal(planned(ledger_of("a2@1 a3@2r b3@3"), replay_from(3, "a")),
                        "b3 |  | a3 b3");
}

static void batches_that_loaded_out_of_order_are_put_in_order(void **state)
{
    (void)state;
    assert_string_equal(planned(ledger_of("a2x@5 a2y@4"), replay_from(2, "a")),
                        "a2y a2x |  | a2x* a2y*");
}

static void a_correction_takes_its_namesakes_place(void **state)
{
    (void)state;
    assert_string_equal(planned(ledger_of("a1x@1 a1y@2 a2@3 a1xl"), replay_from(1, "a")),
                        "a1x a1y a2 | a1x | a1x* a1y* a2*");
}

static void nothing_loads_over_a_batch_that_stays_rolled_back(void **state)
{
    (void)state;
    assert_string_equal(planned(ledger_of("a1@1r a2@2r"), replay_from(2, "a")),
                        "cannot replay over batch 1, which is rolled back");
}

static void a_query_runs_again_from_its_first_changed_input(void **state)
{
    (void)state;
    const batches ledger = ledger_of("c1@1 d1@2 c3@3 d3@4 c2l");
    ledger.items[1].watermark = "{1}";
    ledger.items[3].watermark = "{3}";
    assert_string_equal(planned(ledger, replay_from(2, "c d")), "c3 d3 | d3 | c2* d2? c3* d3?");
}

static void catching_up_loads_what_the_database_lacks(void **state)
{
    (void)state;
    const replay_request request = {.reload = true, .catches_up = true, .lacks_from = 2};
    assert_string_equal(planned(ledger_of("a1@1 c1@2 a2@3 a3@4r"), request), "c1 a2 |  | c1 a2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_late_file_renews_what_follows_it_and_shares_a_target),
        cmocka_unit_test(a_rollback_reloads_other_sources_as_they_were),
        cmocka_unit_test(a_rolled_back_batch_follows_a_predecessor_that_was_renewed),
        cmocka_unit_test(batches_that_loaded_out_of_order_are_put_in_order),
        cmocka_unit_test(a_correction_takes_its_namesakes_place),
        cmocka_unit_test(nothing_loads_over_a_batch_that_stays_rolled_back),
        cmocka_unit_test(a_query_runs_again_from_its_first_changed_input),
        cmocka_unit_test(catching_up_loads_what_the_database_lacks),
    };
    return cmocka_run_group_tests(tests, open_arena, close_arena);
}
