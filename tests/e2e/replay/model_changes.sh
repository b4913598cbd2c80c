# shellcheck shell=bash
# Changes of the model that stop some sources, and those that need no replay.
# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"

# item has no date in its file's name. other shares its hub, and sale looks its dimension up.
four_sources() {
    config <<'END'
[warehouse]
[source item]
files = inbox/item.csv
extract = full
settle = 0 seconds
[source other]
files = inbox/other_{date}.csv
extract = delta
[source sale]
files = inbox/sale_{date}.csv
extract = delta
[source joined]
query = SELECT o.id, i.v FROM stage.other o JOIN stage.item i USING (id)
after = other, latest item
extract = delta
[hub item]
from.item = id
from.other = id
[satellite item]
source = item
parent = item
[satellite other]
source = other
parent = item
[pit item]
parent = item
satellites = item, other
[dimension item]
source = item
key = id
type2 = w
[fact sale]
source = sale
key = no
lookup.item = id
END
}

all_of_day() {
    HEADER=id,v,w undated "$(date_of "$1") 00:00" "1,$1,a"
    lines id,x "1,$1" | deliver "other_$(date_of "$1").csv"
    lines no,id "$1,1" | deliver "sale_$(date_of "$1").csv"
}

assert_stopped() {
    ok status --json
    assert_eq "$(jq -r '[.sources[] | select(.state == "stopped").source] | join(" ")' out)" "$1"
}

test_a_change_that_needs_a_replay_stops_only_its_sources() {
    four_sources
    all_of_day 1
    ok run
    HEADER=id,v,w undated '2026-03-01 12:00' 1,too,many,fields
    held 'batch 5'
    cp dvload.ini first.ini

    sed -i '/^type2 = w/s/2/1/' dvload.ini
    assert_stopped 'item joined sale'
    sed '/^\[hub item/a key_case = exact' first.ini >dvload.ini
    assert_stopped 'item joined other'
    sed '/^\[warehouse/a hash = sha256' first.ini >dvload.ini
    lines '[source fresh]' 'files = inbox/fresh_{date}.csv' 'extract = full' >>dvload.ini
    assert_stopped 'fresh item joined other sale'
    expect_exit 2 run
    assert_said 'Sources "fresh", "item", "joined", "other", "sale" are stopped by the change of hashing.'
    assert_said '"dvload replay --from start".'
    assert_sql "SELECT length(dvload.hash_key('1'))" 16

    sed '/^settle/a type.v = integer' first.ini >dvload.ini
    all_of_day 2
    expect_exit 2 run
    assert_said 'Source "item" is stopped by sat_item. Source "joined" is stopped by the need for source "item"'
    all_of_day 3
    ok run other sale
    assert_said 'Source "item" is stopped'
    assert_loaded '1 2 3' other
    assert_loaded '1 2 3' sale
    assert_loaded 1 item
    assert_loaded 1 joined
    expect_exit 3 status --check
    ok status --check other
    ok check other
    expect_exit 2 accept 5
    assert_said 'is stopped by sat_item'
    expect_exit 2 prune --before 2026-03-03
    assert_said 'is stopped by sat_item'
    expect_exit 2 replay --from 2026-03-01 item
    assert_said 'is stopped by sat_item'
    ok replay --from 2026-03-03 sale
    expect_exit 2 check
    assert_said 'ok: item.csv (item)'
    assert_said '"dvload replay --from start item"'

    follow_hint
    ok run
    assert_history 1 '1 2 3'
    assert_loaded '1 2 3' joined
    assert_sql 'SELECT count(*) FROM vault.pit_item WHERE sat_item_hk = hk_item' 3
    ok verify --deep
}

integers() {
    config <<'END'
[source item]
files = inbox/item_{date}.csv
extract = delta
order_by = seq
max_rejects = 1
type.id = integer
type.v = integer
type.seq = integer
[source sale]
files = inbox/sale_{date}.csv
extract = full
select = changed
type.no = integer
type.amount = integer
[hub item]
from.item = id
from.sale = id
[link sold]
source = sale
hubs = item
child = no
[satellite item]
source = item
parent = item
[satellite sold]
source = sale
parent = sold
[dimension item]
source = item
key = id
type1 = v
[fact sale]
source = sale
key = no
lookup.item = id
END
    HEADER=id,seq,v
}

sale() {
    lines no,id,amount "${@:2}" | deliver "sale_$(date_of "$1").csv"
}

integer_columns() {
    q "SELECT count(*) FROM information_schema.columns
        WHERE table_schema <> 'stage' AND data_type = 'bigint'
          AND column_name IN ('id', 'v', 'seq', 'no', 'amount', '_order')"
}

test_integer_becomes_decimal_without_a_replay() {
    integers
    day 1 1,1,10 2,1,5.0 3,1,-7
    sale 1 1,1,100 2,2,0
    day 2 1,2,11
    sale 2 1,1,101 2,2,0
    ok run
    q 'CREATE VIEW public.mine AS SELECT id, v FROM vault.sat_item_current'
    q 'CREATE INDEX my_index ON mart.fact_sale (amount)'
    q 'GRANT SELECT ON mart.dim_item TO PUBLIC'
    dump >before
    ok changes --target fact_sale
    local cursor
    cursor=$(tail -n 1 out | jq -r .cursor)
    sale 3 1,1,101 2,2,0.5
    held 'declare the column as decimal'

    sed -i 's/= integer/= decimal/' dvload.ini
    local count
    count=$(integer_columns)
    ok check
    assert_said 'The next run widens dim_item from integer to decimal.'
    ok diff sale
    assert_said 0.5
    ok replay --from 2026-03-02 item --dry-run
    assert_eq "$(integer_columns)" "$count" 'a preview has widened'

    # A reader that is in the way delays the swap, and no other reader waits for that.
    open_reader
    ask 'BEGIN; SELECT count(*) FROM mart.dim_item'
    start load item
    await_note 'Waiting for'
    assert_sql "SET statement_timeout = '2s'; SELECT sum(v) FROM public.mine" 9
    ask 'COMMIT; SELECT 1'
    finish_with 0
    assert_eq "$(integer_columns)" 0
    assert_dump before
    assert_sql "SELECT pg_typeof(min(v)), has_table_privilege('public', 'mart.dim_item', 'SELECT'),
                       to_regclass('mart.my_index') IS NOT NULL FROM public.mine" 'numeric|t|t'

    day 3 1,2,11 2,2,5 3,1.5,-7.25
    ok run
    assert_sql "SELECT target, inserted, updated, deleted, overwritten FROM dvload.changes
                  JOIN dvload.batches USING (batch_id)
                 WHERE extract_dts = '2026-03-03' AND written > 0 ORDER BY 1" \
        "$(lines 'dim_item|0|0|0|1' 'fact_sale|0|1|0|0' 'sat_item|0|1|0|0' 'sat_sold|0|1|0|0')"
    ok verify --deep
    ok rollback --from 2026-03-03
    assert_dump before
    ok rollback --from 2026-03-02
    assert_sql 'SELECT amount FROM mart.fact_sale WHERE no = 1' 100
    expect_exit 2 changes --target fact_sale --since "$cursor"
    assert_said 'cannot follow the cursor'
}

test_widening_names_what_it_cannot_do() {
    vault full 'max_rejects = 1' 'type.v = integer' 'derive.half = v / 2'
    load 1 1,7 2,1.5
    sed -i 's/= integer/= decimal/' dvload.ini
    expect_exit 2 run
    assert_said 'the division in "derive.half" gives other results for a decimal'

    start_over
    vault full 'max_rejects = 1' 'type.v = integer' \
        '[source note]' 'files = inbox/note_{date}.csv' 'extract = full' '[hub note]' 'from.note = id'
    load 1 1,7 2,1.5
    sed -i 's/= integer/= decimal/' dvload.ini
    q 'CREATE MATERIALIZED VIEW public.kept AS SELECT v FROM vault.sat_item'
    assert_stopped item
    q 'DROP MATERIALIZED VIEW public.kept; CREATE VIEW public.bits AS SELECT v & 1 FROM vault.sat_item'
    lines id 1 | deliver note_2026-03-01.csv
    expect_exit 1 run
    assert_said 'cannot carry over view public.bits'
    assert_loaded 1 note
    q 'DROP VIEW public.bits'
    ok run
    assert_said 'rejected 1 of their rows for a value that is no integer'
    assert_current '1=7'
    expect_exit 1 verify --deep
    assert_said 'lacks rows that a rebuild from the archive gives'
    assert_said 'rejected 1 of their rows for a value that is no integer'
    follow_hint
    assert_current '1=7 2=1.5'
    ok verify --deep
}
