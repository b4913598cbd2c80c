# shellcheck shell=bash
# Compressed files, zips, `convert` and JSON, from the inbox to the vault and through a replay.
# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"

JSONL='files = inbox/item_{date}.jsonl'

# json_day DAY LINE...
json_day() {
    lines "${@:2}" | deliver "item_$(date_of "$1").jsonl"
}

test_each_compression_is_the_same_delivery() {
    vault full '[warehouse]' 'compress_archive = yes'
    day 1 1,a
    day 2 1,b
    day 3 1,c
    zstd -q --rm inbox/*01.csv
    bzip2 inbox/*02.csv
    ok run
    xz inbox/*03.csv
    ok run
    assert_history 1 'a b c'
    assert_statuses 'loaded loaded loaded'
    cmp inbox/*01.csv.zst archive/item/*01.csv.zst
    rm inbox/*
    ok replay --from 2026-03-01
    assert_history 1 'a b c'
    ok verify
}

test_two_sources_read_one_zip() {
    FROM='files = inbox/all_{date}.zip' vault full 'member = item_{date}.csv' 'select = changed' \
        '[source tag]' 'files = inbox/all_{date}.zip' 'extract = full' 'member = tag*' \
        '[hub tag]' 'from.tag = name'
    mkdir inbox export
    local n
    for n in 1 2; do
        lines id,v 1,a "2,$n" >"export/item_2026030$n.csv"
        echo "[{\"name\": \"t$n\"}]" >export/tags.json
        zip -qr - export | cat >"inbox/all_2026-03-0$n.zip"
    done
    ok check
    ok run
    assert_history 2 '1 2'
    assert_count vault.hub_tag 2
    rm -r inbox/*
    ok replay --from 2026-03-01
    assert_history 2 '1 2'

    zip -q inbox/all_2026-03-03.zip export/tags.json
    held 'no member of file "all_2026-03-03.zip" matches' 'It has: export/tags.json.'
    sed -i 's/^member = tag.*/member = tags.json/' dvload.ini
    expect_exit 2 replay --from 2026-03-01
    assert_said 'member = tag*'
}

test_convert_loads_all_or_nothing_and_runs_again_in_a_replay() {
    FROM='files = inbox/item_{date}.jsonl.gz.b64' vault full 'timeout = 1s' \
        'convert = SECRET=hunter2 sh filter | base64 -d'
    lines '{"id": 1, "v": "a"}' '{"id": 2, "v": "b"}' | gzip | base64 | deliver item_2026-03-01.jsonl.gz.b64
    # shellcheck disable=SC2016
    echo 'cat; echo "no key for $DVLOAD_FILE" >&2; exit 2' >filter
    expect_exit 1 run
    assert_said 'exited with status 2'
    assert_said 'no key for item_2026-03-01.jsonl.gz.b64'
    echo 'cat; sleep 30' >filter
    expect_exit 1 run
    assert_said 'raise "timeout"'
    assert_count vault.hub_item 0

    echo 'echo >>runs; cat' >filter
    ok run
    assert_current '1=a 2=b'
    cmp inbox/* archive/item/*.b64
    rm inbox/* runs
    ok replay --from 2026-03-01
    assert_current '1=a 2=b'
    assert_eq "$(wc -l <runs)" 1 'runs of the converter'

    sed -i 's/^convert = .*/convert = base64 -d/' dvload.ini
    expect_exit 2 replay --from 2026-03-01
    assert_said '"convert" has changed'
    q 'SELECT b FROM dvload.batches b' | cat - out err archive/journal.jsonl >stored
    assert_lacks stored hunter2
    lines '[source item until 2026-03-01]' 'convert = SECRET=hunter2 sh filter | base64 -d' >>dvload.ini
    ok replay --from 2026-03-01
}

# rows COUNT LAST-LINE: more than the first rows from which the columns are guessed.
rows() {
    seq -f '{"id": %.0f, "v": "a", "at": {"note": "'"$(printf '%0400d' 0)"'"}}' "$1"
    echo "$2"
}

# build: also tsan
test_several_workers_read_json_lines() {
    FROM=$JSONL vault full 'max_rejects = 1' '[warehouse]' 'jobs = 3'
    mkdir inbox
    rows 3000 $'{"id": NaN}\n{"id": 0, "late": [1]}' >inbox/item_2026-03-01.jsonl
    ok stage
    assert_sql 'SELECT count(*) FILTER (WHERE id::int = line_number), max(late) FROM stage.item' '3000|[1]'
    assert_sql 'SELECT line_number FROM dvload.rejects' 3001
}

test_a_key_on_the_last_line_is_a_column_and_stays_one() {
    FROM=$JSONL vault full 'select = changed' "where = late IS DISTINCT FROM 'no'" \
        'optional = late' '[warehouse]' 'jobs = 3'
    json_day 1 "$(rows 4000 '{"id": 0, "late": "x"}')"
    json_day 2 "$(rows 4000 '{"id": 0, "at": null, "later": [1, 2]}')"
    json_day 3 "$(rows 4000 '{"id": 0}')"
    ok check
    local pass
    for pass in run 'replay --from 2026-03-01'; do
        # shellcheck disable=SC2086
        ok $pass
        assert_sql "SELECT late, later FROM vault.sat_item_history WHERE id = '0' ORDER BY load_dts" \
            $'x|\n|[1,2]\n|'
        assert_count vault.sat_item 4003
        assert_sql "SELECT rows_read, rows_staged FROM dvload.batches WHERE batch_id = $(batch_of 3)" '4001|1'
    done
    ok verify
}

test_parts_may_have_different_keys() {
    FROM='files = inbox/item_{date}_{part}.jsonl' vault delta 'type.n = decimal' 'decimal_mark = ,'
    echo '{"id": 1, "v": "a"}' | deliver item_2026-03-01_1.jsonl
    lines '{"n": 1.234, "id": 2}' '{"n": "1.234,5", "id": 3}' | deliver item_2026-03-01_2.jsonl
    ok run
    assert_sql 'SELECT id, v, n FROM vault.sat_item_current ORDER BY id' $'1|a|\n2||1.234\n3||1234.5'
}

test_a_renamed_key_is_held_until_the_config_says_what_it_is() {
    FROM=$JSONL vault full
    json_day 1 '{"id": 1, "v": "a", "at": null, "fax": 7}'
    # Neither an object in place of null, nor null in place of an object, is a new name.
    json_day 2 '{"id": 1, "v": "a", "at": {"city": "Oslo"}, "fax": 7}'
    json_day 3 '{"id": 1, "w": "a", "at": {"city": "Oslo"}, "fax": 7}'
    expect_exit 3 check
    assert_said 'lacks column "v", and has a new one'
    held 'item_2026-03-03.jsonl" lacks column "v"' 'set "alias.v = w"'
    echo 'alias.v = w' >>dvload.ini
    ok run
    assert_count vault.sat_item 2
    json_day 4 '{"id": 1, "w": "a", "at": {"town": "Oslo"}, "fax": 7}' '{"id": 2, "at": null}'
    held 'set "alias.at_city = at_town"'
    json_day 4 '{"id": 1, "w": "a", "at": null, "fax": 7, "n": 1}'
    json_day 5 '{"id": 1, "w": "a", "at": null, "n": 1, "mail": "m"}'
    held 'item_2026-03-05.jsonl" lacks column "fax"' 'under "optional"'
    echo 'optional = fax' >>dvload.ini
    ok run
    ok replay --from start
    assert_sql "SELECT v, at_city, fax, n, mail FROM vault.sat_item_history WHERE id = '1' ORDER BY load_dts" \
        $'a||7||\na|Oslo|7||\na||7|1|\na|||1|m'
}

test_a_key_is_renamed_only_if_no_row_of_any_part_has_it() {
    FROM='files = inbox/item_{date}_{part}.jsonl' vault delta
    echo '{"id": 1, "v": "a", "old": 1}' | deliver item_2026-03-01_1.jsonl
    rows 3000 '{"id": 0, "old": 2}' | deliver item_2026-03-02_1.jsonl
    echo '{"id": 1, "new": 1, "at": null}' | deliver item_2026-03-03_1.jsonl
    echo '{"id": 2, "v": "b", "old": 3}' | deliver item_2026-03-03_2.jsonl
    ok check
    ok run
    echo '{"id": 1, "new": 1, "at": null, "old": 1}' | deliver item_2026-03-04_1.jsonl
    echo '{"id": 2, "w": "b"}' | deliver item_2026-03-04_2.jsonl
    expect_exit 3 check
    held 'set "alias.v = w"'
}

test_what_needs_convert_says_so() {
    FROM='files = inbox/item_{date}.enc' vault delta
    local start
    for start in '\x8c\x0d\x04\x09' '\x85\x01\x8c\x03' '\xc1\xc0\x4c\x03' 'Salted__\xfe' '-----BEGIN PGP MESSAGE-----'; do
        printf '%b\n' "$start" | deliver item_2026-03-01.enc
        expect_exit 2 init -c other.ini inbox/*
        assert_said 'is encrypted'
        assert_said 'Give init a converted copy'
    done
    held 'is encrypted' 'Set "convert"'
    echo 'convert = cat >elsewhere' >>dvload.ini
    held '"convert" gave nothing' 'standard output'

    FROM='files = inbox/item_{date}.json' vault delta
    rm inbox/*
    ok skip 1
    echo '{"data": [{"id": 1, "v": "a"}]}' | deliver item_2026-03-02.json
    echo '{"data": []}' | deliver item_2026-03-03.json
    held "convert = jq '.data'"
    lines 'format = jsonl' "convert = jq '.data'" >>dvload.ini
    ok run
    assert_current '1=a'
}

test_a_bad_line_is_a_reject_and_no_delete() {
    FROM=$JSONL vault full 'max_rejects = 1' 'max_deleted = 100%'
    json_day 1 '{"id": 1, "v": "a"}' '{"id": 2, "v": "b"}' '{"id": 3, "v": "c"}'
    json_day 2 '{"id": 1, "v": "a"}' '{"id": 2, "v": NaN}' '{"id": 3, "v": "d"}'
    ok run
    assert_current '1=a 2=b 3=d'
    assert_sql 'SELECT line_number FROM dvload.rejects' 2
    ok rejects
    assert_said 'has NaN or Infinity'
    printf '{"id": 1, "v": "a"}\n{"id": 2, "v' | deliver item_2026-03-03.jsonl
    held 'is cut short'
    json_day 3 '{"key": 1, "v": "a"}'
    held 'lacks column "id"' 'alias.id'
    assert_current '1=a 2=b 3=d'
    rm inbox/*03.jsonl
    echo '{"id": 1, "v": "e"}' | ok run item --file - --date 2026-03-03
    assert_current '1=e'
}
