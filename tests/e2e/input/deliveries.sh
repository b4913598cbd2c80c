# shellcheck shell=bash
# When a delivery is complete: parts, markers, checksum files and trailers.
# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"

# waits TEXT: nothing loads, nothing is held, and status says why.
waits() {
    ok run
    assert_statuses ''
    ok status
    assert_said "$1"
}

test_F12_parts_are_one_batch_that_waits_for_a_missing_one() {
    FROM=$PARTS vault full 'max_rejects = 1'
    lines id,v 1,A | deliver item_2026-03-01_1.csv
    lines id,v 3,C x,y,z | deliver item_2026-03-01_3.csv
    waits 'part 2'
    lines id,v 2,B | gzip | deliver item_2026-03-01_2.csv.gz
    ok run
    assert_statuses loaded
    assert_current '1=A 2=B 3=C'
    assert_sql "SELECT name, line_number FROM dvload.rejects JOIN dvload.files USING (batch_id, part)" \
        'item_2026-03-01_3.csv|3'
    rm -r inbox/*
    dump >before
    ok replay --from start
    assert_dump before
}

test_one_key_with_two_payloads_in_two_parts_is_held() {
    FROM=$PARTS vault full
    lines id,v K1,A | deliver item_2026-03-01_1.csv
    lines id,v K1,B | deliver item_2026-03-01_2.csv
    held K1 item_2026-03-01_1.csv item_2026-03-01_2.csv
}

test_F12_a_file_that_grows_is_left_for_the_next_run() {
    local writer file=inbox/item_2026-03-01.csv
    vault full
    day 1 "$(numbered 50000)"
    while [[ ! -e enough ]]; do echo last,row >>$file && : >begun; done &
    writer=$!
    until [[ -e begun ]]; do sleep 0.01; done
    ok run
    touch enough
    wait $writer
    assert_loaded ''
    ok run
    assert_sql "SELECT status, rows_read FROM dvload.batches" "loaded|$(($(wc -l <$file) - 1))"
}

test_a_done_marker_releases_its_file() {
    vault full 'done_marker = inbox/item_{date}.done'
    day 1 1,A
    waits 'done marker'
    touch inbox/item_2026-03-01.done
    ok run
    assert_current 1=A
}

test_newer_files_wait_behind_an_incomplete_one() {
    vault delta 'done_marker = inbox/item_{date}.done'
    day 1 1,A
    day 2 1,B
    touch inbox/item_2026-03-02.done
    held 'done marker'
    assert_loaded ''
    touch inbox/item_2026-03-01.done
    ok run
    assert_history 1 'A B'
}

test_a_checksum_file_is_awaited_and_checked() {
    local sums=inbox/item_2026-03-01.sum
    vault full 'checksum_file = inbox/item_{date}.sum'
    day 1 1,A
    waits 'checksum file'
    lines other | sha256sum | sed 's/-$/item_2026-03-01.csv/' >$sums
    held checksum
    expect_exit 2 accept "$(batch_of 1)"
    assert_said 'No override makes it loadable'
    (cd inbox && sha256sum item_2026-03-01.csv) >$sums
    ok run
    day 2 1,B
    md5sum <inbox/item_2026-03-02.csv | cut -c 1-32 >inbox/item_2026-03-02.sum
    ok run
    assert_history 1 'A B'
}

test_a_trailer_must_be_there_and_count_the_rows() {
    vault full 'trailer = TOTAL,{count}'
    load 1 1,A 2,B TOTAL,2
    assert_current '1=A 2=B'
    day 2 1,X TOTAL,2
    held trailer
    day 2 1,X 2,B
    held trailer
    load 2 1,X 2,B TOTAL,0002 ''
    assert_current '1=X 2=B'
}

test_a_file_of_no_source_is_named() {
    vault full
    lines id,v 1,A | deliver itme_2026-03-01.csv
    waits itme_2026-03-01.csv
}

wrong_sum() {
    printf '%064d\n' 0 | deliver "item_$(date_of "$1").csv.sha256"
}

right_sum() {
    sha256sum <"inbox/item_$(date_of "$1").csv" | cut -c 1-64 | deliver "item_$(date_of "$1").csv.sha256"
}

test_load_keeps_a_wrong_checksum_held() {
    vault full 'checksum_file = {file}.sha256'
    day 1 1,A
    wrong_sum 1
    held checksum
    expect_exit 3 load
    assert_said 'does not match its checksum file'
    assert_statuses held
}

test_an_emptied_inbox_keeps_a_wrong_checksum_held() {
    vault full 'checksum_file = {file}.sha256'
    day 1 1,A
    wrong_sum 1
    held checksum
    rm inbox/*
    expect_exit 3 run
    assert_said 'does not match its checksum file'
}

test_a_late_file_has_its_checksum_checked() {
    vault full 'checksum_file = {file}.sha256'
    day 1 1,A
    right_sum 1
    day 3 1,C
    right_sum 3
    ok run
    day 2 1,BAD
    wrong_sum 2
    held 'does not match its checksum file'
    ok replay --from 2026-03-02
    assert_statuses 'loaded loaded held'
    assert_history 1 'A C'
}

test_what_is_left_of_a_loaded_delivery_is_no_batch() {
    FROM=$PARTS vault full
    lines id,v 1,A 2,A 3,A | deliver item_2026-03-01_1.csv
    lines id,v 4,A | deliver item_2026-03-01_2.csv
    ok run
    rm inbox/*_2.csv
    touch inbox/*
    ok run
    assert_history 4 A
}

test_removing_a_stray_part_releases_the_batch() {
    FROM=$PARTS vault full
    lines id,v 1,A | deliver item_2026-03-01_1.csv
    lines junk | deliver item_2026-03-01_2.csv
    held 'lacks column "id"'
    rm inbox/*_2.csv
    ok run
    assert_current 1=A
}
