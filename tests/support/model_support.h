/* What the tests of the model, the hashes and the values share. */
#ifndef DV_TESTS_SUPPORT_MODEL_SUPPORT_H
#define DV_TESTS_SUPPORT_MODEL_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "common/model/model_load.h"

/* Lasts for a group of tests that runs with the two functions below. */
static arena *a;

static inline int open_arena(void **state)
{
    (void)state;
    a = arena_new();
    return 0;
}

static inline int close_arena(void **state)
{
    (void)state;
    arena_free(a);
    return 0;
}

/* Ends the program, so that no caller goes on without its result. */
static inline void must(bool ok, const dv_error *err)
{
    if (ok)
        return;
    print_error("%s\n%s\n%s\n", err->message, err->detail, err->hint);
    exit(1);
}

static inline span span_of(const char *text)
{
    return (span){text, text ? strlen(text) : 0};
}

static inline const model *parsed(const char *text)
{
    dv_error err = {0};
    const model *m = model_parse(a, "dvload.ini", span_of(text), &err);
    must(m != NULL, &err);
    return m;
}

/* From "a b c". */
static inline names words(const char *text)
{
    names list = {0};
    char *rest = arena_copy(a, text);
    for (const char *word = NULL; (word = strtok_r(rest, " ", &rest));)
        names_add(a, &list, word);
    return list;
}

/* To "a b c", with - for NULL. */
static inline const char *shown(names list)
{
    names texts = {0};
    for (size_t i = 0; i < list.count; i++)
        names_add(a, &texts, list.items[i] ? list.items[i] : "-");
    return names_join(a, texts, " ");
}

/* A number below `limit`, from a sequence that is the same in every run. */
static inline unsigned below(size_t limit)
{
    static uint64_t state = 20260302;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)((state >> 33) % limit);
}

#define ANY_OF(array) ((array)[below(COUNT_OF(array))])

/* Up to `most` pieces in a row. */
static inline const char *random_text(const char *const *pieces, size_t count, size_t most)
{
    buffer text = {0};
    for (size_t left = below(most + 1); left > 0; left--)
        buffer_add_text(&text, pieces[below(count)]);
    return buffer_finish(&text, a);
}

static inline const char *hex_of(const uint8_t *bytes, size_t length)
{
    char *hex = ARENA_NEW(a, char, 2 * length + 1);
    text_hex(bytes, length, hex);
    return hex;
}

#endif
