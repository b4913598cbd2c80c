# shellcheck shell=bash
# What becomes of a file that arrives, and the steps of a batch.
# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"

test_H3_the_same_file_again_or_renamed_does_nothing() {
    FROM='files = inbox/item_{date}*.csv' vault delta
    load 1 1,A
    dump >before
    ok run
    load 1 1,A
    mv inbox/item_2026-03-01.csv inbox/item_2026-03-01_copy.csv
    ok run
    assert_statuses loaded
    assert_dump before
}

test_an_old_file_that_is_only_touched_is_not_late() {
    vault full
    load 1 1,A
    load 2 1,B
    load 1 1,A
    assert_statuses 'loaded loaded'
}

test_new_bytes_are_seen_behind_an_unchanged_size_and_time() {
    vault full
    load 1 1,A
    touch -r inbox/item_2026-03-01.csv stamp
    day 1 1,B
    touch -r stamp inbox/item_2026-03-01.csv
    ok run
    assert_history 1 'A B'
}

test_H4_old_bytes_under_a_newer_date_are_a_batch() {
    vault full
    load 1 1,A
    load 2 1,B
    cp inbox/item_2026-03-01.csv inbox/item_2026-03-03.csv
    ok run
    assert_loaded '1 2 3'
    assert_history 1 'A B A'
}

test_new_bytes_take_the_place_of_a_held_batch() {
    vault full
    day 1 1,A 1,B
    day 2 1,C
    held 'two different rows'
    held 'two different rows'
    load 1 1,A
    assert_sql "SELECT status FROM dvload.batches WHERE extract_dts = '2026-03-01' ORDER BY batch_id" \
        $'replaced\nloaded'
    assert_history 1 'A C'
}

test_H18_a_full_extract_overwritten_twice_is_three_batches() {
    vault full
    load 1 1,A
    load 1 1,B
    load 1 1,A
    assert_loaded '1 1 1'
    assert_history 1 'A B A'
    dump >before
    ok replay --from start
    assert_dump before
}

test_H19_two_deltas_of_one_date_both_load() {
    FROM='files = inbox/item_{date}_*.csv' vault delta
    lines id,v 1,A | deliver item_2026-03-01_north.csv
    lines id,v 2,B | deliver item_2026-03-01_south.csv
    ok run
    lines id,v 3,C | deliver item_2026-03-01_east.csv
    ok run
    assert_loaded '1 1 1'
    assert_current '1=A 2=B 3=C'
}

resend_a_delta() {
    vault delta
    load 1 1,A 2,A
    day 1 1,B
    held accept replay
    assert_current '1=A 2=A'
}

test_a_delta_sent_again_under_its_name_is_added_by_accept() {
    resend_a_delta
    ok accept "$(batch_of 1)"
    assert_statuses 'loaded loaded'
    assert_history 1 'A B'
    assert_history 2 A
    ok replay --from start
    assert_history 1 'A B'
}

test_a_delta_sent_again_under_its_name_is_swapped_in_by_replay() {
    resend_a_delta
    follow_hint
    assert_statuses 'replaced loaded'
    assert_history 1 B
    assert_history 2 ''
    ok run
}

test_R3_a_late_file_is_held_until_its_replay() {
    vault full
    load 1 1,A
    load 3 1,C
    day 2 1,B
    held 'is late'
    day 4 1,D
    held 'is late'
    assert_history 1 'A C D'
    follow_hint
    assert_history 1 'A B C D'
    assert_loaded '1 2 3 4'
    ok run
    ok verify
}

test_a_corrected_old_file_takes_the_place_of_the_original() {
    vault full
    load 1 1,A 2,wrong
    load 2 1,B
    day 1 1,X
    held 'is late'
    follow_hint
    assert_statuses 'replaced loaded loaded'
    assert_history 1 'X B'
    assert_count vault.hub_item 1
    ok run
}

test_a_skipped_late_file_stays_out() {
    vault full
    load 2 1,B
    day 1 1,A
    held 'is late'
    ok skip "$(batch_of 1)"
    ok run
    ok replay --from start
    assert_history 1 B
}

test_batches_load_by_date_then_dimensions_first_then_name() {
    local name
    {
        for name in a b z; do lines "[source $name]" "files = inbox/${name}_{date}.csv" 'extract = delta'; done
        lines '[fact a]' 'source = a' 'key = id' 'lookup.z = v' '[hub b]' 'from.b = id'
        lines '[dimension z]' 'source = z' 'key = id' 'type2 = v'
    } | config
    for name in a_20260302 z_20260302 b_20260302 a_20260301 z_20260303; do
        lines id,v 1,1 | deliver $name.csv
    done
    ok run
    assert_sql "SELECT string_agg(source || to_char(extract_dts, 'FMDD'), ' ' ORDER BY load_dts)
                  FROM dvload.batches" 'a1 b2 z2 a2 z3'
}

test_run_takes_only_the_sources_that_it_is_given() {
    HUB=$NOTE_KEY vault full "${NOTES[@]}"
    day 1 1,A
    note 1 1,x
    ok run note
    assert_loaded ''
    assert_loaded 1 note
    expect_exit 2 run nothing
    assert_said 'unknown source "nothing"'
}

test_the_extract_date_comes_from_the_name_or_the_modification_time() {
    FROM='files = inbox/item_{date:%d%m%Y}.csv' vault full
    lines id,v 1,A | deliver item_02032026.csv
    ok run
    FROM='files = inbox/item.csv' vault full
    lines id,v 1,B | deliver item.csv
    touch -d '2026-03-05 06:07:08 UTC' inbox/item.csv
    ok run
    assert_sql "SELECT extract_dts FROM vault.sat_item_history ORDER BY load_dts" \
        "$(lines '2026-03-02 00:00:00+00' '2026-03-05 06:07:08+00')"
}

test_a_file_is_archived_as_it_is_and_the_inbox_is_untouched() {
    local file=inbox/item_2026-03-01.csv.gz sum listing
    vault full
    lines id,v 1,A | gzip | deliver "${file#*/}"
    sum=$(sha256sum $file | cut -c 1-64)
    listing=$(stat -c '%n %i %s %y %z' inbox inbox/*)
    ok run
    cmp $file "archive/item/${sum}_${file#*/}"
    assert_sql "SELECT name, sha256, bytes FROM dvload.files" "${file#*/}|$sum|$(stat -c %s $file)"
    assert_eq "$(stat -c '%n %i %s %y %z' inbox inbox/*)" "$listing"
}

test_stage_then_load() {
    vault full
    day 1 1,A 2,
    day 2 1,B
    ok stage
    assert_statuses 'staged staged'
    assert_count vault.sat_item 0
    assert_sql "SELECT line_number, id, v IS NULL, record_source, length(hk_item), length(hd_sat_item)
                  FROM stage.item WHERE extract_dts = '2026-03-01' AND load_dts IS NOT NULL ORDER BY 1" \
        "$(lines '2|1|f|item|16|16' '3|2|t|item|16|16')"
    assert_sql "SELECT DISTINCT relpersistence, relhasindex FROM pg_class
                 WHERE relnamespace = 'stage'::regnamespace AND relkind = 'r'" 'u|f'
    on_citus || assert_sql "SELECT relkind FROM pg_class WHERE oid = 'stage.item'::regclass" r
    day 3 1,C
    ok load
    assert_history 1 'A B'
    ok run
    assert_history 1 'A B C'
    ok verify
}

test_a_staged_batch_that_was_overtaken_gets_a_later_load_dts() {
    HUB=$NOTE_KEY vault full "${NOTES[@]}"
    day 1 1,A
    ok stage
    note 1 1,x
    ok run note
    ok load
    assert_sql "SELECT source FROM dvload.batches ORDER BY load_dts" $'note\nitem'
    assert_sql "SELECT DISTINCT load_dts FROM stage.item" "$(q "SELECT load_dts FROM vault.sat_item_current")"
    ok verify
}

test_a_file_older_than_a_staged_one_loads_before_it() {
    vault full
    day 2 1,B
    ok stage
    load 1 1,A
    assert_history 1 'A B'
}

test_keep_batches_prunes_only_loaded_batches() {
    local n days="SELECT string_agg(to_char(extract_dts, 'FMDD'), ' ' ORDER BY extract_dts) FROM stage.item"
    vault full '[warehouse]' 'keep_batches = 2'
    for n in 1 2 3 4; do day $n "1,$n"; done
    ok stage
    assert_sql "$days" '1 2 3 4'
    ok load
    assert_sql "$days" '3 4'
    vault full '[warehouse]' 'keep_batches = 0'
    load 5 1,5
    assert_sql "$days" ''
    assert_history 1 '1 2 3 4 5'
}

test_diff_shows_the_next_batch_without_loading_it() {
    local expected
    expected=$(lines '["delete","2","B",null]' '["insert","3",null,"C"]' '["update","1","A","X"]')
    changes() { jq -c '[.op, .key.id, .before.v, .after.v]' out | sort; }
    vault full
    load 1 1,A 2,B
    day 2 1,X 3,C
    ok stage
    dump >before
    ok diff --target sat_item --format jsonl
    assert_eq "$(changes)" "$expected"
    assert_dump before
    ok load
    ok diff --batch "$(batch_of 2)" --target sat_item --format jsonl
    assert_eq "$(changes)" "$expected"
}

test_a_mistake_in_the_config_touches_nothing() {
    vault full 'max_rejcts = 1'
    day 1 1,A
    expect_exit 2 run
    assert_said "dvload.ini:$(grep -n max_rejcts dvload.ini | cut -d : -f 1)"
    assert_sql "SELECT to_regnamespace('dvload')" ''
    [[ ! -e archive ]] || fail "the archive was created"
}

test_schema_prefix_keeps_two_warehouses_in_one_database_apart() {
    vault full '[warehouse]' 'schema_prefix = one_' 'archive = first'
    load 1 1,A
    vault full '[warehouse]' 'schema_prefix = two_' 'archive = second'
    load 2 1,B
    assert_sql "SELECT v FROM one_vault.sat_item_current" A
    assert_sql "SELECT v FROM two_vault.sat_item_current" B
    assert_sql "SELECT count(*) FROM two_dvload.batches" 2
    assert_sql "SELECT count(*) FROM pg_namespace WHERE nspname IN ('stage', 'vault', 'mart', 'dvload')" 0
    ok replay --from start
    ok verify
}

# build: also tsan
test_a_touched_file_behind_a_new_one_is_no_batch() {
    HUB=$NOTE_KEY vault full "${NOTES[@]}" '[warehouse]' 'jobs = 2'
    day 1 1,A
    note 3 1,x
    ok run
    day 2 1,B
    touch inbox/note_*
    ok run
    assert_statuses 'loaded loaded loaded'
}
