/* The command erase. Nothing that it prints has a key in it, since its output may go into a log. */
#include "vault/erase/erase.h"

#include <sys/stat.h>

#include "cli/command/commands.h"
#include "cli/command/key_file.h"
#include "cli/output/humanize.h"
#include "cli/output/table_changes.h"
#include "cli/output/text_table.h"

enum { LISTED = 10 };

static const char OUT_OF_REACH[] =
    "Out of reach: backups of the database and of the archive, WAL and replicas, the server's "
    "logs, and copies that others have made.";

/* Taken for a key, a file's name would be erased in place of the keys in it. */
static bool check_is_no_file(names parts, dv_error *err)
{
    struct stat status;
    if (parts.count != 1 || stat(parts.items[0], &status) != 0 || !S_ISREG(status.st_mode))
        return true;
    error_set(err, DV_USAGE, "the key is the name of a file");
    return error_hint(
        err,
        "For the keys in it, put \"--keys\" before it. If it is itself the key, give it on standard input, with \"--keys -\".");
}

static bool read_keys(const session *s, erase_options *options, dv_error *err)
{
    const names columns = options->target->key_columns;
    const names parts = {s->args.operands.items + 1, s->args.operands.count - 1};
    const char *path = options_text(&s->args, OPTION_KEYS);
    if (path && parts.count == 0)
        return key_file_read(s->a, path, columns, options, err);
    if (!path && !check_is_no_file(parts, err))
        return false;
    if (!path && parts.count == columns.count) {
        key_to_erase *key = ARENA_NEW(s->a, key_to_erase, 1);
        *key = (key_to_erase){parts, "the command line"};
        options->keys = key;
        options->key_count = 1;
        return true;
    }
    if (path)
        error_set(err, DV_USAGE, "cannot use \"--keys\" together with a key");
    else
        error_set(err, DV_USAGE, "the key of %s has %s, and not %zu", options->target->table,
                  humanize_count(s->a, (int64_t)columns.count, "part"), parts.count);
    return error_hint(err,
                      "Give one key, as its %s. For several, give a file of them to \"--keys\".",
                      names_join(s->a, columns, " and "));
}

static void export_result(const session *s, const erase_result *result, bool dry_run)
{
    json_t *sources = json_array();
    for (size_t i = 0; i < result->source_count; i++) {
        const erased_source *one = &result->sources[i];
        json_array_append_new(sources, EXPORT_OBJECT({"source", export_text(one->source)},
                                                     {"files", json_integer(one->files)},
                                                     {"records", json_integer(one->records)},
                                                     {"cleared", export_names(one->cleared)}));
    }
    session_set(s, "dry_run", json_boolean(dry_run));
    session_set(s, "targets", export_names(result->targets));
    session_set(s, "keys", json_integer((json_int_t)result->new_keys));
    session_set(s, "erased_before", json_integer((json_int_t)result->known_keys));
    session_set(s, "unknown", export_names(result->unknown));
    session_set(s, "sources", sources);
    session_set(s, "baseline", json_boolean(result->changes_baseline));
    session_set(s, "tables", table_changes_export(s->a, result->tables));
    session_set(s, "inbox_files", export_names(result->inbox_files));
    session_set(s, "remarks", export_names(result->remarks));
}

static void print_changes(const session *s, const erase_result *result, bool dry_run)
{
    arena *a = s->a;
    text_table *g = TEXT_TABLE_NEW(a, "lrrl", "source", "files rewritten", "records", "cleared");
    for (size_t i = 0; i < result->source_count; i++) {
        const erased_source *one = &result->sources[i];
        TEXT_TABLE_ADD(g, one->files > 0 ? TONE_PLAIN : TONE_FAINT, one->source,
                       humanize_number(a, one->files), humanize_number(a, one->records),
                       names_join(a, one->cleared, ", "));
    }
    text_table_print(g, 0);
    if (result->tables.count > 0)
        table_changes_print(a, result->tables);
    print_end(stdout);
    print_line(stdout, TONE_PLAIN, "%s %s of %s%s.", dry_run ? "Would erase" : "Erased",
               humanize_count(a, (int64_t)result->new_keys, "key"),
               names_join(a, result->targets, " and "),
               result->changes_baseline ? ", also in the baseline" : "");
    if (result->known_keys > 0)
        print_line(stdout, TONE_PLAIN, "Erased before: %s.",
                   humanize_count(a, (int64_t)result->known_keys, "key"));
}

/* The inbox files come first, since years of them would push all else off the screen. */
static void print_result(const session *s, const erase_result *result, bool dry_run)
{
    if (result->inbox_files.count > 0)
        print_line(stdout, TONE_WARN,
                   "These inbox files have a key, and dvload never changes them:");
    for (size_t i = 0; i < result->inbox_files.count; i++)
        print_line(stdout, TONE_PLAIN, "  %s", result->inbox_files.items[i]);
    if (result->inbox_files.count > 0)
        print_end(stdout);
    print_changes(s, result, dry_run);
    if (result->unknown.count > 0)
        print_line(stdout, TONE_WARN,
                   "Nothing has the key of %s. Check its spelling; it %s kept out of later "
                   "deliveries all the same.",
                   humanize_list(s->a, result->unknown, LISTED), dry_run ? "would be" : "is");
    for (size_t i = 0; i < result->remarks.count; i++)
        print_line(stdout, TONE_WARN, "%s", result->remarks.items[i]);
    print_line(stdout, TONE_PLAIN, "%s", OUT_OF_REACH);
    if (dry_run)
        print_line(stdout, TONE_PLAIN, "This was a dry run: no file or row has changed.");
}

bool command_erase(session *s, dv_error *err)
{
    if (!session_configure(s, (names){0}, err))
        return false;
    erase_options options = {.target =
                                 erase_find_target(s->a, s->model, s->args.operands.items[0], err),
                             .dry_run = options_have(&s->args, OPTION_DRY_RUN)};
    if (!options.target || !read_keys(s, &options, err) || !session_begin_run(s, err))
        return false;
    erase_result result = {0};
    const bool ok = erase_keys(s->warehouse, &options, &result, err);
    if (!session_end_run(s, ok, !ok && err->code == DV_BAD_INPUT, NULL))
        return false;
    if (s->format == FORMAT_JSON)
        export_result(s, &result, options.dry_run);
    else
        print_result(s, &result, options.dry_run);
    return true;
}
