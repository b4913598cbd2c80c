# shellcheck shell=bash
# An archive serves one database, and no command goes on without it.
# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"

two_days() {
    vault full '[dimension item]' 'source = item' 'key = id'
    day 1 1,A
    load 2 1,B
    dump >before
}

# Leaves the first database's URL in FIRST, and goes on with a rebuilt one that is then rolled back.
take_over_and_roll_back() {
    if on_citus; then skip "needs two databases"; fi
    two_days
    FIRST=$DVLOAD_URL
    switch_warehouse
    ok replay --from start
    ok rollback --from 2026-03-02
    SECOND=$DVLOAD_URL DVLOAD_URL=$FIRST
}

copy_database() {
    if on_citus; then skip "restores with pg_dump"; fi
    "$PG_BIN/pg_dump" -f backup.sql "$DVLOAD_URL"
    switch_warehouse
    restore_dump backup.sql
}

test_the_earlier_database_is_told_which_one_took_its_archive() {
    local command
    take_over_and_roll_back
    for command in run stage diff verify 'skip 1' replay 'replay --from start' 'rollback --from 2'; do
        # shellcheck disable=SC2086
        expect_exit 1 $command
        assert_said "taken over by database \"${SECOND##*/}\" at 20"
    done
    ok status
    assert_said "${SECOND##*/}"
    assert_dump before
}

test_take_over_follows_the_other_database() {
    take_over_and_roll_back
    ok replay --take-over
    assert_statuses 'loaded rolled_back'
    ok verify --deep
    DVLOAD_URL=$SECOND
    expect_exit 1 run
    assert_said "taken over by database \"${FIRST##*/}\""
}

test_the_earlier_database_gets_its_archive_back_with_a_new_journal() {
    take_over_and_roll_back
    rm archive/journal.jsonl
    ok run
    assert_dump before
    ok verify --deep
    DVLOAD_URL=$SECOND
    expect_exit 1 replay
    assert_said "taken over by database \"${FIRST##*/}\""
}

test_a_restored_copy_that_writes_first_takes_the_archive() {
    local original=$DVLOAD_URL
    two_days
    copy_database
    ok rollback --from start
    assert_said 'is a copy'
    DVLOAD_URL=$original
    expect_exit 1 replay
    assert_said 'taken over'
    assert_dump before
}

test_a_takeover_that_the_journal_missed_is_caught_up() {
    two_days
    cp archive/journal.jsonl journal
    switch_warehouse
    ok replay --from start
    cp journal archive/journal.jsonl
    load 3 1,C
    ok verify --deep
}

test_nothing_runs_without_the_archive() {
    local command
    two_days
    mv archive volume && mkdir archive
    day 3 1,C
    for command in run stage 'replay --from start' 'rollback --from 2'; do
        # shellcheck disable=SC2086
        expect_exit 1 $command
        assert_said 'neither their files nor a journal'
    done
    assert_eq "$(ls archive)" ''
    assert_dump before
    : >archive/journal.jsonl
    ok run
    assert_history 1 'A B C'
}

test_a_replay_that_cannot_write_the_journal_changes_nothing() {
    two_days
    mv archive/journal.jsonl journal
    if ((EUID == 0)); then mkdir archive/journal.jsonl; else install -m 444 journal archive/journal.jsonl; fi
    expect_exit 1 replay --from start --without 2
    assert_said journal.jsonl
    assert_dump before
}

test_a_rebuild_without_a_journal_fails() {
    two_days
    rm archive/journal.jsonl
    switch_warehouse
    expect_exit 1 replay --from start
    assert_said 'has no journal'
}

test_verify_finds_a_journal_that_cannot_rebuild() {
    local damage
    two_days
    load 3 1,C
    cp archive/journal.jsonl intact
    for damage in '/item_2026-03-02/s/.\{30\}$//' '/item_2026-03-02/d' '/item_2026-03-02.*"loaded"/d' \
        '/column_order/d' '/item_2026-03-03/d' d; do
        sed "$damage" intact >archive/journal.jsonl
        expect_exit 1 verify
        assert_said 'journal: '
    done
    ok run
    ok verify --deep
}

test_a_rebuild_refuses_a_journal_with_a_hole() {
    two_days
    load 3 1,C
    sed -i '/item_2026-03-02/d' archive/journal.jsonl
    switch_warehouse
    expect_exit 1 replay --from start
    assert_said 'no line for batch 2'
}

test_half_of_a_replays_journal_lines_count_for_nothing() {
    two_days
    ok replay --from start --without 1
    sed -i '$d' archive/journal.jsonl
    switch_warehouse
    ok replay --from start
    assert_dump before
}
