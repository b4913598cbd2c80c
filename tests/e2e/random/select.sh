# shellcheck shell=bash
# select = changed against select = all, on random histories with untidy files.
# shellcheck source=tests/e2e/support/workload.sh
source "$ROOT/tests/e2e/support/workload.sh"

ROUNDS=${ROUNDS:-6}

# edit FILE AWK-PROGRAM
edit() {
    awk -F , -v OFS=, -v seed="$RANDOM" "BEGIN { srand(seed) } $2" "$1" >edited
    mv edited "$1"
}

# Rejected rows come and go, and from some day on the header is another.
# shellcheck disable=SC2016
spoil() {
    local file n=0 swapped=$((2 + RANDOM % ROUNDS)) widened=$((2 + RANDOM % ROUNDS))
    for file in sent/"$1"_*; do
        n=$((n + 1))
        if ((n >= widened)); then edit "$file" '{ print $0, (NR == 1 ? "extra" : $1 ~ /7$/ ? "x" : "") }'; fi
        if ((n >= swapped)); then edit "$file" '{ x = $2; $2 = $3; $3 = x; print }'; fi
        if chance 30; then edit "$file" 'NR > 1 && rand() < 0.02 { $0 = $0 ",too,many" } 1'; fi
        if [[ $1 == @(customer|phone|account) ]] && chance 20; then edit "$file" 'NR > 1 && rand() < 0.02 { $1 = "" } 1'; fi
        if [[ $1 == tag ]] && chance 30; then edit "$file" 'NR > 1 && rand() < 0.02 { sub(/,[12]/, ",heavy") } 1'; fi
        if chance 20; then edit "$file" 'NR > 1 && rand() < 0.02 { $1 = "\"" $1 "\"" } 1'; fi
    done
}

# Everything but the times of loading.
snapshot() {
    dump load_dts sat_customer_load_dts sat_phone_load_dts sat_visit_load_dts
    content
    q "SELECT batch_id, source, status, rows_read, rows_filtered, rows_rejected, deletes_waiting
         FROM dvload.batches ORDER BY 1;
       SELECT batch_id, line_number, raw FROM dvload.rejects ORDER BY 1, 2;
       SELECT batch_id, target, inserted, updated, deleted, overwritten FROM dvload.changes ORDER BY 1, 2"
}

# play SEED all|changed: the same seed gives the same events.
play() {
    local n date
    begin "$2" 'max_rejects = 100%'
    RANDOM=$1
    for ((n = 1; n <= ROUNDS; n++)); do
        date=$(date_of $n)
        trace "$2: day $n"
        if ((n > 1)) && chance 10; then sed -i '/^exclude = store_code$/s/$/, name/' dvload.ini; fi
        if chance 10; then sed -i '/^null = /d; /^files = /a null = leeds' dvload.ini; fi
        send sent/*_"$date".csv
        if chance 25; then ok stage --date "$date" && ok load; else ok run --date "$date"; fi
        if chance 25; then
            pick customer phone tag account
            trace "$2: roll back $PICKED"
            ok rollback --from "$date" "$PICKED"
            if chance 50; then
                ok replay --from "$date" "$PICKED"
            else
                ok skip "$(batch_of $n "$PICKED")"
            fi
        fi
        snapshot >"$2.$n"
        assert_same "$2.$n" "all.$n" "select = changed differs from select = all on day $n"
    done
    ok verify
}

compare_modes() {
    local source
    generate "$1" 90 overlap
    for source in customer phone tag account; do spoil $source; done
    play "$1" all
    play "$1" changed
    assert_sql "SELECT count(*) FROM dvload.batches b
                 WHERE status = 'loaded' AND rows_read - rows_staged - rows_unchanged - rows_filtered <>
                       (SELECT count(*) FROM dvload.rejects r WHERE r.batch_id = b.batch_id AND NOT staged)" 0
    assert_sql "SELECT sum(rows_unchanged) > 0 AND sum(rows_filtered) > 0 AND sum(rows_rejected) > 0
                  FROM dvload.batches WHERE source = 'account'" t
}

test_select_changed_leaves_what_select_all_does() {
    each_seed 1 compare_modes
}

# build: also tsan
test_select_changed_stages_only_new_records_and_survives_a_lost_cache() {
    vault full 'select = changed'
    load 1 "$(numbered 100)"
    load 2 "$(numbered 98 | tac)" 99,B 101,A
    assert_sql "SELECT rows_read, rows_staged, rows_unchanged FROM dvload.batches WHERE batch_id = $(batch_of 2)" \
        '100|2|98'
    assert_history 100 'A -'
    rm -r archive/cache
    load 3 "$(numbered 97)" 99,B 101,A
    assert_history 98 'A -'
    ok replay --from start --without "$(batch_of 3)"
    load 4 "$(numbered 97)" 99,B 101,A
    assert_history 98 'A -'
    ok verify
}

# assert_staged 'DAY:STAGED/SHOWN ...': each batch's rows_staged, and its rows in stage.item.
assert_staged() {
    assert_sql "SELECT string_agg(format('%s:%s/%s', extract(day FROM extract_dts), rows_staged,
                                         (SELECT count(*) FROM stage.item s WHERE s.batch_id = b.batch_id)),
                                  ' ' ORDER BY batch_id) FROM dvload.batches b" "$1"
}

test_a_backlog_and_a_replay_stage_whole_only_the_batches_that_stay() {
    local n rows
    if on_citus; then skip "a backlog on a cluster is staged whole"; fi
    vault full
    lines '[warehouse]' 'keep_batches = 2' >>dvload.ini
    rows=$(numbered 10000)
    for n in 1 2 3 4 6 7 8; do day $n "$rows" "0,$n"; done
    day 5 "$rows" 0,5 0,clash
    held 'two different rows'
    assert_staged '1:10001/0 2:1/0 3:10001/10001 4:10001/10001 5:10002/10002'
    ok skip "$(batch_of 5)"
    ok run
    assert_staged '1:10001/0 2:1/0 3:10001/0 4:10001/0 5:10002/0 6:1/0 7:10001/10001 8:10001/10001'
    ok replay --from "$(date_of 3)"
    assert_staged '1:10001/0 2:1/0 3:10001/0 4:1/0 5:10002/0 6:1/0 7:10001/10001 8:10001/10001'
    assert_history 0 '1 2 3 4 6 7 8'
    assert_sql "SELECT count(*) FROM pg_tables WHERE schemaname = 'stage'" 3
    ok verify

    # Day 6 belongs in the stage again, but its file is gone.
    ok prune --before "$(date_of 7)"
    sed -i 's/keep_batches = 2/keep_batches = 3/' dvload.ini
    day 9 "$rows" 0,9 0,clash
    for n in 10 11 12; do day $n 0,$n; done
    held 'two different rows'
    assert_sql "SELECT count(*) FROM stage.item WHERE batch_id = $(batch_of 9)" 10002
}
