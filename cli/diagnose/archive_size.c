#include "cli/diagnose/archive_size.h"

#include "cli/output/humanize.h"
#include "stage/archive/archive_folder.h"

static const char DELIVERED[] =
    "SELECT coalesce(sum(bytes), 0) FROM (\n"
    "    SELECT DISTINCT name, sha256, bytes FROM {ledger}.batches JOIN {ledger}.files USING (batch_id)\n"
    "     WHERE source = $1 AND NOT pruned) stored";

/* The period starts at an extract, whose own files do not count. 31 days hold one whole copy of a
 * daily extract. */
static const char RECENT[] =
    "WITH kept AS (\n"
    "    SELECT batch_id, extract_dts, max(extract_dts) OVER () AS newest\n"
    "      FROM {ledger}.batches WHERE source = $1 AND NOT pruned),\n"
    "period AS (\n"
    "    SELECT coalesce(max(extract_dts) FILTER (WHERE extract_dts <= newest - interval '31 days'),\n"
    "                    min(extract_dts)) AS since FROM kept)\n"
    "SELECT DISTINCT name, coalesce(rewritten_sha256, sha256),\n"
    "       extract(epoch FROM newest - since)::bigint\n"
    "  FROM period, kept JOIN {ledger}.files USING (batch_id)\n"
    " WHERE extract_dts > since AND newest >= since + interval '1 day'";

static bool add_source(const session *s, arena *a, const char *name, archive_size *size,
                       dv_error *err)
{
    size->bytes += archive_folder_bytes(s->model, name);
    if (!s->warehouse->exists)
        return true;
    const db_rows *delivered = warehouse_query(s->warehouse, a, DELIVERED, DB_ARGS(name), err);
    const db_rows *recent =
        delivered ? warehouse_query(s->warehouse, a, RECENT, DB_ARGS(name), err) : NULL;
    if (!recent)
        return false;
    size->delivered_bytes += db_integer(delivered, 0, 0);
    if (recent->count == 0)
        return true;
    const char *folder = archive_source_folder(a, s->model, name);
    int64_t grown = 0;
    for (size_t i = 0; i < recent->count; i++) {
        const batch_file file = {.name = db_text(recent, i, 0), .sha256 = db_text(recent, i, 1)};
        archived_file found;
        if (archive_find(a, folder, archive_entry(a, &file), &found))
            grown += found.stored_bytes;
    }
    if (size->bytes_per_day < 0)
        size->bytes_per_day = 0;
    size->bytes_per_day += grown * DAY_SECONDS / db_integer(recent, 0, 2);
    return true;
}

bool archive_size_find(const session *s, archive_size *out, dv_error *err)
{
    *out = (archive_size){.bytes_per_day = -1};
    arena *a = arena_new();
    bool ok = true;
    for (size_t i = 0; ok && i < s->model->source_count; i++)
        if (session_wants(s, s->model->sources[i].name))
            ok = add_source(s, a, s->model->sources[i].name, out, err);
    arena_free(a);
    return ok;
}

const char *archive_size_sentence(arena *a, archive_size size)
{
    const char *growth =
        size.bytes_per_day < 0
            ? ""
            : arena_printf(a, ", and grow by %s a day", humanize_bytes(a, size.bytes_per_day));
    return arena_printf(a, "The archive's files take %s for %s delivered%s.",
                        humanize_bytes(a, size.bytes), humanize_bytes(a, size.delivered_bytes),
                        growth);
}
