# shellcheck shell=bash
# A rollback or replay is one step for readers, is previewed exactly, or changes nothing.
# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"

# state: the tables, and all that the ledger says of the batches.
state() {
    dump
    q "SELECT batch_id, status, load_dts, rows_read FROM dvload.batches ORDER BY 1;
       SELECT * FROM dvload.changes ORDER BY 1, 2"
    find archive -type f -not -path '*/cache/*' -exec sha256sum {} + | sort
}

assert_state() {
    state >state.now
    assert_same state.now "$1"
}

# Days 1, 3 and 4 are loaded, and day 2 is held as late.
late_day() {
    vault full "$@"
    day 1 "$(numbered 20)"
    day 3 "$(numbered 20 C)"
    load 4 "$(numbered 20 D)"
    day 2 "$(numbered 20 B)"
    held late
}

# Starts a replay, and returns once it waits in the middle of loading day 4.
stall_replay() {
    if on_citus; then skip "needs a trigger"; fi
    q "CREATE TABLE public.gate ();
       CREATE FUNCTION public.pass() RETURNS trigger LANGUAGE plpgsql
           AS 'BEGIN INSERT INTO public.gate DEFAULT VALUES; RETURN NULL; END';
       CREATE TRIGGER pass AFTER UPDATE ON dvload.batches FOR EACH ROW
           WHEN (NEW.extract_dts = '2026-03-04' AND NEW.status = 'loaded') EXECUTE FUNCTION public.pass()"
    block public.gate
    start_blocked replay "$@"
}

open_snapshot() {
    open_reader
    ask "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1"
}

# A PL/pgSQL body that ends once public.gate has a row, whatever its snapshot.
AWAIT_GATE="BEGIN WHILE pg_relation_size(''public.gate'') = 0 LOOP PERFORM pg_sleep(0.05); END LOOP; END"

# sat_item has rows, and the config now gives its column another type.
retyped() {
    vault full
    load 1 "$(numbered "${1:-1}" 01)"
    vault full 'type.v = integer'
}

test_a_killed_replay_changes_nothing_and_is_given_again() {
    late_day "${DIMENSION[@]}"
    state >before
    stall_replay --from start
    kill -KILL "$PID"
    finish
    unblock
    state | grep -v 'archive/keys/dim_item.tsv.new$' >after
    assert_same after before
    held late
    ok replay --from start
    assert_eq "$(ls archive/keys)" dim_item.tsv
    assert_history 1 'A B C D'
    assert_sql "SELECT count(*) FROM pg_tables WHERE schemaname = 'stage'" 4
    ok verify --deep
}

test_a_replay_that_fails_changes_nothing() {
    late_day "${DIMENSION[@]}"
    q "ALTER TABLE vault.sat_item ADD CONSTRAINT no_d CHECK (v <> 'D') NOT VALID"
    state >before
    expect_exit 1 replay --from start --dry-run
    assert_said 'no_d'
    expect_exit 1 replay --from start
    assert_said 'could not load batch 3, so nothing was changed'
    assert_said no_d
    assert_state before
    assert_sql "SELECT count(*) FROM stage.item" 60
}

test_a_rollback_that_would_hold_another_sources_batch_changes_nothing() {
    vault delta "${DIMENSION[@]}" '[source note]' 'files = inbox/note_{date}.csv' 'extract = delta' \
        '[fact n]' 'source = note' 'key = text' 'lookup.item = id' 'no_match = reject'
    day 1 1,A
    note 1 1,x
    ok run
    state >before
    expect_exit 3 rollback --from start item
    assert_said 'batch 2 would be held, so nothing was changed'
    assert_said 'dvload rollback --from start item note'
    assert_state before
    ok rollback --from start item note
    assert_statuses 'rolled_back rolled_back'
}

test_the_hint_for_a_replayed_batch_with_new_rejects_works() {
    vault delta
    load 1 1,1 2,x
    load 2 1,2
    vault delta 'type.v = integer'
    expect_exit 3 replay --from start
    assert_said '"max_rejects = 100%" under [source item until 2026-03-01]'
    vault delta 'type.v = integer' '[source item until 2026-03-01]' 'max_rejects = 100%'
    ok replay --from start
    assert_current 1=2
}

test_readers_go_on_during_a_replay_under_a_changed_config() {
    local current="SET lock_timeout = '2s'; SELECT DISTINCT v, length(hk_item) FROM vault.sat_item_current"
    late_day "${DIMENSION[@]}"
    vault full "${DIMENSION[@]}" '[warehouse]' 'hash = sha256'
    stall_replay --from start
    assert_sql "$current" 'D|16'
    unblock
    finish_with 0
    assert_sql "$current" 'D|32'
}

test_readers_go_on_while_a_table_is_built_anew() {
    local type="SET lock_timeout = '2s'; SELECT DISTINCT pg_typeof(v), v FROM vault.sat_item_current"
    vault full "${DIMENSION[@]}"
    day 1 1,1
    load 4 1,04
    vault full 'type.v = integer' "${DIMENSION[@]}"
    stall_replay --from start
    assert_sql "$type" 'character varying|04'
    unblock
    finish_with 0
    assert_sql "$type" 'bigint|4'
    assert_sql "SELECT count(*) FROM pg_namespace WHERE nspname LIKE 'dvload_%'" 0
    ok verify --deep
}

test_an_older_snapshot_keeps_its_rows() {
    local command counts="SELECT (SELECT count(*) FROM vault.sat_item), (SELECT count(*) FROM mart.dim_item)"
    if on_citus; then skip "workers take snapshots of their own"; fi
    late_day "${DIMENSION[@]}"
    open_snapshot
    for command in 'replay --from start' 'rollback --from start'; do
        # shellcheck disable=SC2086
        ok $command
        vault full "${DIMENSION[@]}" '[warehouse]' 'hash = md5'
        ok replay --from start
    done
    ask "$counts"
    assert_eq "$ANSWER" '61|61'
    assert_sql "$counts" '81|81'
}

test_a_table_is_not_swapped_under_an_older_snapshot() {
    if on_citus; then skip "workers take snapshots of their own"; fi
    retyped
    open_snapshot
    start replay --from start
    await_note 'Waiting for the transaction'
    ask 'SELECT v FROM vault.sat_item_current; COMMIT'
    assert_eq "$ANSWER" 01
    finish_with 0
    assert_current 1=1
}

test_a_swap_that_waits_for_a_lock_lets_readers_by_and_waits_for_their_snapshots() {
    local other
    if on_citus; then skip "workers take snapshots of their own"; fi
    retyped
    q "CREATE TABLE public.gate ()"
    open_reader
    ask 'BEGIN; SELECT pg_backend_pid() FROM vault.sat_item LIMIT 1'
    start_blocked replay --from start
    assert_sql "SET lock_timeout = '3s'; SELECT v FROM vault.sat_item_current" 01
    await_note "server process $ANSWER, which has a lock"
    q "BEGIN ISOLATION LEVEL REPEATABLE READ; DO '$AWAIT_GATE'; SELECT v FROM vault.sat_item_current" >seen &
    other=$!
    await_note 'which has a snapshot'
    ask 'COMMIT; SELECT pg_sleep(1)'
    q "INSERT INTO public.gate DEFAULT VALUES"
    wait "$other"
    assert_eq "$(<seen)" 01
    finish_with 0
    assert_current 1=1
}

test_a_snapshot_from_the_moment_of_the_swap_finds_the_rows() {
    if on_citus; then skip "needs a trigger"; fi
    retyped 40000
    q "CREATE TABLE public.gate ()"
    as_superuser "CREATE FUNCTION public.pass() RETURNS event_trigger LANGUAGE plpgsql AS '$AWAIT_GATE';
              CREATE EVENT TRIGGER pass ON ddl_command_end WHEN TAG IN ('DROP SCHEMA')
                  EXECUTE FUNCTION public.pass()"
    start replay --from start
    wait_for "SELECT count(*) > 0 FROM pg_stat_activity
               WHERE datname = current_database() AND query LIKE 'DROP SCHEMA%'"
    open_snapshot
    q "INSERT INTO public.gate DEFAULT VALUES"
    finish_with 0
    ask 'SELECT count(*), sum(v) FROM vault.sat_item_current; COMMIT'
    assert_eq "$ANSWER" '40000|40000'
    ok verify
}

test_short_transactions_that_never_cease_do_not_hold_a_swap_up() {
    local n deadline=$((SECONDS + 40))
    retyped
    for n in 1 2 3; do
        yes 'SELECT pg_sleep(0.5);' | "$PG_BIN/psql" -XqAt "$DVLOAD_URL" &>/dev/null &
        sleep 0.15
    done
    start replay --from start
    while kill -0 "$PID" 2>/dev/null; do
        ((SECONDS < deadline)) || fail "the replay still waits"
        sleep 0.1
    done
    finish_with 0
    assert_current 1=1
}

test_a_replay_of_another_source_goes_on_beside_a_table_that_does_not_fit() {
    local other=('[source note]' 'files = inbox/note_{date}.csv' 'extract = delta'
        '[dimension note]' 'source = note' 'key = id')
    vault full "${other[@]}"
    note 1 1,x
    load 1 1,01
    vault full 'type.v = integer' "${other[@]}"
    ok replay --from start note
    assert_said 'loaded batch 2 (note'
    assert_current 1=01
    expect_exit 2 replay --from 2026-03-01 item
    assert_said 'sat_item was loaded with "v character varying", and the config now gives "v bigint"'
    follow_hint
    assert_current 1=1
}

test_a_rebuild_names_the_source_that_the_config_has_lost() {
    HUB=$NOTE_KEY vault full "${NOTES[@]}" '[pit item]' 'parent = item' 'satellites = item, note'
    note 1 1,x
    load 1 1,A
    vault full '[pit item]' 'parent = item' 'satellites = item'
    expect_exit 2 replay --from start
    assert_said 'Put [source note] back'
    vault full "${NOTES[@]:0:3}" '[pit item]' 'parent = item' 'satellites = item'
    ok replay --from start
    assert_current 1=A
}

# The rows that each table really lost and gained between two dumps.
real_changes() {
    diff "$1" "$2" | awk -F '[ |]' '/^</ { lost[$2]++; seen[$2] } /^>/ { gained[$2]++; seen[$2] }
        END { for (t in seen) print t, lost[t] + 0, gained[t] + 0 }' | sort || true
}

shown_changes() {
    jq -r '.tables[] | select(.removed + .added > 0)
           | "\(.table | sub(".*[.]"; "")) \(.removed) \(.added)"' out | sort
}

# assert_foretold ARGUMENT...: the dry run, the real command and the tables all agree.
assert_foretold() {
    local foretold
    state >before
    dump >rows.before
    ok "$@" --dry-run --json
    foretold=$(shown_changes)
    assert_state before
    ok "$@" --json
    dump >rows.after
    assert_eq "$(shown_changes)" "$foretold" "the command against its dry run"
    assert_eq "$foretold" "$(real_changes rows.before rows.after)" "the dry run against the tables"
}

test_a_dry_run_gives_the_rows_that_each_table_loses_and_gains() {
    local model=("${DIMENSION[@]}" "${NOTES[@]}" '[fact n]' 'source = note' 'key = text' 'lookup.item = id'
        '[pit item]' 'parent = item' 'satellites = item, note')
    HUB=$NOTE_KEY vault full "${model[@]}"
    day 1 1,A 2,A
    note 2 1,x 7,y
    day 3 1,C 2,A 3,C
    load 4 1,D 3,C
    assert_foretold replay --from start
    assert_eq "$(shown_changes)" ''
    day 2 1,B 2,A
    assert_foretold replay --from 2026-03-02 item
    assert_eq "$(shown_changes | grep sat_item)" 'sat_item 4 5'
    assert_foretold rollback --from 2026-03-02 item
    assert_foretold replay --from 2026-03-02 --without "$(batch_of 3)"
    HUB=$NOTE_KEY vault full 'null = A' "${model[@]}"
    assert_foretold replay --from start --reread
    assert_eq "$(shown_changes | grep sat_item)" 'sat_item 2 2'
    HUB=$NOTE_KEY vault full 'null = A' "${model[@]}" '[warehouse]' 'hash = sha1'
    ok replay --from start --dry-run
    grep -qE '^vault.hub_item +4 +4 +rebuilt' out || fail "$(<out)"
}

test_a_dry_run_of_a_rebuild_leaves_the_database_empty() {
    vault full
    load 1 1,A 2,A
    switch_warehouse
    ok replay --from start --dry-run --json
    assert_eq "$(shown_changes)" $'hub_item 0 2\nsat_item 0 2'
    assert_sql "SELECT count(*) FROM pg_namespace WHERE nspname ~ '^(stage|vault|mart|dvload)'" 0
}

test_a_dry_run_shows_a_history_that_a_changed_source_would_lose() {
    vault full "${DIMENSION[@]}"
    load 1 1,A
    load 2 1,B
    vault full '[source note]' 'files = inbox/note_{date}.csv' 'extract = full' \
        '[dimension item]' 'source = note' 'key = id'
    ok replay --from start --dry-run --json
    assert_eq "$(shown_changes)" 'dim_item 2 0'
}

test_a_late_input_runs_a_query_again_within_the_replay() {
    vault full '[source d]' 'after = item' "query = SELECT id AS k, lower(v) AS w FROM item" \
        'extract = full' '[dimension d]' 'source = d' 'key = k'
    day 1 1,A
    load 3 1,C
    day 2 1,B
    assert_foretold replay --from 2026-03-02 item
    assert_sql "SELECT string_agg(w, ' ' ORDER BY valid_from) FROM mart.dim_d" 'a b c'
    ok run
    assert_said 'Nothing new'
    ok verify --deep
}

test_the_locks_of_a_replay_do_not_grow_with_its_batches() {
    local n few
    if on_citus; then skip "needs a trigger"; fi
    vault full "${DIMENSION[@]}"
    for n in {1..31}; do day "$n" "1,$n" "$((n + 1)),A" 99,A; done
    ok run
    q "CREATE TABLE public.locks AS SELECT 0 AS batch_id, 0::bigint AS held;
       CREATE FUNCTION public.count() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO public.locks
           SELECT NEW.batch_id, count(*) FROM pg_locks WHERE pid = pg_backend_pid(); RETURN NULL; END';
       CREATE TRIGGER count AFTER UPDATE ON dvload.batches FOR EACH ROW
           WHEN (NEW.status = 'loaded') EXECUTE FUNCTION public.count()"
    ok replay --from start
    few=$(q 'SELECT held FROM public.locks WHERE batch_id = 10')
    assert_sql 'SELECT held FROM public.locks WHERE batch_id = 31' "$few"
    assert_sql 'SELECT string_agg(DISTINCT batch_id::text, $$ $$) FROM stage.item' '29 30 31'
    assert_eq "$(find archive/cache -type f | wc -l)" 4 "fingerprints in the cache"
}
