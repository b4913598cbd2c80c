# shellcheck shell=bash
# Importing five versions of each key of the reference workload, beside its first load.

# The old tool's table is made from what that load has stored.
load_and_import() {
    local columns='first_name, last_name, email, phone, street, postcode, segment, credit_limit, notes'
    fresh
    model
    extract "$ROWS" 1
    timed import.load dvload run
    sql -c "CREATE TABLE public.history AS
            SELECT customer_id, $columns, concat(city, n) AS city,
                   timestamptz '2020-01-01' + n * interval '100 days' + abs(hashtext(customer_id) % 100) * interval '1 day' AS load_dts
              FROM generate_series(1, 5) n, vault.sat_customer_current" \
        -c "SET client_min_messages = warning; DROP SCHEMA vault, stage, dvload CASCADE"
    rm -rf archive inbox/*
    # shellcheck disable=SC2034
    FILE_ROWS=$((5 * KEYS))
    timed import dvload import sat_customer --query "TABLE public.history"
    expect_rows vault.hub_customer "$KEYS"
    expect_rows vault.sat_customer $((5 * KEYS))
}

shape_import() {
    thrice load_and_import import.load import
    within "import, five versions a key" import "five first loads" "$(calculate "5 * $(seconds import.load)")" 2
    little_memory import import
}
