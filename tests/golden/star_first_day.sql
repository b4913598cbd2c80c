-- ======== source customer

-- apply dim_customer
INSERT INTO "mart"."dim_customer" ("customer_sk", "hk_customer", valid_from, valid_to, is_current, is_inferred, "hd_dim_customer_type2", "hd_dim_customer_type1", "customer_id", "city", "segment", "name", "email", "batch_id")
WITH keyed AS NOT MATERIALIZED (
SELECT "hk_dim_customer" AS _hk, "hd_dim_customer_type2" || "hd_dim_customer_type1" AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line, "customer_id" AS "customer_id", "city" AS "city", "segment" AS "segment", "name" AS "name", "email" AS "email"
  FROM "stage"."_customer" r
),
changes AS NOT MATERIALIZED (
SELECT *, NULL::bytea AS _before, 0 AS _step, false AS _again
  FROM keyed v WHERE _hd IS NOT NULL
),
starts AS NOT MATERIALIZED (
SELECT _hk, _line, '2026-03-02T00:00:00.000000Z'::timestamptz AS _at, '9999-12-31 00:00:00+00'::timestamptz AS _until,
       substr(_hd, 1, 16) AS _type2, substr(_hd, 16 + 1) AS _type1, "customer_id", "city", "segment", "name", "email"
  FROM changes v
),
recalled AS NOT MATERIALIZED (
SELECT *, NULL::bigint AS _former FROM starts v
),
opened AS NOT MATERIALIZED (
SELECT *, _former AS _sk FROM recalled v
),
new_rows AS NOT MATERIALIZED (
SELECT coalesce(_sk, 0 + count(*) FILTER (WHERE _sk IS NULL)
                                  OVER (ORDER BY _line, _hk ROWS UNBOUNDED PRECEDING)),
       _hk, _at, _until, _until = '9999-12-31 00:00:00+00'::timestamptz, false, _type2, _type1, "customer_id", "city", "segment", "name", "email"
  FROM opened v
)
SELECT *, <batch>::bigint FROM new_rows v;

-- apply dim_customer
SELECT max("customer_sk") FROM "mart"."dim_customer";

-- ======== source product

-- apply dim_product
INSERT INTO "mart"."dim_product" ("product_sk", "hk_product", valid_from, valid_to, is_current, is_inferred, "hd_dim_product_type2", "hd_dim_product_type1", "product_id", "price", "name", "batch_id")
WITH keyed AS NOT MATERIALIZED (
SELECT "hk_dim_product" AS _hk, "hd_dim_product_type2" || "hd_dim_product_type1" AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line, "product_id" AS "product_id", _t0 AS "price", "name" AS "name"
  FROM "stage"."_product" r
),
changes AS NOT MATERIALIZED (
SELECT *, NULL::bytea AS _before, 0 AS _step, false AS _again
  FROM keyed v WHERE _hd IS NOT NULL
),
starts AS NOT MATERIALIZED (
SELECT _hk, _line, '2026-03-02T00:00:00.000000Z'::timestamptz AS _at, '9999-12-31 00:00:00+00'::timestamptz AS _until,
       substr(_hd, 1, 16) AS _type2, substr(_hd, 16 + 1) AS _type1, "product_id", "price", "name"
  FROM changes v
),
recalled AS NOT MATERIALIZED (
SELECT *, NULL::bigint AS _former FROM starts v
),
opened AS NOT MATERIALIZED (
SELECT *, _former AS _sk FROM recalled v
),
new_rows AS NOT MATERIALIZED (
SELECT coalesce(_sk, 0 + count(*) FILTER (WHERE _sk IS NULL)
                                  OVER (ORDER BY _line, _hk ROWS UNBOUNDED PRECEDING)),
       _hk, _at, _until, _until = '9999-12-31 00:00:00+00'::timestamptz, false, _type2, _type1, "product_id", "price", "name"
  FROM opened v
)
SELECT *, <batch>::bigint FROM new_rows v;

-- apply dim_product
SELECT max("product_sk") FROM "mart"."dim_product";

-- ======== source sales

-- apply fact_sales
CREATE TEMP TABLE "pg_temp"."missing" ON COMMIT DROP AS
WITH keyed AS NOT MATERIALIZED (
SELECT "hk_fact_sales" AS _hk, "hd_fact_sales" AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line, "sale_id" AS "sale_id", _t1 AS "quantity", _t2 AS "amount", "buyer_id" AS "buyer_id", _t0 AS "sold_at", "recipient_id" AS "recipient_id", "product_id" AS "product_id", coalesce("hk_lookup_buyer", '\x00000000000000000000000000000000'::bytea) AS "_hk_buyer", coalesce("hk_lookup_recipient", '\x00000000000000000000000000000000'::bytea) AS "_hk_recipient", coalesce("hk_lookup_product", '\x00000000000000000000000000000000'::bytea) AS "_hk_product"
  FROM "stage"."_sales" r
),
changes AS NOT MATERIALIZED (
SELECT *, NULL::bytea AS _before, 0 AS _step, false AS _again
  FROM keyed v WHERE _hd IS NOT NULL
),
facts AS NOT MATERIALIZED (
SELECT *, '2026-03-02T00:00:00.000000Z'::timestamptz AS extract_dts FROM changes v WHERE _hd IS NOT NULL
)
SELECT DISTINCT ON (v."_hk_buyer") v."_hk_buyer" AS _hk, v._line, btrim(CASE WHEN octet_length(v."buyer_id") = length(v."buyer_id") THEN v."buyer_id" ELSE normalize(v."buyer_id", NFC) END, E' \t\u00A0') AS "customer_id"
  FROM facts v
 WHERE NOT EXISTS (SELECT FROM "mart"."dim_customer" c WHERE c."hk_customer" = v."_hk_buyer" AND true)
 ORDER BY v."_hk_buyer", v._line, v._hk;

-- apply fact_sales
CREATE TEMP TABLE "pg_temp"."missing" ON COMMIT DROP AS
WITH keyed AS NOT MATERIALIZED (
SELECT "hk_fact_sales" AS _hk, "hd_fact_sales" AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line, "sale_id" AS "sale_id", _t1 AS "quantity", _t2 AS "amount", "buyer_id" AS "buyer_id", _t0 AS "sold_at", "recipient_id" AS "recipient_id", "product_id" AS "product_id", coalesce("hk_lookup_buyer", '\x00000000000000000000000000000000'::bytea) AS "_hk_buyer", coalesce("hk_lookup_recipient", '\x00000000000000000000000000000000'::bytea) AS "_hk_recipient", coalesce("hk_lookup_product", '\x00000000000000000000000000000000'::bytea) AS "_hk_product"
  FROM "stage"."_sales" r
),
changes AS NOT MATERIALIZED (
SELECT *, NULL::bytea AS _before, 0 AS _step, false AS _again
  FROM keyed v WHERE _hd IS NOT NULL
),
facts AS NOT MATERIALIZED (
SELECT *, '2026-03-02T00:00:00.000000Z'::timestamptz AS extract_dts FROM changes v WHERE _hd IS NOT NULL
)
SELECT DISTINCT ON (v."_hk_recipient") v."_hk_recipient" AS _hk, v._line, btrim(CASE WHEN octet_length(v."recipient_id") = length(v."recipient_id") THEN v."recipient_id" ELSE normalize(v."recipient_id", NFC) END, E' \t\u00A0') AS "customer_id"
  FROM facts v
 WHERE NOT EXISTS (SELECT FROM "mart"."dim_customer" c WHERE c."hk_customer" = v."_hk_recipient" AND true)
 ORDER BY v."_hk_recipient", v._line, v._hk;

-- apply fact_sales
CREATE TEMP TABLE "pg_temp"."missing" ON COMMIT DROP AS
WITH keyed AS NOT MATERIALIZED (
SELECT "hk_fact_sales" AS _hk, "hd_fact_sales" AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line, "sale_id" AS "sale_id", _t1 AS "quantity", _t2 AS "amount", "buyer_id" AS "buyer_id", _t0 AS "sold_at", "recipient_id" AS "recipient_id", "product_id" AS "product_id", coalesce("hk_lookup_buyer", '\x00000000000000000000000000000000'::bytea) AS "_hk_buyer", coalesce("hk_lookup_recipient", '\x00000000000000000000000000000000'::bytea) AS "_hk_recipient", coalesce("hk_lookup_product", '\x00000000000000000000000000000000'::bytea) AS "_hk_product"
  FROM "stage"."_sales" r
),
changes AS NOT MATERIALIZED (
SELECT *, NULL::bytea AS _before, 0 AS _step, false AS _again
  FROM keyed v WHERE _hd IS NOT NULL
),
facts AS NOT MATERIALIZED (
SELECT *, '2026-03-02T00:00:00.000000Z'::timestamptz AS extract_dts FROM changes v WHERE _hd IS NOT NULL
)
SELECT DISTINCT ON (v."_hk_product") v."_hk_product" AS _hk, v._line, btrim(CASE WHEN octet_length(v."product_id") = length(v."product_id") THEN v."product_id" ELSE normalize(v."product_id", NFC) END, E' \t\u00A0') AS "product_id"
  FROM facts v
 WHERE NOT EXISTS (SELECT FROM "mart"."dim_product" c WHERE c."hk_product" = v."_hk_product" AND true)
 ORDER BY v."_hk_product", v._line, v._hk;

-- apply fact_sales
INSERT INTO "mart"."fact_sales" ("hk_sales", hashdiff, "sale_id", "quantity", "amount", "buyer_id", "sold_at", "recipient_id", "product_id", "_hk_buyer", "_hk_recipient", "_hk_product", "buyer_sk", "recipient_sk", "product_sk", "extract_dts", "batch_id")
WITH keyed AS NOT MATERIALIZED (
SELECT "hk_fact_sales" AS _hk, "hd_fact_sales" AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line, "sale_id" AS "sale_id", _t1 AS "quantity", _t2 AS "amount", "buyer_id" AS "buyer_id", _t0 AS "sold_at", "recipient_id" AS "recipient_id", "product_id" AS "product_id", coalesce("hk_lookup_buyer", '\x00000000000000000000000000000000'::bytea) AS "_hk_buyer", coalesce("hk_lookup_recipient", '\x00000000000000000000000000000000'::bytea) AS "_hk_recipient", coalesce("hk_lookup_product", '\x00000000000000000000000000000000'::bytea) AS "_hk_product"
  FROM "stage"."_sales" r
),
changes AS NOT MATERIALIZED (
SELECT *, NULL::bytea AS _before, 0 AS _step, false AS _again
  FROM keyed v WHERE _hd IS NOT NULL
),
facts AS NOT MATERIALIZED (
SELECT *, '2026-03-02T00:00:00.000000Z'::timestamptz AS extract_dts FROM changes v WHERE _hd IS NOT NULL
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
SELECT *, '2026-03-02T00:00:00.000000Z'::timestamptz, <batch>::bigint FROM new_rows v ORDER BY 1;

-- apply fact_sales
WITH keyed AS NOT MATERIALIZED (
SELECT "hk_fact_sales" AS _hk, "hd_fact_sales" AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line, "sale_id" AS "sale_id", _t1 AS "quantity", _t2 AS "amount", "buyer_id" AS "buyer_id", _t0 AS "sold_at", "recipient_id" AS "recipient_id", "product_id" AS "product_id", coalesce("hk_lookup_buyer", '\x00000000000000000000000000000000'::bytea) AS "_hk_buyer", coalesce("hk_lookup_recipient", '\x00000000000000000000000000000000'::bytea) AS "_hk_recipient", coalesce("hk_lookup_product", '\x00000000000000000000000000000000'::bytea) AS "_hk_product"
  FROM "stage"."_sales" r
),
changes AS NOT MATERIALIZED (
SELECT *, NULL::bytea AS _before, 0 AS _step, false AS _again
  FROM keyed v WHERE _hd IS NOT NULL
),
facts AS NOT MATERIALIZED (
SELECT *, '2026-03-02T00:00:00.000000Z'::timestamptz AS extract_dts FROM changes v WHERE _hd IS NOT NULL
)
SELECT least(max(greatest(coalesce(v."sold_at"::timestamptz, v.extract_dts))), '9999-12-31 00:00:00+00'::timestamptz) FROM facts v
HAVING count(*) > 0;

