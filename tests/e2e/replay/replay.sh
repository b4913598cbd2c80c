# shellcheck shell=bash
# Rollback, replay, changes of the model, and rebuilding from the archive.
# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"

three_days() {
    vault "$@"
    day 1 1,A 2,A
    day 2 1,B 3,B
    load 3 1,C 3,B
    dump >before
}

test_R4_a_rollback_gives_the_earlier_state_and_a_replay_the_later() {
    vault full
    load 1 1,A 2,A
    dump >after_day_1
    three_days full
    ok rollback --from "$(batch_of 2)"
    assert_dump after_day_1
    assert_statuses 'loaded rolled_back rolled_back'
    ok verify
    ok replay --from 2026-03-02
    assert_dump before
    assert_statuses 'loaded loaded loaded'
    ok run
}

test_R5_a_replay_needs_neither_inbox_nor_stage() {
    three_days full '[warehouse]' 'keep_batches = 0'
    rm inbox/*
    ok replay --from start
    assert_dump before
    ok verify
}

test_R5_a_damaged_or_missing_archive_file_stops_a_replay_before_it_undoes() {
    local files
    three_days full
    rm inbox/*
    files=(archive/item/*_item_2026-03-03.csv)
    chmod u+w "${files[0]}"
    lines id,v 1,X 3,B >"${files[0]}"
    expect_exit 1 replay --from start
    assert_said item_2026-03-03.csv
    rm "${files[0]}"
    expect_exit 1 replay --from start
    assert_said 'is missing'
    assert_dump before
    assert_statuses 'loaded loaded loaded'
}

test_a_bad_late_file_stops_a_replay_before_it_undoes() {
    three_days full
    day 2 1,B 1,X
    expect_exit 3 replay --from 2026-03-02
    assert_said 'two different rows'
    assert_dump before
    assert_loaded '1 2 3'
}

test_an_old_header_that_no_longer_fits_stops_a_replay_before_it_undoes() {
    vault full
    load 1 1,A
    vault full 'alias.id = code'
    HEADER=code,v load 2 1,B
    dump >before
    vault full
    expect_exit 3 replay --from start
    assert_said 'file "item_2026-03-02.csv" lacks column "id"'
    assert_dump before
}

test_a_replay_picks_up_a_late_file_and_renews_load_dts_from_there() {
    local times="SELECT load_dts FROM dvload.batches WHERE extract_dts = '2026-03-01'" first last
    vault full
    day 1 1,A
    load 3 1,C
    first=$(q "$times")
    last=$(q "SELECT max(load_dts) FROM dvload.batches")
    day 2 1,B
    ok replay --from start
    assert_history 1 'A B C'
    assert_sql "$times" "$first"
    assert_sql "SELECT count(*) FROM dvload.batches WHERE load_dts > '$last'" 2
}

test_dry_runs_change_nothing() {
    local command journal
    three_days full
    day 2 1,X
    journal=$(find archive -type f -not -path '*/cache/*' -exec sha256sum {} + | sort)
    for command in rollback replay; do
        ok $command --from 2026-03-02 --dry-run
        assert_said 2026-03-03
    done
    assert_dump before
    assert_statuses 'loaded loaded loaded'
    assert_eq "$(find archive -type f -not -path '*/cache/*' -exec sha256sum {} + | sort)" "$journal"
}

test_without_drops_a_batch_for_good() {
    three_days full
    ok replay --from start --without "$(batch_of 2)"
    assert_history 1 'A C'
    ok run
    ok replay --from start
    assert_loaded '1 3'
    ok verify
}

test_from_must_name_something() {
    three_days full
    expect_exit 2 rollback
    assert_said 'needs the option "--from"'
    expect_exit 2 rollback --from yesterday
    assert_said 'cannot read "--from yesterday"'
    expect_exit 2 replay --from 99
    assert_said 'there is no batch 99'
    assert_dump before
}

test_R6_a_new_satellite_gets_the_past_from_a_replay() {
    three_days full
    vault full '[satellite later]' 'source = item' 'parent = item'
    load 4 1,D 3,B
    assert_said sat_later
    assert_said 'replay --from start'
    ok replay --from start
    assert_sql "SELECT string_agg(v, ' ' ORDER BY load_dts) FROM vault.sat_later_history WHERE id = '1'" \
        'A B C D'
    ok run
    assert_lacks err sat_later
    ok verify
}

test_a_target_taken_out_of_the_config_keeps_its_rows() {
    three_days full '[satellite old]' 'source = item' 'parent = item'
    vault full
    load 4 1,D 3,B
    assert_count vault.sat_old 6
    ok replay --from start
    assert_count vault.sat_old 6
}

test_R7_a_changed_key_or_hash_is_refused_until_a_rebuild() {
    three_days full
    day 4 1,D 3,B
    KEY='id, v' vault full
    expect_exit 2 run
    assert_said 'replay --from start'
    vault full '[warehouse]' 'hash = sha256'
    expect_exit 2 run
    assert_said 'replay --from start'
    expect_exit 2 replay --from 2026-03-03
    assert_said 'does not fit the stored history'
    assert_dump before
    ok replay --from start
    ok run
    assert_history 1 'A B C D'
    assert_sql "SELECT DISTINCT length(hk_item) FROM vault.hub_item" 32
    ok verify
}

test_R7_a_rebuild_adopts_a_new_key() {
    vault delta
    HEADER=id,region,v load 1 1,north,A
    HEADER=id,region,v load 2 1,south,B
    KEY='id, region' vault delta
    ok replay --from start
    assert_sql "SELECT id, region, v FROM vault.sat_item_current ORDER BY v" $'1|north|A\n1|south|B'
    ok verify
}

test_R9_undoing_one_source_leaves_the_other_its_hub_rows() {
    local times="SELECT DISTINCT load_dts FROM vault.sat_note_history" loaded_at
    HUB=$NOTE_KEY vault full "${NOTES[@]}"
    day 1 1,A 2,A
    note 2 2,x 3,x
    ok run
    dump >before
    loaded_at=$(q "$times")
    ok rollback --from start item
    assert_sql "SELECT id, record_source FROM vault.hub_item WHERE batch_id <> 0 ORDER BY 1" $'2|note\n3|note'
    assert_sql "SELECT id FROM vault.sat_note_current ORDER BY 1" $'2\n3'
    assert_sql "$times" "$loaded_at"
    ok verify
    ok replay --from start item
    assert_dump before
}

test_R10_a_restored_backup_catches_up_from_the_archive() {
    if on_citus; then skip "restores with pg_dump"; fi
    vault full
    load 1 1,A 2,A
    "$PG_BIN/pg_dump" -f backup.sql "$DVLOAD_URL"
    three_days full
    switch_warehouse
    restore_dump backup.sql
    rm inbox/*
    expect_exit 1 run
    assert_said replay
    assert_loaded 1
    ok replay --from start
    assert_dump before
    load 4 1,D 3,B
    ok verify
}

test_R11_a_rolled_back_batch_blocks_its_source() {
    vault delta
    day 1 1,A
    load 2 1,B
    ok rollback --from 2026-03-02
    day 3 1,C
    held 'was rolled back'
    assert_history 1 A
    ok replay --from 2026-03-02
    ok run
    assert_history 1 'A B C'
}

test_a_rolled_back_batch_can_be_replaced_or_skipped() {
    vault delta
    load 1 1,A
    ok rollback --from start
    load 1 1,B
    assert_statuses 'replaced loaded'
    load 2 1,C
    ok rollback --from "$(batch_of 2)"
    ok skip "$(batch_of 2)"
    load 3 1,D
    assert_history 1 'B D'
}

test_config_and_archive_rebuild_the_same_warehouse() {
    local ledger="SELECT batch_id, status, extract_dts, load_dts, rows_read, rows_rejected
                    FROM dvload.batches WHERE status = 'loaded' ORDER BY 1" batches
    vault full '[dimension item]' 'source = item' 'key = id' 'type2 = v'
    load 1 1,A 2,A
    HEADER=z,id,v load 2 z,1,B ,4,gone
    HEADER=y,z,id,v day 4 y,z,1,C ,,3,C too,few
    held 'has 2 fields'
    ok accept "$(batch_of 4)"
    HEADER=z,id,v day 3 z,1,late ,3,late
    ok replay --from 2026-03-03
    day 5
    held 'lacks columns "y", "z"'
    ok skip "$(batch_of 5)"
    dump >before
    batches=$(q "$ledger")
    mv inbox delivered
    switch_warehouse
    expect_exit 1 run
    assert_said 'replay --from start'
    ok replay --from start
    assert_dump before
    assert_sql "$ledger" "$batches"
    mv delivered inbox
    ok run
    assert_dump before
    ok verify
}

test_another_warehouses_archive_is_refused() {
    vault full '[warehouse]' 'archive = other'
    load 1 1,A
    switch_warehouse
    vault full
    ok run
    vault full '[warehouse]' 'archive = other'
    day 2 1,B
    expect_exit 1 run
    assert_said 'another warehouse'
    assert_loaded 1
}

test_a_compressed_archive_is_smaller_and_replays() {
    vault full '[warehouse]' 'compress_archive = no'
    load 1 "$(numbered 2000)"
    vault full '[warehouse]' 'compress_archive = yes'
    load 2 "$(numbered 2000 B)"
    (($(cat archive/item/*-02.csv.zst | wc -c) * 2 < $(wc -c <inbox/item_2026-03-02.csv))) ||
        fail "the archive copy is not compressed"
    dump >before
    rm inbox/*
    switch_warehouse
    ok replay --from start
    assert_dump before
    ok verify
}

test_a_replay_rebuilds_a_dropped_vault_schema() {
    vault full
    load 1 1,A
    dump >before
    q 'DROP SCHEMA vault CASCADE'
    ok replay --from start
    assert_dump before
    assert_current 1=A
}

test_a_replay_from_the_start_restores_the_ghost_row() {
    vault full
    load 1 1,A
    dump >before
    q 'TRUNCATE vault.sat_item'
    ok replay --from start
    assert_dump before
    ok verify
}

test_without_refuses_a_batch_of_a_removed_source() {
    HUB=$NOTE_KEY vault full "${NOTES[@]}"
    day 1 1,A
    note 1 9,x
    ok run
    vault full
    expect_exit 2 replay --from start --without 2
    assert_said 'batch 2 is of source "note", which the config lacks'
    assert_statuses 'loaded loaded'
    ok verify
}

test_a_removed_sources_satellite_is_not_taken_back_without_its_hub_rows() {
    HUB=$NOTE_KEY vault full "${NOTES[@]}"
    day 1 1,A
    note 1 1,x
    ok run
    vault full
    ok replay --from 1 --without 1
    HUB=$NOTE_KEY vault full "${NOTES[@]}"
    expect_exit 2 run
    assert_said 'sat_note has rows of batches that were undone while the config lacked it'
    follow_hint
    assert_sql 'SELECT id, text FROM vault.sat_note_current' '1|x'
    ok verify
}

test_a_rebuild_names_the_sources_that_it_leaves_out() {
    vault full
    load 1 1,A
    sed -i 's/source item/source goods/; s/from.item/from.goods/; s/source = item/source = goods/' dvload.ini
    switch_warehouse
    ok replay --from start
    assert_said 'batches of source "item", which the config lacks'
}
