# shellcheck shell=bash disable=SC2016
# ${NAME} and include.
# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"

# refused TEXT: `check` says it, and has nothing of the secret.
refused() {
    expect_exit 2 check
    assert_said "$1"
    if grep -qi hunter out err; then fail "a secret is shown: $(cat out err)"; fi
}

test_one_config_serves_two_places() {
    lines '[warehouse]' 'schema_prefix = ${PREFIX:-}' 'archive = ${ARCHIVE:-archive} ; kept' \
        '[hub item]' 'from.item = id' '[source item]' 'extract = full' \
        'files = ${FILES:-inbox/item_{date}.csv}' | config
    day 1 dev,a
    PREFIX='' ok run
    mkdir 'in ; #box'
    lines id,v prod,a >'in ; #box/item_2026-03-01.csv'
    PREFIX=p_ ARCHIVE=p_archive FILES='in ; #box/item_{date}.csv' ok run
    assert_sql 'SELECT id FROM vault.hub_item WHERE batch_id > 0' dev
    assert_sql 'SELECT id FROM p_vault.hub_item WHERE batch_id > 0' prod
    [[ -d archive/item && -d p_archive/item ]] || fail "an archive is missing"
}

test_an_unset_empty_or_malformed_name_is_an_error_with_its_line() {
    FROM='files = ${INBOX}/item_{date}.csv' item_source full >dvload.ini
    refused 'dvload.ini:2: the environment variable INBOX is not set'
    INBOX='' refused 'dvload.ini:2: the environment variable INBOX is empty'
    INBOX=$'\xf8' refused 'dvload.ini:2: the environment variable INBOX is not UTF-8'
    local value
    for value in '${' '${}' '${1}' '${A' '${A-b}' '${A:-b' '${A:-${B}}'; do
        item_source full "null = $value" >dvload.ini
        refused 'dvload.ini:4: "null" has a ${ that is neither'
    done
}

test_a_value_from_the_environment_stays_a_value() {
    export LABEL=$' "a" ; b # ${c} extract = delta' SYSTEM="O'Neil, at: x" WORD='"x"' TAB=$'\t'
    HUB='key = system, id' KEY="'\${SYSTEM}', id" vault full 'record_source = ${LABEL}' \
        'delimiter = ${TAB}' 'quote = none' 'null = ${WORD}, $${WORD},' '  ${NONE:-n/a}'
    HEADER=$'id\tv' day 1 $'1\t"x"' $'2\tx' $'3\t${WORD}' $'4\tn/a'
    ok run
    assert_sql 'SELECT DISTINCT system, record_source FROM vault.hub_item WHERE batch_id > 0' \
        "$SYSTEM|$LABEL"
    assert_sql 'SELECT id FROM stage.item WHERE v IS NOT NULL' 2
    ok verify --deep
}

test_commands_and_sql_are_not_expanded() {
    FROM='command = word=own; printf "id,v\n1,${word}\n"' vault full "derive.w = '\${UNSET}\$\${'" \
        "where = v <> '\${UNSET}'" "check.c = v <> '\${UNSET}'"
    word=other ok run
    assert_sql 'SELECT v, w FROM stage.item' 'own|${UNSET}$${'
}

test_a_config_error_quotes_the_file() {
    local key
    export SECRET
    for SECRET in 'Hunter-2' "Hunter\"2, 'hunter3'x"; do
        for key in type.v timezone encoding max_rejects select guards_off every trim quote; do
            item_source full "$key = \${SECRET}" >dvload.ini
            refused 'dvload.ini:4: '
        done
    done
    lines '[warehouse]' 'include = ${SECRET}' >dvload.ini
    refused 'dvload.ini:2: no file matches "${SECRET}" in "include"'
    FROM='files = x.csv?password=${SECRET}' item_source full >dvload.ini
    refused '"files" cannot hold a URL with a password'
    FROM='files = sftp://me:${SECRET}@localhost/x.csv' item_source full >dvload.ini
    refused 'dvload.ini:2: "files" cannot hold a URL with a password'
    lines '[source item]' 'command = true' 'files = ${INBOX}/x.csv' >dvload.ini
    INBOX=landing refused '"files" and "command" do not go together'
}

test_a_password_is_neither_printed_nor_stored() {
    local url=$DVLOAD_URL
    export PASSWORD=hunter2 SOURCE_URL
    SOURCE_URL=$url$([[ $url == *\?* ]] && echo '&' || echo '?')
    lines '[warehouse]' 'url = ${SOURCE_URL}password=${PASSWORD}' '[source item]' 'extract = full' \
        'connect = ${SOURCE_URL}password=${PASSWORD}' 'query = SELECT 1 AS id' | config
    mkdir said
    (
        unset DVLOAD_URL
        for command in check run status history verify; do
            dvload $command --json >said/$command 2>&1
        done
        ok report -o said/report.html
        for PASSWORD in 'hunter2%zz' 'hunter2&hunter3' 'x&hunter3=x'; do
            expect_exit 2 run
            cat out err >>said/malformed
        done
    )
    PASSWORD='hunter2%zz' dvload run --json >said/connect 2>&1 && fail "a malformed URL was used"
    assert_contains said/connect 'cannot read the database URL'
    assert_sql 'SELECT id FROM stage.item' 1
    "$PG_BIN/pg_dump" "$url" >said/dump
    assert_eq "$(grep -rli hunter . || true)" ''
}

test_a_dated_section_in_a_hint_keeps_its_variables_and_works() {
    export INBOX=inbox
    mkdir sources
    lines '[warehouse]' 'include = sources/*.ini' '[hub item]' 'from.item = id' | config
    local dated=('[source item until 2026-03-01]' 'files = ${INBOX}/item_{date}.csv')
    item_source full 'null = $${none}' "${dated[@]}" >sources/item.ini
    day 1 '1,${none}'
    ok run
    item_source full "${dated[@]}" >sources/item.ini
    expect_exit 2 replay --from start
    assert_said "${dated[1]}"
    { item_source full && sed -n '/^ *\[source item until/,$p' err; } >sources/item.ini
    ok replay --from start
    assert_sql 'SELECT id FROM stage.item WHERE v IS NULL' 1
}

test_included_files_come_in_order_and_paths_stay_relative_to_the_main_one() {
    mkdir -p 'etc[1]/parts/folder'
    lines '[hub main]' 'from.item = id' '[warehouse]' 'include = z.ini, parts/*, *.ini' | config
    mv dvload.ini 'etc[1]'
    cd 'etc[1]' || return
    lines '[hub z]' 'from.item = id' >z.ini
    lines '[hub b]' 'from.item = id' >parts/b.ini
    { lines '[hub a]' 'from.item = id' && item_source full; } >parts/a.ini
    touch parts/empty.ini
    tee parts/a.ini~ parts/a.ini.bak 'parts/#a.ini#' parts/.a.ini.swp <<<'not a config' >/dev/null
    day 1 1,a
    cd ..
    ok run -c 'etc[1]/dvload.ini'
    assert_sql "SELECT string_agg(attname, ' ' ORDER BY attnum) FROM pg_attribute
                 WHERE attrelid = 'stage.item'::regclass AND attname LIKE 'hk%'" 'hk_main hk_z hk_a hk_b'
    assert_sql 'SELECT id FROM vault.hub_b WHERE batch_id > 0' 1
}

test_a_mistake_names_its_own_file_and_line() {
    lines '[warehouse]' 'include = parts/*.ini' '[hub item]' 'from.item = id' | config
    refused 'no file matches "parts/*.ini" in "include"'
    mkdir parts
    item_source full >parts/a.ini
    lines '' '[source item]' >parts/b.ini
    refused 'parts/b.ini:2: [source item] appears twice, first on line 1 of parts/a.ini'
    lines '[hub b]' 'from.item = id' 'from.item = v' >parts/b.ini
    refused 'parts/b.ini:3: "from.item" is set twice in [hub b], first on line 2'
    lines 'extract = full' >parts/b.ini
    refused 'parts/b.ini:1: a setting stands before the first [section]'
    lines '[warehouse]' 'include = more.ini' >parts/b.ini
    refused 'parts/b.ini:1: an included file cannot have a [warehouse] section'
    lines '' '[source item until 2026-03-01]' 'header = no' >parts/b.ini
    refused 'parts/b.ini:3: "header = no" needs "columns"'
    assert_said 'until 2026-03-01] at parts/b.ini:2.'
    item_source sometimes >parts/a.ini
    refused 'parts/a.ini:3: "extract" cannot be "sometimes"'
    head -c 3000000 /dev/zero | tr '\0' '\n' | tee parts/a.ini >parts/b.ini
    refused 'with parts/b.ini the config is larger than 4 MiB'
}

test_a_variable_is_named_in_hints_and_spares_the_words_of_a_message() {
    export S=Hunter2
    item_source delta 'order_by = ${S}' >dvload.ini
    refused 'type.${S}'
    KEY="'\${S}', id" vault full
    refused '${S}'
    item_source full 'timezone = ${S}' 'quote =' >dvload.ini
    S=a refused 'Write a character'
    lines '[warehouse]' 'include = ${S}/*.ini' >dvload.ini
    S=no refused 'no file matches "${S}/*.ini"'
}

test_an_empty_expansion_is_an_absent_line() {
    item_source full 'null = ${N:-}' 'null = x' >dvload.ini
    refused '"null" is set twice'
    vault full 'record_source = CRM' '[source item until 2026-03-01]' 'record_source = ${N:-}'
    load 1 1,a
    assert_sql 'SELECT record_source FROM stage.item' CRM
}

test_a_quoted_variable_is_one_item() {
    vault full 'null = "${S}"'
    S='a, b' load 1 '1,"a, b"' 2,a
    S='a, b' ok check
    assert_sql 'SELECT v FROM stage.item WHERE id = 2::text' a
}

test_sql_in_the_wrong_place_gets_a_hint() {
    item_source full "derive.w = CASE WHEN v = 'a'" '  THEN 1' END >dvload.ini
    refused 'indent it further'
    item_source full "filter = v = 'a'" >dvload.ini
    refused 'Did you mean "where"?'
}
