-- The business content of the warehouse of workload.ini, in the lines of tests/tools/oracle.c.
-- Each table is read whole first, so that the joins also work on a cluster.
WITH
customers AS MATERIALIZED (SELECT * FROM vault.hub_customer),
stores AS MATERIALIZED (SELECT * FROM vault.hub_store),
tags AS MATERIALIZED (SELECT * FROM vault.hub_tag),
products AS MATERIALIZED (SELECT * FROM vault.hub_product),
suppliers AS MATERIALIZED (SELECT * FROM vault.hub_supplier),
accounts AS MATERIALIZED (SELECT * FROM vault.hub_account),
facts AS MATERIALIZED (SELECT * FROM mart.fact_orders),
pit AS MATERIALIZED (SELECT * FROM vault.pit_customer),
bridge AS MATERIALIZED (SELECT * FROM vault.bridge_store_tags),
payments AS MATERIALIZED (SELECT * FROM mart.fact_payment),
visits AS MATERIALIZED (SELECT * FROM vault.link_visit),
visit_pit AS MATERIALIZED (SELECT * FROM vault.pit_visit),
visit_bridge AS MATERIALIZED (SELECT * FROM vault.bridge_visits),

hubs (name, hk, key, batch_id) AS (
    SELECT 'customer', hk_customer, customer_id, batch_id FROM customers
    UNION ALL SELECT 'store', hk_store, store_code, batch_id FROM stores
    UNION ALL SELECT 'tag', hk_tag, tag_code, batch_id FROM tags
    UNION ALL SELECT 'product', hk_product, product_id, batch_id FROM products
    UNION ALL SELECT 'supplier', hk_supplier, supplier_code, batch_id FROM suppliers
    UNION ALL SELECT 'account', hk_account, system || ':' || account_no, batch_id FROM accounts),
keys AS (SELECT DISTINCT hk, CASE WHEN batch_id = 0 THEN '' ELSE key END AS key FROM hubs),

links (name, x, y, rest, batch_id) AS MATERIALIZED (
    SELECT 'home', hk_customer, hk_store, '', batch_id FROM vault.link_home
    UNION ALL SELECT 'visit', hk_customer, hk_store, '', batch_id FROM vault.link_visit
    UNION ALL SELECT 'tagged', hk_customer, hk_tag, '', batch_id FROM vault.link_tagged
    UNION ALL SELECT 'supply', hk_product, hk_supplier, '', batch_id FROM vault.link_supply
    UNION ALL SELECT 'payment', hk_customer, hk_store, format(',%s,%s', payment_id, amount), batch_id
                FROM vault.link_payment),

-- An open-ended satellite has no columns before its first file, so those are read as JSON.
satellite_rows (name, key, load_dts, extract_dts, is_deleted, payload) AS MATERIALIZED (
    SELECT 'customer', customer_id::text, load_dts, extract_dts, is_deleted,
           format('%s,%s,%s', j->>'name', j->>'city', j->>'email')
      FROM (SELECT * FROM vault.sat_customer_history OFFSET 0) s, to_jsonb(s) j
    UNION ALL SELECT 'phone', customer_id, load_dts, extract_dts, is_deleted,
           format('%s,%s', j->>'kind', j->>'number')
      FROM (SELECT * FROM vault.sat_phone_history OFFSET 0) s, to_jsonb(s) j
    UNION ALL SELECT 'product', product_id, load_dts, extract_dts, is_deleted,
           format('%s,%s', label, price) FROM vault.sat_product_history
    UNION ALL SELECT 'account', system || ':' || account_no, load_dts, extract_dts, is_deleted,
           format('%s,%s,%s,%s', status, share, in_debt, coalesce(label, '~')) FROM vault.sat_account_history
    UNION ALL SELECT 'home', format('%s,%s', customer_id, store_code), load_dts, extract_dts,
           is_deleted, '' FROM vault.sat_home_history
    UNION ALL SELECT 'visit', format('%s,%s', customer_id, store_code), load_dts, extract_dts,
           is_deleted, '' FROM vault.sat_visit_history
    UNION ALL SELECT 'tagged', format('%s,%s', customer_id, tag_code), load_dts, extract_dts,
           is_deleted, '' FROM vault.sat_tagged_history
    UNION ALL SELECT 'weight', format('%s,%s', customer_id, tag_code), load_dts, extract_dts,
           is_deleted, weight::text FROM vault.sat_weight_history
    UNION ALL SELECT 'supply', format('%s,%s', product_id, supplier_code), load_dts, extract_dts,
           is_deleted, '' FROM vault.sat_supply_history),
satellites AS (
    SELECT name, key, load_dts, extract_dts::date AS day,
           row_number() OVER (PARTITION BY name, key ORDER BY load_dts) AS n,
           string_agg(CASE WHEN is_deleted THEN 'deleted' ELSE payload END,
                      ';' ORDER BY payload COLLATE "C") AS payload
      FROM satellite_rows GROUP BY name, key, load_dts, extract_dts),

member_rows (name, sk, key, valid_from, valid_to, is_current, is_inferred, type2, type1) AS MATERIALIZED (
    SELECT 'customer', customer_sk, customer_id, valid_from, valid_to, is_current, is_inferred,
           city::text, email FROM mart.dim_customer
    UNION ALL SELECT 'product', product_sk, product_id, valid_from, valid_to, is_current, is_inferred,
           price::text, label FROM mart.dim_product
    UNION ALL SELECT 'account', account_sk, const_crm_account_no || ':' || account_no, valid_from, valid_to, is_current,
           is_inferred,
           CASE WHEN NOT is_inferred THEN format('%s,%s,%s,%s', status, share, in_debt, coalesce(label, '~')) END,
           '' FROM mart.dim_account),
members AS (
    SELECT *, CASE WHEN sk = 0 THEN 'unknown' ELSE key || '@' || starts END AS label
      FROM member_rows, LATERAL (SELECT CASE WHEN is_inferred THEN 'inferred'
                                             ELSE to_char(valid_from, 'YYYY-MM-DD"T"HH24:MI:SS') END) s (starts))

SELECT format('hub_%s|%s', name, key) FROM hubs WHERE batch_id <> 0
UNION ALL
SELECT format('link_%s|%s,%s%s', name, coalesce(kx.key, 'ORPHAN'), coalesce(ky.key, 'ORPHAN'), rest)
  FROM links LEFT JOIN keys kx ON kx.hk = x LEFT JOIN keys ky ON ky.hk = y WHERE batch_id <> 0
UNION ALL
SELECT format('sat_%s|%s|%s|%s|%s', name, key, n, day, payload) FROM satellites
UNION ALL
SELECT format('dim_%s|%s|%s|%s|%s|%s', name, key, starts,
              CASE WHEN is_current AND valid_to = '9999-12-31' THEN 'current'
                   WHEN NOT is_current THEN to_char(valid_to, 'YYYY-MM-DD"T"HH24:MI:SS') END, type2, type1)
  FROM members WHERE sk <> 0
UNION ALL
SELECT format('fact_orders|%s,%s,%s,%s,%s|%s|%s|%s', order_id, buyer_id, product_id,
              to_char(ordered_at, 'YYYY-MM-DD"T"HH24:MI:SS'), amount, c.label, p.label, a.label)
  FROM facts
  LEFT JOIN members c ON (c.name, c.sk) = ('customer', customer_sk)
  LEFT JOIN members p ON (p.name, p.sk) = ('product', product_sk)
  LEFT JOIN members a ON (a.name, a.sk) = ('account', account_sk)
UNION ALL
SELECT format('fact_payment|%s,%s,%s|%s', payment_id, customer_id, amount, c.label)
  FROM payments LEFT JOIN members c ON (c.name, c.sk) = ('customer', customer_sk)
UNION ALL
SELECT format('pit|%s|%s|%s|%s', snapshot_dts::date, k.key,
              CASE WHEN sat_customer_load_dts = '1900-01-01' THEN 0 ELSE c.n END,
              CASE WHEN sat_phone_load_dts = '1900-01-01' THEN 0 ELSE p.n END)
  FROM pit
  LEFT JOIN keys k ON k.hk = hk_customer
  LEFT JOIN satellites c
    ON (c.name, c.key, c.load_dts, k.hk) = ('customer', k.key, sat_customer_load_dts, sat_customer_hk)
  LEFT JOIN satellites p
    ON (p.name, p.key, p.load_dts, k.hk) = ('phone', k.key, sat_phone_load_dts, sat_phone_hk)
UNION ALL
SELECT format('pit_visit|%s|%s,%s|%s', snapshot_dts::date, c.key, s.key,
              CASE WHEN sat_visit_load_dts = '1900-01-01' THEN 0 ELSE v.n END)
  FROM visit_pit
  LEFT JOIN visits USING (hk_visit)
  LEFT JOIN keys c ON c.hk = hk_customer
  LEFT JOIN keys s ON s.hk = hk_store
  LEFT JOIN satellites v
    ON (v.name, v.key, v.load_dts, hk_visit) = ('visit', c.key || ',' || s.key, sat_visit_load_dts, sat_visit_hk)
UNION ALL
SELECT format('bridge|%s|%s,%s,%s', snapshot_dts::date, s.key, c.key, t.key)
  FROM bridge JOIN keys s ON s.hk = hk_store JOIN keys c ON c.hk = hk_customer JOIN keys t ON t.hk = hk_tag
UNION ALL
SELECT format('bridge_visits|%s|%s,%s', snapshot_dts::date, c.key,
              CASE WHEN v.batch_id = 0 THEN 'none' ELSE s.key END)
  FROM visit_bridge b JOIN visits v USING (hk_visit)
  JOIN keys c ON c.hk = b.hk_customer JOIN keys s ON s.hk = b.hk_store
