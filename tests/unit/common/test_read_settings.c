/* The settings that a batch records, and the dated sections that a changed config is told to add.
 */
#include "common/settings/read_settings.h"
#include "tests/support/model_support.h"

#define SOURCE "[source c]\nfiles = c\n"
#define FULL SOURCE "extract = full\n"
#define AFTER FULL "[source q]\nafter = c\nextract = delta\nquery = "

static const source *last_source(const char *text)
{
    const model *m = parsed(text);
    return &m->sources[m->source_count - 1];
}

static const char *settings_of(const char *text)
{
    return names_join(a, read_settings_of(a, last_source(text)), "\n");
}

static batch loaded(const source *s, const char *date)
{
    static int64_t id;
    return (batch){.id = ++id,
                   .source = s->name,
                   .extract_dts = clock_parse(date),
                   .header = words("id n d t op"),
                   .signature = s->signature,
                   .settings = read_settings_of(a, s)};
}

static dv_error refusal(const char *text, const batch *list, size_t count, const bool *replayed)
{
    dv_error err = {0};
    assert_false(read_settings_check(a, parsed(text), list, count, replayed, &err));
    assert_int_equal(err.code, DV_USAGE);
    assert_non_null(strstr(err.hint, "--reread"));
    return err;
}

static const bool ALL[] = {true, true, true};

static void settings_have_one_spelling(void **state)
{
    (void)state;
    assert_string_equal(settings_of(FULL "encoding = UTF8\nquote = \"\ntrim = no\nheader = yes\n"
                                         "alias.a = b\noptional = a\nmax_rejects = 5\n"
                                         "short_rows = pad\nselect = changed\ndecimal_mark = ,\n"),
                        "extract = full");
    assert_string_equal(
        settings_of(FULL "type.T = timestamp DD.MM.YYYY\nnull = x, \"#N/A\", x ; none\n"
                         "timezone = +2\ntype.n = decimal\nencoding = CP1252\ndelimiter = ;\n"
                         "decimal_mark = ,\ndelete_when = Op='D'\n"),
        "extract = full\nencoding = windows-1252\ndelimiter = semicolon\nnull = \"#N/A\", x\n"
        "type.n = decimal\ntype.t = timestamp %d.%m.%Y\ndecimal_mark = comma\n"
        "timezone = +02:00\ndelete_when = op = D");
    assert_string_equal(settings_of(AFTER "SELECT  a ,'x  -- y' -- why\n  FROM /* it */ c ;"),
                        "extract = delta\nquery = SELECT a, 'x  -- y' FROM c");
    assert_string_equal(settings_of("[source r]\nextract = full\nconnect = secret\nquery = q"),
                        "extract = full");
}

static void only_some_changes_are_differences(void **state)
{
    (void)state;
    static const struct {
        const char *then;
        const char *now;
        bool differs;
    } CASES[] = {
        {FULL, SOURCE "extract = delta", true},
        {FULL, FULL "null = NA", true},
        {FULL, FULL "type.d = date %d/%m/%Y", false},
        {FULL "type.d = date %d/%m/%Y", FULL, false},
        {FULL "type.d = date %d/%m/%Y", FULL "type.d = timestamp DD/MM/YYYY", false},
        {FULL "type.d = date %d/%m/%Y", FULL "type.d = date %m/%d/%Y", true},
        {FULL "type.d = date %d/%m/%Y", FULL "type.e = date %m/%d/%Y\nalias.e = d", true},
        {FULL "type.x = date %d/%m/%Y", FULL "type.x = date %m/%d/%Y", false},
        {FULL "type.n = integer", FULL "type.n = date %Y%m%d", false},
        {FULL "type.n = integer", FULL "type.n = decimal\ndecimal_mark = ,", true},
        {FULL, FULL "type.n = decimal\ndecimal_mark = ,", false},
        {FULL "type.t = timestamp", FULL "type.t = timestamp\ntimezone = UTC", false},
        {FULL "type.t = timestamp", FULL "type.t = timestamp\ntimezone = +1", true},
        {FULL "type.x = timestamp", FULL "type.x = timestamp\ntimezone = +1", false},
        {FULL, FULL "delete_when = op = D", true},
        {FULL, FULL "delete_when = x = D", false},
        {FULL, FULL "total_rows = keep", false},
        {FULL "total_rows = keep", FULL "total_rows = skip", true},
        {AFTER "SELECT a+1 FROM c", AFTER "select a + 1\n  from c;", false},
        {AFTER "SELECT 'a' FROM c", AFTER "SELECT 'A' FROM c", true},
        {AFTER "SELECT a FROM c", AFTER "SELECT a FROM c LIMIT 1", true},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++) {
        const batch b = loaded(last_source(CASES[i].then), "2026-03-01");
        if (read_settings_differ(a, parsed(CASES[i].now), &b) != CASES[i].differs)
            fail_msg("%s\nagainst\n%s", CASES[i].then, CASES[i].now);
    }
}

static void a_section_ends_with_the_last_batch_read_that_way(void **state)
{
    (void)state;
    const source *delta = last_source(SOURCE "extract = delta");
    const batch list[] = {loaded(delta, "2026-03-02"), loaded(last_source(FULL), "2026-03-05"),
                          loaded(delta, "2026-03-01")};
    const dv_error err = refusal(FULL, list, 3, (bool[]){true, true, false});
    assert_non_null(strstr(err.message, "(2026-03-02) differently: \"extract\""));
    assert_string_equal(err.config_lines, "[source c until 2026-03-02]\nextract = delta\n");
    assert_true(read_settings_check(a, parsed(FULL), list, 3, (bool[]){false, true, false},
                                    &(dv_error){0}));

    const dv_error edit = refusal(FULL "[source c until 20260302]\nmax_rejects = 1", list, 3, ALL);
    assert_non_null(strstr(edit.hint, "in the place of the present [source c until 2026-03-02]"));
    assert_string_equal(edit.config_lines,
                        "[source c until 2026-03-02]\nmax_rejects = 1\nextract = delta\n");
}

static void no_section_parts_batches_of_one_instant(void **state)
{
    (void)state;
    const batch list[] = {loaded(last_source(FULL "null = NA"), "2026-03-02"),
                          loaded(last_source(FULL), "2026-03-02")};
    const dv_error err = refusal(FULL, list, 2, (bool[]){true, false});
    assert_non_null(strstr(err.detail, "no dated section can part them"));
    assert_null(err.config_lines);
}

static void a_batch_without_settings_goes_by_its_signature(void **state)
{
    (void)state;
    batch b = loaded(last_source(FULL "null = NA"), "2026-03-02");
    b.settings = (names){0};
    assert_false(
        read_settings_differ(a, parsed(FULL "[source c until 2026-03-02]\nnull = NA"), &b));
    const dv_error err = refusal(FULL, &b, 1, ALL);
    assert_non_null(strstr(err.detail, "cannot tell how"));
    assert_non_null(strstr(err.hint, "--reread --dry-run"));
}

static void a_long_query_is_printed_whole(void **state)
{
    (void)state;
    const char *query = arena_printf(a, "SELECT '%0100000d\n  two' FROM c", 1);
    const batch b = loaded(last_source(arena_printf(a, AFTER "%s", query)), "2026-03-02");
    const dv_error err = refusal(AFTER "SELECT 1", &b, 1, ALL);
    const model *m = parsed(arena_printf(a, AFTER "SELECT 1\n%s", err.config_lines));
    assert_string_equal(model_source_at(m, "q", b.extract_dts)->query,
                        arena_printf(a, "SELECT '%0100000d\ntwo' FROM c", 1));
}

static void a_lookup_keeps_the_formats_that_it_inherited(void **state)
{
    (void)state;
    const char *star =
        "[source f]\nfiles = f\nextract = full\n[dimension c]\nsource = c\nkey = id, t\n"
        "[fact f]\nsource = f\nkey = op\nlookup.c = n, d\n" FULL "type.id = integer\n";
    const batch b =
        loaded(last_source(arena_printf(a, "%stype.t = date %%Y%%j", star)), "2026-03-02");
    const char *now = arena_printf(a, "%stype.t = date\ndecimal_mark = ,\n", star);
    const dv_error err = refusal(now, &b, 1, ALL);
    assert_false(
        read_settings_differ(a, parsed(arena_printf(a, "%s%s", now, err.config_lines)), &b));
}

/* Each choice sets all keys of its topic, so that any of them can override any other. */
#define SHAPE(header, columns, widths, skip, delimiter, quote)                                     \
    "header =" header "\ncolumns =" columns "\nwidths =" widths "\nskip_lines =" skip              \
    "\ndelimiter =" delimiter "\nquote =" quote "\n"
static const char *const TOPICS[][7] = {
    {"extract = full\n", "extract = delta\n"},
    {"encoding =\n", "encoding = utf8\n", "encoding = LATIN1\n", "encoding = utf-16\n"},
    {"null =\n", "null = NA\n", "null = none, \"a;b\", '\"'\n", "null = \"#N/A\", \" \"\n"},
    {"trim =\n", "trim = yes\n", "trim = no\n"},
    {"trailer =\n", "trailer = \"# {count} ; rows\"\n", "trailer = END,*\n"},
    {"total_rows =\n", "total_rows = keep\n", "total_rows = skip\n"},
    {"delete_when =\n", "delete_when = op = D\n", "delete_when = id = \"# x\"\n"},
    {"timezone =\n", "timezone = +2\n", "timezone = Z\n"},
    {"decimal_mark =\n", "decimal_mark = ,\n", "decimal_mark = point\n"},
    {"comment =\n", "comment = #\n", "comment = \"; \"\n", "comment = //\n"},
    {"footer_lines =\n", "footer_lines = 0\n", "footer_lines = 2\n"},
    {"null.n =\n", "null.n = -\n", "null.n = \"#N/A\", x\n"},
    {"pivot_year =\n", "pivot_year = 1969\n", "pivot_year = 1930\n"},
    {"type.d = date\n", "type.d = date DD/MM/YYYY\n", "type.d = date DD/MM/YY or epoch\n",
     "type.d = \"date %d ; %m # %Y\"\n"},
    {SHAPE("", "", "", "", "", ""), SHAPE("yes", "", "", "", "#", "'"),
     SHAPE("", "", "", "", "~;~", ""), SHAPE("", "", "", "", ",", "\""),
     SHAPE("no", "id, n, d, t, op", "", "0", "\\x1f", "none"),
     SHAPE("", "op, id, n, d, t", "1, 2, 3, 4, 5", "2", "", ""),
     SHAPE("", "", "5, 4, 3, 2, 1", "", "", "")},
};

static const char *random_topic(size_t topic)
{
    const char *choice = NULL;
    while (!choice)
        choice = ANY_OF(TOPICS[topic]);
    return choice;
}

static const char *random_source(const char *name)
{
    buffer text = {0};
    buffer_printf(&text, "[source %s]\nfiles = x\ntype.n = decimal\ntype.t = timestamp\n", name);
    for (size_t i = 0; i < COUNT_OF(TOPICS); i++) {
        char *rest = arena_copy(a, below(2) ? TOPICS[i][0] : random_topic(i));
        for (const char *line = NULL; (line = strtok_r(rest, "\n", &rest));)
            if (line[strlen(line) - 1] != '=')
                buffer_printf(&text, "%s\n", line);
    }
    return buffer_finish(&text, a);
}

static const char *const DATES[] = {
    "2026-03-01",          "2026-03-02", "2026-03-02T06:00:00", "2026-03-02T06:00:00.250000",
    "2026-03-03T23:59:59", "2026-03-05", "2026-03-08T12:00:00", "2026-03-09"};

static void add_random_sections(names *sections, const char *name)
{
    static const char *const UNTIL[] = {"2026-02-01", "2026-03-02T06:00:00", "2026-03-02",
                                        "2026-03-06", "2026-03-08T18:00:00", "2026-04-01"};
    names_add(a, sections, random_source(name));
    for (size_t i = 0; i < COUNT_OF(UNTIL); i++)
        if (below(4) == 0)
            names_add(a, sections,
                      arena_printf(a, "[source %s until %s]\n%s", name, UNTIL[i],
                                   random_topic(below(COUNT_OF(TOPICS)))));
}

/* As a user would: a printed section is added, and one with its title is removed. */
static const char *pasted(names sections, const dv_error *err)
{
    names kept = {0};
    for (size_t i = 0; i < sections.count; i++) {
        const char *text = sections.items[i];
        const char *title = arena_copy_bytes(a, text, strcspn(text, "\n"));
        if (!strstr(err->hint, title))
            names_add(a, &kept, text);
    }
    names_add(a, &kept, err->config_lines);
    return names_join(a, kept, "");
}

/* Eras of settings, among them today's, in which some batches recorded none. */
static size_t random_history(const model *today, const char *name, batch *list)
{
    const source *s = NULL;
    for (size_t i = 0; i < COUNT_OF(DATES); i++) {
        if (!s || below(3) == 0)
            s = last_source(random_source(name));
        const bool same = below(4) == 0;
        list[i] = loaded(same ? model_source_at(today, name, clock_parse(DATES[i])) : s, DATES[i]);
        if (same && below(2))
            list[i].settings = (names){0};
        if (below(4) == 0)
            list[i].header = words("id op");
    }
    return COUNT_OF(DATES);
}

static void check_random_history(void)
{
    names sections = {0};
    add_random_sections(&sections, "b");
    add_random_sections(&sections, "c");
    const model *before = parsed(names_join(a, sections, ""));
    batch list[2 * COUNT_OF(DATES)];
    bool replayed[COUNT_OF(list)];
    random_history(before, "b", list + random_history(before, "c", list));
    for (size_t i = 0; i < COUNT_OF(list); i++)
        replayed[i] = below(3) > 0;
    dv_error err = {0};
    const bool passes = read_settings_check(a, before, list, COUNT_OF(list), replayed, &err);
    const char *text = passes ? names_join(a, sections, "") : pasted(sections, &err);
    const model *after = model_parse(a, "dvload.ini", span_of(text), &err);
    if (!after || !read_settings_check(a, after, list, COUNT_OF(list), replayed, &err))
        fail_msg("%s\n%s\n%s", err.message, err.detail, text);
    for (size_t i = 0; i < COUNT_OF(list); i++)
        if (replayed[i] || !read_settings_differ(a, before, &list[i]))
            assert_false(read_settings_differ(a, after, &list[i]));
}

static void pasting_the_sections_passes_the_check(void **state)
{
    (void)state;
    arena *outer = a;
    for (int round = 0; round < 400; round++) {
        a = arena_new();
        check_random_history();
        arena_free(a);
    }
    a = outer;
}

static void many_batches_give_one_section(void **state)
{
    (void)state;
    enum { COUNT = 100000 };
    const batch first = loaded(last_source(FULL "null = NA"), "2026-03-02");
    batch *list = ARENA_NEW(a, batch, COUNT);
    bool *replayed = ARENA_NEW(a, bool, COUNT);
    for (size_t i = 0; i < COUNT; i++) {
        list[i] = first;
        list[i].extract_dts -= (int64_t)i * 60 * MICROSECONDS;
        replayed[i] = true;
    }
    assert_string_equal(refusal(FULL, list, COUNT, replayed).config_lines,
                        "[source c until 2026-03-02]\nnull = NA\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(settings_have_one_spelling),
        cmocka_unit_test(only_some_changes_are_differences),
        cmocka_unit_test(a_section_ends_with_the_last_batch_read_that_way),
        cmocka_unit_test(no_section_parts_batches_of_one_instant),
        cmocka_unit_test(a_batch_without_settings_goes_by_its_signature),
        cmocka_unit_test(a_long_query_is_printed_whole),
        cmocka_unit_test(a_lookup_keeps_the_formats_that_it_inherited),
        cmocka_unit_test(pasting_the_sections_passes_the_check),
        cmocka_unit_test(many_batches_give_one_section),
    };
    return cmocka_run_group_tests(tests, open_arena, close_arena);
}
