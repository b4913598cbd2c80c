# shellcheck shell=bash
# Dimensions and facts.
# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"

HEADER=id,v,w

# star [FACT-SETTING [ITEM-SETTING...]]: dim_item, with v of type 2 and w of type 1, and fact_sale.
star() {
    {
        lines '[dimension item]' 'source = item' 'key = id' 'type2 = v' 'type1 = w'
        lines '[fact sale]' 'source = sale' 'key = n' 'columns = amount' \
            "lookup.item = ${LOOKUP:-id at sold_at}" "${1:-}"
        lines '[source sale]' 'files = inbox/sale_{date}.csv' "extract = ${SALES:-delta}" \
            'type.sold_at = timestamp' 'type.amount = decimal' "${SALE:-}"
        item_source full "${@:2}"
    } | config
}

# sales DAY [N,ID,SOLD_AT,AMOUNT...]
sales() {
    lines n,id,sold_at,amount "${@:2}" | deliver "sale_$(date_of "$1").csv"
}

# assert_versions KEY VERSIONS: each as V/W:FROM-TO in days, and without TO while it is current.
assert_versions() {
    assert_sql "SELECT string_agg(format('%s/%s:%s-%s', v, w, to_char(valid_from, 'FMDD'),
                           CASE WHEN NOT (is_current AND valid_to = '9999-12-31')
                                THEN to_char(valid_to, 'FMDD') END), ' ' ORDER BY valid_from)
                  FROM mart.dim_item WHERE id = '$1'" "$2"
}

# assert_sales 'N=V ...': the version of each fact, ? for an inferred and 0 for the unknown member.
assert_sales() {
    assert_sql "SELECT string_agg(n || '=' || CASE WHEN item_sk = 0 THEN '0' WHEN is_inferred THEN '?'
                                                   ELSE coalesce(v, 'none') END, ' ' ORDER BY n)
                  FROM (SELECT n, item_sk FROM mart.fact_sale OFFSET 0) f
                  LEFT JOIN mart.dim_item USING (item_sk)" "$1"
}

test_H2_a_member_that_returns_leaves_a_gap() {
    star
    load 1 1,A,x 2,B,x
    load 2 2,B,x
    assert_versions 1 A/x:1-2
    load 3 1,A,x 2,B,x
    assert_versions 1 'A/x:1-2 A/x:3-'
    ok verify
}

test_D1_type_1_overwrites_every_version() {
    star
    load 1 1,A,x 2,A,x
    load 2 1,B,x 2,A,x
    load 3 1,B,y 2,A,x
    assert_versions 1 'A/y:1-2 B/y:2-'
    assert_versions 2 A/x:1-
    assert_sql "SELECT updated, overwritten FROM dvload.changes
                 WHERE target = 'dim_item' AND batch_id = $(batch_of 3)" '0|1'
    ok verify
}

test_D2_both_types_at_once_give_one_version() {
    star
    load 1 1,A,x
    load 2 1,B,y
    assert_versions 1 'A/y:1-2 B/y:2-'
    ok verify
}

test_D3_empty_is_a_value_of_either_type() {
    star
    load 1 1,,x
    load 2 1,x,x
    load 3 1,,
    assert_versions 1 '/:1-2 x/:2-3 /:3-'
    ok verify
}

test_D4_a_corrected_file_replaces_the_version_of_its_day() {
    star
    load 1 1,A,x 2,A,x
    sales 2 1,1,2026-03-02T10:00:00,1
    load 2 1,B,x 3,N,x
    load 2 1,C,x 2,A,x
    assert_versions 1 'A/x:1-2 C/x:2-'
    assert_versions 2 A/x:1-
    assert_versions 3 ''
    assert_sales 1=C
    load 2 1,A,x 2,A,x
    assert_versions 1 A/x:1-
    assert_sales 1=A
    ok verify
}

test_D5_a_fact_takes_the_version_of_its_time() {
    star
    day 2 1,A,x 2,A,x
    day 4 1,B,x 2,A,x
    day 6 2,A,x
    sales 7 1,1,2026-03-04T00:00:00,1 2,1,2026-03-03T23:59:59.999999,1 3,1,2020-01-01T00:00:00,1 \
        4,1,2026-03-07T00:00:00,1
    ok run
    assert_sales '1=B 2=A 3=A 4=B'
    ok verify
}

test_D6_an_inferred_member_is_filled_in_under_its_key() {
    local key
    star
    sales 1 1,9,2026-03-01T10:00:00,1 2,9,2026-03-01T11:00:00,1
    load 1 1,A,x
    assert_sales '1=? 2=?'
    key=$(q "SELECT item_sk FROM mart.dim_item WHERE id = '9'")
    load 2 1,A,x
    assert_sql "SELECT valid_from::date, is_current FROM mart.dim_item WHERE id = '9'" '1900-01-01|t'
    load 3 1,A,x 9,N,y
    assert_versions 9 N/y:3-
    assert_sales '1=N 2=N'
    assert_sql "SELECT DISTINCT item_sk FROM mart.fact_sale" "$key"
    ok verify
}

test_D7_facts_follow_a_version_that_arrives_after_them() {
    star
    load 1 1,A,x
    sales 2 1,1,2026-03-01T10:00:00,1 2,1,2026-03-02T10:00:00,1
    ok run
    assert_sales '1=A 2=A'
    load 2 1,B,x
    assert_sales '1=A 2=B'
    ok verify
}

test_D8_a_date_key_matches_and_an_empty_key_is_member_0() {
    SALE='type.id = date %d.%m.%Y' star '' 'type.id = date'
    sales 1 1,24.12.2026,2026-03-01T10:00:00,1 2,,2026-03-01T10:00:00,1
    load 1 2026-12-24,eve,x
    assert_sales '1=eve 2=0'
    assert_sql "SELECT batch_id FROM mart.dim_item WHERE item_sk = 0" 0
    ok verify
}

test_D9_time_zones_give_the_same_instants() {
    SALE='timezone = Europe/Berlin' star
    day 28 1,A,x
    day 29 1,B,x
    sales 29 '1,1,2026-03-29 00:59:59,1' '2,1,2026-03-29 01:00:00,1' '3,1,2026-03-29 03:00:00,1' \
        4,1,2026-03-28T19:00:00-05:00,1 5,1,2026-03-29T05:29:59+05:30,1
    TZ=Pacific/Kiritimati PGTZ=America/Los_Angeles PGDATESTYLE='German, DMY' ok run
    assert_sql "SELECT string_agg(to_char(sold_at, 'DD HH24:MI:SS'), ', ' ORDER BY n) FROM mart.fact_sale" \
        '28 23:59:59, 29 00:00:00, 29 01:00:00, 29 00:00:00, 28 23:59:59'
    assert_sales '1=A 2=B 3=B 4=B 5=A'
    assert_sql "SELECT valid_to FROM mart.dim_item WHERE v = 'A'" '2026-03-29 00:00:00+00'
    ok verify
}

test_D9_versions_of_the_night_when_clocks_go_back_keep_their_order() {
    item_source delta 'order_by = at' 'type.at = timestamp' \
        '[dimension item]' 'source = item' 'key = id' 'type2 = v' | config
    HEADER=id,at,v day 1 1,2025-10-26T02:10:00+01:00,B 1,2025-10-26T02:50:00+02:00,A
    TZ=Europe/Berlin ok run
    assert_sql "SELECT v, valid_from, valid_to FROM mart.dim_item WHERE NOT is_current AND item_sk <> 0" \
        'A|2025-10-26 00:50:00+00|2025-10-26 01:10:00+00'
}

test_D10_decimals_compare_by_value_and_a_comma_is_not_guessed() {
    star '' 'type.v = decimal'
    load 1 1,1.50,x
    load 2 1,1.5,x
    assert_count mart.dim_item 1
    day 3 '1,"1,213",x'
    held decimal_mark
    assert_sql "SELECT line_number, reason LIKE '%1,213%decimal_mark%' FROM dvload.rejects" '2|t'
}

test_R4_a_rollback_restores_overwritten_values() {
    star
    sales 1 1,1,2026-03-02T10:00:00,1 2,9,2026-03-01T10:00:00,1
    load 1 1,A,x 2,A,x
    dump >after_day_1
    sales 2 1,2,2026-03-02T10:00:00,5 3,8,2026-03-02T10:00:00,1
    load 2 1,B,y 2,A,y 9,N,n
    load 3 1,B,z 3,C,z
    dump >after_day_3
    ok rollback --from 2026-03-02
    assert_dump after_day_1
    ok verify
    ok replay --from 2026-03-02
    assert_dump after_day_3
}

test_a_late_dimension_file_moves_facts_and_keeps_surviving_keys() {
    local keys="SELECT v, item_sk FROM mart.dim_item WHERE v IN ('A', 'C') ORDER BY v" before
    star
    day 1 1,A,x
    sales 3 1,1,2026-03-01T10:00:00,1 2,1,2026-03-02T10:00:00,1 3,1,2026-03-03T10:00:00,1
    load 3 1,C,x
    before=$(q "$keys")
    day 2 1,B,x
    held 'is late'
    follow_hint
    assert_sales '1=A 2=B 3=C'
    assert_sql "$keys" "$before"
    ok verify
}

test_a_fact_sent_again_updates_its_row() {
    star
    sales 1 1,1,2026-03-01T10:00:00,1 2,1,2026-03-01T10:00:00,2
    load 1 1,A,x 2,B,x
    sales 2 1,2,2026-03-01T10:00:00,7
    ok run
    assert_sales '1=B 2=A'
    assert_sql "SELECT amount, batch_id FROM mart.fact_sale WHERE n = '1'" "7|$(batch_of 2 sale)"
}

test_a_fact_absent_from_a_full_extract_is_removed() {
    SALES=full star
    sales 1 1,1,2026-03-01T10:00:00,1 2,1,2026-03-01T10:00:00,2
    load 1 1,A,x
    sales 2 2,1,2026-03-01T10:00:00,2
    ok run
    assert_sales 2=A
    ok rollback --from "$(batch_of 2 sale)"
    assert_sales '1=A 2=A'
}

test_a_lookup_without_a_time_is_as_of_the_extract_date() {
    LOOKUP=id star
    day 1 1,A,x
    day 3 1,B,x
    ok run
    sales 2 1,1,2026-03-09T10:00:00,1
    sales 3 2,1,2026-03-01T10:00:00,1
    ok run
    assert_sales '1=A 2=B'
}

test_no_match_unknown_waits_at_member_0() {
    star 'no_match = unknown'
    sales 1 1,9,2026-03-01T10:00:00,1
    load 1 1,A,x
    assert_sales 1=0
    assert_count mart.dim_item 1
    load 2 1,A,x 9,N,x
    assert_sales 1=N
    ok verify
}

test_no_match_reject_rejects_the_row() {
    star 'no_match = reject'
    sales 1 1,1,2026-03-01T10:00:00,1 2,9,2026-03-01T10:00:00,1
    day 1 1,A,x
    held 'is no member of dim_item'
    ok accept "$(batch_of 1 sale)"
    assert_sales 1=A
    assert_sql "SELECT line_number, raw FROM dvload.rejects" '3|2,9,2026-03-01T10:00:00,1'
    ok verify
}

# visits NO-MATCH [SOURCE]: adds fact_visit, which looks up the same dimension as fact_sale.
visits() {
    lines '[source visit]' 'files = inbox/visit_{date}.csv' 'extract = delta' '[fact visit]' \
        "source = ${2:-visit}" 'key = n' 'lookup.item = id' "no_match = $1" >>dvload.ini
}

# visit DAY [N,ID...]
visit() {
    lines n,id "${@:2}" | deliver "visit_$(date_of "$1").csv"
}

test_facts_at_member_0_follow_a_member_that_another_fact_infers() {
    star 'no_match = unknown'
    visits infer
    sales 1 1,9,2026-03-01T10:00:00,1 2,8,2026-03-01T10:00:00,1
    load 1 1,A,x
    visit 2 1,9
    ok run
    assert_sales '1=? 2=0'
    ok verify
    ok rollback --from start visit
    assert_sales '1=0 2=0'
    ok verify
}

test_facts_at_member_0_follow_a_member_that_their_own_batch_infers() {
    star 'no_match = unknown'
    visits infer sale
    sales 1 1,9,2026-03-01T10:00:00,1
    ok run
    assert_sales '1=?'
    ok verify
}

test_a_withdrawn_member_is_inferred_for_every_fact() {
    star 'no_match = unknown'
    visits infer
    sales 1 1,9,2026-03-01T10:00:00,1
    visit 1 1,9
    load 1 1,A,x 9,N,x
    load 1 1,A,x
    assert_sales '1=?'
    ok verify
}

test_a_withdrawn_member_is_inferred_for_a_fact_that_named_it_in_the_past() {
    local first
    for first in sale item; do
        start_over
        star
        sales 1 1,9,2026-03-01T10:00:00,1
        sales 2 1,1,2026-03-01T10:00:00,1
        day 1 1,A,x 9,N,x
        ok run item
        [[ $first == item ]] || ok run sale
        load 1 1,A,x
        assert_sql "SELECT is_inferred FROM mart.dim_item WHERE id = '9'" t
        ok verify
    done
}

test_no_match_reject_does_not_take_an_inferred_member() {
    star 'no_match = reject'
    visits infer
    visit 1 1,9
    load 1 1,A,x
    sales 2 1,9,2026-03-01T10:00:00,1
    held 'no member'
    day 2 1,A,x 9,N,x
    ok run
    assert_sales 1=N
}

# build: also tsan
test_a_row_that_is_no_longer_rejected_reaches_every_target() {
    star 'no_match = reject'
    lines '[hub sale]' 'from.sale = n' '[satellite sale]' 'parent = sale' 'multi_active = yes' >>dvload.ini
    day 1 1,A,x
    # Enough rows for the diffs to run on spare connections.
    sales 2 "$(numbered 10000 1,2026-03-01T10:00:00,1)" unreadable,1,never,1 unmatched,9,2026-03-01T10:00:00,1
    held '2 of 10002 rows'
    day 2 1,A,x 9,N,x
    ok run item
    ok accept "$(batch_of 2 sale)"
    assert_count mart.fact_sale 10001
    assert_count vault.sat_sale 10001
}

# The items as fact_f, which looks their v up in dim_m.
MEMBER_LOOKUP=('[source m]' 'files = inbox/m_{date}.csv' 'extract = full' '[dimension m]' 'source = m'
    'key = v' '[fact f]' 'source = item' 'key = id' 'lookup.m = v')

# members DAY [V,N...]
members() {
    lines v,n "${@:2}" | deliver "m_$(date_of "$1").csv"
}

# assert_facts 'ID=MEMBER ...'
assert_facts() {
    assert_sql "SELECT string_agg(f.id || '=' || d.v, ' ' ORDER BY f.id)
                  FROM $(whole mart.fact_f) f JOIN mart.dim_m d USING (m_sk)" "$1"
}

test_a_rebuild_works_with_no_match_reject() {
    HEADER=id,v
    vault delta "${MEMBER_LOOKUP[@]}" 'no_match = reject'
    members 1 A,1
    load 1 1,A
    vault delta "${MEMBER_LOOKUP[@]}" 'no_match = reject' '[satellite more]' 'source = item' 'parent = item'
    ok replay --from start
    assert_facts 1=A
    assert_count vault.sat_more 1
}

test_a_late_fact_file_meets_the_members_of_its_date() {
    HEADER=id,v
    vault delta "${MEMBER_LOOKUP[@]}" 'no_match = reject'
    members 1 A,1
    load 1 1,A
    load 3 3,A
    members 2 A,1 B,1
    ok run
    day 2 2,B
    ok replay --from 2026-03-02 item
    assert_facts '1=A 2=B 3=A'
}

test_a_fact_that_comes_back_is_pointed_anew() {
    HEADER=id,v
    local fact=('[source note]' 'files = inbox/note_{date}.csv' 'extract = delta'
        '[fact n]' 'source = note' 'key = text' 'lookup.item = id')
    vault full "${DIMENSION[@]}" "${fact[@]}"
    day 1 1,A
    note 3 1,x
    ok run
    vault full "${DIMENSION[@]}"
    load 2 1,B
    vault full "${DIMENSION[@]}" "${fact[@]}"
    ok run
    assert_sql 'SELECT v FROM mart.fact_n JOIN mart.dim_item USING (item_sk)' B
    ok verify
}

test_no_match_changes_from_unknown_to_infer() {
    HEADER=id,v
    vault delta "${MEMBER_LOOKUP[@]}" 'no_match = unknown'
    members 1 A,1
    load 1 1,B
    vault delta "${MEMBER_LOOKUP[@]}"
    members 2 A,1 B,1
    ok run
    assert_facts 1=B
    ok verify
}

test_a_late_fact_without_its_member_stops_the_replay_before_it_undoes() {
    HEADER=id,v
    vault delta "${MEMBER_LOOKUP[@]}" 'no_match = reject'
    members 1 A,1
    load 1 1,A
    load 3 3,A
    day 2 2,B
    expect_exit 3 replay --from 2026-03-02 item
    assert_said 'nothing was changed'
    assert_loaded '1 3'
}

test_many_facts_load_while_their_own_dimension_gains_a_column() {
    HEADER=id,v
    local rows
    vault full "${DIMENSION[@]}"
    mapfile -t rows < <(numbered 40)
    load 1 "${rows[@]}"
    vault full "${DIMENSION[@]}" '[fact f]' 'source = item' 'key = id' 'lookup.item = id'
    HEADER=id,v,x load 2 "${rows[@]/%/,}"
    assert_sql 'SELECT count(DISTINCT item_sk) FROM mart.fact_f WHERE item_sk > 0' 40
}
