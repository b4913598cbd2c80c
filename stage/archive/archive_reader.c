/* whole file -> zstd -> difference -> ... -> difference -> caller
 *                        ^      ^
 *                 new bytes   instructions, each through zstd */
#include "stage/archive/archive_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/db/db.h"
#include "stage/archive/archive_layout.h"
#include "stage/archive/difference.h"
#include "stage/archive/digest.h"
#include "stage/archive/packed_header.h"

enum {
    PIECE_BYTES = 256 << 10,
    MOST_LAYERS = 100, /* far more than dvload writes; it ends a chain that leads in a circle */
    OPEN_TRIES = 3,
};

typedef struct layer layer;

/* A range of a layer's file. */
typedef struct {
    layer *of;
    uint64_t at;
    uint64_t end;
    zstd_reader *zstd; /* NULL in a plain copy */
} section;

struct layer {
    const char *entry;
    const char *path;
    int fd;
    uint64_t bytes;
    bool is_packed;
    bool is_damaged;
    section data;
    section instructions;
    difference_reader *difference; /* NULL in the last layer */
};

struct archive_reader {
    arena *arena;
    layer *layers[MOST_LAYERS]; /* the file itself, then its base, and so on */
    size_t count;
    dv_error failure;
};

static bool read_range(void *context, buffer *out, size_t most, dv_error *err)
{
    section *s = context;
    if (!interrupt_check(err))
        return false;
    const size_t length = s->end - s->at < most ? s->end - s->at : most;
    const ssize_t count = pread(s->of->fd, buffer_reserve(out, length), length, (off_t)s->at);
    if (count < 0)
        return error_system(err, "could not read file \"%s\"", s->of->path);
    s->at += (size_t)count;
    out->length += (size_t)count;
    return true;
}

static bool read_section(void *context, buffer *out, size_t most, dv_error *err)
{
    section *s = context;
    if (!s->zstd)
        return read_range(s, out, most, err);
    const unpack_result result = zstd_reader_read(s->zstd, out, most, err);
    s->of->is_damaged |= result == UNPACK_DAMAGED;
    return result == UNPACK_OK;
}

/* Damage gives false and leaves `err` alone, since its place is not yet known. */
static bool read_layer(void *context, buffer *out, size_t most, dv_error *err)
{
    layer *l = context;
    if (!l->difference)
        return read_section(&l->data, out, most, err);
    return difference_reader_read(l->difference, out, most, err) == UNPACK_OK;
}

/* `state` is what the file at `path`, which is of the chain, is: "missing" or "damaged". */
static bool report(const archive_reader *r, bool is_base, const char *path, const char *state,
                   dv_error *err)
{
    if (!is_base) {
        error_set(err, DV_FAILED, "archived file \"%s\" is %s", path, state);
        return error_hint(err, "Restore it from a backup of the archive.");
    }
    error_set(err, DV_FAILED, "archived file \"%s\" needs \"%s\", which is %s", r->layers[0]->path,
              path, state);
    return error_hint(err, "Restore that file from a backup of the archive.");
}

static void open_section(section *s, layer *l, uint64_t at, uint64_t end)
{
    *s = (section){l, at, end, zstd_reader_new((byte_source){read_range, s})};
    if (!s->zstd)
        memory_exhausted();
    l->is_damaged |= at >= end;
}

static int open_path(const char *path)
{
    /* Without O_NONBLOCK, a named pipe in the file's place would stop the run for ever. */
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

/* Adds a layer, and gives the entry name of its base, or "". `*missing` says why it failed. */
static const char *open_layer(archive_reader *r, const char *folder, const char *entry,
                              const char *path, bool *missing, dv_error *err)
{
    layer *l = r->layers[r->count++] = ARENA_NEW(r->arena, layer, 1);
    const char *plain = arena_printf(r->arena, "%s/%s", folder, entry);
    *l = (layer){.entry = arena_copy(r->arena, entry), .fd = -1};
    for (archive_form form = 0; l->fd < 0 && form < ARCHIVE_FORMS; form++) {
        l->path = path ? arena_copy(r->arena, path) : archive_form_path(r->arena, plain, form);
        l->fd = open_path(l->path);
        if (l->fd < 0 && errno != ENOENT)
            break;
    }
    struct stat status;
    if (l->fd < 0 || fstat(l->fd, &status) != 0) {
        *missing = errno == ENOENT;
        if (*missing)
            report(r, r->count > 1, plain, "missing", err);
        else
            error_system(err, "could not open archived file \"%s\"", l->path);
        return NULL;
    }
    l->bytes = (uint64_t)status.st_size;
    packed_header h;
    l->is_packed = packed_header_read(l->fd, entry, &h);
    if (l->is_packed)
        open_section(&l->data, l, PACKED_HEADER_BYTES, h.instructions_at);
    else if (text_equal(l->path, archive_form_path(r->arena, plain, ARCHIVE_WHOLE)))
        open_section(&l->data, l, 0, l->bytes); /* as release 0.1.0 wrote it */
    else
        l->data = (section){.of = l, .end = l->bytes};
    if (*h.base)
        open_section(&l->instructions, l, h.instructions_at, h.base_at);
    if (l->is_damaged || (*h.base && r->count == MOST_LAYERS) ||
        (!l->is_packed &&
         text_equal(l->path, archive_form_path(r->arena, plain, ARCHIVE_DIFFERENCE)))) {
        report(r, r->count > 1, l->path, "damaged", err);
        return NULL;
    }
    return arena_copy(r->arena, h.base);
}

static archive_reader *open_chain(const char *folder, const char *entry, const char *path,
                                  bool *missing, dv_error *err)
{
    archive_reader *r = memory_new(1, sizeof *r);
    r->arena = arena_new();
    *missing = false;
    while (entry && *entry)
        entry = open_layer(r, folder, entry, r->count == 0 ? path : NULL, missing, err);
    if (!entry) {
        archive_reader_close(r);
        return NULL;
    }
    for (size_t i = 0; i + 1 < r->count; i++) {
        layer *l = r->layers[i];
        l->difference = difference_reader_new((byte_source){read_layer, r->layers[i + 1]},
                                              (byte_source){read_section, &l->instructions},
                                              (byte_source){read_section, &l->data});
    }
    return r;
}

archive_reader *archive_reader_open(const char *folder, const char *entry, const char *path,
                                    dv_error *err)
{
    /* A file may seem to be missing just as another process gives it a new form. */
    bool missing = true;
    dv_error cause = {0};
    for (int i = 0; missing && i < OPEN_TRIES; i++) {
        archive_reader *r = open_chain(folder, entry, path, &missing, &cause);
        if (r)
            return r;
    }
    *err = cause;
    return NULL;
}

/* Whether the rest of the layer's frames can be read. */
static bool drain(layer *l, dv_error *err)
{
    buffer rest = {0};
    bool ok = !l->is_damaged;
    section *sections[] = {&l->data, &l->instructions};
    for (size_t i = 0; ok && i < COUNT_OF(sections) && sections[i]->zstd; i++) {
        do {
            rest.length = 0;
            ok = read_section(sections[i], &rest, PIECE_BYTES, err);
        } while (ok && rest.length > 0);
    }
    buffer_free(&rest);
    return ok;
}

bool archive_reader_is_intact(archive_reader *r)
{
    bool intact = r->failure.code == DV_OK;
    for (size_t i = 0; intact && i < r->count; i++)
        intact = drain(r->layers[i], &r->failure);
    return intact;
}

bool archive_reader_blame(archive_reader *r, dv_error *err)
{
    size_t culprit = r->count - 1;
    while (r->failure.code == DV_OK && culprit > 0 && drain(r->layers[culprit], &r->failure))
        culprit--;
    if (r->failure.code == DV_OK) {
        report(r, culprit > 0, r->layers[culprit]->path, "damaged", &r->failure);
        error_detail(&r->failure, "Its contents do not have the SHA-256 in its name.");
    }
    *err = r->failure;
    return false;
}

static bool read_file(void *context, buffer *out, size_t most, dv_error *err)
{
    archive_reader *r = context;
    if (r->failure.code == DV_OK && read_layer(r->layers[0], out, most, &r->failure))
        return true;
    return archive_reader_blame(r, err);
}

byte_source archive_reader_bytes(archive_reader *r)
{
    return (byte_source){read_file, r};
}

bool archive_reader_copy(archive_reader *r, zstd_sink *sink, void *context, dv_error *err)
{
    char sha256[DIGEST_HEX_BYTES];
    if (!digest_stream(archive_reader_bytes(r), sink, context, sha256, err))
        return false;
    if (strncmp(sha256, r->layers[0]->entry, ARCHIVE_SHA256_DIGITS) != 0)
        return archive_reader_blame(r, err);
    return true;
}

archive_chain archive_reader_chain(const archive_reader *r)
{
    archive_chain chain = {r->count, r->layers[r->count - 1]->bytes, true};
    for (size_t i = 0; i < r->count; i++)
        chain.has_checksums &= r->layers[i]->is_packed;
    return chain;
}

bool archive_reader_needs(const archive_reader *r, const char *entry)
{
    for (size_t i = 0; i < r->count; i++)
        if (text_equal(r->layers[i]->entry, entry))
            return true;
    return false;
}

void archive_reader_close(archive_reader *r)
{
    if (!r)
        return;
    for (size_t i = 0; i < r->count; i++) {
        const layer *l = r->layers[i];
        difference_reader_free(l->difference);
        zstd_reader_free(l->data.zstd);
        zstd_reader_free(l->instructions.zstd);
        if (l->fd >= 0)
            close(l->fd);
    }
    arena_free(r->arena);
    free(r);
}
