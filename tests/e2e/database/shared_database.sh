# shellcheck shell=bash
# dvload beside other users of the database: a replica, foreign keys and triggers.
# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"

test_a_deferred_foreign_key_survives_a_large_first_load() {
    if on_citus; then skip "the tables are distributed by different keys"; fi
    vault full
    ok load
    q "ALTER TABLE vault.sat_item ADD FOREIGN KEY (hk_item) REFERENCES vault.hub_item
           DEFERRABLE INITIALLY DEFERRED"
    # shellcheck disable=SC2046
    load 1 $(numbered 10000)
    assert_count vault.sat_item 10000
}

test_a_foreign_key_never_passes_a_rewrite_on_and_its_hint_works() {
    if on_citus; then skip "a local table cannot refer to a distributed one"; fi
    vault full
    day 1 1,a
    load 2 1,a 2,b
    q "CREATE TABLE notes (hk bytea CONSTRAINT about REFERENCES vault.hub_item ON DELETE CASCADE);
       INSERT INTO notes SELECT hk_item FROM vault.hub_item WHERE batch_id > 0"
    load 3 1,b 2,b
    expect_exit 1 replay --from start
    assert_said 'foreign key "about" would delete or change rows of public.notes'
    q "ALTER TABLE notes DROP CONSTRAINT about, ADD CONSTRAINT about FOREIGN KEY (hk) REFERENCES vault.hub_item"
    expect_exit 1 replay --from start
    assert_said DEFERRABLE
    q "ALTER TABLE notes ALTER CONSTRAINT about DEFERRABLE"
    ok replay --from start
    expect_exit 1 rollback --from 2026-03-02
    assert_said 'remove the rows of yours'
    assert_said 'violates foreign key constraint "about"'
    assert_sql "SELECT count(*) FROM notes" 2
}

test_a_load_refuses_a_foreign_key_that_would_cascade_from_a_fact() {
    if on_citus; then skip "a local table cannot refer to a distributed one"; fi
    vault full '[fact item]' 'source = item' 'key = id'
    load 1 1,a
    q "CREATE TABLE notes (hk bytea CONSTRAINT about REFERENCES mart.fact_item ON DELETE SET NULL);
       INSERT INTO notes SELECT hk_item FROM mart.fact_item"
    day 2 1,b
    expect_exit 1 run
    assert_said 'foreign key "about"'
    q "ALTER TABLE notes DROP CONSTRAINT about, ADD FOREIGN KEY (hk) REFERENCES mart.fact_item DEFERRABLE"
    ok run
    assert_sql "SELECT v FROM notes JOIN mart.fact_item ON hk = hk_item" b
}

test_a_policy_hides_no_row_from_dvload() {
    own_server
    vault full
    load 1 1,a 2,b
    q "ALTER TABLE vault.sat_item ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
       CREATE POLICY part ON vault.sat_item USING (v = 'a') WITH CHECK (true)"
    day 2 1,c 2,b
    expect_exit 1 run
    assert_said 'row-level security'
    q "ALTER TABLE vault.sat_item NO FORCE ROW LEVEL SECURITY"
    ok run
    assert_history 2 b
}

test_a_policy_holds_through_the_views() {
    own_server
    admin 'CREATE ROLE analyst LOGIN'
    vault full
    load 1 1,a 2,b
    q "GRANT USAGE ON SCHEMA vault TO analyst; GRANT SELECT ON ALL TABLES IN SCHEMA vault TO analyst;
       ALTER TABLE vault.sat_item ENABLE ROW LEVEL SECURITY;
       CREATE POLICY part ON vault.sat_item TO analyst USING (v = 'a')"
    ok run
    assert_said "reader's rights"
    DVLOAD_URL=${DVLOAD_URL/\/\/*@///analyst@} assert_current 1=a
    assert_current '1=a 2=b'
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
