# shellcheck shell=bash
# Passwords, and PgBouncer between dvload and the warehouse.
# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"

SECRET=s3cr3tw0rd

# with_password URL
with_password() {
    echo "${1/@/:$SECRET@}"
}

# try ARGUMENT...: whatever comes of it, the output goes to ./said.
try() {
    "$DVLOAD" "$@" >>said 2>&1 || true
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
    for command in check run status history explain profile verify 'replay --from start' \
        'report -o report.html' 'sql select(1)'; do
        read -ra words <<<"$command"
        try --url "$url" "${words[@]}"
        DVLOAD_URL=$url try --json "${words[@]}"
    done
    assert_current 1=A
    assert_contains said 'could not fetch source "lost"'
    "$PG_BIN/pg_dump" -f warehouse.sql "$DVLOAD_URL"
    assert_eq "$(grep -rl --exclude=dvload.ini $SECRET . || true)" '' "files with the password"
}

test_no_password_is_printed_from_a_bad_url() {
    local url nowhere=${PWD//\//%2F}
    vault full
    for url in "postgresql://etl:$SECRET@$nowhere/dwh" "postgresql://etl:$SECRET%zz@$nowhere/dwh" \
        "postgresql://etl@$nowhere/dwh?password=$SECRET&colour=red" "postgresql://etl:$SECRET@[/dwh" \
        "host=$PWD password=x $SECRET" "mysql://etl:$SECRET@$nowhere/dwh"; do
        PGHOST=$PWD "$DVLOAD" --url "$url" run >out 2>err && fail "connected to $url"
        assert_contains err error
        assert_lacks err $SECRET
        assert_lacks out $SECRET
    done
}

# through_pgbouncer MODE: sets BOUNCED to the URL of a PgBouncer that listens on a Unix socket only.
through_pgbouncer() {
    local program folder=$TEST_STATE/bouncer as=()
    if on_citus; then skip "needs the tests' own server"; fi
    program=$(PATH=$PATH:/usr/sbin command -v pgbouncer) || skip "pgbouncer is not installed"
    install -d -o "$(pg_account)" "$folder"
    echo "\"$PG_ROLE\" \"\"" >"$folder/users"
    lines '[databases]' "* = host=$TEST_SERVER" '[pgbouncer]' "unix_socket_dir = $folder" \
        'listen_port = 5432' 'auth_type = trust' "auth_file = $folder/users" "pool_mode = $1" >"$folder/ini"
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

test_pgbouncer_in_transaction_mode_is_refused() {
    through_pgbouncer transaction
    vault full
    day 1 1,A
    expect_exit 2 --url "$BOUNCED" run
    assert_said session
    assert_sql "SELECT to_regnamespace('dvload')" ''
}

test_pgbouncer_in_statement_mode_is_refused() {
    through_pgbouncer statement
    vault full
    expect_exit 2 --url "$BOUNCED" run
}
