# shellcheck shell=bash
# Links, their satellites, and point-in-time and bridge tables.
# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"

HEADER=id,store

# stock full|delta [LINK-SETTING [SOURCE-SETTING...]]: items linked to stores, with effectivity.
stock() {
    {
        lines '[hub item]' 'from.item = id' '[hub store]' 'from.item = store'
        lines '[link stock]' 'source = item' 'hubs = item, store' "${2:-}"
        lines '[satellite stock]' 'source = item' 'parent = stock' 'columns = none'
        item_source "$1" "${@:3}"
    } | config
}

# assert_relationships ROWS: every row, as ITEM+STORE for one that opens and ITEM-STORE for one that closes.
assert_relationships() {
    assert_sql "SELECT string_agg(id || CASE WHEN is_deleted THEN '-' ELSE '+' END || store, ' '
                                  ORDER BY load_dts, is_deleted DESC, id, store)
                  FROM vault.sat_stock_history" "$1"
}

test_H16_a_driving_key_has_one_open_relationship() {
    local store n=0
    stock delta 'driving_key = item'
    for store in 7 5 5 7; do
        load $((++n)) "c,$store"
        ok run
        assert_sql "SELECT id, store FROM vault.sat_stock_current" "c|$store"
    done
    assert_relationships 'c+7 c-7 c+5 c-5 c+7'
    assert_count vault.link_stock 2
    ok verify
}

test_H16_the_same_in_one_file_with_order_by() {
    stock delta 'driving_key = item' 'order_by = seq' 'type.seq = integer'
    HEADER=id,store,seq load 1 c,7,4 c,5,2 c,7,1 c,5,3
    HEADER=id,store,seq load 2 c,7,4 c,5,2 c,7,1 c,5,3
    assert_relationships 'c+7 c-7 c+5 c-5 c+7'
    ok verify
}

test_two_relationships_of_one_driving_key_are_held() {
    stock delta 'driving_key = item'
    day 1 K1,7 K1,5
    held K1
    assert_loaded ''
}

test_without_a_driving_key_a_full_extract_closes_absent_relationships() {
    stock full
    load 1 c,5 c,7
    load 2 c,7 d,7
    load 3 c,5 c,7 d,7
    assert_relationships 'c+5 c+7 c-5 d+7 c+5'
    assert_count vault.link_stock 3
    ok verify
}

test_relationships_that_all_move_are_no_mass_delete() {
    stock full 'driving_key = item'
    load 1 "$(numbered 150 S1)"
    load 2 "$(numbered 150 S2)"
    assert_sql "SELECT store, count(*) FROM vault.sat_stock_current GROUP BY store" 'S2|150'
    day 3 "$(numbered 10 S2)"
    held max_deleted
}

test_a_link_may_point_at_the_ghost() {
    stock full
    load 1 c,
    assert_sql "SELECT encode(hk_store, 'hex') FROM vault.link_stock WHERE batch_id <> 0" \
        "$(printf '%032d' 0)"
    assert_count vault.hub_store 0
    ok verify
}

test_roles_relate_a_hub_to_itself() {
    item_source full '[hub item]' 'from.item = id' \
        '[link within]' 'source = item' 'role.part = item: id' 'role.whole = item: whole' \
        '[satellite within]' 'source = item' 'parent = within' | config
    HEADER=id,whole,v load 1 a,b,1 b,a,2 b,c,3
    assert_count vault.hub_item 3
    assert_sql "SELECT part_id, whole_id, v FROM vault.sat_within_current ORDER BY v" \
        "$(lines 'a|b|1' 'b|a|2' 'b|c|3')"
    assert_sql "SELECT count(DISTINCT hk_part), count(DISTINCT hk_whole) FROM stage.item" '2|3'
    ok verify
}

test_a_non_historized_link_never_changes_a_row() {
    item_source delta '[hub item]' 'from.item = id' '[hub store]' 'from.item = store' \
        '[link sale]' 'source = item' 'hubs = item, store' 'child = n' 'columns = v' | config
    HEADER=id,store,n,v
    load 1 c,7,1,A c,7,2,B
    load 2 c,7,2,B c,7,3,C
    day 3 c,7,4,D c,7,1,X
    held 'holds with other values'
    ok accept "$(batch_of 3)"
    assert_sql "SELECT string_agg(n || v, ' ' ORDER BY n) FROM vault.link_sale WHERE batch_id <> 0" \
        '1A 2B 3C 4D'
    assert_sql "SELECT line_number, raw FROM dvload.rejects" '3|c,7,1,X'
    ok verify
}

test_a_link_of_two_sources_has_each_relationship_once() {
    item_source delta '[source note]' 'files = inbox/note_{date}.csv' 'extract = delta' \
        '[hub item]' 'from.item = id' 'from.note = id' \
        '[hub store]' 'from.item = store' 'from.note = text' \
        '[link stock]' 'source = item, note' 'hubs = item, store' | config
    day 1 a,1 b,1
    note 1 b,1 c,2
    ok run
    assert_sql "SELECT record_source, count(*) FROM vault.link_stock WHERE batch_id <> 0
                 GROUP BY 1 ORDER BY 1" $'item|2\nnote|1'
    ok rollback --from start item
    assert_sql "SELECT record_source, count(*) FROM vault.link_stock WHERE batch_id <> 0
                 GROUP BY 1" 'note|2'
    ok verify
}

test_a_pit_points_at_each_satellite_as_of_each_date() {
    HUB=$NOTE_KEY vault full "${NOTES[@]}" '[pit item]' 'parent = item' 'satellites = item, note'
    HEADER=id,v
    load 1 1,A
    load 3 1,B
    note 2 1,x
    ok run
    assert_sql "SELECT p.snapshot_dts::date, i.v, n.text, n.batch_id = 0
                  FROM (SELECT * FROM vault.pit_item OFFSET 0) p
                  JOIN (SELECT * FROM vault.sat_item OFFSET 0) i
                    ON (i.hk_item, i.load_dts) = (p.sat_item_hk, p.sat_item_load_dts)
                  JOIN (SELECT * FROM vault.sat_note OFFSET 0) n
                    ON (n.hk_item, n.load_dts) = (p.sat_note_hk, p.sat_note_load_dts)
                 ORDER BY 1" "$(lines '2026-03-01|A||t' '2026-03-02|A|x|f' '2026-03-03|B|x|f')"
    ok verify
}

test_a_bridge_follows_only_open_relationships() {
    stock full 'driving_key = item' '[bridge stock]' 'path = item, stock, store'
    load 1 c,7 d,7
    load 2 c,5
    assert_sql "SELECT b.snapshot_dts::date, i.id, s.store, s.batch_id = 0
                  FROM (SELECT * FROM vault.bridge_stock OFFSET 0) b
                  JOIN (SELECT * FROM vault.hub_item OFFSET 0) i USING (hk_item)
                  JOIN (SELECT * FROM vault.hub_store OFFSET 0) s USING (hk_store)
                 ORDER BY 1, 2" \
        "$(lines '2026-03-01|c|7|f' '2026-03-01|d|7|f' '2026-03-02|c|5|f' '2026-03-02|d||t')"
    ok verify
}

# A spare connection that read a table which the load has locked would wait for it in vain.
# build: also tsan
test_many_first_relationships_load_with_delete_when() {
    local rows
    HEADER=id,v,op
    vault delta 'delete_when = op = D' '[hub v]' 'from.item = v' \
        '[link pair]' 'source = item' 'hubs = item, v' 'driving_key = item' \
        '[satellite pair]' 'parent = pair' 'columns = none'
    mapfile -t rows < <(numbered 40 A,I)
    load 1 "${rows[@]}" 41,A,D
    assert_count vault.sat_pair_current 40
}
