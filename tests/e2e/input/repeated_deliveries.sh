# shellcheck shell=bash
# A delivery that comes again, in part or out of turn, loses no row; and status shows what is stuck.
# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"

test_a_second_fetch_by_watermark_adds_to_the_first_of_its_date() {
    local remote
    remote=$(new_database)
    DVLOAD_URL=$remote q "CREATE TABLE t AS SELECT 1 AS id, 'a' AS v"
    FROM='query = TABLE t' vault delta "connect = $remote" 'watermark = id'
    ok run item --date 2026-03-01
    DVLOAD_URL=$remote q "INSERT INTO t VALUES (2, 'b')"
    ok run item --date 2026-03-01
    DVLOAD_URL=$remote q "INSERT INTO t VALUES (3, 'c')"
    ok run item --date 2026-03-02
    DVLOAD_URL=$remote q "INSERT INTO t VALUES (4, 'd')"
    expect_exit 3 run item --date 2026-03-01
    follow_hint
    assert_current '1=a 2=b 3=c 4=d'
}

test_one_corrected_part_does_not_replace_all_parts() {
    FROM=$PARTS vault delta
    part 1 1 1,a
    part 1 2 2,a
    ok run
    mv inbox/*_2.csv second
    part 1 1 1,b
    held 'was loaded before'
    expect_exit 3 replay --from 2026-03-01
    assert_said item_2026-03-01_2.csv
    ok rollback --from 2026-03-01
    part 1 1 1,c
    expect_exit 3 run
    assert_said 'was rolled back'
    expect_exit 3 replay --from 2026-03-01
    assert_said 'comes without "item_2026-03-01_2.csv"'
    mv second inbox/item_2026-03-01_2.csv
    ok replay --from 2026-03-01
    assert_current '1=c 2=a'
}

test_a_held_undated_delta_is_not_dropped_for_the_next_of_its_day() {
    FROM='files = inbox/item.csv' vault delta
    undated '2026-03-01 03:00' 1,a 2,too,long
    held 'skip this batch once a corrected file is there'
    undated '2026-03-01 15:00' 3,c
    held 'line 3 of "item.csv" has 3 fields'
    ok accept 1
    ok run
    assert_current '1=a 3=c'
}

test_accept_does_not_load_a_file_that_has_been_corrected() {
    vault full
    day 1 1,a 2
    held 'has 1 field'
    day 1 1,a 2,b
    expect_exit 2 accept 1
    assert_said 'has changed in the inbox'
    ok run
    assert_history 2 b
}

test_a_full_extract_by_hand_corrects_a_held_one_and_brings_a_skipped_one_back() {
    vault full
    day 1 1,a 2
    held 'has 1 field'
    lines id,v 1,a 2,b >corrected.csv
    ok run item --file corrected.csv --date 2026-03-01
    ok run
    load 2 1,a 2,c
    ok rollback --from 3
    ok skip 3
    ok run item --file inbox/item_2026-03-02.csv
    assert_history 2 'b c'
}

test_a_source_stalls_when_its_markers_stop_coming() {
    vault delta 'done_marker = {file}.done'
    day 1 1,a
    ok run
    day 2 2,a
    expect_exit 3 status --check
    assert_said 'stalled'
    held 'waits for'
}

test_an_incomplete_delivery_that_is_late_can_be_accepted() {
    vault delta 'done_marker = {file}.done'
    day 2 2,a
    touch inbox/item_2026-03-02.csv.done
    ok run
    day 1 1,a
    held 'dvload accept 2'
    expect_exit 3 accept 2
    follow_hint
    assert_current '1=a 2=a'
}

# The batch is moved back in the ledger, in the place of waiting for its date.
test_a_future_date_stays_held_when_it_comes_near_and_stalls_nothing() {
    vault delta 'done_marker = {file}.done'
    lines id,v 1,a | deliver item_2999-01-01.csv
    touch inbox/item_2999-01-01.csv.done
    held 'days ahead'
    day 1 2,a
    ok run
    assert_statuses held
    rm inbox/*
    q "UPDATE dvload.batches SET extract_dts = now(); DELETE FROM dvload.stages"
    held 'days ahead'
}

test_status_shows_a_failed_fetch_until_one_works() {
    FROM='command = cat export.csv' vault full
    expect_exit 1 run
    assert_said 'exited with status 1'
    expect_exit 3 status --check
    assert_said 'the command of source "item"'
    lines id,v 1,a >export.csv
    ok run
    ok status --check
}

test_status_shows_a_query_that_waits_or_is_due() {
    HUB=$NOTE_KEY vault delta "${NOTES[@]}" '[source d]' 'after = item, note' 'extract = full' \
        "query = SELECT 1 AS k, 100 * count(*) / count(*) AS w FROM item" \
        '[dimension d]' 'source = d' 'key = k'
    load 1 1,a
    ok status
    assert_said 'the query of d waits for note'
    note 1 1,x
    lines id,v 2,a >more.csv
    ok run item --file more.csv --date 2026-03-01
    ok run note
    ok status
    assert_said 'has yet to run for 1 day'
    ok run
    assert_sql "SELECT w FROM mart.dim_d WHERE k = '1'" 100
}

test_a_touched_inbox_file_does_not_undo_a_one_off_correction() {
    vault full
    load 1 1,WRONG
    mkdir fix
    lines id,v 1,B >fix/item_2026-03-01.csv
    ok run item --file fix/item_2026-03-01.csv
    chmod 600 inbox/*
    ok run
    assert_current 1=B
}

test_a_rebuild_does_not_undo_a_one_off_correction() {
    vault full
    load 1 1,WRONG
    mkdir fix
    lines id,v 1,B >fix/item_2026-03-01.csv
    ok run item --file fix/item_2026-03-01.csv
    switch_warehouse
    ok replay --from start
    ok run
    assert_current 1=B
}

test_the_next_undated_delta_does_not_drop_a_held_one() {
    FROM='files = inbox/item.csv' vault delta
    undated 2026-03-01 1,A 2,B bad
    held 'has 1 field'
    undated 2026-03-02 3,C
    held 'held: batch 1'
    ok accept 1
    ok run
    assert_current '1=A 2=B 3=C'
}

test_an_undated_delta_behind_a_blocked_source_is_kept() {
    FROM='files = inbox/item.csv' vault delta
    undated 2026-03-01 1,A
    ok run
    ok rollback --from 1
    undated 2026-03-02 2,B
    held 'was rolled back'
    undated 2026-03-03 3,C
    held 'was rolled back'
    ok replay --from start
    ok run
    assert_current '1=A 2=B 3=C'
}

test_accepting_a_redelivery_does_not_forgive_unseen_rejects() {
    vault delta
    load 1 1,A
    day 1 '1;A' '2;B' 3,C
    held 'was loaded before'
    assert_lacks err max_rejects
    expect_exit 3 accept 2
    assert_said '2 of 3 rows'
    assert_current 1=A
}

test_a_corrected_delta_that_is_gzipped_is_a_redelivery() {
    vault delta
    load 1 1,A 2,WRONG
    day 1 1,A 3,C
    gzip inbox/*
    held 'loaded before'
}

test_putting_the_original_back_ends_the_hold() {
    vault delta
    load 1 1,A
    day 1 1,B
    held 'was loaded before'
    load 1 1,A
    assert_history 1 A
    ok status --check
}
