# shellcheck shell=bash
# The work that shapes are made of: extracts, models, and loads by dvload and by its baselines.

# extract ROWS DAY [GENERATOR-OPTION...]: leaves that day's file alone in the inbox, and adds to
# what a right load holds: KEYS in the hub and VERSIONS in the satellite.
extract() {
    local counts added deleted
    rm -f inbox/*
    counts=$(generate "${@:3}" inbox/customer "$1" "$2")
    read -r FILE FILE_ROWS added CHANGED deleted <<<"$counts"
    if (($2 == 1)); then KEYS=0 VERSIONS=0; fi
    KEYS=$((KEYS + added)) VERSIONS=$((VERSIONS + added + CHANGED + deleted))
}

# model [SED-ARGUMENT...]: the reference model, edited.
model() {
    sed -e '' "$@" "$HERE/models/dvload.ini" >dvload.ini
}

# source_keys KEY-LINE...: adds them to the source.
source_keys() {
    printf '%s\n' "$@" | sed -i '/^extract/r /dev/stdin' dvload.ini
}

# expect_rows TABLE COUNT: not counting the ghost row.
expect_rows() {
    expect "SELECT count(*) FROM $1 WHERE batch_id > 0" "$2"
}

expect_vault() {
    expect_rows vault.hub_customer "$KEYS"
    expect_rows vault.link_customer_store "$KEYS"
    expect_rows vault.sat_customer "$VERSIONS"
}

# two_days NAME ROWS [GENERATOR-OPTION...]: measures NAME.1 and NAME.2.
two_days() {
    local day
    for day in 1 2; do
        extract "$2" $day "${@:3}"
        timed "$1.$day" dvload run
    done
}

# by_hand NAME SQL-FILE: loads the file in the inbox.
by_hand() {
    timed "$1" psql -Xq -v ON_ERROR_STOP=1 -v day="${FILE//[^0-9]/}" -d "$DVLOAD_URL" \
        -f "$HERE/hand/$2" <"$FILE"
}

# two_days_by_hand NAME SQL-FILE ROWS [GENERATOR-OPTION...]
two_days_by_hand() {
    local day
    for day in 1 2; do
        extract "$3" $day "${@:4}"
        by_hand "$1.$day" "$2"
    done
}

# stage_alone NAME: stages the inbox.
stage_alone() {
    timed "$1" dvload stage
    expect "SELECT count(*) FROM stage.customer" "$FILE_ROWS"
}

need_reference() {
    measured dvload.2 || thrice load_reference dvload.{1,2}
}

load_reference() {
    fresh
    model
    two_days dvload "$ROWS"
    expect_vault
}

need_stage() {
    measured stage || thrice stage_reference stage
}

stage_reference() {
    fresh
    model
    extract "$ROWS" 1
    stage_alone stage
    stat -c %s "$FILE" >"$WORK/times/stage.bytes"
}

need_copy() {
    measured copy.2 || thrice copy_reference copy.{1,2}
}

hand_reference() {
    fresh
    sql -f "$HERE/hand/hand-setup.sql"
    two_days_by_hand hand hand-load.sql "$ROWS"
    expect "SELECT count(*) FROM hand.sat_customer" "$VERSIONS"
}

load_changed() {
    fresh
    model
    source_keys "select = changed"
    two_days changed "$ROWS"
    expect_vault
}

copy_reference() {
    local day
    fresh
    sql -f "$HERE/hand/hand-setup.sql"
    for day in 1 2; do
        extract "$ROWS" $day
        sql -c "TRUNCATE hand.raw"
        timed copy.$day psql -Xq -d "$DVLOAD_URL" -c "\\copy hand.raw FROM $FILE (FORMAT csv, HEADER)"
        expect "SELECT count(*) FROM hand.raw" "$FILE_ROWS"
    done
}

# against_hand WORK ROWS SATELLITES [GENERATOR-OPTION...]: the reference's hubs and link with other
# satellites, given as in hand/vault-setup.sql.
against_hand() {
    local satellites number history="" checks=()
    IFS=';' read -ra satellites <<<"$3"
    for number in $(seq ${#satellites[@]}); do
        history+="${history:+, }(SELECT count(*) FROM hand.sat_$number)"
        checks+=("(SELECT count(*) FROM vault.sat_s$number WHERE batch_id > 0)")
    done
    fresh
    sql -v satellites="$3" -f "$HERE/hand/vault-setup.sql"
    two_days_by_hand "$SHAPE.hand" vault-load.sql "$2" "${@:4}"
    history=$(sql -c "SELECT $history")

    fresh
    model -e '/^\[satellite/Q'
    for number in "${!satellites[@]}"; do
        printf '[satellite s%s]\nsource = customer\nparent = customer\ncolumns = %s\n' \
            $((number + 1)) "${satellites[number]}"
    done >>dvload.ini
    two_days "$SHAPE" "$2" "${@:4}"
    expect_rows vault.hub_customer "$KEYS"
    expect "SELECT $(IFS=, && echo "${checks[*]}")" "$history"
    faster "$1, first load" "$SHAPE.1" "hand SQL" "$(seconds "$SHAPE.hand.1")" 2
    faster "$1, day 2" "$SHAPE.2" "hand SQL" "$(seconds "$SHAPE.hand.2")" 2
}

# against_reference WORK BASELINE [AT-MOST]: reports this shape's two days.
against_reference() {
    within "$1, first load" "$SHAPE.1" "$2" "$(seconds dvload.1)" "${3:-}"
    within "$1, day 2" "$SHAPE.2" "$2" "$(seconds dvload.2)" "${3:-}"
}

# A count of batches: in full from 100,000 ROWS on, and less for a trial run.
scaled() {
    echo $((ROWS >= 100000 ? $1 : $1 * ROWS / 100000))
}

# series PREFIX ROWS DAYS: a file for each day, and their sums in VERSIONS and FILE_ROWS.
series() {
    local sums
    sums=$(generate "$1" "$2" 1 "$3" | awk '{ r += $2; v += $3 + $4 + $5 } END { print r, v }')
    read -r FILE_ROWS VERSIONS <<<"$sums"
}

# long_series DAYS: small files for so many days that they may reach into the future.
long_series() {
    source_keys "guards_off = future_date"
    series inbox/customer 100 "$1"
}

# per_batch WORK MEASUREMENT BATCHES
per_batch() {
    at_most "$1" "$2" "$(calculate "$(seconds "$2") * 1000 / $3")" "ms a batch" 40
}

# deltas_into KEYS: measures delta.KEYS, the median of three deltas.
deltas_into() {
    local day size=$((ROWS / 10 < 1000 ? ROWS / 10 : 1000))
    fresh
    model -e 's/^extract.*/extract = delta/' -e 's/^columns.*/columns = credit_limit/'
    extract "$1" 1 -t narrow
    quietly dvload run
    for day in 2 3 4; do
        extract "$1" $day -t narrow -d $size
        timed "delta.$1.$day" dvload run
    done
    expect_rows vault.sat_customer "$VERSIONS"
    median "delta.$1" "delta.$1".{2,3,4}
}

# sales ROWS CUSTOMERS: one file of facts, dated after the third day of customers.
sales() {
    FILE=inbox/sales_20260104.csv FILE_ROWS=$1
    generate -t sales -m "$2" sales "$1" 1 >/dev/null
    mv sales_*.csv $FILE
}

# file_form WORK BYTES AT-LEAST: stages the inbox, and compares with as many bytes of the plain file.
file_form() {
    local name=stage.${1// /-}
    stage_alone "$name"
    faster "stage, $1" "$name" "plain, as many bytes" \
        "$(calculate "$(seconds stage) * $2 / $(<"$WORK/times/stage.bytes")")" "$3"
}

# effectivity WORK [LINK-KEY-LINE]: customers move between stores. A move ends a tie and opens one.
effectivity() {
    need_reference
    fresh
    model -e "/^hubs/a ${2:-#}" -e 's/^parent.*/parent = customer_store/' \
        -e 's/^columns.*/columns = none/'
    two_days "$SHAPE" "$ROWS" -w store
    expect_rows vault.sat_customer $((VERSIONS + CHANGED))
    against_reference "$1" "plain satellite" 1.5
}

# Each contender of the shape "rules" once. All have select = changed.
rules_round() {
    fresh
    model
    source_keys "select = changed"
    two_days rules.plain "$ROWS"
    expect_vault

    fresh
    model -e "s/^from.customer = \(.*\)/key = system, \1\nfrom.customer = 'CRM', \1/"
    source_keys "select = changed"
    two_days rules.constants "$ROWS"
    expect_vault

    with_rules
    two_days rules.expressions "$ROWS"
    expect_ruled_rows 0

    with_rules
    extract "$ROWS" 1
    # One postcode in a thousand becomes no number, in rows that pass the filter.
    awk -F , -v OFS=, '$1 ~ /501$/ { $9 = "none" } 1' "$FILE" >spoilt
    mv spoilt "$FILE"
    timed rules.failing.1 dvload run
    expect_ruled_rows $(((ROWS + 498) / 1000))
}

# An empty job whose source has three derived columns, a filter that drops 2% of the rows, and a check.
with_rules() {
    fresh
    model -e '/^columns/s/$/, full_name, region, is_large/'
    source_keys "select = changed" "max_rejects = 1%" \
        "derive.full_name = first_name || ' ' || last_name" \
        "derive.region = postcode::integer / 1000" \
        "derive.is_large = credit_limit::numeric > 50000" "type.is_large = boolean" \
        "where = right(customer_id, 2) NOT IN ('00', '50')" \
        "check.email = email LIKE '%@%'"
}

# expect_ruled_rows REJECTS: the satellite has the file's rows, less the filtered and the rejected ones.
expect_ruled_rows() {
    local filtered
    filtered=$(grep -c '^C[0-9]*[05]0,' "$FILE")
    expect "SELECT rows_filtered, rows_rejected FROM dvload.batches ORDER BY batch_id DESC LIMIT 1" "$filtered|$1"
    expect "SELECT count(*) FROM vault.sat_customer_current
             WHERE (full_name, region::integer, is_large) =
                   (first_name || ' ' || last_name, postcode::integer / 1000, credit_limit::numeric > 50000)" \
        $((FILE_ROWS - filtered - $1))
}
