/* rows <-> copy_text <-> zstd <-> checked_file */
#include "vault/baseline/baseline_file.h"

#include <stdlib.h>

#include "stage/io/zstd_stream.h"
#include "vault/baseline/checked_file.h"
#include "vault/baseline/copy_text.h"

enum { PIECE_BYTES = 256 * 1024 };

struct baseline_writer {
    arena *a;
    const model *m;
    baseline_table *table;
    checked_file *file;
    zstd_writer *packer;
    buffer lines;
};

static bool write_packed(void *context, span bytes, dv_error *err)
{
    baseline_writer *writer = context;
    writer->table->bytes += (int64_t)bytes.length;
    return checked_file_write(writer->file, bytes, err);
}

baseline_writer *baseline_writer_open(arena *a, const model *m, baseline_table *t, dv_error *err)
{
    checked_file *file = checked_file_create(a, m, err);
    if (!file)
        return NULL;
    t->rows = t->bytes = 0;
    baseline_writer *writer = memory_new(1, sizeof *writer);
    *writer = (baseline_writer){
        .a = a, .m = m, .table = t, .file = file, .packer = zstd_writer_new(write_packed, writer)};
    if (!writer->packer)
        memory_exhausted();
    return writer;
}

static bool flush_lines(baseline_writer *writer, dv_error *err)
{
    const span lines = buffer_span(&writer->lines);
    writer->lines.length = 0;
    return zstd_writer_write(writer->packer, lines, err);
}

bool baseline_writer_add(baseline_writer *writer, const span *row, dv_error *err)
{
    copy_text_add_row(&writer->lines, row, writer->table->columns.count);
    writer->table->rows++;
    return writer->lines.length < PIECE_BYTES ? true : flush_lines(writer, err);
}

bool baseline_writer_finish(baseline_writer *writer, dv_error *err)
{
    baseline_table *t = writer->table;
    if (!flush_lines(writer, err) || !zstd_writer_end(writer->packer, err))
        return false;
    t->sha256 = checked_file_sha256(writer->file, writer->a);
    if (!checked_file_commit(writer->file, baseline_table_path(writer->a, writer->m, t), err))
        return false;
    return baseline_file_read(writer->a, writer->m, t, NULL, err);
}

void baseline_writer_close(baseline_writer *writer)
{
    if (!writer)
        return;
    zstd_writer_free(writer->packer);
    checked_file_close(writer->file);
    buffer_free(&writer->lines);
    free(writer);
}

typedef struct {
    const baseline_table *table;
    const char *path;
    baseline_visitor *visitor;
    span *row;
    buffer text;
    int64_t rows;
} reading;

/* Leaves the start of an unfinished line in the text. */
static bool visit_lines(reading *r, dv_error *err)
{
    char *line = r->text.data;
    const char *end = line + r->text.length;
    for (char *stop = NULL; (stop = memchr(line, '\n', (size_t)(end - line))); line = stop + 1) {
        if (!copy_text_split(line, (size_t)(stop - line), r->row, r->table->columns.count))
            return baseline_refuse_file(r->path, "damaged", err);
        r->rows++;
        if (r->visitor && !r->visitor->visit(r->visitor, r->table, r->row, err))
            return false;
    }
    r->text.length = (size_t)(end - line);
    memmove(r->text.data, line, r->text.length);
    return true;
}

static bool read_rows(reading *r, zstd_reader *unpacker, dv_error *err)
{
    for (;;) {
        const size_t before = r->text.length;
        const unpack_result result = zstd_reader_read(unpacker, &r->text, PIECE_BYTES, err);
        if (result == UNPACK_FAILED)
            return false;
        if (result == UNPACK_DAMAGED)
            return baseline_refuse_file(r->path, "damaged", err);
        if (r->text.length == before)
            break;
        if (!visit_lines(r, err))
            return false;
    }
    if (r->text.length > 0 || r->rows != r->table->rows)
        return baseline_refuse_file(r->path, "damaged", err);
    return true;
}

bool baseline_file_read(arena *a, const model *m, const baseline_table *t,
                        baseline_visitor *visitor, dv_error *err)
{
    reading r = {.table = t,
                 .path = baseline_table_path(a, m, t),
                 .visitor = visitor,
                 .row = ARENA_NEW(a, span, t->columns.count)};
    checked_file *file = checked_file_open(r.path, t->sha256, err);
    if (!file)
        return false;
    zstd_reader *unpacker = zstd_reader_new(checked_file_bytes(file));
    if (!unpacker)
        memory_exhausted();
    const bool ok = read_rows(&r, unpacker, err);
    zstd_reader_free(unpacker);
    checked_file_close(file);
    buffer_free(&r.text);
    return ok;
}

typedef struct {
    baseline_visitor base;
    baseline_visitor *editor;
    baseline_writer *writer;
} rewriter;

static bool edit_and_add(baseline_visitor *self, const baseline_table *t, span *row, dv_error *err)
{
    const rewriter *r = (rewriter *)self;
    if (!r->editor->visit(r->editor, t, row, err))
        return false;
    return baseline_writer_add(r->writer, row, err);
}

static bool rewrite_table(arena *a, const model *m, const baseline_table *old,
                          baseline_visitor *editor, baseline_table *out, dv_error *err)
{
    *out = *old;
    rewriter r = {{edit_and_add}, editor, baseline_writer_open(a, m, out, err)};
    if (!r.writer)
        return false;
    bool ok = baseline_file_read(a, m, old, &r.base, err);
    if (ok)
        ok = baseline_writer_finish(r.writer, err);
    baseline_writer_close(r.writer);
    out->is_edited |= !text_equal(out->sha256, old->sha256);
    return ok;
}

bool baseline_file_rewrite(arena *a, const model *m, const baseline *old, baseline_visitor *visitor,
                           baseline *out, dv_error *err)
{
    *out = (baseline){.tables = ARENA_NEW(a, baseline_table, old->count), .count = old->count};
    if (!old->sha256)
        return true;
    for (size_t i = 0; i < old->count; i++)
        if (!rewrite_table(a, m, &old->tables[i], visitor, &out->tables[i], err))
            return false;
    return baseline_write(a, m, out, err);
}
