# shellcheck shell=bash
# For the tests that damage a warehouse and ask verify about it.

# finds FINDING...: each is the start of a "check subject: problem".
finds() {
    local finding
    expect_exit 1 --json verify
    jq -r '.findings[] | "\(.check) \(.subject): \(.problem)"' out >findings
    for finding; do assert_contains findings "$finding"; done
}

# damage TABLE SQL FINDING...: runs the SQL, with @ for the table, and then restores the table.
damage() {
    q "CREATE TABLE dvload.saved AS TABLE $1; ${2//@/$1}"
    finds "${@:3}"
    q "DELETE FROM $1; INSERT INTO $1 TABLE dvload.saved; DROP TABLE dvload.saved"
}
