# shellcheck shell=bash
# Several changes of a key in one batch: order_by and delete_when.
# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"

HEADER=id,seq,v

feed() {
    vault delta 'order_by = seq' 'type.seq = integer' "$@"
}

feed_with_deletes() {
    HEADER=id,seq,op,v
    SATELLITE='columns = v' feed 'delete_when = op = D'
}

test_H7_events_load_in_their_order_and_equal_neighbours_collapse() {
    feed
    load 1 1,10,A 1,2,A 1,9,B 1,1,A
    assert_history 1 'A B A'
    assert_sql "SELECT string_agg(seq::text, ' ' ORDER BY load_dts), count(DISTINCT load_dts)
                  FROM vault.sat_item_history" '1 9 10|3'
    load 2 1,11,C
    assert_history 1 'A B A C'
    ok verify
}

test_H8_events_that_were_delivered_before_are_ignored() {
    feed
    load 1 1,1,A 1,2,B
    load 2 1,1,A 1,2,B 1,3,C
    assert_history 1 'A B C'
    assert_sql "SELECT sum(rows_rejected) FROM dvload.batches" 0
    ok verify
}

test_an_old_event_that_contradicts_the_history_is_a_reject() {
    feed
    load 1 1,1,A 1,5,B
    day 2 1,3,A 1,4,X 1,6,C
    held
    assert_history 1 'A B'
    ok accept "$(batch_of 2)"
    assert_history 1 'A B C'
    assert_sql "SELECT line_number, raw FROM dvload.rejects" '3|1,4,X'
    ok verify
}

test_two_payloads_at_one_position_are_held() {
    feed
    day 1 K1,1,A K1,1,B
    held K1
    assert_loaded ''
}

test_H17_insert_delete_and_insert_in_one_file() {
    feed_with_deletes
    load 1 1,3,I,A 1,1,I,A 1,2,D,
    assert_history 1 'A - A'
    load 2 1,2,D, 1,3,I,A 1,4,D,A 1,5,D,A
    assert_history 1 'A - A -'
    assert_current ''
    ok verify
}

test_delete_when_needs_no_order() {
    SATELLITE='columns = v' vault delta 'delete_when = op = D'
    HEADER=id,op,v load 1 1,I,A 2,I,B
    HEADER=id,op,v load 2 1,D,
    assert_history 1 'A -'
    assert_current 2=B
}

test_a_change_log_gives_a_dimension_its_past() {
    item_source delta 'order_by = at' 'type.at = date' 'delete_when = op = D' \
        '[dimension item]' 'source = item' 'key = id' 'type2 = v' 'type1 = w' | config
    HEADER=id,at,op,v,w load 1 1,2020-01-01,I,A,x 1,2021-01-01,U,A,y 1,2022-01-01,U,B,y \
        1,2023-01-01,D,, 1,2024-01-01,I,B,z
    assert_sql "SELECT v, w, valid_from::date, valid_to::date, is_current
                  FROM mart.dim_item WHERE item_sk <> 0 ORDER BY valid_from" \
        "$(lines 'A|z|2020-01-01|2022-01-01|f' 'B|z|2022-01-01|2023-01-01|f' \
            'B|z|2024-01-01|9999-12-31|t')"
    ok verify
}

test_order_by_needs_a_type() {
    vault delta 'order_by = seq'
    expect_exit 2 run
    assert_said seq
}
