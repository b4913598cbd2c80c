# shellcheck shell=bash
# Workbooks and Parquet files, made for each test.
# shellcheck source=tests/e2e/support/cli.sh
source "$ROOT/tests/e2e/support/cli.sh"

need_duckdb() {
    command -v duckdb >/dev/null || skip "needs duckdb"
}

# parquet FILE QUERY [OPTIONS]
parquet() {
    mkdir -p "$(dirname "$1")"
    duckdb -init /dev/null -bail -c "SET autoinstall_known_extensions = false" \
        -c "COPY ($2) TO '$1' (FORMAT parquet${3:+, $3})"
}

# Starts a workbook's parts in ./book. Its styles are 0 General, 1 a built-in date, 2 a date and
# time, 3 elapsed time and 4 a number with a unit.
new_book() {
    rm -rf book
    mkdir -p book/_rels book/xl/_rels
    SHEETS='' LINKS='' SHEET_COUNT=0 BOOK_PROPERTIES=''
    echo '<Relationships><Relationship Id="r" Type="t/officeDocument" Target="/xl/workbook.xml"/>
          </Relationships>' >book/_rels/.rels
    echo '<styleSheet><numFmts>
          <numFmt numFmtId="165" formatCode="[Red]0.0 &quot;days&quot;"/>
          <numFmt numFmtId="164" formatCode="[$-407]dd\.mm\.yyyy hh:mm;@"/></numFmts>
          <cellStyleXfs><xf numFmtId="14"/></cellStyleXfs>
          <cellXfs><xf/><xf numFmtId="14"/><xf numFmtId="164"/><xf numFmtId="46"/>
          <xf numFmtId="165"/></cellXfs>
          <dxfs><dxf><numFmt numFmtId="14" formatCode="0"/></dxf></dxfs></styleSheet>' >book/xl/look.xml
    link styles look.xml
}

# link KIND TARGET
link() {
    LINKS+="<Relationship Id=\"$2\" Type=\"http://purl.oclc.org/ooxml/officeDocument/relationships/$1\" Target=\"$2\"/>"
}

# add_sheet NAME ROWS [ATTRIBUTES [KIND]]
add_sheet() {
    local part=tab$((++SHEET_COUNT)).xml
    echo "<worksheet><dimension ref=\"A1\"/><sheetData>$2</sheetData></worksheet>" >"book/xl/$part"
    SHEETS+="<sheet name=\"$1\" ${3:-} r:id=\"$part\"/>"
    link "${4:-worksheet}" "$part"
}

# add_strings ITEM...
add_strings() {
    echo "<sst>$(printf '<si>%s</si>' "$@")</sst>" >book/xl/words.xml
    link sharedStrings words.xml
}

# save_book FILE [ZIP-OPTION...]: with the sheets first, and what is needed to read them last.
save_book() {
    echo "<workbook>$BOOK_PROPERTIES<sheets>$SHEETS</sheets></workbook>" >book/xl/workbook.xml
    echo "<Relationships>$LINKS</Relationships>" >book/xl/_rels/workbook.xml.rels
    mkdir -p "$(dirname "$1")"
    rm -f "$1"
    (cd book && zip -qr "${@:2}" "../$1" xl/tab* xl _rels)
}

# workbook FILE ROWS: of one sheet.
workbook() {
    new_book
    add_sheet Data "$2"
    save_book "$1"
}

# row CELL...: each is XML, or a number, or STYLE:NUMBER, or else text. None has a reference.
row() {
    local cell
    printf '<row>'
    for cell; do
        if [[ $cell == '<'* ]]; then
            printf %s "$cell"
        elif [[ $cell =~ ^(([0-9]):)?(-?[0-9][0-9.E+-]*)$ ]]; then
            printf '<c s="%s"><v>%s</v></c>' "${BASH_REMATCH[2]:-0}" "${BASH_REMATCH[3]}"
        else
            text_cell "$cell"
        fi
    done
    printf '</row>'
}

text_cell() {
    printf '<c t="inlineStr"><is><t>%s</t></is></c>' "$1"
}

# init_refuses FILE TEXT...: init opens a file as a load does, and needs no database for it.
init_refuses() {
    local text
    expect_exit 2 init -c refused.ini "$1"
    for text in "${@:2}"; do assert_said "$text"; done
}
