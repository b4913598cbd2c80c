# shellcheck shell=bash
# Timing, checking and reporting. A measurement has a name and lasts for the whole run, so that
# shapes can share a baseline.

print_heading() {
    echo $'shape\twork\trows\tdvload\tunit\tbaseline\tits time\tratio\ttarget\tmet\tpeak MiB'
}

clear_away() {
    cd "$WORK" || return
    pg_admin "$SERVER" "SET client_min_messages = warning" \
        "DROP DATABASE IF EXISTS "{bench,origin}" WITH (FORCE)"
    rm -rf "$WORK/job"
}

# An empty database and an empty folder. Nothing of the contender before is left to vacuum.
fresh() {
    clear_away
    mkdir -p "$WORK/job/inbox"
    cd "$WORK/job" || return
    DVLOAD_URL=$(pg_database "$SERVER" bench)
    export DVLOAD_URL PGTZ=UTC
}

sql() {
    psql -XqAt -v ON_ERROR_STOP=1 -d "$DVLOAD_URL" "$@"
}

# Shows the command's output only if it fails.
quietly() {
    "$@" >log 2>&1 || {
        tail -n 20 log >&2
        return 1
    }
}

# timed NAME COMMAND...
timed() {
    local start seconds
    psql -Xq -h "$SERVER" -U postgres -d bench -c "VACUUM ANALYZE" -c CHECKPOINT </dev/null
    sync -f "$WORK"
    start=$EPOCHREALTIME
    quietly /usr/bin/time -f %M -o peak "${@:2}"
    seconds=$(calculate "$EPOCHREALTIME - $start")
    echo "$seconds $(calculate "$(<peak) / 1024") $FILE_ROWS" >"$WORK/times/$1"
    printf '  %-28s %8.3f s\n' "$1" "$seconds" >&2
}

calculate() {
    awk "BEGIN { printf \"%.6f\", $1 }"
}

measured() {
    [[ -e $WORK/times/$1 ]]
}

seconds() {
    cut -d ' ' -f 1 "$WORK/times/$1"
}

mebibytes() {
    cut -d ' ' -f 2 "$WORK/times/$1"
}

# median NAME MEASUREMENT...
median() {
    (cd "$WORK/times" && sort -n "${@:2}" | sed -n "$(($# / 2))p" >"$1")
}

# medians_of TRIES FUNCTION MEASUREMENT...: leaves the median of what the function measures.
medians_of() {
    local try name
    for try in $(seq "$1"); do
        "$2"
        for name in "${@:3}"; do mv "$WORK/times/$name" "$WORK/times/$name.try$try"; done
    done
    for name in "${@:3}"; do
        # shellcheck disable=SC2046 # one word for each try
        median "$name" $(seq -f "$name.try%.0f" "$1")
    done
}

thrice() {
    medians_of 3 "$@"
}

# same GOT EXPECTED WHAT
same() {
    if [[ $1 != "$2" ]]; then
        printf 'Wrong result: %s\ngave %s\nnot  %s\n' "$3" "$1" "$2" >&2
        return 1
    fi
}

# expect SQL RESULT
expect() {
    same "$(sql -c "$1")" "$2" "$1"
}

# record WORK MEASUREMENT VALUE UNIT BASELINE BASELINE-VALUE RATIO TARGET
# TARGET is ">= N" or "<= N", for the ratio or else the value; without the number it sets none.
record() {
    local peak rows
    read -r _ peak rows <"$WORK/times/$2"
    awk -v OFS='\t' 'function short(x) { return x == "" ? "" : sprintf(x * x < 0.01 ? "%.3f" : "%.2f", x) }
        BEGIN {
            split(ARGV[9], target, " ")
            figure = (ARGV[8] == "" ? ARGV[4] : ARGV[8]) + 0
            met = target[1] == ">=" ? figure >= target[2] : figure <= target[2]
            print ARGV[1], ARGV[2], ARGV[3], short(ARGV[4]), ARGV[5], ARGV[6], short(ARGV[7]),
                ARGV[8] == "" ? "" : short(ARGV[8]) (target[1] == ">=" ? "x as fast" : "x the time"),
                target[2] == "" ? "" : ARGV[9], target[2] == "" ? "" : met ? "yes" : "NO",
                sprintf("%.0f", ARGV[10])
        }' "$SHAPE" "$1" "$rows" "${@:3:6}" "$peak" >>"$SHAPE_RESULTS"
}

# faster WORK MEASUREMENT BASELINE SECONDS [AT-LEAST]
faster() {
    record "$1" "$2" "$(seconds "$2")" s "$3" "$4" "$(calculate "$4 / $(seconds "$2")")" ">= ${5:-}"
}

# within WORK MEASUREMENT BASELINE SECONDS [AT-MOST]
within() {
    record "$1" "$2" "$(seconds "$2")" s "$3" "$4" "$(calculate "$(seconds "$2") / $4")" "<= ${5:-}"
}

# at_most WORK MEASUREMENT VALUE UNIT LIMIT
at_most() {
    record "$1" "$2" "$3" "$4" "" "" "" "<= $5"
}

# little_memory WORK MEASUREMENT...: judges the hungriest.
little_memory() {
    local name
    name=$(cd "$WORK/times" && grep -H '' "${@:2}" | sort -k 2n | sed -n '$s/:.*//p')
    at_most "$1, peak memory" "$name" "$(mebibytes "$name")" MiB 128
}

print_results() {
    awk -F '\t' '
        NR == FNR { for (i = 1; i <= NF; i++) if (length($i) > width[i]) width[i] = length($i); next }
        {
            line = ""
            for (i = 2; i <= NF; i++)
                line = line sprintf("%" (i ~ /^(2|5|6|9|10)$/ ? "-" : "") width[i] "s  ", $i)
            sub(/ +$/, "", line)
            print line
        }' "$1" "$1"
}
