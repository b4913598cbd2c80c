-- Fills the ledger with a made-up past, for the report and for timing the commands that read it.
--   :sources  an array of the sources' names     :rounds  batches for each source
--   :every    the interval between them          :until   the newest extract date
-- Each source s has the targets hub_s and sat_s.
SET TimeZone = 'UTC';
SELECT setseed(0.5);

CREATE TEMPORARY TABLE made AS
SELECT (SELECT coalesce(max(batch_id), 0) FROM dvload.batches)
           + row_number() OVER (ORDER BY round, place) AS batch_id,
       (SELECT coalesce(max(run_id), 0) FROM dvload.runs) + round AS run_id,
       source, extract_dts, extract_dts + interval '2 hours' + place * interval '9 seconds' AS load_dts,
       (400000 / (1 + (place - 1) % 5) * (0.9 + 0.2 * random()))::bigint AS row_count
  FROM generate_series(1, :rounds) round,
       unnest(:'sources'::text[]) WITH ORDINALITY s(source, place),
       LATERAL (SELECT :'until'::timestamptz - (:rounds - round) * :'every'::interval) t(extract_dts);

INSERT INTO dvload.batches (batch_id, source, extract_dts, load_dts, status, rows_read, rows_staged)
SELECT batch_id, source, extract_dts, load_dts, 'loaded', row_count, row_count FROM made;

INSERT INTO dvload.files
SELECT batch_id, 0, format('%s_%s.csv', source, extract_dts::date),
       encode(sha256(batch_id::text::bytea), 'hex'), row_count * 160
  FROM made;

INSERT INTO dvload.runs (run_id, command, started_at, ended_at, exit_code, host)
OVERRIDING SYSTEM VALUE
SELECT run_id, 'run', min(load_dts), max(load_dts) + interval '9 seconds', 0, 'etl-1'
  FROM made GROUP BY run_id;
SELECT setval(pg_get_serial_sequence('dvload.runs', 'run_id'), max(run_id)) FROM made;

INSERT INTO dvload.steps
SELECT run_id, batch_id, position, step, kind || source, row_count, 0,
       row_count * cost * (0.8 + 0.4 * random()) / 1e6, 0, 0, 40e6
  FROM made, (VALUES (1, 'read', NULL, 0.4), (2, 'copy', NULL, 1.6), (3, 'check', NULL, 0.2),
                     (4, 'diff', 'hub_', 0.2), (5, 'diff', 'sat_', 0.6), (6, 'apply', 'hub_', 0.1),
                     (7, 'apply', 'sat_', 0.5), (8, 'commit', NULL, 0.1)) s(position, step, kind, cost);

INSERT INTO dvload.attempts
SELECT run_id, batch_id, source, 'loaded', load_dts, row_count, row_count * 3.7e-6, 'copy', NULL,
       row_count * 1.6e-6
  FROM made;

INSERT INTO dvload.changes
SELECT batch_id, kind || source, row_count * 0.005, row_count * 0.02 * changing,
       row_count * 0.003 * changing, 0, 0, 0
  FROM made, (VALUES ('hub_', 0), ('sat_', 1)) t(kind, changing);
