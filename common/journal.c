#include "common/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/ledger_schema.h"

enum { JOURNAL_FORMAT = 1 };

static const char LEDGER_HEAD[] = "SELECT id, revision FROM {ledger}.warehouse";

static const char NEWS[] =
    "SELECT -1, revision::text, id FROM {ledger}.warehouse\n"
    "UNION ALL SELECT revision, 'batch', (({record}) - 'state' - 'revision')::text\n"
    "            FROM {ledger}.batches b WHERE revision > $1\n"
    "UNION ALL SELECT revision, 'column_order', (to_jsonb(c) - 'revision')::text\n"
    "            FROM {ledger}.column_orders c WHERE revision > $1\n"
    "ORDER BY 1";

typedef struct {
    const char *path;
    int fd;
    char *text;
    size_t size;
    size_t whole; /* up to the last line end: a crash may have left part of a line behind it */
    const char *warehouse_id;
    int64_t revision; /* 0 if it has no entry */
} journal_file;

static bool damaged(const journal_file *f, dv_error *err)
{
    error_set(err, DV_FAILED, "the archive's journal \"%s\" is damaged", f->path);
    return error_hint(err,
                      "Restore it from a backup. If the database is intact, you may instead "
                      "remove it: the next run writes it anew from the ledger.");
}

static json_t *line_at(const journal_file *f, const char *start)
{
    const char *end = memchr(start, '\n', (size_t)(f->text + f->whole - start));
    return json_loadb(start, (size_t)(end - start), 0, NULL);
}

static bool read_ends(arena *a, journal_file *f, dv_error *err)
{
    const char *last_end = memrchr(f->text, '\n', f->size);
    const char *before = last_end ? memrchr(f->text, '\n', (size_t)(last_end - f->text)) : NULL;
    if (!before)
        return true;
    f->whole = (size_t)(last_end - f->text) + 1;
    json_t *first = line_at(f, f->text);
    json_t *last = line_at(f, before + 1);
    const json_int_t format = json_integer_value(json_object_get(first, "format"));
    f->warehouse_id = arena_copy(a, json_string_value(json_object_get(first, "warehouse")));
    f->revision = json_integer_value(json_object_get(last, "revision"));
    json_decref(first);
    json_decref(last);
    if (format > JOURNAL_FORMAT) {
        error_set(err, DV_FAILED, "cannot read the format of the archive's journal \"%s\"",
                  f->path);
        return error_hint(err, "This dvload reads format %d. Use a newer one.", JOURNAL_FORMAT);
    }
    return (f->warehouse_id && f->revision > 0) || damaged(f, err);
}

/* Locks it until close_journal, which is due also after a failure. */
static bool open_journal(arena *a, const model *m, bool writing, journal_file *f, dv_error *err)
{
    *f = (journal_file){.path = arena_printf(a, "%s/journal.jsonl", m->archive)};
    f->fd = open(f->path, O_CLOEXEC | (writing ? O_RDWR | O_CREAT : O_RDONLY), 0666);
    if (f->fd < 0 && errno == ENOENT && writing && mkdir(m->archive, 0777) == 0)
        f->fd = open(f->path, O_CLOEXEC | O_RDWR | O_CREAT, 0666);
    if (f->fd < 0 && errno == ENOENT && !writing)
        return true;
    struct stat status;
    if (f->fd < 0 || flock(f->fd, writing ? LOCK_EX : LOCK_SH) != 0 || fstat(f->fd, &status) != 0)
        return error_system(err, "could not open \"%s\"", f->path);
    if (status.st_size == 0)
        return true;
    char *text = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_SHARED, f->fd, 0);
    if (text == MAP_FAILED)
        return error_system(err, "could not read \"%s\"", f->path);
    f->text = text;
    f->size = (size_t)status.st_size;
    return read_ends(a, f, err);
}

static void close_journal(journal_file *f)
{
    if (f->text)
        munmap(f->text, f->size);
    if (f->fd >= 0)
        close(f->fd);
}

static journal_standing standing_of(const journal_file *f, const char *id, int64_t revision)
{
    if (f->revision > 0 && revision > 0 && !text_equal(f->warehouse_id, id))
        return JOURNAL_FOREIGN;
    return f->revision > revision ? JOURNAL_AHEAD : JOURNAL_OURS;
}

static bool refuse(const warehouse *w, journal_standing standing, dv_error *err)
{
    if (standing == JOURNAL_FOREIGN) {
        error_set(err, DV_FAILED, "the archive \"%s\" belongs to another warehouse",
                  w->model->archive);
        return error_hint(err,
                          "Check the database URL and \"archive\" under [warehouse]. Only an "
                          "empty database can take an archive over, by \"dvload replay\".");
    }
    error_set(err, DV_FAILED, "the archive \"%s\" is ahead of this warehouse", w->model->archive);
    error_detail(err,
                 "It records batches that the database lacks, as when the database is new, is "
                 "another one, or was restored from a backup.");
    return error_hint(err,
                      "If this is the right database, \"dvload replay\" brings it up to date "
                      "from the archive, and \"dvload replay --from start\" loads it anew.");
}

/* The journal is read first, so that what another process commits meanwhile is not "ahead". */
bool journal_compare(const warehouse *w, arena *a, journal_standing *out, dv_error *err)
{
    journal_file f;
    bool exists = w->exists;
    bool ok = open_journal(a, w->model, false, &f, err);
    close_journal(&f);
    ok = ok && (exists || ledger_exists(w, &exists, err));
    const db_rows *head = ok && exists ? warehouse_query(w, a, LEDGER_HEAD, DB_NO_ARGS, err) : NULL;
    if (head && f.fd < 0 && db_integer(head, 0, 1) > 0)
        warehouse_note(
            w, arena_printf(
                   a,
                   "The archive \"%s\" has no journal, though the warehouse has batches. If it has "
                   "moved or is not mounted, put that right: a replay needs its files.",
                   w->model->archive));
    *out = head ? standing_of(&f, db_text(head, 0, 0), db_integer(head, 0, 1))
                : standing_of(&f, NULL, 0);
    return ok && (head || !exists);
}

bool journal_check(const warehouse *w, arena *a, dv_error *err)
{
    journal_standing standing = JOURNAL_OURS;
    return journal_compare(w, a, &standing, err) &&
           (standing == JOURNAL_OURS || refuse(w, standing, err));
}

static bool append(const journal_file *f, const db_rows *news, dv_error *err)
{
    buffer lines = {0};
    if (f->whole == 0)
        buffer_printf(&lines, "{\"format\": %d, \"warehouse\": \"%s\"}\n", JOURNAL_FORMAT,
                      db_text(news, 0, 2));
    for (size_t i = 1; i < news->count; i++)
        buffer_printf(&lines, "{\"revision\": %s, \"%s\": %s}\n", db_text(news, i, 0),
                      db_text(news, i, 1), db_text(news, i, 2));
    bool ok = f->whole == f->size || ftruncate(f->fd, (off_t)f->whole) == 0;
    for (size_t done = 0; ok && done < lines.length;) {
        const ssize_t written =
            pwrite(f->fd, lines.data + done, lines.length - done, (off_t)(f->whole + done));
        ok = written > 0;
        done += ok ? (size_t)written : 0;
    }
    if (!ok)
        error_system(err, "could not write \"%s\"", f->path);
    buffer_free(&lines);
    return ok;
}

static bool flush(const journal_file *f, const model *m, dv_error *err)
{
    const int folder = open(m->archive, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    const bool ok = (folder >= 0 && fdatasync(f->fd) == 0 && fsync(folder) == 0) ||
                    error_system(err, "could not write \"%s\"", f->path);
    if (folder >= 0)
        close(folder);
    return ok;
}

bool journal_sync(const warehouse *w, bool durable, dv_error *err)
{
    arena *a = arena_new();
    journal_file f;
    sql *q = sql_new(a, w->names);
    sql_bind_template(q, "record", LEDGER_BATCH_JSON);
    const db_rows *news =
        open_journal(a, w->model, true, &f, err)
            ? sql_query(w->conn, q, NEWS, DB_ARGS(text_number(a, f.revision)), err)
            : NULL;
    const journal_standing standing =
        news ? standing_of(&f, db_text(news, 0, 2), db_integer(news, 0, 1)) : JOURNAL_OURS;
    const bool ok = news && (standing == JOURNAL_OURS || refuse(w, standing, err)) &&
                    (news->count == 1 || append(&f, news, err)) &&
                    (!durable || flush(&f, w->model, err));
    close_journal(&f);
    arena_free(a);
    return ok;
}

static bool take_entry(arena *a, const json_t *entry, journal_contents *out)
{
    const json_t *order = json_object_get(entry, "column_order");
    if (order) {
        const column_order taken = {
            arena_copy(a, json_string_value(json_object_get(order, "payload"))),
            ledger_names_from_json(a, json_object_get(order, "columns"))};
        *ARENA_PUSH(a, out->orders.items, out->orders.count) = taken;
        return taken.payload != NULL;
    }
    const batch *b = ledger_batch_from_json(a, json_object_get(entry, "batch"));
    if (!b)
        return false;
    /* Ids rise with few exceptions, so the place is near the end. */
    size_t at = out->batches.count;
    while (at > 0 && out->batches.items[at - 1].id >= b->id)
        at--;
    if (at == out->batches.count || out->batches.items[at].id != b->id) {
        *ARENA_PUSH(a, out->batches.items, out->batches.count) = *b;
        memmove(&out->batches.items[at + 1], &out->batches.items[at],
                (out->batches.count - 1 - at) * sizeof *b);
    }
    out->batches.items[at] = *b;
    return true;
}

bool journal_read(arena *a, const model *m, journal_contents *out, dv_error *err)
{
    journal_file f;
    bool ok = open_journal(a, m, false, &f, err);
    *out = (journal_contents){.warehouse_id = f.warehouse_id, .revision = f.revision};
    const char *end = ok && f.whole > 0 ? memchr(f.text, '\n', f.whole) : NULL;
    for (; ok && end && end + 1 < f.text + f.whole; end = rawmemchr(end + 1, '\n')) {
        json_t *entry = line_at(&f, end + 1);
        ok = take_entry(a, entry, out) || damaged(&f, err);
        json_decref(entry);
    }
    close_journal(&f);
    return ok;
}
