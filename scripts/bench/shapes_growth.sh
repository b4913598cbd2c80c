# shellcheck shell=bash
# Work that could grow faster than its input. Each job runs at two sizes, and measures growth.JOB.SIZE.

# keyed_source NAME full|delta [KEY-LINE...]
keyed_source() {
    printf '%s\n' "[source $1]" "files = inbox/$1_{date}.csv" "extract = $2" "${@:3}"
}

date_of_day() {
    date -ud "2025-12-31 +$1 days" +%F
}

# day_file SOURCE DAY
day_file() {
    echo "inbox/$1_$(date_of_day "$2").csv"
}

# events_of_keys KEYS FIRST LAST: event N gives each key the value N, at the minute N.
events_of_keys() {
    awk -v keys="$1" -v first="$2" -v last="$3" 'BEGIN {
        print "id,v,at"
        for (n = first; n <= last; n++) for (key = 0; key < keys; key++) print key "," n "," 60 * n }'
}

grow_set() {
    local day
    fresh
    keyed_source item full '[hub item]' 'from.item = id' \
        '[satellite item]' 'parent = item' 'multi_active = yes' >dvload.ini
    for day in 1 2; do
        { echo id,v && seq -f K,%.0f $day $(($1 + day - 1)); } >"$(day_file item $day)"
    done
    quietly dvload run
    FILE_ROWS=$1
    timed "growth.set.$1" psql -Xq -d "$DVLOAD_URL" -c "SELECT count(*) FROM vault.sat_item_current"
    expect "SELECT count(*), min(v::integer) FROM vault.sat_item_current" "$1|2"
}

# The second file repeats half of the first. The third is small enough for lookups by index.
grow_events() {
    local total=$(($1 * 8 / 5))
    fresh
    keyed_source item delta 'order_by = at' 'type.at = timestamp %s' \
        '[dimension item]' 'source = item' 'key = id' 'type2 = v' >dvload.ini
    events_of_keys 1 1 "$1" >"$(day_file item 1)"
    quietly dvload run
    events_of_keys 1 $(($1 / 2 + 1)) $(($1 * 3 / 2)) >"$(day_file item 2)"
    events_of_keys 1 $(($1 * 3 / 2 + 1)) $total >"$(day_file item 3)"
    FILE_ROWS=$(($1 * 11 / 10))
    timed "growth.events.$1" dvload run
    expect "SELECT count(*) FROM mart.dim_item WHERE batch_id <> 0" $total
}

grow_versions() {
    FILE_ROWS=$((ROWS / 2))
    fresh
    {
        keyed_source item delta 'order_by = at' 'type.at = timestamp %s' \
            '[dimension item]' 'source = item' 'key = id' 'type2 = v'
        keyed_source sale delta 'type.at = timestamp %s' \
            '[fact sale]' 'source = sale' 'key = n' 'lookup.item = id at at'
    } >dvload.ini
    events_of_keys 10 1 "$1" >"$(day_file item 1)"
    quietly dvload run
    seq $FILE_ROWS | awk -v versions="$1" 'BEGIN { print "n,id,at" }
        { print $1 "," $1 % 10 "," 60 * (1 + int($1 / 10) % versions) + 30 }' >"$(day_file sale 1)"
    timed "growth.versions.$1" dvload run
    timed "growth.verify.$1" dvload verify
    expect "SELECT count(*) FROM mart.fact_sale f JOIN mart.dim_item d USING (item_sk)
             WHERE d.id = f.id AND d.valid_from = f.at - interval '30 seconds'" $FILE_ROWS
}

# All days of one source are loaded before the first of the other.
grow_backlog() {
    local day name keys=$((ROWS / 100))
    fresh
    for name in early late; do
        keyed_source $name full "[satellite $name]" 'parent = item' "source = $name"
        for day in $(seq "$1"); do events_of_keys $keys 1 1 >"$(day_file $name "$day")"; done
    done >dvload.ini
    printf '%s\n' '[hub item]' 'from.early = id' 'from.late = id' \
        '[pit item]' 'parent = item' 'satellites = early, late' >>dvload.ini
    quietly dvload run early
    FILE_ROWS=$(($1 * keys))
    timed "growth.backlog.$1" dvload run late
    expect "SELECT count(*) FROM vault.pit_item WHERE sat_late_hk = hk_item" $FILE_ROWS
    quietly dvload verify
}

# Each day has new keys. A setting is added that leaves the past as it is.
grow_replay() {
    local day keys=$((ROWS / 100))
    fresh
    keyed_source item delta '[hub item]' 'from.item = id' '[satellite item]' 'parent = item' \
        '[dimension item]' 'source = item' 'key = id' >dvload.ini
    for day in $(seq 0 "$1"); do
        { echo id,v && seq -f %.0f,A $((day * keys + 1)) $(((day + 1) * keys)); } >"$(day_file item "$day")"
    done
    quietly dvload run
    sed -i '/^extract/a optional = v' dvload.ini
    FILE_ROWS=$(($1 * keys))
    timed "growth.replay.$1" dvload replay --from 2026-01-01
    expect "SELECT count(*) FROM vault.sat_item_current" $((FILE_ROWS + keys))
}

# grows WORK JOB SMALL LARGE UNIT AT-MOST
grows() {
    within "$1, $4 $5" "growth.$2.$4" "$3 $5" "$(seconds "growth.$2.$3")" "$6"
}

shape_growth() {
    local size few=$((ROWS / 20)) many=$((ROWS / 5))
    for size in $few $many; do
        grow_set "$size"
        grow_events "$size"
    done
    for size in 30 3000; do grow_versions $size; done
    for size in 12 48; do
        grow_backlog $size
        grow_replay $size
    done
    grows "the current view of one set" set $few $many rows 6
    grows "one member of a dimension" events $few $many events 6
    grows "facts" versions 30 3000 "versions a member" 3
    grows "verify of facts" verify 30 3000 "versions a member" 3
    grows "a source that lags, with a PIT" backlog 12 48 days 6
    grows "a replay after a new setting" replay 12 48 days 6
}

# time_rollback NAME DAY VERSIONS-BEFORE: of the last day, which is then loaded again.
time_rollback() {
    local date
    date=$(date_of_day "$2")
    timed "$1" dvload rollback --from "$date"
    expect_rows vault.sat_customer "$3"
    quietly dvload replay --from "$date"
}

# As many changes are taken out of tables with little history, and of tables with much.
shape_late_rollback() {
    local day table before=0
    fresh
    model
    for day in {1..60}; do
        if ((day > 1)); then before=$VERSIONS; fi
        extract "$ROWS" "$day"
        quietly dvload run
        if ((day == 2 || day == 60)); then time_rollback "rollback.$day" "$day" "$before"; fi
    done
    for table in hub_customer link_customer_store sat_customer; do
        sql -c "CREATE INDEX ON vault.$table USING brin (batch_id)"
    done
    time_rollback rollback.indexed 60 "$before"
    expect_vault
    within "rollback of day 60" rollback.60 "of day 2" "$(seconds rollback.2)" 1.2
    within "rollback of day 60, BRIN on batch_id" rollback.indexed "of day 2" "$(seconds rollback.2)" 1.2
}
