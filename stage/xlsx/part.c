/* Expat reads everything but plain items (plain_xml.h). It is fed up to the end of one item at a
 * time. If it reports an element's end right there, no comment or tag is open, and the plain
 * elements that follow can be read without it. To expat they were never in the file. */
#include "stage/xlsx/part.h"

#include <archive.h>
#include <archive_entry.h>
#include <expat.h>
#include <malloc.h>
#include <strings.h>
#include <unistd.h>

#include "common/thread/interrupt.h"
#include "stage/format/format.h"
#include "stage/xlsx/cell_text.h"
#include "stage/xlsx/plain_xml.h"

enum {
    READ_BYTES = 256 << 10,
    AHEAD_BYTES = 32 << 10,
    PART_LIMIT = 10000,
    PARSER_BYTES = 32 << 20,
};

struct part {
    const package *zip;
    const char *name;
    part_handlers handlers;
    struct archive *archive;
    buffer input;
    size_t used; /* of the input */
    bool input_ended;

    plain_element *plain; /* NULL if expat must read everything */
    XML_Parser parser;
    size_t parser_bytes;
    XML_Index bytes_fed;
    XML_Index last_end; /* where the last end tag that expat has reported ends */
    bool in_expat;
    bool paused;
    bool ended;
    dv_error failure;

    buffer *text; /* where character data goes, if anywhere */
    size_t text_start;
    bool in_phonetic;
};

/* The zip */

bool package_damaged(const package *zip, const char *what, dv_error *err)
{
    error_set(err, DV_BAD_INPUT, "workbook \"%s\" is damaged or cut short: %s", zip->name, what);
    return error_hint(err, "Have it delivered again.");
}

static bool zip_failed(const package *zip, struct archive *archive, dv_error *err)
{
    const char *cause = archive_error_string(archive);
    return package_damaged(zip, cause ? cause : "its zip cannot be read", err);
}

/* Only the directory at the zip's end is trusted, so a zip that was cut does not open. */
static struct archive *zip_open(const package *zip, dv_error *err)
{
    struct archive *archive = archive_read_new();
    if (!archive)
        memory_exhausted();
    (void)archive_read_support_format_zip_seekable(archive);
    (void)lseek(zip->fd, 0, SEEK_SET);
    if (archive_read_open_fd(archive, zip->fd, AHEAD_BYTES) == ARCHIVE_OK)
        return archive;
    (void)archive_read_free(archive);
    package_damaged(zip, "the end of its zip is missing", err);
    return NULL;
}

/* The next part's name, which is NULL at the end. */
static bool zip_next(const package *zip, struct archive *archive, const char **name, dv_error *err)
{
    struct archive_entry *entry = NULL;
    const int status = archive_read_next_header(archive, &entry);
    *name = NULL;
    if (status == ARCHIVE_EOF)
        return true;
    if (status < ARCHIVE_WARN)
        return zip_failed(zip, archive, err);
    if (archive_entry_is_encrypted(entry)) {
        error_set(err, DV_BAD_INPUT, "workbook \"%s\" is encrypted", zip->name);
        return error_hint(err, "Have it saved without a password, or decrypt it with \"convert\".");
    }
    const char *path = archive_entry_pathname(entry);
    *name = path ? path : "";
    return true;
}

bool package_list(arena *a, const package *zip, names *out, dv_error *err)
{
    *out = (names){0};
    struct archive *archive = zip_open(zip, err);
    if (!archive)
        return false;
    const char *name = NULL;
    bool ok = zip_next(zip, archive, &name, err);
    while (ok && name && out->count < PART_LIMIT) {
        names_add(a, out, arena_copy(a, name));
        ok = zip_next(zip, archive, &name, err);
    }
    if (ok && name)
        ok = error_set(err, DV_BAD_INPUT, "workbook \"%s\" has more than %d parts", zip->name,
                       PART_LIMIT);
    (void)archive_read_free(archive);
    return ok;
}

/* Expat's memory. One budget bounds the depth of elements, the length of a tag and the number of
 * different names. Its allocator gets no context, so each call into expat first sets this. */

static _Thread_local part *parsing;

static void *budget_realloc(void *memory, size_t size)
{
    const size_t others = parsing->parser_bytes - malloc_usable_size(memory);
    if (size > PARSER_BYTES || others + size > PARSER_BYTES)
        return NULL;
    memory = memory_resize(memory, size, 1);
    parsing->parser_bytes = others + malloc_usable_size(memory);
    return memory;
}

static void *budget_malloc(size_t size)
{
    return budget_realloc(NULL, size);
}

static void budget_free(void *memory)
{
    parsing->parser_bytes -= malloc_usable_size(memory);
    free(memory);
}

/* Expat's calls */

static const char *local_name(const char *name)
{
    for (const char *c = name; *c; c++)
        if (*c == ':')
            return c + 1;
    return name;
}

static void on_start(void *context, const char *element, const char **attributes)
{
    part *p = context;
    if (p->failure.code == DV_OK)
        p->handlers.start(p->handlers.context, p, local_name(element), attributes);
}

static void on_end(void *context, const char *element)
{
    part *p = context;
    if (p->failure.code == DV_OK && p->handlers.end)
        p->handlers.end(p->handlers.context, p, local_name(element));
    p->text = NULL;
}

static void on_expat_end(void *context, const char *element)
{
    part *p = context;
    p->last_end = XML_GetCurrentByteIndex(p->parser) + XML_GetCurrentByteCount(p->parser);
    on_end(p, element);
}

static void on_declaration(void *context, const char *version, const char *encoding, int standalone)
{
    (void)version, (void)standalone;
    part *p = context;
    if (!encoding || strcasecmp(encoding, "UTF-8") == 0)
        return;
    free(p->plain);
    p->plain = NULL;
}

static void on_text(void *context, const char *text, int length)
{
    part *p = context;
    if (!p->text || p->failure.code != DV_OK)
        return;
    buffer_add(p->text, text, (size_t)length);
    if (p->text->length - p->text_start > RECORD_LIMIT)
        error_set(part_fail(p), DV_BAD_INPUT, "workbook \"%s\" has a cell of more than %d MiB",
                  p->zip->name, RECORD_LIMIT >> 20);
}

/* Without one there are no entities to expand. */
static void on_doctype(void *context, const char *name, const char *system_id,
                       const char *public_id, int has_subset)
{
    (void)name, (void)system_id, (void)public_id, (void)has_subset;
    part *p = context;
    error_set(part_fail(p), DV_BAD_INPUT,
              "workbook \"%s\" has a DOCTYPE in \"%s\", which XLSX does not allow", p->zip->name,
              p->name);
}

/* Reading */

static bool find_member(part *p, dv_error *err)
{
    for (const char *name = NULL; zip_next(p->zip, p->archive, &name, err);) {
        if (!name)
            return package_damaged(p->zip, "a part is missing", err);
        if (strcmp(name, p->name) == 0)
            return true;
    }
    return false;
}

part *part_open(const package *zip, const char *name, part_handlers handlers, dv_error *err)
{
    static const XML_Memory_Handling_Suite BUDGET = {budget_malloc, budget_realloc, budget_free};
    part *p = memory_new(1, sizeof *p);
    *p = (part){.zip = zip, .name = name, .handlers = handlers, .archive = zip_open(zip, err)};
    if (!p->archive || !find_member(p, err)) {
        part_close(p);
        return NULL;
    }
    p->last_end = -1;
    if (handlers.item_end)
        p->plain = memory_resize(NULL, 1, sizeof *p->plain);
    parsing = p;
    p->parser = XML_ParserCreate_MM(NULL, &BUDGET, NULL);
    XML_SetUserData(p->parser, p);
    XML_SetElementHandler(p->parser, on_start, on_expat_end);
    XML_SetXmlDeclHandler(p->parser, on_declaration);
    XML_SetCharacterDataHandler(p->parser, on_text);
    XML_SetStartDoctypeDeclHandler(p->parser, on_doctype);
    return p;
}

static bool xml_failed(const part *p, dv_error *err)
{
    const enum XML_Error code = XML_GetErrorCode(p->parser);
    if (p->failure.code != DV_OK) {
        *err = p->failure;
        return false;
    }
    if (code == XML_ERROR_NO_MEMORY)
        return error_set(err, DV_BAD_INPUT,
                         "the XML of workbook \"%s\" is nested too deeply, or has too long a tag",
                         p->zip->name);
    package_damaged(p->zip, "its XML is not well-formed", err);
    return error_detail(err, "In \"%s\": %s.", p->name, XML_ErrorString(code));
}

/* Keeps enough input ahead that an item is seldom cut off, and a NUL behind it. */
static bool read_ahead(part *p, dv_error *err)
{
    buffer *input = &p->input;
    while (!p->input_ended && input->length - p->used < AHEAD_BYTES) {
        input->length -= p->used;
        if (p->used > 0)
            memmove(input->data, input->data + p->used, input->length);
        p->used = 0;
        const la_ssize_t length =
            archive_read_data(p->archive, buffer_reserve(input, READ_BYTES + 1), READ_BYTES);
        if (length < 0)
            return zip_failed(p->zip, p->archive, err);
        input->length += (size_t)length;
        input->data[input->length] = '\0';
        p->input_ended = length == 0;
        *p->zip->inflated += (uint64_t)length;
        if (!format_check_expansion(p->zip->name, p->zip->bytes, *p->zip->inflated, err) ||
            !interrupt_check(err))
            return false;
    }
    return true;
}

static bool read_plain_item(part *p)
{
    if (!p->plain || p->last_end != p->bytes_fed)
        return false;
    const size_t length = plain_xml_read(p->input.data + p->used, p->plain);
    p->used += length;
    for (size_t i = 0; length > 0 && i < p->plain->count; i++) {
        const plain_event *e = &p->plain->events[i];
        if (e->kind == PLAIN_START)
            on_start(p, e->text.data, e->attributes);
        else if (e->kind == PLAIN_TEXT)
            on_text(p, e->text.data, (int)e->text.length);
        else
            on_end(p, e->text.data);
    }
    return length > 0;
}

static enum XML_Status feed_expat(part *p)
{
    const char *start = p->input.data + p->used;
    const char *mark = p->handlers.item_end;
    size_t length = p->input.length - p->used;
    const char *found = mark ? memmem(start, length, mark, strlen(mark)) : NULL;
    if (found)
        length = (size_t)(found - start) + strlen(mark);
    p->used += length;
    p->bytes_fed += (XML_Index)length;
    return XML_Parse(p->parser, start, (int)length, length == 0);
}

static bool run_expat(part *p)
{
    parsing = p;
    p->in_expat = true;
    const enum XML_Status status = p->paused ? XML_ResumeParser(p->parser) : feed_expat(p);
    p->in_expat = false;
    XML_ParsingStatus now;
    XML_GetParsingStatus(p->parser, &now);
    p->paused = now.parsing == XML_SUSPENDED;
    p->ended = now.parsing == XML_FINISHED;
    return status != XML_STATUS_ERROR;
}

bool part_step(part *p, dv_error *err)
{
    if (!read_ahead(p, err))
        return false;
    const bool is_plain = !p->paused && read_plain_item(p);
    if (!is_plain && !run_expat(p))
        return xml_failed(p, err);
    return p->failure.code == DV_OK || xml_failed(p, err);
}

bool part_ended(const part *p)
{
    return p->ended;
}

void part_close(part *p)
{
    if (!p)
        return;
    parsing = p;
    XML_ParserFree(p->parser);
    parsing = NULL;
    (void)archive_read_free(p->archive);
    buffer_free(&p->input);
    free(p->plain);
    free(p);
}

bool part_read(const package *zip, const char *name, part_handlers handlers, dv_error *err)
{
    part *p = part_open(zip, name, handlers, err);
    bool ok = p != NULL;
    while (ok && !p->ended)
        ok = part_step(p, err);
    part_close(p);
    return ok;
}

/* For handlers */

const char *part_attribute(const char **attributes, const char *name)
{
    for (; *attributes; attributes += 2)
        if (strcmp(local_name(*attributes), name) == 0)
            return attributes[1];
    return NULL;
}

bool part_number(span text, uint32_t *out)
{
    uint64_t number = 0;
    for (size_t i = 0; i < text.length; i++) {
        if (text.data[i] < '0' || text.data[i] > '9' || number > UINT32_MAX)
            return false;
        number = number * 10 + (uint64_t)(text.data[i] - '0');
    }
    *out = (uint32_t)number;
    return text.length > 0 && number <= UINT32_MAX;
}

void part_collect_text(part *p, buffer *out)
{
    p->text = out;
    p->text_start = out->length;
}

void part_string_start(part *p, const char *element, buffer *out)
{
    if (strcmp(element, "t") == 0 && !p->in_phonetic)
        part_collect_text(p, out);
    else if (strcmp(element, "rPh") == 0)
        p->in_phonetic = true;
}

void part_string_end(part *p, const char *element, buffer *out)
{
    if (p->text == out)
        cell_text_unescape(out, p->text_start);
    else if (strcmp(element, "rPh") == 0)
        p->in_phonetic = false;
}

void part_pause(part *p)
{
    if (p->in_expat)
        (void)XML_StopParser(p->parser, XML_TRUE);
}

dv_error *part_fail(part *p)
{
    if (p->in_expat)
        (void)XML_StopParser(p->parser, XML_FALSE);
    return &p->failure;
}
