# shellcheck shell=bash
# A source's label is the text in record_source, and decides nothing else.
# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"

# two_sources LABEL-OF-A LABEL-OF-B: both feed two hubs and a link, and only "a" ends relationships.
two_sources() {
    config <<END
[hub id]
from.a = id
from.b = id
[hub v]
from.a = v
from.b = v
[link pair]
source = a, b
hubs = id, v
[link line]
source = a
hubs = id
child = v
[satellite open]
source = a
parent = pair
columns = none
[satellite id]
source = b
parent = id
columns = n
[pit id]
parent = id
satellites = id
[bridge pairs]
path = id, pair, v
[source a]
files = inbox/a_{date}.csv
extract = full
max_deleted = 100%
record_source = $1
[source b]
files = inbox/b_{date}.csv
extract = delta
record_source = $2
END
}

# send SOURCE DAY ROW...
send() {
    lines id,v,n "${@:3}" | deliver "$1_$(date_of "$2").csv"
}

# two_periods A B LATER-A LATER-B: "b" lags, and spells the keys in its own way.
two_periods() {
    two_sources "$1" "$2"
    send a 2 k1,x,1 k2,y,1 k3,z,1
    ok run
    send b 1 K1,X,1 K4,w,1
    ok run
    two_sources "$3" "$4"
    send a 3 k3,z,1 k4,W,1
    send b 3 K1,X,2 K3,Z,2
    send a 4 k4,W,1
    ok run
    ok verify
}

# Every row but for its label and load times, and the auxiliary tables whole.
contents() {
    dump record_source load_dts | sed -E 's/"[a-z_]*load_dts": "[^"]*"//g'
    local table
    for table in $(q "SELECT tablename FROM pg_tables
                       WHERE schemaname = 'dvload' AND tablename ~ '(case|seen)\$' ORDER BY 1"); do
        q "SELECT '$table', _hk, record_source, batch_id FROM dvload.$table ORDER BY 2, 3"
    done
}

# Adds the dated sections that the last command printed.
follow_hint() {
    sed -n '/^ *\[source .* until/,$p' err >>dvload.ini
}

test_shared_changed_and_swapped_labels_change_no_other_column() {
    two_periods a b a b
    contents >plain
    assert_contains plain _seen
    assert_contains plain _case
    local labels
    for labels in 'SAP SAP SAP SAP' 'a b SAP SAP' 'b a a b'; do
        start_over
        # shellcheck disable=SC2086
        two_periods $labels
        contents >labelled
        assert_same labelled plain "with the labels $labels"
    done
}

test_a_source_keeps_to_its_spelling_under_a_new_label() {
    two_periods OLD OLD SAP SAP
    send a 5 K2,y,1
    send b 5 k1,X,1
    expect_exit 3 run
    assert_said 'keys "k2" (loaded before) and "K2"'
    assert_said 'keys "K1" (loaded before) and "k1"'
}

test_a_replay_relabels_the_past_only_when_asked() {
    local labels='SELECT string_agg(record_source, $$ $$ ORDER BY id) FROM vault.hub_item WHERE batch_id > 0'
    vault delta
    day 1 1,a
    ok run
    vault delta 'record_source = "OLD ; one"'
    day 2 2,a
    ok run
    vault delta 'record_source = NEW'
    day 3 3,a
    ok run
    ok verify
    assert_sql "$labels" 'item OLD ; one NEW'
    assert_sql 'SELECT record_source FROM stage.item ORDER BY id' "$(lines item 'OLD ; one' NEW)"
    expect_exit 2 replay --from start
    assert_said '"record_source" has changed'
    follow_hint
    ok verify --deep
    ok replay --from start
    assert_sql "$labels" 'item OLD ; one NEW'
    vault delta 'record_source = NEW'
    ok replay --from start --reread
    assert_sql "$labels" 'NEW NEW NEW'
    assert_sql 'SELECT DISTINCT record_source FROM stage.item' NEW
    ok verify --deep
}

test_shared_labels_survive_a_late_file_a_replay_and_a_deep_verify() {
    local label
    for label in '' SAP; do
        start_over
        two_periods "${label:-a}" "${label:-b}" "${label:-a}" "${label:-b}"
        send a 1 k4,W,1
        expect_exit 3 run
        ok replay --from 2026-03-01
        ok verify --deep
        contents >"contents$label"
    done
    assert_same contentsSAP contents
}

test_a_label_is_text_in_the_stage_the_vault_the_views_and_a_query() {
    local label="O'Neil {source} %s \\ \$1 größe');--" table
    joined() {
        vault full "record_source = $label" '[source joined]' 'after = item' 'extract = full' \
            "record_source = $1" 'query = SELECT id, record_source AS seen FROM stage.item'
    }
    joined FIRST
    day 1 1,a
    ok run
    for table in stage.item vault.hub_item vault.sat_item vault.sat_item_current; do
        assert_sql "SELECT record_source FROM $table WHERE batch_id > 0" "$label"
    done
    assert_sql 'SELECT seen, record_source FROM stage.joined' "$label|FIRST"
    ok verify --deep
    joined SECOND
    expect_exit 2 replay --from start
    ok replay --from start --reread
    assert_sql 'SELECT record_source FROM stage.joined' SECOND
}

test_a_label_that_the_ledger_cannot_record_is_refused() {
    vault full "record_source = O'Neil \"x\""
    expect_exit 2 check
    assert_said 'cannot hold both kinds of quote'
    vault full "record_source = \${LABEL}"
    LABEL=$'a\nb' expect_exit 2 check
    assert_said 'cannot hold a line end'
}

test_a_respelled_child_column_is_treated_alike_under_a_label() {
    local label
    for label in item SAP; do
        start_over
        {
            lines '[hub id]' 'from.item = id' '[link line]' 'source = item' 'hubs = id' 'child = v'
            item_source delta "record_source = $label"
        } | config
        load 1 1,abc
        day 2 1,ABC
        held abc ABC
        assert_sql 'SELECT record_source FROM vault.link_line WHERE batch_id > 0' "$label"
    done
}
