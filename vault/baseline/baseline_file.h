/* The rows of a baseline's tables, written and read as a stream. A row has one value for each of
 * the table's columns. */
#ifndef DV_VAULT_BASELINE_BASELINE_FILE_H
#define DV_VAULT_BASELINE_BASELINE_FILE_H

#include "vault/baseline/baseline.h"

typedef struct baseline_writer baseline_writer;

/* `t` has its target, part and columns, and lasts as long as the writer. */
baseline_writer *baseline_writer_open(arena *a, const model *m, baseline_table *t, dv_error *err);
bool baseline_writer_add(baseline_writer *writer, const span *row, dv_error *err);

/* Makes the file durable, reads it back, and sets the table's sha256, rows and bytes. */
bool baseline_writer_finish(baseline_writer *writer, dv_error *err);
void baseline_writer_close(baseline_writer *writer);

/* Is given each row of a table, and may change it. Embed it in a struct of your own. */
typedef struct baseline_visitor baseline_visitor;
struct baseline_visitor {
    bool (*visit)(baseline_visitor *self, const baseline_table *t, span *row, dv_error *err);
};

/* DV_FAILED if the file is missing or damaged, which may show only after its last row. With no
 * visitor it just checks the file. */
bool baseline_file_read(arena *a, const model *m, const baseline_table *t,
                        baseline_visitor *visitor, dv_error *err);

/* Writes a baseline like `old`, with the values that the visitor has put in each row. They must
 * last until its next call, and fit the column's type. A table that comes out the same keeps its
 * file, and if all do, `out` has the sha256 of `old`. Put it in force as baseline.h says; the
 * warehouse's rows follow at the next replay from the start. */
bool baseline_file_rewrite(arena *a, const model *m, const baseline *old, baseline_visitor *visitor,
                           baseline *out, dv_error *err);

#endif
