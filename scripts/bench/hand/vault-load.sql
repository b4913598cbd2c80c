-- The statements of hand-load.sql for the tables of vault-setup.sql.
SET enable_nestloop = off;
TRUNCATE hand.raw;
\copy hand.raw FROM pstdin WITH (FORMAT csv, HEADER)
DROP TABLE IF EXISTS hand.stage;
SELECT format($$
    CREATE UNLOGGED TABLE hand.stage AS
    SELECT r.*,
           decode(md5(upper(trim(customer_id))), 'hex') AS hk_customer,
           decode(md5(upper(trim(store_code))), 'hex') AS hk_store,
           decode(md5(upper(trim(customer_id)) || '||' || upper(trim(store_code))), 'hex') AS hk_link,
           %s
    FROM hand.raw r$$,
    string_agg(format($$decode(md5(array_to_string(ARRAY[%s], '||', '^^')), 'hex') AS hashdiff_%s$$,
                      columns, n), ','))
FROM hand.satellites \gexec
ANALYZE hand.stage;

BEGIN;
INSERT INTO hand.hub_customer
SELECT hk_customer, customer_id, now(), 'customer' FROM hand.stage s
WHERE NOT EXISTS (SELECT FROM hand.hub_customer h WHERE h.hk = s.hk_customer);

INSERT INTO hand.hub_store
SELECT DISTINCT hk_store, store_code, now(), 'customer' FROM hand.stage s
WHERE NOT EXISTS (SELECT FROM hand.hub_store h WHERE h.hk = s.hk_store);

INSERT INTO hand.link_customer_store
SELECT hk_link, hk_customer, hk_store, now(), 'customer' FROM hand.stage s
WHERE NOT EXISTS (SELECT FROM hand.link_customer_store l WHERE l.hk = s.hk_link);

SELECT format($$
    CREATE TEMP TABLE latest AS
    SELECT DISTINCT ON (hk) hk, hashdiff, is_deleted FROM hand.sat_%1$s ORDER BY hk, load_dts DESC;
    ANALYZE latest;

    INSERT INTO hand.sat_%1$s
    SELECT s.hk_customer, now(), s.hashdiff_%1$s, false, 'customer', %2$s
    FROM hand.stage s LEFT JOIN latest l ON l.hk = s.hk_customer
    WHERE l.hk IS NULL OR l.is_deleted OR l.hashdiff <> s.hashdiff_%1$s;

    INSERT INTO hand.sat_%1$s (hk, load_dts, hashdiff, is_deleted, record_source)
    SELECT l.hk, now(), l.hashdiff, true, 'customer' FROM latest l
    WHERE NOT l.is_deleted AND NOT EXISTS (SELECT FROM hand.stage s WHERE s.hk_customer = l.hk);

    DROP TABLE latest$$, n, columns)
FROM hand.satellites ORDER BY n \gexec
COMMIT;
