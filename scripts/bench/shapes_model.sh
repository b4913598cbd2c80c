# shellcheck shell=bash
# Changes of the model that need no replay, on the reference workload.

widen_and_rename() {
    local day
    fresh
    model -e '/^columns/s/$/, points/'
    source_keys 'derive.points = length(email)' 'type.points = integer'
    for day in 1 2; do
        extract "$ROWS" $day
        timed "load.$day" dvload run
    done
    sed -i 's/= integer/= decimal/' dvload.ini
    timed widen dvload run
    expect "SELECT pg_typeof(min(points)) FROM vault.sat_customer" numeric
    sed -i -E -e '/^files/!s/\bcustomer\b/client/g' \
        -e '/^\[[a-z]+ client\]/a renamed_from = customer' dvload.ini
    timed rename dvload run
    expect "SELECT count(*) FROM dvload.batches WHERE source = 'client'" 2
    timed replay dvload replay --from start
    dvload verify >/dev/null
}

shape_model_changes() {
    thrice widen_and_rename widen rename replay
    within "widening a column" widen "a replay from the start" "$(seconds replay)" 1
    within "a rename" rename "a replay from the start" "$(seconds replay)" 0.2
}
