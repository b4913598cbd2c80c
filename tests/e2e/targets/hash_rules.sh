# shellcheck shell=bash
# The hashes that reach the tables.
# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"

# load_with WAREHOUSE-SETTING...
load_with() {
    start_over
    vault full '[warehouse]' "$@"
    HEADER=id,w,v,x load 1 ' c001 ,a|b, Mixed ,'
    ok verify
}

# assert_hashes PROGRAM DIGITS KEY-TEXT HASHDIFF-TEXT
assert_hashes() {
    local text expected=()
    for text in "$3" "$4"; do expected+=("$(printf %s "$text" | "$1" | cut -c "1-$2")"); done
    assert_sql "SELECT encode(hk_item, 'hex'), encode(hashdiff, 'hex') FROM vault.sat_item_current" \
        "${expected[0]}|${expected[1]}"
}

test_each_hash_function_with_our_own_rules() {
    local case words
    for case in 'sha256-128 sha256sum 32' 'sha256 sha256sum 64' 'sha1 sha1sum 40' 'md5 md5sum 32'; do
        read -ra words <<<"$case"
        load_with "hash = ${words[0]}"
        assert_hashes "${words[@]:1}" C001 'a\|b|| Mixed '
    done
}

test_automatedv_rules() {
    load_with 'hash = md5' 'hash_rules = automatedv'
    assert_hashes md5sum 32 C001 'MIXED||A|B||^^'
}

test_datavault4dbt_rules() {
    load_with 'hash = md5' 'hash_rules = datavault4dbt'
    assert_hashes md5sum 32 '"C001"' '"a|b"||"Mixed"||^^'
}

test_a_link_key_is_its_hubs_parts_and_then_the_child() {
    item_source full '[hub item]' 'from.item = id' '[hub store]' 'from.item = land, store' \
        '[link stock]' 'source = item' 'hubs = store, item' 'child = shelf' | config
    HEADER=id,shelf,store,land load 1 i,3,s,se
    assert_sql "SELECT encode(hk_stock, 'hex') FROM vault.link_stock WHERE batch_id <> 0" \
        "$(printf 'SE||S||I||3' | sha256sum | cut -c 1-32)"
}

# assert_hashed TEXT: the current row's hashdiff is that text's MD5.
assert_hashed() {
    assert_sql "SELECT encode(hashdiff, 'hex') = md5('$1') FROM vault.sat_item_current" t
}

test_automatedv_sorts_columns_by_their_delivered_names() {
    local HEADER=id,valid_from_date,valid_from,hk_item_old,hk_item,x_src,x_a
    vault full '[warehouse]' 'hash = md5' 'hash_rules = automatedv'
    load 1 1,D,C,B,A,F,E
    load 2 1,D,C,B,A,F,E
    assert_hashed 'A||B||C||D||E||F'
    assert_count vault.sat_item 1
    ok verify --deep
    switch_warehouse
    ok replay --from start
    assert_hashed 'A||B||C||D||E||F'
}

test_automatedv_hashdiffs_of_format_1_keep_their_order() {
    local HEADER=id,valid_from_date,valid_from
    vault full '[warehouse]' 'hash = md5' 'hash_rules = automatedv'
    load 1 1,B,A
    # This gives the ledger and the rows that format 1 had.
    q "DELETE FROM dvload.column_orders WHERE payload <> 'hd_sat_item'"
    rm archive/journal.jsonl
    ok replay --from start
    assert_hashed 'B||A'

    load 2 1,B,A
    assert_count vault.sat_item 1
    ok verify --deep
    switch_warehouse
    ok replay --from start
    assert_hashed 'B||A'
}

# U+10EFD came with Unicode 15, which PostgreSQL 15 does not know, and goes before an acute accent.
test_a_key_with_a_mark_that_the_server_does_not_know_is_one_key() {
    HUB='key_case = fold' vault full
    load 1 $'x\xcc\x81\xf0\x90\xbb\xbd,A'
    load 2 $'x\xf0\x90\xbb\xbd\xcc\x81,A'
    assert_count vault.hub_item 1
    ok verify
}
