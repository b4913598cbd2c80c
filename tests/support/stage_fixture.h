/* For the tests of stage one: a folder with a config and its files, and the test database. */
#ifndef DV_TESTS_SUPPORT_STAGE_FIXTURE_H
#define DV_TESTS_SUPPORT_STAGE_FIXTURE_H

#include <dirent.h>
#include <ftw.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#include "common/model/model_load.h"
#include "stage/stage.h"

typedef struct {
    arena *a;
    const char *folder;
    const char *url;
    db *conn;
    pool *connections;
    const model *model;
    dv_error err;
} fixture;

static inline void expect_ok(const fixture *f, bool ok)
{
    if (ok)
        return;
    fail_msg("%s %s", f->err.message, f->err.detail);
    abort();
}

static inline void expect_within(const char *text, const char *piece)
{
    if (!strstr(text, piece))
        fail_msg("\"%s\" is not in \"%s\"", piece, text);
}

/* Cells are joined by | and rows by a line feed. NULL is ~. */
static inline const char *ask(fixture *f, const char *sql)
{
    const db_rows *rows = db_query(f->conn, f->a, sql, DB_NO_ARGS, &f->err);
    expect_ok(f, rows != NULL);
    buffer text = {0};
    for (size_t i = 0; i < rows->count * rows->columns.count; i++) {
        if (i > 0)
            buffer_add_text(&text, i % rows->columns.count ? "|" : "\n");
        buffer_add_text(&text, rows->cells[i] ? rows->cells[i] : "~");
    }
    return buffer_finish(&text, f->a);
}

static inline int fixture_start(void **state)
{
    arena *a = arena_new();
    fixture *f = *state = ARENA_NEW(a, fixture, 1);
    const char *temporary = getenv("TMPDIR");
    const char *url = getenv("DVLOAD_TEST_URL");
    if (!url)
        return -1;
    *f = (fixture){.a = a,
                   .folder =
                       mkdtemp(arena_printf(a, "%s/stage-XXXXXX", temporary ? temporary : "/tmp")),
                   .url = url,
                   .connections = pool_new(url, NULL, NULL)};
    f->conn = db_open(url, &f->err);
    expect_ok(f, f->conn && f->folder);
    ask(f, "DROP SCHEMA IF EXISTS stage CASCADE; CREATE SCHEMA stage");
    return 0;
}

static inline int remove_entry(const char *path, const struct stat *status, int kind,
                               struct FTW *walk)
{
    (void)status;
    (void)kind;
    (void)walk;
    return remove(path);
}

static inline int fixture_end(void **state)
{
    fixture *f = *state;
    db_close(f->conn);
    pool_free(f->connections);
    const int status = nftw(f->folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    arena_free(f->a);
    return status;
}

#define FIXTURE_TEST(test) cmocka_unit_test_setup_teardown(test, fixture_start, fixture_end)

static inline const char *path_of(const fixture *f, const char *name)
{
    return arena_printf(f->a, "%s/%s", f->folder, name);
}

static inline batch_file put_file(fixture *f, const char *name, const char *text)
{
    const batch_file file = {.name = name, .path = path_of(f, name)};
    FILE *out = fopen(file.path, "w");
    expect_ok(f, out != NULL);
    assert_true(fputs(text, out) >= 0);
    assert_int_equal(fclose(out), 0);
    return file;
}

static inline size_t count_files(const fixture *f, const char *folder)
{
    size_t count = 0;
    DIR *listing = opendir(path_of(f, folder));
    for (const struct dirent *entry = NULL; listing && (entry = readdir(listing));)
        count += entry->d_name[0] != '.';
    if (listing)
        closedir(listing);
    return count;
}

static inline void configure(fixture *f, const char *text)
{
    f->model = model_load(f->a, put_file(f, "dvload.ini", text).path, &f->err);
    expect_ok(f, f->model != NULL);
}

/* For source "s", into the table stage.t. */
static inline stage_request request_for(fixture *f, batch_file *files, size_t count)
{
    const source *s = model_source(f->model, "s");
    ask(f, "DROP TABLE IF EXISTS stage.t");
    return (stage_request){.model = f->model,
                           .source = s,
                           .connections = f->connections,
                           .table = "t",
                           .files = files,
                           .file_count = count,
                           .archive = true,
                           .required = layout_required(f->a, s, (names){0}, (names){0}),
                           .depth = STAGE_COPY};
}

static inline stage_result stage(fixture *f, const stage_request *request)
{
    stage_result result;
    expect_ok(f, stage_files(f->a, request, &result, &f->err));
    return result;
}

static inline size_t key_index(const source *s, const char *name)
{
    size_t index = 0;
    while (index < s->key_count && !text_equal(s->keys[index].name, name))
        index++;
    assert_true(index < s->key_count);
    return index;
}

#endif
