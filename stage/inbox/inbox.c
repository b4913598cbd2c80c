/* matching files -> without sidecars and compressed copies -> deliveries -> what each one waits for
 *
 * Dated sections may give a source several patterns, each for a period. They are searched from the
 * earliest on. A file that no period takes stays unclaimed, and so is listed as a stray. */
#include "stage/inbox/inbox.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/base/address.h"
#include "common/base/compression.h"
#include "common/time/calendar.h"
#include "stage/inbox/sidecar.h"

struct inbox {
    arena *arena;
    const model *model;
    listing *listing;
    const pattern **sidecar_patterns; /* of all sources, which may share a folder */
    size_t sidecar_count;
};

/* The extract dates for which one source's patterns stay the same. */
typedef struct {
    const source *source;
    instant after;
    instant until;
} pattern_period;

/* Files, by the address of their `claimed`. */
typedef struct {
    uintptr_t *items;
    size_t count;
} file_set;

/* One source's files and what completes them. */
typedef struct {
    const source *source;
    const pattern *pattern;
    listed_files files;
    sidecars *markers;
    sidecars *checksums;
    listed_files unknown_parts; /* they fit the pattern, but with a name that `parts` lacks */
} source_files;

struct delivery_origin {
    const source_files *found;
    listed_files parts;
};

static void add_sidecar_pattern(inbox *box, const char *text, names parts)
{
    /* A mistake in it is reported when its own source is looked for. */
    dv_error later = {0};
    const pattern *p = text ? pattern_compile_with_parts(box->arena, text, parts, &later) : NULL;
    if (p)
        *ARENA_PUSH(box->arena, box->sidecar_patterns, box->sidecar_count) = p;
}

/* The dated variants in their order, and at `dated_count` the source itself. */
static pattern_period period_of(const source *s, size_t index)
{
    const bool dated = index < s->dated_count;
    return (pattern_period){.source = dated ? &s->dated[index] : s,
                            .after = index > 0 ? s->dated[index - 1].until : NO_INSTANT,
                            .until = dated ? s->dated[index].until : INT64_MAX};
}

static bool covers(pattern_period p, instant date)
{
    return date > p.after && date <= p.until;
}

inbox *inbox_new(arena *a, const model *m)
{
    inbox *box = ARENA_NEW(a, inbox, 1);
    *box = (inbox){.arena = a, .model = m, .listing = listing_new(a, m)};
    for (size_t i = 0; i < m->source_count; i++) {
        for (size_t j = 0; j <= m->sources[i].dated_count; j++) {
            const source *s = period_of(&m->sources[i], j).source;
            add_sidecar_pattern(box, s->done_marker, s->parts);
            add_sidecar_pattern(box, s->checksum_file, s->parts);
        }
    }
    return box;
}

static int compare(int64_t x, int64_t y)
{
    return (x > y) - (x < y);
}

static int compare_stems(const listed_file *x, const listed_file *y)
{
    const span left = compression_stem(x->name);
    const span right = compression_stem(y->name);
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
                          compare(calendar_divide(y->status.modified, MICROSECONDS),
                                  calendar_divide(x->status.modified, MICROSECONDS))};
    for (size_t i = 0; i < COUNT_OF(orders); i++)
        if (orders[i])
            return orders[i];
    return strcmp(x->name, y->name);
}

static bool is_sidecar(const inbox *box, const listed_file *file)
{
    for (size_t i = 0; i < box->sidecar_count; i++)
        if (sidecar_named(box->sidecar_patterns[i], file->path))
            return true;
    return false;
}

static int by_address(const void *left, const void *right)
{
    const uintptr_t x = *(const uintptr_t *)left;
    const uintptr_t y = *(const uintptr_t *)right;
    return (x > y) - (x < y);
}

static bool is_taken(file_set sorted, const listed_file *file)
{
    const uintptr_t address = (uintptr_t)file->claimed;
    return sorted.count > 0 &&
           bsearch(&address, sorted.items, sorted.count, sizeof address, by_address);
}

static bool find_data(inbox *box, const source *s, file_set taken, source_files *out, dv_error *err)
{
    out->pattern = pattern_compile_with_parts(box->arena, s->files, s->parts, err);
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
        if ((out->pattern->has_star && is_sidecar(box, &file)) ||
            (data.count > 0 && compare_stems(&data.items[data.count - 1], &file) == 0))
            continue;
        data.items[data.count++] = file;
    }
    out->files = (listed_files){data.items, 0};
    for (size_t i = 0; i < data.count; i++)
        if (!is_taken(taken, &data.items[i]))
            out->files.items[out->files.count++] = data.items[i];
    return true;
}

/* Without a date in the names, only one marker for all parts can tell today's parts from
 * yesterday's. */
static bool check_named_parts(arena *a, const source *s, const pattern *p, dv_error *err)
{
    if (p->has_date || pattern_covers_all_parts(a, s->done_marker))
        return true;
    error_set(err, DV_USAGE, "\"parts\" needs a {date} in \"files\", or one marker for all parts");
    return error_hint(err,
                      "A new part would load with the old copies of the others. Have the sender "
                      "date the files, or write a file last and name it in \"done_marker\".");
}

static bool is_data_of(arena *a, const source *s, const listed_file *file)
{
    const pattern *p =
        s->files ? pattern_compile_with_parts(a, s->files, s->parts, &(dv_error){0}) : NULL;
    const span stem = compression_stem(file->path);
    return p && (sidecar_named(p, file->path) ||
                 sidecar_named(p, arena_copy_bytes(a, stem.data, stem.length)));
}

static bool is_data_of_another(const inbox *box, const source *own, const listed_file *file)
{
    const model *m = box->model;
    for (const source *s = m->sources; s < m->sources + m->source_count; s++)
        for (size_t i = 0; !text_equal(s->name, own->name) && i <= s->dated_count; i++)
            if (is_data_of(box->arena, period_of(s, i).source, file))
                return true;
    return false;
}

static bool find_unknown_parts(inbox *box, source_files *found, dv_error *err)
{
    const source *s = found->source;
    if (s->parts.count == 0)
        return true;
    listed_files all = {0};
    if (!check_named_parts(box->arena, s, found->pattern, err) ||
        !listing_find(box->listing, pattern_with_any_part(box->arena, found->pattern), NULL, true,
                      &all, err))
        return false;
    listed_files *unknown = &found->unknown_parts;
    for (size_t i = 0; i < all.count; i++) {
        const listed_file *file = &all.items[i];
        pattern_values unused;
        const bool is_named = pattern_match_file(found->pattern, file->name, &unused);
        if (!is_named && !is_sidecar(box, file) && !is_data_of_another(box, s, file))
            *ARENA_PUSH(box->arena, unknown->items, unknown->count) = *file;
    }
    return true;
}

static bool find_sidecars(inbox *box, const char *text, const source_files *data, sidecars **out,
                          dv_error *err)
{
    *out = NULL;
    if (!text)
        return true;
    const pattern *p = pattern_compile_with_parts(box->arena, text, data->source->parts, err);
    if (!p)
        return false;
    *out = sidecar_find(box->arena, box->listing, p, data->files, err);
    return *out != NULL;
}

static batch_file describe_file(arena *a, const char *name, const char *path,
                                const stored_status *status)
{
    return (batch_file){.name = listing_printable(a, name),
                        .path = path,
                        .identity = arena_copy(a, status->identity),
                        .bytes = status->bytes};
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

static const char *waits_for(arena *a, const source_files *found, listed_files parts, delivery *d)
{
    for (size_t i = 0; i < found->unknown_parts.count; i++) {
        const listed_file *file = &found->unknown_parts.items[i];
        if (file->values.date != parts.items[0].values.date)
            continue;
        d->has_unknown_part = true;
        return arena_printf(a,
                            "you to add the part of \"%s\" to \"parts\", or to take that file out "
                            "of the inbox",
                            listing_printable(a, file->name));
    }
    const int64_t part = found->pattern->has_part ? missing_part(parts) : NO_PART;
    if (part != NO_PART && found->pattern->parts.count > 0)
        return arena_printf(a, "part \"%s\" of \"%s\"", found->pattern->parts.items[part - 1],
                            found->pattern->text);
    if (part != NO_PART)
        return arena_printf(a, "part %" PRId64 " of \"%s\"", part, found->pattern->text);
    const char *cause = NULL;
    for (size_t i = 0; !cause && i < parts.count; i++) {
        const sidecar_query query = {&parts.items[i], d->extract_dts, parts.count == 1};
        if (found->markers)
            cause = sidecar_marker(found->markers, query);
        if (!cause && found->checksums)
            cause = sidecar_checksum(found->checksums, query, &d->files[i].checksum);
    }
    return cause;
}

bool inbox_examine(inbox *box, delivery *d, dv_error *err)
{
    const source_files *found = d->origin->found;
    const listed_files parts = d->origin->parts;
    for (size_t i = 0; found->checksums && i < parts.count; i++) {
        const sidecar_query query = {&parts.items[i], d->extract_dts, parts.count == 1};
        if (!sidecar_read_checksum_file(found->checksums, query, err))
            return error_context(err, "source \"%s\"", found->source->name);
    }
    d->waits_for = waits_for(box->arena, found, parts, d);
    return true;
}

static instant date_of(const pattern *p, listed_files parts)
{
    instant date = parts.items[0].values.date;
    for (size_t i = 0; !p->has_date && i < parts.count; i++)
        if (parts.items[i].status.modified > date)
            date = parts.items[i].status.modified;
    return date;
}

/* A marker, a checksum or a trailer shows that a file is whole. */
static int64_t settle_seconds(const source *s)
{
    return s->done_marker || s->checksum_file || s->format.trailer ? 0 : s->settle_seconds;
}

static void note_oldest_part(listed_files parts, delivery *d)
{
    for (size_t i = 0; i < parts.count; i++) {
        const instant modified = parts.items[i].status.modified;
        if (d->oldest_part && modified >= d->oldest_modified)
            continue;
        d->oldest_part = d->files[i].name;
        d->oldest_modified = modified;
    }
}

static delivery make_delivery(arena *a, const source_files *found, listed_files parts)
{
    delivery d = {.extract_dts = date_of(found->pattern, parts),
                  .dated = found->pattern->has_date,
                  .files = ARENA_NEW(a, batch_file, parts.count),
                  .file_count = parts.count,
                  .settle_seconds = settle_seconds(found->source)};
    for (size_t i = 0; i < parts.count; i++) {
        const listed_file *file = &parts.items[i];
        d.files[i] = describe_file(a, file->name, file->path, &file->status);
    }
    if (!d.dated && found->pattern->has_part && found->pattern->parts.count == 0)
        note_oldest_part(parts, &d);
    delivery_origin *origin = ARENA_NEW(a, delivery_origin, 1);
    *origin = (delivery_origin){found, parts};
    d.origin = origin;
    return d;
}

/* Runs of digits compare as numbers. strverscmp would take "02" for a fraction, and put it before
 * "1". */
static int compare_names(const char *x, const char *y)
{
    static const char DIGITS[] = "0123456789";
    while (*x && *y) {
        size_t length = 1;
        if (strchr(DIGITS, *x) && strchr(DIGITS, *y)) {
            x += strspn(x, "0");
            y += strspn(y, "0");
            length = strspn(x, DIGITS);
            if (length != strspn(y, DIGITS))
                return compare((int64_t)length, (int64_t)strspn(y, DIGITS));
        }
        const int order = memcmp(x, y, length);
        if (order)
            return order;
        x += length;
        y += length;
    }
    return strcmp(x, y);
}

static int by_date_and_name(const void *left, const void *right)
{
    const delivery *x = left;
    const delivery *y = right;
    if (x->extract_dts != y->extract_dts)
        return compare(x->extract_dts, y->extract_dts);
    const int order = compare_names(x->files[0].name, y->files[0].name);
    return order ? order : strcmp(x->files[0].name, y->files[0].name);
}

/* So that a remote store is asked once for all the folders of a pattern. */
static void survey_folders(arena *a, const source *s)
{
    const char *const texts[] = {s->files, s->done_marker, s->checksum_file};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        const pattern *p = texts[i] ? pattern_compile(a, texts[i], &(dv_error){0}) : NULL;
        if (p && address_is_remote(p->folder))
            storage_survey(p->folder, p->depth, s->timeout_seconds);
    }
}

/* Adds the period's deliveries to `out`, and their files to `taken`. */
static bool find_in_period(inbox *box, pattern_period p, file_set *taken, deliveries *out,
                           dv_error *err)
{
    const source *s = p.source;
    if (taken->count > 0)
        qsort(taken->items, taken->count, sizeof *taken->items, by_address);
    survey_folders(box->arena, s);
    source_files *found = ARENA_NEW(box->arena, source_files, 1);
    found->source = s;
    if (!find_data(box, s, *taken, found, err) || !find_unknown_parts(box, found, err) ||
        !find_sidecars(box, s->done_marker, found, &found->markers, err) ||
        !find_sidecars(box, s->checksum_file, found, &found->checksums, err))
        return false;

    listed_file *files = found->files.items;
    for (size_t first = 0, end = 0; first < found->files.count; first = end) {
        do
            end++;
        while (found->pattern->has_part && end < found->files.count &&
               files[end].values.date == files[first].values.date);
        const listed_files parts = {files + first, end - first};
        if (!covers(p, date_of(found->pattern, parts)))
            continue;
        *ARENA_PUSH(box->arena, out->items, out->count) = make_delivery(box->arena, found, parts);
        for (size_t i = first; i < end; i++) {
            *files[i].claimed = true;
            *ARENA_PUSH(box->arena, taken->items, taken->count) = (uintptr_t)files[i].claimed;
        }
    }
    return true;
}

static bool same_patterns(const source *x, const source *y)
{
    return text_equal(x->files, y->files) && text_equal(x->done_marker, y->done_marker) &&
           text_equal(x->checksum_file, y->checksum_file) && names_equal(x->parts, y->parts) &&
           settle_seconds(x) == settle_seconds(y);
}

/* The remote folder that the source's pattern starts with, or NULL. */
static const char *remote_folder(arena *a, const source *s)
{
    const pattern *p = s->files ? pattern_compile(a, s->files, &(dv_error){0}) : NULL;
    return p && address_is_remote(p->folder) ? p->folder : NULL;
}

/* A local folder that is missing may be made at any time. A remote one is more likely misspelled.
 */
static bool check_remote_folder(arena *a, const source *s, dv_error *err)
{
    const char *folder = remote_folder(a, s);
    if (!folder)
        return true;
    stored_status status;
    dv_error cause = {0};
    const storage_result result = storage_status(folder, &status, &cause);
    if (result == STORAGE_OK || result == STORAGE_VACANT)
        return true;
    *err = cause;
    if (!*err->hint)
        error_hint(err, "Correct \"files\", or have the folder made.");
    return error_context(err, "source \"%s\": could not list folder \"%s\"", s->name, folder);
}

const char *inbox_vacant_folder(arena *a, const source *s)
{
    const char *folder = remote_folder(a, s);
    stored_status status;
    if (!folder || storage_status(folder, &status, &(dv_error){0}) != STORAGE_VACANT)
        return NULL;
    return folder;
}

bool inbox_list(inbox *box, const source *s, deliveries *out, dv_error *err)
{
    *out = (deliveries){0};
    if (!s->files)
        return true;
    file_set taken = {0};
    for (size_t i = 0; i <= s->dated_count; i++) {
        pattern_period p = period_of(s, i);
        while (i < s->dated_count && same_patterns(p.source, period_of(s, i + 1).source))
            p.until = period_of(s, ++i).until;
        if (!find_in_period(box, p, &taken, out, err))
            return error_context(err, "source \"%s\"", s->name);
    }
    if (out->count > 0)
        qsort(out->items, out->count, sizeof *out->items, by_date_and_name);
    else
        out->items = ARENA_NEW(box->arena, delivery, 0);
    return check_remote_folder(box->arena, s, err);
}

bool inbox_find(inbox *box, const source *s, deliveries *out, dv_error *err)
{
    if (!inbox_list(box, s, out, err))
        return false;
    for (size_t i = 0; i < out->count; i++)
        if (!inbox_examine(box, &out->items[i], err))
            return false;
    return true;
}

bool inbox_strays(inbox *box, names *out, dv_error *err)
{
    for (size_t i = 0; i < box->model->source_count; i++) {
        deliveries claimed;
        if (!inbox_list(box, &box->model->sources[i], &claimed, err))
            return false;
    }
    *out = listing_unclaimed(box->listing);
    return true;
}

const char *inbox_missing_folder(arena *a, const model *m, const source *s)
{
    /* A mistake in the pattern is reported when its files are looked for. */
    const pattern *p = s->files ? pattern_compile(a, s->files, &(dv_error){0}) : NULL;
    if (!p || address_is_remote(p->folder))
        return NULL;
    const char *path = listing_root(a, p, arena_printf(a, "%s/", m->directory));
    stored_status status;
    if (storage_status(path, &status, &(dv_error){0}) != STORAGE_MISSING)
        return NULL;
    return arena_printf(a, "the folder \"%s\" of source \"%s\" is missing",
                        listing_printable(a, path), s->name);
}

bool inbox_is_remote(const source *s)
{
    for (size_t i = 0; i <= s->dated_count; i++) {
        const source *then = period_of(s, i).source;
        const char *const texts[] = {then->files, then->done_marker, then->checksum_file};
        for (size_t k = 0; k < COUNT_OF(texts); k++)
            if (texts[k] && address_is_remote(texts[k]))
                return true;
    }
    return false;
}

bool inbox_counts_parts(arena *a, const source *s, const batch *b)
{
    const pattern *p = pattern_compile_with_parts(a, s->files, s->parts, &(dv_error){0});
    const char *name = b->files[0].name;
    pattern_values values;
    if (!p || !pattern_match_file(p, name, &values))
        return false;
    return values.part_total != NO_PART && values.part_total <= (int64_t)b->file_count;
}

/* If the end of `path` fits one of the source's patterns, sets `name` to it and `date` to the date
 * in it, if any. A pattern whose period has that date comes first, and else the latest. */
static bool name_by_pattern(arena *a, const source *s, const char *path, instant modified,
                            const char **name, instant *date, dv_error *err)
{
    const instant given = *date;
    for (size_t i = 0; s->files && i <= s->dated_count; i++) {
        const pattern_period when = period_of(s, i);
        const pattern *p =
            pattern_compile_with_parts(a, when.source->files, when.source->parts, err);
        if (!p)
            return false;
        const char *end = listing_last_parts(path, p->depth);
        pattern_values values;
        if (!pattern_match_file(p, end, &values))
            continue;
        *name = end;
        *date = given == NO_INSTANT ? values.date : given;
        if (covers(when, *date == NO_INSTANT ? modified : *date))
            break;
    }
    return true;
}

bool inbox_single(arena *a, const source *s, const char *path, instant date, delivery *out,
                  dv_error *err)
{
    if (!address_check(path, err))
        return false;
    storage_forget();
    storage_survey(arena_copy_bytes(a, path, (size_t)(address_base_name(path) - path)), 0,
                   s->timeout_seconds);
    stored_status status;
    const storage_result result = storage_status(path, &status, err);
    if (result != STORAGE_OK) {
        if (result == STORAGE_MISSING || !address_is_remote(path))
            err->code = DV_USAGE;
        return error_context(err, "could not open file \"%s\"", path);
    }
    if (status.kind != STORED_FILE)
        return error_set(err, DV_USAGE, "\"%s\" is not a regular file", path);
    const char *name = address_base_name(path);
    if (!name_by_pattern(a, s, path, status.modified, &name, &date, err))
        return false;
    *out = (delivery){.extract_dts = date == NO_INSTANT ? status.modified : date,
                      .dated = date != NO_INSTANT,
                      .files = ARENA_NEW(a, batch_file, 1),
                      .file_count = 1};
    out->files[0] = describe_file(a, name, arena_copy(a, path), &status);
    return true;
}
