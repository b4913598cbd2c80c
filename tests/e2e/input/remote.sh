# shellcheck shell=bash
# Inboxes on an S3 and an SFTP server. Both serve the test's folder "store", where "inbox" leads.
# CLIENT_RCLONE names another rclone for dvload to use.
# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"
# shellcheck source=scripts/remote_servers.sh
source "$ROOT/scripts/remote_servers.sh"

# serve s3|sftp: behind a relay. Sets AT to the inbox's address. dvload's calls go to ./calls,
# and each first runs ./hook if there is one.
serve() {
    command -v ssh-keygen >/dev/null || skip "needs OpenSSH's client"
    remote_isolate
    command -v rclone >/dev/null || skip "needs rclone"
    if [[ $1 == s3 ]]; then [[ $(rclone serve --help) == *' s3 '* ]] || skip "needs rclone serve s3"; fi
    mkdir -p store/bucket/in bin
    ln -s store/bucket/in inbox
    "remote_serve_$1" store
    "$TOOLS/relay" "${S3_PORT:-$SFTP_PORT}" >relay.log &
    RELAY=$! PORT=$(remote_port relay.log)
    if [[ $1 == s3 ]]; then
        AT=s3://bucket/in AWS_ENDPOINT_URL=http://127.0.0.1:$PORT
    else
        AT=sftp://me@127.0.0.1:$PORT/bucket/in
        remote_trust "$PORT"
    fi
    cat >bin/rclone <<END
#!/bin/sh
echo "\$*" >>'$PWD/calls'
[ ! -e '$PWD/hook' ] || . '$PWD/hook'
'${CLIENT_RCLONE:-$(command -v rclone)}' "\$@"
END
    chmod +x bin/rclone
    PATH=$PWD/bin:$PATH
    FROM="files = $AT/item_{date}.csv"
}

# aged [TIME]: dates the files that were just written, so that they do not look like uploads.
aged() {
    find store -type f -newermt '-1 minute' -exec touch -d "${1:--1 hour}" {} +
}

# assert_calls 'COMMAND...' ARGUMENT...: dvload succeeds with just these calls of rclone.
assert_calls() {
    : >calls
    ok "${@:2}"
    assert_eq "$(sed -E 's/^lsjson.* --stat .*/stat/; s/ .*//' calls | xargs)" "$1" "rclone's calls"
}

# failing TEXT: `run` fails and says so.
failing() {
    expect_exit 1 run
    assert_said "$1"
}

# assert_unseen SECRET: in no output, command line, table or file of the archive.
assert_unseen() {
    "$PG_BIN/pg_dump" "$DVLOAD_URL" >everything
    if grep -rlF -- "$1" out err calls everything archive 2>/dev/null; then fail "a secret shows"; fi
}

test_s3_downloads_only_what_is_new_or_changed() {
    serve s3
    day 2 1,B 2,A
    aged
    assert_calls 'lsjson cat stat' init "$AT/item_2026-03-02.csv"
    assert_contains dvload.ini "$FROM"
    vault full
    ok status
    assert_said item_2026-03-02.csv
    assert_calls 'lsjson cat stat' run
    assert_calls lsjson run

    # An object is whole at once. This one has the same size, and is then replaced within a second.
    day 2 1,C 2,A
    ok run
    day 2 1,D 2,A
    ok run
    assert_history 1 'B C D'

    local name='-é [a]*: b?.csv'
    lines id,v 1,E 2,A | deliver "$name"
    aged
    ok run item --file "$AT/$name" --date 2026-03-04
    assert_sql "SELECT name FROM dvload.files ORDER BY batch_id DESC LIMIT 1" "$name"
    day 3 1,late 2,A
    aged
    ok replay --from 2026-03-03
    assert_history 1 'B C D late E'

    day 5 1,F 2,A,A
    aged
    held 'has 3 fields'
    : >calls
    held 'has 3 fields'
    assert_lacks calls cat
    ok skip "$(batch_of 5)"

    day 6 1,G 2,A
    aged
    assert_calls lsjson erase item 2 --dry-run
    assert_said "$AT/item_2026-03-03.csv"
    assert_said 'may have a key: 1.'

    kill "$RELAY"
    dump >before
    RCLONE_LOW_LEVEL_RETRIES=1 ok replay --from start
    assert_said 'uses only the archive'
    assert_said 'could not connect to the server'
    assert_dump before
    RCLONE_LOW_LEVEL_RETRIES=1 ok erase item 2
    assert_said 'An inbox was not searched'
}

test_old_files_in_dated_folders_cost_no_calls() {
    serve s3
    FROM="files = $AT/{date:%Y/%m/%d}/item_{part}.csv" vault full 'done_marker = _SUCCESS' \
        'checksum_file = {file}.md5'
    local day part
    for day in 1 2; do
        for part in 1 2; do
            lines id,v "$part,$day" | deliver "2026/03/0$day/item_$part.csv"
            md5sum <"inbox/2026/03/0$day/item_$part.csv" >"inbox/2026/03/0$day/item_$part.csv.md5"
        done
    done
    touch inbox/2026/03/01/_SUCCESS
    aged
    ok run
    assert_said 'waits for done marker "_SUCCESS"'
    assert_loaded 1
    touch inbox/2026/03/02/_SUCCESS
    ok run
    assert_current '1=2 2=2'
    # A filter that is meant for other jobs must not hide the files.
    touch inbox/2026/03/02/stray
    RCLONE_INCLUDE=nothing assert_calls lsjson check
    assert_said "$AT/2026/03/02/stray"
    assert_calls lsjson run
}

test_an_upload_is_waited_for_whatever_the_servers_clock_says() {
    serve sftp
    vault full 'settle = 1h'
    day 1 1,A
    held 'to stay unchanged for 3600 s'

    # Its clock is behind, so the file looks old. It grows only when it is about to be read.
    vault full 'settle = 1s'
    aged
    cat >hook <<'END'
case "$*" in
*--recursive*) trap 'date +%s%3N >listed' EXIT ;;
cat*) date +%s%3N >fetched && echo 2,A >>inbox/item_2026-03-01.csv ;;
esac
END
    ok run
    assert_said 'still being written'
    assert_loaded ''
    (($(<fetched) - $(<listed) >= 1000)) || fail 'the file was not watched'

    rm hook
    touch -d '+1 hour' inbox/*
    ok run
    assert_current '1=A 2=A'
}

# A file is loaded whole or not at all, after a cut and after a change in mid-file.
survives_faults_in_mid_file() {
    serve "$1"
    vault full 'settle = 0'
    local pad
    pad=$(printf '%0500d' 0)
    { echo id,v && numbered 4000 "A$pad"; } | deliver item_2026-03-01.csv
    aged
    echo cut 600000 >relay.fault
    RCLONE_LOW_LEVEL_RETRIES=1 failing 'the connection was lost'
    assert_loaded ''

    echo stall 600000 >relay.fault
    start run
    until [[ -e relay.stalled ]]; do sleep 0.02; done
    { echo id,v && numbered 4000 "B$pad"; } >next
    mv next inbox/item_2026-03-01.csv
    aged '-30 minutes'
    rm relay.fault
    finish_with 0
    assert_said 'still being written'
    assert_loaded ''
    assert_eq "$(find archive -type f -name '*item*')" '' 'the archive has a part of the file'

    ok run
    assert_sql "SELECT left(v, 1), count(*) FROM vault.sat_item_current GROUP BY 1" 'B|4000'
    ok verify
}

test_s3_survives_faults_in_mid_file() {
    survives_faults_in_mid_file s3
}

test_sftp_survives_faults_in_mid_file() {
    survives_faults_in_mid_file sftp
}

test_a_failing_store_is_named_and_other_sources_go_on() {
    serve s3
    export RCLONE_LOW_LEVEL_RETRIES=1
    day 1 1,A
    note 1 1,x
    aged
    FROM='files = s3://bucket/inn/item_{date}.csv' HUB=$NOTE_KEY vault full "${NOTES[@]}"
    failing 'folder "s3://bucket/inn/" has no object'
    assert_loaded 1 note
    sed -i s,bucket/inn,buckett/in, dvload.ini
    failing 'could not list folder "s3://buckett/in/": it does not exist'

    sed -i s,buckett,bucket, dvload.ini
    AWS_SECRET_ACCESS_KEY=the-wrong-secret failing 'the server refused the credentials'
    assert_unseen the-wrong-secret
    AWS_SECRET_ACCESS_KEY=the-wrong-secret ok status
    assert_said 'the server refused the credentials'
    note 2 1,y
    AWS_SECRET_ACCESS_KEY=the-wrong-secret expect_exit 1 check
    assert_said 'note_2026-03-02.csv (note)'
    PATH=/nowhere "$DVLOAD" run 2>err >out || true
    assert_said 'the program rclone is not in PATH'
    assert_loaded '1 2' note

    # rclone quotes this URL in its error.
    echo cut 0 >relay.fault
    export RCLONE_CONFIG_WEB_TYPE=http RCLONE_CONFIG_WEB_URL="http://hunter2@127.0.0.1:$PORT/?sig=hunter2"
    expect_exit 1 run item --file rclone:web:x.csv
    assert_said "http://***@127.0.0.1:$PORT/?***"
    assert_unseen hunter2

    echo stall 0 >relay.fault
    HUB=$NOTE_KEY vault full 'timeout = 1s' "${NOTES[@]}"
    failing 'the server did not answer in time'
    rm relay.fault
    assert_loaded ''
    HUB=$NOTE_KEY vault full "${NOTES[@]}"
    ok run
    assert_loaded 1
    assert_unseen "$S3_SECRET"

    # A folder vanishes with its last object. Only the one that has been read counts as empty.
    rm -r store/bucket/in
    ok run item
    sed -i s,bucket/in,bucket/out, dvload.ini
    expect_exit 1 run item
    assert_said 'folder "s3://bucket/out/" has no object'
}

follow_shell_hint() {
    bash -c "$(tr -s '\n ' ' ' <err | grep -oP 'If they agree, run: \K.*known_hosts')" &>hint.log ||
        fail "the hint failed: $(<hint.log)"
}

test_sftp_checks_the_host_key() {
    serve sftp
    vault full 'settle = 0'
    rm "$HOME/.ssh/known_hosts"
    failing "the server's host key is unknown"
    follow_shell_hint
    ok run
    echo "[127.0.0.1]:$PORT $(<"$HOME/.ssh/id_ed25519.pub")" >"$HOME/.ssh/known_hosts"
    failing "the server's host key is not the known one"
    follow_shell_hint
    ok run
    # ssh notes only this type of key, and rclone prefers the other.
    remote_trust "$PORT" ed25519
    [[ -n ${CLIENT_RCLONE:-} ]] || ok run

    # A remote has no check of its own, and may be wrapped.
    export RCLONE_CONFIG=$PWD/rclone.conf
    lines '[in]' 'type = alias' 'remote = my-server:bucket/in' '[my-server]' 'type = sftp' \
        'host = 127.0.0.1' "port = $PORT" 'user = me' 'key_file = ~/.ssh/id_ed25519' >rclone.conf
    FROM='files = rclone:in:item_{date}.csv' vault full 'settle = 0' 'done_marker = {file}.ok'
    day 1 1,A
    touch inbox/item_2026-03-01.csv.ok
    aged
    remote_trust "$PORT"
    mv "$HOME/.ssh/known_hosts" own_hosts
    failing "the server's host key is unknown"
    assert_said "ssh-keyscan -p $PORT 127.0.0.1"
    echo "known_hosts_file = $PWD/own_hosts" >>rclone.conf
    ok run
    assert_loaded 1
}

test_sftp_logs_in_by_agent_or_password_and_shows_no_secret() {
    serve sftp
    FROM="files = sftp://me@127.0.0.1:$PORT/~/bucket/in/*.csv" vault delta 'settle = 0'
    mv "$HOME/.ssh/id_ed25519" key
    failing 'there are no usable credentials'
    ssh-agent -D -a agent.socket >/dev/null &
    until SSH_AUTH_SOCK=agent.socket ssh-add -q key 2>/dev/null; do sleep 0.02; done
    SSH_AUTH_SOCK=agent.socket ok run

    local obscured
    obscured=$(rclone obscure - <<<"$SFTP_PASSWORD")
    RCLONE_SFTP_PASS=$SFTP_PASSWORD failing 'rclone obscure -'
    assert_unseen "$SFTP_PASSWORD"
    RCLONE_SFTP_PASS=$(rclone obscure wrong) failing 'the server refused the credentials'
    lines id,v 1,A | deliver '-é [a]*: b?.csv'
    aged
    RCLONE_SFTP_PASS=$obscured RCLONE_VERBOSE=2 ok run
    assert_current 1=A
    assert_unseen "$obscured"

    # These are refused before any call, so the hook keeps rclone from starting.
    echo 'exit 1' >hook
    : >calls
    local address
    for address in sftp://me:hunter2@h/x.csv 'sftp://me:hunter2/{3@h/x.csv' sftp://me:12/hunter2@h/x.csv \
        s3://key:hunter2@b/x.csv rclone:r,pass=hunter2:x.csv rclone::sftp,pass=hunter2:x.csv \
        ftp://me:hunter2@h/x.csv; do
        vault delta
        expect_exit 2 run item --file "$address"
        assert_said address
        assert_lacks err hunter2
        FROM="files = $address" vault delta
        expect_exit 2 check
        assert_said address
        assert_lacks err hunter2
    done
    assert_eq "$(<calls)" '' "rclone's calls"
    assert_unseen hunter2
}
