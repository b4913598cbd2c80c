/* libarchive reads what it can of a damaged file. It takes a tar that is cut between two members
 * for a whole one, reads only the last of two zips that were joined, and passes over junk at the
 * end. So the ends of both are checked here, and each of its warnings counts as an error. */
#include "stage/io/container.h"

#include <archive.h>
#include <archive_entry.h>
#include <iconv.h>
#include <locale.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/param.h>
#include <unistd.h>
#include <utf8proc.h>

#include "common/base/compression.h"
#include "common/thread/interrupt.h"

enum {
    PIECE_BYTES = 128 << 10,
    NAMES_LIMIT = 32 << 20, /* for all names together, and for a zip's directory */
    TAR_END_BYTES = 1024,
    TAR_MAGIC_AT = 257,
};

/* The records that end a zip: their sizes, and where their fields are. */
enum { END_BYTES = 22, END_COUNT = 10, END_SIZE = 12, END_OFFSET = 16, END_COMMENT = 20 };
enum { LOCATOR_BYTES = 20, LOCATOR_OFFSET = 8 };
enum { END64_BYTES = 56, END64_COUNT = 32, END64_SIZE = 40, END64_OFFSET = 48 };

struct container {
    arena *arena;
    const spool *bytes;
    container_kind kind;
    const char *name;
    locale_t utf8; /* libarchive gives names in the encoding of the thread's locale */
    struct archive *archive;
    names members;
    size_t *entries; /* for each member, how many entries come before it */
    uint64_t member_size;
    uint64_t member_read;
};

container_kind container_of_name(span name)
{
    if (compression_has_ending(name, ".zip"))
        return CONTAINER_ZIP;
    return compression_has_ending(name, ".tar") ? CONTAINER_TAR : CONTAINER_NONE;
}

container_kind container_of_bytes(span start)
{
    if (start.length < 4)
        return CONTAINER_NONE;
    if (memcmp(start.data, "PK\3\4", 4) == 0 || memcmp(start.data, "PK\5\6", 4) == 0)
        return CONTAINER_ZIP;
    if (start.length < CONTAINER_MAGIC_BYTES)
        return CONTAINER_NONE;
    const char *magic = start.data + TAR_MAGIC_AT;
    const bool is_tar = memcmp(magic, "ustar", 6) == 0 || memcmp(magic, "ustar  ", 8) == 0;
    return is_tar ? CONTAINER_TAR : CONTAINER_NONE;
}

static bool fail_as(const container *c, const char *fault, dv_error *err)
{
    error_set(err, DV_BAD_INPUT, "%s file \"%s\" %s", c->kind == CONTAINER_ZIP ? "zip" : "tar",
              c->name, fault);
    return error_hint(err, "Have it delivered again.");
}

static bool damaged(const container *c, dv_error *err)
{
    const char *cause = archive_error_string(c->archive);
    fail_as(c, "is damaged or cut short", err);
    if (cause)
        error_detail(err, "libarchive reports: %.*s.", (int)strcspn(cause, "\n"), cause);
    return false;
}

static bool too_many(const container *c, dv_error *err)
{
    fail_as(c,
            arena_printf(c->arena, "has more than %d members, or more than %d MiB of their names",
                         CONTAINER_MEMBER_LIMIT, NAMES_LIMIT >> 20),
            err);
    return error_hint(err, "Have the extract delivered in a file of its own.");
}

/* The ends of the file */

static bool read_at(const container *c, void *out, size_t length, uint64_t offset, dv_error *err)
{
    return temp_file_read(c->bytes->fd, c->bytes->folder, out, length, offset, err);
}

static bool check_only_zeros(const container *c, uint64_t from, dv_error *err)
{
    static const char ZEROS[4096];
    char block[sizeof ZEROS];
    for (uint64_t at = from; at < c->bytes->size; at += sizeof block) {
        const size_t length = (size_t)MIN(sizeof block, c->bytes->size - at);
        if (!read_at(c, block, length, at, err))
            return false;
        if (memcmp(block, ZEROS, length) != 0)
            return fail_as(c, "is damaged: other data follows its end", err);
    }
    return true;
}

static uint64_t little_endian(const uint8_t *bytes, size_t length)
{
    uint64_t value = 0;
    while (length-- > 0)
        value = value << 8 | bytes[length];
    return value;
}

/* A zip's central directory, as the records behind it describe it. */
typedef struct {
    uint64_t count;
    uint64_t offset;
    uint64_t size;
    uint64_t end; /* where those records start */
} zip_directory;

static bool read_zip64_end(const container *c, zip_directory *d, dv_error *err)
{
    uint8_t record[END64_BYTES];
    if (d->end < LOCATOR_BYTES + END64_BYTES)
        return true;
    if (!read_at(c, record, LOCATOR_BYTES, d->end - LOCATOR_BYTES, err))
        return false;
    const uint64_t at = little_endian(record + LOCATOR_OFFSET, 8);
    if (memcmp(record, "PK\6\7", 4) != 0 || at > d->end - LOCATOR_BYTES - END64_BYTES)
        return true;
    if (!read_at(c, record, END64_BYTES, at, err))
        return false;
    if (at + 12 + little_endian(record + 4, 8) == d->end - LOCATOR_BYTES)
        *d = (zip_directory){little_endian(record + END64_COUNT, 8),
                             little_endian(record + END64_OFFSET, 8),
                             little_endian(record + END64_SIZE, 8), at};
    return true;
}

static bool read_zip_end(const container *c, zip_directory *d, dv_error *err)
{
    const size_t length = (size_t)MIN(c->bytes->size, END_BYTES + UINT16_MAX);
    const uint64_t start = c->bytes->size - length;
    uint8_t *tail = ARENA_NEW(c->arena, uint8_t, length + 1);
    if (!read_at(c, tail, length, start, err))
        return false;
    const uint8_t *end = NULL;
    for (size_t at = 0; at + END_BYTES <= length; at++)
        if (memcmp(tail + at, "PK\5\6", 4) == 0)
            end = tail + at;
    if (!end)
        return fail_as(c, "is damaged or cut short: it has no directory at its end", err);
    *d = (zip_directory){little_endian(end + END_COUNT, 2), little_endian(end + END_OFFSET, 4),
                         little_endian(end + END_SIZE, 4), start + (size_t)(end - tail)};
    const uint64_t after = d->end + END_BYTES + little_endian(end + END_COMMENT, 2);
    if (after > c->bytes->size)
        return fail_as(c, "is cut short", err);
    if (!check_only_zeros(c, after, err) || !read_zip64_end(c, d, err))
        return false;
    if (d->offset + d->size != d->end)
        return fail_as(c, "is damaged, or is several zip files end to end", err);
    if (d->count > CONTAINER_MEMBER_LIMIT || d->size > NAMES_LIMIT)
        return too_many(c, err);
    return true;
}

static bool check_tar_end(const container *c, dv_error *err)
{
    const uint64_t end = (uint64_t)archive_read_header_position(c->archive);
    if (end + TAR_END_BYTES > c->bytes->size)
        return fail_as(c, "is cut short", err);
    return check_only_zeros(c, end, err);
}

/* The members' names */

/* Zip's own encoding for a name that is not marked as UTF-8. macOS writes UTF-8 all the same. */
static const char *from_cp437(arena *a, const char *name)
{
    char *in = arena_copy(a, name);
    size_t in_left = strlen(name);
    size_t out_left = 3 * in_left;
    char *text = ARENA_NEW(a, char, out_left + 1);
    char *out = text;
    iconv_t converter = iconv_open("UTF-8", "CP437");
    if ((intptr_t)converter == -1) {
        text_repair(in, in_left);
        return in;
    }
    (void)iconv(converter, &in, &in_left, &out, &out_left);
    iconv_close(converter);
    return text;
}

static const char *member_name(arena *a, const char *stored)
{
    if (text_valid_length(stored, strlen(stored)) < strlen(stored))
        stored = from_cp437(a, stored);
    char *composed = (char *)utf8proc_NFC((const utf8proc_uint8_t *)stored);
    char *name = arena_copy(a, composed ? composed : stored);
    free(composed);
    for (char *at = name; *at; at++) {
        if (*at == '\\')
            *at = '/';
        else if ((unsigned char)*at < ' ')
            *at = '?';
    }
    while (strncmp(name, "./", 2) == 0)
        name += 2;
    return name;
}

static bool is_clutter(const char *name)
{
    const char *slash = strrchr(name, '/');
    const char *base = slash ? slash + 1 : name;
    return strncmp(name, "__MACOSX/", strlen("__MACOSX/")) == 0 || strncmp(base, "._", 2) == 0 ||
           text_equal(base, ".DS_Store") || strcasecmp(base, "Thumbs.db") == 0 ||
           strcasecmp(base, "desktop.ini") == 0 || !*base;
}

/* Reading */

static bool rewind_archive(container *c, dv_error *err)
{
    archive_read_free(c->archive);
    c->archive = archive_read_new();
    if (!c->archive)
        memory_exhausted();
    if (c->kind == CONTAINER_ZIP)
        archive_read_support_format_zip_seekable(c->archive);
    else
        archive_read_support_format_tar(c->archive);
    if (lseek(c->bytes->fd, 0, SEEK_SET) != 0)
        return error_system(err, "could not read a working file in \"%s\"", c->bytes->folder);
    if (archive_read_open_fd(c->archive, c->bytes->fd, PIECE_BYTES) != ARCHIVE_OK)
        return damaged(c, err);
    return true;
}

/* `*entry` is NULL at the end. */
static bool next_entry(container *c, struct archive_entry **entry, const char **name, dv_error *err)
{
    const locale_t before = uselocale(c->utf8);
    const int status = archive_read_next_header(c->archive, entry);
    if (status != ARCHIVE_OK)
        *entry = NULL;
    *name = *entry ? archive_entry_pathname(*entry) : NULL;
    uselocale(before);
    if (status != ARCHIVE_OK && status != ARCHIVE_EOF)
        return damaged(c, err);
    return interrupt_check(err);
}

static bool list_members(container *c, size_t *entry_count, dv_error *err)
{
    if (!rewind_archive(c, err))
        return false;
    for (size_t name_bytes = 0, listed = 0;; ++*entry_count) {
        struct archive_entry *entry = NULL;
        const char *stored = NULL;
        if (!next_entry(c, &entry, &stored, err))
            return false;
        if (!entry)
            return true;
        name_bytes += stored ? strlen(stored) : 0;
        if (*entry_count == CONTAINER_MEMBER_LIMIT || name_bytes > NAMES_LIMIT)
            return too_many(c, err);
        const char *name = member_name(c->arena, stored ? stored : "?");
        if (archive_entry_filetype(entry) != AE_IFREG || archive_entry_hardlink(entry) ||
            is_clutter(name))
            continue;
        names_add(c->arena, &c->members, name);
        *ARENA_PUSH(c->arena, c->entries, listed) = *entry_count;
    }
}

static bool list_zip(container *c, dv_error *err)
{
    zip_directory directory = {0};
    size_t count = 0;
    if (!read_zip_end(c, &directory, err))
        return false;
    if (directory.size > 0 && !list_members(c, &count, err))
        return false;
    /* Without zip64, some programs let the count wrap around. */
    if ((uint16_t)count != (uint16_t)directory.count)
        return fail_as(c, "is damaged: its directory does not have all its members", err);
    return true;
}

static bool list_tar(container *c, dv_error *err)
{
    size_t count = 0;
    if (!list_members(c, &count, err))
        return false;
    return check_tar_end(c, err);
}

container *container_open(const spool *bytes, container_kind kind, const char *name, dv_error *err)
{
    arena *a = arena_new();
    container *c = ARENA_NEW(a, container, 1);
    *c = (container){.arena = a,
                     .bytes = bytes,
                     .kind = kind,
                     .name = name,
                     .utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0)};
    if (kind == CONTAINER_ZIP ? list_zip(c, err) : list_tar(c, err))
        return c;
    container_close(c);
    return NULL;
}

names container_members(const container *c)
{
    return c->members;
}

bool container_start(container *c, size_t member, dv_error *err)
{
    struct archive_entry *entry = NULL;
    const char *name = NULL;
    if (!rewind_archive(c, err))
        return false;
    for (size_t i = 0; i <= c->entries[member]; i++) {
        if (!next_entry(c, &entry, &name, err))
            return false;
        if (!entry)
            return damaged(c, err);
    }
    c->member_size = (uint64_t)archive_entry_size(entry);
    c->member_read = 0;
    if (!archive_entry_is_encrypted(entry))
        return true;
    fail_as(c, "is encrypted", err);
    return error_hint(err, "Have it delivered without a password, or decrypt it with \"convert\".");
}

static bool fail_to_read(const container *c, dv_error *err)
{
    const char *cause = archive_error_string(c->archive);
    damaged(c, err);
    if (!cause || !strstr(cause, "Unsupported ZIP compression"))
        return false;
    const dv_error found = *err;
    fail_as(c,
            strstr(cause, "-64") ? "is compressed with Deflate64, which dvload does not read"
                                 : "is compressed by a method that dvload does not read",
            err);
    error_detail(err, "%s", found.detail);
    return error_hint(err,
                      "Have it made with plain Deflate, or unpack it with: convert = f=$(mktemp); "
                      "trap 'rm \"$f\"' EXIT; cat >\"$f\" && unzip -p \"$f\" MEMBER");
}

static bool read_member(void *context, buffer *out, size_t most, dv_error *err)
{
    container *c = context;
    const la_ssize_t n = archive_read_data(c->archive, buffer_reserve(out, most), most);
    if (n < 0)
        return fail_to_read(c, err);
    out->length += (size_t)n;
    c->member_read += (uint64_t)n;
    if (n == 0 && c->member_read != c->member_size)
        return damaged(c, err);
    return interrupt_check(err);
}

byte_source container_bytes(container *c)
{
    return (byte_source){read_member, c};
}

uint64_t container_member_size(const container *c)
{
    return c->member_size;
}

void container_close(container *c)
{
    if (!c)
        return;
    archive_read_free(c->archive);
    if (c->utf8)
        freelocale(c->utf8);
    arena_free(c->arena);
}
