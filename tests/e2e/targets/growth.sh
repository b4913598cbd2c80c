# shellcheck shell=bash
# One key with very many rows. Work that grows with their square shows in the measured plans, as
# rows that a step has read and thrown away.
# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"

# assert_discards_at_most ROWS FILE: no step of the JSON plans in the file discards more.
# The limits are those of one server, so on Citus the tests check only their results.
assert_discards_at_most() {
    local most
    if on_citus; then return; fi
    most=$(jq '[.. | objects | select(has("Actual Loops"))
                | ((."Rows Removed by Filter" // 0) + (."Rows Removed by Join Filter" // 0)) * ."Actual Loops"]
               | max // error("no measured plan")' "$2")
    ((most <= $1)) || fail "a step discards $most rows"
}

# run_discarding_at_most ROWS
run_discarding_at_most() {
    ok --json explain --analyze
    assert_discards_at_most "$1" out
    ok run
}

# events FIRST LAST: event N gives the member K the value N, at the second 10 * N.
events() {
    seq "$1" "$2" | awk '{ print "K," $1 "," 10 * $1 }'
}

test_many_events_of_a_member_and_the_facts_among_them() {
    local HEADER=id,v,at
    item_source delta 'order_by = at' 'type.at = timestamp %s' "${DIMENSION[@]}" 'type2 = v' \
        '[source sale]' 'files = inbox/sale_{date}.csv' 'extract = delta' 'type.at = timestamp %s' \
        '[fact sale]' 'source = sale' 'key = at' 'lookup.item = id at at' | config
    load 1 "$(events 1 500)"
    day 2 "$(events 251 950)"
    run_discarding_at_most 3000
    # So few that each is looked up by itself.
    day 3 "$(events 951 1000)"
    run_discarding_at_most 3000

    # From before the first version until after the last, at each one's start and in its middle.
    lines id,at "$(seq -f K,%.0f 0 5 10020)" | deliver "sale_$(date_of 3).csv"
    run_discarding_at_most 50000
    assert_sql "SELECT count(*) FROM mart.fact_sale f JOIN mart.dim_item d USING (item_sk)
                 WHERE d.v::integer = least(greatest(floor(extract(epoch FROM f.at) / 10), 1), 1000)" 2005
    ok verify
}

test_the_current_view_does_not_compare_the_rows_of_a_set() {
    SATELLITE='multi_active = yes' vault full
    day 1 "$(seq -f K,%.0f 1 500)"
    load 2 "$(seq -f K,%.0f 2 501)"
    assert_sql 'SELECT count(*), min(v::integer) FROM vault.sat_item_current' '500|2'
    q 'EXPLAIN (ANALYZE, FORMAT json) TABLE vault.sat_item_current' >plan
    assert_discards_at_most 3000 plan
}
