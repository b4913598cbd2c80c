/* The archive command: get and pack. */
#include <inttypes.h>
#include <libgen.h>

#include "cli/command/commands.h"
#include "cli/output/humanize.h"
#include "cli/output/print.h"
#include "cli/output/text_table.h"
#include "common/journal/journal.h"
#include "stage/archive/archive_folder.h"
#include "stage/archive/archive_get.h"
#include "stage/archive/archive_pack.h"

static const batch *find_batch(const session *s, int64_t id, dv_error *err)
{
    journal_contents journal;
    if (!journal_read(s->a, s->model, JOURNAL_FOR_AUDIT, &journal, err))
        return NULL;
    const batch *b = (size_t)id <= journal.batches.count ? &journal.batches.items[id - 1] : NULL;
    if (!b) {
        error_set(err, DV_USAGE, "archive \"%s\" has no batch %" PRId64, s->model->archive, id);
        error_hint(err, "\"dvload history\" lists the batches.");
    } else if (b->imported) {
        error_set(err, DV_FAILED, "%s is imported history, and has no file",
                  humanize_batch(s->a, b));
    } else if (b->pruned) {
        error_set(err, DV_FAILED, "%s is pruned", humanize_batch(s->a, b));
        error_hint(err, "Only a backup of the archive has its files.");
    } else if (b->file_count == 0) {
        error_set(err, DV_FAILED, "%s has no files", humanize_batch(s->a, b));
    } else {
        return b;
    }
    return NULL;
}

static bool get_files(const session *s, const char *source_folder, const batch_file *files,
                      size_t count, json_t *written, dv_error *err)
{
    const char *folder = options_text(&s->args, OPTION_OUTPUT);
    names paths = {0};
    if (!archive_get(s->a, source_folder, files, count, folder ? folder : ".", &paths, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        const batch_file *f = &files[i];
        json_array_append_new(written,
                              EXPORT_OBJECT({"name", export_text(f->name)},
                                            {"path", export_text(paths.items[i])},
                                            {"sha256", export_text(batch_file_stored_sha256(f))},
                                            {"rewritten", json_boolean(f->rewritten_sha256)}));
        if (s->format == FORMAT_TEXT)
            session_say(s, "Wrote %s%s.", paths.items[i],
                        f->rewritten_sha256 ? ", as erasure has rewritten it" : "");
    }
    return true;
}

static bool get_batch(session *s, int64_t id, json_t *written, dv_error *err)
{
    if (!s->model && !session_configure(s, (names){0}, err))
        return false;
    const batch *b = find_batch(s, id, err);
    if (!b)
        return false;
    return get_files(s, archive_source_folder(s->a, s->model, b->source), b->files, b->file_count,
                     written, err);
}

/* This needs neither a config nor a journal. */
static bool get_by_path(const session *s, const char *path, json_t *written, dv_error *err)
{
    archived_file f;
    if (!archive_describe(s->a, path, &f, err))
        return false;
    return get_files(s, dirname(arena_copy(s->a, path)), &f.file, 1, written, err);
}

static bool get(session *s, names operands, dv_error *err)
{
    if (operands.count == 0 || text_equal(options_text(&s->args, OPTION_OUTPUT), "-")) {
        error_set(err, DV_USAGE, "\"archive get\" takes a batch id, and writes into a folder");
        return error_hint(err, "Write: dvload archive get N [-o DIR].");
    }
    json_t *written = json_array();
    session_set(s, "files", written);
    for (size_t i = 0; i < operands.count; i++) {
        const int64_t id = options_parse_number(operands.items[i]);
        if (id > 0 ? !get_batch(s, id, written, err)
                   : !get_by_path(s, operands.items[i], written, err))
            return false;
    }
    return true;
}

/* In the order of the batches' ids, which is near enough that of their dates. */
static names entries_of(arena *a, batches all, const char *source_name)
{
    names entries = {0};
    for (const batch *b = all.items; b < all.items + all.count; b++)
        for (size_t i = 0; i < b->file_count && text_equal(b->source, source_name); i++)
            if (b->files[i].sha256)
                names_add(a, &entries, archive_entry(a, &b->files[i]));
    return entries;
}

static void report_packing(session *s, const archive_packing *done)
{
    arena *a = s->a;
    session_set(s, "files", json_integer(done->files));
    session_set(s, "converted", json_integer(done->converted));
    session_set(s, "bytes_before", json_integer(done->bytes_before));
    session_set(s, "bytes_after", json_integer(done->bytes_after));
    session_set(s, "problems", export_names(done->problems));
    s->exit = done->problems.count > 0 ? EXIT_FAILED : EXIT_DONE;
    if (s->format != FORMAT_TEXT)
        return;
    for (size_t i = 0; i < done->problems.count; i++)
        print_problem(stdout, TONE_BAD, "left as it is", done->problems.items[i], NULL, NULL);
    session_say(s, "Converted %s of %s. They took %s, and now take %s.",
                humanize_number(a, done->converted), humanize_count(a, done->files, "file"),
                humanize_bytes(a, done->bytes_before), humanize_bytes(a, done->bytes_after));
}

static bool pack(session *s, names operands, dv_error *err)
{
    if (options_have(&s->args, OPTION_OUTPUT))
        return error_set(err, DV_USAGE, "\"archive pack\" has no option \"--output\"");
    if (!session_configure(s, operands, err) || !session_connect(s, SERVER_IF_PRESENT, err))
        return false;
    names sources = {0};
    for (size_t i = 0; i < s->model->source_count; i++)
        if (session_wants(s, s->model->sources[i].name))
            names_add(s->a, &sources, s->model->sources[i].name);
    if (s->warehouse->conn && !warehouse_lock_sources(s->warehouse, sources, err))
        return false;
    journal_contents journal;
    if (!journal_read(s->a, s->model, JOURNAL_FOR_AUDIT, &journal, err))
        return false;
    archive_packing done = {0};
    for (size_t i = 0; i < sources.count; i++) {
        const char *name = sources.items[i];
        if (!archive_pack(s->a, s->model, name, entries_of(s->a, journal.batches, name), &done,
                          err))
            return false;
    }
    report_packing(s, &done);
    return true;
}

bool command_archive(session *s, dv_error *err)
{
    const char *action = s->args.operands.items[0];
    const names rest = {s->args.operands.items + 1, s->args.operands.count - 1};
    if (text_equal(action, "get"))
        return get(s, rest, err);
    if (text_equal(action, "pack"))
        return pack(s, rest, err);
    return options_refuse(s->a, "action", action, NAMES("get", "pack"), err);
}
