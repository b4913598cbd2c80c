# shellcheck shell=bash
# Readers at each isolation level, and pg_dump, beside loads, drift, replays and rebuilds.
# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"

# shellcheck disable=SC2034
TIME_LIMIT=300
LEVELS=('READ COMMITTED' 'REPEATABLE READ' SERIALIZABLE)

# digest RELATION...: a query for one hash of their rows. A column of NULLs does not show in it.
digest() {
    local relation rows='SELECT NULL'
    for relation; do rows+=" UNION ALL SELECT jsonb_strip_nulls(to_jsonb(t))::text FROM $relation t"; done
    echo "SELECT md5(coalesce(string_agg(r, '' ORDER BY r), '')) FROM ($rows) rows(r)"
}
FIRST=$(digest vault.sat_item_history)
SECOND=$(digest mart.dim_item vault.hub_item \
    "(SELECT batch_id, load_dts FROM dvload.batches WHERE status = 'loaded')")

configure() {
    vault full 'optional = w3, w4' "$@" '[dimension item]' 'source = item' 'key = id'
}

# keep_reading NUMBER: appends both digests, read in one transaction, to seen.NUMBER.
keep_reading() {
    until [[ -e stop ]]; do
        PGTZ=UTC "$PG_BIN/psql" -XqAt -d "$DVLOAD_URL" 2>>errors <<<"
            BEGIN ISOLATION LEVEL ${LEVELS[$1]} READ ONLY; SET LOCAL lock_timeout = '5s';
            SELECT pg_sleep(0.0$((RANDOM % 5))) \\gset
            $FIRST; SELECT pg_sleep(0.0$((RANDOM % 5))) \\gset
            $SECOND; COMMIT" | paste -sd ' ' >>"seen.$1"
        sleep 0.1
    done
}

keep_dumping() {
    local n=0
    until [[ -e stop ]]; do
        n=$((n + 1))
        "$PG_BIN/pg_dump" --exclude-schema=stage -f dumping "$DVLOAD_URL" 2>>dump.errors &&
            mv dumping "dump.$n.sql"
        sleep 0.4
    done
}

state() {
    echo "$(q "$FIRST") $(q "$SECOND")"
}

# step ARGUMENT...: a command that commits one new state, which is noted with its config and journal.
step() {
    ok "$@"
    state >>states
    local folder
    folder=folder.$(state | tr ' ' -)
    mkdir -p "$folder"
    [[ -e $folder/dvload.ini ]] || cp --parents dvload.ini archive/journal.jsonl "$folder"
}

# rows FIELDS: 30 rows whose values have a leading zero, so that a type changes them.
rows() {
    awk -v fields="$1" -v seed=$RANDOM 'BEGIN { srand(seed); for (id = 1; id <= 30; id++) {
        printf "%d", id; for (i = 0; i < fields; i++) printf ",0%d", rand() * 3; print "" } }'
}

change_everything() {
    day 1 "$(rows 1)" && step run
    day 2 "$(rows 1)" && step run
    HEADER=id,v,w4 day 4 "$(rows 2)" && step run
    HEADER=id,v,w3 day 3 "$(rows 2)" && step replay --from 2026-03-03
    step rollback --from 2026-03-02
    step replay --from start
    configure 'type.v = integer' && step replay --from start
    HEADER=id,v,w4 day 5 "$(rows 2)" && step run
}

assert_readers_saw_real_states() {
    local level column
    assert_eq "$(<errors)" '' "the readers' errors"
    for level in 1 2; do
        assert_eq "$(grep -vxFf states "seen.$level" || true)" '' "states at ${LEVELS[level]}"
        (($(sort -u "seen.$level" | wc -l) > 3)) || fail "the reader saw few states"
    done
    for column in 1 2; do
        assert_eq "$(cut -d' ' -f$column seen.0 | grep -vxFf <(cut -d' ' -f$column states) || true)" '' \
            "states at ${LEVELS[0]}"
    done
}

assert_dumps_restore() {
    local dump restored seen=()
    for dump in dump.*.sql; do
        restored=$(grep -v '^.\(un\)\?restrict' "$dump" | md5sum)
        [[ ${seen[*]} != *"$restored"* ]] || continue
        seen+=("$restored")
        switch_warehouse
        restore_dump "$dump"
        cp -a "folder.$(state | tr ' ' -)"/* . || fail "$dump has a state that never existed"
        ok verify
    done
    ((${#seen[@]} > 2)) || fail "few dumps succeeded: $(<dump.errors)"
}

test_no_reader_and_no_dump_sees_a_state_that_never_existed() {
    local level
    if on_citus; then skip "workers show a commit a moment apart"; fi
    RANDOM=${SEED:-1}
    configure
    step load
    for level in "${!LEVELS[@]}"; do keep_reading "$level" & done
    keep_dumping &
    change_everything
    : >stop
    wait
    assert_readers_saw_real_states
    assert_dumps_restore
}
