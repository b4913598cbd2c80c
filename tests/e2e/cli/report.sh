# shellcheck shell=bash
# The HTML report.
# shellcheck source=tests/e2e/support/cli.sh
source "$ROOT/tests/e2e/support/cli.sh"

MARKUP='<script>alert(1)<" onload='\''x&amp;'

# A year of batches, then a held one with markup in its name and in its key.
report_a_year() {
    FROM='files = inbox/item_{date}*.csv' vault full
    ok run
    "$PG_BIN/psql" -Xq -v ON_ERROR_STOP=1 -d "$DVLOAD_URL" -v sources='{item}' -v rounds=365 \
        -v every='1 day' -v until='2026-03-01 00:00Z' -f "$ROOT/tests/e2e/support/ledger.sql" >/dev/null
    lines id,v "$MARKUP,A" "$MARKUP,B" | deliver "item_2026-03-02$MARKUP.csv"
    held 'two different rows'
    lines x | deliver "<img src=x>"
    ok report -o page.html
}

test_the_report_has_every_part_and_keeps_markup_as_text() {
    local part
    report_a_year
    for part in attention sources calendar times changes model recent; do
        assert_contains page.html "<section id='$part'>"
    done
    assert_eq "$(grep -o ': 1 batch loaded' page.html | wc -l)" 364 "loaded days in the calendar"
    assert_contains page.html '2026-03-02: 1 stuck (item)'
    assert_contains page.html 'What to do:'
    assert_contains page.html '&#60;script&#62;alert(1)&#60;&#34; onload=&#39;x&#38;amp;'
    assert_eq "$(grep -ciE '<(script|img|link|iframe)|https?:|url\(' page.html)" 0 "active or outside content"
    ok report -o -
    assert_eq "$(grep -c '</html>' out)" 1
}

test_a_browser_reads_the_report_as_it_was_written() {
    local browser flags=(--headless --disable-gpu --disable-quic --no-first-run --disable-sync
        --disable-background-networking --disable-component-update "--user-data-dir=$PWD/browser")
    browser=$(command -v chromium) || skip "chromium is not installed"
    if ((EUID == 0)); then flags+=(--no-sandbox); fi
    report_a_year
    "$browser" "${flags[@]}" --dump-dom "file://$PWD/page.html" >dom 2>browser.log
    assert_contains dom '&lt;script&gt;alert(1)&lt;" onload='\''x&amp;amp;'
    assert_eq "$(grep -oE '<(rect|section|script|img)\b' dom | sort | uniq -c)" \
        "$(grep -oE '<(rect|section)\b' page.html | sort | uniq -c)" "elements"
}
