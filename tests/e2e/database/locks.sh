# shellcheck shell=bash
# No command keeps a reader waiting, and dvload says whom it waits for.
# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"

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

# assert_read SQL EXPECTED: without waiting for a lock.
assert_read() {
    assert_sql "SET lock_timeout = '2s'; $1" "$2"
}

assert_no_column() {
    assert_sql "SELECT count(*) FROM information_schema.columns
                 WHERE table_schema IN ('vault', 'mart') AND column_name = '$1'" 0
}

assert_keys() {
    assert_sql "SELECT string_agg(conname, ' ' ORDER BY conname) FROM pg_constraint
                 WHERE conname ~ '^[a-z]+_item:'" "$1"
}
ALL_KEYS='dim_item:find dim_item:key hub_item:key sat_item:key'

test_a_new_column_neither_blocks_nor_deadlocks_readers() {
    local pair day=1 row=1,a
    local pairs=(vault.sat_item_current:mart.dim_item mart.dim_item:vault.sat_item_history)
    vault full "${DIMENSION[@]}"
    load 1 $row
    for pair in "${pairs[@]}"; do
        day=$((day + 1)) HEADER+=,new$day row+=,x
        day $day $row
        report "${pair%:*}" "${pair#*:}"
        start run
        await_note "process $REPORT_PROCESS"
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
    report stage.item,vault.sat_item vault.sat_item
    held 'shows the new columns only from a later batch'
    before=$(q "$highest")
    note 3 1,y
    held 'has 1 field'
    go_on
    assert_loaded '2 3' note
    assert_sql "$highest" "$before"
    assert_sql "SELECT count(*) FROM information_schema.columns
                 WHERE table_schema = 'vault' AND column_name = 'typo'" 0
    ok accept "$(batch_of 2)"
    assert_sql "SELECT s.load_dts = b.load_dts FROM stage.item s JOIN dvload.batches b USING (batch_id)
                 WHERE v = 'b'" t
    HEADER=id,v,typo load 3 1,c,y
    assert_sql "SELECT typo FROM stage.item WHERE v = 'b'" x
}

# The load then waits with all its rows written.
stall_large_first_load() {
    if on_citus; then skip "keys are not dropped there"; fi
    vault full "${DIMENSION[@]}"
    ok load
    day 1 "$(numbered 10000)"
    block dvload.changes
    start_blocked run
    assert_keys ''
}

test_readers_go_on_during_a_large_first_load() {
    stall_large_first_load
    assert_read "SELECT count(v) FROM vault.sat_item_current" 0
    assert_read "SELECT count(*) FROM mart.dim_item" 1
    unblock
    finish_with 0
    assert_count vault.sat_item 10000
    assert_keys "$ALL_KEYS"
}

test_a_killed_first_load_leaves_no_table_without_its_key() {
    stall_large_first_load
    kill -KILL "$PID"
    finish
    unblock
    ok skip "$(batch_of 1)"
    load 2 1,a
    assert_keys "$ALL_KEYS"
}

test_a_killed_first_load_can_be_followed_by_another_key() {
    stall_large_first_load
    kill -KILL "$PID"
    finish
    unblock
    SATELLITE='multi_active = yes' vault full "${DIMENSION[@]}"
    ok run
    assert_keys "$ALL_KEYS"
    assert_count vault.sat_item 10000
}

test_a_renamed_key_is_not_created_again() {
    if on_citus; then skip "Citus cannot rename a key"; fi
    vault full
    load 1 1,a
    q 'ALTER TABLE vault.hub_item RENAME CONSTRAINT "hub_item:key" TO mine'
    load 2 1,b
    assert_sql "SELECT count(*) FROM pg_index WHERE indrelid = 'vault.hub_item'::regclass" 1
}

test_a_comment_waits_for_no_vacuum_and_comes_later() {
    if on_citus; then skip "the lock is on a worker"; fi
    local comment="SELECT obj_description('vault.hub_item'::regclass) ~ 'sources item, note'"
    vault full
    load 1 1,a
    report 'pg_class; LOCK vault.hub_item IN SHARE UPDATE EXCLUSIVE MODE; SELECT count(*)' vault.hub_item
    HUB=$NOTE_KEY vault full "${NOTES[@]}"
    note 1 1,x
    ok run
    assert_sql "$comment" f
    go_on
    ok run
    assert_sql "$comment" t
}

test_a_replay_that_fails_leaves_no_column_in_a_rebuilds_way() {
    vault full 'optional = city'
    day 1 1,01
    load 3 1,03
    q "ALTER TABLE vault.sat_item ADD CONSTRAINT no_two CHECK (v <> '02')"
    HEADER=id,v,city,zip day 2 1,02,Oslo,1
    expect_exit 1 replay --from 2026-03-02 --dry-run
    assert_said no_two
    expect_exit 1 replay --from 2026-03-02
    assert_said no_two
    ok skip "$(batch_of 2)"
    q "ALTER TABLE vault.sat_item DROP CONSTRAINT no_two"
    vault full 'type.v = integer'
    ok replay --from start
    assert_history 1 '1 3'
}

test_a_reader_that_outlasts_a_first_load_only_delays_a_key() {
    stall_large_first_load
    report vault.hub_item vault.hub_item
    unblock
    finish_with 0
    assert_keys 'dim_item:find dim_item:key sat_item:key'
    q "INSERT INTO vault.hub_item SELECT * FROM vault.hub_item LIMIT 1" 2>refusal && fail "a key twice"
    assert_contains refusal 'duplicate key'
    go_on
    ok run
    assert_keys "$ALL_KEYS"
}

test_a_large_first_load_keeps_what_was_set_on_a_key() {
    if on_citus; then skip "keys are not dropped there"; fi
    vault full
    ok load
    q 'ALTER INDEX vault."hub_item:key" SET (fillfactor = 70)'
    load 1 "$(numbered 10000)"
    assert_sql "SELECT reloptions FROM pg_class WHERE relname = 'hub_item:key'" '{fillfactor=70}'
}

test_previews_of_a_new_column_wait_for_no_reader() {
    vault full "${DIMENSION[@]}"
    load 1 1,a 2,a 3,a
    HEADER=id,v,city day 2 1,a,Oslo 2,a, 3,a,
    report vault.sat_item_current,mart.dim_item,stage.item stage.item
    ok diff item --format jsonl
    assert_eq "$(grep -c '"before":{"v":"a","city":null},"after":{"v":"a","city":"Oslo"}' out)" 2
    assert_eq "$(wc -l <out)" 2
    ok explain item
    ok replay --from start --dry-run
    assert_said sat_item
    go_on
    assert_no_column city
}

test_previews_of_a_changed_config_wait_for_no_reader() {
    SATELLITE='columns = v' vault full "${DIMENSION[@]}" 'type2 = v'
    HEADER=id,v,w load 1 1,a,x
    HEADER=id,v,w day 2 1,a,y
    SATELLITE='columns = v, w' vault full "${DIMENSION[@]}" 'type2 = v' 'type1 = w'
    report vault.sat_item_current,mart.dim_item vault.hub_item
    ok diff item --format jsonl
    assert_eq "$(grep -c '"after":{"v":"a","w":"y"}' out)" 2
    ok replay --from start --dry-run
    go_on
    assert_no_column w
}

test_a_column_from_the_config_lets_readers_by() {
    SATELLITE='columns = v' vault full "${DIMENSION[@]}" 'type2 = v'
    HEADER=id,v,w load 1 1,a,x
    SATELLITE='columns = v, w' vault full "${DIMENSION[@]}" 'type2 = v' 'type1 = w'
    report mart.dim_item vault.sat_item_current
    start replay --from start
    await_note "process $REPORT_PROCESS"
    assert_read "SELECT count(*) FROM mart.dim_item WHERE id = '1'" 1
    go_on
    finish_with 0
    assert_sql "SELECT w FROM vault.sat_item_current UNION ALL SELECT w FROM mart.dim_item WHERE id = '1'" $'x\nx'
    ok verify
}

test_readers_go_on_during_a_replay_that_adds_a_column() {
    if on_citus; then skip "needs a trigger"; fi
    vault full 'optional = city' "${DIMENSION[@]}"
    day 1 1,a
    load 3 1,c
    HEADER=id,v,city day 2 1,b,Oslo
    held late
    q "CREATE TABLE public.gate ();
       CREATE FUNCTION public.pass() RETURNS trigger LANGUAGE plpgsql
           AS 'BEGIN INSERT INTO public.gate DEFAULT VALUES; RETURN NULL; END';
       CREATE TRIGGER pass AFTER INSERT ON vault.sat_item FOR EACH ROW
           WHEN (NEW.v = 'c') EXECUTE FUNCTION public.pass()"
    block public.gate
    start_blocked replay --from 2026-03-02
    assert_read "SELECT string_agg(v, ' ' ORDER BY v) FROM vault.sat_item_history" 'a c'
    assert_read "SELECT count(*) FROM mart.dim_item WHERE id = '1'" 2
    unblock
    finish_with 0
    assert_sql "SELECT city FROM vault.sat_item_history WHERE v = 'b'" Oslo
    ok verify --deep
}

test_a_late_file_that_is_held_adds_no_column() {
    vault full
    day 1 1,a
    load 3 1,c
    HEADER=id,v,typo day 2 1,b,x 2
    expect_exit 3 replay --from 2026-03-02
    assert_said 'has 1 field'
    assert_no_column typo
}

test_a_wait_for_a_row_or_a_table_names_the_process() {
    local statement day=1
    if on_citus; then skip "the lock is on a worker"; fi
    vault full "${DIMENSION[@]}"
    load 1 1,a
    for statement in '(SELECT FROM mart.dim_item FOR UPDATE) r' 'vault.hub_item; LOCK vault.sat_item; SELECT count(*)'; do
        day=$((day + 1))
        day $day 1,v$day
        report "$statement" vault.hub_item
        start run
        await_note "process $REPORT_PROCESS"
        go_on
        finish_with 0
        assert_current 1=v$day
    done
}
