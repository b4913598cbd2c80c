# shellcheck shell=bash
# The reference workload beside all its baselines, as single days and as a month.

duckdb_reference() {
    local day
    fresh
    for day in 1 2; do
        extract "$ROWS" $day
        timed duckdb.$day env FILE="$FILE" duckdb -init /dev/null -bail warehouse.duckdb \
            -f "$HERE/hand/duckdb-load.sql"
    done
    same "$(duckdb -init /dev/null -noheader -list warehouse.duckdb -c "SELECT count(*) FROM sat_customer")" \
        "$VERSIONS" "DuckDB's count of versions"
}

# After two days by dvload: stores the same rows once more.
writes_alone() {
    local day table tables=(hub_customer hub_store link_customer_store sat_customer)
    sql -c "CREATE SCHEMA writes"
    for table in "${tables[@]}"; do sql -c "CREATE TABLE writes.$table (LIKE vault.$table)"; done
    for day in 1 2; do
        for table in "${tables[@]}"; do
            sql -c "COPY (SELECT * FROM vault.$table WHERE batch_id = $day ORDER BY 1)
                      TO STDOUT (FORMAT binary)" >"$table.rows"
        done
        timed writes.$day psql -Xq -v is_first=$((day == 1)) -d "$DVLOAD_URL" -f "$HERE/hand/writes-alone.sql"
    done
    expect_rows writes.sat_customer "$VERSIONS"
}

contenders_in_turn() {
    copy_reference
    hand_reference
    load_reference
    duckdb_reference
    load_changed
    writes_alone
}

shape_reference() {
    medians_of 5 contenders_in_turn {copy,hand,dvload,duckdb,changed,writes}.{1,2}
    faster "select = changed, day 2" changed.2 DuckDB "$(seconds duckdb.2)" 2
    faster "select = changed, day 2" changed.2 "hand SQL" "$(seconds hand.2)"
    within "select = changed, day 2" changed.2 "the writes alone" "$(seconds writes.2)"
    faster "select = all, day 2" dvload.2 "hand SQL" "$(seconds hand.2)" 5
    within "select = all, day 2" dvload.2 "COPY alone" "$(seconds copy.2)"
    faster "first load" dvload.1 "hand SQL" "$(seconds hand.1)" 4
    faster "first load" dvload.1 DuckDB "$(seconds duckdb.1)" 1
    within "first load" dvload.1 "the writes alone" "$(seconds writes.1)"
    at_most "select = changed, more memory" changed.2 \
        "$(calculate "($(mebibytes changed.2) - $(mebibytes changed.1)) * 2^20 / $ROWS")" "bytes a row" 40
    little_memory reference {dvload,changed}.{1,2}
}

# per_day NAME: turns the measurement of 30 days into their mean.
per_day() {
    awk '{ print $1 / 30, $2, $3 }' "$WORK/times/$1" >"$WORK/times/$1.day"
}

# Days 2 to 31 under select = all.
shape_month() {
    local day name
    measured duckdb.2 || thrice duckdb_reference duckdb.{1,2}
    fresh
    model
    extract "$ROWS" 1
    quietly dvload run
    mkdir waiting
    for day in {2..31}; do
        extract "$ROWS" "$day"
        mv "$FILE" waiting
    done
    mv waiting/* inbox
    timed backlog dvload run
    expect_vault
    timed replay dvload replay --from 2026-01-02
    expect_vault
    for name in backlog replay; do
        per_day $name
        faster "a day in a $name of 30" $name.day DuckDB "$(seconds duckdb.2)" 2
    done
    little_memory month backlog replay
}
