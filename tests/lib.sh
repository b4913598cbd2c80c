# shellcheck shell=bash
# What every test_* function in tests/e2e/*/*.sh can use. tests/run calls each in a fresh bash with
# `set -euo pipefail`, in an empty folder, and afterwards stops whatever it left running.
#
#   DVLOAD        the program under test. It is also `dvload` on PATH, so `dvload run &` has its pid
#   DVLOAD_PLAIN  the program without sanitisers, for tests of memory use
#   DVLOAD_URL    an empty database that an ordinary role owns
#   ROOT          the checkout
#   TOOLS         the folder of the programs built from tests/tools/*.c
#   PG_BIN        the folder of psql, pg_dump and the server
#
# A line `TIME_LIMIT=SECONDS` in a test file raises its tests' limit.

# shellcheck source=scripts/postgres.sh
source "$ROOT/scripts/postgres.sh"

# The marker fails the test also from a subshell whose status nobody reads.
fail() {
    local depth
    echo "FAILED: $*"
    for ((depth = 1; depth < ${#FUNCNAME[@]} - 1; depth++)); do
        echo "  in ${FUNCNAME[depth]}, ${BASH_SOURCE[depth]#"$ROOT/"}:${BASH_LINENO[depth - 1]}"
    done
    : >"$TEST_STATE/failed"
    exit 1
} >>"$TEST_STATE/log"

skip() {
    echo "$*" >"$TEST_STATE/skipped"
    exit 0
}

# expect_exit STATUS ARGUMENT...: runs dvload, with stdout in ./out and stderr in ./err.
expect_exit() {
    local status=0
    "$DVLOAD" "${@:2}" >out 2>err || status=$?
    if ((status != $1)) || grep -qaE "$SANITISER_REPORT" err; then
        fail "dvload ${*:2}: exit status $status, expected $1"$'\n'"$(head -v -n 60 out err)"
    fi
}

ok() {
    expect_exit 0 "$@"
}

# q SQL: rows from the warehouse, fields joined by |, times in UTC.
q() {
    PGTZ=UTC PGCLIENTENCODING=UTF8 PGOPTIONS='-c client_min_messages=warning' \
        "$PG_BIN/psql" -XqAt -v ON_ERROR_STOP=1 -d "$DVLOAD_URL" -c "$1"
}

# admin SQL...: as the superuser of this test's server, in the database postgres.
admin() {
    pg_admin "$TEST_SERVER" "$@"
}

# assert_eq ACTUAL EXPECTED [WHAT]
assert_eq() {
    [[ $1 == "$2" ]] || fail "${3:-values differ}"$'\n--- got\n'"$1"$'\n--- expected\n'"$2"
}

# assert_sql SQL EXPECTED
assert_sql() {
    local rows
    rows=$(q "$1") || fail "query failed: $1"
    assert_eq "$rows" "$2" "$1"
}

# assert_contains FILE TEXT
assert_contains() {
    [[ $(<"$1") == *"$2"* ]] || fail "$1 lacks \"$2\""$'\n'"$(head -n 60 "$1")"
}

# assert_lacks FILE TEXT
assert_lacks() {
    [[ -f $1 && $(<"$1") != *"$2"* ]] || fail "$1 has \"$2\""$'\n'"$(head -n 60 "$1")"
}

# assert_said TEXT: in ./out or ./err.
assert_said() {
    [[ $(cat out err) == *"$1"* ]] || fail "dvload did not say \"$1\""$'\n'"$(head -n 60 out err)"
}

# Whether DVLOAD_URL names the Citus cluster.
on_citus() {
    [[ -n ${TEST_CITUS_URL:-} && ${DVLOAD_URL:-} == "$TEST_CITUS_URL" ]]
}

# Writes dvload.ini from stdin. On Citus the warehouse is made a distributed one.
config() {
    cat >dvload.ini
    if ! on_citus || grep -q '^distributed' dvload.ini; then
        return 0
    elif grep -q '^\[warehouse\]' dvload.ini; then
        sed -i '/^\[warehouse\]/a distributed = citus' dvload.ini
    else
        # The last section stays last, so that a test can append keys to it.
        local last
        last=$(awk '/^\[/ { line = NR } END { print line ? line : 1 }' dvload.ini)
        sed -i "${last}i [warehouse]\\ndistributed = citus" dvload.ini
    fi
}

# deliver NAME: writes inbox/NAME from stdin.
deliver() {
    mkdir -p "$(dirname "inbox/$1")"
    cat >"inbox/$1"
}

# Prints the URL of one more empty database. It is never on Citus.
new_database() {
    local name=scratch_${BASHPID}_$SRANDOM
    if [[ $TEST_SERVER != "$TEST_STATE"/* ]]; then echo "$name" >>"$TEST_STATE/databases"; fi
    pg_database "$TEST_SERVER" "$name"
}

# Drops every schema of the warehouse but public and the server's own.
empty_warehouse() {
    local drop
    drop=$(q "SELECT format('DROP SCHEMA %I CASCADE;', nspname) FROM pg_namespace
               WHERE nspname ~ '(stage|vault|mart|dvload)\$'")
    [[ -z $drop ]] || q "$drop"
}

# Points DVLOAD_URL at a server that this test alone uses.
own_server() {
    if on_citus && [[ ${TEST_FILE##*/} != citus* ]]; then skip "needs a server of its own"; fi
    TEST_SERVER=$TEST_STATE/pg
    cp -a "$TEST_TEMPLATE" "$TEST_SERVER"
    start_server
    DVLOAD_URL=$(new_database)
}

start_server() {
    pg_start "$TEST_STATE/pg"
}

stop_server() {
    pg_stop "$TEST_STATE/pg" fast
}

# Leaves the server down. start_server then runs recovery, which empties unlogged tables.
crash_server() {
    pg_stop "$TEST_STATE/pg" immediate
}
