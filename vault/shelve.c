#include "vault/shelve.h"

#include "stage/archive.h"
#include "vault/load.h"
#include "vault/staging.h"

bool shelve_stalled(const warehouse *w, arena *a, batch *b, batch *replaced, const char *lacks,
                    dv_error *err)
{
    /* It is recorded as held from the start, and gets its id into the hint afterwards. */
    verdict v = guards_stalled(w, a, b, lacks);
    if (b->id == 0 &&
        !(batch_hold(a, b, v.hold, &v.why, err) && shelve_batch(w, a, b, replaced, NULL, err)))
        return false;
    if (b->hold == HOLD_CHECKSUM)
        return true;
    v = guards_stalled(w, a, b, lacks);
    return db_run(w->conn, "BEGIN", err) && load_hold(w, a, b, &v, err) && db_commit(w->conn, err);
}

bool shelve_batch(const warehouse *w, arena *a, batch *b, batch *replaced, const batch *newest,
                  dv_error *err)
{
    if (b->hold == HOLD_CHECKSUM && !b->files[0].path)
        return true;
    verdict v = {0};
    for (size_t i = 0; b->files[0].path && i < b->file_count; i++) {
        if (archive_store_checked(a, w->model, b->source, &b->files[i], err))
            continue;
        if (err->code != DV_BAD_INPUT)
            return false;
        v = (verdict){.hold = HOLD_CHECKSUM, .why = *err};
    }
    /* The hint of a hold needs the id. */
    return db_run(w->conn, "BEGIN", err) && (b->id > 0 || ledger_save(w, b, err)) &&
           (!replaced || staging_retire(w, a, replaced, EVENT_REPLACE, err)) &&
           (v.hold == HOLD_CHECKSUM ||
            (guards_check_order(w, a, b, newest, &v, err) &&
             ledger_remember(w, b->source, b->files, b->file_count, err))) &&
           (v.hold == HOLD_NONE || load_hold(w, a, b, &v, err)) && db_commit(w->conn, err);
}
