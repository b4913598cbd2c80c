# shellcheck shell=bash
# What an administrator has set up outlasts a table or view that is made anew, or is named.
# shellcheck source=tests/e2e/support/items.sh
source "$ROOT/tests/e2e/support/items.sh"

HEADER=id,v,pay

# one_by_one SQL: sends each statement by itself, as Citus needs.
one_by_one() {
    "$PG_BIN/psql" -Xq -v ON_ERROR_STOP=1 "$DVLOAD_URL" <<<"$1"
}

# Adds the roles "analyst" and "Pay Roll". dvload's role may act for the second.
add_roles() {
    own_server
    admin 'CREATE ROLE analyst; CREATE ROLE "Pay Roll"; GRANT "Pay Roll" TO etl'
}

# The warehouse's definitions, with those of the user's schemas.
definitions() {
    "$PG_BIN/pg_dump" --schema-only --exclude-schema=stage "$DVLOAD_URL" | grep -vE '^.(un)?restrict '
    q "SELECT relname, reloptions FROM pg_class WHERE relname LIKE 'sat\_item\_%' ORDER BY 1"
}

# assert_retyped_alone BEFORE: the definitions are the same, but for the type of pay.
assert_retyped_alone() {
    sed 's/pay character varying/pay bigint/' "$1" >expected
    definitions >after
    assert_same after expected
}

# One of every kind, on sat_item and its views.
customise() {
    q "GRANT USAGE ON SCHEMA vault TO analyst, \"Pay Roll\";
       ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO analyst;
       ALTER DEFAULT PRIVILEGES IN SCHEMA vault GRANT SELECT, UPDATE ON TABLES TO PUBLIC;
       GRANT SELECT ON vault.sat_item_current TO \"Pay Roll\" WITH GRANT OPTION;
       GRANT SELECT ON vault.hub_item TO analyst;
       GRANT SELECT (v, batch_id), UPDATE (v) ON vault.sat_item TO analyst;
       REVOKE REFERENCES ON vault.sat_item FROM CURRENT_USER;
       ALTER TABLE vault.sat_item ENABLE ROW LEVEL SECURITY, SET (autovacuum_enabled = off),
           SET (toast.autovacuum_enabled = off), REPLICA IDENTITY FULL,
           ALTER v SET STATISTICS 500, ALTER v SET (n_distinct = 7), ALTER v SET STORAGE MAIN,
           ALTER v SET COMPRESSION pglz, ALTER v SET DEFAULT 'vault.sat_item',
           ALTER batch_id SET NOT NULL, ADD CONSTRAINT short CHECK (length(v) < 9),
           ADD CONSTRAINT once UNIQUE (hk_item, batch_id);
       CREATE POLICY \"it's open\" ON vault.sat_item FOR SELECT TO analyst, \"Pay Roll\"
           USING (v = 'open' AND EXISTS (SELECT FROM vault.hub_item h WHERE h.hk_item = sat_item.hk_item));
       CREATE POLICY strict ON vault.sat_item AS RESTRICTIVE FOR INSERT
           WITH CHECK (v <> '{x}' OR EXISTS (SELECT FROM vault.sat_item_history));
       CREATE INDEX by_v ON vault.sat_item (lower(v)) WHERE NOT is_deleted;
       ALTER TABLE vault.sat_item CLUSTER ON once;
       ALTER INDEX vault.\"sat_item:key\" SET (fillfactor = 70);
       CREATE FUNCTION public.nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
       CREATE TRIGGER told AFTER INSERT ON vault.sat_item EXECUTE FUNCTION public.nothing();
       CREATE TRIGGER mute AFTER UPDATE OF v ON vault.sat_item EXECUTE FUNCTION public.nothing();
       CREATE TRIGGER never INSTEAD OF DELETE ON vault.sat_item_current FOR EACH ROW
           EXECUTE FUNCTION public.nothing();
       ALTER TABLE vault.sat_item DISABLE TRIGGER mute;
       ALTER VIEW vault.sat_item_current SET (security_invoker = true, security_barrier = true);
       ALTER VIEW vault.sat_item_history SET (security_invoker = false);
       CREATE SCHEMA \"My Reports\"; GRANT CREATE ON SCHEMA \"My Reports\" TO \"Pay Roll\";
       CREATE VIEW public.report AS SELECT id, v, pay FROM vault.sat_item_current;
       CREATE FUNCTION public.report(integer) RETURNS integer LANGUAGE sql AS 'SELECT 1';
       CREATE VIEW \"My Reports\".report WITH (security_barrier) AS
           SELECT r.*, public.report(1) AS one, s.tableoid = 'vault.sat_item'::regclass AS same
             FROM public.report r JOIN vault.sat_item s USING (v);
       ALTER VIEW \"My Reports\".report OWNER TO \"Pay Roll\";
       REVOKE ALL ON public.report FROM analyst;
       COMMENT ON TABLE vault.sat_item IS 'It''s vault.sat_item, in C:\\';
       COMMENT ON COLUMN vault.sat_item.v IS 'a column';
       COMMENT ON COLUMN vault.sat_item_history.v IS 'of a view';
       COMMENT ON VIEW public.report IS 'a view';
       COMMENT ON INDEX vault.by_v IS 'an index';
       COMMENT ON CONSTRAINT short ON vault.sat_item IS 'a constraint';
       COMMENT ON TRIGGER told ON vault.sat_item IS 'a trigger';
       COMMENT ON POLICY strict ON vault.sat_item IS 'a policy'"
}

test_a_rebuild_changes_nothing_but_the_type() {
    add_roles
    vault full
    load 1 1,open,01 2,closed,02
    customise
    definitions >before
    vault full 'type.pay = integer'
    ok replay --from start --dry-run
    definitions >after
    assert_same after before
    ok replay --from start
    assert_retyped_alone before
    assert_sql 'SELECT id, pay FROM public.report ORDER BY 1' $'1|1\n2|2'
    assert_eq "$(as_superuser 'SET ROLE analyst; SELECT v FROM vault.sat_item')" open
    ok verify --deep
}

test_a_run_that_remakes_a_table_without_history_changes_nothing_but_the_type() {
    add_roles
    SATELLITE='columns = v, pay' vault full
    ok run
    customise
    definitions >before
    SATELLITE='columns = v, pay' vault full 'type.pay = integer'
    ok run
    assert_retyped_alone before
}

test_views_on_a_rebuilt_hub_and_dimension_keep_what_they_had() {
    local dimension=('[dimension item]' 'source = item' 'key = id')
    vault full "${dimension[@]}"
    load 1 1,A,1
    one_by_one "CREATE VIEW mart.both AS SELECT d.pay, s.v FROM mart.dim_item d JOIN vault.sat_item_current s USING (id);
       CREATE INDEX mine ON vault.hub_item (id); CREATE INDEX mine ON mart.dim_item (id);
       ALTER TABLE mart.dim_item ENABLE ROW LEVEL SECURITY;
       CREATE POLICY mine ON mart.dim_item USING (v = 'A');
       GRANT SELECT ON vault.sat_item_history, mart.both, dvload.dim_item_undo TO PUBLIC;
       ALTER DEFAULT PRIVILEGES IN SCHEMA vault, mart GRANT SELECT ON TABLES TO PUBLIC"
    KEY='id, pay' vault full 'type.pay = integer' "${dimension[@]}" '[satellite more]' 'source = item' 'parent = item'
    ok replay --from start
    assert_sql 'SELECT pg_typeof(pay), v FROM mart.both' 'bigint|A'
    assert_sql 'SELECT tablename, rowsecurity FROM pg_policies JOIN pg_tables USING (schemaname, tablename)' 'dim_item|t'
    assert_sql "SELECT tablename FROM pg_indexes WHERE indexname = 'mine' ORDER BY 1" $'dim_item\nhub_item'
    assert_sql "SELECT string_agg(relname, ' ' ORDER BY relname) FROM pg_class
                 WHERE relnamespace::regnamespace::text IN ('vault', 'mart', 'dvload')
                   AND relkind IN ('r', 'v') AND has_table_privilege('public', oid, 'SELECT')" \
        'both dim_item_undo sat_item_history sat_more sat_more_current sat_more_history'
    ok verify --deep
}

test_a_new_column_keeps_the_options_of_the_views() {
    vault full
    load 1 1,A,1
    q 'ALTER VIEW vault.sat_item_history SET (security_invoker = true)'
    HEADER=id,v,pay,city load 2 1,A,1,Oslo
    assert_sql 'SELECT city FROM vault.sat_item_current' Oslo
    assert_sql "SELECT reloptions FROM pg_class WHERE relname = 'sat_item_history'" '{security_invoker=true}'
}

# refused TEXT...: the dry run and the replay both say each text, and leave the table as it was.
refused() {
    local dry text
    for dry in --dry-run ''; do
        expect_exit 1 replay --from start $dry
        for text; do assert_said "$text"; done
        assert_sql 'SELECT pay FROM vault.sat_item_current' 01
    done
}

test_what_cannot_be_carried_over_is_named() {
    add_roles
    vault full
    load 1 1,A,01
    q "CREATE MATERIALIZED VIEW public.kept AS SELECT id FROM vault.sat_item_current;
       CREATE PUBLICATION feed FOR TABLE vault.sat_item;
       CREATE TABLE public.remark (hk bytea, at timestamptz,
           CONSTRAINT about FOREIGN KEY (hk, at) REFERENCES vault.sat_item);
       ALTER TABLE vault.sat_item ADD CONSTRAINT parent FOREIGN KEY (hk_item) REFERENCES vault.hub_item;
       CREATE STATISTICS vault.pairs ON v, batch_id FROM vault.sat_item;
       CREATE RULE quiet AS ON UPDATE TO vault.sat_item DO INSTEAD NOTHING;
       CREATE FUNCTION public.show(vault.sat_item) RETURNS text LANGUAGE sql AS 'SELECT 1::text';
       CREATE TABLE public.base (); ALTER TABLE vault.sat_item INHERIT public.base;
       GRANT USAGE ON SCHEMA vault TO \"Pay Roll\";
       GRANT SELECT ON vault.sat_item TO \"Pay Roll\" WITH GRANT OPTION;
       SET ROLE \"Pay Roll\"; GRANT SELECT ON vault.sat_item TO analyst"
    as_superuser 'CREATE VIEW public.theirs AS SELECT v FROM vault.sat_item; ALTER VIEW public.theirs OWNER TO analyst'
    vault full 'type.pay = integer'
    refused 'materialized view public.kept' 'publication feed' 'constraint about' 'constraint parent' \
        'vault.pairs' 'rule quiet' 'function public.show' 'inheritance of vault.sat_item from public.base' \
        'what role "Pay Roll" has granted on vault.sat_item' 'view public.theirs, which role analyst owns'
}

test_what_does_not_fit_the_new_columns_is_named() {
    vault full
    load 1 1,A,01
    one_by_one "CREATE VIEW public.report AS SELECT pay COLLATE \"C\" FROM vault.sat_item_current;
       ALTER TABLE vault.sat_item ADD CONSTRAINT padded CHECK (pay LIKE '0%')"
    vault full 'type.pay = integer'
    refused 'cannot carry over view public.report'
    q 'DROP VIEW public.report'
    refused 'cannot carry over constraint padded on vault.sat_item'
    q 'ALTER TABLE vault.sat_item DROP CONSTRAINT padded'
    ok replay --from start
    assert_sql 'SELECT pay FROM vault.sat_item_current' 1
}

test_a_dry_run_finds_the_obstacle_on_a_table_that_is_being_read() {
    vault full
    load 1 1,A,01
    q 'CREATE MATERIALIZED VIEW public.kept AS SELECT id FROM vault.sat_item_current'
    vault full 'type.pay = integer'
    open_reader
    ask 'BEGIN; SELECT count(*) FROM vault.sat_item_current'
    expect_exit 1 replay --from start --dry-run
    assert_said 'materialized view public.kept'
    q 'DROP MATERIALIZED VIEW public.kept; CREATE VIEW public.kept AS SELECT id FROM vault.sat_item_current'
    ok replay --from start --dry-run
}

test_a_revoke_while_the_swap_waits_is_not_lost() {
    vault full
    load 1 1,A,01
    q 'GRANT SELECT ON vault.sat_item TO PUBLIC'
    vault full 'type.pay = integer'
    open_reader
    ask 'BEGIN; SELECT count(*) FROM vault.sat_item_current'
    start_blocked replay --from start
    q 'REVOKE SELECT ON vault.sat_item FROM PUBLIC'
    ask 'COMMIT; SELECT 1'
    finish_with 1
    assert_said 'altered meanwhile'
    ok replay --from start
    assert_sql "SELECT has_table_privilege('public', 'vault.sat_item', 'SELECT')" f
}

test_a_table_that_was_lost_comes_back_with_the_default_privileges() {
    vault full
    load 1 1,A,01
    one_by_one 'DROP TABLE vault.sat_item CASCADE;
        ALTER DEFAULT PRIVILEGES IN SCHEMA vault GRANT SELECT ON TABLES TO PUBLIC'
    ok replay --from start
    assert_current 1=A
    assert_sql "SELECT has_table_privilege('public', 'vault.sat_item', 'SELECT')" t
}
