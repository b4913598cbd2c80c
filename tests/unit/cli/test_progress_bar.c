/* The progress bar, on a pseudo-terminal and with counters that the test moves. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <pty.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/output/progress_bar.h"

/* What is drawn once a batch of 1,000 bytes, announced at `before`, has come to `after`. */
static const char *drawn(arena *a, const progress *before, const progress *after)
{
    int screen = -1;
    int terminal = -1;
    assert_int_equal(openpty(&screen, &terminal, NULL, NULL, NULL), 0);
    const int saved = dup(STDERR_FILENO);
    dup2(terminal, STDERR_FILENO);
    setenv("TERM", "xterm", 1);

    progress counters = {before->bytes_done, before->bytes_total, 0};
    progress_bar *t = progress_bar_start(&(warehouse){.a = a, .model = &(model){0}}, &counters);
    progress_bar_announce(t, 0, "item, read", 1000);
    counters.bytes_total = after->bytes_total;
    counters.bytes_done = after->bytes_done;
    buffer shown = {0};
    for (int reads = 0; reads < 20 && !(shown.data && memmem(shown.data, shown.length, "left", 4));
         reads++) {
        const ssize_t got = read(screen, buffer_reserve(&shown, 256), 256);
        shown.length += got > 0 ? (size_t)got : 0;
    }
    progress_bar_stop(t);

    dup2(saved, STDERR_FILENO);
    close(saved);
    close(terminal);
    close(screen);
    return buffer_finish(&shown, a);
}

static void the_bar_shows_the_share_of_this_batch(void **state)
{
    (void)state;
    static const struct {
        progress before;
        progress after;
    } CASES[] = {
        {{0, 0, 0}, {250, 1000, 0}},          /* the first batch */
        {{9000, 9000, 0}, {9250, 10000, 0}},  /* a later one */
        {{9100, 10000, 0}, {9250, 10000, 0}}, /* one that was being staged ahead */
        {{5000, 10000, 0}, {5250, 10000, 0}}, /* one behind a batch that was not read to its end */
    };
    arena *a = arena_new();
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        const char *text = drawn(a, &CASES[i].before, &CASES[i].after);
        assert_non_null(strstr(text, "[#####               ] 25%, "));
        assert_non_null(strstr(text, "B/s, "));
    }
    arena_free(a);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_bar_shows_the_share_of_this_batch)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
