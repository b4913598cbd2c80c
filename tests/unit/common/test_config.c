/* The config's syntax, its defaults, and the message for each mistake. */
#include "tests/support/model_support.h"

/* Three lines, and six. */
#define SOURCE "[source s]\nfiles = s.csv\nextract = full\n"
#define HUBS SOURCE "[hub a]\nfrom.s = a\n[hub b]\n"
/* Ten lines, and six. */
#define LINK HUBS "from.s = b\n[link l]\nsource = s\nhubs = a, b\n"
#define TODAY "[source s]\nfiles = s\nextract = full\ntype.n = integer\ndelimiter = ,\n"
#define PAST TODAY "[source s until 2026-03-02]\n"
#define DIMENSION SOURCE "[dimension d]\nsource = s\nkey = id\n"
#define FACT DIMENSION "[fact f]\nsource = s\nkey = n\n"
#define QUERY "[source q]\nquery = SELECT 1\nextract = delta\n"

static const source *source_with(const char *lines)
{
    return &parsed(arena_printf(a, SOURCE "%s\n", lines))->sources[0];
}

static void defaults(void **state)
{
    (void)state;
    const model *m = parsed("[warehouse]\n");
    assert_null(m->url);
    assert_string_equal(m->archive, arena_printf(a, "%s/archive", m->directory));
    assert_int_equal(m->keep_batches, 3);
    assert_in_range(m->jobs, 1, 16);
    assert_int_equal(m->memory, 1 << 30);
    assert_string_equal(m->ledger_schema, "dvload");
    const source *s = source_with("");
    assert_true(s->max_rejects.amount == 0 && !s->max_rejects.percent);
    assert_true(s->max_deleted.amount == 20 && s->max_deleted.percent);
    assert_true(s->format.has_header && s->format.quote == '"' && !s->format.delimiter);
    assert_int_equal(s->format.trim, TRIM_UNSET);
}

static void warehouse_keys(void **state)
{
    (void)state;
    const model *m = parsed(
        "[warehouse]\nurl = host=db password='a ; b#c' ; live\njobs = 64\n"
        "archive = /srv/x\nmemory = 1.5 GiB\nhash = MD5\nschema_prefix = P_\n"
        "hash_rules = automatedv\ndistributed = citus\ncompress_archive = yes");
    assert_string_equal(m->url, "host=db password='a ; b#c'");
    assert_string_equal(m->archive, "/srv/x");
    assert_string_equal(m->stage_schema, "P_stage");
    assert_int_equal(m->memory, 3U << 29);
    assert_true(m->jobs == 64 && m->distributed && m->compress_archive);
    assert_true(m->hash.algorithm == HASH_MD5 && m->hash.rules == RULES_AUTOMATEDV);
    assert_int_equal(parsed("[warehouse]\nmemory = 2")->memory, 2 << 20);
}

static void a_saved_file_reads_like_a_clean_one(void **state)
{
    (void)state;
    const model *clean = parsed(SOURCE "delimiter = ;\n[hub a]\nfrom.s = order, unit_id\n");
    const model *saved = parsed(
        "\xEF\xBB\xBF# caf\xE9\r\n  [ Source  S ] ; ours\r\n"
        "\tFILES=s.csv # nightly\r\n      Extract : FULL ; daily\r\n"
        "; note\r  delimiter = \";\"\r\n\r\n"
        "[HUB \"A\"]\r\nFrom.S = Order #,\r\n  Unit ID, ; key");
    assert_string_equal(saved->sources[0].files, "s.csv");
    assert_string_equal(saved->sources[0].signature, clean->sources[0].signature);
}

static void characters(void **state)
{
    (void)state;
    static const char *const CASES[][2] = {
        {";", ";"},       {"; ; note", ";"}, {"#", "#"}, {"TAB", "\t"},     {"\\t", "\t"},
        {"\"\t\"", "\t"}, {"' '", " "},      {"|", "|"}, {", # note", ","}, {"\\x1f", "\x1f"},
    };
    for (size_t i = 0; i < COUNT_OF(CASES); i++)
        assert_int_equal(
            source_with(arena_printf(a, "delimiter = %s", CASES[i][0]))->format.delimiter,
            *CASES[i][1]);
    assert_int_equal(source_with("quote = none")->format.quote, 0);
    assert_int_equal(source_with("quote = '")->format.quote, '\'');
    assert_int_equal(source_with("escape = \\")->format.escape, '\\');
    assert_int_equal(source_with("escape = Backslash")->format.escape, '\\');
}

static void source_keys(void **state)
{
    (void)state;
    const source *s = source_with(
        "null = NA, #N/A, \"a, b\", \\N ; words\nevery = 6h\n"
        "trailer = # END; {count} ; last\nmax_rejects = 0.5 %\n"
        "encoding = UTF-8\ndelete_when = Op Code = \"D ; x\"\n"
        "widths = 3, 4,\ncolumns = Op Code, b\ntrim = no");
    assert_string_equal(names_join(a, s->format.null_words, "|"), "NA|#N/A|a, b|\\N");
    assert_string_equal(s->format.trailer, "# END; {count}");
    assert_string_equal(source_with("trailer = \"{count} ; x\" # y")->format.trailer,
                        "{count} ; x");
    assert_string_equal(s->delete_column, "op_code");
    assert_string_equal(s->delete_value, "D ; x");
    assert_true(s->every_seconds == 6 * 3600 && s->max_rejects.amount == 0.5);
    assert_true(!s->format.encoding && !s->format.has_header && s->format.widths[1] == 4);
    assert_int_equal(s->format.trim, TRIM_NO);
    assert_int_equal(source_with("every = Weekly")->every_seconds, 7 * 86400);
    assert_int_equal(source_with("every = 1 day")->every_seconds, 86400);
}

static void a_query_may_span_lines(void **state)
{
    (void)state;
    const source *s = parsed(
                          "[source q]\nquery =\n  SELECT a # 1, b\n  FROM t WHERE\n  a = 1 ;\n"
                          "  connect = dbname=x\nextract = delta\nwatermark = b\n"
                          "overlap = 90 minutes\n")
                          ->sources;
    assert_string_equal(s->query, "SELECT a # 1, b\nFROM t WHERE\na = 1 ;");
    assert_int_equal(s->kind, SOURCE_QUERY);
    assert_string_equal(s->overlap, "01:30:00");
}

static const struct {
    const char *text;
    int line;
    const char *phrase; /* in the message or the hint */
} MISTAKES[] = {
    {"jobs = 1", 1, "before the first"},
    {"\xFF\xFE[", 1, "UTF-8"},
    {"[source s", 1, "closing"},
    {"[warehouse]\nsecret", 2, "neither"},
    {"secret\n[warehouse]", 1, "before the first"},
    {"[warehouse]\r; caf\xE9\r\n\nurl = caf\xE9\njobs = 1", 4, "UTF-8"},
    {"[hub a]\nfrom.s = a,\n  # note\n  b\n  c\n[hub", 5, "neither"},
    {"[hub a]\nfrom.s = a,\n  caf\xE9", 3, "UTF-8"},
    {"[warehouse] jobs = 1", 1, "text follows"},
    {"[satelite x]", 1, "\"satellite\"?"},
    {"[hub]", 1, "needs a name"},
    {"[hub a2345678901234567890123456789012345678901]", 1, "40 bytes"},
    {SOURCE "[Source S]", 4, "first on line 1"},
    {SOURCE "Files = x", 4, "first on line 2"},
    {SOURCE "delimeter = ;", 4, "\"delimiter\"?"},
    {SOURCE "jobs = 2", 4, "[warehouse]"},
    {SOURCE "delimiter = \t", 4, "tab"},
    {SOURCE "delimiter = tabs", 4, "one ASCII"},
    {SOURCE "delimiter = |\"|", 4, "cannot hold the quote"},
    {SOURCE "comment = -----------------", 4, "16 bytes"},
    {SOURCE "header = no\ncolumns = a\nheader_lines = 2", 6, "skip_lines"},
    {SOURCE "header.a = x\nheader.b = x", 5, "in both"},
    {SOURCE "pivot_year = 69", 4, "from 1000"},
    {SOURCE "type.t = timestamp %s%f", 4, "epoch_ms"},
    {SOURCE "type.t = timestamp epoch_ns", 4, "epoch_us"},
    {SOURCE "type.t = date %F or %d", 4, "needs a year"},
    {SOURCE "type.t = date\norder_by = t, seq", 5, "type.seq"},
    {SOURCE "delimiter = \"", 4, "also be the quote"},
    {"[warehouse]\nurl = postgresql://u:secret@h #x", 2, "comment"},
    {"[warehouse]\nurl = secret\nurl = secret", 3, "twice"},
    {"[warehouse]\njobs = 65", 2, "1 to 64"},
    {"[warehouse]\nmemory = lots", 2, "512MB"},
    {"[warehouse]\nschema_prefix = pg_", 2, "pg_"},
    {"[source s]\nfiles = x", 1, "extract = full"},
    {"[source Cache]\nfiles = x\nextract = full", 1, "folder of that name"},
    {"[source keys]\nfiles = x\nextract = full", 1, "folder of that name"},
    {LINK "key_case = exact", 11, "\"child\""},
    {"[source s]\nextract = full", 1, "\"files\""},
    {"[source s]\nfiles = x.csv; daily", 2, "comment"},
    {"[source s]\nfiles = x #1.csv", 2, "comment"},
    {"[source s]\nfiles = x_{data}.csv", 2, "{data}"},
    {SOURCE "optional = a, b #note", 4, "comment"},
    {SOURCE "optional = a, # of items, b", 4, "comment"},
    {SOURCE "optional = a;note", 4, "commas"},
    {SOURCE "null = \"NA, -\"", 4, "whole list in quotes"},
    {SOURCE "skip_lines = 1", 4, "header = no"},
    {SOURCE "trailer = *,*", 4, "tell it from a row"},
    {SOURCE "optional = a,,b", 4, "empty item"},
    {SOURCE "optional = a, A", 4, "twice"},
    {SOURCE "command = x", 4, "do not go together"},
    {SOURCE "connect = password=secret", 4, "needs \"query\""},
    {SOURCE "header = no", 4, "needs \"columns\""},
    {SOURCE "columns = a", 4, "header = no"},
    {SOURCE "columns = a\nwidths = 1, 2", 5, "2 items"},
    {SOURCE "columns = name\nheader = no\ntype.nmae = date", 6, "\"name\"?"},
    {SOURCE "encoding = klingon", 4, "encoding"},
    {SOURCE "encoding = ascii//IGNORE", 4, "encoding"},
    {SOURCE "trailer = {count} {count}", 4, "only once"},
    {SOURCE "every = 5", 4, "6h"},
    {SOURCE "max_deleted = 101%", 4, "100%"},
    {SOURCE "timezone = Europe/Atlantis", 4, "timezone"},
    {SOURCE "decimal_mark = ;", 4, "point or a comma"},
    {SOURCE "type.a = interger", 4, "\"integer\"?"},
    {SOURCE "type.a = date %d/%M/%Y", 4, "month"},
    {SOURCE "type.a = decimal 10,2", 4, "decimal_mark"},
    {SOURCE "type.a = boolean x", 4, "two words"},
    {SOURCE "order_by = a", 4, "type.a"},
    {SOURCE "delete_when = op != D", 4, "<column> = <value>"},
    {SOURCE "alias.a = x\nalias.b = x", 5, "both"},
    {SOURCE "alias.a = x\n[hub h]\nfrom.s = x", 6, "Write \"a\""},
    {QUERY, 2, "\"connect\" or \"after\""},
    {QUERY "connect = secret\ndelimiter = ;", 5, "does not go with"},
    {QUERY "connect = secret\noverlap = 1", 5, "needs \"watermark\""},
    {"[source q]\nquery = x\nextract = full\nconnect = secret\nwatermark = a", 5, "delta"},
    {QUERY "after = q", 4, "cycle"},
    {SOURCE "select = changed\n" QUERY "after = s", 8, "select = all"},
    {HUBS, 6, "from.<source>"},
    {HUBS "from.t = b", 7, "unknown source"},
    {LINK "[link a]\nsource = s\nhubs = a, b", 11, "hk_a"},
    {LINK "role.x = a: p, q", 11, "2 columns"},
    {LINK "role.x = p", 11, "<hub>: <columns>"},
    {LINK "role.b = a: p", 11, "hk_b"},
    {LINK "role.a = a: p", 11, "two definitions"},
    {LINK "role.x = a: p\n[link m]\nsource = s\nhubs = b\nrole.x = a: q", 15, "two definitions"},
    {LINK "driving_key = c", 11, "unknown hub or role"},
    {LINK "driving_key = a, b", 11, "leave out"},
    {LINK "[link m]\nsource = s\nhubs = a", 11, "two hubs"},
    {LINK "[link m]\nsource = s\nhubs = a, a", 13, "role."},
    {HUBS "[link l]\nsource = s\nhubs = a, b", 9, "from.s"},
    {LINK "[satellite x]\nparent = a\ncolumns = none", 13, "on a link"},
    {LINK "[satellite x]\nparent = a\ncolumns = p\nexclude = q", 14, "do not go together"},
    {LINK "[satellite x]\nparent = a\n[satellite x_history]\nparent = a", 13, "view"},
    {LINK "[satellite x]\nparent = nothing", 12, "unknown hub or link"},
    {QUERY "after = s\n" HUBS "from.s = b\nfrom.q = b\n[satellite x]\nparent = b", 13,
     "\"source\""},
    {QUERY "after = s\n" LINK "[satellite x]\nparent = b\nsource = q", 17, "does not feed"},
    {QUERY "after = s\ntype.p = date\n" HUBS "[link l]\nsource = s, q\nrole.x = b: x\n"
           "role.y = b: y\ncolumns = p",
     16, "date in source \"q\""},
    {LINK "[satellite x]\nparent = a\n[pit p]\nparent = b\nsatellites = x", 15, "does not hang"},
    {LINK "[bridge x]\npath = l, a", 12, "start at a hub"},
    {LINK "[bridge x]\npath = a, b", 12, "link between"},
    {LINK "[bridge x]\npath = a, l, b, l", 12, "twice"},
    {LINK "[bridge x]\npath = a, l, a", 12, "does not lead"},
    {LINK "role.c = a: c\n[bridge x]\npath = a, l", 13, "several ways"},
    {DIMENSION "type1 = a\ntype2 = a", 8, "both"},
    {DIMENSION "type1 = id", 7, "both"},
    {DIMENSION "[fact f]\nsource = s", 7, "\"key\""},
    {FACT "lookup.e = x", 10, "unknown dimension"},
    {FACT "lookup.d = x, y", 10, "2 columns"},
    {FACT "lookup.d = x at y", 10, "type.y"},
    {DIMENSION QUERY "after = s\ntype.x = date\n[fact f]\nsource = q\nkey = n\nlookup.d = x", 15,
     "same type"},
    {TODAY "[source t until 2026-03-02]", 6, "unknown source"},
    {TODAY "[source s until 2026-02-30]", 6, "needs a date"},
    {TODAY "[source s until yesterday]", 6, "needs a date"},
    {TODAY "[source s until]", 6, "needs a date"},
    {TODAY "[hub s until 2026-03-02]", 6, "only a [source]"},
    {PAST "[source S Until 20260302]", 7, "twice, first on line 6"},
    {PAST "every = 1 day", 7, "cannot be set in a dated"},
    {PAST "query = SELECT 1", 7, "cannot be set in a dated"},
    {PAST "extract =", 7, "no value"},
    {PAST "null = \"\"", 7, "no value"},
    {PAST "type.n = decimal", 7, "cannot change the type"},
    {PAST "type.x = date", 7, "cannot change the type"},
    {PAST "type.n =", 7, "cannot take away"},
    {PAST "order_by = n", 7, "at all dates or at none"},
    {PAST "header = no\ncolumns = n\nwidths = 1", 9, "unsets it"},
    {TODAY "order_by = n\ntype.d = date\n[source s until 2026-03-02]\norder_by = d", 9, "integer"},
    {TODAY "order_by = n\n[source s until 2026-03-02]\norder_by =", 8, "integer"},
};

static void mistakes_name_their_line(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(MISTAKES); i++) {
        dv_error err = {0};
        const model *m = model_parse(a, "x.ini", span_of(MISTAKES[i].text), &err);
        const char *said = arena_printf(a, "%s\n%s\n%s", err.message, err.detail, err.hint);
        if (m || err.code != DV_USAGE || strstr(said, "secret") ||
            strstr(said, arena_printf(a, "x.ini:%d: ", MISTAKES[i].line)) != said ||
            !strstr(said, MISTAKES[i].phrase))
            fail_msg("%s\ngave: %s", MISTAKES[i].text, said);
    }
}

static void a_missing_file_is_a_usage_error(void **state)
{
    (void)state;
    dv_error err = {0};
    assert_null(model_load(a, "no/such.ini", &err));
    assert_int_equal(err.code, DV_USAGE);
    assert_non_null(strstr(err.hint, "dvload init"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(defaults),
        cmocka_unit_test(warehouse_keys),
        cmocka_unit_test(a_saved_file_reads_like_a_clean_one),
        cmocka_unit_test(characters),
        cmocka_unit_test(source_keys),
        cmocka_unit_test(a_query_may_span_lines),
        cmocka_unit_test(mistakes_name_their_line),
        cmocka_unit_test(a_missing_file_is_a_usage_error),
    };
    return cmocka_run_group_tests(tests, open_arena, close_arena);
}
