# shellcheck shell=bash
# import: a history moved over from a twin that loaded its files, the guide's queries, and faults.

# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"
# shellcheck source=tests/e2e/support/consumer.sh
source "$ROOT/tests/e2e/support/consumer.sh"

# refused TEXT ARGUMENT...: dvload exits with 2 and says so.
refused() {
    expect_exit 2 "${@:2}"
    assert_said "$1"
}

every_kind() {
    config <<EOF
[source shop]
files = inbox/shop_{date}.csv
extract = full
select = $1
max_deleted = 100%
guards_off = deletes, cut_short
type.amount = decimal
type.no = integer
[source event]
files = inbox/event_{date}.csv
extract = delta
type.at = timestamp
order_by = at
delete_when = op = D
[source phone]
files = inbox/phone_{date}.csv
extract = full
guards_off = deletes, cut_short
[hub customer]
from.shop = id
from.event = id
from.phone = id
[hub store]
from.shop = store
[link home]
source = shop
hubs = customer, store
driving_key = customer
[link sale]
source = shop
hubs = customer, store
child = no
columns = id_text
[satellite customer]
source = shop
parent = customer
exclude = store, no, id_text
[satellite home]
parent = home
columns = none
[satellite mood]
source = event
parent = customer
columns = mood
[satellite phone]
source = phone
parent = customer
multi_active = yes
[dimension customer]
source = shop
key = id
type2 = city
type1 = name
[fact visit]
source = phone
key = id, number
lookup.customer = id
[pit customer]
parent = customer
satellites = customer, phone
[bridge homes]
path = store, home, customer
EOF
}

# random_day DAY: the three files of that day. The last day's events repeat an old one.
random_day() {
    local id shop=id,store,no,id_text,name,city,amount events=id,at,op,mood phones=id,number
    for id in c1 c2 c3 c4 c5 c6; do
        ((RANDOM % 5 == 0)) ||
            shop+=$'\n'"$id,S$((RANDOM % 2)),$((RANDOM % 2)),$id,\"N\\	$((RANDOM % 2))\",T$((RANDOM % 2)),$((RANDOM % 2)).50"
        ((RANDOM % 2 == 0)) ||
            events+=$'\n'"$id,2026-03-0$1 1$((RANDOM % 9)):00,$( ((RANDOM % 4)) && echo U || echo D),M$((RANDOM % 3))"
        ((RANDOM % 3 == 0)) || phones+=$'\n'"$id,1"
        ((RANDOM % 3 == 0)) || phones+=$'\n'"${id/6/7},2"
    done
    (($1 == 3)) || events+=$'\n'"c8,2026-03-0$(($1 == 2 ? 2 : 1)) 09:00,U,M$(($1 == 2))"
    deliver "shop_2026-03-0$1.csv" <<<"$shop"
    deliver "event_2026-03-0$1.csv" <<<"$events"
    deliver "phone_2026-03-0$1.csv" <<<"$phones"
}

# All that must be the same in both warehouses. Loads after this time have load_dts of their own.
history_until() {
    local stamp="CASE WHEN load_dts <= '$1' THEN load_dts END"
    q "SET citus.enable_repartition_joins = on;
       SELECT 'hub', id, hk_customer, $stamp, record_source FROM vault.hub_customer ORDER BY 2;
       SELECT 'sale', hk_sale, hk_store, no, id_text, $stamp FROM vault.link_sale ORDER BY 2;
       SELECT 'sat', id, $stamp, extract_dts, is_deleted, name, city, amount FROM vault.sat_customer_history ORDER BY id, load_dts;
       SELECT 'home', id, store, $stamp, extract_dts, is_deleted FROM vault.sat_home_history ORDER BY id, load_dts, store;
       SELECT 'mood', id, $stamp, at, mood, is_deleted FROM vault.sat_mood_history ORDER BY id, load_dts;
       SELECT 'phone', id, $stamp, number, is_deleted FROM vault.sat_phone_history ORDER BY id, load_dts, number;
       SELECT 'dim', id, name, city, valid_from, valid_to, is_inferred FROM mart.dim_customer ORDER BY id, valid_from;
       SELECT 'fact', f.id, number, extract_dts, d.id, d.valid_from FROM mart.fact_visit f JOIN mart.dim_customer d USING (customer_sk) ORDER BY 2, 3;
       SELECT 'pit', snapshot_dts, id, city FROM vault.pit_customer p JOIN vault.hub_customer USING (hk_customer)
         JOIN vault.sat_customer s ON (s.hk_customer, s.load_dts) = (sat_customer_hk, sat_customer_load_dts) WHERE s.batch_id > 0 ORDER BY 2, 3;
       SELECT 'bridge', snapshot_dts, hk_home FROM vault.bridge_homes WHERE hk_home IN (SELECT hk_home FROM vault.link_home WHERE batch_id > 0) ORDER BY 2, 3"
}

import_from_twin() {
    local stamps='load_dts, record_source, extract_dts' target
    local dated='JOIN (SELECT batch_id, extract_dts FROM dvload.batches) b USING (batch_id)'
    local keys='JOIN (SELECT hk_customer, id FROM vault.hub_customer) c USING (hk_customer)
                JOIN (SELECT hk_store, store FROM vault.hub_store) s USING (hk_store)'
    local -A queries=(
        [hub_customer]="id, $stamps FROM vault.hub_customer $dated"
        [hub_store]="store, $stamps FROM vault.hub_store $dated"
        [link_home]="id, store, $stamps FROM vault.link_home $dated $keys"
        [link_sale]="id, store, no, id_text, $stamps FROM vault.link_sale $dated $keys"
        [sat_customer]="id, amount, city, name, is_deleted, $stamps FROM vault.sat_customer_history"
        [sat_home]="id, store, is_deleted, $stamps FROM vault.sat_home_history"
        [sat_mood]="id, at, mood, is_deleted, $stamps FROM vault.sat_mood_history"
        [sat_phone]="id, number, is_deleted, $stamps FROM vault.sat_phone_history"
        [dim_customer]='customer_sk * 10 AS customer_sk, id, name, city, valid_from, valid_to FROM mart.dim_customer WHERE NOT is_inferred'
        [fact_visit]='id, number, extract_dts FROM mart.fact_visit')
    for target in $(printf '%s\n' "${!queries[@]}" | sort | grep -v '^fact' | shuf --random-source=<(yes "$RANDOM")) fact_visit; do
        ok import "$target" --connect "$1" --query "SELECT ${queries[$target]}"
    done
}

# IMPORT_SEEDS='1 2 3' tries more histories.
test_an_imported_history_goes_on_as_if_it_had_been_loaded() {
    local seed day twin moved cut selects=(all changed)
    if on_citus; then skip "needs two databases"; fi
    for seed in ${IMPORT_SEEDS:-1}; do
        RANDOM=$seed
        twin=$(new_database) moved=$(new_database)
        mkdir "twin$seed" "moved$seed"
        cd "twin$seed" || exit
        every_kind "${selects[seed % 2]}"
        for day in 1 2 3; do random_day "$day"; done
        ok run --url "$twin"
        cut=$(q 'SELECT now()')
        cp dvload.ini "../moved$seed"
        (cd "../moved$seed" && DVLOAD_URL=$moved import_from_twin "$twin")
        local given='SELECT string_agg(customer_sk * FACTOR || id, $$ $$ ORDER BY customer_sk) FROM mart.dim_customer WHERE NOT is_inferred'
        assert_eq "$(DVLOAD_URL=$moved q "${given/FACTOR/1}")" "$(DVLOAD_URL=$twin q "${given/FACTOR/10}")" 'the surrogate keys'
        rm inbox/*
        for day in 4 5; do random_day "$day"; done
        cp -r inbox "../moved$seed"
        ok run --url "$twin"
        DVLOAD_URL=$twin history_until "$cut" >"../moved$seed/expected"

        cd "../moved$seed" || exit
        DVLOAD_URL=$moved
        ok run
        assert_eq "$(history_until "$cut")" "$(<expected)" "seed $seed"
        ok verify --deep
        ok prune --before 2026-03-05
        DVLOAD_URL=$(new_database)
        ok replay --from start
        assert_eq "$(history_until "$cut")" "$(<expected)" "seed $seed, rebuilt"
        cd ..
    done
}

# guide HEADING: runs the commands of that section of the guide, under its config.
# shellcheck disable=SC2016
guide() {
    local page=$ROOT/docs/guide/import.md
    sed -n '/^```ini/,/^```$/{/^```/!p}' "$page" | config
    sed -n "/^## $1/,/^## /p" "$page" | sed -n '/^```sh/,/^```$/{/^```/!p}' >commands
    bash -e commands >out 2>err || fail "the guide's commands failed: $(<err)"
}

VERSIONS="SELECT customer_id, to_char(load_dts, 'DD HH24'), city, is_deleted FROM vault.sat_customer_history ORDER BY 1, load_dts"
HOMES="SELECT customer_id, store_code, to_char(load_dts, 'DD'), is_deleted FROM vault.sat_home_store_history ORDER BY 1, 3, 2"

test_the_guide_moves_in_from_automatedv_and_datavault4dbt() {
    q "DROP SCHEMA IF EXISTS adv, dv4 CASCADE; CREATE SCHEMA adv; CREATE SCHEMA dv4; SET search_path = adv;
       CREATE TEMP TABLE r AS SELECT *, md5(customer_id)::bytea AS customer_hk, md5(store_code)::bytea AS store_hk,
              ('2026-03-0' || day || ' 02:00')::timestamp AS load_datetime, 'CRM' AS record_source, 'N' AS name
         FROM (VALUES ('C1', 'S1', 'Leeds', 1), ('C2', 'S1', 'Oslo', 1), ('C2', 'S2', 'Graz', 2)) v(customer_id, store_code, city, day);
       CREATE TABLE hub_customer AS SELECT customer_hk, customer_id, load_datetime, record_source FROM r WHERE day = 1;
       CREATE TABLE hub_store AS SELECT store_hk, store_code, load_datetime, record_source FROM r WHERE customer_id = 'C2';
       CREATE TABLE link_home_store AS SELECT customer_hk, store_hk, load_datetime, record_source FROM r;
       CREATE TABLE sat_customer AS SELECT customer_hk, name, city, load_datetime, record_source FROM r
              UNION ALL SELECT repeat('0', 32)::bytea, NULL, NULL, '1900-01-01', 'AUTOMATE_DV_SYSTEM';
       CREATE TABLE sat_phone AS SELECT customer_hk, number, 'home' AS kind, load_datetime, record_source FROM r, generate_series(1, day) number;
       CREATE TABLE eff_sat_home_store AS SELECT *, timestamp '9999-12-31 23:59:59' AS end_date FROM link_home_store
              UNION ALL SELECT customer_hk, store_hk, '2026-03-02 02:00', 'CRM', '2026-03-02 02:00' FROM r WHERE city = 'Oslo';
       SET search_path = dv4;
       CREATE TEMP TABLE g AS SELECT md5(customer_id) AS hk_customer_h, md5(store_code) AS hk_store_h, md5(city) AS hk_home_store_l, *
         FROM (SELECT customer_id, store_code, name, city, load_datetime::timestamptz AS ldts, record_source AS rsrc FROM r
               UNION ALL SELECT k, k, k, k, t::timestamptz, s
                 FROM (VALUES ('(unknown)', '0001-01-01 00:00:01', 'SYSTEM'), ('(error)', '8888-12-31 23:59:59', 'ERROR')) v(k, t, s)) r;
       CREATE TABLE customer_h AS SELECT hk_customer_h, customer_id, ldts, rsrc FROM g WHERE city <> 'Graz';
       CREATE TABLE store_h AS SELECT hk_store_h, store_code, ldts, rsrc FROM g WHERE city <> 'Oslo';
       CREATE TABLE home_store_l AS SELECT hk_home_store_l, hk_customer_h, hk_store_h, ldts, rsrc FROM g;
       CREATE TABLE customer_s AS SELECT hk_customer_h, name, city, ldts, rsrc FROM g;
       CREATE TABLE home_store_es AS SELECT hk_home_store_l, ldts, rsrc, true AS is_active FROM g
              UNION ALL SELECT md5('Oslo'), '2026-03-02 02:00', 'CRM', false"
    local tool
    for tool in AutomateDV datavault4dbt; do
        guide "From $tool"
        assert_said 'ghost record'
        assert_sql "$VERSIONS" $'C1|01 02|Leeds|f\nC2|01 02|Oslo|f\nC2|02 02|Graz|f'
        assert_sql "$HOMES" $'C1|S1|01|f\nC2|S1|01|f\nC2|S1|02|t\nC2|S2|02|f'
        [[ $tool == AutomateDV ]] || break
        refused 'dvload import --undo hub_store link_home_store sat_home_store"' import --undo hub_store
        ok import --undo hub_customer hub_store link_home_store sat_customer sat_phone sat_home_store
        assert_sql 'SELECT count(*) FROM vault.hub_customer' 1
    done

    deliver customer_2026-03-02.csv <<<$'customer_id,name,city,store_code\nC2,N,Oslo,S2'
    deliver customer_2026-03-03.csv <<<$'customer_id,name,city,store_code\nC2,N,Graz,S2'
    expect_exit 3 run
    assert_said 'goes up to 2026-03-02T02:00:00'
    assert_sql "SELECT customer_id, is_deleted FROM vault.sat_customer_history WHERE extract_dts = '2026-03-03'" 'C1|t'
    refused 'which is imported history' rollback --from 2026-03-01
    refused 'was loaded on top of it' import --undo sat_customer
    local again
    again=$(grep -o 'rollback --from [^"]*' err)
    # shellcheck disable=SC2086
    ok $again
    ok import --undo sat_customer
    ok import sat_customer --query "SELECT 'C2' AS customer_id, 'N' AS name, 'Rome' AS city, date '2026-03-01' AS load_dts"
    # shellcheck disable=SC2086
    ok ${again/rollback/replay}
    assert_sql 'SELECT customer_id, city FROM vault.sat_customer_history ORDER BY load_dts' $'C2|Rome\nC2|Graz'
    ok verify --deep
    if on_citus; then q 'DROP SCHEMA adv, dv4 CASCADE'; fi
}

test_a_snapshot_survives_erasure_renaming_and_another_hash() {
    q "DROP SCHEMA IF EXISTS snapshots CASCADE; CREATE SCHEMA snapshots; CREATE TABLE snapshots.customer AS
       SELECT customer_id, 'N' AS name, city, timestamp '2026-03-01' + f * interval '1 day' AS dbt_valid_from,
              timestamp '2026-03-01' + t * interval '1 day' AS dbt_valid_to
         FROM (VALUES ('C1', 'Leeds', 0, 1), ('C1', 'Leeds', 1, 2), ('C1', 'Graz', 3, NULL), ('C2', 'Secretville', 0, 1)) v(customer_id, city, f, t)"
    guide 'From a dbt snapshot'
    local versions="SELECT city, valid_from::date, valid_to::date FROM mart.dim_customer WHERE customer_id = 'C1' ORDER BY 2"
    local expected=$'Leeds|2026-03-01|2026-03-03\nGraz|2026-03-04|9999-12-31'
    assert_sql "$versions" "$expected"
    assert_sql "$VERSIONS" $'C1|01 00|Leeds|f\nC1|03 00||t\nC1|04 00|Graz|f\nC2|01 00|Secretville|f\nC2|02 00||t'
    ok changes --target sat_customer
    assert_said '"Graz"'

    ok erase hub_customer C2
    assert_sql "SELECT count(*) FROM vault.sat_customer WHERE city = 'Secretville'" 0
    refused 'has been erased' import sat_phone --query "SELECT 'c2' AS customer_id, 1 AS number, date '2026-03-01' AS load_dts"
    sed -i 's/^\[satellite customer\]/[satellite client]\nrenamed_from = customer/' dvload.ini
    refused 'imported already' import sat_client --query 'SELECT 1'
    warehouse_setting 'hash = md5'
    ok replay --from start
    assert_sql "$versions" "$expected"
    assert_sql 'SELECT customer_id, city FROM vault.sat_client_current' 'C1|Graz'
    ok verify --deep
    if on_citus; then q 'DROP SCHEMA snapshots CASCADE'; fi
}

test_a_new_target_is_imported_beside_loaded_batches_of_its_source() {
    printf '%s\n' '[source item]' 'files = inbox/item_{date}.csv' 'extract = full' 'select = changed' \
        '[hub item]' 'from.item = id' '[satellite a]' 'source = item' 'parent = item' 'columns = a' | config
    deliver item_2026-03-01.csv <<<$'id,a,b\n1,A,old\n2,A,old'
    deliver item_2026-03-02.csv <<<$'id,a,b\n1,A,file\n2,A,file'
    ok run
    printf '%s\n' '[satellite b]' 'source = item' 'parent = item' 'columns = b' >>dvload.ini
    refused 'it has history already' import sat_a --query 'SELECT 1'
    ok import sat_b --query "SELECT id, CASE id WHEN 1 THEN 'file' ELSE 'tool' END AS b, date '2026-03-03' AS load_dts FROM generate_series(1, 3) id"
    deliver item_2026-03-04.csv <<<$'id,a,b\n1,A,file\n2,A,file'
    local rows='SELECT id, b FROM vault.sat_b_history ORDER BY id, load_dts' expected=$'1|file\n2|tool\n2|file\n3|tool\n3|'
    ok run
    assert_lacks err 'lacks'
    assert_sql "$rows" "$expected"
    ok replay --from start
    assert_sql "$rows" "$expected"
    ok prune --before 2026-03-03
    ok verify --deep
}

test_readers_go_on_during_an_import_and_consumers_follow_it() {
    if on_citus; then skip "blocks a table"; fi
    local DVLOAD=$DVLOAD_PLAIN mode
    local columns="SELECT count(*) FROM pg_attribute WHERE attrelid = 'vault.sat_item'::regclass AND attname = 'v'"
    local rows="SELECT 'ab' AS id, 'x' AS v, date '2026-03-01' AS load_dts"
    HUB='key_case = fold' vault full '[fact item]' 'source = item' 'key = id' 'lookup.item = id' "${DIMENSION[@]}"
    ok run
    assert_copies {sat,dim,fact}_item
    refused 'at one load_dts' import sat_item --query "$rows UNION ALL $rows"
    assert_sql "$columns" 0
    for mode in --dry-run --json; do
        block vault.hub_item
        start_blocked import sat_item "$mode" --query "$rows"
        assert_sql "SET statement_timeout = '2s'; SELECT count(*) FROM vault.sat_item_current" 0
        unblock
        finish_with 0
    done
    assert_copies sat_item
    assert_contains out '"key":{"id":"ab"}'
    ok import hub_item --query "SELECT 'AB' AS id, date '2026-02-01' AS load_dts"
    ok import fact_item --query "SELECT 'ab' AS id, 'x' AS v, date '2026-03-01' AS extract_dts"
    assert_copies {dim,fact,sat}_item
    assert_contains out '{"op":"delete","key":{"id":"ab"}'

    # A rebuild finds the import under the new names.
    sed -i -e 's/^\[source item\]/[source thing]\nrenamed_from = item/; s/\(source = \|from\.\)item/\1thing/' \
        -e 's/^\[fact item\]/[fact sale]\nrenamed_from = item/' dvload.ini
    ok run
    dump >before
    local first=$DVLOAD_URL
    cp -a archive archive.first
    switch_warehouse
    ok replay --from start
    assert_dump before
    rm -r archive
    mv archive.first archive
    DVLOAD_URL=$first
    ok import --undo hub_item sat_item fact_sale
    assert_copies {sat,dim}_item
}

test_faults_are_named_and_change_nothing() {
    every_kind all
    local rows="SELECT id, 'N' AS name, 'T' AS city, amount, at::timestamptz AS load_dts FROM"
    ok import sat_customer --dry-run --query "$rows (VALUES ('a', '1', '2026-03-01')) v(id, amount, at)"
    assert_sql "SELECT count(*) FROM pg_namespace WHERE nspname IN ('dvload', 'vault')" 0
    refused 'lacks "load_dts", "city", "name" and has "hashdiff"' import sat_customer --query "SELECT 1 AS id, 1 AS amount, 2 AS hashdiff"
    refused 'row 1: id = NULL' import sat_customer --query "$rows (VALUES (NULL, '1', '2026-03-01'), ('a', '1', NULL),
        ('b', 'x', '2026-03-01'), ('c', '1', '2222-01-01'), ('d', '1', '2026-03-01'), ('D', '1', '2026-03-02'),
        ('e', '1', '2026-03-01'), ('e ', '1', '2026-03-02'), ('f', '1', '2026-03-01'), ('f', '2', '2026-03-01')) v(id, amount, at)"
    local text
    for text in 'without a date (1)' '"x" of column "amount"' 'in the future (1)' '"D" and "d"' 'case or blanks (2)' 'at one load_dts (1)'; do
        assert_said "$text"
    done
    refused 'id = f, load_dts = 2026-03-02' import sat_customer --query "$rows
        (VALUES ('f', '1', '2026-03-01'), ('f', '1', '2026-03-02'), ('f', '1', '2026-03-02')) v(id, amount, at)"
    refused 'overlap the next one (1)' import dim_customer --query "SELECT sk AS customer_sk, id, 1 AS name, 1 AS city, f::timestamp AS valid_from, t::timestamp AS valid_to
        FROM (VALUES (1, 'a', '2026-03-01', 'infinity'), (1, 'a', '2026-03-02', NULL), (2, 'b', '2026-03-01', '2026-03-01'),
                     (3, 'c', '2026-03-01', '2026-03-01 23:59:59'), (4, 'c', '2026-03-02', NULL), (0, 'd', '2026-03-01', NULL)) v(sk, id, f, t)"
    for text in 'several versions have (1)' 'not after their valid_from (1)' 'a tick before' 'above 0 (1)'; do
        assert_said "$text"
    done
    refused 'driving key has another' import sat_home --query "SELECT 'a' AS id, n AS store, date '2026-03-01' + n AS load_dts FROM generate_series(1, 2) n"
    refused 'older by order_by' import sat_mood --query "SELECT 'a' AS id, n AS mood, date '2026-03-09' - n AS at, date '2026-03-01' + n AS load_dts FROM generate_series(1, 2) n"
    refused 'more than one row' import hub_store --query "SELECT 's' AS store, date '2026-03-01' + n AS load_dts FROM generate_series(1, 2) n"
    expect_exit 1 import hub_store --connect "postgresql://u:hunter2@${PWD//\//%2F}/none" --query 'SELECT 1'
    assert_lacks err hunter2
    q 'CREATE SEQUENCE public.s'
    expect_exit 1 import hub_store --query "SELECT nextval('s') AS store, date '2026-03-01' AS load_dts"
    assert_said 'read-only'
    assert_sql "SELECT (SELECT count(*) FROM dvload.batches), (SELECT count(*) FROM vault.hub_customer),
                       (SELECT count(*) FROM dvload.runs WHERE error ~ 'hunter2')" '0|1|0'

    # Killed when all but the commit is done.
    q "CREATE FUNCTION public.stall() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(30); RETURN NULL; END';
       CREATE TRIGGER stall AFTER UPDATE OF baseline ON dvload.warehouse EXECUTE FUNCTION public.stall()"
    local store="SELECT 's' AS store, date '2026-03-01' AS load_dts"
    dvload import hub_store --query "$store" &
    until [[ $(q "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()") == 1 ]]; do sleep 0.05; done
    kill -9 $!
    q "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database(); DROP TRIGGER stall ON dvload.warehouse" >/dev/null
    assert_sql 'SELECT count(*) FROM vault.hub_store' 1
    ok import hub_store --query "$store"
    ok verify --deep
}
