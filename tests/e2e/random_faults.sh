# shellcheck shell=bash
# Kills and server crashes at random moments. FAULTS says how many must hit a running dvload.
# FAULTS_REPORT names a file that gets the count.
# shellcheck source=tests/e2e/support/workload.sh
source "$ROOT/tests/e2e/support/workload.sh"

# shellcheck disable=SC2034
TIME_LIMIT=300
ROUNDS=${ROUNDS:-3}
FAULTS=${FAULTS:-12}

# script STEP: the loads and replays of one history, each given to `STEP ARGUMENT...`.
script() {
    local n late
    step=0
    late=customer_$(date_of 2).csv
    for ((n = 1; n <= ROUNDS; n++)); do
        today=$(date_of $n)
        send sent/*_"$today".csv
        if ((n == 2)); then rm {inbox,counted}/"$late"; fi
        "$1" run --date "$today"
    done
    send "sent/$late"
    expect_exit 3 run --date "$today"
    "$1" replay --from "$(date_of 2)" customer
    ok rollback --from "$today" product
    "$1" replay --from "$today" product
    "$1" replay --from "$today"
    ok verify
}

state() {
    content
    q "SELECT source, extract_dts, rows_read FROM dvload.batches WHERE status = 'loaded' ORDER BY 1, 2"
}

# Notes how long each step takes and what it leaves.
undisturbed() {
    local began=${EPOCHREALTIME/[.,]/}
    ok "$@"
    milliseconds[++step]=$(((${EPOCHREALTIME/[.,]/} - began) / 1000))
    state >"after.$step"
}

# strike ARGUMENT...: runs dvload and, at some moment of the step, kills it or crashes the server.
strike() {
    local pause=$(((RANDOM * 32768 + RANDOM) % milliseconds[step])) server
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
        finish
    elif kill -0 "$PID" 2>/dev/null; then
        trace "crash after $pause ms: $*"
        read -r server <"$TEST_SERVER/data/postmaster.pid"
        kill -QUIT "$server"
        if kill -0 "$PID" 2>/dev/null; then crashes=$((crashes + 1)); fi
        while [[ -e $TEST_SERVER/data/postmaster.pid ]]; do sleep 0.01; done
        start_server
        finish
    else
        finish
    fi
    [[ $STATUS == @(0|1|3|137) ]] || fail "exit status $STATUS"$'\n'"$(cat out err)"
}

disturbed() {
    step=$((step + 1))
    if [[ $1 == replay ]]; then state >before; fi
    strike "$@"
    if chance 30; then strike run --date "$today"; fi
    start run --date "$today"
    finish
    state >now
    if [[ $1 == replay && $STATUS == 3 ]] && cmp -s now before; then
        trace "the replay had not begun"
        ok "$@"
        state >now
    elif ((STATUS != 0)); then
        fail "the next run: exit status $STATUS"$'\n'"$(cat out err)"
    fi
    assert_same now "after.$step" "the warehouse differs from the undisturbed one"
    ok verify
}

test_R1_kills_and_crashes_end_in_the_undisturbed_warehouse() {
    local seed kills=0 crashes=0 step today milliseconds=()
    on_citus || own_server
    for ((seed = ${SEED:-1}; kills + crashes < FAULTS; seed++)); do
        generate $seed 24
        pick all changed
        trace "select = $PICKED"
        begin "$PICKED"
        script undisturbed
        assert_model
        for _ in 1 2 3; do
            ((kills + crashes < FAULTS)) || break
            begin "$PICKED"
            script disturbed
        done
    done
    echo "$kills kills and $crashes server crashes" >>"${FAULTS_REPORT:-/dev/stdout}"
}
