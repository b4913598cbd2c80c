#include "vault/run/fetch_failures.h"

static const char RECORD[] =
    "INSERT INTO {ledger}.failures VALUES ($1, $2, $3)\n"
    "    ON CONFLICT (source) DO UPDATE SET run_id = $2, reason = $3";

static const char FORGET[] =
    "DELETE FROM {ledger}.failures WHERE source = ANY ($1) AND run_id <> $2";

/* The detail stays out of the ledger, since a command's own words may hold a secret. */
bool fetch_failures_record(const warehouse *w, arena *a, const char *source_name,
                           const dv_error *why, dv_error *err)
{
    return warehouse_run(w, RECORD, DB_ARGS(source_name, text_number(a, w->run_id), why->message),
                         err);
}

bool fetch_failures_forget_earlier(const warehouse *w, arena *a, names sources, dv_error *err)
{
    return warehouse_run(w, FORGET, DB_ARGS(db_array_text(a, sources), text_number(a, w->run_id)),
                         err);
}

const db_rows *fetch_failures_list(const warehouse *w, arena *a, dv_error *err)
{
    return warehouse_query(w, a, "SELECT source, reason FROM {ledger}.failures", DB_NO_ARGS, err);
}
