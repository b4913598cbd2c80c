# shellcheck shell=bash
# Runs that are interrupted or collide, each at a chosen moment.
# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"

# stall_day_2 [TABLE]: day 1 is loaded, and a run of day 2 waits for that table, or the satellite.
stall_day_2() {
    vault full
    load 1 1,A 2,A
    dump >before
    day 2 1,B 3,B
    block "${1:-vault.sat_item}"
    start_blocked run
}

assert_day_2_loads_once() {
    ok run
    assert_loaded '1 2'
    assert_history 1 'A B'
    assert_current '1=B 3=B'
    ok verify
}

test_R1_a_killed_run_leaves_nothing_and_the_next_finishes() {
    stall_day_2
    kill -KILL "$PID"
    finish
    unblock
    assert_dump before
    assert_day_2_loads_once
}

test_R1_a_crash_between_stage_and_load_is_no_mass_delete() {
    own_server
    vault full
    load 1 1,A 2,A
    day 2 1,B 3,B
    ok stage
    crash_server
    expect_exit 1 run
    assert_said 'could not connect'
    start_server
    rm inbox/*
    ok load
    assert_day_2_loads_once
}

test_R1_a_full_archive_disk_loads_nothing() {
    vault full '[warehouse]' 'compress_archive = no'
    load 1 1,A 2,A
    dump >before
    day 2 1,B 3,B "$(yes 3,B | head -n 50000)"
    (trap '' XFSZ && ulimit -f 64 && expect_exit 1 run)
    assert_said archive
    assert_dump before
    assert_eq "$(find archive -size +60k)" '' "a part of the file is left in the archive"
    assert_day_2_loads_once
}

test_R1_a_full_database_disk_loads_nothing() {
    if on_citus; then skip "needs a trigger"; fi
    vault full
    load 1 1,A 2,A
    dump >before
    q "CREATE FUNCTION public.no_room() RETURNS trigger LANGUAGE plpgsql
           AS 'BEGIN RAISE disk_full USING MESSAGE = ''No space left on device''; END';
       CREATE TRIGGER no_room AFTER INSERT ON vault.sat_item EXECUTE FUNCTION public.no_room()"
    day 2 1,B 3,B
    expect_exit 1 run
    assert_said 'No space left'
    assert_dump before
    q "DROP FUNCTION public.no_room CASCADE"
    assert_day_2_loads_once
}

# build: also tsan
test_ctrl_c_cancels_the_statement_on_the_server() {
    stall_day_2
    kill -INT "$PID"
    finish_with 1
    assert_said interrupted
    wait_for "SELECT count(*) = 0 FROM $BLOCKED"
    unblock
    assert_dump before
    assert_day_2_loads_once
}

# build: also tsan
test_a_lost_connection_is_tried_again() {
    stall_day_2
    q "SELECT pg_terminate_backend(pid) FROM $BLOCKED" >/dev/null
    unblock
    finish_with 0
    assert_loaded '1 2'
    assert_day_2_loads_once
}

# The record of a staged batch is sent together with its COMMIT.
# build: also tsan
test_a_commit_that_is_sent_already_ends_with_the_write_before_it() {
    stall_day_2 dvload.inbox
    await_note 'Waiting for a lock'
    kill -INT "$PID"
    finish_with 1
    assert_said interrupted
    wait_for "SELECT count(*) = 0 FROM $BLOCKED"
    assert_statuses loaded
    start_blocked run
    q "SELECT pg_terminate_backend(pid) FROM $BLOCKED" >/dev/null
    await_note 'Trying again'
    unblock
    finish_with 0
    assert_day_2_loads_once
}

# The batch's commit is done but waits for a standby that does not exist, and then loses its session.
test_a_commit_whose_answer_is_lost_is_not_repeated() {
    own_server
    admin "ALTER SYSTEM SET synchronous_commit = local" "SELECT pg_reload_conf()" >/dev/null
    vault full
    load 1 1,A 2,A
    q "CREATE FUNCTION public.await() RETURNS trigger LANGUAGE plpgsql
           AS 'BEGIN SET LOCAL synchronous_commit = on; RETURN NULL; END';
       CREATE CONSTRAINT TRIGGER await AFTER INSERT ON vault.sat_item INITIALLY DEFERRED
           FOR EACH ROW EXECUTE FUNCTION public.await()"
    admin "ALTER SYSTEM SET synchronous_standby_names = nobody" "SELECT pg_reload_conf()" >/dev/null
    day 2 1,B 3,B
    start run
    wait_for "SELECT count(*) > 0 FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
    admin "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'" \
        "ALTER SYSTEM RESET synchronous_standby_names" "SELECT pg_reload_conf()" >/dev/null
    finish_with 0
    assert_statuses 'loaded loaded'
    assert_day_2_loads_once
}

test_R2_runs_at_once_load_each_batch_once() {
    local n pids=()
    vault full
    for n in 1 2 3 4 5; do day $n "$(numbered 50 "v$n")"; done
    for n in 1 2 3; do
        "$DVLOAD" run &>"run$n" &
        pids+=($!)
    done
    for n in "${pids[@]}"; do wait "$n" || fail "a run failed: $(cat run?)"; done
    assert_statuses 'loaded loaded loaded loaded loaded'
    assert_history 7 'v1 v2 v3 v4 v5'
    assert_sql "SELECT count(*), count(DISTINCT id) FROM vault.sat_item_current" '50|50'
    ok verify
}

test_R2_runs_of_two_sources_at_once_share_their_hub() {
    local n
    HUB=$NOTE_KEY vault delta "${NOTES[@]}"
    for n in 1 2 3 4; do
        day $n "$(numbered $((n * 50)))"
        note $n "$(numbered $((n * 50)))"
    done
    start run item
    "$DVLOAD" run note &>other || fail "$(<other)"
    finish_with 0
    assert_count vault.hub_item 200
    assert_sql "SELECT count(DISTINCT load_dts) FROM dvload.batches WHERE status = 'loaded'" 8
    ok verify
}

test_R8_load_dts_rises_when_the_clock_steps_back() {
    command -v faketime >/dev/null || skip "faketime is not installed"
    vault full
    day 1 1,A
    DONT_FAKE_MONOTONIC=1 NO_FAKE_STAT=1 faketime -m -f +1h "$DVLOAD_PLAIN" run
    assert_sql "SELECT load_dts > now() + '50 min' FROM dvload.batches" t
    load 2 1,B
    assert_history 1 'A B'
    assert_current 1=B
    ok verify
}

test_a_missing_stage_schema_is_made_again() {
    vault full
    load 1 1,A
    q 'DROP SCHEMA stage CASCADE'
    load 2 1,B
    assert_history 1 'A B'
    assert_sql 'SELECT v FROM stage.item' B
}
