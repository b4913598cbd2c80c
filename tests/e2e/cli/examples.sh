# shellcheck shell=bash
# The examples in conf/.
# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"

# load_example NAME: it loads, verifies, and replays to the same rows.
load_example() {
    tar -C "$ROOT/conf/$1" --exclude=.dvload --exclude=archive -c . | tar -x
    config <"$ROOT/conf/$1/dvload.ini"
    ok check
    ok run
    ok verify
    dump >before
    ok replay --from start
    assert_dump before
}

test_the_demo() {
    load_example demo
    assert_sql "SELECT city, credit_limit FROM vault.sat_customer_history
                 WHERE customer_id = 'C002' ORDER BY load_dts" \
        "$(lines 'Malmö|800.00' 'Malmö|1000.00' 'Graz|1000.00')"
    assert_sql "SELECT customer_id FROM vault.sat_customer_history WHERE is_deleted" C004
    assert_count vault.hub_customer 8
    assert_count vault.link_customer_store 9
}

test_the_star_schema() {
    load_example star
    assert_sql "SELECT sale_id, quantity, b.city, r.customer_id, price
                  FROM $(whole mart.fact_sales) f
                  JOIN $(whole mart.dim_customer) b ON b.customer_sk = buyer_sk
                  JOIN $(whole mart.dim_customer) r ON r.customer_sk = recipient_sk
                  JOIN $(whole mart.dim_product) p USING (product_sk) ORDER BY 1" \
        "$(lines '1001|1|Leeds||30.00' '1002|2|Malmö|C003|18.50' '1003|1|Malmö||30.00' \
            '1004|2|Graz||18.50' '1005|1|Lyon|C001|30.00' '1006|3|Porto||32.00')"
    assert_sql "SELECT count(*) FROM pg_tables WHERE schemaname = 'vault'" 0
}

# build: also tsan
test_the_order_system() {
    load_example orders
    assert_sql "SELECT number FROM vault.sat_phone_current ORDER BY 1" "$(lines 555-010{2,3,4})"
    assert_sql "SELECT store_code FROM vault.sat_home_store_current WHERE customer_id = 'C002'" S3
    assert_sql "SELECT master_customer_id, duplicate_customer_id FROM vault.sat_same_customer_current ORDER BY 1" \
        $'C001|C004\nC003|C005'
    assert_sql "SELECT name, price FROM vault.sat_product_current ORDER BY 1" $'Glass teapot|18.50\nKettle|32.00'
    assert_sql "SELECT sum(amount) FROM vault.link_payment" 86.50
    assert_count vault.link_known_at 8
    assert_count vault.link_category_tree 3
    assert_sql "SELECT count(*) FROM vault.pit_customer WHERE snapshot_dts = '2026-03-03'" 5
    assert_sql "SELECT store_code, order_no FROM $(whole vault.bridge_store_orders) b
                  JOIN $(whole vault.hub_store) s USING (hk_store) JOIN $(whole vault.hub_order) o USING (hk_order)
                 WHERE snapshot_dts = '2026-03-03' AND o.batch_id <> 0 ORDER BY 2" \
        "$(lines 'S1|A-1001' 'S3|A-1002' 'S3|A-1003' 'S1|A-1004')"
    assert_sql "SELECT order_no, city, sum(quantity * price) FROM $(whole mart.fact_sale) f
                  JOIN $(whole mart.dim_customer) c USING (customer_sk)
                  JOIN $(whole mart.dim_product) p USING (product_sk) GROUP BY 1, 2 ORDER BY 1" \
        "$(lines 'A-1001|Leeds|38.00' 'A-1002|Malmö|18.50' 'A-1003|Graz|30.00' 'A-1004|Porto|64.00')"
}
