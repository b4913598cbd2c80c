/* "r3" is a delivery of source r for day 3, and "r3#2" an open batch with arrival 2. Behind it, f
 * is held for its future date, and ? is a fetch. Other letters only tell items apart. */
#include "tests/support/model_support.h"
#include "vault/run/work_list.h"

static const char CONFIG[] =
    "[source q]\nafter = s\nquery = SELECT * FROM s\nextract = full\n"
    "[source r]\nfiles = r_{date}.csv\nextract = full\n"
    "[source s]\nfiles = s_{date}.csv\nextract = full\n";

static work_item item_of(const model *m, const char *word, size_t position)
{
    work_item item = {.source = model_source(m, arena_copy_bytes(a, word, 1)),
                      .date = (word[1] - '0') * ONE_DAY,
                      .fetches = strchr(word, '?') != NULL,
                      .position = position};
    if (word[2] == '#') {
        item.open = ARENA_NEW(a, batch, 1);
        item.open->arrival = word[3] - '0';
        item.open->hold = word[4] == 'f' ? HOLD_FUTURE_DATE : HOLD_NONE;
    } else if (!item.fetches) {
        item.delivery = ARENA_NEW(a, delivery, 1);
    }
    return item;
}

/* With + behind each item that is followed. */
static const char *sorted(const char *text)
{
    const model *m = parsed(CONFIG);
    const names given = words(text);
    work_list list = {0};
    for (size_t i = 0; i < given.count; i++)
        *ARENA_PUSH(a, list.items, list.count) = item_of(m, given.items[i], i);
    work_list_sort(a, m, list);
    names result = {0};
    for (const work_item *item = list.items; item < list.items + list.count; item++)
        names_add(
            a, &result,
            arena_printf(a, "%s%s", given.items[item->position], item->followers > 0 ? "+" : ""));
    return shown(result);
}

static void items_go_by_date_then_by_source_then_by_arrival(void **state)
{
    (void)state;
    static const char *const CASES[][2] = {
        {"", ""},
        {"r2 s1", "s1 r2"},
        {"s1 r1", "r1 s1"},
        {"s1#1 r1#2", "r1#2 s1#1"},
        {"q1? s1 s2", "s1+ q1? s2"},
        {"r1#5 r1#2", "r1#2+ r1#5"},
        {"r1 r1#9", "r1#9+ r1"},
        {"r2#1 r1", "r1+ r2#1"},
        {"r1z r1y r1x", "r1z+ r1y+ r1x"},
        /* Neither a fetch nor a batch of a future date shows that the sender has gone on. */
        {"r1 r2?", "r1 r2?"},
        {"r1 r9#1f", "r1 r9#1f"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        assert_string_equal(sorted(CASES[i][0]), CASES[i][1]);
}

static void no_selection_means_all_sources(void **state)
{
    (void)state;
    const model *m = parsed(CONFIG);
    assert_int_equal(work_list_sources(a, m, words("")).count, 3);
    assert_string_equal(shown(work_list_sources(a, m, words("s r"))), "r s");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(items_go_by_date_then_by_source_then_by_arrival),
        cmocka_unit_test(no_selection_means_all_sources),
    };
    return cmocka_run_group_tests(tests, open_arena, close_arena);
}
