# shellcheck shell=bash
# Deliveries that look broken: each guard, what accept overrides, and what turns a guard off.
# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"

# rows FIRST LAST [VALUE]
rows() {
    seq -f "%.0f,${3:-A}" "$1" "$2"
}

# held_for GUARDS: `run` holds one batch, and shows these guards.
held_for() {
    held 'held: batch'
    assert_sql "SELECT array_to_string(shown, ' ') FROM dvload.batches WHERE status = 'held'" "$1"
}

assert_keys() {
    assert_sql "SELECT count(*) FROM vault.sat_item_current" "$1"
}

# Adds the setting that the last hint gave to the source, whose section is the last.
turn_off_as_hinted() {
    grep -ohPm 1 '"\Kguards_off = [^"]*' out err >>dvload.ini || fail "no setting in the hint: $(<err)"
}

test_more_than_half_and_more_than_ten_keys_are_a_mass_delete() {
    vault full
    load 1 "$(rows 1 42)"
    load 2 "$(rows 22 42)"
    day 3 "$(rows 33 42)"
    held_for deletes
    load 3 "$(rows 32 42)"
    load 4 42,A
    assert_keys 1
}

test_an_explicit_max_deleted_is_the_only_limit() {
    vault full 'max_deleted = 0'
    load 1 "$(rows 1 100)"
    day 2 "$(rows 2 100)"
    held_for deletes
    vault full 'max_deleted = 1'
    ok run
    vault full 'max_deleted = 90%'
    load 3 "$(rows 81 100)"
    day 4
    held_for 'deletes cut_short'
    turn_off_as_hinted
    ok run
    assert_keys 0
}

test_a_cut_is_held_whatever_is_staged_or_cached() {
    local select
    for select in all changed; do
        start_over
        vault full "select = $select"
        load 1 "$(rows 1 200)" '' ''
        day 2 "$(rows 1 190)"
        held_for cut_short
        assert_said 'last 10 keys'
        rm -r archive/cache
        day 2 "$(rows 1 189)"
        held_for cut_short
        load 2 "$(rows 1 191)"
        raw_day 3 "id,v\n$(rows 1 190)"
        held_for cut_short
        assert_said 'middle of a line'
        ok accept "$(batch_of 3)"
        raw_day 4 "id,v\n$(rows 2 190)"
        ok run
        assert_keys 189
    done
}

test_a_cut_is_held_in_a_backlog_and_in_a_dimension() {
    item_source full '[dimension item]' 'source = item' 'key = id' | config
    day 1 "$(rows 1 50)"
    day 2 "$(rows 1 100)"
    day 3 "$(rows 1 90)"
    held_for cut_short
    assert_loaded '1 2'
}

test_a_cut_that_leaves_a_tolerated_reject_is_held() {
    vault full 'max_rejects = 1'
    HEADER=v,id
    load 1 "$(seq -f A,%.0f 100)"
    raw_day 2 "v,id\n$(seq -f A,%.0f 85)\nA"
    held_for cut_short
}

test_last_keys_that_were_deleted_already_do_not_hide_a_cut() {
    vault full 'delete_when = v = D'
    load 1 "$(rows 1 97)" "$(rows 98 100 D)"
    day 2 "$(rows 1 87)"
    held_for cut_short
}

test_a_cut_is_held_though_the_last_keys_also_occur_earlier() {
    SATELLITE='multi_active = yes' vault full
    load 1 "$(rows 1 1000)" 5,B
    day 2 "$(rows 1 850)"
    held_for cut_short
    load 2 "$(rows 1 1000)" "$(rows 1 300 B)"
    day 3 "$(rows 1 850)"
    held_for cut_short
    start_over
    vault full
    load 1 "$(rows 1 1000)" 5,A 6,A
    day 2 "$(rows 1 990)"
    held_for cut_short
    load 2 "$(rows 1 980)" "$(rows 995 1000)" 5,A 6,A
}

test_a_cut_is_held_though_the_file_before_ends_with_repeats() {
    local select
    for select in all changed; do
        start_over
        vault full "select = $select"
        day 1 "$(rows 1 1000)"
        load 2 "$(rows 1 1000)" "$(rows 1 300)"
        day 3 "$(rows 1 990)"
        held_for cut_short
        load 3 "$(rows 1 1000)" "$(rows 951 960)"
        day 4 "$(rows 1 955)"
        held_for cut_short
        # These repeats are spelled in another way.
        load 4 "$(rows 1 1000)" "$(rows 1 300 '"A"')"
        ok replay --from start
        day 5 "$(rows 1 990)"
        held_for cut_short
        load 5 "$(rows 1 991)" "$(rows 1 300)"
    done
}

test_a_cut_is_held_though_a_large_file_came_twice_over() {
    vault full 'select = changed'
    load 1 "$(rows 1 30000)"
    load 2 "$(rows 1 40000)" "$(rows 1 40000 | tac)"
    day 3 "$(rows 1 39990)"
    held_for cut_short
    load 3 "$(rows 1 39991)"
}

test_a_cut_is_held_though_a_part_ends_with_the_keys_of_another() {
    FROM=$PARTS vault full
    part 1 1 "$(rows 1 100)" "$(rows 101 160)"
    part 1 2 "$(rows 101 200)"
    part 2 1 "$(rows 1 90)"
    part 2 2 "$(rows 101 200)"
    held_for cut_short
}

test_new_rows_do_not_hide_a_cut_in_a_satellite_on_a_link() {
    link_vault 'select = changed'
    load 1 "$(rows 101 600)"
    day 2 "$(rows 1 60)" "$(rows 101 550)"
    held_for cut_short
    load 2 "$(rows 101 550)" "$(rows 551 600 moved)"
}

test_a_cut_inside_the_last_row_is_held() {
    local extract select
    for extract in 'full all' 'full changed' 'delta all'; do
        read -r extract select <<<"$extract"
        start_over
        vault "$extract" "select = $select"
        load 1 1,A 2,12345
        raw_day 2 'id,v\n1,A\n2,12'
        held_for cut_short
        assert_said 'middle of a line'
        raw_day 2 'id,v\n1,B\n2,12345'
        raw_day 3 'id,v\n1,B\n2,123'
        held_for cut_short
        held_for cut_short
        assert_current '1=B 2=12345'
        ok accept "$(batch_of 3)"
        raw_day 4 'id,v\n1,B\n2,7'
        ok run
        assert_history 2 '12345 123 7'
    done
    load 5
    raw_day 6 'id,v\n3,A'
    ok run
    load 7 4,A
    raw_day 8 'id,v\n5,12'
    held_for cut_short
}

test_a_batch_whose_deletes_wait_does_not_hide_the_next_cut() {
    vault full 'max_rejects = 1'
    HEADER=v,id
    day 1 "$(seq -f A,%.0f 1000)"
    day 2 "$(seq -f A,%.0f 400)" footer
    day 3 "$(seq -f A,%.0f 910)"
    held_for cut_short
    held_for cut_short
    assert_loaded '1 2'
    assert_keys 1000
}

test_rows_with_delete_when_are_not_among_the_last_keys() {
    vault full 'delete_when = v = D'
    load 1 "$(rows 1 100)" "$(rows 101 109 D)"
    load 2 "$(rows 1 99)" "$(rows 101 200 D)"
    day 3 "$(rows 1 89)"
    held_for cut_short
}

test_a_cut_in_any_part_is_held() {
    FROM=$PARTS vault full
    part 1 1 "$(rows 1 100)"
    part 1 2 "$(rows 101 200)"
    part 2 1 "$(rows 1 90)"
    part 2 2 "$(rows 101 200)"
    held_for cut_short
}

test_fewer_parts_are_held_unless_something_says_that_they_are_all() {
    FROM=$PARTS vault full
    for n in 1 2 3 4; do part 1 $n $n,A; done
    for n in 1 2 3; do part 2 $n $n,B; done
    held_for missing_part
    part 2 4 4,B
    for n in 1 2 3; do part 3 ${n}of3 $n,C; done
    ok run
    for n in 1 2; do part 4 $n $n,D; done
    touch inbox/item_2026-03-04_{1,2}.csv.done
    FROM=$PARTS vault full 'done_marker = {file}.done'
    held_for missing_part
    FROM=$PARTS vault full 'done_marker = {date}.done'
    touch inbox/2026-03-04.done
    ok run
    assert_current '1=D 2=D'
}

test_named_parts_are_one_delivery() {
    FROM='files = inbox/item_{date}_{part}*.csv' vault full 'parts = north, northeast, south'
    part 1 south 3,A
    part 1 northeast 2,A
    ok run
    assert_said 'part "north"'
    part 1 north 1,A
    ok run
    assert_current '1=A 2=A 3=A'
    vault full 'parts = north, south'
    expect_exit 2 run
    assert_said '{part}'
}

test_a_part_of_another_name_keeps_its_delivery_back() {
    local other=('[source other]' 'files = inbox/item_{date}_other.csv' 'extract = delta')
    FROM=$PARTS vault full 'parts = north, south' "${other[@]}"
    part 1 north 1,A
    part 1 south 2,A 3,A
    part 1 other 9,A
    ok run
    part 2 north 1,A
    part 2 south 2,A
    part 2 west 3,B
    held item_2026-03-02_west.csv '"parts"'
    expect_exit 3 status --check
    assert_said 'stalled'
    assert_loaded 1
    FROM=$PARTS vault full 'parts = north, south, west' "${other[@]}"
    ok run
    assert_history 3 'A B'
    for name in north south west copy; do part 3 $name 1,C; done
    held item_2026-03-03_copy.csv
    rm inbox/*_copy.csv
    ok run
    assert_current 1=C
}

test_named_parts_without_a_date_need_one_marker() {
    local marker
    FROM='files = inbox/{part}.csv'
    lines id,v 1,A | deliver north.csv
    lines id,v 2,A | deliver south.csv
    for marker in '' 'done_marker = {file}.done'; do
        vault full 'parts = north, south' "$marker"
        expect_exit 2 run
        assert_said done_marker
    done
    vault full 'parts = north, south' 'done_marker = all.done'
    touch -d '1 hour ago' inbox/{north.csv,south.csv,all.done}
    ok run
    lines id,v 1,B | deliver north.csv
    ok run
    assert_current '1=A 2=A'
}

test_a_date_more_than_two_days_ahead_is_held_and_keeps_no_file_back() {
    vault delta
    lines id,v 1,far | deliver "item_$(date -ud '+4 days' +%F).csv"
    held_for future_date
    lines id,v 1,near | deliver "item_$(date -ud '+2 days' +%F).csv"
    held_for future_date
    assert_current 1=near
    turn_off_as_hinted
    ok run
    assert_current 1=far
}

test_a_file_without_a_usable_row_is_held_whatever_max_rejects_says() {
    vault delta 'max_rejects = 100%' 'type.v = integer'
    load 1
    day 2 1,one 2,two
    expect_exit 3 stage
    assert_said 'has no row that can load'
    held_for nothing_usable
    ok accept "$(batch_of 2)"
    ok replay --from start
    assert_loaded '1 2'
}

test_deletes_do_not_wait_for_a_second_batch() {
    vault full 'max_rejects = 1'
    HEADER=v,id
    load 1 A,1 A,2 A,3 footer
    load 2 A,1 A,2 A,3 footer
    load 3 A,1 A,2 A,3
    load 4 A,1 A,2 footer
    day 5 A,1 A,2 footer
    held_for delayed_deletes
    load 5 A,1 A,2
    assert_current '1=A 2=A'
}

test_an_unreadable_key_holds_nothing_while_no_key_is_missing() {
    vault full 'max_rejects = 1'
    HEADER=v,id
    for n in 1 2 3; do load $n A,1 footer; done
    assert_loaded '1 2 3'
}

test_an_empty_key_delays_no_delete_but_a_misfit_does() {
    local select
    for select in all changed; do
        start_over
        vault full 'max_rejects = 1' 'type.id = integer' "select = $select"
        load 1 1,A 2,A 3,A
        load 2 1,A 2,A ,A
        assert_current '1=A 2=A'
        load 3 1,A two,A
        assert_current '1=A 2=A'
    done
}

# at DAY NAME ROW: a file that only its modification time dates.
at() {
    lines id,v "$3" | deliver "item_$2.csv"
    touch -d "$(date_of "$1") 12:00 UTC" "inbox/item_$2.csv"
}

test_a_new_part_without_a_date_does_not_load_with_old_ones() {
    local extract
    for extract in full delta; do
        start_over
        FROM='files = inbox/item_{part}.csv' vault $extract
        at 1 1 1,A
        at 1 2 2,A
        ok run
        at 2 1 3,B
        held_for stalled
        at 2 1 2,B
        held item_2.csv
        at 2 2 1,B
        ok run
        assert_history 1 'A B'
        assert_history 2 'A B'
        at 3 1 2,C
        held_for stalled
        at 3 2 1,B
        ok run
        assert_current '1=B 2=C'
        at 4 1 2,D
        held_for stalled
        ok accept "$(q "SELECT max(batch_id) FROM dvload.batches")"
        ok run
        assert_current '1=B 2=D'
        at 5 1 2,E
        held_for stalled
        turn_off_as_hinted
        ok run
        assert_current '1=B 2=E'
    done
}

test_a_marker_does_not_vouch_for_a_part_that_is_left_over() {
    FROM='files = inbox/item_{part}.csv' vault full 'done_marker = all.done'
    at 1 1 1,A
    at 1 2 2,A
    touch inbox/all.done
    ok run
    at 2 1 1,B
    held_for stalled
    rm inbox/item_2.csv
    ok run
    assert_current 1=B
}

test_old_bytes_under_a_name_that_takes_turns_are_held() {
    FROM='files = inbox/item_*.csv' vault delta
    at 2 mon 1,on
    at 3 tue 1,off
    ok run
    at 4 tue 1,off
    chmod 600 inbox/item_mon.csv
    ok run
    assert_loaded '2 3'
    at 9 mon 1,on
    held_for repeated
    turn_off_as_hinted
    at 10 tue 1,off
    ok run
    assert_history 1 'on off on off'
}

test_accept_overrides_only_the_guards_that_were_shown() {
    vault full 'type.v = integer'
    load 1 "$(rows 1 100 7)"
    day 2 "$(rows 1 20 7)" 21,seven
    expect_exit 3 stage
    assert_said 'has "seven" in column "v"'
    expect_exit 3 accept "$(batch_of 2)"
    assert_said 'would delete 79'
    assert_keys 100
    ok accept "$(batch_of 2)"
    assert_sql "SELECT overridden FROM dvload.batches WHERE accepted" '{rejects,deletes,cut_short}'
    switch_warehouse
    ok replay
    assert_keys 21
    assert_sql "SELECT overridden FROM dvload.batches WHERE accepted" '{rejects,deletes,cut_short}'
}

test_accept_overrides_what_a_replay_has_shown_of_a_late_batch() {
    vault full
    load 1 "$(rows 1 100)"
    load 3 "$(rows 1 100)"
    day 2 "$(rows 1 90)"
    held late
    expect_exit 3 accept "$(batch_of 2)"
    assert_said 'is late'
    expect_exit 3 replay --from 2026-03-02
    assert_said 'last 10 keys'
    assert_said "dvload accept $(batch_of 2)"
    day 4 "$(rows 1 100)"
    held late
    held late
    expect_exit 3 accept "$(batch_of 2)"
    assert_said 'It stays held until a replay'
    ok replay --from 2026-03-02
    assert_history 100 'A - A'
}

test_a_dated_section_turns_a_guard_off_for_its_dates_only() {
    vault full
    load 1 "$(rows 1 100)"
    load 3 "$(rows 1 100)"
    day 2 "$(rows 1 90)"
    expect_exit 3 replay --from 2026-03-02 --dry-run
    assert_said '"guards_off = cut_short" under [source item until 2026-03-02]'
    vault full '[source item until 2026-03-02]' 'guards_off = cut_short'
    ok replay --from 2026-03-02
    day 4 "$(rows 1 90)"
    held_for cut_short
    vault full 'guards_off = cut_shrot'
    expect_exit 2 run
    assert_said cut_short
}

test_a_batch_that_has_loaded_is_not_held_again() {
    vault full 'guards_off = cut_short, deletes'
    load 1 "$(rows 1 100)"
    load 2 "$(rows 1 10)"
    vault full
    ok replay --from start
    assert_keys 10
}

stall() {
    vault delta 'done_marker = item_{date}.done'
    day 1 1,A
    ok run
    ok status --check
    day 2 1,B
    touch inbox/item_2026-03-02.done
    expect_exit 3 status --check
    assert_said stalled
    held_for stalled
    expect_exit 3 load
    assert_said 'done marker'
    expect_exit 3 status --check
    assert_said 'item_2026-03-01.csv'
    assert_loaded ''
}

test_a_stalled_delivery_loads_as_it_is_when_it_is_complete() {
    stall
    day 1 1,A 2,A
    held_for stalled
    touch inbox/item_2026-03-01.done
    ok run
    assert_current '1=B 2=A'
    assert_history 1 'A B'
    ok status --check
    ok verify
}

test_a_stalled_delivery_can_be_accepted() {
    stall
    ok accept "$(batch_of 1)"
    ok run
    assert_history 1 'A B'
    ok status --check
}

test_a_stalled_delivery_can_be_skipped_and_never_loads_unasked() {
    stall
    mv inbox/item_2026-03-01.csv .
    held_for stalled
    mv item_2026-03-01.csv inbox
    ok skip "$(batch_of 1)"
    ok run
    assert_history 1 B
    ok status --check
}

test_without_the_guard_on_stalls_later_deliveries_pass() {
    stall
    turn_off_as_hinted
    day 3 1,C
    day 4 1,D
    touch inbox/item_2026-03-04.done
    held_for stalled
    assert_history 1 'B D'
    touch inbox/item_2026-03-0{1,3}.done
    held late
    follow_hint
    assert_history 1 'A B C D'
}

test_a_missing_part_or_checksum_file_stalls_too() {
    FROM=$PARTS vault delta 'checksum_file = {file}.md5'
    part 1 1of2 1,A
    part 2 1of1 1,B
    for file in inbox/*.csv; do md5sum <"$file" >"$file.md5"; done
    held_for stalled
    assert_said 'part 2'
    part 1 2of2 2,A
    held_for stalled
    assert_said 'checksum file'
    md5sum </dev/null >inbox/item_2026-03-01_2of2.csv.md5
    held 'does not match'
    md5sum <inbox/item_2026-03-01_2of2.csv >inbox/item_2026-03-01_2of2.csv.md5
    ok run
    assert_current '1=B 2=A'
}

test_files_behind_one_that_is_being_written_are_not_passed_over_in_silence() {
    vault delta
    day 1 1,A
    exec 7>>inbox/item_2026-03-01.csv
    ok run
    day 2 1,B
    held 'still being written'
    expect_exit 3 status --check
    assert_said 'still being written'
    exec 7>&-
    ok run
    assert_history 1 'A B'
}

# Without the right to take leases, root cannot see the writers of another user's file either.
test_a_file_whose_writers_cannot_be_seen_must_settle() {
    ((EUID == 0)) || skip "needs root to give a file away"
    printf '#!/bin/sh\nexec setpriv --bounding-set -lease "%s" "$@"\n' "$DVLOAD" >blind
    chmod +x blind
    DVLOAD=$PWD/blind
    vault delta
    for n in 1 2 3 4; do day $n "1,$n"; done
    chown 65534 inbox/*
    touch -d '61 seconds ago' inbox/item_2026-03-01.csv
    held settle
    assert_loaded 1
    ok status --check
    assert_said settle
    vault delta 'done_marker = {file}.done'
    mv inbox/item_2026-03-0[34].csv .
    touch inbox/item_2026-03-02.csv.done
    ok run
    vault delta 'settle = 0'
    mv item_2026-03-03.csv inbox
    ok run
    vault delta 'settle = 1 second'
    mv item_2026-03-04.csv inbox
    sleep 1
    ok run
    assert_history 1 '1 2 3 4'
}

test_a_missing_folder_is_never_silent() {
    vault full
    ok run
    assert_said 'is missing'
    expect_exit 3 status --check
    assert_said 'is missing'
    load 1 1,A
    ok status --check
    mv inbox elsewhere
    held 'is missing'
    ok check
    assert_said 'is missing'
    ok status
    assert_said 'is missing'
}

test_status_check_finds_an_overdue_source() {
    vault full 'every = daily'
    lines id,v 1,A | deliver "item_$(date -ud '-3 days' +%F).csv"
    ok run
    expect_exit 3 status --check --json
    assert_contains out '"exit_code":3'
    lines id,v 1,A | deliver "item_$(date -u +%F).csv"
    ok run
    ok status --check
}

test_an_empty_url_variable_is_a_mistake() {
    local url=$DVLOAD_URL
    vault full
    day 1 1,A
    DVLOAD_URL='' expect_exit 2 run
    assert_said DVLOAD_URL
    [[ ! -e .dvload ]] || fail "it made a private server"
    DVLOAD_URL='' ok run --url "$url"
    assert_loaded 1
}
