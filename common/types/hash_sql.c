/* The rules of hash.c once more, in SQL. Nothing here may depend on the collation, the search_path
 * or another setting of the user's session. */
#include "common/types/hash_sql.h"

#include <utf8proc.h>

#include "common/db/sql.h"

enum { LAST_CASED_CHARACTER = 0x1FFFF };

static const char FUNCTION[] =
    "CREATE OR REPLACE FUNCTION {schema}.{function}(VARIADIC parts text[]) RETURNS bytea\n"
    "LANGUAGE sql IMMUTABLE PARALLEL SAFE\n"
    "RETURN (SELECT CASE WHEN {empty} THEN {nothing} ELSE {digest} END\n"
    "          FROM (SELECT t, convert_to({whole}, 'UTF8') AS b, filled, n\n"
    "                  FROM (SELECT coalesce(string_agg({piece}, '||' ORDER BY i), '') AS t,\n"
    "                               count(nullif(v, '')) AS filled, count(*) AS n\n"
    "                          FROM (SELECT {value} AS v, i\n"
    "                                  FROM unnest(parts) WITH ORDINALITY AS u (p, i)) AS tidied\n"
    "                       ) AS joined) AS encoded);\n";

/* Each empty value at the end has added just its separator. */
static const char WITHOUT_EMPTY_END[] =
    "left(t, length(t) - 2 * (SELECT greatest(n - coalesce(max(i), 1), 0)::integer\n"
    "  FROM unnest(parts) WITH ORDINALITY AS u (p, i) WHERE p COLLATE \"C\" <> ''))";

static const char ESCAPED[] =
    "replace(replace(coalesce(v, ''), chr(92), chr(92) || chr(92)), '|', chr(92) || '|')";

static const char DATAVAULT4DBT_VALUE[] =
    "'\"' || replace(replace(regexp_replace(regexp_replace(btrim(p COLLATE \"C\", ' '),\n"
    "  repeat(chr(92), 2), repeat(chr(92), 4)), '\"', 'dv4dbt-quote-replacement'),\n"
    "  '^^', 'dv4dbt-null-replacement'), '||', 'dv4dbt-concat-replacement') || '\"'";

static const char WITHOUT_FIRST_BREAKS[] =
    "regexp_replace(regexp_replace(regexp_replace(regexp_replace(t,\n"
    "  chr(10), ''), chr(9), ''), chr(11), ''), chr(13), '')";

/* upper() follows the collation, so the capitals come from the table that hash.c uses. */
static const char UPPER_FUNCTION[] =
    "CREATE OR REPLACE FUNCTION {schema}.hash_upper(t text) RETURNS text\n"
    "LANGUAGE sql IMMUTABLE PARALLEL SAFE\n"
    "RETURN CASE WHEN octet_length(t) = length(t) THEN upper(t COLLATE \"C\")\n"
    "            ELSE translate(t COLLATE \"C\", {small}, {capital}) END;\n";

/* FIPS 180-4, with each 32-bit word in a bigint. */
static const char SHA1_FUNCTION[] =
    "CREATE OR REPLACE FUNCTION {schema}.hash_sha1(message bytea) RETURNS bytea\n"
    "LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path = pg_catalog, pg_temp AS $$\n"
    "DECLARE\n"
    "    mask CONSTANT bigint := 4294967295;\n"
    "    padded bytea := message || decode('80' || repeat('00', (55 - length(message)) & 63), 'hex')\n"
    "                    || int8send(length(message) * 8::bigint);\n"
    "    h bigint[] := ARRAY[1732584193, 4023233417, 2562383102, 271733878, 3285377520];\n"
    "    w bigint[] := array_fill(0::bigint, ARRAY[80], ARRAY[0]);\n"
    "    a bigint; b bigint; c bigint; d bigint; e bigint; x bigint;\n"
    "BEGIN\n"
    "    FOR block IN 0 .. length(padded) - 1 BY 64 LOOP\n"
    "        a := h[1]; b := h[2]; c := h[3]; d := h[4]; e := h[5];\n"
    "        FOR i IN 0 .. 79 LOOP\n"
    "            IF i < 16 THEN\n"
    "                w[i] := ('x' || encode(substr(padded, block + 4 * i + 1, 4), 'hex'))\n"
    "                        ::bit(32)::bigint;\n"
    "            ELSE\n"
    "                x := w[i - 3] # w[i - 8] # w[i - 14] # w[i - 16];\n"
    "                w[i] := ((x << 1) | (x >> 31)) & mask;\n"
    "            END IF;\n"
    "            x := (((a << 5) | (a >> 27)) + e + w[i] + CASE i / 20\n"
    "                  WHEN 0 THEN (d # (b & (c # d))) + 1518500249\n"
    "                  WHEN 1 THEN (b # c # d) + 1859775393\n"
    "                  WHEN 2 THEN ((b & c) | (d & (b | c))) + 2400959708\n"
    "                  ELSE (b # c # d) + 3395469782 END) & mask;\n"
    "            e := d; d := c; c := ((b << 30) | (b >> 2)) & mask; b := a; a := x;\n"
    "        END LOOP;\n"
    "        h := ARRAY[(h[1] + a) & mask, (h[2] + b) & mask, (h[3] + c) & mask,\n"
    "                   (h[4] + d) & mask, (h[5] + e) & mask];\n"
    "    END LOOP;\n"
    "    RETURN (SELECT string_agg(substr(int8send(word), 5), '' ORDER BY place)\n"
    "              FROM unnest(h) WITH ORDINALITY AS u (word, place));\n"
    "END $$;\n";

static const char *const DIGESTS[] = {
    [HASH_SHA256_128] = "substr(sha256(b), 1, 16)",
    [HASH_SHA256] = "sha256(b)",
    [HASH_SHA1] = "{schema}.hash_sha1(b)",
    [HASH_MD5] = "decode(md5(b), 'hex')",
};

typedef enum { FOLDED_KEY, EXACT_KEY, HASHDIFF } purpose;

static const char *const FUNCTION_NAMES[] = {"hash_key", "hash_key_exact", "hashdiff"};

static void bind_dvload(sql *q, purpose use)
{
    static const char *const VALUES[] = {"upper({tidy})", "{tidy}", "p COLLATE \"C\""};
    sql_bind_template(q, "value", VALUES[use]);
    sql_bind_sql(q, "piece", ESCAPED);
    sql_bind_sql(q, "whole", use == HASHDIFF ? WITHOUT_EMPTY_END : "t");
    sql_bind_sql(q, "empty", use == HASHDIFF ? "false" : "filled = 0");
}

static void bind_automatedv(sql *q, purpose use)
{
    sql_bind_template(q, "value", use == EXACT_KEY ? "{tidy}" : "{schema}.hash_upper({tidy})");
    sql_bind_sql(q, "piece", "coalesce(nullif(v, ''), '^^')");
    sql_bind_sql(q, "whole", "t");
    sql_bind_sql(q, "empty",
                 use == HASHDIFF
                     ? "false"
                     : "filled = 0 OR (n > 1 AND t = '^^' || repeat('||^^', n::int - 1))");
    sql_bind_sql(q, "nothing", "NULL");
}

static void bind_datavault4dbt(sql *q, purpose use)
{
    sql_bind_sql(q, "quoted", DATAVAULT4DBT_VALUE);
    sql_bind_template(q, "value", use == FOLDED_KEY ? "{schema}.hash_upper({quoted})" : "{quoted}");
    sql_bind_sql(q, "piece", "coalesce(v, '^^')");
    sql_bind_sql(q, "whole", WITHOUT_FIRST_BREAKS);
    sql_bind_sql(q, "empty", "filled = 0");
}

static void bind_capitals(arena *a, sql *q)
{
    buffer small = {0};
    buffer capital = {0};
    for (int32_t code = 1; code <= LAST_CASED_CHARACTER; code++) {
        const int32_t upper = hash_upper(code);
        if (upper == code)
            continue;
        utf8proc_uint8_t bytes[4];
        buffer_add(&small, bytes, (size_t)utf8proc_encode_char(code, bytes));
        buffer_add(&capital, bytes, (size_t)utf8proc_encode_char(upper, bytes));
    }
    sql_bind_literal(q, "small", buffer_finish(&small, a));
    sql_bind_literal(q, "capital", buffer_finish(&capital, a));
}

const char *hash_sql_functions(arena *a, const char *schema, hash_settings settings, dv_error *err)
{
    static void (*const BIND[])(sql *, purpose) = {
        [RULES_DVLOAD] = bind_dvload,
        [RULES_AUTOMATEDV] = bind_automatedv,
        [RULES_DATAVAULT4DBT] = bind_datavault4dbt,
    };
    sql *q = sql_new(a, NULL);
    sql_bind_name(q, "schema", schema);
    sql_bind_template(q, "digest", DIGESTS[settings.algorithm]);
    sql_bind_sql(q, "tidy", hash_sql_tidy(a, settings, "p COLLATE \"C\""));
    sql_bind_sql(q, "nothing",
                 arena_printf(a, "decode(repeat('00', %zu), 'hex')", hash_size(settings)));
    names statements = {0};
    if (settings.algorithm == HASH_SHA1)
        names_add(a, &statements, sql_render(q, SHA1_FUNCTION, err));
    if (settings.rules != RULES_DVLOAD) {
        bind_capitals(a, q);
        names_add(a, &statements, sql_render(q, UPPER_FUNCTION, err));
    }
    for (purpose use = FOLDED_KEY; use <= HASHDIFF; use++) {
        sql_bind_sql(q, "function", FUNCTION_NAMES[use]);
        BIND[settings.rules](q, use);
        names_add(a, &statements, sql_render(q, FUNCTION, err));
    }
    return names_have(statements, NULL) ? NULL : names_join(a, statements, "");
}

const char *hash_sql_tidy(arena *a, hash_settings settings, const char *expression)
{
    if (settings.rules != RULES_DVLOAD)
        return arena_printf(a, "btrim(%s, ' ')", expression);
    /* Normalising is slow, and ASCII needs none. */
    return arena_printf(a,
                        "btrim(CASE WHEN octet_length(%s) = length(%s) THEN %s"
                        " ELSE normalize(%s, NFC) END, E' \\t\\u00A0')",
                        expression, expression, expression, expression);
}
