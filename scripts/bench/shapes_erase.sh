# shellcheck shell=bash
# Erasing keys from the reference workload, and what that adds to each later day.

erase_and_load() {
    local day
    fresh
    model
    source_keys "select = $SELECT"
    for day in 1 2 3 4 5 6; do
        extract "$ROWS" $day
        timed "unerased.$day" dvload run
    done
    sql -c "SELECT customer_id FROM vault.hub_customer WHERE batch_id = 1
             ORDER BY hk_customer LIMIT 1001" >keys
    timed erase.replay dvload replay --from start
    timed erase.1 dvload erase customer "$(head -n 1 keys)"
    sed -i 1d keys
    timed erase.1000 dvload erase customer --keys keys
    extract "$ROWS" 7
    timed erased.7 dvload run
    expect "SELECT count(*) FROM vault.hub_customer WHERE customer_id = ANY ('{$(paste -sd , keys)}')" 0
    expect "SELECT sum(keys) FROM dvload.erasures" 1001
}

erase_with_select() {
    local SELECT=$1
    thrice erase_and_load unerased.6 erase.{replay,1,1000} erased.7
    within "erase 1,000 keys, select = $1" erase.1000 "one key" "$(seconds erase.1)" 1.25
    within "erase 1,000 keys, select = $1" erase.1000 "a replay" "$(seconds erase.replay)" 2
    within "a day after an erasure, select = $1" erased.7 "a day before it" "$(seconds unerased.6)"
    little_memory "erase, select = $1" erase.1000 erased.7
}

shape_erase() {
    erase_with_select all
}

shape_erase_changed() {
    erase_with_select changed
}
