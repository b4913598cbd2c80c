# shellcheck shell=bash
# history, profile and explain name the cause of a slow load.
# shellcheck source=tests/e2e/support/cli.sh
source "$ROOT/tests/e2e/support/cli.sh"

usual_days() {
    day 1 1,A
    day 2 1,B
    day 3 1,C
    ok run
    day 4 1,D
}

# assert_blamed CAUSE: history marks batch 4 and gives its cause as '["step","target"]'.
assert_blamed() {
    json 0 history --batch 4
    assert_json '.batches[0] | [.slow, [.cause.step, .cause.target]]' "[true,$1]"
    ok history
}

test_a_slow_trigger_is_named() {
    if on_citus; then skip "Citus has no triggers on distributed tables"; fi
    vault full
    usual_days
    q "CREATE FUNCTION dawdle() RETURNS trigger LANGUAGE plpgsql
           AS 'BEGIN PERFORM pg_sleep(2); RETURN NEW; END';
       CREATE TRIGGER audit_rows BEFORE INSERT ON vault.sat_item
           FOR EACH ROW EXECUTE FUNCTION dawdle();
       CREATE INDEX by_value ON vault.sat_item (v)"
    dump >before
    json 0 profile
    assert_json '.bottleneck | [.step, .target, .triggers, .indexes]' \
        '["apply","sat_item",["audit_rows"],["by_value"]]'
    assert_json '["read", "parse", "hash", "copy", "diff", "apply"] - [.steps[].step]' '[]'
    assert_dump before
    assert_statuses 'loaded loaded loaded'
    ok run
    assert_blamed '["apply","sat_item"]'
    assert_contains out 'trigger audit_rows'
}

# behind_a_lock ARGUMENT...: dvload has to wait two seconds for sat_item.
behind_a_lock() {
    block vault.sat_item
    start_blocked "$@"
    sleep 2
    unblock
    finish_with 0
}

test_a_held_lock_is_named() {
    vault full
    usual_days
    behind_a_lock profile
    assert_contains out 'bottleneck: waiting for a lock on sat_item'
    behind_a_lock run
    assert_blamed '["lock","sat_item"]'
    assert_contains out 'lock on sat_item'
}

test_a_slow_command_is_named() {
    local n
    # shellcheck disable=SC2016
    FROM='command = sleep $(cat pause); cat rows' vault full
    echo 0 >pause
    for n in 1 2 3; do
        lines id,v 1,$n >rows
        ok run --date "$(date_of $n)"
    done
    lines id,v 1,4 >rows
    echo 2 >pause
    ok profile item
    assert_contains out 'bottleneck: waiting for the command of source item'
    ok run
    assert_blamed '["fetch",null]'
    assert_contains out 'command of source item'
}

test_a_batch_is_slow_only_for_its_number_of_rows() {
    vault full
    usual_days
    ok run
    q "UPDATE dvload.attempts SET row_count = 100000, seconds = 1;
       UPDATE dvload.attempts SET row_count = 1000000, seconds = 11 WHERE batch_id = 3;
       UPDATE dvload.attempts SET seconds = 11 WHERE batch_id = 4"
    json 0 history
    assert_json '[.batches[] | select(.slow) | .batch_id]' '[4]'
}

test_history_is_chosen_by_source_time_and_number() {
    HUB=$NOTE_KEY vault full "${NOTES[@]}"
    load 1 1,A
    note 1 1,hello
    ok run
    load 2 1,B
    q "UPDATE dvload.runs SET started_at = timestamptz '2026-03-01 23:00Z' + run_id * interval '1 day';
       UPDATE dvload.runs SET ended_at = started_at;
       UPDATE dvload.attempts a SET ended_at = r.ended_at FROM dvload.runs r WHERE r.run_id = a.run_id"
    listed() {
        json 0 history "${@:2}"
        assert_json '[[.runs[].run_id], [.batches[].batch_id]]' "[$1,$1]"
    }
    listed '[3,2,1]'
    listed '[3,1]' item
    listed '[2]' --source note
    listed '[3]' --limit 1
    listed '[2]' --since 2026-03-03 --until 2026-03-03
    listed '[1]' --until 2026-03-03T22:00
    ok history --batch 3
    assert_contains out 'apply sat_item'
    json 2 history --batch 9
    assert_said 'there is no batch 9'
}

test_explain_shows_sql_and_plans_and_flags_what_is_missing() {
    if on_citus; then skip "reads the statistics of local tables"; fi
    vault full
    mapfile -t rows < <(numbered 500)
    load 1 "${rows[@]:0:1}"
    q "ALTER TABLE vault.sat_item SET (autovacuum_enabled = off)"
    load 2 "${rows[@]}"
    day 3 "${rows[@]}" 501,new
    dump >before
    ok explain --analyze
    assert_contains out '-- apply sat_item'
    assert_contains out 'INSERT INTO "vault"."sat_item"'
    grep -qE -- '^-- +-> .*Scan on .*rows?, expected' out || fail "no measured plan in: $(<out)"
    assert_contains out 'sat_item has no statistics'
    assert_dump before
    q 'ANALYZE vault.hub_item, vault.sat_item'
    json 0 explain
    assert_json '[.flags, any(.statements[]; .plan[0].Plan != null)]' '[[],true]'
    q 'ALTER TABLE vault.hub_item DROP CONSTRAINT "hub_item:key"'
    json 0 explain item
    assert_json '[.flags[] | .kind, .target]' '["index","hub_item"]'
}

test_explain_times_a_query_source() {
    FROM="query = SELECT n AS id, 'A' AS v FROM generate_series(1, 3) n, pg_sleep(0.2)" \
        vault full "connect = $(new_database)"
    json 0 explain item
    assert_json '.query | [.rows, .first_row_seconds >= 0.2, .all_rows_seconds >= .first_row_seconds]' \
        '[3,true,true]'
}
