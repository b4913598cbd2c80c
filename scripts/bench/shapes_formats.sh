# shellcheck shell=bash
# The reference extract in a zip, under zstd, and as JSON Lines.

# against_csv WORK MEASUREMENT AT-MOST
against_csv() {
    within "stage, $1" "$2" CSV "$(seconds stage)" "$3"
    little_memory "stage, $1" "$2"
}

stage_zip() {
    fresh
    model -e 's/\.csv$/.zip/'
    extract "$ROWS" 1
    zip -qjm -3 "${FILE%.csv}.zip" "$FILE"
    stage_alone stage.zip
}

shape_zip() {
    need_stage
    thrice stage_zip stage.zip
    against_csv zip stage.zip 1.5
}

stage_zstd() {
    fresh
    model
    extract "$ROWS" 1
    zstd -q --rm "$FILE"
    stage_alone stage.zstd
}

shape_zstd() {
    need_stage
    thrice stage_zstd stage.zstd
    against_csv zstd stage.zstd 1.5
}

stage_json_lines() {
    fresh
    model -e 's/\.csv$/.jsonl/'
    extract "$ROWS" 1
    sql -v FETCH_COUNT=10000 -c "CREATE TEMP TABLE raw ($(head -n 1 "$FILE" | sed 's/,/ text,/g') text)" \
        -c "\\copy raw FROM '$FILE' (FORMAT csv, HEADER)" \
        -c "SELECT row_to_json(raw) FROM raw" >"${FILE%.csv}.jsonl"
    stage_alone stage.jsonl
}

shape_json_lines() {
    need_stage
    thrice stage_json_lines stage.jsonl
    against_csv "JSON Lines" stage.jsonl 2
}
