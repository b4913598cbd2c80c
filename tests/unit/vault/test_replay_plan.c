/* A ledger is written as its batches in the order of their ids: "a3@20" is source a's batch of day
 * 3, loaded with load_dts 20. Behind it, r is rolled back, l is held as late, h is held for its
 * rejects, and s is staged. */
#include <inttypes.h>

#include "tests/support/model_support.h"
#include "vault/replay/replay_plan.h"

static const char CONFIG[] =
    "[source a]\nfiles = a_{date}.csv\nextract = full\n"
    "[source b]\nfiles = b_{date}.csv\nextract = full\n"
    "[source c]\nfiles = c_{date}.csv\nextract = full\n"
    "[source d]\nafter = c\nquery = SELECT * FROM c\nextract = full\n"
    "[hub k]\nfrom.a = id\nfrom.b = id\n"
    "[source e]\nfiles = e_{date}.csv\nextract = full\n"
    "[source f]\nfiles = f_{date}.csv\nextract = delta\n"
    "[dimension member]\nsource = e\nkey = id\ntype2 = city\n"
    "[fact sale]\nsource = f\nkey = id\ncolumns = amount\nlookup.member = member_id\n";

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
                     .loaded_before = at != NULL,
                     .files = ARENA_NEW(a, batch_file, 1),
                     .file_count = 1};
        b->files[0].name = arena_copy_bytes(a, word, strcspn(word, "@rlhs"));
        if (mark == 'r')
            b->status = BATCH_ROLLED_BACK;
        if (mark == 's')
            b->status = BATCH_STAGED;
        if (mark == 'h') {
            b->status = BATCH_HELD;
            b->hold = HOLD_REJECTS;
            b->reason = "of its rejects";
        }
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

static void a_correction_replaces_the_batch_of_its_name(void **state)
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

static replay_plan plan_of(batches ledger, replay_request request)
{
    dv_error err = {0};
    replay_plan plan;
    must(replay_plan_make(a, parsed(CONFIG), ledger, &request, &plan, &err), &err);
    return plan;
}

static void a_rollback_leaves_undone_only_what_was_asked_for(void **state)
{
    (void)state;
    const replay_request rollback = {.from = 2 * ONE_DAY, .sources = words("a")};
    const replay_plan plan = plan_of(ledger_of("a1@1 a2@2 b2@3 a3@4"), rollback);
    assert_string_equal(listed(plan.left_undone, false), "a2 a3");
}

static void a_batch_that_is_left_out_is_skipped_and_renews_what_follows(void **state)
{
    (void)state;
    const batches ledger = ledger_of("a1@1 b1@2 a2@3 b2@4 a3@5");
    replay_request request = replay_from(2, "a");
    request.without = (batch_ids){(int64_t[]){3}, 1};
    assert_string_equal(planned(ledger, request), "a2 b2 a3 | a2 | b2* a3*");
    assert_int_equal(plan_of(ledger, request).dropped.items[0].status, BATCH_SKIPPED);
}

static void from_a_batch_on_means_by_arrival_and_in_other_sources_by_loading(void **state)
{
    (void)state;
    batches ledger = ledger_of("a2x@1 a2y@2 b1@3 a3@4");
    replay_request request = replay_from(2, "a");
    request.at = &ledger.items[1];
    assert_string_equal(planned(ledger, request), "a2y b1 a3 |  | a2y b1 a3");

    ledger = ledger_of("c2@1 a1@2 c3@3");
    request = replay_from(1, "a c");
    request.at = &ledger.items[1];
    assert_string_equal(planned(ledger, request), "a1 c3 |  | a1 c3");
}

static void a_staged_batch_is_loaded_only_if_it_would_be_overtaken(void **state)
{
    (void)state;
    assert_string_equal(planned(ledger_of("a1@1 a2s a3l"), replay_from(2, "a")), " |  | a2* a3*");
    assert_string_equal(planned(ledger_of("a1@1 a2s"), replay_from(1, "a")), "a1 |  | a1");
}

static void a_held_batch_is_a_gap_unless_it_is_late(void **state)
{
    (void)state;
    assert_string_equal(planned(ledger_of("a1@1 a2h a3l"), replay_from(1, "a")),
                        "cannot replay over batch 2, which is held");
    assert_string_equal(planned(ledger_of("a1l a2@1 a3@2r"), replay_from(3, "a")), " |  | a3");
}

static void an_accepted_redelivery_is_added_and_replaces_nothing(void **state)
{
    (void)state;
    const batches ledger = ledger_of("a1x@1 a1xl");
    ledger.items[1].added = true;
    assert_string_equal(planned(ledger, replay_from(1, "a")), "a1x |  | a1x a1x*");
}

static void a_fact_follows_the_dimension_that_it_looks_up(void **state)
{
    (void)state;
    assert_string_equal(planned(ledger_of("e1@1 f1@2 e3@3 f3@4 a3@5 e2l"), replay_from(2, "e")),
                        "e3 f3 |  | e2* e3* f3*");
}

static void a_source_that_the_config_lacks_is_left_alone(void **state)
{
    (void)state;
    assert_string_equal(planned(ledger_of("z1@1 a1@2"), replay_from(1, "a z")), "a1 |  | a1");
}

static void a_query_runs_again_if_its_input_is_reread_or_left_out(void **state)
{
    (void)state;
    const batches ledger = ledger_of("c1@1 d1@2 c2@3 d2@4");
    ledger.items[1].watermark = "{1}";
    ledger.items[3].watermark = "{3}";
    ledger.items[3].accepted = GUARD(HOLD_DELETES);
    const batch_ids c2 = {(int64_t[]){3}, 1};
    replay_request request = replay_from(2, "c d");
    assert_string_equal(planned(ledger, request), "c2 d2 |  | c2 d2");

    request.reread = c2;
    assert_string_equal(planned(ledger, request), "c2 d2 | d2 | c2 d2?");
    assert_int_equal(plan_of(ledger, request).steps.items[1].accepted, GUARD(HOLD_DELETES));

    request.reread = (batch_ids){0};
    request.without = c2;
    assert_string_equal(planned(ledger, request), "c2 d2 | c2 d2 | d2?");
}

static void a_query_does_not_run_past_its_last_loaded_day(void **state)
{
    (void)state;
    const batches ledger = ledger_of("c1@1 d1@2 c3@3 c2l");
    ledger.items[1].watermark = "{1}";
    assert_string_equal(planned(ledger, replay_from(2, "c d")), "c3 |  | c2* c3*");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_late_file_renews_what_follows_it_and_shares_a_target),
        cmocka_unit_test(a_rollback_reloads_other_sources_as_they_were),
        cmocka_unit_test(a_rolled_back_batch_follows_a_predecessor_that_was_renewed),
        cmocka_unit_test(batches_that_loaded_out_of_order_are_put_in_order),
        cmocka_unit_test(a_correction_replaces_the_batch_of_its_name),
        cmocka_unit_test(nothing_loads_over_a_batch_that_stays_rolled_back),
        cmocka_unit_test(a_query_runs_again_from_its_first_changed_input),
        cmocka_unit_test(catching_up_loads_what_the_database_lacks),
        cmocka_unit_test(a_rollback_leaves_undone_only_what_was_asked_for),
        cmocka_unit_test(a_batch_that_is_left_out_is_skipped_and_renews_what_follows),
        cmocka_unit_test(from_a_batch_on_means_by_arrival_and_in_other_sources_by_loading),
        cmocka_unit_test(a_staged_batch_is_loaded_only_if_it_would_be_overtaken),
        cmocka_unit_test(a_held_batch_is_a_gap_unless_it_is_late),
        cmocka_unit_test(an_accepted_redelivery_is_added_and_replaces_nothing),
        cmocka_unit_test(a_fact_follows_the_dimension_that_it_looks_up),
        cmocka_unit_test(a_source_that_the_config_lacks_is_left_alone),
        cmocka_unit_test(a_query_runs_again_if_its_input_is_reread_or_left_out),
        cmocka_unit_test(a_query_does_not_run_past_its_last_loaded_day),
    };
    return cmocka_run_group_tests(tests, open_arena, close_arena);
}
