# shellcheck shell=bash
# Files as they are really written: quoting, shapes, encodings, headers and limits.
# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"

# same_as_clean SETTING FORMAT...: each file, as a further day, changes nothing of the clean one.
same_as_clean() {
    local format n=1
    vault full
    raw_day 1 'id,v,w\n1,Zoë,a b\n2,,c\n'
    ok run
    dump >clean
    vault full "$1"
    for format in "${@:2}"; do
        raw_day $((++n)) "$format"
        ok run
        assert_dump clean
    done
    assert_sql "SELECT count(*), min(rows_read), max(rows_read) FROM dvload.batches WHERE status = 'loaded'" \
        "$n|2|2"
}

# build: also tsan
test_F1_rows_are_the_same_for_every_job_count() {
    local jobs rows=30000 value='a
"ü名"'
    awk -v rows=$rows 'BEGIN {
        printf "id,v,pad\r\n"
        for (i = 1; i <= rows; i++) printf "%d,\"a\n\"\"ü名\"\"\",%0*d\r\n", i, 1 + i % 197, 0
    }' | deliver item_2026-03-01.csv
    for jobs in 1 4; do
        empty_warehouse
        rm -rf archive
        vault full '[warehouse]' "jobs = $jobs"
        ok run
        assert_sql "SELECT count(*), count(DISTINCT id) FROM stage.item
                     WHERE v = '$value' AND line_number = 2 * id::int AND length(pad) = 1 + id::int % 197" \
            "$rows|$rows"
        assert_count vault.sat_item $rows
    done
}

test_F2_a_quote_inside_an_unquoted_field_is_text() {
    vault full
    load 1 '1,5" disk' 2,B '3,3" disk'
    assert_current '1=5" disk 2=B 3=3" disk'
}

test_F3_text_after_a_closing_quote_rejects_that_row() {
    vault delta
    day 1 1,A '2,"a"b' 3,C
    held 'text after a closing quote'
    assert_sql "SELECT line_number, raw FROM dvload.rejects" '3|2,"a"b'
    ok accept "$(batch_of 1)"
    assert_current '1=A 3=C'
}

test_F3_a_quote_that_never_closes_is_held() {
    vault full
    load 1 1,A 2,B 3,C
    day 2 1,A '2,"B' 3,C
    held 'line 3 of "item_2026-03-02.csv"' 'never closed'
    ok accept "$(batch_of 2)"
    assert_sql 'SELECT line_number FROM dvload.rejects ORDER BY 1' $'3\n4'
    assert_current '1=A 2=B 3=C'
}

test_F3_a_stray_quote_counts_every_line_that_it_swallows() {
    local script
    vault delta 'max_rejects = 5'
    for script in '10s/,/,"/; 15s/,/,"/' '10s/^/"/; 15s/$/"/' '10s/,/,"/; 15q'; do
        { lines id,v && numbered 20; } | sed "$script" | deliver item_2026-03-01.csv
        held 'ine 11 of "item_2026-03-01.csv" is inside a quote of the row on line 10'
        assert_sql "SELECT min(line_number), count(*), max(raw) FILTER (WHERE line_number = 12)
                      FROM dvload.rejects WHERE batch_id = $(batch_of 1)" '10|6|11,A'
    done
    ok accept "$(batch_of 1)"
    assert_count vault.sat_item 8
    ok verify
}

test_F4_a_ragged_row_is_rejected_and_its_key_is_not_deleted() {
    vault full 'max_rejects = 2'
    HEADER=id,v,w
    load 1 1,A,x 2,B,x 3,C,x 4,D,x
    load 2 1,X,x 2,X,x,x 3,X
    assert_sql "SELECT line_number FROM dvload.rejects ORDER BY 1" $'3\n4'
    assert_current '1=X 2=B 3=C'
}

test_F5_every_gzip_member_loads() {
    vault full
    { lines id,v 1,A | gzip && lines 2,B | gzip; } | deliver item_2026-03-01.csv.gz
    ok run
    assert_current '1=A 2=B'
}

test_F5_a_gzip_cut_short_is_held() {
    local cut
    vault delta 'max_rejects = 100%'
    { lines id,v && numbered 2000; } | gzip >whole.gz
    for cut in 4 1000; do
        head -c -$cut whole.gz | deliver item_2026-03-01.csv.gz
        held item_2026-03-01.csv.gz
        assert_loaded ''
    done
}

test_F6_an_empty_full_extract_is_held() {
    vault full
    load 1 1,A
    day 2
    held 'has no rows'
    raw_day 2 ''
    held 'is empty'
    assert_current 1=A
}

test_F6_a_delta_of_only_a_header_is_an_empty_batch() {
    vault delta
    load 1
    assert_sql "SELECT status, rows_read FROM dvload.batches" 'loaded|0'
    raw_day 2 ''
    held 'is empty'
}

test_F7_line_ends_and_blank_rows_need_no_setting() {
    same_as_clean '' \
        '\xef\xbb\xbfid,v,w\n1,Zoë,a b\n2,,c\n' \
        '\xef\xbb\xbf"id","v","w"\r\n"1","Zoë","a b"\r\n"2","","c"\r\n' \
        'id,v,w\r1,Zoë,a b\r2,,c\r' \
        'id,v,w\r\n1,Zoë,a b\n2,,c\r' \
        'id,v,w\n1,Zoë,a b\n2,,c' \
        '\nid,v,w\n\n1,Zoë,a b\n,,\n  \n2,,c\n,,\n\n'
}

test_F7_separators_need_no_setting() {
    same_as_clean '' \
        'id;v;w\n1;Zoë;a b\n2;;c\n' \
        'id\tv\tw\n1\tZoë\ta b\n2\t\tc\n' \
        'id|v|w\n1|Zoë|a b\n2||c\n' \
        'id, v, w\n1, Zoë, "a b"\n2, , c\n' \
        'id,v,w,\n1,Zoë,a b,\n2,,c,\n'
}

test_F7_titles_and_header_spelling_need_no_setting() {
    same_as_clean '' \
        'sep=;\nid;v;w\n1;Zoë;a b\n2;;c\n' \
        'Items, all stores\nPrinted on Monday\n\nid,v,w\n1,Zoë,a b\n2,,c\n' \
        'ID,V, W \n1,Zoë,a b\n2,,c\n' \
        'w,id,v\na b,1,Zoë\nc,2,\n'
    lines id,v,w 1,new, 2,,c | deliver item_2026-03-20.CSV
    ok run
    assert_history 1 'Zoë new'
}

test_a_delimiter_and_a_quote_by_setting() {
    same_as_clean $'delimiter = ~\nquote = \'' "id~v~w\n1~'Zoë'~'a b'\n2~~c\n"
}

test_a_file_without_a_header() {
    same_as_clean $'header = no\ncolumns = id, v, w' '1,Zoë,a b\n2,,c\n'
}

test_fixed_widths_count_characters() {
    same_as_clean $'header = no\ncolumns = id, v, w\nwidths = 2, 4, 3' '1 Zoë a b\n2     c  \n'
}

test_trim_and_null_words() {
    same_as_clean $'trim = yes\nnull = NA, -' 'id,v,w\n1,Zoë  ,  a b\n2,NA,c\n' 'id,v,w\n1,Zoë,a b\n2,-,c\n'
}

test_short_rows_can_be_padded() {
    same_as_clean 'short_rows = pad' 'id,w,v\n1,a b,Zoë\n2,c\n'
}

test_quotes_can_be_off_or_escaped() {
    vault delta 'quote = none'
    load 1 '1,"A'
    vault delta "escape = \\"
    load 2 '2,"a\"b\\c"'
    assert_current '1="A 2=a"b\c'
}

test_F8_other_encodings_are_held_until_they_are_named() {
    local encoding n=1
    local -A first_bad_line=([windows-1252]=3 [utf-16]=1)
    vault full
    load 1 1,A '2,Zoë €'
    dump >clean
    for encoding in windows-1252 utf-16; do
        vault full
        n=$((n + 1))
        iconv -f utf-8 -t $encoding inbox/item_2026-03-01.csv | deliver "item_$(date_of $n).csv"
        held encoding "line ${first_bad_line[$encoding]} of"
        vault full "encoding = $encoding"
        ok run
        assert_dump clean
    done
    assert_loaded '1 2 3'
}

test_a_nul_byte_is_named_with_its_line() {
    vault full
    raw_day 1 'id,v\n1,A\n2,a\0b\n'
    held 'line 3 of "item_2026-03-01.csv" has a NUL byte'
}

test_F9_words_that_look_like_null_or_numbers_are_text() {
    vault full
    load 1 1,NA 2,NULL '3,\N' '4,\.' 5,007 6,1e5 '\.,x' 007,y 7,z
    assert_current '007=y 1=NA 2=NULL 3=\N 4=\. 5=007 6=1e5 7=z \.=x'
    ok verify
}

test_sql_in_values_keys_and_file_names_stays_text() {
    FROM='files = inbox/item_{date}*.csv' vault full
    lines id,v "'); --,\$1 {x} %s\\" | deliver "item_2026-03-01 it's \"{a}\".csv"
    ok run
    ok replay --from start
    assert_current "'); --=\$1 {x} %s\\"
    ok verify
}

test_F10_awkward_headers_become_usable_columns() {
    local long
    long=$(printf 'x%.0s' {1..79})
    vault full
    HEADER="id,select,a\"b,load_dts,名前,GICS Sector,${long}a,${long}b"
    load 1 1,s,q,l,n,g,first,second
    assert_sql 'SELECT "select", a_b, load_dts_src, 名前, gics_sector FROM vault.sat_item_current' 's|q|l|n|g'
    assert_sql "SELECT value FROM (SELECT to_jsonb(s) AS j FROM vault.sat_item_current s OFFSET 0) s,
                       jsonb_each_text(j) WHERE key LIKE 'xxx%' ORDER BY 1" $'first\nsecond'
    load 2 1,s,q,l,n,g,first,second
    assert_count vault.sat_item 1
    ok verify
}

test_F10_two_headers_that_normalise_alike_are_numbered_and_held_if_they_change_places() {
    vault full
    HEADER='id,V,V %' load 1 1,80,12
    HEADER='id,V %,V' day 2 1,13,81
    held 'header.v_2 = "V %"'
    assert_sql 'SELECT v, v_2 FROM vault.sat_item_current' '80|12'
    vault full 'header.v_2 = "V %"'
    ok run
    ok replay --from start
    assert_sql 'SELECT v, v_2 FROM vault.sat_item_history ORDER BY load_dts' $'80|12\n81|13'
}

test_F10_a_colliding_header_that_comes_or_goes_takes_no_other_column() {
    SATELLITE='columns = v' vault full
    HEADER='id,V %' load 1 1,12
    HEADER='id,V,V %' day 2 1,80,13
    expect_exit 3 check
    assert_said 'have changed places'
    held 'header.v = "V %"'
    SATELLITE='columns = v' vault full 'header.v = "V %"'
    ok run
    assert_history 1 '12 13'

    start_over
    SATELLITE='columns = v' vault full
    HEADER='id,V %' day 1 1,12
    HEADER='id,V %,V' day 2 1,13,80
    HEADER='id,V' day 3 1,81
    held 'Column "v" was "V %"'
    assert_history 1 '12 13'
}

test_F11_a_renamed_column_is_held_until_it_has_an_alias() {
    vault full
    load 1 1,A 2,B
    HEADER='id,The Value' day 2 1,A 2,C
    held alias optional
    vault full 'alias.v = The Value'
    ok run
    assert_history 1 A
    assert_history 2 'B C'
    dump >before
    ok replay --from start
    assert_dump before
}

test_F11_a_dropped_column_is_held_until_it_is_optional() {
    vault full
    HEADER=id,v,w load 1 1,A,x 2,B,
    day 2 1,A 2,B
    held alias optional
    vault full 'optional = w'
    ok run
    assert_history 1 'A A'
    assert_history 2 B
    ok verify
}

test_an_unused_column_may_vanish() {
    SATELLITE='columns = v' vault full
    HEADER=id,v,w load 1 1,A,x
    load 2 1,A
    assert_history 1 A
}

test_a_users_views_survive_a_new_column_and_a_replay() {
    local table n=0
    vault full
    load 1 1,A
    for table in vault.sat_item vault.sat_item_current vault.sat_item_history vault.hub_item stage.item; do
        q "CREATE OR REPLACE VIEW mart.mine_$((++n)) AS SELECT * FROM $table"
    done
    HEADER=id,extra,v load 2 1,x,B
    assert_sql "SELECT v FROM mart.mine_2" B
    assert_sql "SELECT extra FROM vault.sat_item_current" x
    ok replay --from start
    assert_sql "SELECT count(*) FROM pg_views WHERE viewname LIKE 'mine%'" 5
    assert_sql "SELECT v FROM mart.mine_3 ORDER BY load_dts" $'A\nB'
}

test_a_record_of_16_MiB_and_a_key_of_8_KiB_load() {
    local key
    key=$(head -c 4096 /dev/urandom | od -An -v -tx1 | tr -d ' \n')
    vault full '[dimension item]' 'source = item' 'key = id' 'type2 = w'
    {
        lines id,w,v "$key,x,A"
        printf 1,x,
        head -c $((16 * 1024 * 1024 - 4)) /dev/zero | tr '\0' v
    } | deliver item_2026-03-01.csv
    ok run
    assert_sql "SELECT length(id), length(v) FROM vault.sat_item_current ORDER BY 1" $'1|16777212\n8192|1'
    assert_sql "SELECT max(length(id)) FROM mart.dim_item" 8192
}

test_a_line_without_end_is_refused_in_bounded_memory() {
    local start
    vault delta '[warehouse]' 'jobs = 2'
    head -c 16M /dev/zero | tr '\0' x | gzip -1 >piece.gz
    for start in '1,' '1,"'; do
        {
            printf 'id,v\n%s' "$start" | gzip
            for _ in {1..128}; do cat piece.gz; done
        } | deliver item_2026-03-01.csv.gz
        (ulimit -d 524288 && DVLOAD=$DVLOAD_PLAIN held MiB)
    done
}

test_too_many_columns_are_held() {
    vault full
    HEADER=id,$(seq -s , -f c%.0f 2000) day 1 "$(seq -s , 2001)"
    held columns
}

test_200_columns_load_and_a_row_too_wide_for_a_table_is_held() {
    vault delta
    HEADER=id,$(seq -s , -f c%.0f 200) load 1 "$(seq -s , -f %022.0f 201)"
    HEADER=id,$(seq -s , -f c%.0f 600) day 2 "$(seq -s , -f %022.0f 601)"
    held item_2026-03-02.csv
    assert_loaded 1
}

test_a_placeholder_in_a_typed_column_points_to_null() {
    vault full 'type.v = integer'
    raw_day 1 'id,v\n1,#DIV/0!\n2,1200.0\n3,(7)\n4," #DIV/0!"\n'
    expect_exit 3 run
    assert_said 'which is not an integer; if it stands for no value, list it under "null"'
    vault full 'type.v = integer' 'null = "#DIV/0!"'
    ok run
    assert_sql 'SELECT id, v FROM vault.sat_item_current ORDER BY id' $'1|\n2|1200\n3|-7\n4|'
}
