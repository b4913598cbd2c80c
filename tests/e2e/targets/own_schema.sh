# shellcheck shell=bash
# `schema` on a target, and the comments on tables and columns.
# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"

# star [LINE]: with that line in the satellite, the dimension and the fact.
star() {
    SATELLITE=${1:-} vault full "${@:2}" '[dimension item]' 'source = item' 'key = id' "${1:-}" \
        '[fact item]' 'source = item' 'key = id' 'lookup.it = item: id' "${1:-}"
}

assert_in_schema() {
    assert_sql "SELECT string_agg(relname, ' ' ORDER BY relname) FROM pg_class
                 WHERE relnamespace = '$1'::regnamespace AND relkind IN ('r', 'v')" "$2"
}
PERSONAL='dim_item fact_item sat_item sat_item_current sat_item_history'

test_a_target_lives_in_its_own_schema_through_drift_and_a_rebuild() {
    star 'schema = pii_vault'
    load 1 1,01
    HEADER=id,v,city load 2 1,01,Oslo
    star 'schema = pii_vault' 'type.v = integer'
    ok replay --from start
    assert_in_schema pii_vault "$PERSONAL"
    assert_in_schema vault hub_item
    assert_sql "SELECT v + 1, city FROM pii_vault.sat_item_current" '2|Oslo'
    ok verify --deep
}

test_a_new_schema_moves_a_table_with_all_that_it_has() {
    star
    load 1 1,a
    q "CREATE VIEW vault.mine AS SELECT id, v FROM vault.sat_item_current"
    q "CREATE INDEX by_v ON vault.sat_item (v)"
    star 'schema = pii_vault'
    day 2 1,b
    ok verify
    ok status
    assert_said 'The next run moves sat_item'
    ok diff item
    assert_said 'sat_item'
    assert_in_schema mart 'dim_item fact_item'
    ok run
    assert_said 'Moved sat_item'
    assert_in_schema pii_vault "$PERSONAL"
    assert_sql "SELECT * FROM vault.mine" '1|b'
    assert_sql "SELECT to_regclass('pii_vault.by_v') IS NOT NULL" t
    star
    ok rollback --from 2026-03-02
    assert_in_schema pii_vault ''
    assert_history 1 a
    ok verify
}

test_a_replay_that_is_refused_moves_nothing() {
    SATELLITE='schema = pii_vault' vault full
    load 1 1,x
    vault full 'type.v = integer'
    expect_exit 3 replay --from start
    assert_said 'has "x" in column "v"'
    assert_in_schema vault hub_item
    vault full 'type.v = integer' 'max_rejects = 1' 'guards_off = nothing_usable'
    ok replay --from start
    assert_in_schema pii_vault ''
    ok verify
}

test_a_move_does_not_put_a_table_into_a_publication() {
    own_server
    SATELLITE='schema = pii_vault' vault full
    load 1 1,a
    as_superuser 'CREATE PUBLICATION open FOR TABLES IN SCHEMA vault'
    vault full
    expect_exit 1 run
    assert_said 'Its publications are none, and would be open'
    assert_in_schema vault hub_item
}

test_the_prefix_goes_before_a_targets_schema() {
    SATELLITE='schema = pii_vault' vault full '[warehouse]' 'schema_prefix = dev_'
    load 1 1,a
    assert_sql "SELECT v FROM dev_pii_vault.sat_item_current" a
}

test_a_target_cannot_go_among_the_ledger_or_the_stage() {
    local schema
    for schema in dvload stage pg_mine; do
        SATELLITE="schema = $schema" vault full
        expect_exit 2 check
        assert_said "schema \"$schema\""
    done
}

test_a_monitor_needs_no_right_on_the_personal_schema() {
    own_server
    admin 'CREATE ROLE monitor LOGIN'
    star 'schema = pii_vault'
    load 1 1,a
    q "GRANT USAGE ON SCHEMA dvload TO monitor; GRANT SELECT ON ALL TABLES IN SCHEMA dvload TO monitor"
    DVLOAD_URL=${DVLOAD_URL/\/\/*@///monitor@}
    ok status --check
    ok history
    assert_said item
    ok rejects
    ok report -o report.html
}

test_a_schema_of_somebody_else_is_named() {
    own_server
    vault full
    load 1 1,a
    as_superuser 'CREATE SCHEMA hr'
    SATELLITE='schema = hr' vault full
    expect_exit 2 run
    assert_said 'schema "hr" exists already'
}

test_a_move_takes_over_no_table() {
    vault full
    load 1 1,a
    q "CREATE SCHEMA pii_vault"
    q "CREATE TABLE pii_vault.sat_item (n int)"
    SATELLITE='schema = pii_vault' vault full
    expect_exit 2 run
    assert_said 'table pii_vault.sat_item exists already'
    assert_current 1=a
}

comment_on() {
    q "SELECT col_description('$1'::regclass, attnum) FROM pg_attribute
        WHERE attrelid = '$1'::regclass AND attname = '$2'"
}

assert_all_commented() {
    assert_sql "SELECT string_agg(c.oid::regclass || '.' || attname, ' ')
                  FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attnum > 0
                 WHERE relnamespace::regnamespace::text IN ('vault', 'mart') AND relkind IN ('r', 'v')
                   AND (col_description(c.oid, attnum) IS NULL OR obj_description(c.oid) IS NULL
                        OR col_description(c.oid, attnum) LIKE 'Kept by%')" ''
}

test_every_table_and_column_of_the_examples_has_a_comment() {
    local example
    for example in orders star; do
        start_over
        cp -r "$ROOT/conf/$example"/* .
        config <"$ROOT/conf/$example/dvload.ini"
        ok run
        assert_all_commented
    done
}

test_comments_follow_drift_and_leave_a_users_alone() {
    star
    load 1 1,01
    q "COMMENT ON COLUMN vault.sat_item.v IS 'Ask Ann'"
    HEADER=id,v,city load 2 1,01,Oslo
    assert_eq "$(comment_on vault.sat_item_current city)" 'From source item. [dvload]'
    assert_eq "$(comment_on mart.dim_item city)" \
        'From source item; a change makes a new version (type 2). [dvload]'
    star '' 'type.v = integer'
    ok replay --from start
    assert_all_commented
    assert_eq "$(comment_on vault.sat_item v)" 'Ask Ann'
}

test_a_column_that_was_added_by_hand_is_named_and_not_dropped() {
    vault full
    HEADER=id,v,old load 1 1,01,x
    q "ALTER TABLE vault.sat_item ADD note text"
    SATELLITE='exclude = old' vault full 'type.v = integer'
    expect_exit 1 replay --from start
    assert_said 'column vault.sat_item.note, which dvload does not fill'
    q "ALTER TABLE vault.sat_item DROP note"
    ok replay --from start
    assert_current 1=1
}
