# shellcheck shell=bash
# The reference extract as Parquet and as a workbook. DuckDB helps to write both.

# copy_extract TO OPTIONS
copy_extract() {
    duckdb -init /dev/null -bail -c "SET autoinstall_known_extensions = false" \
        -c "COPY (SELECT * REPLACE (credit_limit::DECIMAL(12, 2) AS credit_limit)
                    FROM read_csv('$FILE', all_varchar = true)) TO '$1' ($2)"
}

shape_parquet() {
    need_stage
    fresh
    model -e 's/\.csv$/.parquet/'
    extract "$ROWS" 1
    copy_extract "${FILE%.csv}.parquet" "FORMAT parquet"
    stage_alone stage.parquet
    within "stage, Parquet" stage.parquet CSV "$(seconds stage)" 2
}

# Writes book/xl from lines of tab-separated values, as Excel does: all text is shared, and numbers
# have 17 digits.
write_sheet() {
    awk -F '\t' -v strings=book/xl/sharedStrings.xml '
        BEGIN { print "<worksheet><sheetData>"; print "<sst>" >strings }
        {
            printf "<row r=\"%d\" spans=\"1:%d\">", NR, NF
            for (i = 1; i <= NF; i++) {
                if ($i ~ /^[0-9]+\.[0-9]+$/) {
                    printf "<c r=\"%c%d\"><v>%.17g</v></c>", 64 + i, NR, $i
                } else if ($i != "") {
                    if (!($i in shared)) {
                        shared[$i] = count++
                        printf "<si><t>%s</t></si>", $i >strings
                    }
                    printf "<c r=\"%c%d\" t=\"s\"><v>%d</v></c>", 64 + i, NR, shared[$i]
                }
            }
            printf "</row>"
        }
        END { print "</sheetData></worksheet>"; print "</sst>" >strings }' >book/xl/sheet.xml
}

shape_xlsx() {
    need_stage
    fresh
    model -e 's/\.csv$/.xlsx/'
    extract "$ROWS" 1
    mkdir -p book/xl/_rels
    copy_extract rows.tsv "FORMAT csv, DELIMITER '\\t', QUOTE '', ESCAPE ''"
    write_sheet <rows.tsv
    echo '<workbook><sheets><sheet name="Data" id="1"/></sheets></workbook>' >book/xl/workbook.xml
    echo '<Relationships><Relationship Id="1" Type="/worksheet" Target="sheet.xml"/></Relationships>' \
        >book/xl/_rels/workbook.xml.rels
    (cd book && zip -qr -3 "../${FILE%.csv}.xlsx" xl)
    stage_alone stage.xlsx
    within "stage, XLSX" stage.xlsx CSV "$(seconds stage)" 6
}
