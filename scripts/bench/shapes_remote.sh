# shellcheck shell=bash
# Inboxes on servers on loopback, beside the same files in a local folder.
# shellcheck source=scripts/remote_servers.sh
source "$ROOT/scripts/remote_servers.sh"

# inbox_at PLACE: an empty job whose inbox is read as local, s3 or sftp.
inbox_at() {
    local folder
    fresh
    case $1 in
    local) folder=inbox ;;
    s3) folder=s3://job/inbox ;;
    sftp) folder=sftp://me@127.0.0.1:$SFTP_PORT/job/inbox ;;
    esac
    model -e "/^files/s,inbox,$folder,"
    source_keys "settle = 0"
}

remote_days() {
    local day
    inbox_at "$PLACE"
    for day in 1 2; do
        extract "$ROWS" $day
        touch -d '-1 hour' inbox/*
        timed "$PLACE.$day" dvload run
    done
    expect_vault
}

nothing_new() {
    timed "$PLACE.idle" dvload run
}

shape_remote_inbox() {
    local files
    files=$(scaled 1000)
    mkdir -p "$WORK/servers"
    cd "$WORK/servers" || return
    remote_isolate
    trap 'kill $(jobs -p)' EXIT
    remote_serve_s3 "$WORK"
    remote_serve_sftp "$WORK"
    remote_trust "$SFTP_PORT"
    for PLACE in local s3 sftp; do
        thrice remote_days "$PLACE".{1,2}
        inbox_at "$PLACE"
        long_series "$files"
        touch -d '-1 hour' inbox/*
        timed "$PLACE.backlog" dvload run
        thrice nothing_new "$PLACE.idle"
        expect "SELECT count(*) FROM dvload.batches" "$files"
        expect_rows vault.sat_customer "$VERSIONS"
    done
    for PLACE in s3 sftp; do
        within "$PLACE, day 2" "$PLACE.2" "local" "$(seconds local.2)"
        within "$PLACE, $files small files" "$PLACE.backlog" "local" "$(seconds local.backlog)"
        within "$PLACE, nothing new among them" "$PLACE.idle" "local" "$(seconds local.idle)"
    done
}
