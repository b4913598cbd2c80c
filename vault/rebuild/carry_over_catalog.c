/* The queries of the catalog behind carry_over.c. Those for statements each give the relation, a
 * step that orders the statements, a description and the statement. */
#include "vault/rebuild/carry_over_catalog.h"

#include "vault/ddl/comments.h"

/* Views can be made to depend on each other in a circle, hence the limit on the depth. */
static const char SCOPE[] =
    "WITH RECURSIVE reached(oid, depth) AS (\n"
    "    SELECT to_regclass(name)::oid, 0 FROM unnest($1::text[]) name\n"
    "    UNION\n"
    "    SELECT v.oid, depth + 1 FROM reached r\n"
    "      JOIN pg_depend d ON refclassid = 'pg_class'::regclass AND refobjid = r.oid\n"
    "      JOIN pg_rewrite w ON classid = 'pg_rewrite'::regclass AND w.oid = objid\n"
    "      JOIN pg_class v ON v.oid = ev_class AND relkind = 'v' AND v.oid <> r.oid\n"
    "     WHERE rulename = '_RETURN' AND relpersistence = 'p' AND depth < 100),\n"
    "relations AS (\n"
    "    SELECT c.*, c.oid::regclass AS name, depth, is_users,\n"
    "           CASE relkind WHEN 'v' THEN 'VIEW' ELSE 'TABLE' END AS kind\n"
    "      FROM (SELECT oid, max(depth) AS depth, min(depth) > 0 AS is_users\n"
    "              FROM reached GROUP BY oid) r JOIN pg_class c USING (oid)),\n"
    "columns AS (\n"
    "    SELECT a.* FROM pg_attribute a JOIN relations r ON r.oid = attrelid\n"
    "     WHERE attnum > 0 AND NOT attisdropped),\n"
    "parts(relation, classid, objid) AS (\n"
    "    SELECT r.oid, classid::regclass, objid FROM relations r, LATERAL (\n"
    "        SELECT 'pg_class', r.oid\n"
    "        UNION ALL SELECT 'pg_class', indexrelid FROM pg_index WHERE indrelid = r.oid\n"
    "        UNION ALL SELECT 'pg_constraint', oid FROM pg_constraint\n"
    "                   WHERE conrelid = r.oid AND contype <> 'f'\n"
    "        UNION ALL SELECT 'pg_trigger', oid FROM pg_trigger WHERE tgrelid = r.oid\n"
    "        UNION ALL SELECT 'pg_policy', oid FROM pg_policy WHERE polrelid = r.oid\n"
    "        UNION ALL SELECT 'pg_attrdef', oid FROM pg_attrdef WHERE adrelid = r.oid\n"
    "        UNION ALL SELECT 'pg_rewrite', oid FROM pg_rewrite\n"
    "                   WHERE ev_class = r.oid AND rulename = '_RETURN') p(classid, objid)),\n"
    "grants AS (\n"
    "    SELECT r.oid AS relation, attname, g.*,\n"
    "           coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC') AS receiver\n"
    "      FROM relations r, LATERAL (\n"
    "        SELECT NULL::name, coalesce(relacl, acldefault('r', relowner))\n"
    "        UNION ALL SELECT attname, attacl FROM columns WHERE attrelid = r.oid) a(attname, acl),\n"
    "           aclexplode(acl) g)";

static const char RELATIONS[] =
    "{scope}\n"
    "SELECT nspname, relname, relkind = 'v'\n"
    "  FROM relations JOIN pg_namespace n ON n.oid = relnamespace ORDER BY depth, nspname, relname";

static const char SPELLINGS[] =
    "{scope}\n"
    "SELECT c.oid::regclass, nspname, relname\n"
    "  FROM parts JOIN pg_class c ON classid = 'pg_class'::regclass AND c.oid = objid\n"
    "  JOIN pg_namespace n ON n.oid = relnamespace";

static const char OBSTACLES[] =
    "{scope}\n"
    "SELECT coalesce((SELECT pg_describe_object('pg_class'::regclass, ev_class, 0) FROM pg_rewrite w\n"
    "                  WHERE classid = 'pg_rewrite'::regclass AND w.oid = objid\n"
    "                    AND rulename = '_RETURN'),\n"
    "                pg_describe_object(classid, objid, objsubid))\n"
    "  FROM relations r JOIN pg_type t ON t.oid = reltype\n"
    "  JOIN pg_depend ON (refclassid, refobjid) IN (('pg_class'::regclass, r.oid),\n"
    "                        ('pg_type'::regclass, reltype), ('pg_type'::regclass, typarray))\n"
    " WHERE deptype <> 'i' AND (classid, objid) NOT IN (SELECT classid, objid FROM parts)\n"
    "UNION\n"
    "SELECT format('%s %s, which role %s owns', lower(kind), name, relowner::regrole)\n"
    "  FROM relations WHERE NOT pg_has_role(relowner, 'USAGE')\n"
    "UNION\n"
    "SELECT format('view %s, in a schema where role %I cannot create it', name, current_user)\n"
    "  FROM relations WHERE is_users AND NOT has_schema_privilege(relnamespace, 'CREATE')\n"
    "UNION\n"
    "SELECT format('what role %s has granted on %s', grantor::regrole, name)\n"
    "  FROM relations r JOIN grants ON relation = r.oid WHERE grantor <> relowner\n"
    "UNION\n"
    "SELECT format('the inheritance of %s from %s', name, inhparent::regclass)\n"
    "  FROM relations r JOIN pg_inherits ON inhrelid = r.oid\n"
    "UNION\n"
    "SELECT format('the copies of %s that publication %I feeds', name, pubname)\n"
    "  FROM relations r JOIN pg_namespace n ON n.oid = relnamespace\n"
    "  JOIN pg_publication_tables ON (schemaname, tablename) = (nspname, relname)\n"
    "UNION\n"
    "SELECT format('the security label on %s', pg_describe_object(classid, objid, objsubid))\n"
    "  FROM parts JOIN pg_seclabel ON (classoid, objoid) = (classid, objid)\n"
    "UNION\n"
    "SELECT format('the access method %s of %s', amname, name)\n"
    "  FROM relations JOIN pg_am m ON m.oid = relam\n"
    " WHERE amname <> current_setting('default_table_access_method')\n"
    "ORDER BY 1";

/* dvload makes its own views itself, so options are set apart from the definition. */
static const char VIEWS[] =
    "SELECT oid, 1, 'view ' || name, format('CREATE VIEW %s AS %s', name, pg_get_viewdef(oid))\n"
    "  FROM relations WHERE is_users";

/* dvload has put a comment on each column of its own. The statement fails if the successor lacks
 * one of the others. */
static const char USERS_COLUMNS[] =
    "SELECT r.oid, 2, format('column %s.%I, which dvload does not fill', name, attname),\n"
    "       format('SELECT %I FROM %s LIMIT 0', attname, name)\n"
    "  FROM relations r JOIN columns ON attrelid = r.oid\n"
    " WHERE relkind = 'r' AND coalesce(col_description(r.oid, attnum), '') NOT LIKE {ours}\n"
    "   AND EXISTS (SELECT FROM pg_description\n"
    "                WHERE objoid = r.oid AND objsubid > 0 AND description LIKE {ours})";

static const char SETTINGS[] =
    "SELECT r.oid, 2, 'a setting of ' || name, format('ALTER %s %s %s', kind, name, clause)\n"
    "  FROM relations r, LATERAL (\n"
    "    SELECT 'SET (' || string_agg(format('%I = %L', option_name, option_value), ', ') || ')'\n"
    "      FROM pg_options_to_table(reloptions) HAVING count(*) > 0\n"
    "    UNION ALL SELECT format('SET (toast.%I = %L)', option_name, option_value)\n"
    "                FROM pg_class t, pg_options_to_table(t.reloptions) WHERE t.oid = r.reltoastrelid\n"
    "    UNION ALL SELECT format('SET TABLESPACE %I', spcname) FROM pg_tablespace\n"
    "               WHERE oid = reltablespace\n"
    "    UNION ALL SELECT 'SET UNLOGGED' WHERE relpersistence = 'u'\n"
    "    UNION ALL SELECT 'REPLICA IDENTITY FULL' WHERE relreplident = 'f'\n"
    "    UNION ALL SELECT 'REPLICA IDENTITY NOTHING' WHERE relreplident = 'n' AND relkind = 'r'\n"
    "    UNION ALL SELECT 'ENABLE ROW LEVEL SECURITY' WHERE relrowsecurity\n"
    "    UNION ALL SELECT 'FORCE ROW LEVEL SECURITY' WHERE relforcerowsecurity) c(clause)\n"
    "UNION ALL\n"
    "SELECT r.oid, 2, format('\"%s\" on column %s.%I', clause, name, attname),\n"
    "       format('ALTER %s %s ALTER %I %s', kind, name, attname, clause)\n"
    "  FROM relations r JOIN columns ON attrelid = r.oid JOIN pg_type t ON t.oid = atttypid, LATERAL (\n"
    "    SELECT 'SET DEFAULT ' || pg_get_expr(adbin, adrelid) FROM pg_attrdef\n"
    "     WHERE adrelid = attrelid AND adnum = attnum\n"
    "    UNION ALL SELECT 'SET NOT NULL' WHERE attnotnull AND NOT EXISTS (\n"
    "        SELECT FROM pg_index WHERE indrelid = attrelid AND indisprimary AND attnum = ANY (indkey))\n"
    "    UNION ALL SELECT 'SET STATISTICS ' || attstattarget WHERE attstattarget >= 0\n"
    "    UNION ALL SELECT format('SET (%I = %L)', option_name, option_value)\n"
    "                FROM pg_options_to_table(attoptions)\n"
    "               WHERE option_name IN ('n_distinct', 'n_distinct_inherited')\n"
    "    UNION ALL SELECT 'SET COMPRESSION ' || CASE attcompression WHEN 'l' THEN 'lz4' ELSE 'pglz' END\n"
    "               WHERE attcompression <> ''\n"
    "    UNION ALL SELECT 'SET STORAGE ' || CASE attstorage WHEN 'p' THEN 'PLAIN' WHEN 'm' THEN 'MAIN'\n"
    "                                            WHEN 'e' THEN 'EXTERNAL' ELSE 'EXTENDED' END\n"
    "               WHERE attstorage <> typstorage) c(clause)";

/* The keys with a colon are dvload's own, which the successor has. */
static const char INDEXES[] =
    "SELECT r.oid, 3, format('constraint %I on %s', conname, name),\n"
    "       format('ALTER TABLE %s ADD CONSTRAINT %I %s', name, conname, pg_get_constraintdef(c.oid))\n"
    "  FROM relations r JOIN pg_constraint c ON conrelid = r.oid\n"
    " WHERE contype IN ('c', 'p', 'u', 'x') AND conname NOT IN (relname || ':key', relname || ':find')\n"
    "UNION ALL\n"
    "SELECT r.oid, step, 'index ' || indexrelid::regclass, statement\n"
    "  FROM relations r JOIN pg_index ON indrelid = r.oid JOIN pg_class i ON i.oid = indexrelid, LATERAL (\n"
    "    SELECT 3, pg_get_indexdef(i.oid)\n"
    "     WHERE NOT EXISTS (SELECT FROM pg_constraint WHERE conrelid = r.oid AND conindid = i.oid)\n"
    "       AND i.relname NOT IN (r.relname || ':key', r.relname || ':find')\n"
    "    UNION ALL SELECT 4, format('ALTER INDEX %s SET (%I = %L)', i.oid::regclass, option_name,\n"
    "                               option_value) FROM pg_options_to_table(i.reloptions)\n"
    "    UNION ALL SELECT 4, format('ALTER INDEX %s SET TABLESPACE %I', i.oid::regclass, spcname)\n"
    "                FROM pg_tablespace WHERE oid = i.reltablespace\n"
    "    UNION ALL SELECT 4, format('ALTER TABLE %s CLUSTER ON %I', name, i.relname) WHERE indisclustered\n"
    "    UNION ALL SELECT 4, format('ALTER TABLE %s REPLICA IDENTITY USING INDEX %I', name, i.relname)\n"
    "               WHERE indisreplident) s(step, statement)";

static const char TRIGGERS[] =
    "SELECT r.oid, step, format('trigger %I on %s', tgname, name), statement\n"
    "  FROM relations r JOIN pg_trigger t ON tgrelid = r.oid AND NOT tgisinternal, LATERAL (\n"
    "    SELECT 3, pg_get_triggerdef(t.oid)\n"
    "    UNION ALL SELECT 4, format('ALTER TABLE %s %s TRIGGER %I', name,\n"
    "                               CASE tgenabled WHEN 'D' THEN 'DISABLE' WHEN 'A' THEN 'ENABLE ALWAYS'\n"
    "                                              ELSE 'ENABLE REPLICA' END, tgname)\n"
    "               WHERE tgenabled <> 'O') s(step, statement)";

static const char POLICIES[] =
    "SELECT r.oid, 3, format('policy %I on %s', policyname, name),\n"
    "       format('CREATE POLICY %I ON %s AS %s FOR %s TO %s%s%s', policyname, name, permissive, cmd,\n"
    "              (SELECT string_agg(quote_ident(role), ', ') FROM unnest(roles) role),\n"
    "              ' USING (' || qual || ')', ' WITH CHECK (' || with_check || ')')\n"
    "  FROM relations r JOIN pg_namespace n ON n.oid = relnamespace\n"
    "  JOIN pg_policies ON (schemaname, tablename) = (nspname, relname)";

static const char COMMENTS[] =
    "SELECT relation, 4, 'the comment on ' || pg_describe_object(classid, objid, objsubid),\n"
    "       format('COMMENT ON %s %s IS %L', regexp_replace(o.type, '^(table|view) ', ''), o.identity,\n"
    "              description)\n"
    "  FROM parts JOIN pg_description ON (classoid, objoid) = (classid, objid),\n"
    "       pg_identify_object(classid, objid, objsubid) o\n"
    " WHERE description NOT LIKE {ours}";

/* First away with all that default privileges can have given the successor. */
static const char PRIVILEGES[] =
    "SELECT oid, 5, format('the owner of %s', name),\n"
    "       format('ALTER %s %s OWNER TO %s', kind, name, relowner::regrole)\n"
    "  FROM relations WHERE pg_get_userbyid(relowner) <> current_user\n"
    "UNION ALL\n"
    "SELECT r.oid, 6, format('the privileges on %s', name),\n"
    "       format('REVOKE ALL ON %s FROM PUBLIC, %s', name,\n"
    "              (SELECT string_agg(role::regrole::text, ', ' ORDER BY role)\n"
    "                 FROM (SELECT relowner UNION\n"
    "                       SELECT grantee FROM pg_default_acl, aclexplode(defaclacl)\n"
    "                        WHERE pg_get_userbyid(defaclrole) = current_user AND defaclobjtype = 'r'\n"
    "                          AND grantee <> 0) d(role)))\n"
    "  FROM relations r\n"
    "UNION ALL\n"
    "SELECT r.oid, 7, format('the grant to %s on %s%s', receiver, name, '.' || quote_ident(attname)),\n"
    "       format('GRANT %s ON %s TO %s%s',\n"
    "              string_agg(concat(privilege_type, ' (' || quote_ident(attname) || ')'), ', '\n"
    "                         ORDER BY privilege_type),\n"
    "              name, receiver, CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END)\n"
    "  FROM relations r JOIN grants ON relation = r.oid\n"
    " GROUP BY r.oid, name, attname, receiver, is_grantable";

static const char STATEMENTS[] =
    "{scope}\n"
    "SELECT name, step = 1, what, statement\n"
    "  FROM ({views} UNION ALL {users_columns} UNION ALL {settings} UNION ALL {indexes}\n"
    "        UNION ALL {triggers} UNION ALL {policies} UNION ALL {comments} UNION ALL {privileges})\n"
    "       s(oid, step, what, statement)\n"
    "  JOIN relations USING (oid) ORDER BY step, depth, statement";

const db_rows *carry_catalog(const warehouse *w, arena *a, carry_question question, names relations,
                             dv_error *err)
{
    static const char *const QUERIES[] = {[CARRY_RELATIONS] = RELATIONS,
                                          [CARRY_SPELLINGS] = SPELLINGS,
                                          [CARRY_OBSTACLES] = OBSTACLES,
                                          [CARRY_STATEMENTS] = STATEMENTS};
    sql *q = sql_new(a, NULL);
    sql_bind_sql(q, "scope", SCOPE);
    sql_bind_sql(q, "views", VIEWS);
    sql_bind_sql(q, "settings", SETTINGS);
    sql_bind_sql(q, "indexes", INDEXES);
    sql_bind_sql(q, "triggers", TRIGGERS);
    sql_bind_sql(q, "policies", POLICIES);
    sql_bind_literal(q, "ours", "%" COMMENT_MARK);
    sql_bind_template(q, "users_columns", USERS_COLUMNS);
    sql_bind_template(q, "comments", COMMENTS);
    sql_bind_sql(q, "privileges", PRIVILEGES);
    return sql_query(w->conn, q, QUERIES[question], DB_ARGS(db_array_text(a, relations)), err);
}
