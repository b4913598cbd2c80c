#include "vault/run/archive_guard.h"

#include "common/base/disk.h"
#include "common/model/identifier.h"
#include "stage/archive/archive.h"
#include "vault/replay/surrogate_keys.h"
#include "vault/target/target_ops.h"

static const char FILES[] =
    "SELECT source, name, coalesce(rewritten_sha256, sha256)\n"
    "  FROM {ledger}.batches JOIN {ledger}.files USING (batch_id)\n"
    " WHERE part = 0 ORDER BY batch_id DESC";

static bool check_files(const warehouse *w, arena *a, dv_error *err)
{
    const db_rows *files = warehouse_query(w, a, FILES, DB_NO_ARGS, err);
    if (!files || files->count == 0)
        return files != NULL;
    for (size_t i = 0; i < files->count; i++) {
        const batch_file file = {.name = db_text(files, i, 1), .sha256 = db_text(files, i, 2)};
        if (archive_has(a, w->model, db_text(files, i, 0), &file))
            return true;
    }
    error_set(err, DV_FAILED, "the archive \"%s\" is missing", w->model->archive);
    error_detail(
        err, "The warehouse has batches, and that folder has neither their files nor a journal.");
    return error_hint(
        err,
        "Mount or restore it, or correct \"archive\" under [warehouse]. If it is lost "
        "for good, create an empty file \"%s/journal.jsonl\" to go on without the "
        "old files.",
        w->model->archive);
}

bool archive_guard_check(const warehouse *w, arena *a, dv_error *err)
{
    journal_standing standing = JOURNAL_OURS;
    if (!journal_compare(w, a, &standing, err))
        return false;
    if (standing == JOURNAL_OURS)
        return true;
    if (standing != JOURNAL_ABSENT)
        return journal_refuse(w, a, standing, err);
    if (!w->exists)
        return true;
    return check_files(w, a, err);
}

static bool refuse_without_journal(const warehouse *w, dv_error *err)
{
    error_set(err, DV_FAILED, "there is nothing to rebuild from: the archive \"%s\" has no journal",
              w->model->archive);
    return error_hint(err,
                      "Mount it, restore its journal.jsonl, or correct \"archive\" under "
                      "[warehouse]. If only its files are left, put them into the inbox with "
                      "\"dvload archive get FILE... -o DIR\", and give \"dvload run\".");
}

static names checksums_of(arena *a, batches journal, const source *s)
{
    names checksums = {0};
    for (const batch *b = journal.items; b < journal.items + journal.count; b++)
        for (size_t i = 0; i < b->file_count && text_equal(b->source, s->name); i++)
            names_add(a, &checksums, batch_file_stored_sha256(&b->files[i]));
    return checksums;
}

/* An erasure that is not finished has left the files that it rewrote. */
static bool is_superseded(arena *a, const model *m, batches journal, const char *path)
{
    const size_t digits = strcspn(strrchr(path, '/'), "_");
    const char *name = strrchr(path, '/') + digits;
    for (const batch *b = journal.items; b < journal.items + journal.count; b++)
        for (const batch_file *f = b->files; f < b->files + b->file_count; f++) {
            if (!f->rewritten_sha256)
                continue;
            const char *own = strrchr(archive_path(a, m, b->source, f), '/') + digits;
            if (strncmp(name, own, strlen(own)) == 0)
                return true;
        }
    return false;
}

/* A query on the stage is left out: a replay that fails leaves its output behind. */
bool archive_guard_check_journal(const warehouse *w, arena *a, journal_standing standing,
                                 batches journal, dv_error *err)
{
    const model *m = w->model;
    if (standing == JOURNAL_ABSENT)
        return refuse_without_journal(w, err);
    names unlisted = {0};
    for (const source *s = m->sources; s < m->sources + m->source_count; s++)
        if (s->kind != SOURCE_STAGE_QUERY)
            archive_list_others(a, m, s->name, checksums_of(a, journal, s), &unlisted);
    const names others = unlisted;
    unlisted = (names){0};
    for (size_t i = 0; i < others.count; i++)
        if (!is_superseded(a, m, journal, others.items[i]))
            names_add(a, &unlisted, others.items[i]);
    if (unlisted.count == 0)
        return true;
    error_set(err, DV_FAILED, "the journal of the archive \"%s\" lacks %zu of its files",
              m->archive, unlisted.count);
    error_detail(err, "It may be cut off or out of date. It lacks:\n%s",
                 names_join(a, identifier_sorted(a, unlisted), "\n"));
    return error_hint(
        err,
        "Restore the whole journal.jsonl. Or get those files back with \"dvload archive get FILE... "
        "-o DIR\", move them out of the archive and replay again. What you got back loads from the "
        "inbox with the next \"dvload run\".");
}

/* The surrogate keys beside a journal that was lost may be lost too, or be another database's. */
bool archive_guard_claim(const warehouse *w, arena *a, dv_error *err)
{
    bool anew = false;
    if (!disk_make_folder(a, w->model->archive, "", err) || !journal_claim(w, &anew, err))
        return false;
    for (const target *t = w->model->targets;
         anew && t < w->model->targets + w->model->target_count; t++)
        if (target_ops_of(t)->has_surrogate_key && !surrogate_keys_save_again(w, a, t, err))
            return false;
    return true;
}
