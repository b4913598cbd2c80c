# shellcheck shell=bash
# The example in conf/orders, which has every kind of target.
# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"

# WAREHOUSE holds settings for that section.
copy_orders() {
    tar -C "$ROOT/conf/orders" --exclude=.dvload --exclude=archive -c . | tar -x
    { lines '[warehouse]' "${WAREHOUSE:-}" && cat "$ROOT/conf/orders/dvload.ini"; } | config
}
