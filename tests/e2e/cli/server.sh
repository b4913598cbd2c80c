# shellcheck shell=bash
# The private server: what dvload does when nothing names a warehouse.

HOME_PG=.dvload/server/pg

# A small warehouse in the current folder, with no URL.
private_project() {
    if on_citus; then skip "uses the private server"; fi
    unset DVLOAD_URL
    config <<'END'
[source customer]
files = inbox/customer_{date}.csv
extract = full

[hub customer]
from.customer = id
END
    printf 'id\nC1\nC2\n' | deliver customer_20260101.csv
}

# answer SQL EXPECTED: through dvload's own connection.
answer() {
    ok sql "SELECT 'is:' || ($1) || ':' AS answer"
    assert_contains out "is:$2:"
}

postmaster() {
    head -n 1 $HOME_PG/data/postmaster.pid
}

server_url() {
    dvload server status --json | grep -o 'postgresql://[^"]*'
}

# Waits until the process has ended.
await_end() {
    while [[ -e /proc/$1/cwd ]]; do sleep 0.02; done
}

test_run_starts_a_server_that_keeps_its_data() {
    private_project
    ok server status
    ok server stop
    [[ ! -e .dvload ]] || fail "status or stop made a server"

    # The pipe closes only if the server has not inherited it.
    dvload run 2>&1 3>&1 | cat >out
    assert_contains out "private"
    local pid
    pid=$(postmaster)
    ok server start
    assert_eq "$(postmaster)" "$pid"
    assert_eq "$(<.dvload/.gitignore)" "*"
    [[ $(ps -o sid= -p "$pid") != "$(ps -o sid= -p $$)" ]] || fail "Ctrl-C would reach the server"
    answer "SELECT rolsuper OR rolcreaterole OR rolcreatedb FROM pg_roles WHERE rolname = user" false
    answer "SELECT concat_ws(',', current_setting('listen_addresses'), current_setting('fsync'),
                             current_setting('server_encoding'), upper('é'))" ,on,UTF8,É

    ok server stop
    [[ ! -e /proc/$pid/cwd && ! -e $HOME_PG/data/postmaster.pid ]] || fail "the server still runs"
    ok server stop
    answer "SELECT count(*) FROM vault.hub_customer WHERE batch_id > 0" 2
}

test_runs_at_once_share_one_server() {
    private_project
    local pids=() pid
    for _ in 1 2 3; do
        dvload run &
        pids+=($!)
    done
    for pid in "${pids[@]}"; do wait "$pid"; done
    assert_eq "$(grep -c 'starting PostgreSQL' .dvload/server/log)" 1
    answer "SELECT count(*) FROM dvload.batches" 1
}

test_a_kill_during_initdb_leaves_nothing_in_the_way() {
    private_project
    dvload server start &
    local pid=$! initdb
    until [[ -e $HOME_PG/data.new/global/pg_control ]]; do sleep 0.01; done
    initdb=$(pgrep -P $pid)
    kill -KILL $pid "$initdb"
    ok run
    answer "SELECT count(*) FROM vault.hub_customer WHERE batch_id > 0" 2
}

test_restart_after_a_crash_and_with_a_reused_pid() {
    private_project
    ok run
    local pid
    pid=$(postmaster)
    kill -KILL "$pid"
    await_end "$pid"
    answer "SELECT count(*) FROM vault.hub_customer WHERE batch_id > 0" 2

    # After a reboot the old id may be any process of the same account, here another server's.
    pid=$(postmaster)
    kill -KILL "$pid"
    await_end "$pid"
    sed -i "1s/.*/$(head -n 1 "$TEST_SERVER/data/postmaster.pid")/" \
        $HOME_PG/data/postmaster.pid $HOME_PG/.s.PGSQL.5432.lock
    ok server stop
    assert_eq "$(admin 'SELECT 1')" 1 "the other server"
    answer "SELECT count(*) FROM vault.hub_customer WHERE batch_id > 0" 2
}

test_any_folder_will_do() {
    local top=$PWD folder url
    mkdir -m 700 closed
    mkdir closed/first
    cd closed/first || exit
    private_project
    ok run
    for folder in "it's \"a\" 100% b&c=d é" "a,b" "$(printf 'deep%.0s' {1..60})"; do
        ok server stop
        mv "$PWD" "$top/closed/$folder"
        cd "$top/closed/$folder" || exit
        answer "SELECT count(*) FROM vault.hub_customer WHERE batch_id > 0" 2
        url=$(server_url)
        DVLOAD_URL=$url assert_sql "SELECT count(*) FROM dvload.batches" 1
    done

    # Programs that tidy /tmp may take the short way to the socket.
    rm -r "$(readlink .dvload/server/shortcut)"
    answer "SELECT 1" 1
    folder=$(readlink .dvload/server/shortcut)
    assert_eq "$(stat -c %a "$folder" "$top/closed")" $'700\n700'
    ok server stop
    [[ ! -e $folder ]] || fail "$folder is left behind"
}

test_a_copy_of_a_running_project_gets_its_own_server() {
    mkdir original
    cd original || exit
    private_project
    ok run
    cp -a . ../copy
    cd ../copy || exit
    ok sql "DROP SCHEMA vault CASCADE"
    ok server stop
    cd ../original || exit
    DVLOAD_URL=$(server_url) assert_sql "SELECT count(*) FROM vault.hub_customer WHERE batch_id > 0" 2
}

test_libpq_variables_do_not_redirect_it() {
    private_project
    printf '[other]\nhost=%s\ndbname=postgres\noptions=-c default_transaction_read_only=on\n' \
        "$TEST_SERVER" >services
    PGHOST=$TEST_SERVER PGHOSTADDR=no-address PGPORT=1 PGUSER=postgres PGDATABASE=postgres \
        PGDATA=$PWD/elsewhere PGOPTIONS='-c default_transaction_read_only=on' PGSSLMODE=require \
        PGGSSENCMODE=require PGCHANNELBINDING=require PGTARGETSESSIONATTRS=standby \
        PGREQUIREAUTH=scram-sha-256 ok run
    PGSERVICEFILE=$PWD/services PGSERVICE=other \
        answer "SELECT current_database() || current_setting('transaction_read_only')" warehouseoff
}

test_only_its_owner_can_reach_it() {
    private_project
    ok server start
    chmod -R go+rX .dvload/server
    chmod 700 $HOME_PG/data
    ok server status
    assert_eq "$(stat -c '%a %u' .dvload/server)" "700 $EUID"
    ((EUID == 0)) || return 0

    local other=(setpriv --reuid 65534 --regid 65534 --clear-groups)
    chmod 755 .dvload
    if "${other[@]}" "$PG_BIN/psql" -X -d "$(server_url)" -c 'SELECT 1' 2>err; then
        fail "another user connected"
    fi
    assert_contains err "Permission denied"
    ok server stop
    chown 65534 .dvload/server
    expect_exit 1 run
    assert_said "belongs to another user"
}

test_a_server_that_cannot_start_says_why() {
    private_project
    PG_BINDIR=$PWD/none expect_exit 1 run
    assert_said "could not find PostgreSQL 15 or later"
    assert_said "PG_BINDIR"

    ok server start
    ok server stop
    echo "shared_buffers = plenty" >>$HOME_PG/data/postgresql.auto.conf
    expect_exit 1 run
    assert_said '"shared_buffers"'

    echo 99 >$HOME_PG/data/PG_VERSION
    expect_exit 1 run
    assert_said "could not find PostgreSQL 99"
}

test_the_server_keeps_no_segment_that_a_logout_would_remove() {
    private_project
    answer "current_setting('dynamic_shared_memory_type')" mmap
}
