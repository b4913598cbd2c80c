# shellcheck shell=bash
# What goes wrong around an erasure: key files from spreadsheets, renamed columns and old backups.
# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"
# shellcheck source=tests/e2e/support/erased.sh
source "$ROOT/tests/e2e/support/erased.sh"

test_a_slip_in_the_command_or_the_key_file_is_not_taken_for_a_key() {
    vault full
    load 1 ann,A '"Lee, Bo",B' cy,C
    printf 'sep=;\r\nId;;\r\nann;;\r\n;;\r\n""\r\nLee, Bo;;\r\n"Lee, Bo",,\r\n"Lee, Bo"\r\ncy\t\r\n\x1a' >keys
    ok erase item --keys keys --dry-run
    assert_said 'Would erase 3 keys'
    assert_lacks out 'Nothing has'

    expect_exit 2 erase item keys
    assert_said 'put "--keys" before it'
    lines cy ann,Oslo >keys
    expect_exit 2 erase item --keys keys
    assert_said 'line 2 of "keys" is not a key'
    expect_exit 2 prune --before "$(date -ud '1 year' +%F)"
    assert_said 'is in the future'
    assert_sql 'SELECT count(*) FROM dvload.erasures' 0
    assert_sql 'SELECT pruned FROM dvload.batches' f
}

# Nothing stores the phone number, so no batch is held for its new name.
test_a_personal_column_is_cleared_under_a_new_name() {
    local settings=('personal.who = ship, phone' '[hub who]' 'from.item = who')
    vault delta "${settings[@]}"
    sed -i 's/^parent = item$/&\nexclude = phone, mobile, who/' dvload.ini
    HEADER=id,who,amount,ship,phone,mobile load 1 1,ann,5,Oslo,Beep,
    ok erase who ann
    HEADER=id,who,amount,ship,mobile load 2 2,ann,6,Oslo,Beep 3,bob,7,Graz,Call
    HEADER=id,who,amount,town day 3 4,ann,8,Oslo 5,bob,9,Graz
    held 'alias.ship'
    assert_gone '\bann\b|Oslo|Beep'
    sed -i 's/^personal.*/&\nalias.ship = town/' dvload.ini
    ok run
    assert_sql "SELECT string_agg(concat(amount, ship), ' ' ORDER BY id) FROM vault.sat_item_current" \
        '5 6 7Graz 8 9Graz'
    assert_gone '\bann\b|Oslo|Beep'
    assert_contains kept/2/* Call
}

test_prune_keeps_the_files_that_alone_say_whose_a_value_is() {
    HEADER=id,who,ship
    SATELLITE='columns = ship' vault delta 'personal.who = ship' '[hub who]' 'from.item = who'
    load 1 1,ann,Oslo 2,bob,Graz
    expect_exit 2 prune --before 2026-03-02
    assert_said 'only the files say whose "ship" is in sat_item'
    lines '[link placed]' 'source = item' 'hubs = item, who' >>dvload.ini
    ok replay --from start
    ok prune --before 2026-03-02
    ok erase who ann
    assert_sql 'SELECT id, ship FROM vault.sat_item_current ORDER BY 1' $'1|\n2|Graz'
    assert_gone '\bann\b|Oslo'
}

test_old_backups_do_not_keep_the_key() {
    FROM='files = inbox/item_{date}.json' vault full
    lines '[{"id": "ann", "v": "Oslo"}, {"id": "bob", "v": "B"}]' | deliver item_2026-03-01.json
    ok run
    "$PG_BIN/pg_dump" "$DVLOAD_URL" >backup
    cp -a archive old_archive
    ok erase item ann
    ok archive get 1 -o got
    assert_contains got/item_2026-03-01.json bob

    cp -a old_archive/item archive
    mv archive/keys/erasure.secret secret
    expect_exit 1 verify
    assert_said 'erasure.secret" is missing'
    assert_said 'a file from before an erasure is still there'
    mv secret archive/keys/erasure.secret
    ok erase item ann
    ok verify
    assert_gone '\bann\b|Oslo'

    switch_warehouse
    ok replay
    switch_warehouse
    restore_dump backup
    expect_exit 1 verify
    assert_said 'Keys have been erased since'
    assert_lacks out 'away'
    assert_lacks out 'Restore it'
    ok replay --take-over
    assert_gone '\bann\b|Oslo'
}

test_a_prune_that_meets_a_damaged_base_names_the_remedy() {
    local base
    vault full
    load 1 "$(numbered 2000)"
    load 2 "$(numbered 2001)"
    base=$(echo archive/item/*.zst)
    truncate -s -20 "$base"
    expect_exit 1 prune --before 2026-03-02
    assert_said 'backup of the archive. Then "dvload prune" does the rest.'
    cp inbox/item_2026-03-01.csv "${base%.zst}"
    ok prune --before 2026-03-02
    assert_eq "$(archived 2)" "$(cat inbox/item_2026-03-02.csv)"
}

# A UNION names its columns by its first branch, and a CTE may name them again.
test_the_key_and_its_values_are_followed_by_position_in_a_query() {
    local both='SELECT id::text, city FROM crm UNION ALL (SELECT buyer::character varying, ship FROM shop)'
    local query="WITH every (person, town) AS (SELECT CAST(id AS text), city FROM ($both) b)"
    config <<INI
[source crm]
files = inbox/crm_{date}.csv
extract = delta
[source shop]
files = inbox/shop_{date}.csv
extract = delta
[source homes]
after = crm, shop
query = $query SELECT DISTINCT person, town FROM every
extract = delta
[hub sale]
from.shop = sale
[hub person]
from.homes = person
[satellite home]
source = homes
parent = person
INI
    lines id,city ann,Oslo bob,Graz | deliver "crm_$(date_of 1).csv"
    lines sale,buyer,ship,size 1,ann,Oslo,XL 2,bob,Graz,S | deliver "shop_$(date_of 1).csv"
    ok run
    ok erase person ann
    assert_gone '\bann\b|Oslo'
    assert_eq "$(archived "$(batch_of 1 shop)" | cut -d , -f 1,3,4)" $'sale,ship,size\n1,,XL\n2,Graz,S'

    lines id,city bob,Graz | deliver "crm_$(date_of 2).csv"
    lines sale,buyer,ship_to 3,ann,Oslo 4,bob,Graz | deliver "shop_$(date_of 2).csv"
    held ship
    assert_gone '\bann\b|Oslo'
}

# people_by QUERY [SETTING]: a hub and satellite that a query on crm feeds.
people_by() {
    config <<INI
[source crm]
files = inbox/crm_{date}.csv
extract = delta
${2:-}
[source homes]
after = crm
query = $1
extract = delta
[hub person]
from.homes = id
[satellite home]
source = homes
parent = person
INI
}

test_a_query_that_hides_its_columns_is_refused_until_it_names_them() {
    local named="SELECT id, jsonb_build_object('id', 0, 'city', c.city)::text AS data FROM crm c"
    local whole='SELECT id, to_jsonb(c)::text AS data FROM crm c'
    people_by "$whole"
    lines id,city ann,Oslo bob,Graz | deliver "crm_$(date_of 1).csv"
    ok run
    expect_exit 2 erase person ann
    assert_said 'cannot follow the query of source "homes"'
    assert_said '"c" may stand for a whole row'
    assert_said 'replay --from start --reread'
    people_by "$named"
    ok replay --from start --reread
    ok erase person ann
    assert_gone '\bann\b|Oslo'

    people_by "$whole"
    lines id,city ann,Bern bob,Linz | deliver "crm_$(date_of 2).csv"
    expect_exit 2 run
    assert_said 'cannot follow the query of source "homes"'
    assert_gone '\bann\b|Bern'
    people_by "$named"
    ok run
    assert_gone '\bann\b|Bern'
    assert_kept Linz dump archive
}

test_a_key_that_a_query_computes_is_refused_until_its_input_derives_it() {
    local phones='FROM crm, LATERAL (VALUES (home), (work)) v (phone) GROUP BY 1'
    people_by "SELECT substr(ref, 3) AS id, max(phone) AS phone $phones"
    lines ref,home,work C-ann,tel1,tel2 C-bob,tel3,tel4 | deliver "crm_$(date_of 1).csv"
    ok run
    expect_exit 2 erase person ann
    assert_said 'It computes the key "id"'
    assert_said '"derive.id"'
    people_by "SELECT id, max(phone) AS phone $phones" 'derive.id = substr(ref, 3)'
    ok replay --from start --reread
    ok erase person ann
    assert_gone '\bann\b|tel[12]'
    assert_kept tel4 dump archive
}

# joined_by_row_id ADDRESS_SETTING LAND_SETTING [LINE...]
joined_by_row_id() {
    config <<INI
[source crm]
files = inbox/crm_{date}.csv
extract = delta
[source address]
files = inbox/address_{date}.csv
extract = delta
$1
[source land]
files = inbox/land_{date}.csv
extract = delta
$2
[source homes]
after = crm, address, land
query = SELECT c.id, a.street, l.label FROM crm c JOIN address a ON a.owner = c.rid LEFT JOIN land l ON l.code = a.code
extract = delta
[hub person]
from.homes = id
[satellite home]
source = homes
parent = person
$(lines "${@:3}")
INI
}

test_an_input_without_the_key_is_refused_until_the_config_says_whose_it_is() {
    local rows=('[hub row]' 'from.crm = rid' 'from.address = owner')
    joined_by_row_id '' ''
    lines rid,id r1,ann r2,bob | deliver "crm_$(date_of 1).csv"
    lines owner,street,code r1,Storgata,NO r2,Ringweg,NO | deliver "address_$(date_of 1).csv"
    lines code,label NO,Norway | deliver "land_$(date_of 1).csv"
    ok run
    expect_exit 2 erase person ann
    assert_said 'which records of source "address"'
    assert_said '"personal.<that hub> = street"'
    joined_by_row_id 'personal.row = street' '' "${rows[@]}"
    ok replay --from start
    expect_exit 2 erase person ann
    assert_said '"personal.person = none" into [source land]'
    joined_by_row_id 'personal.row = street' 'personal.person = none' "${rows[@]}"
    ok erase person ann
    ok erase row r1
    assert_gone '\bann\b|Storgata'
    assert_sql "SELECT street || label FROM vault.sat_home WHERE street IS NOT NULL" RingwegNorway
}
