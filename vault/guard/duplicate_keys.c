#include "vault/guard/duplicate_keys.h"

#include "vault/target/target_ops.h"

enum { SHOWN_KEY_BYTES = 100 };

/* The first line whose {value} differs from that of the first line of its {group}. */
static const char FIRST_CLASH[] =
    "WITH lines AS (SELECT _hk, _order, _line, {value} AS _value FROM {keyed} v),\n"
    "beside_first AS (\n"
    "    SELECT _line, _value, first_value(_value) OVER w AS _first,\n"
    "           first_value(_line) OVER w AS _first_line\n"
    "      FROM lines v WINDOW w AS (PARTITION BY {group} ORDER BY _line))\n"
    "SELECT _first_line, _line, _first, _value FROM beside_first v\n"
    " WHERE _value IS DISTINCT FROM _first\n"
    " ORDER BY _line LIMIT 1";

static const char SPELLED[] = "SELECT _hk, _line, {spelling} AS _spelled FROM {keyed} v";

static const char STORED_CLASH[] =
    "SELECT _line, _stored, _spelled FROM {beside_stored} v\n"
    " WHERE _stored <> _spelled\n"
    " ORDER BY _line LIMIT 1";

static const char KEY_OF_LINE[] =
    "SELECT ARRAY[{parts:%::text}] FROM {rows} r WHERE {line} = {wanted}";

const char *duplicate_keys_spelling(const task *t)
{
    const names columns = t->target->key_columns;
    names parts = {0};
    for (size_t i = 0; i < columns.count; i++)
        names_add(t->a, &parts,
                  arena_printf(t->a, "coalesce(%s::text, '')", sql_quote(t->a, columns.items[i])));
    return arena_printf(t->a, "ARRAY[%s]", names_join(t->a, parts, ", "));
}

static const char *key_text(arena *a, const db_rows *rows, size_t column)
{
    names parts = db_array(a, rows, 0, column);
    for (size_t i = 0; i < parts.count; i++) {
        const char *part = parts.items[i] ? parts.items[i] : "";
        parts.items[i] =
            arena_copy_bytes(a, part, text_valid_length(part, strnlen(part, SHOWN_KEY_BYTES)));
    }
    return names_join(a, parts, ", ");
}

static bool hold_for_case(const task *t, const char *first, const char *first_place,
                          const char *second, int64_t line, dv_error *err)
{
    error_set(err, DV_BAD_INPUT, "keys \"%s\" (%s) and \"%s\" (%s) differ only in case", first,
              first_place, second, task_place(t, line));
    return error_hint(err,
                      "Under [%s %s], set \"key_case = fold\" if they are one key, or "
                      "\"key_case = exact\" if they are two.",
                      target_ops_of(t->target)->section, t->target->name);
}

static bool check_case_within_batch(const task *t, dv_error *err)
{
    sql *q = sql_new(t->a, t->q);
    sql_bind_sql(q, "value", duplicate_keys_spelling(t));
    sql_bind_sql(q, "group", "_hk");
    const db_rows *clash = task_query(t, QUERY(q, FIRST_CLASH, t->diff.keyed), err);
    if (!clash)
        return false;
    if (clash->count == 0)
        return true;
    return hold_for_case(t, key_text(t->a, clash, 2), task_place(t, db_integer(clash, 0, 0)),
                         key_text(t->a, clash, 3), db_integer(clash, 0, 1), err);
}

static bool check_case_against_stored(const task *t, dv_error *err)
{
    sql *q = sql_new(t->a, t->q);
    sql_bind_sql(q, "spelling", duplicate_keys_spelling(t));
    const relation *spelled =
        relation_define(t->a, "spelled", QUERY(q, SPELLED, t->diff.keyed), err);
    if (!spelled)
        return false;
    const relation *beside_stored =
        task_lookup(t, "beside_stored", spelled, t->diff.spellings, "c._spelled AS _stored", err);
    if (!beside_stored)
        return false;
    const db_rows *clash = task_query(t, QUERY(q, STORED_CLASH, beside_stored), err);
    if (!clash)
        return false;
    if (clash->count == 0)
        return true;
    return hold_for_case(t, key_text(t->a, clash, 1), "loaded before", key_text(t->a, clash, 2),
                         db_integer(clash, 0, 0), err);
}

bool duplicate_keys_check_case(task *t, bool is_unique, bool has_lower_case, dv_error *err)
{
    if (has_lower_case && !t->state.folded) {
        t->state.folded = true;
        t->state_changed = true;
    }
    /* Of two spellings that differ only in case, at least one has a lower-case letter. */
    if (t->target->key_case != KEY_CASE_UNSET || !t->state.folded)
        return true;
    if (!is_unique && has_lower_case && !check_case_within_batch(t, err))
        return false;
    if (t->state.written == 0)
        return true;
    return check_case_against_stored(t, err);
}

static const char *remedy(const task *t)
{
    if (!t->diff.is_historic)
        return "Deliver a corrected file, or add the column that tells the rows apart to \"child\".";
    if (t->job->source->order_by)
        return "They also have one \"order_by\" value. Deliver a corrected file, or add a "
               "column that tells them apart to \"order_by\".";
    if (target_ops_of(t->target)->may_be_multi_active && t->target->payload_count > 0)
        return "Deliver a corrected file. If they are successive changes, set \"order_by\"; if "
               "both hold at once, set \"multi_active = yes\".";
    return "Deliver a corrected file. If they are successive changes, set \"order_by\".";
}

bool duplicate_keys_check_payloads(const task *t, dv_error *err)
{
    sql *q = sql_new(t->a, t->q);
    sql_bind_sql(q, "value", "_hd");
    sql_bind_sql(q, "group", "_hk, _order");
    const db_rows *clash = task_query(t, QUERY(q, FIRST_CLASH, t->diff.keyed), err);
    if (!clash)
        return false;
    if (clash->count == 0)
        return true;

    const source_key *key = &t->job->source->keys[t->diff.key];
    names parts = {0};
    for (size_t i = 0; i < key->part_count; i++)
        names_add(t->a, &parts, key->parts[i].column);
    sql_bind_list(q, "parts", parts, (names){0});
    sql_bind_number(q, "wanted", db_integer(clash, 0, 0));
    const db_rows *spelled = task_query(t, QUERY(q, KEY_OF_LINE, t->job->rows), err);
    if (!spelled)
        return false;
    error_set(err, DV_BAD_INPUT, "key \"%s\" has two different rows: %s and %s",
              key_text(t->a, spelled, 0), task_place(t, db_integer(clash, 0, 0)),
              task_place(t, db_integer(clash, 0, 1)));
    error_detail(err, "%s keeps one row at a time for each %s.", t->target->table,
                 names_join(t->a, parts, ", "));
    return error_hint(err, "%s", remedy(t));
}
