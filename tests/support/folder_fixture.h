/* For cmocka tests that work on files: each runs in a new folder, with an arena of its own. */
#ifndef DV_TESTS_SUPPORT_FOLDER_FIXTURE_H
#define DV_TESTS_SUPPORT_FOLDER_FIXTURE_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "common/base/disk.h"
#include "common/model/model_load.h"
#include "stage/archive/archive_layout.h"

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, enter_folder, leave_folder)

/* Of a literal, which may hold NUL. */
#define BYTES(literal) ((span){literal, sizeof(literal) - 1})

#define assert_has(text, part)                                                                     \
    do {                                                                                           \
        const char *whole = text;                                                                  \
        if (!whole || !strstr(whole, part))                                                        \
            fail_msg("\"%s\" lacks \"%s\"", whole ? whole : "NULL", part);                         \
    } while (0)

static arena *pool_of_test;

static inline int enter_folder(void **state)
{
    pool_of_test = arena_new();
    const char *temporary = getenv("TMPDIR");
    char *path = arena_printf(pool_of_test, "%s/dvload-XXXXXX", temporary ? temporary : "/tmp");
    *state = mkdtemp(path);
    return *state ? chdir(path) : -1;
}

static inline int remove_entry(const char *path, const struct stat *status, int kind,
                               struct FTW *where)
{
    (void)status, (void)kind, (void)where;
    return remove(path);
}

static inline int leave_folder(void **state)
{
    const int status = chdir("/") || nftw(*state, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    arena_free(pool_of_test);
    return status;
}

/* Makes the file's folder too. `mode` is fopen's. */
static inline void put_bytes(const char *path, span bytes, const char *mode)
{
    const char *slash = strrchr(path, '/');
    if (slash)
        assert_true(disk_make_folder(pool_of_test,
                                     arena_copy_bytes(pool_of_test, path, (size_t)(slash - path)),
                                     "", &(dv_error){0}));
    FILE *file = fopen(path, mode);
    assert_non_null(file);
    assert_int_equal(fwrite(bytes.data, 1, bytes.length, file), bytes.length);
    assert_int_equal(fclose(file), 0);
}

static inline void put(const char *path, const char *text)
{
    put_bytes(path, (span){text, strlen(text)}, "w");
}

/* Appends one gzip member, which holds `text` so many times. */
static inline void put_gzip(const char *path, const char *text, size_t times)
{
    gzFile file = gzopen(path, "ab1");
    assert_non_null(file);
    for (size_t i = 0; i < times; i++)
        assert_true(gzputs(file, text) >= 0);
    assert_int_equal(gzclose(file), Z_OK);
}

static inline const char *file_text(const char *path)
{
    FILE *file = fopen(path, "r");
    assert_non_null(file);
    buffer text = {0};
    for (int c = 0; (c = fgetc(file)) != EOF;)
        buffer_add(&text, &(char){(char)c}, 1);
    assert_int_equal(fclose(file), 0);
    return buffer_finish(&text, pool_of_test);
}

static inline const char *repeated(const char *text, size_t times)
{
    const size_t length = strlen(text);
    char *all = arena_alloc(pool_of_test, times * length + 1, 1);
    for (size_t i = 0; i < times * length; i++)
        all[i] = text[i % length];
    return all;
}

static inline const model *loaded(const char *path)
{
    dv_error err = {0};
    const model *m = model_load(pool_of_test, path, &err);
    if (!m) {
        fail_msg("%s", err.message);
        abort();
    }
    return m;
}

/* A model whose first source, "a", has these files and further settings. */
static inline const model *model_of(const char *files, const char *settings)
{
    put("dvload.ini", arena_printf(pool_of_test, "[source a]\nfiles = %s\nextract = full\n%s\n",
                                   files, settings));
    return loaded("dvload.ini");
}

#endif
