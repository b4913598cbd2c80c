# shellcheck shell=bash
# What holds for all formats alike.

# shellcheck source=tests/e2e/support/tables.sh
source "$ROOT/tests/e2e/support/tables.sh"
# shellcheck source=tests/e2e/support/erased.sh
source "$ROOT/tests/e2e/support/erased.sh"

# Writes one table as table.csv, .jsonl, .json, .xlsx and .parquet, each in its own spelling.
write_tables() {
    lines 'id,name,amount,born,seen,active,ship_city,tags' \
        '1,"Zoë, ""Z""",1234.50,1990-02-28,2024-03-01 08:30:00.250,yes,Köln,"[{""a"":1.50,""a b"":""\u001F""},null]"' \
        '4006381333931,007,-0.001,,2024-03-01 02:00:00+02,no,,[]' >table.csv
    lines '{"id":1,"name":"Zo\u00eb, \"Z\"","amount":1.2345e3,"born":"1990-02-28","seen":"2024-03-01T08:30:00.25Z","active":true,"ship":{"city":"Köln"},"tags":[{"a b": "\u001f", "a": 1.50}, null]}' \
        '{"tags":[],"id":4006381333931,"name":"007","amount":-0.001,"seen":"2024-03-01T00:00:00","active":false}' >table.jsonl
    echo "[$(paste -sd , table.jsonl | sed 's/"name":/\f&\v/')]" >table.json
    workbook table.xlsx "$(
        row ID Name Amount Born Seen Active 'Ship city' Tags
        row 1 'Zoë, "Z"' 1234.5 1:32932 2:45352.354169560182 '<c t="b"><v>1</v></c>' Köln '[{"a":1.50,"a b":"\u001F"},null]'
        row 4.006381333931E+12 "$(text_cell 007)" -1E-3 '' 2:45352 '<c t="b"><v>0</v></c>' '' '[]'
    )"
    parquet table.parquet "FROM (VALUES
        (1, 'Zoë, \"Z\"', 1234.5, DATE '1990-02-28', TIMESTAMPTZ '2024-03-01 08:30:00.25Z', true,
         {city: 'Köln'}, [{'a b': chr(31), a: 1.50}, NULL]),
        (4006381333931, '007', -0.001, NULL, TIMESTAMPTZ '2024-03-01 00:00:00Z', false, NULL, []))
        t(id, name, amount, born, seen, active, ship, tags)"
}

test_one_typed_table_makes_no_new_version_in_any_format() {
    need_duckdb
    write_tables
    gzip -k table.jsonl table.xlsx
    zstd -q table.csv
    zip -q table.zip table.parquet
    tar -cf table.tar table.json
    FROM='files = inbox/item_{date}.*' vault full 'select = changed' 'type.id = integer' \
        'type.amount = decimal' 'type.born = date' 'type.seen = timestamp' 'type.active = boolean'
    local day=0 ending
    for ending in csv jsonl json parquet xlsx csv.zst zip jsonl.gz xlsx.gz tar; do
        day=$((day + 1))
        deliver "item_$(date_of $day).$ending" <"table.$ending"
    done
    ok run
    assert_sql "SELECT count(*) FROM dvload.batches WHERE status = 'loaded'" 10
    assert_sql 'SELECT batch_id, name, amount, born, seen, active, ship_city, tags
                  FROM vault.sat_item WHERE batch_id > 0 ORDER BY amount' \
        '1|007|-0.001||2024-03-01 00:00:00+00|f||[]
1|Zoë, "Z"|1234.50|1990-02-28|2024-03-01 08:30:00.25+00|t|Köln|[{"a":1.50,"a b":"\u001F"},null]'

    # An erasure, too, gives the same row in each, also in what is delivered later.
    ok erase item 1
    deliver item_2026-03-20.xlsx <table.xlsx
    ok run
    assert_sql 'SELECT batch_id, name FROM vault.sat_item WHERE batch_id > 0 ORDER BY name' $'1|007\n1|'
    assert_gone 'Zo(ë|.u00eb)|Köln|1990-02-28'
    ok verify --deep
}

test_init_drafts_each_format_and_its_draft_loads() {
    need_duckdb
    write_tables
    deliver a_2026-03-01.parquet <table.parquet
    deliver b_2026-03-01.dat <table.xlsx
    deliver c_2026-03-01.txt <table.jsonl
    deliver d_2026-03-01.xlsx <table.csv
    iconv -f utf-8 -t utf-16 table.json | zstd | deliver e_2026-03-01.json.zst
    new_book
    add_sheet Cover "$(row 'Our prices')"
    # shellcheck disable=SC2016
    add_sheet 'Net; ${x}' "$(row 'Prices' && row && row sku price && row 1 2.5 && row 2 3 && row Total 5.5)"
    save_book prices.xlsx
    mkdir -p export
    tr , ';' <<<$'id,city\n1,Bern\n2,Oslo' >export/shops_20260228.csv
    printf '%%PDF-1.4\n' >manual.pdf
    zip -q inbox/f_2026-03-01.zip export/* prices.xlsx manual.pdf

    json 0 init inbox/*
    assert_json '[.sources[] | "\(.source) \(.rows) \(.columns)"] | join(", ")' \
        '"a 2 8, b 2 8, c 2 8, d 2 8, e 2 8, shops 2 2, net 2 2"'
    assert_said 'No source reads member \"manual.pdf\"'
    assert_said 'No source reads sheet \"Cover\"'
    # shellcheck disable=SC2016
    assert_eq "$(grep -E '^(format|member|sheet|type|total|delimiter)' dvload.ini)" 'type.amount = decimal
type.born = date
type.seen = timestamp
type.active = boolean
format = xlsx
format = jsonl
format = csv
member = shops_*.csv
member = prices.xlsx
sheet = "Net; $${x}"
total_rows = skip'
    ok run
    assert_sql 'SELECT count(*) FROM stage.a JOIN stage.b USING (id, name) JOIN stage.c USING (id, name)
                  JOIN stage.d USING (id, name) JOIN stage.e USING (id, name)' 2
    assert_sql 'SELECT city, price FROM stage.shops JOIN stage.net ON id = sku ORDER BY 1' $'Bern|2.5\nOslo|3'
}

test_erases_a_typed_key_from_a_workbook_and_a_parquet_file() {
    need_duckdb
    FROM='files = inbox/item_{date}.*' vault delta 'decimal_mark = ,' 'type.id = decimal'
    workbook inbox/item_2026-03-01.xlsx "$(
        row $'Stock\nby day' && row && row id v
        row 2 $'two\nlines' && row && row 1.234 Secret && row "$(text_cell 1.234)" Kept
    )"
    parquet inbox/item_2026-03-02.parquet "FROM (VALUES (2, e'and\\nmore'), (1.234, 'Secret too')) t(id, v)"
    ok run
    ok erase item 1.234
    assert_sql "SELECT count(*) FROM vault.sat_item WHERE v LIKE 'Secret%'" 0
    ok replay --from start
    assert_sql "SELECT json_agg(v ORDER BY v COLLATE \"C\") FROM vault.sat_item WHERE v IS NOT NULL" \
        '["Kept", "and\nmore", "two\nlines"]'
    ok verify --deep
}
