# shellcheck shell=bash
# Who may read the archive.
# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"

# Leaves every kind of file in the archive: copies, fingerprints, the journal and surrogate keys.
fill_archive() {
    vault full 'select = changed' '[dimension item]' 'source = item' 'key = id'
    load 1 1,A
    load 2 1,B
    ok replay --from 2026-03-02
    compgen -G '*/cache/item/*' && compgen -G '*/keys/*.tsv'
}

# assert_modes MODES: of the archive's folders and files, each once.
assert_modes() {
    assert_eq "$(find archive -printf '%y%m\n' | sort -u | xargs)" "$1"
}

test_the_archive_is_private_whatever_the_umask() {
    umask 0
    fill_archive
    assert_modes 'd700 f600'
}

test_a_new_archive_is_private_in_a_shared_folder() {
    chmod 2770 .
    fill_archive
    assert_modes 'd2700 f600'
}

test_an_archive_that_was_left_open_gets_private_files() {
    mkdir -m 2775 archive
    fill_archive
    assert_eq "$(find archive -mindepth 1 -perm /077)" '' "open files"
}

test_a_group_that_may_write_gets_that_right_on_new_files() {
    mkdir -m 2770 archive
    fill_archive
    assert_modes 'd2770 f660'
}

# as_reader GROUP ARGUMENT...
as_reader() {
    setpriv --reuid 65534 --regid "$1" --clear-groups ./reader "${@:2}" >out 2>err
}

test_the_manuals_commands_share_the_archive_with_a_group() {
    ((EUID == 0)) || skip "needs a second user"
    if on_citus; then skip "needs the tests' own server"; fi
    own_server
    chmod a+x "$TEST_STATE" "$TEST_SERVER" .
    install -m 755 "$DVLOAD_PLAIN" reader
    vault full
    load 1 1,A
    as_reader 54321 verify && fail "a private archive was read"
    assert_said 'share the archive'

    sed -n '/^chgrp/,/^find/{s/analysts/54321/;p}' "$ROOT/docs/reference/archive.md" | sh -e
    FROM='command = printf "id,v\n1,B\n"' vault full '[dimension item]' 'source = item' 'key = id'
    (umask 077 && ok run && ok replay --from start)
    assert_modes 'd2750 f640'
    as_reader 54321 verify || fail "$(cat out err)"
    as_reader 54322 verify && fail "another group read the archive"
    assert_said 'Permission denied'
}
