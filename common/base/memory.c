#include "common/base/memory.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { BLOCK_BYTES = 16 * 1024 };

typedef struct block {
    struct block *next;
    size_t used;
    size_t size;
    max_align_t data[];
} block;

struct arena {
    block *newest;
};

_Noreturn void memory_exhausted(void)
{
    (void)fputs("error: out of memory\n", stderr);
    _Exit(1);
}

static size_t product(size_t count, size_t size)
{
    if (size != 0 && count > SIZE_MAX / 4 / size)
        memory_exhausted();
    return count * size > 0 ? count * size : 1;
}

void *memory_new(size_t count, size_t size)
{
    void *memory = calloc(1, product(count, size));
    if (!memory)
        memory_exhausted();
    return memory;
}

void *memory_resize(void *memory, size_t count, size_t size)
{
    void *moved = realloc(memory, product(count, size));
    if (!moved)
        memory_exhausted();
    return moved;
}

arena *arena_new(void)
{
    return memory_new(1, sizeof(arena));
}

void arena_free(arena *a)
{
    if (!a)
        return;
    for (block *b = a->newest, *next = NULL; b; b = next) {
        next = b->next;
        free(b);
    }
    free(a);
}

void *arena_alloc(arena *a, size_t count, size_t size)
{
    const size_t unit = _Alignof(max_align_t);
    const size_t bytes = (product(count, size) + unit - 1) / unit * unit;
    block *b = a->newest;
    if (!b || b->size - b->used < bytes) {
        const size_t room = bytes > BLOCK_BYTES ? bytes : BLOCK_BYTES;
        b = memory_new(1, sizeof(block) + room);
        b->size = room;
        b->next = a->newest;
        a->newest = b;
    }
    b->used += bytes;
    return (char *)b->data + b->used - bytes;
}

void *arena_grow(arena *a, void *array, size_t count, size_t size)
{
    /* The capacity is the next power of two, so it need not be stored. */
    if ((count & (count - 1)) != 0)
        return array;
    void *grown = arena_alloc(a, count > 0 ? count * 2 : 1, size);
    if (count > 0)
        memcpy(grown, array, count * size);
    return grown;
}

char *arena_copy_bytes(arena *a, const char *bytes, size_t length)
{
    char *copy = arena_alloc(a, length + 1, 1);
    if (length > 0)
        memcpy(copy, bytes, length);
    return copy;
}

char *arena_copy(arena *a, const char *text)
{
    return text ? arena_copy_bytes(a, text, strlen(text)) : NULL;
}

static void add_formatted(buffer *b, const char *format, va_list args) DV_PRINTF(2, 0);
static void add_formatted(buffer *b, const char *format, va_list args)
{
    char *text = NULL;
    const int length = vasprintf(&text, format, args);
    if (length < 0)
        memory_exhausted();
    buffer_add(b, text, (size_t)length);
    free(text);
}

char *arena_printf(arena *a, const char *format, ...)
{
    buffer b = {0};
    va_list args;
    va_start(args, format);
    add_formatted(&b, format, args);
    va_end(args);
    return buffer_finish(&b, a);
}

void buffer_grow(buffer *b, size_t extra)
{
    const size_t needed = b->length + product(extra, 1) + 64;
    b->capacity = needed > b->capacity * 2 ? needed : b->capacity * 2;
    b->data = memory_resize(b->data, b->capacity, 1);
}

void buffer_add_text(buffer *b, const char *text)
{
    buffer_add(b, text, strlen(text));
}

void buffer_printf(buffer *b, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    add_formatted(b, format, args);
    va_end(args);
}

char *buffer_finish(buffer *b, arena *a)
{
    char *text = arena_copy_bytes(a, b->data, b->length);
    buffer_free(b);
    return text;
}

void buffer_free(buffer *b)
{
    free(b->data);
    *b = (buffer){0};
}
