/* The manifest, to and from JSON, and the folder that it lies in. */
#include "vault/baseline/baseline.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/base/disk.h"
#include "common/journal/journal.h"
#include "common/time/clock.h"
#include "vault/baseline/checked_file.h"

static const char LOST_HINT[] =
    "Restore it from a backup. Or, on the database that still has the rows, \"dvload prune\" writes "
    "the baseline anew.";

enum { MANIFEST_FORMAT = 1 };

static const char *manifest_path(arena *a, const model *m, const char *sha256)
{
    return arena_printf(a, "%s/" BASELINE_FOLDER "/%s.json", m->archive, sha256);
}

const char *baseline_table_path(arena *a, const model *m, const baseline_table *t)
{
    return arena_printf(a, "%s/" BASELINE_FOLDER "/%s_%s.%s.tsv.zst", m->archive, t->sha256,
                        t->target, t->part);
}

bool baseline_refuse_file(const char *path, const char *state, dv_error *err)
{
    error_set(err, DV_FAILED, "the baseline's file \"%s\" is %s", path, state);
    return error_hint(err, "%s", LOST_HINT);
}

bool baseline_is_lost(const dv_error *err)
{
    return text_equal(err->hint, LOST_HINT);
}

const baseline_table *baseline_find(const baseline *b, const char *table_name, const char *part)
{
    for (size_t i = 0; i < b->count; i++)
        if (text_equal(b->tables[i].target, table_name) && text_equal(b->tables[i].part, part))
            return &b->tables[i];
    return NULL;
}

static json_t *names_to_json(names list)
{
    json_t *array = json_array();
    for (size_t i = 0; i < list.count; i++)
        json_array_append_new(array, json_string(list.items[i]));
    return array;
}

static json_t *table_to_json(arena *a, const baseline_table *t)
{
    json_t *keys = json_array();
    for (size_t i = 0; i < t->key_count; i++)
        json_array_append_new(keys, json_pack("{ss so sb}", "owner", t->keys[i].owner, "columns",
                                              names_to_json(t->keys[i].columns), "own",
                                              t->keys[i].is_own));
    json_t *entry =
        json_pack("{ss ss ss sI sI so so so}", "target", t->target, "part", t->part, "sha256",
                  t->sha256, "rows", (json_int_t)t->rows, "bytes", (json_int_t)t->bytes, "columns",
                  names_to_json(t->columns), "types", names_to_json(t->types), "keys", keys);
    if (text_equal(t->part, BASELINE_ROWS))
        json_object_update_new(
            entry, json_pack("{so ss? sb sI ss? sb sb}", "definition", names_to_json(t->definition),
                             "hashed_as", t->hashed_as, "edited", t->is_edited, "last_key",
                             (json_int_t)t->last_key, "newest_fact", clock_iso(a, t->newest_fact),
                             "folded", t->folded, "unmatched", t->unmatched));
    return entry;
}

static const char *text_in(arena *a, const json_t *object, const char *key)
{
    return arena_copy(a, json_string_value(json_object_get(object, key)));
}

static names names_in(arena *a, const json_t *object, const char *key)
{
    return ledger_names_from_json(a, json_object_get(object, key));
}

static baseline_table table_from_json(arena *a, const json_t *entry)
{
    baseline_table t = {.target = text_in(a, entry, "target"),
                        .part = text_in(a, entry, "part"),
                        .columns = names_in(a, entry, "columns"),
                        .types = names_in(a, entry, "types"),
                        .sha256 = text_in(a, entry, "sha256"),
                        .rows = json_integer_value(json_object_get(entry, "rows")),
                        .bytes = json_integer_value(json_object_get(entry, "bytes")),
                        .definition = names_in(a, entry, "definition"),
                        .hashed_as = text_in(a, entry, "hashed_as"),
                        .is_edited = json_is_true(json_object_get(entry, "edited")),
                        .last_key = json_integer_value(json_object_get(entry, "last_key")),
                        .newest_fact = clock_parse(text_in(a, entry, "newest_fact")),
                        .folded = json_is_true(json_object_get(entry, "folded")),
                        .unmatched = json_is_true(json_object_get(entry, "unmatched"))};
    const json_t *keys = json_object_get(entry, "keys");
    for (size_t i = 0; i < json_array_size(keys); i++) {
        const json_t *key = json_array_get(keys, i);
        *ARENA_PUSH(a, t.keys, t.key_count) =
            (baseline_key){text_in(a, key, "owner"), names_in(a, key, "columns"),
                           json_is_true(json_object_get(key, "own"))};
    }
    return t;
}

static bool read_whole(const char *path, const char *sha256, buffer *text, dv_error *err)
{
    checked_file *file = checked_file_open(path, sha256, err);
    const bool ok = file && byte_source_fill(checked_file_bytes(file), text, SIZE_MAX, err);
    checked_file_close(file);
    return ok;
}

bool baseline_read(arena *a, const model *m, const char *sha256, baseline *out, dv_error *err)
{
    *out = (baseline){.sha256 = sha256};
    if (!sha256)
        return true;
    const char *path = manifest_path(a, m, sha256);
    buffer text = {0};
    const bool is_read = read_whole(path, sha256, &text, err);
    json_t *manifest = is_read ? json_loadb(text.data, text.length, 0, NULL) : NULL;
    buffer_free(&text);
    if (!is_read)
        return false;

    const bool is_known =
        json_integer_value(json_object_get(manifest, "format")) == MANIFEST_FORMAT;
    const json_t *entries = json_object_get(manifest, "tables");
    for (size_t i = 0; is_known && i < json_array_size(entries); i++)
        *ARENA_PUSH(a, out->tables, out->count) = table_from_json(a, json_array_get(entries, i));
    json_decref(manifest);
    if (!is_known)
        return error_set(err, DV_FAILED, "the baseline \"%s\" needs a newer dvload", path);
    return true;
}

bool baseline_in_force(const warehouse *w, arena *a, baseline *out, dv_error *err)
{
    const char *sha256 = NULL;
    if (!ledger_baseline(w, a, &sha256, err))
        return false;
    return baseline_read(a, w->model, sha256, out, err);
}

static bool write_manifest(arena *a, const model *m, baseline *b, checked_file *file, dv_error *err)
{
    json_t *entries = json_array();
    for (size_t i = 0; i < b->count; i++)
        json_array_append_new(entries, table_to_json(a, &b->tables[i]));
    json_t *manifest = json_pack("{si so}", "format", MANIFEST_FORMAT, "tables", entries);
    char *text = json_dumps(manifest, JSON_INDENT(1));
    json_decref(manifest);
    if (!text)
        memory_exhausted();
    const bool is_written = checked_file_write(file, (span){text, strlen(text)}, err);
    free(text);
    if (!is_written)
        return false;
    b->sha256 = checked_file_sha256(file, a);
    return checked_file_commit(file, manifest_path(a, m, b->sha256), err);
}

bool baseline_write(arena *a, const model *m, baseline *b, dv_error *err)
{
    checked_file *file = checked_file_create(a, m, err);
    if (!file)
        return false;
    const bool is_written = write_manifest(a, m, b, file, err);
    checked_file_close(file);
    if (!is_written)
        return false;
    baseline again;
    return baseline_read(a, m, b->sha256, &again, err);
}

static bool remove_others(arena *a, DIR *listing, const char *folder, names kept, dv_error *err)
{
    for (const struct dirent *entry = NULL; (entry = readdir(listing));) {
        const char *path = arena_printf(a, "%s/%s", folder, entry->d_name);
        if (entry->d_name[0] != '.' && !names_have(kept, path) && unlink(path) != 0)
            return error_system(err, "could not remove \"%s\"", path);
    }
    if (!disk_sync_folder(dirfd(listing)))
        return error_system(err, "could not sync \"%s\"", folder);
    return true;
}

bool baseline_sweep(const warehouse *w, arena *a, dv_error *err)
{
    baseline current;
    if (!journal_sync(w, true, err) || !baseline_in_force(w, a, &current, err))
        return false;
    names kept = {0};
    if (current.sha256)
        names_add(a, &kept, manifest_path(a, w->model, current.sha256));
    for (size_t i = 0; i < current.count; i++)
        names_add(a, &kept, baseline_table_path(a, w->model, &current.tables[i]));

    const char *folder = arena_printf(a, "%s/" BASELINE_FOLDER, w->model->archive);
    DIR *listing = opendir(folder);
    if (!listing)
        return errno == ENOENT ? true : error_system(err, "could not open \"%s\"", folder);
    const bool ok = remove_others(a, listing, folder, kept, err);
    closedir(listing);
    return ok;
}
