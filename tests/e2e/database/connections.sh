# shellcheck shell=bash
# Passwords, and PgBouncer between dvload and the warehouse or a source.
# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"

SECRET=s3cr3tw0rd

# with_password URL
with_password() {
    echo "${1/@/:$SECRET@}"
}

# record STATUS ARGUMENT...: the output is added to ./said.
record() {
    expect_exit "$@"
    cat out err >>said
}

test_no_password_is_printed_or_stored() {
    local url remote command words
    if on_citus; then skip "needs a server without passwords"; fi
    url=$(with_password "$DVLOAD_URL")
    remote=$(with_password "$(new_database)")
    FROM="query = SELECT 1 AS id, 'A' AS v" vault full "connect = $remote" \
        '[source lost]' 'extract = full' 'query = SELECT 1' "connect = ${remote}_missing" \
        '[source web]' 'extract = full' "command = PASSWORD=$SECRET false" \
        '[hub other]' 'from.lost = id' 'from.web = id'
    for command in '0 check' '1 run' '0 status' '0 history' '0 explain item' '1 explain lost' \
        '0 profile item' '1 profile web' '0 verify' '0 replay --from start' \
        '0 report -o report.html' '0 sql select(1)'; do
        read -ra words <<<"$command"
        record "${words[0]}" --url "$url" "${words[@]:1}"
        DVLOAD_URL=$url record "${words[0]}" --json "${words[@]:1}"
    done
    assert_current 1=A
    assert_contains said 'could not fetch source "lost"'
    "$PG_BIN/pg_dump" -f warehouse.sql "$DVLOAD_URL"
    assert_eq "$(grep -rl --exclude=dvload.ini $SECRET . || true)" '' "files with the password"
}

test_no_password_is_printed_from_a_bad_url() {
    local url nowhere=${PWD//\//%2F}
    vault full
    PGHOST=$PWD expect_exit 1 --url "postgresql://etl:$SECRET@$nowhere/dwh" run
    assert_said 'could not connect'
    assert_lacks err $SECRET
    assert_lacks out $SECRET
    for url in "postgresql://etl:$SECRET%zz@$nowhere/dwh" \
        "postgresql://etl@$nowhere/dwh?password=$SECRET&colour=red" "postgresql://etl:$SECRET@[/dwh" \
        "host=$PWD password=x $SECRET" "mysql://etl:$SECRET@$nowhere/dwh"; do
        PGHOST=$PWD expect_exit 2 --url "$url" run
        assert_contains err URL
        assert_lacks err $SECRET
        assert_lacks out $SECRET
    done
}

# The password's end is spelled as a socket folder, so that no name is looked up however it is read.
test_no_piece_of_a_password_is_taken_for_the_host() {
    local url here=${PWD//\//%2F}
    vault full
    for url in "postgresql://$here:5432?password=x@$here$SECRET" "postgresql://etl:x@y@$here$SECRET/dwh" \
        "postgresql://etl:x?y@$here$SECRET@$here/dwh" "postgresql://$here:$SECRET/x@$here/dwh"; do
        expect_exit 2 --url "$url" status
        assert_said %40
        assert_lacks err $SECRET
    done
    if on_citus; then return; fi
    ok --url "${DVLOAD_URL/@/:a?b@}" status
    ok --url "$DVLOAD_URL?password=a@b" status
}

test_an_error_has_the_cause_for_each_host() {
    if on_citus; then skip "needs the tests' own server"; fi
    local hosts="host=$PWD,$TEST_SERVER user=$PG_ROLE dbname=$SECRET"
    FROM='query = SELECT 1' vault full "connect = $hosts"
    expect_exit 1 --url "$hosts" status
    assert_said 'No such file'
    assert_said "database \"$SECRET\" does not exist"
    expect_exit 1 run
    assert_said 'No such file'
    assert_said 'database "..." does not exist'
    assert_lacks err "$TEST_SERVER"
}

test_a_sources_address_is_hidden_in_any_language() {
    LANGUAGE=de own_server
    "$PG_BIN/psql" "${DVLOAD_URL%/*}/$SECRET" 2>refusal || true
    grep -q Datenbank refusal || skip "the server has no German messages"
    FROM='query = SELECT 1' vault full "connect = ${DVLOAD_URL%/*}/$SECRET"
    expect_exit 1 run
    assert_said 'Datenbank »...«'
    assert_lacks err $SECRET
}

# through_pgbouncer MODE [SETTING...]: sets BOUNCED to the URL of a PgBouncer that listens on a Unix socket only.
through_pgbouncer() {
    local program folder=$TEST_STATE/bouncer as=()
    if on_citus; then skip "needs the tests' own server"; fi
    program=$(PATH=$PATH:/usr/sbin command -v pgbouncer) || skip "pgbouncer is not installed"
    install -d -o "$(pg_account)" "$folder"
    echo "\"$PG_ROLE\" \"\"" >"$folder/users"
    lines '[databases]' "* = host=$TEST_SERVER" '[pgbouncer]' "unix_socket_dir = $folder" \
        'listen_port = 5432' 'auth_type = trust' "auth_file = $folder/users" "pool_mode = $1" \
        "${@:2}" >"$folder/ini"
    if ((EUID == 0)); then as=(-u "$(id -nu "$(pg_account)")"); fi
    "$program" -q "${as[@]}" "$folder/ini" &
    until [[ -S $folder/.s.PGSQL.5432 ]]; do
        kill -0 $! || fail "pgbouncer did not start"
        sleep 0.02
    done
    BOUNCED=$(pg_url "$folder" "${DVLOAD_URL##*/}")
}

test_pgbouncer_in_session_mode_works() {
    through_pgbouncer session
    vault full
    day 1 1,A
    ok --url "$BOUNCED" run
    day 2 1,B
    ok --url "$BOUNCED" run
    ok --url "$BOUNCED" replay --from start
    ok --url "$BOUNCED" verify
    assert_history 1 'A B'
}

test_pgbouncer_with_a_pool_of_two_loads_with_fewer_workers() {
    through_pgbouncer session 'default_pool_size = 2'
    vault full '[warehouse]' 'jobs = 4'
    { lines "$HEADER" && numbered 9000 "$(printf %0100d 0)"; } | deliver item_2026-03-01.csv
    PGCONNECT_TIMEOUT=2 ok --url "$BOUNCED" run
    assert_count vault.sat_item 9000
}

test_pgbouncer_with_no_connection_free_is_named() {
    through_pgbouncer session 'default_pool_size = 1'
    vault full
    PGCONNECT_TIMEOUT=2 expect_exit 1 --url "$BOUNCED" status
    assert_said 'no connection free'
}

# on_each_pooled COUNT SQL: keeps that many of the pool's connections busy at once.
on_each_pooled() {
    local i clients=()
    for ((i = 0; i < $1; i++)); do
        "$PG_BIN/psql" -XqAt "$BOUNCED" -c "SELECT ($2) FROM pg_sleep(0.5)" &
        clients+=($!)
    done
    for i in "${clients[@]}"; do wait "$i" || fail "a client of the pool failed"; done
}

# PgBouncer itself restores the settings that are left out.
assert_pool_is_clean() {
    assert_eq "$(on_each_pooled "$1" "SELECT string_agg(name, ' ') FROM pg_settings WHERE source = 'session'
        AND name !~* 'application_name|client_encoding|datestyle|timezone|standard_conforming'")" '' \
        "settings left in the pool"
}

# assert_refused CONNECTIONS [SETTING...]
assert_refused() {
    through_pgbouncer transaction "${@:2}"
    on_each_pooled "$1" 1
    vault full
    day 1 1,A
    expect_exit 2 --url "$BOUNCED" run
    assert_said 'pool_mode = session'
    expect_exit 2 --url "$BOUNCED" sql 'SELECT 1'
    assert_said 'pool_mode = session'
    assert_sql "SELECT to_regnamespace('dvload')" ''
    assert_pool_is_clean "$1"
}

test_pgbouncer_in_transaction_mode_is_refused() {
    assert_refused 3
}

test_pgbouncer_that_lends_its_connections_in_turn_is_refused() {
    assert_refused 2 'server_round_robin = 1'
}

test_a_source_behind_pgbouncer_in_transaction_mode_leaves_nothing_there() {
    through_pgbouncer transaction 'server_round_robin = 1'
    q "CREATE TABLE items AS SELECT 1 AS id, date '2026-03-01' AS v;
       ALTER DATABASE ${DVLOAD_URL##*/} SET DateStyle = German"
    on_each_pooled 3 1
    FROM='query = SELECT * FROM items' vault delta "connect = $BOUNCED" 'watermark = id'
    ok run
    assert_current 1=2026-03-01
    assert_pool_is_clean 3
}

test_pgbouncer_in_statement_mode_is_refused() {
    through_pgbouncer statement
    vault full
    expect_exit 2 --url "$BOUNCED" run
    assert_said 'cannot work through a pooler'
}
