# shellcheck shell=bash
# A consumer of `dvload changes`. copies/TARGET has the lines that it was sent, and
# copies/TARGET.cursor its place.

# follow TARGET: takes the changes since the last call. They are also left in ./out.
follow() {
    local lines since=()
    mkdir -p copies
    if [[ -e copies/$1.cursor ]]; then since=(--since "$(<"copies/$1.cursor")"); fi
    ok changes --target "$1" "${since[@]}"
    mapfile -t lines <out
    [[ ${lines[-1]} =~ ^\{\"cursor\":\"([^\"]+)\"\}$ ]] || fail "the stream of $1 ends without a cursor"
    echo "${BASH_REMATCH[1]}" >"copies/$1.cursor"
    printf '%s\n' "${lines[@]}" >>"copies/$1"
}

# start_again TARGET REASON: its cursor is refused, and the copy is emptied.
start_again() {
    expect_exit 2 changes --target "$1" --since "$(<"copies/$1.cursor")"
    assert_said "$2"
    assert_said "Start again: empty your copy"
    [[ ! -s out ]] || fail "a refused cursor gave lines"
    rm "copies/$1" "copies/$1.cursor"
}

# assert_copies TARGET...: follows each, and then its copy has exactly its current rows.
assert_copies() {
    local target relation script=''
    for target; do
        follow "$target"
        relation=mart.$target
        if [[ $target == sat_* ]]; then relation=vault.${target}_current; fi
        script+="
            TRUNCATE sent;
            \\copy sent (line) FROM 'copies/$target' (FORMAT csv, QUOTE E'\\x01', DELIMITER E'\\x02')
            WITH copy AS (
                SELECT r::text || CASE WHEN r @> (line->'key') THEN '' ELSE ' under another key' END
                  FROM (SELECT DISTINCT ON (line->>'key') line FROM sent ORDER BY line->>'key', n DESC) l,
                       jsonb_array_elements(coalesce(line->'row'->'rows', jsonb_build_array(line->'row'))) r
                 WHERE line->>'op' = 'upsert'),
            stored AS (
                SELECT (SELECT replace(jsonb_object_agg(key, value)::text, '\"\\\\x', '\"')
                          FROM jsonb_each(to_jsonb(t.*)) WHERE key !~ '^_') FROM $(whole "$relation") t)
            (SELECT '$target: only in the copy', * FROM (TABLE copy EXCEPT ALL TABLE stored) d
             UNION ALL SELECT '$target: not in the copy', * FROM (TABLE stored EXCEPT ALL TABLE copy) d) LIMIT 10;"
    done
    assert_eq "$(PGTZ=UTC PGCLIENTENCODING=UTF8 "$PG_BIN/psql" -XqAt -v ON_ERROR_STOP=1 -d "$DVLOAD_URL" 2>&1 \
        <<<"CREATE TEMP TABLE sent (n serial, line jsonb); $script")" '' "a copy differs from its target"
}
