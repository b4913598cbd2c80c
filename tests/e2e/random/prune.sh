# shellcheck shell=bash
# Random histories with prunes at random points, beside a twin that is given the same and never pruned.

# shellcheck source=tests/e2e/support/workload.sh
source "$ROOT/tests/e2e/support/workload.sh"

ROUNDS=${ROUNDS:-3}

# twin COMMAND...: on the warehouse that is never pruned. It has the same inbox.
twin() {
    DVLOAD_URL=$TWIN ARCHIVE=twin "$@"
}

both() {
    ok "$@"
    twin ok "$@"
}

assert_same_content() {
    content >own.content
    twin content >twin.content
    if [[ -s own.content || -s twin.content ]]; then assert_same own.content twin.content; fi
}

# All but the times of loading, which are the clock's.
assert_like_twin() {
    twin dump load_dts sat_{customer,phone,visit}_load_dts >twin.dump
    assert_dump twin.dump load_dts sat_{customer,phone,visit}_load_dts
    assert_same_content
}

# if_possible ARGUMENT...: the twin follows, unless that needs a pruned file; then nothing changes.
if_possible() {
    local status=0
    trace "$*"
    dump >before
    dvload "$@" >out 2>err || status=$?
    if ((status == 0)); then
        twin ok "$@"
        return
    fi
    assert_eq "$status" 2 "$(cat out err)"
    assert_said 'whose file is pruned'
    assert_dump before
    return 1
}

a_prune() {
    local options source day=$((1 + RANDOM % (today + 1)))
    options=(--before "$(date_of $day)")
    if chance 50; then
        options=()
        sed -i '/^keep_archive/d' dvload.ini
        for source in "${FILE_SOURCES[@]}" tag payment; do
            day=$(($(date -ud "$(date_of "$today")" +%s) + (1 - RANDOM % 3) * 86400))
            chance 15 || sed -i "/^\[source $source\]/a keep_archive = $(((EPOCHSECONDS - day) / 86400)) days" dvload.ini
        done
    fi
    trace "prune ${options[*]} $(grep -h '^keep_archive' dvload.ini | xargs)"
    dump >before
    ok prune "${options[@]}"
    assert_dump before
}

a_replay_from_the_start() {
    trace "replay from the start"
    dump >before
    both replay --from start
    assert_dump before
}

a_rollback_is_replayed() {
    local from sources=()
    from=$((today - (today > 1 && RANDOM % 2)))
    from=$(date_of $from)
    if chance 70; then pick "${FILE_SOURCES[@]}" tag payment && sources=("$PICKED"); fi
    if_possible rollback --from "$from" "${sources[@]}" || return 0
    assert_like_twin
    if chance 30; then a_prune; fi
    both replay --from "$from" "${sources[@]}"
}

a_file_is_corrected() {
    local name id day=$((today - (today > 1 && RANDOM % 2)))
    pick product orders
    name=${PICKED}_$(date_of $day).csv
    cmp -s {inbox,corrected}/"$name" && return
    cp "corrected/$name" inbox/
    expect_exit 3 run "$PICKED"
    twin expect_exit 3 run "$PICKED"
    id=$(q "SELECT max(batch_id) FROM dvload.batches")
    if chance 30; then a_prune; fi
    if_possible replay --from "${name: -14:10}" "${name%_*}" || both skip "$id"
}

the_newest_full_extract_is_overwritten() {
    pick customer phone account
    trace "overwrite $PICKED"
    cp "corrected/${PICKED}_$(date_of "$today").csv" inbox/
    both run "$PICKED"
}

prune_at_random() {
    local today
    generate "$1" 24 overlap
    pick all changed
    # An event that is sent again may contradict a corrected file, and is then rejected.
    begin "$PICKED" 'max_rejects = 100%'
    sed -i '/^guards_off/s/$/, nothing_usable/' dvload.ini
    # shellcheck disable=SC2016
    sed -i '/^\[warehouse\]/d; /^distributed/d; 1i [warehouse]\narchive = ${ARCHIVE:-archive}' dvload.ini
    rm -rf twin
    TWIN=$(new_database)
    for ((today = 1; today <= ROUNDS; today++)); do
        trace "day $today"
        send sent/*_"$(date_of $today)".csv
        both run --date "$(date_of $today)"
        if ((today == 2)) || chance 50; then a_prune; fi
        pick a_replay_from_the_start a_rollback_is_replayed a_file_is_corrected the_newest_full_extract_is_overwritten
        "$PICKED"
        assert_like_twin
    done
    ok verify --deep

    trace "rebuild, and then other hashes and types"
    dump >before
    switch_warehouse
    ok replay
    assert_dump before
    pick 'hash = md5' 'hash = sha1\nhash_rules = automatedv' 'hash_rules = datavault4dbt'
    trace "$PICKED"
    sed -i -e "1a $PICKED" -e 's/^type.amount = integer/type.amount = decimal/' dvload.ini
    both replay --from start
    assert_same_content
    ok verify
}

test_a_pruned_warehouse_stays_like_its_twin() {
    if on_citus; then skip "needs two warehouses"; fi
    each_seed 1 prune_at_random
}
