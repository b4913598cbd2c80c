/* Reads the values of a result, and spells arrays and bytes as arguments. */
#include "common/db/db.h"

#include <libpq-fe.h>
#include <stdlib.h>

const char *db_text(const db_rows *rows, size_t row, size_t column)
{
    return rows->cells[row * rows->columns.count + column];
}

int64_t db_integer(const db_rows *rows, size_t row, size_t column)
{
    const char *text = db_text(rows, row, column);
    return text ? strtoll(text, NULL, 10) : 0;
}

bool db_boolean(const db_rows *rows, size_t row, size_t column)
{
    return text_equal(db_text(rows, row, column), "t");
}

instant db_instant(const db_rows *rows, size_t row, size_t column)
{
    return clock_parse(db_text(rows, row, column));
}

names db_array(arena *a, const db_rows *rows, size_t row, size_t column)
{
    names items = {0};
    const char *p = db_text(rows, row, column);
    while (p && *p && *p != '}' && p[1] != '}') {
        const bool quoted = *++p == '"';
        buffer item = {0};
        for (p += quoted; *p && !strchr(quoted ? "\"" : ",}", *p); p++) {
            p += *p == '\\';
            buffer_add(&item, p, 1);
        }
        p += quoted;
        const char *text = buffer_finish(&item, a);
        names_add(a, &items, !quoted && strcmp(text, "NULL") == 0 ? NULL : text);
    }
    return items;
}

const char *db_array_text(arena *a, names items)
{
    buffer text = {0};
    buffer_add_text(&text, "{");
    for (size_t i = 0; i < items.count; i++) {
        const char *p = items.items[i];
        buffer_printf(&text, "%s%s", i > 0 ? "," : "", p ? "\"" : "NULL");
        for (; p && *p; p++) {
            if (*p == '"' || *p == '\\')
                buffer_add_text(&text, "\\");
            buffer_add(&text, p, 1);
        }
        buffer_add_text(&text, p ? "\"" : "");
    }
    buffer_add_text(&text, "}");
    return buffer_finish(&text, a);
}

span db_bytes(arena *a, const char *text)
{
    size_t length = 0;
    unsigned char *bytes = PQunescapeBytea((const unsigned char *)(text ? text : ""), &length);
    if (!bytes)
        memory_exhausted();
    const span copy = {memcpy(ARENA_NEW(a, char, length + 1), bytes, length), length};
    PQfreemem(bytes);
    return copy;
}

const char *db_bytes_text(arena *a, span bytes)
{
    char *text = ARENA_NEW(a, char, 2 * bytes.length + 3);
    text[0] = '\\';
    text[1] = 'x';
    text_hex((const uint8_t *)bytes.data, bytes.length, text + 2);
    return text;
}
