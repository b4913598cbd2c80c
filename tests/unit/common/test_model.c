/* What a sound config resolves to: keys, feeds, payloads, ranks, recipes and signatures. */
#include "tests/support/model_support.h"

static const char VAULT[] =
    "[source staff]\nfiles = s\nextract = full\ntype.seen = date\norder_by = seen\n"
    "[source bonus]\nfiles = b\nextract = delta\n"
    "[satellite tie]\nparent = job\ncolumns = none\n"
    "[satellite job]\nparent = job\nexclude = pin\n"
    "[hub person]\nfrom.staff = id\nkey_case = exact\n"
    "[hub site]\nfrom.staff = land, town\n"
    "[link job]\nsource = staff\nrole.boss = person: boss_id\nhubs = person, site\nchild = shift\n"
    "driving_key = site, person\n"
    "[link paid]\nsource = bonus\nhubs = payee, payer\nrole.payer = person: from_id\n"
    "role.payee = person: to_id\ncolumns = amount\n"
    "[pit job]\nparent = job\nsatellites = tie, job\n"
    "[bridge up]\npath = site, job, boss, paid, payer\n";

static const char STAR[] =
    "[source a_sales]\nfiles = s\nextract = delta\ntype.sold_at = timestamp\n"
    "[source days]\nfiles = d\nextract = full\ntype.day = date DD.MM.YYYY\n"
    "[dimension day]\nsource = days\nkey = day\ntype1 = note\n"
    "[dimension item]\nsource = a_sales\nkey = sku\n"
    "[fact sales]\nsource = a_sales\nkey = n, sku\ncolumns = amount, item_sk\n"
    "lookup.paid = day: paid on at sold_at\nlookup.item = sku\n";

/* As "hk_x!=a,b^", with ! for an owner and ^ for an exact part. */
static const char *keys_of(const source *s)
{
    buffer text = {0};
    for (const source_key *key = s->keys; key < s->keys + s->key_count; key++) {
        buffer_printf(&text, "%s%s%s", key > s->keys ? " " : "", key->name,
                      key->is_grain ? "!" : "");
        for (size_t i = 0; i < key->part_count; i++)
            buffer_printf(&text, "%c%s%s", i > 0 ? ',' : '=', key->parts[i].column,
                          key->parts[i].exact ? "^" : "");
    }
    return buffer_finish(&text, a);
}

static const char *refs_of(const feed *f)
{
    names keys = {0};
    for (size_t i = 0; i < f->ref_count; i++)
        names_add(a, &keys, f->source->keys[f->refs[i]].name);
    return shown(keys);
}

static void vault_keys_and_feeds(void **state)
{
    (void)state;
    const model *m = parsed(VAULT);
    const source *staff = model_source(m, "staff");
    assert_string_equal(keys_of(staff),
                        "hk_person=id^ hk_site=land,town hk_boss=boss_id^ "
                        "hk_job!=boss_id^,id^,land,town,shift "
                        "hk_driving_job!=id^,land,town");
    assert_string_equal(keys_of(&m->sources[0]),
                        "hk_payee=to_id^ hk_payer=from_id^ hk_paid!=to_id^,from_id^");
    assert_string_equal(shown(staff->named_columns), "id land town boss_id shift seen");
    const target *person = model_target(m, "hub_person");
    assert_string_equal(refs_of(person->feeds[0]), "hk_person hk_boss");
    assert_string_equal(refs_of(person->feeds[1]), "hk_payee hk_payer");
    assert_string_equal(refs_of(model_target(m, "link_job")->feeds[0]),
                        "hk_boss hk_person hk_site");
    assert_ptr_equal(staff->feeds[0].target, person);

    const target *tie = model_target(m, "sat_tie");
    assert_int_equal(tie->payload_count, 0);
    assert_string_equal(staff->keys[tie->feeds[0]->driving_key].name, "hk_driving_job");
    const payload *job = &model_target(m, "sat_job")->payloads[0];
    assert_true(job->open);
    assert_string_equal(shown(job->excluded), "boss_id id land town shift seen pin");
    assert_string_equal(model_target(m, "link_paid")->payloads[0].name, "hd_link_paid");
    assert_string_equal(model_target(m, "pit_job")->hash_key, "hk_job");
}

static void bridges_find_their_roles(void **state)
{
    (void)state;
    static const char *const CASES[][2] = {
        {"site, job, boss, paid, payer", "path = job (site to boss), paid (payee to payer)"},
        {"boss, job, person", "path = job (boss to person)"},
        {"payer, paid", "path = paid (payer to payee)"},
        {"payee, paid, person, job, site", "path = paid (payee to payer), job (person to site)"},
        {"person, job, site, near, zone", "path = job (person to site), near (site to zone)"},
        {"zone, near, job, boss", "path = near (zone to site), job (site to boss)"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        const model *m = parsed(arena_printf(a,
                                             "%s[hub zone]\nfrom.staff = zone\n[link near]\n"
                                             "source = staff\nhubs = site, zone\n"
                                             "[bridge b]\npath = %s",
                                             VAULT, CASES[i][0]));
        assert_true(names_have(model_target(m, "bridge_b")->key_definition, CASES[i][1]));
    }
}

static void star_keys_and_types(void **state)
{
    (void)state;
    const model *m = parsed(STAR);
    const source *sales = &m->sources[0];
    assert_string_equal(keys_of(sales),
                        "hk_dim_item!=sku hk_fact_sales!=n,sku hk_lookup_paid=paid_on");
    const target *fact = model_target(m, "fact_sales");
    assert_string_equal(refs_of(fact->feeds[0]), "hk_lookup_paid hk_dim_item");
    assert_string_equal(shown(fact->payloads[0].columns), "amount item_sk_src paid_on sold_at");
    assert_string_equal(sales->types[model_type_index(sales, "paid_on")].format.pattern,
                        "%d.%m.%Y");
    assert_true(sales->rank > model_source(m, "days")->rank);

    const target *day = model_target(m, "dim_day");
    assert_int_equal(day->payload_count, 2);
    assert_false(day->payloads[PAYLOAD_VERSIONED].open);
    assert_string_equal(day->payloads[PAYLOAD_OVERWRITTEN].name, "hd_dim_day_type1");
    assert_true(model_target(m, "dim_item")->payloads[PAYLOAD_VERSIONED].open);
}

static void lookups_in_a_cycle_rank_by_name(void **state)
{
    (void)state;
    const model *m =
        parsed(arena_printf(a, "%s[fact f]\nsource = days\nkey = n\nlookup.item = x", STAR));
    assert_true(m->sources[0].rank < m->sources[1].rank);
}

static const char *column_for(const source *s, const char *header)
{
    for (size_t i = 0; i < s->format.alias_count; i++)
        if (names_have(s->format.aliases[i].headers, header))
            return s->format.aliases[i].column;
    return header;
}

static void only_real_collisions_are_renamed(void **state)
{
    (void)state;
    const source *staff = model_source(parsed(VAULT), "staff");
    assert_string_equal(column_for(staff, "hk_boss"), "hk_boss_src");
    assert_string_equal(column_for(staff, "hd_sat_job"), "hd_sat_job_src");
    assert_string_equal(column_for(staff, "hk_payer"), "hk_payer");
    assert_string_equal(column_for(parsed(STAR)->sources, "paid_sk"), "paid_sk_src");
}

static const model *edited(const char *text, const char *old, const char *new)
{
    const int at = (int)(strstr(text, old) - text);
    return parsed(arena_printf(a, "%.*s%s%s", at, text, new, text + at + strlen(old)));
}

/* Whether some topic has another value. */
static bool contradicts(const target *x, const target *y)
{
    for (size_t i = 0; i < x->key_definition.count; i++) {
        const char *fact = x->key_definition.items[i];
        for (size_t j = 0; j < y->key_definition.count; j++)
            if (strncmp(fact, y->key_definition.items[j], strcspn(fact, "=") + 1) == 0 &&
                strcmp(fact, y->key_definition.items[j]) != 0)
                return true;
    }
    return false;
}

static void edits_show_in_recipes_and_signatures(void **state)
{
    (void)state;
    static const struct {
        const char *old, *new, *table;
        bool rebuild, restage;
    } EDITS[] = {
        {"files = s", "files = t\nselect = changed\nmax_rejects = 5", "sat_job", false, false},
        {"files = s", "files = s\nnull = NA", "sat_job", false, true},
        {"exclude = pin", "columns = pay", "sat_job", false, true},
        {"land, town", "land, town\nkey_case = fold", "hub_site", false, true},
        {"land, town", "land, town\nfrom.bonus = x, y", "hub_site", false, false},
        {"land, town", "town, land", "hub_site", true, true},
        {"child = shift", "child = shift\nkey_case = fold", "link_job", false, true},
        {"child = shift", "child = shift\nkey_case = exact", "link_job", true, true},
        {"key_case = exact", "", "sat_job", true, true},
        {"files = s", "files = s\ntype.boss_id = integer", "hub_person", true, true},
        {"order_by = seen", "", "sat_job", true, true},
        {"exclude = pin", "exclude = pin\nmulti_active = yes", "sat_job", true, true},
        {"site, person", "person", "sat_tie", true, true},
        {"tie, job", "job", "pit_job", true, false},
        {"paid, payer", "paid, payee", "bridge_up", true, false},
        {"[hub site]", "[warehouse]\nhash = md5\n[hub site]", "link_job", true, true},
    };
    const model *before = parsed(VAULT);
    for (size_t i = 0; i < COUNT_OF(EDITS); i++) {
        const model *after = edited(VAULT, EDITS[i].old, EDITS[i].new);
        const char *table = EDITS[i].table;
        if (contradicts(model_target(before, table), model_target(after, table)) !=
                EDITS[i].rebuild ||
            text_equal(before->sources[1].signature, after->sources[1].signature) ==
                EDITS[i].restage)
            fail_msg("%s", EDITS[i].new);
    }
}

static void key_case_covers_only_a_target_s_own_parts(void **state)
{
    (void)state;
    const model *m = edited(VAULT, "child = shift", "child = shift\nkey_case = exact");
    assert_non_null(strstr(keys_of(&m->sources[1]), "hk_job!=boss_id^,id^,land,town,shift^ "));
    m = edited(STAR, "key = n, sku", "key = n, sku\nkey_case = exact");
    assert_string_equal(keys_of(&m->sources[0]),
                        "hk_dim_item!=sku hk_fact_sales!=n^,sku^ hk_lookup_paid=paid_on");
    assert_true(names_have(model_target(m, "fact_sales")->key_definition, "key_case = exact"));
    assert_string_not_equal(edited(STAR, "n, sku", "n, sku\nkey_case = fold")->sources[0].signature,
                            parsed(STAR)->sources[0].signature);
}

#define TARGETS "[dimension d]\nsource = s\nkey = k\n[fact f]\nsource = s\nkey = n\nlookup.d = r\n"

static const source *at(const model *m, const char *date)
{
    return model_source_at(m, "s", clock_parse(date));
}

static void a_dated_source_equals_a_plain_one_with_its_settings(void **state)
{
    (void)state;
    const model *m = parsed(TARGETS
                            "[source s until 2026-03-01T06:00:00]\nnull =\nencoding = latin1\n"
                            "[source s]\nfiles = s\nextract = full\nnull = NA\n"
                            "type.k = date\ntype.n = integer\n"
                            "[source s until 2026-03-02]\nextract = delta\nencoding = utf-16\n"
                            "type.k = date DD/MM/YYYY\n");
    const model *first = parsed(TARGETS
                                "[source s]\nfiles = s\nextract = delta\nencoding = latin1\n"
                                "type.k = date %d/%m/%Y\ntype.n = integer\n");
    const model *second = parsed(TARGETS
                                 "[source s]\nfiles = s\nextract = delta\nencoding = utf-16\n"
                                 "null = NA\ntype.k = date %d/%m/%Y\ntype.n = integer\n");
    assert_string_equal(at(m, "2026-03-01T06:00:00.9")->signature, first->sources->signature);
    assert_string_equal(at(m, "2026-03-01T06:00:01")->signature, second->sources->signature);
    assert_string_equal(at(m, "2026-03-02T23:59:59")->signature, second->sources->signature);
    assert_ptr_equal(at(m, "2026-03-03"), m->sources);
    assert_ptr_equal(at(m, "2026-03-01")->feeds, m->sources->feeds);
    assert_ptr_equal(at(m, "2026-03-01")->keys, m->sources->keys);
}

static void a_dated_source_keeps_the_order_of_types(void **state)
{
    (void)state;
    const model *m = parsed(TARGETS
                            "lookup.e = d: q\n[source s]\nfiles = s\nextract = full\n"
                            "type.k = date\n[source s until 2026-03-02]\ntype.q = date %Y%j\n");
    const source *then = at(m, "2026-03-02");
    assert_int_equal(then->type_count, 3);
    for (size_t i = 0; i < then->type_count; i++)
        assert_string_equal(then->types[i].column, m->sources->types[i].column);
    assert_string_equal(then->types[model_type_index(then, "q")].format.pattern, "%Y%j");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(vault_keys_and_feeds),
        cmocka_unit_test(bridges_find_their_roles),
        cmocka_unit_test(key_case_covers_only_a_target_s_own_parts),
        cmocka_unit_test(star_keys_and_types),
        cmocka_unit_test(lookups_in_a_cycle_rank_by_name),
        cmocka_unit_test(only_real_collisions_are_renamed),
        cmocka_unit_test(a_dated_source_equals_a_plain_one_with_its_settings),
        cmocka_unit_test(a_dated_source_keeps_the_order_of_types),
        cmocka_unit_test(edits_show_in_recipes_and_signatures),
    };
    return cmocka_run_group_tests(tests, open_arena, close_arena);
}
