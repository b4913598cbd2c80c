# shellcheck shell=bash
# dvload beside other users of the database: readers, a replica, foreign keys and triggers.
# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"

DIMENSION=('[dimension item]' 'source = item' 'key = id')

# report FIRST SECOND: one transaction that reads the first table now, and the second after `go_on`.
report() {
    rm -f gate && mkfifo gate
    { echo "BEGIN; SELECT count(*) FROM $1;" && cat gate && echo "SELECT count(*) FROM $2; COMMIT;"; } |
        PGAPPNAME=report "$PG_BIN/psql" -Xq -v ON_ERROR_STOP=1 "$DVLOAD_URL" &>report.out &
    REPORT=$!
    local process="pg_stat_activity WHERE datname = current_database() AND application_name = 'report'"
    wait_for "SELECT count(*) > 0 FROM $process AND state = 'idle in transaction' AND query ~ 'count'"
    REPORT_PROCESS=$(q "SELECT pid FROM $process")
}

go_on() {
    : >gate
    wait "$REPORT" || fail "the report failed: $(<report.out)"
}

# Until the dvload that was started has named the report's server process.
await_notice() {
    local deadline=$((SECONDS + 30))
    until grep -qw "$REPORT_PROCESS" out err; do
        ((SECONDS < deadline)) || fail "process $REPORT_PROCESS is not named"$'\n'"$(cat out err)"
        sleep 0.05
    done
}

test_a_new_column_neither_blocks_nor_deadlocks_readers() {
    local pair day=1 row=1,a
    local pairs=(vault.sat_item_current:mart.dim_item mart.dim_item:vault.sat_item_history)
    if ! on_citus; then pairs+=(stage.item:vault.sat_item); fi
    vault full "${DIMENSION[@]}"
    load 1 $row
    for pair in "${pairs[@]}"; do
        day=$((day + 1)) HEADER+=,new$day row+=,x
        day $day $row
        report "${pair%:*}" "${pair#*:}"
        start run
        await_notice
        q "SET lock_timeout = '5s'; SELECT count(*) FROM ${pair%:*}" >/dev/null
        go_on
        finish_with 0
        assert_sql "SELECT new$day FROM vault.sat_item_current" x
        assert_sql "SELECT new$day FROM mart.dim_item WHERE id = '1' AND is_current" x
    done
    assert_sql "SELECT count(DISTINCT batch_id) FROM dvload.steps WHERE step = 'lock' AND seconds > 1" 2
    ok verify
}

test_readers_go_on_while_the_rows_of_a_new_column_load() {
    vault full "${DIMENSION[@]}"
    load 1 1,a
    HEADER=id,v,city day 2 1,a,Oslo
    block dvload.changes
    start_blocked run
    assert_sql "SET lock_timeout = '5s'; SELECT count(city) FROM vault.sat_item_current" 0
    unblock
    finish_with 0
    assert_sql "SELECT city FROM vault.sat_item_current" Oslo
}

test_a_held_batch_adds_no_column_and_waits_for_no_reader() {
    local highest="SELECT max(attnum) FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
                    WHERE relnamespace = 'stage'::regnamespace AND relname ~ 'item'" before
    if on_citus; then skip "the stage is a view"; fi
    HUB=$NOTE_KEY vault full "${NOTES[@]}"
    load 1 1,a
    HEADER=id,v,typo day 2 1,b,x 2
    note 2 1,x
    held
    before=$(q "$highest")
    report stage.item vault.sat_item
    note 3 1,y
    held
    go_on
    assert_loaded '2 3' note
    assert_sql "$highest" "$before"
    assert_sql "SELECT count(*) FROM information_schema.columns
                 WHERE table_schema = 'vault' AND column_name = 'typo'" 0
    ok accept "$(batch_of 2)"
    assert_sql "SELECT s.load_dts = b.load_dts FROM stage.item s JOIN dvload.batches b USING (batch_id)
                 WHERE typo = 'x'" t
}

test_a_deferred_foreign_key_survives_a_large_first_load() {
    if on_citus; then skip "the tables are spread by different keys"; fi
    vault full
    ok load
    q "ALTER TABLE vault.sat_item ADD FOREIGN KEY (hk_item) REFERENCES vault.hub_item
           DEFERRABLE INITIALLY DEFERRED"
    # shellcheck disable=SC2046
    load 1 $(numbered 10000)
    assert_count vault.sat_item 10000
}

test_a_trigger_that_needs_a_search_path_is_told_so() {
    if on_citus; then skip "Citus has no triggers on distributed tables"; fi
    vault full
    load 1 1,a
    q "CREATE TABLE audit (n int);
       CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
           AS 'BEGIN INSERT INTO audit VALUES (1); RETURN NULL; END';
       CREATE TRIGGER note AFTER INSERT ON vault.sat_item EXECUTE FUNCTION note()"
    day 2 1,b
    expect_exit 1 run
    assert_said 'SET search_path'
    q "ALTER FUNCTION note SET search_path = public"
    ok run
    assert_sql "SELECT count(*) FROM audit" 1
}

assert_replica_follows() {
    local deadline=$((SECONDS + 30))
    dump >primary
    until DVLOAD_URL=$REPLICA dump | cmp -s - primary || ((SECONDS > deadline)); do sleep 0.1; done
    DVLOAD_URL=$REPLICA assert_dump primary
}

test_a_logical_replica_follows_loads_a_rollback_and_a_replay() {
    own_server
    echo 'wal_level = logical' >>"$TEST_SERVER/data/postgresql.auto.conf"
    stop_server
    start_server
    local admin=${DVLOAD_URL/\/\/*@///postgres@}
    SATELLITE='columns = v, w' vault full 'max_rejects = 1' "${DIMENSION[@]}" 'type1 = w' 'type2 = v' \
        '[pit item]' 'parent = item' 'satellites = item'
    DVLOAD_URL=$admin q "CREATE PUBLICATION everything FOR ALL TABLES"
    ok load
    REPLICA=$(new_database)
    "$PG_BIN/pg_dump" --no-publications "$DVLOAD_URL" | "$PG_BIN/psql" -Xq "$REPLICA" >/dev/null
    DVLOAD_URL=$admin q "SELECT FROM pg_create_logical_replication_slot('copy', 'pgoutput')"
    DVLOAD_URL=${REPLICA/\/\/*@///postgres@} q \
        "CREATE SUBSCRIPTION copy CONNECTION '$admin' PUBLICATION everything
             WITH (create_slot = false, copy_data = false)"
    HEADER=id,v,w
    # shellcheck disable=SC2046
    load 1 $(numbered 10000 a,a)
    # shellcheck disable=SC2046
    load 2 $(numbered 9990 a,a | sed '1,5s/a,a/b,b/') 10000,too,many,fields
    assert_replica_follows
    ok rollback --from 2026-03-02
    assert_replica_follows
    ok replay --from start
    assert_replica_follows
}
