# shellcheck shell=bash
# Searches everything that dvload keeps. Source items.sh first.

# Writes it all into kept/: a dump of the database with its statistics, the archive's own files
# unpacked, and each batch's files as `archive get` gives them back.
gather() {
    local id file
    rm -rf kept
    mkdir kept
    "$PG_BIN/pg_dump" "$DVLOAD_URL" >kept/dump
    q "SELECT * FROM pg_stats WHERE schemaname ~ '(stage|vault|mart|dvload)\$'" >kept/statistics
    while read -r file; do
        if [[ $file == *.zst ]]; then zstd -dcq "$file" || cat "$file"; else cat "$file"; fi
    done < <(find archive -type f) >kept/archive 2>/dev/null
    od -An -v -tx1 kept/archive | tr -d ' \n' >kept/archive.hex
    for id in $(q "SELECT batch_id FROM dvload.batches WHERE NOT pruned"); do
        "$DVLOAD_PLAIN" archive get "$id" -o "kept/$id" >/dev/null 2>&1 || fail "no files of batch $id"
    done
    find kept -name '*.gz' -exec gzip -dq {} + || true
}

# A workbook or a difference would hide a key from the search, so no file may be left over.
assert_no_file_unlisted() {
    q "SELECT source || '/' || coalesce(rewritten_sha256, sha256)
         FROM dvload.batches JOIN dvload.files USING (batch_id) WHERE NOT pruned" >listed
    assert_eq "$(find archive -type f | grep -P '^archive/[a-z]\w*/[0-9a-f]{64}_' | grep -vFf listed || true)" '' \
        'the archive has files that no batch names'
}

# assert_kept PATTERN PLACE...: the search finds it in each of those places under kept/.
assert_kept() {
    local place
    for place in "${@:2}"; do
        grep -rqaiE -e "$1" "kept/$place" || fail "the search does not find \"$1\" in $place"
    done
}

# assert_gone PATTERN...: extended expressions, in any case.
assert_gone() {
    local pattern found
    gather
    assert_no_file_unlisted
    for pattern; do
        found=$(grep -rnaiE -e "$pattern" kept | cut -c 1-200 | head) || true
        assert_eq "$found" '' "\"$pattern\" is still kept"
    done
}

# hash_of KEY: its hash key under the default rules, in hex.
hash_of() {
    printf %s "${1^^}" | sha256sum | cut -c 1-32
}

# A new database gives the same rows, with the same ids, times and surrogate keys.
assert_rebuilds() {
    dump >before_rebuild
    switch_warehouse
    ok replay
    assert_dump before_rebuild
}

# archived N: prints the files of that batch.
archived() {
    rm -rf got
    "$DVLOAD" archive get "$1" -o got >/dev/null 2>&1
    cat got/*
}
