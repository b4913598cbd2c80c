# shellcheck shell=bash
# PITs and bridges over several sources: the same for every order of loading, and checked by verify.
# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"
# shellcheck source=tests/e2e/support/findings.sh
source "$ROOT/tests/e2e/support/findings.sh"

# shellcheck disable=SC2034
TIME_LIMIT=600

# stock [SOURCE...]: the sources a and b link items to stores. Those named have an effectivity
# satellite. SELECT is their `select`, and SNAPSHOTS replaces the pits and the bridge.
stock() {
    local name
    {
        for name in a b; do
            lines "[source $name]" "files = inbox/${name}_{date}.csv" 'extract = full' \
                "select = ${SELECT:-all}"
        done
        lines '[hub item]' 'from.a = id' 'from.b = id' '[hub store]' 'from.a = store' 'from.b = store'
        lines '[link stock]' 'source = a, b' 'hubs = item, store'
        lines '[satellite item]' 'source = b' 'parent = item' 'columns = store'
        lines '[satellite stock]' 'source = b' 'parent = stock' 'columns = id'
        for name; do lines "[satellite in_$name]" "source = $name" 'parent = stock' 'columns = none'; done
        lines "${SNAPSHOTS-$(lines '[pit item]' 'parent = item' 'satellites = item' \
            '[pit stock]' 'parent = stock' 'satellites = stock' \
            '[bridge stock]' 'path = item, stock, store')}"
    } | config
}

# extract SOURCE DAY [ITEM,STORE...]: every extract also has z,0.
extract() {
    lines id,store z,0 "${@:3}" | deliver "$1_$(date_of "$2").csv"
}

# assert_days TABLE JOINS TEXT EXPECTED: each snapshot as DAY:TEXT,TEXT, without z.
assert_days() {
    assert_sql "SELECT string_agg(day || ':' || items, ' ' ORDER BY day)
                  FROM (SELECT to_char(snapshot_dts, 'FMDD') AS day, string_agg($3, ',' ORDER BY $3) AS items
                          FROM $(whole "vault.$1") t $2 JOIN $(whole vault.hub_item) i USING (hk_item)
                         WHERE id <> 'z' GROUP BY 1) d" "$4"
}

assert_bridge() {
    assert_days bridge_stock "JOIN $(whole vault.hub_store) s USING (hk_store)" "id || coalesce(store, '')" "$1"
}

assert_item_pit() {
    assert_days pit_item '' id "$1"
}

assert_stock_pit() {
    assert_days pit_stock "JOIN $(whole vault.link_stock) l USING (hk_stock) JOIN $(whole vault.hub_store) s USING (hk_store)" \
        'id || store' "$1"
}

# damage_only TABLE SQL FINDING...: verify has no other finding.
damage_only() {
    damage "$@"
    assert_eq "$(wc -l <findings)" $(($# - 2)) "$(<findings)"
}

days_of_a() {
    extract a 1 c,1
    extract a 2 c,1 e,3
    extract a 3 c,1 d,2 e,3
}

days_of_b() {
    extract b 1 d,2
    extract b 3 c,1 d,2 e,3 f,4
}

assert_all_days() {
    assert_item_pit '1:c,d 2:c,d,e 3:c,d,e,f'
    assert_stock_pit '1:c1,d2 2:c1,d2,e3 3:c1,d2,e3,f4'
    assert_bridge '1:c1,d2 2:c1,d2,e3 3:c1,d2,e3,f4'
}

test_a_key_counts_from_the_first_date_at_which_any_source_had_it() {
    local select order
    for select in all changed; do
        for order in ab ba; do
            start_over
            SELECT=$select stock
            "days_of_${order:0:1}"
            ok run
            "days_of_${order:1:1}"
            ok run
            assert_all_days
        done
    done
    ok verify
}

# assert_rows_written BATCH TABLE COUNT: that batch's transaction has written so many of its rows.
assert_rows_written() {
    # Each worker has transaction ids of its own.
    if on_citus; then return; fi
    assert_sql "SELECT count(*) FROM vault.$2
                 WHERE xmin = (SELECT xmin FROM dvload.changes WHERE batch_id = $1 AND target = '$2')" "$3"
}

test_a_source_that_lags_rewrites_only_what_it_changes() {
    local day table counts="SELECT inserted, updated, deleted FROM dvload.changes WHERE target = 'pit_item'"
    stock b
    for day in 1 2 4 5; do extract a $day c,1 d,2; done
    ok run
    extract b 1 c,1
    extract b 2 c,1
    extract b 3 c,1 d,2 e,3
    ok run
    for table in pit_item pit_stock bridge_stock; do assert_rows_written "$(batch_of 2 b)" $table 0; done
    # Day 3 is new, with four keys. On days 4 and 5, e is added and d moves on.
    assert_rows_written "$(batch_of 3 b)" pit_item 8
    assert_sql "$counts AND batch_id = $(batch_of 3 b)" '6|2|0'
    assert_item_pit '1:c,d 2:c,d 3:c,d,e 4:c,d,e 5:c,d,e'
    ok verify
}

test_a_rollback_takes_back_what_its_source_had_first() {
    stock
    days_of_b
    ok run
    days_of_a
    ok run
    ok rollback --from 2026-03-02 a
    assert_item_pit '1:c,d 3:c,d,e,f'
    ok rollback --from start a
    assert_item_pit '1:d 3:c,d,e,f'
    assert_bridge '1:d2 3:c1,d2,e3,f4'
    ok replay --from start a
    assert_all_days
    ok rollback --from start b
    assert_stock_pit '1:c1 2:c1,e3 3:c1,d2,e3'
    ok replay --from start
    assert_all_days
    ok verify
}

# ending SOURCES BRIDGE: both sources have c and then end it, a first; d is a's alone, and e is b's.
ending() {
    start_over
    # shellcheck disable=SC2086
    stock $1
    extract a 1 c,1 d,2
    extract b 1 c,1 e,3
    extract a 2 d,2
    extract b 3 e,3
    extract a 4
    extract b 5 c,1
    ok run
    assert_bridge "$2"
    ok verify
}

test_a_bridge_has_what_any_source_has_open() {
    ending 'a b' '1:c1,d2,e3 2:c1,d2,e3 3:c,d2,e3 4:c,d,e3 5:c1,d,e'
}

test_a_source_without_an_effectivity_satellite_ends_nothing() {
    ending a '1:c1,d2,e3 2:c1,d2,e3 3:c1,d2,e3 4:c1,d,e3 5:c1,d,e3'
    ending b '1:c1,d2,e3 2:c1,d2,e3 3:c1,d2,e3 4:c1,d2,e3 5:c1,d2,e'
}

test_first_dates_are_kept_only_where_a_snapshot_needs_them() {
    local kept="SELECT string_agg(tablename, ' ' ORDER BY tablename) FROM pg_tables WHERE tablename ~ '_seen\$'"
    SNAPSHOTS='' stock
    days_of_a
    ok run
    assert_sql "$kept" ''
    stock
    ok run
    assert_sql "$kept" 'hub_item_seen link_stock_seen'
    start_over
    vault full '[pit item]' 'parent = item' 'satellites = item'
    load 1 1,A
    assert_sql "$kept" ''
}

test_snapshots_that_join_the_config_later_are_sound_and_a_replay_gives_their_past() {
    SNAPSHOTS='' stock
    days_of_b
    ok run
    days_of_a
    ok run
    stock
    ok verify
    extract a 4 c,1
    ok run
    assert_bridge '4:c1,d2,e3,f4'
    ok verify
    stock a
    ok verify
    ok replay --from start
    assert_bridge '1:c1,d2 2:c1,d2,e3 3:c1,d2,e3,f4 4:c1,d2,e3,f4'
    ok verify
}

test_verify_finds_wrong_pits_and_bridges() {
    local table c="dvload.hash_key('c')" f="dvload.hash_key('f')" day2="snapshot_dts = '2026-03-02'"
    stock a b
    days_of_b
    ok run
    days_of_a
    ok run
    for table in pit_item bridge_stock; do
        damage_only vault.$table "DELETE FROM @ WHERE hk_item = $c" \
            "$table: a snapshot lacks a row: hash key $(q "SELECT $c") at 2026-03-01 00:00:00+00, and 2 more"
        damage_only vault.$table "DELETE FROM @ WHERE $day2" "$table: a snapshot is missing: 2026-03-02"
        damage_only vault.$table "UPDATE @ SET snapshot_dts = '2026-03-02 00:00Z' WHERE hk_item = $f" \
            "$table: a snapshot lacks a row" "$table: a snapshot has a row that its date does not give"
        damage_only vault.$table "UPDATE @ SET snapshot_dts = '2026-03-09 00:00Z' WHERE $day2" \
            "$table: a snapshot is missing" "$table: a snapshot is of no loaded batch's extract date: 2026-03-09"
    done
    damage_only vault.pit_item "UPDATE @ SET sat_item_hk = hk_item,
                         sat_item_load_dts = '$(q "SELECT load_dts FROM vault.sat_item WHERE hk_item = $c")'
                      WHERE hk_item = $c AND $day2" 'pit_item: a row is not what its date gives'
    damage_only vault.bridge_stock "UPDATE @ SET hk_store = dvload.hash_key('4') WHERE hk_item = $c AND $day2" \
        'bridge_stock: a row is not what its date gives'
    damage_only vault.pit_stock "DELETE FROM @ WHERE hk_stock = dvload.hash_key('c', '1') AND $day2" \
        'pit_stock: a snapshot lacks a row'
    ok verify
}
