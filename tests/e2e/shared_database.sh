# shellcheck shell=bash
# dvload beside other users of the database: a replica, foreign keys and triggers.
# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"

DIMENSION=('[dimension item]' 'source = item' 'key = id')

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

test_a_table_that_a_replica_follows_is_not_replaced_behind_its_back() {
    own_server
    local admin=${DVLOAD_URL/\/\/*@///postgres@}
    vault full
    load 1 1,01
    DVLOAD_URL=$admin q "CREATE PUBLICATION everything FOR ALL TABLES" 2>/dev/null
    vault full 'type.v = integer'
    expect_exit 1 replay --from start
    assert_said 'the copies of vault.sat_item that publication everything feeds'
    assert_current 1=01
    DVLOAD_URL=$admin q "DROP PUBLICATION everything"
    ok replay --from start
    assert_current 1=1
}
