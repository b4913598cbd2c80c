# shellcheck shell=bash
# What goes wrong on the way in, and the hints that lead out again.

# follow PATTERN: gives the command that the last message quotes.
follow() {
    local words
    read -ra words <<<"$(grep -o "$1[^\"]*" err)"
    ok "${words[@]}"
}

# shop [LINE...]: a dimension and a fact. The lines go into the dimension's source.
shop() {
    config <<EOF
[source item]
files = inbox/item_{date}.csv
$(printf '%s\n' "${@:-extract = full}")
[source sale]
files = inbox/sale_{date}.csv
extract = delta
[dimension item]
source = item
key = sku
type2 = price
[fact sale]
source = sale
key = no
lookup.item = sku
EOF
}

# versions ROWS: a query for (sku, price, first day, last day) in March.
versions() {
    echo "SELECT sku, price, date '2026-02-28' + f AS valid_from, date '2026-02-28' + t::integer AS valid_to
            FROM (VALUES $1) v(sku, price, f, t)"
}

test_an_old_event_does_not_bring_an_imported_member_back() {
    shop 'extract = delta' 'type.at = date' 'type.seq = integer' 'order_by = at, seq' 'delete_when = op = D' 'max_rejects = 2'
    ok import dim_item --query "SELECT *, valid_from AS at, 1 AS seq
        FROM ($(versions "('A', 1, 1, 5), ('B', 1, 1, 5), ('B', 1, 7, NULL), ('C', 1, 1, 5)")) v"
    # A's and B's events were before their deletes. C's delete comes again, and then C returns.
    deliver item_2026-03-09.csv <<<$'sku,price,at,seq,op\nA,2,2026-03-03,1,U\nB,1,2026-03-06,1,U\nC,,2026-03-05,4,D\nC,3,2026-03-08,1,I'
    ok run
    local current='SELECT sku, price FROM mart.dim_item WHERE is_current AND item_sk > 0 ORDER BY 1'
    assert_sql "$current" $'B|1\nC|3'
    assert_sql 'SELECT sum(rows_rejected) FROM dvload.batches' 2
    ok verify --deep
}

test_the_hints_lead_from_a_wrong_order_and_a_wrong_model_to_the_history() {
    shop
    local sales="SELECT 1 AS no, 'A' AS sku, date '2026-03-02' AS extract_dts"
    local items
    items=$(versions "('A', 1, 1, 3), ('A', 2, 3, NULL)")
    ok import fact_sale --query "$sales"
    deliver item_2026-03-09.csv <<<$'sku,price\nA,2'
    deliver sale_2026-03-09.csv <<<$'no,sku\n2,A'
    ok run
    expect_exit 2 import dim_item --query "$items"
    assert_said 'import --undo fact_sale'
    expect_exit 2 import --undo fact_sale
    follow 'rollback --from'
    ok import --undo fact_sale
    ok import dim_item --query "$items"

    sed -i 's/^type2/type1/' dvload.ini
    expect_exit 2 run
    assert_said 'no replay can change that in imported history'
    shop
    follow 'import --undo'
    sed -i 's/^type2/type1/' dvload.ini
    ok import dim_item --query "$items"
    ok import fact_sale --query "$sales"
    ok replay --from start
    assert_said 'The imported history came from the baseline'
    assert_sql 'SELECT no, price, valid_from::date FROM mart.fact_sale JOIN mart.dim_item USING (item_sk) ORDER BY 1' \
        $'1|2|2026-03-01\n2|2|2026-03-01'

    printf '[dimension article]\nsource = item\nkey = sku\n' >>dvload.ini
    expect_exit 2 import dim_article --query "SELECT 'A' AS sku, 1 AS prize, now() AS valid_from, NULL AS valid_to"
    assert_said 'It needs sku, valid_from, valid_to, price.'
    ok run
    expect_exit 1 verify --deep
    assert_said 'dim_article lacks 1 of the loaded batches'
    sed -i 's/^\[fact sale\]/[fact purchase]\nrenamed_from = sale/' dvload.ini
    expect_exit 2 import --undo fact_purchase --dry-run
    assert_said 'was loaded on top of it'
}

test_inclusive_dates_and_a_cut_first_file_are_noticed() {
    shop
    echo 'no_match = reject' >>dvload.ini
    local inclusive
    inclusive=$(versions "('A', 1, 1, 2), ('A', 2, 3, NULL), ('B', 1, 1, 4), ('B', 2, 5, date '9999-12-31' - '2026-02-28')")
    expect_exit 2 import dim_item --query "$inclusive"
    assert_said 'versions that end a day before the next one (2)'
    ok import dim_item --dry-run --query "SELECT sku, price, valid_from, valid_to + interval '1 day' AS valid_to FROM ($inclusive) v"
    # Beside an ordinary change, such gaps are deletes.
    ok import dim_item --query "$(versions "('A', 1, 1, 2), ('A', 2, 3, NULL), ('B', 1, 1, 4), ('B', 2, 5, 6), ('B', 30, 6, NULL)")"
    expect_exit 2 import fact_sale --query "SELECT 1 AS no, 'X' AS sku, date '2026-03-02' AS extract_dts"
    assert_said ', sku = X]'
    printf 'sku,price\nA,2\nB,3' | deliver item_2026-03-09.csv
    expect_exit 3 run
    assert_said 'ends in the middle of a line'
    assert_sql "SELECT price FROM mart.dim_item WHERE is_current AND sku = 'B'" 30
}

test_a_misnamed_delete_flag_is_not_stored_as_a_value() {
    config <<<$'[source item]\nfiles = inbox/item_{date}.csv\nextract = full
[hub item]\nfrom.item = sku\n[satellite item]\nparent = item'
    local row="SELECT 'A' AS sku, date '2026-03-01' AS load_dts, false AS deleted"
    expect_exit 2 import sat_item --query "$row"
    assert_said 'the query has "deleted" and no "is_deleted"'
    ok import sat_item --query "$row, false AS is_deleted"
    assert_sql 'SELECT sku FROM vault.sat_item_current WHERE deleted IS NOT NULL' A
}
