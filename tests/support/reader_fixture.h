/* Reads a file in the test's folder with a source's settings, and compares what comes out. */
#ifndef DV_TESTS_SUPPORT_READER_FIXTURE_H
#define DV_TESTS_SUPPORT_READER_FIXTURE_H

#include "tests/support/folder_fixture.h"
#include "tests/support/read_file.h"

/* A list with spaces between its names. */
static inline names words_of(const char *text)
{
    names list = {0};
    for (char *rest = arena_copy(pool_of_test, text); rest && *rest;)
        names_add(pool_of_test, &list, strsep(&rest, " "));
    return list;
}

/* As read_file shows it, or "!" and the error, which must be bad input and name the file. */
static inline const char *outcome_of(const model *m, const char *path, reader_options options)
{
    batch_file file = {.name = path, .path = path};
    options.model = m;
    options.source = m->sources;
    options.file = &file;
    dv_error err = {0};
    const char *text = read_file(pool_of_test, &options, false, &err);
    if (text)
        return text;
    if (err.code != DV_BAD_INPUT)
        fail_msg("%s: %s", path, err.message);
    assert_has(err.message, path);
    return arena_printf(pool_of_test, "!%s. %s %s", err.message, err.detail, err.hint);
}

/* After "!", `expected` is a part of the error. */
static inline bool is_outcome(const char *actual, const char *expected)
{
    return *expected == '!' ? *actual == '!' && strstr(actual, expected + 1)
                            : text_equal(actual, expected);
}

#endif
