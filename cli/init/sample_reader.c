#include <inttypes.h>

#include "cli/init/sample_reader.h"

#include "common/model/layout.h"

bool sample_reader_open(sample_reader *p, const model *m, const sample_file *sample, dv_error *err)
{
    *p =
        (sample_reader){.arena = arena_new(), .file = {.path = sample->path, .name = sample->name}};
    const reader_options options = {
        .model = m, .source = &m->sources[0], .file = &p->file, .required = sample->header};
    p->reader = reader_open(p->arena, &options, err);
    if (p->reader)
        p->decoder = row_decoder_new(p->reader);
    p->failed = !p->reader;
    return !p->failed;
}

bool sample_reader_record(sample_reader *p, dv_error *err)
{
    if (p->failed)
        return false;
    if (p->next == p->chunk.count) {
        p->next = 0;
        p->failed = !reader_next(p->reader, &p->chunk, err);
        if (p->failed || p->chunk.count == 0)
            return false;
    }
    p->record = &p->chunk.records[p->next++];
    return true;
}

bool sample_reader_row(sample_reader *p, fields *row, dv_error *err)
{
    while (sample_reader_record(p, err)) {
        *row = row_decoder_decode(p->decoder, p->record);
        if (row->outcome != FIELDS_BLANK)
            return true;
    }
    return false;
}

bool sample_reader_close(sample_reader *p)
{
    if (p->reader)
        row_decoder_free(p->decoder);
    chunk_free(&p->chunk);
    reader_close(p->reader);
    arena_free(p->arena);
    return !p->failed;
}

static void count_reject(arena *a, const sample_reader *p, fields row, sample_dry_run *t)
{
    const size_t columns = reader_columns(p->reader)->header.count;
    t->short_rows += row.outcome == FIELDS_RAGGED && row.found < columns;
    t->long_rows += row.outcome == FIELDS_RAGGED && row.found > columns;
    t->stray_quotes += p->record->flaw == RECORD_TEXT_AFTER_QUOTE;
    if (t->rejects++ == 0)
        t->first_reject = arena_printf(a, "line %" PRId64 " of \"%s\" %s", p->record->line,
                                       p->file.name, row.reason);
}

static void count_rows(arena *a, sample_reader *p, sample_dry_run *t, dv_error *err)
{
    int64_t rows = 0;
    bool totals = false;
    for (fields row; sample_reader_row(p, &row, err); rows++) {
        totals = row.outcome == FIELDS_BROKEN && strstr(row.reason, "\"total_rows\"");
        t->totals += totals;
        if (row.outcome != FIELDS_OK) {
            count_reject(a, p, row, t);
            continue;
        }
        t->rows++;
        t->quoted += memchr(p->record->raw.data, '"', p->record->raw.length) != NULL;
    }
    t->ends_in_totals += totals;
    if (!p->failed)
        p->failed = !reader_finish(p->reader, rows, err);
}

/* The rows may add columns that have no name. */
static bool starts_with(names header, names start)
{
    return header.count >= start.count && names_equal((names){header.items, start.count}, start);
}

bool sample_reader_dry_run(arena *a, const model *m, const sample_file *samples, size_t count,
                           bool header_is_known, sample_dry_run *out, dv_error *err)
{
    *out = (sample_dry_run){0};
    const names required = layout_required(a, &m->sources[0], (names){0}, (names){0});
    for (const sample_file *s = samples; s < samples + count; s++) {
        const sample_file wanted = {s->path, s->name, header_is_known ? s->header : required};
        const size_t rows_before = out->rows;
        const size_t rejects_before = out->rejects;
        dv_error fault = {0};
        sample_reader p;
        if (sample_reader_open(&p, m, &wanted, &fault)) {
            if (!starts_with(reader_columns(p.reader)->header, s->header))
                out->misread = s;
            count_rows(a, &p, out, &fault);
        }
        if (sample_reader_close(&p)) {
            if (out->rows == rows_before && out->rejects == rejects_before)
                out->empty = s;
            continue;
        }
        if (fault.code != DV_BAD_INPUT) {
            *err = fault;
            return false;
        }
        out->rows = rows_before;
        if (out->fault.code == DV_OK)
            out->fault = fault;
    }
    return true;
}
