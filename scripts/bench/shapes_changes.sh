# shellcheck shell=bash
# dvload changes: a whole satellite beside the server's own JSON, and one delta of two tables' sizes.

# read_changes NAME LINES [ARGUMENT...]: leaves the next cursor in CURSOR.
read_changes() {
    # shellcheck disable=SC2034
    FILE_ROWS=$2
    timed "$1" dvload changes --target sat_customer "${@:3}"
    CURSOR=$(tail -n 1 log | cut -d '"' -f 4)
    if (($(grep -c '^{"op"' log) != $2)); then
        echo "Wrong result: $1 did not give $2 changes" >&2
        return 1
    fi
}

changes_of_deltas() {
    local day before size=$((ROWS / 100 < 1000 ? ROWS / 100 : 1000))
    fresh
    model -e 's/^extract.*/extract = delta/'
    extract "$1" 1
    quietly dvload run
    read_changes "changes.all.$1" "$KEYS"
    for day in 2 3 4; do
        before=$VERSIONS
        extract "$1" $day -d $size
        quietly dvload run
        read_changes "changes.$1.$day" $((VERSIONS - before)) --since "$CURSOR"
    done
    median "changes.$1" "changes.$1".{2,3,4}
}

shape_changes() {
    changes_of_deltas $((ROWS / 10))
    changes_of_deltas "$ROWS"
    timed changes.copy psql -Xq -d "$DVLOAD_URL" \
        -c "COPY (SELECT row_to_json(s) FROM vault.sat_customer_current s) TO STDOUT"
    within "changes, every row" "changes.all.$ROWS" "COPY of JSON" "$(seconds changes.copy)" 2
    within "changes of a delta, $ROWS keys" "changes.$ROWS" "$((ROWS / 10)) keys" \
        "$(seconds changes.$((ROWS / 10)))" 2
    little_memory changes "changes.all.$ROWS"
}
