/* The ledger's part of a rename. A batch or column order that changes gets the transaction's
 * revision, so that the journal has it anew under the new name. */
#include "common/settings/read_settings.h"
#include "vault/ddl/key_definition.h"
#include "vault/ddl/schema_review.h"
#include "vault/ddl/schema_widening.h"
#include "vault/rename/rename_step.h"
#include "vault/target/target_ops.h"

/* While the new name lacked its renamed_from, a run may have recorded an old file under it. */
static const char SKIP_TWINS[] =
    "WITH delivered AS (\n"
    "    SELECT batch_id, source, extract_dts, array_agg(sha256 ORDER BY part) AS digests\n"
    "      FROM {ledger}.batches JOIN {ledger}.files USING (batch_id)\n"
    "     WHERE source IN ({old}, {new}) GROUP BY batch_id)\n"
    "UPDATE {ledger}.batches SET status = 'skipped', hold = NULL, revision = {revision}\n"
    " WHERE batch_id IN (SELECT n.batch_id FROM delivered n JOIN delivered o USING (extract_dts, digests)\n"
    "                     WHERE n.source = {new} AND o.source = {old})";

/* A batch that has been loaded keeps its label. */
static const char SOURCE[] =
    "UPDATE {ledger}.batches\n"
    "   SET source = {new}, revision = {revision},\n"
    "       hint = replace(hint, ' ' || {old} || '\"', ' ' || {new} || '\"'),\n"
    "       settings = CASE WHEN tolerated IS NULL OR settings IS NULL\n"
    "                         OR EXISTS (SELECT FROM unnest(settings) line\n"
    "                                     WHERE split_part(line, ' ', 1) IN ('record_source', {key}))\n"
    "                       THEN array_remove(settings, 'record_source = ' || {new})\n"
    "                       ELSE array_append(settings, {key} || ' = ' || {old}) END\n"
    " WHERE source = {old};\n"
    "DELETE FROM {ledger}.inbox\n"
    " WHERE source = {old} AND name IN (SELECT name FROM {ledger}.inbox WHERE source = {new});\n"
    "UPDATE {ledger}.inbox SET source = {new} WHERE source = {old};\n"
    "UPDATE {ledger}.stages SET source = {new}, name = '_' || {new} || substr(name, length({old}) + 2)\n"
    " WHERE source = {old};\n"
    "DELETE FROM {ledger}.failures WHERE source = {new};\n"
    "UPDATE {ledger}.failures SET source = {new} WHERE source = {old};\n"
    "UPDATE {ledger}.attempts SET source = {new} WHERE source = {old};\n"
    "UPDATE {ledger}.targets SET fed_by = array_replace(array_remove(fed_by, {new}), {old}, {new})";

/* In the auxiliary tables of hubs and links, record_source is the source's name. */
static const char NAMING_SOURCES[] =
    "SELECT attrelid::regclass FROM pg_attribute JOIN pg_class c ON c.oid = attrelid\n"
    " WHERE relnamespace = to_regnamespace(quote_ident($1)) AND relkind = 'r'\n"
    "   AND relname ~ '^(hub|link)_.*_(case|seen)$' AND attname = 'record_source'";

static const char QUERIES[] =
    "SELECT DISTINCT line FROM {ledger}.batches, unnest(settings) line\n"
    " WHERE source = $1 AND line LIKE 'query = %'";

static const char SET_QUERY[] =
    "UPDATE {ledger}.batches SET settings = array_replace(settings, {old}, {new}), revision = {revision}\n"
    " WHERE source = {source} AND {old} = ANY (settings)";

/* Each line starts with its key's name: see stage/cdc/last_keys.h. */
static const char LAST_KEYS[] =
    "UPDATE {ledger}.batches\n"
    "   SET revision = {revision},\n"
    "       last_keys = ARRAY(SELECT regexp_replace(line, '^(unended:)?' || {old} || '( |$)',\n"
    "                                               '\\1' || {new} || '\\2')\n"
    "                           FROM unnest(last_keys) WITH ORDINALITY l(line, n) ORDER BY n)\n"
    " WHERE source = {source} AND strpos(last_keys::text, {old}) > 0";

/* A target that has the new name already has no history. */
static const char TARGET[] =
    "DELETE FROM {ledger}.targets WHERE target = {new};\n"
    "UPDATE {ledger}.targets SET target = {new} WHERE target = {old};\n"
    "UPDATE {ledger}.changes SET target = {new} WHERE target = {old};\n"
    "UPDATE {ledger}.batches SET imported = {new}, revision = {revision} WHERE imported = {old};\n"
    "UPDATE {ledger}.steps SET target = {new} WHERE target = {old};\n"
    "UPDATE {ledger}.attempts SET slowest_target = {new} WHERE slowest_target = {old}";

/* The journal's last line for each name counts, so the old one is emptied and not removed. */
static const char COLUMN_ORDER[] =
    "INSERT INTO {ledger}.column_orders\n"
    "SELECT {new}, columns, {revision} FROM {ledger}.column_orders WHERE payload = {old}\n"
    "    ON CONFLICT (payload) DO UPDATE SET columns = excluded.columns, revision = excluded.revision;\n"
    "UPDATE {ledger}.column_orders SET columns = '{}', revision = {revision} WHERE payload = {old}";

static const char HASHED_COLUMNS[] =
    "UPDATE {ledger}.changes\n"
    "   SET hashed_columns = hashed_columns - {old} || jsonb_build_object({new}, hashed_columns -> {old})\n"
    " WHERE target = {target} AND hashed_columns ? {old}";

/* An erasure finds its keys by the {list} of its targets, or of sites that start with a source. */
static const char ERASURES[] =
    "UPDATE {ledger}.erasures\n"
    "   SET revision = {revision}, matching = matching || jsonb_build_object({list}, ARRAY(\n"
    "       SELECT regexp_replace(item, '^' || {old} || '( |$)', {new} || '\\1')\n"
    "         FROM jsonb_array_elements_text(matching -> {list}) WITH ORDINALITY l(item, n)\n"
    "        ORDER BY n))\n"
    " WHERE strpos(matching ->> {list}, {old}) > 0";

static const char DEFINITION[] = "SELECT recipe, structure FROM {ledger}.targets WHERE target = $1";

static const char SET_DEFINITION[] =
    "UPDATE {ledger}.targets SET recipe = $2, structure = $3 WHERE target = $1";

static sql *bind_names(const warehouse *w, arena *a, const char *old, const char *name)
{
    sql *q = sql_new(a, w->names);
    sql_bind_sql(q, "old", arena_printf(a, "%s::text", sql_quote_literal(a, old)));
    sql_bind_sql(q, "new", arena_printf(a, "%s::text", sql_quote_literal(a, name)));
    sql_bind_template(q, "revision", "(SELECT revision FROM {ledger}.warehouse)");
    return q;
}

static bool rename_in_queries(const rename_step *step, arena *a, const source *reader, renaming r,
                              dv_error *err)
{
    const warehouse *w = step->before;
    const db_rows *lines = warehouse_query(w, a, QUERIES, DB_ARGS(reader->name), err);
    for (size_t i = 0; lines && i < lines->count; i++) {
        const char *line = db_text(lines, i, 0);
        sql *q = bind_names(w, a, line, model_rename_in_query(a, w->model, line, r.from, r.to));
        sql_bind_literal(q, "source", reader->name);
        if (!sql_run(w->conn, q, SET_QUERY, DB_NO_ARGS, err))
            return false;
    }
    return lines != NULL;
}

/* What the source's batches record of other names, while it still has its own old one. */
static bool rename_in_batches(const rename_step *step, arena *a, size_t index, dv_error *err)
{
    const warehouse *w = step->before;
    const source *s = &w->model->sources[index];
    for (const renaming *r = step->list.items; r < step->list.items + step->list.count; r++)
        if (r->is_source && names_have(s->after, r->from) &&
            !rename_in_queries(step, a, s, *r, err))
            return false;
    const name_changes keys = rename_step_stage_columns(step, a, index);
    for (size_t i = 0; i < keys.from.count; i++) {
        sql *q = bind_names(w, a, keys.from.items[i], keys.to.items[i]);
        sql_bind_literal(q, "source", s->name);
        if (!sql_run(w->conn, q, LAST_KEYS, DB_NO_ARGS, err))
            return false;
    }
    return true;
}

static bool rename_in_erasures(const warehouse *w, arena *a, renaming r, dv_error *err)
{
    sql *q = bind_names(w, a, r.from, r.to);
    sql_bind_literal(q, "list", r.is_source ? "sites" : "targets");
    return sql_run(w->conn, q, ERASURES, DB_NO_ARGS, err);
}

static bool rename_source(const warehouse *w, arena *a, renaming r, dv_error *err)
{
    sql *q = bind_names(w, a, r.from, r.to);
    sql_bind_literal(q, "key", READ_SETTINGS_OLD_NAME);
    if (!sql_run(w->conn, q, SKIP_TWINS, DB_NO_ARGS, err) ||
        !sql_run(w->conn, q, SOURCE, DB_NO_ARGS, err))
        return false;
    const db_rows *found =
        db_query(w->conn, a, NAMING_SOURCES, DB_ARGS(w->model->ledger_schema), err);
    for (size_t i = 0; found && i < found->count; i++) {
        sql_bind_sql(q, "table", db_text(found, i, 0));
        if (!sql_run(w->conn, q,
                     "UPDATE {table} SET record_source = {new} WHERE record_source = {old}",
                     DB_NO_ARGS, err))
            return false;
    }
    return found != NULL;
}

static bool rename_payload(const warehouse *w, arena *a, const target *t, const char *old,
                           const char *name, dv_error *err)
{
    sql *q = bind_names(w, a, old, name);
    const sql *mark = bind_names(w, a, layout_mark(a, old), layout_mark(a, name));
    sql_bind_literal(q, "target", t->table);
    if (!sql_run(w->conn, q, COLUMN_ORDER, DB_NO_ARGS, err) ||
        !sql_run(w->conn, mark, COLUMN_ORDER, DB_NO_ARGS, err))
        return false;
    return sql_run(w->conn, q, HASHED_COLUMNS, DB_NO_ARGS, err);
}

static bool rename_target(const warehouse *w, arena *a, const target *before, const target *after,
                          dv_error *err)
{
    if (!sql_run(w->conn, bind_names(w, a, before->table, after->table), TARGET, DB_NO_ARGS, err))
        return false;
    for (size_t p = 0; p < before->payload_count; p++)
        if (!rename_payload(w, a, after, before->payloads[p].name, after->payloads[p].name, err))
            return false;
    return true;
}

names rename_definition(arena *a, names stored, const target *before, const target *after)
{
    names renamed = {0};
    for (size_t i = 0; i < stored.count; i++) {
        const char *entry = stored.items[i];
        const char *old = key_definition_find(before->key_definition, entry);
        if (old) {
            const char *is = after->key_definition.items[names_find(before->key_definition, old)];
            const int topic = (int)(strstr(is, " = ") - is);
            entry = text_equal(entry, old) || schema_widening_of_entry(entry, old)
                        ? is
                        : arena_printf(a, "%.*s%s", topic, is, strstr(entry, " = "));
        }
        /* A run under the new name may have added the same topic. */
        if (!key_definition_find(renamed, entry))
            names_add(a, &renamed, entry);
    }
    return renamed;
}

/* What else the config has changed must still show, in the next review, as a difference. */
static bool redefine(const rename_step *step, arena *a, size_t index, dv_error *err)
{
    const warehouse *w = step->before;
    const target *before = &w->model->targets[index];
    const target *after = &step->after->targets[index];
    const table old = target_tables(a, w->model, before, (names){0}).items[0];
    const table renamed = target_tables(a, step->after, after, (names){0}).items[0];
    const db_rows *stored = warehouse_query(w, a, DEFINITION, DB_ARGS(before->table), err);
    table present = old;
    names widened = {0};
    if (!stored || !schema_widening_describe(w, a, before, old.quoted, &present, &widened, err))
        return false;
    const table narrow[] = {schema_widening_undone(a, &old, widened),
                            schema_widening_undone(a, &renamed, widened)};
    const char *structure = db_text(stored, 0, 1);
    if (text_equal(structure, schema_structure(a, &narrow[0])))
        structure = schema_structure(a, &narrow[1]);
    const names definition = rename_definition(a, db_array(a, stored, 0, 0), before, after);
    return warehouse_run(w, SET_DEFINITION,
                         DB_ARGS(before->table, db_array_text(a, definition), structure), err);
}

bool rename_ledger(const rename_step *step, arena *a, names stored, dv_error *err)
{
    const warehouse *w = step->before;
    for (size_t i = 0; i < w->model->source_count; i++)
        if (!rename_in_batches(step, a, i, err))
            return false;
    for (const renaming *r = step->list.items; r < step->list.items + step->list.count; r++) {
        if (!rename_in_erasures(w, a, *r, err))
            return false;
        if (r->is_source && !rename_source(w, a, *r, err))
            return false;
    }
    for (size_t i = 0; i < w->model->target_count; i++) {
        const target *before = &w->model->targets[i];
        const target *after = &step->after->targets[i];
        if (!names_have(stored, before->table))
            continue;
        if (!redefine(step, a, i, err))
            return false;
        if (!text_equal(before->table, after->table) && !rename_target(w, a, before, after, err))
            return false;
    }
    return true;
}
