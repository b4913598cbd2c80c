/* Each sidecar gets a key from what its name says: folder, date, part and data file. A data file
 * makes the same key from its own name and looks it up. */
#include "stage/inbox/sidecar.h"
#include "common/base/address.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/base/compression.h"
#include "stage/inbox/checksum_file.h"

typedef struct {
    const char *key;
    const listed_file *file;
    checksum_file sums; /* empty until it is read */
} sidecar;

struct sidecars {
    arena *arena;
    const pattern *pattern;
    sidecar *items; /* by key, then oldest first */
    size_t count;
};

static bool beside_data(const pattern *p)
{
    return address_base_name(p->text) == p->text;
}

static span folder_of(const char *path)
{
    return (span){path, (size_t)(address_base_name(path) - path)};
}

static const char *make_key(const sidecars *c, const char *path, pattern_values v)
{
    const pattern *p = c->pattern;
    return arena_printf(c->arena, "%" PRId64 " %" PRId64 " %.*s %.*s", p->has_date ? v.date : 0,
                        p->has_part ? v.part : 0, beside_data(p) ? (int)folder_of(path).length : 0,
                        path, p->has_file ? (int)v.file.length : 0, p->has_file ? v.file.data : "");
}

static int by_key_and_age(const void *left, const void *right)
{
    const sidecar *x = left;
    const sidecar *y = right;
    const int order = strcmp(x->key, y->key);
    const instant x_time = x->file->status.modified;
    const instant y_time = y->file->status.modified;
    return order ? order : (x_time > y_time) - (x_time < y_time);
}

static bool find_beside(arena *a, listing *l, const pattern *p, listed_files data,
                        listed_files *out, dv_error *err)
{
    const char *last = NULL;
    for (size_t i = 0; i < data.count; i++) {
        const span folder = folder_of(data.items[i].path);
        const char *path = arena_copy_bytes(a, folder.data, folder.length);
        if (!text_equal(path, last) && !listing_find(l, p, path, false, out, err))
            return false;
        last = path;
    }
    return true;
}

sidecars *sidecar_find(arena *a, listing *l, const pattern *p, listed_files data, dv_error *err)
{
    listed_files found = {0};
    const bool ok = beside_data(p) ? find_beside(a, l, p, data, &found, err)
                                   : listing_find(l, p, NULL, false, &found, err);
    if (!ok)
        return NULL;
    sidecars *c = ARENA_NEW(a, sidecars, 1);
    *c = (sidecars){a, p, ARENA_NEW(a, sidecar, found.count), found.count};
    for (size_t i = 0; i < found.count; i++) {
        const listed_file *file = &found.items[i];
        c->items[i] = (sidecar){.key = make_key(c, file->path, file->values), .file = file};
        *file->claimed = true;
    }
    qsort(c->items, c->count, sizeof *c->items, by_key_and_age);
    return c;
}

bool sidecar_named(const pattern *p, const char *path)
{
    const char *name = listing_last_parts(path, p->depth);
    const char *folder = p->folder;
    while (strncmp(folder, "./", 2) == 0)
        folder += 2;
    const size_t length = strlen(folder);
    if ((size_t)(name - path) < length || memcmp(name - length, folder, length) != 0)
        return false;
    pattern_values unused;
    return pattern_match(p, (span){name, strlen(name)}, &unused);
}

/* The newest with this key. */
static sidecar *find_key(const sidecars *c, const char *key)
{
    size_t low = 0;
    for (size_t high = c->count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (strcmp(c->items[middle].key, key) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low > 0 && text_equal(c->items[low - 1].key, key) ? &c->items[low - 1] : NULL;
}

/* By the data's date or else its day, and by its name with or else without .gz. */
static sidecar *find(const sidecars *c, sidecar_query query)
{
    const char *name = address_base_name(query.file->name);
    const instant dates[] = {query.date, query.date - (query.date % ONE_DAY + ONE_DAY) % ONE_DAY};
    const span files[] = {{name, strlen(name)}, compression_stem(name)};
    sidecar *found = NULL;
    for (size_t i = 0; !found && i < 4; i++) {
        const pattern_values v = {
            .date = dates[i / 2], .part = query.file->values.part, .file = files[i % 2]};
        found = find_key(c, make_key(c, query.file->path, v));
    }
    return found;
}

/* Whether its name binds it to this delivery and to no other. */
static bool is_specific(const sidecars *c, const sidecar *found, sidecar_query query)
{
    return c->pattern->has_file || (c->pattern->has_date && found->file->values.date == query.date);
}

static const char *describe(const sidecars *c, const char *kind, const sidecar *found,
                            sidecar_query query)
{
    const char *data = address_base_name(query.file->name);
    pattern_values values = query.file->values;
    values.date = query.date;
    values.file = (span){data, strlen(data)};
    const char *name = found ? found->file->name : pattern_spell(c->arena, c->pattern, values);
    return arena_printf(c->arena, "%s \"%s\" for \"%s\"", kind, listing_printable(c->arena, name),
                        listing_printable(c->arena, query.file->name));
}

const char *sidecar_marker(sidecars *c, sidecar_query query)
{
    const sidecar *found = find(c, query);
    if (!found)
        return describe(c, "done marker", NULL, query);
    if (is_specific(c, found, query) || found->file->status.modified >= query.file->status.modified)
        return NULL;
    return arena_printf(c->arena, "a new %s; the one there is older than the data",
                        describe(c, "done marker", found, query));
}

bool sidecar_read_checksum_file(sidecars *c, sidecar_query query, dv_error *err)
{
    sidecar *found = find(c, query);
    if (!found || found->sums.count > 0 || found->sums.fault)
        return true;
    return checksum_file_read(c->arena, found->file->path, &found->sums, err);
}

const char *sidecar_checksum(sidecars *c, sidecar_query query, const char **digest)
{
    const sidecar *found = find(c, query);
    if (!found)
        return describe(c, "checksum file", NULL, query);
    const checksum_file *sums = &found->sums;
    const bool per_file = query.alone || c->pattern->has_file || c->pattern->has_part;
    const bool bare = sums->count == 1 && !*sums->lines[0].name;
    *digest = checksum_file_find(sums, query.file->name,
                                 per_file && (bare || is_specific(c, found, query)));
    if (*digest)
        return NULL;
    return arena_printf(c->arena, "a new %s; the one there %s",
                        describe(c, "checksum file", found, query),
                        sums->fault ? sums->fault : "does not list that file");
}
