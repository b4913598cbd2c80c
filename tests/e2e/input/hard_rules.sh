# shellcheck shell=bash
# Constants in keys, derive, where and check.
# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"

# assert_rejects 'LINE REASON'...
assert_rejects() {
    assert_sql "SELECT line_number || ' ' || reason FROM dvload.rejects ORDER BY batch_id, line_number" \
        "$(lines "$@")"
}

# assert_refused RULE TEXT: `check` and `run` both name the rule's line.
assert_refused() {
    local command
    vault full 'type.n = integer' "$1"
    for command in check run; do
        expect_exit 2 $command
        assert_said "dvload.ini:$(grep -nF -e "$1" dvload.ini | cut -d: -f1): "
        assert_said "$2"
    done
}

two_systems() {
    config <<END
[warehouse]
hash_rules = $1
[source crm]
files = inbox/crm_{date}.csv
extract = full
[source erp]
files = inbox/erp_{date}.csv
extract = full
[hub customer]
key = system, customer_no
from.crm = 'CRM', id
from.erp = 'O''Neil: at, ERP', kunnr
[hub written]
from.crm = system, id
[link same]
source = erp
hubs = customer
role.master = customer: 'CRM', crm_id
[satellite crm]
source = crm
parent = customer
[dimension customer]
source = crm
key = 'CRM', id
[fact order]
source = erp
key = 'ERP', kunnr
lookup.customer = 'CRM', crm_id
END
    lines id,system,const_crm_id 42,CRM,mine | deliver crm_2026-03-01.csv
    lines kunnr,crm_id 42,42 43,7 | deliver erp_2026-03-01.csv
}

test_a_constant_hashes_as_a_column_does_under_each_hash_rule() {
    local rules
    for rules in dvload automatedv datavault4dbt; do
        start_over
        two_systems $rules
        ok run
        assert_sql "SELECT system, customer_no FROM vault.hub_customer WHERE batch_id > 0 ORDER BY 1, 2" \
            "$(lines 'CRM|42' 'CRM|7' "O'Neil: at, ERP|42" "O'Neil: at, ERP|43")"
        assert_sql "SELECT count(*) FROM vault.hub_customer JOIN vault.hub_written ON hk_written = hk_customer
                     WHERE customer_no = '42'" 1
        assert_sql "SELECT const_crm_id_src FROM vault.sat_crm_current" mine
        assert_sql "SELECT count(*) FROM information_schema.columns
                     WHERE table_name = 'sat_crm' AND column_name = 'const_crm_id'" 0
        assert_sql "SELECT kunnr, d.const_crm_id, d.id, is_inferred FROM mart.fact_order
                      JOIN mart.dim_customer d USING (customer_sk) ORDER BY 1" \
            "$(lines '42|CRM|42|f' '43|CRM|7|t')"
        ok verify --deep
    done
}

test_a_key_that_has_only_its_constant_is_empty() {
    HEADER=id,v
    KEY="'A', id" HUB='key = system, id' vault full 'max_rejects = 1' \
        '[link reports]' 'source = item' 'hubs = item' "role.boss = item: 'A', v" \
        '[dimension item]' 'source = item' "key = 'A', id" \
        '[fact item]' 'source = item' "key = 'A', id" "lookup.boss = item: 'A', v"
    load 1 '1, ' 2,1 ,2
    assert_rejects '4 has an empty key in column "id"'
    assert_count vault.hub_item 2
    assert_count mart.dim_item 2
    assert_sql "SELECT id FROM mart.fact_item WHERE boss_sk = 0" 1
    assert_sql "SELECT count(*) FROM vault.link_reports l JOIN $(whole vault.hub_item) h ON h.hk_item = hk_boss
                 WHERE l.batch_id > 0 AND h.batch_id = 0" 1
    ok verify --deep
}

test_the_rule_of_a_key_changes_only_with_a_dated_section() {
    KEY=k vault delta "derive.n = 'X' || id" 'derive.k = lower(n)'
    load 1 1,a
    KEY=k vault delta "derive.n = 'X'||id -- the same" 'derive.k = lower(n)'
    ok run
    KEY=k vault delta "derive.n = 'X' || substr(id, 2)" 'derive.k = lower(n)'
    day 2 01,b
    expect_exit 2 run
    assert_said 'put the old one in a dated section'
    lines '[source item until 2026-03-01]' "derive.n = 'X' || id" >>dvload.ini
    ok run
    assert_sql "SELECT k, v FROM vault.sat_item_current" 'x1|b'
}

test_the_hint_for_a_typed_column_that_is_no_longer_derived_works() {
    vault full "derive.big = v > 'm'" 'type.big = boolean'
    load 1 1,z
    vault full
    day 2 1,z
    expect_exit 2 run
    assert_said 'keep its type.big and list it under "optional"'
    vault full 'type.big = boolean' 'optional = big'
    ok run
    assert_sql "SELECT big FROM vault.sat_item_history ORDER BY load_dts" t
}

test_another_constant_needs_a_rebuild() {
    KEY="'A', id" HUB='key = system, id' vault full
    load 1 1,a
    KEY="'B', id" HUB='key = system, id' vault full
    expect_exit 2 run
    assert_said 'does not fit the stored history'
    ok replay --from start
    assert_sql "SELECT system, id, v FROM vault.sat_item_current" 'B|1|a'
}

test_a_hub_must_name_the_column_of_a_constant() {
    KEY="'A', id" vault full
    expect_exit 2 check
    assert_said "no name for the column that holds 'A'"
}

test_expressions_see_types_earlier_rules_and_the_batch() {
    HEADER=id,v,balance,born
    vault full 'decimal_mark = ,' 'timezone = Europe/Berlin' 'type.balance = decimal' \
        'type.born = date %d.%m.%Y' "derive.v = upper(v) -- a comment" \
        "derive.label = CASE WHEN balance < 0" "    THEN concat_ws('-', v, id) END" \
        'derive.half = balance / 2' 'type.half = decimal' 'derive.in_debt = half < 0' 'type.in_debt = boolean' \
        "derive.noon = born || ' 12:00'" 'type.noon = timestamp' \
        'derive.hour = extract(hour FROM noon)' 'derive.age = extract_dts::date - born' \
        "derive.origin = file_name || coalesce(file_part, '!')"
    load 1 '1,ann,"-3,5",27.02.2026' 2,,,
    assert_sql "SELECT v, label, half::float, in_debt, noon, hour, age, origin
                  FROM vault.sat_item_current ORDER BY id" \
        "$(lines 'ANN|ANN-1|-1.75|t|2026-02-27 11:00:00+00|11|2|item_2026-03-01.csv!' \
            '|||||||item_2026-03-01.csv!')"
    ok verify --deep
}

test_values_stay_values() {
    vault full "derive.w = v || '\$1 {x} \$\$ ;'"
    load 1 "1,\"'); DROP TABLE x; -- {\"\"\\}\"" 2,NULL
    assert_sql "SELECT w FROM vault.sat_item_current ORDER BY id" \
        "$(lines "'); DROP TABLE x; -- {\"\\}\$1 {x} \$\$ ;" "NULL\$1 {x} \$\$ ;")"
}

test_a_filtered_row_is_counted_absent_and_never_rejected() {
    local select
    for select in all changed; do
        start_over
        HEADER=id,v,test,n
        vault full "select = $select" 'type.n = integer' 'derive.part = 6 / n' \
            "where = test IS DISTINCT FROM 'Y'"
        load 1 1,a,,1 2,a,N,1 3,a,Y,0 4,a,Y,bad ,a,Y,1
        assert_said '(3 filtered)'
        load 2 1,a,,1 2,a,Y,1 3,a,Y,0 4,a,Y,bad ,a,Y,1
        assert_history 2 'a -'
        assert_current 1=a
        assert_sql "SELECT rows_read, rows_filtered, rows_rejected FROM dvload.batches ORDER BY batch_id" \
            "$(lines '5|3|0' '5|4|0')"
        assert_sql "SELECT (sum(rows_unchanged) > 0) = ('$select' = 'changed') FROM dvload.batches" t
        ok verify --deep
    done
}

test_a_filter_that_lets_nothing_through_deletes_nothing() {
    vault full "where = v = 'a'"
    load 1 1,a
    day 2 1,A
    held 'no row that "where" lets through'
    assert_current 1=a
}

test_a_failing_row_is_a_reject_with_its_line_and_rule_and_keeps_its_key() {
    HEADER=id,v,n
    vault full 'max_rejects = 5' 'type.n = integer' 'derive.part = 6 / n' 'derive.twice = part::integer * 2' \
        "check.short = length(v) < 3" 'derive.code = v' 'type.code = integer'
    load 1 1,1,1 2,1,1 3,1,1 4,1,1 5,1,1 6,1,1
    load 2 1,2,2 2,1,0 3,100,1 4,1,x 5,x,1 6,,3
    assert_rejects '3 fails "derive.part": division by zero' '4 fails "check.short"' \
        '5 has "x" in column "n", which is not an integer; if it stands for no value, list it under "null"' \
        '6 has "x" in the derived column "code", which is not an integer'
    assert_sql "SELECT string_agg(twice, ' ' ORDER BY id) FROM vault.sat_item_current" '6 12 12 12 12 4'
}

test_a_derived_key_that_fails_makes_deletes_wait() {
    KEY=code vault full 'max_rejects = 1' 'derive.code = id::integer + 100'
    load 1 1,a 2,a
    load 2 1,a x,a
    assert_sql "SELECT string_agg(code, ' ' ORDER BY code) FROM vault.sat_item_current" '101 102'
    load 3 1,a
    assert_sql "SELECT string_agg(code, ' ') FROM vault.sat_item_current" 101
}

# build: also tsan
test_failing_rows_among_many_are_exactly_those_rejected() {
    HEADER=id,v,n
    vault full 'max_rejects = 10%' 'type.n = integer' 'derive.q = 100 / n' 'where = id::integer % 10 > 0' \
        '[warehouse]' 'jobs = 4'
    day 1 "$(seq 90000 | awk '{ print $1 ",a rather long value," ($1 % 97 == 0 || $1 > 89950 ? 0 : $1 % 7 + 1) }')"
    ok run
    assert_sql "SELECT array_agg(line_number - 1 ORDER BY line_number) = ARRAY(
                    SELECT n::bigint FROM generate_series(1, 90000) n
                     WHERE (n % 97 = 0 OR n > 89950) AND n % 10 > 0) FROM dvload.rejects" t
    assert_sql "SELECT count(*), count(*) FILTER (WHERE q::integer <> 100 / n) FROM vault.sat_item_current" \
        "$(q "SELECT 81000 - count(*) FROM dvload.rejects")|0"
}

test_select_changed_sees_what_the_batch_changes() {
    FROM='files = inbox/item_{date}_{part}.csv' \
        vault full 'select = changed' 'parts = north, south' 'derive.v = file_part'
    lines id 1 2 | deliver item_2026-03-01_north.csv
    lines id 3 | deliver item_2026-03-01_south.csv
    lines id 1 | deliver item_2026-03-02_north.csv
    lines id 2 3 | deliver item_2026-03-02_south.csv
    ok run
    assert_current '1=north 2=south 3=south'
    assert_history 2 'north south'
    start_over
    HEADER=id vault full 'select = changed' "derive.v = to_char(extract_dts, 'DD')"
    HEADER=id load 1 1
    HEADER=id load 2 1
    assert_history 1 '01 02'
}

test_a_cut_is_seen_behind_a_filter_and_a_derived_key() {
    KEY=code vault full 'select = changed' "derive.code = 'K' || id" "where = v <> 'test'"
    load 1 "$(numbered 200)" 0,test
    day 2 "$(numbered 185)"
    held 'cut short'
}

test_mistakes_are_found_with_their_line() {
    day 1 1,a
    assert_refused 'derive.x = now()' 'uses now()'
    assert_refused 'derive.x = current_date' 'another answer at a replay'
    assert_refused "where = v::date < 'today'" "uses 'today'"
    assert_refused "derive.x = E' 12:00 Today'::timestamp" "uses 'today'"
    assert_refused "where = v = 'now' OR v::date < \$\$now\$\$" "uses 'now'"
    assert_refused 'derive.n = n * 2' 'In its own rule'
    assert_refused 'check.x = random() < 1' 'uses random()'
    assert_refused 'derive.x = age(v::timestamp)' 'uses age()'
    assert_refused 'derive.x = (SELECT 1)' 'subquery'
    assert_refused 'derive.x = (VALUES (1))' 'subquery'
    assert_refused 'derive.x = sum(n)' 'aggregate'
    assert_refused 'derive.x = generate_series(1, n)' 'set-returning'
    assert_refused 'derive.x = v, n' 'one expression'
    assert_refused 'where = "My V" IS NULL' 'snake_case'
    assert_refused 'derive.x = v +' 'syntax error'
    assert_refused 'where = v > 1' 'type.<column>'
    assert_refused 'where = n' 'boolean'
    assert_refused 'where = true), CHECK (true' 'parenthesis'
    assert_refused 'where = true; DROP TABLE x' 'semicolon'
    assert_refused "derive.x = 'open" 'not closed'
}

test_the_order_of_rules_decides_no_meaning() {
    vault full 'derive.raw = v' 'derive.v = upper(v)'
    expect_exit 2 check
    assert_said '"derive.raw" reads "v", which is derived further down'
    vault full 'alias.w = old' 'derive.x = old'
    expect_exit 2 check
    assert_said 'Write "w" here'
    vault full "where = v <> 'now' AND v <> 'unknown today'"
    load 1 1,a 2,now
    assert_current 1=a
}

test_a_delete_with_only_its_key_passes_filters_and_checks() {
    local where
    for where in "v = 'DE'" "coalesce(v, '') = 'DE'" "known = 'DE'"; do
        start_over
        HEADER=id,v,op
        vault delta 'delete_when = op = D' "derive.known = coalesce(v, '?')" "where = $where" \
            'check.v = v IS NOT NULL'
        load 1 1,DE,I 2,DE,I 3,,I
        load 2 1,,D 2,FR,D
        assert_current 2=DE
    done
}

test_filtered_rows_do_not_raise_the_share_of_rejects_allowed() {
    vault full 'max_rejects = 10%' "where = v <> 'test'" "check.v = v <> 'bad'"
    day 1 "$(seq -f '%.0f,test' 3 100)" 1,a 2,bad
    held '1 of 2 rows is rejected'
}

test_a_filter_changes_no_guard_within_a_backlog() {
    vault full "where = v <> 'test'"
    day 1 "$(numbered 200)" 0,test
    load 2 200,A "$(numbered 185)"
    assert_loaded '1 2'
}

test_a_replay_that_cannot_find_the_part_says_so_and_the_hint_works() {
    FROM='files = inbox/item_{date}_{part}.csv' vault delta 'parts = n' 'derive.v = file_part'
    lines id 1 | deliver item_2026-03-01_n.csv
    ok run
    FROM='files = inbox/items-{date}_{part}.csv' vault delta 'parts = n' 'derive.v = file_part'
    expect_exit 3 replay --from start
    assert_said '"files" under [source item until 2026-03-01]'
    lines '[source item until 2026-03-01]' 'files = inbox/item_{date}_{part}.csv' >>dvload.ini
    ok replay --from start
    assert_current 1=n
}

test_a_missing_column_holds_the_batch_and_the_hint_works() {
    vault full 'derive.w = coalesce(vv, v)'
    day 1 1,a
    expect_exit 3 check
    assert_said 'lacks the column "vv", which "derive.w" reads'
    held 'lacks the column "vv"' '"optional"'
    vault full 'derive.w = coalesce(vv, v)' 'optional = vv'
    ok run
    assert_sql "SELECT w FROM vault.sat_item_current" a
}

test_a_replay_keeps_the_rules_of_the_past_unless_told() {
    vault full 'derive.v = upper(v)' 'derive.old = v || 1' 'derive.w = old || 2' "where = v <> 'GONE'"
    load 1 1,a 2,test 3,gone
    vault full 'derive.w = v || 3' "where = v <> 'test'" 'derive.new = w || 4'
    load 2 1,a 2,test
    dump >before
    expect_exit 2 replay --from start
    cp dvload.ini plain.ini
    paste_sections
    ok replay --from start
    assert_dump before
    cp plain.ini dvload.ini
    ok replay --from start --reread
    assert_sql "SELECT id, w, new FROM vault.sat_item_history WHERE id <> '3'" '1|a3|a34'
}

test_rules_work_on_a_command_a_stage_query_and_a_change_feed() {
    config <<'END'
[source item]
command = printf 'id,op,at\n1,new,20260301\n1,gone,20260302\n2,new,20260301\n'
extract = delta
derive.changed = to_date(at, 'YYYYMMDD')
type.changed = date
derive.deleted = op = 'gone'
type.deleted = boolean
order_by = changed
delete_when = deleted = true
[source copy]
after = item
query = SELECT id, changed FROM stage.item
extract = delta
where = id <> '1'
derive.key = 'C' || id
[dimension item]
source = item
key = id
[hub copy]
from.copy = key
END
    ok run
    assert_sql "SELECT id, valid_to::date FROM mart.dim_item WHERE batch_id > 0 ORDER BY 1" \
        "$(lines '1|2026-03-02' '2|9999-12-31')"
    assert_sql "SELECT key FROM vault.hub_copy WHERE batch_id > 0" C2
}

test_previews_apply_the_rules() {
    vault full 'derive.v = upper(v)' "where = id <> '2'"
    day 1 1,a 2,a
    ok diff item --format jsonl --target sat_item
    assert_eq "$(grep -o '"after":.*' out)" '"after":{"v":"A"}}'
    ok explain item
    assert_said sat_item
}
