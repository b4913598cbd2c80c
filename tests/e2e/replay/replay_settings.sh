# shellcheck shell=bash
# A replay reads each file as it was read before, and keeps each source's batches in their order.
# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"

test_old_deltas_are_not_read_as_full_extracts() {
    vault delta
    load 1 1,A 2,A
    load 2 1,B
    vault full
    load 3 1,C 2,A
    dump >before
    expect_exit 2 replay --from 2026-03-02 --dry-run
    assert_said '"extract" has changed'
    expect_exit 2 replay --from 2026-03-02
    assert_said --reread
    assert_dump before
    ok replay --from 2026-03-03
    expect_exit 2 replay --from start
    paste_sections
    ok replay --from start
    assert_dump before
    ok verify --deep
}

test_a_rebuild_knows_the_settings_from_the_journal() {
    vault full
    load 1 1,Müller
    vault full 'encoding = windows-1252'
    load 2 $'1,M\xf6ller'
    expect_exit 1 verify --deep
    assert_said 'the lines that "dvload replay --from start --dry-run" prints'
    expect_exit 2 replay --from start --dry-run
    assert_said '[source item until 2026-03-01]'
    switch_warehouse
    expect_exit 2 replay --from start
    paste_sections
    ok replay --from start
    assert_history 1 'Müller Möller'
}

test_reread_applies_todays_settings_and_records_them() {
    vault full
    load 1 1,NA
    vault full 'null = NA'
    ok replay --from start --reread
    assert_history 1 '~'
    ok replay --from start
    vault full
    expect_exit 2 replay --from start
    assert_said 'null = NA'
}

test_a_rollback_does_not_reread_the_batches_that_it_reloads() {
    HUB=$NOTE_KEY vault full "${NOTES[@]}"
    day 1 1,A
    note 2 1,x
    ok run
    sed -i '/^\[source note\]/a null = x' dvload.ini
    expect_exit 2 rollback --from start item
    assert_said '[source note until 2026-03-02]'
    ok rollback --from start item --reread
    assert_sql 'SELECT id, text FROM vault.sat_note_current' '1|'
}

test_an_edited_query_on_the_stage_needs_reread() {
    local values="SELECT string_agg(w, ' ' ORDER BY valid_from) FROM mart.dim_d"
    local rest=('extract = full' '[dimension d]' 'source = d' 'key = k')
    vault full '[source d]' 'after = item' 'query = SELECT id AS k, v AS w FROM item' "${rest[@]}"
    day 1 1,A
    load 2 1,B
    vault full '[source d]' 'after = item' 'query = SELECT id AS k, lower(v) AS w FROM item' "${rest[@]}"
    expect_exit 2 replay --from start
    assert_said '"query" has changed'
    assert_sql "$values" 'A B'
    switch_warehouse
    ok replay --from start --reread
    assert_sql "$values" 'a b'
    ok replay --from start
    ok verify --deep
}

test_a_rolled_back_batch_keeps_its_place_through_another_sources_replay() {
    FROM='files = inbox/item_{date}_*.csv' HUB=$NOTE_KEY vault delta "${NOTES[@]}"
    part 2 z 1,morning
    note 2 1,x
    ok run
    part 2 a 1,evening
    part 3 a 1,next
    ok run
    ok rollback --from 3
    note 1 1,y
    ok replay --from 2026-03-01 note
    ok verify --deep
    ok replay --from 3
    assert_history 1 'morning evening next'
    ok verify --deep
}

test_a_correction_keeps_the_place_of_the_file_that_it_corrects() {
    FROM='files = inbox/item_{date}_*.csv' vault delta
    part 1 a bad
    part 1 b 1,second
    held 'has 1 field'
    part 1 a 1,first
    ok run
    part 1 a 1,corrected
    ok replay --from start
    assert_history 1 'corrected second'
    switch_warehouse
    ok replay --from start
    ok replay --from start
    assert_history 1 'corrected second'
}

test_verify_finds_batches_out_of_order_and_a_replay_mends_them() {
    FROM='files = inbox/item_{date}_*.csv' vault delta
    part 1 a 1,A
    part 1 b 1,B
    ok run
    q 'UPDATE dvload.batches SET arrival = 3 - arrival'
    expect_exit 1 verify
    assert_said 'not loaded in the order of their dates and arrival'
    ok replay --from start
    assert_history 1 'B A'
    ok verify
}

test_a_deep_verify_finds_what_the_hashes_cannot_show() {
    vault full '[dimension item]' 'source = item' 'key = id'
    load 1 a,A b,A
    load 2 a,B b,A
    ok verify --deep
    q "UPDATE vault.hub_item SET id = 'A' WHERE id = 'a'"
    q "UPDATE mart.dim_item SET valid_from = '2026-02-28 00:00Z' WHERE id = 'b'"
    dump >before
    cp archive/journal.jsonl journal
    ok verify
    expect_exit 1 verify --deep --json
    assert_eq "$(jq -r '.findings[] | .check + " " + .subject + " " + .problem[:8]' out)" \
        "$(lines 'rebuild '{vault.hub_item,mart.dim_item}' '{'has rows','lacks ro'})"
    assert_dump before
    assert_same archive/journal.jsonl journal
    assert_sql "SELECT count(*) FROM pg_namespace WHERE nspname LIKE 'dvload_%'" 0
    ok replay --from start
    ok verify --deep
}
