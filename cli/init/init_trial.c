#include "cli/init/init_trial.h"

#include <inttypes.h>

#include "common/model/layout.h"

static void count_reject(arena *a, const init_pass *p, fields row, init_trial *t)
{
    const size_t columns = reader_columns(p->reader)->header.count;
    t->short_rows += row.outcome == FIELDS_RAGGED && row.found < columns;
    t->long_rows += row.outcome == FIELDS_RAGGED && row.found > columns;
    t->stray_quotes += p->record->flaw == RECORD_TEXT_AFTER_QUOTE;
    if (t->rejects++ == 0)
        t->first_reject = arena_printf(a, "line %" PRId64 " of \"%s\" %s", p->record->line,
                                       p->file.name, row.reason);
}

static void count_rows(arena *a, init_pass *p, init_trial *t, dv_error *err)
{
    int64_t rows = 0;
    bool totals = false;
    for (fields row; init_pass_row(p, &row, err); rows++) {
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

bool init_try(arena *a, const model *m, const init_sample *samples, size_t count, bool guided,
              init_trial *out, dv_error *err)
{
    *out = (init_trial){0};
    const names required = layout_required(a, &m->sources[0], (names){0}, (names){0});
    for (const init_sample *s = samples; s < samples + count; s++) {
        const init_sample wanted = {s->path, s->name, guided ? s->header : required};
        const size_t rows_before = out->rows;
        const size_t rejects_before = out->rejects;
        dv_error fault = {0};
        init_pass p;
        if (init_pass_open(&p, m, &wanted, &fault)) {
            if (!starts_with(reader_columns(p.reader)->header, s->header))
                out->misread = s;
            count_rows(a, &p, out, &fault);
        }
        if (init_pass_close(&p)) {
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
