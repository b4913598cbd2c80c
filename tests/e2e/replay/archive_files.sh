# shellcheck shell=bash
# The compressed archive: get, pack, its size, damage, and the manual's way to restore a file.
# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"
# shellcheck source=tests/e2e/support/faults.sh
source "$ROOT/tests/e2e/support/faults.sh"

# extracts FIRST LAST ROWS: each day changes one row in 40, drops one and adds one.
extracts() {
    local n
    for ((n = $1; n <= $2; n++)); do
        awk -v day="$n" -v rows="$3" 'BEGIN {
            print "id,v"
            for (id = day; id < rows + day; id++)
                printf "%d,%d-%d-%d\n", id, id * 7919 % 100003, id * id % 99991, (id + day) / 40
        }' | deliver "item_$(date_of "$n").csv"
    done
}

endings() {
    find archive/item -type f | sed 's/.*-//' | sort | xargs
}

# all_come_back BATCHES
all_come_back() {
    local n
    rm -rf back
    for ((n = 1; n <= $1; n++)); do ok archive get "$n" -o back; done
    diff -r inbox back || fail "the files that came back differ"
}

test_files_come_back_without_a_database_and_without_dvload() {
    vault full
    extracts 1 3 2000
    extracts 4 4 2000 && gzip inbox/*04.csv
    ok run
    assert_eq "$(endings)" '01.csv.zst 02.csv.dif 03.csv.dif 04.csv.gz'
    ok replay --from start
    ok status
    assert_said "The archive's files take"
    ok status --json
    assert_eq "$(jq -c .archive out)" "$(printf '{"bytes":%d,"delivered_bytes":%d,"bytes_per_day":%d}' \
        "$(cat archive/item/* | wc -c)" "$(cat inbox/* | wc -c)" $(($(cat archive/item/*.{dif,gz} | wc -c) / 3)))"
    ok report -o page.html
    assert_contains page.html 'and grow by'

    export DVLOAD_URL="host=$PWD/nowhere"
    all_come_back 4
    assert_eq "$(stat -c %a back back/*03.csv | xargs)" '700 600'
    echo mine >item_2026-03-03.csv
    expect_exit 1 archive get 3
    assert_said 'item_2026-03-03.csv" already exists'
    assert_eq "$(cat item_2026-03-03.csv; find . -name '.dvload-*')" mine
    expect_exit 2 archive get 5
    assert_said 'has no batch 5'

    # shellcheck disable=SC2016
    sed -n '/^```python/,/^```$/{/^```/!p}' "$ROOT/docs/reference/archive.md" >restore.py
    local file
    for file in inbox/*; do
        python3 restore.py archive/item/*"${file#*/}"* | cmp - "$file" || fail "the recipe fails on $file"
    done
    zstd -dc archive/item/*.zst | cmp - inbox/*01.csv || fail "zstd cannot restore a whole file"
}

test_a_rebuild_keeps_an_unlisted_base_and_gives_back_unlisted_files() {
    vault full
    extracts 1 1 2000
    ok run
    # As if that run had been killed before its batch was recorded, and the file then withdrawn.
    rm inbox/* archive/journal.jsonl
    switch_warehouse
    extracts 2 2 2000
    ok run
    cp archive/journal.jsonl older
    extracts 3 3 2000
    ok run
    assert_eq "$(endings)" '01.csv.zst 02.csv.dif 03.csv.dif'
    mv older archive/journal.jsonl
    mv inbox delivered
    switch_warehouse
    expect_exit 1 replay --from start
    assert_said 'lacks 1 of its files'
    assert_said 'dvload archive get FILE... -o DIR'
    ok archive get archive/item/*03.csv.dif -o inbox
    cmp inbox/* delivered/*03.csv || fail "the file differs"
    rm archive/item/*03.csv.dif
    ok replay --from start
    ok run
    assert_sql "SELECT count(*) FROM dvload.batches WHERE status = 'loaded'" 2
    ok verify
}

test_get_keeps_a_name_inside_its_folder_and_tells_what_a_file_is_now() {
    vault full
    day 1 1,A
    ok run
    local sum
    sum=$(sha256sum <inbox/item_2026-03-01.csv | cut -c -64)
    cp inbox/* "archive/item/${sum}_.._x.xlsx"
    sed -i "s|\"name\": *\"item_2026-03-01.csv\"|\"name\": \"../x.xlsx\", \"rewritten_sha256\": \"$sum\"|" archive/journal.jsonl
    ok archive get 1 -o back
    assert_said 'Wrote back/__/x.csv, as erasure has rewritten it.'
    cmp back/__/x.csv inbox/* || fail "the file differs"
}

test_verify_names_all_that_one_damaged_file_costs() {
    vault full
    extracts 1 4 2000
    ok run
    local second=(archive/item/*02.csv.dif)
    cp "${second[0]}" backup
    printf XX | dd of="${second[0]}" bs=1 seek=160 conv=notrunc status=none
    extracts 5 5 2000
    ok run
    expect_exit 1 verify --json
    assert_eq "$(jq -r '.findings[].subject' out | xargs)" "$(echo item_2026-03-0{2,3,4}.csv)"
    assert_eq "$(jq -r '.findings[].problem' out | grep -cE '02.csv.dif"(, which)? is damaged')" 3
    expect_exit 1 archive get 4 -o back
    assert_said '02.csv.dif", which is damaged'
    assert_eq "$(ls -A back)" ''
    cp backup "${second[0]}"
    ok verify --deep
}

test_pack_converts_the_copies_of_the_first_release_and_back() {
    vault full '[warehouse]' 'compress_archive = no'
    extracts 1 4 2000
    ok run
    assert_eq "$(endings)" '01.csv 02.csv 03.csv 04.csv'
    zstd -q -1 --no-check --rm archive/item/*0[13].csv
    vault full
    ok verify
    echo >>"$(echo archive/item/*04.csv)"
    expect_exit 1 archive pack
    assert_said '04.csv" is damaged'
    assert_said 'Converted 3 of 4 files'
    cp inbox/*04.csv archive/item/*04.csv
    ok archive pack
    extracts 5 5 2000
    ok run
    assert_eq "$(endings)" '01.csv.zst 02.csv.dif 03.csv.dif 04.csv.dif 05.csv.dif'
    stat -c '%i %y' archive/item/* >before
    ok archive pack item
    assert_eq "$(stat -c '%i %y' archive/item/*)" "$(<before)"
    ok verify --deep

    vault full '[warehouse]' 'compress_archive = no'
    ok archive pack
    assert_eq "$(endings)" '01.csv 02.csv 03.csv 04.csv 05.csv'
    all_come_back 5
}

test_pack_survives_kills_and_a_full_disk() {
    local seed setting took kills=0
    vault full '[warehouse]' 'compress_archive = no'
    extracts 1 6 5000
    ok run
    vault full
    with_little_room 8 expect_exit 1 archive pack
    assert_said 'could not write to archive'
    assert_eq "$(find archive -name 'incoming-*')" ''
    took=$(milliseconds_of ok archive pack)
    for ((seed = 1; seed <= ${SEEDS:-2}; seed++)); do
        RANDOM=$seed
        for setting in no yes; do
            vault full '[warehouse]' "compress_archive = $setting"
            kill_within "$took" archive pack
            # The other direction must cope with what a kill leaves, too.
            if ((RANDOM % 3 == 0)) && [[ $setting == no ]]; then continue; fi
            kill_within "$took" archive pack
            ok verify
            ok archive pack
            assert_eq "$(find archive/item -type f | wc -l; find archive -name 'incoming-*')" 6
        done
        [[ $(endings) != *.csv\ * && $(endings) == *.dif* ]] || fail "seed $seed left $(endings)"
    done
    ((kills > 0)) || fail "no kill came in time"
    all_come_back 6
}
