-- ======== source customer

-- diff dim_customer
CREATE TEMP TABLE "pg_temp"."found" ON COMMIT DROP AS
SELECT coalesce(v._hk, c._hk) AS _hk, v._hd, v._order, v._line, v."customer_id", v."city", v."segment", v."name", v."email", c._hd AS _before
  FROM (SELECT "hk_dim_customer" AS _hk, "hd_dim_customer_type2" || "hd_dim_customer_type1" AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line, "customer_id" AS "customer_id", "city" AS "city", "segment" AS "segment", "name" AS "name", "email" AS "email"
   FROM "stage"."_customer" r WHERE true) v FULL JOIN (SELECT "hk_customer" AS _hk, "hd_dim_customer_type2" || "hd_dim_customer_type1" AS _hd FROM "mart"."dim_customer"
  WHERE is_current AND NOT is_inferred) c ON c._hk = v._hk
 WHERE v._hd IS DISTINCT FROM c._hd AND coalesce(v._hk, c._hk) <> '\x00000000000000000000000000000000'::bytea;

-- diff dim_customer
SELECT count(*) FILTER (WHERE _before IS NULL), count(*) FILTER (WHERE _hd IS NULL),
       count(*) FILTER (WHERE substr(_before, 1, 16) <> substr(_hd, 1, 16)),
       count(*) FILTER (WHERE substr(_before, 16 + 1) <> substr(_hd, 16 + 1)),
       count(*) FILTER (WHERE _line IS NULL) FROM (SELECT *, 0 AS _step, false AS _again FROM "pg_temp"."found" v) v;

-- diff dim_customer
CREATE TEMP TABLE "pg_temp"."old" ON COMMIT DROP AS
SELECT "hk_customer" AS _hk, "customer_sk" AS _sk, "hd_dim_customer_type2" AS _type2, "hd_dim_customer_type1" AS _type1,
       valid_from, valid_to, is_current, is_inferred
  FROM "mart"."dim_customer" c WHERE true AND EXISTS (SELECT FROM "pg_temp"."found" v WHERE v._hk = c."hk_customer");

-- diff dim_customer
CREATE TEMP TABLE "pg_temp"."timeline" ON COMMIT DROP AS
SELECT *, _type2 IS DISTINCT FROM
          CASE WHEN row_number() OVER w = 1 THEN _prior ELSE lag(_type2) OVER w END AS _bound
  FROM (SELECT DISTINCT ON (e._hk, e._at) e.*, substr(e._hd, 1, 16) AS _type2,
               p._type2 AS _prior
          FROM (SELECT v._hk, v._hd, v._step, v._line, v."customer_id", v."city", v."segment", v."name", v."email",
                       greatest('2026-03-04T00:00:00.000000Z'::timestamptz, b._last_edge) AS _at
                  FROM (SELECT *, 0 AS _step, false AS _again FROM "pg_temp"."found" v) v
                  LEFT JOIN (SELECT _hk, max(CASE WHEN is_current THEN valid_from
                                                  ELSE valid_to END) AS _last_edge,
                                    bool_or(is_current) AS _open
                               FROM "pg_temp"."old" WHERE NOT is_inferred GROUP BY _hk) b
                    ON b._hk = v._hk) e
          LEFT JOIN "pg_temp"."old" p ON p._hk = e._hk AND NOT p.is_inferred
                           AND p.valid_from < e._at AND p.valid_to >= e._at
         ORDER BY e._hk, e._at, e._step DESC) m
WINDOW w AS (PARTITION BY _hk ORDER BY _at);

-- diff dim_customer
CREATE TEMP TABLE "pg_temp"."members" ON COMMIT DROP AS
SELECT DISTINCT ON (_hk) _hk, min(_at) OVER w AS _start,
       min(_at) FILTER (WHERE _bound) OVER w AS _first_bound,
       substr(_hd, 16 + 1) AS _type1, "name", "email"
  FROM "pg_temp"."timeline" WINDOW w AS (PARTITION BY _hk) ORDER BY _hk, _hd IS NULL, _at DESC;

-- diff dim_customer
CREATE TEMP TABLE "pg_temp"."touched" ON COMMIT DROP AS
SELECT * FROM (SELECT m.*, o._sk, o.valid_from, o.valid_to, o.is_inferred,
                      o.is_inferred OR o.valid_from >= m._start AS _replaced,
                      (m._type1 <> o._type1) IS TRUE AS _overwritten,
                      CASE WHEN o.valid_to < m._start THEN o.valid_to
                           ELSE coalesce(m._first_bound, '9999-12-31 00:00:00+00'::timestamptz) END AS _until
                 FROM "pg_temp"."old" o JOIN "pg_temp"."members" m ON m._hk = o._hk) v
 WHERE CASE WHEN is_inferred THEN _type1 IS NOT NULL
            ELSE _replaced OR _overwritten OR _until <> valid_to END;

-- apply dim_customer
INSERT INTO "dvload"."dim_customer_undo" (_changed_by, "customer_sk", "customer_id", "valid_from", "valid_to", "is_current", "is_inferred", "batch_id", "hk_customer", "hd_dim_customer_type2", "hd_dim_customer_type1", "city", "segment", "name", "email")
SELECT <batch>::bigint, c."customer_sk", c."customer_id", c."valid_from", c."valid_to", c."is_current", c."is_inferred", c."batch_id", c."hk_customer", c."hd_dim_customer_type2", c."hd_dim_customer_type1", c."city", c."segment", c."name", c."email" FROM "mart"."dim_customer" c
 WHERE true AND EXISTS (SELECT FROM "pg_temp"."touched" v WHERE v._sk = c."customer_sk") AND c.batch_id <> <batch>::bigint;

-- apply dim_customer
UPDATE "mart"."dim_customer" c
   SET valid_to = v._until, is_current = v._until = '9999-12-31 00:00:00+00'::timestamptz, batch_id = <batch>::bigint,
       "hd_dim_customer_type1" = coalesce(v._type1, c."hd_dim_customer_type1")
       , "name" = CASE WHEN v._overwritten THEN v."name" ELSE c."name" END, "email" = CASE WHEN v._overwritten THEN v."email" ELSE c."email" END
  FROM "pg_temp"."touched" v WHERE v._sk = c."customer_sk" AND NOT v._replaced AND true;

-- apply dim_customer
INSERT INTO "mart"."dim_customer" ("customer_sk", "hk_customer", valid_from, valid_to, is_current, is_inferred, "hd_dim_customer_type2", "hd_dim_customer_type1", "customer_id", "city", "segment", "name", "email", "batch_id")
SELECT *, <batch>::bigint FROM (SELECT coalesce(_sk, 3 + count(*) FILTER (WHERE _sk IS NULL)
                           OVER (ORDER BY _line, _hk ROWS UNBOUNDED PRECEDING)), _hk, _at, _until, _until = '9999-12-31 00:00:00+00'::timestamptz, false,
       _type2, _type1, "customer_id", "city", "segment", "name", "email"
  FROM (SELECT v._hk, v._line, v._at, v._until, v._type2, m._type1, v."customer_id", v."city", v."segment", m."name", m."email",
        CASE WHEN NOT r.is_inferred THEN r._sk
             ELSE coalesce((SELECT max(k._sk) FROM "dvload"."dim_customer_keys" k WHERE k._hk = v._hk AND k.valid_from = v._at), CASE WHEN r._sk IS NOT NULL AND (SELECT k.valid_from > '1900-01-01 00:00:00+00'::timestamptz FROM "dvload"."dim_customer_keys" k WHERE k._sk = r._sk)
                      IS NOT TRUE THEN r._sk END) END AS _sk
   FROM (SELECT *, coalesce(lead(_at) OVER w, '9999-12-31 00:00:00+00'::timestamptz) AS _until,
                row_number() OVER w = 1 AS _first
           FROM "pg_temp"."timeline" WHERE _bound WINDOW w AS (PARTITION BY _hk ORDER BY _at)) v
   JOIN "pg_temp"."members" m ON m._hk = v._hk
   LEFT JOIN "pg_temp"."touched" r ON r._hk = v._hk AND r._replaced
                        AND (r.valid_from = v._at OR r.is_inferred AND v._first)
  WHERE v._hd IS NOT NULL) v) v ;

-- apply dim_customer
SELECT max("customer_sk") FROM "mart"."dim_customer";

-- apply dim_customer
SELECT (SELECT min(_start) FROM "pg_temp"."members"),
       EXISTS (SELECT FROM "pg_temp"."touched" v WHERE _replaced
                  AND (SELECT true FROM "mart"."dim_customer" c WHERE c."customer_sk" = v._sk) IS NULL);

-- ======== source product

-- diff dim_product
CREATE TEMP TABLE "pg_temp"."found" ON COMMIT DROP AS
SELECT coalesce(v._hk, c._hk) AS _hk, v._hd, v._order, v._line, v."product_id", v."price", v."name", c._hd AS _before
  FROM (SELECT "hk_dim_product" AS _hk, "hd_dim_product_type2" || "hd_dim_product_type1" AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line, "product_id" AS "product_id", _t0 AS "price", "name" AS "name"
   FROM "stage"."_product" r WHERE true) v FULL JOIN (SELECT "hk_product" AS _hk, "hd_dim_product_type2" || "hd_dim_product_type1" AS _hd FROM "mart"."dim_product"
  WHERE is_current AND NOT is_inferred) c ON c._hk = v._hk
 WHERE v._hd IS DISTINCT FROM c._hd AND coalesce(v._hk, c._hk) <> '\x00000000000000000000000000000000'::bytea;

-- diff dim_product
SELECT count(*) FILTER (WHERE _before IS NULL), count(*) FILTER (WHERE _hd IS NULL),
       count(*) FILTER (WHERE substr(_before, 1, 16) <> substr(_hd, 1, 16)),
       count(*) FILTER (WHERE substr(_before, 16 + 1) <> substr(_hd, 16 + 1)),
       count(*) FILTER (WHERE _line IS NULL) FROM (SELECT *, 0 AS _step, false AS _again FROM "pg_temp"."found" v) v;

-- diff dim_product
CREATE TEMP TABLE "pg_temp"."old" ON COMMIT DROP AS
SELECT "hk_product" AS _hk, "product_sk" AS _sk, "hd_dim_product_type2" AS _type2, "hd_dim_product_type1" AS _type1,
       valid_from, valid_to, is_current, is_inferred
  FROM "mart"."dim_product" c WHERE true AND EXISTS (SELECT FROM "pg_temp"."found" v WHERE v._hk = c."hk_product");

-- diff dim_product
CREATE TEMP TABLE "pg_temp"."timeline" ON COMMIT DROP AS
SELECT *, _type2 IS DISTINCT FROM
          CASE WHEN row_number() OVER w = 1 THEN _prior ELSE lag(_type2) OVER w END AS _bound
  FROM (SELECT DISTINCT ON (e._hk, e._at) e.*, substr(e._hd, 1, 16) AS _type2,
               p._type2 AS _prior
          FROM (SELECT v._hk, v._hd, v._step, v._line, v."product_id", v."price", v."name",
                       greatest('2026-03-04T00:00:00.000000Z'::timestamptz, b._last_edge) AS _at
                  FROM (SELECT *, 0 AS _step, false AS _again FROM "pg_temp"."found" v) v
                  LEFT JOIN (SELECT _hk, max(CASE WHEN is_current THEN valid_from
                                                  ELSE valid_to END) AS _last_edge,
                                    bool_or(is_current) AS _open
                               FROM "pg_temp"."old" WHERE NOT is_inferred GROUP BY _hk) b
                    ON b._hk = v._hk) e
          LEFT JOIN "pg_temp"."old" p ON p._hk = e._hk AND NOT p.is_inferred
                           AND p.valid_from < e._at AND p.valid_to >= e._at
         ORDER BY e._hk, e._at, e._step DESC) m
WINDOW w AS (PARTITION BY _hk ORDER BY _at);

-- diff dim_product
CREATE TEMP TABLE "pg_temp"."members" ON COMMIT DROP AS
SELECT DISTINCT ON (_hk) _hk, min(_at) OVER w AS _start,
       min(_at) FILTER (WHERE _bound) OVER w AS _first_bound,
       substr(_hd, 16 + 1) AS _type1, "name"
  FROM "pg_temp"."timeline" WINDOW w AS (PARTITION BY _hk) ORDER BY _hk, _hd IS NULL, _at DESC;

-- diff dim_product
CREATE TEMP TABLE "pg_temp"."touched" ON COMMIT DROP AS
SELECT * FROM (SELECT m.*, o._sk, o.valid_from, o.valid_to, o.is_inferred,
                      o.is_inferred OR o.valid_from >= m._start AS _replaced,
                      (m._type1 <> o._type1) IS TRUE AS _overwritten,
                      CASE WHEN o.valid_to < m._start THEN o.valid_to
                           ELSE coalesce(m._first_bound, '9999-12-31 00:00:00+00'::timestamptz) END AS _until
                 FROM "pg_temp"."old" o JOIN "pg_temp"."members" m ON m._hk = o._hk) v
 WHERE CASE WHEN is_inferred THEN _type1 IS NOT NULL
            ELSE _replaced OR _overwritten OR _until <> valid_to END;

-- apply dim_product
INSERT INTO "dvload"."dim_product_undo" (_changed_by, "product_sk", "product_id", "valid_from", "valid_to", "is_current", "is_inferred", "batch_id", "hk_product", "hd_dim_product_type2", "hd_dim_product_type1", "price", "name")
SELECT <batch>::bigint, c."product_sk", c."product_id", c."valid_from", c."valid_to", c."is_current", c."is_inferred", c."batch_id", c."hk_product", c."hd_dim_product_type2", c."hd_dim_product_type1", c."price", c."name" FROM "mart"."dim_product" c
 WHERE true AND EXISTS (SELECT FROM "pg_temp"."touched" v WHERE v._sk = c."product_sk") AND c.batch_id <> <batch>::bigint;

-- apply dim_product
UPDATE "mart"."dim_product" c
   SET valid_to = v._until, is_current = v._until = '9999-12-31 00:00:00+00'::timestamptz, batch_id = <batch>::bigint,
       "hd_dim_product_type1" = coalesce(v._type1, c."hd_dim_product_type1")
       , "name" = CASE WHEN v._overwritten THEN v."name" ELSE c."name" END
  FROM "pg_temp"."touched" v WHERE v._sk = c."product_sk" AND NOT v._replaced AND true;

-- apply dim_product
INSERT INTO "mart"."dim_product" ("product_sk", "hk_product", valid_from, valid_to, is_current, is_inferred, "hd_dim_product_type2", "hd_dim_product_type1", "product_id", "price", "name", "batch_id")
SELECT *, <batch>::bigint FROM (SELECT coalesce(_sk, 2 + count(*) FILTER (WHERE _sk IS NULL)
                           OVER (ORDER BY _line, _hk ROWS UNBOUNDED PRECEDING)), _hk, _at, _until, _until = '9999-12-31 00:00:00+00'::timestamptz, false,
       _type2, _type1, "product_id", "price", "name"
  FROM (SELECT v._hk, v._line, v._at, v._until, v._type2, m._type1, v."product_id", v."price", m."name",
        CASE WHEN NOT r.is_inferred THEN r._sk
             ELSE coalesce((SELECT max(k._sk) FROM "dvload"."dim_product_keys" k WHERE k._hk = v._hk AND k.valid_from = v._at), CASE WHEN r._sk IS NOT NULL AND (SELECT k.valid_from > '1900-01-01 00:00:00+00'::timestamptz FROM "dvload"."dim_product_keys" k WHERE k._sk = r._sk)
                      IS NOT TRUE THEN r._sk END) END AS _sk
   FROM (SELECT *, coalesce(lead(_at) OVER w, '9999-12-31 00:00:00+00'::timestamptz) AS _until,
                row_number() OVER w = 1 AS _first
           FROM "pg_temp"."timeline" WHERE _bound WINDOW w AS (PARTITION BY _hk ORDER BY _at)) v
   JOIN "pg_temp"."members" m ON m._hk = v._hk
   LEFT JOIN "pg_temp"."touched" r ON r._hk = v._hk AND r._replaced
                        AND (r.valid_from = v._at OR r.is_inferred AND v._first)
  WHERE v._hd IS NOT NULL) v) v ;

-- apply dim_product
SELECT max("product_sk") FROM "mart"."dim_product";

-- apply dim_product
SELECT (SELECT min(_start) FROM "pg_temp"."members"),
       EXISTS (SELECT FROM "pg_temp"."touched" v WHERE _replaced
                  AND (SELECT true FROM "mart"."dim_product" c WHERE c."product_sk" = v._sk) IS NULL);

-- ======== source sales

-- diff fact_sales
CREATE TEMP TABLE "pg_temp"."found" ON COMMIT DROP AS
SELECT v.*, c._hd AS _before
  FROM (SELECT "hk_fact_sales" AS _hk, "hd_fact_sales" AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line, "sale_id" AS "sale_id", _t1 AS "quantity", _t2 AS "amount", "buyer_id" AS "buyer_id", _t0 AS "sold_at", "recipient_id" AS "recipient_id", "product_id" AS "product_id", coalesce("hk_lookup_buyer", '\x00000000000000000000000000000000'::bytea) AS "_hk_buyer", coalesce("hk_lookup_recipient", '\x00000000000000000000000000000000'::bytea) AS "_hk_recipient", coalesce("hk_lookup_product", '\x00000000000000000000000000000000'::bytea) AS "_hk_product"
   FROM "stage"."_sales" r WHERE true) v LEFT JOIN (SELECT "hk_sales" AS _hk, hashdiff AS _hd FROM "mart"."fact_sales") c ON c._hk = v._hk
 WHERE v._hd IS DISTINCT FROM c._hd AND true;

-- diff fact_sales
SELECT count(*) FILTER (WHERE _before IS NULL),
       count(*) FILTER (WHERE _before <> _hd),
       count(*) FILTER (WHERE _hd IS NULL), count(*) FILTER (WHERE _line IS NULL)
  FROM (SELECT *, 0 AS _step, false AS _again FROM "pg_temp"."found" v) v;

-- apply fact_sales
CREATE TEMP TABLE "pg_temp"."missing" ON COMMIT DROP AS
SELECT DISTINCT ON (v."_hk_buyer") v."_hk_buyer" AS _hk, v._line, btrim(CASE WHEN octet_length(v."buyer_id") = length(v."buyer_id") THEN v."buyer_id" ELSE normalize(v."buyer_id", NFC) END, E' \t\u00A0') AS "customer_id"
  FROM (SELECT *, '2026-03-04T00:00:00.000000Z'::timestamptz AS extract_dts FROM (SELECT *, 0 AS _step, false AS _again FROM "pg_temp"."found" v) v WHERE _hd IS NOT NULL) v
 WHERE NOT EXISTS (SELECT FROM "mart"."dim_customer" c WHERE c."hk_customer" = v."_hk_buyer" AND true)
 ORDER BY v."_hk_buyer", v._line, v._hk;

-- apply fact_sales
CREATE TEMP TABLE "pg_temp"."missing" ON COMMIT DROP AS
SELECT DISTINCT ON (v."_hk_recipient") v."_hk_recipient" AS _hk, v._line, btrim(CASE WHEN octet_length(v."recipient_id") = length(v."recipient_id") THEN v."recipient_id" ELSE normalize(v."recipient_id", NFC) END, E' \t\u00A0') AS "customer_id"
  FROM (SELECT *, '2026-03-04T00:00:00.000000Z'::timestamptz AS extract_dts FROM (SELECT *, 0 AS _step, false AS _again FROM "pg_temp"."found" v) v WHERE _hd IS NOT NULL) v
 WHERE NOT EXISTS (SELECT FROM "mart"."dim_customer" c WHERE c."hk_customer" = v."_hk_recipient" AND true)
 ORDER BY v."_hk_recipient", v._line, v._hk;

-- apply fact_sales
CREATE TEMP TABLE "pg_temp"."missing" ON COMMIT DROP AS
SELECT DISTINCT ON (v."_hk_product") v."_hk_product" AS _hk, v._line, btrim(CASE WHEN octet_length(v."product_id") = length(v."product_id") THEN v."product_id" ELSE normalize(v."product_id", NFC) END, E' \t\u00A0') AS "product_id"
  FROM (SELECT *, '2026-03-04T00:00:00.000000Z'::timestamptz AS extract_dts FROM (SELECT *, 0 AS _step, false AS _again FROM "pg_temp"."found" v) v WHERE _hd IS NOT NULL) v
 WHERE NOT EXISTS (SELECT FROM "mart"."dim_product" c WHERE c."hk_product" = v."_hk_product" AND true)
 ORDER BY v."_hk_product", v._line, v._hk;

-- apply fact_sales
INSERT INTO "mart"."fact_sales" ("hk_sales", hashdiff, "sale_id", "quantity", "amount", "buyer_id", "sold_at", "recipient_id", "product_id", "_hk_buyer", "_hk_recipient", "_hk_product", "buyer_sk", "recipient_sk", "product_sk", "extract_dts", "batch_id")
SELECT *, '2026-03-04T00:00:00.000000Z'::timestamptz, <batch>::bigint FROM (SELECT v._hk, v._hd, v."sale_id", v."quantity", v."amount", v."buyer_id", v."sold_at", v."recipient_id", v."product_id", v."_hk_buyer", v."_hk_recipient", v."_hk_product"
       , coalesce(l1._sk, 0), coalesce(l2._sk, 0), coalesce(l3._sk, 0)
  FROM (SELECT *, '2026-03-04T00:00:00.000000Z'::timestamptz AS extract_dts FROM (SELECT *, 0 AS _step, false AS _again FROM "pg_temp"."found" v) v WHERE _hd IS NOT NULL) v LEFT JOIN (SELECT "hk_customer" AS _hk, "customer_sk" AS _sk,
                  CASE WHEN row_number() OVER w > 1 THEN valid_from ELSE '-infinity' END AS _from,
                  lead(valid_from, 1, 'infinity') OVER w AS _until
             FROM "mart"."dim_customer" c WHERE true
           WINDOW w AS (PARTITION BY "hk_customer" ORDER BY valid_from)) l1
  ON l1._hk = v."_hk_buyer" AND coalesce(v."sold_at"::timestamptz, v.extract_dts) >= l1._from AND coalesce(v."sold_at"::timestamptz, v.extract_dts) < l1._until
LEFT JOIN (SELECT "hk_customer" AS _hk, "customer_sk" AS _sk,
                  CASE WHEN row_number() OVER w > 1 THEN valid_from ELSE '-infinity' END AS _from,
                  lead(valid_from, 1, 'infinity') OVER w AS _until
             FROM "mart"."dim_customer" c WHERE true
           WINDOW w AS (PARTITION BY "hk_customer" ORDER BY valid_from)) l2
  ON l2._hk = v."_hk_recipient" AND coalesce(v."sold_at"::timestamptz, v.extract_dts) >= l2._from AND coalesce(v."sold_at"::timestamptz, v.extract_dts) < l2._until
LEFT JOIN (SELECT "hk_product" AS _hk, "product_sk" AS _sk,
                  CASE WHEN row_number() OVER w > 1 THEN valid_from ELSE '-infinity' END AS _from,
                  lead(valid_from, 1, 'infinity') OVER w AS _until
             FROM "mart"."dim_product" c WHERE true
           WINDOW w AS (PARTITION BY "hk_product" ORDER BY valid_from)) l3
  ON l3._hk = v."_hk_product" AND coalesce(v."sold_at"::timestamptz, v.extract_dts) >= l3._from AND coalesce(v."sold_at"::timestamptz, v.extract_dts) < l3._until) v ORDER BY 1;

-- apply fact_sales
SELECT least(max(greatest(coalesce(v."sold_at"::timestamptz, v.extract_dts))), '9999-12-31 00:00:00+00'::timestamptz) FROM (SELECT *, '2026-03-04T00:00:00.000000Z'::timestamptz AS extract_dts FROM (SELECT *, 0 AS _step, false AS _again FROM "pg_temp"."found" v) v WHERE _hd IS NOT NULL) v
HAVING count(*) > 0;

