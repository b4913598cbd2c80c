/* One yajl parser reads row after row, and is made anew only after a fault. A value points into
 * the row, unless it had escapes or is an array. */
#include "stage/json/json_row.h"

#include <stdio.h>
#include <stdlib.h>
#include <xxhash.h>
#include <yajl/yajl_parse.h>

#include "stage/json/json_array_text.h"

enum { BUCKETS = 2048, KEPT_BYTES = 1 << 20, STOP = 0, GO_ON = 1 };

typedef struct {
    size_t start; /* in `paths` */
    size_t length;
    size_t bucket;
    size_t earlier; /* in its bucket, or NOT_FOUND */
    uint64_t row;   /* the last that had it */
} known_key;

/* An object or array that is open. */
typedef struct {
    size_t path_length; /* of its own key, with the dot */
    size_t key_count;
} level;

struct row_parser {
    yajl_handle yajl;
    known_key *keys;
    size_t key_count;
    size_t key_room;
    size_t buckets[BUCKETS];
    buffer paths;

    /* The row that is being parsed. */
    span raw;
    uint64_t row;
    json_cell *cells;
    size_t cell_count;
    level levels[JSON_DEPTH_LIMIT + 1];
    size_t depth;
    size_t array_depth; /* that of the outermost array that is open, or 0 */
    size_t key;
    char path[JSON_KEY_BYTES + 1];
    buffer text;
    array_text array;
    char fault[256];
};

/* Keys */

span row_parser_path(const row_parser *p, size_t key)
{
    return (span){p->paths.data + p->keys[key].start, p->keys[key].length};
}

static bool has_path(const row_parser *p, size_t key, span path)
{
    return p->keys[key].length == path.length &&
           memcmp(p->paths.data + p->keys[key].start, path.data, path.length) == 0;
}

size_t row_parser_key(row_parser *p, span path)
{
    const size_t bucket = XXH3_64bits(path.data, path.length) % BUCKETS;
    for (size_t key = p->buckets[bucket]; key != NOT_FOUND; key = p->keys[key].earlier)
        if (has_path(p, key, path))
            return key;
    if (p->key_count == JSON_KEY_LIMIT)
        return NOT_FOUND;
    if (p->key_count == p->key_room) {
        p->key_room = 2 * p->key_room + 32;
        p->keys = memory_resize(p->keys, p->key_room, sizeof *p->keys);
        p->cells = memory_resize(p->cells, p->key_room, sizeof *p->cells);
    }
    p->keys[p->key_count] =
        (known_key){p->paths.length, path.length, bucket, p->buckets[bucket], 0};
    buffer_reserve(&p->paths, path.length);
    buffer_add(&p->paths, path.data, path.length);
    p->buckets[bucket] = p->key_count;
    return p->key_count++;
}

static void forget_keys_from(row_parser *p, size_t first)
{
    while (p->key_count > first) {
        const known_key *key = &p->keys[--p->key_count];
        p->buckets[key->bucket] = key->earlier;
        p->paths.length = key->start;
    }
}

/* What yajl calls */

static int stop(row_parser *p, const char *fault)
{
    (void)snprintf(p->fault, sizeof p->fault, "%s", fault);
    return STOP;
}

static int add_cell(row_parser *p, cell_kind kind, span text)
{
    p->cells[p->cell_count++] = (json_cell){p->key, kind, text};
    return GO_ON;
}

static int add_word(row_parser *p, cell_kind kind, span text)
{
    if (p->array_depth == 0)
        return add_cell(p, kind, text);
    array_text_add_token(&p->array, text);
    return GO_ON;
}

static int on_null(void *context)
{
    return add_word(context, CELL_NULL, (span){"null", 4});
}

static int on_boolean(void *context, int value)
{
    return add_word(context, CELL_NATIVE, value ? (span){"true", 4} : (span){"false", 5});
}

static int on_number(void *context, const char *text, size_t length)
{
    return add_word(context, CELL_NATIVE, (span){text, length});
}

static int on_string(void *context, const unsigned char *bytes, size_t length)
{
    row_parser *p = context;
    span text = {(const char *)bytes, length};
    if (p->array_depth > 0) {
        array_text_add_string(&p->array, text);
        return GO_ON;
    }
    if ((uintptr_t)bytes - (uintptr_t)p->raw.data >= p->raw.length) {
        text.data = p->text.data + p->text.length;
        buffer_add(&p->text, bytes, length);
    }
    return add_cell(p, CELL_TEXT, text);
}

static int on_key(void *context, const unsigned char *bytes, size_t length)
{
    row_parser *p = context;
    level *object = &p->levels[p->depth];
    object->key_count++;
    if (p->array_depth > 0) {
        array_text_add_key(&p->array, (span){(const char *)bytes, length});
        return GO_ON;
    }
    const span path = {p->path, object->path_length + length};
    if (path.length > JSON_KEY_BYTES) {
        (void)snprintf(p->fault, sizeof p->fault, "has a key of more than %d bytes",
                       JSON_KEY_BYTES);
        return STOP;
    }
    memcpy(p->path + object->path_length, bytes, length);
    /* Rows mostly have their keys in one order. */
    if (++p->key >= p->key_count || !has_path(p, p->key, path))
        p->key = row_parser_key(p, path);
    if (p->key == NOT_FOUND)
        return stop(p, "has more keys than a table can have columns");
    if (p->keys[p->key].row == p->row) {
        (void)snprintf(p->fault, sizeof p->fault, "has the key \"%.*s\" twice",
                       (int)text_valid_length(path.data, path.length < 200 ? path.length : 200),
                       path.data);
        return STOP;
    }
    p->keys[p->key].row = p->row;
    return GO_ON;
}

static int open_level(row_parser *p, size_t path_length)
{
    if (p->depth == JSON_DEPTH_LIMIT) {
        (void)snprintf(p->fault, sizeof p->fault, "is nested more than %d levels deep",
                       JSON_DEPTH_LIMIT);
        return STOP;
    }
    p->levels[++p->depth] = (level){.path_length = path_length};
    return GO_ON;
}

static int on_object(void *context)
{
    row_parser *p = context;
    if (p->array_depth > 0)
        array_text_add_token(&p->array, (span){"{", 1});
    if (p->array_depth > 0 || p->depth == 0)
        return open_level(p, 0);
    const size_t length = p->keys[p->key].length;
    p->path[length] = '.';
    return open_level(p, length + 1);
}

static int on_object_end(void *context)
{
    row_parser *p = context;
    const size_t key_count = p->levels[p->depth--].key_count;
    if (p->array_depth > 0)
        return array_text_close_object(&p->array, key_count)
                   ? GO_ON
                   : stop(p, "has an array in which an object has a key twice");
    if (p->depth > 0)
        return key_count > 0 ? GO_ON : add_cell(p, CELL_NULL, (span){0});
    return yajl_get_bytes_consumed(p->yajl) == p->raw.length ? GO_ON
                                                             : stop(p, "has text after its object");
}

static int on_array(void *context)
{
    row_parser *p = context;
    if (p->array_depth == 0) {
        p->array_depth = p->depth + 1;
        array_text_start(&p->array);
    }
    array_text_add_token(&p->array, (span){"[", 1});
    return open_level(p, 0);
}

static int on_array_end(void *context)
{
    row_parser *p = context;
    array_text_close_array(&p->array);
    if (p->depth-- > p->array_depth)
        return GO_ON;
    p->array_depth = 0;
    return add_cell(p, CELL_ARRAY,
                    (span){p->text.data + p->array.start, p->text.length - p->array.start});
}

/* Rows */

static void start_yajl(row_parser *p)
{
    static const yajl_callbacks CALLBACKS = {.yajl_null = on_null,
                                             .yajl_boolean = on_boolean,
                                             .yajl_number = on_number,
                                             .yajl_string = on_string,
                                             .yajl_start_map = on_object,
                                             .yajl_map_key = on_key,
                                             .yajl_end_map = on_object_end,
                                             .yajl_start_array = on_array,
                                             .yajl_end_array = on_array_end};
    p->yajl = yajl_alloc(&CALLBACKS, NULL, p);
    if (!p->yajl)
        memory_exhausted();
    yajl_config(p->yajl, yajl_allow_multiple_values, 1);
    yajl_config(p->yajl, yajl_dont_validate_strings, 1);
}

static void release_buffers(row_parser *p)
{
    yajl_free(p->yajl);
    buffer_free(&p->text);
    array_text_free(&p->array);
}

row_parser *row_parser_new(void)
{
    row_parser *p = memory_new(1, sizeof *p);
    for (size_t i = 0; i < BUCKETS; i++)
        p->buckets[i] = NOT_FOUND;
    p->array.out = &p->text;
    start_yajl(p);
    return p;
}

void row_parser_free(row_parser *p)
{
    if (!p)
        return;
    release_buffers(p);
    buffer_free(&p->paths);
    free(p->keys);
    free(p->cells);
    free(p);
}

/* The code of a \u escape at `at`, or -1. */
static long escaped_code(const char *at, const char *end)
{
    char digits[5] = {0};
    if (end - at < 6 || at[0] != '\\' || at[1] != 'u')
        return -1;
    memcpy(digits, at + 2, 4);
    return strspn(digits, "0123456789abcdefABCDEF") == 4 ? strtol(digits, NULL, 16) : -1;
}

/* yajl would turn half a surrogate pair into a question mark, or into bytes that are no UTF-8. */
static const char *escape_fault(span raw)
{
    const char *end = raw.data + raw.length;
    for (const char *at = raw.data; end - at > 1 && (at = memchr(at, '\\', (size_t)(end - at - 1)));
         at += 2) {
        const long code = escaped_code(at, end);
        if (code == 0)
            return "has \\u0000, which PostgreSQL cannot store";
        if (code < 0xd800 || code > 0xdfff)
            continue;
        at += 6;
        const long second = escaped_code(at, end);
        if (code >= 0xdc00 || second < 0xdc00 || second > 0xdfff)
            return "has half of a surrogate pair, which is no character";
    }
    return NULL;
}

static const char *text_fault(span raw)
{
    const size_t valid = text_valid_length(raw.data, raw.length);
    if (valid < raw.length)
        return raw.data[valid]
                   ? "is not valid UTF-8; set \"encoding\" to the file's, such as windows-1252"
                   : "has a NUL byte, which PostgreSQL cannot store";
    return *raw.data == '{' ? escape_fault(raw) : "is not a JSON object";
}

static void explain_syntax(row_parser *p)
{
    const size_t at = yajl_get_bytes_consumed(p->yajl);
    const size_t from = at > 1 ? at - 1 : 0;
    const span near = {p->raw.data + from, p->raw.length - from < 5 ? p->raw.length - from : 5};
    if (memmem(near.data, near.length, "NaN", 3) || memmem(near.data, near.length, "Inf", 3)) {
        (void)stop(p, "has NaN or Infinity, which JSON does not allow; have it written as null");
        return;
    }
    unsigned char *message = yajl_get_error(p->yajl, 0, NULL, 0);
    const char *cause = strstr((const char *)message, ": ");
    cause = cause ? cause + 2 : (const char *)message;
    (void)snprintf(p->fault, sizeof p->fault, "is not valid JSON at byte %zu: %.*s", at,
                   (int)strcspn(cause, ".\n"), cause);
    yajl_free_error(p->yajl, message);
}

json_row row_parser_parse(row_parser *p, span raw)
{
    const char *fault = text_fault(raw);
    if (fault)
        return (json_row){.fault = fault};
    if (p->text.capacity > KEPT_BYTES && raw.length < KEPT_BYTES / 4) {
        release_buffers(p);
        start_yajl(p);
    }
    p->raw = raw;
    p->row++;
    p->key = NOT_FOUND; /* so that the next is 0 */
    p->cell_count = p->depth = p->array_depth = p->text.length = 0;
    /* Room for all that the row can give, so that earlier values never move. */
    buffer_reserve(&p->text, raw.length);

    const size_t key_count = p->key_count;
    const yajl_status status = yajl_parse(p->yajl, (const unsigned char *)raw.data, raw.length);
    if (status == yajl_status_ok && p->depth == 0)
        return (json_row){.cells = p->cells, .count = p->cell_count};
    if (status == yajl_status_error)
        explain_syntax(p);
    else if (status == yajl_status_ok)
        (void)stop(p, "ends before its object does");
    forget_keys_from(p, key_count);
    yajl_free(p->yajl);
    start_yajl(p);
    return (json_row){.fault = p->fault};
}
