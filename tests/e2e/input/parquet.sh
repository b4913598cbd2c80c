# shellcheck shell=bash
# Parquet files, which DuckDB reads.

# shellcheck source=tests/e2e/support/tables.sh
source "$ROOT/tests/e2e/support/tables.sh"

FROM='files = inbox/item_{date}*.parquet'
FILE=inbox/item_2026-03-01.parquet

test_gives_each_type_its_text() {
    need_duckdb
    vault full
    parquet 'inbox/item_2026-03-01 [a]?.parquet' "SELECT 1 AS id,
        123456789012345678901234567.891::DECIMAL(38, 3) AS amount, 0.1::FLOAT AS f,
        0.1::DOUBLE + 0.2 AS d, 18446744073709551615::UBIGINT AS big, true AS b,
        DATE '2024-03-01' AS day, TIMESTAMP_NS '2024-03-01 08:30:00.123456789' AS ns,
        TIMESTAMP_MS '1969-12-31 23:59:59.5' AS ms, TIMESTAMPTZ '2024-03-01 00:30:00+02' AS zoned,
        INTERVAL '14 months 2 days 90.5 seconds' AS span, 'a\\x00'::BLOB AS bytes,
        {'Post''code': 7, geo: {lat: 1.50}} AS ship, NULL::STRUCT(x INT) AS lost,
        [{'it''s \"q\"': 12345678901234567.89, t: TIMESTAMP '2024-03-01 08:00', s: e'é\\n'}, NULL] AS list,
        MAP {2: [0.5::DOUBLE, 'nan'], 1: []} AS map, []::INT[] AS none, NULL::INT[] AS absent,
        e' x,\"\\n' AS \"a'); --\""
    echo '.print noise' >.duckdbrc
    HOME=$PWD TZ=Asia/Tokyo ok run
    assert_sql "SELECT key || ' ' || coalesce(replace(value, e'\\n', '/'), '~')
                  FROM stage.item s, json_each_text(to_json(s))
                 WHERE key IN (SELECT unnest(header) FROM dvload.batches)" \
        'id 1
amount 123456789012345678901234567.891
f 0.1
d 0.30000000000000004
big 18446744073709551615
b true
day 2024-03-01
ns 2024-03-01T08:30:00.123456789
ms 1969-12-31T23:59:59.5
zoned 2024-02-29T22:30:00Z
span P1Y2M2DT0H1M30.5S
bytes \x6100
ship_post_code 7
ship_geo_lat 1.50
lost_x ~
list [{"it'\''s \"q\"":12345678901234567.89,"s":"é\n","t":"2024-03-01T08:00:00"},null]
map {"1":[],"2":[0.5,"nan"]}
none []
absent ~
a  x,"/'
}

# old_parquet DAY WRITER JULIAN-DAY
old_parquet() {
    python3 "$ROOT/tests/e2e/support/old_parquet.py" "${@:2}" | deliver "item_$(date_of "$1").parquet"
}

test_old_kinds_of_timestamp_keep_their_zone() {
    need_duckdb
    vault delta 'timezone = Asia/Tokyo' type.{wall,old,int96}' = timestamp'
    old_parquet 1 parquet-mr 2460371
    old_parquet 2 impala 2460371
    old_parquet 3 parquet-mr -80000000
    held 'an INT96 timestamp is out of range'
    assert_sql 'SELECT wall, old, int96 FROM vault.sat_item WHERE batch_id > 0 ORDER BY batch_id' \
        '2024-03-01 03:00:00+00|2024-03-01 12:00:00+00|2024-03-01 12:00:00+00
2024-03-01 03:00:00+00|2024-03-01 12:00:00+00|2024-03-01 03:00:00+00'
}

test_keeps_every_row_in_its_order() {
    need_duckdb
    vault full 'decimal_mark = ,' 'type.v = decimal' 'footer_lines = 1'
    parquet $FILE "SELECT if(i = 2, 'Total', i || e'\\n') AS id, (i / 1000)::DECIMAL(9, 3) AS v
                     FROM range(1, 9001) t(i) ORDER BY i" 'ROW_GROUP_SIZE 2048'
    ok run
    assert_sql 'SELECT max(v) FROM vault.sat_item' 9.000
    assert_sql 'SELECT count(*), count(*) FILTER (WHERE v::numeric * 1000 = line_number) FROM stage.item' '9000|9000'
}

test_loads_nothing_until_duckdb_is_there_and_finishes() {
    need_duckdb
    vault full
    parquet $FILE "SELECT i AS id, 'A' AS v FROM range(3000) t(i)"
    mkdir bin
    PATH=$PWD/bin "$DVLOAD" run >out 2>err && fail "it loaded without duckdb"
    assert_said 'duckdb is not installed'
    assert_said 'duckdb-cli'

    cat >bin/duckdb <<END
#!/bin/bash
[[ \$* == *COPY* ]] || exec $(command -v duckdb) "\$@"
seq -f %.0f,A 2000
kill -KILL \$\$
END
    chmod +x bin/duckdb
    PATH=$PWD/bin:$PATH expect_exit 1 run
    assert_said 'duckdb was ended by signal 9'
    assert_sql 'SELECT count(*) FROM vault.hub_item WHERE batch_id > 0' 0
    ok run
    assert_sql 'SELECT count(*) FROM vault.hub_item WHERE batch_id > 0' 3000

    head -c -1 $FILE >inbox/item_2026-03-02.parquet
    held 'file "item_2026-03-02.parquet" cannot be read as Parquet' 'DuckDB says'
}
