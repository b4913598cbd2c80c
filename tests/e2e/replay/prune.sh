# shellcheck shell=bash
# prune, and what a replay makes of the baseline. tests/e2e/random/prune.sh has random histories.

# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"
# shellcheck source=tests/e2e/support/erased.sh
source "$ROOT/tests/e2e/support/erased.sh"
# shellcheck source=tests/e2e/support/faults.sh
source "$ROOT/tests/e2e/support/faults.sh"

prune_before() {
    ok prune --before "$(date_of "$1")"
}

# assert_files SOURCE 'DAY...': the days that the archive has files of.
assert_files() {
    assert_eq "$(find "archive/$1" -type f | sed -nE 's/.*2026-03-0([0-9]).*/\1/p' | sort -n | xargs)" "$2" "the files of $1"
}

# refused TEXT ARGUMENT...: dvload exits with 2, says so, and changes no row.
refused() {
    dump >unchanged
    expect_exit 2 "${@:2}"
    assert_said "$1"
    assert_dump unchanged
}

test_prune_removes_the_old_and_leaves_every_row() {
    vault full 'max_rejects = 1' 'select = changed' "${DIMENSION[@]}" 'type2 = v'
    day 1 1,A 2,A 'too,many,fields'
    day 2 1,B '2,"tab	and \N
line"'
    ok run
    "$PG_BIN/pg_dump" "$DVLOAD_URL" >backup.sql
    day 4 1,C '2,\N'
    load 5 1,D
    dump >before
    refused 'needs a date' prune

    ok prune --before 2026-03-05 --dry-run
    assert_said 'Would remove 3 files'
    assert_files item '1 2 4 5'
    prune_before 5
    assert_said '1 reject, 4 before-images and 1 run record.'
    assert_files item 5
    assert_dump before
    assert_sql 'SELECT count(*) FROM dvload.rejects' 0
    assert_sql 'SELECT min(batch_id) FROM dvload.attempts' 4
    (cd archive/_baseline && for file in *; do echo "${file:0:64}  $file"; done | sha256sum --quiet -c)
    ok diff --batch 2
    assert_said 'its changes to dim_item are left out'
    assert_said sat_item

    refused 'needs batch 3 (item, 2026-03-04), whose file is pruned' rollback --from 3
    refused 'whose file is pruned' replay --from 2026-03-01
    refused 'whose file is pruned' rollback --from start
    day 3 1,X
    held 'is pruned up to 2026-03-04, so no replay can merge it in'
    ok replay --from start
    assert_said 'The rows of 3 pruned batches came from the baseline'
    assert_dump before
    ok skip 5

    # The backup catches up, and the files that are still in the inbox do not load again.
    switch_warehouse
    restore_dump backup.sql
    ok replay
    ok run
    assert_dump before
    prune_before 6
    assert_files item ''

    echo damage >>"$(echo archive/_baseline/*sat_item.rows*)"
    expect_exit 1 verify
    assert_said 'sat_item.rows.tsv.zst" is damaged'
    expect_exit 1 replay --from start
    assert_said 'is damaged'
    prune_before 6
    assert_said 'written anew'
    "$PG_BIN/pg_dump" "$DVLOAD_URL" >backup.sql
    switch_warehouse
    ok replay
    load 6 1,D 3,A
    assert_history 1 'A B C D'
    assert_sql 'SELECT max(item_sk) FROM mart.dim_item' 8

    # This backup has the baseline, and lacks only the last batch.
    dump >before
    switch_warehouse
    restore_dump backup.sql
    ok replay --from start --take-over
    assert_dump before
    ok verify
}

test_types_and_hashes_change_after_a_prune() {
    local model=("${DIMENSION[@]}" 'type2 = v' '[fact item]' 'source = item' 'key = id' 'lookup.item = id'
        '[satellite set]' 'source = item' 'parent = item' 'multi_active = yes')
    vault delta "${model[@]}"
    day 1 '1,"1,50"' 2,n/a
    day 2 '1,"1,5"' 02,7
    day 3 1,2
    load 4 '1,"2,0"'
    prune_before 4

    vault delta 'type.v = decimal' 'decimal_mark = ,' "${model[@]}"
    refused 'the value "n/a" of column "v" is not a decimal number' replay --from start
    vault delta 'type.id = integer' "${model[@]}"
    refused 'does not fit the stored history' prune --before 2026-03-05
    refused 'two of its keys become the same' replay --from start
    HUB='key_case = exact' vault delta "${model[@]}"
    refused 'does not fit the baseline: hub_item was saved with "key_case = fold"' replay --from start

    vault delta 'type.v = decimal' 'decimal_mark = ,' 'null.v = n/a' "${model[@]}" \
        '[warehouse]' 'hash = sha256' 'hash_rules = automatedv'
    ok replay --from start --reread
    assert_history 1 '1.50 2'
    assert_history 2 '~'
    assert_sql "SELECT string_agg(concat_ws(' ', item_sk, v, valid_to::date), ', ' ORDER BY valid_from)
                  FROM mart.dim_item WHERE id = '1'" '1 1.50 2026-03-03, 5 2 9999-12-31'
    assert_sql "SELECT count(*) FROM vault.sat_set WHERE v = 1.5" 1
    ok verify --deep
}

test_members_of_a_dimension_that_become_one_are_refused() {
    item_source delta "${DIMENSION[@]}" 'type2 = v' | config
    day 1 7,A
    load 2 007,B
    prune_before 3
    sed -i '/^extract/a type.id = integer' dvload.ini
    refused 'in dim_item, versions of a member overlap' replay --from start
}

test_targets_and_columns_come_and_go() {
    local peer=('[warehouse]' 'hash_rules = automatedv') extra=('[satellite extra]' 'source = item' 'parent = item')
    vault full "${peer[@]}" "${DIMENSION[@]}"
    day 1 1,A 2,A
    HEADER=id,v,w
    day 2 1,A,x 2,A,x
    load 3 1,A,y 2,B,x
    lines "${extra[@]}" >>dvload.ini
    ok run
    refused 'cannot prune while sat_extra lacks some of the old batches' prune --before 2026-03-03
    ok replay --from start
    cp dvload.ini with_extra.ini
    sed -i '/satellite extra/,$d' dvload.ini
    refused 'the config lacks the target of vault.sat_extra' prune --before 2026-03-03
    cp with_extra.ini dvload.ini
    prune_before 3
    ok verify --deep

    lines '[satellite late]' 'source = item' 'parent = item' '[pit item]' 'parent = item' 'satellites = item' >>dvload.ini
    sed -i '/satellite extra/a exclude = w' dvload.ini
    ok replay --from start
    ok run
    assert_lacks err lacks
    assert_sql 'SELECT count(*), min(batch_id) FROM vault.sat_late WHERE batch_id > 0' '2|3'
    assert_sql 'SELECT count(*), count(w) FROM vault.sat_extra WHERE batch_id > 0' '3|0'
    assert_sql 'SELECT count(DISTINCT snapshot_dts) FROM vault.pit_item' 3
    ok verify --deep
}

test_each_source_keeps_what_it_is_told_and_what_is_needed() {
    local n name
    config <<'INI'
[warehouse]
keep_archive = 1 day
[source item]
files = inbox/item_{date}.csv
extract = full
[source long]
files = inbox/long_{date}.csv
extract = delta
keep_archive = forever
[source sale]
files = inbox/sale_{date}.csv
extract = delta
[source rate]
files = inbox/rate_{date}.csv
extract = full
[source rated]
query = SELECT item.id, rate.v FROM item, rate
after = item, latest rate
extract = full
[hub item]
from.item = id
from.long = id
from.rated = id
[satellite item]
source = item
parent = item
[satellite rated]
source = rated
parent = item
[pit item]
parent = item
satellites = item
[dimension long]
source = long
key = id
type2 = v
[fact sale]
source = sale
key = id
lookup.long = id
INI
    lines id,v 1,R | deliver rate_2026-03-01.csv
    lines id,v 1,S | deliver rate_2026-03-02.csv
    for n in 1 2 3; do
        for name in item long sale; do lines id,v "$n,$n" 9,$n | deliver "${name}_$(date_of $n).csv"; done
        ok run
    done
    dump >before
    ok prune
    assert_said 'shares dim_long with source "long"'
    assert_said 'the query of source "rated" may need them'
    assert_files item ''
    assert_files long '1 2 3'
    assert_files sale '1 2 3'
    assert_files rate 2
    refused 'whose file is pruned' rollback --from 2026-03-02 long
    ok replay --from 2026-03-01 long
    assert_dump before
    ok verify --deep
    sed -i '/^keep_archive = forever/a where = id <> '"'2'" dvload.ini
    refused 'whose file is pruned' replay --from start --reread
    sed -i '/^where/d' dvload.ini
    load 4 4,4 9,4
    assert_sql "SELECT v FROM vault.sat_rated_current WHERE id = '4'" S
}

test_a_member_is_inferred_again_though_its_fact_is_pruned() {
    item_source full 'guards_off = deletes, cut_short' "${DIMENSION[@]}" 'type2 = v' \
        '[source sale]' 'files = inbox/sale_{date}.csv' 'extract = delta' \
        '[fact sale]' 'source = sale' 'key = no' 'lookup.item = id' | config
    lines no,id 1,7 | deliver sale_2026-03-01.csv
    lines no,id 1,8 | deliver sale_2026-03-02.csv
    load 3 7,A 8,A
    load 3 8,A
    assert_sql "SELECT is_inferred FROM mart.dim_item WHERE id = '7'" t
    prune_before 3
    ok verify --deep
}

# Only the hub has key 4, and no fact the keys 3 and 5. Their deletes must still outrank older events.
test_a_change_feed_still_knows_its_events_under_another_hash() {
    vault delta 'order_by = at, seq' 'type.at = date' 'type.seq = integer' 'type.id = integer' 'delete_when = v = gone' \
        'max_rejects = 2' "${DIMENSION[@]}" 'type2 = v' '[fact item]' 'source = item' 'key = id' 'columns = v' \
        '[hub at]' 'from.item = at' '[link pair]' 'source = item' 'hubs = item, at' \
        '[satellite pair]' 'source = item' 'parent = pair' 'columns = v'
    HEADER=id,seq,v,at
    load 1 1,1,A,2026-01-01 1,2,B,2026-01-01 2,1,A,2026-01-01 3,1,A,2026-01-01 3,2,gone,2026-01-01 4,2,gone,2026-01-01 5,1,A,2026-01-01
    load 2 5,0,gone,2026-01-02
    # As release 0.1.0 has left it.
    q 'UPDATE dvload.fact_item_trail SET _business_key = NULL'
    expect_exit 1 prune --before 2026-03-03
    assert_said 'no stored business key gives the hash key'
    follow_hint
    prune_before 3
    load 3 2,0,C,2026-01-03
    prune_before 4
    load 4 {1,3,4,5},1,A,2026-01-01 2,1,X,2026-01-01
    ok verify --deep
    warehouse_setting 'hash = md5'
    ok replay --from start
    assert_sql 'SELECT line_number FROM dvload.rejects GROUP BY 1 ORDER BY 1' $'4\n6'
    assert_sql "SELECT string_agg(id || v, ' ' ORDER BY id) FROM mart.fact_item" '1B 2C'
    assert_sql "SELECT string_agg(id || v, ' ' ORDER BY id) FROM mart.dim_item WHERE is_current" '1B 2C'
    assert_current '1=B 2=C'
}

test_an_erasure_reaches_the_pruned_events_of_a_fact() {
    config <<'INI'
[source item]
files = inbox/item_{date}.csv
extract = delta
order_by = seq
type.seq = integer
delete_when = v = gone
[hub who]
from.item = who
[fact item]
source = item
key = id
columns = who, v
INI
    HEADER=id,seq,who,v
    load 1 1,1,ann,A 2,2,ann,A 2,3,bob,B 3,4,cyd,gone
    prune_before 2
    local hashes
    hashes=$(q "SELECT string_agg(encode(_hd, 'hex'), '|') FROM dvload.fact_item_trail WHERE _order < 3")
    lines ann cyd >keys
    ok erase who --keys keys
    assert_gone '\b(ann|cyd)\b' "$hashes|$(hash_of cyd)"
    load 2 1,1,ann,A 2,2,ann,A
    assert_sql 'SELECT count(*) FROM dvload.rejects' 0
}

test_a_watermark_and_a_renamed_baseline_outlast_a_second_prune() {
    local remote
    remote=$(new_database)
    DVLOAD_URL=$remote q "CREATE TABLE t (id, v, n) AS VALUES (0, 'z', 0), (1, 'a', 1)"
    FROM='query = TABLE t' vault delta "connect = $remote" 'watermark = n' "${DIMENSION[@]}" 'type2 = v'
    ok run item --date 2026-03-01
    prune_before 2
    sed -i -E -e 's/^\[(source|hub|dimension) item\]/[\1 thing]\nrenamed_from = item/' \
        -e 's/^(source|parent) = item/\1 = thing/; s/^from.item/from.thing/' dvload.ini
    DVLOAD_URL=$remote q "UPDATE t SET v = 'unseen' WHERE n < 1; INSERT INTO t VALUES (2, 'b', 2)"
    ok run thing --date 2026-03-02
    prune_before 3
    sed -i '/^renamed_from/d' dvload.ini
    assert_rebuilds
    DVLOAD_URL=$remote q "UPDATE t SET v = 'unseen' WHERE n < 2; INSERT INTO t VALUES (3, 'c', 3)"
    ok run thing --date 2026-03-03
    assert_current '0=z 1=a 2=b 3=c'
    assert_sql "SELECT string_agg(v, '' ORDER BY id), max(thing_sk) FROM mart.dim_thing WHERE thing_sk > 0" 'zabc|4'
}

test_the_order_system_comes_back_from_a_baseline() {
    cp -R "$ROOT/conf/orders/." .
    ok run
    ok prune --before "$(date -ud tomorrow +%F)"
    ok verify --deep
}

test_a_key_with_an_empty_part_keeps_its_hash() {
    KEY='id, v' vault delta '[warehouse]' 'hash_rules = datavault4dbt'
    load 1 '1,""' 2, '3," "'
    prune_before 2
    ok verify --deep
}

test_a_full_disk_or_a_kill_loses_nothing() {
    local n took kills=0
    vault full "${DIMENSION[@]}" 'type2 = v'
    for n in 1 2 3; do day $n "$(seq 20 | awk -v n=$n '{ srand($1 * n); print $1 "," rand() rand() }')"; done
    ok run
    dump >before
    with_little_room 1 expect_exit 1 prune --before 2026-03-02
    assert_said 'File too large'
    assert_eq "$(find archive/_baseline -type f)" ''
    # The journal is the largest file, so that this fails after the commit.
    took=$(milliseconds_of with_little_room $(($(stat -c %s archive/journal.jsonl) / 1024)) \
        expect_exit 1 prune --before 2026-03-02)
    assert_said 'the batches are pruned, but not all their files are removed'
    assert_files item '1 2 3'
    for ((n = 1; n <= ${KILLS:-4} || kills == 0; n++)); do
        kill_within "$took" prune --before "$(date_of $((2 + n % 2)))"
    done
    prune_before 3
    assert_files item 3
    assert_eq "$(find archive/_baseline -type f | wc -l)" 7
    assert_dump before
    ok verify --deep
}
