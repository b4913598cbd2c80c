#include "common/model/layout.h"
#include "tests/support/model_support.h"

static const model *satellite_model(const char *rules, const char *source_keys, const char *keys)
{
    return parsed(arena_printf(a,
                               "[warehouse]\nhash_rules = %s\n"
                               "[source s]\nfiles = s\nextract = full\n%s\n"
                               "[hub h]\nfrom.s = id\n[satellite x]\nparent = h\n%s\n",
                               rules, source_keys, keys));
}

static const layout *laid_out(const model *m, const char *header, const char *known)
{
    column_order order = {"hd_sat_x", words(known)};
    return layout_build(a, m, m->sources, words(header), (column_orders){&order, 1});
}

static void known_columns_keep_their_slots(void **state)
{
    (void)state;
    const model *m = satellite_model("dvload", "optional = spare, never", "exclude = pin");
    const layout *l = laid_out(m, "new z id pin b", "b gone spare pin z");
    const payload_layout *p = layout_payload(l, model_target(m, "sat_x")->payloads);
    assert_string_equal(shown(p->order), "b gone spare pin z new");
    assert_string_equal(shown(p->columns), "b spare z new");
    assert_string_equal(shown(p->slots), "b - spare - z new");
    assert_string_equal(shown(l->absent), "spare never");
}

static void each_recipe_has_its_order(void **state)
{
    (void)state;
    static const char *const CASES[][2] = {
        {"dvload", "b - z m"}, {"automatedv", "b m z"}, {"datavault4dbt", "z m b"}};
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        const model *m = satellite_model(CASES[i][0], "", "columns = z, m, b");
        assert_string_equal(shown(laid_out(m, "m id other b z", "b gone")->payloads->slots),
                            CASES[i][1]);
    }
}

static const char *required(const model *m, const char *before, const char *later)
{
    return shown(layout_required(a, m->sources, words(before), words(later)));
}

static void columns_in_use_are_required(void **state)
{
    (void)state;
    const model *open =
        satellite_model("dvload", "alias.name = company\noptional = fax", "exclude = pin");
    assert_string_equal(required(open, "id company fax pin town", ""), "id name town");
    assert_string_equal(required(open, "", ""), "id pin");
    assert_string_equal(required(open, "", "id pin"), "id");

    const model *closed = satellite_model("dvload", "alias.name = company", "columns = name, town");
    assert_string_equal(required(closed, "id other", ""), "id name town");
    assert_string_equal(required(closed, "id town", "id company town"), "id town");
}

static void a_wide_header_keeps_every_column(void **state)
{
    (void)state;
    names header = words("id");
    for (int i = 1500; i > 0; i--)
        names_add(a, &header, arena_printf(a, "c%d", i));
    const layout *l = laid_out(satellite_model("dvload", "", ""), shown(header), "c7");
    assert_int_equal(l->payloads->slots.count, 1500);
    assert_string_equal(l->payloads->slots.items[0], "c7");
    assert_string_equal(l->payloads->slots.items[1], "c1500");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(known_columns_keep_their_slots),
        cmocka_unit_test(each_recipe_has_its_order),
        cmocka_unit_test(columns_in_use_are_required),
        cmocka_unit_test(a_wide_header_keeps_every_column),
    };
    return cmocka_run_group_tests(tests, open_arena, close_arena);
}
