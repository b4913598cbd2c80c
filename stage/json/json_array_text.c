#include "stage/json/json_array_text.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

/* "key":value in the output. A record is far shorter than 4 GiB. */
typedef struct {
    uint32_t start;
    uint32_t key_length; /* with its quotes */
    uint32_t length;
} member_text;

void array_text_start(array_text *t)
{
    t->start = t->out->length;
    t->members.length = 0;
}

static void separate(array_text *t)
{
    if (t->out->length == t->start)
        return;
    const char last = t->out->data[t->out->length - 1];
    if (last != '[' && last != '{' && last != ':')
        buffer_add(t->out, ",", 1);
}

void array_text_add_token(array_text *t, span token)
{
    separate(t);
    buffer_add(t->out, token.data, token.length);
}

static void add_quoted(buffer *out, span text)
{
    static const char SIGNS[] = "\"\\\b\f\n\r\t";
    static const char LETTERS[] = "\"\\bfnrt";
    buffer_add(out, "\"", 1);
    size_t done = 0;
    for (size_t i = 0; i < text.length; i++) {
        const unsigned char c = (unsigned char)text.data[i];
        if (c >= ' ' && c != '"' && c != '\\')
            continue;
        buffer_add(out, text.data + done, i - done);
        done = i + 1;
        const char *sign = memchr(SIGNS, c, sizeof SIGNS - 1);
        char code[] = "\\u0000";
        /* In upper case, as DuckDB writes the lists of a Parquet file. */
        (void)snprintf(code + 4, sizeof code - 4, "%02X", c);
        if (sign)
            code[1] = LETTERS[sign - SIGNS];
        buffer_add(out, code, sign ? 2 : sizeof code - 1);
    }
    buffer_add(out, text.data + done, text.length - done);
    buffer_add(out, "\"", 1);
}

void array_text_add_string(array_text *t, span text)
{
    separate(t);
    add_quoted(t->out, text);
}

void array_text_add_key(array_text *t, span key)
{
    separate(t);
    member_text member = {.start = (uint32_t)t->out->length};
    add_quoted(t->out, key);
    member.key_length = (uint32_t)t->out->length - member.start;
    buffer_add(&t->members, &member, sizeof member);
    buffer_add(t->out, ":", 1);
}

void array_text_close_array(array_text *t)
{
    buffer_add(t->out, "]", 1);
}

static int by_key(const void *left, const void *right, void *text)
{
    const member_text *x = left;
    const member_text *y = right;
    const int order = memcmp((char *)text + x->start, (char *)text + y->start,
                             MIN(x->key_length, y->key_length) - 1);
    return order != 0 ? order : (x->key_length > y->key_length) - (x->key_length < y->key_length);
}

static bool sort_members(array_text *t, member_text *members, size_t count)
{
    char *text = t->out->data;
    const size_t start = members[0].start;
    for (size_t i = 0; i < count; i++)
        members[i].length = (i + 1 < count ? members[i + 1].start - 1 : (uint32_t)t->out->length) -
                            members[i].start;
    qsort_r(members, count, sizeof *members, by_key, text);
    t->scratch.length = 0;
    for (size_t i = 0; i < count; i++) {
        if (i > 0 && by_key(&members[i - 1], &members[i], text) == 0)
            return false;
        buffer_add(&t->scratch, ",", i > 0);
        buffer_add(&t->scratch, text + members[i].start, members[i].length);
    }
    memcpy(text + start, t->scratch.data, t->scratch.length);
    return true;
}

bool array_text_close_object(array_text *t, size_t key_count)
{
    t->members.length -= key_count * sizeof(member_text);
    if (key_count > 1 &&
        !sort_members(t, (member_text *)(void *)(t->members.data + t->members.length), key_count))
        return false;
    buffer_add(t->out, "}", 1);
    return true;
}

void array_text_free(array_text *t)
{
    buffer_free(&t->members);
    buffer_free(&t->scratch);
}
