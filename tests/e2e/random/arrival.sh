# shellcheck shell=bash
# Files arrive in any order, among rollbacks, replays, corrections and a change of format. The user
# then follows dvload's hints, and must end with the history that the oracle gives for the files in the
# order of their names. Nothing here asks the ledger what that order is.
# shellcheck source=tests/e2e/support/workload.sh
source "$ROOT/tests/e2e/support/workload.sh"

ROUNDS=${ROUNDS:-3}

# Up to OLD_UNTIL the orders have the day before the month, which today's format would misread in
# silence. FORMAT says which the config has: old, new, or both by a dated section.
OLD_FORMAT='type.ordered_at = timestamp %Y-%d-%mT%H:%M:%S'
NEW_FORMAT='type.ordered_at = timestamp %Y-%m-%dT%H:%M:%S'

# A query on the stage that passes the customers on, so its satellite must end like theirs.
add_query() {
    sed -i 's/^from.phone = .*/&\nfrom.echo = customer_id/' dvload.ini
    lines '[source echo]' 'after = customer' 'extract = full' \
        'query = SELECT customer_id, name, city, email FROM customer' \
        '[satellite echo]' 'source = echo' 'parent = customer' >>dvload.ini
    RUN_SOURCES+=(echo)
}

assert_query_agrees() {
    local rows='SELECT hk_customer, extract_dts, is_deleted, name, city, email FROM vault.sat'
    q "${rows}_customer ORDER BY hk_customer, load_dts" >direct
    q "${rows}_echo ORDER BY hk_customer, load_dts" >queried
    assert_same queried direct
}

use_format() {
    local today=$NEW_FORMAT
    trace "the config has the format: $1"
    FORMAT=$1
    if [[ $1 == old ]]; then today=$OLD_FORMAT; fi
    sed "s/^type.ordered_at = .*/$today/" plain.ini >dvload.ini
    if [[ $1 == both ]]; then lines "[source orders until $OLD_UNTIL]" "$OLD_FORMAT" >>dvload.ini; fi
}

# dv ARGUMENT...: leaves the exit status in STATUS. Only a change of format may be refused for its
# settings, and the dated section then settles it.
dv() {
    STATUS=0
    "$DVLOAD" "$@" >out 2>err || STATUS=$?
    trace "$*: $STATUS"
    if ((STATUS == 2)) && [[ $FORMAT == new && $(<err) == *'[source orders until '* ]]; then
        use_format both
        dv "$@"
    fi
    [[ $STATUS == [023] && ! $(<err) =~ $SANITISER_REPORT ]] || fail "exit status $STATUS"$'\n'"$(<err)"
}

# Gives the replays that the hints name, until one goes through.
replay_as_hinted() {
    local words
    while ((STATUS != 0)); do
        [[ $(<err) =~ \"dvload\ (replay\ --from\ [^\"]*) ]] || fail "no replay in the hint"$'\n'"$(<err)"
        read -ra words <<<"${BASH_REMATCH[1]}"
        dv "${words[@]}"
    done
}

put_in_inbox() {
    local name=${1##*/}
    cp "$1" counted/
    if [[ $name != orders_* ]]; then
        cp "$1" inbox/
    elif [[ ${name: -14:10} > $OLD_UNTIL ]]; then
        cp "$1" inbox/
        if [[ $FORMAT == old ]] && ! compgen -G 'waiting/*' >/dev/null && chance 70; then
            use_format new
        elif [[ $FORMAT == old ]]; then
            use_format both
        fi
    else
        sed -E 's/([0-9]{4})-([0-9]{2})-([0-9]{2})T/\1-\3-\2T/' "$1" >"inbox/$name"
        [[ $FORMAT != new ]] || use_format both
        : >"waiting/$name"
    fi
}

run_files() {
    dv run "${RUN_SOURCES[@]}"
    ((STATUS != 2)) || fail "$(<err)"
    if ((STATUS == 0)); then rm -f waiting/*; fi
}

arrive() {
    local name=${1##*/}
    trace "$1 arrives"
    if [[ $name == @(tag|payment)_* ]]; then
        send "$1"
        dv run "${name%_*}" --date "${name: -14:10}"
        ((STATUS != 2)) || fail "$(<err)"
    else
        put_in_inbox "$1"
        if chance 60; then run_files; fi
    fi
}

# Picks a date and, mostly, one source: the arguments after --from, in RANGE.
pick_range() {
    printf -v 'RANGE[0]' '2026-03-%02d' $((1 + RANDOM % ROUNDS))
    RANGE=("${RANGE[0]}")
    pick "${FILE_SOURCES[@]}"
    if [[ $1 == one ]] || chance 70; then RANGE+=("$PICKED"); fi
}

a_rollback() {
    pick_range one
    dv rollback --from "${RANGE[@]}"
    assert_eq "$STATUS" 0 "$(<err)"
}

# It may be refused for an earlier batch that is rolled back.
a_replay() {
    pick_range any
    dv replay --from "${RANGE[@]}"
    ((STATUS == 0)) || assert_said 'cannot replay over batch'
}

# `run` would add a full extract of the newest date as a second version, so the replay comes first.
a_correction() {
    local name
    pick "${FILE_SOURCES[@]}"
    pick counted/"$PICKED"_*.csv
    name=${PICKED##*/}
    [[ -e $PICKED ]] || return 0
    trace "$name is corrected"
    put_in_inbox "corrected/$name"
    dv replay --from "${name: -14:10}" "${name%_*}"
    replay_as_hinted
}

settle() {
    local tries
    for ((tries = 0; tries < 20; tries++)); do
        dv run "${RUN_SOURCES[@]}"
        if ((STATUS == 0)); then dv load; fi
        ((STATUS != 0)) || return 0
        replay_as_hinted
    done
    fail "the hints do not settle it"
}

arrive_in_any_order() {
    local files at staged RANGE
    generate "$1" 12
    pick all changed
    staged=$PICKED
    begin "$staged"
    RUN_SOURCES=("${FILE_SOURCES[@]}")
    if [[ $staged == all ]]; then add_query; fi
    cp dvload.ini plain.ini
    rm -rf waiting && mkdir waiting
    OLD_UNTIL=2026-03-0$((1 + RANDOM % 2))
    use_format old
    ok load
    files=(sent/*)
    while ((${#files[@]} > 0)); do
        at=$((RANDOM % ${#files[@]}))
        arrive "${files[at]}"
        files=("${files[@]:0:at}" "${files[@]:at+1}")
        pick a_rollback a_replay a_correction :{,,,,,}
        "$PICKED"
    done
    settle
    assert_model
    if [[ $staged == all ]]; then assert_query_agrees; fi
    [[ $FORMAT == both ]] || use_format both
    if (($1 % 4 == 1)); then ok verify --deep; else ok verify; fi
}

test_any_order_of_arrival_ends_in_the_history_of_an_orderly_load() {
    each_seed 2 arrive_in_any_order
}
