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

-- apply link_home_store
INSERT INTO "vault"."link_home_store" ("hk_home_store", "hk_customer", "hk_store", "load_dts", "record_source", "batch_id")
WITH keyed AS NOT MATERIALIZED (
SELECT "hk_home_store" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line, coalesce("hk_customer", '\x00000000000000000000000000000000'::bytea) AS "hk_customer", coalesce("hk_store", '\x00000000000000000000000000000000'::bytea) AS "hk_store"
  FROM "stage"."_customer" r
 WHERE "hk_home_store" <> '\x00000000000000000000000000000000'::bytea AND NOT (false)
),
changes AS NOT MATERIALIZED (
SELECT *, NULL::bytea AS _before, 0 AS _step, false AS _again
  FROM keyed v WHERE _hd IS NOT NULL
),
new_rows AS NOT MATERIALIZED (
SELECT _hk, "hk_customer", "hk_store" FROM changes v
)
SELECT *, '<now>'::timestamptz, 'customer'::varchar, <batch>::bigint FROM new_rows v ORDER BY 1;

-- apply link_known_at
INSERT INTO "vault"."link_known_at" ("hk_known_at", "hk_customer", "hk_store", "load_dts", "record_source", "batch_id")
WITH keyed AS NOT MATERIALIZED (
SELECT "hk_known_at" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line, coalesce("hk_customer", '\x00000000000000000000000000000000'::bytea) AS "hk_customer", coalesce("hk_store", '\x00000000000000000000000000000000'::bytea) AS "hk_store"
  FROM "stage"."_customer" r
 WHERE "hk_known_at" <> '\x00000000000000000000000000000000'::bytea AND NOT (false)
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
INSERT INTO "dvload_rebuild"."sat_customer" ("hk_customer", hashdiff, is_deleted, "name", "city", "load_dts", "extract_dts", "record_source", "batch_id")
WITH keyed AS NOT MATERIALIZED (
SELECT "hk_customer" AS _hk, "hd_sat_customer" AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line, "name" AS "name", "city" AS "city"
  FROM "stage"."_customer" r
),
changes AS NOT MATERIALIZED (
SELECT *, NULL::bytea AS _before, 0 AS _step, false AS _again
  FROM keyed v WHERE _hd IS NOT NULL
),
new_rows AS NOT MATERIALIZED (
SELECT _hk, coalesce(_hd, '\x00000000000000000000000000000000'::bytea), _hd IS NULL, "name", "city" FROM changes v
)
SELECT *, '<now>'::timestamptz, '2026-03-02T00:00:00.000000Z'::timestamptz, 'customer'::varchar, <batch>::bigint FROM new_rows v ORDER BY 1;

-- apply sat_home_store
INSERT INTO "dvload"."sat_home_store_ties" (_hk, _hd, "load_dts", "batch_id")
WITH keyed AS NOT MATERIALIZED (
SELECT "hk_customer" AS _hk, "hk_home_store" AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line
  FROM "stage"."_customer" r
),
changes AS NOT MATERIALIZED (
SELECT *, NULL::bytea AS _before, 0 AS _step, false AS _again
  FROM keyed v WHERE _hd IS NOT NULL
),
new_rows AS NOT MATERIALIZED (
SELECT _hk, _hd FROM changes v
)
SELECT *, '<now>'::timestamptz, <batch>::bigint FROM new_rows v ORDER BY 1;

-- apply sat_home_store
INSERT INTO "vault"."sat_home_store" ("hk_home_store", hashdiff, is_deleted, "load_dts", "extract_dts", "record_source", "batch_id")
WITH keyed AS NOT MATERIALIZED (
SELECT "hk_customer" AS _hk, "hk_home_store" AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line
  FROM "stage"."_customer" r
),
changes AS NOT MATERIALIZED (
SELECT *, NULL::bytea AS _before, 0 AS _step, false AS _again
  FROM keyed v WHERE _hd IS NOT NULL
),
new_rows AS NOT MATERIALIZED (
SELECT _hd, '\x00000000000000000000000000000000'::bytea, false FROM changes v WHERE _hd IS NOT NULL
UNION ALL
SELECT _before, '\x00000000000000000000000000000000'::bytea, true FROM changes v WHERE _before IS NOT NULL
)
SELECT *, '<now>'::timestamptz, '2026-03-02T00:00:00.000000Z'::timestamptz, 'customer'::varchar, <batch>::bigint FROM new_rows v ORDER BY 1;

-- apply dim_customer
INSERT INTO "mart"."dim_customer" ("customer_sk", "hk_customer", valid_from, valid_to, is_current, is_inferred, "hd_dim_customer_type2", "hd_dim_customer_type1", "customer_id", "city", "name", "batch_id")
WITH keyed AS NOT MATERIALIZED (
SELECT "hk_customer" AS _hk, "hd_dim_customer_type2" || "hd_dim_customer_type1" AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line, "customer_id" AS "customer_id", "city" AS "city", "name" AS "name"
  FROM "stage"."_customer" r
),
changes AS NOT MATERIALIZED (
SELECT *, NULL::bytea AS _before, 0 AS _step, false AS _again
  FROM keyed v WHERE _hd IS NOT NULL
),
starts AS NOT MATERIALIZED (
SELECT _hk, _line, '2026-03-02T00:00:00.000000Z'::timestamptz AS _at, '9999-12-31 00:00:00+00'::timestamptz AS _until,
       substr(_hd, 1, 16) AS _type2, substr(_hd, 16 + 1) AS _type1, "customer_id", "city", "name"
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
       _hk, _at, _until, _until = '9999-12-31 00:00:00+00'::timestamptz, false, _type2, _type1, "customer_id", "city", "name"
  FROM opened v
)
SELECT *, <batch>::bigint FROM new_rows v;

-- apply dim_customer
SELECT max("customer_sk") FROM "mart"."dim_customer";

-- apply pit_customer
WITH counted AS NOT MATERIALIZED (
SELECT batch_id, extract_dts, source FROM "dvload".batches
 WHERE (status = 'loaded' OR batch_id = <batch>)
   AND (source = ANY ('{"customer","phone","orders","payment","duplicate"}'::text[])
        OR batch_id IN (SELECT batch_id FROM "dvload".changes WHERE target = 'pit_customer'))
)
SELECT extract_dts, bool_or(batch_id <> 1),
       bool_or(batch_id <> 1 AND c.target IS NULL)
  FROM counted b
  LEFT JOIN (SELECT * FROM "dvload".changes WHERE target = 'pit_customer') c USING (batch_id)
 WHERE extract_dts >= '2026-03-02T00:00:00.000000Z' GROUP BY 1 ORDER BY 1;

-- apply pit_customer
DELETE FROM "vault"."pit_customer" WHERE snapshot_dts >= '2026-03-02T00:00:00.000000Z';

-- apply pit_customer
SELECT max(snapshot_dts) FROM "vault"."pit_customer" WHERE snapshot_dts < '2026-03-02 00:00:00+00';

-- apply pit_customer
WITH counted AS NOT MATERIALIZED (
SELECT batch_id, extract_dts, source FROM "dvload".batches
 WHERE (status = 'loaded' OR batch_id = <batch>)
   AND (source = ANY ('{"customer","phone","orders","payment","duplicate"}'::text[])
        OR batch_id IN (SELECT batch_id FROM "dvload".changes WHERE target = 'pit_customer'))
)
SELECT coalesce(array_agg(batch_id), '{}') FROM counted b
 WHERE extract_dts > '-infinity' AND extract_dts <= '2026-03-02 00:00:00+00';

-- apply pit_customer
INSERT INTO "vault"."pit_customer" ("hk_customer", "snapshot_dts", "sat_customer_hk", "sat_customer_load_dts", "sat_phone_hk", "sat_phone_load_dts")
WITH candidates AS NOT MATERIALIZED (
SELECT "hk_customer" AS _hk, "sat_customer_load_dts", "sat_phone_load_dts" FROM "vault"."pit_customer" WHERE snapshot_dts = '-infinity'
UNION ALL
SELECT "hk_customer" AS _hk, NULL::timestamptz AS "sat_customer_load_dts", NULL::timestamptz AS "sat_phone_load_dts" FROM "vault"."hub_customer" WHERE batch_id = ANY ('{<batches>}'::bigint[])
UNION ALL
SELECT "_hk" AS _hk, NULL::timestamptz AS "sat_customer_load_dts", NULL::timestamptz AS "sat_phone_load_dts" FROM "dvload"."hub_customer_seen" WHERE batch_id = ANY ('{<batches>}'::bigint[])
UNION ALL
SELECT "hk_customer" AS _hk, load_dts AS "sat_customer_load_dts", NULL::timestamptz AS "sat_phone_load_dts" FROM "dvload_rebuild"."sat_customer" WHERE batch_id = ANY ('{<batches>}'::bigint[])
UNION ALL
SELECT "hk_customer" AS _hk, NULL::timestamptz AS "sat_customer_load_dts", load_dts AS "sat_phone_load_dts" FROM "vault"."sat_phone" WHERE batch_id = ANY ('{<batches>}'::bigint[])
),
new_rows AS NOT MATERIALIZED (
SELECT _hk, '2026-03-02 00:00:00+00'::timestamptz, CASE WHEN max("sat_customer_load_dts") > '1900-01-01 00:00:00+00'::timestamptz THEN _hk ELSE '\x00000000000000000000000000000000'::bytea END AS "sat_customer_hk",
       coalesce(max("sat_customer_load_dts"), '1900-01-01 00:00:00+00'::timestamptz) AS "sat_customer_load_dts", CASE WHEN max("sat_phone_load_dts") > '1900-01-01 00:00:00+00'::timestamptz THEN _hk ELSE '\x00000000000000000000000000000000'::bytea END AS "sat_phone_hk",
       coalesce(max("sat_phone_load_dts"), '1900-01-01 00:00:00+00'::timestamptz) AS "sat_phone_load_dts"
  FROM candidates v GROUP BY _hk
)
SELECT * FROM new_rows v ORDER BY 1;

-- apply bridge_store_orders
WITH counted AS NOT MATERIALIZED (
SELECT batch_id, extract_dts, source FROM "dvload".batches
 WHERE (status = 'loaded' OR batch_id = <batch>)
   AND (source = ANY ('{"customer","orders"}'::text[])
        OR batch_id IN (SELECT batch_id FROM "dvload".changes WHERE target = 'bridge_store_orders'))
)
SELECT extract_dts, bool_or(batch_id <> 1),
       bool_or(batch_id <> 1 AND c.target IS NULL)
  FROM counted b
  LEFT JOIN (SELECT * FROM "dvload".changes WHERE target = 'bridge_store_orders') c USING (batch_id)
 WHERE extract_dts >= '2026-03-02T00:00:00.000000Z' GROUP BY 1 ORDER BY 1;

-- apply bridge_store_orders
DELETE FROM "vault"."bridge_store_orders" WHERE snapshot_dts >= '2026-03-02T00:00:00.000000Z';

-- apply bridge_store_orders
WITH counted AS NOT MATERIALIZED (
SELECT batch_id, extract_dts, source FROM "dvload".batches
 WHERE (status = 'loaded' OR batch_id = <batch>)
   AND (source = ANY ('{"customer","orders"}'::text[])
        OR batch_id IN (SELECT batch_id FROM "dvload".changes WHERE target = 'bridge_store_orders'))
)
SELECT coalesce(array_agg(batch_id), '{}') FROM counted b
 WHERE extract_dts > '-infinity' AND extract_dts <= '2026-03-02 00:00:00+00';

-- apply bridge_store_orders
CREATE TEMP TABLE "pg_temp"."relationships" ON COMMIT DROP AS
WITH last_states1 AS NOT MATERIALIZED (
SELECT DISTINCT ON ("hk_home_store") "hk_home_store" AS _hk, is_deleted
  FROM "vault"."sat_home_store" WHERE batch_id = ANY ('{<batches>}'::bigint[])
 ORDER BY "hk_home_store", load_dts DESC
),
open_keys AS NOT MATERIALIZED (
SELECT _hk FROM last_states1 e WHERE NOT is_deleted
)
SELECT "hk_store" AS _from, "hk_home_store" AS _link, "hk_customer" AS _to FROM "vault"."link_home_store" l
 WHERE "hk_store" <> '\x00000000000000000000000000000000'::bytea AND EXISTS (SELECT FROM open_keys o WHERE o._hk = l."hk_home_store");

-- apply bridge_store_orders
CREATE TEMP TABLE "pg_temp"."path" ON COMMIT DROP AS
WITH seen_keys AS NOT MATERIALIZED (
SELECT "hk_store" AS _hk, batch_id FROM "vault"."hub_store"
UNION ALL
SELECT _hk, batch_id FROM "dvload"."hub_store_seen"
),
path AS NOT MATERIALIZED (
SELECT DISTINCT _hk AS "hk_store" FROM seen_keys k WHERE batch_id = ANY ('{<batches>}'::bigint[])
)
SELECT p.*, coalesce(l._link, '\x00000000000000000000000000000000'::bytea) AS "hk_home_store",
       coalesce(l._to, '\x00000000000000000000000000000000'::bytea) AS "hk_customer"
  FROM path p LEFT JOIN "pg_temp"."relationships" l ON l._from = p."hk_store";

-- apply bridge_store_orders
CREATE TEMP TABLE "pg_temp"."relationships" ON COMMIT DROP AS
SELECT "hk_customer" AS _from, "hk_placed" AS _link, "hk_order" AS _to FROM "vault"."link_placed" l
 WHERE "hk_customer" <> '\x00000000000000000000000000000000'::bytea AND batch_id = ANY ('{<batches>}'::bigint[]);

-- apply bridge_store_orders
CREATE TEMP TABLE "pg_temp"."path" ON COMMIT DROP AS
SELECT p.*, coalesce(l._link, '\x00000000000000000000000000000000'::bytea) AS "hk_placed",
       coalesce(l._to, '\x00000000000000000000000000000000'::bytea) AS "hk_order"
  FROM "pg_temp"."path" p LEFT JOIN "pg_temp"."relationships" l ON l._from = p."hk_customer";

-- apply bridge_store_orders
INSERT INTO "vault"."bridge_store_orders" ("hk_store", "snapshot_dts", "hk_home_store", "hk_customer", "hk_placed", "hk_order")
WITH new_rows AS NOT MATERIALIZED (
SELECT "hk_store", '2026-03-02 00:00:00+00'::timestamptz, "hk_home_store", "hk_customer", "hk_placed", "hk_order" FROM "pg_temp"."path" p
)
SELECT * FROM new_rows v ORDER BY 1;

-- ======== source phone

-- diff hub_customer
CREATE TEMP TABLE "pg_temp"."found" ON COMMIT DROP AS
WITH mentions AS NOT MATERIALIZED (
SELECT "hk_customer" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "customer_id" AS "customer_id" FROM "stage"."_phone" r WHERE "hk_customer" <> '\x00000000000000000000000000000000'::bytea
),
keyed AS NOT MATERIALIZED (
SELECT _hk, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order, min(_line) AS _line, "customer_id"
  FROM mentions v GROUP BY _hk, "customer_id"
),
delivered AS NOT MATERIALIZED (
SELECT DISTINCT ON (_hk, _order) * FROM keyed v ORDER BY _hk, _order, _line
),
current AS NOT MATERIALIZED (
SELECT "hk_customer" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd FROM "vault"."hub_customer"
),
compared AS NOT MATERIALIZED (
SELECT v.*, c._hd AS _before
  FROM delivered v LEFT JOIN current c ON c._hk = v._hk
)
SELECT * FROM compared v WHERE _hd IS DISTINCT FROM _before;

-- diff hub_customer
CREATE TEMP TABLE "pg_temp"."newly_seen" ON COMMIT DROP AS
WITH mentions AS NOT MATERIALIZED (
SELECT "hk_customer" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "customer_id" AS "customer_id" FROM "stage"."_phone" r WHERE "hk_customer" <> '\x00000000000000000000000000000000'::bytea
),
keyed AS NOT MATERIALIZED (
SELECT _hk, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order, min(_line) AS _line, "customer_id"
  FROM mentions v GROUP BY _hk, "customer_id"
),
delivered AS NOT MATERIALIZED (
SELECT DISTINCT ON (_hk, _order) * FROM keyed v ORDER BY _hk, _order, _line
),
stored AS NOT MATERIALIZED (
SELECT "hk_customer" AS _hk, batch_id FROM "vault"."hub_customer"
),
beside_stored AS NOT MATERIALIZED (
SELECT v.*, c.batch_id AS _first_batch
  FROM delivered v LEFT JOIN stored c ON c._hk = v._hk
),
seen AS NOT MATERIALIZED (
SELECT _hk FROM "dvload"."hub_customer_seen" WHERE record_source = 'phone'::varchar
),
beside_seen AS NOT MATERIALIZED (
SELECT v.*, c._hk AS _seen
  FROM beside_stored v LEFT JOIN seen c ON c._hk = v._hk
)
SELECT _hk FROM beside_seen v
 WHERE (_first_batch = ANY (SELECT <batch>::bigint UNION ALL SELECT batch_id FROM "dvload".changes JOIN "dvload".batches b USING (batch_id) WHERE target = 'hub_customer' AND written > 0 AND b.source <> 'phone'::varchar)) IS TRUE AND _seen IS NULL;

-- diff hub_customer
CREATE TEMP TABLE "pg_temp"."new_spellings" ON COMMIT DROP AS
WITH mentions AS NOT MATERIALIZED (
SELECT "hk_customer" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "customer_id" AS "customer_id" FROM "stage"."_phone" r WHERE "hk_customer" <> '\x00000000000000000000000000000000'::bytea
),
keyed AS NOT MATERIALIZED (
SELECT _hk, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order, min(_line) AS _line, "customer_id"
  FROM mentions v GROUP BY _hk, "customer_id"
),
delivered AS NOT MATERIALIZED (
SELECT DISTINCT ON (_hk, _order) * FROM keyed v ORDER BY _hk, _order, _line
),
spelled AS NOT MATERIALIZED (
SELECT _hk, ARRAY[coalesce("customer_id"::text, '')] AS _spelled FROM delivered v
),
spellings AS NOT MATERIALIZED (
SELECT "hk_customer" AS _hk, ARRAY[coalesce("customer_id"::text, '')] AS _spelled FROM "vault"."hub_customer"
 WHERE NOT batch_id = ANY (SELECT <batch>::bigint UNION ALL SELECT batch_id FROM "dvload".changes JOIN "dvload".batches b USING (batch_id) WHERE target = 'hub_customer' AND written > 0 AND b.source <> 'phone'::varchar)
UNION ALL
SELECT _hk, _spelled FROM "dvload"."hub_customer_case" WHERE record_source = 'phone'::varchar
),
beside_spellings AS NOT MATERIALIZED (
SELECT v.*, c._hk AS _known
  FROM spelled v LEFT JOIN spellings c ON c._hk = v._hk
),
current AS NOT MATERIALIZED (
SELECT "hk_customer" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd FROM "vault"."hub_customer"
),
beside_hub AS NOT MATERIALIZED (
SELECT v.*, c._hk AS _in_hub
  FROM beside_spellings v LEFT JOIN current c ON c._hk = v._hk
)
SELECT _hk, _spelled FROM beside_hub v
 WHERE _known IS NULL AND _in_hub IS NOT NULL
   AND upper(_spelled::text) <> lower(_spelled::text);

-- diff sat_phone
CREATE TEMP TABLE "pg_temp"."found" ON COMMIT DROP AS
WITH keyed AS NOT MATERIALIZED (
SELECT "hk_customer" AS _hk, "hd_sat_phone" AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line, "kind" AS "kind", "number" AS "number"
  FROM "stage"."_phone" r
),
delivered AS NOT MATERIALIZED (
SELECT _hk, _order, min(_line) AS _line, count(DISTINCT _hd) AS _size,
       substr(sha256(string_agg(DISTINCT _hd, ''::bytea ORDER BY _hd)), 1, 16) AS _hd
  FROM keyed v GROUP BY _hk, _order
),
current AS NOT MATERIALIZED (
SELECT DISTINCT ON ("hk_customer") "hk_customer" AS _hk, CASE WHEN NOT is_deleted THEN hashdiff END AS _hd,
       sub_sequence AS _size
  FROM "dvload_rebuild"."sat_phone" ORDER BY "hk_customer" DESC, load_dts DESC, sub_sequence DESC
),
compared AS NOT MATERIALIZED (
SELECT v.*, c._hd AS _before
  FROM delivered v LEFT JOIN current c ON c._hk = v._hk
)
SELECT * FROM compared v WHERE _hd IS DISTINCT FROM _before;

-- diff sat_phone
WITH changes AS NOT MATERIALIZED (
SELECT *, 0 AS _step, false AS _again FROM "pg_temp"."found" v
)
SELECT count(*) FILTER (WHERE _before IS NULL),
       count(*) FILTER (WHERE _before <> _hd),
       count(*) FILTER (WHERE _hd IS NULL), count(*) FILTER (WHERE _line IS NULL)
  FROM changes v;

-- apply hub_customer
INSERT INTO "dvload"."hub_customer_case" (_hk, _spelled, record_source, "batch_id")
WITH new_rows AS NOT MATERIALIZED (
SELECT *, 'phone'::varchar FROM "pg_temp"."new_spellings" v
)
SELECT *, <batch>::bigint FROM new_rows v ORDER BY 1;

-- apply hub_customer
INSERT INTO "dvload"."hub_customer_seen" (_hk, record_source, "batch_id")
WITH new_rows AS NOT MATERIALIZED (
SELECT _hk, 'phone'::varchar FROM "pg_temp"."newly_seen" v
)
SELECT *, <batch>::bigint FROM new_rows v ORDER BY 1;

-- apply sat_phone
INSERT INTO "dvload_rebuild"."sat_phone" ("hk_customer", hashdiff, is_deleted, sub_sequence, "kind", "number", "load_dts", "extract_dts", "record_source", "batch_id")
WITH changes AS NOT MATERIALIZED (
SELECT *, 0 AS _step, false AS _again FROM "pg_temp"."found" v
),
keyed AS NOT MATERIALIZED (
SELECT "hk_customer" AS _hk, "hd_sat_phone" AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line, "kind" AS "kind", "number" AS "number"
  FROM "stage"."_phone" r
),
members AS NOT MATERIALIZED (
SELECT DISTINCT ON (_hk, _order, _hd) *,
       dense_rank() OVER (PARTITION BY _hk, _order ORDER BY _hd) AS _rank
  FROM keyed r ORDER BY _hk, _order, _hd, _line
),
new_rows AS NOT MATERIALIZED (
SELECT v._hk, coalesce(v._hd, '\x00000000000000000000000000000000'::bytea), v._hd IS NULL,
       coalesce(r._rank, 1)::integer, r."kind", r."number"
  FROM changes v LEFT JOIN members r
    ON r._hk = v._hk AND r._order = v._order AND (r._hd IS NULL) = (v._hd IS NULL)
)
SELECT *, '<now>'::timestamptz, '2026-03-02T00:00:00.000000Z'::timestamptz, 'phone'::varchar, <batch>::bigint FROM new_rows v ORDER BY 1;

-- apply pit_customer
WITH counted AS NOT MATERIALIZED (
SELECT batch_id, extract_dts, source FROM "dvload".batches
 WHERE (status = 'loaded' OR batch_id = <batch>)
   AND (source = ANY ('{"customer","phone","orders","payment","duplicate"}'::text[])
        OR batch_id IN (SELECT batch_id FROM "dvload".changes WHERE target = 'pit_customer'))
)
SELECT extract_dts, bool_or(batch_id <> 2),
       bool_or(batch_id <> 2 AND c.target IS NULL)
  FROM counted b
  LEFT JOIN (SELECT * FROM "dvload".changes WHERE target = 'pit_customer') c USING (batch_id)
 WHERE extract_dts >= '2026-03-02T00:00:00.000000Z' GROUP BY 1 ORDER BY 1;

-- apply pit_customer
CREATE TEMP TABLE "pg_temp"."arrived" ON COMMIT DROP AS
WITH candidates AS NOT MATERIALIZED (
SELECT "hk_customer" AS _hk, NULL::timestamptz AS "sat_customer_load_dts", NULL::timestamptz AS "sat_phone_load_dts" FROM "vault"."hub_customer" WHERE batch_id = ANY (ARRAY[2::bigint]::bigint[])
UNION ALL
SELECT "_hk" AS _hk, NULL::timestamptz AS "sat_customer_load_dts", NULL::timestamptz AS "sat_phone_load_dts" FROM "dvload"."hub_customer_seen" WHERE batch_id = ANY (ARRAY[2::bigint]::bigint[])
UNION ALL
SELECT "hk_customer" AS _hk, NULL::timestamptz AS "sat_customer_load_dts", load_dts AS "sat_phone_load_dts" FROM "dvload_rebuild"."sat_phone" WHERE batch_id = ANY (ARRAY[2::bigint]::bigint[])
)
SELECT _hk, CASE WHEN max("sat_customer_load_dts") > '1900-01-01 00:00:00+00'::timestamptz THEN _hk ELSE '\x00000000000000000000000000000000'::bytea END AS "sat_customer_hk",
       coalesce(max("sat_customer_load_dts"), '1900-01-01 00:00:00+00'::timestamptz) AS "sat_customer_load_dts", CASE WHEN max("sat_phone_load_dts") > '1900-01-01 00:00:00+00'::timestamptz THEN _hk ELSE '\x00000000000000000000000000000000'::bytea END AS "sat_phone_hk",
       coalesce(max("sat_phone_load_dts"), '1900-01-01 00:00:00+00'::timestamptz) AS "sat_phone_load_dts" FROM candidates v GROUP BY _hk;

-- apply pit_customer
INSERT INTO "vault"."pit_customer" AS p ("hk_customer", "snapshot_dts", "sat_customer_hk", "sat_customer_load_dts", "sat_phone_hk", "sat_phone_load_dts")
SELECT _hk, unnest('{"2026-03-02 00:00:00+00"}'::timestamptz[]), "sat_customer_hk", "sat_customer_load_dts", "sat_phone_hk", "sat_phone_load_dts" FROM "pg_temp"."arrived" v
    ON CONFLICT (snapshot_dts, "hk_customer") DO NOTHING;

-- apply pit_customer
INSERT INTO "vault"."pit_customer" AS p ("hk_customer", "snapshot_dts", "sat_customer_hk", "sat_customer_load_dts", "sat_phone_hk", "sat_phone_load_dts")
SELECT _hk, unnest('{"2026-03-02 00:00:00+00"}'::timestamptz[]), "sat_customer_hk", "sat_customer_load_dts", "sat_phone_hk", "sat_phone_load_dts" FROM "pg_temp"."arrived" v
    ON CONFLICT (snapshot_dts, "hk_customer") DO UPDATE
   SET "sat_customer_hk" = CASE WHEN excluded."sat_customer_load_dts" > p."sat_customer_load_dts" THEN excluded."sat_customer_hk" ELSE p."sat_customer_hk" END,
       "sat_customer_load_dts" = greatest(p."sat_customer_load_dts", excluded."sat_customer_load_dts"), "sat_phone_hk" = CASE WHEN excluded."sat_phone_load_dts" > p."sat_phone_load_dts" THEN excluded."sat_phone_hk" ELSE p."sat_phone_hk" END,
       "sat_phone_load_dts" = greatest(p."sat_phone_load_dts", excluded."sat_phone_load_dts")
 WHERE NOT (p."sat_customer_load_dts" >= excluded."sat_customer_load_dts" AND p."sat_phone_load_dts" >= excluded."sat_phone_load_dts");

-- ======== source duplicate

-- diff hub_customer
CREATE TEMP TABLE "pg_temp"."found" ON COMMIT DROP AS
WITH mentions AS NOT MATERIALIZED (
SELECT "hk_master" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "master_id" AS "customer_id" FROM "stage"."_duplicate" r WHERE "hk_master" <> '\x00000000000000000000000000000000'::bytea
UNION ALL
SELECT "hk_duplicate" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "duplicate_id" AS "customer_id" FROM "stage"."_duplicate" r WHERE "hk_duplicate" <> '\x00000000000000000000000000000000'::bytea
),
keyed AS NOT MATERIALIZED (
SELECT _hk, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order, min(_line) AS _line, "customer_id"
  FROM mentions v GROUP BY _hk, "customer_id"
),
delivered AS NOT MATERIALIZED (
SELECT DISTINCT ON (_hk, _order) * FROM keyed v ORDER BY _hk, _order, _line
),
current AS NOT MATERIALIZED (
SELECT "hk_customer" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd FROM "vault"."hub_customer"
),
compared AS NOT MATERIALIZED (
SELECT v.*, c._hd AS _before
  FROM delivered v LEFT JOIN current c ON c._hk = v._hk
)
SELECT * FROM compared v WHERE _hd IS DISTINCT FROM _before;

-- diff hub_customer
CREATE TEMP TABLE "pg_temp"."newly_seen" ON COMMIT DROP AS
WITH mentions AS NOT MATERIALIZED (
SELECT "hk_master" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "master_id" AS "customer_id" FROM "stage"."_duplicate" r WHERE "hk_master" <> '\x00000000000000000000000000000000'::bytea
UNION ALL
SELECT "hk_duplicate" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "duplicate_id" AS "customer_id" FROM "stage"."_duplicate" r WHERE "hk_duplicate" <> '\x00000000000000000000000000000000'::bytea
),
keyed AS NOT MATERIALIZED (
SELECT _hk, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order, min(_line) AS _line, "customer_id"
  FROM mentions v GROUP BY _hk, "customer_id"
),
delivered AS NOT MATERIALIZED (
SELECT DISTINCT ON (_hk, _order) * FROM keyed v ORDER BY _hk, _order, _line
),
stored AS NOT MATERIALIZED (
SELECT "hk_customer" AS _hk, batch_id FROM "vault"."hub_customer"
),
beside_stored AS NOT MATERIALIZED (
SELECT v.*, c.batch_id AS _first_batch
  FROM delivered v LEFT JOIN stored c ON c._hk = v._hk
),
seen AS NOT MATERIALIZED (
SELECT _hk FROM "dvload"."hub_customer_seen" WHERE record_source = 'duplicate'::varchar
),
beside_seen AS NOT MATERIALIZED (
SELECT v.*, c._hk AS _seen
  FROM beside_stored v LEFT JOIN seen c ON c._hk = v._hk
)
SELECT _hk FROM beside_seen v
 WHERE (_first_batch = ANY (SELECT <batch>::bigint UNION ALL SELECT batch_id FROM "dvload".changes JOIN "dvload".batches b USING (batch_id) WHERE target = 'hub_customer' AND written > 0 AND b.source <> 'duplicate'::varchar)) IS TRUE AND _seen IS NULL;

-- diff hub_customer
CREATE TEMP TABLE "pg_temp"."new_spellings" ON COMMIT DROP AS
WITH mentions AS NOT MATERIALIZED (
SELECT "hk_master" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "master_id" AS "customer_id" FROM "stage"."_duplicate" r WHERE "hk_master" <> '\x00000000000000000000000000000000'::bytea
UNION ALL
SELECT "hk_duplicate" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "duplicate_id" AS "customer_id" FROM "stage"."_duplicate" r WHERE "hk_duplicate" <> '\x00000000000000000000000000000000'::bytea
),
keyed AS NOT MATERIALIZED (
SELECT _hk, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order, min(_line) AS _line, "customer_id"
  FROM mentions v GROUP BY _hk, "customer_id"
),
delivered AS NOT MATERIALIZED (
SELECT DISTINCT ON (_hk, _order) * FROM keyed v ORDER BY _hk, _order, _line
),
spelled AS NOT MATERIALIZED (
SELECT _hk, ARRAY[coalesce("customer_id"::text, '')] AS _spelled FROM delivered v
),
spellings AS NOT MATERIALIZED (
SELECT "hk_customer" AS _hk, ARRAY[coalesce("customer_id"::text, '')] AS _spelled FROM "vault"."hub_customer"
 WHERE NOT batch_id = ANY (SELECT <batch>::bigint UNION ALL SELECT batch_id FROM "dvload".changes JOIN "dvload".batches b USING (batch_id) WHERE target = 'hub_customer' AND written > 0 AND b.source <> 'duplicate'::varchar)
UNION ALL
SELECT _hk, _spelled FROM "dvload"."hub_customer_case" WHERE record_source = 'duplicate'::varchar
),
beside_spellings AS NOT MATERIALIZED (
SELECT v.*, c._hk AS _known
  FROM spelled v LEFT JOIN spellings c ON c._hk = v._hk
),
current AS NOT MATERIALIZED (
SELECT "hk_customer" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd FROM "vault"."hub_customer"
),
beside_hub AS NOT MATERIALIZED (
SELECT v.*, c._hk AS _in_hub
  FROM beside_spellings v LEFT JOIN current c ON c._hk = v._hk
)
SELECT _hk, _spelled FROM beside_hub v
 WHERE _known IS NULL AND _in_hub IS NOT NULL
   AND upper(_spelled::text) <> lower(_spelled::text);

-- apply hub_customer
INSERT INTO "dvload"."hub_customer_case" (_hk, _spelled, record_source, "batch_id")
WITH new_rows AS NOT MATERIALIZED (
SELECT *, 'duplicate'::varchar FROM "pg_temp"."new_spellings" v
)
SELECT *, <batch>::bigint FROM new_rows v ORDER BY 1;

-- apply hub_customer
INSERT INTO "dvload"."hub_customer_seen" (_hk, record_source, "batch_id")
WITH new_rows AS NOT MATERIALIZED (
SELECT _hk, 'duplicate'::varchar FROM "pg_temp"."newly_seen" v
)
SELECT *, <batch>::bigint FROM new_rows v ORDER BY 1;

-- apply link_same_customer
INSERT INTO "vault"."link_same_customer" ("hk_same_customer", "hk_master", "hk_duplicate", "load_dts", "record_source", "batch_id")
WITH keyed AS NOT MATERIALIZED (
SELECT "hk_same_customer" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line, coalesce("hk_master", '\x00000000000000000000000000000000'::bytea) AS "hk_master", coalesce("hk_duplicate", '\x00000000000000000000000000000000'::bytea) AS "hk_duplicate"
  FROM "stage"."_duplicate" r
 WHERE "hk_same_customer" <> '\x00000000000000000000000000000000'::bytea AND NOT (false)
),
changes AS NOT MATERIALIZED (
SELECT *, NULL::bytea AS _before, 0 AS _step, false AS _again
  FROM keyed v WHERE _hd IS NOT NULL
),
new_rows AS NOT MATERIALIZED (
SELECT _hk, "hk_master", "hk_duplicate" FROM changes v
)
SELECT *, '<now>'::timestamptz, 'duplicate'::varchar, <batch>::bigint FROM new_rows v ORDER BY 1;

-- apply sat_same_customer
INSERT INTO "vault"."sat_same_customer" ("hk_same_customer", hashdiff, is_deleted, "load_dts", "extract_dts", "record_source", "batch_id")
WITH keyed AS NOT MATERIALIZED (
SELECT "hk_same_customer" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line
  FROM "stage"."_duplicate" r
),
changes AS NOT MATERIALIZED (
SELECT *, NULL::bytea AS _before, 0 AS _step, false AS _again
  FROM keyed v WHERE _hd IS NOT NULL
),
new_rows AS NOT MATERIALIZED (
SELECT _hk, coalesce(_hd, '\x00000000000000000000000000000000'::bytea), _hd IS NULL FROM changes v
)
SELECT *, '<now>'::timestamptz, '2026-03-02T00:00:00.000000Z'::timestamptz, 'duplicate'::varchar, <batch>::bigint FROM new_rows v ORDER BY 1;

-- apply pit_customer
WITH counted AS NOT MATERIALIZED (
SELECT batch_id, extract_dts, source FROM "dvload".batches
 WHERE (status = 'loaded' OR batch_id = <batch>)
   AND (source = ANY ('{"customer","phone","orders","payment","duplicate"}'::text[])
        OR batch_id IN (SELECT batch_id FROM "dvload".changes WHERE target = 'pit_customer'))
)
SELECT extract_dts, bool_or(batch_id <> 3),
       bool_or(batch_id <> 3 AND c.target IS NULL)
  FROM counted b
  LEFT JOIN (SELECT * FROM "dvload".changes WHERE target = 'pit_customer') c USING (batch_id)
 WHERE extract_dts >= '2026-03-02T00:00:00.000000Z' GROUP BY 1 ORDER BY 1;

-- apply pit_customer
CREATE TEMP TABLE "pg_temp"."arrived" ON COMMIT DROP AS
WITH candidates AS NOT MATERIALIZED (
SELECT "hk_customer" AS _hk, NULL::timestamptz AS "sat_customer_load_dts", NULL::timestamptz AS "sat_phone_load_dts" FROM "vault"."hub_customer" WHERE batch_id = ANY (ARRAY[3::bigint]::bigint[])
UNION ALL
SELECT "_hk" AS _hk, NULL::timestamptz AS "sat_customer_load_dts", NULL::timestamptz AS "sat_phone_load_dts" FROM "dvload"."hub_customer_seen" WHERE batch_id = ANY (ARRAY[3::bigint]::bigint[])
)
SELECT _hk, CASE WHEN max("sat_customer_load_dts") > '1900-01-01 00:00:00+00'::timestamptz THEN _hk ELSE '\x00000000000000000000000000000000'::bytea END AS "sat_customer_hk",
       coalesce(max("sat_customer_load_dts"), '1900-01-01 00:00:00+00'::timestamptz) AS "sat_customer_load_dts", CASE WHEN max("sat_phone_load_dts") > '1900-01-01 00:00:00+00'::timestamptz THEN _hk ELSE '\x00000000000000000000000000000000'::bytea END AS "sat_phone_hk",
       coalesce(max("sat_phone_load_dts"), '1900-01-01 00:00:00+00'::timestamptz) AS "sat_phone_load_dts" FROM candidates v GROUP BY _hk;

-- apply pit_customer
INSERT INTO "vault"."pit_customer" AS p ("hk_customer", "snapshot_dts", "sat_customer_hk", "sat_customer_load_dts", "sat_phone_hk", "sat_phone_load_dts")
SELECT _hk, unnest('{"2026-03-02 00:00:00+00"}'::timestamptz[]), "sat_customer_hk", "sat_customer_load_dts", "sat_phone_hk", "sat_phone_load_dts" FROM "pg_temp"."arrived" v
    ON CONFLICT (snapshot_dts, "hk_customer") DO NOTHING;

-- apply pit_customer
INSERT INTO "vault"."pit_customer" AS p ("hk_customer", "snapshot_dts", "sat_customer_hk", "sat_customer_load_dts", "sat_phone_hk", "sat_phone_load_dts")
SELECT _hk, unnest('{"2026-03-02 00:00:00+00"}'::timestamptz[]), "sat_customer_hk", "sat_customer_load_dts", "sat_phone_hk", "sat_phone_load_dts" FROM "pg_temp"."arrived" v
    ON CONFLICT (snapshot_dts, "hk_customer") DO UPDATE
   SET "sat_customer_hk" = CASE WHEN excluded."sat_customer_load_dts" > p."sat_customer_load_dts" THEN excluded."sat_customer_hk" ELSE p."sat_customer_hk" END,
       "sat_customer_load_dts" = greatest(p."sat_customer_load_dts", excluded."sat_customer_load_dts"), "sat_phone_hk" = CASE WHEN excluded."sat_phone_load_dts" > p."sat_phone_load_dts" THEN excluded."sat_phone_hk" ELSE p."sat_phone_hk" END,
       "sat_phone_load_dts" = greatest(p."sat_phone_load_dts", excluded."sat_phone_load_dts")
 WHERE NOT (p."sat_customer_load_dts" >= excluded."sat_customer_load_dts" AND p."sat_phone_load_dts" >= excluded."sat_phone_load_dts");

-- ======== source product

-- diff hub_product
CREATE TEMP TABLE "pg_temp"."found" ON COMMIT DROP AS
WITH mentions AS NOT MATERIALIZED (
SELECT "hk_product" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "product_id" AS "product_id" FROM "stage"."_product" r WHERE "hk_product" <> '\x00000000000000000000000000000000'::bytea
),
keyed AS NOT MATERIALIZED (
SELECT _hk, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order, min(_line) AS _line, "product_id"
  FROM mentions v GROUP BY _hk, "product_id"
),
delivered AS NOT MATERIALIZED (
SELECT DISTINCT ON (_hk, _order) * FROM keyed v ORDER BY _hk, _order, _line
),
current AS NOT MATERIALIZED (
SELECT "hk_product" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd FROM "vault"."hub_product"
),
compared AS NOT MATERIALIZED (
SELECT v.*, c._hd AS _before
  FROM delivered v LEFT JOIN current c ON c._hk = v._hk
)
SELECT * FROM compared v WHERE _hd IS DISTINCT FROM _before;

-- diff sat_product
WITH keyed AS NOT MATERIALIZED (
SELECT "hk_product" AS _hk, CASE WHEN NOT (btrim("op") IS NOT DISTINCT FROM 'D') THEN "hd_sat_product" END AS _hd, _t0 AS _order, ((_part::bigint << 40) + line_number) AS _line, CASE WHEN NOT (btrim("op") IS NOT DISTINCT FROM 'D') THEN "name" END AS "name", CASE WHEN NOT (btrim("op") IS NOT DISTINCT FROM 'D') THEN _t1 END AS "price", _t0 AS "changed_at", CASE WHEN btrim("op") IS NOT DISTINCT FROM 'D' THEN ARRAY["product_id"]::text[] END AS "_business_key"
  FROM "stage"."_product" r
),
lines AS (SELECT _hk, _order, _line, _hd AS _value FROM keyed v),
beside_first AS (
    SELECT _line, _value, first_value(_value) OVER w AS _first,
           first_value(_line) OVER w AS _first_line
      FROM lines v WINDOW w AS (PARTITION BY _hk, _order ORDER BY _line))
SELECT _first_line, _line, _first, _value FROM beside_first v
 WHERE _value IS DISTINCT FROM _first
 ORDER BY _line LIMIT 1;

-- diff sat_product
CREATE TEMP TABLE "pg_temp"."found" ON COMMIT DROP AS
WITH keyed AS NOT MATERIALIZED (
SELECT "hk_product" AS _hk, CASE WHEN NOT (btrim("op") IS NOT DISTINCT FROM 'D') THEN "hd_sat_product" END AS _hd, _t0 AS _order, ((_part::bigint << 40) + line_number) AS _line, CASE WHEN NOT (btrim("op") IS NOT DISTINCT FROM 'D') THEN "name" END AS "name", CASE WHEN NOT (btrim("op") IS NOT DISTINCT FROM 'D') THEN _t1 END AS "price", _t0 AS "changed_at", CASE WHEN btrim("op") IS NOT DISTINCT FROM 'D' THEN ARRAY["product_id"]::text[] END AS "_business_key"
  FROM "stage"."_product" r
),
delivered AS NOT MATERIALIZED (
SELECT DISTINCT ON (_hk, _order) * FROM keyed v ORDER BY _hk, _order, _line
),
current AS NOT MATERIALIZED (
SELECT DISTINCT ON ("hk_product") "hk_product" AS _hk, CASE WHEN NOT is_deleted THEN hashdiff END AS _hd
  FROM "vault"."sat_product" ORDER BY "hk_product" DESC, load_dts DESC
),
compared AS NOT MATERIALIZED (
SELECT v.*, c._hd AS _stored
  FROM delivered v LEFT JOIN current c ON c._hk = v._hk
),
newest_for_dated AS NOT MATERIALIZED (
SELECT DISTINCT ON (_hk) _hk, _order FROM "dvload"."sat_product_trail" ORDER BY _hk DESC, _order DESC
),
dated AS NOT MATERIALIZED (
SELECT v.*, c._order AS _newest
  FROM compared v LEFT JOIN newest_for_dated c ON c._hk = v._hk
),
new_events AS (
    SELECT *, (_order = _newest) IS TRUE AS _again FROM dated v
     WHERE _newest IS NULL OR _order > _newest
        OR false AND _order = _newest AND _stored IS NULL)
SELECT *, CASE WHEN row_number() OVER w = 1 THEN _stored ELSE lag(_hd) OVER w END AS _before,
       row_number() OVER w = 1 OR lead(_order) OVER w IS NULL AS _edge
  FROM new_events v
WINDOW w AS (PARTITION BY _hk ORDER BY _order);

-- diff sat_product
CREATE TEMP TABLE "pg_temp"."rejections" ON COMMIT DROP AS
WITH keyed AS NOT MATERIALIZED (
SELECT "hk_product" AS _hk, CASE WHEN NOT (btrim("op") IS NOT DISTINCT FROM 'D') THEN "hd_sat_product" END AS _hd, _t0 AS _order, ((_part::bigint << 40) + line_number) AS _line, CASE WHEN NOT (btrim("op") IS NOT DISTINCT FROM 'D') THEN "name" END AS "name", CASE WHEN NOT (btrim("op") IS NOT DISTINCT FROM 'D') THEN _t1 END AS "price", _t0 AS "changed_at", CASE WHEN btrim("op") IS NOT DISTINCT FROM 'D' THEN ARRAY["product_id"]::text[] END AS "_business_key"
  FROM "stage"."_product" r
),
delivered AS NOT MATERIALIZED (
SELECT DISTINCT ON (_hk, _order) * FROM keyed v ORDER BY _hk, _order, _line
),
newest_for_dated AS NOT MATERIALIZED (
SELECT DISTINCT ON (_hk) _hk, _order FROM "dvload"."sat_product_trail" ORDER BY _hk DESC, _order DESC
),
dated AS NOT MATERIALIZED (
SELECT v.*, c._order AS _newest
  FROM delivered v LEFT JOIN newest_for_dated c ON c._hk = v._hk
),
contradicted AS (
    SELECT v._hk, v._order FROM dated v
      LEFT JOIN LATERAL (SELECT _hd FROM "dvload"."sat_product_trail" h
                          WHERE h._hk = v._hk AND h._order <= v._order
                          ORDER BY h._order DESC LIMIT 1) h ON true
     WHERE v._order <= v._newest AND v._hd IS DISTINCT FROM h._hd
       AND (v._hd IS NULL OR h._hd IS DISTINCT FROM ''))
SELECT r._line, 'is no newer by "changed_at" than what sat_product has for its key, and differs from what it had at that point'::text AS reason
  FROM keyed r JOIN contradicted v ON v._hk = r._hk AND v._order = r._order;

-- diff sat_product
WITH changes AS NOT MATERIALIZED (
SELECT *, (row_number() OVER (PARTITION BY _hk ORDER BY _order) - 1)::integer AS _step
  FROM "pg_temp"."found" v WHERE _hd IS DISTINCT FROM _before
)
SELECT count(*) FILTER (WHERE _before IS NULL),
       count(*) FILTER (WHERE _before <> _hd),
       count(*) FILTER (WHERE _hd IS NULL), count(*) FILTER (WHERE _line IS NULL)
  FROM changes v;

-- diff dim_product
WITH keyed AS NOT MATERIALIZED (
SELECT "hk_product" AS _hk, CASE WHEN NOT (btrim("op") IS NOT DISTINCT FROM 'D') THEN "hd_dim_product_type2" || "hd_dim_product_type1" END AS _hd, _t0 AS _order, ((_part::bigint << 40) + line_number) AS _line, "product_id" AS "product_id", CASE WHEN NOT (btrim("op") IS NOT DISTINCT FROM 'D') THEN _t1 END AS "price", CASE WHEN NOT (btrim("op") IS NOT DISTINCT FROM 'D') THEN "name" END AS "name", CASE WHEN btrim("op") IS NOT DISTINCT FROM 'D' THEN ARRAY["product_id"]::text[] END AS "_business_key"
  FROM "stage"."_product" r
),
lines AS (SELECT _hk, _order, _line, _hd AS _value FROM keyed v),
beside_first AS (
    SELECT _line, _value, first_value(_value) OVER w AS _first,
           first_value(_line) OVER w AS _first_line
      FROM lines v WINDOW w AS (PARTITION BY _hk, _order ORDER BY _line))
SELECT _first_line, _line, _first, _value FROM beside_first v
 WHERE _value IS DISTINCT FROM _first
 ORDER BY _line LIMIT 1;

-- diff dim_product
CREATE TEMP TABLE "pg_temp"."found" ON COMMIT DROP AS
WITH keyed AS NOT MATERIALIZED (
SELECT "hk_product" AS _hk, CASE WHEN NOT (btrim("op") IS NOT DISTINCT FROM 'D') THEN "hd_dim_product_type2" || "hd_dim_product_type1" END AS _hd, _t0 AS _order, ((_part::bigint << 40) + line_number) AS _line, "product_id" AS "product_id", CASE WHEN NOT (btrim("op") IS NOT DISTINCT FROM 'D') THEN _t1 END AS "price", CASE WHEN NOT (btrim("op") IS NOT DISTINCT FROM 'D') THEN "name" END AS "name", CASE WHEN btrim("op") IS NOT DISTINCT FROM 'D' THEN ARRAY["product_id"]::text[] END AS "_business_key"
  FROM "stage"."_product" r
),
delivered AS NOT MATERIALIZED (
SELECT DISTINCT ON (_hk, _order) * FROM keyed v ORDER BY _hk, _order, _line
),
current AS NOT MATERIALIZED (
SELECT "hk_product" AS _hk, "hd_dim_product_type2" || "hd_dim_product_type1" AS _hd FROM "mart"."dim_product"
 WHERE is_current AND NOT is_inferred
),
compared AS NOT MATERIALIZED (
SELECT v.*, c._hd AS _stored
  FROM delivered v LEFT JOIN current c ON c._hk = v._hk
),
newest_for_dated AS NOT MATERIALIZED (
SELECT DISTINCT ON (_hk) _hk, _order FROM "dvload"."dim_product_trail" ORDER BY _hk DESC, _order DESC
),
dated AS NOT MATERIALIZED (
SELECT v.*, c._order AS _newest
  FROM compared v LEFT JOIN newest_for_dated c ON c._hk = v._hk
),
new_events AS (
    SELECT *, (_order = _newest) IS TRUE AS _again FROM dated v
     WHERE _newest IS NULL OR _order > _newest
        OR false AND _order = _newest AND _stored IS NULL)
SELECT *, CASE WHEN row_number() OVER w = 1 THEN _stored ELSE lag(_hd) OVER w END AS _before,
       row_number() OVER w = 1 OR lead(_order) OVER w IS NULL AS _edge
  FROM new_events v
WINDOW w AS (PARTITION BY _hk ORDER BY _order);

-- diff dim_product
CREATE TEMP TABLE "pg_temp"."rejections" ON COMMIT DROP AS
WITH keyed AS NOT MATERIALIZED (
SELECT "hk_product" AS _hk, CASE WHEN NOT (btrim("op") IS NOT DISTINCT FROM 'D') THEN "hd_dim_product_type2" || "hd_dim_product_type1" END AS _hd, _t0 AS _order, ((_part::bigint << 40) + line_number) AS _line, "product_id" AS "product_id", CASE WHEN NOT (btrim("op") IS NOT DISTINCT FROM 'D') THEN _t1 END AS "price", CASE WHEN NOT (btrim("op") IS NOT DISTINCT FROM 'D') THEN "name" END AS "name", CASE WHEN btrim("op") IS NOT DISTINCT FROM 'D' THEN ARRAY["product_id"]::text[] END AS "_business_key"
  FROM "stage"."_product" r
),
delivered AS NOT MATERIALIZED (
SELECT DISTINCT ON (_hk, _order) * FROM keyed v ORDER BY _hk, _order, _line
),
newest_for_dated AS NOT MATERIALIZED (
SELECT DISTINCT ON (_hk) _hk, _order FROM "dvload"."dim_product_trail" ORDER BY _hk DESC, _order DESC
),
dated AS NOT MATERIALIZED (
SELECT v.*, c._order AS _newest
  FROM delivered v LEFT JOIN newest_for_dated c ON c._hk = v._hk
),
contradicted AS (
    SELECT v._hk, v._order FROM dated v
      LEFT JOIN LATERAL (SELECT _hd FROM "dvload"."dim_product_trail" h
                          WHERE h._hk = v._hk AND h._order <= v._order
                          ORDER BY h._order DESC LIMIT 1) h ON true
     WHERE v._order <= v._newest AND v._hd IS DISTINCT FROM h._hd
       AND (v._hd IS NULL OR h._hd IS DISTINCT FROM ''))
SELECT r._line, 'is no newer by "changed_at" than what dim_product has for its key, and differs from what it had at that point'::text AS reason
  FROM keyed r JOIN contradicted v ON v._hk = r._hk AND v._order = r._order;

-- diff dim_product
WITH changes AS NOT MATERIALIZED (
SELECT *, (row_number() OVER (PARTITION BY _hk ORDER BY _order) - 1)::integer AS _step
  FROM "pg_temp"."found" v WHERE _hd IS DISTINCT FROM _before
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
SELECT *, (row_number() OVER (PARTITION BY _hk ORDER BY _order) - 1)::integer AS _step
  FROM "pg_temp"."found" v WHERE _hd IS DISTINCT FROM _before
),
last_bounds AS NOT MATERIALIZED (
SELECT _hk, max(CASE WHEN is_current THEN valid_from ELSE valid_to END) AS _last_bound,
       bool_or(is_current) AS _open
  FROM "pg_temp"."old" WHERE NOT is_inferred GROUP BY _hk
),
moments AS NOT MATERIALIZED (
SELECT v._hk, v._hd, v._step, v._line, v."product_id", v."price", v."name",
       greatest(
           min(CASE WHEN _again IS FALSE THEN _order::timestamptz ELSE '2026-03-02T00:00:00.000000Z'::timestamptz END)
               OVER (PARTITION BY v._hk ORDER BY _step DESC),
           CASE WHEN b._open AND bool_or(v._hd IS NULL) OVER (PARTITION BY v._hk ORDER BY _step)
                THEN b._last_bound + interval '1 microsecond' ELSE b._last_bound END) AS _at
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

-- apply hub_product
INSERT INTO "vault"."hub_product" ("hk_product", "product_id", "load_dts", "record_source", "batch_id")
WITH changes AS NOT MATERIALIZED (
SELECT *, 0 AS _step, false AS _again FROM "pg_temp"."found" v
),
new_rows AS NOT MATERIALIZED (
SELECT _hk, "product_id" FROM changes v
)
SELECT *, '<now>'::timestamptz, 'product'::varchar, <batch>::bigint FROM new_rows v ORDER BY 1;

-- apply sat_product
INSERT INTO "vault"."sat_product" ("hk_product", "load_dts", hashdiff, is_deleted, "name", "price", "changed_at", "extract_dts", "record_source", "batch_id")
WITH changes AS NOT MATERIALIZED (
SELECT *, (row_number() OVER (PARTITION BY _hk ORDER BY _order) - 1)::integer AS _step
  FROM "pg_temp"."found" v WHERE _hd IS DISTINCT FROM _before
),
new_rows AS NOT MATERIALIZED (
SELECT _hk, '<now>'::timestamptz + _step * interval '1 microsecond', coalesce(_hd, '\x00000000000000000000000000000000'::bytea), _hd IS NULL, "name", "price", "changed_at" FROM changes v
)
SELECT *, '2026-03-02T00:00:00.000000Z'::timestamptz, 'product'::varchar, <batch>::bigint FROM new_rows v ORDER BY 1;

-- apply sat_product
INSERT INTO "dvload"."sat_product_trail" (_hk, _order, _hd, _business_key, "batch_id")
WITH new_rows AS NOT MATERIALIZED (
SELECT _hk, _order, _hd, _business_key FROM "pg_temp"."found" v
 WHERE NOT _again AND (_edge OR _hd IS DISTINCT FROM _before)
)
SELECT *, <batch>::bigint FROM new_rows v ORDER BY 1;

-- apply dim_product
INSERT INTO "mart"."dim_product" ("product_sk", "hk_product", valid_from, valid_to, is_current, is_inferred, "hd_dim_product_type2", "hd_dim_product_type1", "product_id", "price", "name", "batch_id")
WITH starts AS NOT MATERIALIZED (
SELECT *, coalesce(lead(_at) OVER w, '9999-12-31 00:00:00+00'::timestamptz) AS _until, row_number() OVER w = 1 AS _first
  FROM "pg_temp"."timeline" WHERE _bound WINDOW w AS (PARTITION BY _hk ORDER BY _at)
),
recalled AS NOT MATERIALIZED (
SELECT *, NULL::bigint AS _former FROM starts v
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
SELECT coalesce(_sk, 0 + count(*) FILTER (WHERE _sk IS NULL)
                                  OVER (ORDER BY _line, _hk ROWS UNBOUNDED PRECEDING)),
       _hk, _at, _until, _until = '9999-12-31 00:00:00+00'::timestamptz, false, _type2, _type1, "product_id", "price", "name"
  FROM opened v
)
SELECT *, <batch>::bigint FROM new_rows v;

-- apply dim_product
SELECT max("product_sk") FROM "mart"."dim_product";

-- apply dim_product
INSERT INTO "dvload"."dim_product_trail" (_hk, _order, _hd, _business_key, "batch_id")
WITH new_rows AS NOT MATERIALIZED (
SELECT _hk, _order, _hd, _business_key FROM "pg_temp"."found" v
 WHERE NOT _again AND (_edge OR _hd IS DISTINCT FROM _before)
)
SELECT *, <batch>::bigint FROM new_rows v ORDER BY 1;

-- apply dim_product
SELECT (SELECT min(_start) FROM "pg_temp"."members"),
       EXISTS (SELECT FROM "pg_temp"."touched" v WHERE _replaced
                  AND (SELECT true FROM "mart"."dim_product" c WHERE c."product_sk" = v._sk) IS NULL);

-- ======== source orders

-- diff hub_customer
CREATE TEMP TABLE "pg_temp"."found" ON COMMIT DROP AS
WITH mentions AS NOT MATERIALIZED (
SELECT "hk_customer" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "customer_id" AS "customer_id" FROM "stage"."_orders" r WHERE "hk_customer" <> '\x00000000000000000000000000000000'::bytea
),
keyed AS NOT MATERIALIZED (
SELECT *, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order FROM mentions v
),
current AS NOT MATERIALIZED (
SELECT "hk_customer" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd FROM "vault"."hub_customer"
),
compared AS NOT MATERIALIZED (
SELECT v.*, c._hd AS _before
  FROM keyed v LEFT JOIN current c ON c._hk = v._hk
)
SELECT * FROM compared v WHERE _hd IS DISTINCT FROM _before;

-- diff hub_customer
CREATE TEMP TABLE "pg_temp"."newly_seen" ON COMMIT DROP AS
WITH mentions AS NOT MATERIALIZED (
SELECT "hk_customer" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "customer_id" AS "customer_id" FROM "stage"."_orders" r WHERE "hk_customer" <> '\x00000000000000000000000000000000'::bytea
),
keyed AS NOT MATERIALIZED (
SELECT *, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order FROM mentions v
),
stored AS NOT MATERIALIZED (
SELECT "hk_customer" AS _hk, batch_id FROM "vault"."hub_customer"
),
beside_stored AS NOT MATERIALIZED (
SELECT v.*, c.batch_id AS _first_batch
  FROM keyed v LEFT JOIN stored c ON c._hk = v._hk
),
seen AS NOT MATERIALIZED (
SELECT _hk FROM "dvload"."hub_customer_seen" WHERE record_source = 'orders'::varchar
),
beside_seen AS NOT MATERIALIZED (
SELECT v.*, c._hk AS _seen
  FROM beside_stored v LEFT JOIN seen c ON c._hk = v._hk
)
SELECT _hk FROM beside_seen v
 WHERE (_first_batch = ANY (SELECT <batch>::bigint UNION ALL SELECT batch_id FROM "dvload".changes JOIN "dvload".batches b USING (batch_id) WHERE target = 'hub_customer' AND written > 0 AND b.source <> 'orders'::varchar)) IS TRUE AND _seen IS NULL;

-- diff hub_customer
CREATE TEMP TABLE "pg_temp"."new_spellings" ON COMMIT DROP AS
WITH mentions AS NOT MATERIALIZED (
SELECT "hk_customer" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "customer_id" AS "customer_id" FROM "stage"."_orders" r WHERE "hk_customer" <> '\x00000000000000000000000000000000'::bytea
),
keyed AS NOT MATERIALIZED (
SELECT *, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order FROM mentions v
),
spelled AS NOT MATERIALIZED (
SELECT _hk, ARRAY[coalesce("customer_id"::text, '')] AS _spelled FROM keyed v
),
spellings AS NOT MATERIALIZED (
SELECT "hk_customer" AS _hk, ARRAY[coalesce("customer_id"::text, '')] AS _spelled FROM "vault"."hub_customer"
 WHERE NOT batch_id = ANY (SELECT <batch>::bigint UNION ALL SELECT batch_id FROM "dvload".changes JOIN "dvload".batches b USING (batch_id) WHERE target = 'hub_customer' AND written > 0 AND b.source <> 'orders'::varchar)
UNION ALL
SELECT _hk, _spelled FROM "dvload"."hub_customer_case" WHERE record_source = 'orders'::varchar
),
beside_spellings AS NOT MATERIALIZED (
SELECT v.*, c._hk AS _known
  FROM spelled v LEFT JOIN spellings c ON c._hk = v._hk
),
current AS NOT MATERIALIZED (
SELECT "hk_customer" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd FROM "vault"."hub_customer"
),
beside_hub AS NOT MATERIALIZED (
SELECT v.*, c._hk AS _in_hub
  FROM beside_spellings v LEFT JOIN current c ON c._hk = v._hk
)
SELECT _hk, _spelled FROM beside_hub v
 WHERE _known IS NULL AND _in_hub IS NOT NULL
   AND upper(_spelled::text) <> lower(_spelled::text);

-- diff hub_store
CREATE TEMP TABLE "pg_temp"."found" ON COMMIT DROP AS
WITH mentions AS NOT MATERIALIZED (
SELECT "hk_store" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "store_code" AS "store_code" FROM "stage"."_orders" r WHERE "hk_store" <> '\x00000000000000000000000000000000'::bytea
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

-- diff hub_store
CREATE TEMP TABLE "pg_temp"."newly_seen" ON COMMIT DROP AS
WITH mentions AS NOT MATERIALIZED (
SELECT "hk_store" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "store_code" AS "store_code" FROM "stage"."_orders" r WHERE "hk_store" <> '\x00000000000000000000000000000000'::bytea
),
keyed AS NOT MATERIALIZED (
SELECT _hk, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order, min(_line) AS _line, "store_code"
  FROM mentions v GROUP BY _hk, "store_code"
),
delivered AS NOT MATERIALIZED (
SELECT DISTINCT ON (_hk, _order) * FROM keyed v ORDER BY _hk, _order, _line
),
stored AS NOT MATERIALIZED (
SELECT "hk_store" AS _hk, batch_id FROM "vault"."hub_store"
),
beside_stored AS NOT MATERIALIZED (
SELECT v.*, c.batch_id AS _first_batch
  FROM delivered v LEFT JOIN stored c ON c._hk = v._hk
),
seen AS NOT MATERIALIZED (
SELECT _hk FROM "dvload"."hub_store_seen" WHERE record_source = 'orders'::varchar
),
beside_seen AS NOT MATERIALIZED (
SELECT v.*, c._hk AS _seen
  FROM beside_stored v LEFT JOIN seen c ON c._hk = v._hk
)
SELECT _hk FROM beside_seen v
 WHERE (_first_batch = ANY (SELECT <batch>::bigint UNION ALL SELECT batch_id FROM "dvload".changes JOIN "dvload".batches b USING (batch_id) WHERE target = 'hub_store' AND written > 0 AND b.source <> 'orders'::varchar)) IS TRUE AND _seen IS NULL;

-- diff hub_store
CREATE TEMP TABLE "pg_temp"."new_spellings" ON COMMIT DROP AS
WITH mentions AS NOT MATERIALIZED (
SELECT "hk_store" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "store_code" AS "store_code" FROM "stage"."_orders" r WHERE "hk_store" <> '\x00000000000000000000000000000000'::bytea
),
keyed AS NOT MATERIALIZED (
SELECT _hk, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order, min(_line) AS _line, "store_code"
  FROM mentions v GROUP BY _hk, "store_code"
),
delivered AS NOT MATERIALIZED (
SELECT DISTINCT ON (_hk, _order) * FROM keyed v ORDER BY _hk, _order, _line
),
spelled AS NOT MATERIALIZED (
SELECT _hk, ARRAY[coalesce("store_code"::text, '')] AS _spelled FROM delivered v
),
spellings AS NOT MATERIALIZED (
SELECT "hk_store" AS _hk, ARRAY[coalesce("store_code"::text, '')] AS _spelled FROM "vault"."hub_store"
 WHERE NOT batch_id = ANY (SELECT <batch>::bigint UNION ALL SELECT batch_id FROM "dvload".changes JOIN "dvload".batches b USING (batch_id) WHERE target = 'hub_store' AND written > 0 AND b.source <> 'orders'::varchar)
UNION ALL
SELECT _hk, _spelled FROM "dvload"."hub_store_case" WHERE record_source = 'orders'::varchar
),
beside_spellings AS NOT MATERIALIZED (
SELECT v.*, c._hk AS _known
  FROM spelled v LEFT JOIN spellings c ON c._hk = v._hk
),
current AS NOT MATERIALIZED (
SELECT "hk_store" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd FROM "vault"."hub_store"
),
beside_hub AS NOT MATERIALIZED (
SELECT v.*, c._hk AS _in_hub
  FROM beside_spellings v LEFT JOIN current c ON c._hk = v._hk
)
SELECT _hk, _spelled FROM beside_hub v
 WHERE _known IS NULL AND _in_hub IS NOT NULL
   AND upper(_spelled::text) <> lower(_spelled::text);

-- diff link_known_at
CREATE TEMP TABLE "pg_temp"."found" ON COMMIT DROP AS
WITH keyed AS NOT MATERIALIZED (
SELECT "hk_known_at" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line, coalesce("hk_customer", '\x00000000000000000000000000000000'::bytea) AS "hk_customer", coalesce("hk_store", '\x00000000000000000000000000000000'::bytea) AS "hk_store"
  FROM "stage"."_orders" r
 WHERE "hk_known_at" <> '\x00000000000000000000000000000000'::bytea AND NOT (false)
),
current AS NOT MATERIALIZED (
SELECT "hk_known_at" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd FROM "vault"."link_known_at"
),
compared AS NOT MATERIALIZED (
SELECT v.*, c._hd AS _before
  FROM keyed v LEFT JOIN current c ON c._hk = v._hk
)
SELECT * FROM compared v WHERE _hd IS DISTINCT FROM _before;

-- apply hub_customer
INSERT INTO "dvload"."hub_customer_case" (_hk, _spelled, record_source, "batch_id")
WITH new_rows AS NOT MATERIALIZED (
SELECT *, 'orders'::varchar FROM "pg_temp"."new_spellings" v
)
SELECT *, <batch>::bigint FROM new_rows v ORDER BY 1;

-- apply hub_customer
INSERT INTO "dvload"."hub_customer_seen" (_hk, record_source, "batch_id")
WITH new_rows AS NOT MATERIALIZED (
SELECT _hk, 'orders'::varchar FROM "pg_temp"."newly_seen" v
)
SELECT *, <batch>::bigint FROM new_rows v ORDER BY 1;

-- apply hub_store
INSERT INTO "dvload"."hub_store_case" (_hk, _spelled, record_source, "batch_id")
WITH new_rows AS NOT MATERIALIZED (
SELECT *, 'orders'::varchar FROM "pg_temp"."new_spellings" v
)
SELECT *, <batch>::bigint FROM new_rows v ORDER BY 1;

-- apply hub_store
INSERT INTO "dvload"."hub_store_seen" (_hk, record_source, "batch_id")
WITH new_rows AS NOT MATERIALIZED (
SELECT _hk, 'orders'::varchar FROM "pg_temp"."newly_seen" v
)
SELECT *, <batch>::bigint FROM new_rows v ORDER BY 1;

-- apply hub_order
INSERT INTO "vault"."hub_order" ("hk_order", "order_no", "load_dts", "record_source", "batch_id")
WITH mentions AS NOT MATERIALIZED (
SELECT "hk_order" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "order_no" AS "order_no" FROM "stage"."_orders" r WHERE "hk_order" <> '\x00000000000000000000000000000000'::bytea
),
keyed AS NOT MATERIALIZED (
SELECT *, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order FROM mentions v
),
changes AS NOT MATERIALIZED (
SELECT *, NULL::bytea AS _before, 0 AS _step, false AS _again
  FROM keyed v WHERE _hd IS NOT NULL
),
new_rows AS NOT MATERIALIZED (
SELECT _hk, "order_no" FROM changes v
)
SELECT *, '<now>'::timestamptz, 'orders'::varchar, <batch>::bigint FROM new_rows v ORDER BY 1;

-- apply link_known_at
INSERT INTO "vault"."link_known_at" ("hk_known_at", "hk_customer", "hk_store", "load_dts", "record_source", "batch_id")
WITH changes AS NOT MATERIALIZED (
SELECT *, 0 AS _step, false AS _again FROM "pg_temp"."found" v
),
new_rows AS NOT MATERIALIZED (
SELECT _hk, "hk_customer", "hk_store" FROM changes v
)
SELECT *, '<now>'::timestamptz, 'orders'::varchar, <batch>::bigint FROM new_rows v ORDER BY 1;

-- apply link_placed
INSERT INTO "vault"."link_placed" ("hk_placed", "hk_customer", "hk_order", "load_dts", "record_source", "batch_id")
WITH keyed AS NOT MATERIALIZED (
SELECT "hk_placed" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line, coalesce("hk_customer", '\x00000000000000000000000000000000'::bytea) AS "hk_customer", coalesce("hk_order", '\x00000000000000000000000000000000'::bytea) AS "hk_order"
  FROM "stage"."_orders" r
 WHERE "hk_placed" <> '\x00000000000000000000000000000000'::bytea AND NOT (false)
),
changes AS NOT MATERIALIZED (
SELECT *, NULL::bytea AS _before, 0 AS _step, false AS _again
  FROM keyed v WHERE _hd IS NOT NULL
),
new_rows AS NOT MATERIALIZED (
SELECT _hk, "hk_customer", "hk_order" FROM changes v
)
SELECT *, '<now>'::timestamptz, 'orders'::varchar, <batch>::bigint FROM new_rows v ORDER BY 1;

-- apply pit_customer
WITH counted AS NOT MATERIALIZED (
SELECT batch_id, extract_dts, source FROM "dvload".batches
 WHERE (status = 'loaded' OR batch_id = <batch>)
   AND (source = ANY ('{"customer","phone","orders","payment","duplicate"}'::text[])
        OR batch_id IN (SELECT batch_id FROM "dvload".changes WHERE target = 'pit_customer'))
)
SELECT extract_dts, bool_or(batch_id <> 5),
       bool_or(batch_id <> 5 AND c.target IS NULL)
  FROM counted b
  LEFT JOIN (SELECT * FROM "dvload".changes WHERE target = 'pit_customer') c USING (batch_id)
 WHERE extract_dts >= '2026-03-02T00:00:00.000000Z' GROUP BY 1 ORDER BY 1;

-- apply pit_customer
CREATE TEMP TABLE "pg_temp"."arrived" ON COMMIT DROP AS
WITH candidates AS NOT MATERIALIZED (
SELECT "hk_customer" AS _hk, NULL::timestamptz AS "sat_customer_load_dts", NULL::timestamptz AS "sat_phone_load_dts" FROM "vault"."hub_customer" WHERE batch_id = ANY (ARRAY[5::bigint]::bigint[])
UNION ALL
SELECT "_hk" AS _hk, NULL::timestamptz AS "sat_customer_load_dts", NULL::timestamptz AS "sat_phone_load_dts" FROM "dvload"."hub_customer_seen" WHERE batch_id = ANY (ARRAY[5::bigint]::bigint[])
)
SELECT _hk, CASE WHEN max("sat_customer_load_dts") > '1900-01-01 00:00:00+00'::timestamptz THEN _hk ELSE '\x00000000000000000000000000000000'::bytea END AS "sat_customer_hk",
       coalesce(max("sat_customer_load_dts"), '1900-01-01 00:00:00+00'::timestamptz) AS "sat_customer_load_dts", CASE WHEN max("sat_phone_load_dts") > '1900-01-01 00:00:00+00'::timestamptz THEN _hk ELSE '\x00000000000000000000000000000000'::bytea END AS "sat_phone_hk",
       coalesce(max("sat_phone_load_dts"), '1900-01-01 00:00:00+00'::timestamptz) AS "sat_phone_load_dts" FROM candidates v GROUP BY _hk;

-- apply pit_customer
INSERT INTO "vault"."pit_customer" AS p ("hk_customer", "snapshot_dts", "sat_customer_hk", "sat_customer_load_dts", "sat_phone_hk", "sat_phone_load_dts")
SELECT _hk, unnest('{"2026-03-02 00:00:00+00"}'::timestamptz[]), "sat_customer_hk", "sat_customer_load_dts", "sat_phone_hk", "sat_phone_load_dts" FROM "pg_temp"."arrived" v
    ON CONFLICT (snapshot_dts, "hk_customer") DO NOTHING;

-- apply pit_customer
INSERT INTO "vault"."pit_customer" AS p ("hk_customer", "snapshot_dts", "sat_customer_hk", "sat_customer_load_dts", "sat_phone_hk", "sat_phone_load_dts")
SELECT _hk, unnest('{"2026-03-02 00:00:00+00"}'::timestamptz[]), "sat_customer_hk", "sat_customer_load_dts", "sat_phone_hk", "sat_phone_load_dts" FROM "pg_temp"."arrived" v
    ON CONFLICT (snapshot_dts, "hk_customer") DO UPDATE
   SET "sat_customer_hk" = CASE WHEN excluded."sat_customer_load_dts" > p."sat_customer_load_dts" THEN excluded."sat_customer_hk" ELSE p."sat_customer_hk" END,
       "sat_customer_load_dts" = greatest(p."sat_customer_load_dts", excluded."sat_customer_load_dts"), "sat_phone_hk" = CASE WHEN excluded."sat_phone_load_dts" > p."sat_phone_load_dts" THEN excluded."sat_phone_hk" ELSE p."sat_phone_hk" END,
       "sat_phone_load_dts" = greatest(p."sat_phone_load_dts", excluded."sat_phone_load_dts")
 WHERE NOT (p."sat_customer_load_dts" >= excluded."sat_customer_load_dts" AND p."sat_phone_load_dts" >= excluded."sat_phone_load_dts");

-- apply bridge_store_orders
WITH counted AS NOT MATERIALIZED (
SELECT batch_id, extract_dts, source FROM "dvload".batches
 WHERE (status = 'loaded' OR batch_id = <batch>)
   AND (source = ANY ('{"customer","orders"}'::text[])
        OR batch_id IN (SELECT batch_id FROM "dvload".changes WHERE target = 'bridge_store_orders'))
)
SELECT extract_dts, bool_or(batch_id <> 5),
       bool_or(batch_id <> 5 AND c.target IS NULL)
  FROM counted b
  LEFT JOIN (SELECT * FROM "dvload".changes WHERE target = 'bridge_store_orders') c USING (batch_id)
 WHERE extract_dts >= '2026-03-02T00:00:00.000000Z' GROUP BY 1 ORDER BY 1;

-- apply bridge_store_orders
DELETE FROM "vault"."bridge_store_orders" WHERE snapshot_dts >= '2026-03-02T00:00:00.000000Z';

-- apply bridge_store_orders
WITH counted AS NOT MATERIALIZED (
SELECT batch_id, extract_dts, source FROM "dvload".batches
 WHERE (status = 'loaded' OR batch_id = <batch>)
   AND (source = ANY ('{"customer","orders"}'::text[])
        OR batch_id IN (SELECT batch_id FROM "dvload".changes WHERE target = 'bridge_store_orders'))
)
SELECT coalesce(array_agg(batch_id), '{}') FROM counted b
 WHERE extract_dts > '-infinity' AND extract_dts <= '2026-03-02 00:00:00+00';

-- apply bridge_store_orders
CREATE TEMP TABLE "pg_temp"."relationships" ON COMMIT DROP AS
WITH last_states1 AS NOT MATERIALIZED (
SELECT DISTINCT ON ("hk_home_store") "hk_home_store" AS _hk, is_deleted
  FROM "vault"."sat_home_store" WHERE batch_id = ANY ('{<batches>}'::bigint[])
 ORDER BY "hk_home_store", load_dts DESC
),
open_keys AS NOT MATERIALIZED (
SELECT _hk FROM last_states1 e WHERE NOT is_deleted
)
SELECT "hk_store" AS _from, "hk_home_store" AS _link, "hk_customer" AS _to FROM "vault"."link_home_store" l
 WHERE "hk_store" <> '\x00000000000000000000000000000000'::bytea AND EXISTS (SELECT FROM open_keys o WHERE o._hk = l."hk_home_store");

-- apply bridge_store_orders
CREATE TEMP TABLE "pg_temp"."path" ON COMMIT DROP AS
WITH seen_keys AS NOT MATERIALIZED (
SELECT "hk_store" AS _hk, batch_id FROM "vault"."hub_store"
UNION ALL
SELECT _hk, batch_id FROM "dvload"."hub_store_seen"
),
path AS NOT MATERIALIZED (
SELECT DISTINCT _hk AS "hk_store" FROM seen_keys k WHERE batch_id = ANY ('{<batches>}'::bigint[])
)
SELECT p.*, coalesce(l._link, '\x00000000000000000000000000000000'::bytea) AS "hk_home_store",
       coalesce(l._to, '\x00000000000000000000000000000000'::bytea) AS "hk_customer"
  FROM path p LEFT JOIN "pg_temp"."relationships" l ON l._from = p."hk_store";

-- apply bridge_store_orders
CREATE TEMP TABLE "pg_temp"."relationships" ON COMMIT DROP AS
SELECT "hk_customer" AS _from, "hk_placed" AS _link, "hk_order" AS _to FROM "vault"."link_placed" l
 WHERE "hk_customer" <> '\x00000000000000000000000000000000'::bytea AND batch_id = ANY ('{<batches>}'::bigint[]);

-- apply bridge_store_orders
CREATE TEMP TABLE "pg_temp"."path" ON COMMIT DROP AS
SELECT p.*, coalesce(l._link, '\x00000000000000000000000000000000'::bytea) AS "hk_placed",
       coalesce(l._to, '\x00000000000000000000000000000000'::bytea) AS "hk_order"
  FROM "pg_temp"."path" p LEFT JOIN "pg_temp"."relationships" l ON l._from = p."hk_customer";

-- apply bridge_store_orders
INSERT INTO "vault"."bridge_store_orders" ("hk_store", "snapshot_dts", "hk_home_store", "hk_customer", "hk_placed", "hk_order")
WITH new_rows AS NOT MATERIALIZED (
SELECT "hk_store", '2026-03-02 00:00:00+00'::timestamptz, "hk_home_store", "hk_customer", "hk_placed", "hk_order" FROM "pg_temp"."path" p
)
SELECT * FROM new_rows v ORDER BY 1;

-- ======== source order_line

-- ======== source payment

-- diff hub_customer
CREATE TEMP TABLE "pg_temp"."found" ON COMMIT DROP AS
WITH mentions AS NOT MATERIALIZED (
SELECT "hk_customer" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "customer_id" AS "customer_id" FROM "stage"."_payment" r WHERE "hk_customer" <> '\x00000000000000000000000000000000'::bytea
),
keyed AS NOT MATERIALIZED (
SELECT *, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order FROM mentions v
),
current AS NOT MATERIALIZED (
SELECT "hk_customer" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd FROM "vault"."hub_customer"
),
compared AS NOT MATERIALIZED (
SELECT v.*, c._hd AS _before
  FROM keyed v LEFT JOIN current c ON c._hk = v._hk
)
SELECT * FROM compared v WHERE _hd IS DISTINCT FROM _before;

-- diff hub_customer
CREATE TEMP TABLE "pg_temp"."newly_seen" ON COMMIT DROP AS
WITH mentions AS NOT MATERIALIZED (
SELECT "hk_customer" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "customer_id" AS "customer_id" FROM "stage"."_payment" r WHERE "hk_customer" <> '\x00000000000000000000000000000000'::bytea
),
keyed AS NOT MATERIALIZED (
SELECT *, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order FROM mentions v
),
stored AS NOT MATERIALIZED (
SELECT "hk_customer" AS _hk, batch_id FROM "vault"."hub_customer"
),
beside_stored AS NOT MATERIALIZED (
SELECT v.*, c.batch_id AS _first_batch
  FROM keyed v LEFT JOIN stored c ON c._hk = v._hk
),
seen AS NOT MATERIALIZED (
SELECT _hk FROM "dvload"."hub_customer_seen" WHERE record_source = 'payment'::varchar
),
beside_seen AS NOT MATERIALIZED (
SELECT v.*, c._hk AS _seen
  FROM beside_stored v LEFT JOIN seen c ON c._hk = v._hk
)
SELECT _hk FROM beside_seen v
 WHERE (_first_batch = ANY (SELECT <batch>::bigint UNION ALL SELECT batch_id FROM "dvload".changes JOIN "dvload".batches b USING (batch_id) WHERE target = 'hub_customer' AND written > 0 AND b.source <> 'payment'::varchar)) IS TRUE AND _seen IS NULL;

-- diff hub_customer
CREATE TEMP TABLE "pg_temp"."new_spellings" ON COMMIT DROP AS
WITH mentions AS NOT MATERIALIZED (
SELECT "hk_customer" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "customer_id" AS "customer_id" FROM "stage"."_payment" r WHERE "hk_customer" <> '\x00000000000000000000000000000000'::bytea
),
keyed AS NOT MATERIALIZED (
SELECT *, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order FROM mentions v
),
spelled AS NOT MATERIALIZED (
SELECT _hk, ARRAY[coalesce("customer_id"::text, '')] AS _spelled FROM keyed v
),
spellings AS NOT MATERIALIZED (
SELECT "hk_customer" AS _hk, ARRAY[coalesce("customer_id"::text, '')] AS _spelled FROM "vault"."hub_customer"
 WHERE NOT batch_id = ANY (SELECT <batch>::bigint UNION ALL SELECT batch_id FROM "dvload".changes JOIN "dvload".batches b USING (batch_id) WHERE target = 'hub_customer' AND written > 0 AND b.source <> 'payment'::varchar)
UNION ALL
SELECT _hk, _spelled FROM "dvload"."hub_customer_case" WHERE record_source = 'payment'::varchar
),
beside_spellings AS NOT MATERIALIZED (
SELECT v.*, c._hk AS _known
  FROM spelled v LEFT JOIN spellings c ON c._hk = v._hk
),
current AS NOT MATERIALIZED (
SELECT "hk_customer" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd FROM "vault"."hub_customer"
),
beside_hub AS NOT MATERIALIZED (
SELECT v.*, c._hk AS _in_hub
  FROM beside_spellings v LEFT JOIN current c ON c._hk = v._hk
)
SELECT _hk, _spelled FROM beside_hub v
 WHERE _known IS NULL AND _in_hub IS NOT NULL
   AND upper(_spelled::text) <> lower(_spelled::text);

-- diff hub_order
CREATE TEMP TABLE "pg_temp"."found" ON COMMIT DROP AS
WITH mentions AS NOT MATERIALIZED (
SELECT "hk_order" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "order_no" AS "order_no" FROM "stage"."_payment" r WHERE "hk_order" <> '\x00000000000000000000000000000000'::bytea
),
keyed AS NOT MATERIALIZED (
SELECT *, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order FROM mentions v
),
current AS NOT MATERIALIZED (
SELECT "hk_order" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd FROM "vault"."hub_order"
),
compared AS NOT MATERIALIZED (
SELECT v.*, c._hd AS _before
  FROM keyed v LEFT JOIN current c ON c._hk = v._hk
)
SELECT * FROM compared v WHERE _hd IS DISTINCT FROM _before;

-- diff hub_order
CREATE TEMP TABLE "pg_temp"."new_spellings" ON COMMIT DROP AS
WITH mentions AS NOT MATERIALIZED (
SELECT "hk_order" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "order_no" AS "order_no" FROM "stage"."_payment" r WHERE "hk_order" <> '\x00000000000000000000000000000000'::bytea
),
keyed AS NOT MATERIALIZED (
SELECT *, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order FROM mentions v
),
spelled AS NOT MATERIALIZED (
SELECT _hk, ARRAY[coalesce("order_no"::text, '')] AS _spelled FROM keyed v
),
spellings AS NOT MATERIALIZED (
SELECT "hk_order" AS _hk, ARRAY[coalesce("order_no"::text, '')] AS _spelled FROM "vault"."hub_order"
 WHERE NOT batch_id = ANY (SELECT <batch>::bigint UNION ALL SELECT batch_id FROM "dvload".changes JOIN "dvload".batches b USING (batch_id) WHERE target = 'hub_order' AND written > 0 AND b.source <> 'payment'::varchar)
UNION ALL
SELECT _hk, _spelled FROM "dvload"."hub_order_case" WHERE record_source = 'payment'::varchar
),
beside_spellings AS NOT MATERIALIZED (
SELECT v.*, c._hk AS _known
  FROM spelled v LEFT JOIN spellings c ON c._hk = v._hk
),
current AS NOT MATERIALIZED (
SELECT "hk_order" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd FROM "vault"."hub_order"
),
beside_hub AS NOT MATERIALIZED (
SELECT v.*, c._hk AS _in_hub
  FROM beside_spellings v LEFT JOIN current c ON c._hk = v._hk
)
SELECT _hk, _spelled FROM beside_hub v
 WHERE _known IS NULL AND _in_hub IS NOT NULL
   AND upper(_spelled::text) <> lower(_spelled::text);

-- apply hub_customer
INSERT INTO "dvload"."hub_customer_case" (_hk, _spelled, record_source, "batch_id")
WITH new_rows AS NOT MATERIALIZED (
SELECT *, 'payment'::varchar FROM "pg_temp"."new_spellings" v
)
SELECT *, <batch>::bigint FROM new_rows v ORDER BY 1;

-- apply hub_customer
INSERT INTO "dvload"."hub_customer_seen" (_hk, record_source, "batch_id")
WITH new_rows AS NOT MATERIALIZED (
SELECT _hk, 'payment'::varchar FROM "pg_temp"."newly_seen" v
)
SELECT *, <batch>::bigint FROM new_rows v ORDER BY 1;

-- apply hub_order
INSERT INTO "dvload"."hub_order_case" (_hk, _spelled, record_source, "batch_id")
WITH new_rows AS NOT MATERIALIZED (
SELECT *, 'payment'::varchar FROM "pg_temp"."new_spellings" v
)
SELECT *, <batch>::bigint FROM new_rows v ORDER BY 1;

-- apply link_payment
INSERT INTO "vault"."link_payment" ("hk_payment", "hk_customer", "hk_order", "payment_no", "amount", hashdiff, "load_dts", "record_source", "batch_id")
WITH keyed AS NOT MATERIALIZED (
SELECT "hk_payment" AS _hk, "hd_link_payment" AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line, coalesce("hk_customer", '\x00000000000000000000000000000000'::bytea) AS "hk_customer", coalesce("hk_order", '\x00000000000000000000000000000000'::bytea) AS "hk_order", "payment_no" AS "payment_no", _t0 AS "amount"
  FROM "stage"."_payment" r
 WHERE "hk_payment" <> '\x00000000000000000000000000000000'::bytea AND NOT (false)
),
changes AS NOT MATERIALIZED (
SELECT *, NULL::bytea AS _before, 0 AS _step, false AS _again
  FROM keyed v WHERE _hd IS NOT NULL
),
new_rows AS NOT MATERIALIZED (
SELECT _hk, "hk_customer", "hk_order", "payment_no", "amount", _hd FROM changes v
)
SELECT *, '<now>'::timestamptz, 'payment'::varchar, <batch>::bigint FROM new_rows v ORDER BY 1;

-- apply pit_customer
WITH counted AS NOT MATERIALIZED (
SELECT batch_id, extract_dts, source FROM "dvload".batches
 WHERE (status = 'loaded' OR batch_id = <batch>)
   AND (source = ANY ('{"customer","phone","orders","payment","duplicate"}'::text[])
        OR batch_id IN (SELECT batch_id FROM "dvload".changes WHERE target = 'pit_customer'))
)
SELECT extract_dts, bool_or(batch_id <> 7),
       bool_or(batch_id <> 7 AND c.target IS NULL)
  FROM counted b
  LEFT JOIN (SELECT * FROM "dvload".changes WHERE target = 'pit_customer') c USING (batch_id)
 WHERE extract_dts >= '2026-03-02T00:00:00.000000Z' GROUP BY 1 ORDER BY 1;

-- apply pit_customer
CREATE TEMP TABLE "pg_temp"."arrived" ON COMMIT DROP AS
WITH candidates AS NOT MATERIALIZED (
SELECT "hk_customer" AS _hk, NULL::timestamptz AS "sat_customer_load_dts", NULL::timestamptz AS "sat_phone_load_dts" FROM "vault"."hub_customer" WHERE batch_id = ANY (ARRAY[7::bigint]::bigint[])
UNION ALL
SELECT "_hk" AS _hk, NULL::timestamptz AS "sat_customer_load_dts", NULL::timestamptz AS "sat_phone_load_dts" FROM "dvload"."hub_customer_seen" WHERE batch_id = ANY (ARRAY[7::bigint]::bigint[])
)
SELECT _hk, CASE WHEN max("sat_customer_load_dts") > '1900-01-01 00:00:00+00'::timestamptz THEN _hk ELSE '\x00000000000000000000000000000000'::bytea END AS "sat_customer_hk",
       coalesce(max("sat_customer_load_dts"), '1900-01-01 00:00:00+00'::timestamptz) AS "sat_customer_load_dts", CASE WHEN max("sat_phone_load_dts") > '1900-01-01 00:00:00+00'::timestamptz THEN _hk ELSE '\x00000000000000000000000000000000'::bytea END AS "sat_phone_hk",
       coalesce(max("sat_phone_load_dts"), '1900-01-01 00:00:00+00'::timestamptz) AS "sat_phone_load_dts" FROM candidates v GROUP BY _hk;

-- apply pit_customer
INSERT INTO "vault"."pit_customer" AS p ("hk_customer", "snapshot_dts", "sat_customer_hk", "sat_customer_load_dts", "sat_phone_hk", "sat_phone_load_dts")
SELECT _hk, unnest('{"2026-03-02 00:00:00+00"}'::timestamptz[]), "sat_customer_hk", "sat_customer_load_dts", "sat_phone_hk", "sat_phone_load_dts" FROM "pg_temp"."arrived" v
    ON CONFLICT (snapshot_dts, "hk_customer") DO NOTHING;

-- apply pit_customer
INSERT INTO "vault"."pit_customer" AS p ("hk_customer", "snapshot_dts", "sat_customer_hk", "sat_customer_load_dts", "sat_phone_hk", "sat_phone_load_dts")
SELECT _hk, unnest('{"2026-03-02 00:00:00+00"}'::timestamptz[]), "sat_customer_hk", "sat_customer_load_dts", "sat_phone_hk", "sat_phone_load_dts" FROM "pg_temp"."arrived" v
    ON CONFLICT (snapshot_dts, "hk_customer") DO UPDATE
   SET "sat_customer_hk" = CASE WHEN excluded."sat_customer_load_dts" > p."sat_customer_load_dts" THEN excluded."sat_customer_hk" ELSE p."sat_customer_hk" END,
       "sat_customer_load_dts" = greatest(p."sat_customer_load_dts", excluded."sat_customer_load_dts"), "sat_phone_hk" = CASE WHEN excluded."sat_phone_load_dts" > p."sat_phone_load_dts" THEN excluded."sat_phone_hk" ELSE p."sat_phone_hk" END,
       "sat_phone_load_dts" = greatest(p."sat_phone_load_dts", excluded."sat_phone_load_dts")
 WHERE NOT (p."sat_customer_load_dts" >= excluded."sat_customer_load_dts" AND p."sat_phone_load_dts" >= excluded."sat_phone_load_dts");

-- ======== source sale

-- diff hub_product
CREATE TEMP TABLE "pg_temp"."found" ON COMMIT DROP AS
WITH mentions AS NOT MATERIALIZED (
SELECT "hk_product" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "product_id" AS "product_id" FROM "stage"."_sale" r WHERE "hk_product" <> '\x00000000000000000000000000000000'::bytea
),
keyed AS NOT MATERIALIZED (
SELECT *, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order FROM mentions v
),
current AS NOT MATERIALIZED (
SELECT "hk_product" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd FROM "vault"."hub_product"
),
compared AS NOT MATERIALIZED (
SELECT v.*, c._hd AS _before
  FROM keyed v LEFT JOIN current c ON c._hk = v._hk
)
SELECT * FROM compared v WHERE _hd IS DISTINCT FROM _before;

-- diff hub_product
CREATE TEMP TABLE "pg_temp"."new_spellings" ON COMMIT DROP AS
WITH mentions AS NOT MATERIALIZED (
SELECT "hk_product" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "product_id" AS "product_id" FROM "stage"."_sale" r WHERE "hk_product" <> '\x00000000000000000000000000000000'::bytea
),
keyed AS NOT MATERIALIZED (
SELECT *, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order FROM mentions v
),
spelled AS NOT MATERIALIZED (
SELECT _hk, ARRAY[coalesce("product_id"::text, '')] AS _spelled FROM keyed v
),
spellings AS NOT MATERIALIZED (
SELECT "hk_product" AS _hk, ARRAY[coalesce("product_id"::text, '')] AS _spelled FROM "vault"."hub_product"
 WHERE NOT batch_id = ANY (SELECT <batch>::bigint UNION ALL SELECT batch_id FROM "dvload".changes JOIN "dvload".batches b USING (batch_id) WHERE target = 'hub_product' AND written > 0 AND b.source <> 'sale'::varchar)
UNION ALL
SELECT _hk, _spelled FROM "dvload"."hub_product_case" WHERE record_source = 'sale'::varchar
),
beside_spellings AS NOT MATERIALIZED (
SELECT v.*, c._hk AS _known
  FROM spelled v LEFT JOIN spellings c ON c._hk = v._hk
),
current AS NOT MATERIALIZED (
SELECT "hk_product" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd FROM "vault"."hub_product"
),
beside_hub AS NOT MATERIALIZED (
SELECT v.*, c._hk AS _in_hub
  FROM beside_spellings v LEFT JOIN current c ON c._hk = v._hk
)
SELECT _hk, _spelled FROM beside_hub v
 WHERE _known IS NULL AND _in_hub IS NOT NULL
   AND upper(_spelled::text) <> lower(_spelled::text);

-- diff hub_order
CREATE TEMP TABLE "pg_temp"."found" ON COMMIT DROP AS
WITH mentions AS NOT MATERIALIZED (
SELECT "hk_order" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "order_no" AS "order_no" FROM "stage"."_sale" r WHERE "hk_order" <> '\x00000000000000000000000000000000'::bytea
),
keyed AS NOT MATERIALIZED (
SELECT _hk, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order, min(_line) AS _line, "order_no"
  FROM mentions v GROUP BY _hk, "order_no"
),
delivered AS NOT MATERIALIZED (
SELECT DISTINCT ON (_hk, _order) * FROM keyed v ORDER BY _hk, _order, _line
),
current AS NOT MATERIALIZED (
SELECT "hk_order" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd FROM "vault"."hub_order"
),
compared AS NOT MATERIALIZED (
SELECT v.*, c._hd AS _before
  FROM delivered v LEFT JOIN current c ON c._hk = v._hk
)
SELECT * FROM compared v WHERE _hd IS DISTINCT FROM _before;

-- diff hub_order
CREATE TEMP TABLE "pg_temp"."new_spellings" ON COMMIT DROP AS
WITH mentions AS NOT MATERIALIZED (
SELECT "hk_order" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "order_no" AS "order_no" FROM "stage"."_sale" r WHERE "hk_order" <> '\x00000000000000000000000000000000'::bytea
),
keyed AS NOT MATERIALIZED (
SELECT _hk, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order, min(_line) AS _line, "order_no"
  FROM mentions v GROUP BY _hk, "order_no"
),
delivered AS NOT MATERIALIZED (
SELECT DISTINCT ON (_hk, _order) * FROM keyed v ORDER BY _hk, _order, _line
),
spelled AS NOT MATERIALIZED (
SELECT _hk, ARRAY[coalesce("order_no"::text, '')] AS _spelled FROM delivered v
),
spellings AS NOT MATERIALIZED (
SELECT "hk_order" AS _hk, ARRAY[coalesce("order_no"::text, '')] AS _spelled FROM "vault"."hub_order"
 WHERE NOT batch_id = ANY (SELECT <batch>::bigint UNION ALL SELECT batch_id FROM "dvload".changes JOIN "dvload".batches b USING (batch_id) WHERE target = 'hub_order' AND written > 0 AND b.source <> 'sale'::varchar)
UNION ALL
SELECT _hk, _spelled FROM "dvload"."hub_order_case" WHERE record_source = 'sale'::varchar
),
beside_spellings AS NOT MATERIALIZED (
SELECT v.*, c._hk AS _known
  FROM spelled v LEFT JOIN spellings c ON c._hk = v._hk
),
current AS NOT MATERIALIZED (
SELECT "hk_order" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd FROM "vault"."hub_order"
),
beside_hub AS NOT MATERIALIZED (
SELECT v.*, c._hk AS _in_hub
  FROM beside_spellings v LEFT JOIN current c ON c._hk = v._hk
)
SELECT _hk, _spelled FROM beside_hub v
 WHERE _known IS NULL AND _in_hub IS NOT NULL
   AND upper(_spelled::text) <> lower(_spelled::text);

-- apply hub_product
INSERT INTO "dvload"."hub_product_case" (_hk, _spelled, record_source, "batch_id")
WITH new_rows AS NOT MATERIALIZED (
SELECT *, 'sale'::varchar FROM "pg_temp"."new_spellings" v
)
SELECT *, <batch>::bigint FROM new_rows v ORDER BY 1;

-- apply hub_order
INSERT INTO "dvload"."hub_order_case" (_hk, _spelled, record_source, "batch_id")
WITH new_rows AS NOT MATERIALIZED (
SELECT *, 'sale'::varchar FROM "pg_temp"."new_spellings" v
)
SELECT *, <batch>::bigint FROM new_rows v ORDER BY 1;

-- apply link_order_line
INSERT INTO "vault"."link_order_line" ("hk_order_line", "hk_order", "hk_product", "line_no", "load_dts", "record_source", "batch_id")
WITH keyed AS NOT MATERIALIZED (
SELECT "hk_order_line" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line, coalesce("hk_order", '\x00000000000000000000000000000000'::bytea) AS "hk_order", coalesce("hk_product", '\x00000000000000000000000000000000'::bytea) AS "hk_product", "line_no" AS "line_no"
  FROM "stage"."_sale" r
 WHERE "hk_order_line" <> '\x00000000000000000000000000000000'::bytea AND NOT (false)
),
changes AS NOT MATERIALIZED (
SELECT *, NULL::bytea AS _before, 0 AS _step, false AS _again
  FROM keyed v WHERE _hd IS NOT NULL
),
new_rows AS NOT MATERIALIZED (
SELECT _hk, "hk_order", "hk_product", "line_no" FROM changes v
)
SELECT *, '<now>'::timestamptz, 'sale'::varchar, <batch>::bigint FROM new_rows v ORDER BY 1;

-- apply sat_order_line
INSERT INTO "vault"."sat_order_line" ("hk_order_line", hashdiff, is_deleted, "quantity", "load_dts", "extract_dts", "record_source", "batch_id")
WITH keyed AS NOT MATERIALIZED (
SELECT "hk_order_line" AS _hk, "hd_sat_order_line" AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line, _t1 AS "quantity"
  FROM "stage"."_sale" r
),
changes AS NOT MATERIALIZED (
SELECT *, NULL::bytea AS _before, 0 AS _step, false AS _again
  FROM keyed v WHERE _hd IS NOT NULL
),
new_rows AS NOT MATERIALIZED (
SELECT _hk, coalesce(_hd, '\x00000000000000000000000000000000'::bytea), _hd IS NULL, "quantity" FROM changes v
)
SELECT *, '<now>'::timestamptz, '2026-03-02T00:00:00.000000Z'::timestamptz, 'sale'::varchar, <batch>::bigint FROM new_rows v ORDER BY 1;

-- apply fact_sale
CREATE TEMP TABLE "pg_temp"."missing" ON COMMIT DROP AS
WITH keyed AS NOT MATERIALIZED (
SELECT "hk_fact_sale" AS _hk, "hd_fact_sale" AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line, "order_no" AS "order_no", "line_no" AS "line_no", _t1 AS "quantity", "customer_id" AS "customer_id", _t0 AS "ordered_at", "product_id" AS "product_id", coalesce("hk_lookup_customer", '\x00000000000000000000000000000000'::bytea) AS "_hk_customer", coalesce("hk_product", '\x00000000000000000000000000000000'::bytea) AS "_hk_product"
  FROM "stage"."_sale" r
),
changes AS NOT MATERIALIZED (
SELECT *, NULL::bytea AS _before, 0 AS _step, false AS _again
  FROM keyed v WHERE _hd IS NOT NULL
),
facts AS NOT MATERIALIZED (
SELECT *, '2026-03-02T00:00:00.000000Z'::timestamptz AS extract_dts FROM changes v WHERE _hd IS NOT NULL
)
SELECT DISTINCT ON (v."_hk_customer") v."_hk_customer" AS _hk, v._line, btrim(CASE WHEN octet_length(v."customer_id") = length(v."customer_id") THEN v."customer_id" ELSE normalize(v."customer_id", NFC) END, E' \t\u00A0') AS "customer_id"
  FROM facts v
 WHERE NOT EXISTS (SELECT FROM "mart"."dim_customer" c WHERE c."hk_customer" = v."_hk_customer" AND true)
 ORDER BY v."_hk_customer", v._line, v._hk;

-- apply fact_sale
CREATE TEMP TABLE "pg_temp"."missing" ON COMMIT DROP AS
WITH keyed AS NOT MATERIALIZED (
SELECT "hk_fact_sale" AS _hk, "hd_fact_sale" AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line, "order_no" AS "order_no", "line_no" AS "line_no", _t1 AS "quantity", "customer_id" AS "customer_id", _t0 AS "ordered_at", "product_id" AS "product_id", coalesce("hk_lookup_customer", '\x00000000000000000000000000000000'::bytea) AS "_hk_customer", coalesce("hk_product", '\x00000000000000000000000000000000'::bytea) AS "_hk_product"
  FROM "stage"."_sale" r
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

-- apply fact_sale
INSERT INTO "mart"."fact_sale" ("hk_sale", hashdiff, "order_no", "line_no", "quantity", "customer_id", "ordered_at", "product_id", "_hk_customer", "_hk_product", "customer_sk", "product_sk", "extract_dts", "batch_id")
WITH keyed AS NOT MATERIALIZED (
SELECT "hk_fact_sale" AS _hk, "hd_fact_sale" AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line, "order_no" AS "order_no", "line_no" AS "line_no", _t1 AS "quantity", "customer_id" AS "customer_id", _t0 AS "ordered_at", "product_id" AS "product_id", coalesce("hk_lookup_customer", '\x00000000000000000000000000000000'::bytea) AS "_hk_customer", coalesce("hk_product", '\x00000000000000000000000000000000'::bytea) AS "_hk_product"
  FROM "stage"."_sale" r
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
                              WHERE c."hk_customer" = v."_hk_customer" AND c.valid_from <= coalesce(v."ordered_at"::timestamptz, v.extract_dts)
                              ORDER BY c.valid_from DESC LIMIT 1), 0) AS _pointer1
  FROM facts v LEFT JOIN ranges1 d
    ON d._hk = v."_hk_customer" AND coalesce(v."ordered_at"::timestamptz, v.extract_dts) >= d._from AND coalesce(v."ordered_at"::timestamptz, v.extract_dts) < d._until
   AND (d._is_recent OR d._from = '-infinity')
),
ranges2 AS NOT MATERIALIZED (
SELECT "hk_product" AS _hk, "product_sk" AS _sk,
       CASE WHEN row_number() OVER w > 1 THEN valid_from ELSE '-infinity' END AS _from,
       lead(valid_from, 1, 'infinity') OVER w AS _until,
       lead(valid_from, 16) OVER w IS NULL AS _is_recent
  FROM "mart"."dim_product" c WHERE true
WINDOW w AS (PARTITION BY "hk_product" ORDER BY valid_from)
),
pointed2 AS NOT MATERIALIZED (
SELECT v.*, coalesce(d._sk, (SELECT c."product_sk" FROM "mart"."dim_product" c
                              WHERE c."hk_product" = v."_hk_product" AND c.valid_from <= coalesce(v."ordered_at"::timestamptz, v.extract_dts)
                              ORDER BY c.valid_from DESC LIMIT 1), 0) AS _pointer2
  FROM pointed1 v LEFT JOIN ranges2 d
    ON d._hk = v."_hk_product" AND coalesce(v."ordered_at"::timestamptz, v.extract_dts) >= d._from AND coalesce(v."ordered_at"::timestamptz, v.extract_dts) < d._until
   AND (d._is_recent OR d._from = '-infinity')
),
new_rows AS NOT MATERIALIZED (
SELECT _hk, _hd, "order_no", "line_no", "quantity", "customer_id", "ordered_at", "product_id", "_hk_customer", "_hk_product", _pointer1, _pointer2 FROM pointed2 v
)
SELECT *, '2026-03-02T00:00:00.000000Z'::timestamptz, <batch>::bigint FROM new_rows v ORDER BY 1;

-- apply fact_sale
WITH keyed AS NOT MATERIALIZED (
SELECT "hk_fact_sale" AS _hk, "hd_fact_sale" AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line, "order_no" AS "order_no", "line_no" AS "line_no", _t1 AS "quantity", "customer_id" AS "customer_id", _t0 AS "ordered_at", "product_id" AS "product_id", coalesce("hk_lookup_customer", '\x00000000000000000000000000000000'::bytea) AS "_hk_customer", coalesce("hk_product", '\x00000000000000000000000000000000'::bytea) AS "_hk_product"
  FROM "stage"."_sale" r
),
changes AS NOT MATERIALIZED (
SELECT *, NULL::bytea AS _before, 0 AS _step, false AS _again
  FROM keyed v WHERE _hd IS NOT NULL
),
facts AS NOT MATERIALIZED (
SELECT *, '2026-03-02T00:00:00.000000Z'::timestamptz AS extract_dts FROM changes v WHERE _hd IS NOT NULL
)
SELECT least(max(greatest(coalesce(v."ordered_at"::timestamptz, v.extract_dts))), '9999-12-31 00:00:00+00'::timestamptz) FROM facts v
HAVING count(*) > 0;

-- ======== source category

-- diff hub_category
CREATE TEMP TABLE "pg_temp"."found" ON COMMIT DROP AS
WITH mentions AS NOT MATERIALIZED (
SELECT "hk_category" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "category_code" AS "category_code" FROM "stage"."_category" r WHERE "hk_category" <> '\x00000000000000000000000000000000'::bytea
UNION ALL
SELECT "hk_subcategory" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "category_code" AS "category_code" FROM "stage"."_category" r WHERE "hk_subcategory" <> '\x00000000000000000000000000000000'::bytea
UNION ALL
SELECT "hk_parent" AS _hk, ((_part::bigint << 40) + line_number) AS _line, "parent_code" AS "category_code" FROM "stage"."_category" r WHERE "hk_parent" <> '\x00000000000000000000000000000000'::bytea
),
keyed AS NOT MATERIALIZED (
SELECT _hk, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order, min(_line) AS _line, "category_code"
  FROM mentions v GROUP BY _hk, "category_code"
),
delivered AS NOT MATERIALIZED (
SELECT DISTINCT ON (_hk, _order) * FROM keyed v ORDER BY _hk, _order, _line
),
current AS NOT MATERIALIZED (
SELECT "hk_category" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd FROM "vault"."hub_category"
),
compared AS NOT MATERIALIZED (
SELECT v.*, c._hd AS _before
  FROM delivered v LEFT JOIN current c ON c._hk = v._hk
)
SELECT * FROM compared v WHERE _hd IS DISTINCT FROM _before;

-- apply hub_category
INSERT INTO "vault"."hub_category" ("hk_category", "category_code", "load_dts", "record_source", "batch_id")
WITH changes AS NOT MATERIALIZED (
SELECT *, 0 AS _step, false AS _again FROM "pg_temp"."found" v
),
new_rows AS NOT MATERIALIZED (
SELECT _hk, "category_code" FROM changes v
)
SELECT *, '<now>'::timestamptz, 'category'::varchar, <batch>::bigint FROM new_rows v ORDER BY 1;

-- apply link_category_tree
INSERT INTO "vault"."link_category_tree" ("hk_category_tree", "hk_subcategory", "hk_parent", "load_dts", "record_source", "batch_id")
WITH keyed AS NOT MATERIALIZED (
SELECT "hk_category_tree" AS _hk, '\x00000000000000000000000000000000'::bytea AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line, coalesce("hk_subcategory", '\x00000000000000000000000000000000'::bytea) AS "hk_subcategory", coalesce("hk_parent", '\x00000000000000000000000000000000'::bytea) AS "hk_parent"
  FROM "stage"."_category" r
 WHERE "hk_category_tree" <> '\x00000000000000000000000000000000'::bytea AND NOT (false)
),
changes AS NOT MATERIALIZED (
SELECT *, NULL::bytea AS _before, 0 AS _step, false AS _again
  FROM keyed v WHERE _hd IS NOT NULL
),
new_rows AS NOT MATERIALIZED (
SELECT _hk, "hk_subcategory", "hk_parent" FROM changes v
)
SELECT *, '<now>'::timestamptz, 'category'::varchar, <batch>::bigint FROM new_rows v ORDER BY 1;

-- apply sat_category
INSERT INTO "vault"."sat_category" ("hk_category", hashdiff, is_deleted, "name", "load_dts", "extract_dts", "record_source", "batch_id")
WITH keyed AS NOT MATERIALIZED (
SELECT "hk_category" AS _hk, "hd_sat_category" AS _hd, 0 AS _order, ((_part::bigint << 40) + line_number) AS _line, "name" AS "name"
  FROM "stage"."_category" r
),
changes AS NOT MATERIALIZED (
SELECT *, NULL::bytea AS _before, 0 AS _step, false AS _again
  FROM keyed v WHERE _hd IS NOT NULL
),
new_rows AS NOT MATERIALIZED (
SELECT _hk, coalesce(_hd, '\x00000000000000000000000000000000'::bytea), _hd IS NULL, "name" FROM changes v
)
SELECT *, '<now>'::timestamptz, '<now>'::timestamptz, 'category'::varchar, <batch>::bigint FROM new_rows v ORDER BY 1;

