# shellcheck shell=bash
# What growing beyond one process or one server asks of any warehouse. citus.sh has the rest.
# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"

test_asking_for_citus_without_it_creates_nothing() {
    DVLOAD_URL=$(new_database)
    vault full '[warehouse]' 'distributed = citus'
    day 1 1,A
    expect_exit 2 run
    assert_said 'Citus extension'
    assert_sql "SELECT count(*) FROM pg_namespace WHERE nspname IN ('dvload', 'stage', 'vault')" 0
    [[ ! -e archive ]] || fail "an archive was made"
}

# The command of source "slow" ends only once the other process has staged its source.
test_two_processes_stage_different_sources_at_once() {
    vault full '[source slow]' 'extract = full' \
        'command = touch begun && until [ -e staged ]; do sleep 0.02; done && printf "a\n1\n"'
    ok load
    day 1 1,A
    "$DVLOAD" stage slow >slow.out 2>&1 &
    local slow=$!
    until [[ -e begun ]]; do sleep 0.02; done
    ok stage item
    ok load item
    touch staged
    wait $slow || fail "$(<slow.out)"
    assert_statuses 'loaded staged'
    ok load
    assert_statuses 'loaded loaded'
    ok verify
}
