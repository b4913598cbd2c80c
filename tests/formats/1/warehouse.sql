SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA dvload;
CREATE SCHEMA mart;
CREATE SCHEMA stage;
CREATE SCHEMA vault;
CREATE FUNCTION dvload.hash_key(VARIADIC parts text[]) RETURNS bytea
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN (SELECT CASE WHEN (encoded.filled = 0) THEN decode(repeat('00'::text, 16), 'hex'::text) ELSE substr(sha256(encoded.b), 1, 16) END AS substr FROM (SELECT joined.t, convert_to(joined.t, 'UTF8'::name) AS b, joined.filled, joined.n FROM (SELECT COALESCE(string_agg(replace(replace(COALESCE(tidied.v, ''::text), chr(92), (chr(92) || chr(92))), '|'::text, (chr(92) || '|'::text)), '||'::text ORDER BY tidied.i), ''::text) AS t, count(NULLIF(tidied.v, ''::text)) AS filled, count(*) AS n FROM (SELECT upper(btrim(CASE WHEN (octet_length((u.p COLLATE "C")) = length((u.p COLLATE "C"))) THEN (u.p COLLATE "C") ELSE NORMALIZE((u.p COLLATE "C"), NFC) END, ' 	 '::text)) AS v, u.i FROM unnest(hash_key.parts) WITH ORDINALITY u(p, i)) tidied) joined) encoded);
CREATE FUNCTION dvload.hash_key_exact(VARIADIC parts text[]) RETURNS bytea
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN (SELECT CASE WHEN (encoded.filled = 0) THEN decode(repeat('00'::text, 16), 'hex'::text) ELSE substr(sha256(encoded.b), 1, 16) END AS substr FROM (SELECT joined.t, convert_to(joined.t, 'UTF8'::name) AS b, joined.filled, joined.n FROM (SELECT COALESCE(string_agg(replace(replace(COALESCE(tidied.v, ''::text), chr(92), (chr(92) || chr(92))), '|'::text, (chr(92) || '|'::text)), '||'::text ORDER BY tidied.i), ''::text) AS t, count(NULLIF(tidied.v, ''::text)) AS filled, count(*) AS n FROM (SELECT btrim(CASE WHEN (octet_length((u.p COLLATE "C")) = length((u.p COLLATE "C"))) THEN (u.p COLLATE "C") ELSE NORMALIZE((u.p COLLATE "C"), NFC) END, ' 	 '::text) AS v, u.i FROM unnest(hash_key_exact.parts) WITH ORDINALITY u(p, i)) tidied) joined) encoded);
CREATE FUNCTION dvload.hashdiff(VARIADIC parts text[]) RETURNS bytea
    LANGUAGE sql IMMUTABLE PARALLEL SAFE
    RETURN (SELECT CASE WHEN false THEN decode(repeat('00'::text, 16), 'hex'::text) ELSE substr(sha256(encoded.b), 1, 16) END AS substr FROM (SELECT joined.t, convert_to("left"(joined.t, (length(joined.t) - (2 * (SELECT (GREATEST((joined.n - COALESCE(max(u.i), (1)::bigint)), (0)::bigint))::integer AS "greatest" FROM unnest(hashdiff.parts) WITH ORDINALITY u(p, i) WHERE ((u.p COLLATE "C") <> ''::text))))), 'UTF8'::name) AS b, joined.filled, joined.n FROM (SELECT COALESCE(string_agg(replace(replace(COALESCE(tidied.v, ''::text), chr(92), (chr(92) || chr(92))), '|'::text, (chr(92) || '|'::text)), '||'::text ORDER BY tidied.i), ''::text) AS t, count(NULLIF(tidied.v, ''::text)) AS filled, count(*) AS n FROM (SELECT (u.p COLLATE "C") AS v, u.i FROM unnest(hashdiff.parts) WITH ORDINALITY u(p, i)) tidied) joined) encoded);
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE dvload.attempts (
    run_id bigint NOT NULL,
    batch_id bigint NOT NULL,
    source text NOT NULL,
    status text NOT NULL,
    ended_at timestamp with time zone NOT NULL,
    row_count bigint NOT NULL,
    seconds double precision NOT NULL,
    slowest_step text,
    slowest_target text,
    slowest_seconds double precision
);
CREATE TABLE dvload.batches (
    batch_id bigint NOT NULL,
    source text NOT NULL,
    extract_dts timestamp with time zone NOT NULL,
    load_dts timestamp with time zone,
    status text NOT NULL,
    rows_read bigint DEFAULT 0 NOT NULL,
    rows_staged bigint DEFAULT 0 NOT NULL,
    rows_unchanged bigint DEFAULT 0 NOT NULL,
    rows_rejected bigint DEFAULT 0 NOT NULL,
    one_off boolean DEFAULT false NOT NULL,
    added boolean DEFAULT false NOT NULL,
    accepted boolean DEFAULT false NOT NULL,
    deletes_waiting boolean DEFAULT false NOT NULL,
    hold text,
    reason text,
    detail text,
    hint text,
    header text[],
    watermark text,
    signature text,
    state text,
    replay_order bigint,
    tolerated bigint,
    revision bigint DEFAULT 0 NOT NULL
);
CREATE TABLE dvload.changes (
    batch_id bigint NOT NULL,
    target text NOT NULL,
    inserted bigint NOT NULL,
    updated bigint NOT NULL,
    deleted bigint NOT NULL,
    overwritten bigint NOT NULL,
    inferred bigint NOT NULL,
    written bigint NOT NULL,
    hashed_columns jsonb
);
CREATE TABLE dvload.column_orders (
    payload text NOT NULL,
    columns text[] NOT NULL,
    revision bigint NOT NULL
);
CREATE TABLE dvload.dim_item_keys (
    _sk bigint NOT NULL,
    _hk bytea,
    valid_from timestamp with time zone
);
CREATE TABLE dvload.dim_item_undo (
    _changed_by bigint,
    item_sk bigint,
    id character varying,
    valid_from timestamp with time zone,
    valid_to timestamp with time zone,
    is_current boolean,
    is_inferred boolean,
    batch_id bigint,
    hk_item bytea,
    hd_dim_item_type2 bytea,
    hd_dim_item_type1 bytea,
    v character varying
);
CREATE TABLE dvload.fact_sale_undo (
    _changed_by bigint,
    sale character varying,
    extract_dts timestamp with time zone,
    batch_id bigint,
    hk_sale bytea,
    hashdiff bytea,
    item_sk bigint,
    id character varying,
    _hk_item bytea,
    amount numeric
);
CREATE TABLE dvload.files (
    batch_id bigint NOT NULL,
    part integer NOT NULL,
    name text NOT NULL,
    sha256 text NOT NULL,
    bytes bigint NOT NULL
);
CREATE TABLE dvload.hub_item_case (
    _hk bytea NOT NULL,
    _spelled text[],
    record_source character varying NOT NULL,
    batch_id bigint
);
CREATE TABLE dvload.inbox (
    source text NOT NULL,
    name text NOT NULL,
    identity text NOT NULL,
    sha256 text NOT NULL
);
CREATE TABLE dvload.rejects (
    batch_id bigint NOT NULL,
    part integer NOT NULL,
    line_number bigint NOT NULL,
    reason text NOT NULL,
    raw text,
    keys bytea[],
    keys_sure boolean,
    staged boolean DEFAULT false NOT NULL
);
CREATE TABLE dvload.runs (
    run_id bigint NOT NULL,
    command text NOT NULL,
    started_at timestamp with time zone NOT NULL,
    ended_at timestamp with time zone,
    exit_code integer,
    error text,
    host text,
    backend_pid integer,
    progress text
);
ALTER TABLE dvload.runs ALTER COLUMN run_id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME dvload.runs_run_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE UNLOGGED TABLE dvload.stages (
    batch_id bigint NOT NULL,
    source text NOT NULL,
    name text NOT NULL,
    load_dts timestamp with time zone NOT NULL,
    base_state text,
    census text NOT NULL,
    cut_rows bigint,
    cut_lines bytea,
    cut_offsets bigint[],
    cut_absent bytea[],
    cut_is_last boolean
);
CREATE TABLE dvload.steps (
    run_id bigint NOT NULL,
    batch_id bigint NOT NULL,
    "position" integer NOT NULL,
    step text NOT NULL,
    target text,
    row_count bigint NOT NULL,
    bytes_sent bigint NOT NULL,
    seconds double precision NOT NULL,
    cpu_seconds double precision NOT NULL,
    wait_seconds double precision NOT NULL,
    peak_memory bigint NOT NULL
);
CREATE TABLE dvload.targets (
    target text NOT NULL,
    recipe text[] NOT NULL,
    structure text NOT NULL,
    settings text NOT NULL,
    fed_by text[] NOT NULL,
    stale boolean DEFAULT false NOT NULL,
    folded boolean DEFAULT false NOT NULL,
    last_key bigint DEFAULT 0 NOT NULL,
    unmatched boolean DEFAULT false NOT NULL,
    newest_fact timestamp with time zone
);
CREATE TABLE dvload.warehouse (
    format integer NOT NULL,
    id text NOT NULL,
    revision bigint DEFAULT 0 NOT NULL,
    last_load_dts timestamp with time zone,
    functions text,
    distributed boolean NOT NULL
);
CREATE TABLE mart.dim_item (
    item_sk bigint NOT NULL,
    id character varying,
    valid_from timestamp with time zone,
    valid_to timestamp with time zone,
    is_current boolean,
    is_inferred boolean,
    batch_id bigint,
    hk_item bytea,
    hd_dim_item_type2 bytea,
    hd_dim_item_type1 bytea,
    v character varying
)
WITH (fillfactor='85');
CREATE TABLE mart.fact_sale (
    sale character varying,
    extract_dts timestamp with time zone,
    batch_id bigint,
    hk_sale bytea NOT NULL,
    hashdiff bytea,
    item_sk bigint,
    id character varying,
    _hk_item bytea,
    amount numeric
);
CREATE UNLOGGED TABLE stage._item_05b42c31b2cb54f6 (
    line_number bigint,
    _part integer DEFAULT 0,
    hk_item bytea,
    hd_sat_item bytea,
    hd_dim_item_type2 bytea,
    hd_dim_item_type1 bytea,
    id character varying,
    v character varying
)
WITH (autovacuum_enabled=off, toast.autovacuum_enabled=off);
CREATE UNLOGGED TABLE stage.item (
    line_number bigint,
    hk_item bytea,
    hd_sat_item bytea,
    hd_dim_item_type2 bytea,
    hd_dim_item_type1 bytea,
    id character varying,
    v character varying,
    load_dts timestamp with time zone,
    extract_dts timestamp with time zone,
    record_source character varying,
    batch_id bigint
);
CREATE UNLOGGED TABLE stage._item_15bc4a784b1fcb70 (
    line_number bigint,
    _part integer DEFAULT 0,
    hk_item bytea,
    hd_sat_item bytea,
    hd_dim_item_type2 bytea,
    hd_dim_item_type1 bytea,
    id character varying,
    v character varying,
    load_dts timestamp with time zone DEFAULT '2027-01-02 14:49:47.652962+00'::timestamp with time zone,
    extract_dts timestamp with time zone DEFAULT '2026-03-03 00:00:00+00'::timestamp with time zone,
    record_source character varying DEFAULT 'item'::character varying,
    batch_id bigint DEFAULT 8
)
INHERITS (stage.item)
WITH (autovacuum_enabled=off, toast.autovacuum_enabled=off);
CREATE UNLOGGED TABLE stage._item_25ea5efa61ab2259 (
    line_number bigint,
    _part integer DEFAULT 0,
    hk_item bytea,
    hd_sat_item bytea,
    hd_dim_item_type2 bytea,
    hd_dim_item_type1 bytea,
    id character varying,
    v character varying,
    load_dts timestamp with time zone DEFAULT '2027-01-02 14:49:47.630364+00'::timestamp with time zone,
    extract_dts timestamp with time zone DEFAULT '2026-03-02 00:00:00+00'::timestamp with time zone,
    record_source character varying DEFAULT 'item'::character varying,
    batch_id bigint DEFAULT 14
)
INHERITS (stage.item)
WITH (autovacuum_enabled=off, toast.autovacuum_enabled=off);
CREATE UNLOGGED TABLE stage._item_bf43ef71e6455ff4 (
    line_number bigint,
    _part integer DEFAULT 0,
    hk_item bytea,
    hd_sat_item bytea,
    hd_dim_item_type2 bytea,
    hd_dim_item_type1 bytea,
    id character varying,
    v character varying,
    load_dts timestamp with time zone DEFAULT '2027-01-02 14:49:46.975343+00'::timestamp with time zone,
    extract_dts timestamp with time zone DEFAULT '2026-03-01 00:00:00+00'::timestamp with time zone,
    record_source character varying DEFAULT 'item'::character varying,
    batch_id bigint DEFAULT 1
)
INHERITS (stage.item)
WITH (autovacuum_enabled=off, toast.autovacuum_enabled=off);
CREATE UNLOGGED TABLE stage.note (
    line_number bigint,
    hk_item bytea,
    hd_sat_note bytea,
    id character varying,
    text character varying,
    load_dts timestamp with time zone,
    extract_dts timestamp with time zone,
    record_source character varying,
    batch_id bigint
);
CREATE UNLOGGED TABLE stage._note_051f8942af971ae4 (
    line_number bigint,
    _part integer DEFAULT 0,
    hk_item bytea,
    hd_sat_note bytea,
    id character varying,
    text character varying,
    load_dts timestamp with time zone DEFAULT '2027-01-02 14:49:47.220462+00'::timestamp with time zone,
    extract_dts timestamp with time zone DEFAULT '2026-03-01 00:00:00+00'::timestamp with time zone,
    record_source character varying DEFAULT 'note'::character varying,
    batch_id bigint DEFAULT 11
)
INHERITS (stage.note)
WITH (autovacuum_enabled=off, toast.autovacuum_enabled=off);
CREATE UNLOGGED TABLE stage._note_bc5f302c1cb0607c (
    line_number bigint,
    _part integer DEFAULT 0,
    hk_item bytea,
    hd_sat_note bytea,
    id character varying,
    text character varying,
    load_dts timestamp with time zone DEFAULT '2027-01-02 14:49:47.231842+00'::timestamp with time zone,
    extract_dts timestamp with time zone DEFAULT '2026-03-01 00:00:00+00'::timestamp with time zone,
    record_source character varying DEFAULT 'note'::character varying,
    batch_id bigint DEFAULT 3
)
INHERITS (stage.note)
WITH (autovacuum_enabled=off, toast.autovacuum_enabled=off);
CREATE UNLOGGED TABLE stage.price (
    line_number bigint,
    hk_price bytea,
    hd_sat_price bytea,
    id character varying,
    v character varying,
    load_dts timestamp with time zone,
    extract_dts timestamp with time zone,
    record_source character varying,
    batch_id bigint
);
CREATE UNLOGGED TABLE stage._price_35f6ecd91dfc8af7 (
    line_number bigint,
    _part integer DEFAULT 0,
    hk_price bytea,
    hd_sat_price bytea,
    id character varying,
    v character varying,
    load_dts timestamp with time zone DEFAULT '2027-01-02 14:49:47.469428+00'::timestamp with time zone,
    extract_dts timestamp with time zone DEFAULT '2026-03-03 00:00:00+00'::timestamp with time zone,
    record_source character varying DEFAULT 'price'::character varying,
    batch_id bigint DEFAULT 13
)
INHERITS (stage.price)
WITH (autovacuum_enabled=off, toast.autovacuum_enabled=off);
CREATE UNLOGGED TABLE stage._price_47ddaa973d4c9c4f (
    line_number bigint,
    _part integer DEFAULT 0,
    hk_price bytea,
    hd_sat_price bytea,
    id character varying,
    v character varying,
    load_dts timestamp with time zone DEFAULT '2027-01-02 14:49:47.02397+00'::timestamp with time zone,
    extract_dts timestamp with time zone DEFAULT '2026-03-01 00:00:00+00'::timestamp with time zone,
    record_source character varying DEFAULT 'price'::character varying,
    batch_id bigint DEFAULT 4
)
INHERITS (stage.price)
WITH (autovacuum_enabled=off, toast.autovacuum_enabled=off);
CREATE UNLOGGED TABLE stage.sale (
    line_number bigint,
    hk_fact_sale bytea,
    hk_lookup_item bytea,
    hd_fact_sale bytea,
    sale character varying,
    id character varying,
    amount character varying,
    load_dts timestamp with time zone,
    extract_dts timestamp with time zone,
    record_source character varying,
    batch_id bigint
);
CREATE UNLOGGED TABLE stage._sale_dad3e9ac8168a520 (
    line_number bigint,
    _part integer DEFAULT 0,
    hk_fact_sale bytea,
    hk_lookup_item bytea,
    hd_fact_sale bytea,
    sale character varying,
    id character varying,
    amount character varying,
    _t0 numeric,
    load_dts timestamp with time zone DEFAULT '2027-01-02 14:49:47.055241+00'::timestamp with time zone,
    extract_dts timestamp with time zone DEFAULT '2026-03-01 00:00:00+00'::timestamp with time zone,
    record_source character varying DEFAULT 'sale'::character varying,
    batch_id bigint DEFAULT 6
)
INHERITS (stage.sale)
WITH (autovacuum_enabled=off, toast.autovacuum_enabled=off);
CREATE UNLOGGED TABLE stage.stock (
    line_number bigint,
    hk_stock bytea,
    hd_sat_stock bytea,
    id character varying,
    v character varying,
    load_dts timestamp with time zone,
    extract_dts timestamp with time zone,
    record_source character varying,
    batch_id bigint
);
CREATE UNLOGGED TABLE stage._stock_276790d0f35e220d (
    line_number bigint,
    _part integer DEFAULT 0,
    hk_stock bytea,
    hd_sat_stock bytea,
    id character varying,
    v character varying,
    load_dts timestamp with time zone DEFAULT '2027-01-02 14:49:47.041443+00'::timestamp with time zone,
    extract_dts timestamp with time zone DEFAULT '2026-03-01 00:00:00+00'::timestamp with time zone,
    record_source character varying DEFAULT 'stock'::character varying,
    batch_id bigint DEFAULT 5
)
INHERITS (stage.stock)
WITH (autovacuum_enabled=off, toast.autovacuum_enabled=off);
CREATE TABLE vault.hub_item (
    hk_item bytea NOT NULL,
    id character varying,
    load_dts timestamp with time zone,
    record_source character varying,
    batch_id bigint
);
CREATE TABLE vault.hub_price (
    hk_price bytea NOT NULL,
    id character varying,
    load_dts timestamp with time zone,
    record_source character varying,
    batch_id bigint
);
CREATE TABLE vault.hub_stock (
    hk_stock bytea NOT NULL,
    id character varying,
    load_dts timestamp with time zone,
    record_source character varying,
    batch_id bigint
);
CREATE TABLE vault.pit_item (
    hk_item bytea NOT NULL,
    snapshot_dts timestamp with time zone NOT NULL,
    sat_item_hk bytea,
    sat_item_load_dts timestamp with time zone,
    sat_note_hk bytea,
    sat_note_load_dts timestamp with time zone
);
CREATE TABLE vault.sat_item (
    hk_item bytea NOT NULL,
    load_dts timestamp with time zone NOT NULL,
    hashdiff bytea,
    is_deleted boolean,
    extract_dts timestamp with time zone,
    record_source character varying,
    batch_id bigint,
    v character varying
);
CREATE VIEW vault.sat_item_current AS
 SELECT s.hk_item,
    p.id,
    s.load_dts,
    s.hashdiff,
    s.extract_dts,
    s.record_source,
    s.batch_id,
    s.v
   FROM (vault.sat_item s
     JOIN vault.hub_item p ON ((p.hk_item = s.hk_item)))
  WHERE ((s.batch_id <> 0) AND (NOT s.is_deleted) AND (NOT (EXISTS ( SELECT
           FROM vault.sat_item n
          WHERE ((n.hk_item = s.hk_item) AND (n.load_dts > s.load_dts))))));
CREATE VIEW vault.sat_item_history AS
 SELECT s.hk_item,
    p.id,
    s.load_dts,
    ( SELECT COALESCE(min(n.load_dts), '9999-12-31 00:00:00+00'::timestamp with time zone) AS "coalesce"
           FROM vault.sat_item n
          WHERE ((n.hk_item = s.hk_item) AND (n.load_dts > s.load_dts))) AS load_end_dts,
    s.hashdiff,
    s.is_deleted,
    s.extract_dts,
    s.record_source,
    s.batch_id,
    s.v
   FROM (vault.sat_item s
     JOIN vault.hub_item p ON ((p.hk_item = s.hk_item)))
  WHERE (s.batch_id <> 0);
CREATE TABLE vault.sat_note (
    hk_item bytea NOT NULL,
    load_dts timestamp with time zone NOT NULL,
    hashdiff bytea,
    is_deleted boolean,
    extract_dts timestamp with time zone,
    record_source character varying,
    batch_id bigint,
    text character varying
);
CREATE VIEW vault.sat_note_current AS
 SELECT s.hk_item,
    p.id,
    s.load_dts,
    s.hashdiff,
    s.extract_dts,
    s.record_source,
    s.batch_id,
    s.text
   FROM (vault.sat_note s
     JOIN vault.hub_item p ON ((p.hk_item = s.hk_item)))
  WHERE ((s.batch_id <> 0) AND (NOT s.is_deleted) AND (NOT (EXISTS ( SELECT
           FROM vault.sat_note n
          WHERE ((n.hk_item = s.hk_item) AND (n.load_dts > s.load_dts))))));
CREATE VIEW vault.sat_note_history AS
 SELECT s.hk_item,
    p.id,
    s.load_dts,
    ( SELECT COALESCE(min(n.load_dts), '9999-12-31 00:00:00+00'::timestamp with time zone) AS "coalesce"
           FROM vault.sat_note n
          WHERE ((n.hk_item = s.hk_item) AND (n.load_dts > s.load_dts))) AS load_end_dts,
    s.hashdiff,
    s.is_deleted,
    s.extract_dts,
    s.record_source,
    s.batch_id,
    s.text
   FROM (vault.sat_note s
     JOIN vault.hub_item p ON ((p.hk_item = s.hk_item)))
  WHERE (s.batch_id <> 0);
CREATE TABLE vault.sat_price (
    hk_price bytea NOT NULL,
    load_dts timestamp with time zone NOT NULL,
    hashdiff bytea,
    is_deleted boolean,
    extract_dts timestamp with time zone,
    record_source character varying,
    batch_id bigint,
    v character varying
);
CREATE VIEW vault.sat_price_current AS
 SELECT s.hk_price,
    p.id,
    s.load_dts,
    s.hashdiff,
    s.extract_dts,
    s.record_source,
    s.batch_id,
    s.v
   FROM (vault.sat_price s
     JOIN vault.hub_price p ON ((p.hk_price = s.hk_price)))
  WHERE ((s.batch_id <> 0) AND (NOT s.is_deleted) AND (NOT (EXISTS ( SELECT
           FROM vault.sat_price n
          WHERE ((n.hk_price = s.hk_price) AND (n.load_dts > s.load_dts))))));
CREATE VIEW vault.sat_price_history AS
 SELECT s.hk_price,
    p.id,
    s.load_dts,
    ( SELECT COALESCE(min(n.load_dts), '9999-12-31 00:00:00+00'::timestamp with time zone) AS "coalesce"
           FROM vault.sat_price n
          WHERE ((n.hk_price = s.hk_price) AND (n.load_dts > s.load_dts))) AS load_end_dts,
    s.hashdiff,
    s.is_deleted,
    s.extract_dts,
    s.record_source,
    s.batch_id,
    s.v
   FROM (vault.sat_price s
     JOIN vault.hub_price p ON ((p.hk_price = s.hk_price)))
  WHERE (s.batch_id <> 0);
CREATE TABLE vault.sat_stock (
    hk_stock bytea NOT NULL,
    load_dts timestamp with time zone NOT NULL,
    hashdiff bytea,
    is_deleted boolean,
    extract_dts timestamp with time zone,
    record_source character varying,
    batch_id bigint,
    v character varying
);
CREATE VIEW vault.sat_stock_current AS
 SELECT s.hk_stock,
    p.id,
    s.load_dts,
    s.hashdiff,
    s.extract_dts,
    s.record_source,
    s.batch_id,
    s.v
   FROM (vault.sat_stock s
     JOIN vault.hub_stock p ON ((p.hk_stock = s.hk_stock)))
  WHERE ((s.batch_id <> 0) AND (NOT s.is_deleted) AND (NOT (EXISTS ( SELECT
           FROM vault.sat_stock n
          WHERE ((n.hk_stock = s.hk_stock) AND (n.load_dts > s.load_dts))))));
CREATE VIEW vault.sat_stock_history AS
 SELECT s.hk_stock,
    p.id,
    s.load_dts,
    ( SELECT COALESCE(min(n.load_dts), '9999-12-31 00:00:00+00'::timestamp with time zone) AS "coalesce"
           FROM vault.sat_stock n
          WHERE ((n.hk_stock = s.hk_stock) AND (n.load_dts > s.load_dts))) AS load_end_dts,
    s.hashdiff,
    s.is_deleted,
    s.extract_dts,
    s.record_source,
    s.batch_id,
    s.v
   FROM (vault.sat_stock s
     JOIN vault.hub_stock p ON ((p.hk_stock = s.hk_stock)))
  WHERE (s.batch_id <> 0);
COPY dvload.attempts (run_id, batch_id, source, status, ended_at, row_count, seconds, slowest_step, slowest_target, slowest_seconds) FROM stdin;
1	1	item	loaded	2027-01-02 14:49:46.990106+00	2	0.025465777999999998	copy	\N	0.0151664
1	2	note	loaded	2027-01-02 14:49:47.007344+00	1	0.015501505	copy	\N	0.00552852
1	3	note	loaded	2027-01-02 14:49:47.021599+00	1	0.015458016000000002	copy	\N	0.00614167
1	4	price	loaded	2027-01-02 14:49:47.039543+00	1	0.012161884999999999	copy	\N	0.00593962
1	5	stock	loaded	2027-01-02 14:49:47.051581+00	1	0.011631549	copy	\N	0.00502054
1	6	sale	loaded	2027-01-02 14:49:47.067729+00	2	0.015019742999999999	copy	\N	0.00516288
1	7	stock	loaded	2027-01-02 14:49:47.077676+00	1	0.011100770000000001	copy	\N	0.00493172
1	8	item	loaded	2027-01-02 14:49:47.100877+00	2	0.020859422000000002	diff	dim_item	0.00533893
1	9	item	loaded	2027-01-02 14:49:47.125388+00	2	0.025621625000000002	diff	dim_item	0.00723111
1	10	sale	loaded	2027-01-02 14:49:47.140944+00	1	0.013342429999999999	copy	\N	0.00444448
2	11	note	loaded	2027-01-02 14:49:47.229845+00	1	0.022247905000000002	undo	\N	0.0128882
2	3	note	loaded	2027-01-02 14:49:47.242102+00	1	0.011362589000000001	copy	\N	0.00429688
2	8	item	loaded	2027-01-02 14:49:47.264399+00	2	0.020689892	diff	dim_item	0.00455326
2	9	item	loaded	2027-01-02 14:49:47.285876+00	2	0.021745138	copy	\N	0.00494568
2	10	sale	loaded	2027-01-02 14:49:47.294975+00	1	0.008580264	copy	\N	0.00451208
3	12	price	held	2027-01-02 14:49:47.34354+00	2	0.016150501999999997	copy	\N	0.00948953
5	13	price	held	2027-01-02 14:49:47.479591+00	2	0.021255313	copy	\N	0.0106079
7	14	item	loaded	2027-01-02 14:49:47.649789+00	2	0.029541386000000003	undo	\N	0.0102425
7	8	item	failed	2027-01-02 14:49:47.670162+00	2	0.0046680310000000004	copy	\N	0.00426663
\.
COPY dvload.batches (batch_id, source, extract_dts, load_dts, status, rows_read, rows_staged, rows_unchanged, rows_rejected, one_off, added, accepted, deletes_waiting, hold, reason, detail, hint, header, watermark, signature, state, replay_order, tolerated, revision) FROM stdin;
1	item	2026-03-01 00:00:00+00	2027-01-02 14:49:46.975343+00	loaded	2	2	0	0	f	f	f	f	\N	\N	\N	\N	{id,v}	\N	419b17e60d977716	76ed9c165ef1189e.prints	\N	0	4
4	price	2026-03-01 00:00:00+00	2027-01-02 14:49:47.02397+00	loaded	1	1	0	0	f	f	f	f	\N	\N	\N	\N	{id,v}	\N	cb632ff17cb63515	\N	\N	0	12
5	stock	2026-03-01 00:00:00+00	2027-01-02 14:49:47.041443+00	loaded	1	1	0	0	f	f	f	f	\N	\N	\N	\N	{id,v}	\N	95dc12e7d71b6978	188df50e8bebcbaa.prints	\N	0	15
6	sale	2026-03-01 00:00:00+00	2027-01-02 14:49:47.055241+00	loaded	2	2	0	0	f	f	f	f	\N	\N	\N	\N	{sale,id,amount}	\N	b3b9056e3380c761	\N	\N	0	18
2	note	2026-03-01 00:00:00+00	\N	replaced	1	1	0	0	f	f	f	f	\N	\N	\N	\N	{id,text}	\N	9873543d1b6b8933	\N	\N	0	28
11	note	2026-03-01 00:00:00+00	2027-01-02 14:49:47.220462+00	loaded	1	1	0	0	f	f	f	f	\N	\N	\N	\N	{id,text}	\N	9873543d1b6b8933	\N	\N	0	36
3	note	2026-03-01 00:00:00+00	2027-01-02 14:49:47.231842+00	loaded	1	1	0	0	f	f	f	f	\N	\N	\N	\N	{id,text}	\N	9873543d1b6b8933	\N	\N	0	38
12	price	2026-03-02 00:00:00+00	\N	skipped	2	2	0	0	f	f	f	f	\N	\N	\N	\N	{id,v}	\N	cb632ff17cb63515	\N	\N	\N	47
13	price	2026-03-03 00:00:00+00	\N	held	2	1	0	1	f	f	f	f	rejects	line 3 of "price_2026-03-03.csv" has 1 field where the header has 2; if it is a footer, set "trailer", and if a row, "short_rows = pad"	1 of 2 rows is refused, more than "max_rejects" allows.	"dvload rejects --batch 13" shows them. Deliver a corrected file, or load the other rows with "dvload accept 13".	{id,v}	\N	cb632ff17cb63515	\N	\N	\N	49
7	stock	2026-03-02 00:00:00+00	2027-01-02 14:49:47.069628+00	rolled_back	1	1	0	0	f	f	f	f	\N	"stock_2026-03-02.csv" was rolled back	\N	"dvload replay --from 2026-03-02 stock" loads it again; "dvload skip 7" sets it aside. A corrected file with its name and date takes its place.	{id,v}	\N	95dc12e7d71b6978	\N	\N	0	50
9	item	2026-03-04 00:00:00+00	\N	rolled_back	2	2	0	0	f	f	f	f	\N	\N	\N	\N	{id,v}	\N	419b17e60d977716	\N	3	0	54
10	sale	2026-03-04 00:00:00+00	\N	rolled_back	1	1	0	0	f	f	f	f	\N	\N	\N	\N	{sale,id,amount}	\N	b3b9056e3380c761	\N	4	0	55
14	item	2026-03-02 00:00:00+00	2027-01-02 14:49:47.630364+00	loaded	2	2	0	0	f	f	f	f	\N	\N	\N	\N	{id,v}	\N	419b17e60d977716	e24d3e4192685826.prints	\N	0	57
8	item	2026-03-03 00:00:00+00	\N	failed	2	2	0	0	f	f	f	f	\N	could not load sat_item: new row for relation "sat_item" violates check constraint "stop"	Failing row contains (\\x6b86b273ff34fce19d6b804eff5a3f57, 2027-01-02 14:49:47.652962+00, \\x6b23c0d5f35d1b11f9b683f0b0a61735, f, 2026-03-03 00:00:00+00, item, 8, C).	Remove the cause and run again, or set the batch aside with "dvload skip 8".	{id,v}	\N	419b17e60d977716	a597323fa9cf7075.prints	2	0	59
\.
COPY dvload.changes (batch_id, target, inserted, updated, deleted, overwritten, inferred, written, hashed_columns) FROM stdin;
1	hub_item	2	0	0	0	0	2	{}
1	sat_item	2	0	0	0	0	2	{"hd_sat_item": ["v"]}
1	dim_item	2	0	0	0	0	2	{"hd_dim_item_type1": [], "hd_dim_item_type2": ["v"]}
1	pit_item	2	0	0	0	0	0	{}
4	hub_price	1	0	0	0	0	1	{}
4	sat_price	1	0	0	0	0	1	{"hd_sat_price": ["v"]}
5	hub_stock	1	0	0	0	0	1	{}
5	sat_stock	1	0	0	0	0	1	{"hd_sat_stock": ["v"]}
6	dim_item	0	0	0	0	1	1	{}
6	fact_sale	2	0	0	0	0	2	{"hd_fact_sale": ["id", "amount"]}
11	hub_item	0	0	0	0	0	0	{}
11	sat_note	1	0	0	0	0	1	{"hd_sat_note": ["text"]}
11	pit_item	2	0	2	0	0	0	{}
3	hub_item	0	0	0	0	0	0	{}
3	sat_note	0	1	0	0	0	1	{"hd_sat_note": ["text"]}
3	pit_item	2	0	2	0	0	0	{}
14	hub_item	0	0	0	0	0	0	{}
14	sat_item	0	1	0	0	0	1	{"hd_sat_item": ["v"]}
14	dim_item	0	1	0	0	0	2	{"hd_dim_item_type1": [], "hd_dim_item_type2": ["v"]}
14	pit_item	2	0	0	0	0	0	{}
\.
COPY dvload.column_orders (payload, columns, revision) FROM stdin;
hd_sat_item	{v}	2
hd_dim_item_type2	{v}	3
hd_sat_note	{text}	6
hd_sat_price	{v}	11
hd_sat_stock	{v}	14
hd_fact_sale	{id,amount}	17
\.
COPY dvload.dim_item_keys (_sk, _hk, valid_from) FROM stdin;
1	\\x6b86b273ff34fce19d6b804eff5a3f57	2026-03-01 00:00:00+00
2	\\xd4735e3a265e16eee03f59718b9b5d03	2026-03-01 00:00:00+00
3	\\x19581e27de7ced00ff1ce50b2047e7a5	2026-03-04 00:00:00+00
4	\\x6b86b273ff34fce19d6b804eff5a3f57	2026-03-03 00:00:00+00
5	\\x6b86b273ff34fce19d6b804eff5a3f57	2026-03-04 00:00:00+00
\.
COPY dvload.dim_item_undo (_changed_by, item_sk, id, valid_from, valid_to, is_current, is_inferred, batch_id, hk_item, hd_dim_item_type2, hd_dim_item_type1, v) FROM stdin;
14	1	1	2026-03-01 00:00:00+00	9999-12-31 00:00:00+00	t	f	1	\\x6b86b273ff34fce19d6b804eff5a3f57	\\x559aead08264d5795d3909718cdd05ab	\\xe3b0c44298fc1c149afbf4c8996fb924	A
\.
COPY dvload.fact_sale_undo (_changed_by, sale, extract_dts, batch_id, hk_sale, hashdiff, item_sk, id, _hk_item, amount) FROM stdin;
\.
COPY dvload.files (batch_id, part, name, sha256, bytes) FROM stdin;
1	0	item_2026-03-01.csv	7587fef048686d29e21fbe096076ab2e79eb2ea71db7266bfea780fe7c1cfba5	13
2	0	note_2026-03-01_1.csv	592f1ed512aab2856e9421e19a106d78e029edb426dfaebe69c6a93c77662678	16
3	0	note_2026-03-01_2.csv	fe97f2ff4b509076f1a772837e933eea6af185bbac53de38d760ae0a63d6cf7f	17
4	0	price_2026-03-01.csv	4fe68632d756380593b244377cc9533c7c29a7b2c8565b3122964ee0f3d490a5	9
5	0	stock_2026-03-01.csv	4fe68632d756380593b244377cc9533c7c29a7b2c8565b3122964ee0f3d490a5	9
6	0	sale_2026-03-01.csv	ecc3435ab75de7fd61f5c134c67cd4a0d4ce432d7743ca78764bf82969a8a563	33
7	0	stock_2026-03-02.csv	63484d086325c6aa51acc030b31929788463c3ed4221d2870ce123c57ef60e7a	9
8	0	item_2026-03-03.csv	ae69c3dc8aea2fc5301a7c857e227f6a5571fd6da4e379a87dfdde5e300f49fc	13
9	0	item_2026-03-04.csv	115d78425a045e2d7155e7293bb7edac96c311160adca4b49d1127d0f05c1ed5	13
10	0	sale_2026-03-04.csv	6d7121d1fff8826e6395d45b826bbe4028ae5cd70d18bfb12c8f89441715648f	24
11	0	note_2026-03-01_1.csv	1dc3e8fe72db3ca2d37300cd493212743198e7766fc2f4b73269a95e2c942192	16
12	0	price_2026-03-02.csv	5da4fac0a211a1094ff74e71207ea22dc0080057647cdeecb82d0852216a0d9a	13
13	0	price_2026-03-03.csv	730a25076b242a9ec4342975034622bfc1fe1408df0e322e699557abf6431363	20
14	0	item_2026-03-02.csv	483420affb9c85b8d991847da618f35e28d74ca6e911ef4f9041a10d741946e4	13
\.
COPY dvload.hub_item_case (_hk, _spelled, record_source, batch_id) FROM stdin;
\.
COPY dvload.inbox (source, name, identity, sha256) FROM stdin;
item	item_2026-03-01.csv	13:5325297:1798901386.865667618:1798901386.865667618	7587fef048686d29e21fbe096076ab2e79eb2ea71db7266bfea780fe7c1cfba5
note	note_2026-03-01_2.csv	17:5325660:1798901386.865667618:1798901386.865667618	fe97f2ff4b509076f1a772837e933eea6af185bbac53de38d760ae0a63d6cf7f
price	price_2026-03-01.csv	9:5325664:1798901386.865667618:1798901386.865667618	4fe68632d756380593b244377cc9533c7c29a7b2c8565b3122964ee0f3d490a5
stock	stock_2026-03-01.csv	9:5325662:1798901386.865667618:1798901386.865667618	4fe68632d756380593b244377cc9533c7c29a7b2c8565b3122964ee0f3d490a5
sale	sale_2026-03-01.csv	33:5325661:1798901386.865667618:1798901386.865667618	ecc3435ab75de7fd61f5c134c67cd4a0d4ce432d7743ca78764bf82969a8a563
stock	stock_2026-03-02.csv	9:5325663:1798901386.865667618:1798901386.865667618	63484d086325c6aa51acc030b31929788463c3ed4221d2870ce123c57ef60e7a
item	item_2026-03-03.csv	13:5325665:1798901386.865667618:1798901386.865667618	ae69c3dc8aea2fc5301a7c857e227f6a5571fd6da4e379a87dfdde5e300f49fc
item	item_2026-03-04.csv	13:5325666:1798901386.865667618:1798901386.865667618	115d78425a045e2d7155e7293bb7edac96c311160adca4b49d1127d0f05c1ed5
sale	sale_2026-03-04.csv	24:5325667:1798901386.866137878:1798901386.866137878	6d7121d1fff8826e6395d45b826bbe4028ae5cd70d18bfb12c8f89441715648f
note	note_2026-03-01_1.csv	16:5325314:1798901387.148905976:1798901387.148905976	1dc3e8fe72db3ca2d37300cd493212743198e7766fc2f4b73269a95e2c942192
price	price_2026-03-02.csv	13:5325697:1798901387.296905982:1798901387.296905982	5da4fac0a211a1094ff74e71207ea22dc0080057647cdeecb82d0852216a0d9a
price	price_2026-03-03.csv	20:5325699:1798901387.424333344:1798901387.424333344	730a25076b242a9ec4342975034622bfc1fe1408df0e322e699557abf6431363
item	item_2026-03-02.csv	13:5325688:1798901387.512905990:1798901387.512905990	483420affb9c85b8d991847da618f35e28d74ca6e911ef4f9041a10d741946e4
\.
COPY dvload.rejects (batch_id, part, line_number, reason, raw, keys, keys_sure, staged) FROM stdin;
13	0	3	has 1 field where the header has 2; if it is a footer, set "trailer", and if a row, "short_rows = pad"	unreadable	{"\\\\xe32916aaa3fee99dc481fbc680e2a3fa"}	f	f
\.
COPY dvload.runs (run_id, command, started_at, ended_at, exit_code, error, host, backend_pid, progress) FROM stdin;
1	run	2027-01-02 14:49:46.883303+00	2027-01-02 14:49:47.147424+00	0	\N	etl	22997	\N
2	replay	2027-01-02 14:49:47.168645+00	2027-01-02 14:49:47.297444+00	0	\N	etl	23018	\N
3	run	2027-01-02 14:49:47.317204+00	2027-01-02 14:49:47.347107+00	3	\N	etl	23030	\N
4	skip	2027-01-02 14:49:47.413632+00	2027-01-02 14:49:47.423355+00	0	\N	etl	23040	\N
5	run	2027-01-02 14:49:47.44795+00	2027-01-02 14:49:47.483111+00	3	\N	etl	23044	\N
6	rollback	2027-01-02 14:49:47.498709+00	2027-01-02 14:49:47.512425+00	0	\N	etl	23049	\N
7	replay	2027-01-02 14:49:47.57301+00	2027-01-02 14:49:47.671812+00	1	could not load "item_2026-03-03.csv": could not load sat_item: new row for relation "sat_item" violates check constraint "stop"	etl	23056	\N
\.
COPY dvload.steps (run_id, batch_id, "position", step, target, row_count, bytes_sent, seconds, cpu_seconds, wait_seconds, peak_memory) FROM stdin;
1	1	1	lock	\N	0	284	0.000595524	8.1494e-05	0.000568695	9072640
1	1	2	read	\N	2	0	0.00302743	0.00233613	0	11591680
1	1	3	copy	\N	2	229	0.0151664	0	0.0151664	11591680
1	1	4	cut	\N	0	0	8.1051e-05	8.0621e-05	0	11591680
1	1	5	check	\N	2	289	0.000735016	4.9434e-05	0.000712723	11722752
1	1	6	diff	hub_item	2	0	1.1692e-05	1.1581e-05	0	11722752
1	1	7	diff	sat_item	2	0	4.959e-06	4.91e-06	0	11722752
1	1	8	diff	dim_item	2	0	6.933e-06	6.933e-06	0	11722752
1	1	9	apply	hub_item	2	584	0.000469268	3.6399e-05	0.000448891	11722752
1	1	10	apply	sat_item	2	1609	0.00173619	9.5699e-05	0.00168768	11722752
1	1	11	apply	dim_item	2	1214	0.000953855	0.000104486	0.000908208	11853824
1	1	12	apply	pit_item	2	1864	0.00153839	0.000115686	0.00149924	11853824
1	1	13	commit	\N	0	2260	0.00113907	7.7626e-05	0.00110777	12115968
1	2	1	read	\N	1	0	0.00213923	0.000763879	0	11853824
1	2	2	copy	\N	1	89	0.00552852	0	0.00552852	11853824
1	2	3	cut	\N	0	0	7.544e-06	7.153e-06	0	11853824
1	2	4	check	\N	1	289	0.000467004	7.2264e-05	0.000427109	12115968
1	2	5	diff	hub_item	0	1500	0.00212481	6.3859e-05	0.00209561	12115968
1	2	6	diff	sat_note	1	0	6.662e-06	6.632e-06	0	12115968
1	2	7	apply	hub_item	0	0	7.905e-06	7.895e-06	0	12115968
1	2	8	apply	sat_note	1	1636	0.00204836	7.8858e-05	0.00201674	12115968
1	2	9	apply	pit_item	2	1870	0.00116187	0.000112621	0.00112356	12115968
1	2	10	commit	\N	0	2260	0.0020096	9.7602e-05	0.00198155	12115968
1	3	1	read	\N	1	0	0.00133609	0.000452631	0	12115968
1	3	2	copy	\N	1	90	0.00614167	0	0.00614167	12115968
1	3	3	cut	\N	0	0	7.254e-06	6.831e-06	0	12115968
1	3	4	check	\N	1	289	0.000705219	4.8531e-05	0.00068369	12247040
1	3	5	diff	hub_item	0	1500	0.00221498	5.6795e-05	0.00218762	12247040
1	3	6	diff	sat_note	1	806	0.00132547	5.2326e-05	0.00127827	12247040
1	3	7	apply	hub_item	0	0	8.756e-06	8.756e-06	0	12247040
1	3	8	apply	sat_note	1	454	0.000188723	3.0006e-05	0.000174166	12247040
1	3	9	apply	pit_item	2	1876	0.000873284	0.000113852	0.000835442	12247040
1	3	10	commit	\N	0	2260	0.00265657	8.9648e-05	0.00263008	12247040
1	4	1	read	\N	1	0	0.00172066	0.000747096	0	12247040
1	4	2	copy	\N	1	85	0.00593962	0	0.00593962	12247040
1	4	3	cut	\N	0	0	7.334e-06	7.084e-06	0	12247040
1	4	4	check	\N	1	289	0.000497741	0.000133179	0.000474679	12378112
1	4	5	diff	hub_price	1	0	9.979e-06	9.829e-06	0	12378112
1	4	6	diff	sat_price	1	0	4.849e-06	4.859e-06	0	12378112
1	4	7	apply	hub_price	1	590	0.000374912	5.6777e-05	0.000361877	12378112
1	4	8	apply	sat_price	1	1634	0.00225816	0.000130883	0.00222217	12378112
1	4	9	commit	\N	0	2260	0.00134863	0.000112462	0.00132034	12378112
1	5	1	read	\N	1	0	0.00225488	0.000772706	0	12378112
1	5	2	copy	\N	1	85	0.00502054	0	0.00502054	12378112
1	5	3	cut	\N	0	0	8.7864e-05	8.9037e-05	0	12378112
1	5	4	check	\N	1	289	0.000335478	8.3106e-05	0.000286035	12378112
1	5	5	diff	hub_stock	1	0	1.0871e-05	1.076e-05	0	12378112
1	5	6	diff	sat_stock	1	0	5.019e-06	4.99e-06	0	12378112
1	5	7	apply	hub_stock	1	590	0.000292407	2.9105e-05	0.000279022	12378112
1	5	8	apply	sat_stock	1	1634	0.00219953	8.486e-05	0.00216282	12378112
1	5	9	commit	\N	0	2260	0.00142496	7.5252e-05	0.00139807	12378112
1	6	1	read	\N	2	0	0.00342585	0.000652751	0	12378112
1	6	2	copy	\N	2	235	0.00516288	0	0.00516288	12378112
1	6	3	cut	\N	0	0	9.037e-06	8.717e-06	0	12378112
1	6	4	check	\N	2	289	0.0015298	6.0073e-05	0.00150488	12378112
1	6	5	diff	fact_sale	2	0	9.166e-06	9.087e-06	0	12378112
1	6	6	apply	fact_sale	2	3512	0.00342165	0.00018696	0.00335502	12378112
1	6	7	commit	\N	0	2260	0.00146136	9.0972e-05	0.00143541	12378112
1	7	1	read	\N	1	0	0.00195273	0.000461335	0	12378112
1	7	2	copy	\N	1	85	0.00493172	0	0.00493172	12378112
1	7	3	cut	\N	0	0	8.3015e-05	8.2434e-05	0	12378112
1	7	4	check	\N	1	289	0.000466735	4.8782e-05	0.000445303	12378112
1	7	5	diff	hub_stock	0	563	0.000821697	3.3723e-05	0.000805077	12378112
1	7	6	diff	sat_stock	1	931	0.000960347	7.0962e-05	0.000939177	12378112
1	7	7	apply	hub_stock	0	0	8.055e-06	8.004e-06	0	12378112
1	7	8	apply	sat_stock	1	451	0.000171241	2.9787e-05	0.000157194	12378112
1	7	9	commit	\N	0	2260	0.00170523	7.2275e-05	0.0016788	12378112
1	8	1	read	\N	2	0	0.00101303	0.000521317	0	12378112
1	8	2	copy	\N	2	229	0.00510863	0	0.00510863	12378112
1	8	3	cut	\N	0	0	6.7186e-05	6.6966e-05	0	12378112
1	8	4	check	\N	2	289	0.000276849	5.6287e-05	0.000253724	12378112
1	8	5	diff	hub_item	0	1500	0.00183496	6.0814e-05	0.00180685	12378112
1	8	6	diff	sat_item	1	924	0.00111422	5.355e-05	0.00109339	12378112
1	8	7	diff	dim_item	1	3617	0.00533893	0.000168687	0.00527749	12509184
1	8	8	apply	hub_item	0	0	1.8976e-05	1.8935e-05	0	12509184
1	8	9	apply	sat_item	1	448	0.000190346	3.0477e-05	0.00017617	12509184
1	8	10	apply	dim_item	2	2562	0.00161377	0.00012355	0.00157057	12509184
1	8	11	apply	pit_item	2	1890	0.000889895	0.000126967	0.000839431	12509184
1	8	12	commit	\N	0	2260	0.00339263	7.6333e-05	0.00336657	12509184
1	9	1	read	\N	2	0	0.00180697	0.000495647	0	12509184
1	9	2	copy	\N	2	229	0.00567593	0	0.00567593	12509184
1	9	3	cut	\N	0	0	6.6134e-05	6.5854e-05	0	12509184
1	9	4	check	\N	2	289	0.000275776	5.4522e-05	0.000252593	12509184
1	9	5	diff	hub_item	1	1500	0.00171637	6.1596e-05	0.00168871	12509184
1	9	6	diff	sat_item	3	924	0.00131358	5.4864e-05	0.00129297	12509184
1	9	7	diff	dim_item	3	3617	0.00723111	0.00020811	0.00716398	12509184
1	9	8	apply	hub_item	1	296	0.000240961	5.1507e-05	0.000218098	12509184
1	9	9	apply	sat_item	3	448	0.000189584	4.7399e-05	0.000169367	12509184
1	9	10	apply	dim_item	4	2690	0.0016826	0.00020784	0.00162603	12509184
1	9	11	apply	pit_item	3	1890	0.00101265	0.000164016	0.000960408	12509184
1	9	12	commit	\N	0	2260	0.00440996	0.000109985	0.00438201	12509184
1	10	1	read	\N	1	0	0.00120276	0.000403251	0	12509184
1	10	2	copy	\N	1	127	0.00444448	0	0.00444448	12509184
1	10	3	cut	\N	0	0	8.226e-06	7.714e-06	0	12509184
1	10	4	check	\N	1	289	0.000381954	6.0242e-05	0.000357739	12509184
1	10	5	diff	fact_sale	1	821	0.00226905	4.6597e-05	0.00224933	12509184
1	10	6	apply	fact_sale	1	2245	0.00334524	8.7283e-05	0.00330625	12509184
1	10	7	commit	\N	0	2260	0.00169072	8.0309e-05	0.00166206	12509184
2	11	1	lock	\N	0	688	0.0012948	8.3956e-05	0.0012668	8937472
2	11	2	undo	\N	0	22207	0.0128882	0.00149838	0.0116908	11636736
2	11	3	read	\N	1	0	0.000160909	0.00021406	0	11767808
2	11	4	copy	\N	1	89	0.00196066	0	0.00196066	11767808
2	11	5	cut	\N	0	0	6.954e-06	6.562e-06	0	11767808
2	11	6	check	\N	1	289	0.000349513	7.5121e-05	0.000311412	11767808
2	11	7	diff	hub_item	0	1500	0.00232801	6.2298e-05	0.00229851	11898880
2	11	8	diff	sat_note	1	0	7.184e-06	7.153e-06	0	11898880
2	11	9	apply	hub_item	0	0	8.195e-06	8.195e-06	0	11898880
2	11	10	apply	sat_note	1	650	0.00029342	5.0265e-05	0.000275686	11898880
2	11	11	apply	pit_item	2	1875	0.00172491	0.000115726	0.00168474	11898880
2	11	12	commit	\N	0	1781	0.00122515	7.2605e-05	0.00118742	12029952
2	3	1	read	\N	1	0	0.000233897	0.000325878	0	11898880
2	3	2	copy	\N	1	90	0.00429688	0	0.00429688	11898880
2	3	3	cut	\N	0	0	1.2494e-05	1.2133e-05	0	11898880
2	3	4	check	\N	1	289	0.000287206	5.3221e-05	0.000264525	12029952
2	3	5	diff	hub_item	0	1500	0.00242116	6.439e-05	0.00236716	12029952
2	3	6	diff	sat_note	1	806	0.00139768	6.6153e-05	0.00137737	12161024
2	3	7	apply	hub_item	0	0	8.466e-06	8.416e-06	0	12161024
2	3	8	apply	sat_note	1	454	0.000191919	3.2832e-05	0.000176781	12161024
2	3	9	apply	pit_item	2	1879	0.000987467	0.000116148	0.000949417	12161024
2	3	10	commit	\N	0	1781	0.00152542	5.7298e-05	0.0015021	12161024
2	8	1	read	\N	2	0	0.000266469	0.000357409	0	12161024
2	8	2	copy	\N	2	229	0.00413965	0	0.00413965	12161024
2	8	3	cut	\N	0	0	8.53e-05	8.5039e-05	0	12161024
2	8	4	check	\N	2	289	0.000544539	5.3972e-05	0.000520734	12161024
2	8	5	diff	hub_item	0	1500	0.00266298	6.0704e-05	0.00263387	12161024
2	8	6	diff	sat_item	1	924	0.00156219	5.5964e-05	0.00154038	12292096
2	8	7	diff	dim_item	1	3617	0.00455326	0.000162925	0.0044923	12292096
2	8	8	apply	hub_item	0	0	9.358e-06	9.278e-06	0	12292096
2	8	9	apply	sat_item	1	448	0.00019804	3.1509e-05	0.000182482	12292096
2	8	10	apply	dim_item	2	3349	0.00237483	0.000154149	0.00231559	12292096
2	8	11	apply	pit_item	2	1890	0.000895566	0.000120552	0.000852335	12292096
2	8	12	commit	\N	0	1781	0.00339771	5.5905e-05	0.00337262	12292096
2	9	1	read	\N	2	0	0.000158485	0.000211966	0	12292096
2	9	2	copy	\N	2	229	0.00494568	0	0.00494568	12292096
2	9	3	cut	\N	0	0	8.7414e-05	8.7194e-05	0	12292096
2	9	4	check	\N	2	289	0.000728022	5.7637e-05	0.000703967	12292096
2	9	5	diff	hub_item	1	1500	0.00173581	7.9119e-05	0.00169165	12292096
2	9	6	diff	sat_item	3	924	0.000891098	5.5804e-05	0.000869557	12292096
2	9	7	diff	dim_item	3	3617	0.00465427	0.000178161	0.00459401	12292096
2	9	8	apply	hub_item	1	296	0.000187682	3.3303e-05	0.00017118	12292096
2	9	9	apply	sat_item	3	448	0.00016062	3.2731e-05	0.000143388	12292096
2	9	10	apply	dim_item	4	3477	0.00236003	0.000191488	0.00230071	12292096
2	9	11	apply	pit_item	3	1890	0.000901697	0.000128721	0.000854818	12292096
2	9	12	commit	\N	0	1781	0.00493433	6.0586e-05	0.0049095	12292096
2	10	1	read	\N	1	0	0.000152457	0.0002789	0	12292096
2	10	2	copy	\N	1	127	0.00451208	0	0.00451208	12292096
2	10	3	cut	\N	0	0	7.283e-06	6.893e-06	0	12292096
2	10	4	check	\N	1	289	0.000297847	5.846e-05	0.0002724	12292096
2	10	5	diff	fact_sale	1	821	0.000939087	5.4262e-05	0.000917837	12292096
2	10	6	apply	fact_sale	1	2245	0.00135695	9.2583e-05	0.0013137	12292096
2	10	7	commit	\N	0	1781	0.00131456	5.6114e-05	0.00129156	12292096
3	12	1	lock	\N	0	688	0.00131138	8.9365e-05	0.00127937	8908800
3	12	2	read	\N	2	0	0.0019409	0.001758	0	11599872
3	12	3	copy	\N	2	149	0.00948953	0	0.00948953	11599872
3	12	4	cut	\N	0	0	6.572e-06	6.172e-06	0	11599872
3	12	5	check	\N	2	289	0.000327442	6.1076e-05	0.00029968	11599872
3	12	6	diff	hub_price	0	686	0.00152772	3.3394e-05	0.00150814	11599872
3	12	7	diff	sat_price	0	650	0.000330088	5.5803e-05	0.000308087	11599872
3	12	8	commit	\N	0	1781	0.00121687	6.0734e-05	0.00119603	11599872
5	13	1	lock	\N	0	688	0.00335706	8.6762e-05	0.0033262	8966144
5	13	2	read	\N	2	0	0.00194231	0.00179073	0	11603968
5	13	3	copy	\N	1	85	0.0106079	0	0.0106079	11603968
5	13	4	cut	\N	0	0	7.795e-06	7.345e-06	0	11603968
5	13	5	check	\N	1	289	0.000319658	7.4059e-05	0.000293919	11603968
5	13	6	diff	hub_price	0	563	0.00123612	3.5986e-05	0.00121757	11603968
5	13	7	diff	sat_price	1	1319	0.00200104	0.000109435	0.00196034	11603968
5	13	8	commit	\N	0	1781	0.00178343	6.0854e-05	0.00176253	11603968
7	14	1	lock	\N	0	688	0.00129977	8.3765e-05	0.00127178	8908800
7	14	2	undo	\N	0	14248	0.0102425	0.0012374	0.00911734	11677696
7	14	3	read	\N	2	0	0.000208009	0.000263534	0	11808768
7	14	4	copy	\N	2	229	0.00208773	0	0.00208773	11808768
7	14	5	cut	\N	0	0	7.2997e-05	7.2694e-05	0	11808768
7	14	6	check	\N	2	289	0.000300061	5.8328e-05	0.000276318	12070912
7	14	7	diff	hub_item	0	1500	0.00243194	7.0662e-05	0.00239178	12070912
7	14	8	diff	sat_item	1	924	0.00144947	5.5563e-05	0.00142765	12070912
7	14	9	diff	dim_item	1	3617	0.00438258	0.000173483	0.00432285	12201984
7	14	10	apply	hub_item	0	0	1.9196e-05	1.9155e-05	0	12201984
7	14	11	apply	sat_item	1	449	0.000188473	3.1991e-05	0.000173424	12201984
7	14	12	apply	dim_item	2	3353	0.00257045	0.000157512	0.00251204	12201984
7	14	13	apply	pit_item	2	1895	0.00107107	0.000118343	0.00103169	12201984
7	14	14	commit	\N	0	1781	0.00321714	5.4733e-05	0.00319417	12201984
7	8	1	read	\N	2	0	0.000318946	0.000422321	0	12070912
7	8	2	copy	\N	2	229	0.00426663	0	0.00426663	12070912
7	8	3	cut	\N	0	0	8.2455e-05	8.2134e-05	0	12070912
\.
COPY dvload.targets (target, recipe, structure, settings, fed_by, stale, folded, last_key, unmatched, newest_fact) FROM stdin;
dim_item	{"hash = sha256-128","hash_rules = dvload","key = id","key_case = fold","key from item = id","source = item","order_by = none"}	87e26467d40e4275	f7c995eddcfc22d6	{item}	f	f	6	f	\N
hub_item	{"hash = sha256-128","hash_rules = dvload","key = id","key_case = fold","hk_item from item = id","hk_item from note = id"}	fff78a3882adbe25	0e316ecdeb5d218a	{note,item}	f	f	0	f	\N
hub_stock	{"hash = sha256-128","hash_rules = dvload","key = id","key_case = fold","hk_stock from stock = id"}	f887986d95e50b67	1dd86bbe20571bc8	{stock}	f	f	0	f	\N
hub_price	{"hash = sha256-128","hash_rules = dvload","key = id","key_case = fold","hk_price from price = id"}	b5956c86c07e7f2d	c90297c068c403cd	{price}	f	f	0	f	\N
sat_item	{"hash = sha256-128","hash_rules = dvload","parent = hub_item","multi_active = no","effectivity = no","key from item = id","source = item","order_by = none"}	92f2df6ba7a1f489	9316dc6f7c6254a5	{item}	f	f	0	f	\N
sat_note	{"hash = sha256-128","hash_rules = dvload","parent = hub_item","multi_active = no","effectivity = no","key from note = id","source = note","order_by = none"}	9df79d7f3295ed08	473f7508821a6e1c	{note}	f	f	0	f	\N
sat_stock	{"hash = sha256-128","hash_rules = dvload","parent = hub_stock","multi_active = no","effectivity = no","key from stock = id","source = stock","order_by = none"}	c17d0e8618cbdb20	6a1f6e74cb6f32e9	{stock}	f	f	0	f	\N
sat_price	{"hash = sha256-128","hash_rules = dvload","parent = hub_price","multi_active = no","effectivity = no","key from price = id","source = price","order_by = none"}	fdae06a493d1cd35	d139f13e0a19402d	{price}	f	f	0	f	\N
pit_item	{"hash = sha256-128","hash_rules = dvload","parent = hub_item","satellites = item, note"}	f680ab1079b833ea	67b1de480e94bfc3	{note,item}	f	f	0	f	\N
fact_sale	{"hash = sha256-128","hash_rules = dvload","key = sale","key_case = fold","key from sale = sale","source = sale","order_by = none","lookups = item (item: id at extract_dts)"}	9f5081b3e1899d2d	72a03b7f12861dc5	{sale}	f	f	0	f	2026-03-04 00:00:00+00
\.
COPY dvload.warehouse (format, id, revision, last_load_dts, functions, distributed) FROM stdin;
1	938018e717bb679f	59	2027-01-02 14:49:47.652962+00	aa4ba748a84c60f6	f
\.
COPY mart.dim_item (item_sk, id, valid_from, valid_to, is_current, is_inferred, batch_id, hk_item, hd_dim_item_type2, hd_dim_item_type1, v) FROM stdin;
0	\N	1900-01-01 00:00:00+00	9999-12-31 00:00:00+00	t	f	0	\\x00000000000000000000000000000000	\N	\N	\N
2	2	2026-03-01 00:00:00+00	9999-12-31 00:00:00+00	t	f	1	\\xd4735e3a265e16eee03f59718b9b5d03	\\x559aead08264d5795d3909718cdd05ab	\\xe3b0c44298fc1c149afbf4c8996fb924	A
3	9	1900-01-01 00:00:00+00	9999-12-31 00:00:00+00	t	t	6	\\x19581e27de7ced00ff1ce50b2047e7a5	\N	\N	\N
1	1	2026-03-01 00:00:00+00	2026-03-02 00:00:00+00	f	f	14	\\x6b86b273ff34fce19d6b804eff5a3f57	\\x559aead08264d5795d3909718cdd05ab	\\xe3b0c44298fc1c149afbf4c8996fb924	A
6	1	2026-03-02 00:00:00+00	9999-12-31 00:00:00+00	t	f	14	\\x6b86b273ff34fce19d6b804eff5a3f57	\\xdf7e70e5021544f4834bbee64a9e3789	\\xe3b0c44298fc1c149afbf4c8996fb924	B
\.
COPY mart.fact_sale (sale, extract_dts, batch_id, hk_sale, hashdiff, item_sk, id, _hk_item, amount) FROM stdin;
1	2026-03-01 00:00:00+00	6	\\x6b86b273ff34fce19d6b804eff5a3f57	\\xd09a25fdc735485b74dc05152d6c31f4	1	1	\\x6b86b273ff34fce19d6b804eff5a3f57	1.50
2	2026-03-01 00:00:00+00	6	\\xd4735e3a265e16eee03f59718b9b5d03	\\x19bb7ba72c11196282a603b965e89a10	3	9	\\x19581e27de7ced00ff1ce50b2047e7a5	2.00
\.
COPY vault.hub_item (hk_item, id, load_dts, record_source, batch_id) FROM stdin;
\\x00000000000000000000000000000000	\N	1900-01-01 00:00:00+00	dvload	0
\\x6b86b273ff34fce19d6b804eff5a3f57	1	2027-01-02 14:49:46.975343+00	item	1
\\xd4735e3a265e16eee03f59718b9b5d03	2	2027-01-02 14:49:46.975343+00	item	1
\.
COPY vault.hub_price (hk_price, id, load_dts, record_source, batch_id) FROM stdin;
\\x00000000000000000000000000000000	\N	1900-01-01 00:00:00+00	dvload	0
\\x6b86b273ff34fce19d6b804eff5a3f57	1	2027-01-02 14:49:47.02397+00	price	4
\.
COPY vault.hub_stock (hk_stock, id, load_dts, record_source, batch_id) FROM stdin;
\\x00000000000000000000000000000000	\N	1900-01-01 00:00:00+00	dvload	0
\\x6b86b273ff34fce19d6b804eff5a3f57	1	2027-01-02 14:49:47.041443+00	stock	5
\.
COPY vault.pit_item (hk_item, snapshot_dts, sat_item_hk, sat_item_load_dts, sat_note_hk, sat_note_load_dts) FROM stdin;
\\x6b86b273ff34fce19d6b804eff5a3f57	2026-03-01 00:00:00+00	\\x6b86b273ff34fce19d6b804eff5a3f57	2027-01-02 14:49:46.975343+00	\\x6b86b273ff34fce19d6b804eff5a3f57	2027-01-02 14:49:47.231842+00
\\xd4735e3a265e16eee03f59718b9b5d03	2026-03-01 00:00:00+00	\\xd4735e3a265e16eee03f59718b9b5d03	2027-01-02 14:49:46.975343+00	\\x00000000000000000000000000000000	1900-01-01 00:00:00+00
\\x6b86b273ff34fce19d6b804eff5a3f57	2026-03-02 00:00:00+00	\\x6b86b273ff34fce19d6b804eff5a3f57	2027-01-02 14:49:47.630364+00	\\x6b86b273ff34fce19d6b804eff5a3f57	2027-01-02 14:49:47.231842+00
\\xd4735e3a265e16eee03f59718b9b5d03	2026-03-02 00:00:00+00	\\xd4735e3a265e16eee03f59718b9b5d03	2027-01-02 14:49:46.975343+00	\\x00000000000000000000000000000000	1900-01-01 00:00:00+00
\.
COPY vault.sat_item (hk_item, load_dts, hashdiff, is_deleted, extract_dts, record_source, batch_id, v) FROM stdin;
\\x00000000000000000000000000000000	1900-01-01 00:00:00+00	\\x00000000000000000000000000000000	f	1900-01-01 00:00:00+00	dvload	0	\N
\\x6b86b273ff34fce19d6b804eff5a3f57	2027-01-02 14:49:46.975343+00	\\x559aead08264d5795d3909718cdd05ab	f	2026-03-01 00:00:00+00	item	1	A
\\xd4735e3a265e16eee03f59718b9b5d03	2027-01-02 14:49:46.975343+00	\\x559aead08264d5795d3909718cdd05ab	f	2026-03-01 00:00:00+00	item	1	A
\\x6b86b273ff34fce19d6b804eff5a3f57	2027-01-02 14:49:47.630364+00	\\xdf7e70e5021544f4834bbee64a9e3789	f	2026-03-02 00:00:00+00	item	14	B
\.
COPY vault.sat_note (hk_item, load_dts, hashdiff, is_deleted, extract_dts, record_source, batch_id, text) FROM stdin;
\\x00000000000000000000000000000000	1900-01-01 00:00:00+00	\\x00000000000000000000000000000000	f	1900-01-01 00:00:00+00	dvload	0	\N
\\x6b86b273ff34fce19d6b804eff5a3f57	2027-01-02 14:49:47.220462+00	\\xa7937b64b8caa58f03721bb6bacf5c78	f	2026-03-01 00:00:00+00	note	11	first
\\x6b86b273ff34fce19d6b804eff5a3f57	2027-01-02 14:49:47.231842+00	\\x16367aacb67a4a017c8da8ab95682ccb	f	2026-03-01 00:00:00+00	note	3	second
\.
COPY vault.sat_price (hk_price, load_dts, hashdiff, is_deleted, extract_dts, record_source, batch_id, v) FROM stdin;
\\x00000000000000000000000000000000	1900-01-01 00:00:00+00	\\x00000000000000000000000000000000	f	1900-01-01 00:00:00+00	dvload	0	\N
\\x6b86b273ff34fce19d6b804eff5a3f57	2027-01-02 14:49:47.02397+00	\\x559aead08264d5795d3909718cdd05ab	f	2026-03-01 00:00:00+00	price	4	A
\.
COPY vault.sat_stock (hk_stock, load_dts, hashdiff, is_deleted, extract_dts, record_source, batch_id, v) FROM stdin;
\\x00000000000000000000000000000000	1900-01-01 00:00:00+00	\\x00000000000000000000000000000000	f	1900-01-01 00:00:00+00	dvload	0	\N
\\x6b86b273ff34fce19d6b804eff5a3f57	2027-01-02 14:49:47.041443+00	\\x559aead08264d5795d3909718cdd05ab	f	2026-03-01 00:00:00+00	stock	5	A
\.
SELECT pg_catalog.setval('dvload.runs_run_id_seq', 7, true);
ALTER TABLE ONLY dvload.attempts
    ADD CONSTRAINT attempts_pkey PRIMARY KEY (batch_id, run_id);
ALTER TABLE ONLY dvload.batches
    ADD CONSTRAINT batches_pkey PRIMARY KEY (batch_id);
ALTER TABLE ONLY dvload.changes
    ADD CONSTRAINT changes_pkey PRIMARY KEY (batch_id, target);
ALTER TABLE ONLY dvload.column_orders
    ADD CONSTRAINT column_orders_pkey PRIMARY KEY (payload);
ALTER TABLE ONLY dvload.dim_item_keys
    ADD CONSTRAINT "dim_item_keys:find" UNIQUE (_hk, valid_from, _sk);
ALTER TABLE ONLY dvload.dim_item_keys
    ADD CONSTRAINT "dim_item_keys:key" PRIMARY KEY (_sk);
ALTER TABLE ONLY dvload.files
    ADD CONSTRAINT files_pkey PRIMARY KEY (batch_id, part);
ALTER TABLE ONLY dvload.hub_item_case
    ADD CONSTRAINT "hub_item_case:key" PRIMARY KEY (_hk, record_source);
ALTER TABLE ONLY dvload.inbox
    ADD CONSTRAINT inbox_pkey PRIMARY KEY (source, name);
ALTER TABLE ONLY dvload.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (run_id);
ALTER TABLE ONLY dvload.stages
    ADD CONSTRAINT stages_pkey PRIMARY KEY (batch_id);
ALTER TABLE ONLY dvload.targets
    ADD CONSTRAINT targets_pkey PRIMARY KEY (target);
ALTER TABLE ONLY mart.dim_item
    ADD CONSTRAINT "dim_item:find" UNIQUE (hk_item, valid_from);
ALTER TABLE ONLY mart.dim_item
    ADD CONSTRAINT "dim_item:key" PRIMARY KEY (item_sk);
ALTER TABLE ONLY mart.fact_sale
    ADD CONSTRAINT "fact_sale:key" PRIMARY KEY (hk_sale);
ALTER TABLE ONLY vault.hub_item
    ADD CONSTRAINT "hub_item:key" PRIMARY KEY (hk_item);
ALTER TABLE ONLY vault.hub_price
    ADD CONSTRAINT "hub_price:key" PRIMARY KEY (hk_price);
ALTER TABLE ONLY vault.hub_stock
    ADD CONSTRAINT "hub_stock:key" PRIMARY KEY (hk_stock);
ALTER TABLE ONLY vault.pit_item
    ADD CONSTRAINT "pit_item:key" PRIMARY KEY (snapshot_dts, hk_item);
ALTER TABLE ONLY vault.sat_item
    ADD CONSTRAINT "sat_item:key" PRIMARY KEY (hk_item, load_dts);
ALTER TABLE ONLY vault.sat_note
    ADD CONSTRAINT "sat_note:key" PRIMARY KEY (hk_item, load_dts);
ALTER TABLE ONLY vault.sat_price
    ADD CONSTRAINT "sat_price:key" PRIMARY KEY (hk_price, load_dts);
ALTER TABLE ONLY vault.sat_stock
    ADD CONSTRAINT "sat_stock:key" PRIMARY KEY (hk_stock, load_dts);
CREATE INDEX attempts_ended_at_idx ON dvload.attempts USING btree (ended_at);
CREATE INDEX attempts_run_id_idx ON dvload.attempts USING btree (run_id);
CREATE INDEX attempts_source_ended_at_idx ON dvload.attempts USING btree (source, ended_at);
CREATE INDEX batches_load_dts_idx ON dvload.batches USING btree (load_dts) WHERE (status = 'loaded'::text);
CREATE INDEX batches_revision_idx ON dvload.batches USING btree (revision);
CREATE INDEX batches_source_extract_dts_idx ON dvload.batches USING btree (source, extract_dts);
CREATE INDEX batches_source_idx ON dvload.batches USING btree (source) WHERE (status = ANY (ARRAY['staged'::text, 'held'::text, 'failed'::text, 'rolled_back'::text]));
CREATE INDEX batches_source_load_dts_idx ON dvload.batches USING btree (source, load_dts) WHERE (status = 'loaded'::text);
CREATE INDEX changes_target_idx ON dvload.changes USING btree (target);
CREATE INDEX files_name_idx ON dvload.files USING btree (name);
CREATE INDEX rejects_batch_id_part_line_number_idx ON dvload.rejects USING btree (batch_id, part, line_number);
CREATE INDEX steps_batch_id_run_id_idx ON dvload.steps USING btree (batch_id, run_id);
