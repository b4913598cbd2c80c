# shellcheck shell=bash
# Pruning the reference workload, and a rebuild that starts from its baseline.

prune_and_rebuild() {
    local day
    fresh
    model
    for day in 1 2 3; do
        extract "$ROWS" $day
        timed "load.$day" dvload run
    done
    timed verify dvload verify
    timed replay.files dvload replay --from start
    timed prune dvload prune --before "$(date -ud tomorrow +%F)"
    timed replay.baseline dvload replay --from start
    expect "SELECT count(*) FROM dvload.batches WHERE pruned" 3
    dvload verify >/dev/null
}

shape_prune() {
    thrice prune_and_rebuild verify replay.files prune replay.baseline
    within "prune" prune "verify" "$(seconds verify)" 1
    within "a replay from the baseline" replay.baseline "from the files" "$(seconds replay.files)" 1.5
    little_memory "prune and restore" prune replay.baseline
}
