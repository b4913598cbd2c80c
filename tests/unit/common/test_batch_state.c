#include "common/ledger/ledger.h"
#include "tests/support/model_support.h"

static const char *outcomes(batch_status status, hold_kind hold)
{
    names reached = {0};
    for (batch_event event = EVENT_STAGE; event <= EVENT_REPLACE; event++) {
        batch b = {.status = status, .hold = hold};
        dv_error err = {0};
        const bool moved = batch_move(&b, event, &err);
        assert_int_equal(moved, batch_allows(&(batch){.status = status, .hold = hold}, event));
        if (!moved) {
            assert_int_equal(err.code, DV_FAILED);
            assert_int_equal(b.status, status);
        }
        names_add(a, &reached, moved ? batch_status_name(b.status) : NULL);
    }
    return shown(reached);
}

/* The columns are: stage, load, hold, accept, fail, roll back, skip, replace. */
static void every_transition_is_as_written(void **state)
{
    (void)state;
    assert_string_equal(outcomes(BATCH_STAGED, HOLD_NONE),
                        "staged loaded held - failed - skipped replaced");
    assert_string_equal(outcomes(BATCH_FAILED, HOLD_NONE),
                        "staged loaded held - failed - skipped replaced");
    assert_string_equal(outcomes(BATCH_HELD, HOLD_DELETES),
                        "staged loaded held held - - skipped replaced");
    assert_string_equal(outcomes(BATCH_HELD, HOLD_INPUT),
                        "staged loaded held - - - skipped replaced");
    assert_string_equal(outcomes(BATCH_HELD, HOLD_CHECKSUM),
                        "staged loaded held - - - skipped replaced");
    assert_string_equal(outcomes(BATCH_LOADED, HOLD_NONE), "- - - - - rolled_back - -");
    assert_string_equal(outcomes(BATCH_ROLLED_BACK, HOLD_NONE),
                        "staged - - - - - skipped replaced");
    assert_string_equal(outcomes(BATCH_SKIPPED, HOLD_NONE), "- - - - - - skipped -");
    assert_string_equal(outcomes(BATCH_REPLACED, HOLD_NONE), "- - - - - - - -");
}

static void a_move_drops_what_no_longer_holds(void **state)
{
    (void)state;
    dv_error err = {0};
    dv_error why = {.message = "too many"};
    batch b = {.load_dts = 5, .fingerprint_file = "fingerprints", .rows_rejected = 2};
    must(batch_hold(a, &b, HOLD_REJECTS, &why, &err), &err);
    assert_true(b.load_dts == NO_INSTANT && b.hold == HOLD_REJECTS);
    assert_string_equal(b.reason, "too many");
    b.load_dts = 7;
    must(batch_move(&b, EVENT_LOAD, &err), &err);
    assert_true(b.loaded_before && b.tolerated_rejects == 2 && b.hold == HOLD_NONE && !b.reason &&
                b.fingerprint_file);
    must(batch_move(&b, EVENT_ROLL_BACK, &err), &err);
    assert_true(b.load_dts == 7 && !b.fingerprint_file);
    must(batch_move(&b, EVENT_SKIP, &err), &err);
    assert_true(b.load_dts == NO_INSTANT);

    batch waiting = {.fingerprint_file = "fingerprints", .deletes_waiting = true};
    must(batch_move(&waiting, EVENT_LOAD, &err), &err);
    assert_null(waiting.fingerprint_file);
}

static void accept_answers_only_the_hold_that_it_was_given_for(void **state)
{
    (void)state;
    dv_error err = {0};
    batch redelivery = {.status = BATCH_HELD, .hold = HOLD_REDELIVERY};
    batch rejects = {.status = BATCH_HELD, .hold = HOLD_REJECTS, .shown = GUARD(HOLD_REJECTS)};
    must(batch_move(&redelivery, EVENT_ACCEPT, &err) && batch_move(&rejects, EVENT_ACCEPT, &err),
         &err);
    assert_true(redelivery.added && !redelivery.accepted);
    assert_true(rejects.accepted == GUARD(HOLD_REJECTS) && !rejects.added);
}

static const batch *of_format_1(const char *fields)
{
    json_t *record = json_loads(
        arena_printf(a,
                     "{\"batch_id\": 1, \"source\": \"s\", \"extract_dts\": \"2026-03-01\", "
                     "\"status\": \"held\", \"files\": [{\"name\": \"f\", \"sha256\": \"0\"}], %s}",
                     fields),
        0, NULL);
    const batch *b = ledger_batch_from_json(a, record);
    json_decref(record);
    assert_non_null(b);
    return b;
}

static void accept_keeps_its_meaning_for_batches_of_format_1(void **state)
{
    (void)state;
    const batch *accepted = of_format_1("\"hold\": \"late\", \"accepted\": true");
    assert_string_equal(names_join(a, batch_guard_names(a, accepted->accepted), " "),
                        "rejects nothing_usable missing_part deletes cut_short delayed_deletes");
    const batch *held = of_format_1("\"hold\": \"deletes\", \"accepted\": false");
    assert_true(held->accepted == 0 && held->shown == GUARD(HOLD_DELETES));
}

static void batches_are_ordered_by_date_and_then_arrival(void **state)
{
    (void)state;
    const batch ordered[] = {{.id = 9, .extract_dts = 1, .arrival = 9},
                             {.id = 8, .extract_dts = 2, .arrival = 2},
                             {.id = 3, .extract_dts = 2, .arrival = 3},
                             {.extract_dts = 2},
                             {.id = 1, .extract_dts = 3, .arrival = 1}};
    for (size_t i = 0; i < COUNT_OF(ordered); i++)
        for (size_t k = 0; k < COUNT_OF(ordered); k++)
            assert_int_equal(batch_compare(&ordered[i], &ordered[k]), (i > k) - (i < k));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_transition_is_as_written),
        cmocka_unit_test(a_move_drops_what_no_longer_holds),
        cmocka_unit_test(accept_answers_only_the_hold_that_it_was_given_for),
        cmocka_unit_test(accept_keeps_its_meaning_for_batches_of_format_1),
        cmocka_unit_test(batches_are_ordered_by_date_and_then_arrival),
    };
    return cmocka_run_group_tests(tests, open_arena, close_arena);
}
