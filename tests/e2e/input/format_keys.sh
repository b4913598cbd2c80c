# shellcheck shell=bash
# The format keys together with chunks, `select`, dated sections and the recorded settings.
# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"

KEYS=('delimiter = ~|~' 'comment = //' 'header_lines = 2' 'footer_lines = 2' 'null.v = none'
    'type.v = date %d.%m.%y or epoch' 'pivot_year = 1930')

# report DAY ROWS [CHANGED]: row n starts on line 3n + 1. Row 7777 has no date.
report() {
    awk -v rows="$2" -v changed="${3:-0}" 'BEGIN {
        printf "// made today\r\nid~|~~|~long\r\n~|~v~|~note\r\n"
        for (i = 1; i <= rows; i++) {
            v = i == changed ? "86400" : i == 7777 ? "x" : i % 2 ? "1.2.48" : "none"
            printf "%d~|~%s~|~\"~|~\n//%0*d\"\r\n// ~|~\"\r\n", i, v, 1 + i % 97, 0
        }
        printf "By hand~|~~|~\r\n%d rows\r\n", rows
    }' | deliver "item_$(date_of "$1").csv"
}

# build: also tsan
test_the_keys_work_in_parallel_chunks_under_either_select() {
    local select
    for select in all changed; do
        start_over
        vault full "${KEYS[@]}" "select = $select" 'max_rejects = 1' '[warehouse]' 'jobs = 4'
        report 1 20000
        report 2 19999 5
        ok run
        assert_sql "SELECT count(*), count(v), min(v), count(*) FILTER (WHERE long_note ~ '^~[|]~\n//0+$')
                      FROM vault.sat_item_current" '19998|9999|1948-02-01|19998'
        assert_history 5 '1948-02-01 1970-01-02'
        assert_history 20000 '~ -'
        assert_sql "SELECT DISTINCT line_number FROM dvload.rejects" $((3 * 7777 + 1))
        assert_sql "SELECT count(*) FROM stage.item WHERE line_number <> 3 * id::int + 1" 0
        ok verify
    done
    assert_sql "SELECT rows_staged FROM dvload.batches WHERE batch_id = $(batch_of 2)" 1
}

test_the_keys_are_recorded_and_work_in_the_dated_section_that_a_replay_prints() {
    local key
    vault full "${KEYS[@]}"
    report 1 3
    ok run
    for key in delimiter comment header_lines footer_lines null.v pivot_year; do
        vault full "${KEYS[@]}"
        sed -i "/^$key =/d" dvload.ini
        expect_exit 2 replay --from start
        assert_said "\"$key\" has changed"
    done
    vault full 'type.v = date'
    HEADER=id,v,long_note load 2 1,1948-02-01,x 2,,x 3,2000-01-01,x
    dump >before
    expect_exit 2 replay --from start
    sed -n '/^ *\[source item until/,$p' err >>dvload.ini
    ok replay --from start
    assert_dump before
}

test_a_lookup_inherits_the_pivot_year_unless_its_source_has_one() {
    item_source full 'type.id = date %d.%m.%y' 'pivot_year = 1930' \
        '[source a]' 'files = inbox/item_{date}.csv' 'extract = full' \
        '[source b]' 'files = inbox/item_{date}.csv' 'extract = full' 'pivot_year = 1969' \
        '[dimension day]' 'source = item' 'key = id' \
        '[fact a]' 'source = a' 'key = v' 'lookup.day = id' \
        '[fact b]' 'source = b' 'key = v' 'lookup.day = id' | config
    load 1 1.2.48,A
    assert_sql "SELECT (SELECT id FROM mart.fact_a), (SELECT id FROM mart.fact_b)" '1948-02-01|2048-02-01'
}
