#include "vault/run/delivery_match.h"

#include "common/base/address.h"
#include "stage/archive/archive.h"
#include "stage/storage/storage.h"

/* The files of a held batch are looked at again: one of its parts may have been taken away. */
static const char SEEN[] =
    "SELECT i.identity IS NOT DISTINCT FROM f.identity AND (source, name) NOT IN\n"
    "       (SELECT source, (SELECT name FROM {ledger}.files WHERE batch_id = b.batch_id AND part = 0)\n"
    "          FROM {ledger}.batches b WHERE " LEDGER_OPEN
    " AND hold <> 'late'),\n"
    "       CASE WHEN i.identity = f.identity THEN i.sha256 END\n"
    "  FROM unnest($1::text[], $2::text[], $3::text[])\n"
    "       WITH ORDINALITY f(source, name, identity, position)\n"
    "  LEFT JOIN {ledger}.inbox i USING (source, name) ORDER BY position";

static const char SEEN_BEFORE[] = "SELECT name, identity FROM {ledger}.inbox WHERE source = $1";

/* The batches of a delivery's date $2. If it is undated, also the newest under its names $3. */
static const char CANDIDATES[] =
    "SELECT batch_id FROM {ledger}.batches WHERE source = $1 AND extract_dts = $2\n"
    "UNION ALL\n"
    "(SELECT batch_id FROM {ledger}.files f WHERE $4 AND name = ANY ($3)\n"
    "    AND (SELECT source FROM {ledger}.batches b WHERE b.batch_id = f.batch_id) = $1\n"
    "  ORDER BY batch_id DESC LIMIT 1)";

static const char BATCH_BETWEEN[] =
    "SELECT FROM {ledger}.batches WHERE source = $1 AND extract_dts > $2 AND extract_dts < $3\n"
    "   AND status NOT IN ('skipped', 'replaced') LIMIT 1";

/* Takes out of `found` the deliveries that the ledger has seen as they are. */
static bool drop_seen(const warehouse *w, arena *a, names sources, deliveries *found, dv_error *err)
{
    names columns[3] = {{0}};
    for (size_t i = 0; i < sources.count; i++)
        for (size_t d = 0; d < found[i].count; d++)
            for (size_t f = 0; f < found[i].items[d].file_count; f++) {
                const batch_file *file = &found[i].items[d].files[f];
                names_add(a, &columns[0], sources.items[i]);
                names_add(a, &columns[1], file->name);
                names_add(a, &columns[2], file->identity);
            }
    if (!w->exists || columns[0].count == 0)
        return true;
    const db_rows *seen =
        warehouse_query(w, a, SEEN,
                        DB_ARGS(db_array_text(a, columns[0]), db_array_text(a, columns[1]),
                                db_array_text(a, columns[2])),
                        err);
    for (size_t i = 0, row = 0; seen && i < sources.count; i++) {
        const deliveries all = found[i];
        found[i] = (deliveries){0};
        for (size_t d = 0; d < all.count; d++) {
            bool unseen = false;
            for (size_t f = 0; f < all.items[d].file_count; f++, row++) {
                batch_file *file = &all.items[d].files[f];
                unseen |= !db_boolean(seen, row, 0);
                /* So that a held batch's files are not downloaded at each run. */
                if (address_is_remote(file->path))
                    file->sha256 = db_text(seen, row, 1);
            }
            if (unseen)
                *ARENA_PUSH(a, found[i].items, found[i].count) = all.items[d];
        }
    }
    return seen != NULL;
}

/* A bucket's folder without objects is an empty inbox only if the source has read a file in it. */
static bool check_vacant_folder(const warehouse *w, arena *a, const source *s, dv_error *err)
{
    const char *folder = inbox_vacant_folder(a, s);
    if (!folder)
        return true;
    const db_rows *seen =
        w->exists ? warehouse_query(w, a, SEEN_BEFORE, DB_ARGS(s->name), err) : &(db_rows){0};
    if (!seen)
        return false;
    for (size_t i = 0; i < seen->count; i++) {
        const char *path = arena_printf(a, "%s%s", folder, db_text(seen, i, 0));
        if (storage_was_at(db_text(seen, i, 1), path))
            return true;
    }
    error_set(err, DV_FAILED,
              "source \"%s\": folder \"%s\" has no object, and no file has been read from it",
              s->name, folder);
    return error_hint(
        err,
        "Correct \"files\". If the first file is yet to come, put an object named .keep there.");
}

static bool list_source(const warehouse *w, arena *a, inbox *box, const source *s, deliveries *out,
                        dv_error *err)
{
    if (!inbox_list(box, s, out, err))
        return false;
    return check_vacant_folder(w, a, s, err);
}

/* False unless the error is that of a remote inbox, and `fault` can take it. */
static bool set_aside(arena *a, const source *s, deliveries *found, const dv_error **fault,
                      dv_error *err)
{
    if (!fault || err->code != DV_FAILED || !inbox_is_remote(s))
        return false;
    dv_error *copy = ARENA_NEW(a, dv_error, 1);
    *copy = *err;
    *fault = copy;
    *found = (deliveries){0};
    *err = (dv_error){0};
    return true;
}

deliveries *delivery_match_reachable(const warehouse *w, arena *a, inbox *box, names sources,
                                     const dv_error **faults, dv_error *err)
{
    deliveries *found = ARENA_NEW(a, deliveries, sources.count);
    for (size_t i = 0; i < sources.count; i++) {
        const source *s = model_source(w->model, sources.items[i]);
        if (s->kind != SOURCE_FILES || list_source(w, a, box, s, &found[i], err))
            continue;
        if (!set_aside(a, s, &found[i], faults ? &faults[i] : NULL, err))
            return NULL;
    }
    if (!drop_seen(w, a, sources, found, err))
        return NULL;
    for (size_t i = 0; i < sources.count; i++)
        for (size_t d = 0; d < found[i].count; d++) {
            if (inbox_examine(box, &found[i].items[d], err))
                continue;
            const source *s = model_source(w->model, sources.items[i]);
            if (!set_aside(a, s, &found[i], faults ? &faults[i] : NULL, err))
                return NULL;
        }
    return found;
}

deliveries *delivery_match_unseen(const warehouse *w, arena *a, inbox *box, names sources,
                                  dv_error *err)
{
    return delivery_match_reachable(w, a, box, sources, NULL, err);
}

/* Inboxes are often compressed in place some time after they have been loaded. */
static bool was_gzipped(const batch_file *now, const batch_file *then)
{
    return batch_same_name(now->name, then->name) && strlen(now->name) > strlen(then->name);
}

/* A delivery with fewer files may be what is left of a loaded batch's parts. */
static const batch_file *counterpart(const delivery *d, size_t i, const batch *b)
{
    if (d->file_count == b->file_count)
        return &b->files[i];
    for (size_t k = 0; b->loaded_before && d->file_count < b->file_count && k < b->file_count; k++)
        if (batch_same_name(d->files[i].name, b->files[k].name))
            return &b->files[k];
    return NULL;
}

bool delivery_match_same_bytes(arena *a, const delivery *d, const batch *b, bool *same,
                               dv_error *err)
{
    *same = true;
    for (size_t i = 0; *same && i < d->file_count; i++) {
        const batch_file *then = counterpart(d, i, b);
        *same = then && (d->files[i].bytes == then->bytes || was_gzipped(&d->files[i], then));
    }
    for (size_t i = 0; *same && i < d->file_count; i++) {
        batch_file *file = &d->files[i];
        const batch_file *then = counterpart(d, i, b);
        if (!file->sha256 && !archive_checksum(a, file, err))
            return false;
        const char *digest = file->sha256;
        if (was_gzipped(file, then))
            digest = archive_unpacked_sha256(a, file, err);
        /* A damaged gzip file merely differs. */
        if (!digest && err->code != DV_BAD_INPUT)
            return false;
        *same = text_equal(digest, then->sha256);
    }
    return true;
}

static batch *newer(batch *x, batch *y)
{
    return x && x->id > y->id ? x : y;
}

/* Undated names may rotate, as monday.csv and tuesday.csv do. If other batches have come since, old
 * bytes with a new modification time are no duplicate: they change the data back. */
static bool check_rotation(const warehouse *w, arena *a, const delivery *d, delivery_match *found,
                           dv_error *err)
{
    const batch *same = found->same;
    if (!same || d->dated || batch_file_is_one_off(&d->files[0]) || batch_is_open(same) ||
        same != found->same_name || was_gzipped(&d->files[0], &same->files[0]))
        return true;
    const db_rows *between = warehouse_query(
        w, a, BATCH_BETWEEN,
        DB_ARGS(same->source, clock_iso(a, same->extract_dts), clock_iso(a, d->extract_dts)), err);
    if (between && between->count > 0)
        found->same = NULL;
    return between != NULL;
}

bool delivery_match_judge(const warehouse *w, arena *a, const source *s, const delivery *d,
                          delivery_match *out, dv_error *err)
{
    *out = (delivery_match){0};
    names files = {0};
    for (size_t i = 0; i < d->file_count; i++)
        names_add(a, &files, d->files[i].name);
    batches known;
    if (!ledger_find(w, a, CANDIDATES,
                     DB_ARGS(s->name, clock_iso(a, d->extract_dts), db_array_text(a, files),
                             d->dated ? "f" : "t"),
                     &known, err))
        return false;
    if (!delivery_match_among(a, d, known, out, err))
        return false;
    return check_rotation(w, a, d, out, err);
}

bool delivery_match_among(arena *a, const delivery *d, batches known, delivery_match *out,
                          dv_error *err)
{
    *out = (delivery_match){0};
    batch *last_in_inbox = NULL;
    for (batch *b = known.items; b < known.items + known.count; b++) {
        if (!batch_shares_name(b, d->files, d->file_count))
            continue;
        out->same_name = newer(out->same_name, b);
        if (b->status == BATCH_LOADED)
            out->loaded = newer(out->loaded, b);
        if (!b->one_off && !batch_file_is_one_off(&d->files[0]))
            last_in_inbox = newer(last_in_inbox, b);
    }
    /* Under its own name only the bytes last seen count: A, B, A are three batches. */
    for (batch *b = known.items; !out->same && b < known.items + known.count; b++) {
        bool same = false;
        if ((!out->same_name || b == out->same_name || b == last_in_inbox) &&
            !delivery_match_same_bytes(a, d, b, &same, err))
            return false;
        out->same = same ? b : NULL;
    }
    return true;
}

/* An undated name comes again and again. The next full extract supersedes the last, but the next
 * delta may have other rows. So it replaces only a batch of its day that the user has rolled back,
 * or whose files were never complete. */
static bool supersedes(const source *s, const delivery *d, const batch *open)
{
    if (s->full)
        return open->status == BATCH_ROLLED_BACK ||
               (open->status == BATCH_HELD && open->hold != HOLD_LATE);
    return d->extract_dts / ONE_DAY == open->extract_dts / ONE_DAY &&
           (open->status == BATCH_ROLLED_BACK || open->hold == HOLD_CHECKSUM ||
            open->hold == HOLD_STALLED);
}

bool delivery_match_replaces(const source *s, const delivery *d, const batch *open)
{
    if (open->status == BATCH_STAGED)
        return false;
    const bool has_its_date = d->extract_dts == open->extract_dts;
    if (batch_shares_name(open, d->files, d->file_count))
        return has_its_date || (!d->dated && supersedes(s, d, open));
    /* A full extract that is given by hand corrects one of any name. */
    return has_its_date && s->full && batch_file_is_one_off(&d->files[0]) && supersedes(s, d, open);
}

batch_file *delivery_match_copy_files(arena *a, const batch_file *files, size_t count)
{
    return memcpy(ARENA_NEW(a, batch_file, count), files, count * sizeof *files);
}

batch *delivery_match_batch(arena *a, const source *s, const delivery *d, const batch *replaced)
{
    batch *b = ARENA_NEW(a, batch, 1);
    *b = (batch){.source = s->name,
                 .extract_dts = d->extract_dts,
                 .arrival = replaced ? replaced->arrival : 0,
                 .load_dts = NO_INSTANT,
                 .one_off = s->kind == SOURCE_FILES && batch_file_is_one_off(&d->files[0]),
                 .added = s->watermark != NULL, /* it has new rows, and corrects nothing */
                 .files = delivery_match_copy_files(a, d->files, d->file_count),
                 .file_count = d->file_count};
    return b;
}
