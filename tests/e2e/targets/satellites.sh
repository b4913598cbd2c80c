# shellcheck shell=bash
# What a satellite keeps of a series of deliveries, and what makes a key.
# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"

test_H1_a_value_that_returns_is_a_new_row() {
    vault full
    load 1 1,A
    load 2 1,B
    load 3 1,A
    assert_history 1 'A B A'
    assert_current 1=A
    assert_sql "SELECT extract_dts::date, record_source, load_end_dts = lead(load_dts) OVER (ORDER BY load_dts)
                  FROM vault.sat_item_history ORDER BY load_dts" \
        "$(lines '2026-03-01|item|t' '2026-03-02|item|t' '2026-03-03|item|')"
    ok verify
}

test_H2_a_key_absent_from_a_full_extract_is_deleted_and_can_return() {
    vault full
    load 1 1,A 2,B
    load 2 2,B
    assert_current 2=B
    assert_count vault.hub_item 2
    assert_sql "SELECT v IS NULL FROM vault.sat_item WHERE is_deleted AND batch_id <> 0" t
    load 3 2,B
    load 4 1,A 2,B
    assert_history 1 'A - A'
    assert_history 2 B
    assert_sql "SELECT inserted, updated, deleted FROM dvload.changes
                 WHERE target = 'sat_item' AND batch_id = $(batch_of 2)" '0|0|1'
    ok verify
}

test_a_key_absent_from_a_delta_stays() {
    vault delta
    load 1 1,A 2,B
    load 2 2,C
    assert_current '1=A 2=C'
}

test_H5_a_row_sent_twice_is_stored_once() {
    vault full
    load 1 1,A 2,B 1,A
    load 2 1,C 1,C 2,B 3,D 3,D
    assert_history 1 'A C'
    assert_count vault.sat_item 4
    assert_count vault.hub_item 3
    ok verify
}

test_H6_one_key_with_two_payloads_is_held() {
    vault full
    day 1 K1,A K2,x K3,x K4,x K5,x K6,x K1,B
    held 'key "K1"' 'line 2 of "item_2026-03-01.csv" and line 8 of'
    assert_statuses held
    expect_exit 2 accept "$(batch_of 1)"
    assert_said 'No override makes it loadable'
    assert_loaded ''
}

test_H6_two_payloads_are_held_also_when_one_is_the_stored_one() {
    local mode
    for mode in all changed; do
        start_over
        vault full "select = $mode"
        load 1 "$(numbered 20)"
        day 2 "$(numbered 20)" 17,B
        held 'key "17" has two different rows'
        assert_history 17 A
    done
}

test_H9_key_parts_do_not_run_together() {
    KEY='a, b' vault full
    HEADER=a,b,v load 1 1,23,w 12,3,x 'a|,b,y' 'a,|b,z' 'a\,|b,u' 'a||b,,t'
    assert_count vault.hub_item 6
    assert_sql "SELECT v FROM vault.sat_item_current WHERE a = 'a|' AND b = 'b'" y
    ok verify
}

test_H10_a_key_with_an_empty_part_is_one_key() {
    local n
    KEY='a, b, c' vault full
    for n in 1 2 3; do HEADER=a,b,c,v load $n 1,,3,A; done
    assert_sql "SELECT a, b IS NULL, c FROM vault.hub_item WHERE batch_id <> 0" '1|t|3'
    assert_count vault.sat_item 1
}

test_H11_spaces_and_case_in_a_value_are_changes() {
    vault full
    load 1 '1," x"'
    load 2 '1,"x"'
    load 3 '1,"X"'
    assert_history 1 ' x x X'
}

test_H12_a_value_that_moves_to_the_next_column_is_a_change() {
    vault full
    HEADER=id,v,w load 1 1,x,
    HEADER=id,v,w load 2 1,,x
    assert_history 1 'x ~'
}

test_H13_keys_that_differ_in_case_are_held_until_they_are_exact() {
    vault full
    day 1 a1B,x A1b,x
    held key_case
    HUB='key_case = exact' vault full
    ok run
    assert_current 'A1b=x a1B=x'
    ok verify
}

test_H13_keys_that_differ_in_case_over_two_batches_are_held_until_they_fold() {
    vault delta
    load 1 a1B,x
    day 2 A1b,y
    held key_case
    HUB='key_case = fold' vault delta
    ok run
    assert_history a1B 'x y'
    assert_count vault.hub_item 1
}

test_two_sources_may_spell_one_key_differently() {
    HUB=$NOTE_KEY vault full "${NOTES[@]}"
    day 1 ' zoë1 ,A'
    note 1 $'ZOë1\xc2\xa0,padded'
    ok run
    assert_sql "SELECT id, text FROM vault.sat_note_current" 'zoë1|padded'
    assert_count vault.hub_item 1
    ok verify
}

test_H14_a_new_column_versions_only_rows_that_fill_it() {
    vault full
    load 1 1,A 2,B
    HEADER=extra,id,v load 2 ,1,A ,2,B
    assert_count vault.sat_item 2
    HEADER=id,extra,v load 3 1,x,A 2,,B
    assert_count vault.sat_item 3
    assert_sql "SELECT id, extra FROM vault.sat_item_current ORDER BY id" $'1|x\n2|'
    ok verify
}

test_H15_a_multi_active_set_is_the_version() {
    SATELLITE='multi_active = yes' vault full
    load 1 1,A 1,B 2,C
    load 2 2,C 1,B 1,A 1,B
    assert_count vault.sat_item 3
    assert_sql "SELECT count(DISTINCT sub_sequence), count(DISTINCT hashdiff), count(DISTINCT load_dts)
                  FROM vault.sat_item_current WHERE id = '1'" '2|1|1'
    load 3 1,B 2,C
    assert_count vault.sat_item 4
    assert_current '1=B 2=C'
    load 4 1,B
    assert_history 2 'C -'
    ok verify
}

test_satellites_of_one_source_version_apart() {
    SATELLITE='exclude = w' vault full '[satellite other]' 'source = item' 'parent = item' 'columns = w'
    HEADER=id,v,w load 1 1,A,x
    HEADER=id,v,w load 2 1,A,y
    assert_history 1 A
    assert_sql "SELECT w FROM vault.sat_other_history ORDER BY load_dts" $'x\ny'
}

test_ghost_rows_are_in_the_tables_and_not_in_the_views() {
    vault full
    load 1 1,A
    assert_sql "SELECT encode(hk_item, 'hex') FROM vault.hub_item WHERE batch_id = 0
                UNION ALL SELECT encode(hk_item, 'hex') FROM vault.sat_item WHERE batch_id = 0" \
        "$(printf '%032d\n' 0 0)"
    assert_sql "SELECT count(*) FROM vault.sat_item_history" 1
    assert_sql "SELECT count(*) FROM vault.sat_item_current" 1
    assert_sql "SELECT count(*) FROM dvload.batches WHERE batch_id = 0" 0
}

test_typed_columns_are_stored_typed_and_staged_as_text() {
    vault full 'type.v = integer' 'type.d = date %d/%m/%Y' 'type.b = boolean' 'type.n = decimal'
    HEADER=id,v,d,b,n load 1 1,007,01/02/2026,true,12345678901234567890.123456789
    assert_sql "SELECT pg_typeof(v), v, d, b, n FROM vault.sat_item_current" \
        'bigint|7|2026-02-01|t|12345678901234567890.123456789'
    assert_sql "SELECT v, d FROM stage.item" '007|01/02/2026'
    HEADER=id,v,d,b,n load 2 1,7,01/02/2026,TRUE,12345678901234567890.1234567890
    assert_history 1 7
    ok verify
}

test_a_long_key_is_cut_between_characters() {
    local key
    key=x$(printf 'é%.0s' {1..300})
    vault full
    day 1 "$key,A" "$key,B"
    held 'two different rows'
    assert_said 'key "xééé'
    assert_lacks err '?'
    iconv -f utf-8 -t utf-8 err >/dev/null
}
