# shellcheck shell=bash
# import with order_by, roles and inferred members, beside loaded batches.

test_change_feeds_and_facts_go_on_from_an_import() {
    config <<'EOF'
[source staff]
files = inbox/staff_{date}.csv
extract = delta
type.at = date
type.seq = integer
order_by = at, seq
[source item]
files = inbox/item_{date}.csv
extract = full
[source sale]
files = inbox/sale_{date}.csv
extract = delta
type.sold = timestamp
[hub person]
from.staff = id
key_case = fold
[link team]
source = staff
hubs = person
role.boss = person: boss_id
driving_key = person
[satellite boss]
parent = team
columns = none
[dimension person]
source = staff
key = id
key_case = fold
type2 = city
type1 = name
[dimension item]
source = item
key = sku
[fact sale]
source = sale
key = no
columns = amount
lookup.item = sku
lookup.seller = person: seller_id at sold
EOF
    deliver item_2026-03-01.csv <<<$'sku,label\nA,a\nB,b'
    deliver staff_2026-03-01.csv <<<$'id,boss_id,at,seq,city,name\nz,,2026-01-01,1,Bern,Zoe'
    ok run
    expect_exit 2 import dim_person --query 'SELECT 1'
    assert_said 'history already'
    # shellcheck disable=SC2046
    ok $(grep -o 'rollback --from [^"]*' err)
    local day="date '2026-03-01' + n"
    ok import dim_person --query "SELECT CASE n WHEN 1 THEN 'p' ELSE 'P' END AS id, 'City' || n AS city, 'Name' || n AS name, $day AS at, n AS seq,
        $day AS valid_from, CASE n WHEN 1 THEN $day + 1 ELSE '9999-12-31' END AS valid_to FROM generate_series(1, 2) n"
    assert_said 'last values in 1 row'
    ok import sat_boss --query "SELECT 'p' AS id, boss_id, $day AS at, n AS seq, $day AS load_dts, is_deleted
        FROM (VALUES ('x', 1, false), ('x', 2, true), ('y', 2, false)) v(boss_id, n, is_deleted)"
    ok import fact_sale --query "SELECT no, '1.50' AS amount, sku, 'p' AS seller_id, $day AS sold, date '2026-03-03' AS extract_dts
        FROM (VALUES (1, 'A', 1), (2, ' C', 2), (3, NULL, 2)) v(no, sku, n)"
    ok replay --from start
    deliver staff_2026-03-04.csv <<<$'id,boss_id,at,seq,city,name\np,x,2026-03-02,1,City1,Name1\nq,y,2026-03-04,1,Rome,Q'
    deliver item_2026-03-04.csv <<<$'sku,label\nA,a\nB,b\nC,c\nD,d'
    ok run
    assert_sql 'SELECT sum(rows_rejected) FROM dvload.batches' 0
    assert_sql 'SELECT id, boss_id FROM vault.sat_boss_current ORDER BY 1' $'p|y\nq|y'
    local sales='SELECT no, amount, item_sk, label, city, name FROM mart.fact_sale JOIN mart.dim_item USING (item_sk)
                   JOIN mart.dim_person ON person_sk = seller_sk ORDER BY 1'
    local expected=$'1|1.50|1|a|City1|Name2\n2|1.50|3|c|City2|Name2\n3|1.50|0||City2|Name2'
    assert_sql "$sales" "$expected"
    ok verify --deep
    sed -i '/^type.sold/a type.amount = decimal' dvload.ini
    ok replay --from start
    assert_sql "$sales" "$expected"
    assert_sql 'SELECT sum(amount) FROM mart.fact_sale' 4.50
}
