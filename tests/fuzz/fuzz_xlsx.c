/* The input is three lines: a number format, the shared strings, and a sheet's rows. They are
 * zipped into a workbook, whose text must be whole rows. The first line is also tried as the type
 * of a Parquet column. */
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

static spool make_workbook(arena *a, const char *code, const char *strings, const char *rows)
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
    add_part(zip, "xl/sharedStrings.xml", arena_printf(a, "<sst>%s</sst>", strings));
    add_part(zip, "xl/s.xml", arena_printf(a, "<sheetData>%s</sheetData>", rows));
    (void)archive_write_free(zip);
    return (spool){.fd = fd, .size = (uint64_t)lseek(fd, 0, SEEK_END)};
}

static void read_workbook(arena *a, const spool *bytes)
{
    const reader_options options = {.source = &(source){0}, .file = &(batch_file){.name = "x"}};
    dv_error err = {0};
    void *table = XLSX_TABLE.open(a, &options, bytes, &err);
    buffer text = {0};
    while (table && XLSX_TABLE.read(table, &text, 16, &err) && text.length > 0) {
        const span all_but_last = {text.data, text.length - 1};
        if (typed_csv_count_rows(buffer_span(&text)) != typed_csv_count_rows(all_but_last) + 1)
            abort();
        text.length = 0;
    }
    if (err.code != DV_OK && err.code != DV_BAD_INPUT)
        abort();
    buffer_free(&text);
    if (table)
        XLSX_TABLE.close(table);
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
        const spool bytes = make_workbook(a, code, strings, rest);
        read_workbook(a, &bytes);
        close(bytes.fd);
    }
    arena_free(a);
    return 0;
}
