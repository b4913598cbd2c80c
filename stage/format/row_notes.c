#include "stage/format/row_notes.h"

#include <jansson.h>
#include <stdlib.h>

enum { FIRST_LINE_BYTES = 40 };

static const char *FATE_NAMES[] = {"loaded", "filtered", "rejected", "unreadable"};

typedef struct {
    int64_t line;
    const char *text;
} line_note;

struct row_notes {
    arena *a;
    peeked_source text; /* its start has the notes, and what was read beyond them */
    line_note *items;
    size_t count;
};

/* Or to the end, if that comes first. */
static bool read_up_to(row_notes *notes, size_t length, dv_error *err)
{
    if (!byte_source_fill(notes->text.from, &notes->text.start, length, err))
        return false;
    *buffer_reserve(&notes->text.start, 1) = '\0';
    return true;
}

static bool read_notes(row_notes *notes, const char *file_name, dv_error *err)
{
    if (!read_up_to(notes, FIRST_LINE_BYTES, err))
        return false;
    if (strncmp(notes->text.start.data, ROW_NOTES_MARK, strlen(ROW_NOTES_MARK)) != 0)
        return true;
    if (strcmp(notes->text.start.data, ROW_NOTES_LOST) == 0) {
        error_set(err, DV_BAD_INPUT,
                  "file \"%s\" was not kept, since it could not be searched for erased keys",
                  file_name);
        return error_hint(err, "Have it delivered again, or skip the batch.");
    }
    char *at = NULL;
    const size_t length = strtoull(notes->text.start.data + strlen(ROW_NOTES_MARK), &at, 10);
    const size_t first = (size_t)(at - notes->text.start.data) + 1;
    if (!read_up_to(notes, first + length, err))
        return false;
    if (notes->text.start.length < first || notes->text.start.length - first < length)
        return error_set(err, DV_BAD_INPUT, "the notes of file \"%s\" are cut off", file_name);
    notes->text.used = first + length;
    const char *end = notes->text.start.data + notes->text.used;
    at = notes->text.start.data + first;
    for (char *line_end = NULL; (line_end = memchr(at, '\n', (size_t)(end - at)));
         at = line_end + 1) {
        *line_end = '\0';
        const int64_t line = strtoll(at, &at, 10);
        *ARENA_PUSH(notes->a, notes->items, notes->count) = (line_note){line, at + (*at == ' ')};
    }
    return true;
}

row_notes *row_notes_open(byte_source from, const char *file_name, dv_error *err)
{
    arena *a = arena_new();
    row_notes *notes = ARENA_NEW(a, row_notes, 1);
    *notes = (row_notes){.a = a, .text = {.from = from}};
    if (read_notes(notes, file_name, err))
        return notes;
    row_notes_close(notes);
    return NULL;
}

byte_source row_notes_rest(row_notes *notes)
{
    return peeked_source_bytes(&notes->text);
}

void row_notes_close(row_notes *notes)
{
    if (!notes)
        return;
    buffer_free(&notes->text.start);
    arena_free(notes->a);
}

size_t row_notes_count(const row_notes *notes)
{
    return notes ? notes->count : 0;
}

int64_t row_notes_line(const row_notes *notes, size_t index)
{
    return notes->items[index].line;
}

static int by_line(const void *wanted, const void *item)
{
    const int64_t x = *(const int64_t *)wanted;
    const int64_t y = ((const line_note *)item)->line;
    return (x > y) - (x < y);
}

const char *row_notes_find(const row_notes *notes, int64_t line)
{
    if (row_notes_count(notes) == 0)
        return NULL;
    const line_note *found = bsearch(&line, notes->items, notes->count, sizeof *found, by_line);
    return found ? found->text : NULL;
}

const char *row_note_spell(arena *a, row_note note)
{
    json_t *values = note.count > 0 ? json_object() : NULL;
    for (size_t i = 0; i < note.count; i++) {
        const noted_value *v = &note.values[i];
        json_t *none = v->is_unknown ? json_false() : json_null();
        json_object_set_new(values, v->column,
                            v->value.data ? json_stringn(v->value.data, v->value.length) : none);
    }
    json_t *object = json_pack("{ss so*}", "fate", FATE_NAMES[note.fate], "values", values);
    char *text = json_dumps(object, JSON_COMPACT);
    if (!text)
        memory_exhausted();
    const char *kept = arena_copy(a, text);
    free(text);
    json_decref(object);
    return kept;
}

row_note row_note_read(arena *a, const char *text)
{
    json_t *object = json_loads(text, 0, NULL);
    const size_t fate = names_find((names){FATE_NAMES, COUNT_OF(FATE_NAMES)},
                                   json_string_value(json_object_get(object, "fate")));
    row_note note = {.fate = fate == NOT_FOUND ? FATE_UNREADABLE : (row_fate)fate};
    json_t *values = json_object_get(object, "values");
    for (void *at = json_object_iter(values); at; at = json_object_iter_next(values, at)) {
        const json_t *value = json_object_iter_value(at);
        *ARENA_PUSH(a, note.values, note.count) =
            (noted_value){arena_copy(a, json_object_iter_key(at)),
                          {arena_copy(a, json_string_value(value)), json_string_length(value)},
                          json_is_false(value)};
    }
    json_decref(object);
    return note;
}
