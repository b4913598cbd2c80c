-- The tables of hand-setup.sql for any columns. psql variable `satellites`: "a,b;c" is one
-- satellite of columns a and b and another of c. The file has customer_id, store_code and those.
CREATE SCHEMA hand;
CREATE TABLE hand.satellites AS
SELECT n, columns, replace(columns, ',', ' varchar,') || ' varchar' AS declared
FROM string_to_table(:'satellites', ';') WITH ORDINALITY AS s (columns, n);

SELECT format('CREATE UNLOGGED TABLE hand.raw (customer_id varchar, store_code varchar, %s)',
              string_agg(declared, ',' ORDER BY n))
FROM hand.satellites \gexec

CREATE TABLE hand.hub_customer (
    hk bytea PRIMARY KEY, customer_id varchar, load_dts timestamptz, record_source varchar);
CREATE TABLE hand.hub_store (
    hk bytea PRIMARY KEY, store_code varchar, load_dts timestamptz, record_source varchar);
CREATE TABLE hand.link_customer_store (
    hk bytea PRIMARY KEY, hk_customer bytea, hk_store bytea,
    load_dts timestamptz, record_source varchar);

SELECT format('CREATE TABLE hand.sat_%s (
                   hk bytea, load_dts timestamptz, hashdiff bytea, is_deleted boolean,
                   record_source varchar, %s, PRIMARY KEY (hk, load_dts))', n, declared)
FROM hand.satellites \gexec
