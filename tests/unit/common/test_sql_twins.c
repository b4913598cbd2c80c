/* Holds what exists in both C and SQL to the same answers, on seeded random input. */
#include "common/db/sql.h"
#include "common/types/hash_sql.h"
#include "common/types/value_parts.h"
#include "tests/support/model_support.h"

enum { HASH_ROUNDS = 60, VALUE_ROUNDS = 2000, MOST_VALUES = 4 };

static db *conn;
static dv_error err;

static const db_rows *query(const char *text, db_args args)
{
    const db_rows *rows = db_query(conn, a, text, args, &err);
    must(rows != NULL, &err);
    return rows;
}

static int open_database(void **state)
{
    open_arena(state);
    const char *url = getenv("DVLOAD_TEST_URL");
    error_set(&err, DV_USAGE, "DVLOAD_TEST_URL is not set");
    must(url && (conn = db_open(url, &err)), &err);
    query("BEGIN; CREATE SCHEMA \"Hash's\"", DB_NO_ARGS);
    return 0;
}

static int close_database(void **state)
{
    db_close(conn);
    return close_arena(state);
}

static names random_values(void)
{
    static const char *const PIECES[] = {
        "a",  "Z",  "i",      " ",  " ",       "\t",     "\n",
        "\r", "\v", "|",      "||", "\\",      "\"",     "'",
        "^",  "^^", "\u00A0", "é",  "e\u0301", "\u0323", "ß",
        "ı",  "µ",  "ǆ",      "ɐ",  "ᾳ",       "\u212B", "\u2000",
        "東", "ᄀ", "ᅡ",     "𐐨",  "\u0344",  "\u0958", "abcdefghijklmnopqrstuvwxyz",
    };
    static const char *const SHORT[] = {NULL, NULL, "", " ", "^^"};
    names values = {0};
    for (size_t left = 1 + below(MOST_VALUES); left > 0; left--)
        names_add(a, &values,
                  below(5) < 2 ? ANY_OF(SHORT) : random_text(PIECES, COUNT_OF(PIECES), 8));
    return values;
}

static void compare_hashes(hasher *h, hash_settings settings, const char *collation, names values)
{
    span spans[MOST_VALUES] = {0};
    names literals = {0};
    for (size_t i = 0; i < values.count; i++) {
        spans[i] = span_of(values.items[i]);
        names_add(a, &literals, sql_quote_literal(a, values.items[i]));
    }
    const char *statement = arena_printf(a,
                                         "SELECT encode(\"Hash's\".hash_key(VARIADIC v), 'hex'),"
                                         " encode(\"Hash's\".hash_key_exact(VARIADIC v), 'hex'),"
                                         " encode(\"Hash's\".hashdiff(VARIADIC v), 'hex'), %s"
                                         " FROM (SELECT ARRAY[%s]::text[] COLLATE %s) AS t (v)",
                                         hash_sql_tidy(a, settings, "v[1]"),
                                         names_join(a, literals, ", "), sql_quote(a, collation));
    const db_rows *rows = query(statement, DB_NO_ARGS);
    for (size_t use = 0; use < 3; use++) {
        const bool exact[MOST_VALUES] = {use == 1, use == 1, use == 1, use == 1};
        uint8_t out[HASH_MAX_BYTES];
        bool null = false;
        if (use == 2)
            hash_diff(h, spans, values.count, out);
        else
            null = hash_key(h, spans, exact, values.count, out).ghost &&
                   settings.rules == RULES_AUTOMATEDV;
        if (!text_equal(db_text(rows, 0, use), null ? NULL : hex_of(out, hash_size(settings))))
            fail_msg("%s, column %zu of %s", HASH_RULES_NAMES[settings.rules], use, statement);
    }
    uint8_t raw[HASH_MAX_BYTES];
    uint8_t tidied[HASH_MAX_BYTES];
    const span tidy = span_of(db_text(rows, 0, 3));
    const key_traits traits = hash_key(h, spans, &(bool){true}, 1, raw);
    assert_false(hash_key(h, &tidy, &(bool){true}, 1, tidied).untidy);
    assert_memory_equal(raw, tidied, hash_size(settings));
    assert_int_equal(traits.untidy, !text_equal(values.items[0], tidy.data));
}

static void hash_functions_agree(void **state)
{
    (void)state;
    /* Turkish has its own capital for i. */
    const db_rows *collations = query(
        "SELECT collname FROM pg_collation WHERE collname IN"
        " ('default', 'C', 'C.utf8', 'tr-x-icu')",
        DB_NO_ARGS);
    for (hash_rules rules = RULES_DVLOAD; rules <= RULES_DATAVAULT4DBT; rules++) {
        for (hash_algorithm algorithm = HASH_SHA256_128; algorithm <= HASH_MD5; algorithm++) {
            const hash_settings settings = {algorithm, rules};
            const char *functions = hash_sql_functions(a, "Hash's", settings, &err);
            hasher *h = hasher_new(settings, &err);
            must(functions && h, &err);
            query(functions, DB_NO_ARGS);
            for (int i = 0; i < HASH_ROUNDS; i++)
                compare_hashes(h, settings, db_text(collations, below(collations->count), 0),
                               random_values());
            hasher_free(h);
        }
    }
    const db_rows *others = query(
        "SELECT FROM pg_proc WHERE pronamespace::regnamespace::text ="
        " '\"Hash''s\"' AND (provolatile, proparallel) <> ('i', 's')",
        DB_NO_ARGS);
    assert_int_equal(others->count, 0);
}

static const char *random_digits(size_t most)
{
    static const char *const DIGITS[] = {"0", "0", "0", "1", "5", "9"};
    return arena_printf(a, "%s%s", ANY_OF(DIGITS), random_text(DIGITS, COUNT_OF(DIGITS), most - 1));
}

/* Mostly the days on which clocks change. */
static const char *random_day(void)
{
    static const unsigned MONTHS[] = {3, 4, 10, 11};
    const unsigned year = below(4) ? 1890 + below(260) : 1 + below(9999);
    const calendar_date date = {(int)year, (int)(below(4) ? ANY_OF(MONTHS) : 1 + below(12)),
                                (int)(1 + below(31))};
    const int64_t days = calendar_days(date);
    const int64_t sunday = calendar_divide(days + 4, 7) * 7 - 4;
    const calendar_date chosen = calendar_date_of(below(4) && year > 1 ? sunday : days);
    return arena_printf(a, "%04d-%02d-%02d", chosen.year, chosen.month, chosen.day);
}

static const char *random_value(value_type type)
{
    static const char *const SIGNS[] = {"", "-", "+", " "};
    static const char *const BOOLEANS[] = {"true", "F", "yes", "n", "1", "0", "ON", "off"};
    static const char *const OFFSETS[] = {"", "", "", "", "", "Z", "+05:30", "-08", " +1400"};
    switch (type) {
    case TYPE_INTEGER:
        return arena_printf(a, "%s%s", ANY_OF(SIGNS), random_digits(18));
    case TYPE_DECIMAL:
        return arena_printf(a, "%s%s.%se%d", ANY_OF(SIGNS), below(4) ? random_digits(12) : "",
                            random_digits(12), below(2) ? 0 : (int)below(40) - 20);
    case TYPE_DATE:
        return random_day();
    case TYPE_TIMESTAMP:
        return arena_printf(a, "%s %02u:%02u:%02u.%s%s", random_day(), below(4), below(4) * 15,
                            below(2) * 59, random_digits(6), ANY_OF(OFFSETS));
    default:
        return ANY_OF(BOOLEANS);
    }
}

static void add_field(buffer *copy, span value)
{
    value_put(copy, (int64_t)value.length, 4);
    buffer_add(copy, value.data, value.length);
}

static void add_row(buffer *copy, const value_format *format, const char *text)
{
    buffer canonical = {0};
    buffer binary = {0};
    const char *fault = value_parse(format, span_of(text), &canonical, &binary);
    if (fault)
        fail_msg("\"%s\" %s", text, fault);
    value_put(copy, 3, 2);
    add_field(copy, span_of(text));
    add_field(copy, (span){canonical.data, canonical.length});
    add_field(copy, (span){binary.data, binary.length});
    buffer_free(&canonical);
    buffer_free(&binary);
}

/* The binary form must be what PostgreSQL makes of the text, and give the canonical text back. */
static void compare_values(value_type type, const char *zone)
{
    static const char HEADER[19] = "PGCOPY\n\377\r\n";
    const value_format format = {.type = type, .zone = timezone_load(a, zone)};
    assert_non_null(format.zone);
    buffer copy = {0};
    buffer_add(&copy, HEADER, sizeof HEADER);
    add_row(&copy, &format, type == TYPE_TIMESTAMP ? "0001-01-01 00:00+01" : random_value(type));
    add_row(&copy, &format, type == TYPE_TIMESTAMP ? "9999-12-31 23:30-01" : random_value(type));
    for (int i = 2; i < VALUE_ROUNDS; i++)
        add_row(&copy, &format, random_value(type));
    value_put(&copy, -1, 2);

    const char *sql_type = value_sql_type(type);
    query(arena_printf(a,
                       "SET TimeZone = '%s'; CREATE TEMP TABLE v (raw text, canonical text, x %s)",
                       zone, sql_type),
          DB_NO_ARGS);
    must(db_copy_start(conn, "COPY v FROM STDIN (FORMAT binary)", &err) &&
             db_copy_write(conn, copy.data, copy.length, &err) &&
             db_copy_end(conn, VALUE_ROUNDS, &err),
         &err);
    buffer_free(&copy);
    const db_rows *wrong = query(
        arena_printf(a,
                     "SELECT v::text FROM v WHERE x::text <> raw::%s::text OR x <> canonical::%s"
                     " OR canonical <> %s",
                     sql_type, sql_type, value_canonical_sql(a, type, "x")),
        DB_NO_ARGS);
    if (wrong->count > 0)
        fail_msg("%zu differ in %s, such as %s", wrong->count, zone, db_text(wrong, 0, 0));
    query("DROP TABLE v", DB_NO_ARGS);
}

static void values_agree(void **state)
{
    (void)state;
    for (value_type type = TYPE_INTEGER; type <= TYPE_BOOLEAN; type++)
        compare_values(type, "America/Sao_Paulo");
}

static void zones_agree(void **state)
{
    (void)state;
    /* Zones whose rules are settled: the server may bring another release of them than libc. */
    const names zones = words(
        "UTC Europe/Berlin America/New_York Australia/Lord_Howe "
        "Europe/Dublin America/Sao_Paulo Pacific/Apia");
    for (size_t i = 0; i < zones.count; i++)
        compare_values(TYPE_TIMESTAMP, zones.items[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hash_functions_agree),
        cmocka_unit_test(values_agree),
        cmocka_unit_test(zones_agree),
    };
    return cmocka_run_group_tests(tests, open_database, close_database);
}
