-- ======== source customer

-- diff hub_store
CREATE TEMP TABLE "pg_temp"."found" ON COMMIT DROP AS
SELECT v.*, c._hd AS _before
  FROM (SELECT DISTINCT ON (_hk, _order) * FROM (SELECT _hk, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order, min(_line) AS _line, "store_code"
   FROM (SELECT "hk_store" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "store_code" AS "store_code" FROM "stage"."_customer" r WHERE "hk_store" <> '\x00000000000000000000000000000000'::bytea) v GROUP BY _hk, "store_code") v ORDER BY _hk, _order, _line) v LEFT JOIN (SELECT "hk_store" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd FROM "vault"."hub_store") c ON c._hk = v._hk
 WHERE v._hd IS DISTINCT FROM c._hd AND true;

-- apply hub_customer
INSERT INTO "vault"."hub_customer" ("hk_customer", "customer_id", "load_dts", "record_source", "batch_id")
SELECT *, '<now>'::timestamptz, 'customer'::varchar, <batch>::bigint FROM (SELECT _hk, "customer_id" FROM (SELECT *, NULL::bytea AS _before, 0 AS _step, false AS _again
   FROM (SELECT *, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order FROM (SELECT "hk_customer" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "customer_id" AS "customer_id" FROM "stage"."_customer" r WHERE "hk_customer" <> '\x00000000000000000000000000000000'::bytea) v) v WHERE _hd IS NOT NULL) v) v ORDER BY 1;

-- apply hub_store
INSERT INTO "vault"."hub_store" ("hk_store", "store_code", "load_dts", "record_source", "batch_id")
SELECT *, '<now>'::timestamptz, 'customer'::varchar, <batch>::bigint FROM (SELECT _hk, "store_code" FROM (SELECT *, 0 AS _step, false AS _again FROM "pg_temp"."found" v) v) v ORDER BY 1;

-- apply link_home_store
INSERT INTO "vault"."link_home_store" ("hk_home_store", "hk_customer", "hk_store", "load_dts", "record_source", "batch_id")
SELECT *, '<now>'::timestamptz, 'customer'::varchar, <batch>::bigint FROM (SELECT _hk, "hk_customer", "hk_store" FROM (SELECT *, NULL::bytea AS _before, 0 AS _step, false AS _again
   FROM (SELECT "hk_home_store" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line, coalesce("hk_customer", '\x00000000000000000000000000000000'::bytea) AS "hk_customer", coalesce("hk_store", '\x00000000000000000000000000000000'::bytea) AS "hk_store"
   FROM "stage"."_customer" r WHERE "hk_home_store" <> '\x00000000000000000000000000000000'::bytea AND NOT (false)) v WHERE _hd IS NOT NULL) v) v ORDER BY 1;

-- apply link_known_at
INSERT INTO "vault"."link_known_at" ("hk_known_at", "hk_customer", "hk_store", "load_dts", "record_source", "batch_id")
SELECT *, '<now>'::timestamptz, 'customer'::varchar, <batch>::bigint FROM (SELECT _hk, "hk_customer", "hk_store" FROM (SELECT *, NULL::bytea AS _before, 0 AS _step, false AS _again
   FROM (SELECT "hk_known_at" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line, coalesce("hk_customer", '\x00000000000000000000000000000000'::bytea) AS "hk_customer", coalesce("hk_store", '\x00000000000000000000000000000000'::bytea) AS "hk_store"
   FROM "stage"."_customer" r WHERE "hk_known_at" <> '\x00000000000000000000000000000000'::bytea AND NOT (false)) v WHERE _hd IS NOT NULL) v) v ORDER BY 1;

-- apply sat_customer
INSERT INTO "dvload_rebuild"."sat_customer" ("hk_customer", hashdiff, is_deleted, "name", "city", "load_dts", "extract_dts", "record_source", "batch_id")
SELECT *, '<now>'::timestamptz, '2026-03-02T00:00:00.000000Z'::timestamptz, 'customer'::varchar, <batch>::bigint FROM (SELECT _hk, coalesce(_hd, '\x00000000000000000000000000000000'::bytea), _hd IS NULL, "name", "city" FROM (SELECT *, NULL::bytea AS _before, 0 AS _step, false AS _again
   FROM (SELECT "hk_customer" AS _hk, "hd_sat_customer" AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line, "name" AS "name", "city" AS "city"
   FROM "stage"."_customer" r WHERE true) v WHERE _hd IS NOT NULL) v) v ORDER BY 1;

-- apply sat_home_store
INSERT INTO "dvload"."sat_home_store_ties" (_hk, _hd, "load_dts", "batch_id")
SELECT *, '<now>'::timestamptz, <batch>::bigint FROM (SELECT _hk, _hd FROM (SELECT *, NULL::bytea AS _before, 0 AS _step, false AS _again
   FROM (SELECT "hk_customer" AS _hk, "hk_home_store" AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line
   FROM "stage"."_customer" r WHERE true) v WHERE _hd IS NOT NULL) v) v ORDER BY 1;

-- apply sat_home_store
INSERT INTO "vault"."sat_home_store" ("hk_home_store", hashdiff, is_deleted, "load_dts", "extract_dts", "record_source", "batch_id")
SELECT *, '<now>'::timestamptz, '2026-03-02T00:00:00.000000Z'::timestamptz, 'customer'::varchar, <batch>::bigint FROM (SELECT _hd, '\x00000000000000000000000000000000'::bytea, false FROM (SELECT *, NULL::bytea AS _before, 0 AS _step, false AS _again
   FROM (SELECT "hk_customer" AS _hk, "hk_home_store" AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line
   FROM "stage"."_customer" r WHERE true) v WHERE _hd IS NOT NULL) v WHERE _hd IS NOT NULL
UNION ALL SELECT _before, '\x00000000000000000000000000000000'::bytea, true FROM (SELECT *, NULL::bytea AS _before, 0 AS _step, false AS _again
   FROM (SELECT "hk_customer" AS _hk, "hk_home_store" AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line
   FROM "stage"."_customer" r WHERE true) v WHERE _hd IS NOT NULL) v WHERE _before IS NOT NULL) v ORDER BY 1;

-- apply dim_customer
INSERT INTO "mart"."dim_customer" ("customer_sk", "hk_customer", valid_from, valid_to, is_current, is_inferred, "hd_dim_customer_type2", "hd_dim_customer_type1", "customer_id", "city", "name", "batch_id")
SELECT *, <batch>::bigint FROM (SELECT coalesce(_sk, 0 + count(*) FILTER (WHERE _sk IS NULL)
                           OVER (ORDER BY _line, _hk ROWS UNBOUNDED PRECEDING)), _hk, _at, _until, _until = '9999-12-31 00:00:00+00'::timestamptz, false,
       _type2, _type1, "customer_id", "city", "name"
  FROM (SELECT *, NULL::bigint AS _sk
   FROM (SELECT _hk, _line, '2026-03-02T00:00:00.000000Z'::timestamptz AS _at, '9999-12-31 00:00:00+00'::timestamptz AS _until,
                substr(_hd, 1, 16) AS _type2, substr(_hd, 16 + 1) AS _type1
                , "customer_id", "city", "name" FROM (SELECT *, NULL::bytea AS _before, 0 AS _step, false AS _again
   FROM (SELECT "hk_customer" AS _hk, "hd_dim_customer_type2" || "hd_dim_customer_type1" AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line, "customer_id" AS "customer_id", "city" AS "city", "name" AS "name"
   FROM "stage"."_customer" r WHERE true) v WHERE _hd IS NOT NULL) v) v) v) v ;

-- apply dim_customer
SELECT max("customer_sk") FROM "mart"."dim_customer";

-- apply pit_customer
DELETE FROM "vault"."pit_customer" WHERE snapshot_dts >= '2026-03-02T00:00:00.000000Z';

-- apply pit_customer
SELECT DISTINCT extract_dts FROM (SELECT batch_id, extract_dts FROM "dvload".batches
  WHERE (status = 'loaded' OR batch_id = <batch>)
    AND (source = ANY ('{"customer","phone","orders","payment","duplicate"}'::text[])
         OR batch_id IN (SELECT batch_id FROM "dvload".changes WHERE target = 'pit_customer'))) b WHERE extract_dts >= '2026-03-02T00:00:00.000000Z' ORDER BY 1;

-- apply pit_customer
SELECT max(snapshot_dts) FROM "vault"."pit_customer";

-- apply pit_customer
SELECT coalesce(array_agg(batch_id), '{}') FROM (SELECT batch_id, extract_dts FROM "dvload".batches
  WHERE (status = 'loaded' OR batch_id = <batch>)
    AND (source = ANY ('{"customer","phone","orders","payment","duplicate"}'::text[])
         OR batch_id IN (SELECT batch_id FROM "dvload".changes WHERE target = 'pit_customer'))) b
 WHERE extract_dts > '-infinity' AND extract_dts <= '2026-03-02 00:00:00+00';

-- apply pit_customer
INSERT INTO "vault"."pit_customer" ("hk_customer", "snapshot_dts", "sat_customer_hk", "sat_customer_load_dts", "sat_phone_hk", "sat_phone_load_dts")
SELECT * FROM (SELECT _hk, '2026-03-02 00:00:00+00'::timestamptz, CASE WHEN max("sat_customer_load_dts") > '1900-01-01 00:00:00+00'::timestamptz THEN _hk ELSE '\x00000000000000000000000000000000'::bytea END,
       coalesce(max("sat_customer_load_dts"), '1900-01-01 00:00:00+00'::timestamptz), CASE WHEN max("sat_phone_load_dts") > '1900-01-01 00:00:00+00'::timestamptz THEN _hk ELSE '\x00000000000000000000000000000000'::bytea END,
       coalesce(max("sat_phone_load_dts"), '1900-01-01 00:00:00+00'::timestamptz)
  FROM (SELECT "hk_customer" AS _hk, "sat_customer_load_dts", "sat_phone_load_dts" FROM "vault"."pit_customer" WHERE snapshot_dts = '-infinity'
        UNION ALL SELECT "hk_customer", NULL::timestamptz, NULL::timestamptz FROM "vault"."hub_customer"
           WHERE batch_id = ANY ('{<batches>}'::bigint[])
        UNION ALL SELECT "_hk", NULL::timestamptz, NULL::timestamptz FROM "dvload"."hub_customer_seen"
           WHERE batch_id = ANY ('{<batches>}'::bigint[])
        UNION ALL SELECT "hk_customer", load_dts, NULL::timestamptz FROM "dvload_rebuild"."sat_customer"
           WHERE batch_id = ANY ('{<batches>}'::bigint[])
        UNION ALL SELECT "hk_customer", NULL::timestamptz, load_dts FROM "vault"."sat_phone"
           WHERE batch_id = ANY ('{<batches>}'::bigint[])) v
 GROUP BY _hk) v ORDER BY 1;

-- apply bridge_store_orders
DELETE FROM "vault"."bridge_store_orders" WHERE snapshot_dts >= '2026-03-02T00:00:00.000000Z';

-- apply bridge_store_orders
SELECT DISTINCT extract_dts FROM (SELECT batch_id, extract_dts FROM "dvload".batches
  WHERE (status = 'loaded' OR batch_id = <batch>)
    AND (source = ANY ('{"customer","orders"}'::text[])
         OR batch_id IN (SELECT batch_id FROM "dvload".changes WHERE target = 'bridge_store_orders'))) b WHERE extract_dts >= '2026-03-02T00:00:00.000000Z' ORDER BY 1;

-- apply bridge_store_orders
SELECT coalesce(array_agg(batch_id), '{}') FROM (SELECT batch_id, extract_dts FROM "dvload".batches
  WHERE (status = 'loaded' OR batch_id = <batch>)
    AND (source = ANY ('{"customer","orders"}'::text[])
         OR batch_id IN (SELECT batch_id FROM "dvload".changes WHERE target = 'bridge_store_orders'))) b
 WHERE extract_dts > '-infinity' AND extract_dts <= '2026-03-02 00:00:00+00';

-- apply bridge_store_orders
CREATE TEMP TABLE "pg_temp"."ties" ON COMMIT DROP AS
SELECT "hk_store" AS _from, "hk_home_store" AS _link, "hk_customer" AS _to FROM "vault"."link_home_store" l
 WHERE "hk_store" <> '\x00000000000000000000000000000000'::bytea AND EXISTS (SELECT FROM (SELECT _hk FROM (SELECT DISTINCT ON ("hk_home_store") "hk_home_store" AS _hk, is_deleted
                   FROM "vault"."sat_home_store" WHERE batch_id = ANY ('{<batches>}'::bigint[])
                  ORDER BY "hk_home_store", load_dts DESC) e
 WHERE NOT is_deleted) o WHERE o._hk = l."hk_home_store");

-- apply bridge_store_orders
CREATE TEMP TABLE "pg_temp"."path" ON COMMIT DROP AS
SELECT p.*, coalesce(l._link, '\x00000000000000000000000000000000'::bytea) AS "hk_home_store",
       coalesce(l._to, '\x00000000000000000000000000000000'::bytea) AS "hk_customer"
  FROM (SELECT DISTINCT _hk AS "hk_store" FROM (SELECT "hk_store" AS _hk, record_source, batch_id FROM "vault"."hub_store"
  UNION ALL SELECT _hk, record_source, batch_id FROM "dvload"."hub_store_seen") k WHERE batch_id = ANY ('{<batches>}'::bigint[])) p LEFT JOIN "pg_temp"."ties" l ON l._from = p."hk_store";

-- apply bridge_store_orders
CREATE TEMP TABLE "pg_temp"."ties" ON COMMIT DROP AS
SELECT "hk_customer" AS _from, "hk_placed" AS _link, "hk_order" AS _to FROM "vault"."link_placed" l
 WHERE "hk_customer" <> '\x00000000000000000000000000000000'::bytea AND batch_id = ANY ('{<batches>}'::bigint[]);

-- apply bridge_store_orders
CREATE TEMP TABLE "pg_temp"."path" ON COMMIT DROP AS
SELECT p.*, coalesce(l._link, '\x00000000000000000000000000000000'::bytea) AS "hk_placed",
       coalesce(l._to, '\x00000000000000000000000000000000'::bytea) AS "hk_order"
  FROM "pg_temp"."path" p LEFT JOIN "pg_temp"."ties" l ON l._from = p."hk_customer";

-- apply bridge_store_orders
INSERT INTO "vault"."bridge_store_orders" ("hk_store", "snapshot_dts", "hk_home_store", "hk_customer", "hk_placed", "hk_order")
SELECT * FROM (SELECT "hk_store", '2026-03-02 00:00:00+00'::timestamptz, "hk_home_store", "hk_customer", "hk_placed", "hk_order" FROM "pg_temp"."path" p) v ORDER BY 1;

-- ======== source phone

-- diff hub_customer
CREATE TEMP TABLE "pg_temp"."found" ON COMMIT DROP AS
SELECT v.*, c._hd AS _before
  FROM (SELECT DISTINCT ON (_hk, _order) * FROM (SELECT _hk, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order, min(_line) AS _line, "customer_id"
   FROM (SELECT "hk_customer" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "customer_id" AS "customer_id" FROM "stage"."_phone" r WHERE "hk_customer" <> '\x00000000000000000000000000000000'::bytea) v GROUP BY _hk, "customer_id") v ORDER BY _hk, _order, _line) v LEFT JOIN (SELECT "hk_customer" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd FROM "vault"."hub_customer") c ON c._hk = v._hk
 WHERE v._hd IS DISTINCT FROM c._hd AND true;

-- diff hub_customer
CREATE TEMP TABLE "pg_temp"."newly_seen" ON COMMIT DROP AS
SELECT v._hk FROM (SELECT DISTINCT ON (_hk, _order) * FROM (SELECT _hk, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order, min(_line) AS _line, "customer_id"
   FROM (SELECT "hk_customer" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "customer_id" AS "customer_id" FROM "stage"."_phone" r WHERE "hk_customer" <> '\x00000000000000000000000000000000'::bytea) v GROUP BY _hk, "customer_id") v ORDER BY _hk, _order, _line) v LEFT JOIN (SELECT "hk_customer" AS _hk, record_source, batch_id FROM "vault"."hub_customer") h ON h._hk = v._hk LEFT JOIN (SELECT _hk FROM "dvload"."hub_customer_seen" WHERE record_source = 'phone'::varchar) s ON s._hk = v._hk
 WHERE h.record_source <> 'phone'::varchar AND s._hk IS NULL;

-- diff hub_customer
CREATE TEMP TABLE "pg_temp"."unnoted" ON COMMIT DROP AS
SELECT v._hk, v._spelled
  FROM (SELECT _hk, ARRAY[coalesce("customer_id"::text, '')] AS _spelled FROM (SELECT DISTINCT ON (_hk, _order) * FROM (SELECT _hk, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order, min(_line) AS _line, "customer_id"
   FROM (SELECT "hk_customer" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "customer_id" AS "customer_id" FROM "stage"."_phone" r WHERE "hk_customer" <> '\x00000000000000000000000000000000'::bytea) v GROUP BY _hk, "customer_id") v ORDER BY _hk, _order, _line) v) v
  LEFT JOIN (SELECT "hk_customer" AS _hk, ARRAY[coalesce("customer_id"::text, '')] AS _spelled FROM "vault"."hub_customer" WHERE record_source = 'phone'::varchar
  UNION ALL SELECT _hk, _spelled FROM "dvload"."hub_customer_case" WHERE record_source = 'phone'::varchar) c ON c._hk = v._hk LEFT JOIN (SELECT "hk_customer" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd FROM "vault"."hub_customer") h ON h._hk = v._hk
 WHERE c._hk IS NULL AND h._hk IS NOT NULL
   AND upper(v._spelled::text) <> lower(v._spelled::text);

-- diff sat_phone
CREATE TEMP TABLE "pg_temp"."found" ON COMMIT DROP AS
SELECT v.*, c._hd AS _before
  FROM (SELECT _hk, _order, min(_line) AS _line, count(DISTINCT _hd) AS _size,
        substr(sha256(string_agg(DISTINCT _hd, ''::bytea ORDER BY _hd)), 1, 16) AS _hd
   FROM (SELECT "hk_customer" AS _hk, "hd_sat_phone" AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line, "kind" AS "kind", "number" AS "number"
   FROM "stage"."_phone" r WHERE true) v GROUP BY _hk, _order) v LEFT JOIN (SELECT DISTINCT ON ("hk_customer") "hk_customer" AS _hk, CASE WHEN NOT is_deleted THEN hashdiff END AS _hd
        , "sub_sequence" AS _size
   FROM "dvload_rebuild"."sat_phone" ORDER BY "hk_customer" DESC, load_dts DESC, "sub_sequence" DESC) c ON c._hk = v._hk
 WHERE v._hd IS DISTINCT FROM c._hd AND true;

-- diff sat_phone
SELECT count(*) FILTER (WHERE _before IS NULL),
       count(*) FILTER (WHERE _before <> _hd),
       count(*) FILTER (WHERE _hd IS NULL), count(*) FILTER (WHERE _line IS NULL)
  FROM (SELECT *, 0 AS _step, false AS _again FROM "pg_temp"."found" v) v;

-- apply hub_customer
INSERT INTO "dvload"."hub_customer_case" (_hk, _spelled, "record_source", "batch_id")
SELECT *, 'phone'::varchar, <batch>::bigint FROM (TABLE "pg_temp"."unnoted") v ORDER BY 1;

-- apply hub_customer
INSERT INTO "dvload"."hub_customer_seen" (_hk, "record_source", "batch_id")
SELECT *, 'phone'::varchar, <batch>::bigint FROM (TABLE "pg_temp"."newly_seen") v ORDER BY 1;

-- apply sat_phone
INSERT INTO "dvload_rebuild"."sat_phone" ("hk_customer", hashdiff, is_deleted, "sub_sequence", "kind", "number", "load_dts", "extract_dts", "record_source", "batch_id")
SELECT *, '<now>'::timestamptz, '2026-03-02T00:00:00.000000Z'::timestamptz, 'phone'::varchar, <batch>::bigint FROM (SELECT v._hk, coalesce(v._hd, '\x00000000000000000000000000000000'::bytea), v._hd IS NULL,
       coalesce(r._rank, 1)::integer, r."kind", r."number"
  FROM (SELECT *, 0 AS _step, false AS _again FROM "pg_temp"."found" v) v
  LEFT JOIN (SELECT DISTINCT ON (_hk, _order, _hd) *,
                    dense_rank() OVER (PARTITION BY _hk, _order ORDER BY _hd) AS _rank
               FROM (SELECT "hk_customer" AS _hk, "hd_sat_phone" AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line, "kind" AS "kind", "number" AS "number"
   FROM "stage"."_phone" r WHERE true) r ORDER BY _hk, _order, _hd, _line) r
    ON r._hk = v._hk AND r._order = v._order AND (r._hd IS NULL) = (v._hd IS NULL)) v ORDER BY 1;

-- apply pit_customer
DELETE FROM "vault"."pit_customer" WHERE snapshot_dts >= '2026-03-02T00:00:00.000000Z';

-- apply pit_customer
SELECT DISTINCT extract_dts FROM (SELECT batch_id, extract_dts FROM "dvload".batches
  WHERE (status = 'loaded' OR batch_id = <batch>)
    AND (source = ANY ('{"customer","phone","orders","payment","duplicate"}'::text[])
         OR batch_id IN (SELECT batch_id FROM "dvload".changes WHERE target = 'pit_customer'))) b WHERE extract_dts >= '2026-03-02T00:00:00.000000Z' ORDER BY 1;

-- apply pit_customer
SELECT max(snapshot_dts) FROM "vault"."pit_customer";

-- apply pit_customer
SELECT coalesce(array_agg(batch_id), '{}') FROM (SELECT batch_id, extract_dts FROM "dvload".batches
  WHERE (status = 'loaded' OR batch_id = <batch>)
    AND (source = ANY ('{"customer","phone","orders","payment","duplicate"}'::text[])
         OR batch_id IN (SELECT batch_id FROM "dvload".changes WHERE target = 'pit_customer'))) b
 WHERE extract_dts > '-infinity' AND extract_dts <= '2026-03-02 00:00:00+00';

-- apply pit_customer
INSERT INTO "vault"."pit_customer" ("hk_customer", "snapshot_dts", "sat_customer_hk", "sat_customer_load_dts", "sat_phone_hk", "sat_phone_load_dts")
SELECT * FROM (SELECT _hk, '2026-03-02 00:00:00+00'::timestamptz, CASE WHEN max("sat_customer_load_dts") > '1900-01-01 00:00:00+00'::timestamptz THEN _hk ELSE '\x00000000000000000000000000000000'::bytea END,
       coalesce(max("sat_customer_load_dts"), '1900-01-01 00:00:00+00'::timestamptz), CASE WHEN max("sat_phone_load_dts") > '1900-01-01 00:00:00+00'::timestamptz THEN _hk ELSE '\x00000000000000000000000000000000'::bytea END,
       coalesce(max("sat_phone_load_dts"), '1900-01-01 00:00:00+00'::timestamptz)
  FROM (SELECT "hk_customer" AS _hk, "sat_customer_load_dts", "sat_phone_load_dts" FROM "vault"."pit_customer" WHERE snapshot_dts = '-infinity'
        UNION ALL SELECT "hk_customer", NULL::timestamptz, NULL::timestamptz FROM "vault"."hub_customer"
           WHERE batch_id = ANY ('{<batches>}'::bigint[])
        UNION ALL SELECT "_hk", NULL::timestamptz, NULL::timestamptz FROM "dvload"."hub_customer_seen"
           WHERE batch_id = ANY ('{<batches>}'::bigint[])
        UNION ALL SELECT "hk_customer", load_dts, NULL::timestamptz FROM "vault"."sat_customer"
           WHERE batch_id = ANY ('{<batches>}'::bigint[])
        UNION ALL SELECT "hk_customer", NULL::timestamptz, load_dts FROM "dvload_rebuild"."sat_phone"
           WHERE batch_id = ANY ('{<batches>}'::bigint[])) v
 GROUP BY _hk) v ORDER BY 1;

-- ======== source duplicate

-- diff hub_customer
CREATE TEMP TABLE "pg_temp"."found" ON COMMIT DROP AS
SELECT v.*, c._hd AS _before
  FROM (SELECT DISTINCT ON (_hk, _order) * FROM (SELECT _hk, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order, min(_line) AS _line, "customer_id"
   FROM (SELECT "hk_master" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "master_id" AS "customer_id" FROM "stage"."_duplicate" r WHERE "hk_master" <> '\x00000000000000000000000000000000'::bytea
UNION ALL SELECT "hk_duplicate" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "duplicate_id" AS "customer_id" FROM "stage"."_duplicate" r WHERE "hk_duplicate" <> '\x00000000000000000000000000000000'::bytea) v GROUP BY _hk, "customer_id") v ORDER BY _hk, _order, _line) v LEFT JOIN (SELECT "hk_customer" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd FROM "vault"."hub_customer") c ON c._hk = v._hk
 WHERE v._hd IS DISTINCT FROM c._hd AND true;

-- diff hub_customer
CREATE TEMP TABLE "pg_temp"."newly_seen" ON COMMIT DROP AS
SELECT v._hk FROM (SELECT DISTINCT ON (_hk, _order) * FROM (SELECT _hk, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order, min(_line) AS _line, "customer_id"
   FROM (SELECT "hk_master" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "master_id" AS "customer_id" FROM "stage"."_duplicate" r WHERE "hk_master" <> '\x00000000000000000000000000000000'::bytea
UNION ALL SELECT "hk_duplicate" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "duplicate_id" AS "customer_id" FROM "stage"."_duplicate" r WHERE "hk_duplicate" <> '\x00000000000000000000000000000000'::bytea) v GROUP BY _hk, "customer_id") v ORDER BY _hk, _order, _line) v LEFT JOIN (SELECT "hk_customer" AS _hk, record_source, batch_id FROM "vault"."hub_customer") h ON h._hk = v._hk LEFT JOIN (SELECT _hk FROM "dvload"."hub_customer_seen" WHERE record_source = 'duplicate'::varchar) s ON s._hk = v._hk
 WHERE h.record_source <> 'duplicate'::varchar AND s._hk IS NULL;

-- diff hub_customer
CREATE TEMP TABLE "pg_temp"."unnoted" ON COMMIT DROP AS
SELECT v._hk, v._spelled
  FROM (SELECT _hk, ARRAY[coalesce("customer_id"::text, '')] AS _spelled FROM (SELECT DISTINCT ON (_hk, _order) * FROM (SELECT _hk, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order, min(_line) AS _line, "customer_id"
   FROM (SELECT "hk_master" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "master_id" AS "customer_id" FROM "stage"."_duplicate" r WHERE "hk_master" <> '\x00000000000000000000000000000000'::bytea
UNION ALL SELECT "hk_duplicate" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "duplicate_id" AS "customer_id" FROM "stage"."_duplicate" r WHERE "hk_duplicate" <> '\x00000000000000000000000000000000'::bytea) v GROUP BY _hk, "customer_id") v ORDER BY _hk, _order, _line) v) v
  LEFT JOIN (SELECT "hk_customer" AS _hk, ARRAY[coalesce("customer_id"::text, '')] AS _spelled FROM "vault"."hub_customer" WHERE record_source = 'duplicate'::varchar
  UNION ALL SELECT _hk, _spelled FROM "dvload"."hub_customer_case" WHERE record_source = 'duplicate'::varchar) c ON c._hk = v._hk LEFT JOIN (SELECT "hk_customer" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd FROM "vault"."hub_customer") h ON h._hk = v._hk
 WHERE c._hk IS NULL AND h._hk IS NOT NULL
   AND upper(v._spelled::text) <> lower(v._spelled::text);

-- apply hub_customer
INSERT INTO "dvload"."hub_customer_case" (_hk, _spelled, "record_source", "batch_id")
SELECT *, 'duplicate'::varchar, <batch>::bigint FROM (TABLE "pg_temp"."unnoted") v ORDER BY 1;

-- apply hub_customer
INSERT INTO "dvload"."hub_customer_seen" (_hk, "record_source", "batch_id")
SELECT *, 'duplicate'::varchar, <batch>::bigint FROM (TABLE "pg_temp"."newly_seen") v ORDER BY 1;

-- apply link_same_customer
INSERT INTO "vault"."link_same_customer" ("hk_same_customer", "hk_master", "hk_duplicate", "load_dts", "record_source", "batch_id")
SELECT *, '<now>'::timestamptz, 'duplicate'::varchar, <batch>::bigint FROM (SELECT _hk, "hk_master", "hk_duplicate" FROM (SELECT *, NULL::bytea AS _before, 0 AS _step, false AS _again
   FROM (SELECT "hk_same_customer" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line, coalesce("hk_master", '\x00000000000000000000000000000000'::bytea) AS "hk_master", coalesce("hk_duplicate", '\x00000000000000000000000000000000'::bytea) AS "hk_duplicate"
   FROM "stage"."_duplicate" r WHERE "hk_same_customer" <> '\x00000000000000000000000000000000'::bytea AND NOT (false)) v WHERE _hd IS NOT NULL) v) v ORDER BY 1;

-- apply sat_same_customer
INSERT INTO "vault"."sat_same_customer" ("hk_same_customer", hashdiff, is_deleted, "load_dts", "extract_dts", "record_source", "batch_id")
SELECT *, '<now>'::timestamptz, '2026-03-02T00:00:00.000000Z'::timestamptz, 'duplicate'::varchar, <batch>::bigint FROM (SELECT _hk, coalesce(_hd, '\x00000000000000000000000000000000'::bytea), _hd IS NULL FROM (SELECT *, NULL::bytea AS _before, 0 AS _step, false AS _again
   FROM (SELECT "hk_same_customer" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line
   FROM "stage"."_duplicate" r WHERE true) v WHERE _hd IS NOT NULL) v) v ORDER BY 1;

-- apply pit_customer
DELETE FROM "vault"."pit_customer" WHERE snapshot_dts >= '2026-03-02T00:00:00.000000Z';

-- apply pit_customer
SELECT DISTINCT extract_dts FROM (SELECT batch_id, extract_dts FROM "dvload".batches
  WHERE (status = 'loaded' OR batch_id = <batch>)
    AND (source = ANY ('{"customer","phone","orders","payment","duplicate"}'::text[])
         OR batch_id IN (SELECT batch_id FROM "dvload".changes WHERE target = 'pit_customer'))) b WHERE extract_dts >= '2026-03-02T00:00:00.000000Z' ORDER BY 1;

-- apply pit_customer
SELECT max(snapshot_dts) FROM "vault"."pit_customer";

-- apply pit_customer
SELECT coalesce(array_agg(batch_id), '{}') FROM (SELECT batch_id, extract_dts FROM "dvload".batches
  WHERE (status = 'loaded' OR batch_id = <batch>)
    AND (source = ANY ('{"customer","phone","orders","payment","duplicate"}'::text[])
         OR batch_id IN (SELECT batch_id FROM "dvload".changes WHERE target = 'pit_customer'))) b
 WHERE extract_dts > '-infinity' AND extract_dts <= '2026-03-02 00:00:00+00';

-- apply pit_customer
INSERT INTO "vault"."pit_customer" ("hk_customer", "snapshot_dts", "sat_customer_hk", "sat_customer_load_dts", "sat_phone_hk", "sat_phone_load_dts")
SELECT * FROM (SELECT _hk, '2026-03-02 00:00:00+00'::timestamptz, CASE WHEN max("sat_customer_load_dts") > '1900-01-01 00:00:00+00'::timestamptz THEN _hk ELSE '\x00000000000000000000000000000000'::bytea END,
       coalesce(max("sat_customer_load_dts"), '1900-01-01 00:00:00+00'::timestamptz), CASE WHEN max("sat_phone_load_dts") > '1900-01-01 00:00:00+00'::timestamptz THEN _hk ELSE '\x00000000000000000000000000000000'::bytea END,
       coalesce(max("sat_phone_load_dts"), '1900-01-01 00:00:00+00'::timestamptz)
  FROM (SELECT "hk_customer" AS _hk, "sat_customer_load_dts", "sat_phone_load_dts" FROM "vault"."pit_customer" WHERE snapshot_dts = '-infinity'
        UNION ALL SELECT "hk_customer", NULL::timestamptz, NULL::timestamptz FROM "vault"."hub_customer"
           WHERE batch_id = ANY ('{<batches>}'::bigint[])
        UNION ALL SELECT "_hk", NULL::timestamptz, NULL::timestamptz FROM "dvload"."hub_customer_seen"
           WHERE batch_id = ANY ('{<batches>}'::bigint[])
        UNION ALL SELECT "hk_customer", load_dts, NULL::timestamptz FROM "vault"."sat_customer"
           WHERE batch_id = ANY ('{<batches>}'::bigint[])
        UNION ALL SELECT "hk_customer", NULL::timestamptz, load_dts FROM "vault"."sat_phone"
           WHERE batch_id = ANY ('{<batches>}'::bigint[])) v
 GROUP BY _hk) v ORDER BY 1;

-- ======== source product

-- diff hub_product
CREATE TEMP TABLE "pg_temp"."found" ON COMMIT DROP AS
SELECT v.*, c._hd AS _before
  FROM (SELECT DISTINCT ON (_hk, _order) * FROM (SELECT _hk, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order, min(_line) AS _line, "product_id"
   FROM (SELECT "hk_product" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "product_id" AS "product_id" FROM "stage"."_product" r WHERE "hk_product" <> '\x00000000000000000000000000000000'::bytea) v GROUP BY _hk, "product_id") v ORDER BY _hk, _order, _line) v LEFT JOIN (SELECT "hk_product" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd FROM "vault"."hub_product") c ON c._hk = v._hk
 WHERE v._hd IS DISTINCT FROM c._hd AND true;

-- diff sat_product
SELECT _first_line, _line, _first, _value
  FROM (SELECT _line, _value, first_value(_value) OVER w AS _first,
               first_value(_line) OVER w AS _first_line
          FROM (SELECT _hk, _order, _line, _hd AS _value FROM (SELECT "hk_product" AS _hk, CASE WHEN NOT (btrim("op") IS NOT DISTINCT FROM 'D') THEN "hd_sat_product" END AS _hd, _t0 AS _order, ((_part::bigint << 40) + line_number) AS _line, CASE WHEN NOT (btrim("op") IS NOT DISTINCT FROM 'D') THEN "name" END AS "name", CASE WHEN NOT (btrim("op") IS NOT DISTINCT FROM 'D') THEN _t1 END AS "price", _t0 AS "changed_at"
   FROM "stage"."_product" r WHERE true) v) v
        WINDOW w AS (PARTITION BY _hk, _order ORDER BY _line)) v
 WHERE _value IS DISTINCT FROM _first
 ORDER BY _line LIMIT 1;

-- diff sat_product
CREATE TEMP TABLE "pg_temp"."found" ON COMMIT DROP AS
SELECT v.*, CASE WHEN row_number() OVER w = 1 THEN _stored ELSE lag(_hd) OVER w END AS _before,
       row_number() OVER w = 1 OR lead(_order) OVER w IS NULL AS _edge
  FROM (SELECT v.*, c._hd AS _stored, (v._order = n._order) IS TRUE AS _again
          FROM (SELECT DISTINCT ON (_hk, _order) * FROM (SELECT "hk_product" AS _hk, CASE WHEN NOT (btrim("op") IS NOT DISTINCT FROM 'D') THEN "hd_sat_product" END AS _hd, _t0 AS _order, ((_part::bigint << 40) + line_number) AS _line, CASE WHEN NOT (btrim("op") IS NOT DISTINCT FROM 'D') THEN "name" END AS "name", CASE WHEN NOT (btrim("op") IS NOT DISTINCT FROM 'D') THEN _t1 END AS "price", _t0 AS "changed_at"
   FROM "stage"."_product" r WHERE true) v ORDER BY _hk, _order, _line) v LEFT JOIN (SELECT DISTINCT ON ("hk_product") "hk_product" AS _hk, CASE WHEN NOT is_deleted THEN hashdiff END AS _hd

   FROM "vault"."sat_product" ORDER BY "hk_product" DESC, load_dts DESC) c ON c._hk = v._hk LEFT JOIN (SELECT DISTINCT ON (_hk) _hk, _order FROM "dvload"."sat_product_trail" ORDER BY _hk DESC, _order DESC) n ON n._hk = v._hk
         WHERE (n._order IS NULL OR v._order > n._order
                OR false AND v._order = n._order AND c._hd IS NULL) AND true) v
WINDOW w AS (PARTITION BY _hk ORDER BY _order);

-- diff sat_product
CREATE TEMP TABLE "pg_temp"."refusals" ON COMMIT DROP AS
SELECT r._line, 'is no newer by "changed_at" than what sat_product has for its key, and differs from what it had at that point'::text AS reason
  FROM (SELECT "hk_product" AS _hk, CASE WHEN NOT (btrim("op") IS NOT DISTINCT FROM 'D') THEN "hd_sat_product" END AS _hd, _t0 AS _order, ((_part::bigint << 40) + line_number) AS _line, CASE WHEN NOT (btrim("op") IS NOT DISTINCT FROM 'D') THEN "name" END AS "name", CASE WHEN NOT (btrim("op") IS NOT DISTINCT FROM 'D') THEN _t1 END AS "price", _t0 AS "changed_at"
   FROM "stage"."_product" r WHERE true) r
  JOIN (SELECT v._hk, v._order FROM (SELECT DISTINCT ON (_hk, _order) * FROM (SELECT "hk_product" AS _hk, CASE WHEN NOT (btrim("op") IS NOT DISTINCT FROM 'D') THEN "hd_sat_product" END AS _hd, _t0 AS _order, ((_part::bigint << 40) + line_number) AS _line, CASE WHEN NOT (btrim("op") IS NOT DISTINCT FROM 'D') THEN "name" END AS "name", CASE WHEN NOT (btrim("op") IS NOT DISTINCT FROM 'D') THEN _t1 END AS "price", _t0 AS "changed_at"
   FROM "stage"."_product" r WHERE true) v ORDER BY _hk, _order, _line) v LEFT JOIN (SELECT DISTINCT ON (_hk) _hk, _order FROM "dvload"."sat_product_trail" ORDER BY _hk DESC, _order DESC) n ON n._hk = v._hk
          LEFT JOIN LATERAL (SELECT _hd FROM "dvload"."sat_product_trail" h
                              WHERE h._hk = v._hk AND h._order <= v._order
                              ORDER BY h._order DESC LIMIT 1) h ON true
         WHERE v._order <= n._order AND v._hd IS DISTINCT FROM h._hd AND true) old
    ON old._hk = r._hk AND old._order = r._order;

-- diff sat_product
SELECT count(*) FILTER (WHERE _before IS NULL),
       count(*) FILTER (WHERE _before <> _hd),
       count(*) FILTER (WHERE _hd IS NULL), count(*) FILTER (WHERE _line IS NULL)
  FROM (SELECT *, (row_number() OVER (PARTITION BY _hk ORDER BY _order) - 1)::integer AS _step
   FROM "pg_temp"."found" v WHERE _hd IS DISTINCT FROM _before) v;

-- diff dim_product
SELECT _first_line, _line, _first, _value
  FROM (SELECT _line, _value, first_value(_value) OVER w AS _first,
               first_value(_line) OVER w AS _first_line
          FROM (SELECT _hk, _order, _line, _hd AS _value FROM (SELECT "hk_product" AS _hk, CASE WHEN NOT (btrim("op") IS NOT DISTINCT FROM 'D') THEN "hd_dim_product_type2" || "hd_dim_product_type1" END AS _hd, _t0 AS _order, ((_part::bigint << 40) + line_number) AS _line, "product_id" AS "product_id", CASE WHEN NOT (btrim("op") IS NOT DISTINCT FROM 'D') THEN _t1 END AS "price", CASE WHEN NOT (btrim("op") IS NOT DISTINCT FROM 'D') THEN "name" END AS "name"
   FROM "stage"."_product" r WHERE true) v) v
        WINDOW w AS (PARTITION BY _hk, _order ORDER BY _line)) v
 WHERE _value IS DISTINCT FROM _first
 ORDER BY _line LIMIT 1;

-- diff dim_product
CREATE TEMP TABLE "pg_temp"."found" ON COMMIT DROP AS
SELECT v.*, CASE WHEN row_number() OVER w = 1 THEN _stored ELSE lag(_hd) OVER w END AS _before,
       row_number() OVER w = 1 OR lead(_order) OVER w IS NULL AS _edge
  FROM (SELECT v.*, c._hd AS _stored, (v._order = n._order) IS TRUE AS _again
          FROM (SELECT DISTINCT ON (_hk, _order) * FROM (SELECT "hk_product" AS _hk, CASE WHEN NOT (btrim("op") IS NOT DISTINCT FROM 'D') THEN "hd_dim_product_type2" || "hd_dim_product_type1" END AS _hd, _t0 AS _order, ((_part::bigint << 40) + line_number) AS _line, "product_id" AS "product_id", CASE WHEN NOT (btrim("op") IS NOT DISTINCT FROM 'D') THEN _t1 END AS "price", CASE WHEN NOT (btrim("op") IS NOT DISTINCT FROM 'D') THEN "name" END AS "name"
   FROM "stage"."_product" r WHERE true) v ORDER BY _hk, _order, _line) v LEFT JOIN (SELECT "hk_product" AS _hk, "hd_dim_product_type2" || "hd_dim_product_type1" AS _hd FROM "mart"."dim_product"
  WHERE is_current AND NOT is_inferred) c ON c._hk = v._hk LEFT JOIN (SELECT DISTINCT ON (_hk) _hk, _order FROM "dvload"."dim_product_trail" ORDER BY _hk DESC, _order DESC) n ON n._hk = v._hk
         WHERE (n._order IS NULL OR v._order > n._order
                OR false AND v._order = n._order AND c._hd IS NULL) AND true) v
WINDOW w AS (PARTITION BY _hk ORDER BY _order);

-- diff dim_product
CREATE TEMP TABLE "pg_temp"."refusals" ON COMMIT DROP AS
SELECT r._line, 'is no newer by "changed_at" than what dim_product has for its key, and differs from what it had at that point'::text AS reason
  FROM (SELECT "hk_product" AS _hk, CASE WHEN NOT (btrim("op") IS NOT DISTINCT FROM 'D') THEN "hd_dim_product_type2" || "hd_dim_product_type1" END AS _hd, _t0 AS _order, ((_part::bigint << 40) + line_number) AS _line, "product_id" AS "product_id", CASE WHEN NOT (btrim("op") IS NOT DISTINCT FROM 'D') THEN _t1 END AS "price", CASE WHEN NOT (btrim("op") IS NOT DISTINCT FROM 'D') THEN "name" END AS "name"
   FROM "stage"."_product" r WHERE true) r
  JOIN (SELECT v._hk, v._order FROM (SELECT DISTINCT ON (_hk, _order) * FROM (SELECT "hk_product" AS _hk, CASE WHEN NOT (btrim("op") IS NOT DISTINCT FROM 'D') THEN "hd_dim_product_type2" || "hd_dim_product_type1" END AS _hd, _t0 AS _order, ((_part::bigint << 40) + line_number) AS _line, "product_id" AS "product_id", CASE WHEN NOT (btrim("op") IS NOT DISTINCT FROM 'D') THEN _t1 END AS "price", CASE WHEN NOT (btrim("op") IS NOT DISTINCT FROM 'D') THEN "name" END AS "name"
   FROM "stage"."_product" r WHERE true) v ORDER BY _hk, _order, _line) v LEFT JOIN (SELECT DISTINCT ON (_hk) _hk, _order FROM "dvload"."dim_product_trail" ORDER BY _hk DESC, _order DESC) n ON n._hk = v._hk
          LEFT JOIN LATERAL (SELECT _hd FROM "dvload"."dim_product_trail" h
                              WHERE h._hk = v._hk AND h._order <= v._order
                              ORDER BY h._order DESC LIMIT 1) h ON true
         WHERE v._order <= n._order AND v._hd IS DISTINCT FROM h._hd AND true) old
    ON old._hk = r._hk AND old._order = r._order;

-- diff dim_product
SELECT count(*) FILTER (WHERE _before IS NULL), count(*) FILTER (WHERE _hd IS NULL),
       count(*) FILTER (WHERE substr(_before, 1, 16) <> substr(_hd, 1, 16)),
       count(*) FILTER (WHERE substr(_before, 16 + 1) <> substr(_hd, 16 + 1)),
       count(*) FILTER (WHERE _line IS NULL) FROM (SELECT *, (row_number() OVER (PARTITION BY _hk ORDER BY _order) - 1)::integer AS _step
   FROM "pg_temp"."found" v WHERE _hd IS DISTINCT FROM _before) v;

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
                       greatest(min(CASE WHEN _again IS FALSE THEN _order::timestamptz ELSE '2026-03-02T00:00:00.000000Z'::timestamptz END)
    OVER (PARTITION BY v._hk ORDER BY _step DESC), CASE WHEN b._open AND bool_or(v._hd IS NULL) OVER (PARTITION BY v._hk ORDER BY _step)
     THEN b._last_edge + interval '1 microsecond' ELSE b._last_edge END) AS _at
                  FROM (SELECT *, (row_number() OVER (PARTITION BY _hk ORDER BY _order) - 1)::integer AS _step
   FROM "pg_temp"."found" v WHERE _hd IS DISTINCT FROM _before) v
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

-- apply hub_product
INSERT INTO "vault"."hub_product" ("hk_product", "product_id", "load_dts", "record_source", "batch_id")
SELECT *, '<now>'::timestamptz, 'product'::varchar, <batch>::bigint FROM (SELECT _hk, "product_id" FROM (SELECT *, 0 AS _step, false AS _again FROM "pg_temp"."found" v) v) v ORDER BY 1;

-- apply sat_product
INSERT INTO "vault"."sat_product" ("hk_product", "load_dts", hashdiff, is_deleted, "name", "price", "changed_at", "extract_dts", "record_source", "batch_id")
SELECT *, '2026-03-02T00:00:00.000000Z'::timestamptz, 'product'::varchar, <batch>::bigint FROM (SELECT _hk, '<now>'::timestamptz + _step * interval '1 microsecond', coalesce(_hd, '\x00000000000000000000000000000000'::bytea), _hd IS NULL, "name", "price", "changed_at" FROM (SELECT *, (row_number() OVER (PARTITION BY _hk ORDER BY _order) - 1)::integer AS _step
   FROM "pg_temp"."found" v WHERE _hd IS DISTINCT FROM _before) v) v ORDER BY 1;

-- apply sat_product
INSERT INTO "dvload"."sat_product_trail" (_hk, _order, _hd, "batch_id")
SELECT *, <batch>::bigint FROM (SELECT _hk, _order, _hd FROM "pg_temp"."found" v
 WHERE NOT _again AND (_edge OR _hd IS DISTINCT FROM _before)) v ORDER BY 1;

-- apply dim_product
INSERT INTO "mart"."dim_product" ("product_sk", "hk_product", valid_from, valid_to, is_current, is_inferred, "hd_dim_product_type2", "hd_dim_product_type1", "product_id", "price", "name", "batch_id")
SELECT *, <batch>::bigint FROM (SELECT coalesce(_sk, 0 + count(*) FILTER (WHERE _sk IS NULL)
                           OVER (ORDER BY _line, _hk ROWS UNBOUNDED PRECEDING)), _hk, _at, _until, _until = '9999-12-31 00:00:00+00'::timestamptz, false,
       _type2, _type1, "product_id", "price", "name"
  FROM (SELECT v._hk, v._line, v._at, v._until, v._type2, m._type1, v."product_id", v."price", m."name",
        CASE WHEN NOT r.is_inferred THEN r._sk
             ELSE coalesce(NULL::bigint, CASE WHEN r._sk IS NOT NULL AND (SELECT k.valid_from > '1900-01-01 00:00:00+00'::timestamptz FROM "dvload"."dim_product_keys" k WHERE k._sk = r._sk)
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
INSERT INTO "dvload"."dim_product_trail" (_hk, _order, _hd, "batch_id")
SELECT *, <batch>::bigint FROM (SELECT _hk, _order, _hd FROM "pg_temp"."found" v
 WHERE NOT _again AND (_edge OR _hd IS DISTINCT FROM _before)) v ORDER BY 1;

-- apply dim_product
SELECT (SELECT min(_start) FROM "pg_temp"."members"),
       EXISTS (SELECT FROM "pg_temp"."touched" v WHERE _replaced
                  AND (SELECT true FROM "mart"."dim_product" c WHERE c."product_sk" = v._sk) IS NULL);

-- ======== source orders

-- diff hub_customer
CREATE TEMP TABLE "pg_temp"."found" ON COMMIT DROP AS
SELECT v.*, c._hd AS _before
  FROM (SELECT *, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order FROM (SELECT "hk_customer" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "customer_id" AS "customer_id" FROM "stage"."_orders" r WHERE "hk_customer" <> '\x00000000000000000000000000000000'::bytea) v) v LEFT JOIN (SELECT "hk_customer" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd FROM "vault"."hub_customer") c ON c._hk = v._hk
 WHERE v._hd IS DISTINCT FROM c._hd AND true;

-- diff hub_customer
CREATE TEMP TABLE "pg_temp"."newly_seen" ON COMMIT DROP AS
SELECT v._hk FROM (SELECT *, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order FROM (SELECT "hk_customer" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "customer_id" AS "customer_id" FROM "stage"."_orders" r WHERE "hk_customer" <> '\x00000000000000000000000000000000'::bytea) v) v LEFT JOIN (SELECT "hk_customer" AS _hk, record_source, batch_id FROM "vault"."hub_customer") h ON h._hk = v._hk LEFT JOIN (SELECT _hk FROM "dvload"."hub_customer_seen" WHERE record_source = 'orders'::varchar) s ON s._hk = v._hk
 WHERE h.record_source <> 'orders'::varchar AND s._hk IS NULL;

-- diff hub_customer
CREATE TEMP TABLE "pg_temp"."unnoted" ON COMMIT DROP AS
SELECT v._hk, v._spelled
  FROM (SELECT _hk, ARRAY[coalesce("customer_id"::text, '')] AS _spelled FROM (SELECT *, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order FROM (SELECT "hk_customer" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "customer_id" AS "customer_id" FROM "stage"."_orders" r WHERE "hk_customer" <> '\x00000000000000000000000000000000'::bytea) v) v) v
  LEFT JOIN (SELECT "hk_customer" AS _hk, ARRAY[coalesce("customer_id"::text, '')] AS _spelled FROM "vault"."hub_customer" WHERE record_source = 'orders'::varchar
  UNION ALL SELECT _hk, _spelled FROM "dvload"."hub_customer_case" WHERE record_source = 'orders'::varchar) c ON c._hk = v._hk LEFT JOIN (SELECT "hk_customer" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd FROM "vault"."hub_customer") h ON h._hk = v._hk
 WHERE c._hk IS NULL AND h._hk IS NOT NULL
   AND upper(v._spelled::text) <> lower(v._spelled::text);

-- diff hub_store
CREATE TEMP TABLE "pg_temp"."found" ON COMMIT DROP AS
SELECT v.*, c._hd AS _before
  FROM (SELECT DISTINCT ON (_hk, _order) * FROM (SELECT _hk, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order, min(_line) AS _line, "store_code"
   FROM (SELECT "hk_store" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "store_code" AS "store_code" FROM "stage"."_orders" r WHERE "hk_store" <> '\x00000000000000000000000000000000'::bytea) v GROUP BY _hk, "store_code") v ORDER BY _hk, _order, _line) v LEFT JOIN (SELECT "hk_store" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd FROM "vault"."hub_store") c ON c._hk = v._hk
 WHERE v._hd IS DISTINCT FROM c._hd AND true;

-- diff hub_store
CREATE TEMP TABLE "pg_temp"."newly_seen" ON COMMIT DROP AS
SELECT v._hk FROM (SELECT DISTINCT ON (_hk, _order) * FROM (SELECT _hk, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order, min(_line) AS _line, "store_code"
   FROM (SELECT "hk_store" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "store_code" AS "store_code" FROM "stage"."_orders" r WHERE "hk_store" <> '\x00000000000000000000000000000000'::bytea) v GROUP BY _hk, "store_code") v ORDER BY _hk, _order, _line) v LEFT JOIN (SELECT "hk_store" AS _hk, record_source, batch_id FROM "vault"."hub_store") h ON h._hk = v._hk LEFT JOIN (SELECT _hk FROM "dvload"."hub_store_seen" WHERE record_source = 'orders'::varchar) s ON s._hk = v._hk
 WHERE h.record_source <> 'orders'::varchar AND s._hk IS NULL;

-- diff hub_store
CREATE TEMP TABLE "pg_temp"."unnoted" ON COMMIT DROP AS
SELECT v._hk, v._spelled
  FROM (SELECT _hk, ARRAY[coalesce("store_code"::text, '')] AS _spelled FROM (SELECT DISTINCT ON (_hk, _order) * FROM (SELECT _hk, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order, min(_line) AS _line, "store_code"
   FROM (SELECT "hk_store" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "store_code" AS "store_code" FROM "stage"."_orders" r WHERE "hk_store" <> '\x00000000000000000000000000000000'::bytea) v GROUP BY _hk, "store_code") v ORDER BY _hk, _order, _line) v) v
  LEFT JOIN (SELECT "hk_store" AS _hk, ARRAY[coalesce("store_code"::text, '')] AS _spelled FROM "vault"."hub_store" WHERE record_source = 'orders'::varchar
  UNION ALL SELECT _hk, _spelled FROM "dvload"."hub_store_case" WHERE record_source = 'orders'::varchar) c ON c._hk = v._hk LEFT JOIN (SELECT "hk_store" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd FROM "vault"."hub_store") h ON h._hk = v._hk
 WHERE c._hk IS NULL AND h._hk IS NOT NULL
   AND upper(v._spelled::text) <> lower(v._spelled::text);

-- diff link_known_at
CREATE TEMP TABLE "pg_temp"."found" ON COMMIT DROP AS
SELECT v.*, c._hd AS _before
  FROM (SELECT "hk_known_at" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line, coalesce("hk_customer", '\x00000000000000000000000000000000'::bytea) AS "hk_customer", coalesce("hk_store", '\x00000000000000000000000000000000'::bytea) AS "hk_store"
   FROM "stage"."_orders" r WHERE "hk_known_at" <> '\x00000000000000000000000000000000'::bytea AND NOT (false)) v LEFT JOIN (SELECT "hk_known_at" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd FROM "vault"."link_known_at") c ON c._hk = v._hk
 WHERE v._hd IS DISTINCT FROM c._hd AND true;

-- apply hub_customer
INSERT INTO "dvload"."hub_customer_case" (_hk, _spelled, "record_source", "batch_id")
SELECT *, 'orders'::varchar, <batch>::bigint FROM (TABLE "pg_temp"."unnoted") v ORDER BY 1;

-- apply hub_customer
INSERT INTO "dvload"."hub_customer_seen" (_hk, "record_source", "batch_id")
SELECT *, 'orders'::varchar, <batch>::bigint FROM (TABLE "pg_temp"."newly_seen") v ORDER BY 1;

-- apply hub_store
INSERT INTO "dvload"."hub_store_case" (_hk, _spelled, "record_source", "batch_id")
SELECT *, 'orders'::varchar, <batch>::bigint FROM (TABLE "pg_temp"."unnoted") v ORDER BY 1;

-- apply hub_store
INSERT INTO "dvload"."hub_store_seen" (_hk, "record_source", "batch_id")
SELECT *, 'orders'::varchar, <batch>::bigint FROM (TABLE "pg_temp"."newly_seen") v ORDER BY 1;

-- apply hub_order
INSERT INTO "vault"."hub_order" ("hk_order", "order_no", "load_dts", "record_source", "batch_id")
SELECT *, '<now>'::timestamptz, 'orders'::varchar, <batch>::bigint FROM (SELECT _hk, "order_no" FROM (SELECT *, NULL::bytea AS _before, 0 AS _step, false AS _again
   FROM (SELECT *, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order FROM (SELECT "hk_order" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "order_no" AS "order_no" FROM "stage"."_orders" r WHERE "hk_order" <> '\x00000000000000000000000000000000'::bytea) v) v WHERE _hd IS NOT NULL) v) v ORDER BY 1;

-- apply link_known_at
INSERT INTO "vault"."link_known_at" ("hk_known_at", "hk_customer", "hk_store", "load_dts", "record_source", "batch_id")
SELECT *, '<now>'::timestamptz, 'orders'::varchar, <batch>::bigint FROM (SELECT _hk, "hk_customer", "hk_store" FROM (SELECT *, 0 AS _step, false AS _again FROM "pg_temp"."found" v) v) v ORDER BY 1;

-- apply link_placed
INSERT INTO "vault"."link_placed" ("hk_placed", "hk_customer", "hk_order", "load_dts", "record_source", "batch_id")
SELECT *, '<now>'::timestamptz, 'orders'::varchar, <batch>::bigint FROM (SELECT _hk, "hk_customer", "hk_order" FROM (SELECT *, NULL::bytea AS _before, 0 AS _step, false AS _again
   FROM (SELECT "hk_placed" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line, coalesce("hk_customer", '\x00000000000000000000000000000000'::bytea) AS "hk_customer", coalesce("hk_order", '\x00000000000000000000000000000000'::bytea) AS "hk_order"
   FROM "stage"."_orders" r WHERE "hk_placed" <> '\x00000000000000000000000000000000'::bytea AND NOT (false)) v WHERE _hd IS NOT NULL) v) v ORDER BY 1;

-- apply pit_customer
DELETE FROM "vault"."pit_customer" WHERE snapshot_dts >= '2026-03-02T00:00:00.000000Z';

-- apply pit_customer
SELECT DISTINCT extract_dts FROM (SELECT batch_id, extract_dts FROM "dvload".batches
  WHERE (status = 'loaded' OR batch_id = <batch>)
    AND (source = ANY ('{"customer","phone","orders","payment","duplicate"}'::text[])
         OR batch_id IN (SELECT batch_id FROM "dvload".changes WHERE target = 'pit_customer'))) b WHERE extract_dts >= '2026-03-02T00:00:00.000000Z' ORDER BY 1;

-- apply pit_customer
SELECT max(snapshot_dts) FROM "vault"."pit_customer";

-- apply pit_customer
SELECT coalesce(array_agg(batch_id), '{}') FROM (SELECT batch_id, extract_dts FROM "dvload".batches
  WHERE (status = 'loaded' OR batch_id = <batch>)
    AND (source = ANY ('{"customer","phone","orders","payment","duplicate"}'::text[])
         OR batch_id IN (SELECT batch_id FROM "dvload".changes WHERE target = 'pit_customer'))) b
 WHERE extract_dts > '-infinity' AND extract_dts <= '2026-03-02 00:00:00+00';

-- apply pit_customer
INSERT INTO "vault"."pit_customer" ("hk_customer", "snapshot_dts", "sat_customer_hk", "sat_customer_load_dts", "sat_phone_hk", "sat_phone_load_dts")
SELECT * FROM (SELECT _hk, '2026-03-02 00:00:00+00'::timestamptz, CASE WHEN max("sat_customer_load_dts") > '1900-01-01 00:00:00+00'::timestamptz THEN _hk ELSE '\x00000000000000000000000000000000'::bytea END,
       coalesce(max("sat_customer_load_dts"), '1900-01-01 00:00:00+00'::timestamptz), CASE WHEN max("sat_phone_load_dts") > '1900-01-01 00:00:00+00'::timestamptz THEN _hk ELSE '\x00000000000000000000000000000000'::bytea END,
       coalesce(max("sat_phone_load_dts"), '1900-01-01 00:00:00+00'::timestamptz)
  FROM (SELECT "hk_customer" AS _hk, "sat_customer_load_dts", "sat_phone_load_dts" FROM "vault"."pit_customer" WHERE snapshot_dts = '-infinity'
        UNION ALL SELECT "hk_customer", NULL::timestamptz, NULL::timestamptz FROM "vault"."hub_customer"
           WHERE batch_id = ANY ('{<batches>}'::bigint[])
        UNION ALL SELECT "_hk", NULL::timestamptz, NULL::timestamptz FROM "dvload"."hub_customer_seen"
           WHERE batch_id = ANY ('{<batches>}'::bigint[])
        UNION ALL SELECT "hk_customer", load_dts, NULL::timestamptz FROM "vault"."sat_customer"
           WHERE batch_id = ANY ('{<batches>}'::bigint[])
        UNION ALL SELECT "hk_customer", NULL::timestamptz, load_dts FROM "vault"."sat_phone"
           WHERE batch_id = ANY ('{<batches>}'::bigint[])) v
 GROUP BY _hk) v ORDER BY 1;

-- apply bridge_store_orders
DELETE FROM "vault"."bridge_store_orders" WHERE snapshot_dts >= '2026-03-02T00:00:00.000000Z';

-- apply bridge_store_orders
SELECT DISTINCT extract_dts FROM (SELECT batch_id, extract_dts FROM "dvload".batches
  WHERE (status = 'loaded' OR batch_id = <batch>)
    AND (source = ANY ('{"customer","orders"}'::text[])
         OR batch_id IN (SELECT batch_id FROM "dvload".changes WHERE target = 'bridge_store_orders'))) b WHERE extract_dts >= '2026-03-02T00:00:00.000000Z' ORDER BY 1;

-- apply bridge_store_orders
SELECT coalesce(array_agg(batch_id), '{}') FROM (SELECT batch_id, extract_dts FROM "dvload".batches
  WHERE (status = 'loaded' OR batch_id = <batch>)
    AND (source = ANY ('{"customer","orders"}'::text[])
         OR batch_id IN (SELECT batch_id FROM "dvload".changes WHERE target = 'bridge_store_orders'))) b
 WHERE extract_dts > '-infinity' AND extract_dts <= '2026-03-02 00:00:00+00';

-- apply bridge_store_orders
CREATE TEMP TABLE "pg_temp"."ties" ON COMMIT DROP AS
SELECT "hk_store" AS _from, "hk_home_store" AS _link, "hk_customer" AS _to FROM "vault"."link_home_store" l
 WHERE "hk_store" <> '\x00000000000000000000000000000000'::bytea AND EXISTS (SELECT FROM (SELECT _hk FROM (SELECT DISTINCT ON ("hk_home_store") "hk_home_store" AS _hk, is_deleted
                   FROM "vault"."sat_home_store" WHERE batch_id = ANY ('{<batches>}'::bigint[])
                  ORDER BY "hk_home_store", load_dts DESC) e
 WHERE NOT is_deleted) o WHERE o._hk = l."hk_home_store");

-- apply bridge_store_orders
CREATE TEMP TABLE "pg_temp"."path" ON COMMIT DROP AS
SELECT p.*, coalesce(l._link, '\x00000000000000000000000000000000'::bytea) AS "hk_home_store",
       coalesce(l._to, '\x00000000000000000000000000000000'::bytea) AS "hk_customer"
  FROM (SELECT DISTINCT _hk AS "hk_store" FROM (SELECT "hk_store" AS _hk, record_source, batch_id FROM "vault"."hub_store"
  UNION ALL SELECT _hk, record_source, batch_id FROM "dvload"."hub_store_seen") k WHERE batch_id = ANY ('{<batches>}'::bigint[])) p LEFT JOIN "pg_temp"."ties" l ON l._from = p."hk_store";

-- apply bridge_store_orders
CREATE TEMP TABLE "pg_temp"."ties" ON COMMIT DROP AS
SELECT "hk_customer" AS _from, "hk_placed" AS _link, "hk_order" AS _to FROM "vault"."link_placed" l
 WHERE "hk_customer" <> '\x00000000000000000000000000000000'::bytea AND batch_id = ANY ('{<batches>}'::bigint[]);

-- apply bridge_store_orders
CREATE TEMP TABLE "pg_temp"."path" ON COMMIT DROP AS
SELECT p.*, coalesce(l._link, '\x00000000000000000000000000000000'::bytea) AS "hk_placed",
       coalesce(l._to, '\x00000000000000000000000000000000'::bytea) AS "hk_order"
  FROM "pg_temp"."path" p LEFT JOIN "pg_temp"."ties" l ON l._from = p."hk_customer";

-- apply bridge_store_orders
INSERT INTO "vault"."bridge_store_orders" ("hk_store", "snapshot_dts", "hk_home_store", "hk_customer", "hk_placed", "hk_order")
SELECT * FROM (SELECT "hk_store", '2026-03-02 00:00:00+00'::timestamptz, "hk_home_store", "hk_customer", "hk_placed", "hk_order" FROM "pg_temp"."path" p) v ORDER BY 1;

-- ======== source order_line

-- ======== source payment

-- diff hub_customer
CREATE TEMP TABLE "pg_temp"."found" ON COMMIT DROP AS
SELECT v.*, c._hd AS _before
  FROM (SELECT *, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order FROM (SELECT "hk_customer" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "customer_id" AS "customer_id" FROM "stage"."_payment" r WHERE "hk_customer" <> '\x00000000000000000000000000000000'::bytea) v) v LEFT JOIN (SELECT "hk_customer" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd FROM "vault"."hub_customer") c ON c._hk = v._hk
 WHERE v._hd IS DISTINCT FROM c._hd AND true;

-- diff hub_customer
CREATE TEMP TABLE "pg_temp"."newly_seen" ON COMMIT DROP AS
SELECT v._hk FROM (SELECT *, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order FROM (SELECT "hk_customer" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "customer_id" AS "customer_id" FROM "stage"."_payment" r WHERE "hk_customer" <> '\x00000000000000000000000000000000'::bytea) v) v LEFT JOIN (SELECT "hk_customer" AS _hk, record_source, batch_id FROM "vault"."hub_customer") h ON h._hk = v._hk LEFT JOIN (SELECT _hk FROM "dvload"."hub_customer_seen" WHERE record_source = 'payment'::varchar) s ON s._hk = v._hk
 WHERE h.record_source <> 'payment'::varchar AND s._hk IS NULL;

-- diff hub_customer
CREATE TEMP TABLE "pg_temp"."unnoted" ON COMMIT DROP AS
SELECT v._hk, v._spelled
  FROM (SELECT _hk, ARRAY[coalesce("customer_id"::text, '')] AS _spelled FROM (SELECT *, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order FROM (SELECT "hk_customer" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "customer_id" AS "customer_id" FROM "stage"."_payment" r WHERE "hk_customer" <> '\x00000000000000000000000000000000'::bytea) v) v) v
  LEFT JOIN (SELECT "hk_customer" AS _hk, ARRAY[coalesce("customer_id"::text, '')] AS _spelled FROM "vault"."hub_customer" WHERE record_source = 'payment'::varchar
  UNION ALL SELECT _hk, _spelled FROM "dvload"."hub_customer_case" WHERE record_source = 'payment'::varchar) c ON c._hk = v._hk LEFT JOIN (SELECT "hk_customer" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd FROM "vault"."hub_customer") h ON h._hk = v._hk
 WHERE c._hk IS NULL AND h._hk IS NOT NULL
   AND upper(v._spelled::text) <> lower(v._spelled::text);

-- diff hub_order
CREATE TEMP TABLE "pg_temp"."found" ON COMMIT DROP AS
SELECT v.*, c._hd AS _before
  FROM (SELECT *, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order FROM (SELECT "hk_order" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "order_no" AS "order_no" FROM "stage"."_payment" r WHERE "hk_order" <> '\x00000000000000000000000000000000'::bytea) v) v LEFT JOIN (SELECT "hk_order" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd FROM "vault"."hub_order") c ON c._hk = v._hk
 WHERE v._hd IS DISTINCT FROM c._hd AND true;

-- diff hub_order
CREATE TEMP TABLE "pg_temp"."unnoted" ON COMMIT DROP AS
SELECT v._hk, v._spelled
  FROM (SELECT _hk, ARRAY[coalesce("order_no"::text, '')] AS _spelled FROM (SELECT *, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order FROM (SELECT "hk_order" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "order_no" AS "order_no" FROM "stage"."_payment" r WHERE "hk_order" <> '\x00000000000000000000000000000000'::bytea) v) v) v
  LEFT JOIN (SELECT "hk_order" AS _hk, ARRAY[coalesce("order_no"::text, '')] AS _spelled FROM "vault"."hub_order" WHERE record_source = 'payment'::varchar
  UNION ALL SELECT _hk, _spelled FROM "dvload"."hub_order_case" WHERE record_source = 'payment'::varchar) c ON c._hk = v._hk LEFT JOIN (SELECT "hk_order" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd FROM "vault"."hub_order") h ON h._hk = v._hk
 WHERE c._hk IS NULL AND h._hk IS NOT NULL
   AND upper(v._spelled::text) <> lower(v._spelled::text);

-- apply hub_customer
INSERT INTO "dvload"."hub_customer_case" (_hk, _spelled, "record_source", "batch_id")
SELECT *, 'payment'::varchar, <batch>::bigint FROM (TABLE "pg_temp"."unnoted") v ORDER BY 1;

-- apply hub_customer
INSERT INTO "dvload"."hub_customer_seen" (_hk, "record_source", "batch_id")
SELECT *, 'payment'::varchar, <batch>::bigint FROM (TABLE "pg_temp"."newly_seen") v ORDER BY 1;

-- apply hub_order
INSERT INTO "dvload"."hub_order_case" (_hk, _spelled, "record_source", "batch_id")
SELECT *, 'payment'::varchar, <batch>::bigint FROM (TABLE "pg_temp"."unnoted") v ORDER BY 1;

-- apply link_payment
INSERT INTO "vault"."link_payment" ("hk_payment", "hk_customer", "hk_order", "payment_no", "amount", "hashdiff", "load_dts", "record_source", "batch_id")
SELECT *, '<now>'::timestamptz, 'payment'::varchar, <batch>::bigint FROM (SELECT _hk, "hk_customer", "hk_order", "payment_no", "amount", _hd FROM (SELECT *, NULL::bytea AS _before, 0 AS _step, false AS _again
   FROM (SELECT "hk_payment" AS _hk, "hd_link_payment" AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line, coalesce("hk_customer", '\x00000000000000000000000000000000'::bytea) AS "hk_customer", coalesce("hk_order", '\x00000000000000000000000000000000'::bytea) AS "hk_order", "payment_no" AS "payment_no", _t0 AS "amount"
   FROM "stage"."_payment" r WHERE "hk_payment" <> '\x00000000000000000000000000000000'::bytea AND NOT (false)) v WHERE _hd IS NOT NULL) v) v ORDER BY 1;

-- apply pit_customer
DELETE FROM "vault"."pit_customer" WHERE snapshot_dts >= '2026-03-02T00:00:00.000000Z';

-- apply pit_customer
SELECT DISTINCT extract_dts FROM (SELECT batch_id, extract_dts FROM "dvload".batches
  WHERE (status = 'loaded' OR batch_id = <batch>)
    AND (source = ANY ('{"customer","phone","orders","payment","duplicate"}'::text[])
         OR batch_id IN (SELECT batch_id FROM "dvload".changes WHERE target = 'pit_customer'))) b WHERE extract_dts >= '2026-03-02T00:00:00.000000Z' ORDER BY 1;

-- apply pit_customer
SELECT max(snapshot_dts) FROM "vault"."pit_customer";

-- apply pit_customer
SELECT coalesce(array_agg(batch_id), '{}') FROM (SELECT batch_id, extract_dts FROM "dvload".batches
  WHERE (status = 'loaded' OR batch_id = <batch>)
    AND (source = ANY ('{"customer","phone","orders","payment","duplicate"}'::text[])
         OR batch_id IN (SELECT batch_id FROM "dvload".changes WHERE target = 'pit_customer'))) b
 WHERE extract_dts > '-infinity' AND extract_dts <= '2026-03-02 00:00:00+00';

-- apply pit_customer
INSERT INTO "vault"."pit_customer" ("hk_customer", "snapshot_dts", "sat_customer_hk", "sat_customer_load_dts", "sat_phone_hk", "sat_phone_load_dts")
SELECT * FROM (SELECT _hk, '2026-03-02 00:00:00+00'::timestamptz, CASE WHEN max("sat_customer_load_dts") > '1900-01-01 00:00:00+00'::timestamptz THEN _hk ELSE '\x00000000000000000000000000000000'::bytea END,
       coalesce(max("sat_customer_load_dts"), '1900-01-01 00:00:00+00'::timestamptz), CASE WHEN max("sat_phone_load_dts") > '1900-01-01 00:00:00+00'::timestamptz THEN _hk ELSE '\x00000000000000000000000000000000'::bytea END,
       coalesce(max("sat_phone_load_dts"), '1900-01-01 00:00:00+00'::timestamptz)
  FROM (SELECT "hk_customer" AS _hk, "sat_customer_load_dts", "sat_phone_load_dts" FROM "vault"."pit_customer" WHERE snapshot_dts = '-infinity'
        UNION ALL SELECT "hk_customer", NULL::timestamptz, NULL::timestamptz FROM "vault"."hub_customer"
           WHERE batch_id = ANY ('{<batches>}'::bigint[])
        UNION ALL SELECT "_hk", NULL::timestamptz, NULL::timestamptz FROM "dvload"."hub_customer_seen"
           WHERE batch_id = ANY ('{<batches>}'::bigint[])
        UNION ALL SELECT "hk_customer", load_dts, NULL::timestamptz FROM "vault"."sat_customer"
           WHERE batch_id = ANY ('{<batches>}'::bigint[])
        UNION ALL SELECT "hk_customer", NULL::timestamptz, load_dts FROM "vault"."sat_phone"
           WHERE batch_id = ANY ('{<batches>}'::bigint[])) v
 GROUP BY _hk) v ORDER BY 1;

-- ======== source sale

-- diff hub_product
CREATE TEMP TABLE "pg_temp"."found" ON COMMIT DROP AS
SELECT v.*, c._hd AS _before
  FROM (SELECT *, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order FROM (SELECT "hk_product" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "product_id" AS "product_id" FROM "stage"."_sale" r WHERE "hk_product" <> '\x00000000000000000000000000000000'::bytea) v) v LEFT JOIN (SELECT "hk_product" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd FROM "vault"."hub_product") c ON c._hk = v._hk
 WHERE v._hd IS DISTINCT FROM c._hd AND true;

-- diff hub_product
CREATE TEMP TABLE "pg_temp"."unnoted" ON COMMIT DROP AS
SELECT v._hk, v._spelled
  FROM (SELECT _hk, ARRAY[coalesce("product_id"::text, '')] AS _spelled FROM (SELECT *, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order FROM (SELECT "hk_product" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "product_id" AS "product_id" FROM "stage"."_sale" r WHERE "hk_product" <> '\x00000000000000000000000000000000'::bytea) v) v) v
  LEFT JOIN (SELECT "hk_product" AS _hk, ARRAY[coalesce("product_id"::text, '')] AS _spelled FROM "vault"."hub_product" WHERE record_source = 'sale'::varchar
  UNION ALL SELECT _hk, _spelled FROM "dvload"."hub_product_case" WHERE record_source = 'sale'::varchar) c ON c._hk = v._hk LEFT JOIN (SELECT "hk_product" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd FROM "vault"."hub_product") h ON h._hk = v._hk
 WHERE c._hk IS NULL AND h._hk IS NOT NULL
   AND upper(v._spelled::text) <> lower(v._spelled::text);

-- diff hub_order
CREATE TEMP TABLE "pg_temp"."found" ON COMMIT DROP AS
SELECT v.*, c._hd AS _before
  FROM (SELECT DISTINCT ON (_hk, _order) * FROM (SELECT _hk, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order, min(_line) AS _line, "order_no"
   FROM (SELECT "hk_order" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "order_no" AS "order_no" FROM "stage"."_sale" r WHERE "hk_order" <> '\x00000000000000000000000000000000'::bytea) v GROUP BY _hk, "order_no") v ORDER BY _hk, _order, _line) v LEFT JOIN (SELECT "hk_order" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd FROM "vault"."hub_order") c ON c._hk = v._hk
 WHERE v._hd IS DISTINCT FROM c._hd AND true;

-- diff hub_order
CREATE TEMP TABLE "pg_temp"."unnoted" ON COMMIT DROP AS
SELECT v._hk, v._spelled
  FROM (SELECT _hk, ARRAY[coalesce("order_no"::text, '')] AS _spelled FROM (SELECT DISTINCT ON (_hk, _order) * FROM (SELECT _hk, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order, min(_line) AS _line, "order_no"
   FROM (SELECT "hk_order" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "order_no" AS "order_no" FROM "stage"."_sale" r WHERE "hk_order" <> '\x00000000000000000000000000000000'::bytea) v GROUP BY _hk, "order_no") v ORDER BY _hk, _order, _line) v) v
  LEFT JOIN (SELECT "hk_order" AS _hk, ARRAY[coalesce("order_no"::text, '')] AS _spelled FROM "vault"."hub_order" WHERE record_source = 'sale'::varchar
  UNION ALL SELECT _hk, _spelled FROM "dvload"."hub_order_case" WHERE record_source = 'sale'::varchar) c ON c._hk = v._hk LEFT JOIN (SELECT "hk_order" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd FROM "vault"."hub_order") h ON h._hk = v._hk
 WHERE c._hk IS NULL AND h._hk IS NOT NULL
   AND upper(v._spelled::text) <> lower(v._spelled::text);

-- apply hub_product
INSERT INTO "dvload"."hub_product_case" (_hk, _spelled, "record_source", "batch_id")
SELECT *, 'sale'::varchar, <batch>::bigint FROM (TABLE "pg_temp"."unnoted") v ORDER BY 1;

-- apply hub_order
INSERT INTO "dvload"."hub_order_case" (_hk, _spelled, "record_source", "batch_id")
SELECT *, 'sale'::varchar, <batch>::bigint FROM (TABLE "pg_temp"."unnoted") v ORDER BY 1;

-- apply link_order_line
INSERT INTO "vault"."link_order_line" ("hk_order_line", "hk_order", "hk_product", "line_no", "load_dts", "record_source", "batch_id")
SELECT *, '<now>'::timestamptz, 'sale'::varchar, <batch>::bigint FROM (SELECT _hk, "hk_order", "hk_product", "line_no" FROM (SELECT *, NULL::bytea AS _before, 0 AS _step, false AS _again
   FROM (SELECT "hk_order_line" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line, coalesce("hk_order", '\x00000000000000000000000000000000'::bytea) AS "hk_order", coalesce("hk_product", '\x00000000000000000000000000000000'::bytea) AS "hk_product", "line_no" AS "line_no"
   FROM "stage"."_sale" r WHERE "hk_order_line" <> '\x00000000000000000000000000000000'::bytea AND NOT (false)) v WHERE _hd IS NOT NULL) v) v ORDER BY 1;

-- apply sat_order_line
INSERT INTO "vault"."sat_order_line" ("hk_order_line", hashdiff, is_deleted, "quantity", "load_dts", "extract_dts", "record_source", "batch_id")
SELECT *, '<now>'::timestamptz, '2026-03-02T00:00:00.000000Z'::timestamptz, 'sale'::varchar, <batch>::bigint FROM (SELECT _hk, coalesce(_hd, '\x00000000000000000000000000000000'::bytea), _hd IS NULL, "quantity" FROM (SELECT *, NULL::bytea AS _before, 0 AS _step, false AS _again
   FROM (SELECT "hk_order_line" AS _hk, "hd_sat_order_line" AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line, _t1 AS "quantity"
   FROM "stage"."_sale" r WHERE true) v WHERE _hd IS NOT NULL) v) v ORDER BY 1;

-- apply fact_sale
CREATE TEMP TABLE "pg_temp"."missing" ON COMMIT DROP AS
SELECT DISTINCT ON (v."_hk_customer") v."_hk_customer" AS _hk, v._line, btrim(CASE WHEN octet_length(v."customer_id") = length(v."customer_id") THEN v."customer_id" ELSE normalize(v."customer_id", NFC) END, E' \t\u00A0') AS "customer_id"
  FROM (SELECT *, '2026-03-02T00:00:00.000000Z'::timestamptz AS extract_dts FROM (SELECT *, NULL::bytea AS _before, 0 AS _step, false AS _again
   FROM (SELECT "hk_fact_sale" AS _hk, "hd_fact_sale" AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line, "order_no" AS "order_no", "line_no" AS "line_no", _t1 AS "quantity", "customer_id" AS "customer_id", _t0 AS "ordered_at", "product_id" AS "product_id", coalesce("hk_lookup_customer", '\x00000000000000000000000000000000'::bytea) AS "_hk_customer", coalesce("hk_product", '\x00000000000000000000000000000000'::bytea) AS "_hk_product"
   FROM "stage"."_sale" r WHERE true) v WHERE _hd IS NOT NULL) v WHERE _hd IS NOT NULL) v
 WHERE NOT EXISTS (SELECT FROM "mart"."dim_customer" c WHERE c."hk_customer" = v."_hk_customer" AND true)
 ORDER BY v."_hk_customer", v._line, v._hk;

-- apply fact_sale
CREATE TEMP TABLE "pg_temp"."missing" ON COMMIT DROP AS
SELECT DISTINCT ON (v."_hk_product") v."_hk_product" AS _hk, v._line, btrim(CASE WHEN octet_length(v."product_id") = length(v."product_id") THEN v."product_id" ELSE normalize(v."product_id", NFC) END, E' \t\u00A0') AS "product_id"
  FROM (SELECT *, '2026-03-02T00:00:00.000000Z'::timestamptz AS extract_dts FROM (SELECT *, NULL::bytea AS _before, 0 AS _step, false AS _again
   FROM (SELECT "hk_fact_sale" AS _hk, "hd_fact_sale" AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line, "order_no" AS "order_no", "line_no" AS "line_no", _t1 AS "quantity", "customer_id" AS "customer_id", _t0 AS "ordered_at", "product_id" AS "product_id", coalesce("hk_lookup_customer", '\x00000000000000000000000000000000'::bytea) AS "_hk_customer", coalesce("hk_product", '\x00000000000000000000000000000000'::bytea) AS "_hk_product"
   FROM "stage"."_sale" r WHERE true) v WHERE _hd IS NOT NULL) v WHERE _hd IS NOT NULL) v
 WHERE NOT EXISTS (SELECT FROM "mart"."dim_product" c WHERE c."hk_product" = v."_hk_product" AND true)
 ORDER BY v."_hk_product", v._line, v._hk;

-- apply fact_sale
INSERT INTO "mart"."fact_sale" ("hk_sale", hashdiff, "order_no", "line_no", "quantity", "customer_id", "ordered_at", "product_id", "_hk_customer", "_hk_product", "customer_sk", "product_sk", "extract_dts", "batch_id")
SELECT *, '2026-03-02T00:00:00.000000Z'::timestamptz, <batch>::bigint FROM (SELECT v._hk, v._hd, v."order_no", v."line_no", v."quantity", v."customer_id", v."ordered_at", v."product_id", v."_hk_customer", v."_hk_product"
       , coalesce(l1._sk, 0), coalesce(l2._sk, 0)
  FROM (SELECT *, '2026-03-02T00:00:00.000000Z'::timestamptz AS extract_dts FROM (SELECT *, NULL::bytea AS _before, 0 AS _step, false AS _again
   FROM (SELECT "hk_fact_sale" AS _hk, "hd_fact_sale" AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line, "order_no" AS "order_no", "line_no" AS "line_no", _t1 AS "quantity", "customer_id" AS "customer_id", _t0 AS "ordered_at", "product_id" AS "product_id", coalesce("hk_lookup_customer", '\x00000000000000000000000000000000'::bytea) AS "_hk_customer", coalesce("hk_product", '\x00000000000000000000000000000000'::bytea) AS "_hk_product"
   FROM "stage"."_sale" r WHERE true) v WHERE _hd IS NOT NULL) v WHERE _hd IS NOT NULL) v LEFT JOIN (SELECT "hk_customer" AS _hk, "customer_sk" AS _sk,
                  CASE WHEN row_number() OVER w > 1 THEN valid_from ELSE '-infinity' END AS _from,
                  lead(valid_from, 1, 'infinity') OVER w AS _until
             FROM "mart"."dim_customer" c WHERE true
           WINDOW w AS (PARTITION BY "hk_customer" ORDER BY valid_from)) l1
  ON l1._hk = v."_hk_customer" AND coalesce(v."ordered_at"::timestamptz, v.extract_dts) >= l1._from AND coalesce(v."ordered_at"::timestamptz, v.extract_dts) < l1._until
LEFT JOIN (SELECT "hk_product" AS _hk, "product_sk" AS _sk,
                  CASE WHEN row_number() OVER w > 1 THEN valid_from ELSE '-infinity' END AS _from,
                  lead(valid_from, 1, 'infinity') OVER w AS _until
             FROM "mart"."dim_product" c WHERE true
           WINDOW w AS (PARTITION BY "hk_product" ORDER BY valid_from)) l2
  ON l2._hk = v."_hk_product" AND coalesce(v."ordered_at"::timestamptz, v.extract_dts) >= l2._from AND coalesce(v."ordered_at"::timestamptz, v.extract_dts) < l2._until) v ORDER BY 1;

-- apply fact_sale
SELECT least(max(greatest(coalesce(v."ordered_at"::timestamptz, v.extract_dts))), '9999-12-31 00:00:00+00'::timestamptz) FROM (SELECT *, '2026-03-02T00:00:00.000000Z'::timestamptz AS extract_dts FROM (SELECT *, NULL::bytea AS _before, 0 AS _step, false AS _again
   FROM (SELECT "hk_fact_sale" AS _hk, "hd_fact_sale" AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line, "order_no" AS "order_no", "line_no" AS "line_no", _t1 AS "quantity", "customer_id" AS "customer_id", _t0 AS "ordered_at", "product_id" AS "product_id", coalesce("hk_lookup_customer", '\x00000000000000000000000000000000'::bytea) AS "_hk_customer", coalesce("hk_product", '\x00000000000000000000000000000000'::bytea) AS "_hk_product"
   FROM "stage"."_sale" r WHERE true) v WHERE _hd IS NOT NULL) v WHERE _hd IS NOT NULL) v
HAVING count(*) > 0;

-- ======== source category

-- diff hub_category
CREATE TEMP TABLE "pg_temp"."found" ON COMMIT DROP AS
SELECT v.*, c._hd AS _before
  FROM (SELECT DISTINCT ON (_hk, _order) * FROM (SELECT _hk, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order, min(_line) AS _line, "category_code"
   FROM (SELECT "hk_category" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "category_code" AS "category_code" FROM "stage"."_category" r WHERE "hk_category" <> '\x00000000000000000000000000000000'::bytea
UNION ALL SELECT "hk_subcategory" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "category_code" AS "category_code" FROM "stage"."_category" r WHERE "hk_subcategory" <> '\x00000000000000000000000000000000'::bytea
UNION ALL SELECT "hk_parent" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "parent_code" AS "category_code" FROM "stage"."_category" r WHERE "hk_parent" <> '\x00000000000000000000000000000000'::bytea) v GROUP BY _hk, "category_code") v ORDER BY _hk, _order, _line) v LEFT JOIN (SELECT "hk_category" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd FROM "vault"."hub_category") c ON c._hk = v._hk
 WHERE v._hd IS DISTINCT FROM c._hd AND true;

-- apply hub_category
INSERT INTO "vault"."hub_category" ("hk_category", "category_code", "load_dts", "record_source", "batch_id")
SELECT *, '<now>'::timestamptz, 'category'::varchar, <batch>::bigint FROM (SELECT _hk, "category_code" FROM (SELECT *, 0 AS _step, false AS _again FROM "pg_temp"."found" v) v) v ORDER BY 1;

-- apply link_category_tree
INSERT INTO "vault"."link_category_tree" ("hk_category_tree", "hk_subcategory", "hk_parent", "load_dts", "record_source", "batch_id")
SELECT *, '<now>'::timestamptz, 'category'::varchar, <batch>::bigint FROM (SELECT _hk, "hk_subcategory", "hk_parent" FROM (SELECT *, NULL::bytea AS _before, 0 AS _step, false AS _again
   FROM (SELECT "hk_category_tree" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line, coalesce("hk_subcategory", '\x00000000000000000000000000000000'::bytea) AS "hk_subcategory", coalesce("hk_parent", '\x00000000000000000000000000000000'::bytea) AS "hk_parent"
   FROM "stage"."_category" r WHERE "hk_category_tree" <> '\x00000000000000000000000000000000'::bytea AND NOT (false)) v WHERE _hd IS NOT NULL) v) v ORDER BY 1;

-- apply sat_category
INSERT INTO "vault"."sat_category" ("hk_category", hashdiff, is_deleted, "name", "load_dts", "extract_dts", "record_source", "batch_id")
SELECT *, '<now>'::timestamptz, '<now>'::timestamptz, 'category'::varchar, <batch>::bigint FROM (SELECT _hk, coalesce(_hd, '\x00000000000000000000000000000000'::bytea), _hd IS NULL, "name" FROM (SELECT *, NULL::bytea AS _before, 0 AS _step, false AS _again
   FROM (SELECT "hk_category" AS _hk, "hd_sat_category" AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line, "name" AS "name"
   FROM "stage"."_category" r WHERE true) v WHERE _hd IS NOT NULL) v) v ORDER BY 1;

