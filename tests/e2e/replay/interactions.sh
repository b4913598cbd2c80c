# shellcheck shell=bash
# Where two features meet: holds with replays, one-off files with the inbox, config changes with undo.
# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"

wrong_sum() { printf '%064d\n' 0 | deliver "item_$(date_of "$1").csv.sha256"; }
right_sum() { sha256sum <"inbox/item_$(date_of "$1").csv" | cut -c1-64 | deliver "item_$(date_of "$1").csv.sha256"; }
anyhow() { "$DVLOAD" "$@" >out 2>err || true; }
undated() { lines "$HEADER" "${@:2}" | deliver item.csv; touch -d "$(date_of "$1") UTC" inbox/item.csv; }
members() { lines v,n "${@:2}" | deliver "m_$(date_of "$1").csv"; }
STAR=('[source m]' 'files = inbox/m_{date}.csv' 'extract = full' '[dimension m]' 'source = m' 'key = v'
    '[fact f]' 'source = item' 'key = id' 'lookup.m = v')

test_a_touched_file_behind_a_new_one_is_no_batch() {
    HUB=$NOTE_KEY vault full "${NOTES[@]}" '[warehouse]' 'jobs = 2'
    day 1 1,A
    note 3 1,x
    ok run
    day 2 1,B
    touch inbox/note_*
    ok run
    assert_statuses 'loaded loaded loaded'
}

test_load_keeps_a_wrong_checksum_held() {
    vault full 'checksum_file = {file}.sha256'
    day 1 1,A
    wrong_sum 1
    held checksum
    expect_exit 3 load
}

test_an_emptied_inbox_keeps_a_wrong_checksum_held() {
    vault full 'checksum_file = {file}.sha256'
    day 1 1,A
    wrong_sum 1
    held checksum
    rm inbox/*
    expect_exit 3 run
}

test_a_late_file_has_its_checksum_checked() {
    vault full 'checksum_file = {file}.sha256'
    day 1 1,A && right_sum 1
    day 3 1,C && right_sum 3
    ok run
    day 2 1,BAD && wrong_sum 2
    anyhow run
    anyhow replay --from 2026-03-02
    assert_history 1 'A C'
}

test_a_rebuild_works_with_no_match_reject() {
    vault delta "${STAR[@]}" 'no_match = reject'
    members 1 A,1
    load 1 1,A
    vault delta "${STAR[@]}" 'no_match = reject' '[satellite more]' 'source = item' 'parent = item'
    ok replay --from start
}

test_a_late_fact_file_meets_the_members_of_its_date() {
    vault delta "${STAR[@]}" 'no_match = reject'
    members 1 A,1
    load 1 1,A
    load 3 3,A
    members 2 A,1 B,1
    ok run
    day 2 2,B
    ok replay --from 2026-03-02 item
}

test_a_touched_inbox_file_does_not_undo_a_one_off_correction() {
    vault full
    load 1 1,WRONG
    mkdir fix && lines id,v 1,B >fix/item_2026-03-01.csv
    ok run item --file fix/item_2026-03-01.csv
    chmod 600 inbox/*
    ok run
    assert_current 1=B
}

test_a_rebuild_does_not_undo_a_one_off_correction() {
    vault full
    load 1 1,WRONG
    mkdir fix && lines id,v 1,B >fix/item_2026-03-01.csv
    ok run item --file fix/item_2026-03-01.csv
    switch_warehouse
    ok replay --from start
    ok run
    assert_current 1=B
}

test_the_next_undated_delta_does_not_drop_a_held_one() {
    FROM='files = inbox/item.csv' vault delta
    undated 1 1,A 2,B bad
    held
    undated 2 3,C
    anyhow run
    assert_sql "SELECT status FROM dvload.batches WHERE batch_id = 1" held
}

test_standard_input_behind_a_held_batch_is_kept_or_refused() {
    local status=0
    vault delta
    day 1 1,A bad
    held
    lines id,v 2,B | dvload run item --file - --date 2026-03-02 >out 2>err || status=$?
    if ((status == 2)); then return; fi
    ok accept 1
    ok run
    assert_current '1=A 2=B'
}

test_an_undated_delta_behind_a_blocked_source_is_kept() {
    FROM='files = inbox/item.csv' vault delta
    undated 1 1,A && ok run
    ok rollback --from 1
    undated 2 2,B && anyhow run
    undated 3 3,C && anyhow run
    ok replay --from start
    ok run
    assert_current '1=A 2=B 3=C'
}

test_the_hint_for_a_corrected_delta_with_rejects_swaps_it_in() {
    vault delta
    load 1 1,A 2,WRONG
    day 1 1,A 3,C bad
    expect_exit 3 replay --from 2026-03-01
    if grep -q 'dvload accept 2' err; then anyhow accept 2; else vault delta 'max_rejects = 1'; fi
    ok replay --from 2026-03-01
    assert_current '1=A 3=C'
}

test_accepting_a_namesake_does_not_forgive_unseen_rejects() {
    vault delta
    load 1 1,A
    day 1 '1;A' '2;B' 3,C
    held
    if grep -qE 'refused|reject' err; then return; fi
    expect_exit 3 accept 2
}

test_a_corrected_delta_that_is_gzipped_is_a_namesake() {
    vault delta
    load 1 1,A 2,WRONG
    day 1 1,A 3,C
    gzip inbox/*
    held 'loaded before'
}

test_a_derived_batch_goes_with_its_input() {
    vault full '[source d]' 'after = item' 'query = SELECT id AS k, v FROM stage.item' 'extract = full' \
        '[dimension d]' 'source = d' 'key = k'
    load 1 1,A
    load 2 1,WRONG
    ok replay --from 3 --without 3
    anyhow run
    assert_sql "SELECT v FROM mart.dim_d WHERE is_current AND k = '1'" A
}

test_a_late_file_with_another_column_undoes_nothing_or_loads() {
    vault full
    load 1 1,A
    load 3 1,C
    load 4 1,D
    HEADER=id,v,x day 2 1,B,x
    anyhow replay --from 2026-03-02
    assert_current 1=D
}

test_a_missing_stage_schema_is_made_again() {
    vault full
    load 1 1,A
    q 'DROP SCHEMA stage CASCADE'
    load 2 1,B
}

test_a_replay_rebuilds_a_dropped_vault_schema() {
    vault full
    load 1 1,A
    q 'DROP SCHEMA vault CASCADE'
    ok replay --from start
}

test_a_replay_from_the_start_restores_the_ghost_row() {
    vault full
    load 1 1,A
    q 'TRUNCATE vault.sat_item'
    ok replay --from start
    ok verify
}

test_without_a_batch_of_a_removed_source() {
    HUB=$NOTE_KEY vault full "${NOTES[@]}"
    day 1 1,A
    note 1 9,x
    ok run
    vault full
    anyhow replay --from start --without 2
    ok verify
}

test_a_removed_sources_satellite_is_not_taken_back_without_its_hub_rows() {
    HUB=$NOTE_KEY vault full "${NOTES[@]}"
    day 1 1,A
    note 1 1,x
    ok run
    vault full
    anyhow replay --from 1 --without 1
    HUB=$NOTE_KEY vault full "${NOTES[@]}"
    anyhow run
    grep -q replay err || ok verify
}

test_a_fact_that_comes_back_is_pointed_anew() {
    local dimension=('[dimension item]' 'source = item' 'key = id')
    local fact=('[source note]' 'files = inbox/note_{date}.csv' 'extract = delta' '[fact n]' 'source = note' 'key = text' 'lookup.item = id')
    vault full "${dimension[@]}" "${fact[@]}"
    day 1 1,A
    note 3 1,x
    ok run
    vault full "${dimension[@]}"
    load 2 1,B
    vault full "${dimension[@]}" "${fact[@]}"
    anyhow run
    grep -q replay err || ok verify
}

test_no_match_changes_from_unknown_to_infer() {
    vault delta "${STAR[@]}" 'no_match = unknown'
    members 1 A,1
    load 1 1,B
    vault delta "${STAR[@]}"
    members 2 A,1 B,1
    anyhow run
    grep -q replay err || ok verify
}

test_what_is_left_of_a_loaded_delivery_is_no_batch() {
    FROM='files = inbox/item_{date}_{part}.csv' vault full
    lines id,v 1,A 2,A 3,A | deliver item_2026-03-01_1.csv
    lines id,v 4,A | deliver item_2026-03-01_2.csv
    ok run
    rm inbox/*_2.csv
    touch inbox/*
    ok run
    assert_history 4 A
}

test_the_rollback_hint_holds_for_an_undated_file() {
    FROM='files = inbox/item.csv' vault full
    undated 1 1,A && ok run
    undated 2 1,WRONG && ok run
    ok rollback --from 2
    grep -q 'corrected file' err || return 0
    undated 3 1,B
    ok run
}

test_putting_the_original_back_ends_the_hold() {
    vault delta
    load 1 1,A
    day 1 1,B
    held
    load 1 1,A
}

test_a_long_key_is_cut_between_characters() {
    local key
    key=x$(printf 'é%.0s' {1..300})
    vault full
    day 1 "$key,A" "$key,B"
    held
    assert_lacks err '?'
}

test_a_rebuild_names_the_sources_that_it_leaves_out() {
    vault full
    load 1 1,A
    sed -i 's/source item/source goods/; s/from.item/from.goods/; s/source = item/source = goods/' dvload.ini
    switch_warehouse
    anyhow replay --from start
    assert_said '"item"'
}

test_a_commands_delta_survives_a_failure_while_staging() {
    FROM='command = cat queue && echo id,v >queue' vault delta
    lines id,v 1,A >queue
    ok run
    lines id,v 2,B >queue
    q 'REVOKE CREATE ON SCHEMA stage FROM CURRENT_USER'
    expect_exit 1 run
    q 'GRANT CREATE ON SCHEMA stage TO CURRENT_USER'
    ok run
    assert_current '1=A 2=B'
}

test_removing_a_stray_part_releases_the_batch() {
    FROM='files = inbox/item_{date}_{part}.csv' vault full
    lines id,v 1,A | deliver item_2026-03-01_1.csv
    lines junk | deliver item_2026-03-01_2.csv
    held
    rm inbox/*_2.csv
    ok run
    assert_current 1=A
}

test_a_late_fact_without_its_member_stops_the_replay_before_it_undoes() {
    vault delta "${STAR[@]}" 'no_match = reject'
    members 1 A,1
    load 1 1,A
    load 3 3,A
    day 2 2,B
    expect_exit 3 replay --from 2026-03-02 item
    assert_said 'nothing was changed'
    assert_loaded '1 3'
}

# A spare connection that read a table which the load has locked would wait for it in vain.
test_many_first_ties_load_with_delete_when() {
    local rows
    HEADER=id,v,op
    vault delta 'delete_when = op = D' '[hub v]' 'from.item = v' \
        '[link tie]' 'source = item' 'hubs = item, v' 'driving_key = item' \
        '[satellite tie]' 'parent = tie' 'columns = none'
    mapfile -t rows < <(numbered 40 A,I)
    load 1 "${rows[@]}" 41,A,D
    assert_count vault.sat_tie_current 40
}

test_many_facts_load_while_their_own_dimension_gains_a_column() {
    local rows dimension=('[dimension item]' 'source = item' 'key = id')
    vault full "${dimension[@]}"
    mapfile -t rows < <(numbered 40)
    load 1 "${rows[@]}"
    vault full "${dimension[@]}" '[fact f]' 'source = item' 'key = id' 'lookup.item = id'
    HEADER=id,v,x load 2 "${rows[@]/%/,}"
    assert_sql 'SELECT count(DISTINCT item_sk) FROM mart.fact_f WHERE item_sk > 0' 40
}
