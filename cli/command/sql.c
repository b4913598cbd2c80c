/* The sql command: one query, or an interactive psql. */
#include <libpq-fe.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/command/commands.h"
#include "cli/output/humanize.h"
#include "cli/output/text_table.h"

enum { READ_BYTES = 65536 };

static const char *read_query(arena *a, dv_error *err)
{
    buffer text = {0};
    for (size_t got = 1; got > 0 && !ferror(stdin); text.length += got)
        got = fread(buffer_reserve(&text, READ_BYTES), 1, READ_BYTES, stdin);
    bool ok = interrupt_check(err);
    if (ok && ferror(stdin))
        ok = error_system(err, "could not read standard input");
    const size_t length = text.length;
    const char *query = buffer_finish(&text, a);
    if (!ok)
        return NULL;
    if (strlen(query) < length) {
        error_set(err, DV_USAGE, "the query on standard input is not UTF-8 text");
        return NULL;
    }
    return strncmp(query, "\xef\xbb\xbf", 3) == 0 ? query + 3 : query;
}

static const char *const *row_cells(const db_rows *rows, size_t row)
{
    return rows->cells + row * rows->columns.count;
}

static bool is_numeric(const db_rows *rows, size_t column)
{
    for (size_t i = 0; i < rows->count; i++) {
        const char *cell = db_text(rows, i, column);
        if (cell && cell[(*cell == '-') + strspn(cell + (*cell == '-'), "0123456789.")])
            return false;
    }
    return true;
}

static void print_rows(arena *a, const db_rows *rows)
{
    if (rows->columns.count == 0) {
        print_line(stdout, TONE_PLAIN, "Done, %s affected.",
                   humanize_count(a, rows->affected, "row"));
        return;
    }
    char *alignment = ARENA_NEW(a, char, rows->columns.count);
    for (size_t i = 0; i < rows->columns.count; i++)
        alignment[i] = is_numeric(rows, i) ? 'r' : 'l';
    text_table *g = text_table_new(a, rows->columns, alignment);
    for (size_t i = 0; i < rows->count; i++)
        text_table_add(g, TONE_PLAIN, row_cells(rows, i));
    text_table_print(g, 0);
    print_line(stdout, TONE_FAINT, "(%s)", humanize_count(a, (int64_t)rows->count, "row"));
}

/* An object cannot have one name twice, as a result can. */
static names distinct_names(arena *a, names columns)
{
    names distinct = {0};
    for (size_t i = 0; i < columns.count; i++) {
        const char *name = columns.items[i];
        for (int n = 2; names_have(distinct, name) || (n > 2 && names_have(columns, name)); n++)
            name = arena_printf(a, "%s_%d", columns.items[i], n);
        names_add(a, &distinct, name);
    }
    return distinct;
}

static void stream_rows(session *s, const db_rows *rows)
{
    const names columns = distinct_names(s->a, rows->columns);
    session_set(s, "columns", export_names(columns));
    session_set(s, "row_count",
                json_integer(rows->affected ? rows->affected : (int64_t)rows->count));
    session_stream_start(s, "rows");
    for (size_t i = 0; i < rows->count && print_is_open(); i++) {
        json_t *row = json_object();
        for (size_t c = 0; c < columns.count; c++)
            json_object_set_new(row, columns.items[c], export_text(db_text(rows, i, c)));
        session_stream(s, row);
    }
}

static bool answer(session *s, db *conn, const char *query, dv_error *err)
{
    if (!db_run(conn, "RESET search_path; RESET jit", err))
        return false;
    const db_rows *rows = db_query(conn, s->a, query, DB_NO_ARGS, err);
    if (!rows)
        return false;
    /* Only a COPY that waits for us has columns without names. */
    if (rows->columns.count > 0 && !rows->columns.items[0]) {
        error_set(err, DV_USAGE, "cannot run a COPY to or from the client");
        return error_hint(err, "Use a SELECT with --format raw-csv, or psql.");
    }
    if (s->format == FORMAT_TEXT) {
        print_rows(s->a, rows);
    } else if (s->format == FORMAT_JSON || s->format == FORMAT_JSONL) {
        stream_rows(s, rows);
    } else if (rows->columns.count > 0) {
        export_csv(s->format, rows->columns.items, rows->columns.count);
        for (size_t i = 0; i < rows->count && print_is_open(); i++)
            export_csv(s->format, row_cells(rows, i), rows->columns.count);
    }
    return true;
}

static void add_setting(buffer *out, const char *keyword, const char *value)
{
    buffer_printf(out, "%s='", keyword);
    for (; *value; value++)
        buffer_printf(out, "%s%c", *value == '\'' || *value == '\\' ? "\\" : "", *value);
    buffer_add_text(out, "' ");
}

/* Any user can read a command line, so the password travels in the environment. psql asks for the
 * other secrets, such as a key's pass phrase, itself. */
static const char *without_secrets(arena *a, const char *url)
{
    PQconninfoOption *options = PQconninfoParse(url, NULL);
    buffer settings = {0};
    if (!options)
        add_setting(&settings, "dbname", url);
    for (const PQconninfoOption *o = options; o && o->keyword; o++) {
        if (o->val && text_equal(o->keyword, "password"))
            setenv("PGPASSWORD", o->val, 1);
        else if (o->val && *o->dispchar != '*' && !strstr(o->keyword, "scram_"))
            add_setting(&settings, o->keyword, o->val);
    }
    PQconninfoFree(options);
    return buffer_finish(&settings, a);
}

/* Replaces this process, so it returns only on failure. */
static bool start_psql(arena *a, const char *url, dv_error *err)
{
    execlp("psql", "psql", "--dbname", without_secrets(a, url), (char *)NULL);
    error_system(err, "could not start psql");
    return error_hint(err,
                      "Install PostgreSQL's client, or give a query: dvload sql \"SELECT 1\".");
}

bool command_sql(session *s, dv_error *err)
{
    const char *query = s->args.operands.count > 0 ? s->args.operands.items[0] : NULL;
    const bool interactive = !query && isatty(STDIN_FILENO) && s->format == FORMAT_TEXT;
    if (!interactive && (!query || text_equal(query, "-"))) {
        query = read_query(s->a, err);
        if (!query)
            return false;
    }
    const char *url = NULL;
    if (!session_url(s, SERVER_ALWAYS, &url, err))
        return false;
    db *conn = db_open(url, err);
    if (!conn)
        return false;
    if (interactive) {
        db_close(conn);
        return start_psql(s->a, url, err);
    }
    const bool ok = answer(s, conn, query, err);
    db_close(conn);
    return ok;
}
