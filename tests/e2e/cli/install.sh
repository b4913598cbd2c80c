# shellcheck shell=bash
# The installed program, away from the checkout and with no privileges.

# shellcheck source=tests/e2e/support/links.sh
source "$ROOT/tests/e2e/support/links.sh"

# These tests use the plain build, DVLOAD_PLAIN, which is what gets installed.
project_make() {
    if on_citus; then skip "uses the private server"; fi
    make -s -C "$ROOT" -o "${DVLOAD_PLAIN#"$ROOT/"}" "$@"
}

unprivileged() {
    local become=()
    if ((EUID == 0)); then become=(setpriv --reuid 65534 --regid 65534 --clear-groups); fi
    "${become[@]}" env -i PATH=/usr/bin:/bin PG_BINDIR="${PG_BINDIR:-}" "$@"
}

# first_load PROGRAM: what a new user does.
first_load() {
    mkdir home
    cd home || exit
    printf 'id,name\n1,Ada\n2,Bo\n' | deliver people_2026-01-01.csv
    printf 'id,name\n1,Ada\n2,Bob\n3,Cy\n' | deliver people_2026-01-02.csv
    if ((EUID == 0)); then chown -R 65534:65534 .; fi
    unprivileged "$1" init inbox/*.csv
    unprivileged "$1" run
    unprivileged "$1" sql "SELECT string_agg(name, '+' ORDER BY name) FROM vault.sat_people_current" >out
    assert_contains out "Ada+Bob+Cy"
    unprivileged "$1" server stop
    cd ..
}

test_make_install_and_uninstall() {
    local where=(DESTDIR="$PWD/a root" PREFIX=/opt/dv)
    project_make install "${where[@]}"
    first_load "$PWD/a root/opt/dv/bin/dvload"
    assert_lacks "a root/opt/dv/share/man/man1/dvload.1" @VERSION@
    assert_eq "$(broken_links "a root/opt/dv/share/doc/dvload")" "" "broken links in the installed manual"
    project_make uninstall "${where[@]}"
    assert_eq "$(find "a root" -type f)" "" "files left by uninstall"
}

test_debian_package() {
    command -v dpkg-shlibdeps >/dev/null || skip "needs dpkg-dev"
    project_make deb DEB_FOLDER="$PWD"
    assert_eq "dvload $(dpkg-deb -f dvload_*.deb Version)" "$(dvload --version)"
    dpkg-deb -f dvload_*.deb Depends Recommends >fields
    assert_contains fields libpq5
    assert_contains fields libcsv3
    assert_contains fields "Recommends: postgresql"
    dpkg-deb -x dvload_*.deb root
    first_load "$PWD/root/usr/bin/dvload"
}

# completions WORD...: what Tab offers for the last word.
completions() {
    COMP_WORDS=(dvload "$@") COMP_CWORD=$#
    _dvload dvload "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
    echo "${COMPREPLY[*]}"
}

test_bash_completion() {
    # shellcheck source=packaging/dvload.bash
    source "$ROOT/packaging/dvload.bash"
    cp "$ROOT/conf/demo/dvload.ini" other.ini
    assert_eq "$(completions rol)" rollback
    assert_eq "$(completions help rol)" rollback
    assert_eq "$(completions replay --d)" --dry-run
    assert_eq "$(completions --json server sta)" "start status"
    assert_eq "$(completions -c other.ini run "")" customer
    assert_eq "$(completions diff -c other.ini --target s)" sat_customer
    assert_eq "$(completions diff --format = r)" raw-csv
}

test_the_man_page_has_every_command_and_option() {
    local command option
    # shellcheck source=packaging/dvload.bash
    source "$ROOT/packaging/dvload.bash"
    sed -n '/^\.TP/{n;s/\\-/-/g;p}' "$ROOT/docs/reference/dvload.1" >entries
    [[ $(completions "") == *run*server* ]] || fail "no commands in the help"
    for command in $(completions ""); do
        grep -qE "^\.B[IR]? $command( |\$)" entries || fail "the man page lacks $command"
        for option in $(completions "$command" --); do assert_contains entries "$option"; done
    done
}

test_the_manuals_systemd_units_are_valid() {
    command -v systemd-analyze >/dev/null || skip "needs systemd-analyze"
    awk -v program="$DVLOAD_PLAIN" '
        /^# \/etc\/systemd\/system\// { unit = $2; sub(/.*\//, "", unit) }
        /^```/ { unit = "" }
        unit { sub(/\/usr\/bin\/dvload/, program); print >unit }' "$ROOT/docs/guide/install.md"
    systemd-analyze verify ./dvload.service ./dvload.timer ./dvload-server.service &>said || fail "$(<said)"
    assert_lacks said dvload
}

# cron gives a command /bin/sh, hardly any environment and no terminal, and mails its output.
as_cron() {
    local line
    line=$(sed -n 's/^\*\/15 \* \* \* \* //p' "$ROOT/docs/guide/install.md")
    line=${line//\/usr\/bin\/dvload/$DVLOAD_PLAIN}
    env -i -C / HOME=/ LOGNAME=etl PATH=/usr/bin:/bin /bin/sh -c "${line//\/srv\/warehouse/$PWD}" </dev/null &>mail
}

test_the_manuals_cron_line_mails_only_what_needs_attention() {
    printf '%s\n' '[warehouse]' "url = $DVLOAD_URL" '[source people]' 'files = inbox/people_{date}.csv' \
        'extract = full' '[hub people]' 'from.people = id' | config
    printf 'id\n1\n' | deliver people_2026-01-01.csv
    as_cron
    assert_eq "$(<mail)" '' "mail after a good run"
    assert_sql 'SELECT id FROM vault.hub_people WHERE batch_id > 0' 1
    printf 'other\n1\n' | deliver people_2026-01-02.csv
    as_cron
    assert_contains mail held
}
