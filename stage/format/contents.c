/* A file is unpacked one layer at a time. Its first bytes say what a layer is, and its name what it
 * must be, so that a damaged file cannot pass for text. With `convert = gpg -d`:
 *
 *   name               first bytes   step
 *   day.tar.gz.gpg                   convert, which takes off the last ending
 *   day.tar.gz         gzip          decompress
 *   day.tar            tar           the member
 *   orders.jsonl       neither       text, in the format that this name says
 *
 * A converter may unpack more than its ending says, so after it only the bytes count, until a
 * member brings a name of its own. */
#include "stage/format/contents.h"

#include <sys/param.h>

#include "stage/archive/archive_layout.h"
#include "stage/format/convert.h"
#include "stage/format/formats.h"
#include "stage/format/member.h"
#include "stage/io/container.h"
#include "stage/io/decompress.h"

enum { NESTING_LIMIT = 4 };

static const char PREAMBLE[] = "# dvload: this text was rewritten from ";

/* The bytes that one step gives. */
typedef struct {
    const contents *owner;
    byte_source from;
    buffer start; /* read to see what they are, and not yet passed on */
    uint64_t given;
    uint64_t size; /* if the step has read all its input before it gave any; else 0 */

    spool spool;
    decompressor *decompressor;
    container *container;
} layer;

struct contents {
    const char *file_name;
    layer layers[NESTING_LIMIT + 3]; /* with the stored bytes, those of `convert`, and a table */
    size_t layer_count;
    const char *name;  /* of the last layer, without the endings that have been undone */
    bool name_is_sure; /* no converter has stood between it and the bytes */
    bool member_is_chosen;
    bool has_other_members;
    bool may_have_left_out; /* a converter does more than decrypt, and may only pick a piece */

    file_kind kind;
    const char *preamble;
    source source;
    spool table_bytes;
    const table_ops *table_ops;
    void *table;
    byte_source text;
};

static bool read_layer(void *context, buffer *out, size_t most, dv_error *err)
{
    layer *l = context;
    const size_t before = out->length;
    buffer_add(out, l->start.data, l->start.length);
    l->start.length = 0;
    if (out->length == before && !byte_source_read(l->from, out, most, err))
        return false;
    l->given += out->length - before;
    return format_check_expansion(l->owner->file_name, l->owner->layers[0].given, l->given, err);
}

static layer *last_layer(contents *c)
{
    return &c->layers[c->layer_count - 1];
}

/* The new layer is to be filled from `text`, which is the one before until finish_layer. */
static layer *add_layer(contents *c)
{
    layer *l = &c->layers[c->layer_count++];
    l->owner = c;
    return l;
}

static bool finish_layer(contents *c, byte_source from, dv_error *err)
{
    layer *l = last_layer(c);
    l->from = from;
    c->text = (byte_source){read_layer, l};
    return byte_source_fill(from, &l->start, CONTAINER_MAGIC_BYTES, err);
}

static bool open_spool(arena *a, const reader_options *options, spool *out, dv_error *err)
{
    const char *folder = options->archive
                             ? archive_cache(a, options->model, options->source->name, err)
                             : temp_file_folder();
    return folder && spool_open(out, folder, err);
}

bool contents_spool(arena *a, const reader_options *options, byte_source from, spool *out,
                    dv_error *err)
{
    if (!open_spool(a, options, out, err))
        return false;
    return spool_add_all(out, from, err);
}

static span whole(const char *text)
{
    return (span){text, strlen(text)};
}

static const char *without_compression(arena *a, const char *name)
{
    const span stem = compression_stem(name);
    return arena_copy_bytes(a, stem.data, stem.length);
}

static file_kind kind_of(arena *a, const file_format *format, const char *name)
{
    while (compression_of_name(whole(name)) != COMPRESSION_NONE)
        name = without_compression(a, name);
    return format->kind != FILE_BY_NAME ? format->kind : formats_of_name(whole(name));
}

static bool convert(contents *c, arena *a, const reader_options *options, dv_error *err)
{
    layer *l = add_layer(c);
    if (!open_spool(a, options, &l->spool, err) ||
        !convert_run(a, options, c->text, &l->spool, err))
        return false;
    if (l->spool.size == 0 && c->layers[0].given > 0) {
        error_set(err, DV_BAD_INPUT, "\"convert\" gave nothing for file \"%s\"", c->file_name);
        return error_hint(err,
                          "The command must read standard input and write to standard output. "
                          "Even a delivery without rows needs its header, or in JSON [].");
    }
    l->size = l->spool.size;
    return finish_layer(c, spool_bytes(&l->spool), err);
}

static bool decompress(contents *c, arena *a, compression kind, dv_error *err)
{
    layer *l = add_layer(c);
    l->decompressor = decompress_open(c->text, kind, c->file_name);
    c->name = without_compression(a, c->name);
    return finish_layer(c, decompress_bytes(l->decompressor), err);
}

static bool open_member(contents *c, arena *a, const reader_options *options, container_kind kind,
                        dv_error *err)
{
    layer *l = add_layer(c);
    if (!contents_spool(a, options, c->text, &l->spool, err))
        return false;
    l->container = container_open(&l->spool, kind, c->file_name, err);
    if (!l->container)
        return false;
    const names members = container_members(l->container);
    if (options->members && !c->member_is_chosen)
        *options->members = names_copy(a, members);
    const char *wanted = c->member_is_chosen ? NULL : options->source->format.member;
    const size_t index = member_choose(a, options, wanted, c->file_name, members, err);
    if (index == NOT_FOUND || !container_start(l->container, index, err))
        return false;
    l->size = container_member_size(l->container);
    c->name = compression_long_name(a, members.items[index]);
    c->name_is_sure = c->member_is_chosen = true;
    c->has_other_members |= members.count > 1;
    return finish_layer(c, container_bytes(l->container), err);
}

static compression next_compression(contents *c)
{
    const compression kind = compression_of_bytes(buffer_span(&last_layer(c)->start));
    return kind == COMPRESSION_NONE && c->name_is_sure ? compression_of_name(whole(c->name)) : kind;
}

/* A workbook is a zip too. */
static container_kind next_container(contents *c, const file_format *format)
{
    const container_kind found = container_of_bytes(buffer_span(&last_layer(c)->start));
    const container_kind named = container_of_name(whole(c->name));
    if (named != CONTAINER_NONE)
        return found == CONTAINER_NONE && c->name_is_sure ? named : found;
    const bool wants_member = format->member && !c->member_is_chosen;
    const bool is_workbook = formats_of_name(whole(c->name)) == FILE_XLSX ||
                             (format->kind == FILE_XLSX && !wants_member);
    return found == CONTAINER_ZIP && is_workbook ? CONTAINER_NONE : found;
}

/* A message starts with a packet that has its session key: a tag, a length and a version. */
static bool is_openpgp(span start)
{
    static const unsigned char TAGS[] = {0x84, 0x85, 0x8c, 0xc1, 0xc3};
    const unsigned char *bytes = (const unsigned char *)start.data;
    if (start.length < 4 || !memchr(TAGS, bytes[0], sizeof TAGS))
        return false;
    const bool has_long_length = bytes[0] == 0x85 || (bytes[0] > 0xc0 && bytes[1] >= 192);
    const unsigned char version = bytes[has_long_length ? 3 : 2];
    return version >= 3 && version <= 6;
}

/* In a known encoding, such as EBCDIC, a record may start with any bytes. */
static bool is_encrypted(contents *c, const file_format *format)
{
    static const char *const MARKS[] = {"-----BEGIN PGP MESSAGE", "-----BEGIN AGE ENCRYPTED",
                                        "age-encryption.org/v", "Salted__", "U2FsdGVkX1"};
    const span start = buffer_span(&last_layer(c)->start);
    bool has_mark = !format->encoding && is_openpgp(start);
    for (size_t i = 0; i < COUNT_OF(MARKS); i++)
        has_mark |=
            start.length >= strlen(MARKS[i]) && memcmp(start.data, MARKS[i], strlen(MARKS[i])) == 0;
    return has_mark;
}

/* It would otherwise pass for text in an unknown encoding. */
static bool check_not_encrypted(contents *c, const file_format *format, dv_error *err)
{
    if (!is_encrypted(c, format))
        return true;
    error_set(err, DV_BAD_INPUT, "file \"%s\" is %sencrypted", c->file_name,
              format->convert ? "still " : "");
    return error_hint(err, "Set \"convert\" to a command that decrypts standard input.");
}

static bool unpack(contents *c, arena *a, const reader_options *options, dv_error *err)
{
    const file_format *format = &options->source->format;
    c->may_have_left_out = format->convert && !is_encrypted(c, &(file_format){0});
    if (format->convert && !convert(c, a, options, err))
        return false;
    for (int depth = 0;; depth++) {
        const compression packing = next_compression(c);
        const container_kind holder = next_container(c, format);
        if (packing == COMPRESSION_NONE && holder == CONTAINER_NONE)
            break;
        if (depth == NESTING_LIMIT) {
            error_set(err, DV_BAD_INPUT, "file \"%s\" is packed more than %d times over",
                      c->file_name, NESTING_LIMIT);
            return error_hint(err,
                              "Have it delivered with fewer layers of compression, zip and tar.");
        }
        if (packing != COMPRESSION_NONE ? !decompress(c, a, packing, err)
                                        : !open_member(c, a, options, holder, err))
            return false;
    }
    if (!check_not_encrypted(c, format, err))
        return false;
    c->kind = kind_of(a, format, c->name);
    c->table_ops = formats_table(c->kind);
    if (!c->table_ops)
        return true;
    if (!contents_spool(a, options, c->text, &c->table_bytes, err))
        return false;
    c->table = c->table_ops->open(a, options, &c->table_bytes, err);
    if (!c->table)
        return false;
    add_layer(c);
    return finish_layer(c, (byte_source){c->table_ops->read, c->table}, err);
}

static const char *preamble_for(arena *a, file_kind kind)
{
    return arena_printf(a, "%s%s\n", PREAMBLE, file_kind_word(kind));
}

static void take_preamble(contents *c, arena *a)
{
    buffer *start = &last_layer(c)->start;
    for (file_kind kind = FILE_CSV; file_kind_word(kind); kind++) {
        const span line = whole(preamble_for(a, kind));
        if (start->length < line.length || memcmp(start->data, line.data, line.length) != 0)
            continue;
        start->length -= line.length;
        memmove(start->data, start->data + line.length, start->length);
        c->kind = kind;
        return;
    }
}

static void choose_dialect(contents *c)
{
    file_format *f = &c->source.format;
    const table_ops *table = formats_table(c->kind);
    f->kind = table ? table->text : c->kind;
    if (!table)
        return;
    f->delimiter = ',';
    f->quote = '"';
    f->escape = 0;
    f->long_delimiter = f->encoding = NULL;
    f->width_count = 0;
    if (c->kind == FILE_PARQUET) {
        f->trailer = NULL;
        f->footer_lines = 0;
    }
}

/* The name of what is read first: the file's, or without its ending that of a converter's output.
 */
static const char *first_name(arena *a, const reader_options *options)
{
    const char *name = compression_long_name(a, options->file->name);
    const char *dot = strrchr(name, '.');
    if (!options->source->format.convert || !dot)
        return name;
    return compression_long_name(a, arena_copy_bytes(a, name, (size_t)(dot - name)));
}

contents *contents_open(arena *a, const reader_options *options, byte_source stored, dv_error *err)
{
    const file_format *format = &options->source->format;
    contents *c = ARENA_NEW(a, contents, 1);
    c->file_name = options->file->name;
    c->name = first_name(a, options);
    c->name_is_sure = !format->convert;
    c->source = *options->source;
    const file_kind evident = c->kind = kind_of(a, format, c->name);
    const bool is_rewritten = options->file->rewritten_sha256 != NULL;
    add_layer(c);
    if (!finish_layer(c, stored, err) || (!is_rewritten && !unpack(c, a, options, err))) {
        contents_close(c);
        return NULL;
    }
    if (is_rewritten)
        take_preamble(c, a);
    c->preamble = c->kind == evident ? "" : preamble_for(a, c->kind);
    choose_dialect(c);
    return c;
}

byte_source contents_text(const contents *c)
{
    return c->text;
}

int64_t contents_unread(const contents *c, int64_t stored_bytes)
{
    for (const layer *l = c->layers + c->layer_count - 1; l > c->layers; l--) {
        if (l->size <= l->given)
            continue;
        const double unread = (double)(l->size - l->given);
        return (int64_t)MIN(unread, unread / (double)l->size * (double)stored_bytes);
    }
    return 0;
}

file_kind contents_kind(const contents *c)
{
    return c->kind;
}

const format_ops *contents_format(const contents *c)
{
    return formats_text(c->source.format.kind);
}

const source *contents_source(const contents *c)
{
    return &c->source;
}

bool contents_has_others(const contents *c)
{
    return c->has_other_members || c->may_have_left_out ||
           (c->table && c->table_ops->has_others && c->table_ops->has_others(c->table));
}

const char *contents_preamble(const contents *c)
{
    return c->preamble;
}

void contents_close(contents *c)
{
    if (!c)
        return;
    if (c->table)
        c->table_ops->close(c->table);
    spool_close(&c->table_bytes);
    for (layer *l = c->layers; l < c->layers + c->layer_count; l++) {
        container_close(l->container);
        decompress_close(l->decompressor);
        spool_close(&l->spool);
        buffer_free(&l->start);
    }
}
