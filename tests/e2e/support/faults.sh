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

# kill_within MILLISECONDS ARGUMENT...: runs dvload and kills it at some moment within that time. It
# counts the kills that hit in `kills`. This and the next two need only items.sh.
kill_within() {
    local pause=$(((RANDOM * 32768 + RANDOM) % $1))
    start "${@:2}"
    sleep "${pause}e-3"
    kill -KILL "$PID" 2>/dev/null || true
    finish
    [[ $STATUS == @(0|137) ]] || fail "exit status $STATUS"$'\n'"$(cat out err)"
    if ((STATUS == 137)); then kills=$((kills + 1)); fi
}

# milliseconds_of COMMAND...
milliseconds_of() {
    local began=${EPOCHREALTIME//[.,]/}
    "$@"
    echo $(((${EPOCHREALTIME//[.,]/} - began) / 1000 + 1))
}

# with_little_room KIB COMMAND...: as on a full disk, a write fails once its file has that size.
with_little_room() {
    (trap '' XFSZ && ulimit -f "$1" && "${@:2}")
}
