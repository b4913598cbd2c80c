/* Seeded random texts: every way to scan must agree with libcsv, for every size of step. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>

#include "tests/support/split_oracle.h"

static size_t below(unsigned short *seed, size_t limit)
{
    return (size_t)nrand48(seed) % limit;
}

/* Well-formed fields, which keep the scan on its vector path, with now and then any byte. */
static void add_field(buffer *text, const dialect *d, unsigned short *seed, size_t noise)
{
    static const char *const QUOTED[] = {"a", "bcd", " ", ",", "\t", "\"\"", "\n", "\r\n", "é"};
    static const char *const ENDS[] = {"\n", "\r\n", "\r", "\n\n"};
    static const char ANY[] = "\"\" \t,;\\\r\nx";
    const bool quoted = below(seed, 2);
    buffer_add_text(text, quoted ? "\"" : "");
    for (size_t n = below(seed, 8) == 0 ? below(seed, 80) : below(seed, 5); n > 0; n--)
        buffer_add_text(text, QUOTED[below(seed, quoted ? COUNT_OF(QUOTED) : 3)]);
    buffer_add_text(text, quoted ? "\"" : "");
    while (below(seed, noise) == 0)
        buffer_add(text, &ANY[below(seed, sizeof ANY - 1)], 1);
    if (below(seed, 4) == 0)
        buffer_add_text(text, ENDS[below(seed, COUNT_OF(ENDS))]);
    else
        buffer_add(text, &d->delimiter, 1);
}

static void check_texts(unsigned short first_seed, unsigned count, bool every_step)
{
    unsigned short seed[3] = {first_seed, 2, 3};
    for (unsigned round = 0; round < count; round++) {
        const dialect d = dialect_numbered((unsigned)below(seed, 128));
        const size_t length = 1 + below(seed, 400);
        const size_t noise = (size_t)2 << below(seed, 7);
        buffer text = {0};
        while (text.length < length)
            add_field(&text, &d, seed, noise);
        for (size_t step = every_step ? 1 : length; step <= length; step++)
            if (!splitter_agrees((span){text.data, length}, &d, step))
                fail_msg("round %u, step %zu: %.*s", round, step, (int)length, text.data);
        buffer_free(&text);
    }
}

static void agrees_with_libcsv(void **state)
{
    (void)state;
    check_texts(1, 4000, false);
}

static void agrees_for_every_step(void **state)
{
    (void)state;
    check_texts(2, 30, true);
}

/* Whatever needs a look at the byte before or after, at each place around a block's edge. */
static void agrees_at_block_edges(void **state)
{
    (void)state;
    static const char *const TAILS[] = {",\"a\"\"b\"\r\nc", ",\"a\"b\n\"c\"", ", \"a\n\" ,b",
                                        "5\" x\n\"\"\n",    ",\"a\" \"b\n",   ",\\\"a\\\r\nb\n",
                                        ",\"\r\n\"\r\r\n"};
    arena *a = arena_new();
    for (size_t i = 0; i < COUNT_OF(TAILS); i++)
        for (int lead = 48; lead < 136; lead++)
            for (unsigned number = 0; number < 128; number += 96) {
                const dialect d = dialect_numbered(number);
                const char *text =
                    arena_printf(a, "%*s%s%070d", lead, i % 2 ? "x" : "", TAILS[i], 0);
                assert_true(splitter_agrees((span){text, strlen(text)}, &d, 1000));
            }
    arena_free(a);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(agrees_with_libcsv),
                                       cmocka_unit_test(agrees_for_every_step),
                                       cmocka_unit_test(agrees_at_block_edges)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
