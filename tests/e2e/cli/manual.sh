# shellcheck shell=bash
# The manual's commands, as typed. Each `sh` block must succeed, or end as its "# exit status" comment
# says, and each line of a `text` block must be a line that the block before it printed.

# shellcheck source=tests/e2e/support/links.sh
source "$ROOT/tests/e2e/support/links.sh"

# The demo runs from this folder. The other goals would install packages or run this test again.
make() {
    [[ $1 == demo ]] || return 0
    mkdir -p build scripts
    ln -s "$DVLOAD" build/dvload
    ln -s "$ROOT/conf" conf
    cp "$ROOT/scripts/demo" scripts/
    scripts/demo | tee demo.out
}

# blocks PAGE: writes its code blocks to $BLOCKS/NN.LANGUAGE.
blocks() {
    if on_citus; then skip "the manual's examples are for one node"; fi
    BLOCKS=$TEST_STATE/blocks
    mkdir "$BLOCKS"
    awk -v to="$BLOCKS" '/^```/ { file = $0 == "```" ? "" : sprintf("%s/%02d.%s", to, ++n, substr($0, 4)); next }
                         file { print >file }' "$ROOT/$1"
    compgen -G "$BLOCKS/*.sh" >/dev/null || fail "$1 has no commands"
}

type_in() {
    local status=0 expected
    expected=$(sed -n 's/.*# exit status //p' "$1")
    bash -e -o pipefail -c "$(declare -f make)"$'\n'"$(<"$1")" >"$BLOCKS/said" 2>&1 || status=$?
    if ((status != ${expected:-0})) || grep -qaE "$SANITISER_REPORT" "$BLOCKS/said"; then
        fail "exit status $status from:"$'\n'"$(cat "$1" "$BLOCKS/said")"
    fi
}

assert_printed() {
    local missing
    missing=$(grep -vxFf "$BLOCKS/said" "$1" | grep . || true)
    [[ -z $missing ]] || fail "not printed:"$'\n'"$missing"$'\n--- got\n'"$(<"$BLOCKS/said")"
}

follow() {
    local block
    blocks "$1"
    for block in "$BLOCKS"/[0-9]*; do
        case $block in
        *.sh) type_in "$block" ;;
        *.text) assert_printed "$block" ;;
        esac
    done
}

test_the_readme() {
    cp -R "$ROOT/conf/demo/inbox" .
    follow README.md
    assert_contains demo.out Graz
    assert_contains "$BLOCKS/said" 'Bruno Lindqvist'
    assert_contains report.html sat_customer

    rm -r archive
    empty_warehouse
    cp "$BLOCKS"/*.ini dvload.ini
    ok run
    assert_sql "SELECT count(*) FROM mart.dim_customer WHERE customer_id = 'C002'" 3
}

test_the_tutorial() {
    unset DVLOAD_URL
    follow docs/guide/tutorial.md
    assert_contains "$BLOCKS/said" 'all is well'
}

# walk_through NAME: follows docs/guide/NAME.md in a copy of conf/NAME, whose config it must quote.
walk_through() {
    local block
    cp -R "$ROOT/conf/$1/"{dvload.ini,inbox} .
    follow "docs/guide/$1.md"
    for block in "$BLOCKS"/*.ini; do assert_contains dvload.ini "$(<"$block")"; done
}

test_the_star_schema_page() {
    walk_through star
}

test_the_data_vault_page() {
    walk_through vault
}

test_the_hard_rules_page() {
    walk_through rules
}

test_the_downstream_page() {
    cp -R "$ROOT/conf/orders/"{dvload.ini,categories.csv,inbox} .
    follow docs/guide/downstream.md
    assert_contains models/sources.yml sat_customer_current
}

test_the_backup_command_gives_a_warehouse_that_catches_up() {
    cp -R "$ROOT/conf/star/"{dvload.ini,inbox} .
    blocks docs/guide/operations.md
    ok run customer
    ok stage product
    PATH=$PG_BIN:$PATH type_in "$BLOCKS"/*.sh
    ok run
    DVLOAD_URL=$(new_database)
    "$PG_BIN/pg_restore" -d "$DVLOAD_URL" dwh.dump
    ok replay
    ok verify
    assert_sql "SELECT count(*) FROM mart.fact_sales" 6
}

test_every_link_and_anchor_resolves() {
    assert_eq "$(broken_links "$ROOT")" "" "broken links"
}

test_the_index_lists_every_page() {
    local page
    for page in "$ROOT"/docs/*/*.md; do assert_contains "$ROOT/docs/README.md" "(${page#"$ROOT/docs/"})"; done
}

test_every_page_that_the_source_names_exists() {
    local page
    grep -rhoIE 'docs/[a-z/]+\.(md|svg)' "$ROOT"/{*.md,cli,common,conf,docs,scripts,stage,vault} | sort -u >pages
    assert_contains pages hashing.md
    while read -r page; do [[ -f $ROOT/$page ]] || fail "$page does not exist"; done <pages
}
