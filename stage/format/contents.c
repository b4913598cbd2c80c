#include "stage/format/contents.h"

#include "common/base/compression.h"
#include "stage/archive/archive_layout.h"
#include "stage/format/formats.h"
#include "stage/io/gunzip.h"

struct contents {
    byte_source text;
    file_kind kind;
    source source;
    gunzip *gunzip;
    spool table_bytes;
    const table_ops *table_ops;
    void *table;
};

static bool open_table(contents *c, arena *a, const reader_options *options, dv_error *err)
{
    const char *folder = options->archive
                             ? archive_cache(a, options->model, options->source->name, err)
                             : temp_file_folder();
    if (!folder || !spool_open(&c->table_bytes, folder, err) ||
        !spool_add_all(&c->table_bytes, c->text, err))
        return false;
    c->table = c->table_ops->open(a, options, &c->table_bytes, err);
    c->text = (byte_source){c->table_ops->read, c->table};
    return c->table != NULL;
}

static bool unpack(contents *c, arena *a, const reader_options *options, dv_error *err)
{
    c->gunzip = gunzip_open(c->text, options->file->name, err);
    if (!c->gunzip)
        return false;
    c->text = gunzip_bytes(c->gunzip);
    return !c->table_ops || open_table(c, a, options, err);
}

contents *contents_open(arena *a, const reader_options *options, byte_source stored, dv_error *err)
{
    contents *c = ARENA_NEW(a, contents, 1);
    *c = (contents){.text = stored, .source = *options->source};
    file_format *f = &c->source.format;
    c->kind = f->kind ? f->kind : formats_of_name(compression_stem(options->file->name));
    c->table_ops = formats_table(c->kind);
    if (!c->table_ops && !formats_text(c->kind))
        c->kind = FILE_CSV;
    f->kind = c->table_ops ? c->table_ops->text : c->kind;
    if (c->table_ops) {
        f->delimiter = ',';
        f->quote = '"';
        f->escape = 0;
        f->long_delimiter = f->encoding = NULL;
        f->width_count = 0;
    }
    const bool is_rewritten = !options->file->path && options->file->rewritten_sha256;
    if (is_rewritten || unpack(c, a, options, err))
        return c;
    contents_close(c);
    return NULL;
}

byte_source contents_text(const contents *c)
{
    return c->text;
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
    return c->table && c->table_ops->has_others && c->table_ops->has_others(c->table);
}

const char *contents_preamble(const contents *c)
{
    (void)c;
    return "";
}

void contents_close(contents *c)
{
    if (!c)
        return;
    if (c->table)
        c->table_ops->close(c->table);
    spool_close(&c->table_bytes);
    gunzip_close(c->gunzip);
}
