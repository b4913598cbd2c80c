/* Allocation: arenas for what dies together, buffers for what grows.
 * Nothing here returns NULL. Out of memory ends the process, which a load survives as any crash. */
#ifndef DV_COMMON_BASE_MEMORY_H
#define DV_COMMON_BASE_MEMORY_H

#include <stddef.h>
#include <string.h>

#include "common/base/error.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* For when a library runs out of memory. */
_Noreturn void memory_exhausted(void);

/* Zeroed memory, and realloc. Release both with free. */
void *memory_new(size_t count, size_t size) __attribute__((returns_nonnull));
void *memory_resize(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));

/* One thread at a time may use an arena. */
typedef struct arena arena;

arena *arena_new(void);
void arena_free(arena *a);

/* Zeroed. */
void *arena_alloc(arena *a, size_t count, size_t size) __attribute__((returns_nonnull));
#define ARENA_NEW(a, type, count) ((type *)arena_alloc(a, count, sizeof(type)))

/* Makes room for one more element in an array of `count` that only this function has grown. */
void *arena_grow(arena *a, void *array, size_t count, size_t size) __attribute__((returns_nonnull));

/* Appends a zeroed element to `array` and gives its address. Earlier elements may move. */
#define ARENA_PUSH(a, array, count)                                                                \
    ((array) = arena_grow(a, array, count, sizeof(__typeof__(*(array)))), &(array)[(count)++])

/* Copies with a NUL behind. arena_copy passes NULL through. */
char *arena_copy(arena *a, const char *text);
char *arena_copy_bytes(arena *a, const char *bytes, size_t length);
char *arena_printf(arena *a, const char *format, ...) DV_PRINTF(2, 3);

/* Start it at {0}. The bytes are not NUL-terminated. */
typedef struct {
    char *data;
    size_t length;
    size_t capacity;
} buffer;

void buffer_grow(buffer *b, size_t extra);

/* Room for `extra` bytes after the end. The caller adds what it wrote to `length`. */
static inline char *buffer_reserve(buffer *b, size_t extra)
{
    if (b->capacity - b->length <= extra)
        buffer_grow(b, extra);
    return b->data + b->length;
}

static inline void buffer_add(buffer *b, const void *bytes, size_t length)
{
    if (length == 0)
        return;
    memcpy(buffer_reserve(b, length), bytes, length);
    b->length += length;
}

void buffer_add_text(buffer *b, const char *text);
void buffer_printf(buffer *b, const char *format, ...) DV_PRINTF(2, 3);

/* Moves the contents into the arena as a string and frees the buffer. */
char *buffer_finish(buffer *b, arena *a);
void buffer_free(buffer *b);

#endif
