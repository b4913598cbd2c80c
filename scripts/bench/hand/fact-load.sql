-- One delta of facts with two as-of lookups. Unknown customers become inferred members, and a
-- redelivered order updates its row.
SET enable_nestloop = off;
TRUNCATE hand.raw_sales;
\copy hand.raw_sales FROM pstdin WITH (FORMAT csv, HEADER)
ANALYZE hand.raw_sales;

BEGIN;
INSERT INTO hand.dim_customer (customer_id, valid_from, is_inferred)
SELECT id, '-infinity', true
FROM (SELECT buyer_id FROM hand.raw_sales UNION SELECT recipient_id FROM hand.raw_sales) AS used (id)
WHERE NOT EXISTS (SELECT FROM hand.dim_customer d WHERE d.customer_id = used.id);

-- A version answers until the next one starts, and the first also for all earlier times.
CREATE TEMP TABLE versions ON COMMIT DROP AS
SELECT customer_sk, customer_id,
       CASE WHEN row_number() OVER member = 1 THEN '-infinity' ELSE valid_from END AS since,
       lead(valid_from, 1, 'infinity') OVER member AS until
FROM hand.dim_customer WINDOW member AS (PARTITION BY customer_id ORDER BY valid_from);
ANALYZE versions;

INSERT INTO hand.fact_sales
SELECT s.*, coalesce(b.customer_sk, 0), coalesce(r.customer_sk, 0)
FROM hand.raw_sales s
LEFT JOIN versions b
       ON b.customer_id = s.buyer_id AND s.ordered_at >= b.since AND s.ordered_at < b.until
LEFT JOIN versions r
       ON r.customer_id = s.recipient_id AND s.ordered_at >= r.since AND s.ordered_at < r.until
ON CONFLICT (order_id) DO UPDATE
SET (buyer_id, recipient_id, ordered_at, quantity, amount, buyer_sk, recipient_sk) =
    (excluded.buyer_id, excluded.recipient_id, excluded.ordered_at, excluded.quantity,
     excluded.amount, excluded.buyer_sk, excluded.recipient_sk);
COMMIT;
