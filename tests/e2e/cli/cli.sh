# shellcheck shell=bash
# The command line: arguments, help, the two output streams, terminals and signals.
# shellcheck source=tests/e2e/support/cli.sh
source "$ROOT/tests/e2e/support/cli.sh"

ESC=$'\033'

# refused TEXT ARGUMENT...
refused() {
    expect_exit 2 "${@:2}"
    assert_contains err "$1"
    assert_eq "$(<out)" ''
    json 2 "${@:2}"
}

test_mistakes_exit_2_with_a_suggestion() {
    vault full
    refused 'no command'
    refused 'Did you mean "status"?' stauts
    refused 'Did you mean "--dry-run"?' rollback --dryrun
    refused 'Did you mean "item"?' run itme
    refused 'Did you mean "raw-csv"?' diff --format raw_csv
    refused 'Did you mean "sat_item"?' diff --target sat_itme
    refused 'hub_item, sat_item' diff --target item
    refused 'Did you mean "start"?' server strat
    refused '"status" has no option "--from"' status --from 1
    refused 'needs a value' rollback --from
    refused 'needs the option "--from"' rollback
    refused 'needs an argument' accept
    refused 'too many arguments' skip 1 2
    refused 'not a batch id' accept 1x
    refused 'whole number' history --limit 0
    refused 'takes a date' history --since 2026-02-30
    refused 'given twice' diff --batch 1 --batch 2
    refused 'takes no value' explain --analyze=no
    refused 'exactly one source' run --file x.csv
    refused 'needs a file' report
    refused missing.ini -c missing.ini status
    assert_sql "SELECT count(*) FROM pg_namespace WHERE nspname = 'dvload'" 0
}

# refused_quietly TEXT ARGUMENT...: the error does not repeat the password.
refused_quietly() {
    refused "$@"
    assert_lacks out s3cr3t
    assert_lacks err s3cr3t
}

test_a_misplaced_url_is_not_quoted() {
    local url=postgresql://etl:s3cr3t@/dwh words
    vault full
    refused_quietly 'unknown option "--ulr"' "--ulr=$url" run
    refused_quietly 'unknown option "--ulr"' --ulr "$url" run
    for words in "$url run" "run $url" "sql $url" "-c $url run" "diff --batch $url" "run password=s3cr3t"; do
        read -ra words <<<"$words"
        refused_quietly 'a database URL stands where none is expected' "${words[@]}"
    done
}

test_help_and_the_manual_name_every_command_and_option() {
    local command option
    ok --version
    assert_eq "$(<out)" "dvload $(sed -n 's/.*DV_VERSION "\(.*\)"/\1/p' "$ROOT/common/base/version.h")"
    ok --help
    mv out all
    assert_contains all rollback
    while read -r command; do
        assert_contains "$ROOT/docs/reference/commands.md" "\`$command"
        [[ $command != help ]] || continue
        ok "$command" --help
        assert_contains out "Usage: dvload $command"
        mv out by_option
        ok help "$command"
        assert_same out by_option
        cat out >>each
    done < <(sed -nE '/^Commands:/,/^$/s/^  ([a-z]+) .*/\1/p' all)
    while read -r option; do
        assert_contains "$ROOT/docs/reference/commands.md" "\`$option"
    done < <(grep -oE -- '--[a-z-]+' each | sort -u)
    json 0 help run
}

test_options_stand_anywhere_and_the_url_has_an_order() {
    local first=$DVLOAD_URL second
    if on_citus; then skip "needs a second database"; fi
    second=$(new_database)
    vault full '[warehouse]' "url = $second"
    mv dvload.ini other.ini
    (unset DVLOAD_URL && ok sql --format=raw-csv 'SELECT current_database()' -c other.ini)
    assert_contains out "${second##*/}"
    ok --config=other.ini --format raw-csv sql 'SELECT current_database()'
    assert_contains out "${first##*/}"
    ok --url "$second" sql 'SELECT current_database()'
    assert_contains out "${second##*/}"
}

test_reading_commands_create_nothing() {
    local command
    vault full
    day 1 1,A
    for command in status history rejects verify; do
        ok $command
        assert_said 'Nothing is loaded yet'
    done
    for command in status history rejects verify check diff explain profile; do json 0 $command; done
    json 0 report -o page.html
    assert_sql "SELECT count(*) FROM pg_namespace WHERE nspname ~ 'stage|vault|mart|dvload'" 0
    if on_citus; then return; fi
    for command in status history rejects verify check; do (unset DVLOAD_URL && ok $command); done
    assert_eq "$(find . -name .dvload -o -path './archive/*' -type f)" ''
}

test_a_run_logs_timestamped_lines_and_gives_json() {
    vault full
    load 1 1,A 2,B
    assert_contains out 'loaded batch 1 (item, 2026-03-01): item_2026-03-01.csv, 2 rows'
    assert_contains out 'sat_item: 2 inserted, 0 updated, 0 deleted'
    assert_eq "$(grep -cvE '^[0-9-]{10}T[0-9:]{8}Z ' out)" 0 "lines without a time"
    ok run
    assert_contains out 'Nothing new'
    day 2 1,X 3,C
    day 3 1,X,ragged
    json 3 run
    assert_json '[.held, .error, (.batches[] | .batch_id, .status)]' '[1,null,2,"loaded",3,"held"]'
    assert_json '.batches[0].changes[1] | [.target, .inserted, .updated, .deleted]' '["sat_item",1,1,1]'
    assert_contains err 'held: batch 3 (item, 2026-03-03)'
    assert_contains err 'hint: '
    json 0 skip 3
    json 0 rollback --from 2 --dry-run
    assert_json '[.dry_run, .undone[].batch_id]' '[true,2]'
    ok replay --from start --dry-run
    assert_contains out item_2026-03-02.csv
    assert_statuses 'loaded loaded skipped'
}

# build: also tsan
test_a_terminal_gets_progress_a_table_and_colour() {
    FROM='command = sleep 0.5; printf "id,v\n1,$$\n"' vault full
    on_terminal 'dvload run'
    assert_contains screen 'fetch'
    assert_contains screen "${ESC}[32mloaded"
    grep -qE 'sat_item +1 +0 +0' screen || fail "no table in: $(<screen)"
    NO_COLOR=1 on_terminal 'dvload run'
    assert_eq "$(grep -c "$ESC\[[0-9]*m" screen)" 0 "colours despite NO_COLOR"
}

test_control_characters_are_spelled_out() {
    local nasty="$ESC]0;x"$'\a\xc2\x9b' command
    FROM='files = inbox/item_{date}*.csv' vault full 'max_rejects = 1'
    lines id,v "1,$nasty" "2,$nasty,3" | deliver "item_2026-03-01$nasty.csv"
    lines x | deliver "stray$nasty"$'\xff'
    for command in check run status rejects 'diff --batch 1' 'diff --batch 1 --format raw-csv' \
        '--json status' 'sql "SELECT v FROM vault.sat_item"'; do
        NO_COLOR=1 on_terminal "dvload $command"
        assert_lacks screen "$ESC]"
        assert_lacks screen $'\xc2\x9b'
        grep -qiE '\\(x|u00)1b\]0;x' screen || fail "$command does not show the text: $(<screen)"
    done
    ok diff --batch 1 --target sat_item --format jsonl
    assert_eq "$(jq -r .after.v out)" "$nasty"
}

test_a_full_disk_fails_and_a_closed_pipe_is_quiet() {
    local status=0
    vault full
    mapfile -t rows < <(numbered 5000)
    load 1 "${rows[@]}"
    dvload status >/dev/full 2>err || status=$?
    assert_eq $status 1
    assert_contains err 'could not write to standard output'
    dvload diff --batch 1 --format jsonl 2>err | head -n 1 >out
    dvload sql 'SELECT generate_series(1, 100000)' 2>>err | head -n 1 >out
    assert_eq "$(<err)" ''
    expect_exit 1 report -o /dev/full
    assert_said 'No space left on device'
}

test_a_signal_cancels_the_statement() {
    local signal
    for signal in INT TERM HUP; do
        start --json sql 'SELECT pg_sleep(60)'
        wait_for "SELECT count(*) = 1 FROM pg_stat_activity
                   WHERE datname = current_database() AND wait_event = 'PgSleep'"
        kill -$signal "$PID"
        finish_with 1
        assert_json .error.message '"interrupted"'
    done
}

test_sql_prints_tables_json_and_csv() {
    local query="SELECT '=1+1' AS \"@a\", -1.5 AS b, NULL AS c, '' AS c, 'x\"y,z' AS d, ' -2+3' AS e"
    ok sql "SELECT 'é名' AS name, 12 AS n UNION ALL SELECT 'x', 3"
    assert_eq "$(<out)" "$(lines 'name   n' 'é名   12' 'x      3' '(2 rows)')"
    ok sql --format csv "$query"
    assert_eq "$(<out)" "$(lines "'@a,b,c,c,d,e" "'=1+1,-1.5,,\"\",\"x\"\"y,z\",' -2+3")"
    ok sql --format raw-csv <<<"$query"
    assert_eq "$(<out)" "$(lines '@a,b,c,c,d,e' '=1+1,-1.5,,"","x""y,z", -2+3')"
    json 0 sql "$query"
    assert_json '.rows[0] | [.["@a"], .c, .c_2]' '["=1+1",null,""]'
    ok sql --format raw-csv "-- the user's own settings
        SELECT current_setting('search_path') ~ 'public', current_setting('enable_nestloop')"
    assert_contains out t,on
    json 1 sql 'SELECT nothing'
    assert_json .error.sqlstate '"42703"'
    json 2 sql 'COPY (SELECT 1) TO STDOUT'
    assert_said 'cannot run a COPY'
}

test_sql_gives_psql_the_password_in_its_environment() {
    if on_citus; then skip "needs a server without passwords"; fi
    mkdir bin
    # shellcheck disable=SC2016
    lines '#!/bin/sh' 'echo "$*" >arguments; echo "$PGPASSWORD" >password' >bin/psql
    chmod +x bin/psql
    DVLOAD_URL=${DVLOAD_URL/@/:s3cr3t@} PATH=$PWD/bin:$PATH on_terminal 'dvload sql'
    assert_eq "$(<password)" s3cr3t
    assert_lacks arguments s3cr3t
    assert_eq "$("$PG_BIN/psql" -XAtc 'SELECT 1' "$(cut -d ' ' -f 2- arguments)")" 1
}
