/* yajl does not say where a value starts, so the row is walked here. It is known to be valid. */
#include "stage/json/json_editor.h"

#include <jansson.h>

#include "stage/json/json_format.h"

/* yajl takes two more than JSON does. */
#define SPACES " \t\r\n\f\v"

typedef struct {
    names labels;
    const value_edit *edits;
    const char *at;
    const char *copied;
    buffer path;
    buffer *out;
} row_walk;

static void skip(row_walk *w, const char *signs)
{
    while (strchr(signs, *w->at))
        w->at++;
}

static void skip_string(row_walk *w)
{
    for (w->at++; *w->at != '"'; w->at++)
        w->at += *w->at == '\\';
    w->at++;
}

static void skip_value(row_walk *w)
{
    for (int depth = 0; depth > 0 || !strchr(",}" SPACES, *w->at);) {
        depth += (*w->at == '[' || *w->at == '{') - (*w->at == ']' || *w->at == '}');
        if (*w->at == '"')
            skip_string(w);
        else
            w->at++;
    }
}

static void read_key(row_walk *w)
{
    const char *start = w->at;
    skip_string(w);
    json_t *key = json_loadb(start, (size_t)(w->at - start), JSON_DECODE_ANY, NULL);
    buffer_add(&w->path, json_string_value(key), json_string_length(key));
    json_decref(key);
}

static void replace_value(row_walk *w, const char *start, span value)
{
    bool is_number = *start != '"';
    for (size_t i = 0; i < value.length; i++)
        is_number &= value.data[i] >= '0' && value.data[i] <= '9';
    const char *quote = is_number ? "" : "\"";
    buffer_add(w->out, w->copied, (size_t)(start - w->copied));
    if (value.data)
        buffer_printf(w->out, "%s%.*s%s", quote, (int)value.length, value.data, quote);
    else
        buffer_add_text(w->out, "null");
    for (const char *c = start; c < w->at; c++)
        buffer_add(w->out, c, *c == '\r' || *c == '\n');
    w->copied = w->at;
}

static void walk_value(row_walk *w)
{
    const char *start = w->at;
    skip_value(w);
    *buffer_reserve(&w->path, 1) = '\0';
    const size_t column = names_find(w->labels, w->path.data);
    if (column != NOT_FOUND && w->edits[column].is_set)
        replace_value(w, start, w->edits[column].value);
}

static void walk_object(row_walk *w)
{
    const size_t own_path = w->path.length;
    w->at++;
    for (skip(w, SPACES); *w->at != '}'; skip(w, "," SPACES)) {
        w->path.length = own_path;
        read_key(w);
        skip(w, ":" SPACES);
        if (*w->at == '{') {
            buffer_add_text(&w->path, ".");
            walk_object(w);
        } else {
            walk_value(w);
        }
    }
    w->at++;
}

static void edit(const void *file, span raw, const value_edit *edits, buffer *out)
{
    row_walk w = {JSON_FORMAT.columns(file)->labels, edits, raw.data, raw.data, {0}, out};
    walk_object(&w);
    buffer_add(out, w.copied, (size_t)(raw.data + raw.length - w.copied));
    buffer_free(&w.path);
}

const record_editor JSON_EDITOR = {.edit = edit};
