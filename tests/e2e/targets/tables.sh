# shellcheck shell=bash
# docs/reference/tables.md against the example that it describes.
# shellcheck source=tests/e2e/support/orders.sh
source "$ROOT/tests/e2e/support/orders.sh"

PAGE=$ROOT/docs/reference/tables.md

test_every_query_of_the_page_gives_rows() {
    local query
    if on_citus; then skip "the queries join tables that are distributed differently"; fi
    copy_orders
    ok run
    awk '/^```/ { file = $0 == "```sql" ? sprintf("query.%02d", ++n) : ""; next }
         file { print >file }' "$PAGE"
    for query in query.*; do
        q "$(<"$query")" >"rows.${query#*.}"
        [[ -s rows.${query#*.} ]] || fail "no rows from: $(<"$query")"
    done
    assert_eq "$(<rows.04)" "$(lines 'C001|Leeds' 'C002|Malmö' 'C003|Porto' 'C004|Leeds')"
    assert_eq "$(<rows.07)" "$(lines 'A. Okafor|Leeds|' 'Ada Okafor|Leeds|555-010'{1,2} \
        'Bruno Lindqvist|Malmö|555-0103' 'Chen Wei|Porto|')"
}

test_the_page_names_every_table_and_column_of_the_ledger() {
    local name
    copy_orders
    ok run
    for name in $(q "SELECT regexp_replace(tablename, '^(hub|sat|dim|fact)_.*_', '_') FROM pg_tables
                      WHERE schemaname = 'dvload'
                      UNION SELECT '\`' || column_name FROM information_schema.columns
                      WHERE table_schema = 'dvload' AND table_name IN
                            ('batches', 'files', 'rejects', 'changes', 'runs', 'attempts', 'steps')"); do
        assert_contains "$PAGE" "$name\`"
    done
}
