# shellcheck shell=bash
# What only a cluster can show. DVLOAD_TEST_CITUS_CRASH, if set, is a command that kills a worker
# and returns once it is up again.
# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"

# placements TABLE...: how each is distributed, and the number of its co-location group in this list.
placements() {
    q "SELECT string_agg(how, ' ' ORDER BY position)
         FROM (SELECT position, coalesce(column_to_column_name(logicalrelid, partkey), 'everywhere')
                                || '/' || min(position) OVER (PARTITION BY colocationid) AS how
                 FROM unnest(string_to_array('$*', ' ')) WITH ORDINALITY t(name, position)
                 JOIN pg_dist_partition ON logicalrelid = name::regclass) p"
}

test_the_vault_is_distributed_by_hash_key_and_dimensions_are_everywhere() {
    vault full '[dimension item]' 'source = item' 'key = id' \
        '[fact sale]' 'source = item' 'key = id' 'lookup.item = id'
    load 1 1,A 2,B
    assert_eq "$(placements vault.hub_item vault.sat_item mart.fact_sale mart.dim_item \
        "stage.$(q 'SELECT name FROM dvload.stages')")" \
        'hk_item/1 hk_item/1 hk_sale/1 everywhere/4 hk_item/1'
}

# The plans of the satellite's statements that read staged or stored rows.
satellite_plans() {
    ok explain --json
    jq -c '.statements[] | select(.target == "sat_item" and (.sql | startswith("INSERT")))
           | select(.sql | contains("generate_series") | not)
           | [.step, .plan[0].Plan["Custom Plan Provider"],
              (.plan[0].Plan["Distributed Query"] | has("Subplans"), .Job["Task Count"] > 1)]' out |
        uniq
}

test_a_satellites_diff_and_apply_run_on_the_workers() {
    local rows pushed_down=$'["diff","Citus Adaptive",false,true]\n["apply","Citus Adaptive",false,true]'
    vault full
    mapfile -t rows < <(numbered 400)
    load 1 "${rows[@]}"
    day 2 "${rows[@]:2}" 1,B 401,C
    assert_eq "$(satellite_plans)" "$pushed_down"
    # Without the last batch's fingerprints every row is compared.
    rm -r archive/cache
    assert_eq "$(satellite_plans)" "$pushed_down"
}

test_lost_shards_of_the_stage_are_not_taken_for_deletes() {
    local rows
    vault full 'max_deleted = 100%'
    mapfile -t rows < <(numbered 50)
    load 1 "${rows[@]}"
    rm -r archive/cache
    day 2 "${rows[@]:1}" 1,B
    ok stage
    if [[ -n ${DVLOAD_TEST_CITUS_CRASH:-} ]]; then
        bash -c "$DVLOAD_TEST_CITUS_CRASH"
    else
        q "DELETE FROM stage.$(q 'SELECT name FROM dvload.stages WHERE batch_id = 2')
            WHERE hashtext(hk_item::text) < 0"
    fi
    assert_sql 'SELECT count(*) BETWEEN 1 AND 49 FROM stage.item WHERE batch_id = 2' t
    ok load
    assert_count vault.sat_item_current 50
    assert_history 1 'A B'
    ok verify
}

test_a_worker_that_dies_during_a_load_costs_a_retry() {
    local rows
    [[ -n ${DVLOAD_TEST_CITUS_CRASH:-} ]] || skip "DVLOAD_TEST_CITUS_CRASH is not set"
    vault full 'max_deleted = 100%'
    mapfile -t rows < <(numbered 50)
    load 1 "${rows[@]}"
    day 2 "${rows[@]:1}" 1,B
    # The load has applied its rows on the workers when it comes to write this table.
    block dvload.changes
    start_blocked run
    bash -c "$DVLOAD_TEST_CITUS_CRASH"
    unblock
    finish_with 0
    assert_said 'Trying again'
    assert_count vault.sat_item_current 50
    assert_history 1 'A B'
    ok verify
}

test_a_warehouse_on_one_node_is_distributed_in_place() {
    vault full '[dimension item]' 'source = item' 'key = id'
    mv dvload.ini cluster.ini
    grep -v '^distributed' cluster.ini >dvload.ini
    load 1 1,A 2,B 3,C
    load 2 1,A 2,X 3,C
    assert_eq "$(placements vault.sat_item)" ''
    dump >before
    cp dvload.ini single.ini
    cp cluster.ini dvload.ini
    ok run
    assert_eq "$(placements vault.hub_item vault.sat_item mart.dim_item)" \
        'hk_item/1 hk_item/1 everywhere/3'
    assert_dump before
    load 3 1,A 2,Y 3,C
    assert_history 2 'B X Y'
    ok verify
    expect_exit 2 -c single.ini run
    assert_said 'distributed = citus'
}

test_a_warehouse_elsewhere_moves_to_the_cluster_through_its_archive() {
    local cluster=$DVLOAD_URL
    DVLOAD_URL=$(new_database)
    vault full '[dimension item]' 'source = item' 'key = id'
    load 1 1,A 2,B 3,C
    load 2 1,A 2,X
    dump >before
    DVLOAD_URL=$cluster
    vault full '[dimension item]' 'source = item' 'key = id'
    ok replay --from start
    assert_eq "$(placements vault.sat_item)" hk_item/1
    assert_dump before
    ok verify
}

# impose NAME VALUE: on the role's later sessions on every node, until the test ends.
impose() {
    # shellcheck disable=SC2064
    trap "q 'SET statement_timeout = 0; ALTER ROLE CURRENT_USER RESET $1'" EXIT
    q "ALTER ROLE CURRENT_USER SET $1 = '$2'"
    assert_sql "SET statement_timeout = 0; SELECT DISTINCT result FROM run_command_on_workers('SHOW $1')" "$2"
}

test_a_date_is_midnight_in_utc_whatever_the_workers_zone() {
    local HEADER=id,v,day
    impose TimeZone Europe/Berlin
    item_source delta 'type.day = date' 'order_by = day' '[dimension item]' 'source = item' 'key = id' \
        '[source sale]' 'files = inbox/sale_{date}.csv' 'extract = delta' 'type.day = date' \
        '[fact sale]' 'source = sale' 'key = no' 'lookup.item = item at day' | config
    load 3 1,A,2026-03-01 1,B,2026-03-02
    lines no,item,day 7,1,2026-03-02 | deliver sale_2026-03-03.csv
    ok run
    assert_sql 'SELECT d.v, d.valid_from FROM mart.fact_sale JOIN mart.dim_item d USING (item_sk)' \
        'B|2026-03-02 00:00:00+00'
    ok verify
}

test_the_workers_statement_timeout_ends_no_statement() {
    impose statement_timeout 700ms
    vault full '[source slow]' 'after = item' 'extract = full' \
        'query = SELECT id FROM stage.item WHERE pg_sleep(length(id)) IS NOT NULL'
    load 1 1,A
    assert_loaded 1 slow
}

# On each worker, with its shards in sight.
worker_statistics() {
    q "SELECT result FROM run_command_on_workers(\$\$SELECT string_agg(s::text, ' ') FROM pg_stats s
                                                     WHERE schemaname IN ('stage', 'vault', 'mart')\$\$)"
}

test_an_erasure_leaves_nothing_in_the_statistics_of_a_shard_that_it_empties() {
    vault full "${DIMENSION[@]}"
    load 1 ann,Oslo
    load 2 ann,Bergen
    load 3 ann,Oslo
    q 'ANALYZE vault.hub_item, vault.sat_item, mart.dim_item'
    worker_statistics >before
    assert_contains before Oslo
    ok erase item ann
    worker_statistics >after
    assert_lacks after Oslo
    ok verify
}

test_an_erasure_minds_what_distributing_in_place_left_on_the_coordinator() {
    vault full
    mv dvload.ini cluster.ini
    grep -v '^distributed' cluster.ini >dvload.ini
    load 1 ann,Oslo bob,Oslo
    q 'ANALYZE vault.hub_item, vault.sat_item'
    cp cluster.ini dvload.ini
    ok run
    assert_sql "SELECT pg_relation_size('vault.sat_item')" 0
    expect_exit 1 erase item ann
    assert_said 'statistics from before the tables were distributed'
    assert_said 'DELETE FROM pg_statistic WHERE starelid IN'
}

test_a_replay_stages_whole_only_the_batches_that_stay() {
    local n rows
    vault full
    warehouse_setting 'keep_batches = 2'
    rows=$(numbered 10000)
    for n in 1 2 3 4 5; do day $n "$rows" "0,$n"; done
    ok run
    ok replay --from start
    assert_sql "SELECT string_agg(rows_staged::text, ' ' ORDER BY batch_id) FROM dvload.batches" \
        '10001 1 1 10001 10001'
    assert_sql 'SELECT count(*), min(batch_id) FROM stage.item' "20002|$(batch_of 4)"
    assert_history 0 '1 2 3 4 5'
    ok verify
}
