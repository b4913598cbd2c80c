# shellcheck shell=bash
# The guards against full extracts that are cut at random, and against honest ones.
#
#   CUTS  cuts for each seed
#   DAYS  honest days for each seed
# shellcheck source=tests/e2e/support/workload.sh
source "$ROOT/tests/e2e/support/workload.sh"

# extract FIRST LAST ROWS-PER-KEY LINE-END CHANGES SEED [KEY...]: the keys keep their order, and that
# share of the values changes. Each KEY has one more row at the end.
extract() {
    awk -v first="$1" -v last="$2" -v rows="$3" -v end="$4" -v changes="$5" -v seed="$6" \
        -v apart="${*:7}" '
        function put(key, value) { printf "%d,%s%s", (key + 100) * 7919 % 10007, value, end }
        BEGIN {
            srand(seed)
            printf "id,v%s", end
            for (key = first; key <= last; key++)
                for (row = 1; row <= rows; row++)
                    put(key, (rand() < changes ? "new" : "old") row)
            for (i = split(apart, keys); i > 0; i--) put(keys[i], "apart")
        }'
}

# with_repeats SHARE AT-END SEED: that share of the rows is followed by a copy of an earlier row, and
# so many copies of rows from the first half end the file.
with_repeats() {
    awk -v share="$1" -v at_end="$2" -v seed="$3" '
        function repeat(among) { print row[2 + int(rand() * among)] }
        BEGIN { srand(seed) }
        { print row[NR] = $0 }
        NR > 1 && rand() < share { repeat(NR - 1) }
        END { while (at_end-- > 0) repeat(NR / 2) }'
}

# bytes_above N FILE: how many bytes stand above the first row of the Nth key.
bytes_above() {
    awk -F, -v n="$1" 'NR > 1 && !seen[$1]++ && ++keys == n { print bytes; exit }
                       { bytes += length + 1 }' "$2"
}

# The seeds take turns: rows that are apart, a satellite on a link with new keys on top, and plain
# sets. The last two have exact repeats. The limit on mass deletes is out of the way, so it cannot
# hide a cut that gets through.
cut_extracts() {
    local n bytes least most selects=(all changed) ends=('\n' '\r\n')
    RANDOM=$1
    local keys=$((100 + RANDOM % 3000)) rows=$((1 + RANDOM % 3)) end=${ends[RANDOM % 2]}
    local settings=("select = ${selects[$1 % 2]}" 'max_deleted = 100%' "max_rejects = $((RANDOM % 2))")
    local apart=() on_top=0 changes=0.1 repeats=("0.$((RANDOM % 5))" $((100 + RANDOM % 300)))
    start_over
    SATELLITE='multi_active = yes' vault full "${settings[@]}"
    if (($1 % 3 == 1)); then
        mapfile -t apart < <(seq $((1 + RANDOM % 80)))
        repeats=(0 0)
    elif (($1 % 3 == 2)); then
        link_vault "${settings[@]}"
        on_top=60 changes=0
    fi
    extract 1 $keys $rows "$end" $changes 1 "${apart[@]}" | with_repeats "${repeats[@]}" 1 |
        deliver item_2026-03-01.csv
    ok run
    extract $((1 - on_top)) $((keys + RANDOM % 20)) $rows "$end" $changes 2 "${apart[@]}" |
        with_repeats "${repeats[@]}" 2 >whole.csv
    # A cut between these keeps one of the old keys, and loses at least 10.
    least=$(bytes_above $((on_top + 2)) whole.csv)
    most=$(bytes_above $((on_top + keys - 9)) whole.csv)
    for ((n = 0; n < ${CUTS:-4}; n++)); do
        if ((n % 4 >= 2)); then
            bytes=$((least + (RANDOM << 15 | RANDOM) % (most - least)))
        else
            bytes=$((n == 0 ? most : most - RANDOM % 200))
        fi
        if ((n % 2 == 0)); then
            bytes=$(head -n "$(head -c "$bytes" whole.csv | wc -l)" whole.csv | wc -c)
        fi
        trace "$keys keys, cut after $bytes bytes"
        head -c "$bytes" whole.csv | deliver item_2026-03-02.csv
        if ((RANDOM % 4 == 0)); then rm -rf archive/cache; fi
        held 'held: batch'
        assert_loaded 1
    done
    deliver item_2026-03-02.csv <whole.csv
    ok run
    assert_sql "SELECT count(*) FROM vault.sat_item WHERE is_deleted" 0
}

test_no_cut_that_would_delete_ten_keys_loads() {
    each_seed 3 cut_extracts
}

# Each day the table grows, or loses up to 15% of its keys. Half of the days are shuffled.
honest_days() {
    local days=${DAYS:-30} selects=(all changed)
    start_over
    mkdir inbox
    vault full "select = ${selects[$1 % 2]}"
    seq -f '2025-01-01 +%.0f days' "$days" | date -uf - +inbox/item_%F.csv | awk -v seed="$1" '
        function swap(i, j, key) { key = keys[i]; keys[i] = keys[j]; keys[j] = key }
        BEGIN { srand(seed); for (count = 0; count < 300; ) keys[++count] = ++last }
        {
            if (count > 1500 || (count > 60 && rand() < 0.5)) {
                for (gone = int(count * rand() * 0.15); gone > 0; gone--) {
                    for (i = 1 + int(rand() * count); i < count; i++) keys[i] = keys[i + 1]
                    count--
                }
            } else {
                for (new = int(count * rand() * 0.2); new > 0; new--) keys[++count] = ++last
            }
            if (rand() < 0.5) for (i = count; i > 1; i--) swap(i, 1 + int(rand() * i))
            print "id,v" >$0
            for (i = 1; i <= count; i++) print keys[i] "," (rand() < 0.05 ? NR : 0) >$0
            close($0)
        }
        END { print count >"count" }'
    ok run
    assert_sql "SELECT count(*) FROM dvload.batches WHERE status = 'loaded'" "$days"
    assert_sql "SELECT count(*) FROM vault.sat_item_current" "$(<count)"
    assert_sql "SELECT sum(deleted) > 0 FROM dvload.changes" t
}

# build: also tsan
test_honest_days_are_never_held() {
    each_seed 1 honest_days
}
