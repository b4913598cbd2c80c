#include "cli/session.h"

#include <stdarg.h>
#include <stdlib.h>

#include "cli/output/print.h"
#include "cli/server/server.h"
#include "common/db/transaction.h"
#include "common/ledger/warehouse_open.h"
#include "common/model/identifier.h"
#include "common/model/model_load.h"
#include "vault/rename/rename_plan.h"

session *session_new(arena *a, const command_line *args)
{
    session *s = ARENA_NEW(a, session, 1);
    *s = (session){.a = a,
                   .args = *args,
                   .format = options_format(args),
                   .result = json_object(),
                   .streamed = -1};
    s->log = run_log_new(a, s->format == FORMAT_JSON);
    session_set(s, "command", export_text(args->command ? args->command->name : NULL));
    return s;
}

static exit_status status_of(const session *s, const dv_error *err)
{
    return err ? error_exit_status(err) : s->exit;
}

static void print_result(const session *s, const dv_error *err)
{
    session_set(s, "notes", export_names(run_log_notes(s->log)));
    session_set(s, "error", export_error(err));
    session_set(s, "exit_code", json_integer(status_of(s, err)));
    print_text(stdout, TONE_PLAIN, s->streamed < 0 ? "{" : "],");
    export_json(s->result, JSON_EMBED);
    print_line(stdout, TONE_PLAIN, "}");
}

exit_status session_finish(session *s, const dv_error *err)
{
    run_log_stop(s->log);
    warehouse_close(s->warehouse);
    if (s->format == FORMAT_JSON)
        print_result(s, err);
    dv_error unwritten = {0};
    if (!print_finish(&unwritten) && !err)
        err = &unwritten;
    if (err)
        print_failure(err);
    json_decref(s->result);
    run_log_free(s->log);
    return status_of(s, err);
}

const char *session_config_path(const session *s)
{
    const char *path = options_text(&s->args, OPTION_CONFIG);
    return path ? path : "dvload.ini";
}

static bool find_sources(session *s, names words, dv_error *err)
{
    for (size_t i = 0; i < words.count; i++) {
        const char *name =
            identifier_normalise(s->a, (span){words.items[i], strlen(words.items[i])});
        if (model_source(s->model, name)) {
            names_add_new(s->a, &s->sources, name);
            continue;
        }
        names choices = {0};
        for (size_t j = 0; j < s->model->source_count; j++)
            names_add(s->a, &choices, s->model->sources[j].name);
        return options_refuse(s->a, "source", words.items[i], choices, err);
    }
    return true;
}

bool session_configure(session *s, names source_names, dv_error *err)
{
    if (!s->model)
        s->model = model_load(s->a, session_config_path(s), err);
    if (!s->model)
        return false;
    return find_sources(s, source_names, err) &&
           find_sources(s, s->args.values[OPTION_SOURCE], err);
}

bool session_target(const session *s, const target **out, dv_error *err)
{
    const char *word = options_text(&s->args, OPTION_TARGET);
    return word ? session_find_target(s, word, out, err) : true;
}

bool session_find_target(const session *s, const char *word, const target **out, dv_error *err)
{
    const char *dot = strrchr(word, '.');
    const char *name =
        identifier_normalise(s->a, (span){dot ? dot + 1 : word, strlen(dot ? dot + 1 : word)});
    *out = model_target(s->model, name);
    if (*out)
        return true;
    names tables = {0};
    names matches = {0};
    for (size_t i = 0; i < s->model->target_count; i++) {
        const target *t = &s->model->targets[i];
        names_add(s->a, &tables, t->table);
        if (text_equal(t->name, name)) {
            names_add(s->a, &matches, t->table);
            *out = t;
        }
    }
    if (matches.count == 1)
        return true;
    if (matches.count == 0)
        return options_refuse(s->a, "target", word, tables, err);
    error_set(err, DV_USAGE, "more than one target is named \"%s\"", word);
    return error_hint(err, "Choose from: %s.", names_join(s->a, matches, ", "));
}

bool session_wants(const session *s, const char *source_name)
{
    return s->sources.count == 0 || names_have(s->sources, source_name);
}

static bool private_url(session *s, server_need need, const char **url, dv_error *err)
{
    server_state server = {0};
    if (need == SERVER_IF_PRESENT && !server_status(s->a, s->model, &server, err))
        return false;
    if (need == SERVER_IF_PRESENT && !server.exists)
        return true;
    if (!server_start(s->a, s->model, &server, err))
        return false;
    run_log_note(
        s->log,
        server.started
            ? arena_printf(s->a,
                           "No database URL is set, so dvload started a private PostgreSQL "
                           "server in %s. \"dvload server stop\" stops it.",
                           server.directory)
            : arena_printf(s->a, "Using the private PostgreSQL server in %s.", server.directory));
    *url = server.url;
    return true;
}

bool session_url(session *s, server_need need, const char **url, dv_error *err)
{
    const char *from_environment = getenv("DVLOAD_URL");
    *url = options_text(&s->args, OPTION_URL);
    if (!*url && from_environment && !from_environment[strspn(from_environment, " \t\r\n")]) {
        error_set(err, DV_USAGE, "DVLOAD_URL is set, but empty");
        return error_hint(err,
                          "Give it the warehouse's URL. To use \"url\" in the config, or the "
                          "private server, unset it.");
    }
    if (!*url)
        *url = from_environment;
    if (*url)
        return true;
    if (!session_configure(s, (names){0}, err))
        return false;
    *url = s->model->url;
    if (*url)
        return true;
    return private_url(s, need, url, err);
}

static bool open_warehouse(session *s, server_need need, dv_error *err)
{
    const char *url = NULL;
    observer *listener = run_log_observer(s->log);
    bool ok = session_url(s, need, &url, err);
    if (ok && url) {
        s->warehouse = warehouse_open(s->a, s->model, url, listener, err);
        ok = s->warehouse != NULL;
    }
    if (!s->warehouse) {
        s->warehouse = ARENA_NEW(s->a, warehouse, 1);
        *s->warehouse = (warehouse){.a = s->a, .model = s->model, .observer = listener};
    }
    return ok;
}

static bool begin_renames(session *s, rename_purpose purpose, dv_error *err)
{
    if (!s->warehouse->conn)
        return true;
    if (!rename_begin(s->warehouse, purpose, &s->renames, err))
        return false;
    const renamings list = s->renames.list;
    for (const renaming *r = list.items; r < list.items + list.count; r++) {
        const size_t named = r->is_source ? names_find(s->sources, r->to) : NOT_FOUND;
        if (named != NOT_FOUND)
            s->sources.items[named] = r->from;
        if (!purpose.writes)
            run_log_note(s->log,
                         arena_printf(s->a,
                                      "The next run renames %s. Until then it has its old name.",
                                      rename_plan_text(s->a, *r)));
    }
    return true;
}

bool session_connect(session *s, server_need need, dv_error *err)
{
    if (!open_warehouse(s, need, err))
        return false;
    return begin_renames(s, (rename_purpose){0}, err);
}

bool session_begin_reading(const session *s, dv_error *err)
{
    const warehouse *w = s->warehouse;
    if (!w->exists)
        return true;
    if (!transaction_begin(w->conn, w->model, TRANSACTION_READ_ONLY, err))
        return false;
    if (db_run(w->conn, "SET LOCAL enable_nestloop = on", err))
        return true;
    transaction_roll_back(w->conn);
    return false;
}

void session_end_reading(const session *s)
{
    if (s->warehouse->exists)
        transaction_roll_back(s->warehouse->conn);
}

bool session_begin_run(session *s, dv_error *err)
{
    const rename_purpose purpose = {.writes = !options_have(&s->args, OPTION_DRY_RUN),
                                    .catches_up = text_equal(s->args.command->name, "replay"),
                                    .takes_over = options_have(&s->args, OPTION_TAKE_OVER)};
    if (!open_warehouse(s, SERVER_ALWAYS, err) || !begin_renames(s, purpose, err))
        return false;
    run_log_start(s->log, s->warehouse, true);
    return true;
}

bool session_end_run(session *s, bool ok, size_t held, const char *idle)
{
    run_log_stop(s->log);
    json_t *settled = run_log_batches(s->log);
    if (ok && idle && held == 0 && json_array_size(settled) == 0)
        run_log_line(s->log, idle);
    run_log_print_totals(s->log);
    session_set(s, "run_id", export_id(s->warehouse->run_id));
    session_set(s, "batches", settled);
    session_set(s, "held", json_integer((json_int_t)held));
    s->exit = error_exit_status_of_held(held);
    return ok;
}

void session_set(const session *s, const char *name, json_t *value)
{
    json_object_set_new(s->result, name, value);
}

void session_say(const session *s, const char *format, ...)
{
    char *text = NULL;
    va_list args;
    va_start(args, format);
    if (vasprintf(&text, format, args) < 0)
        abort();
    va_end(args);
    if (s->format == FORMAT_TEXT)
        print_line(stdout, TONE_PLAIN, "%s", text);
    else
        run_log_note(s->log, text);
    free(text);
}

bool session_write_output(const session *s, const char *path, const buffer *text, dv_error *err)
{
    if (text_equal(path, "-")) {
        print_bytes(stdout, text->data, text->length);
        return true;
    }
    FILE *file = fopen(path, "we");
    const bool written = file && fwrite(text->data, 1, text->length, file) == text->length;
    const bool closed = file && fclose(file) == 0;
    if (!written || !closed)
        return error_system(err, "could not write \"%s\"", path);
    session_set(s, "bytes", json_integer((json_int_t)text->length));
    if (s->format == FORMAT_TEXT)
        session_say(s, "Wrote %s.", path);
    return true;
}

void session_stream_start(session *s, const char *name)
{
    s->streamed = 0;
    if (s->format == FORMAT_JSON)
        print_text(stdout, TONE_PLAIN, "{\"%s\":[", name);
}

void session_stream_text(session *s, const char *json)
{
    if (s->format == FORMAT_JSON && s->streamed > 0)
        print_bytes(stdout, ",", 1);
    s->streamed++;
    export_json_text(json);
    if (s->format != FORMAT_JSON)
        print_end(stdout);
}

void session_stream(session *s, json_t *item)
{
    char *text = export_json_dump(item, 0);
    session_stream_text(s, text);
    free(text);
    json_decref(item);
}
