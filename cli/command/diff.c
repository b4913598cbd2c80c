/* The diff command. A loaded batch's changes are read back from the targets; any other batch is
 * first applied in a preview. Either way they pass one sink, a change at a time. */
#include "cli/command/commands.h"
#include "cli/command/preview_command.h"
#include "cli/output/humanize.h"
#include "cli/output/text_table.h"
#include "common/db/transaction.h"
#include "vault/verify/changeset.h"

enum { SHOWN_CHANGES = 5, SHOWN_COLUMNS = 8, SHOWN_VALUE_WIDTH = 60 };
enum { OP_INSERT, OP_UPDATE, OP_DELETE, OP_TYPE1, OP_TYPE2, OP_COUNT };
static const char *OPS[OP_COUNT] = {"insert", "update", "delete", "type1", "type2"};

typedef struct {
    const char *target;
    int64_t counts[OP_COUNT];
    names examples;
} tally;

typedef struct {
    change_sink sink;
    session *s;
    const target *only;
    tally *tallies;
    size_t tally_count;
    names keys;   /* the columns of a CSV */
    names values; /* each has a cell before and one after */
} diff_printer;

typedef struct {
    preview_hooks hooks;
    diff_printer *printer;
} diff_preview;

/* NULL for a null. The rows of a multi-active satellite's set are shown as JSON. */
static const char *value_text(arena *a, const json_t *value)
{
    if (!json_is_array(value))
        return json_string_value(value);
    const size_t length = json_dumpb(value, NULL, 0, JSON_COMPACT);
    char *text = ARENA_NEW(a, char, length + 1);
    json_dumpb(value, text, length, JSON_COMPACT);
    return text;
}

static const char *quoted_value(arena *a, const json_t *value)
{
    const char *text = value_text(a, value);
    return text && *text ? arena_printf(a, "\"%s\"", print_shorten(a, text, SHOWN_VALUE_WIDTH))
                         : "empty";
}

/* The values, or with `before` those that differ from it. */
static const char *describe_values(arena *a, json_t *values, const json_t *before)
{
    names parts = {0};
    const char *name = NULL;
    const json_t *value = NULL;
    json_object_foreach(values, name, value)
    {
        const json_t *old = json_object_get(before, name);
        if (!before)
            names_add(a, &parts, arena_printf(a, "%s %s", name, quoted_value(a, value)));
        else if (!text_equal(value_text(a, old), value_text(a, value)))
            names_add(
                a, &parts,
                arena_printf(a, "%s %s -> %s", name, quoted_value(a, old), quoted_value(a, value)));
    }
    return humanize_list(a, parts, SHOWN_COLUMNS);
}

static bool take_for_summary(change_sink *self, const change *c, dv_error *err)
{
    diff_printer *d = (diff_printer *)self;
    arena *a = d->s->a;
    if (d->tally_count == 0 || !text_equal(d->tallies[d->tally_count - 1].target, c->target))
        ARENA_PUSH(a, d->tallies, d->tally_count)->target = arena_copy(a, c->target);
    tally *t = &d->tallies[d->tally_count - 1];
    const size_t op = names_find((names){OPS, OP_COUNT}, c->op);
    if (op < OP_COUNT && t->counts[op]++ < SHOWN_CHANGES) {
        const char *values = c->after ? describe_values(a, c->after, c->before) : "";
        names_add(a, &t->examples,
                  arena_printf(a, "%-6s  %s%s%s", c->op, describe_values(a, c->key, NULL),
                               *values ? ": " : "", values));
    }
    return interrupt_check(err);
}

static void print_summary(const diff_printer *d)
{
    arena *a = d->s->a;
    if (d->tally_count == 0)
        print_line(stdout, TONE_PLAIN, "No changes.");
    for (size_t i = 0; i < d->tally_count; i++) {
        const tally *t = &d->tallies[i];
        names counts = {0};
        int64_t unshown = -(int64_t)t->examples.count;
        for (size_t op = 0; op < OP_COUNT; op++) {
            unshown += t->counts[op];
            if (t->counts[op] > 0)
                names_add(a, &counts,
                          humanize_count(a, t->counts[op],
                                         op < OP_TYPE1 ? OPS[op]
                                                       : arena_printf(a, "%s change", OPS[op])));
        }
        print_end(stdout);
        print_line(stdout, TONE_STRONG, "%s: %s", t->target, names_join(a, counts, ", "));
        for (size_t e = 0; e < t->examples.count; e++)
            print_line(stdout, TONE_PLAIN, "  %s", t->examples.items[e]);
        if (unshown > 0)
            print_line(stdout, TONE_FAINT, "  and %s more, which --format jsonl or csv shows",
                       humanize_number(a, unshown));
    }
}

/* Stops the reading once the output is closed, as by `head`. */
static bool check_output_open(dv_error *err)
{
    if (!print_is_open())
        return error_set(err, DV_FAILED, "could not write to standard output");
    return true;
}

static bool take_as_json(change_sink *self, const change *c, dv_error *err)
{
    session_stream(((diff_printer *)self)->s,
                   EXPORT_OBJECT({"target", export_text(c->target)}, {"op", export_text(c->op)},
                                 {"key", json_incref(c->key)},
                                 {"before", c->before ? json_incref(c->before) : json_null()},
                                 {"after", c->after ? json_incref(c->after) : json_null()}));
    return check_output_open(err);
}

static void add_columns(arena *a, names *columns, json_t *values)
{
    size_t expected = 0;
    for (void *at = json_object_iter(values); at; at = json_object_iter_next(values, at)) {
        const char *name = json_object_iter_key(at);
        if (expected >= columns->count || !text_equal(columns->items[expected], name))
            expected = names_find(*columns, name);
        if (expected == NOT_FOUND)
            names_add(a, columns, arena_copy(a, name));
        else
            expected++;
    }
}

static bool take_columns(change_sink *self, const change *c, dv_error *err)
{
    diff_printer *d = (diff_printer *)self;
    add_columns(d->s->a, &d->keys, c->key);
    add_columns(d->s->a, &d->values, c->before);
    add_columns(d->s->a, &d->values, c->after);
    return interrupt_check(err);
}

static const char *cell(arena *a, const char *part, const json_t *values, const char *column)
{
    return part ? arena_printf(a, "%s.%s", part, column)
                : value_text(a, json_object_get(values, column));
}

/* A change's line or, without one, the header. */
static void write_line(const diff_printer *d, const change *c)
{
    const change header = {.target = "target", .op = "op"};
    const change *from = c ? c : &header;
    arena *a = arena_new();
    names cells = {0};
    names_add(a, &cells, from->target);
    names_add(a, &cells, from->op);
    for (size_t i = 0; i < d->keys.count; i++)
        names_add(a, &cells, cell(a, c ? NULL : "key", from->key, d->keys.items[i]));
    for (size_t i = 0; i < d->values.count; i++) {
        names_add(a, &cells, cell(a, c ? NULL : "before", from->before, d->values.items[i]));
        names_add(a, &cells, cell(a, c ? NULL : "after", from->after, d->values.items[i]));
    }
    export_csv(d->s->format, cells.items, cells.count);
    arena_free(a);
}

static bool take_as_csv(change_sink *self, const change *c, dv_error *err)
{
    write_line((diff_printer *)self, c);
    return check_output_open(err);
}

static bool show_changes(diff_printer *d, const warehouse *w, const batch *b, dv_error *err)
{
    const export_format format = d->s->format;
    run_log_stop(d->s->log);
    d->sink.take = format == FORMAT_TEXT ? take_for_summary : take_as_json;
    /* A header needs every target's columns, so CSV takes two passes. */
    if (format == FORMAT_CSV || format == FORMAT_RAW_CSV) {
        d->sink.take = take_columns;
        if (!changeset_read(w, b, d->only, &d->sink, err))
            return false;
        write_line(d, NULL);
        d->sink.take = take_as_csv;
    }
    return changeset_read(w, b, d->only, &d->sink, err);
}

static bool show_applied(preview_hooks *self, const warehouse *w, const batch *b, dv_error *err)
{
    return show_changes(((diff_preview *)self)->printer, w, b, err);
}

static bool show_loaded(diff_printer *d, const batch *b, dv_error *err)
{
    const warehouse *w = d->s->warehouse;
    if (!transaction_begin(w->conn, w->model, TRANSACTION_READ_ONLY, err))
        return false;
    const bool ok = show_changes(d, w, b, err);
    transaction_roll_back(w->conn);
    return ok;
}

bool command_diff(session *s, dv_error *err)
{
    diff_printer d = {.s = s};
    const int64_t id = options_number(&s->args, OPTION_BATCH);
    if (!session_configure(s, s->args.operands, err) || !session_target(s, &d.only, err) ||
        !session_connect(s, id > 0 ? SERVER_IF_PRESENT : SERVER_ALWAYS, err))
        return false;
    const batch *b = id > 0 ? ledger_get(s->warehouse, s->a, id, err) : NULL;
    if (id > 0 && !b)
        return false;
    session_stream_start(s, "changes");
    const bool loaded = b && b->status == BATCH_LOADED;
    diff_preview hooked = {.hooks.applied = show_applied, .printer = &d};
    preview_result result = {.batch = b};
    bool ok = false;
    if (loaded)
        ok = show_loaded(&d, b, err);
    else
        ok = preview_command_run(s, (preview_options){.hooks = &hooked.hooks}, &result, err);
    if (!ok)
        return !print_is_open();
    session_set(s, "batch", export_batch(result.batch));
    if (s->format == FORMAT_TEXT && d.sink.take) {
        print_line(stdout, TONE_PLAIN, "What %s %s:", humanize_batch(s->a, result.batch),
                   loaded ? "changed" : "would change");
        print_summary(&d);
    }
    return true;
}
