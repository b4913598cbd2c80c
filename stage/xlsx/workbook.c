/* Parts are found by following relationships, since their names and their order are free:
 *
 *   _rels/.rels -> xl/workbook.xml -> xl/_rels/workbook.xml.rels -> sheets, styles, shared strings
 */
#include "stage/xlsx/workbook.h"

#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

enum { SHEET_LIMIT = 1000, LINK_LIMIT = 10000, STYLE_LIMIT = 1 << 20, STRING_BYTES = 2000 << 20 };

typedef struct {
    const char *id;
    const char *kind; /* the last word of its type, which transitional and strict XLSX share */
    const char *part; /* NULL if the zip lacks it */
} relationship;

typedef struct {
    uint32_t id;
    number_format shows;
} custom_format;

typedef struct {
    arena *arena;
    workbook *book;
    names parts;

    const char *folder; /* of the part whose relationships are read */
    relationship *links;
    size_t link_count;

    const char *list; /* the element of the styles that we are in, if it matters */
    custom_format *formats;
    size_t format_count;
    uint32_t *style_formats;
} loading;

static bool is(const char *text, const char *wanted)
{
    return text && strcmp(text, wanted) == 0;
}

static bool is_true(const char *text)
{
    return is(text, "1") || is(text, "true");
}

static uint32_t number_attribute(const char **attributes, const char *name)
{
    const char *text = part_attribute(attributes, name);
    uint32_t number = 0;
    return text && part_number((span){text, strlen(text)}, &number) ? number : 0;
}

/* Fails the part if there is no room for one more. */
static bool has_room(const loading *l, part *p, size_t count, int limit, const char *things)
{
    if (count < (size_t)limit)
        return true;
    return error_set(part_fail(p), DV_BAD_INPUT, "workbook \"%s\" has more than %d %s",
                     l->book->zip.name, limit, things);
}

/* Files of other kinds */

static bool not_xlsx(const package *zip, const char *kind, dv_error *err)
{
    error_set(err, DV_BAD_INPUT, "file \"%s\" is %s, not an XLSX workbook", zip->name, kind);
    return error_hint(err, "Have it saved as .xlsx, or turn it into CSV with \"convert\".");
}

static bool check_start(const package *zip, dv_error *err)
{
    char start[256] = "";
    if (pread(zip->fd, start, sizeof start - 1, 0) < 0)
        return error_system(err, "could not read the working copy of \"%s\"", zip->name);
    if (zip->bytes == 0)
        return package_damaged(zip, "it is empty", err);
    if (strncmp(start, "PK", zip->bytes > 1 ? 2 : 1) == 0 && start[2] < ' ')
        return true;
    if (strncmp(start, "\xd0\xcf\x11\xe0", 4) == 0) {
        error_set(err, DV_BAD_INPUT,
                  "file \"%s\" is an encrypted workbook or an old .xls, which cannot be read",
                  zip->name);
        return error_hint(err, "Have it saved as .xlsx without a password, or use \"convert\".");
    }
    if (start[strspn(start, "\xef\xbb\xbf \t\r\n")] == '<')
        return not_xlsx(zip, "HTML or XML", err);
    error_set(err, DV_BAD_INPUT, "file \"%s\" is not an XLSX workbook", zip->name);
    return error_hint(err, "If it is delimited text, set \"format = csv\".");
}

/* Relationships */

/* Names of parts ignore case, and some writers part folders by backslashes. */
static const char *find_part(const loading *l, const char *path)
{
    for (size_t i = 0; i < l->parts.count; i++) {
        const char *x = l->parts.items[i] + (l->parts.items[i][0] == '/');
        const char *y = path;
        while (*x && (strncasecmp(x, y, 1) == 0 || (*x == '\\' && *y == '/')))
            x++, y++;
        if (!*x && !*y)
            return l->parts.items[i];
    }
    return NULL;
}

static const char *resolve(const loading *l, const char *target)
{
    buffer path = {0};
    if (*target != '/')
        buffer_add_text(&path, l->folder);
    while (*target) {
        const size_t length = strcspn(target, "/\\");
        if (length == 2 && strncmp(target, "..", 2) == 0) {
            while (path.length > 0 && path.data[--path.length] != '/')
                ;
        } else if (length > 1 || (length == 1 && *target != '.')) {
            buffer_add(&path, "/", path.length > 0);
            buffer_add(&path, target, length);
        }
        target += length + (target[length] != '\0');
    }
    buffer_add(&path, "", 1);
    const char *found = find_part(l, path.data);
    buffer_free(&path);
    return found;
}

static void start_relationship(void *context, part *p, const char *element, const char **attributes)
{
    loading *l = context;
    const char *id = part_attribute(attributes, "Id");
    const char *type = part_attribute(attributes, "Type");
    const char *target = part_attribute(attributes, "Target");
    if (!is(element, "Relationship") || !id || !type || !target || !strchr(type, '/') ||
        !has_room(l, p, l->link_count, LINK_LIMIT, "parts"))
        return;
    *ARENA_PUSH(l->arena, l->links, l->link_count) = (relationship){
        arena_copy(l->arena, id), arena_copy(l->arena, strrchr(type, '/') + 1), resolve(l, target)};
}

/* Those of a part, or with "" those of the whole zip. */
static bool read_relationships(loading *l, const char *owner, dv_error *err)
{
    owner += *owner == '/';
    const char *slash = strrchr(owner, '/');
    const int folder_length = slash ? (int)(slash - owner) : 0;
    l->folder = arena_printf(l->arena, "%.*s", folder_length, owner);
    l->links = NULL;
    l->link_count = 0;
    const char *name =
        resolve(l, arena_printf(l->arena, "_rels/%s.rels", slash ? slash + 1 : owner));
    return !name ||
           part_read(&l->book->zip, name, (part_handlers){start_relationship, NULL, l, NULL}, err);
}

static const relationship *link_of_kind(const loading *l, const char *kind)
{
    for (size_t i = 0; i < l->link_count; i++)
        if (is(l->links[i].kind, kind))
            return &l->links[i];
    return NULL;
}

/* The workbook's own part */

static void add_sheet(loading *l, part *p, const char **attributes)
{
    workbook *w = l->book;
    const char *name = part_attribute(attributes, "name");
    const char *id = part_attribute(attributes, "id");
    const char *state = part_attribute(attributes, "state");
    const bool hidden = state && !is(state, "visible");
    const relationship *link = NULL;
    for (size_t i = 0; i < l->link_count && !link; i++)
        link = is(id, l->links[i].id) ? &l->links[i] : NULL;
    /* Old modules of macros are listed as hidden sheets that lead nowhere. */
    if (link ? !is(link->kind, "worksheet") : hidden)
        return;
    if (!name || !link || !link->part) {
        package_damaged(&w->zip, "one of its sheets is missing", part_fail(p));
        return;
    }
    if (!has_room(l, p, w->sheet_count, SHEET_LIMIT, "sheets"))
        return;
    buffer text = {0};
    buffer_add_text(&text, name);
    cell_text_unescape(&text, 0);
    *ARENA_PUSH(l->arena, w->sheets, w->sheet_count) =
        (worksheet){buffer_finish(&text, l->arena), link->part, hidden};
}

static void start_in_workbook(void *context, part *p, const char *element, const char **attributes)
{
    loading *l = context;
    if (is(element, "sheet"))
        add_sheet(l, p, attributes);
    else if (is(element, "workbookPr") && is_true(part_attribute(attributes, "date1904")))
        l->book->dates = DATES_FROM_1904;
    /* The mark of XlsxWriter and its kin. A spreadsheet program removes it when it saves. */
    else if (is(element, "calcPr"))
        l->book->zero_is_uncalculated = is_true(part_attribute(attributes, "fullCalcOnLoad")) &&
                                        is(part_attribute(attributes, "calcId"), "124519");
}

static bool read_main_part(loading *l, dv_error *err)
{
    const package *zip = &l->book->zip;
    if (!read_relationships(l, "", err))
        return false;
    const relationship *link = link_of_kind(l, "officeDocument");
    const char *name = link && link->part ? link->part : find_part(l, "xl/workbook.xml");
    if (!name)
        return not_xlsx(zip, find_part(l, "content.xml") ? "an OpenDocument file (.ods)" : "a zip",
                        err);
    if (strcasestr(name, ".bin"))
        return not_xlsx(zip, "a binary workbook (.xlsb)", err);
    if (!read_relationships(l, name, err) ||
        !part_read(zip, name, (part_handlers){start_in_workbook, NULL, l, NULL}, err))
        return false;
    return l->book->sheet_count > 0 || not_xlsx(zip, "a document without worksheets", err);
}

/* Styles */

/* The same two elements also occur in named styles and in conditional formats. */
static void start_in_styles(void *context, part *p, const char *element, const char **attributes)
{
    loading *l = context;
    if (is(element, "numFmts")) {
        l->list = "numFmts";
    } else if (is(element, "cellXfs")) {
        l->list = "cellXfs";
    } else if (is(element, "numFmt") && is(l->list, "numFmts")) {
        const char *code = part_attribute(attributes, "formatCode");
        if (code && has_room(l, p, l->format_count, STYLE_LIMIT, "number formats"))
            *ARENA_PUSH(l->arena, l->formats, l->format_count) = (custom_format){
                number_attribute(attributes, "numFmtId"), number_format_of_code(code)};
    } else if (is(element, "xf") && is(l->list, "cellXfs")) {
        if (has_room(l, p, l->book->style_count, STYLE_LIMIT, "styles"))
            *ARENA_PUSH(l->arena, l->style_formats, l->book->style_count) =
                number_attribute(attributes, "numFmtId");
    }
}

static void end_in_styles(void *context, part *p, const char *element)
{
    (void)p;
    loading *l = context;
    if (is(l->list, element))
        l->list = NULL;
}

static int compare_formats(const void *x, const void *y)
{
    const custom_format *first = x;
    const custom_format *second = y;
    return (first->id > second->id) - (first->id < second->id);
}

static void resolve_styles(loading *l)
{
    workbook *w = l->book;
    if (l->formats)
        qsort(l->formats, l->format_count, sizeof *l->formats, compare_formats);
    w->styles = ARENA_NEW(l->arena, number_format, w->style_count);
    for (size_t i = 0; i < w->style_count; i++) {
        const custom_format key = {.id = l->style_formats[i]};
        const custom_format *custom =
            l->formats ? bsearch(&key, l->formats, l->format_count, sizeof key, compare_formats)
                       : NULL;
        w->styles[i] = custom ? custom->shows : number_format_built_in(key.id);
    }
}

/* Shared strings */

static void start_in_strings(void *context, part *p, const char *element, const char **attributes)
{
    (void)attributes;
    const loading *l = context;
    part_string_start(p, element, &l->book->strings);
}

static void end_in_strings(void *context, part *p, const char *element)
{
    const loading *l = context;
    workbook *w = l->book;
    part_string_end(p, element, &w->strings);
    const uint32_t end = (uint32_t)w->strings.length;
    if (has_room(l, p, w->strings.length + w->string_ends.length, STRING_BYTES,
                 "bytes of shared strings") &&
        is(element, "si"))
        buffer_add(&w->string_ends, &end, sizeof end);
}

bool workbook_string(const workbook *w, uint32_t index, span *out)
{
    uint32_t start = 0;
    uint32_t end = 0;
    if (index >= w->string_ends.length / sizeof end)
        return false;
    const char *at = w->string_ends.data + index * sizeof end;
    memcpy(&end, at, sizeof end);
    if (index > 0)
        memcpy(&start, at - sizeof start, sizeof start);
    *out = end > start ? (span){w->strings.data + start, end - start} : (span){0};
    return true;
}

/* A part that is absent is missed only when a cell refers to it. */
static bool read_linked(loading *l, const char *kind, part_handlers handlers, dv_error *err)
{
    const relationship *link = link_of_kind(l, kind);
    const char *name =
        link && link->part ? link->part : resolve(l, arena_printf(l->arena, "%s.xml", kind));
    return !name || part_read(&l->book->zip, name, handlers, err);
}

bool workbook_read(arena *a, package zip, workbook *out, dv_error *err)
{
    *out = (workbook){.zip = zip};
    loading l = {.arena = a, .book = out};
    if (!check_start(&out->zip, err) || !package_list(a, &out->zip, &l.parts, err))
        return false;
    if (!read_main_part(&l, err))
        return false;
    if (!read_linked(&l, "styles", (part_handlers){start_in_styles, end_in_styles, &l, NULL}, err))
        return false;
    resolve_styles(&l);
    return read_linked(&l, "sharedStrings",
                       (part_handlers){start_in_strings, end_in_strings, &l, "si>"}, err);
}

void workbook_free(workbook *w)
{
    buffer_free(&w->strings);
    buffer_free(&w->string_ends);
}
