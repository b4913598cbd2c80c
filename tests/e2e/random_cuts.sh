# shellcheck shell=bash
# The guards against full extracts that are cut at random, and against honest ones.
#
#   CUTS  cuts for each seed
#   DAYS  honest days for each seed
# shellcheck source=tests/e2e/support/workload.sh
source "$ROOT/tests/e2e/support/workload.sh"

# extract KEYS ROWS-PER-KEY LINE-END SEED: the keys keep their order, and the values change.
extract() {
    awk -v keys="$1" -v rows="$2" -v end="$3" -v seed="$4" 'BEGIN {
        srand(seed)
        printf "id,v%s", end
        for (key = 1; key <= keys; key++)
            for (row = 1; row <= rows; row++)
                printf "%d,%s%d%s", key * 7919 % 10007, (rand() < 0.1 ? "new" : "old"), row, end
    }'
}

# The limit on mass deletes is out of the way, so it cannot hide a cut that gets through.
cut_extracts() {
    local n kept bytes selects=(all changed) ends=('\n' '\r\n')
    RANDOM=$1
    local keys=$((100 + RANDOM % 3000)) rows=$((1 + $1 % 3)) end=${ends[RANDOM % 2]}
    start_over
    SATELLITE='multi_active = yes' vault full "select = ${selects[$1 % 2]}" 'max_deleted = 100%' \
        "max_rejects = $((RANDOM % 2))"
    extract $keys $rows "$end" 1 | deliver item_2026-03-01.csv
    ok run
    extract $((keys + RANDOM % 20)) $rows "$end" 2 >whole.csv
    for ((n = 0; n < ${CUTS:-4}; n++)); do
        kept=$((n == 0 ? keys - 10 : keys - 10 - RANDOM % (n % 4 == 3 ? keys - 10 : 15)))
        bytes=$(head -n $((1 + kept * rows)) whole.csv | wc -c)
        if ((n % 2 == 1)); then bytes=$((bytes - 1 - RANDOM % 12)); fi
        trace "$keys keys, cut after $bytes bytes"
        head -c "$bytes" whole.csv | deliver item_2026-03-02.csv
        if ((RANDOM % 4 == 0)); then rm -rf archive/cache; fi
        held
        assert_loaded 1
    done
    deliver item_2026-03-02.csv <whole.csv
    ok run
    assert_sql "SELECT count(*) FROM vault.sat_item WHERE is_deleted" 0
}

test_no_cut_that_would_delete_ten_keys_loads() {
    each_seed 2 cut_extracts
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

test_honest_days_are_never_held() {
    each_seed 1 honest_days
}
