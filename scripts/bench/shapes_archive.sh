# shellcheck shell=bash
# What the compressed archive saves and costs, against plain copies.

# archive_days NAME yes|no DAYS FILTER...: loads the days with that compress_archive, each passed
# through the filter. It measures NAME.days, the mean of the loads after the first, and sets SHARE,
# the archive's size in percent of the files'.
archive_days() {
    local day delivered=0
    fresh
    model -e "/^\[warehouse/a compress_archive = $2"
    grep -q compress_archive dvload.ini || printf '[warehouse]\ncompress_archive = %s\n' "$2" >>dvload.ini
    for ((day = 1; day <= $3; day++)); do
        extract "$ROWS" "$day"
        "${@:4}" <"$FILE" >filtered
        mv filtered "$FILE"
        (cd inbox && sha256sum ./*) >>sums
        delivered=$((delivered + $(stat -c %s "$FILE")))
        timed "$1.day$day" dvload run
    done
    expect_vault
    (cd "$WORK/times" && rm "$1.day1" && cat "$1".day[0-9]*) |
        awk '{ sum += $1; if ($2 > peak) peak = $2 } END { print sum / NR, peak, $3 }' >"$WORK/times/$1.days"
    SHARE=$(calculate "100 * $(du -bs archive/customer | cut -f 1) / $delivered")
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
    archive_days plain no 60 cat
    timed plain.replay dvload replay --from start
    archive_days packed yes 60 cat
    timed packed.replay dvload replay --from start
    expect_vault
    every_file_comes_back
    at_most "archive of 60 days" packed.days "$SHARE" "% of the files" 2
    within "a day with differences" packed.days "plain copies" "$(seconds plain.days)" 1.15
    within "replay of 60 differences" packed.replay "plain copies" "$(seconds plain.replay)" 1.15
    little_memory archive packed.{days,replay}
}

# Every day is stored whole, so a few stand for 60.
shape_archive_shuffled() {
    archive_days shuffled.plain no 6 shuffle_rows
    archive_days shuffled yes 6 shuffle_rows
    every_file_comes_back
    at_most "archive of shuffled days" shuffled.days "$SHARE" "% of the files" 25
    within "a shuffled day" shuffled.days "plain copies" "$(seconds shuffled.plain.days)" 1.15
}
