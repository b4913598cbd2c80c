-- One full extract into a dimension with type 1 and type 2 columns. psql variable `day`: its date.
SET enable_nestloop = off;
TRUNCATE hand.raw;
\copy hand.raw FROM pstdin WITH (FORMAT csv, HEADER)
DROP TABLE IF EXISTS hand.stage, hand.changes;
CREATE UNLOGGED TABLE hand.stage AS
SELECT r.*,
       decode(md5(array_to_string(ARRAY[first_name, last_name, email, phone, notes],
                                  '||', '^^')), 'hex') AS type1_hash,
       decode(md5(array_to_string(ARRAY[store_code, street, city, postcode, segment,
                                        trim_scale(credit_limit)::varchar],
                                  '||', '^^')), 'hex') AS type2_hash
FROM hand.raw r;
ANALYZE hand.stage;

-- One comparison finds the new, changed and absent members.
CREATE UNLOGGED TABLE hand.changes AS
SELECT s.*, d.customer_sk AS old_sk,
       s.type1_hash <> d.type1_hash AS overwritten,
       s.type2_hash IS DISTINCT FROM d.type2_hash AS versioned
FROM hand.stage s
FULL JOIN (SELECT customer_sk, customer_id, type1_hash, type2_hash FROM hand.dim_customer
           WHERE is_current AND NOT is_inferred) d ON d.customer_id = s.customer_id
WHERE s.type1_hash IS DISTINCT FROM d.type1_hash OR s.type2_hash IS DISTINCT FROM d.type2_hash;
ANALYZE hand.changes;
RESET enable_nestloop;

BEGIN;
UPDATE hand.dim_customer d
SET first_name = c.first_name, last_name = c.last_name, email = c.email, phone = c.phone,
    notes = c.notes, type1_hash = c.type1_hash
FROM hand.changes c WHERE c.overwritten AND c.customer_id = d.customer_id;

UPDATE hand.dim_customer d SET valid_to = :'day', is_current = false
FROM hand.changes c WHERE c.versioned AND c.old_sk = d.customer_sk;

INSERT INTO hand.dim_customer (customer_id, store_code, first_name, last_name, email, phone, street,
                               city, postcode, segment, credit_limit, notes, type1_hash, type2_hash,
                               valid_from)
SELECT customer_id, store_code, first_name, last_name, email, phone, street,
       city, postcode, segment, credit_limit, notes, type1_hash, type2_hash, :'day'
FROM hand.changes WHERE versioned AND customer_id IS NOT NULL;
COMMIT;
