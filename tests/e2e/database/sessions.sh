# shellcheck shell=bash
# What a role, a server or a scheduler may impose: settings, limits, silence and signals.
# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"

# impose SETTING...: on later sessions of this database. Those that the server lacks are left out.
impose() {
    local setting
    if on_citus; then skip "changes the database's settings"; fi
    for setting; do
        if [[ -z $(admin "SELECT 1 FROM pg_settings WHERE name ILIKE '${setting%%=*}'") ]]; then continue; fi
        admin "ALTER DATABASE ${DVLOAD_URL##*/} SET $setting"
    done
}

lift_settings() {
    admin "ALTER DATABASE ${DVLOAD_URL##*/} RESET ALL"
}

test_odd_settings_change_nothing() {
    impose array_nulls=off quote_all_identifiers=on transform_null_equals=on exit_on_error=on \
        standard_conforming_strings=off bytea_output=escape DateStyle=German "TimeZone='Asia/Tokyo'"
    local HEADER=id,v,born dimension=('[dimension item]' 'source = item' 'key = id')
    vault full 'type.born = date' "${dimension[@]}"
    load 1 1,A,1990-02-01 2,A,
    # An edit makes dvload compare its tables with the config.
    vault full 'type.born = date' 'max_rejects = 50%' "${dimension[@]}"
    load 2 '1,B\,1990-02-03' 2,A,
    ok replay --from start
    ok verify --deep
    ok sql "SELECT ('{NULL}'::text[])[1] IS NULL AS is_null" --format csv
    assert_eq "$(tr -d '\r' <out)" $'is_null\nt'
    lift_settings
    assert_current '1=B\ 2=A'
    assert_count mart.dim_item 3
}

test_timeouts_end_neither_a_load_nor_the_wait_for_one() {
    local first
    if on_citus; then skip "needs a trigger"; fi
    vault full
    load 1 1,A
    q "CREATE FUNCTION public.pause() RETURNS trigger LANGUAGE plpgsql
           AS 'BEGIN PERFORM pg_sleep(2); RETURN NULL; END';
       CREATE TRIGGER pause AFTER INSERT ON vault.sat_item EXECUTE FUNCTION public.pause()"
    impose statement_timeout=900 lock_timeout=100 transaction_timeout=900 idle_session_timeout=900 \
        idle_in_transaction_session_timeout=900
    day 2 1,B
    "$DVLOAD" run &>first &
    first=$!
    wait_for "SELECT count(*) > 0 FROM pg_stat_activity
               WHERE datname = current_database() AND wait_event = 'PgSleep'"
    ok run
    assert_said 'Waiting for'
    wait "$first" || fail "$(<first)"
    assert_lacks first 'Trying again'
    assert_history 1 'A B'
}

test_the_server_is_asked_to_notice_a_lost_client() {
    ok sql "SELECT string_agg(name, ' ' ORDER BY name) FROM pg_settings
             WHERE name LIKE 'tcp%' AND source = 'session'" --format csv
    assert_contains out 'tcp_keepalives_count tcp_keepalives_idle tcp_keepalives_interval tcp_user_timeout'
}

limit_connections() {
    if on_citus; then skip "changes the database's limit"; fi
    admin "ALTER DATABASE ${DVLOAD_URL##*/} CONNECTION LIMIT $1"
}

# build: also tsan
test_two_connections_are_enough_for_any_number_of_jobs() {
    local i
    vault full '[warehouse]' 'jobs = 8'
    for i in 1 2; do
        { lines "$HEADER" && numbered 12000 "$(printf %0100d $i)"; } | deliver "item_$(date_of $i).csv"
    done
    limit_connections 2
    ok run
    ok replay --from start
    assert_count vault.sat_item 24000
}

test_one_connection_is_refused_with_the_number_that_is_needed() {
    vault full
    load 1 1,A
    day 2 1,B
    limit_connections 1
    expect_exit 1 profile
    assert_said 'too many connections'
    assert_said 'at least two'
}

# freeze PID...: until the test ends.
freeze() {
    kill -STOP "$@"
    # shellcheck disable=SC2064
    trap "kill -CONT $*" EXIT
}

# Sets SILENT to the URL of a server that takes connections and never answers.
silent_server() {
    local url=$DVLOAD_URL
    own_server
    SILENT=$DVLOAD_URL DVLOAD_URL=$url
    freeze "$(head -n 1 "$TEST_SERVER/data/postmaster.pid")"
}

test_a_silent_server_is_given_up_for_the_next_host_or_source() {
    local answering=$TEST_SERVER
    silent_server
    vault full '[source crm]' "connect = $SILENT" 'query = SELECT 1' 'extract = full' 'timeout = 2 seconds'
    day 1 1,A
    expect_exit 1 run
    assert_said 'timeout expired'
    assert_current 1=A
    ok --url "host=$TEST_SERVER,$answering user=$PG_ROLE dbname=${DVLOAD_URL##*/} connect_timeout=2" status
}

test_the_first_signal_ends_the_wait_for_a_connection() {
    silent_server
    vault full
    env --block-signal=TERM "$DVLOAD" --url "$SILENT" status >out 2>err &
    PID=$!
    until find "/proc/$PID/fd" -lname 'socket:*' 2>/dev/null | grep -q .; do sleep 0.02; done
    kill -TERM "$PID"
    finish_with 1
    assert_eq "$(<err)" 'error: interrupted'
}

test_the_first_signal_ends_a_statement_that_cannot_be_cancelled() {
    own_server
    start sql 'SELECT pg_sleep(100)'
    wait_for "SELECT count(*) > 0 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
    freeze "$(head -n 1 "$TEST_SERVER/data/postmaster.pid")"
    kill -TERM "$PID"
    finish_with 1
    assert_said 'could not tidy up'
}

test_a_command_is_judged_by_its_status_when_sigchld_was_ignored() {
    FROM='command = cat export.csv' vault full
    env --ignore-signal=CHLD "$DVLOAD" run >out 2>err &
    PID=$!
    finish_with 1
    assert_contains err 'exited with status 1'
    lines id,v 1,A >export.csv
    env --ignore-signal=CHLD "$DVLOAD" run
    assert_current 1=A
}

test_a_source_may_be_as_old_as_postgresql_10() {
    [[ -x ${OLD_PG_BINDIR:-}/initdb ]] || skip "OLD_PG_BINDIR is not set"
    local old=$TEST_STATE/old url
    PG_BIN=$OLD_PG_BINDIR pg_create "$old"
    PG_BIN=$OLD_PG_BINDIR pg_start "$old"
    # shellcheck disable=SC2064
    trap "PG_BIN=$OLD_PG_BINDIR pg_stop '$old' immediate" EXIT
    url=$(pg_database "$old" crm)
    "$PG_BIN/psql" -Xq "$url" -c "CREATE TABLE items AS SELECT 1 AS id, 'A'::text AS v, 1 AS n"
    FROM='query = SELECT * FROM items' vault delta "connect = $url" 'watermark = n'
    ok run
    "$PG_BIN/psql" -Xq "$url" -c "UPDATE items SET v = 'B'"
    ok run
    assert_history 1 'A B'
}
