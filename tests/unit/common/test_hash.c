#include <jansson.h>
#include <locale.h>
#include <stdio.h>
#include <wctype.h>

#include "common/model/identifier.h"
#include "tests/support/model_support.h"

enum { MOST_VALUES = 8 };

typedef struct {
    const char *hex;
    key_traits traits;
} hashed;

static hashed hash_of(hash_settings settings, bool key, bool exact_first, names values)
{
    dv_error err = {0};
    hasher *h = hasher_new(settings, &err);
    must(h != NULL, &err);
    span spans[MOST_VALUES] = {0};
    for (size_t i = 0; i < values.count; i++)
        spans[i] = span_of(values.items[i]);
    uint8_t out[HASH_MAX_BYTES];
    key_traits traits = {0};
    if (key)
        traits = hash_key(h, spans, (bool[MOST_VALUES]){exact_first}, values.count, out);
    else
        hash_diff(h, spans, values.count, out);
    hasher_free(h);
    return (hashed){hex_of(out, hash_size(settings)), traits};
}

static const char *field(const json_t *vector, const char *name)
{
    return json_string_value(json_object_get(vector, name));
}

static size_t check_vectors(const char *name, void (*check)(json_t *vector, bool key))
{
    const char *root = getenv("ROOT");
    FILE *file = fopen(arena_printf(a, "%s/tests/vectors/%s", root ? root : ".", name), "re");
    assert_non_null(file);
    size_t count = 0;
    for (json_t *vector = NULL; (vector = json_loadf(file, JSON_DISABLE_EOF_CHECK, NULL));
         count++) {
        check(vector, text_equal(field(vector, "kind"), "key"));
        json_decref(vector);
    }
    fclose(file);
    return count;
}

static void check_own(json_t *vector, bool key)
{
    const json_t *array = json_object_get(vector, "values");
    names values = {0};
    for (size_t i = 0; i < json_array_size(array); i++)
        names_add(a, &values, json_string_value(json_array_get(array, i)));
    const hashed sha = hash_of((hash_settings){HASH_SHA256_128, RULES_DVLOAD}, key, false, values);
    const hashed md5 = hash_of((hash_settings){HASH_MD5, RULES_DVLOAD}, key, false, values);
    assert_string_equal(sha.hex, field(vector, "sha256-128"));
    assert_string_equal(md5.hex, field(vector, "md5"));
    assert_int_equal(sha.traits.ghost, !field(vector, "text"));
}

static void check_peer(json_t *vector, bool key)
{
    const hash_settings settings = {
        text_equal(field(vector, "algorithm"), "md5") ? HASH_MD5 : HASH_SHA256,
        text_equal(field(vector, "tool"), "automate_dv") ? RULES_AUTOMATEDV : RULES_DATAVAULT4DBT};
    json_t *row = json_object_get(vector, "columns");
    names columns = {0};
    for (void *at = json_object_iter(row); at; at = json_object_iter_next(row, at))
        names_add(a, &columns, json_object_iter_key(at));
    if (!key && settings.rules == RULES_AUTOMATEDV)
        columns = identifier_sorted(a, columns);
    names values = {0};
    for (size_t i = 0; i < columns.count; i++)
        names_add(a, &values, field(row, columns.items[i]));
    const hashed result = hash_of(settings, key, false, values);
    const char *zeros = hex_of((uint8_t[HASH_MAX_BYTES]){0}, hash_size(settings));
    const char *expected = field(vector, "hash") ? field(vector, "hash") : zeros;
    assert_string_equal(result.hex, expected);
    assert_int_equal(result.traits.ghost, key && text_equal(expected, zeros));
}

static void own_vectors_match(void **state)
{
    (void)state;
    assert_int_equal(check_vectors("hashes.jsonl", check_own), 24);
}

static void peer_vectors_match(void **state)
{
    (void)state;
    assert_int_equal(check_vectors("peer-hashes.jsonl", check_peer), 84);
}

static void case_counts_part_by_part(void **state)
{
    (void)state;
    for (hash_rules rules = RULES_DVLOAD; rules <= RULES_DATAVAULT4DBT; rules++) {
        const hash_settings settings = {HASH_SHA1, rules};
        const hashed plain = hash_of(settings, true, true, words("a B"));
        const hashed folded = hash_of(settings, true, true, words("a b"));
        assert_string_equal(plain.hex, folded.hex);
        assert_string_not_equal(plain.hex, hash_of(settings, true, true, words("A B")).hex);
        assert_true(folded.traits.folded && !plain.traits.folded);
    }
}

static void untidy_keys_are_noticed(void **state)
{
    (void)state;
    const hash_settings settings = {0};
    assert_false(hash_of(settings, true, false, words("A|Ü 東京")).traits.untidy);
    assert_true(hash_of(settings, true, false, words("A B\t")).traits.untidy);
    assert_true(hash_of(settings, true, false, words("U\u0308")).traits.untidy);
    assert_true(hash_of(settings, true, false, words("\uF900")).traits.untidy);
}

static void capitals_are_those_of_c_utf8(void **state)
{
    (void)state;
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    assert_non_null(utf8);
    /* Above this lie letters that come and go with the version of Unicode. */
    for (int32_t code = 1; code < 0x2C00; code++)
        if (code != 0x19B && code != 0x264 && code != 0x1C8A)
            assert_int_equal(hash_upper(code), towupper_l((wint_t)code, utf8));
    freelocale(utf8);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(own_vectors_match),
        cmocka_unit_test(peer_vectors_match),
        cmocka_unit_test(case_counts_part_by_part),
        cmocka_unit_test(untidy_keys_are_noticed),
        cmocka_unit_test(capitals_are_those_of_c_utf8),
    };
    return cmocka_run_group_tests(tests, open_arena, close_arena);
}
