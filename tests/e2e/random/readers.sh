# shellcheck shell=bash
# A reader polls while rollbacks and replays are struck by kills and server crashes. FAULTS says how
# many must hit a running dvload. FAULTS_REPORT names a file that gets the counts.
# shellcheck source=tests/e2e/support/workload.sh
source "$ROOT/tests/e2e/support/workload.sh"
# shellcheck source=tests/e2e/support/faults.sh
source "$ROOT/tests/e2e/support/faults.sh"

# shellcheck disable=SC2034
TIME_LIMIT=300
FAULTS=${FAULTS:-12}

# One statement, and so one snapshot: a digest of the targets and the ledger, without load_dts.
DIGEST="SELECT md5(string_agg(t, ',' ORDER BY t)) FROM (
    SELECT concat_ws(' ', id, v, is_deleted, extract_dts) FROM vault.sat_item_history
    UNION ALL SELECT concat_ws(' ', id, text, extract_dts) FROM vault.sat_note_history
    UNION ALL SELECT concat_ws(' ', id, record_source) FROM vault.hub_item
    UNION ALL SELECT concat_ws(' ', id, v, valid_from, valid_to) FROM mart.dim_item
    UNION ALL SELECT concat_ws(' ', text, valid_from) FROM mart.fact_n JOIN mart.dim_item USING (item_sk)
    UNION ALL SELECT concat_ws(' ', hk_item, snapshot_dts, sat_item_hk) FROM vault.pit_item
    UNION ALL SELECT concat_ws(' ', batch_id, status) FROM dvload.batches) rows(t)"

# configure NULL-WORD
configure() {
    HUB=$NOTE_KEY vault full "null = $1" "${NOTES[@]}" '[dimension item]' 'source = item' 'key = id' \
        '[fact n]' 'source = note' 'key = text' 'lookup.item = id' \
        '[pit item]' 'parent = item' 'satellites = item, note'
}

# Appends what it sees to ./seen, and connects again after a crash.
poll() {
    until [[ -e stop ]]; do
        PGTZ=UTC "$PG_BIN/psql" -XqAt -d "$DVLOAD_URL" <<<"$DIGEST \\watch 0.01" >>seen 2>>seen.errors || true
        sleep 0.01
    done
}

# Steps that each lead to another history, and together back to the first.
STEPS=('rollback --from 2026-03-03 item' 'replay --from 2026-03-02' 'reread 1' 'rollback --from start'
    'replay --from start' 'reread 0')

# Puts the command of a step in WORDS.
prepare() {
    read -ra WORDS <<<"${STEPS[$1]}"
    if [[ ${WORDS[0]} == reread ]]; then
        configure "v${WORDS[1]}"
        WORDS=(replay --from start --reread)
    fi
}

# assert_seen BEFORE AFTER: since the last call the reader saw the one history, and then the other.
assert_seen() {
    local seen
    until [[ $(grep -x '.\{32\}' seen | tail -n 1) == "$2" ]]; do sleep 0.01; done
    seen=$(grep -x '.\{32\}' seen | uniq | paste -sd ' ')
    polls=$((polls + $(grep -cx '.\{32\}' seen)))
    : >seen
    [[ $seen == "$2" || $seen == "$1 $2" ]] || fail "the reader saw: $seen"$'\n'"and not: $1 $2"
}

test_a_reader_sees_only_the_history_before_a_replay_or_after_it() {
    local seed=${SEED:-1} kills=0 crashes=0 polls=0 n step began histories=() milliseconds=()
    if on_citus; then skip "workers show a commit a moment apart"; fi
    own_server
    RANDOM=$seed
    configure v0
    for n in 1 2 3 4; do
        day "$n" "$(seq "$n" $((n + 19)) | awk -v day="$n" '{ print $1 ",v" ($1 * day) % 3 }')"
        note "$n" "$n,a$n" "$((n + 30)),b$n"
    done
    ok run
    for step in "${!STEPS[@]}"; do
        histories[step]=$(q "$DIGEST")
        prepare "$step"
        began=${EPOCHREALTIME/[.,]/}
        ok "${WORDS[@]}"
        milliseconds[step]=$(((${EPOCHREALTIME/[.,]/} - began) / 1000))
    done
    histories+=("${histories[0]}")
    assert_eq "$(printf '%s\n' "${histories[@]}" | sort -u | wc -l)" 4 "different histories"
    : >seen
    poll &
    for ((step = 0; kills + crashes < FAULTS; step = (step + 1) % ${#STEPS[@]})); do
        prepare "$step"
        for _ in 1 2 3; do
            strike "${milliseconds[step]}" "${WORDS[@]}"
            ((STATUS != 0)) || break
        done
        ((STATUS == 0)) || ok "${WORDS[@]}"
        assert_seen "${histories[step]}" "${histories[step + 1]}"
    done
    : >stop
    assert_lacks seen.errors ERROR
    ok verify --deep
    echo "$kills kills, $crashes server crashes and $polls polls" >>"${FAULTS_REPORT:-/dev/stdout}"
}
