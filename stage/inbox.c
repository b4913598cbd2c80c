/* matching files -> less companions and gzip twins -> deliveries -> what each one waits for */
#include "stage/inbox.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "stage/companion.h"
#include "stage/stored.h"

struct inbox {
    arena *arena;
    const model *model;
    listing *listing;
    const pattern **companion_patterns; /* of all sources, which may share a folder */
    size_t companion_count;
};

/* One source's files and what completes them. */
typedef struct {
    const pattern *pattern;
    listed_files files;
    companions *markers;
    companions *checksums;
} arrivals;

static void add_companion_pattern(inbox *box, const char *text)
{
    /* A mistake in it is reported when its own source is looked for. */
    dv_error later = {0};
    const pattern *p = text ? pattern_compile(box->arena, text, &later) : NULL;
    if (p)
        *ARENA_PUSH(box->arena, box->companion_patterns, box->companion_count) = p;
}

inbox *inbox_new(arena *a, const model *m)
{
    inbox *box = ARENA_NEW(a, inbox, 1);
    *box = (inbox){.arena = a, .model = m, .listing = listing_new(a, m)};
    for (size_t i = 0; i < m->source_count; i++) {
        add_companion_pattern(box, m->sources[i].done_marker);
        add_companion_pattern(box, m->sources[i].checksum_file);
    }
    return box;
}

static int compare(int64_t x, int64_t y)
{
    return (x > y) - (x < y);
}

static int compare_stems(const listed_file *x, const listed_file *y)
{
    const span left = listing_stem(x->name);
    const span right = listing_stem(y->name);
    const int order =
        memcmp(left.data, right.data, left.length < right.length ? left.length : right.length);
    return order ? order : compare((int64_t)left.length, (int64_t)right.length);
}

/* Of x.csv and x.csv.gz the newer comes first, and the plain one if they are as old. While gzip or
 * gunzip runs, that is the one being written, so the delivery waits for it. */
static int by_date_part_and_name(const void *left, const void *right)
{
    const listed_file *x = left;
    const listed_file *y = right;
    const int orders[] = {compare(x->values.date, y->values.date),
                          compare(x->values.part, y->values.part), compare_stems(x, y),
                          compare(y->status.st_mtim.tv_sec, x->status.st_mtim.tv_sec)};
    for (size_t i = 0; i < COUNT_OF(orders); i++)
        if (orders[i])
            return orders[i];
    return strcmp(x->name, y->name);
}

static bool is_companion(const inbox *box, const listed_file *file)
{
    for (size_t i = 0; i < box->companion_count; i++)
        if (companion_named(box->companion_patterns[i], file->path))
            return true;
    return false;
}

static bool find_data(inbox *box, const source *s, arrivals *out, dv_error *err)
{
    out->pattern = pattern_compile(box->arena, s->files, err);
    if (out->pattern && out->pattern->has_file)
        return error_set(
            err, DV_USAGE,
            "{file} belongs in \"done_marker\" or \"checksum_file\", not in \"files\"");
    listed_files all = {0};
    if (!out->pattern || !listing_find(box->listing, out->pattern, NULL, true, &all, err))
        return false;
    if (all.count > 0)
        qsort(all.items, all.count, sizeof *all.items, by_date_part_and_name);
    listed_files data = {all.items, 0};
    for (size_t i = 0; i < all.count; i++) {
        const listed_file file = all.items[i];
        if ((out->pattern->has_star && is_companion(box, &file)) ||
            (data.count > 0 && compare_stems(&data.items[data.count - 1], &file) == 0))
            continue;
        *file.claimed = true;
        data.items[data.count++] = file;
    }
    out->files = data;
    return true;
}

static bool find_companions(inbox *box, const char *text, listed_files data, companions **out,
                            dv_error *err)
{
    const pattern *p = text ? pattern_compile(box->arena, text, err) : NULL;
    *out = p ? companions_find(box->arena, box->listing, p, data, err) : NULL;
    return !text || *out;
}

static batch_file describe_file(arena *a, const char *name, const char *path,
                                const struct stat *status)
{
    return (batch_file){.name = listing_printable(a, name),
                        .path = path,
                        .identity = stored_identity(a, status),
                        .bytes = status->st_size};
}

/* Parts count from 0 or from 1. NO_PART if none is missing. */
static int64_t missing_part(listed_files parts)
{
    const int64_t first = parts.items[0].values.part > 0;
    int64_t next = first;
    int64_t total = NO_PART;
    for (size_t i = 0; i < parts.count; i++) {
        const pattern_values *v = &parts.items[i].values;
        if (v->part > next)
            return next;
        next = v->part + 1;
        total = v->part_total > total ? v->part_total : total;
    }
    return next - first < total ? next : NO_PART;
}

static const char *waits_for(arena *a, const arrivals *found, listed_files parts, delivery *d)
{
    const int64_t part = found->pattern->has_part ? missing_part(parts) : NO_PART;
    if (part != NO_PART)
        return arena_printf(a, "part %" PRId64 " of \"%s\"", part, found->pattern->text);
    const char *cause = NULL;
    for (size_t i = 0; !cause && i < parts.count; i++) {
        const companion_query query = {&parts.items[i], d->extract_dts, parts.count == 1};
        if (found->markers)
            cause = companions_marker(found->markers, query);
        if (!cause && found->checksums)
            cause = companions_checksum(found->checksums, query, &d->files[i].checksum);
    }
    return cause;
}

static delivery make_delivery(arena *a, const arrivals *found, listed_files parts)
{
    delivery d = {.extract_dts = parts.items[0].values.date,
                  .dated = found->pattern->has_date,
                  .files = ARENA_NEW(a, batch_file, parts.count),
                  .file_count = parts.count};
    for (size_t i = 0; i < parts.count; i++) {
        const listed_file *file = &parts.items[i];
        d.files[i] = describe_file(a, file->name, file->path, &file->status);
        if (!d.dated && listing_modified(&file->status) > d.extract_dts)
            d.extract_dts = listing_modified(&file->status);
    }
    d.waits_for = waits_for(a, found, parts, &d);
    return d;
}

static int by_date_and_name(const void *left, const void *right)
{
    const delivery *x = left;
    const delivery *y = right;
    const int order = compare(x->extract_dts, y->extract_dts);
    return order ? order : strcmp(x->files[0].name, y->files[0].name);
}

bool inbox_find(inbox *box, const source *s, deliveries *out, dv_error *err)
{
    *out = (deliveries){0};
    if (!s->files)
        return true;
    arrivals found = {0};
    if (!find_data(box, s, &found, err) ||
        !find_companions(box, s->done_marker, found.files, &found.markers, err) ||
        !find_companions(box, s->checksum_file, found.files, &found.checksums, err))
        return error_context(err, "source \"%s\"", s->name);

    listed_file *files = found.files.items;
    out->items = ARENA_NEW(box->arena, delivery, found.files.count);
    for (size_t first = 0, end = 0; first < found.files.count; first = end) {
        do
            end++;
        while (found.pattern->has_part && end < found.files.count &&
               files[end].values.date == files[first].values.date);
        out->items[out->count++] =
            make_delivery(box->arena, &found, (listed_files){files + first, end - first});
    }
    qsort(out->items, out->count, sizeof *out->items, by_date_and_name);
    return true;
}

bool inbox_strays(inbox *box, names *out, dv_error *err)
{
    for (size_t i = 0; i < box->model->source_count; i++) {
        deliveries claimed;
        if (!inbox_find(box, &box->model->sources[i], &claimed, err))
            return false;
    }
    *out = listing_unclaimed(box->listing);
    return true;
}

/* These refuse a lease with EAGAIN whenever their server has not granted one. */
static bool on_network(int fd)
{
    static const uint32_t KINDS[] = {NFS_SUPER_MAGIC, 0xff534d42 /* CIFS */, 0xfe534d42 /* SMB2 */};
    struct statfs system;
    for (size_t i = 0; i < COUNT_OF(KINDS); i++)
        if (fstatfs(fd, &system) != 0 || (uint32_t)system.f_type == KINDS[i])
            return true;
    return false;
}

static bool has_writer(const char *path)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return errno == EWOULDBLOCK;
    /* A writer that comes while we hold the lease raises a signal. SIGIO would end the process;
     * SIGURG is ignored. */
    bool busy = false;
    if (!on_network(fd) && fcntl(fd, F_SETSIG, SIGURG) == 0) {
        if (fcntl(fd, F_SETLEASE, F_RDLCK) == 0)
            (void)fcntl(fd, F_SETLEASE, F_UNLCK);
        else
            busy = errno == EAGAIN;
    }
    close(fd);
    return busy;
}

bool inbox_being_written(const delivery *d)
{
    for (size_t i = 0; i < d->file_count; i++)
        if (d->files[i].path && has_writer(d->files[i].path))
            return true;
    return false;
}

/* The end of `path` that fits the source's pattern, if any does, and its date. */
static const char *name_by_pattern(const pattern *p, const char *path, instant *date)
{
    const char *name = listing_last_parts(path, p->depth);
    pattern_values values;
    if (!pattern_match(p, (span){name, strlen(name)}, &values) &&
        !pattern_match(p, listing_stem(name), &values))
        return listing_base_name(path);
    if (*date == NO_INSTANT)
        *date = values.date;
    return name;
}

bool inbox_single(arena *a, const source *s, const char *path, instant date, delivery *out,
                  dv_error *err)
{
    struct stat status;
    if (stat(path, &status) != 0) {
        error_system(err, "could not open file \"%s\"", path);
        err->code = DV_USAGE;
        return false;
    }
    if (!S_ISREG(status.st_mode))
        return error_set(err, DV_USAGE, "\"%s\" is not a regular file", path);
    const pattern *p = s->files ? pattern_compile(a, s->files, err) : NULL;
    if (s->files && !p)
        return false;
    const char *name = p ? name_by_pattern(p, path, &date) : listing_base_name(path);
    *out = (delivery){.extract_dts = date == NO_INSTANT ? listing_modified(&status) : date,
                      .dated = date != NO_INSTANT,
                      .files = ARENA_NEW(a, batch_file, 1),
                      .file_count = 1};
    out->files[0] = describe_file(a, name, arena_copy(a, path), &status);
    return true;
}
