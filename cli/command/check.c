/* The check command: config, then warehouse, then the header of each file that waits to load. */
#include "cli/command/commands.h"
#include "cli/output/humanize.h"
#include "cli/output/print.h"
#include "common/ledger/ledger_query.h"
#include "stage/format/reader.h"
#include "stage/format/renamed_keys.h"
#include "stage/rules/rule_check.h"
#include "vault/ddl/schema.h"
#include "vault/guard/guards.h"
#include "vault/preview/pending.h"
#include "vault/run/delivery_match.h"

enum { LISTED_STRAYS = 10 };

typedef struct {
    session *s;
    json_t *files;
    int64_t held;
    names labels; /* of the file before, in the source being checked */
} check_state;

/* `fault` is NULL for a file that is fine. */
static void record_file(check_state *c, const source *from, const char *name, const dv_error *fault)
{
    const bool held = fault && fault->code != DV_NOT_READY;
    const char *result = held ? "held" : fault ? "waiting" : "ok";
    c->held += held;
    json_array_append_new(
        c->files, EXPORT_OBJECT({"source", export_text(from->name)}, {"name", export_text(name)},
                                {"result", export_text(result)}, {"problem", export_error(fault)}));
    if (c->s->format != FORMAT_TEXT)
        return;
    const char *file = arena_printf(c->s->a, "%s (%s)", name, from->name);
    if (!fault)
        print_problem(stdout, TONE_GOOD, "ok", file, NULL, NULL);
    else
        print_problem(stdout, held ? TONE_BAD : TONE_WARN, held ? "would be held" : "waiting",
                      arena_printf(c->s->a, "%s: %s", file, fault->message), fault->detail,
                      fault->hint);
}

static reader_options options_after(const check_state *c, const source *from, batch_file *file,
                                    names header)
{
    return (reader_options){.model = c->s->model,
                            .source = from,
                            .file = file,
                            .labels_before = c->labels.count > 0 ? c->labels : header,
                            .required = layout_required(c->s->a, from, header, (names){0})};
}

/* `*header` is that of the batch before, and becomes this file's if it fits. */
static bool check_header(check_state *c, const source *from, batch_file file, names *header,
                         names *present, dv_error *err)
{
    arena *a = c->s->a;
    const reader_options options = options_after(c, from, &file, *header);
    reader *r = reader_open(a, &options, err);
    if (!r)
        return false;
    *header = names_copy(a, reader_columns(r)->header);
    c->labels = names_copy(a, reader_columns(r)->labels);
    renamed_keys_note(a, reader_columns(r), present);
    reader_close(r);
    db *conn = c->s->warehouse->conn;
    if (!conn || from->rule_count == 0)
        return true;
    const layout *l = layout_build(a, c->s->model, from, *header, (column_orders){0});
    return rule_check_layout(conn, a, from, l, err) != NULL;
}

static bool check_files(check_state *c, const batch *b, names *header, dv_error *err)
{
    const source *from = model_source_at(c->s->model, b->source, b->extract_dts);
    const batch_file *files = b->files;
    const reader_options first = options_after(c, from, b->files, *header);
    names present = {0};
    for (size_t i = 0; i < b->file_count; i++) {
        dv_error fault = {0};
        bool fits = check_header(c, from, files[i], header, &present, &fault);
        if (fits && i + 1 == b->file_count)
            fits = renamed_keys_check(c->s->a, &first, present, &fault);
        if (!fits && fault.code != DV_BAD_INPUT && fault.code != DV_NOT_READY) {
            *err = fault;
            return false;
        }
        record_file(c, from, files[i].name, fits ? NULL : &fault);
    }
    return interrupt_check(err);
}

static bool check_delivery(check_state *c, const source *from, const delivery *d,
                           const batch *newest, names *header, dv_error *err)
{
    arena *a = c->s->a;
    const batch *b = delivery_match_batch(a, from, d, NULL);
    verdict order = {0};
    if (d->waits_for)
        error_set(&order.why, DV_NOT_READY, "it waits for %s", d->waits_for);
    else if (!guards_check_order(c->s->warehouse, a, b, newest, &order, err))
        return false;
    else if (order.hold == HOLD_NONE)
        return check_files(c, b, header, err);
    else
        error_hint(&order.why, "%s merges it in.", guards_replay_command(a, b));
    record_file(c, from, humanize_files(a, d->files, d->file_count), &order.why);
    return true;
}

static bool is_redelivered(const batch *b, deliveries found)
{
    for (size_t i = 0; i < found.count; i++)
        if (text_equal(found.items[i].files[0].name, b->files[0].name))
            return true;
    return false;
}

/* Reads the header of each held batch again, to show whether a new setting would release it. */
static bool check_held(check_state *c, const source *from, deliveries found, names header,
                       dv_error *err)
{
    const session *s = c->s;
    batches held;
    if (!ledger_query_held(s->warehouse, s->a, from->name, &held, err))
        return false;
    for (const batch *b = held.items; held.count-- > 0; b++) {
        if (is_redelivered(b, found))
            continue;
        names before = header;
        if (b->hold == HOLD_INPUT && !check_files(c, b, &before, err))
            return false;
        session_say(s, "The last run held %s: see \"dvload status\".", humanize_batch(s->a, b));
    }
    return true;
}

static bool check_source(check_state *c, inbox *box, const source *from, dv_error *err)
{
    const session *s = c->s;
    batches newest;
    deliveries found = {0};
    if (!ledger_newest(s->warehouse, s->a, (names){(const char *[]){from->name}, 1}, &newest,
                       err) ||
        (from->kind == SOURCE_FILES && !pending_inbox(s->warehouse, s->a, box, from, &found, err)))
        return false;
    const batch *loaded = newest.count > 0 ? newest.items : NULL;
    names header = loaded ? loaded->header : (names){0};
    c->labels = loaded ? loaded->labels : (names){0};
    if (!check_held(c, from, found, header, err))
        return false;
    const char *missing = inbox_missing_folder(s->a, s->model, from);
    if (missing)
        session_say(s, "No file can be found: %s. " INBOX_FOLDER_HINT, missing);
    if (from->kind == SOURCE_FILES && !loaded && found.count == 0)
        session_say(s, "No new file matches \"%s\" of source %s.", from->files, from->name);
    for (size_t i = 0; i < found.count; i++)
        if (!check_delivery(c, from, &found.items[i], loaded, &header, err))
            return false;
    return true;
}

/* Only a server can check their expressions. */
static bool has_rules(const model *m)
{
    for (const source *s = m->sources; s < m->sources + m->source_count; s++) {
        if (s->rule_count > 0)
            return true;
        for (size_t i = 0; i < s->dated_count; i++)
            if (s->dated[i].rule_count > 0)
                return true;
    }
    return false;
}

/* Config and inbox can be checked where the database is out of reach. `stop` gets why a source
 * is stopped, which is no reason to leave the others unchecked. */
static bool check_warehouse(session *s, dv_error *stop, dv_error *err)
{
    if (!session_connect(s, has_rules(s->model) ? SERVER_ALWAYS : SERVER_IF_PRESENT, err)) {
        if (err->code != DV_DISCONNECTED)
            return false;
        session_set(s, "warehouse", export_text("unreachable"));
        run_log_note(
            s->log,
            arena_printf(s->a, "The warehouse%s not checked, and every file counts as new: %s.",
                         has_rules(s->model) ? " and the hard rules are" : " is", err->message));
        *err = (dv_error){0};
        return true;
    }
    const warehouse *w = s->warehouse;
    if (w->conn && (!rule_check_model(w->conn, s->model, err) || !schema_check_names(w, s->a, err)))
        return false;
    if (s->renames.configured &&
        !schema_check_names(warehouse_with_model(w, s->a, s->renames.configured), s->a, err))
        return false;
    pending_changes pending = {0};
    if (w->conn && !pending_warehouse(w, s->a, s->sources, &pending, stop) &&
        pending.stopped.count == 0) {
        *err = *stop;
        return false;
    }
    const names notes = pending.notes;
    session_set(s, "warehouse", export_text(s->warehouse->exists ? "ok" : "empty"));
    session_set(s, "stopped", export_names(pending.stopped));
    if (s->format == FORMAT_TEXT && pending.stopped.count == 0)
        print_problem(stdout, TONE_GOOD, "ok",
                      s->warehouse->exists ? "the warehouse agrees with the config"
                                           : "nothing is loaded yet",
                      NULL, NULL);
    for (size_t i = 0; i < notes.count; i++)
        session_say(s, "%s", notes.items[i]);
    return true;
}

bool command_check(session *s, dv_error *err)
{
    if (!session_configure(s, s->args.operands, err))
        return false;
    const model *m = s->model;
    if (s->format == FORMAT_TEXT)
        print_problem(stdout, TONE_GOOD, "ok",
                      arena_printf(s->a, "%s has %s and %s", m->path,
                                   humanize_count(s->a, (int64_t)m->source_count, "source"),
                                   humanize_count(s->a, (int64_t)m->target_count, "target")),
                      NULL, NULL);
    check_state c = {.s = s, .files = json_array()};
    session_set(s, "files", c.files);
    dv_error first_failure = {0};
    if (!check_warehouse(s, &first_failure, err))
        return false;
    inbox *box = inbox_new(s->a, m);
    for (const source *from = m->sources; from < m->sources + m->source_count; from++) {
        if (!session_wants(s, from->name) || check_source(&c, box, from, err))
            continue;
        if (err->code != DV_FAILED || !inbox_is_remote(from))
            return false;
        if (first_failure.code == DV_OK)
            first_failure = *err;
        else
            run_log_note(s->log, arena_printf(s->a, "Source \"%s\" failed too: %s.", from->name,
                                              err->message));
    }
    *err = first_failure;
    if (err->code != DV_OK)
        return false;
    names strays = {0};
    if (s->sources.count == 0 && !inbox_strays(box, &strays, err))
        return false;
    session_set(s, "unmatched_files", export_names(strays));
    session_set(s, "held", json_integer(c.held));
    if (s->format == FORMAT_TEXT)
        print_problem(stdout, TONE_PLAIN, "matches no source",
                      humanize_list(s->a, strays, LISTED_STRAYS), NULL, NULL);
    s->exit = error_exit_status_of_held((size_t)c.held);
    return true;
}
