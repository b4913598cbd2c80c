#include "stage/xlsx/xlsx.h"

#include <strings.h>

#include "common/base/blank.h"
#include "stage/xlsx/sheet.h"

typedef struct {
    workbook book;
    sheet *sheet;
    uint64_t inflated;
    bool has_others;
} xlsx;

/* `filled` gets their names, and `visible` those of them that are not hidden. */
static bool sheets_with_data(arena *a, const workbook *w, names *filled, names *visible,
                             dv_error *err)
{
    for (const worksheet *s = w->sheets; s < w->sheets + w->sheet_count; s++) {
        size_t width = 0;
        dv_error fault = {0};
        /* A faulty sheet has data. Its fault matters only if it is chosen. */
        const bool sound = sheet_measure(w, s, &width, &fault);
        if (!sound && fault.code != DV_BAD_INPUT) {
            *err = fault;
            return false;
        }
        if (sound && width == 0)
            continue;
        names_add(a, filled, s->name);
        if (!s->hidden)
            names_add(a, visible, s->name);
    }
    return true;
}

static bool list_sheets_in_detail(arena *a, const workbook *w, dv_error *err)
{
    names all = {0};
    for (const worksheet *s = w->sheets; s < w->sheets + w->sheet_count; s++)
        names_add(a, &all, arena_printf(a, "\"%s\"%s", s->name, s->hidden ? " (hidden)" : ""));
    return error_detail(err, "Its sheets are %s.", names_join(a, all, ", "));
}

/* Its exact name wins over one that differs in case or in the blanks around it. */
static const worksheet *sheet_named(const workbook *w, const char *name)
{
    const span wanted = blank_trim((span){name, strlen(name)});
    const worksheet *alike = NULL;
    for (const worksheet *s = w->sheets; s < w->sheets + w->sheet_count; s++) {
        const span own = blank_trim((span){s->name, strlen(s->name)});
        if (strcmp(s->name, name) == 0)
            return s;
        if (!alike && own.length == wanted.length &&
            strncasecmp(own.data, wanted.data, own.length) == 0)
            alike = s;
    }
    return alike;
}

static const worksheet *choose_sheet(arena *a, const workbook *w, const char *name, names filled,
                                     dv_error *err)
{
    if (!name && filled.count == 1)
        name = filled.items[0];
    const worksheet *chosen = name ? sheet_named(w, name) : NULL;
    if (chosen)
        return chosen;
    if (name)
        error_set(err, DV_BAD_INPUT, "workbook \"%s\" has no sheet \"%s\"", w->zip.name, name);
    else if (filled.count > 1)
        error_set(err, DV_BAD_INPUT, "workbook \"%s\" has data in %zu sheets", w->zip.name,
                  filled.count);
    else
        error_set(err, DV_BAD_INPUT, "workbook \"%s\" has no visible sheet with data", w->zip.name);
    list_sheets_in_detail(a, w, err);
    /* Any sheet that this named could be another table with the same columns. */
    if (name)
        error_hint(
            err,
            "If it was renamed, set \"sheet\" to its new name, and keep the old one for earlier extracts in a dated section. Otherwise have the workbook delivered again.");
    else if (filled.count > 1)
        error_hint(err, "Name the one to load, as in \"sheet = %s\".", filled.items[0]);
    else
        error_hint(err, "Set \"sheet\" to the one to load, or have the workbook delivered again.");
    return NULL;
}

static bool open_sheet(arena *a, xlsx *x, const reader_options *options, dv_error *err)
{
    names filled = {0};
    names visible = {0};
    if (!sheets_with_data(a, &x->book, &filled, &visible, err))
        return false;
    if (options->sheets)
        *options->sheets = visible;
    x->has_others = filled.count > 1;
    const worksheet *chosen =
        choose_sheet(a, &x->book, options->source->format.sheet, visible, err);
    size_t width = 0;
    if (!chosen || !sheet_measure(&x->book, chosen, &width, err))
        return false;
    if (width == 0) {
        error_set(err, DV_BAD_INPUT, "sheet \"%s\" of workbook \"%s\" is empty", chosen->name,
                  x->book.zip.name);
        return list_sheets_in_detail(a, &x->book, err);
    }
    x->sheet = sheet_open(&x->book, chosen, width, err);
    return x->sheet != NULL;
}

static void close_table(void *table)
{
    xlsx *x = table;
    sheet_close(x->sheet);
    workbook_free(&x->book);
}

static void *open_table(arena *a, const reader_options *options, const spool *bytes, dv_error *err)
{
    xlsx *x = ARENA_NEW(a, xlsx, 1);
    const package zip = {bytes->fd, options->file->name, bytes->size, &x->inflated};
    if (workbook_read(a, zip, &x->book, err) && open_sheet(a, x, options, err))
        return x;
    close_table(x);
    return NULL;
}

static bool read_table(void *table, buffer *out, size_t most, dv_error *err)
{
    const xlsx *x = table;
    return byte_source_read(sheet_bytes(x->sheet), out, most, err);
}

static bool has_others(const void *table)
{
    const xlsx *x = table;
    return x->has_others;
}

const table_ops XLSX_TABLE = {.text = FILE_CSV,
                              .open = open_table,
                              .read = read_table,
                              .has_others = has_others,
                              .close = close_table};
