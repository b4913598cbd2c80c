# shellcheck shell=bash
# What earlier releases stored, as tests/formats/*/record made it.
# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"

restore() {
    if on_citus; then skip "restores a dump"; fi
    cp -r "$ROOT/tests/formats/$1/"{dvload.ini,inbox,archive} .
    restore_dump "$ROOT/tests/formats/$1/warehouse.sql"
}

# assert_batches SOURCE STATUSES: by id.
assert_batches() {
    assert_sql "SELECT string_agg(status, ' ' ORDER BY batch_id) FROM dvload.batches WHERE source = '$1'" "$2"
}

assert_whole_history() {
    assert_history 1 'A B C D'
    assert_sql "SELECT string_agg(text, ' ' ORDER BY load_dts) FROM vault.sat_note_history" 'first second'
    assert_sql "SELECT string_agg(sale || d.v || amount, ' ' ORDER BY sale)
                  FROM mart.fact_sale JOIN mart.dim_item d USING (item_sk)" '1A1.50 2D2.00 3D3.00'
}

ledger_tables() {
    q "SELECT table_name, column_name, data_type, is_nullable, column_default
         FROM information_schema.columns WHERE table_schema = 'dvload' ORDER BY 1, 2;
       SELECT indexdef FROM pg_indexes WHERE schemaname = 'dvload' ORDER BY 1"
}

test_format_1_opens_whole_and_then_loads_replays_and_rebuilds() {
    restore 1
    dump >before
    ok status
    assert_said 'waits in a replay that was interrupted'
    assert_dump before
    assert_batches item 'loaded rolled_back rolled_back loaded'
    assert_batches note 'replaced loaded loaded'
    assert_batches stock 'loaded rolled_back'
    assert_batches price 'loaded skipped held'
    ok verify --deep

    ok status item
    follow_hint
    assert_whole_history
    assert_batches stock 'loaded rolled_back'
    ok replay --from 2026-03-02 stock
    ok accept "$(batch_of 3 price)"
    day 5 1,E 9,D
    ok run
    assert_history 1 'A B C D E'
    assert_sql "SELECT string_agg(v, ' ' ORDER BY load_dts) FROM vault.sat_price_history" 'A B'
    ok verify --deep

    dump >before
    ok replay --from start
    assert_dump before
    switch_warehouse
    ok replay --from start
    assert_dump before
    assert_contains archive/journal.jsonl '{"format": 2,'
}

test_a_format_1_archive_rebuilds_and_finishes_its_replay() {
    restore 1
    switch_warehouse
    ok replay --from start
    assert_whole_history
    assert_batches stock 'loaded rolled_back'
    assert_batches price 'loaded skipped held'
    ok verify --deep
}

test_a_migrated_ledger_has_the_tables_of_a_new_one() {
    local migrated
    restore 1
    expect_exit 3 run
    assert_said 'was rolled back'
    migrated=$(ledger_tables)
    switch_warehouse
    ok replay --from start
    assert_eq "$(ledger_tables)" "$migrated"
}

test_a_users_view_on_the_ledger_survives_the_migration() {
    restore 1
    q 'CREATE VIEW public.loads AS SELECT * FROM dvload.batches'
    ok replay --from start
    assert_sql "SELECT count(*) FROM public.loads WHERE status = 'loaded'" 11
}

test_a_format_1_backup_catches_up_with_the_upgraded_archive() {
    restore 1
    ok replay --from start
    dump >before
    mv archive upgraded
    switch_warehouse
    restore 1
    rm -r archive && mv upgraded archive
    expect_exit 1 run
    assert_said 'is ahead of this warehouse'
    ok replay
    assert_dump before
}

test_settings_of_format_1_batches_are_known_from_the_config_at_the_upgrade() {
    restore 1
    expect_exit 3 run
    assert_said 'was rolled back'
    sed -i '/^\[source note\]/a null = first' dvload.ini
    expect_exit 2 replay --from start
    assert_said '[source note until 2026-03-01]'
    switch_warehouse
    expect_exit 2 replay --from start
    assert_said '[source note until 2026-03-01]'
}

test_a_config_that_changed_before_the_upgrade_needs_reread() {
    restore 1
    sed -i '/^\[source note\]/a null = first' dvload.ini
    expect_exit 2 replay --from start
    assert_said --reread
    ok replay --from start --reread
    assert_sql "SELECT count(*), count(text) FROM vault.sat_note_history" '2|1'
}

test_a_later_format_is_refused() {
    vault full
    load 1 1,A
    sed -i '1s/"format": [0-9]*/"format": 9/' archive/journal.jsonl
    expect_exit 1 run
    assert_said 'Use a newer one'
    q 'UPDATE dvload.warehouse SET format = 9'
    expect_exit 1 status
    assert_said 'Use a newer one'
}
