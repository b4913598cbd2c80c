# shellcheck shell=bash
# dvload changes. tests/e2e/random/history.sh follows it through random histories.
# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"
# shellcheck source=tests/e2e/support/consumer.sh
source "$ROOT/tests/e2e/support/consumer.sh"

# assert_sent TARGET 'ROW ...': the copy is right, and this is all that came: id=v, or -id for a delete.
assert_sent() {
    assert_copies "$1"
    if on_citus; then return; fi
    assert_eq "$(jq -r 'select(.op) | if .row then "\(.row.id)=\(.row.v)" else "-\(.key.id)" end' out | LC_ALL=C sort | xargs)" "$2"
}

test_only_what_changed_comes_and_a_rollback_takes_it_back() {
    vault full 'type.v = decimal'
    expect_exit 1 changes --target sat_item
    assert_said '"dvload run" creates'
    ok run
    assert_sent sat_item ''
    load 1 1,12345678901234567890.120 2,2 3,3
    assert_copies sat_item
    assert_contains out '"v":12345678901234567890.120}}'
    assert_contains out '{"op":"upsert","key":{"id":"2"},"row":{"hk_item":'
    load 2 1,1 2,2 4,4
    assert_sent sat_item '-3 1=1 4=4'
    assert_sent sat_item ''
    ok rollback --from 2 --dry-run
    assert_sent sat_item ''
    cp copies/sat_item.cursor earlier
    ok rollback --from 2
    assert_copies sat_item
    assert_eq "$(jq -r .op out | xargs)" 'delete upsert upsert null'
    assert_contains out '{"op":"delete","key":{"id":"4"},"row":null}'
    ok changes --target sat_item --since "$(<earlier)" --json
    assert_eq "$(jq -c '[(.changes | length), .cursor]' out)" "[3,\"$(<copies/sat_item.cursor)\"]"
    ok replay --from start
    assert_sent sat_item '-3 1=1 2=2 4=4'

    HEADER=id,v,w
    load 3 $'1,1,"a\n\e\u2028""b"' 2,2, 4,4,
    assert_sent sat_item '1=1 2=2 4=4'
    assert_contains out '"w":"a\n\u001b\u2028\"b"'
    ok rollback --from start
    assert_sent sat_item '-1 -2 -3 -4'
}

test_a_star_follows_inferred_members_overwrites_and_moved_facts() {
    local DVLOAD=$DVLOAD_PLAIN
    item_source delta '[dimension item]' 'source = item' 'key = id' 'type1 = name' 'type2 = v' \
        '[source sale]' 'files = inbox/sale_{date}.csv' 'extract = full' 'type.at = date' \
        '[fact sale]' 'source = sale' 'key = id' 'lookup.item = item at at' | config
    HEADER=id,v,name
    load 1 1,A,Ann 2,A,Bob
    assert_sent dim_item '1=A 2=A null=null'
    follow fact_sale
    lines id,v,item,at s1,x,1,2026-03-09 s2,x,2,2026-03-01 s3,x,3,2026-03-09 | deliver sale_2026-03-01.csv
    ok run
    assert_sent dim_item '3=null'
    assert_sent fact_sale 's1=x s2=x s3=x'
    load 2 1,B,Ann 3,A,Cy
    assert_sent dim_item '1=A 1=B 3=A'
    assert_sent fact_sale 's1=x'
    load 3 1,B,Anna 2,B,Bob
    assert_sent dim_item '1=A 1=B 2=A 2=B'
    assert_sent fact_sale ''
    load 4 1,C,Anna
    assert_sent dim_item '1=B 1=C'
    assert_sent fact_sale 's1=x'
    # A second file of that day takes the version back.
    lines "$HEADER" 1,B,Anna >correction.csv
    ok run item --file correction.csv --date 2026-03-04
    assert_sent dim_item '-1 1=B'
    assert_contains out '{"op":"delete","key":{"item_sk":6,"id":"1"},'
    assert_sent fact_sale 's1=x'
    lines id,v,item,at s1,x,1,2026-03-09 s3,y,3,2026-03-09 | deliver sale_2026-03-05.csv
    ok run
    assert_sent fact_sale '-s2 s3=y'
    ok rollback --from 2026-03-02
    assert_copies dim_item fact_sale
}

test_a_key_in_another_spelling_is_deleted_and_sent_anew() {
    local DVLOAD=$DVLOAD_PLAIN
    HUB='key_case = fold' vault full "${DIMENSION[@]}" 'key_case = fold' \
        '[fact item]' 'source = item' 'key = id' 'key_case = fold' \
        '[hub v]' 'from.item = v' '[link pair]' 'source = item' 'hubs = item, v' 'driving_key = item' \
        '[satellite pair]' 'source = item' 'parent = pair' 'columns = none'
    load 1 ab,A 'c"d,A'
    assert_copies {sat,dim,fact}_item sat_pair
    load 2 AB,B 'c"d,A'
    assert_sent sat_item ab=B
    assert_sent fact_item '-ab AB=B'
    assert_sent sat_pair '-ab ab=B'
    assert_contains out '{"op":"delete","key":{"id":"ab","v":"A"},'
    ok replay --from start --without 1
    assert_copies {dim,fact}_item sat_pair sat_item
    assert_eq "$(head -n 1 out)" '{"op":"delete","key":{"id":"ab"},"row":null}'

    # Until the replay, the rows keep the key that they were loaded by.
    sed -i 's/^key = id/key = v/' dvload.ini
    ok changes --target fact_item
    assert_contains out '"key":{"id":"AB"}'
}

test_a_cursor_that_cannot_be_followed_is_refused() {
    if on_citus; then skip "restores with pg_dump"; fi
    local cursor
    vault full "${DIMENSION[@]}"
    load 1 1,1 2,2
    assert_copies sat_item dim_item
    cursor=$(<copies/sat_item.cursor)
    expect_exit 2 changes --target hub_item
    assert_said 'Name a satellite, a dimension or a fact'
    expect_exit 2 changes
    assert_said 'needs a target'
    expect_exit 2 changes --target dim_item --since "$cursor"
    assert_said 'it is for another target'
    for cursor in "${cursor%?}" "$cursor." "${cursor/.1./.0.}" 2026-03-01; do
        expect_exit 2 changes --target sat_item --since "$cursor"
        assert_said 'it is damaged, or is no cursor'
    done

    # The backup knows the dimension's cursor, but never saw the satellite's.
    "$PG_BIN/pg_dump" -f backup.sql "$DVLOAD_URL"
    load 2 1,1 3,3
    assert_copies sat_item
    switch_warehouse
    restore_dump backup.sql
    ok replay
    start_again sat_item 'too old, or from another database'
    assert_copies sat_item dim_item

    vault full 'type.v = integer' "${DIMENSION[@]}"
    ok replay --from start
    start_again dim_item 'another shape'
    assert_copies dim_item
    sed -i '1i [warehouse]\nhash = md5' dvload.ini
    ok replay --from start
    start_again dim_item 'too old'
    assert_copies dim_item

    switch_warehouse
    ok replay --from start
    start_again dim_item 'too old, or from another database'
    assert_copies dim_item
    start_over
    load 1 1,1
    start_again dim_item 'another warehouse'
}

test_prune_keeps_recent_notes_and_a_baseline_is_followed() {
    local DVLOAD=$DVLOAD_PLAIN
    vault full "${DIMENSION[@]}" '[fact item]' 'source = item' 'key = id'
    ok run
    assert_copies sat_item dim_item fact_item
    load 1 1,A 2,A 3,A
    load 2 1,B 2,A
    assert_copies sat_item
    load 3 1,B 4,A
    ok prune --before 2026-03-03
    assert_sent sat_item '-2 4=A'
    ok replay --from start --without 3
    assert_copies sat_item fact_item

    ok prune --before "$(date -ud tomorrow +%F)"
    on_citus || assert_sql 'SELECT count(*) FROM dvload.change_notes' 0
    start_again dim_item 'too old'
    load 4 1,C 2,A
    assert_sent fact_item '1=C'
}

test_an_erasure_leaves_no_key_in_the_notes_and_spares_other_cursors() {
    local DVLOAD=$DVLOAD_PLAIN
    local noted="SELECT count(*) FROM dvload.change_notes n
                  WHERE dvload.hash_key('gone') = ANY (hashes) OR n::text ~ 'gone'"
    vault full "${DIMENSION[@]}" '[source note]' 'files = inbox/note_{date}.csv' 'extract = delta' \
        '[fact note]' 'source = note' 'key = id'
    note 1 n1,x
    load 1 gone,A kept,A
    load 2 gone,B kept,A
    assert_copies sat_item dim_item fact_note
    ok erase item nobody
    assert_sent sat_item ''
    ok replay --from 2026-03-02
    assert_sql "SELECT ($noted) > 2" t

    # The notes go with the commit, even if the rest has to wait.
    block dvload.failures
    start_blocked erase item gone
    assert_sql 'SELECT bool_and(finished) FROM dvload.erasures' f
    assert_sql "$noted" 0
    unblock
    finish_with 0
    start_again sat_item 'a key was erased'
    start_again dim_item 'a key was erased'
    assert_sent fact_note ''
    assert_copies sat_item dim_item
    load 3 gone,C kept,B
    assert_copies sat_item dim_item
    assert_sql "$noted" 0
    assert_lacks copies/sat_item gone
}

test_an_erasure_finds_a_key_that_only_the_notes_have() {
    local DVLOAD=$DVLOAD_PLAIN
    local noted="SELECT count(*) FROM dvload.change_notes n WHERE n::text ~ 'gone'"
    vault delta
    load 1 kept,A
    load 2 gone,A
    ok replay --from 2 --without 2
    load 3 kept,B
    load 4 kept,C
    ok prune --before 2026-03-04
    assert_sql "$noted" 1
    ok erase item gone
    assert_sql "SELECT files + records, ($noted) FROM dvload.erasures" '0|0'
}

test_a_widened_column_starts_again_and_a_new_name_does_not() {
    local DVLOAD=$DVLOAD_PLAIN
    vault full 'type.v = integer'
    load 1 1,1 2,2
    assert_copies sat_item
    vault full 'type.v = decimal'
    load 2 1,1.50 2,2
    start_again sat_item 'another shape'
    assert_copies sat_item
    sed -i 's/^\[satellite item\]/[satellite thing]\nrenamed_from = item/' dvload.ini
    ok run
    mv copies/sat_{item,thing}
    mv copies/sat_{item,thing}.cursor
    assert_sent sat_thing ''
    ok rollback --from 2
    assert_sent sat_thing '1=1'
}

test_a_reader_needs_few_rights_blocks_no_load_and_reads_only_the_changes() {
    local DVLOAD=$DVLOAD_PLAIN
    if on_citus; then skip "counts the coordinator's reads"; fi
    local role=reader_$SRANDOM pipe before target
    local read_rows="SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_user_tables WHERE schemaname IN ('vault', 'mart')"
    local alone="SELECT count(*) = 1 FROM pg_stat_activity WHERE datname = current_database() AND usename = user"
    vault delta "${DIMENSION[@]}" '[fact item]' 'source = item' 'key = id'
    load 1 "$(numbered 3000)"
    for target in {sat,dim,fact}_item; do follow "$target"; done
    load 2 7,B 3001,A
    wait_for "$alone"
    before=$(q "$read_rows")
    for target in {sat,dim,fact}_item; do follow "$target"; done
    wait_for "$alone"
    assert_sql "SELECT ($read_rows) - $before BETWEEN 1 AND 50" t

    admin "CREATE ROLE $role LOGIN"
    q "GRANT USAGE ON SCHEMA dvload, vault TO $role;
       GRANT SELECT ON dvload.warehouse, dvload.targets, dvload.erasures, dvload.change_notes,
                       vault.sat_item_current TO $role;
       GRANT SELECT (hk_item, id, load_dts) ON vault.sat_item_history TO $role"
    # The stream stalls on a full pipe, while a load alters the table.
    exec {pipe}< <("$DVLOAD" changes --target sat_item --url "$DVLOAD_URL?user=$role")
    read -r _ <&"$pipe"
    HEADER=id,v,w load 3 1,C,x 3002,C,x
    cat <&"$pipe" >stream
    assert_eq "$(grep -c '"op"' stream)" 3000
    assert_lacks stream '"C"'
    assert_eq "$(tail -n 1 stream | jq -r .cursor)" "$(<copies/sat_item.cursor)"

    "$DVLOAD" changes --target sat_item 2>err >/dev/full && fail "a full disk went unnoticed"
    assert_contains err 'No space left'
}

# Each day gives every key the day's number, so a stream that mixed two moments would show.
test_streams_beside_loads_and_replays_are_each_of_one_moment() {
    local DVLOAD=$DVLOAD_PLAIN
    if on_citus; then skip "workers have no common snapshot"; fi
    local n
    vault full
    load 1 "$(numbered 20 1)"
    for n in {2..6}; do day "$n" "$(numbered 20 "$n")"; done
    { "$DVLOAD" run && "$DVLOAD" replay --from 3 --without 6; } &>load.log &
    PID=$!
    while kill -0 $PID 2>/dev/null; do
        follow sat_item
        [[ $(grep -o '"v":.*' out | sort | uniq -c | xargs) =~ ^(20 v:.\}\})?$ ]] || fail "a mixed stream: $(<out)"
    done
    wait $PID || fail "$(<load.log)"
    assert_copies sat_item
    assert_sql 'SELECT DISTINCT v FROM vault.sat_item_current' 5
}
