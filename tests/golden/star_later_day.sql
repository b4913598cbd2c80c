-- ======== source customer

-- diff dim_customer
CREATE TEMP TABLE "pg_temp"."found" ON COMMIT DROP AS
WITH keyed AS NOT MATERIALIZED (
SELECT "hk_dim_customer" AS _hk, "hd_dim_customer_type2" || "hd_dim_customer_type1" AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line, "customer_id" AS "customer_id", "city" AS "city", "segment" AS "segment", "name" AS "name", "email" AS "email"
  FROM "stage"."_customer" r
),
current AS NOT MATERIALIZED (
SELECT "hk_customer" AS _hk, "hd_dim_customer_type2" || "hd_dim_customer_type1" AS _hd FROM "mart"."dim_customer"
 WHERE is_current AND NOT is_inferred
)
SELECT coalesce(v._hk, c._hk) AS _hk, v._hd, v._order, v._line, v."customer_id", v."city", v."segment", v."name", v."email", c._hd AS _before
  FROM keyed v FULL JOIN current c ON c._hk = v._hk
 WHERE v._hd IS DISTINCT FROM c._hd AND coalesce(v._hk, c._hk) <> '\x00000000000000000000000000000000'::bytea;

-- diff dim_customer
WITH changes AS NOT MATERIALIZED (
SELECT *, 0 AS _step, false AS _again FROM "pg_temp"."found" v
)
SELECT count(*) FILTER (WHERE _before IS NULL), count(*) FILTER (WHERE _hd IS NULL),
       count(*) FILTER (WHERE substr(_before, 1, 16) <> substr(_hd, 1, 16)),
       count(*) FILTER (WHERE substr(_before, 16 + 1) <> substr(_hd, 16 + 1)),
       count(*) FILTER (WHERE _line IS NULL) FROM changes v;

-- diff dim_customer
CREATE TEMP TABLE "pg_temp"."old" ON COMMIT DROP AS
SELECT "hk_customer" AS _hk, "customer_sk" AS _sk, "hd_dim_customer_type2" AS _type2, "hd_dim_customer_type1" AS _type1,
       valid_from, valid_to, is_current, is_inferred
  FROM "mart"."dim_customer" c WHERE true AND EXISTS (SELECT FROM "pg_temp"."found" v WHERE v._hk = c."hk_customer");

-- diff dim_customer
CREATE TEMP TABLE "pg_temp"."timeline" ON COMMIT DROP AS
WITH changes AS NOT MATERIALIZED (
SELECT *, 0 AS _step, false AS _again FROM "pg_temp"."found" v
),
last_bounds AS NOT MATERIALIZED (
SELECT _hk, max(CASE WHEN is_current THEN valid_from ELSE valid_to END) AS _last_bound,
       bool_or(is_current) AS _open
  FROM "pg_temp"."old" WHERE NOT is_inferred GROUP BY _hk
),
moments AS NOT MATERIALIZED (
SELECT v._hk, v._hd, v._step, v._line, v."customer_id", v."city", v."segment", v."name", v."email",
       greatest('2026-03-04T00:00:00.000000Z'::timestamptz, b._last_bound) AS _at
  FROM changes v LEFT JOIN last_bounds b ON b._hk = v._hk
),
last_of_each_moment AS (
    SELECT DISTINCT ON (_hk, _at) *, substr(_hd, 1, 16) AS _type2
      FROM moments e ORDER BY _hk, _at, _step DESC),
in_turn AS (
    SELECT *, lag(_type2) OVER w AS _prior,
           CASE WHEN row_number() OVER w = 1 THEN _hk END AS _first_of
      FROM last_of_each_moment m WINDOW w AS (PARTITION BY _hk ORDER BY _at))
SELECT m._hk, m._hd, m._line, m._at, m._type2, m."customer_id", m."city", m."segment", m."name", m."email",
       m._type2 IS DISTINCT FROM coalesce(m._prior, p._type2) AS _bound
  FROM in_turn m
  LEFT JOIN "pg_temp"."old" p ON p._hk = m._first_of AND NOT p.is_inferred
                   AND p.valid_from < m._at AND p.valid_to >= m._at;

-- diff dim_customer
CREATE TEMP TABLE "pg_temp"."members" ON COMMIT DROP AS
SELECT DISTINCT ON (_hk) _hk, min(_at) OVER w AS _start,
       min(_at) FILTER (WHERE _bound) OVER w AS _first_bound,
       substr(_hd, 16 + 1) AS _type1, "name", "email"
  FROM "pg_temp"."timeline" WINDOW w AS (PARTITION BY _hk) ORDER BY _hk, _hd IS NULL, _at DESC;

-- diff dim_customer
CREATE TEMP TABLE "pg_temp"."touched" ON COMMIT DROP AS
WITH outcomes AS (
    SELECT m.*, o._sk, o.valid_from, o.valid_to, o.is_inferred,
           o.is_inferred OR o.valid_from >= m._start AS _replaced,
           (m._type1 <> o._type1) IS TRUE AS _overwritten,
           CASE WHEN o.valid_to < m._start THEN o.valid_to
                ELSE coalesce(m._first_bound, '9999-12-31 00:00:00+00'::timestamptz) END AS _until
      FROM "pg_temp"."old" o JOIN "pg_temp"."members" m ON m._hk = o._hk)
SELECT * FROM outcomes v
 WHERE CASE WHEN is_inferred THEN _type1 IS NOT NULL
            ELSE _replaced OR _overwritten OR _until <> valid_to END;

-- apply dim_customer
INSERT INTO "dvload"."dim_customer_undo" (_changed_by, "customer_sk", "customer_id", "valid_from", "valid_to", "is_current", "is_inferred", "batch_id", "hk_customer", "hd_dim_customer_type2", "hd_dim_customer_type1", "city", "segment", "name", "email")
SELECT <batch>::bigint, c."customer_sk", c."customer_id", c."valid_from", c."valid_to", c."is_current", c."is_inferred", c."batch_id", c."hk_customer", c."hd_dim_customer_type2", c."hd_dim_customer_type1", c."city", c."segment", c."name", c."email" FROM "mart"."dim_customer" c
 WHERE true AND EXISTS (SELECT FROM "pg_temp"."touched" v WHERE v._sk = c."customer_sk")
   AND c.batch_id <> <batch>::bigint;

-- apply dim_customer
UPDATE "mart"."dim_customer" c
   SET valid_to = v._until, is_current = v._until = '9999-12-31 00:00:00+00'::timestamptz, batch_id = <batch>::bigint,
       "hd_dim_customer_type1" = coalesce(v._type1, c."hd_dim_customer_type1")
       , "name" = CASE WHEN v._overwritten THEN v."name" ELSE c."name" END, "email" = CASE WHEN v._overwritten THEN v."email" ELSE c."email" END
  FROM "pg_temp"."touched" v WHERE v._sk = c."customer_sk" AND NOT v._replaced AND true;

-- apply dim_customer
INSERT INTO "mart"."dim_customer" ("customer_sk", "hk_customer", valid_from, valid_to, is_current, is_inferred, "hd_dim_customer_type2", "hd_dim_customer_type1", "customer_id", "city", "segment", "name", "email", "batch_id")
WITH starts AS NOT MATERIALIZED (
SELECT *, coalesce(lead(_at) OVER w, '9999-12-31 00:00:00+00'::timestamptz) AS _until, row_number() OVER w = 1 AS _first
  FROM "pg_temp"."timeline" WHERE _bound WINDOW w AS (PARTITION BY _hk ORDER BY _at)
),
recalled AS NOT MATERIALIZED (
SELECT *, (SELECT max(k._sk) FROM "dvload"."dim_customer_keys" k
            WHERE k._hk = v._hk AND k.valid_from = v._at) AS _former
  FROM starts v
),
opened AS NOT MATERIALIZED (
SELECT v._hk, v._line, v._at, v._until, v._type2, m._type1, v."customer_id", v."city", v."segment", m."name", m."email",
       CASE WHEN NOT r.is_inferred THEN r._sk
            ELSE coalesce(v._former,
                          CASE WHEN r._sk IS NOT NULL
                                AND (SELECT k.valid_from > '1900-01-01 00:00:00+00'::timestamptz FROM "dvload"."dim_customer_keys" k
                                      WHERE k._sk = r._sk) IS NOT TRUE THEN r._sk END)
        END AS _sk
  FROM recalled v JOIN "pg_temp"."members" m ON m._hk = v._hk
  LEFT JOIN "pg_temp"."touched" r ON r._hk = v._hk AND r._replaced
                       AND (r.valid_from = v._at OR r.is_inferred AND v._first)
 WHERE v._hd IS NOT NULL
),
new_rows AS NOT MATERIALIZED (
SELECT coalesce(_sk, 3 + count(*) FILTER (WHERE _sk IS NULL)
                                  OVER (ORDER BY _line, _hk ROWS UNBOUNDED PRECEDING)),
       _hk, _at, _until, _until = '9999-12-31 00:00:00+00'::timestamptz, false, _type2, _type1, "customer_id", "city", "segment", "name", "email"
  FROM opened v
)
SELECT *, <batch>::bigint FROM new_rows v;

-- apply dim_customer
SELECT max("customer_sk") FROM "mart"."dim_customer";

-- apply dim_customer
SELECT (SELECT min(_start) FROM "pg_temp"."members"),
       EXISTS (SELECT FROM "pg_temp"."touched" v WHERE _replaced
                  AND (SELECT true FROM "mart"."dim_customer" c WHERE c."customer_sk" = v._sk) IS NULL);

-- ======== source product

-- diff dim_product
CREATE TEMP TABLE "pg_temp"."found" ON COMMIT DROP AS
WITH keyed AS NOT MATERIALIZED (
SELECT "hk_dim_product" AS _hk, "hd_dim_product_type2" || "hd_dim_product_type1" AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line, "product_id" AS "product_id", _t0 AS "price", "name" AS "name"
  FROM "stage"."_product" r
),
current AS NOT MATERIALIZED (
SELECT "hk_product" AS _hk, "hd_dim_product_type2" || "hd_dim_product_type1" AS _hd FROM "mart"."dim_product"
 WHERE is_current AND NOT is_inferred
)
SELECT coalesce(v._hk, c._hk) AS _hk, v._hd, v._order, v._line, v."product_id", v."price", v."name", c._hd AS _before
  FROM keyed v FULL JOIN current c ON c._hk = v._hk
 WHERE v._hd IS DISTINCT FROM c._hd AND coalesce(v._hk, c._hk) <> '\x00000000000000000000000000000000'::bytea;

-- diff dim_product
WITH changes AS NOT MATERIALIZED (
SELECT *, 0 AS _step, false AS _again FROM "pg_temp"."found" v
)
SELECT count(*) FILTER (WHERE _before IS NULL), count(*) FILTER (WHERE _hd IS NULL),
       count(*) FILTER (WHERE substr(_before, 1, 16) <> substr(_hd, 1, 16)),
       count(*) FILTER (WHERE substr(_before, 16 + 1) <> substr(_hd, 16 + 1)),
       count(*) FILTER (WHERE _line IS NULL) FROM changes v;

-- diff dim_product
CREATE TEMP TABLE "pg_temp"."old" ON COMMIT DROP AS
SELECT "hk_product" AS _hk, "product_sk" AS _sk, "hd_dim_product_type2" AS _type2, "hd_dim_product_type1" AS _type1,
       valid_from, valid_to, is_current, is_inferred
  FROM "mart"."dim_product" c WHERE true AND EXISTS (SELECT FROM "pg_temp"."found" v WHERE v._hk = c."hk_product");

-- diff dim_product
CREATE TEMP TABLE "pg_temp"."timeline" ON COMMIT DROP AS
WITH changes AS NOT MATERIALIZED (
SELECT *, 0 AS _step, false AS _again FROM "pg_temp"."found" v
),
last_bounds AS NOT MATERIALIZED (
SELECT _hk, max(CASE WHEN is_current THEN valid_from ELSE valid_to END) AS _last_bound,
       bool_or(is_current) AS _open
  FROM "pg_temp"."old" WHERE NOT is_inferred GROUP BY _hk
),
moments AS NOT MATERIALIZED (
SELECT v._hk, v._hd, v._step, v._line, v."product_id", v."price", v."name",
       greatest('2026-03-04T00:00:00.000000Z'::timestamptz, b._last_bound) AS _at
  FROM changes v LEFT JOIN last_bounds b ON b._hk = v._hk
),
last_of_each_moment AS (
    SELECT DISTINCT ON (_hk, _at) *, substr(_hd, 1, 16) AS _type2
      FROM moments e ORDER BY _hk, _at, _step DESC),
in_turn AS (
    SELECT *, lag(_type2) OVER w AS _prior,
           CASE WHEN row_number() OVER w = 1 THEN _hk END AS _first_of
      FROM last_of_each_moment m WINDOW w AS (PARTITION BY _hk ORDER BY _at))
SELECT m._hk, m._hd, m._line, m._at, m._type2, m."product_id", m."price", m."name",
       m._type2 IS DISTINCT FROM coalesce(m._prior, p._type2) AS _bound
  FROM in_turn m
  LEFT JOIN "pg_temp"."old" p ON p._hk = m._first_of AND NOT p.is_inferred
                   AND p.valid_from < m._at AND p.valid_to >= m._at;

-- diff dim_product
CREATE TEMP TABLE "pg_temp"."members" ON COMMIT DROP AS
SELECT DISTINCT ON (_hk) _hk, min(_at) OVER w AS _start,
       min(_at) FILTER (WHERE _bound) OVER w AS _first_bound,
       substr(_hd, 16 + 1) AS _type1, "name"
  FROM "pg_temp"."timeline" WINDOW w AS (PARTITION BY _hk) ORDER BY _hk, _hd IS NULL, _at DESC;

-- diff dim_product
CREATE TEMP TABLE "pg_temp"."touched" ON COMMIT DROP AS
WITH outcomes AS (
    SELECT m.*, o._sk, o.valid_from, o.valid_to, o.is_inferred,
           o.is_inferred OR o.valid_from >= m._start AS _replaced,
           (m._type1 <> o._type1) IS TRUE AS _overwritten,
           CASE WHEN o.valid_to < m._start THEN o.valid_to
                ELSE coalesce(m._first_bound, '9999-12-31 00:00:00+00'::timestamptz) END AS _until
      FROM "pg_temp"."old" o JOIN "pg_temp"."members" m ON m._hk = o._hk)
SELECT * FROM outcomes v
 WHERE CASE WHEN is_inferred THEN _type1 IS NOT NULL
            ELSE _replaced OR _overwritten OR _until <> valid_to END;

-- apply dim_product
INSERT INTO "dvload"."dim_product_undo" (_changed_by, "product_sk", "product_id", "valid_from", "valid_to", "is_current", "is_inferred", "batch_id", "hk_product", "hd_dim_product_type2", "hd_dim_product_type1", "price", "name")
SELECT <batch>::bigint, c."product_sk", c."product_id", c."valid_from", c."valid_to", c."is_current", c."is_inferred", c."batch_id", c."hk_product", c."hd_dim_product_type2", c."hd_dim_product_type1", c."price", c."name" FROM "mart"."dim_product" c
 WHERE true AND EXISTS (SELECT FROM "pg_temp"."touched" v WHERE v._sk = c."product_sk")
   AND c.batch_id <> <batch>::bigint;

-- apply dim_product
UPDATE "mart"."dim_product" c
   SET valid_to = v._until, is_current = v._until = '9999-12-31 00:00:00+00'::timestamptz, batch_id = <batch>::bigint,
       "hd_dim_product_type1" = coalesce(v._type1, c."hd_dim_product_type1")
       , "name" = CASE WHEN v._overwritten THEN v."name" ELSE c."name" END
  FROM "pg_temp"."touched" v WHERE v._sk = c."product_sk" AND NOT v._replaced AND true;

-- apply dim_product
INSERT INTO "mart"."dim_product" ("product_sk", "hk_product", valid_from, valid_to, is_current, is_inferred, "hd_dim_product_type2", "hd_dim_product_type1", "product_id", "price", "name", "batch_id")
WITH starts AS NOT MATERIALIZED (
SELECT *, coalesce(lead(_at) OVER w, '9999-12-31 00:00:00+00'::timestamptz) AS _until, row_number() OVER w = 1 AS _first
  FROM "pg_temp"."timeline" WHERE _bound WINDOW w AS (PARTITION BY _hk ORDER BY _at)
),
recalled AS NOT MATERIALIZED (
SELECT *, (SELECT max(k._sk) FROM "dvload"."dim_product_keys" k
            WHERE k._hk = v._hk AND k.valid_from = v._at) AS _former
  FROM starts v
),
opened AS NOT MATERIALIZED (
SELECT v._hk, v._line, v._at, v._until, v._type2, m._type1, v."product_id", v."price", m."name",
       CASE WHEN NOT r.is_inferred THEN r._sk
            ELSE coalesce(v._former,
                          CASE WHEN r._sk IS NOT NULL
                                AND (SELECT k.valid_from > '1900-01-01 00:00:00+00'::timestamptz FROM "dvload"."dim_product_keys" k
                                      WHERE k._sk = r._sk) IS NOT TRUE THEN r._sk END)
        END AS _sk
  FROM recalled v JOIN "pg_temp"."members" m ON m._hk = v._hk
  LEFT JOIN "pg_temp"."touched" r ON r._hk = v._hk AND r._replaced
                       AND (r.valid_from = v._at OR r.is_inferred AND v._first)
 WHERE v._hd IS NOT NULL
),
new_rows AS NOT MATERIALIZED (
SELECT coalesce(_sk, 2 + count(*) FILTER (WHERE _sk IS NULL)
                                  OVER (ORDER BY _line, _hk ROWS UNBOUNDED PRECEDING)),
       _hk, _at, _until, _until = '9999-12-31 00:00:00+00'::timestamptz, false, _type2, _type1, "product_id", "price", "name"
  FROM opened v
)
SELECT *, <batch>::bigint FROM new_rows v;

-- apply dim_product
SELECT max("product_sk") FROM "mart"."dim_product";

-- apply dim_product
SELECT (SELECT min(_start) FROM "pg_temp"."members"),
       EXISTS (SELECT FROM "pg_temp"."touched" v WHERE _replaced
                  AND (SELECT true FROM "mart"."dim_product" c WHERE c."product_sk" = v._sk) IS NULL);

-- ======== source sales

-- diff fact_sales
CREATE TEMP TABLE "pg_temp"."found" ON COMMIT DROP AS
WITH keyed AS NOT MATERIALIZED (
SELECT "hk_fact_sales" AS _hk, "hd_fact_sales" AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line, "sale_id" AS "sale_id", _t1 AS "quantity", _t2 AS "amount", "buyer_id" AS "buyer_id", _t0 AS "sold_at", "recipient_id" AS "recipient_id", "product_id" AS "product_id", coalesce("hk_lookup_buyer", '\x00000000000000000000000000000000'::bytea) AS "_hk_buyer", coalesce("hk_lookup_recipient", '\x00000000000000000000000000000000'::bytea) AS "_hk_recipient", coalesce("hk_lookup_product", '\x00000000000000000000000000000000'::bytea) AS "_hk_product"
  FROM "stage"."_sales" r
),
current AS NOT MATERIALIZED (
SELECT "hk_sales" AS _hk, hashdiff AS _hd FROM "mart"."fact_sales"
),
compared AS NOT MATERIALIZED (
SELECT v.*, c._hd AS _before
  FROM keyed v LEFT JOIN current c ON c._hk = v._hk
)
SELECT * FROM compared v WHERE _hd IS DISTINCT FROM _before;

-- diff fact_sales
WITH changes AS NOT MATERIALIZED (
SELECT *, 0 AS _step, false AS _again FROM "pg_temp"."found" v
)
SELECT count(*) FILTER (WHERE _before IS NULL),
       count(*) FILTER (WHERE _before <> _hd),
       count(*) FILTER (WHERE _hd IS NULL), count(*) FILTER (WHERE _line IS NULL)
  FROM changes v;

-- apply fact_sales
CREATE TEMP TABLE "pg_temp"."missing" ON COMMIT DROP AS
WITH changes AS NOT MATERIALIZED (
SELECT *, 0 AS _step, false AS _again FROM "pg_temp"."found" v
),
facts AS NOT MATERIALIZED (
SELECT *, '2026-03-04T00:00:00.000000Z'::timestamptz AS extract_dts FROM changes v WHERE _hd IS NOT NULL
)
SELECT DISTINCT ON (v."_hk_buyer") v."_hk_buyer" AS _hk, v._line, btrim(CASE WHEN octet_length(v."buyer_id") = length(v."buyer_id") THEN v."buyer_id" ELSE normalize(v."buyer_id", NFC) END, E' \t\u00A0') AS "customer_id"
  FROM facts v
 WHERE NOT EXISTS (SELECT FROM "mart"."dim_customer" c WHERE c."hk_customer" = v."_hk_buyer" AND true)
 ORDER BY v."_hk_buyer", v._line, v._hk;

-- apply fact_sales
CREATE TEMP TABLE "pg_temp"."missing" ON COMMIT DROP AS
WITH changes AS NOT MATERIALIZED (
SELECT *, 0 AS _step, false AS _again FROM "pg_temp"."found" v
),
facts AS NOT MATERIALIZED (
SELECT *, '2026-03-04T00:00:00.000000Z'::timestamptz AS extract_dts FROM changes v WHERE _hd IS NOT NULL
)
SELECT DISTINCT ON (v."_hk_recipient") v."_hk_recipient" AS _hk, v._line, btrim(CASE WHEN octet_length(v."recipient_id") = length(v."recipient_id") THEN v."recipient_id" ELSE normalize(v."recipient_id", NFC) END, E' \t\u00A0') AS "customer_id"
  FROM facts v
 WHERE NOT EXISTS (SELECT FROM "mart"."dim_customer" c WHERE c."hk_customer" = v."_hk_recipient" AND true)
 ORDER BY v."_hk_recipient", v._line, v._hk;

-- apply fact_sales
CREATE TEMP TABLE "pg_temp"."missing" ON COMMIT DROP AS
WITH changes AS NOT MATERIALIZED (
SELECT *, 0 AS _step, false AS _again FROM "pg_temp"."found" v
),
facts AS NOT MATERIALIZED (
SELECT *, '2026-03-04T00:00:00.000000Z'::timestamptz AS extract_dts FROM changes v WHERE _hd IS NOT NULL
)
SELECT DISTINCT ON (v."_hk_product") v."_hk_product" AS _hk, v._line, btrim(CASE WHEN octet_length(v."product_id") = length(v."product_id") THEN v."product_id" ELSE normalize(v."product_id", NFC) END, E' \t\u00A0') AS "product_id"
  FROM facts v
 WHERE NOT EXISTS (SELECT FROM "mart"."dim_product" c WHERE c."hk_product" = v."_hk_product" AND true)
 ORDER BY v."_hk_product", v._line, v._hk;

-- apply fact_sales
INSERT INTO "mart"."fact_sales" ("hk_sales", hashdiff, "sale_id", "quantity", "amount", "buyer_id", "sold_at", "recipient_id", "product_id", "_hk_buyer", "_hk_recipient", "_hk_product", "buyer_sk", "recipient_sk", "product_sk", "extract_dts", "batch_id")
WITH changes AS NOT MATERIALIZED (
SELECT *, 0 AS _step, false AS _again FROM "pg_temp"."found" v
),
facts AS NOT MATERIALIZED (
SELECT *, '2026-03-04T00:00:00.000000Z'::timestamptz AS extract_dts FROM changes v WHERE _hd IS NOT NULL
),
ranges1 AS NOT MATERIALIZED (
SELECT "hk_customer" AS _hk, "customer_sk" AS _sk,
       CASE WHEN row_number() OVER w > 1 THEN valid_from ELSE '-infinity' END AS _from,
       lead(valid_from, 1, 'infinity') OVER w AS _until,
       lead(valid_from, 16) OVER w IS NULL AS _is_recent
  FROM "mart"."dim_customer" c WHERE true
WINDOW w AS (PARTITION BY "hk_customer" ORDER BY valid_from)
),
pointed1 AS NOT MATERIALIZED (
SELECT v.*, coalesce(d._sk, (SELECT c."customer_sk" FROM "mart"."dim_customer" c
                              WHERE c."hk_customer" = v."_hk_buyer" AND c.valid_from <= coalesce(v."sold_at"::timestamptz, v.extract_dts)
                              ORDER BY c.valid_from DESC LIMIT 1), 0) AS _pointer1
  FROM facts v LEFT JOIN ranges1 d
    ON d._hk = v."_hk_buyer" AND coalesce(v."sold_at"::timestamptz, v.extract_dts) >= d._from AND coalesce(v."sold_at"::timestamptz, v.extract_dts) < d._until
   AND (d._is_recent OR d._from = '-infinity')
),
ranges2 AS NOT MATERIALIZED (
SELECT "hk_customer" AS _hk, "customer_sk" AS _sk,
       CASE WHEN row_number() OVER w > 1 THEN valid_from ELSE '-infinity' END AS _from,
       lead(valid_from, 1, 'infinity') OVER w AS _until,
       lead(valid_from, 16) OVER w IS NULL AS _is_recent
  FROM "mart"."dim_customer" c WHERE true
WINDOW w AS (PARTITION BY "hk_customer" ORDER BY valid_from)
),
pointed2 AS NOT MATERIALIZED (
SELECT v.*, coalesce(d._sk, (SELECT c."customer_sk" FROM "mart"."dim_customer" c
                              WHERE c."hk_customer" = v."_hk_recipient" AND c.valid_from <= coalesce(v."sold_at"::timestamptz, v.extract_dts)
                              ORDER BY c.valid_from DESC LIMIT 1), 0) AS _pointer2
  FROM pointed1 v LEFT JOIN ranges2 d
    ON d._hk = v."_hk_recipient" AND coalesce(v."sold_at"::timestamptz, v.extract_dts) >= d._from AND coalesce(v."sold_at"::timestamptz, v.extract_dts) < d._until
   AND (d._is_recent OR d._from = '-infinity')
),
ranges3 AS NOT MATERIALIZED (
SELECT "hk_product" AS _hk, "product_sk" AS _sk,
       CASE WHEN row_number() OVER w > 1 THEN valid_from ELSE '-infinity' END AS _from,
       lead(valid_from, 1, 'infinity') OVER w AS _until,
       lead(valid_from, 16) OVER w IS NULL AS _is_recent
  FROM "mart"."dim_product" c WHERE true
WINDOW w AS (PARTITION BY "hk_product" ORDER BY valid_from)
),
pointed3 AS NOT MATERIALIZED (
SELECT v.*, coalesce(d._sk, (SELECT c."product_sk" FROM "mart"."dim_product" c
                              WHERE c."hk_product" = v."_hk_product" AND c.valid_from <= coalesce(v."sold_at"::timestamptz, v.extract_dts)
                              ORDER BY c.valid_from DESC LIMIT 1), 0) AS _pointer3
  FROM pointed2 v LEFT JOIN ranges3 d
    ON d._hk = v."_hk_product" AND coalesce(v."sold_at"::timestamptz, v.extract_dts) >= d._from AND coalesce(v."sold_at"::timestamptz, v.extract_dts) < d._until
   AND (d._is_recent OR d._from = '-infinity')
),
new_rows AS NOT MATERIALIZED (
SELECT _hk, _hd, "sale_id", "quantity", "amount", "buyer_id", "sold_at", "recipient_id", "product_id", "_hk_buyer", "_hk_recipient", "_hk_product", _pointer1, _pointer2, _pointer3 FROM pointed3 v
)
SELECT *, '2026-03-04T00:00:00.000000Z'::timestamptz, <batch>::bigint FROM new_rows v ORDER BY 1;

-- apply fact_sales
WITH changes AS NOT MATERIALIZED (
SELECT *, 0 AS _step, false AS _again FROM "pg_temp"."found" v
),
facts AS NOT MATERIALIZED (
SELECT *, '2026-03-04T00:00:00.000000Z'::timestamptz AS extract_dts FROM changes v WHERE _hd IS NOT NULL
)
SELECT least(max(greatest(coalesce(v."sold_at"::timestamptz, v.extract_dts))), '9999-12-31 00:00:00+00'::timestamptz) FROM facts v
HAVING count(*) > 0;

