# shellcheck shell=bash
# The command erase, case by case. random_histories.sh has whole histories.
# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"
# shellcheck source=tests/e2e/support/erased.sh
source "$ROOT/tests/e2e/support/erased.sh"

token() {
    q "SELECT matching #>> '{keys,0,token,${1:-0}}' FROM dvload.erasures ORDER BY erasure_id LIMIT 1"
}

# build: also tsan
test_only_the_keys_records_change_and_later_deliveries_follow() {
    vault full 'type.id = integer' 'encoding = windows-1252' 'max_deleted = 100%' "${DIMENSION[@]}"
    raw_day 1 'Title\r\n\r\nid;v\r\n007654321;"Ann\xe9"\r\n8; "B\xe9n" \r\n'
    raw_day 2 'id;v\r\n8;Ben\r\n7654321;Anna\r\n'
    ok run
    dump >before
    find archive -type f -not -path '*/cache/*' -exec sha256sum {} + >files
    ok erase item 07654321 --dry-run
    assert_said 'Would erase 1 key of hub_item and dim_item'
    assert_dump before
    sha256sum --quiet -c files

    ok erase item 07654321 --json
    assert_contains out 'inbox/item_2026-03-02.csv'
    assert_lacks out 7654321
    archived 1 >text
    printf 'Title\r\n\r\nid;v\r\n%s;\r\n8; "B\xe9n" \r\n' "$(token)" >expected
    assert_same text expected
    assert_sql "SELECT item_sk, v FROM mart.dim_item WHERE id = $(token)" '1|'
    assert_sql "SELECT keys, files, records, finished FROM dvload.erasures" '1|2|2|t'
    assert_sql "SELECT sha256 FROM dvload.files WHERE batch_id = 1" \
        "$(sha256sum <inbox/item_2026-03-01.csv | cut -c 1-64)"

    # An unknown key is reported, and kept out all the same.
    printf '\xef\xbb\xbfId\r\n7654321\r\n\r\n"8765432"\r\n' >keys
    ok erase dim_item --keys keys
    assert_said 'Erased before: 1 key'
    assert_said 'Nothing has the key of line 4.'
    touch inbox/*
    raw_day 3 'id;v\n8;Ben\n7654321;Annie\n8765432;Zedekiah\n'
    ok diff
    assert_said 'v empty'
    assert_lacks out Zedekiah
    ok run
    printf 'id;v\n7654321;Annie\n' | ok run item --file - --date 2026-03-04
    raw_day 2 'id;v\n7654321;Annette\n'
    held 'replay'
    assert_statuses 'loaded loaded loaded loaded held'
    assert_history "$(token)" '~'
    assert_gone '\b0*7654321\b|\b8765432\b|\bAnn|Zedekiah' "$(hash_of 7654321)"

    mv archive/keys/erasure.secret secret
    raw_day 5 'id;v\n7654321;Annie\n'
    expect_exit 1 run
    assert_said 'erasure.secret" is missing'
    assert_gone Annie
    q 'DELETE FROM dvload.erasures'
    ok erase item 7654321
    ok replay --from 2026-03-02
    held 'would delete 1 of the 1 keys'
    assert_eq "$(grep -c secret_digest archive/journal.jsonl)" 1
    assert_gone '\b0*7654321\b|\bAnn'
}

test_longer_derived_and_fixed_width_keys_stay_joined() {
    config <<'INI'
[source crm]
files = inbox/crm_{date}.txt
extract = full
header = no
columns = tenant, no, name
widths = 3, 5, 8

[source bank]
files = inbox/bank_{date}.csv
extract = full
type.balance = integer
derive.holder = substr(code, 3)
derive.reference = holder || '/' || account

[hub tenant]
from.crm = tenant

[hub person]
key = system, tenant, no
from.crm = 'CRM', tenant, no
from.bank = 'CRM', tenant, holder

[hub reference]
from.bank = reference

[satellite person]
source = crm
parent = person

[dimension account]
source = bank
key = 'CRM', tenant, holder, account
type2 = balance
INI
    lines 'EU 70707Ann     ' 'US 70707Bob     ' | deliver crm_2026-03-01.txt
    lines tenant,code,account,balance,remark EU,x-70707,1,50,70707 US,x-80808,1,7, | deliver bank_2026-03-01.csv
    ok run
    expect_exit 2 erase person 70707
    assert_said 'has 3 parts, and not 1'
    ok erase person crm EU 70707
    assert_said 'Column "remark" of source "bank" has a key'
    assert_sql "SELECT tenant, no, name FROM vault.sat_person_current ORDER BY 1" \
        "EU|$(token 2)|"$'\nUS|70707|Bob'
    assert_sql "SELECT account_sk, holder, balance FROM mart.dim_account WHERE tenant = 'EU'" \
        "1|$(token 2)|50"
    assert_sql "SELECT count(*) FROM vault.hub_reference WHERE reference = '$(token 2)/1'" 1
    assert_count vault.hub_tenant 2
    assert_gone 'Ann\b|x-70707|70707/1'
    ok verify --deep
}

test_packed_and_unreadable_files_keep_no_key() {
    config <<'INI'
[source item]
files = inbox/day_{date}.tar
member = item.json
extract = full

[source other]
files = inbox/day_{date}.tar
member = other.csv
extract = full

[source note]
files = inbox/note_{date}.csv
extract = delta
max_rejects = 100%

[hub item]
from.item = id
from.note = id

[hub other]
from.other = code

[satellite item]
source = item
parent = item
INI
    mkdir inbox
    printf '[\n {\n  "id": "ann@example.org",\n  "at": {"city": "Oslo"}\n },\n {"id": "bob"}\n]\n' >item.json
    lines code X >other.csv
    tar -cf inbox/day_2026-03-01.tar item.json other.csv
    note 1 'bob,hi' '"ann@example.org"x,Oslo' 'cy,"open' 'ann@example.org,Oslo' 'dan,stays'
    ok run
    printf 'who,text\nann@example.org,Oslo\n' | iconv -t utf-16 | deliver note_2026-03-02.csv
    held UTF-16
    ok erase item ann@example.org
    assert_eq "$(archived "$(batch_of 2 note)" | iconv -f utf-16)" $'who,text\nxxx@xxxxxxx.xxx,xxxx'
    assert_sql "SELECT count(*), count(*) FILTER (WHERE raw = 'dan,stays') FROM dvload.rejects" '4|1'

    tar -cf inbox/day_2026-03-02.tar item.json other.csv
    lines id,text ann@example.org,Oslo | gzip | head -c -4 | deliver note_2026-03-02.csv
    held note_2026-03-02
    assert_loaded '1 2' other
    assert_gone 'ann@|Oslo'
    assert_rebuilds
}

test_it_refuses_what_would_change_others_or_leave_the_key() {
    HEADER=id,v,w
    vault full 'personal.item = vv' "${DIMENSION[@]}"
    load 1 ann,A,x bob,B,y
    expect_exit 2 erase ann
    assert_said 'Choose from: item.'
    assert_lacks err ann
    expect_exit 2 erase item ann
    assert_said 'Did you mean "v"?'

    vault full
    expect_exit 2 erase item ann
    assert_said 'no longer in the config'
    q "$(grep -oP 'DROP TABLE [^"]*' err)"
    SATELLITE='exclude = w' vault full
    expect_exit 2 erase item ann
    assert_said 'other rows in sat_item'
    assert_history ann A
    ok replay --from start
    ok erase item ann
    assert_gone '\bann\b' "$(hash_of ann)"
}

test_a_backup_catches_up_and_a_run_finishes_what_is_left() {
    if on_citus; then skip "the stage is a view, whose readers the erasure waits for"; fi
    vault full "${DIMENSION[@]}"
    load 1 ann,Oslo bob,B
    load 2 ann,Bergen bob,B
    ok replay --from start
    day 3 ann,Oslo ann,Bergen bob,B
    held '"ann"'
    q ANALYZE 2>/dev/null
    gather
    assert_kept '\bann\b' dump statistics archive 2 3
    assert_kept Bergen dump statistics archive 2 3
    assert_kept "$(hash_of ann)" dump statistics archive archive.hex
    cp kept/dump backup
    open_reader
    ask 'BEGIN; SELECT count(*) FROM stage.item'
    expect_exit 1 erase item ann
    assert_said 'copies remain'
    ok status
    assert_said 'An erasure is not finished'
    ask 'COMMIT; SELECT 1'
    ok run
    assert_said 'is now finished'
    assert_gone '\bann\b|Oslo|Bergen' "$(hash_of ann)"
    dump >erased

    switch_warehouse
    restore_dump backup
    ok replay
    assert_dump erased
    assert_gone '\bann\b|Oslo|Bergen' "$(hash_of ann)"
}

test_no_later_config_brings_the_key_back() {
    vault delta '[source note]' 'files = inbox/note_{date}.csv' 'extract = delta' \
        '[hub text]' 'from.note = text'
    day 1 007,Ann 8,Bob
    note 1 007,hi
    ok run
    ok erase item 007
    assert_said 'Column "id" of source "note" has a key'

    HUB=$NOTE_KEY vault delta 'type.id = integer' "${NOTES[@]:0:3}" 'type.id = integer' \
        '[hub text]' 'from.note = text'
    ok replay --from start --dry-run
    assert_eq "$(find archive/note -type f | wc -l)" 1
    ok replay --from start
    load 2 007,Anna
    assert_sql "SELECT string_agg(id, ' ' ORDER BY id) FROM vault.hub_item" "8 $(token)"
    assert_gone '\b007,|\bAnn'
    assert_rebuilds
}

test_the_key_is_followed_through_a_join_and_into_the_baseline() {
    config <<'INI'
[source people]
files = inbox/people_{date}_{part}.csv
checksum_file = inbox/{file}.sha256
extract = full
escape = \
delimiter = ||

[source sales]
files = inbox/sales_{date}.csv
extract = delta

[source report]
after = sales, latest people
query = SELECT s.id AS sale, p.id AS person, p.name, s.note, s.amount::numeric * 2 AS doubled FROM stage.sales AS s JOIN people p ON p.id = s.who
extract = delta
type.doubled = decimal
personal.person = note

[hub person]
from.report = person

[hub sale]
from.report = sale

[link sold]
source = report
hubs = sale, person

[satellite person]
source = report
parent = person
columns = name

[satellite sale]
source = report
parent = sale
columns = note, doubled
INI
    local ann=6f1c2b3a-0000-4000-8000-00000000a0a0 n
    for n in 1 2; do
        lines 'id||name||born' "$ann||Ann\\" 'Lee||1970' | deliver "people_$(date_of $n)_1.csv"
        lines 'id||name||born' 'b||Bob||1980' | deliver "people_$(date_of $n)_2.csv"
        lines id,who,note,amount "${n}1,$ann,Oslo,5" "${n}2,b,Graz,7" | deliver "sales_$(date_of $n).csv"
        (cd inbox && for file in people*.csv; do sha256sum "$file" >"$file.sha256"; done)
        ok run
        if ((n == 1)); then
            ok prune --before 2026-04-01
            ok erase person "${ann^^}"
            assert_said 'also in the baseline'
        fi
    done
    assert_sql "SELECT sale, note, doubled FROM vault.sat_sale_current ORDER BY 1" \
        $'11||10\n12|Graz|14\n21||10\n22|Graz|14'
    assert_sql "SELECT count(*), count(name) FROM vault.sat_person_history WHERE person::text <> 'b'" '1|0'
    assert_sql "SELECT '$(token)'::uuid IS NOT NULL" t
    assert_gone '0000a0a0|\bAnn|\bLee\b|Oslo|\|1970'
    ok verify --deep
}

# Nothing is loaded, so the stage is left without a table, and the rejects without a row.
test_emptied_tables_keep_no_statistics() {
    vault full
    day 1 ann,Oslo ann,Oslo ann,Oslo,x ann,Oslo,x
    held rejected
    q ANALYZE 2>/dev/null
    ok erase item ann
    assert_gone '\bann\b|Oslo'
    held '2 of 4 rows are rejected'
}

test_a_key_is_kept_out_of_a_new_warehouse_and_of_deliveries_that_are_never_staged() {
    FROM=$PARTS vault full 'parts = a, b' 'checksum_file = inbox/{file}.md5' \
        '[source fed]' 'command = cat fed.csv' 'extract = delta' '[hub fed]' 'from.fed = v' \
        '[link pair]' 'source = fed' 'hubs = item, fed' '[warehouse]' 'hash_rules = datavault4dbt'
    sed -i '/^from.item/a from.fed = id' dvload.ini
    lines '"Ørsted, Ann"' | ok erase item --keys -
    assert_said 'Nothing has the key of line 1.'
    lines id,v '"øRSTED, ann",kept' >fed.csv
    part 1 a '"Ørsted, Ann",Oslo'
    part 2 a '"Ørsted, Ann",Oslo'
    part 2 b bob,B
    (cd inbox && for file in *.csv; do md5sum "$file" >"$file.md5"; done)
    held 'part'
    ok skip "$(batch_of 1)"
    md5sum <fed.csv >inbox/item_2026-03-02_a.csv.md5
    held 'does not match its checksum'
    assert_gone 'rsted|Oslo'
    md5sum <inbox/item_2026-03-02_a.csv >inbox/item_2026-03-02_a.csv.md5
    ok run
    assert_current "$(token)=~ bob=B"
    assert_sql "SELECT v FROM vault.hub_fed WHERE batch_id > 0" kept
    assert_count vault.hub_item 2
    assert_gone 'rsted|Oslo'
}

test_what_convert_leaves_out_is_not_kept_and_other_files_stay_encrypted() {
    local cipher='openssl enc -aes-128-cbc -pbkdf2 -iter 1 -k test'
    vault delta 'convert = sed /^about/d' '[source note]' 'files = inbox/note_{date}.csv.enc' \
        "convert = $cipher -d" 'extract = delta'
    sed -i '/^from.item/a from.note = id' dvload.ini
    day 1 'about ann of Oslo' bob,B
    lines id,text ann,Oslo | $cipher | deliver note_2026-03-01.csv.enc
    lines id,text bob,hi | $cipher | deliver note_2026-03-02.csv.enc
    ok run
    ok erase item ann
    assert_said inbox/note_2026-03-01.csv.enc
    assert_lacks out note_2026-03-02
    load 2 'about ann of Oslo' bob,C
    assert_eq "$(archived "$(batch_of 1 note)")" "id,text"$'\n'"$(token),"
    archived "$(batch_of 2 note)" | cmp - inbox/note_2026-03-02.csv.enc
    assert_gone '\bann\b|Oslo'
    assert_history bob 'B C'
    assert_rebuilds
}

test_a_total_changes_only_if_the_config_says_so() {
    local fact=('[fact sale]' 'source = item' 'key = id')
    vault delta 'type.v = integer' "${fact[@]}"
    load 1 ann,5 bob,7
    expect_exit 2 erase item ann
    assert_said 'the totals of fact_sale'
    assert_sql 'SELECT (SELECT sum(v) FROM mart.fact_sale), (SELECT count(*) FROM dvload.erasures)' '12|0'
    vault delta 'type.v = integer' "$(grep -oP '"\Kpersonal[^"]*' err)" "${fact[@]}"
    ok erase item ann
    assert_sql 'SELECT sum(v) FROM mart.fact_sale' 7
}

# No target has the filtered record, but the fingerprints of the pruned batch know it.
test_a_pruned_batch_leaves_no_stage_or_fingerprint() {
    vault full 'select = changed' "where = length(v) = 1" '[source note]' \
        'files = inbox/note_{date}.csv' 'extract = delta' '[source copy]' 'after = note' \
        "query = SELECT id FROM note WHERE text = 'hi'" 'extract = delta'
    sed -i '/^from.item/a from.copy = id' dvload.ini
    note 1 ann,Oslo bob,hi
    load 1 ann,Oslo bob,B
    ok prune --before 2026-04-01
    ok erase item ann
    load 2 ann,Oslo bob,B
    load 3 ann,Oslo bob,B cy,C
    assert_gone '\bann\b|Oslo'
    # Yesterday's records are not searched again, so this must start from clean ones too.
    ok erase item bob
    load 4 ann,Oslo bob,B cy,C
    assert_gone '\bann\b|Oslo|\bbob\b'
}

test_imported_history_is_erased_through_its_links_and_cannot_bring_the_key_back() {
    config <<'INI'
[source sales]
files = inbox/sales_{date}.csv
extract = delta
derive.label = 'for ' || who
personal.person = gift

[hub person]
from.sales = who

[hub sale]
from.sales = sale

[hub parcel]
from.sales = parcel

[link sold]
source = sales
hubs = sale, person, agent
role.agent = person: agent

[satellite person]
source = sales
parent = person
columns = name

[satellite sale]
source = sales
parent = sale
columns = name, label, tip

[satellite parcel]
source = sales
parent = parcel
columns = gift

[dimension account]
source = sales
key = who, sale
type1 = tip
INI
    local target rows="SELECT *, date '2026-03-01' AS load_dts FROM (VALUES
        (1, 'ann', 'Lee', 'for ann', 'x', 7, 'g', 'cy'), (2, 'cy', 'Roe', 'for cy', 'dee', 8, 'g', 'ann'))
        v(sale, who, name, label, tip, parcel, gift, agent_who)"
    for target in link_sold:sale,who,agent_who sat_person:who,name sat_sale:sale,name,label,tip sat_parcel:parcel,gift; do
        ok import "${target%:*}" --query "SELECT ${target#*:}, load_dts FROM ($rows) r"
    done
    lines ann dee | ok erase person --keys -
    assert_said 'Column "tip" of sat_sale has a key'
    assert_said 'Column "gift" of sat_parcel stays'
    assert_sql 'SELECT sale, name, label, tip FROM vault.sat_sale_current ORDER BY 1' $'1|||x\n2|Roe|for cy|dee'
    expect_exit 2 import dim_account --query \
        "SELECT who, sale, tip, load_dts AS valid_from, NULL::date AS valid_to FROM ($rows) r"
    assert_said 'has been erased'
    assert_gone '\bann\b|\bLee\b' "$(hash_of ann)"
    assert_rebuilds
}
