# shellcheck shell=bash
# A replay that takes in a correction, or reads an input anew, leaves nothing stale or skipped.
# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"

# with_query VALUE [LINE...]: dim_d has the value, from a query on the items. The lines are theirs.
with_query() {
    vault full "${@:2}" '[source d]' 'after = item' 'extract = full' \
        "query = SELECT id AS k, $1 AS w FROM item" '[dimension d]' 'source = d' 'key = k'
}

assert_queried() {
    assert_sql "SELECT string_agg(w, ' ' ORDER BY valid_from) FROM mart.dim_d" "$1"
}

test_a_query_runs_again_when_its_input_is_reread() {
    with_query v 'encoding = windows-1252'
    load 1 1,Müller
    assert_queried MÃ¼ller
    with_query v
    ok replay --from start --reread
    assert_queried Müller
    ok verify --deep
}

test_a_correction_does_not_apply_a_changed_query_to_the_past() {
    with_query v
    load 1 1,a
    load 2 1,b
    load 3 1,c
    with_query 'upper(v)'
    day 2 1,bb
    expect_exit 2 replay --from 2026-03-02 item
    assert_said 'made by another query'
    paste_sections
    ok replay --from 2026-03-02 item
    assert_queried 'a bb c'
}

test_a_correction_is_read_as_the_batch_that_it_replaces() {
    vault full 'type.v = date %d/%m/%Y'
    load 1 1,01/02/1990
    vault full 'type.v = date %m/%d/%Y'
    load 2 1,02/03/1990
    day 1 1,02/02/1990 2,01/02/1990
    held late
    expect_exit 2 replay --from 2026-03-01
    paste_sections
    ok replay --from 2026-03-01
    assert_history 2 '1990-02-01 -'
}

test_a_query_in_a_replay_sees_the_vault_as_far_as_it_is_loaded() {
    with_query "(SELECT count(*) FROM vault.sat_item WHERE batch_id > 0)" 'optional = extra'
    load 1 1,a
    load 3 1,c
    HEADER=id,v,extra day 2 1,b,x
    ok replay --from 2026-03-02 item
    assert_queried '1 2 3'
}

test_a_replay_keeps_the_order_that_a_change_feed_was_read_in() {
    local types=('type.s = integer' 'type.t = integer')
    HEADER=id,v,s,t
    SATELLITE='columns = v' vault delta "${types[@]}" 'order_by = t' \
        '[source item until 2026-03-01]' 'order_by = s'
    load 1 1,a,1,2 1,b,2,1
    SATELLITE='columns = v' vault delta "${types[@]}" 'order_by = t'
    expect_exit 2 replay --from start
    assert_said 'order_by = s'
    paste_sections
    ok replay --from start
    assert_history 1 'a b'
}

test_kept_rows_of_totals_are_not_lost_to_a_replay() {
    vault full 'total_rows = keep' 'max_rejects = 5'
    load 1 a,1 b,2 Total,3
    vault full 'max_rejects = 5'
    expect_exit 2 replay --from start
    paste_sections
    ok replay --from start
    assert_current 'Total=3 a=1 b=2'
}

three_days_rolled_back_to_the_first() {
    vault full
    load 1 1,a
    load 2 1,b
    load 3 1,c
    ok rollback --from 2026-03-03
    ok rollback --from 2026-03-02
}

test_a_replay_does_not_pass_over_a_held_correction() {
    three_days_rolled_back_to_the_first
    day 2 1,bb 2,too,long
    held 'has 3 fields'
    expect_exit 2 replay --from 2026-03-02
    assert_said 'cannot replay over batch 4, which is held'
    assert_loaded 1
    ok accept 4
    ok replay --from 2026-03-02
    assert_history 1 'a bb c'
}

test_a_replay_takes_in_a_correction_that_is_only_staged() {
    three_days_rolled_back_to_the_first
    day 2 1,bb
    expect_exit 3 stage
    assert_said 'rolled back: batch 3'
    assert_statuses 'loaded replaced rolled_back staged'
    expect_exit 2 replay --from 2026-03-03
    follow_hint
    assert_history 1 'a bb c'
    ok run
    ok verify --deep
}

test_every_rolled_back_batch_hints_at_a_replay_that_works() {
    three_days_rolled_back_to_the_first
    assert_sql "SELECT count(*) FROM dvload.batches WHERE hint LIKE '%replay --from 2026-03-02 item%'" 2
}

test_a_dry_run_hints_at_no_batch_that_only_it_has_recorded() {
    vault full
    load 2 1,b
    day 1 1,a 2,too,long
    expect_exit 3 replay --from start --dry-run
    assert_said 'the new batch of source "item" for 2026-03-01'
    ! grep -E '(accept|--without) 2' err || fail "$(<err)"
}

test_a_rollback_that_could_not_be_replayed_is_refused() {
    vault full
    load 1 1,a
    load 2 1,b
    rm archive/item/*03-02*
    expect_exit 1 rollback --from 2026-03-02 --dry-run
    assert_said 'is missing'
    expect_exit 1 rollback --from 2026-03-02
    assert_said 'is missing'
    assert_history 1 'a b'
    follow_hint
    assert_statuses 'loaded skipped'
}

test_a_loaded_batch_outside_the_replay_is_not_left_out() {
    HUB=$NOTE_KEY vault full "${NOTES[@]}"
    load 1 1,a
    load 2 1,b
    note 3 2,x
    ok run
    expect_exit 2 replay --from 2026-03-02 item --without 1
    assert_said 'batch 1 lies outside this replay'
    assert_statuses 'loaded loaded loaded'
    ok replay --from 2026-03-02 item --without 3
    assert_statuses 'loaded loaded skipped'
}

test_a_rebuild_from_a_journal_that_is_cut_off_is_refused() {
    local lines_kept
    vault full
    load 1 1,a
    cp archive/journal.jsonl first_day
    load 2 1,b
    rm inbox/*
    switch_warehouse
    for lines_kept in 0 1000; do
        head -n $lines_kept first_day >archive/journal.jsonl
        expect_exit 1 replay --from start
        assert_said item_2026-03-02.csv
    done
    mv archive/item/*03-02.csv inbox/item_2026-03-02.csv
    ok replay --from start
    ok run
    assert_history 1 'a b'
}

test_a_dump_without_the_stage_succeeds_throughout_a_replay() {
    if on_citus; then skip "restores with pg_dump"; fi
    local day dumps=0
    vault full
    for day in {1..28}; do day "$day" "1,v$day"; done
    ok run
    dump >before
    block vault.sat_item
    start_blocked replay --from start
    unblock
    while ((dumps++ == 0)) || kill -0 "$PID" 2>/dev/null; do
        "$PG_BIN/pg_dump" --exclude-schema=stage -f "backup$dumps.sql" "$DVLOAD_URL"
    done
    finish_with 0
    switch_warehouse
    restore_dump backup1.sql
    assert_dump before
    ok replay
    load 29 1,new
    ok verify --deep
}

test_the_hint_for_a_corrected_delta_with_rejects_swaps_it_in() {
    vault delta
    load 1 1,A 2,WRONG
    day 1 1,A 3,C bad
    expect_exit 3 replay --from 2026-03-01
    assert_said '"max_rejects = 100%" under [source item until 2026-03-01]'
    vault delta '[source item until 2026-03-01]' 'max_rejects = 100%'
    ok replay --from 2026-03-01
    assert_current '1=A 3=C'
}

test_a_late_file_with_another_column_undoes_nothing_until_that_is_optional() {
    vault full
    load 1 1,A
    load 3 1,C
    load 4 1,D
    HEADER=id,v,x day 2 1,B,x
    expect_exit 3 replay --from 2026-03-02
    assert_said 'file "item_2026-03-03.csv" lacks column "x"'
    assert_history 1 'A C D'
    vault full 'optional = x'
    ok replay --from 2026-03-02
    assert_history 1 'A B C D'
}

test_the_rollback_hint_holds_for_an_undated_file() {
    FROM='files = inbox/item.csv' vault full
    undated 2026-03-01 1,A
    ok run
    undated 2026-03-02 1,WRONG
    ok run
    ok rollback --from 2
    assert_said 'A corrected file'
    undated 2026-03-03 1,B
    ok run
    assert_history 1 'A B'
}
