# shellcheck shell=bash
# renamed_from, on sources and on targets.
# shellcheck source=tests/e2e/support/orders.sh
source "$ROOT/tests/e2e/support/orders.sh"
# shellcheck source=tests/e2e/support/faults.sh
source "$ROOT/tests/e2e/support/faults.sh"

# rename OLD NEW: every section of that name, and each mention of it, as a user would edit them.
rename() {
    sed -E -i -e '/^renamed_from = /{/ = '"$1"'$/!b};/^files|^command/b' -e "s/\\b$1\\b/$2/g" dvload.ini
    sed -E -i "/^\\[[a-z]+ $2\\]/a renamed_from = $1" dvload.ini
}

forget_old_names() {
    sed -i '/^renamed_from/d' dvload.ini
}

# The rows by their values alone, whatever their tables and columns are called.
values() {
    dump | sed -E 's/^[^|]*\|//' | jq -c '[.[]] | sort' | LC_ALL=C sort
}

# All that the catalog says of the warehouse's own relations.
catalog() {
    q "SELECT nspname, relname, coalesce(pg_get_indexdef(c.oid), attname), atttypid,
              col_description(c.oid, attnum)
         FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
         JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped
        WHERE nspname IN ('vault', 'mart', 'dvload') AND relname !~ '^my_' ORDER BY 1, 2, 3, 4"
}

test_everything_keeps_its_history_under_a_new_name() {
    copy_orders
    mkdir later
    mv inbox/*03-03.csv later
    ok run
    ok rollback --from 2026-03-02 product
    ok replay --from 2026-03-02
    "$PG_BIN/pg_dump" -f backup.sql "$DVLOAD_URL"
    q 'CREATE VIEW public.mine AS SELECT hk_customer, city FROM vault.sat_customer_current'
    q 'CREATE INDEX my_index ON mart.fact_sale (customer_sk)'
    q 'GRANT SELECT ON mart.dim_customer TO PUBLIC'
    values >before
    dump >named
    local name

    rename customer client
    for name in product orders sale home_store order_line store_orders category; do
        rename $name ${name}_2
    done
    find archive -type f | sort >files
    ok check
    assert_said 'The next run renames source "customer" to "client"'
    assert_said 'The next run renames bridge_store_orders to bridge_store_orders_2'
    assert_lacks out 'customer_2026-03-02.csv'
    ok replay --from start --dry-run
    assert_dump named
    assert_eq "$(find archive -type f | sort | grep -v /cache/)" "$(grep -v /cache/ files)"

    ok run
    assert_said 'Renamed dim_customer to dim_client.'
    assert_said 'Nothing new to load.'
    assert_eq "$(values)" "$(<before)"
    if on_citus; then q "CREATE OR REPLACE VIEW public.mine AS $(q "SELECT pg_get_viewdef('public.mine')")"; fi
    assert_sql "SELECT count(*) > 0, has_table_privilege('public', 'mart.dim_client', 'SELECT'),
                       pg_get_indexdef('mart.my_index'::regclass) ~ 'fact_sale_2 .*client_sk'
                  FROM public.mine JOIN stage.client ON hk_client = hk_customer" 't|t|t'
    assert_eq "$(cd archive && echo */ keys/*)" \
        'cache/ category_2/ client/ duplicate/ keys/ order_line_2/ orders_2/ payment/ phone/ product_2/ sale_2/ keys/dim_client.tsv keys/dim_product_2.tsv'

    mv later/* inbox
    ok run
    assert_sql 'SELECT DISTINCT extract_dts::date, record_source FROM vault.sat_client
                 WHERE batch_id <> 0 ORDER BY 1' "$(lines '2026-03-02|customer' '2026-03-03|client')"
    forget_old_names
    rename client buyer
    ok replay --from start
    assert_said 'Renamed hub_client to hub_buyer.'
    forget_old_names
    ok verify --deep
    dump >live
    catalog >live.catalog

    switch_warehouse
    ok replay --from start
    assert_dump live
    catalog >now
    assert_same now live.catalog 'a renamed table differs from a new one'

    switch_warehouse
    restore_dump backup.sql
    ok replay --take-over
    assert_dump live
    catalog >now
    assert_same now live.catalog 'the restored tables differ'
}

with_dimension() {
    vault full "${DIMENSION[@]}" 'type2 = v' '[source note]' 'files = inbox/note_{date}.csv' \
        'extract = delta' '[pit item]' 'parent = item' 'satellites = item' \
        '[fact note]' 'source = note' 'key = no' 'lookup.item = id'
    sed -i '/^from.item/a from.note = id' dvload.ini
    lines id,no 1,1 | deliver note_2026-03-01.csv
}

test_a_baseline_a_held_batch_and_dated_sections_follow() {
    if on_citus; then skip "needs two warehouses"; fi
    with_dimension
    sed -i '/^\[source item/a type.id = integer' dvload.ini
    lines '[source item until 2026-03-02]' 'null = -' >>dvload.ini
    load 1 1,a 2,b 3,c
    load 2 1,b 2,- 3,c
    load 3 1,c 2,- 3,c
    ok prune --before 2026-03-02
    day 4 1,d x,x 2,- 3,c
    held 'is not an integer'

    # At once with a wider key. The archive has not heard of either when it is rebuilt from.
    rename item thing
    rename note memo
    sed -i 's/= integer/= decimal/' dvload.ini
    cp -a archive archive.old
    local first=$DVLOAD_URL
    switch_warehouse
    ok replay --from start
    assert_said 'Renamed source "item" to "thing".'
    dump >rebuilt
    rm -r archive
    mv archive.old archive
    DVLOAD_URL=$first

    # A file where the folder is to go stops the rename after its commit.
    : >archive/thing
    expect_exit 1 run
    assert_said 'finishes the rename'
    rm archive/thing
    forget_old_names
    held 'batch 5'
    assert_dump rebuilt
    ok accept 5
    assert_sql "SELECT string_agg(v || ' ' || record_source, ', ' ORDER BY load_dts)
                  FROM vault.sat_thing_history WHERE id = '1'" 'a item, b item, c item, d thing'
    ok verify --deep
    dump >live
    switch_warehouse
    ok replay --from start
    assert_dump live
}

# The name goes back and forth. The first kill falls inside the transaction, and the others anywhere.
test_a_kill_at_any_moment_of_a_rename_loses_nothing() {
    local DVLOAD=$DVLOAD_PLAIN name=(item thing) n span kills=0
    with_dimension
    load 1 1,a 2,b
    load 2 1,b 2,b
    load 3 1,c 3,c
    ok prune --before 2026-03-02
    dump >before
    rename item thing
    block dvload.targets
    start_blocked run
    [[ -e archive/.renaming ]] || fail "the rename has not begun"
    kill -KILL "$PID"
    finish
    unblock
    assert_dump before
    span=$(milliseconds_of ok run)
    assert_said 'Renamed source "item" to "thing".'

    RANDOM=${SEED:-1}
    for ((n = 1; n < 2 * ${KILLS:-2}; n++)); do
        forget_old_names
        rename "${name[n % 2]}" "${name[1 - n % 2]}"
        kill_within "$span" run
        ok run
        assert_said 'Nothing new to load.'
        ok verify
    done
    echo "$kills kills hit"
    assert_dump before
    switch_warehouse
    ok replay --from start
    assert_dump before
}

test_mistakes_are_named_and_a_new_database_just_works() {
    FROM='files = inbox/item.csv' vault full 'settle = 0 seconds' 'renamed_from = ancient'
    undated '2026-03-01 00:00' 1,a
    ok run
    ok run
    forget_old_names
    cp dvload.ini first.ini
    ok changes --target sat_item
    local cursor
    cursor=$(tail -n 1 out | jq -r .cursor)

    lines '[satellite more]' 'source = item' 'parent = item' 'renamed_from = item' >>dvload.ini
    expect_exit 2 check
    assert_said '[satellite more] is renamed from "item", but the config still has [satellite item]'
    sed -i '/^\[satellite item/a renamed_from = more' dvload.ini
    expect_exit 2 check
    assert_said 'a swap needs a third name'

    sed 's/^\[satellite item.*/[satellite more]\nrenamed_from = itme/' first.ini >dvload.ini
    expect_exit 2 run
    assert_said 'the warehouse has no target "sat_itme"'
    assert_said 'not in the config: item.'
    sed -i 's/= itme/= item/' dvload.ini
    q 'CREATE TABLE vault.sat_more ()'
    expect_exit 2 check
    assert_said 'table vault.sat_more exists already'
    expect_exit 2 run
    q 'DROP TABLE vault.sat_more'
    forget_old_names
    ok run
    assert_said 'sat_more is new, and has the key of sat_item'
    sed -i '/^\[satellite more/a renamed_from = item' dvload.ini
    ok run
    assert_sql 'SELECT v FROM vault.sat_more_current' a
    ok changes --target sat_more --since "$cursor"
    on_citus || assert_lacks out upsert

    # Without the line, the source is stopped, and its file is kept under the new name.
    forget_old_names
    sed -E -i 's/^(\[source |from\.|source = )item/\1thing/' dvload.ini
    expect_exit 2 run
    assert_said 'If that is a rename, "renamed_from = item" keeps the history'
    undated '2026-03-02 00:00' 1,b
    expect_exit 2 run
    undated '2026-03-03 00:00' 1,c
    lines 'renamed_from = item' 'record_source = item' >>dvload.ini
    ok run
    assert_statuses 'loaded skipped loaded loaded'
    ok replay --from start
    assert_sql "SELECT string_agg(v || ' ' || record_source, ', ' ORDER BY load_dts)
                  FROM vault.sat_more_history" 'a item, b item, c item'

    sed -i 's/^\[satellite more/[satellite most/' dvload.ini
    undated '2026-03-04 00:00' 1,d
    ok run
    sed -i '/^\[satellite most/a renamed_from = more' dvload.ini
    expect_exit 2 run
    assert_said 'cannot rename sat_more to sat_most: both have history'
}

test_a_fetch_for_a_loaded_date_is_still_a_correction() {
    FROM='command = cat output' vault delta
    lines id,v 1,wrong >output
    ok run --date 2026-03-01
    rename item thing
    lines id,v 1,right >output
    expect_exit 3 run --date 2026-03-01
    follow_hint
    assert_sql 'SELECT v FROM vault.sat_thing_history' right
}

assert_nowhere() {
    "$PG_BIN/pg_dump" -f everything.sql "$DVLOAD_URL"
    assert_lacks everything.sql "$1"
    if grep -rq "$1" archive; then fail "the archive has $1"; fi
}

test_keys_are_erased_before_and_after_a_rename() {
    with_dimension
    warehouse_setting 'compress_archive = no'
    load 1 anna,hush1 bert,hush2 carl,c
    load 2 anna,hush1 bert,hush2 carl,d
    ok prune --before 2026-03-02
    ok erase item anna
    rename item thing
    rename note memo
    ok erase thing bert --dry-run
    ok erase thing bert
    forget_old_names
    load 3 anna,hush3 bert,hush4 carl,e
    assert_nowhere hush
    dump >live

    switch_warehouse
    ok replay --from start
    assert_dump live
    load 4 anna,hush5 bert,hush6 carl,f
    assert_nowhere hush
    assert_sql "SELECT count(*), count(v) FROM vault.sat_thing_current WHERE id !~ 'anna|bert'" '3|1'
}
