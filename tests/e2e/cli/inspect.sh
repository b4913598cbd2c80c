# shellcheck shell=bash
# status, check, rejects, diff and verify.
# shellcheck source=tests/e2e/support/cli.sh
source "$ROOT/tests/e2e/support/cli.sh"

# assert_state STATE
assert_state() {
    json 0 status
    assert_json '.sources[0].state' "\"$1\""
    ok status
}

test_status_follows_a_source_through_its_states() {
    vault full 'done_marker = inbox/item_{date}.done'
    mkdir inbox
    assert_state empty
    day 1 1,A
    assert_state waiting
    assert_contains out 'waits for done marker "inbox/item_2026-03-01.done"'
    touch inbox/item_2026-03-0{1,2}.done inbox/notes.txt
    assert_state new
    assert_contains out 'matches no source: inbox/notes.txt'
    ok stage
    assert_state staged
    ok load
    assert_state current
    day 2 1,A,ragged
    held 'has 3 fields'
    assert_state held
    assert_contains out "$(q "SELECT hint FROM dvload.batches WHERE batch_id = 2")"
    ok skip 2
    ok rollback --from 1
    expect_exit 3 run
    assert_contains err 'hint: "dvload replay'
    assert_state rolled_back
    assert_contains out 'dvload replay'
}

test_status_marks_an_overdue_source() {
    vault full 'every = 1d'
    lines id,v 1,A | deliver "item_$(date -u -d '3 days ago' +%F).csv"
    ok run
    assert_state overdue
    assert_contains out "was due on $(date -u -d '2 days ago' +%F)"
    lines id,v 1,A | deliver "item_$(date -u -d yesterday +%F).csv"
    ok run
    assert_state current
}

test_status_shows_a_refusal_and_exits_0() {
    vault full
    load 1 1,A
    KEY=v vault full
    json 0 status
    assert_json '.refusal.message | length > 0' true
    ok status
    assert_contains out refused:
    json 2 check
    assert_said 'does not fit the stored history'
}

# build: also tsan
test_status_shows_a_running_load_and_history_an_interrupted_one() {
    vault full
    load 1 1,A
    load 2 1,B
    day 3 1,C
    block vault.sat_item
    start_blocked run
    wait_for "SELECT count(progress) > 0 FROM dvload.runs WHERE ended_at IS NULL"
    dvload status >shown
    assert_contains shown 'running: run 3 (run)'
    assert_contains shown 'item 2026-03-03, waiting for a lock on sat_item'
    kill -KILL "$PID"
    finish
    wait_for "SELECT count(*) = 0 FROM $BLOCKED"
    unblock
    json 0 status
    assert_json .running '[]'
    json 0 history
    assert_json '[.runs[].outcome]' '["interrupted","done","done"]'
}

test_check_tries_each_new_header() {
    vault full
    day 1 1,A
    json 0 check
    assert_json '[.warehouse, .files[].result]' '["empty","ok"]'
    load 2 1,A
    HEADER=id,value day 3 1,A
    json 3 check
    assert_json '[.warehouse, (.files[] | .name, .result)]' '["ok","item_2026-03-03.csv","held"]'
    held 'lacks column "v"'
    expect_exit 3 check
    assert_contains out alias
    vault full 'alias.v = value'
    ok check
    lines id,v 1,A | deliver item_2026-02-28.csv
    expect_exit 3 check
    assert_contains out late
    assert_statuses 'loaded loaded held'
}

test_check_works_without_a_database() {
    export DVLOAD_URL="host=$PWD dbname=none"
    vault full
    day 1 1,A
    json 0 check
    assert_json .warehouse '"unreachable"'
    HEADER=key,v day 2 1,A
    expect_exit 3 check
    assert_contains out 'would be held: item_2026-03-02.csv'
    json 1 status
    assert_said 'could not connect'
}

test_rejects_lists_the_newest_batch_that_has_any() {
    vault delta 'max_rejects = 999'
    load 1 1,A 2,old,x
    mapfile -t rows < <(numbered 450 x,y)
    load 2 1,B '=cmd,1,2' "${rows[@]}"
    load 3 1,C
    ok rejects
    assert_contains out 'item_2026-03-02.csv, line 3:'
    assert_lacks out old
    json 0 rejects
    assert_json '[(.rejects | length), .rejects[-1].line_number]' '[451,453]'
    ok rejects --format csv
    assert_contains out "\"'=cmd,1,2\""
    ok rejects --batch 1 --format jsonl
    assert_json '[.batch_id, .source, .file, .line_number, .raw]' '[1,"item","item_2026-03-01.csv",3,"2,old,x"]'
    json 2 rejects --batch 9
    assert_said 'there is no batch 9'
}

test_diff_has_a_summary_and_exact_and_safe_formats() {
    vault full
    load 1 1,A 2,B
    day 2 '1,=SUM(A1)' @3,-7
    ok diff
    assert_contains out 'sat_item: 1 insert, 1 update, 1 delete'
    assert_contains out 'id "1": v "A" -> "=SUM(A1)"'
    assert_statuses loaded
    ok run
    ok diff --batch 2 --target vault.sat_item --format csv
    assert_eq "$(LC_ALL=C sort out)" "$(lines 'sat_item,delete,2,B,' "sat_item,insert,'@3,,-7" \
        "sat_item,update,1,A,'=SUM(A1)" target,op,key.id,before.v,after.v)"
    ok diff --batch 2 --format raw-csv
    assert_contains out 'hub_item,insert,@3,,'
    assert_contains out 'sat_item,update,1,A,=SUM(A1)'
    json 0 diff --batch 2
    assert_json '[.batch.batch_id, (.changes | length)]' '[2,4]'
    json 0 diff
    assert_json '[.batch, .changes]' '[null,[]]'
    json 2 explain --batch 2
    assert_said 'cannot try batch 2'
    day 3 1,A 1,B
    json 3 diff
    assert_contains err 'would be held'
}

test_verify_exits_1_with_its_findings() {
    vault full
    load 1 1,A
    ok verify
    assert_contains out 'all is well'
    rm archive/item/*
    json 1 verify
    assert_json '[.error, .findings[0].check]' '[null,"archive"]'
    expect_exit 1 verify
    assert_contains out item_2026-03-01.csv
}
