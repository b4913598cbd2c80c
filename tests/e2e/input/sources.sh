# shellcheck shell=bash
# Sources that are not files: commands, standard input and queries.
# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"

# remote SQL: in the source system's database.
remote() {
    DVLOAD_URL=$REMOTE q "$1"
}

# query_source full|delta [SETTING...]
query_source() {
    REMOTE=$(new_database)
    remote "CREATE TABLE items (id text, v text, n integer, at timestamptz)"
    FROM='query = SELECT * FROM items' SATELLITE='columns = v' vault "$1" "connect = $REMOTE" "${@:2}"
}

test_a_commands_output_is_the_extract_and_replays_without_it() {
    FROM='command = cat export.csv' vault full
    lines id,v 1,A 2,A >export.csv
    ok run
    lines id,v 1,B >export.csv
    mkdir elsewhere
    (cd elsewhere && ok -c ../dvload.ini run)
    assert_history 1 'A B'
    assert_history 2 'A -'
    dump >before
    rm export.csv
    ok replay --from start
    assert_dump before
    ok verify
}

test_a_command_that_fails_loads_nothing_and_other_sources_go_on() {
    FROM='command = printf "id,v\n1,A\n"; echo no more tokens >&2; exit 7' \
        HUB=$NOTE_KEY vault full "${NOTES[@]}"
    note 1 1,x
    expect_exit 1 run
    assert_said 'no more tokens'
    assert_loaded ''
    assert_loaded 1 note
}

test_one_off_input_from_a_path_or_standard_input() {
    vault full
    lines id,v 1,A >anywhere.txt
    ok run item --file anywhere.txt --date 2026-03-01
    lines id,v 1,B | ok run item --file - --date 2026-03-02
    lines id,v 1,B | ok run item --file - --date 2026-03-02
    assert_loaded '1 2'
    rm anywhere.txt
    ok replay --from start
    assert_history 1 'A B'
    expect_exit 2 run --file -
    assert_said 'needs exactly one source'
}

test_a_whole_query_is_a_full_extract() {
    query_source full
    remote "INSERT INTO items VALUES ('1', E'a,\"b\"\\n\\\\.'), ('2', 'B'), ('3', NULL)"
    ok run
    remote "DELETE FROM items WHERE id = '2'"
    ok run
    assert_current $'1=a,"b"\n\\. 3=~'
    assert_history 2 'B -'
    dump >before
    remote "DROP TABLE items"
    expect_exit 1 run
    assert_said 'relation "items" does not exist'
    ok replay --from start
    assert_dump before
}

test_a_watermark_fetches_only_newer_rows() {
    query_source delta 'watermark = n'
    remote "INSERT INTO items VALUES ('1', 'A', 1), ('2', 'A', 9)"
    ok run
    remote "UPDATE items SET v = 'unseen' WHERE id = '1'; INSERT INTO items VALUES ('3', 'B', 10)"
    ok run
    ok run
    assert_current '1=A 2=A 3=B'
}

test_an_overlap_catches_rows_that_commit_late() {
    query_source delta 'watermark = at' 'overlap = 1 hour'
    remote "INSERT INTO items VALUES ('1', 'A', 0, '2026-03-01 12:00Z')"
    ok run
    remote "INSERT INTO items VALUES ('2', 'late', 0, '2026-03-01 11:30Z'),
                                     ('3', 'too late', 0, '2026-03-01 10:30Z')"
    ok run
    assert_current '1=A 2=late'
    assert_history 1 A
}

test_the_watermark_moves_only_with_a_loaded_batch() {
    query_source delta 'watermark = n'
    remote "INSERT INTO items VALUES ('1', 'A', 1)"
    ok run
    remote "INSERT INTO items VALUES ('2', 'B', 2), ('2', 'twice', 3), ('3', 'C', 4)"
    held 'two different rows'
    ok skip "$(q "SELECT batch_id FROM dvload.batches WHERE status = 'held'")"
    remote "DELETE FROM items WHERE v = 'twice'"
    ok run
    assert_current '1=A 2=B 3=C'
}

test_a_query_on_the_stage_waits_for_all_its_inputs_of_a_date() {
    config <<'INI'
[source item]
files = inbox/item_{date}.csv
extract = full

[source note]
files = inbox/note_{date}.csv
extract = full

[source joined]
query = SELECT i.v AS code, n.text FROM stage.item i JOIN stage.note n USING (id)
after = item, note
extract = full

[hub code]
from.joined = code

[satellite code]
source = joined
parent = code
INI
    local history="SELECT string_agg(code || text, ' ' ORDER BY load_dts) FROM vault.sat_code_history"
    load 1 1,A
    assert_loaded '' joined
    note 1 1,x
    day 2 7,A
    note 2 7,y 1,other
    ok run
    ok run
    assert_loaded '1 2' joined
    assert_sql "$history" 'Ax Ay'
    dump >before
    ok replay --from start
    assert_dump before
    note 2 7,z
    ok run
    assert_sql "SELECT text FROM vault.sat_code_current" z
}

test_any_program_of_a_pipeline_fails_the_command() {
    FROM='command = (printf "id,v\n1,A\n"; exit 7) | cat' vault delta
    expect_exit 1 run
    assert_said 'status 7'
    FROM='command = (echo id,v; yes 1,A) | head -n 2' vault delta
    expect_exit 1 run
    assert_said '{ PROGRAM || true; }'
    assert_loaded ''
    FROM='command = { (echo id,v; yes 1,A) || true; } | head -n 2' vault delta
    ok run
    assert_current 1=A
}

test_a_delta_command_without_output_is_no_batch_but_a_full_one_is_held() {
    FROM='command = true' vault delta
    ok run
    assert_statuses ''
    FROM='command = true' vault full
    held 'is empty'
}

test_a_silent_command_is_ended_and_one_that_writes_is_not() {
    FROM='command = echo id,v; echo $$ >pid; exec sleep 100' HUB=$NOTE_KEY vault full 'timeout = 1 second' "${NOTES[@]}"
    note 1 1,x
    expect_exit 1 run
    assert_said 'raise "timeout"'
    if kill -0 "$(<pid)" 2>/dev/null; then fail "the command still runs"; fi
    assert_loaded 1 note
    # shellcheck disable=SC2016
    FROM='command = echo id,v; for n in $(seq 12); do sleep 0.2; echo $n,A; done' vault full 'timeout = 2s'
    ok run
    assert_count vault.sat_item 12
}

test_a_silent_query_is_ended() {
    query_source full 'timeout = 1s'
    sed -i 's/^query = .*/query = SELECT 1 AS id, pg_sleep(100)::text AS v/' dvload.ini
    expect_exit 1 run
    assert_said 'query of source "item" was silent for 1 s'
    DVLOAD_URL=$REMOTE wait_for "SELECT count(*) = 0 FROM pg_stat_activity
                                  WHERE datname = current_database() AND wait_event = 'PgSleep'"
    vault full '[source d]' 'after = item' 'query = SELECT id, pg_sleep(100)::text AS v FROM item' \
        'extract = full' 'timeout = 1s'
    day 1 1,A
    expect_exit 1 run
    assert_said 'query of source "d" was silent'
}

# in_session SQL: in a session of the source's database that stays open.
in_session() {
    [[ -n ${SESSION_PID:-} ]] || coproc SESSION { "$PG_BIN/psql" -XqAt -v ON_ERROR_STOP=1 "$REMOTE"; }
    echo "$1; SELECT 'done';" >&"${SESSION[1]}"
    read -rt 30 _ <&"${SESSION[0]}"
}

test_a_watermark_loses_no_row_that_commits_late() {
    query_source delta 'watermark = at'
    remote "INSERT INTO items VALUES ('1', 'A', 0, now())"
    ok run
    # It has not even written yet, but its now() is already the lower one.
    in_session BEGIN
    remote "INSERT INTO items VALUES ('3', 'A', 0, now())"
    ok run
    assert_current '1=A 3=A'
    in_session "INSERT INTO items VALUES ('2', 'late', 0, now()); COMMIT"
    ok run
    assert_current '1=A 2=late 3=A'
    assert_history 3 A
}

test_a_watermark_moves_on_though_some_transaction_is_always_open() {
    local n
    query_source delta 'watermark = n'
    for n in 1 2 3 4; do
        in_session "ROLLBACK; BEGIN" 2>/dev/null
        remote "INSERT INTO items VALUES ('$n', 'A', $n)"
        ok run
    done
    assert_sql "SELECT string_agg(rows_read::text, ' ' ORDER BY batch_id) FROM dvload.batches" '1 2 2 2'
}

# joined AFTER QUERY [SETTING...]: the delta "d" on item and note. The settings are item's.
joined() {
    {
        item_source delta "${@:3}"
        lines '[source note]' 'files = inbox/note_{date}.csv' 'extract = full'
        lines '[source d]' "after = $1" "query = $2" 'extract = delta' '[fact d]' 'source = d' 'key = id'
    } | config
}

JOIN='SELECT i.id, n.text AS w FROM item i JOIN note n ON n.id = i.v'

assert_joined() {
    assert_sql "SELECT string_agg(id || coalesce(w, '~'), ' ' ORDER BY id) FROM mart.fact_d" "$1"
}

rare_notes() {
    joined 'item, note' "$JOIN"
    note 1 k,old
    load 1 1,k
    load 2 2,k
    note 3 k,new
    day 3 3,k
    held 'source "note" has later extracts, but none for the query of 2026-03-02' '"latest note"'
    held 'none for the query'
    assert_joined 1old
}

test_a_day_without_one_input_is_held_until_latest_is_set() {
    rare_notes
    joined 'item, latest note' "$JOIN"
    ok run
    assert_joined '1old 2old 3new'
    load 4 4,k
    assert_joined '1old 2old 3new 4new'
    note 4 k,newest
    held 'was loaded before'
    follow_hint
    assert_joined '1old 2old 3new 4newest'
    ok run
    ok verify --deep
}

test_a_day_without_one_input_can_be_skipped() {
    rare_notes
    ok skip "$(batch_of 2 d)"
    ok run
    assert_joined '1old 3new'
}

test_a_day_without_one_input_loads_when_that_is_delivered() {
    rare_notes
    note 2 k,late
    ok replay --from 2026-03-02 note
    ok run
    assert_joined '1old 2late 3new'
}

test_a_query_is_held_for_a_column_that_one_of_the_days_files_lacks() {
    FROM='files = inbox/item_{date}*.csv'
    joined item 'SELECT id, v AS w FROM item'
    load 1 1,A
    day 2 2,B
    lines id,value 3,C | deliver item_2026-03-02x.csv
    held 'column "v" does not exist' alias
    assert_joined 1A
    joined item 'SELECT id, v AS w FROM item' 'alias.v = value'
    ok run
    assert_joined '1A 2B 3C'
    HEADER=id day 3 4
    held 'column "v" does not exist'
    joined item 'SELECT id, v AS w FROM item' 'alias.v = value' 'optional = v'
    ok run
    assert_joined '1A 2B 3C 4~'
}

test_a_held_query_runs_again_once_it_is_corrected() {
    joined item "SELECT 'same' AS id, v AS w FROM item"
    day 1 1,A 2,B
    held 'two different rows'
    joined item 'SELECT id, v AS w FROM item'
    ok run
    assert_joined '1A 2B'
    ok replay --from start
}

test_standard_input_behind_a_held_batch_is_kept() {
    vault delta
    day 1 1,A bad
    held 'has 1 field'
    lines id,v 2,B | expect_exit 3 run item --file - --date 2026-03-02
    assert_said 'held: batch 1'
    ok accept 1
    ok run
    assert_current '1=A 2=B'
}

test_a_query_batch_goes_with_its_input() {
    vault full '[source d]' 'after = item' 'query = SELECT id AS k, v FROM stage.item' 'extract = full' \
        '[dimension d]' 'source = d' 'key = k'
    load 1 1,A
    load 2 1,WRONG
    ok replay --from 3 --without 3
    ok run
    assert_sql "SELECT v FROM mart.dim_d WHERE is_current AND k = '1'" A
}

test_a_commands_delta_survives_a_failure_while_staging() {
    FROM='command = cat queue && echo id,v >queue' vault delta
    lines id,v 1,A >queue
    ok run
    lines id,v 2,B >queue
    q 'REVOKE CREATE ON SCHEMA stage FROM CURRENT_USER'
    expect_exit 1 run
    assert_said 'permission denied for schema stage'
    q 'GRANT CREATE ON SCHEMA stage TO CURRENT_USER'
    ok run
    assert_current '1=A 2=B'
}
