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
    held 'is no newer by "seq"'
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
    assert_said type.seq
}

# dated full|delta TYPE [SETTING...]: dim_item, whose versions open at the column "at".
dated() {
    HEADER=id,at,v
    item_source "$1" 'order_by = at' "type.at = $2" "${@:3}" \
        '[dimension item]' 'source = item' 'key = id' 'type2 = v' | config
}

# assert_spans VERSIONS: of member 1, each as V FROM TO.
assert_spans() {
    assert_sql "SELECT format('%s %s %s', v, valid_from::timestamp, valid_to::timestamp)
                  FROM mart.dim_item WHERE id = '1' ORDER BY valid_from" "$(lines "$@")"
}

test_a_change_dated_at_the_open_end_is_a_reject() {
    dated delta timestamp 'timezone = Europe/Berlin'
    load 1 1,2026-03-01T01:00:00,A
    day 2 1,9999-12-31T00:00:00Z,B 1,9999-12-31T00:00:00,C 1,9999-12-31T23:59:59-05:00,D
    held 'year 9999'
    ok accept "$(batch_of 2)"
    assert_sql 'SELECT count(*) FROM dvload.rejects' 3
    load 3 1,2026-03-03T01:00:00,E
    assert_spans 'A 2026-03-01 00:00:00 2026-03-03 00:00:00' 'E 2026-03-03 00:00:00 9999-12-31 00:00:00'
    ok verify
}

test_a_satellite_takes_a_change_of_any_year() {
    vault delta 'order_by = seq' 'type.seq = date'
    load 1 1,2026-03-01,A 1,9999-12-31,B
    assert_history 1 'A B'
}

test_a_version_that_starts_at_or_after_its_delete_is_closed_and_not_erased() {
    local start
    for start in '2026-03-02 00:00:00' '2026-03-02 01:00:00'; do
        start_over
        dated full timestamp
        load 1 "1,$start,A" 2,2026-03-01T00:00:00,B
        load 2 2,2026-03-01T00:00:00,B
        assert_spans "A $start $start.000001"
        load 3 "1,$start,A" 2,2026-03-01T00:00:00,B
        assert_spans "A $start $start.000001" 'A 2026-03-03 00:00:00 9999-12-31 00:00:00'
        ok verify
    done
}

test_a_delete_dated_before_a_member_s_return_does_not_erase_it() {
    dated full date 'delete_when = v = gone'
    load 1 1,2026-03-01,A 2,2026-03-01,B
    load 2 2,2026-03-01,B
    load 5 1,2026-03-01,A 2,2026-03-01,B
    load 6 1,2026-03-04,gone 2,2026-03-01,B
    assert_spans 'A 2026-03-01 00:00:00 2026-03-02 00:00:00' \
        'A 2026-03-05 00:00:00 2026-03-05 00:00:00.000001'
    ok verify
}

test_order_by_may_change_while_the_first_batch_is_held() {
    HEADER=id,at,seq,v
    vault delta 'order_by = at' 'type.at = timestamp'
    day 1 1,2026-03-01T10:00:00,1,A 1,2026-03-01T10:00:00,2,B
    held 'two different rows'
    feed
    ok run
    assert_history 1 'A B'
    ok verify
}

test_a_replay_follows_order_by_to_another_column_or_type() {
    HEADER=id,at,seq,v
    feed
    load 1 1,2026-03-02,1,A 1,2026-03-01,2,B
    vault delta 'order_by = at' 'type.at = date'
    ok replay --from start
    assert_history 1 'B A'
    vault delta 'order_by = at' 'type.at = timestamp'
    ok replay --from start
    assert_sql 'SELECT max(at) FROM vault.sat_item' '2026-03-02 00:00:00+00'
    ok verify
}

test_delete_when_compares_by_the_column_s_type() {
    local case type value same other
    HEADER=id,v,gone
    for case in 'boolean|true|T|f' 'boolean ja/nein|ja|JA|nein' 'integer|1|+01|10' 'decimal|1.5|1.50|15' \
        'date %d.%m.%Y|01.02.1900|1.2.1900|02.01.1900' \
        'timestamp|1900-01-01T01:00:00+01:00|1900-01-01 00:00:00|1900-01-01 01:00:00'; do
        IFS='|' read -r type value same other <<<"$case"
        start_over
        vault delta "type.gone = $type" "delete_when = gone = $value"
        load 1 1,A, 2,A, 3,A, 4,A,
        load 2 "1,A,$value" "2,A,$same" "3,B,$other" 4,B,
        assert_current '3=B 4=B'
    done
}

test_delete_when_needs_a_value_of_the_column_s_type() {
    vault delta 'type.gone = integer' 'delete_when = gone = D'
    expect_exit 2 run
    assert_said "dvload.ini:$(sed -n '/^delete_when/=' dvload.ini):"
    assert_said '"delete_when" compares column "gone" with "D"'
}

test_a_satellite_keeps_the_order_of_a_dated_section_in_its_own_order_column() {
    SATELLITE='columns = v' feed 'type.n = integer' 'delete_when = v = gone' \
        '[source item until 2026-03-01]' 'order_by = n' 'optional = seq'
    HEADER=id,n,v load 1 1,2,gone 1,1,A
    HEADER=id,seq,n,v load 2 1,3,,B
    assert_sql "SELECT string_agg(seq::text, ' ' ORDER BY load_dts) FROM vault.sat_item" '1 2 3'
    assert_history 1 'A - B'
}

test_files_of_one_date_load_in_the_order_of_the_numbers_in_their_names() {
    local name names=(a1 a02 a9 a010 a10x2 a10x11 a99999999999999999999 a100000000000000000000 b0)
    FROM='files = inbox/item_{date}_*.csv' vault delta
    for name in "${names[@]}"; do lines id,v "1,$name" | deliver "item_2026-03-01_$name.csv"; done
    ok run
    assert_history 1 "${names[*]}"
    ok replay --from start
    assert_history 1 "${names[*]}"
}

test_further_columns_of_order_by_break_ties() {
    local type
    HEADER=id,at,seq,op,v
    for type in date timestamp; do
        start_over
        SATELLITE='columns = v' vault delta 'order_by = at, seq' "type.at = $type" 'type.seq = decimal' \
            'delete_when = op = D' '[dimension item]' 'source = item' 'key = id' 'type2 = v' \
            '[fact item]' 'source = item' 'key = id' 'columns = v'
        load 1 1,2026-02-20,10,U,C 1,1969-02-10,50,U,A 1,2026-02-20,9,U,B 1,2026-02-20,9.5,D,
        load 2 1,2026-02-20,10.0,U,C 1,2026-02-20,11,U,D
        assert_history 1 'A B - C D'
        assert_sql "SELECT string_agg(seq::text, ' ' ORDER BY load_dts) FROM vault.sat_item_history" \
            '50 9 9.5 10 11'
        assert_sql "SELECT v, valid_from FROM mart.dim_item WHERE id = '1' ORDER BY 2" \
            $'A|1969-02-10 00:00:00+00\nD|2026-02-20 00:00:00+00'
        assert_sql "SELECT v FROM mart.fact_item" D
        day 3 1,2026-02-20,9,U,X 1,2026-02-21,,U,Y
        held 'has no value in column "seq"'
        ok accept "$(batch_of 3)"
        assert_sql "SELECT line_number FROM dvload.rejects WHERE reason LIKE '%no newer by \"at, seq\"%'" 2
        ok verify
    done
}

test_several_columns_of_order_by_keep_microseconds() {
    HEADER=id,at,seq,v
    vault delta 'order_by = at, seq' 'type.at = timestamp' 'type.seq = integer' \
        '[dimension item]' 'source = item' 'key = id'
    load 1 '1,2026-02-20 10:00:59.000002,1,B' '1,2026-02-20 10:00:59.000001,2,A'
    assert_history 1 'A B'
    assert_sql "SELECT valid_from FROM mart.dim_item WHERE v = 'B'" '2026-02-20 10:00:59.000002+00'
}

test_the_column_of_a_dated_order_by_is_no_value() {
    feed 'type.old_seq = integer' 'optional = old_seq' '[dimension item]' 'source = item' 'key = id' \
        '[source item until 2026-03-01]' 'order_by = old_seq' 'optional = seq'
    HEADER=id,old_seq,v load 1 1,1,A 1,2,A 1,3,B
    load 2 1,4,B 1,5,C
    assert_history 1 'A B C'
    assert_sql "SELECT string_agg(seq::text, ' ' ORDER BY load_dts) FROM vault.sat_item_history" '1 3 5'
    assert_sql "SELECT count(*) FROM information_schema.columns
                 WHERE table_schema IN ('vault', 'mart') AND column_name = 'old_seq'" 0
    dump >before
    ok replay --from start
    assert_dump before
    ok verify
}

test_a_delete_ends_a_relationship_though_an_old_event_comes_again() {
    HEADER=id,at,op,v
    {
        lines '[hub id]' 'from.item = id' '[hub v]' 'from.item = v'
        lines '[link item]' 'source = item' 'hubs = id, v' 'driving_key = id'
        lines '[satellite item]' 'parent = item' 'columns = none'
        item_source delta 'type.at = integer' 'order_by = at' 'delete_when = op = D'
    } | config
    load 1 1,1,U,a 1,2,U,b 2,1,U,a 2,2,U,b
    load 2 1,1,U,a 1,3,D,b 2,1,U,a 2,3,D,a
    assert_current 2=b
}
