-- The least that PostgreSQL must do for a day of the reference workload: store the finished rows and
-- their keys in one transaction. The files hold them in binary form, sorted by key.
\set ON_ERROR_STOP on
BEGIN;
\copy writes.hub_customer FROM hub_customer.rows (FORMAT binary)
\copy writes.hub_store FROM hub_store.rows (FORMAT binary)
\copy writes.link_customer_store FROM link_customer_store.rows (FORMAT binary)
\copy writes.sat_customer FROM sat_customer.rows (FORMAT binary)
\if :is_first
ALTER TABLE writes.hub_customer ADD PRIMARY KEY (hk_customer);
ALTER TABLE writes.hub_store ADD PRIMARY KEY (hk_store);
ALTER TABLE writes.link_customer_store ADD PRIMARY KEY (hk_customer_store);
ALTER TABLE writes.sat_customer ADD PRIMARY KEY (hk_customer, load_dts);
\endif
COMMIT;
