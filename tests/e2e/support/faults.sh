# shellcheck shell=bash
# Faults at random moments. Source workload.sh first.

# strike MILLISECONDS ARGUMENT...: runs dvload and, at some moment within that time, kills it or crashes
# the server. It counts the faults that hit in `kills` and `crashes`.
strike() {
    local pause=$(((RANDOM * 32768 + RANDOM) % $1)) server expected='@(0|3|137)'
    shift
    start "$@"
    sleep "${pause}e-3"
    if chance 67 || { on_citus && [[ -z ${DVLOAD_TEST_CITUS_CRASH:-} ]]; }; then
        trace "kill after $pause ms: $*"
        kill -KILL "$PID" 2>/dev/null || true
        finish
        if ((STATUS == 137)); then kills=$((kills + 1)); fi
    elif on_citus && kill -0 "$PID" 2>/dev/null; then
        trace "worker crash after $pause ms: $*"
        bash -c "$DVLOAD_TEST_CITUS_CRASH"
        crashes=$((crashes + 1))
        expected='@(0|1|3)'
        finish
    elif kill -0 "$PID" 2>/dev/null; then
        trace "crash after $pause ms: $*"
        read -r server <"$TEST_SERVER/data/postmaster.pid"
        kill -QUIT "$server"
        if kill -0 "$PID" 2>/dev/null; then crashes=$((crashes + 1)); fi
        while [[ -e $TEST_SERVER/data/postmaster.pid ]]; do sleep 0.01; done
        start_server
        expected='@(0|1|3)'
        finish
    else
        finish
    fi
    # shellcheck disable=SC2053
    [[ $STATUS == $expected ]] || fail "exit status $STATUS"$'\n'"$(cat out err)"
}
