#include "common/model/identifier.h"
#include "tests/support/model_support.h"

static const char *column(const char *header)
{
    return identifier_column(a, span_of(header));
}

static void headers_become_names(void **state)
{
    (void)state;
    static const char *const CASES[][2] = {
        {"GICS Sector", "gics_sector"},
        {"ProductID", "productid"},
        {"  _a\"b--c_ ", "a_b_c"},
        {"\uFEFFId", "id"},
        {"名前", "名前"},
        {"GRÖSSE (cm)", "grösse_cm"},
        {"Mu\u0308ller", "müller"},
        {"हिन्दी", "हिन्दी"},
        {"2024 total", "2024_total"},
        {"a\xFFz", "a_z"},
        {"#", ""},
        {"Load DTS", "load_dts_src"},
        {"xmin", "xmin_src"},
        {"hd_video", "hd_video"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        assert_string_equal(column(CASES[i][0]), CASES[i][1]);
}

static void long_names_stay_apart(void **state)
{
    (void)state;
    const char *stem = "xäääääääääääääääääääääääääääääääääääääää";
    const char *one = column(arena_printf(a, "%s 1", stem));
    assert_string_not_equal(one, column(arena_printf(a, "%s 2", stem)));
    assert_memory_equal(one, stem, 50);
}

static void names_are_valid_and_settled(void **state)
{
    (void)state;
    static const char *const PIECES[] = {
        "A",
        "b",
        "_",
        " ",
        "İ",
        "ẞ",
        "J",
        "\u030C",
        "\u0301",
        "\u200D",
        "名",
        "7",
        "\xC3",
        "ᄀ",
        "ᅡ",
        "ctid",
        "ABCDEFGHIJKLMNOPQ",
    };
    for (int i = 0; i < 5000; i++) {
        const char *name = column(random_text(PIECES, COUNT_OF(PIECES), 30));
        assert_true(strlen(name) <= IDENTIFIER_MAX_BYTES && *name != '_');
        assert_int_equal(text_valid_length(name, strlen(name)), strlen(name));
        assert_string_equal(column(name), name);
    }
}

static void the_nearest_name_is_found(void **state)
{
    (void)state;
    const names choices = words("files extract every");
    assert_string_equal(identifier_nearest("extarct", choices), "extract");
    assert_string_equal(identifier_nearest("file", choices), "files");
    assert_null(identifier_nearest("password", choices));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(headers_become_names),
        cmocka_unit_test(long_names_stay_apart),
        cmocka_unit_test(names_are_valid_and_settled),
        cmocka_unit_test(the_nearest_name_is_found),
    };
    return cmocka_run_group_tests(tests, open_arena, close_arena);
}
