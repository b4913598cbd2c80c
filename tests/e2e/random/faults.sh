# shellcheck shell=bash
# Kills and server crashes at random moments. FAULTS says how many must hit a running dvload.
# FAULTS_REPORT names a file that gets the count.
# shellcheck source=tests/e2e/support/workload.sh
source "$ROOT/tests/e2e/support/workload.sh"

# shellcheck source=tests/e2e/support/faults.sh
source "$ROOT/tests/e2e/support/faults.sh"

# shellcheck disable=SC2034
TIME_LIMIT=300
ROUNDS=${ROUNDS:-3}
FAULTS=${FAULTS:-8}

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

disturbed() {
    step=$((step + 1))
    if [[ $1 == replay ]]; then state >before; fi
    strike "${milliseconds[step]}" "$@"
    if chance 30; then strike "${milliseconds[step]}" run --date "$today"; fi
    if [[ $1 == replay ]]; then
        state >now
        cmp -s now before || assert_same now "after.$step" "a replay was left half done"
        ok "$@"
    else
        ok run --date "$today"
    fi
    state >now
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
