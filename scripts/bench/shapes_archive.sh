# shellcheck shell=bash
# What the compressed archive saves and costs, against plain copies.

# archive_days NAME all|changed DAYS FILTER...: loads each day, passed through the filter, into two
# warehouses that take turns at going first. It measures NAME.packed and NAME.plain, the means of the
# loads after the first, and sets SHARE, the compressed archive's size in percent of the files'.
archive_days() {
    local day form forms=(packed plain) delivered=0
    fresh
    model
    source_keys "select = $2"
    cp dvload.ini packed.ini
    printf '%s\n' '[warehouse]' 'compress_archive = no' 'archive = plain' 'schema_prefix = plain_' |
        cat dvload.ini - >plain.ini
    for ((day = 1; day <= $3; day++)); do
        extract "$ROWS" "$day"
        "${@:4}" <"$FILE" >filtered
        mv filtered "$FILE"
        (cd inbox && sha256sum ./*) >>sums
        delivered=$((delivered + $(stat -c %s "$FILE")))
        for form in "${forms[@]}"; do timed "$1.$form.day$day" dvload --config "$form.ini" run; done
        forms=("${forms[1]}" "${forms[0]}")
    done
    expect_vault
    expect_rows plain_vault.sat_customer "$VERSIONS"
    for form in packed plain; do
        (cd "$WORK/times" && rm "$1.$form.day1" && cat "$1.$form".day[0-9]*) |
            awk '{ sum += $1; if ($2 > peak) peak = $2 } END { print sum / NR, peak, $3 }' >"$WORK/times/$1.$form"
    done
    SHARE=$(calculate "100 * $(du -bs archive/customer | cut -f 1) / $delivered")
}

# against_plain WORK NAME
against_plain() {
    within "$1" "$2.packed" "plain copies" "$(seconds "$2.plain")" 1.15
}

every_file_comes_back() {
    local day=0 line
    while read -r line; do
        quietly dvload archive get $((++day)) -o back
        (cd back && sha256sum --quiet -c <<<"$line")
        rm -r back
    done <sums
}

shuffle_rows() {
    local header
    read -r header
    echo "$header"
    shuf
}

shape_archive() {
    local form
    archive_days ordered all 60 cat
    for form in packed plain; do timed "replay.$form" dvload --config "$form.ini" replay --from start; done
    expect_vault
    every_file_comes_back
    at_most "archive of 60 days" ordered.packed "$SHARE" "% of the files" 2
    against_plain "a day with differences" ordered
    against_plain "replay of 60 differences" replay
    little_memory archive {ordered,replay}.packed
}

# One whole chain has every depth, and ends with the next whole file.
shape_archive_changed() {
    archive_days ordered_changed changed 32 cat
    against_plain "a day with differences, select = changed" ordered_changed
    little_memory "archive, select = changed" ordered_changed.packed
}

# Every day is stored whole, so a few stand for 60.
shape_archive_shuffled() {
    local select
    for select in all changed; do
        archive_days "shuffled_$select" $select 7 shuffle_rows
        against_plain "a shuffled day, select = $select" "shuffled_$select"
    done
    every_file_comes_back
    at_most "archive of shuffled days" shuffled_changed.packed "$SHARE" "% of the files" 25
}
