/* A case is a list of words that each change the default: a new batch of day 5 from the inbox, for
 * a source that is loaded up to day 4. */
#include "tests/support/model_support.h"
#include "vault/run/next_action.h"

typedef struct {
    source source;
    batch_file file;
    batch batch;
    batch newest;
    delivery delivery;
    work_item item;
    next_batch found;
    source_progress so_far;
} situation;

/* A word "status" or "status:hold" makes the batch one that the ledger has, with archived files. */
static void read_state(situation *s, names list)
{
    for (size_t i = 0; i < list.count; i++) {
        char *hold = arena_copy(a, list.items[i]);
        const char *status = strsep(&hold, ":");
        if (!batch_read_state(&s->batch, status, hold))
            continue;
        s->batch.id = s->batch.arrival = 7;
        s->item.open = &s->batch;
        if (!names_have(list, "in_inbox")) {
            s->file.path = NULL;
            s->item.delivery = s->found.delivery = NULL;
        }
    }
}

static const situation *situation_of(const char *text)
{
    static const dv_error FAULT = {.code = DV_BAD_INPUT};
    const names list = words(text);
    const instant date = (names_have(list, "older") ? 3 : 5) * ONE_DAY;
    const char *waits_for = names_have(list, "incomplete") ? "part 2" : NULL;
    situation *s = ARENA_NEW(a, situation, 1);
    s->source = *model_source(
        parsed(names_have(list, "checksum_file")
                   ? "[source s]\nfiles = s.csv\nextract = full\nchecksum_file = s.md5\n"
                   : "[source s]\nfiles = s.csv\nextract = full\n"),
        "s");
    if (names_have(list, "stall_guard_off"))
        s->source.guards_off = GUARD(HOLD_STALLED);
    s->file = (batch_file){.path = "s.csv", .identity = names_have(list, "one_off") ? NULL : "1"};
    s->batch = (batch){.extract_dts = date, .files = &s->file, .file_count = 1};
    if (names_have(list, "accepted"))
        s->batch.accepted = GUARD(HOLD_STALLED);
    s->newest = (batch){
        .id = 9, .arrival = 9, .extract_dts = names_have(list, "same_date") ? date : 4 * ONE_DAY};
    s->delivery = (delivery){
        .dated = !names_have(list, "undated"), .files = &s->file, .waits_for = waits_for};
    s->item = (work_item){.date = date, .fetches = names_have(list, "fetch")};
    s->item.delivery = s->item.fetches ? NULL : &s->delivery;
    s->found = (next_batch){.batch = names_have(list, "no_batch") ? NULL : &s->batch,
                            .delivery = s->item.delivery,
                            .waits_for = waits_for,
                            .fault = names_have(list, "fault") ? &FAULT : NULL};
    s->so_far = (source_progress){.newest = names_have(list, "first") ? NULL : &s->newest,
                                  .is_blocked = names_have(list, "blocked")};
    read_state(s, list);
    return s;
}

static void each_situation_has_its_action(void **state)
{
    (void)state;
    static const struct {
        const char *situation;
        next_action to_load;
        next_action to_stage_only;
    } CASES[] = {
        {"", ACTION_STAGE_AND_LOAD, ACTION_STAGE},
        {"first older", ACTION_STAGE_AND_LOAD, ACTION_STAGE},
        {"same_date", ACTION_STAGE_AND_LOAD, ACTION_STAGE},
        {"no_batch", ACTION_IGNORE, ACTION_IGNORE},
        {"no_batch incomplete", ACTION_WAIT, ACTION_WAIT},
        {"incomplete", ACTION_HOLD_UNREAD, ACTION_HOLD_UNREAD},
        {"incomplete older", ACTION_HOLD_UNREAD, ACTION_HOLD_UNREAD},
        {"fetch fault", ACTION_HOLD_UNREAD, ACTION_HOLD_UNREAD},
        {"older", ACTION_RECORD, ACTION_RECORD},
        {"blocked", ACTION_RECORD, ACTION_RECORD},
        {"staged", ACTION_LOAD, ACTION_KEEP_STAGED},
        {"staged same_date", ACTION_RECORD, ACTION_RECORD},
        {"failed", ACTION_LOAD, ACTION_KEEP_STAGED},
        {"held:rejects", ACTION_LOAD, ACTION_KEEP_STAGED},
        {"held:late older", ACTION_RECORD, ACTION_RECORD},
        {"rolled_back", ACTION_LEAVE, ACTION_LEAVE},
        {"rolled_back older", ACTION_LEAVE, ACTION_LEAVE},
        {"held:stalled", ACTION_LEAVE, ACTION_LEAVE},
        {"held:stalled accepted", ACTION_LOAD, ACTION_KEEP_STAGED},
        {"held:stalled in_inbox", ACTION_STAGE_AND_LOAD, ACTION_STAGE},
        {"held:checksum checksum_file", ACTION_LEAVE, ACTION_LEAVE},
        {"held:checksum checksum_file in_inbox", ACTION_STAGE_AND_LOAD, ACTION_STAGE},
        {"held:checksum", ACTION_LOAD, ACTION_KEEP_STAGED},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        const situation *s = situation_of(CASES[i].situation);
        for (run_mode mode = RUN_BOTH; mode <= RUN_LOAD_ONLY; mode++) {
            const next_action action = next_action_choose(&s->source, &s->found, s->so_far, mode);
            if (action != (mode == RUN_STAGE_ONLY ? CASES[i].to_stage_only : CASES[i].to_load))
                fail_msg("\"%s\" in mode %u gives action %u", CASES[i].situation, mode, action);
        }
    }
}

typedef struct {
    const char *situation;
    bool expected;
} yes_or_no;

static void expect(yes_or_no c, bool actual)
{
    if (actual != c.expected)
        fail_msg("\"%s\" gives %s", c.situation, actual ? "true" : "false");
}

static void a_batch_that_does_not_load_blocks_its_source_unless_it_is_late(void **state)
{
    (void)state;
    static const yes_or_no CASES[] = {
        {"loaded", false},
        {"staged", false},
        {"held:rejects", true},
        {"held:namesake", true},
        {"failed", true},
        {"rolled_back", true},
        {"held:late older", false},
        {"held:stalled", true},
        {"held:stalled stall_guard_off", false},
        {"held:rejects stall_guard_off", true},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        const situation *s = situation_of(CASES[i].situation);
        expect(CASES[i], next_action_batch_blocks(&s->source, &s->batch, s->so_far));
    }
}

static void a_delivery_that_is_waited_for_blocks_its_source(void **state)
{
    (void)state;
    static const yes_or_no CASES[] = {
        {"no_batch incomplete", true},
        {"no_batch incomplete older", false},
        {"no_batch incomplete stall_guard_off", false},
        /* It has all its parts, and one is still being written. */
        {"no_batch stall_guard_off", true},
        {"held:stalled stall_guard_off", false},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        const situation *s = situation_of(CASES[i].situation);
        expect(CASES[i],
               next_action_waiting_blocks(&s->source, &s->item, s->found.batch, s->so_far));
    }
}

static void a_blocked_source_still_records_what_is_late_or_may_vanish(void **state)
{
    (void)state;
    static const yes_or_no CASES[] = {
        {"", false},
        {"blocked", true},
        {"blocked staged", true},
        {"blocked older", false},
        {"blocked undated", false},
        {"blocked one_off", false},
        {"blocked undated held:input in_inbox", true},
        {"blocked fetch", true},
        {"blocked fetch older", true},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        const situation *s = situation_of(CASES[i].situation);
        expect(CASES[i], next_action_passes_over(&s->item, s->so_far));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_situation_has_its_action),
        cmocka_unit_test(a_batch_that_does_not_load_blocks_its_source_unless_it_is_late),
        cmocka_unit_test(a_delivery_that_is_waited_for_blocks_its_source),
        cmocka_unit_test(a_blocked_source_still_records_what_is_late_or_may_vanish),
    };
    return cmocka_run_group_tests(tests, open_arena, close_arena);
}
