# shellcheck shell=bash
# A tiny model for most tests: the source "item", keyed by id, with one file a day in March 2026.

HEADER=id,v
# shellcheck disable=SC2034
PARTS='files = inbox/item_{date}_{part}.csv' DIMENSION=('[dimension item]' 'source = item' 'key = id')

# lines LINE...
lines() {
    printf '%s\n' "$@"
}

# item_source full|delta [LINE...]: the lines are further settings, and then further sections.
item_source() {
    lines '[source item]' "${FROM:-files = inbox/item_{date\}.csv}" "extract = $1" "${@:2}"
}

# vault full|delta [LINE...]: a config with hub_item and sat_item. KEY, HUB, SATELLITE and FROM
# change the key, add settings to those two sections and replace the `files` line.
vault() {
    {
        lines '[hub item]' "from.item = ${KEY:-id}" "${HUB:-}"
        lines '[satellite item]' 'source = item' 'parent = item' "${SATELLITE:-}"
        item_source "$@"
    } | config
}

# link_vault [LINE...]: a full extract for sat_item, on a link between id and v.
link_vault() {
    {
        lines '[hub id]' 'from.item = id' '[hub v]' 'from.item = v'
        lines '[link item]' 'source = item' 'hubs = id, v'
        lines '[satellite item]' 'source = item' 'parent = item' 'columns = none'
        item_source full "$@"
    } | config
}

# day DAY [ROW...]: delivers the item file of that day, under HEADER.
day() {
    lines "$HEADER" "${@:2}" | deliver "item_$(date_of "$1").csv"
}

# part DAY NAME [ROW...]: one of several files of that day. FROM=$PARTS joins them to one batch.
part() {
    lines "$HEADER" "${@:3}" | deliver "item_$(date_of "$1")_$2.csv"
}

# undated TIME [ROW...]: delivers item.csv, which only its modification time dates.
undated() {
    lines "$HEADER" "${@:2}" | deliver item.csv
    touch -d "$1 UTC" inbox/item.csv
}

# raw_day DAY FORMAT: the same from a printf format.
raw_day() {
    # shellcheck disable=SC2059
    printf -- "$2" | deliver "item_$(date_of "$1").csv"
}

# load DAY [ROW...]
load() {
    day "$@"
    ok run
}

date_of() {
    printf '2026-03-%02d' "$1"
}

# numbered COUNT [VALUE]: the rows 1,VALUE to COUNT,VALUE.
numbered() {
    seq -f "%.0f,${2:-A}" "$1"
}

# held TEXT...: `run` holds a batch and says each of the texts, of which there is at least one.
held() {
    local text
    (($# > 0)) || fail "held needs a text that tells the cause"
    expect_exit 3 run
    for text; do assert_said "$text"; done
}

# Runs the replay that the last command's hint gave.
follow_hint() {
    local words
    read -ra words < <(grep -ohP '"dvload \Kreplay --from [^"]*' out err) ||
        fail "no replay in the hint"$'\n'"$(cat out err)"
    ok "${words[@]}"
}

# Appends to the config the dated sections that the last command printed.
paste_sections() {
    sed -n '/^ *\[source .* until /,$p' err | grep -E '^ *(\[source|[a-z_.]+ =)' >>dvload.ini
}

# assert_history KEY VALUES: v in each satellite row of the key, - for a delete and ~ for NULL.
assert_history() {
    assert_sql "SELECT string_agg(CASE WHEN is_deleted THEN '-' ELSE coalesce(v::text, '~') END,
                                  ' ' ORDER BY load_dts)
                  FROM vault.sat_item_history WHERE id::text = '$1'" "$2"
}

# assert_current 'KEY=VALUE ...'
assert_current() {
    assert_sql "SELECT string_agg(id || '=' || coalesce(v::text, '~'), ' '
                                  ORDER BY id::text COLLATE \"C\")
                  FROM vault.sat_item_current" "$1"
}

# assert_count TABLE COUNT: without the ghost row.
assert_count() {
    assert_sql "SELECT count(*) FROM $1 WHERE batch_id <> 0" "$2"
}

# assert_loaded DAYS [SOURCE]: the days of the loaded batches, in load order.
assert_loaded() {
    assert_sql "SELECT string_agg(to_char(extract_dts, 'FMDD'), ' ' ORDER BY load_dts)
                  FROM dvload.batches WHERE status = 'loaded' AND source = '${2:-item}'" "$1"
}

# assert_statuses STATUSES: of all batches, by id.
assert_statuses() {
    assert_sql "SELECT string_agg(status, ' ' ORDER BY batch_id) FROM dvload.batches" "$1"
}

# batch_of DAY [SOURCE]: the id of that day's newest batch.
batch_of() {
    q "SELECT max(batch_id) FROM dvload.batches
        WHERE source = '${2:-item}' AND extract_dts = '$(date_of "$1")'"
}

# dump [COLUMN...]: every row of the vault and the mart, less those columns.
dump() {
    local select
    select=$(q "SELECT string_agg(format(
                    'SELECT %L, jsonb_strip_nulls(to_jsonb(t)) - %L::text[] FROM %I.%I t;',
                    tablename, string_to_array('$*', ' '), schemaname, tablename), '')
                  FROM pg_tables WHERE schemaname IN ('vault', 'mart')")
    q "$select" | LC_ALL=C sort
}

# assert_same ACTUAL-FILE EXPECTED-FILE [WHAT]
assert_same() {
    [[ -s $2 ]] || fail "$2 is empty"
    cmp -s "$1" "$2" || fail "${3:-$1 differs from $2} (< got, > expected)"$'\n'"$(diff "$1" "$2" | head -n 40)"
}

# assert_dump FILE [COLUMN...]: the warehouse is as `dump COLUMN...` once wrote it.
assert_dump() {
    dump "${@:2}" >dump.now
    assert_same dump.now "$1" "the warehouse differs from $1"
}

# whole TABLE: a subquery that reads it whole, so that any join of it also works on a cluster.
whole() {
    echo "(SELECT * FROM $1 OFFSET 0)"
}

# as_superuser SQL: in the warehouse's database.
as_superuser() {
    admin "\\connect $(q 'SELECT current_database()')" "$1"
}

# warehouse_setting LINE: adds it to a config that was written without [warehouse].
warehouse_setting() {
    if on_citus; then sed -i "/^distributed/a $1" dvload.ini; else lines '[warehouse]' "$1" >>dvload.ini; fi
}

# restore_dump FILE: runs what pg_dump wrote.
# On Citus that gives plain tables, which the next command distributes.
restore_dump() {
    sed '/^COMMENT ON EXTENSION citus/d' "$1" | "$PG_BIN/psql" -Xq -v ON_ERROR_STOP=1 "$DVLOAD_URL" >/dev/null
    if on_citus; then
        q 'DROP SCHEMA stage CASCADE'
        q 'UPDATE dvload.warehouse SET distributed = false'
    fi
}

# Opens a session; `ask SQL` then puts one line of its answer in ANSWER.
open_reader() {
    coproc READER { "$PG_BIN/psql" -XqAt "$DVLOAD_URL" 2>&1; }
}

# shellcheck disable=SC2034
ask() {
    echo "$1;" >&"${READER[1]}"
    read -rt 30 ANSWER <&"${READER[0]}"
}

# Goes on with an empty warehouse. The folder stays as it is.
switch_warehouse() {
    if on_citus; then empty_warehouse; else DVLOAD_URL=$(new_database); fi
    export DVLOAD_URL
}

# Goes on with an empty warehouse, inbox and archive.
start_over() {
    empty_warehouse
    rm -rf inbox archive
}

# wait_for SQL: until it gives true.
wait_for() {
    local deadline=$((SECONDS + 30))
    until [[ $(q "$1") == t ]]; do
        ((SECONDS < deadline)) || fail "waited in vain for: $1"
        sleep 0.02
    done
}

# Sessions of this database that wait for a table.
BLOCKED="pg_stat_activity WHERE datname = current_database() AND wait_event = 'relation'"

# block TABLE: another session keeps writers out of it until `unblock`.
block() {
    PGAPPNAME=blocker q "BEGIN; LOCK $1 IN EXCLUSIVE MODE; SELECT pg_sleep(100)" &>/dev/null &
    wait_for "SELECT count(*) > 0 FROM pg_stat_activity
               WHERE datname = current_database() AND application_name = 'blocker'
                 AND wait_event = 'PgSleep'"
}

unblock() {
    q "SELECT pg_terminate_backend(pid) FROM pg_stat_activity
        WHERE datname = current_database() AND application_name = 'blocker'" >/dev/null
}

# start ARGUMENT...: dvload in the background, with its id in PID.
start() {
    env --default-signal=INT "$DVLOAD" "$@" >out 2>err &
    PID=$!
}

# start_blocked ARGUMENT...: returns once dvload waits for the blocked table.
start_blocked() {
    start "$@"
    wait_for "SELECT count(*) > 0 FROM $BLOCKED"
}

# await_note TEXT: until the dvload that was started has said it.
await_note() {
    local deadline=$((SECONDS + 30))
    until grep -qwF "$1" out err; do
        ((SECONDS < deadline)) || fail "dvload did not say \"$1\""$'\n'"$(cat out err)"
        sleep 0.05
    done
}

# Waits for the dvload that was started, and puts its exit status in STATUS.
finish() {
    STATUS=0
    wait "$PID" 2>/dev/null || STATUS=$?
    if grep -qaE "$SANITISER_REPORT" err; then fail "$(<err)"; fi
}

# finish_with STATUS
finish_with() {
    finish
    ((STATUS == $1)) || fail "exit status $STATUS, expected $1"$'\n'"$(cat out err)"
}

# Adds the source "note", which also feeds hub_item: `vault full "${NOTES[@]}"`, with HUB=$NOTE_KEY.
# shellcheck disable=SC2034
NOTE_KEY='from.note = id' NOTES=(
    '[source note]' 'files = inbox/note_{date}.csv' 'extract = delta'
    '[satellite note]' 'source = note' 'parent = item'
)

# note DAY [ROW...]
note() {
    lines id,text "${@:2}" | deliver "note_$(date_of "$1").csv"
}
