# shellcheck shell=bash
# dvload export dbt. The last tests need dbt, with its PostgreSQL adapter, on PATH.
# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"

# shellcheck disable=SC2034
TIME_LIMIT=600

ODD_COMMENT=$'{{ 1 + 1 }} {% endraw %} {# no #} "a": \\n #b\n- c\u0085 \u2028 \U0001f600'

# Two sources with their own schedules, under a prefix, with names that YAML and SQL know.
awkward_warehouse() {
    HEADER=order,null,größe
    KEY=order HUB='from.note = id' SATELLITE='schema = vault_pii' vault full 'every = daily' \
        '[source note]' 'files = inbox/note_{date}.csv' 'extract = delta' 'every = weekly' \
        '[satellite note]' 'source = note' 'parent = item' '[warehouse]' 'schema_prefix = dv_'
    lines "$HEADER" 1,A,B | deliver "item_$(date -u -d '3 days ago' +%F).csv"
    lines id,text 1,x | deliver "note_$(date -u -d '7 days ago' +%F).csv"
    ok run
    q "COMMENT ON COLUMN dv_vault_pii.sat_item.größe IS \$\$$ODD_COMMENT\$\$"
}

# The same rows once more, dated today.
deliver_today() {
    lines "$HEADER" 1,A,B | deliver "item_$(date -u +%F).csv"
    ok run
}

# section TABLE: its lines in ./out, without their indent.
section() {
    awk -v name="      - name: \"$1\"" '/^(  |      )- name/ { on = $0 == name } on' out | sed 's/^ *//'
}

# is_fresh TABLE: t or f, by its query and limit in ./out, as ROLE.
is_fresh() {
    local query limit
    query=$(section "$1" | sed -n 's/^loaded_at_query: //p' | jq -r .)
    limit=$(section "$1" | sed -nE 's/^freshness: \{error_after: \{count: (.*), period: (.*)\}\}/\1 \2/p')
    DVLOAD_URL="$DVLOAD_URL?user=$ROLE" q "SELECT now() - ($query) <= interval '$limit'"
}

test_the_file_has_every_table_column_key_and_reference() {
    cp -R "$ROOT/conf/orders/"{categories.csv,inbox} .
    config <"$ROOT/conf/orders/dvload.ini"
    expect_exit 1 export dbt -o sources.yml
    assert_said '"dvload run" creates'
    [[ ! -e sources.yml ]] || fail "a file was written"
    expect_exit 2 export dtb
    assert_said 'Did you mean "dbt"?'
    ok run
    ok export dbt -o sources.yml --json
    assert_eq "$(jq -c '[.file, .bytes]' out)" "[\"sources.yml\",$(wc -c <sources.yml)]"
    ok export dbt
    assert_same out sources.yml

    awk -F '"' '/^    schema:/ { schema = $2 } /^      - name/ { table = $2 } /^          - name/ { column = $2 }
                /^            data_type/ { type = $2 }
                /^            description/ { print schema "." table, column, type, $2 " [dvload]" }' out |
        LC_ALL=C sort >exported
    q "SELECT concat_ws(' ', attrelid::regclass, attname, format_type(atttypid, atttypmod),
                        col_description(attrelid, attnum))
         FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
        WHERE relnamespace::regnamespace::text IN ('vault', 'mart') AND relkind IN ('r', 'v') AND attnum > 0" |
        LC_ALL=C sort >stored
    assert_same exported stored

    section sat_phone >phone
    assert_contains phone 'unique: {arguments: {column_name: "(\"hk_customer\", \"load_dts\", \"sub_sequence\")"}}'
    assert_contains phone "to: \"source('vault', 'hub_customer')\", field: \"\\\"hk_customer\\\"\""
    assert_eq "$(section hub_store | grep -A 6 -F 'name: "hk_store"' | tail -n 3)" \
        "$(lines data_tests: '- not_null' '- unique')"
    assert_eq "$(section fact_sale | grep -oP "relationships.*'\K\w+(?='\))")" "$(lines dim_customer dim_product)"
    assert_eq "$(section pit_customer | grep -oP "relationships.*'\K\w+(?='\))" | sort)" \
        "$(lines hub_customer sat_customer sat_phone)"
    assert_lacks out freshness
}

test_schemas_texts_and_freshness() {
    if on_citus; then skip "creates a role"; fi
    awkward_warehouse
    ROLE=dbt_$SRANDOM
    admin "CREATE ROLE $ROLE LOGIN"
    q "GRANT USAGE ON SCHEMA dv_dvload TO $ROLE;
       GRANT SELECT (source, status, extract_dts) ON dv_dvload.batches TO $ROLE"
    ok export dbt
    assert_eq "$(grep -E '^(  - name|    schema):' out | xargs)" \
        '- name: vault schema: dv_vault - name: vault_pii schema: dv_vault_pii'
    assert_contains out \
        "\"{{ '{' }}{{ '{' }} 1 + 1 }} {{ '{' }}% endraw %} {{ '{' }}# no #} \\\"a\\\": \\\\n #b\\u000a- c\\u0085 \\u2028 "
    assert_eq "$(for table in hub_item sat_item sat_item_current sat_note; do is_fresh $table; done | xargs)" 'f f f t'
    deliver_today
    assert_count dv_vault_pii.sat_item 1
    ok export dbt
    assert_eq "$(for table in hub_item sat_item sat_item_current sat_note; do is_fresh $table; done | xargs)" 't t t t'
}

need_dbt() {
    command -v dbt >/dev/null || skip "needs dbt"
    if on_citus; then skip "dbt's tests join any columns"; fi
}

# run_dbt STATUS ARGUMENT...: on a project that has only the exported file. Any warning fails it.
run_dbt() {
    local status=0
    mkdir -p project/models
    ok export dbt -o project/models/sources.yml
    lines 'name: check' 'profile: check' 'flags: {send_anonymous_usage_stats: false}' >project/dbt_project.yml
    q "SELECT json_build_object('check', json_build_object('target', 'it', 'outputs', json_build_object('it',
                  json_build_object('type', 'postgres', 'host', '$TEST_SERVER', 'port', current_setting('port')::int,
                                    'user', user, 'password', '', 'dbname', current_database(),
                                    'schema', 'public'))))" >project/profiles.yml
    DO_NOT_TRACK=1 dbt "${@:2}" --project-dir project --profiles-dir project --no-version-check \
        --no-use-colors --warn-error >dbt.out 2>&1 || status=$?
    ((status == $1)) || fail "dbt ${*:2}: exit status $status"$'\n'"$(tail -n 40 dbt.out)"
    assert_lacks dbt.out eprecat
}

test_dbt_passes_the_examples_and_finds_damage() {
    local example
    need_dbt
    for example in ${EXAMPLES:-demo rules star vault} orders; do
        start_over
        tar -C "$ROOT/conf/$example" --exclude=.dvload --exclude=archive -c . | tar -x
        sed -i '/^files = /a every = 10000 days' dvload.ini
        ok run
        run_dbt 0 test
        assert_contains dbt.out 'WARN=0 ERROR=0'
        run_dbt 0 source freshness
        assert_contains dbt.out 'PASS freshness'
    done
    q "DELETE FROM mart.dim_product WHERE product_sk IN (SELECT product_sk FROM mart.fact_sale);
       UPDATE vault.pit_customer SET sat_phone_load_dts = now();
       ALTER TABLE vault.sat_product DROP CONSTRAINT \"sat_product:key\";
       INSERT INTO vault.sat_product TABLE vault.sat_product"
    run_dbt 1 test
    assert_eq "$(grep -oP 'FAIL \d+ source_\K[a-z]+_(mart|vault)_(fact|pit|sat)_[a-z]+(_current)?' dbt.out | sort | xargs)" \
        'relationships_mart_fact_sale relationships_vault_pit_customer unique_vault_sat_product unique_vault_sat_product_current'
}

test_dbt_keeps_texts_and_finds_an_overdue_source() {
    need_dbt
    awkward_warehouse
    run_dbt 0 test
    assert_eq "$(jq -r '.sources[] | select(.name == "sat_item").columns["größe"].description' \
        project/target/manifest.json)" "$ODD_COMMENT"
    run_dbt 1 source freshness
    assert_contains dbt.out 'ERROR STALE freshness of vault.hub_item'
    assert_contains dbt.out 'PASS freshness of vault.sat_note'
    deliver_today
    run_dbt 0 source freshness
}
