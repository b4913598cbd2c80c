# shellcheck shell=bash
# Seeded random histories for the model of workload.ini.
#
#   SEED     the first seed (1). A failure prints its own
#   SEEDS    how many seeds each test tries
#   ROUNDS   days in each history, at most 31
#
# Long runs also need TEST_TIME_LIMIT.

# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"

# shellcheck disable=SC2034
FILE_SOURCES=(customer phone product orders account)

# trace TEXT: for the log of a failure.
trace() {
    echo "SEED=$seed: $*"
}

# each_seed DEFAULT-COUNT FUNCTION
each_seed() {
    local seed first=${SEED:-1}
    for ((seed = first; seed < first + ${SEEDS:-$1}; seed++)); do
        trace begins
        "$2" "$seed"
    done
}

# generate SEED KEYS [overlap]: fills sent/ and corrected/, and seeds RANDOM.
generate() {
    rm -rf sent corrected
    mkdir sent corrected
    "$TOOLS/workload" . "$1" "$ROUNDS" "${@:2}"
    RANDOM=$1
}

# begin all|changed [SOURCE-SETTING]: an empty warehouse, inbox and archive, and the config.
# counted/ holds the files whose batches count. With so few keys, a day may lose its last ten,
# and two days in a row may have a key that cannot be read.
begin() {
    start_over
    rm -rf counted
    mkdir inbox counted
    if [[ -z ${REMOTE:-} ]]; then
        REMOTE=$(new_database)
        DVLOAD_URL=$REMOTE q "CREATE TABLE payments
                              (customer_id text, store_code text, payment_id text, amount int)"
    fi
    sed -e "s,@REMOTE@,$REMOTE," -e "${2:+/^${2%% *} = /d}" \
        -e "/^extract = /a select = $1\nguards_off = cut_short, delayed_deletes\n${2:-}" \
        "$ROOT/tests/e2e/support/workload.ini" | config
}

# send FILE...: into the inbox, or to where the command or the query will find it.
send() {
    local file
    for file; do
        case ${file##*/} in
        tag_*) cp "$file" tag.csv ;;
        payment_*)
            "$PG_BIN/psql" -Xq -v ON_ERROR_STOP=1 -d "$REMOTE" -c 'TRUNCATE payments' \
                -c 'COPY payments FROM STDIN (FORMAT csv, HEADER)' <"$file"
            ;;
        *) cp "$file" inbox/ ;;
        esac
    done
    cp "$@" counted/
}

# The warehouse without load_dts, batch ids and surrogate keys.
content() {
    q "$(<"$ROOT/tests/e2e/support/workload.sql")" | LC_ALL=C sort
}

assert_model() {
    find counted -type f | LC_ALL=C sort | xargs "$TOOLS/oracle" | LC_ALL=C sort >model
    content >warehouse
    if [[ -s model || -s warehouse ]]; then assert_same warehouse model "the warehouse differs from the model"; fi
}

# chance PERCENT
chance() {
    ((RANDOM % 100 < $1))
}

# pick VALUE...: puts one in PICKED.
# shellcheck disable=SC2034
pick() {
    local values=("$@")
    PICKED=${values[RANDOM % $#]}
}
