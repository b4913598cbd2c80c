#include "cli/init/init_pass.h"

#include "stage/csv/csv_format.h"

bool init_pass_open(init_pass *p, const model *m, const init_sample *sample, dv_error *err)
{
    *p = (init_pass){.arena = arena_new(), .file = {.path = sample->path, .name = sample->name}};
    const reader_options options = {
        .model = m, .source = &m->sources[0], .file = &p->file, .required = sample->header};
    p->reader = reader_open(p->arena, &options, err);
    p->parser =
        p->reader ? field_parser_new(csv_format_dialect(reader_format_file(p->reader))) : NULL;
    p->failed = !p->reader;
    return !p->failed;
}

bool init_pass_record(init_pass *p, dv_error *err)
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

bool init_pass_row(init_pass *p, fields *row, dv_error *err)
{
    while (init_pass_record(p, err)) {
        *row = fields_parse(p->parser, p->record);
        if (row->outcome != FIELDS_BLANK)
            return true;
    }
    return false;
}

bool init_pass_close(init_pass *p)
{
    field_parser_free(p->parser);
    chunk_free(&p->chunk);
    reader_close(p->reader);
    arena_free(p->arena);
    return !p->failed;
}
