/* A file's first bytes decide its form and its base, and it then streams into a draft. Only at the
 * end is it known whether a difference may stay one: its chain must be intact, it must be clearly
 * smaller, and no other file may have continued the chain meanwhile. If not, the file is taken back
 * out of the draft and stored whole. */
#include "stage/archive/archive_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "common/base/compression.h"
#include "common/base/disk.h"
#include "stage/archive/archive_draft.h"
#include "stage/archive/archive_reader.h"
#include "stage/archive/chain_ends.h"

enum { START_BYTES = 64 << 10, SECTOR_BYTES = 512 };

/* What a form must save: of the plain size, and of the estimated size of a whole copy. */
static const double LEAST_SAVING = 0.1;
static const double LEAST_SAVING_OF_DIFFERENCE = 0.25;

struct archive_writer {
    arena *a;
    const model *model;
    const char *source_name;
    const char *folder;
    chain_ends ends;
    bool may_differ;
    bool reads_back;
    const archived_file *replaces;
    bool is_needless; /* it would replace a plain copy by a plain copy */

    buffer start; /* until there is a draft */
    uint64_t bytes;
    double ratio; /* to which the start compresses */
    draft_plan plan;
    archive_draft *draft;
    archive_reader *base;
    archive_chain chain; /* the base's */
    bool base_ended;
};

archive_writer *archive_writer_open(const model *m, const char *source_name, write_purpose purpose)
{
    arena *a = arena_new();
    archive_writer *w = ARENA_NEW(a, archive_writer, 1);
    const bool in_series = purpose == WRITE_IN_SERIES;
    *w = (archive_writer){.a = a,
                          .model = m,
                          .source_name = source_name,
                          .folder = archive_source_folder(a, m, source_name),
                          .ends = {m, source_name, in_series ? ENDS_OF_SERIES : ENDS_OF_SOURCE},
                          .may_differ = true,
                          .reads_back = in_series};
    return w;
}

/* Zip, which a workbook is too, and Parquet compress their parts, but may start with plain ones. */
static bool is_compressed(span start)
{
    return compression_of_bytes(start) != COMPRESSION_NONE ||
           memcmp(start.data, "PK\3\4", 4) == 0 || memcmp(start.data, "PAR1", 4) == 0;
}

/* A base that fails just ends. So does one that has been of no use for long. */
static bool read_base(void *context, buffer *out, size_t most, dv_error *err)
{
    (void)err;
    archive_writer *w = context;
    if (archive_draft_form(w->draft) == ARCHIVE_WHOLE &&
        (uint64_t)archive_draft_bytes(w->draft) > w->chain.first_bytes / 4 + START_BYTES)
        w->base_ended = true;
    dv_error ignored;
    if (!w->base_ended)
        w->base_ended = !byte_source_read(archive_reader_bytes(w->base), out, most, &ignored);
    return true;
}

static void choose_base(archive_writer *w)
{
    const archived_file *end = chain_ends_find(w->ends, w->a, &w->plan.sketch);
    if (!end)
        return;
    const char *entry = end->entry;
    w->base = archive_reader_open(w->folder, entry, NULL, &(dv_error){0});
    if (w->base)
        w->chain = archive_reader_chain(w->base);
    if (!w->chain.has_checksums || w->chain.files > MOST_DIFFERENCES) {
        chain_ends_drop(w->ends, w->a, entry);
        return;
    }
    w->plan.form = ARCHIVE_DIFFERENCE;
    w->plan.base_entry = entry;
    w->plan.base = (byte_source){read_base, w};
    w->plan.is_like_base = sketch_likeness(&end->sketch, &w->plan.sketch) >= SKETCH_SLOTS / 4;
}

static void choose_form(archive_writer *w, span start)
{
    w->plan.form = ARCHIVE_PLAIN;
    if (!w->model->compress_archive || start.length <= SECTOR_BYTES || is_compressed(start))
        return;
    w->ratio = (double)zstd_compressed_size(start) / (double)start.length;
    if (w->ratio > 1 - LEAST_SAVING)
        return;
    w->plan = (draft_plan){.form = ARCHIVE_WHOLE, .sketch = sketch_of(start)};
    if (w->may_differ)
        choose_base(w);
}

static const char *path_of(const archive_writer *w, const char *entry, archive_form form)
{
    return archive_form_path(w->a, arena_printf(w->a, "%s/%s", w->folder, entry), form);
}

static bool start_draft(archive_writer *w, dv_error *err)
{
    choose_form(w, buffer_span(&w->start));
    w->is_needless = w->replaces && w->plan.form == ARCHIVE_PLAIN &&
                     text_equal(w->replaces->path, path_of(w, w->replaces->entry, ARCHIVE_PLAIN));
    if (w->is_needless)
        return false;
    w->draft = archive_draft_open(w->a, w->model, w->source_name, &w->plan, err);
    if (!w->draft)
        return false;
    return archive_draft_write(w->draft, buffer_span(&w->start), err);
}

bool archive_writer_write(void *writer, span bytes, dv_error *err)
{
    archive_writer *w = writer;
    w->bytes += bytes.length;
    if (w->draft)
        return archive_draft_write(w->draft, bytes, err);
    const size_t room = START_BYTES - w->start.length;
    buffer_add(&w->start, bytes.data, bytes.length < room ? bytes.length : room);
    if (bytes.length < room)
        return true;
    if (!start_draft(w, err))
        return false;
    return archive_draft_write(w->draft, (span){bytes.data + room, bytes.length - room}, err);
}

/* Reads the file at `path`, or else the entry's, into `sink` and checks it. */
static bool read_back(const archive_writer *w, const char *entry, const char *path, zstd_sink *sink,
                      void *context, dv_error *err)
{
    archive_reader *r = archive_reader_open(w->folder, entry, path, err);
    const bool ok = r && archive_reader_copy(r, sink, context, err);
    archive_reader_close(r);
    return ok;
}

/* Takes the base's place as the end of its chain, if all is well. */
static bool may_stay_difference(archive_writer *w, const char *entry)
{
    const double whole_bytes = w->ratio * (double)w->bytes + PACKED_HEADER_BYTES;
    if ((double)archive_draft_bytes(w->draft) > whole_bytes * (1 - LEAST_SAVING_OF_DIFFERENCE) ||
        archive_reader_needs(w->base, entry))
        return false;
    const bool is_ours = chain_ends_continue(w->ends, w->a, w->plan.base_entry);
    return is_ours && archive_reader_is_intact(w->base);
}

static bool make_whole(archive_writer *w, const char *entry, dv_error *err)
{
    archive_reader_close(w->base);
    w->base = NULL;
    archive_draft *difference = w->draft;
    w->plan = (draft_plan){.form = ARCHIVE_WHOLE, .sketch = w->plan.sketch};
    w->draft = archive_draft_open(w->a, w->model, w->source_name, &w->plan, err);
    const bool ok = w->draft && read_back(w, entry, archive_draft_path(difference),
                                          archive_draft_write, w->draft, err);
    archive_draft_close(difference);
    return ok && archive_draft_end(w->draft, entry, err);
}

/* A file with the ending of a whole copy but no header may be the plain copy of a delivery that
 * has that ending itself. It is read last, so it can stay. */
static bool is_own_whole_copy(const archive_writer *w, const char *entry, const char *path)
{
    if (w->replaces && text_equal(path, w->replaces->path))
        return true;
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    const bool is_packed = packed_header_read(fd, entry, &(packed_header){0});
    close(fd);
    return is_packed;
}

static bool remove_other_forms(const archive_writer *w, const char *entry, const char *kept,
                               dv_error *err)
{
    bool removed = false;
    for (archive_form form = 0; form < ARCHIVE_FORMS; form++) {
        const char *path = path_of(w, entry, form);
        if (text_equal(path, kept) || (form == ARCHIVE_WHOLE && !is_own_whole_copy(w, entry, path)))
            continue;
        if (unlink(path) == 0)
            removed = true;
        else if (errno != ENOENT)
            return error_system(err, "could not remove \"%s\"", path);
    }
    return !removed || disk_sync_parent(kept, err);
}

static bool commit(archive_writer *w, const char *entry, dv_error *err)
{
    archived_file present;
    const bool is_present = !w->replaces && archive_find(w->a, w->folder, entry, &present);
    if (is_present && read_back(w, entry, NULL, NULL, NULL, &(dv_error){0}))
        return disk_sync_parent(present.path, err); /* its writer may have been killed before */
    if (!w->draft && !start_draft(w, err))
        return false;
    if (!archive_draft_end(w->draft, entry, err))
        return false;
    /* Other files may need one that was damaged or lost, so its own chain must not grow. */
    const bool repairs = is_present || (!w->replaces && chain_ends_is_base(w->ends, w->a, entry));
    if (archive_draft_form(w->draft) == ARCHIVE_DIFFERENCE &&
        (repairs || !may_stay_difference(w, entry)) && !make_whole(w, entry, err))
        return false;
    if (w->reads_back && !read_back(w, entry, archive_draft_path(w->draft), NULL, NULL, err))
        return false;
    const archive_form form = archive_draft_form(w->draft);
    const char *path = path_of(w, entry, form);
    if (!disk_make_folder(w->a, w->model->archive, w->source_name, err) ||
        !archive_draft_install(w->draft, path, err))
        return false;
    const bool has_room =
        form == ARCHIVE_WHOLE || (form == ARCHIVE_DIFFERENCE && w->chain.files < MOST_DIFFERENCES);
    if (has_room && w->may_differ && !repairs)
        chain_ends_add(w->ends, w->a, entry);
    return remove_other_forms(w, entry, path, err);
}

bool archive_writer_commit(archive_writer *w, const batch_file *file, dv_error *err)
{
    return commit(w, archive_entry(w->a, file), err);
}

void archive_writer_close(archive_writer *w)
{
    if (!w)
        return;
    archive_draft_close(w->draft);
    archive_reader_close(w->base);
    buffer_free(&w->start);
    arena_free(w->a);
}

bool archive_rewrite(const model *m, const char *source_name, const archived_file *old,
                     bool may_differ, int64_t *bytes, dv_error *err)
{
    archive_writer *w = archive_writer_open(m, source_name, WRITE_DELIVERY);
    w->may_differ = may_differ;
    w->reads_back = true;
    w->replaces = old;
    bool ok = read_back(w, old->entry, old->path, archive_writer_write, w, err);
    if (ok)
        ok = commit(w, old->entry, err);
    *bytes = ok ? archive_draft_bytes(w->draft) : -1;
    ok |= w->is_needless;
    archive_writer_close(w);
    return ok;
}
