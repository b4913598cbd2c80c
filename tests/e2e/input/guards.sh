# shellcheck shell=bash
# Guards that hold a batch, accept and skip, and rejected rows.
# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"

# build: also tsan
test_a_held_batch_stops_its_source_and_no_other() {
    HUB=$NOTE_KEY vault full "${NOTES[@]}"
    day 1 1,A
    day 2 1,B 2,new 3,too,long
    day 3 1,C
    note 3 1,x
    held max_rejects item_2026-03-02.csv
    assert_loaded 1
    assert_loaded 3 note
    assert_count vault.hub_item 1
    held 'has 3 fields'
    assert_sql "SELECT count(*) FROM dvload.batches WHERE status = 'held'" 1
    assert_sql "SELECT count(*) FROM dvload.rejects" 1
}

test_accept_loads_that_batch_only_and_a_replay_remembers_it() {
    vault delta
    day 1 1,A 2,too,long
    day 2 1,B
    held 'has 3 fields'
    ok accept "$(batch_of 1)"
    assert_loaded 1
    ok run
    dump >before
    ok replay --from start
    assert_dump before
    assert_sql "SELECT count(*) FROM dvload.rejects" 1
}

test_skip_sets_a_batch_aside_for_good() {
    vault full
    load 1 1,A
    day 2
    day 3 1,C
    held 'has no rows'
    ok skip "$(batch_of 2)"
    ok run
    touch inbox/*
    ok replay --from start
    assert_loaded '1 3'
    assert_history 1 'A C'
}

test_accept_and_skip_refuse_loaded_and_unknown_batches() {
    vault full
    load 1 1,A
    expect_exit 2 skip "$(batch_of 1)"
    assert_said 'cannot skip batch 1, which is loaded'
    expect_exit 2 accept 99
    assert_said 'there is no batch 99'
    assert_statuses loaded
}

test_a_mass_delete_is_over_the_share_and_over_100_keys() {
    vault full
    load 1 "$(numbered 1000 | tac)"
    load 2 "$(numbered 800 | tac)"
    day 3 "$(numbered 639 | tac)"
    held max_deleted 161
    assert_sql "SELECT count(*) FROM vault.sat_item_current" 800
    ok accept "$(batch_of 3)"
    assert_sql "SELECT count(*) FROM vault.sat_item_current" 639
    vault full 'max_deleted = 90%'
    load 4 "$(numbered 200 | tac)"
    vault full
    load 5 "$(numbered 100 | tac)"
    ok replay --from start
    assert_loaded '1 2 3 4 5'
    ok verify
}

test_a_full_extract_that_deletes_every_key_is_held() {
    vault full
    load 1 1,A 2,B
    day 2 3,C
    held 'would delete 2 of the 2 keys'
    ok accept "$(batch_of 2)"
    assert_current 3=C
}

test_max_rejects_is_a_count_or_a_share() {
    vault delta 'max_rejects = 1'
    load 1 "$(numbered 9)" x,y,z
    day 2 "$(numbered 18)" x,y,z x,y,z
    held max_rejects
    vault delta 'max_rejects = 9%'
    held max_rejects
    vault delta 'max_rejects = 10%'
    ok run
    assert_loaded '1 2'
}

test_rejects_keep_their_place_and_text_and_add_up() {
    vault delta 'max_rejects = 9' 'type.v = integer'
    load 1 1,1 2,two '' ,3 4 '"5' '5",5,5' 1,1 6,6
    assert_sql "SELECT rows_read, rows_staged, rows_unchanged, rows_rejected FROM dvload.batches" '8|3|0|5'
    assert_sql "SELECT count(*) FROM stage.item" 3
    assert_sql "SELECT line_number, raw FROM dvload.rejects ORDER BY 1" \
        "$(lines '3|2,two' '5|,3' '6|4' '7|"5' '8|5",5,5')"
    assert_sql "SELECT reason ~ '\mv\M' AND reason ~ 'two' FROM dvload.rejects WHERE line_number = 3" t
    ok rejects --batch "$(batch_of 1)"
    assert_contains out 2,two
    ok verify
}

test_a_row_rejected_for_a_value_is_no_delete() {
    vault full 'max_rejects = 9' 'type.v = integer'
    load 1 1,1 2,2 3,3
    load 2 1,1 2,two
    assert_current '1=1 2=2'
    load 3 1,1
    assert_history 2 '2 -'
}

test_deletes_wait_while_a_rejected_rows_key_is_unknown() {
    vault full 'max_rejects = 9'
    HEADER=v,id
    load 1 A,1 B,2 C,3
    load 2 X,1 B,B,2
    assert_current '1=X 2=B 3=C'
    ok status
    assert_said delete
    load 3 X,1 B,2
    assert_current '1=X 2=B'
    ok verify
}

test_a_rejected_row_does_not_shrink_a_multi_active_set() {
    SATELLITE='multi_active = yes' vault full 'max_rejects = 9' 'type.v = integer'
    load 1 1,1 1,2 2,1
    load 2 1,1 1,two 2,1
    assert_sql "SELECT v FROM vault.sat_item_current WHERE id = '1' ORDER BY v" $'1\n2'
}
