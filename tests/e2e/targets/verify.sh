# shellcheck shell=bash
# verify: silent on a sound warehouse, and naming each kind of damage.
# shellcheck source=tests/e2e/support/orders.sh
source "$ROOT/tests/e2e/support/orders.sh"
# shellcheck source=tests/e2e/support/findings.sh
source "$ROOT/tests/e2e/support/findings.sh"

# On a cluster each of the many audits repartitions its joins.
# shellcheck disable=SC2034
TIME_LIMIT=600

C1="dvload.hash_key('C001')" C2="dvload.hash_key('C002')" NOBODY="dvload.hash_key('nobody')"

load_orders() {
    copy_orders
    ok run
    ok verify
}

# altered TABLE CHANGE CONDITION CHECK PROBLEM: an UPDATE, found on that table.
altered() {
    damage "$1" "UPDATE @ SET $2 WHERE $3" "$4 $1: $5"
}

test_a_sound_warehouse_passes_under_every_hash_setting() {
    local setting
    for setting in sha256-128:dvload sha256:dvload sha1:automatedv md5:datavault4dbt; do
        start_over
        WAREHOUSE=$(lines "hash = ${setting%:*}" "hash_rules = ${setting#*:}") copy_orders
        ok run
        ok --json verify
        assert_eq "$(jq -c '[.findings, .files_checked, .targets_checked]' out)" '[[],17,24]'
    done
}

test_new_columns_and_empty_key_parts_are_no_findings() {
    local rules
    for rules in dvload automatedv datavault4dbt; do
        start_over
        KEY='id, part' vault delta '[warehouse]' "hash_rules = $rules" \
            '[dimension item]' 'source = item' 'key = id, part' \
            '[fact item]' 'source = item' 'key = id, part' 'lookup.item = id, part'
        HEADER=id,part,v load 1 '1,"",A' '2,,""' ' a ,é, B|\ '
        HEADER=b,id,part,v load 2 'x,1,"",A' 'y,3,c,C'
        ok verify
    done
}

test_attributes_that_come_and_go_are_no_findings() {
    dimension() { item_source full '[dimension item]' 'source = item' 'key = id' "$@" | config; }
    dimension 'type2 = v, w'
    HEADER=id,v,w,x load 1 1,A,a,x 2,A,a,x
    HEADER=id,v,w,x load 2 1,B,b,x
    dimension 'type2 = v' 'type1 = x'
    ok verify
    HEADER=id,v,w,x load 3 1,B,c,y
    ok verify
}

test_a_journal_that_is_not_the_warehouse_s() {
    vault full
    load 1 1,A
    q 'UPDATE dvload.warehouse SET revision = 0'
    finds 'journal ' 'replay'
    q "UPDATE dvload.warehouse SET revision = 99, id = 'other'"
    finds 'journal ' 'another warehouse'
}

test_damage_to_the_archive() {
    local file
    load_orders
    file=$(echo archive/phone/*_phone_2026-03-02.csv)
    chmod u+w "$file"
    echo >>"$file"
    rm -f archive/payment/*_payment_2026-03-03.csv
    finds 'archive phone_2026-03-02.csv: ' 'is damaged' 'archive payment_2026-03-03.csv: ' 'is missing'
    assert_eq "$(wc -l <findings)" 2
    damage dvload.files 'DELETE FROM @ WHERE batch_id = 2' 'a loaded batch has no file: batch 2'
}

test_damage_to_the_ledger() {
    local first second
    load_orders
    first=$(batch_of 2 customer) second=$(batch_of 3 customer)
    altered dvload.batches 'rows_read = 9' "batch_id = $first" counts 'the rows read are not'
    altered dvload.batches 'rows_rejected = 1' "batch_id = $first" counts 'rows_rejected is not'
    altered dvload.batches "extract_dts = '2026-01-01'" "batch_id = $second" times \
        "a source's batches are not loaded in the order of their dates and arrival: batch $second"
    altered dvload.batches 'load_dts = (SELECT min(load_dts) FROM @)' "batch_id = $second" times \
        'a loaded batch has no load_dts of its own'
    damage dvload.batches "UPDATE @ SET status = 'rolled_back' WHERE batch_id = $second" \
        "counts vault.hub_customer: rows belong to no loaded batch: batch $second" \
        'rows of dvload.sat_home_store_ties belong to no' 'rows of dvload.dim_customer_undo belong to no'
    damage dvload.changes "UPDATE @ SET written = 7 WHERE batch_id = $first" \
        "counts vault.hub_store: the number of rows is not the ledger's: batch $first wrote 7 and has 2" \
        "counts mart.dim_customer: the number of rows is not the ledger's: batch $first wrote 7 and has 4"
    ok verify
}

test_lost_rows() {
    load_orders
    damage vault.hub_customer "DELETE FROM @ WHERE hk_customer = $C1" \
        'counts vault.hub_customer: the number of rows' \
        'orphans vault.sat_customer: rows point at no row of hub_customer' \
        'orphans vault.link_same_customer: rows point at no row of hub_customer: hk_master' \
        'orphans vault.pit_customer: rows point at no row of hub_customer' \
        'orphans vault.bridge_store_orders: rows point at no row of hub_customer'
    damage vault.link_home_store "DELETE FROM @ WHERE hk_customer = $C1" \
        'orphans vault.sat_home_store: rows point at no row of link_home_store' \
        'orphans vault.bridge_store_orders: rows point at no row of link_home_store'
    damage vault.sat_customer "DELETE FROM @ WHERE hk_customer = $C1" \
        'orphans vault.pit_customer: rows point at no row of sat_customer'
    damage mart.dim_customer "DELETE FROM @ WHERE customer_id = 'C001'" \
        'orphans mart.fact_sale: rows point at no row of dim_customer: customer_sk 1'
    damage mart.fact_sale "DELETE FROM @ WHERE order_no = 'A-1004'" 'counts mart.fact_sale'
    damage vault.sat_phone 'DELETE FROM @ WHERE batch_id = 0' 'ghosts vault.sat_phone: the ghost row'
    damage mart.dim_product 'DELETE FROM @ WHERE product_sk = 0' 'ghosts mart.dim_product: the unknown'
    damage vault.hub_store "INSERT INTO @ VALUES ($NOBODY, 'nobody', now(), 'x', 0)" \
        'counts vault.hub_store: rows belong to no loaded batch: batch 0'
    ok verify
}

test_changed_values() {
    load_orders
    damage vault.hub_store "UPDATE @ SET store_code = 'S9' WHERE store_code = 'S2'" \
        'hashes vault.hub_store: hk_store is not' 'hashes vault.link_home_store: hk_home_store is not'
    altered vault.link_order_line "line_no = '9'" "line_no = '2'" hashes hk_order_line
    altered vault.link_payment 'amount = 1' "payment_no = '501'" hashes hashdiff
    altered vault.sat_customer "city = 'Ulm'" "city = 'Graz'" hashes \
        "hashdiff is not the hash of the stored values: hash key $(q "SELECT $C2")"
    altered vault.sat_product 'price = price + 1' 'price = 28' hashes hashdiff
    altered vault.sat_phone "number = '0'" "number = '555-0101'" hashes hashdiff
    altered vault.sat_phone "hashdiff = $NOBODY" 'sub_sequence = 2' hashes hashdiff
    altered mart.dim_customer "customer_id = 'C9'" "city = 'Graz'" hashes hk_customer
    altered mart.dim_customer "city = 'Ulm'" "city = 'Malmö'" hashes hd_dim_customer_type2
    altered mart.dim_customer "name = 'B.'" "city = 'Malmö'" hashes hd_dim_customer_type1
    altered mart.fact_sale "line_no = '9'" "line_no = '2'" hashes hk_sale
    altered mart.fact_sale 'quantity = 5' "line_no = '2'" hashes hashdiff
    altered mart.fact_sale "_hk_product = $NOBODY" "line_no = '2'" hashes _hk_product
    ok verify
}

test_broken_histories() {
    if on_citus; then skip "Citus refuses its updates of times"; fi
    load_orders
    altered vault.sat_customer "hashdiff = $NOBODY" "hk_customer = $C2" versions 'a row equals the one'
    altered vault.sat_phone "hashdiff = $NOBODY" "hk_customer = $C1" versions 'a row equals the one'
    altered vault.sat_customer 'is_deleted = true' "hk_customer = $C1" versions "a key's first row is a"
    altered vault.hub_store "load_dts = load_dts + '1 microsecond'" "store_code = 'S1'" times 'rows do not'
    altered vault.sat_product "load_dts = load_dts + '1 second'" 'price = 32' times 'rows do not'
    damage vault.sat_home_store 'DELETE FROM @ WHERE is_deleted' 'ties vault.sat_home_store: a driving key'
    altered mart.dim_customer "valid_to = '2026-03-04'" "city = 'Malmö'" versions 'versions of a member overlap'
    altered mart.dim_customer 'valid_to = valid_from' "city = 'Malmö'" versions 'a version has no length'
    altered mart.dim_customer 'is_current = true' "city = 'Malmö'" versions 'a member has more than one'
    altered mart.dim_customer 'is_current = false' "city = 'Graz'" versions 'is_current disagrees'
    altered mart.dim_customer "name = 'B.', hd_dim_customer_type1 = dvload.hashdiff('B.')" \
        "city = 'Malmö'" versions 'versions of a member differ in type 1'
    altered mart.fact_sale 'customer_sk = 2' "order_no = 'A-1003'" lookups 'customer_sk is not the version'
    altered mart.fact_sale 'customer_sk = 0' "order_no = 'A-1003'" lookups 'customer_sk is not the version'
    ok verify
}

test_tables_that_do_not_fit_the_config() {
    vault full '[dimension item]' 'source = item' 'key = id' '[fact item]' 'source = item' 'key = id'
    load 1 1,A
    cp dvload.ini before.ini
    lines '[hub later]' 'from.item = v' >>dvload.ini
    ok verify
    sed -i 's/^from.item = id$/&\nkey_case = exact/' dvload.ini
    finds 'structure vault.hub_item: the table was loaded with'
    cp before.ini dvload.ini
    q 'DROP TABLE mart.fact_item'
    q 'ALTER TABLE mart.dim_item DROP COLUMN is_current'
    finds 'structure mart.fact_item: the table is missing' 'structure mart.dim_item: '
}

test_a_running_load_causes_no_finding() {
    local verifier
    vault full
    load 1 1,A
    day 2 1,B 2,C
    block vault.sat_item
    start_blocked run
    dvload verify >verified 2>&1 &
    verifier=$!
    wait_for "SELECT count(*) > 0 FROM pg_stat_activity
               WHERE datname = current_database() AND wait_event = 'advisory'"
    unblock
    finish_with 0
    wait "$verifier" || fail "$(<verified)"
    assert_contains verified 'all is well'
}
