# shellcheck shell=bash
# For the tests of the command line.
# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"

# json STATUS ARGUMENT...: with --json, standard output is one object that knows the exit status.
json() {
    expect_exit "$1" --json "${@:2}"
    assert_eq "$(jq -cs 'map(.exit_code)' out)" "[$1]" "the objects of: ${*:2}"
}

# assert_json FILTER EXPECTED: of ./out.
assert_json() {
    assert_eq "$(jq -c "$1" out)" "$2" "$1"
}

# on_terminal COMMAND: runs a shell command on a terminal, with what it shows in ./screen.
on_terminal() {
    TERM=xterm SHELL=/bin/bash script -qec "$1" /dev/null </dev/null >screen ||
        fail "$1 failed"$'\n'"$(<screen)"
}
