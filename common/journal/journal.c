#include "common/journal/journal.h"

#include <unistd.h>

#include "common/journal/journal_file.h"
#include "common/ledger/ledger_schema.h"
#include "common/ledger/migrate.h"

/* Identifies a database. A standby that takes over has the same place; a restored dump or a
 * copied database has another. */
#define PLACE                                                                                      \
    "((SELECT system_identifier FROM pg_control_system()) || '/' ||\n"                             \
    " (SELECT oid FROM pg_database WHERE datname = current_database()))"

#define HEAD_COLUMNS "id, revision, holder, former_holder, takeover_revision"
enum { AT_ID, AT_REVISION, AT_HOLDER, AT_FORMER_HOLDER, AT_TAKEOVER_REVISION, AT_SAME_PLACE };

static const char HEAD[] = "SELECT " HEAD_COLUMNS " FROM {ledger}.warehouse";
static const char HEAD_AND_PLACE[] =
    "SELECT " HEAD_COLUMNS ", place = " PLACE " FROM {ledger}.warehouse";

static const char NEW_REVISIONS[] =
    "SELECT revision, 'batch', (({record}) - 'state' - 'revision')::text, batch_id\n"
    "  FROM {ledger}.batches b WHERE revision > $1\n"
    "UNION ALL SELECT revision, 'column_order', (to_jsonb(c) - 'revision')::text, 0\n"
    "            FROM {ledger}.column_orders c WHERE revision > $1\n"
    "UNION ALL SELECT revision, 'erasure', (to_jsonb(e) - 'revision' - 'finished')::text, erasure_id\n"
    "            FROM {ledger}.erasures e WHERE revision > $1\n"
    "UNION ALL SELECT takeover_revision, 'takeover', takeover::text, -1\n"
    "            FROM {ledger}.warehouse WHERE takeover_revision > $1\n"
    "UNION ALL SELECT baseline_revision, 'baseline', jsonb_build_object('sha256', baseline)::text, 0\n"
    "            FROM {ledger}.warehouse WHERE baseline_revision > $1\n"
    "UNION ALL SELECT renames_revision, 'renames', to_jsonb(renames)::text, 0\n"
    "            FROM {ledger}.warehouse\n"
    "           WHERE renames_revision > $1 AND renames_revision <= revision\n"
    "ORDER BY 1, 4";

static const char TAKE_OVER[] =
    "UPDATE {ledger}.warehouse\n"
    "   SET id = $1, former_holder = $2, holder = $4, place = " PLACE
    ",\n"
    "       revision = $3::bigint + 1, takeover_revision = $3::bigint + 1,\n"
    "       takeover = jsonb_build_object('database', current_database(), 'host', $5::text,\n"
    "                                     'at', $6::text)";

/* Records of an older format lack fields, so all are written again. */
static const char REVISE_ALL[] =
    "WITH next AS (UPDATE {ledger}.warehouse SET revision = revision + 1 RETURNING revision)\n"
    "UPDATE {ledger}.batches SET revision = (SELECT revision FROM next)";

/* `head` is NULL if there is no ledger. */
static journal_standing standing_of(const journal_file *f, const db_rows *head)
{
    const int64_t revision = head ? db_integer(head, 0, AT_REVISION) : 0;
    if (f->fd < 0)
        return JOURNAL_ABSENT;
    if (f->revision == 0)
        return JOURNAL_OURS;
    if (revision == 0)
        return JOURNAL_AHEAD;
    if (!text_equal(f->warehouse_id, db_text(head, 0, AT_ID)))
        return JOURNAL_FOREIGN;
    if (text_equal(f->holder, db_text(head, 0, AT_HOLDER)))
        return f->revision > revision ? JOURNAL_AHEAD : JOURNAL_OURS;
    /* The ledger commits a takeover before the journal hears of it. */
    const bool lacks_our_takeover = text_equal(f->holder, db_text(head, 0, AT_FORMER_HOLDER)) &&
                                    f->revision < db_integer(head, 0, AT_TAKEOVER_REVISION);
    return lacks_our_takeover ? JOURNAL_OURS : JOURNAL_TAKEN;
}

static const char *text_in(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "?";
}

static bool refuse_taken(const warehouse *w, const journal_file *f, dv_error *err)
{
    const json_int_t known_erasures = w->erasures ? (json_int_t)w->erasures->count : 0;
    bool lacks_erasure = false;
    error_set(err, DV_FAILED, "the archive \"%s\" serves another database", f->folder);
    json_t *entry = NULL;
    for (size_t at = 0; journal_file_next(f, &at, &entry); json_decref(entry)) {
        const json_t *erasure_id = json_object_get(json_object_get(entry, "erasure"), "erasure_id");
        lacks_erasure |= json_integer_value(erasure_id) > known_erasures;
        const json_t *takeover = json_object_get(entry, "takeover");
        if (takeover)
            error_set(err, DV_FAILED,
                      "the archive \"%s\" was taken over by database \"%s\" at %s, from host %s",
                      f->folder, text_in(takeover, "database"), text_in(takeover, "at"),
                      text_in(takeover, "host"));
    }
    error_detail(err, "An archive serves one database. Nothing was changed in this one.");
    /* Without this journal the keys would load again, and no rewritten file would be found. */
    if (lacks_erasure)
        return error_hint(
            err,
            "Keys have been erased since, and this database may still have them. Give \"dvload replay --take-over\" to catch up with the archive.");
    return error_hint(
        err,
        "To catch up with the archive, as after a restore, give \"dvload replay --take-over\". It "
        "follows what was loaded, rolled back and skipped there. To keep this database as it is, and "
        "give up the batches that it lacks, move \"%s\" away; the next \"dvload run\" writes it anew.",
        f->path);
}

static bool refuse(const warehouse *w, const journal_file *f, journal_standing standing,
                   dv_error *err)
{
    if (standing == JOURNAL_TAKEN)
        return refuse_taken(w, f, err);
    if (standing == JOURNAL_FOREIGN) {
        error_set(err, DV_FAILED, "the archive \"%s\" belongs to another warehouse", f->folder);
        return error_hint(err,
                          "Check the database URL and \"archive\" under [warehouse]. Only an "
                          "empty database can take an archive over, by \"dvload replay\".");
    }
    error_set(err, DV_FAILED, "the archive \"%s\" is ahead of this warehouse", f->folder);
    error_detail(err,
                 "It records batches that the database lacks, as when the database is new, is "
                 "another one, or was restored from a backup.");
    return error_hint(err,
                      "If this is the right database, \"dvload replay\" brings it up to date "
                      "from the archive, and \"dvload replay --from start\" loads it anew.");
}

bool journal_refuse(const warehouse *w, arena *a, journal_standing standing, dv_error *err)
{
    journal_file f;
    if (journal_file_open(a, w->model, JOURNAL_READ, &f, err))
        refuse(w, &f, standing, err);
    journal_file_close(&f);
    return false;
}

/* The journal is read first, so that what another process commits meanwhile is not "ahead". */
bool journal_compare(const warehouse *w, arena *a, journal_standing *out, dv_error *err)
{
    journal_file f;
    bool exists = w->exists;
    const bool opened = journal_file_open(a, w->model, JOURNAL_READ, &f, err);
    journal_file_close(&f);
    if (!opened)
        return false;
    if (!exists && !ledger_exists(w, &exists, err))
        return false;
    const db_rows *head = NULL;
    if (exists) {
        head = warehouse_query(w, a, HEAD, DB_NO_ARGS, err);
        if (!head)
            return false;
    }
    *out = standing_of(&f, head);
    return true;
}

/* The ledger's head, if the journal is ours. */
static const db_rows *read_head(const warehouse *w, arena *a, const journal_file *f,
                                const char *select, dv_error *err)
{
    const db_rows *head = warehouse_query(w, a, select, DB_NO_ARGS, err);
    if (!head)
        return NULL;
    const journal_standing standing = standing_of(f, head);
    if (standing == JOURNAL_OURS)
        return head;
    refuse(w, f, standing, err);
    return NULL;
}

static const sql *revision_names(const warehouse *w, arena *a)
{
    sql *q = sql_new(a, w->names);
    sql_bind_template(q, "record", LEDGER_BATCH_JSON);
    return q;
}

/* The lines for what the ledger has after that revision. */
static bool list_revisions(const warehouse *w, arena *a, const db_rows *head, int64_t after,
                           buffer *lines, dv_error *err)
{
    const db_rows *revisions = sql_query(w->conn, revision_names(w, a), NEW_REVISIONS,
                                         DB_ARGS(text_number(a, after)), err);
    for (size_t i = 0; revisions && i < revisions->count; i++)
        buffer_printf(lines, "{\"revision\": %s, \"holder\": \"%s\", %s\"%s\": %s}\n",
                      db_text(revisions, i, 0), db_text(head, 0, AT_HOLDER),
                      i + 1 < revisions->count ? "\"more\": true, " : "", db_text(revisions, i, 1),
                      db_text(revisions, i, 2));
    return revisions != NULL;
}

static bool append_new_revisions(const warehouse *w, arena *a, const journal_file *f, dv_error *err)
{
    sql_ask_ahead(w->conn, revision_names(w, a), NEW_REVISIONS,
                  DB_ARGS(text_number(a, f->revision)));
    const db_rows *head = read_head(w, a, f, HEAD, err);
    buffer lines = {0};
    bool ok = head && list_revisions(w, a, head, f->revision, &lines, err);
    if (ok && db_integer(head, 0, AT_REVISION) != f->revision)
        ok = journal_file_append(f, db_text(head, 0, AT_ID), buffer_span(&lines), err);
    buffer_free(&lines);
    return ok;
}

bool journal_rewrite(const warehouse *w, dv_error *err)
{
    arena *a = arena_new();
    journal_file f;
    buffer lines = {0};
    const bool opened = journal_file_open(a, w->model, JOURNAL_CREATE, &f, err);
    const db_rows *head = opened ? read_head(w, a, &f, HEAD, err) : NULL;
    const bool ok = head && list_revisions(w, a, head, 0, &lines, err) &&
                    journal_file_replace(a, &f, db_text(head, 0, AT_ID), buffer_span(&lines), err);
    buffer_free(&lines);
    journal_file_close(&f);
    arena_free(a);
    return ok;
}

bool journal_sync(const warehouse *w, bool durable, dv_error *err)
{
    arena *a = arena_new();
    journal_file f;
    bool ok = journal_file_open(a, w->model, JOURNAL_WRITE, &f, err) &&
              append_new_revisions(w, a, &f, err);
    if (ok && durable)
        ok = journal_file_flush(&f, err);
    journal_file_close(&f);
    arena_free(a);
    return ok;
}

bool journal_take_over(const warehouse *w, arena *a, const journal_contents *journal, dv_error *err)
{
    char host[256] = "";
    (void)gethostname(host, sizeof host - 1);
    return warehouse_run(w, TAKE_OVER,
                         DB_ARGS(journal->warehouse_id, journal->holder,
                                 text_number(a, journal->revision), text_random(a), host,
                                 arena_printf(a, "%.19sZ", clock_iso(a, clock_now()))),
                         err);
}

static bool claim(const warehouse *w, arena *a, const journal_file *f, bool *anew, dv_error *err)
{
    const db_rows *head = read_head(w, a, f, HEAD_AND_PLACE, err);
    if (!head)
        return false;
    const journal_contents ledger = {.warehouse_id = db_text(head, 0, AT_ID),
                                     .holder = f->holder,
                                     .revision = db_integer(head, 0, AT_REVISION)};
    const bool has_place = db_text(head, 0, AT_SAME_PLACE) != NULL;
    const bool is_copy = has_place && !db_boolean(head, 0, AT_SAME_PLACE);
    *anew = f->revision == 0 && ledger.revision > 0;
    if (db_boolean(head, 0, AT_SAME_PLACE) && f->revision == ledger.revision &&
        f->format == LEDGER_FORMAT)
        return true;
    if (is_copy && f->revision > 0)
        warehouse_note(w,
                       "This database is a copy of the one that the archive served. The archive "
                       "serves this one from now on.");
    if (*anew || (is_copy && ledger.revision > 0)) {
        if (!journal_take_over(w, a, &ledger, err))
            return false;
    } else if (!db_boolean(head, 0, AT_SAME_PLACE) &&
               !warehouse_run(w, "UPDATE {ledger}.warehouse SET place = " PLACE, DB_NO_ARGS, err)) {
        return false;
    }
    if (f->revision > 0 && f->format < LEDGER_FORMAT &&
        !warehouse_run(w, REVISE_ALL, DB_NO_ARGS, err))
        return false;
    return append_new_revisions(w, a, f, err);
}

bool journal_claim(const warehouse *w, bool *anew, dv_error *err)
{
    arena *a = arena_new();
    journal_file f;
    const bool ok =
        journal_file_open(a, w->model, JOURNAL_CREATE, &f, err) && claim(w, a, &f, anew, err);
    journal_file_close(&f);
    arena_free(a);
    return ok;
}

static void take_order(arena *a, column_order order, column_orders *orders)
{
    for (size_t i = 0; i < orders->count; i++)
        if (text_equal(orders->items[i].payload, order.payload)) {
            orders->items[i] = order;
            return;
        }
    *ARENA_PUSH(a, orders->items, orders->count) = order;
}

static bool take_erasure(arena *a, const json_t *record, erasures *all)
{
    erasure e;
    if (!erasures_from_json(a, record, &e) || (size_t)e.id > all->count + 1)
        return false;
    if ((size_t)e.id > all->count)
        (void)ARENA_PUSH(a, all->items, all->count);
    all->items[e.id - 1] = e;
    return true;
}

/* Notes where the last line of each batch is, so that the lines it supersedes take no memory. Ids
 * count up from 1, so none is above the number of lines. */
static bool index_entry(arena *a, const json_t *entry, size_t at, size_t *last_lines,
                        size_t line_count, journal_contents *out)
{
    const json_t *order = json_object_get(entry, "column_order");
    if (order) {
        const column_order taken = {
            arena_copy(a, json_string_value(json_object_get(order, "payload"))),
            ledger_names_from_json(a, json_object_get(order, "columns"))};
        take_order(a, taken, &out->orders);
        return taken.payload != NULL;
    }
    const json_t *renames = json_object_get(entry, "renames");
    if (renames) {
        out->renames = ledger_names_from_json(a, renames);
        return true;
    }
    const json_t *erased = json_object_get(entry, "erasure");
    if (erased)
        return take_erasure(a, erased, &out->erasures);
    const json_t *baseline = json_object_get(entry, "baseline");
    if (baseline)
        out->baseline = arena_copy(a, json_string_value(json_object_get(baseline, "sha256")));
    if (baseline || json_object_get(entry, "takeover"))
        return true;
    const json_int_t id =
        json_integer_value(json_object_get(json_object_get(entry, "batch"), "batch_id"));
    if (id < 1)
        return false;
    if ((size_t)id <= line_count)
        last_lines[id - 1] = at;
    if ((size_t)id > out->batches.count)
        out->batches.count = (size_t)id;
    return true;
}

static bool read_batches(arena *a, const journal_file *f, const size_t *last_lines,
                         size_t line_count, journal_purpose purpose, batches *out, dv_error *err)
{
    for (size_t i = 0; i < out->count; i++)
        if (i == line_count || last_lines[i] == 0) {
            journal_file_damaged(f, 0, err);
            return error_detail(err, "It has no line for batch %zu.", i + 1);
        }
    out->items = ARENA_NEW(a, batch, out->count);
    for (size_t i = 0; i < out->count; i++) {
        size_t before = last_lines[i] - 1;
        json_t *entry = NULL;
        (void)journal_file_next(f, &before, &entry);
        json_t *record = json_object_get(entry, "batch");
        migrate_journal_record(record, purpose != JOURNAL_FOR_AUDIT);
        const batch *b = ledger_batch_from_json(a, record);
        json_decref(entry);
        if (!b) {
            journal_file_damaged(f, 0, err);
            return error_detail(err, "Its last line for batch %zu is incomplete.", i + 1);
        }
        out->items[i] = *b;
    }
    return true;
}

static bool read_entries(arena *a, const journal_file *f, journal_purpose purpose,
                         journal_contents *out, dv_error *err)
{
    size_t line_count = 0;
    for (size_t i = 0; i < f->whole; i++)
        line_count += f->text[i] == '\n';
    size_t *last_lines = ARENA_NEW(a, size_t, line_count);
    json_t *entry = NULL;
    for (size_t at = 0, line = 2; journal_file_next(f, &at, &entry); line++) {
        const bool understood = index_entry(a, entry, at, last_lines, line_count, out);
        json_decref(entry);
        if (!understood)
            return journal_file_damaged(f, line, err);
    }
    return read_batches(a, f, last_lines, line_count, purpose, &out->batches, err);
}

bool journal_read(arena *a, const model *m, journal_purpose purpose, journal_contents *out,
                  dv_error *err)
{
    journal_file f;
    bool ok = journal_file_open(a, m, purpose == JOURNAL_FOR_REBUILD ? JOURNAL_WRITE : JOURNAL_READ,
                                &f, err);
    *out = (journal_contents){
        .warehouse_id = f.warehouse_id, .holder = f.holder, .revision = f.revision};
    if (ok)
        ok = read_entries(a, &f, purpose, out, err);
    journal_file_close(&f);
    if (ok)
        migrate_batches(a, m, out->batches);
    return ok;
}
