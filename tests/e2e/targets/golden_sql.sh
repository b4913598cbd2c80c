# shellcheck shell=bash
# The statements that load the examples in conf/, against their copies in tests/golden. After a
# deliberate change to the SQL, rewrite the copies and read their diff:
#
#   UPDATE_GOLDEN=1 tests/run tests/e2e/targets/golden_sql.sh

# Drops the plans, and replaces random names, batch ids and the times that come from the clock.
normalise() {
    sed -E -e '/^-- (check|diff|apply)( |$)/!{/^(--|warning:|hint:)/d}' \
        -e 's/_([0-9a-f]{8}){1,2}"/"/g' \
        -e "s/[0-9]+::bigint(,| |\)|;|$)/<batch>::bigint\1/g" \
        -e "s/batch_id = [0-9]+/batch_id = <batch>/g; s/'\{[0-9,]+\}'::bigint/'{<batches>}'::bigint/g" \
        -e "s/'[0-9-]{10}[T ][0-9:]{8}\.[0-9]*[1-9][0-9]*(Z|\+00(:00)?)'/'<now>'/g" \
        -e "/'2026-03-0|'1900|'9999/!s/'[0-9-]{10}[T ][0-9:.]{8,}(Z|\+00(:00)?)'/'<now>'/g" \
        -e 's/ +$//' | cat -s
}

# explain_day EXAMPLE DATE SOURCE...: loads that day's extracts, and prints the statements of each.
explain_day() {
    local source file
    for source in "${@:3}"; do
        file=$ROOT/conf/$1/inbox/${source}_$2.csv
        if [[ -f $file ]]; then cp "$file" inbox/; fi
        ok stage "$source"
        ok explain "$source"
        echo "-- ======== source $source"
        normalise <out
        ok run "$source"
    done
}

# assert_golden EXAMPLE DAY DATE SOURCE...
assert_golden() {
    local golden=$ROOT/tests/golden/$1_$2.sql
    if on_citus; then skip "the copies are of one server"; fi
    mkdir -p inbox
    find "$ROOT/conf/$1" -maxdepth 1 -type f -exec cp {} . \;
    explain_day "$1" "${@:3}" >statements
    if [[ -n ${UPDATE_GOLDEN:-} ]]; then cp statements "$golden"; fi
    diff -u "$golden" statements >difference ||
        fail "the statements differ from ${golden#"$ROOT/"}"$'\n'"$(head -n 80 difference)"
}

test_the_statements_of_the_demo() {
    assert_golden demo first_day 2026-03-02 customer
    assert_golden demo later_day 2026-03-03 customer
}

test_the_statements_of_the_star_schema() {
    assert_golden star first_day 2026-03-02 customer product sales
    assert_golden star later_day 2026-03-04 customer product sales
}

test_the_statements_of_the_order_system() {
    local sources=(customer phone duplicate product orders order_line payment sale)
    assert_golden orders first_day 2026-03-02 "${sources[@]}" category
    assert_golden orders later_day 2026-03-03 "${sources[@]}"
}
