# shellcheck shell=bash
# How often a run waits for the server, which is what a distant one costs.
# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"
# shellcheck source=scripts/remote_servers.sh
source "$ROOT/scripts/remote_servers.sh"

HEADER=customer_id,store_code,first_name,last_name,email,phone,street,city,postcode,segment,credit_limit,notes

# customers DAY: each day has a new customer in a new store, a changed one, and lacks an old one.
# They are so few that the sanitised builds take the paths of a small batch too.
customers() {
    {
        lines "$HEADER"
        seq -f '%.0f,S0,a,b,c,d,e,f,g,h,1,i' "$1" 9
        lines "$((50 + $1)),S$1,a,b,c,d,e,f,g,h,1,i" "99,S0,a,b,c,d,e,f,g,h,$1,i"
    } | deliver "customer_$(date_of "$1").csv"
}

# Runs through the relay, and prints the round trips of the main connection.
trips_of_run() {
    local first
    : >relay.trips
    ok --url "postgresql://$PG_ROLE@127.0.0.1:$PORT/${DVLOAD_URL##*/}?sslmode=disable&gssencmode=disable" run
    read -r first <relay.trips
    grep -cx "$first" relay.trips
}

test_a_daily_batch_needs_few_round_trips() {
    local single backlog further day
    if on_citus; then skip "each statement travels alone"; fi
    config <"$ROOT/scripts/bench/models/dvload.ini"
    lines '[warehouse]' 'keep_batches = 1' 'jobs = 2' >>dvload.ini
    "$TOOLS/relay" "$TEST_SERVER/.s.PGSQL.5432" >relay.log &
    PORT=$(remote_port relay.log)
    customers 1
    ok run
    customers 2
    single=$(trips_of_run)
    for day in 3 4 5 6; do customers $day; done
    backlog=$(trips_of_run)
    further=$(((backlog - single + 2) / 3))
    assert_sql "SELECT count(*) FROM dvload.changes WHERE batch_id > 1 AND inserted = 1" 20
    # Each of the four targets is at least compared and written, so fewer would be a miscount.
    ((single >= 8 && single <= 51)) || fail "a run of one batch took $single round trips"
    ((further >= 8 && further <= 25)) || fail "each further batch took $further round trips"
}
