#include "stage/storage/rclone_call.h"

#include <jansson.h>

enum { CONFIG_TIMEOUT_SECONDS = 60 };

/* `words` ends with NULL. `path` may be NULL. */
static child *start(const rclone_access *to, const char *const *words, const char *path)
{
    arena *a = arena_new();
    child_spec spec = {.title = "rclone",
                       .environment = to->store.environment,
                       .timeout_seconds = to->timeout_seconds};
    names_add(a, &spec.arguments, "rclone");
    for (; *words; words++)
        names_add(a, &spec.arguments, *words);
    if (path) {
        /* Without it, the time of each object in a bucket costs a request, and is the sender's. */
        names_add(a, &spec.arguments, "--use-server-modtime");
        names_add(a, &spec.arguments, "--");
        names_add(a, &spec.arguments, rclone_store_spell(a, &to->store, path));
    }
    child *c = child_start(&spec);
    arena_free(a);
    return c;
}

/* Runs rclone to its end. The caller frees `out` in any case. */
static bool collect(const rclone_access *to, const char *const *words, const char *path,
                    buffer *out, rclone_failure *failure, dv_error *err)
{
    child *c = start(to, words, path);
    const bool ok = byte_source_fill(child_output(c), out, SIZE_MAX, err);
    *failure = ok ? RCLONE_CALL_FAILED : rclone_failure_explain(&to->store, child_look(c), err);
    child_close(c);
    return ok;
}

bool rclone_call_find_store(arena *a, const char *path, rclone_store *out, dv_error *err)
{
    const rclone_access nowhere = {
        {.kind = ADDRESS_RCLONE, .environment = rclone_store_common_environment(a)},
        CONFIG_TIMEOUT_SECONDS};
    buffer config = {0};
    rclone_failure unused;
    bool ok = true;
    if (address_of(path).kind == ADDRESS_RCLONE)
        ok = collect(&nowhere, (const char *[]){"config", "dump", NULL}, NULL, &config, &unused,
                     err);
    if (ok)
        *out = rclone_store_of(a, path, buffer_span(&config));
    buffer_free(&config);
    return ok;
}

static bool not_understood(dv_error *err)
{
    return error_set(err, DV_FAILED, "the output of \"rclone lsjson\" could not be understood");
}

static bool read_entry(arena *a, span text, rclone_entry *out, dv_error *err)
{
    json_t *object = json_loadb(text.data, text.length, JSON_DISABLE_EOF_CHECK, NULL);
    const char *name = NULL;
    const char *time = NULL;
    json_int_t bytes = 0;
    int is_folder = 0;
    bool ok = object && json_unpack(object, "{s:s, s:s, s:I, s:b}", "Path", &name, "ModTime", &time,
                                    "Size", &bytes, "IsDir", &is_folder) == 0;
    const instant modified = ok && !is_folder ? clock_parse(time) : 0;
    ok = ok && modified != NO_INSTANT;
    if (ok)
        *out = (rclone_entry){a ? arena_copy(a, name) : NULL, is_folder, bytes,
                              calendar_divide(modified, MICROSECONDS) * MICROSECONDS};
    json_decref(object);
    return ok ? true : not_understood(err);
}

/* The listing is a JSON array with one entry on each line. Parsed whole, it would take ten times
 * the memory. */
static bool read_entries(arena *a, span text, rclone_entries *out, dv_error *err)
{
    for (size_t at = 0; at < text.length;) {
        const char *line = text.data + at;
        const char *end = memchr(line, '\n', text.length - at);
        const size_t length = end ? (size_t)(end - line) : text.length - at;
        if (*line == ']')
            return true;
        if (*line != '[' &&
            !read_entry(a, (span){line, length}, ARENA_PUSH(a, out->items, out->count), err))
            return false;
        at += length + 1;
    }
    return out->has_gaps ? true : not_understood(err);
}

bool rclone_call_list(arena *a, const rclone_access *to, const char *folder, size_t depth,
                      rclone_entries *out, rclone_failure *failure, dv_error *err)
{
    *out = (rclone_entries){0};
    const char *words[] = {
        "lsjson", "--no-mimetype", "--recursive", "--max-depth", text_number(a, (int64_t)depth + 1),
        NULL};
    buffer text = {0};
    bool ok = collect(to, words, folder, &text, failure, err);
    /* rclone goes on past a folder such as lost+found, and gives each of the others whole. */
    const bool has_entries = text.length > strlen("[\n]\n");
    out->has_gaps = !ok && depth > 0 && has_entries &&
                    (*failure == RCLONE_PATH_DENIED || *failure == RCLONE_PATH_MISSING);
    if (ok || out->has_gaps)
        ok = read_entries(a, buffer_span(&text), out, err);
    buffer_free(&text);
    return ok;
}

storage_result rclone_call_stat(const rclone_access *to, const char *path, rclone_entry *out,
                                dv_error *err)
{
    buffer text = {0};
    rclone_failure failure;
    bool ok = collect(to, (const char *[]){"lsjson", "--no-mimetype", "--stat", NULL}, path, &text,
                      &failure, err);
    if (ok)
        ok = read_entry(NULL, buffer_span(&text), out, err);
    buffer_free(&text);
    if (ok)
        return out->is_folder ? STORAGE_MISSING : STORAGE_OK;
    return failure == RCLONE_PATH_MISSING ? STORAGE_MISSING : STORAGE_FAILED;
}

child *rclone_call_cat(const rclone_access *to, const char *path)
{
    return start(to, (const char *[]){"cat", NULL}, path);
}
