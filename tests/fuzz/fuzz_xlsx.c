/* The input is three lines: a number format, the shared strings, and a sheet's rows. They are
 * zipped into a workbook, whose text must be whole rows, and the same if expat reads all of it. The
 * first line is also tried as the type of a Parquet column. */
#include <archive.h>
#include <archive_entry.h>
#include <sys/mman.h>
#include <unistd.h>

#include "stage/csv/typed_csv.h"
#include "stage/parquet/duckdb_sql.h"
#include "stage/xlsx/xlsx.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void add_part(struct archive *zip, const char *name, const char *xml)
{
    struct archive_entry *entry = archive_entry_new();
    archive_entry_set_pathname(entry, name);
    archive_entry_set_filetype(entry, AE_IFREG);
    archive_entry_set_size(entry, (la_int64_t)strlen(xml));
    if (archive_write_header(zip, entry) != ARCHIVE_OK ||
        archive_write_data(zip, xml, strlen(xml)) < 0)
        abort();
    archive_entry_free(entry);
}

static spool make_workbook(arena *a, const char *declaration, const char *code, const char *strings,
                           const char *rows)
{
    const int fd = memfd_create("workbook", 0);
    struct archive *zip = archive_write_new();
    (void)archive_write_set_format_zip(zip);
    (void)archive_write_zip_set_compression_store(zip);
    (void)archive_write_set_bytes_in_last_block(zip, 1);
    (void)archive_write_open_fd(zip, fd);
    add_part(zip, "xl/workbook.xml", "<workbook><sheet name='s' id='1'/></workbook>");
    add_part(zip, "xl/_rels/workbook.xml.rels",
             "<r><Relationship Id='1' Type='/worksheet' Target='s.xml'/></r>");
    add_part(zip, "xl/styles.xml",
             arena_printf(a,
                          "<s><numFmts><numFmt numFmtId='164' formatCode='%s'/></numFmts>"
                          "<cellXfs><xf/><xf numFmtId='164'/></cellXfs></s>",
                          code));
    add_part(zip, "xl/sharedStrings.xml", arena_printf(a, "%s<sst>%s</sst>", declaration, strings));
    add_part(zip, "xl/s.xml", arena_printf(a, "%s<sheetData>%s</sheetData>", declaration, rows));
    (void)archive_write_free(zip);
    return (spool){.fd = fd, .size = (uint64_t)lseek(fd, 0, SEEK_END)};
}

/* NULL if it is refused. */
static const char *text_of(arena *a, spool bytes)
{
    const reader_options options = {.source = &(source){0}, .file = &(batch_file){.name = "x"}};
    dv_error err = {0};
    void *table = XLSX_TABLE.open(a, &options, &bytes, &err);
    buffer text = {0};
    for (size_t before = SIZE_MAX; table && err.code == DV_OK && text.length != before;) {
        before = text.length;
        (void)XLSX_TABLE.read(table, &text, 16, &err);
    }
    if (err.code != DV_OK && err.code != DV_BAD_INPUT)
        abort();
    if (table)
        XLSX_TABLE.close(table);
    close(bytes.fd);
    if (err.code == DV_OK && typed_csv_count_rows(buffer_span(&text)) !=
                                 typed_csv_count_rows((span){text.data, text.length - 1}) + 1)
        abort();
    const char *whole = buffer_finish(&text, a);
    return err.code == DV_OK ? whole : NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    arena *a = arena_new();
    char *rest = arena_copy_bytes(a, (const char *)data, size);
    const char *code = strsep(&rest, "\n");
    const char *strings = strsep(&rest, "\n");
    column_type type;
    if (column_type_parse(a, code, &type)) {
        type.name = "column";
        (void)duckdb_sql_rows(a, &type, 1, &(names){0});
    }
    if (rest) {
        /* Only UTF-8 takes the short cut. */
        const char *ascii = "<?xml version='1.0' encoding='US-ASCII'?>";
        const char *quick = text_of(a, make_workbook(a, "", code, strings, rest));
        const char *slow = text_of(a, make_workbook(a, ascii, code, strings, rest));
        if (slow && !text_equal(quick, slow))
            abort();
    }
    arena_free(a);
    return 0;
}
