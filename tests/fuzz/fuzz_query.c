/* A body is its own body, and stays one statement when the stage's tables in it are replaced. */
#include <stdlib.h>

#include "stage/fetch/query_text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool is_body(arena *a, const char *text)
{
    dv_error err = {0};
    return text_equal(query_text_body(a, text, &err), text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const stage_names stage = {.schema = "s",
                               .sources = {(const char *[]){"a", "orders", "b"}, 3},
                               .tables = {(const char *[]){"\"_0\"", "\"_1\"", NULL}, 3}};
    /* An exact allocation, so that a read past the end is seen. */
    char *query = strndup((const char *)data, size);
    arena *a = arena_new();
    dv_error err = {0};
    const char *body = query_text_body(a, query, &err);
    if (body && !is_body(a, body))
        abort();
    const char *redirected = query_text_redirect(a, query, &stage, &err);
    if (redirected && body && !query_text_body(a, redirected, &err))
        abort();
    arena_free(a);
    free(query);
    return 0;
}
