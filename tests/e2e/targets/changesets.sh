# shellcheck shell=bash
# diff for each kind of target: the same before a batch loads, after it, and after later ones.
# shellcheck source=tests/e2e/support/orders.sh
source "$ROOT/tests/e2e/support/orders.sh"

# The changes in ./out, as "target op key before after" with the values joined by commas.
brief() {
    jq -r 'def row: [.[] | . // "~"] | join(",") | if . == "" then "()" else . end;
           def side: if . == null then "-" elif .rows then [.rows[] | row] | sort | join("+")
                     else row end;
           "\(.target) \(.op) \(.key | row) \(.before | side) \(.after | side)"' out
}

# changed BATCH TARGET CHANGE...
changed() {
    ok diff --batch "$1" --target "$2" --format jsonl
    assert_eq "$(brief | cut -d' ' -f2-)" "$(lines "${@:3}")" "$2 in batch $1"
}

# loads CHANGE...: what the next batch does, by its preview. It is then loaded.
loads() {
    ok diff --format jsonl
    assert_eq "$(brief)" "$(lines "$@")"
    cp out preview
    ok run
    cp preview "preview.$(q 'SELECT max(batch_id) FROM dvload.batches')"
}

previews_still_hold() {
    local preview
    for preview in preview.*; do
        ok diff --batch "${preview#*.}" --format jsonl
        assert_eq "$(<out)" "$(<"$preview")" "$preview"
    done
}

# Every loaded batch has as many changes of each kind as the ledger counted.
counts_agree() {
    local batch
    for batch in $(q "SELECT batch_id FROM dvload.batches WHERE status = 'loaded'"); do
        ok diff --batch "$batch" --format jsonl
        assert_eq "$(jq -rs 'map("\(.target) \(.op | sub("type2"; "update"))") | group_by(.)[]
                             | "\(.[0]) \(length)"' out)" \
            "$(q "SELECT concat_ws(' ', target, op, n) COLLATE \"C\" FROM dvload.changes,
                         LATERAL (VALUES ('insert', inserted + inferred), ('update', updated),
                                         ('delete', deleted), ('type1', overwritten)) c(op, n)
                   WHERE batch_id = $batch AND n > 0 AND target !~ '^(pit|bridge)_' ORDER BY 1")" \
            "batch $batch"
    done
}

TYPED_DIMENSION=('[dimension item]' 'source = item' 'key = id' 'type1 = name' 'type2 = v')

test_hubs_and_satellites() {
    vault full 'type.v = decimal'
    day 1 b,1.50 a,
    loads 'hub_item insert a - ()' 'hub_item insert b - ()' \
        'sat_item insert a - ~' 'sat_item insert b - 1.5'
    day 2 a,2
    loads 'sat_item update a ~ 2' 'sat_item delete b 1.5 -'
    day 3 a,2.0 b,3
    loads 'sat_item insert b - 3'
    previews_still_hold
    counts_agree
    ok diff --batch 2 --format jsonl
    assert_eq "$(head -n 1 out)" \
        '{"target":"sat_item","op":"update","key":{"id":"a"},"before":{"v":null},"after":{"v":"2"}}'
}

test_a_multi_active_satellite_changes_by_sets() {
    SATELLITE='multi_active = yes' vault full
    day 1 1,A 1,B 2,C
    loads 'hub_item insert 1 - ()' 'hub_item insert 2 - ()' \
        'sat_item insert 1 - A+B' 'sat_item insert 2 - C'
    day 2 1,B 1,D 1,E
    loads 'sat_item update 1 A+B B+D+E' 'sat_item delete 2 C -'
    ok diff --batch 2 --format raw-csv
    assert_contains out 'sat_item,delete,2,"[{""v"":""C""}]",'
    ok diff --batch 2
    assert_contains out '{"v":"E"}'
    previews_still_hold
    counts_agree
}

test_dimensions() {
    local HEADER=id,v,name
    item_source full 'type.id = integer' "${TYPED_DIMENSION[@]}" | config
    day 1 10,A,a 2,B,b 3,C,c
    loads 'dim_item insert 2 - B,b' 'dim_item insert 3 - C,c' 'dim_item insert 10 - A,a'
    day 2 10,X,a 2,Y,y
    loads 'dim_item type1 2 B,b B,y' 'dim_item type2 2 B,y Y,y' 'dim_item delete 3 C,c -' \
        'dim_item type2 10 A,a X,a'
    day 3 10,X,x 2,Y,y 3,C,z
    loads 'dim_item insert 3 - C,z' 'dim_item type1 10 X,a X,x'
    day 4 10,Z,x 2,Z,y 4,D,d
    loads 'dim_item type2 2 Y,y Z,y' 'dim_item delete 3 C,z -' 'dim_item insert 4 - D,d' \
        'dim_item type2 10 X,x Z,x'
    # The day's file is corrected: versions are replaced, reopened and dropped.
    day 4 10,X,x 2,W,w 3,C,z
    loads 'dim_item type1 2 Z,y Z,w' 'dim_item type2 2 Z,w W,w' 'dim_item insert 3 - C,z' \
        'dim_item delete 4 D,d -' 'dim_item type2 10 Z,x X,x'
    previews_still_hold
    counts_agree
    ok verify
}

test_events_of_one_key_come_in_order() {
    local HEADER=id,at,op,v,name
    SATELLITE='columns = v' vault delta 'order_by = at' 'type.at = date' 'delete_when = op = D' \
        "${TYPED_DIMENSION[@]}"
    day 5 1,2026-01-04,I,C,a 1,2026-01-01,I,A,a 1,2026-01-03,D,, 1,2026-01-02,U,B,a
    loads 'hub_item insert 1 - ()' \
        'sat_item insert 1 - A,2026-01-01' 'sat_item update 1 A,2026-01-01 B,2026-01-02' \
        'sat_item delete 1 B,2026-01-02 -' 'sat_item insert 1 - C,2026-01-04' \
        'dim_item insert 1 - A,a' 'dim_item type2 1 A,a B,a' 'dim_item delete 1 B,a -' \
        'dim_item insert 1 - C,a'
    day 6 1,2026-01-05,U,C,b 1,2026-01-06,D,,
    loads 'sat_item delete 1 C,2026-01-04 -' 'dim_item type1 1 C,a C,b' 'dim_item delete 1 C,b -'
    previews_still_hold
    counts_agree
}

test_facts_and_inferred_members() {
    sale() { lines n,id,amount "${@:2}" | deliver "sale_$(date_of "$1").csv"; }
    item_source full "${TYPED_DIMENSION[@]}" '[source sale]' 'files = inbox/sale_{date}.csv' \
        'extract = full' '[fact sale]' 'source = sale' 'key = n' 'lookup.item = id' | config
    HEADER=id,v,name load 1 1,A,a
    sale 1 s1,1,5 s2,2,6
    loads 'dim_item insert 2 - ~,~' 'fact_sale insert s1 - 1,5' 'fact_sale insert s2 - 2,6'
    HEADER=id,v,name day 2 1,A,a 2,B,b
    loads 'dim_item insert 2 - B,b'
    sale 2 s1,1,7 s3,2,8
    loads 'fact_sale update s1 1,5 1,7' 'fact_sale delete s2 2,6 -' 'fact_sale insert s3 - 2,8'
    sale 3 s3,1,8
    loads 'fact_sale delete s1 1,7 -' 'fact_sale update s3 2,8 1,8'
    previews_still_hold
    counts_agree
}

test_links_and_their_satellites() {
    copy_orders
    ok run
    counts_agree
    changed "$(batch_of 3 customer)" link_home_store 'insert C002,S3 - ()' 'insert C005,S2 - ()'
    changed "$(batch_of 3 customer)" sat_home_store 'delete C002,S2 () -' 'insert C002,S3 - ()' \
        'insert C005,S2 - ()'
    changed "$(batch_of 2 payment)" link_payment 'insert C001,A-1001,501 - 38'
    changed "$(batch_of 3 duplicate)" sat_same_customer 'delete C002,C003 () -' 'insert C003,C005 - ()'
    assert_eq "$(jq -sc '.[0].key' out)" '{"master_customer_id":"C002","duplicate_customer_id":"C003"}'
    changed "$(batch_of 3 customer)" pit_customer
}

test_a_target_without_a_table_is_passed_over() {
    vault full
    load 1 1,A
    lines '[dimension item]' 'source = item' 'key = id' >>dvload.ini
    ok diff --batch 1 --format jsonl
    assert_eq "$(brief)" "$(lines 'hub_item insert 1 - ()' 'sat_item insert 1 - A')"
}

test_changes_span_many_pages() {
    vault full
    { echo "$HEADER" && numbered 9000 'a ""\\é'; } | deliver item_2026-03-01.csv
    ok run
    ok diff --batch 1 --target sat_item --format jsonl
    assert_eq "$(jq -r '"\(.key.id),\(.after.v)"' out)" "$(numbered 9000 'a ""\\é' | LC_ALL=C sort)"
}

test_key_case_tells_a_link_s_and_a_fact_s_keys_apart() {
    cased() {
        item_source full '[hub item]' 'from.item = id' \
            '[link line]' 'source = item' 'hubs = item' 'child = v' "$1" \
            '[fact line]' 'source = item' 'key = id, v' "$2" | config
    }
    cased '' ''
    day 1 1,a 1,A
    held '[link line]' key_case
    cased 'key_case = exact' ''
    held '[fact line]' key_case
    cased 'key_case = exact' 'key_case = fold'
    ok run
    changed 1 fact_line 'insert 1,a - ()'
    ok diff --batch 1 --target link_line --format jsonl
    assert_eq "$(jq -r .key.v out)" "$(lines A a)"
    ok verify
}
