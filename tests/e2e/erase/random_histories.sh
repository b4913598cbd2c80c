# shellcheck shell=bash
# Erases random keys from random histories, and compares with a twin in which nothing is erased.
#
# Customer 17 has the key K17Z, and each of its personal values has v17q in it.
# shellcheck source=tests/e2e/support/workload.sh
source "$ROOT/tests/e2e/support/workload.sh"
# shellcheck source=tests/e2e/support/erased.sh
source "$ROOT/tests/e2e/support/erased.sh"
# shellcheck source=tests/e2e/support/faults.sh
source "$ROOT/tests/e2e/support/faults.sh"
# shellcheck source=tests/e2e/support/consumer.sh
source "$ROOT/tests/e2e/support/consumer.sh"

ROUNDS=${ROUNDS:-4}
KEYS=12

write_config() {
    config <<INI
[source customer]
files = inbox/customer_{date}.csv
extract = full
select = $1
comment = #
trailer = rows {count}
max_rejects = 100%
max_deleted = 100%
guards_off = cut_short, delayed_deletes
type.score = integer
derive.shout = upper(name)
where = name NOT LIKE 'test%'
check.email = email LIKE '%@%'

[source orders]
files = inbox/orders_{date}.csv
extract = delta
max_rejects = 100%
guards_off = nothing_usable
type.amount = integer
type.fee = integer
derive.fee = length(ship_name)
check.ship_name = ship_name IS NOT NULL
personal.customer = ship_name

[source phone]
files = inbox/phone_{date}.jsonl
extract = delta
order_by = seq
delete_when = op = D
type.seq = integer

[source ticket]
files = inbox/ticket_{date}.csv
extract = delta

[source nick]
after = ticket
query = SELECT t.who AS customer_id, max(t.nick) AS nickname FROM ticket t GROUP BY 1
extract = delta

[hub customer]
key_case = fold
from.customer = id
from.orders = buyer
from.phone = owner_id
from.nick = customer_id

[hub order]
from.orders = order_id

[hub ticket]
from.ticket = id

[link purchase]
source = orders
hubs = order, customer

[satellite customer]
source = customer
parent = customer

[satellite phone]
source = phone
parent = customer

[satellite nick]
source = nick
parent = customer

[satellite order]
source = orders
parent = order
columns = ship_name, amount

[dimension customer]
source = customer
key = id
key_case = fold
type1 = email
type2 = city

[fact orders]
source = orders
key = order_id
lookup.customer = buyer

[pit customer]
parent = customer
satellites = customer, phone
INI
}

customer_row() {
    local k=$1 key=K$1Z name=v$1q-name$((RANDOM % 2)) email=v$1q$((RANDOM % 2))@x score=$1
    if chance 10; then key=" k${k}z"; fi
    case $((RANDOM % 16)) in
    0) name=test-v${k}q ;;
    1) email=v${k}q ;;
    2) score=v${k}q ;;
    3) score=1,v${k}q ;;
    4) name=$'"v'$k$'q, of\nv'$k'q"' ;;
    esac
    echo "$key,$name,$email,v${k}q-city$((RANDOM % 3)),$score"
}

send_day() {
    local k n rows=0 date
    date=$(date_of "$1")
    {
        echo "# checked by K$((RANDOM % KEYS + 10))Z"
        echo id,name,email,city,score
        for ((k = 10; k < 10 + KEYS; k++)); do
            if chance 90; then customer_row $k && rows=$((rows + 1)); fi
        done
        echo "rows $rows"
    } >"inbox/customer_$date.csv"
    echo order_id,buyer,ship_name,amount >"inbox/orders_$date.csv"
    echo id,who,nick >"inbox/ticket_$date.csv"
    for ((n = 0; n < 8; n++)); do
        k=$((RANDOM % KEYS + 10))
        pick "v${k}q-ship" "v${k}q-shipped" "v${k}q" ''
        printf 'O%s-%s,K%sZ,%s,%s\r\n' "$1" $n $k "$PICKED" $((RANDOM % 100)) >>"inbox/orders_$date.csv"
        echo "T$1-$n,K${k}Z,v${k}q-nick$((RANDOM % 3))" >>"inbox/ticket_$date.csv"
        k=$((RANDOM % KEYS + 10))
        pick U U U D
        printf '{"owner": {"id": "K%sZ"}, "numbers": ["v%sq", %s], "seq": %s, "op": "%s"}\n' \
            $k $k $((RANDOM % 2)) $(($1 * 10 + n)) "$PICKED" >>"inbox/phone_$date.jsonl"
    done
}

# An earlier file of that day is held, with a message that quotes a key and one of its rows.
send_bad_file() {
    local k=$((RANDOM % 2 ? FIRST : SECOND))
    case $((RANDOM % 3)) in
    0) lines id,name,email,city,score "K${k}Z,v${k}q1,v${k}q@,c,1" "K${k}Z,v${k}q2,v${k}q@,c,1" K9Z,{a,b},@,c,1 'rows 4' ;;
    1) lines id,name,email,city,score "K${k}Z,v${k}q1,v${k}q@,c,1" ;;
    2) lines 'who;what' "K${k}Z;v${k}q" ;;
    esac >"inbox/customer_$(date_of "$1").csv"
    expect_exit 3 run
}

# others [COLUMN...]: the rows that have nothing to do with the two keys or with a token.
others() {
    local theirs
    theirs=$(q "SELECT encode(hk_customer, 'hex') FROM vault.hub_customer
                 WHERE id ~* '^ ?(K(${FIRST}|$SECOND)Z|ERASED)'
                UNION SELECT encode(hk_order, 'hex') FROM vault.link_purchase JOIN $(whole vault.hub_customer) h
                 USING (hk_customer) WHERE id ~* '^ ?(K(${FIRST}|$SECOND)Z|ERASED)'")
    dump "$@" | grep -vF "${theirs:-nothing}"
}

totals() {
    q "SELECT count(*), sum(amount), sum(fee) FROM mart.fact_orders;
       SELECT count(*) FROM vault.link_purchase;
       SELECT source, sum(rows_read), sum(rows_filtered), sum(rows_rejected) FROM dvload.batches
        WHERE status = 'loaded' GROUP BY 1 ORDER BY 1"
}

assert_keys_gone() {
    local k patterns=()
    for k; do patterns+=("K${k}Z|v${k}q|$(hash_of "K${k}Z")"); done
    assert_gone "${patterns[@]}"
}

# Consumers of `dvload changes` follow the history in which keys are erased.
FOLLOWED=(sat_customer dim_customer fact_orders)

assert_followed() {
    if [[ -d copies ]]; then DVLOAD=$DVLOAD_PLAIN assert_copies "${FOLLOWED[@]}"; fi
}

erase_now() {
    local target
    { others && totals; } >before
    q ANALYZE 2>/dev/null
    lines "${@/#/k}" | sed 's/$/z/' >keys
    ok erase customer --keys keys
    { others && totals; } >after
    assert_same after before "the erasure changed other keys or the totals"
    assert_keys_gone "$@"
    for target in "${FOLLOWED[@]}"; do DVLOAD=$DVLOAD_PLAIN start_again "$target" 'a key was erased'; done
    assert_followed
}

# history SEED ERASE-FUNCTION: one key goes half way, while a batch is held, and one at the end.
history() {
    local n
    start_over
    mkdir inbox
    RANDOM=$1
    FIRST=$((RANDOM % 6 + 10)) SECOND=$((RANDOM % 6 + 16))
    pick all changed
    write_config "$PICKED"
    for ((n = 1; n <= ROUNDS; n++)); do
        trace "day $n"
        if ((n == ROUNDS / 2 + 1)) || chance 30; then send_bad_file $n; fi
        if ((n == ROUNDS / 2 + 1)); then
            if chance 50; then ok prune --before "$(date_of $((n - 1)))"; fi
            "$2" $FIRST
        fi
        send_day $n
        ok run
        assert_followed
    done
    if [[ -d copies ]]; then
        ok rollback --from "$(date_of "$ROUNDS")" orders
        assert_followed
        ok replay --from "$(date_of "$ROUNDS")" orders
    fi
    "$2" $SECOND $FIRST
}

erase_from_history() {
    local ids=(load_dts customer_sk sat_customer_load_dts sat_phone_load_dts)
    rm -rf copies
    DVLOAD=$DVLOAD_PLAIN history "$1" true
    { others "${ids[@]}" && totals; } >twin
    mkdir copies
    history "$1" erase_now
    { others "${ids[@]}" && totals; } >erased
    assert_same erased twin "the history differs from one without erasures"
    ok verify --deep
    assert_rebuilds
}

test_erased_keys_are_nowhere_and_nothing_else_changes() {
    each_seed 1 erase_from_history
}

# Each blow falls on a new erasure, so that most have work to do.
erase_under_faults() {
    local k n span kills=0
    start_over
    mkdir inbox
    RANDOM=$1 FIRST='[0-9]+' SECOND=0
    write_config changed
    for n in 1 2; do send_day $n; done
    ok run
    totals >before
    span=$(milliseconds_of ok erase customer K10Z)
    for k in 11 12 13; do
        trace "key $k"
        if ((k == 11)); then
            with_little_room $((RANDOM % 8)) "$DVLOAD" erase customer K${k}Z >/dev/null 2>&1 &&
                fail "it erased on a full disk"
        else
            kill_within "$span" erase customer K${k}Z
        fi
        totals >after
        assert_same after before
        ok erase customer K${k}Z
    done
    ok verify
    assert_gone "K1[0-3]Z|v1[0-3]q"
    assert_sql "SELECT sum(keys), bool_and(finished) FROM dvload.erasures" '4|t'
    assert_rebuilds
}

test_a_kill_or_a_full_disk_loses_nothing_and_the_same_command_finishes() {
    each_seed 1 erase_under_faults
}
