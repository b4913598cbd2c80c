# shellcheck shell=bash
# Each hint of the reader and the value parsers names a setting, and the file then loads.
# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"

# follow SETTINGS FORMAT HINT NEW-SETTINGS ROWS: the file is held with the hint, and loads as ROWS
# under the new settings. Without a FORMAT the file is ./file.
follow() {
    start_over
    vault delta "$1"
    if [[ $2 ]]; then raw_day 1 "$2"; else deliver item_2026-03-01.csv <file; fi
    held "$3"
    vault delta "$4"
    ok run
    assert_current "$5"
}

# follow_type TYPE VALUE HINT NEW-TYPE STORED
follow_type() {
    follow "type.v = $1" "id;v\n1;$2\n" "$3" "type.v = $4" "1=$5"
}

test_hints_on_encodings() {
    local encoding
    follow '' 'id,v\n1,\xe9\n' 'such as windows-1252' 'encoding = windows-1252' 1=é
    follow '' 'id,v,\xe9\n1,a,b\n' 'such as windows-1252' 'encoding = windows-1252' 1=a
    follow 'encoding = ascii' 'id,v\n1,\xe9\n' 'Set "encoding"' 'encoding = latin1' 1=é
    follow 'encoding = latin1' '\xef\xbb\xbfid,v\n1,é\n' '"encoding = utf-8"' 'encoding = utf-8' 1=é
    for encoding in utf-16le utf-16be utf-32le utf-32be; do
        printf '\xef\xbb\xbfid,v\n1,é\n' | iconv -f utf-8 -t $encoding >file
        follow '' '' "\"encoding = ${encoding%?e}\"" "encoding = ${encoding%?e}" 1=é
    done
    printf '\xef\xbb\xbfid,v\n1,é\n' | iconv -f utf-8 -t utf-16be >file
    follow 'encoding = latin1' '' '"encoding = utf-16"' 'encoding = utf-16' 1=é
    printf 'id,v\n1,a\n' | iconv -t utf-16le >file
    follow '' '' utf-16le 'encoding = utf-16le' 1=a
}

test_hints_on_the_header() {
    follow '' '1,a\n' '"header = no"' $'header = no\ncolumns = id, v' 1=a
    follow '' 'x,a\ny,b\n' '"header = no"' $'header = no\ncolumns = id, v' 'x=a y=b'
    follow '' 'key,v\n1,a\n' '"alias.id"' 'alias.id = key' 1=a
    follow '' 'id^v\n1^a\n' 'set "delimiter"' 'delimiter = ^' 1=a
    follow 'delimiter = ;' 'id,v\n1,a\n' 'set "delimiter"' 'delimiter = ,' 1=a
    follow '' 'id  v\n1   a\n' 'set "widths"' 'widths = 4, 1' 1=a
    follow '' 'id~|~v\n1~|~a\n' '"delimiter = ~|~"' 'delimiter = ~|~' 1=a
    follow '' 'id~|~v\n1~|~a\n' 'the separator alone' 'delimiter = |' '1~=~a'
    follow '' "'id','v'\n1,'a'\n" "\"quote = '\"" "quote = '" 1=a
    follow '' "$(seq -f '# note %.0f' 60)\nid,v\n1,a\n" 'set "comment"' 'comment = #' 1=a
    follow 'comment = #' '#id,v\n1,a\n' 'unset "comment"' '' 1=a
    follow '' 'id,v,"x" y\n1,a,b\n' '"quote = none"' 'quote = none' 1=a
    follow 'header_lines = 3' 'id,v\n1,a\n' '"header_lines"' '' 1=a
}

test_a_hint_on_a_header_of_several_rows() {
    KEY=item_no vault delta
    raw_day 1 'Item,v\nNo,\n1,a\n'
    held 'set "header_lines"'
    KEY=item_no vault delta 'header_lines = 2'
    ok run
    assert_sql 'SELECT item_no, v FROM vault.sat_item_current' '1|a'
}

test_hints_on_a_missing_column() {
    vault delta
    raw_day 1 'key,v\n1,a\n'
    held alias.id
    assert_lacks err optional
    follow 'type.w = integer' 'id,v\n1,a\n' '"optional"' $'type.w = integer\noptional = w' 1=a

    vault delta 'header = no' 'columns = id, x' 'type.w = integer' 'optional = w'
    raw_day 2 '2,b\n'
    held 'name it under "columns"'
    vault delta 'header = no' 'columns = id, v' 'type.w = integer' 'optional = w'
    ok run
    assert_current '1=a 2=b'

    start_over
    SATELLITE='exclude = secert' vault delta
    HEADER=id,v,secret day 1 1,a,b
    held 'under "exclude"'
    SATELLITE='exclude = secret' vault delta
    ok run
    assert_current 1=a
}

test_hints_on_quotes() {
    follow '' 'id,v\n1,"a\n2,b\n' '"quote = none"' 'quote = none' '1="a 2=b'
    follow '' 'id,v\n1,"a" b\n' '"quote = none"' 'quote = none' '1="a" b'
    follow '' 'id,v\n1,"a\\"b"\n' '"escape = backslash"' 'escape = backslash' '1=a"b'
    follow '' 'id,v\n1,"5\\""\n' '"escape = backslash"' 'escape = backslash' '1=5"'
    follow 'escape = backslash' 'id,v\n1,"C:\\"\n' '"escape = none"' 'escape = none' "1=C:\\"
    follow '' 'id,v\n1,a\n# see,"x" y\n' 'set "comment"' 'comment = #' 1=a
}

test_hints_on_the_number_of_fields() {
    follow '' 'id,v\n1,a\\,b\n' '"escape = backslash"' 'escape = backslash' 1=a,b
    follow 'escape = backslash' 'id,v,w\n1,C:\\,b\n' '"escape = none"' 'escape = none' "1=C:\\"
    follow '' "id,v\n1,'a,b'\n" "\"quote = '\"" "quote = '" 1=a,b
    follow 'quote = none' 'id,v\n1,"a,b"\n' 'unset "quote"' '' 1=a,b
    follow '' 'id,v\n// one\n1,a\n// two, three, four\n' 'set "comment"' 'comment = //' 1=a
    follow '' 'id,v\n1\n' '"short_rows = pad"' 'short_rows = pad' '1=~'
    follow 'widths = 3, 1' 'id v\n1\n' '"short_rows = pad"' $'widths = 3, 1\nshort_rows = pad' '1=~'
    follow '' 'id,v,w\n1,a,b\nSource: us,2026\n***\n' 'set "trailer"' 'trailer = Source*\n*' 1=a
    local headless=$'header = no\ncolumns = id, v, w' record
    for record in H,2026 H,2026,CUST,7; do
        follow "$headless" "\n$record\n1,a,b\n" '"skip_lines"' "$headless"$'\nskip_lines = 1' 1=a
    done
}

test_hints_on_the_last_lines() {
    follow '' 'id,v\n1,2\nTotal,2\n' '"total_rows"' 'total_rows = skip' 1=2
    follow '' 'id,v\n1,2\nTotal,2\n' '"total_rows"' 'total_rows = keep' '1=2 Total=2'
    follow 'trailer = T{count}' 'id,v\n1,a\nEND 1\n' 'correct "trailer"' 'trailer = END {count}' 1=a
    follow 'footer_lines = 2' 'id,v\n1,a\nRows,1\nBy,Ada\n' 'spell it in "trailer"' \
        'trailer = Rows,{count}\nBy,*' 1=a
    follow 'footer_lines = 3' 'id,v\n1,a\nEnd\n' 'correct "footer_lines"' 'footer_lines = 1' 1=a
}

test_the_hint_on_a_repeated_header() {
    vault delta
    day 1 1,a id,v 2,b
    held 'joined by {part}'
    ok skip "$(batch_of 1)"
    FROM=$PARTS vault delta
    lines id,v 1,a | deliver item_2026-03-02_1of2.csv
    lines id,v 2,b | deliver item_2026-03-02_2of2.csv
    ok run
    assert_current '1=a 2=b'
}

test_hints_on_numbers_and_booleans() {
    follow_type decimal 1,5 'set decimal_mark' $'decimal\ndecimal_mark = ,' 1.5
    follow_type decimal '1 234.5' 'set decimal_mark' $'decimal\ndecimal_mark = .' 1234.5
    follow_type integer 1.234.567 'set decimal_mark' $'integer\ndecimal_mark = ,' 1234567
    follow_type integer 1.234 'set decimal_mark' $'integer\ndecimal_mark = ,' 1234
    follow_type $'decimal\ndecimal_mark = ,' 1.5 'do not fit decimal_mark' $'decimal\ndecimal_mark = .' 1.5
    follow_type integer 1.5 'as decimal' decimal 1.5
    follow_type integer 99999999999999999999 'as decimal' decimal 99999999999999999999
    follow_type integer '" NA"' 'under "null"' $'integer\nnull = NA' '~'
    follow_type boolean ja 'boolean ja/nein' 'boolean ja/nein' true
}

test_hints_on_dates_and_times() {
    local noon='2026-03-01 12:00:00+00'
    follow_type date 01/03/2026 'date %d/%m/%Y' 'date %d/%m/%Y' 2026-03-01
    follow_type timestamp '01/03/2026 12:00:00' '%d/%m/%Y %H:%M:%S' 'timestamp %d/%m/%Y %H:%M:%S' "$noon"
    follow_type date 01.03.2026 'date %d.%m.%Y' 'date %d.%m.%Y' 2026-03-01
    follow_type date 01-03-2026 'date %d-%m-%Y' 'date %d-%m-%Y' 2026-03-01
    follow_type date 01-MAR-26 'a format' 'date DD-MON-YY' 2026-03-01
    follow_type date 01032026 'another order' 'date %d%m%Y' 2026-03-01
    follow_type date 26060 '%y%j' 'date %y%j' 2026-03-01
    follow_type 'date %F' 1.3.2026 'after "or"' 'date %F or %d.%m.%Y' 2026-03-01
    follow_type date '2026-03-01 12:00' 'as timestamp' timestamp "$noon"
    follow_type date 99999999 'under "null"' $'date\nnull = 99999999' '~'
    follow_type timestamp '2026-03-01 13:00 CET' 'set timezone' $'timestamp %F %R CET\ntimezone = +01:00' "$noon"
    follow_type timestamp 1772366400 'format epoch' 'timestamp epoch' "$noon"
    follow_type 'timestamp epoch' 1772366400000 epoch_ms 'timestamp epoch_ms' "$noon"
    follow_type timestamp 1772366400000000 epoch_us 'timestamp epoch_us' "$noon"
}

test_a_real_number_is_never_offered_as_a_null_word() {
    local value
    vault delta 'type.v = decimal'
    for value in １２ '0 EUR'; do
        day 1 "1,$value"
        held 'is not a decimal number'
        assert_lacks err '"null"'
    done
}

test_a_query_is_not_told_to_use_the_keys_of_files() {
    local value
    for value in "'1,5'" "'NA'"; do
        start_over
        FROM="query = SELECT 1 AS id, $value AS v" vault full "connect = $DVLOAD_URL" 'type.v = decimal'
        held 'the query'
        assert_lacks err decimal_mark
        assert_lacks err '"null"'
    done
    ok skip 1
    FROM="query = SELECT 1 AS id, nullif('NA', 'NA') AS v" vault full "connect = $DVLOAD_URL" 'type.v = decimal'
    ok run
    assert_current '1=~'
}
