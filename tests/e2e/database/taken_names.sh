# shellcheck shell=bash
# dvload leaves alone what it did not create.
# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"

# refused TEXT: each command that would write says so, and creates nothing.
refused() {
    local command before relations="SELECT count(*) FROM pg_class WHERE relpersistence <> 't'"
    before=$(q "$relations")
    for command in run stage diff 'replay --from start'; do
        # shellcheck disable=SC2086
        expect_exit 2 $command
        assert_said "$1"
        assert_said schema_prefix
    done
    assert_sql "$relations" "$before"
}

loads_with_a_prefix() {
    vault full '[warehouse]' 'schema_prefix = dv_'
    ok run
    assert_sql 'SELECT v FROM dv_vault.sat_item_current' A
}

test_a_table_of_somebody_else_stays_as_it_is() {
    local table
    vault full
    day 1 1,A
    for table in vault.hub_item vault.sat_item_history stage.item; do
        empty_warehouse
        q "CREATE SCHEMA ${table%.*}; CREATE TABLE $table AS SELECT 'mine' AS id"
        refused "table $table exists already"
    done
    loads_with_a_prefix
    assert_sql 'TABLE stage.item' mine
}

test_a_new_target_does_not_replace_a_users_view() {
    vault full
    load 1 1,A
    q 'CREATE VIEW vault.sat_more_current AS SELECT hk_item FROM vault.hub_item'
    vault full '[satellite more]' 'source = item' 'parent = item'
    refused 'view vault.sat_more_current exists already'
    q 'ALTER VIEW vault.sat_more_current RENAME TO mine'
    load 2 1,B
    assert_sql 'SELECT v FROM vault.sat_more_current' B
}

test_a_schema_is_used_only_if_the_role_may_create_in_it() {
    if on_citus; then skip "needs a superuser"; fi
    as_superuser 'CREATE SCHEMA vault'
    vault full
    day 1 1,A
    refused 'schema "vault" exists already'
    as_superuser 'GRANT USAGE, CREATE ON SCHEMA vault TO etl'
    ok run
    assert_current 1=A
}
