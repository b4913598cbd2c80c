# shellcheck shell=bash
# One function for each shape of work, in the order of the report.

PAYLOAD=first_name,last_name,email,phone,street,city,postcode,segment,credit_limit,notes

shape_stage() {
    need_copy
    need_stage
    within "dvload stage" stage "COPY alone" "$(seconds copy.1)" 1.2
}

shape_pgloader() {
    need_stage
    fresh
    sql -f "$HERE/hand/hand-setup.sql"
    extract "$ROWS" 1
    cat >landing.load <<END
LOAD CSV FROM '$PWD/$FILE' WITH ENCODING utf-8
INTO postgresql://$PG_ROLE@unix:$SERVER:5432/bench TARGET TABLE hand.raw
WITH skip header = 1, fields optionally enclosed by '"', fields escaped by double-quote,
     fields terminated by ',';
END
    timed pgloader pgloader --root-dir "$PWD/pgloader" landing.load
    expect "SELECT count(*) FROM hand.raw" "$FILE_ROWS"
    faster "dvload stage" stage pgloader "$(seconds pgloader)"
}

shape_ten_million() {
    need_reference
    fresh
    model
    two_days tenfold $((ROWS * 10))
    expect_vault
    within "ten times the rows, first load" tenfold.1 "10 x reference" "$(calculate "10 * $(seconds dvload.1)")" 1.3
    within "ten times the rows, day 2" tenfold.2 "10 x reference" "$(calculate "10 * $(seconds dvload.2)")" 1.3
    little_memory "ten times the rows" tenfold.{1,2}
}

shape_day_60() {
    local day
    fresh
    model
    for day in {1..60}; do
        extract "$ROWS" "$day"
        case $day in
        2 | 60) timed "day.$day" dvload run ;;
        *) quietly dvload run ;;
        esac
    done
    expect_vault
    within "day 60" day.60 "day 2" "$(seconds day.2)" 1.2
}

shape_small_delta() {
    deltas_into $((ROWS / 10))
    deltas_into $((ROWS * 10))
    within "a delta into $((ROWS * 10)) keys" delta.$((ROWS * 10)) "into $((ROWS / 10)) keys" \
        "$(seconds delta.$((ROWS / 10)))" 2
}

shape_all_changed() {
    against_hand "every row changed" "$ROWS" "$PAYLOAD" -c 100
    # Its first load is the reference's.
    sed -i '/first load/d' "$SHAPE_RESULTS"
}

shape_narrow() {
    against_hand "3 columns" "$ROWS" credit_limit -t narrow
}

shape_wide() {
    against_hand "200 columns" $((ROWS / 10)) "$PAYLOAD$(printf ',extra_%03d' {13..200})" -t wide
}

shape_ten_satellites() {
    against_hand "ten satellites" $((ROWS / 4)) "${PAYLOAD//,/;}"
}

shape_many_sources() {
    local count number day
    count=$(scaled 200)
    fresh
    for number in $(seq "$count"); do
        cat <<END
[source s$number]
files = inbox/s${number}_{date}.csv
extract = full
[hub h$number]
from.s$number = customer_id
[satellite s$number]
source = s$number
parent = h$number
END
    done >dvload.ini
    for day in 1 2; do
        for number in $(seq "$count"); do generate "inbox/s$number" 1000 $day; done >"counts.$day"
        FILE_ROWS=$((count * 1000))
        timed sources.$day dvload run
    done
    VERSIONS=$(awk 'FNR == 1 { sum += $3 + $4 + $5 } END { print sum }' counts.{1,2})
    for number in $(seq "$count"); do expect_rows "vault.sat_s$number" "$VERSIONS"; done
    per_batch "$count sources, first load" sources.1 "$count"
    per_batch "$count sources, day 2" sources.2 "$count"
}

shape_backlog() {
    local days
    days=$(scaled 365)
    fresh
    model
    series inbox/customer 1000 "$days"
    timed backlog dvload run
    expect_rows vault.sat_customer "$VERSIONS"
    per_batch "a backlog of $days files" backlog "$days"
}

shape_nothing_new() {
    local days try
    days=$(scaled 1000)
    fresh
    model
    long_series "$days"
    quietly dvload run
    for try in 1 2 3; do timed idle.$try dvload run; done
    expect "SELECT count(*) FROM dvload.batches" "$days"
    expect_rows vault.sat_customer "$VERSIONS"
    median idle idle.{1,2,3}
    at_most "nothing new among $days files" idle "$(seconds idle)" s 0.2
}

on_default_server() {
    clear_away
    SERVER=$WORK/pg-default
    pg_create "$SERVER"
    pg_start "$SERVER"
    trap 'pg_stop "$SERVER" immediate && rm -rf "$SERVER"' EXIT
}

shape_default_settings() {
    need_reference
    on_default_server
    fresh
    model
    two_days "$SHAPE" "$ROWS"
    expect_vault
    against_reference "default server settings" "tuned server"
}

# small_days local|remote: times a run of one small batch, and one of a backlog. REMOTE has the
# socket of a server that is 20 ms away.
small_days() {
    fresh
    model
    series customer 1000 $((2 + BACKLOG_DAYS))
    local files=(customer_*.csv)
    mv "${files[0]}" inbox
    quietly dvload run
    if [[ $1 == remote ]]; then DVLOAD_URL=$(pg_url "$REMOTE" bench); fi
    mv "${files[1]}" inbox
    timed "$1.single" dvload run
    mv "${files[@]:2}" inbox
    timed "$1.backlog" dvload run
    expect_rows vault.sat_customer "$VERSIONS"
}

small_days_near_and_far() {
    small_days local
    small_days remote
}

shape_remote() {
    local single backlog
    REMOTE=$WORK/remote BACKLOG_DAYS=11
    need_reference
    mkdir "$REMOTE"
    delay "$REMOTE/.s.PGSQL.5432" "$SERVER/.s.PGSQL.5432" 20 &
    # shellcheck disable=SC2064 # this very process
    trap "kill $!" EXIT
    thrice small_days_near_and_far {local,remote}.{single,backlog}
    single=$(calculate "$(seconds remote.single) - $(seconds local.single)")
    backlog=$(calculate "$(seconds remote.backlog) - $(seconds local.backlog)")
    at_most "20 ms away, added to a run of one batch" remote.single "$single" s 0.5
    at_most "20 ms away, added by each further batch" remote.backlog \
        "$(calculate "($backlog - $single) / ($BACKLOG_DAYS - 1)")" s 0.5
    fresh
    model
    DVLOAD_URL=$(pg_url "$REMOTE" bench)
    export DVLOAD_URL
    two_days "$SHAPE" "$ROWS"
    expect_vault
    against_reference "server 20 ms away" "local server"
}

shape_analysed_empty() {
    need_reference
    fresh
    model
    quietly dvload run
    expect_rows vault.sat_customer 0
    two_days "$SHAPE" "$ROWS"
    expect_vault
    against_reference "targets analysed while empty" "new targets"
}

shape_undo() {
    local versions
    fresh
    model
    two_days undo "$ROWS"
    versions=$VERSIONS
    extract "$ROWS" 3
    timed undo.3 dvload run
    timed replay.2 dvload replay --from 2026-01-02
    expect_vault
    timed replay.3 dvload replay --from start
    expect_vault
    timed rollback dvload rollback --from 2026-01-03
    expect_rows vault.sat_customer "$versions"
    within "rollback of the last day" rollback "loading it" "$(seconds undo.3)" 1
    within "replay of the last 2 days" replay.2 "loading them" \
        "$(calculate "$(seconds undo.2) + $(seconds undo.3)")" 1.2
    within "replay of all 3 days" replay.3 "loading them" \
        "$(calculate "$(seconds undo.1) + $(seconds undo.2) + $(seconds undo.3)")" 1.2
}

# On a server with default settings, which has room for only some thousand locks.
shape_long_replay() {
    local days
    days=$(scaled 3000)
    on_default_server
    fresh
    model
    long_series "$days"
    timed long.load dvload run
    timed long.replay dvload replay --from start
    expect_rows vault.sat_customer "$VERSIONS"
    within "replay of $days small batches" long.replay "loading them" "$(seconds long.load)" 1
    little_memory "replay of $days small batches" long.replay
}

shape_dimension() {
    local right summary="SELECT count(*), count(*) FILTER (WHERE is_current), sum(credit_limit),
                                sum(hashtext(phone))"
    fresh
    sql -f "$HERE/hand/star-setup.sql"
    two_days_by_hand dimension.hand dimension-load.sql "$ROWS" -w mixed
    right=$(sql -c "$summary FROM hand.dim_customer")
    fresh
    cp "$HERE/models/dimension.ini" dvload.ini
    source_keys "select = changed"
    two_days dimension "$ROWS" -w mixed
    expect "$summary FROM mart.dim_customer WHERE customer_sk <> 0" "$right"
    faster "dimension, first load" dimension.1 "hand SQL" "$(seconds dimension.hand.1)"
    faster "dimension, day 2, select = changed" dimension.2 "hand SQL" "$(seconds dimension.hand.2)" 4
    little_memory dimension dimension.{1,2}
}

# Five times ROWS facts over three days of a dimension with a tenth of ROWS members.
shape_facts() {
    local day right members=$((ROWS / 10)) summary="
        SELECT count(*), sum(f.amount), sum(b.credit_limit), sum(r.credit_limit) FROM fact_sales f
          JOIN dim_customer b ON b.customer_sk = f.buyer_sk
          JOIN dim_customer r ON r.customer_sk = f.recipient_sk"
    fresh
    sql -f "$HERE/hand/star-setup.sql"
    for day in 1 2 3; do
        extract $members $day
        quietly sql -v day=2026-01-0$day -f "$HERE/hand/dimension-load.sql" <"$FILE"
    done
    sales $((ROWS * 5)) $members
    by_hand facts.hand fact-load.sql
    right=$(sql -c "SET search_path = hand; $summary")

    fresh
    cat "$HERE"/models/{dimension,fact}.ini >dvload.ini
    series inbox/customer $members 3
    quietly dvload run
    sales $((ROWS * 5)) $members
    timed facts dvload run
    expect "SET search_path = mart; $summary" "$right"
    faster "facts with two as-of lookups" facts "hand SQL" "$(seconds facts.hand)" 2
    little_memory facts facts
}

shape_forms() {
    local form bytes
    need_stage
    for form in quoted semicolon fixed-width Windows-1252 "200 columns" gzip; do
        fresh
        model
        case $form in
        quoted | semicolon) extract "$ROWS" 1 -f "$form" ;;
        fixed-width)
            extract "$ROWS" 1 -f fixed
            source_keys "header = no" "columns = customer_id,store_code,$PAYLOAD" \
                "widths = 10, 5, 6, 9, 37, 14, 21, 10, 5, 14, 9, 33"
            ;;
        Windows-1252)
            extract "$ROWS" 1
            iconv -f UTF-8 -t WINDOWS-1252 <"$FILE" >converted
            mv converted "$FILE"
            source_keys "encoding = WINDOWS-1252"
            ;;
        "200 columns")
            extract $((ROWS / 10)) 1 -t wide
            model -e '/^columns/d'
            ;;
        gzip) extract "$ROWS" 1 ;;
        esac
        bytes=$(stat -c %s "$FILE")
        if [[ $form == gzip ]]; then
            gzip -3 "$FILE"
            file_form "$form" "$bytes" 0.6
        else
            file_form "$form" "$bytes" 0.7
        fi
    done
}

shape_multi_active() {
    need_reference
    fresh
    model -e '/^parent/a multi_active = yes'
    two_days "$SHAPE" "$ROWS" -g 2
    expect_rows vault.sat_customer_current "$FILE_ROWS"
    against_reference "multi-active satellite" "plain satellite" 1.5
}

shape_effectivity() {
    effectivity "effectivity satellite"
}

shape_driving_key() {
    effectivity "effectivity with driving key" "driving_key = customer"
}

shape_non_historized() {
    need_reference
    fresh
    model -e "/^hubs/a columns = $PAYLOAD" -e '/^\[satellite/Q'
    two_days "$SHAPE" "$ROWS" -c 0
    expect_rows vault.link_customer_store "$KEYS"
    against_reference "non-historized link" "plain satellite" 1.5
}

shape_rules() {
    thrice rules_round rules.{plain,constants,expressions,failing}.1 rules.{plain,constants,expressions}.2
    within "constants in keys, first load" rules.constants.1 "no constants" "$(seconds rules.plain.1)" 1.1
    within "constants in keys, changed day" rules.constants.2 "no constants" "$(seconds rules.plain.2)" 1.1
    within "five rules, first load" rules.expressions.1 "no rules" "$(seconds rules.plain.1)" 1.5
    within "five rules, changed day" rules.expressions.2 "no rules" "$(seconds rules.plain.2)" 1.2
    within "a rule fails on 0.1% of the rows" rules.failing.1 "on none" "$(seconds rules.expressions.1)" 2
    little_memory "hard rules" rules.{constants,expressions,failing}.1 rules.{constants,expressions}.2
}

# The source database is on the same server, so its share of the work is in the time.
shape_query() {
    local day origin
    need_reference
    fresh
    origin=$(pg_database "$SERVER" origin)
    DVLOAD_URL=$origin sql -f "$HERE/hand/hand-setup.sql"
    model -e '/^files/d'
    source_keys "query = SELECT * FROM hand.raw" "connect = $origin"
    for day in 1 2; do
        extract "$ROWS" $day
        DVLOAD_URL=$origin sql -c "TRUNCATE hand.raw" \
            -c "\\copy hand.raw FROM $FILE (FORMAT csv, HEADER)" -c "VACUUM ANALYZE hand.raw"
        timed query.$day dvload run
    done
    expect_vault
    against_reference "query source" "the same as a file" 1.5
}
