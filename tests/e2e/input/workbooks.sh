# shellcheck shell=bash
# XLSX workbooks.

# shellcheck source=tests/e2e/support/tables.sh
source "$ROOT/tests/e2e/support/tables.sh"

FROM='files = inbox/item_{date}.xlsx'
BOOK=inbox/item_2026-03-01.xlsx

test_reads_each_kind_of_cell_on_the_line_of_its_row() {
    vault full
    new_book
    add_strings '<t>id</t>' '<t/>' \
        '<r><rPr><b/></rPr><t xml:space="preserve"> 東</t></r><r><t>京</t></r><rPh><t>トウ</t></rPh>'
    add_sheet Chart '' '' chartsheet
    add_sheet Secret "$(row id v)" 'state="veryHidden"'
    add_sheet Blank '<row r="1"><c r="A1" s="1"/><c r="B1" t="s"><v>1</v></c></row>'
    add_sheet Data "$(
        row $'Stock,\nby day' '<c s="1"/>'
        echo '<row r="3"><c r="A3" t="s"><v>0</v></c>' "$(text_cell gap)$(text_cell v)" '</row>'
        row 1 '' '<c t="s"><v>2</v></c>'
        row 2 '' $'a_x000D_\n"b", _x005F_x0041_'
        echo '<row r="7" s="2"><c r="A7" s="1"/><c r="XFD7" s="1"/></row>'
        echo '<row r="9"><c r="A9"><v>3</v></c><c r="C9"><v>4.006381333931E+12</v></c></row>'
        row 4 '' 1:45352
        row 5 '' 2:45352.354166666664
        row 6 '' 3:1.5208333333333333
        row 7 '' 4:1.1000000000000001
        row 8 '' '<c t="b"><f>1=1</f><v>1</v></c>'
        row 9 '' '<c t="d" s="1"><v>2024-03-01T00:00:00</v></c>'
        row 10 '' '<c t="e"><f>1/0</f><v>#DIV/0!</v></c>'
        row 11 '' '<c t="str"><f>""</f><v></v></c>'
        row 12
        row 13 '' '=?'
    )"
    sed -i -E 's,<(/?)([a-z]),<\1x:\2,g; s,<x:worksheet,& xmlns:x="urn:x",' book/xl/tab4.xml
    save_book $BOOK
    ok run
    assert_sql "SELECT line_number, id, to_json(v) FROM stage.item ORDER BY 1" \
        '4|1|" 東京"
5|2|"a\r\n\"b\", _x0041_"
9|3|"4006381333931"
10|4|"2024-03-01"
11|5|"2024-03-01T08:30:00"
12|6|"PT36H30M0S"
13|7|"1.1"
14|8|"true"
15|9|"2024-03-01"
16|10|"#DIV/0!"
17|11|
18|12|
19|13|"=?"'
}

test_formats_apply_to_text_cells_and_rejects_name_their_rows() {
    vault delta 'decimal_mark = ,' 'type.n = decimal' 'type.day = date %d.%m.%Y or %Y%m%d' \
        'type.ok = boolean ja/nein' 'null = -' 'comment = #' 'max_rejects = 5' 'type.id = integer'
    new_book
    BOOK_PROPERTIES='<workbookPr date1904="1"/><calcPr calcId="124519" fullCalcOnLoad="1"/>'
    add_sheet Data "$(
        row id n day ok
        row 1 1.234 1:43890 '<c t="b"><v>0</v></c>'
        row 2 "$(text_cell 1.234)" "$(text_cell 01.03.2024)" ja
        row 3 - 20240301
        row '# a remark'
        row '<c t="e"><v>#N/A</v></c>' 1
        row 5 '<c><f>A1</f><v/></c>'
        row 6 '<c><f>A1</f><v>0</v></c>'
        row 7 '<c><f>A1</f><v>2</v></c>' '' '' 'in the margin'
        row 8 '<c><f>A1</f><v>2</v></c>'
    )"
    save_book $BOOK
    ok run
    assert_sql "SELECT id, n, day, ok FROM vault.sat_item JOIN vault.hub_item h USING (hk_item) WHERE h.batch_id > 0 ORDER BY 1" \
        $'1|1.234|2024-03-01|f\n2|1234|2024-03-01|t\n3||2024-03-01|\n8|2||'
    ok rejects --batch 1 --format jsonl
    assert_eq "$(jq -r '"\(.line_number) \(.reason | sub(";.*"; ""))"' out)" \
        '6 has "#N/A" in column "id", which is not an integer
7 has a formula without a stored result in column "n"
8 has a formula without a stored result in column "n"
9 has a value to the right of the last column'
}

test_a_note_below_the_table_is_no_key() {
    vault full
    new_book
    add_sheet Data "$(row id v && row 1 A && row 2 && row 3 C && row && row 'Source: ERP')"
    save_book $BOOK
    held 'line 6' 'if it is a footer, set "trailer"'
    vault full 'trailer = Source: *'
    ok run
    assert_sql "SELECT string_agg(id, ' ' ORDER BY id) FROM vault.hub_item WHERE batch_id > 0" '1 2 3'
}

test_needs_sheet_where_several_have_data() {
    vault full
    new_book
    add_sheet 'Notes' "$(row 'Read me')"
    add_sheet 'Stock #1 ' "$(row id v && row 1 A)"
    add_sheet Old "$(row id v && row 1 B)" 'state="hidden"'
    save_book $BOOK
    held 'has data in 2 sheets' '"Notes", "Stock #1 ", "Old" (hidden)' 'sheet = Notes'
    vault full 'sheet = Stock'
    held 'has no sheet "Stock"' 'If it was renamed'
    assert_lacks err 'sheet = Notes'
    vault full 'sheet = "stock #1"'
    ok run
    assert_history 1 A
}

test_a_workbook_that_is_damaged_far_down_loads_nothing() {
    vault full
    new_book
    add_sheet Data "$(row id v && seq -f '<row><c><v>%.0f</v></c><c><v>7777</v></c></row>' 5000)"
    save_book whole.xlsx -0
    mkdir inbox
    sed 's,<v>4990</v></c><c><v>7777,<v>4990</v></c><c><v>7778,' whole.xlsx >$BOOK
    held 'is damaged or cut short' 'CRC'
    assert_sql 'SELECT count(*) FROM vault.hub_item WHERE batch_id > 0' 0
    cp whole.xlsx $BOOK
    ok run
    assert_sql 'SELECT count(*) FROM vault.hub_item WHERE batch_id > 0' 5000
}

test_refuses_what_is_no_whole_workbook() {
    local table cut
    table=$(row id v && row 1 A)
    workbook whole.xlsx "$table"
    for cut in 1 30 300 $(($(stat -c %s whole.xlsx) - 1)); do
        head -c "$cut" whole.xlsx >x.xlsx
        init_refuses x.xlsx 'is damaged or cut short'
    done
    save_book x.xlsx -P secret
    init_refuses x.xlsx 'is encrypted'
    printf '\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1' >x.xlsx
    init_refuses x.xlsx 'an encrypted workbook or an old .xls'
    echo '<html><table></table></html>' >x.xlsx
    init_refuses x.xlsx 'is HTML or XML'
    sed -i 's/workbook.xml/workbook.bin/' book/_rels/.rels
    touch book/xl/workbook.bin content.xml
    save_book x.xlsx
    init_refuses x.xlsx '(.xlsb)'
    zip -q o.xlsx content.xml
    init_refuses o.xlsx '(.ods)'

    workbook x.xlsx "$table<row>"
    init_refuses x.xlsx 'not well-formed'
    workbook x.xlsx "$table<row r=\"2\"/>"
    init_refuses x.xlsx 'row 2 of sheet "Data" in workbook "x.xlsx" is out of order'
    workbook x.xlsx "$table$(row 2 '<c t="s"><v>9</v></c>')"
    init_refuses x.xlsx 'cell B3' 'shared string that is missing'
    workbook x.xlsx "$table$(row 2 9:45352)"
    init_refuses x.xlsx 'cell B3' 'style that is missing'
    workbook x.xlsx "$table$(row '<c r="XFD3"><v>1</v></c>')"
    init_refuses x.xlsx 'cell XFD3' 'limit of 1500 columns'
    workbook x.xlsx "$table"
    seq -f '<a%03000.0f>' 12000 >book/xl/tab1.xml
    save_book x.xlsx -1
    init_refuses x.xlsx 'nested too deeply'
    workbook x.xlsx "$table"
    sed -i '1i <!DOCTYPE worksheet [<!ENTITY a "b">]>' book/xl/tab1.xml
    save_book x.xlsx
    init_refuses x.xlsx 'has a DOCTYPE'
}

# Plain rows take a short cut past the XML parser.
test_reads_xml_in_any_spelling_alike() {
    vault full 'header = no' 'columns = id, v'
    workbook $BOOK "$(
        row 1 A && row 2 B
        echo "<!-- $(row 8 X)$(row 9 X) -->"
        row 3 '<c t="str"><v><![CDATA[</row><row/>]]></v></c>'
        row 4 'a&amp;b&#10;'
        row 5 $'<c\r\n t = \'str\' ><v>x\r\ny</v ></c >'
        row 6 é
    )"
    ok run
    local expected='["A", "B", "</row><row/>", "a&b\n", "x\ny", "é"]'
    assert_sql 'SELECT json_agg(v ORDER BY id) FROM stage.item' "$expected"

    { echo '<?xml version="1.0" encoding="ISO-8859-1"?>' && cat book/xl/tab1.xml; } >latin
    mv latin book/xl/tab1.xml
    save_book inbox/item_2026-03-02.xlsx
    ok run
    assert_history 6 'é Ã©'
}
