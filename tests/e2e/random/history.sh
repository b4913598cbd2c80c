# shellcheck shell=bash
# Random histories against the model of tests/tools/oracle.c.
# shellcheck source=tests/e2e/support/workload.sh
source "$ROOT/tests/e2e/support/workload.sh"
# shellcheck source=tests/e2e/support/consumer.sh
source "$ROOT/tests/e2e/support/consumer.sh"

ROUNDS=${ROUNDS:-6}

# Consumers of `dvload changes` copy these targets after every step, and those every third day.
# The model knows no erasure, so tests/e2e/erase/random_histories.sh follows them through that.
read -ra FOLLOWED <<<"${FOLLOWED:-sat_home dim_customer fact_orders}"
read -ra LAGGING <<<"${LAGGING:-sat_customer sat_phone dim_product fact_payment}"

load_in_order() {
    local n
    generate "$1" 30 overlap
    begin all
    for ((n = 1; n <= ROUNDS; n++)); do
        trace "day $n"
        send sent/*_"$(date_of $n)".csv
        ok run --date "$(date_of $n)"
        assert_model
    done
    ok verify
}

# build: also tsan
test_loading_in_order_gives_the_model() {
    each_seed 1 load_in_order
}

# A surrogate key never comes to mean another member, and a version that is still there has kept its.
assert_surrogate_keys() {
    local name broken
    for name in customer/city product/price; do
        q "SELECT '${name%/*}', ${name%/*}_sk, ${name%/*}_id, valid_from || ' ' || coalesce(${name#*/}::text, '')
             FROM mart.dim_${name%/*} WHERE ${name%/*}_sk <> 0"
    done | sed 's/|/\t/; s/|/\t/; s/|/\t/' >keys.now
    cat keys.now >>keys.ever
    broken=$(awk -F '\t' '($1, $2) in member && member[$1, $2] != $3; { member[$1, $2] = $3 }' keys.ever)
    assert_eq "$broken" '' "surrogate keys that changed their member"
    broken=$(awk -F '\t' '($1, $3, $4) in key && key[$1, $3, $4] != $2; { key[$1, $3, $4] = $2 }' \
        keys.before keys.now)
    assert_eq "$broken" '' "versions that changed their surrogate key"
    mv keys.now keys.before
}

assert_followed() {
    DVLOAD=$DVLOAD_PLAIN assert_copies "$@"
}

# batch_in FILE: the newest batch of that file's source and date.
batch_in() {
    local name=${1##*/}
    q "SELECT max(batch_id) FROM dvload.batches WHERE source = '${name%_*}' AND extract_dts = '${name: -14:10}'"
}

# newest SOURCE: the name of its last file that counts.
newest() {
    find counted -name "$1_*" -printf '%f\n' | LC_ALL=C sort | tail -n 1
}

# Picks a file that counts and is the only one of its source and date. Fails if there is none.
pick_counted() {
    pick counted/"$1"_*.csv
    PICKED=${PICKED##*/}
    [[ -e counted/$PICKED && ! -e counted/$PICKED.again ]]
}

run_files() {
    expect_exit "$1" run "${FILE_SOURCES[@]}"
}

# arrive_late FILE: it is held, and then merged in or skipped; or a replay finds it by itself.
arrive_late() {
    local name=${1##*/}
    cp "$1" inbox/
    if chance 25; then
        trace "replay finds $1"
        ok replay --from "${name: -14:10}" "${name%_*}"
    else
        run_files 3
        if chance 25; then
            trace "skip $1"
            ok skip "$(batch_in "$1")"
            return
        fi
        trace "merge $1"
        follow_hint
    fi
    cp "$1" counted/
}

a_missing_file_arrives() {
    local file files=(missing/*)
    [[ -e ${files[0]} ]] || return 0
    pick "${files[@]}"
    file=${PICKED##*/}
    if [[ $file < $(newest "${file%_*}") ]]; then
        arrive_late "missing/$file"
    else
        trace "send $file, which is still in time"
        send "missing/$file"
        run_files 0
    fi
    rm "missing/$file"
}

a_file_is_corrected() {
    local source
    pick "${FILE_SOURCES[@]}"
    source=$PICKED
    pick_counted "$source" || return 0
    if [[ $source == @(customer|phone|account) && $(newest "$source") == "$PICKED" ]]; then return; fi
    cmp -s {inbox,corrected}/"$PICKED" || arrive_late "corrected/$PICKED"
}

the_newest_full_extract_is_overwritten() {
    local name
    pick customer customer phone account
    name=$(newest "$PICKED")
    if [[ $name != *.csv ]] || cmp -s {inbox,corrected}/"$name"; then return; fi
    trace "overwrite $name"
    cp "corrected/$name" inbox/
    cp "corrected/$name" "counted/$name.again"
    run_files 0
}

a_batch_is_left_out() {
    local id
    pick "${FILE_SOURCES[@]}" tag payment
    pick_counted "$PICKED" || return 0
    # A query for a delta that finds no rows is no batch.
    [[ $PICKED != payment_* || $(wc -l <"counted/$PICKED") != 1 ]] || return 0
    trace "replay without $PICKED"
    id=$(q "SELECT batch_id FROM dvload.batches
             WHERE (source, extract_dts, status) = ('${PICKED%_*}', '${PICKED: -14:10}', 'loaded')")
    ok replay --from "$id" --without "$id"
    rm "counted/$PICKED"
}

the_newest_batch_is_rolled_back_and_skipped() {
    local id name
    pick "${FILE_SOURCES[@]}"
    name=$(newest "$PICKED")
    [[ $name == *.csv ]] || return 0
    trace "roll back and skip $name"
    id=$(q "SELECT batch_id FROM dvload.batches WHERE source = '$PICKED' AND status = 'loaded'
             ORDER BY load_dts DESC LIMIT 1")
    ok rollback --from "$id"
    ok skip "$id"
    rm "counted/$name"
}

a_rollback_is_replayed() {
    local file from sources=()
    from=$((1 + RANDOM % today))
    from=$(date_of $from)
    if chance 70; then pick "${FILE_SOURCES[@]}" tag payment && sources=("$PICKED"); fi
    trace "roll back and replay from $from ${sources[*]}"
    dump >before
    ok rollback --from "$from" "${sources[@]}"
    mkdir -p undone
    cp counted/* undone/
    for file in counted/"${sources[0]:-}"*; do
        [[ ${file#*_} < $from ]] || rm -f "$file"
    done
    assert_model
    assert_followed "${FOLLOWED[@]}"
    mv undone/* counted/
    ok replay --from "$from" "${sources[@]}"
    assert_dump before
}

load_in_disorder() {
    local today file
    generate "$1" 24
    begin all
    rm -rf missing copies
    mkdir missing
    : >keys.ever
    : >keys.before
    for ((today = 1; today <= ROUNDS; today++)); do
        trace "day $today"
        for file in sent/*_"$(date_of $today)".csv; do
            if [[ $file != sent/@(tag|payment)_* ]] && chance 20; then cp "$file" missing/; else send "$file"; fi
        done
        ok run --date "$(date_of $today)"
        assert_surrogate_keys
        assert_followed "${FOLLOWED[@]}"
        for _ in 1 2; do
            pick a_missing_file_arrives{,,} a_file_is_corrected{,} the_newest_full_extract_is_overwritten \
                a_batch_is_left_out the_newest_batch_is_rolled_back_and_skipped a_rollback_is_replayed
            "$PICKED"
            assert_model
            assert_surrogate_keys
            assert_followed "${FOLLOWED[@]}"
        done
        if ((today % 3 == 1 || today == ROUNDS)); then assert_followed "${LAGGING[@]}"; fi
    done
    run_files 0
    ok verify
    dump >before
    rm inbox/*
    switch_warehouse
    trace "rebuild"
    ok replay --from start
    assert_model
    assert_dump before
}

test_late_files_corrections_and_undoing_end_in_the_model() {
    each_seed 1 load_in_disorder
}
