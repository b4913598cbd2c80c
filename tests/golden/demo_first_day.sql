-- ======== source customer

-- diff hub_store
CREATE TEMP TABLE "pg_temp"."found" ON COMMIT DROP AS
WITH mentions AS NOT MATERIALIZED (
SELECT "hk_store" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "store_code" AS "store_code" FROM "stage"."_customer" r WHERE "hk_store" <> '\x00000000000000000000000000000000'::bytea
),
keyed AS NOT MATERIALIZED (
SELECT _hk, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order, min(_line) AS _line, "store_code"
  FROM mentions v GROUP BY _hk, "store_code"
),
delivered AS NOT MATERIALIZED (
SELECT DISTINCT ON (_hk, _order) * FROM keyed v ORDER BY _hk, _order, _line
),
current AS NOT MATERIALIZED (
SELECT "hk_store" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd FROM "vault"."hub_store"
),
compared AS NOT MATERIALIZED (
SELECT v.*, c._hd AS _before
  FROM delivered v LEFT JOIN current c ON c._hk = v._hk
)
SELECT * FROM compared v WHERE _hd IS DISTINCT FROM _before;

-- apply hub_customer
INSERT INTO "vault"."hub_customer" ("hk_customer", "customer_id", "load_dts", "record_source", "batch_id")
WITH mentions AS NOT MATERIALIZED (
SELECT "hk_customer" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "customer_id" AS "customer_id" FROM "stage"."_customer" r WHERE "hk_customer" <> '\x00000000000000000000000000000000'::bytea
),
keyed AS NOT MATERIALIZED (
SELECT *, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order FROM mentions v
),
changes AS NOT MATERIALIZED (
SELECT *, NULL::bytea AS _before, 0 AS _step, false AS _again
  FROM keyed v WHERE _hd IS NOT NULL
),
new_rows AS NOT MATERIALIZED (
SELECT _hk, "customer_id" FROM changes v
)
SELECT *, '<now>'::timestamptz, 'customer'::varchar, <batch>::bigint FROM new_rows v ORDER BY 1;

-- apply hub_store
INSERT INTO "vault"."hub_store" ("hk_store", "store_code", "load_dts", "record_source", "batch_id")
WITH changes AS NOT MATERIALIZED (
SELECT *, 0 AS _step, false AS _again FROM "pg_temp"."found" v
),
new_rows AS NOT MATERIALIZED (
SELECT _hk, "store_code" FROM changes v
)
SELECT *, '<now>'::timestamptz, 'customer'::varchar, <batch>::bigint FROM new_rows v ORDER BY 1;

-- apply link_customer_store
INSERT INTO "vault"."link_customer_store" ("hk_customer_store", "hk_customer", "hk_store", "load_dts", "record_source", "batch_id")
WITH keyed AS NOT MATERIALIZED (
SELECT "hk_customer_store" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line, coalesce("hk_customer", '\x00000000000000000000000000000000'::bytea) AS "hk_customer", coalesce("hk_store", '\x00000000000000000000000000000000'::bytea) AS "hk_store"
  FROM "stage"."_customer" r
 WHERE "hk_customer_store" <> '\x00000000000000000000000000000000'::bytea AND NOT (false)
),
changes AS NOT MATERIALIZED (
SELECT *, NULL::bytea AS _before, 0 AS _step, false AS _again
  FROM keyed v WHERE _hd IS NOT NULL
),
new_rows AS NOT MATERIALIZED (
SELECT _hk, "hk_customer", "hk_store" FROM changes v
)
SELECT *, '<now>'::timestamptz, 'customer'::varchar, <batch>::bigint FROM new_rows v ORDER BY 1;

-- apply sat_customer
INSERT INTO "dvload_rebuild"."sat_customer" ("hk_customer", hashdiff, is_deleted, "name", "city", "credit_limit", "load_dts", "extract_dts", "record_source", "batch_id")
WITH keyed AS NOT MATERIALIZED (
SELECT "hk_customer" AS _hk, "hd_sat_customer" AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line, "name" AS "name", "city" AS "city", _t0 AS "credit_limit"
  FROM "stage"."_customer" r
),
changes AS NOT MATERIALIZED (
SELECT *, NULL::bytea AS _before, 0 AS _step, false AS _again
  FROM keyed v WHERE _hd IS NOT NULL
),
new_rows AS NOT MATERIALIZED (
SELECT _hk, coalesce(_hd, '\x00000000000000000000000000000000'::bytea), _hd IS NULL, "name", "city", "credit_limit" FROM changes v
)
SELECT *, '<now>'::timestamptz, '2026-03-02T00:00:00.000000Z'::timestamptz, 'customer'::varchar, <batch>::bigint FROM new_rows v ORDER BY 1;

