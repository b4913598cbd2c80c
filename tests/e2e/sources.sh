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
    held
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
