# shellcheck shell=bash
# init drafts a config, and run loads the samples by it with no editing.

# shellcheck source=tests/e2e/support/cli.sh
source "$ROOT/tests/e2e/support/cli.sh"

afresh() {
    rm -rf inbox archive dvload.ini
    empty_warehouse
}

# sample DAY LINE...: the lines may have printf's escapes.
sample() {
    printf '%b\n' "${@:2}" | deliver "c_2026-03-0$1.csv"
}

# The newest batch as "column|column / value|value / ...".
staged() {
    q "SELECT array_to_string(b.header, '|') || string_agg(' / ' || (
                  SELECT string_agg(coalesce(to_jsonb(s) ->> name, ''), '|' ORDER BY n)
                    FROM unnest(b.header) WITH ORDINALITY h (name, n)), '' ORDER BY s.line_number)
         FROM stage.c s JOIN dvload.batches b USING (batch_id)
        GROUP BY b.batch_id, b.header ORDER BY b.batch_id DESC LIMIT 1"
}

# loads EXPECTED LINE...
loads() {
    afresh
    sample 1 "${@:2}"
    json 0 init inbox/*
    local promised
    promised=$(jq -r '.sources[0] | "\(.rows) \(.held)"' out)
    ok run
    assert_eq "$(staged)" "$1" "$(cat inbox/* dvload.ini)"
    assert_eq "$promised" "$(q "SELECT count(*) FROM stage.c") false"
}

# is_held NOTE LINE...
is_held() {
    afresh
    sample 1 "${@:2}"
    ok init inbox/*
    assert_said "$1"
    assert_said 'Settle what would be held'
    assert_lacks dvload.ini max_rejects
    expect_exit 3 run
    assert_said 'held: batch 1'
}

# is_refused MESSAGE LINE...
is_refused() {
    afresh
    sample 1 "${@:2}"
    expect_exit 2 init inbox/*
    assert_said "$1"
    [[ ! -e dvload.ini ]] || fail "init left a draft"
}

test_says_what_it_drafted() {
    sample 1 id,v a,500.00 b,800.00
    sample 2 id,v a,500.00 b,800.00,x c,1
    json 0 init inbox/*
    assert_json '.sources[0] | [.source, .key, .columns, .rows, .rejects, .held]' '["c",["id"],2,4,1,true]'
    assert_contains dvload.ini 'type.v = decimal'
    assert_contains dvload.ini $'\nselect = changed\n'
    json 2 init inbox/*
    assert_said 'already exists'
    ok init -c other.ini inbox/*
    assert_contains out 'line 3 of "inbox/c_2026-03-02.csv" has 3 fields'
    assert_contains out 'dvload run -c other.ini'
}

test_finds_the_delimiter() {
    local sign
    for sign in ';' '\t' '|' '||' '~|~' '~' '^' '\x01' ' '; do
        loads 'id|tool|grams / 1|awl|8 / 2|saw|9' \
            "id${sign}tool${sign}grams" "1${sign}awl${sign}8" "2${sign}saw${sign}9"
    done
    loads 'column_1|column_2|column_3 / 1,5|2,5|3,5 / 4,5|5,5|6,5' '1,5;2,5;3,5' '4,5;5,5;6,5'
    loads 'column_1|column_2|column_3 / 1|a;b|7 / 2|c;d|8' '1,a;b,7' '2,c;d,8'
    loads 'part|use / A1|saw / B2|wood; dry; soft / C3|oak; wet; hard / D4|ash; dry; hard' \
        part,use A1,saw 'B2,wood; dry; soft' 'C3,oak; wet; hard' 'D4,ash; dry; hard'
    loads 'id|tool / 1|awl' '# '{a..j}' is what this line of the preamble is about' 'id;tool' '1;awl'
    loads 'id|tool|grams / 1||8 / 2||9' 'id|tool|grams' '1||8' '2||9'
    loads 'full_name / Ada Okafor / Chen Wei' 'Full name' 'Ada Okafor' 'Chen Wei'
}

test_passes_over_titles() {
    local rows=('awl,8,x' 'saw,9,y') table='tool|grams|bin / awl|8|x / saw|9|y'
    loads "$table" 'Stock' tool,grams,bin "${rows[@]}"
    assert_contains dvload.ini 'The header is line 2'
    loads "$table" 'Stock,,' ',,' 'As of 2026,,' tool,grams,bin "${rows[@]}"
    loads "$table" 'Counted on,2026-03-01' '' tool,grams,bin "${rows[@]}"
    loads 'tool|grams / awl|8 / saw|9' 'Rows:,2' tool,grams awl,8 saw,9
    loads "$table" 'Stock, north, south, east, west' tool,grams,bin "${rows[@]}"
    loads "$table" ',"Stock' 'list",' tool,grams,bin "${rows[@]}"
    # The key alone would lead a load to the title.
    loads "$table" 'Tool,,' tool,grams,bin "${rows[@]}"
    loads 'column_1|grams|bin / awl|8|x / saw|9|x' ',,Stock' ,grams,bin awl,8,x saw,9,x
    loads 'column_1|column_2|column_3 / awl|8|x / saw|9|y' 'Stock' "${rows[@]}"
}

test_passes_over_titles_that_are_as_wide_as_the_table() {
    local rows=('A1,8,2026-01-05' 'B2,9,2026-01-06' 'C3,7,2026-01-07') header='Item No,Grams,Since'
    local title table='item_no|grams|since / A1|8|2026-01-05 / B2|9|2026-01-06 / C3|7|2026-01-07'
    for title in 'Prices,As of,2026-03-01\n,,' 'Acme,Price list,Page 1\n' 'Items,3,Final' \
        'Report:,Prices,Ann\nRegion:,North,final\n'; do
        loads "$table" "$title" "$header" "${rows[@]}"
    done
    loads 'item|price / A1|8 / B2|9 / C3|7' 'Price list,March 2026' '' Item,Price A1,8 B2,9 C3,7
    # A gap below the header does not make the first row one.
    loads 'tool|kept / awl|withheld / saw|3 / file|5' tool,kept '' awl,withheld saw,3 file,5
}

test_takes_no_row_for_the_header() {
    local two='column_1|column_2'
    loads "$two / awl|2015 / saw|300" awl,2015 saw,300
    loads "$two / awl|NaN / awl|3 / awl|4" awl,NaN awl,3 awl,4
    loads "$two / awl|top / saw|top / file|low" awl,top saw,top file,low
    loads "$two / Aruba|AW / Chad|TD / Peru|PE / Fiji|FJ" Aruba,AW Chad,TD Peru,PE Fiji,FJ
    loads "$two / awl|3-Mar-26 / saw|4-Apr-26" awl,3-Mar-26 saw,4-Apr-26
    loads "$two / awl|£3.50 / saw|£4" awl,£3.50 saw,£4
    loads 'tool|2024|2025 / awl|3|4' tool,2024,2025 awl,3,4
    loads 'tool|kept|sold / awl|withheld|withheld / saw|3|4 / file|5|6' \
        tool,kept,sold awl,withheld,withheld saw,3,4 file,5,6
    loads 'tool|bin / awl|top / saw|low' tool,bin awl,top saw,low
    assert_contains dvload.ini 'its words mark "tool,bin" as the header'
    is_held '3 rows would be rejected' tool,bin awl,top saw,low,old file,mid,new vice,end,bent
}

test_asks_whether_a_line_of_plain_words_is_the_header() {
    sample 1 Stock Tool,Bin awl,top saw,low
    ok init inbox/*
    assert_said 'Is "Tool,Bin" the header?'
    expect_exit 2 run
    assert_said '"header" cannot be "?"'
    cp dvload.ini draft
    sed 's/^header = ?/header = yes/' draft >dvload.ini
    ok run
    assert_eq "$(staged)" 'tool|bin / awl|top / saw|low'

    afresh
    sample 1 Stock Tool,Bin awl,top saw,low
    sed -E 's/^header = \?/header = no/; s/^# (columns|skip_lines) =/\1 =/' draft |
        sed 's/^from.c = tool/from.c = column_1/' >dvload.ini
    ok run
    assert_eq "$(staged)" 'column_1|column_2 / Tool|Bin / awl|top / saw|low'
}

# asks LINE...
asks() {
    afresh
    sample 1 "$@"
    ok init inbox/*
    assert_said "Is \"$1\" the header?"
    expect_exit 2 run
    assert_said '"header" cannot be "?"'
}

test_asks_about_a_line_that_resembles_the_values_below_it() {
    asks 'bin.code,Code' 'bin.code2,Code2' 'T1_A,Weight' 'T2_A,Length' 'T3_B,Width'
    asks 'Shelf code,Text' 'Shelf width,Number' 'Last count,Day'
    asks 'red_awl,top' 'red_saw,low' 'blue_file,mid'
    asks awl,top awl,top
    asks 'base unit,base unit,means: a metre' 'gauge,gauge,means: a width'
    loads 'id|name / id1|name1 / id2|name2' id,name id1,name1 id2,name2
    loads 'code|name|shelf / aw|Awl|Shelf one / sw|Saw|Drawer' Code,Name,Shelf 'aw,Awl,Shelf one' sw,Saw,Drawer
    loads 'tool|type_of_bin / awl|top / saw|low' 'Tool,Type of bin' awl,top saw,low
}

test_joins_a_header_of_several_lines() {
    loads 'tool|north_kept|sold / awl|8|9 / saw|3|4' tool,north,. .,kept,sold awl,8,9 saw,3,4
    loads 'tool|mass_g|length_mm / awl|8|90 / saw|9|400' tool,mass,length ,g,mm awl,8,90 saw,9,400
    loads 'tool|north_kept|south_sold / awl|8|9 / saw|3|4' ,north,south tool,kept,sold awl,8,9 saw,3,4
    loads 'id|größe|größe_2 / 1|s|m' 'id;Gr\xf6\xdfe;Gr\xf6\xdfe' '1;s;m'
}

test_tells_colliding_headers_apart_in_any_order() {
    sample 1 'id,Change %,Change' 1,5,50
    sample 2 'id,Change,Change %' 1,60,6
    ok init inbox/*
    ok run
    assert_sql "SELECT string_agg(change || '/' || change_2, ' ' ORDER BY batch_id) FROM stage.c" '5/50 6/60'
}

test_drops_footers_and_comments() {
    local rows=('tool,grams,bin' 'awl,8,x' 'saw,9,y') table='tool|grams|bin / awl|8|x / saw|9|y' footer
    for footer in 'Printed at 18:05,,' 'Printed at 18:05,' 'End of report' '(2 rows affected)' 'TRL,2' \
        'Total,17,' ',Total for the shelf,17' 'All weights are as the maker gives them; see #4' 'Notes:,,\n,,\n1. Estimated,,' \
        'Source: stores\nChecked by Ada, Chen' '"Note: weighed\nby hand"\n------\nEnd of list'; do
        loads "$table" "${rows[@]}" "$footer"
    done
    loads "$table" '# made by hand' tool,grams,bin awl,8,x '# second shelf' saw,9,y
    loads 'tool|grams / awl|8' '# tool,grams' awl,8
    loads 'tag|grams / #a|8 / #b|9' tag,grams '#a,8' '#b,9'
    loads "$table / file||" "${rows[@]}" file,,
    loads 'tool|grams / Total|8 / saw|9' tool,grams Total,8 saw,9
}

test_drafts_no_comment_key_that_could_drop_a_row() {
    sample 1 '# exported' tag,n,v "$(seq -f 't%.0f,1,x' 500)" '#hash,2,y' "$(seq -f 'u%.0f,1,x' 500)"
    ok init inbox/*
    assert_said 'Line 503'
    ok run
    assert_sql 'SELECT count(*) FROM stage.c' 1001

    loads 'tag|n / a|1' '# exported' '# by Ada' tag,n a,1
    sample 2 '# exported' tag,n a,1 '#b,2'
    ok run
    assert_sql "SELECT n FROM stage.c WHERE tag = '#b'" 2
    loads 'column_1|column_2 / a|1 / b|2' '# exported' a,1 b,2
    assert_contains dvload.ini 'skip_lines = 1'
    loads 'tag|n / a|1' "$(seq -f '# note %.0f' 60)" tag,n a,1
    is_held 'would drop it' tag,n a,1 '# second shelf' '# of items,2' b,3
}

test_tells_the_last_row_from_a_footer() {
    local rows=('id,name,qty' '1,awl,8' '2,saw,9') table='id|name|qty / 1|awl|8 / 2|saw|9' line
    for line in TRAILER,2,2026-03-01 Summe,,17 'Record count,2,'; do
        loads "$table" "${rows[@]}" "$line"
    done
    for line in '(blank),,9' '(not set),,2' '(blank),,' Source,,9; do
        loads "$table / ${line//,/|}" "${rows[@]}" "$line"
        assert_contains dvload.ini 'is loaded as a row'
    done
    loads 'id|n / 1|8 / 2|7 / (blank)|2' id,n 1,8 2,7 '(blank),2'
    loads 'kind|n / car|8 / van|7 / trailer|2' kind,n car,8 van,7 trailer,2
    for line in 'Record count: 2' TRAILER,2; do
        loads 'id|n / B1|8 / B2|7' id,n B1,8 B2,7 "$line"
    done
    loads 'column_1|column_2|column_3|column_4 / D|1|awl|8 / D|2|saw|9 / D|3|file|4' \
        'H|2026-03-01|CUST' 'D|1|awl|8' 'D|2|saw|9' 'D|3|file|4' 'T|3'
}

test_a_count_above_the_last_line_is_checked() {
    loads 'id|v / 1|a / 2|b' id,v 1,a 2,b '' '(2 rows affected)' '' 'Completion time: 2026-03-01'
    sample 2 id,v 1,a 2,b 3,c '' 'Completion time: 2026-03-02'
    expect_exit 3 run
    assert_said 'does not end with its trailer'
    sample 2 id,v 1,a 2,b 3,c '' '(4 rows affected)' 'Completion time: 2026-03-02'
    expect_exit 3 run
    assert_said 'gives another count'
}

test_a_drafted_trailer_lets_deletes_through_and_holds_a_file_without_it() {
    sample 1 id,v 1,a 2,b 3,c 'TRAILER 3 of day 60'
    sample 2 id,v 2,b 3,c 'TRAILER 2 of day 61'
    ok init inbox/*
    assert_contains dvload.ini 'trailer = "TRAILER {count}*"'
    ok run
    assert_sql "SELECT string_agg(id, ' ' ORDER BY id) FROM vault.sat_c_current" '2 3'
    sample 3 id,v 2,b 3,c 4,d
    expect_exit 3 run
    assert_said 'does not end with its trailer'
}

test_drafts_a_key_for_a_habit_and_none_for_damage() {
    loads 'id|v|column_3 / 1|a|x / 2|b|y' Stock,, id,v, 1,a,x 2,b,y
    loads 'id|v|w / 1|a| / 2|b| / 3|c|' id,v,w 1,a 2,b 3,c
    loads 'id|v / 1|a "b" c / 2|d' id,v '1,"a \\"b\\" c"' '2,"d"'
    loads 'id|v / 1|"Big" saw / 2|d' 'id\tv' '1\t"Big" saw' '2\td'
    is_held 'has 2 fields' tool,grams,bin awl,8,x saw,9,y fi,1
    is_held 'has 1 field' tool,grams,bin awl,8,x saw,9,y fil
    is_held 'never closed' id,v '"1","a"' '"2","b'
    is_held 'after a closing quote' id,v '1,"a"' '2,"b"' '3,"c"d'
    is_held '2 rows would be rejected' id,v 1,8,6 2,4,6
    is_held 'has a NUL byte' id,v '1,a\x00b' 2,c
    is_held 'has no rows' id,v
}

test_drafts_no_encoding_that_would_garble() {
    loads 'id|city / 1|Köln' id,city '1,K\xf6ln'
    is_held 'not valid UTF-8' id,city 1,Köln '2,K\xf6ln'
    is_held 'neither UTF-8 nor windows-1252' id,city '1,\xcc\xee\xf1\xea\xe2\xe0'
    sed -i '/^extract/a encoding = windows-1251' dvload.ini
    ok run
    assert_eq "$(staged)" 'id|city / 1|Москва'
}

test_finds_fixed_widths_and_refuses_what_is_no_table() {
    loads 'id|tool|grams / 1|awl, large|8 / 22|hack saw|1400' \
        'id  tool        grams' '1   awl, large      8' '22  hack saw     1400'
    assert_contains dvload.ini 'widths = 4, 12, 5'
    loads 'column_1|column_2|column_3|column_4 / 1|awl|8|X / 22|saw|1400| / 3|file|90| / 4|axe|91|' \
        '1   awl      8  X' '22  saw   1400' '3   file    90' '4   axe     91'
    is_refused '"widths"' '0001AWL00000008X  ' '0002HACKSAW1400Y  '
    loads 'id|v / 1|a / 2|b' '{"id": 1, "v": "a"}' '{"id": 2, "v": "b"}'
    loads 'id|v / 1|a' '[' '  {"id": 1, "v": "a"}' ']'
    is_refused 'object' '{"rows": [{"id": 1, "v": "a"}]}'
    is_refused 'is XML' '<tools>' '<tool id="1"/>' '</tools>'
    is_refused 'is HTML' '<!DOCTYPE html>' '<p>Please, log in</p>'
    is_refused 'running text' 'The export could not be made because the server was busy.'
    is_refused 'zip file' 'PK\x03\x04\x14\x00\x00\xff'
    is_refused 'NUL bytes' '\x89PNG\x00\x00\x01'
}

test_drafts_no_widths_that_merge_columns() {
    local rows=('1    0.23   Ideal   E  326' '2    0.21 Premium   E 4326' '3    0.31    Good   J  335')
    is_refused 'does not line up' 'id     carat     cut   c cost' "${rows[@]}"
    assert_said '"skip_lines"'
    printf '%s\n' '[source c]' 'files = inbox/c_{date}.csv' 'extract = full' 'widths = 2, 7, 8, 4, 5' \
        'columns = id, carat, cut, c, cost' 'skip_lines = 1' >dvload.ini
    ok run
    assert_eq "$(staged)" 'id|carat|cut|c|cost / 1|0.23|Ideal|E|326 / 2|0.21|Premium|E|4326 / 3|0.31|Good|J|335'

    # One label of several words may stand above values that all have a blank in the same place.
    loads 'id|time_of_last_sale / 1|2026-03-01 10:00 / 2|2026-03-02 11:30' \
        'id  time of last sale' '1   2026-03-01 10:00' '2   2026-03-02 11:30'
}

test_a_draft_without_a_key_loads_values_that_differ_only_in_case() {
    local twins=('item,a,b,c' 'Awl,1,1,' 'AWL,1,1,x' 'Awl,1,1,y' 'saw,1,1,y')
    loads 'item|a|b|c / Awl|1|1| / AWL|1|1|x / Awl|1|1|y / saw|1|1|y' "${twins[@]}"
    assert_sql 'SELECT count(DISTINCT hk_c) FROM vault.sat_c_current' 3

    afresh
    sample 1 "${twins[@]}"
    ok init inbox/*
    assert_said 'write "key_case = fold"'
    sed -i 's/^key_case = exact/key_case = fold/' dvload.ini
    ok run
    assert_sql 'SELECT count(DISTINCT hk_c) FROM vault.sat_c_current' 2

    loads 'item|a|b|c / Awl|1|1| / Awl|1|1|y' 'item,a,b,c' 'Awl,1,1,' 'Awl,1,1,y'
    assert_lacks dvload.ini key_case
}

test_asks_whether_the_day_or_the_month_comes_first() {
    printf 'id,v\n1,a\n' | deliver c_03-04-2026_0915.csv
    ok init inbox/*
    assert_said 'Does the day or the month come first'
    expect_exit 2 run
    assert_said 'needs "files"'
    sed -i 's/^# \(files = .*%m-%d\)/\1/' dvload.ini
    ok run
    assert_sql 'SELECT extract_dts FROM stage.c' '2026-03-04 09:15:00+00'

    printf 'id,v\n1,a\n' | deliver c_3-14-2026_1840.csv
    json 0 init -c second.ini inbox/*
    assert_json '[.sources[].files]' '["inbox/c_{date:%-m-%-d-%Y_%H%M}.csv"]'
    printf 'id,v\n1,a\n' | deliver c_15-03-2026_1840.csv
    expect_exit 2 init -c third.ini inbox/*
    assert_said 'the day comes first in some'
}
