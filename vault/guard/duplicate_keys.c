#include "vault/guard/duplicate_keys.h"

enum { SHOWN_KEY_BYTES = 100 };

static const char FIRST_CLASH[] =
    "SELECT _first_line, _line, _first, _value\n"
    "  FROM (SELECT _line, _value, first_value(_value) OVER w AS _first,\n"
    "               first_value(_line) OVER w AS _first_line\n"
    "          FROM (SELECT _hk, _order, _line, {value} AS _value FROM {keyed} v) v\n"
    "        WINDOW w AS (PARTITION BY {group} ORDER BY _line)) v\n"
    " WHERE _value IS DISTINCT FROM _first\n"
    " ORDER BY _line LIMIT 1";

static const char STORED_CLASH[] =
    "SELECT v._line, c._spelled, v._spelled\n"
    "  FROM (SELECT _hk, _line, {spelled} AS _spelled FROM {keyed} v) v\n"
    "  {join_spellings}\n"
    " WHERE c._spelled <> v._spelled\n"
    " ORDER BY v._line LIMIT 1";

static const char KEY_OF_LINE[] =
    "SELECT ARRAY[{parts:%::text}] FROM {rows} r WHERE {line} = {wanted}";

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
    static const char *const SECTIONS[] = {[TARGET_HUB] = "hub",
                                           [TARGET_LINK] = "link",
                                           [TARGET_DIMENSION] = "dimension",
                                           [TARGET_FACT] = "fact"};
    error_set(err, DV_BAD_INPUT, "keys \"%s\" (%s) and \"%s\" (%s) differ only in case", first,
              first_place, second, task_place(t, line));
    return error_hint(err,
                      "Under [%s %s], set \"key_case = fold\" if they are one key, or "
                      "\"key_case = exact\" if they are two.",
                      SECTIONS[t->target->kind], t->target->name);
}

bool duplicate_keys_check_case(task *t, const diff_spec *spec, bool unique, dv_error *err)
{
    if (!spec->spellings)
        return true;
    sql_bind_list(t->q, "spelling", spec->spelled, (names){0});
    sql_bind_template(t->q, "spelled", "ARRAY[{spelling:coalesce(%::text, '')}]");
    diff_bind_join(t, "join_spellings", spec->spellings, "c", err);
    t->state_changed |= spec->folded && !t->state.folded;
    t->state.folded |= spec->folded;
    /* Two spellings cannot both be free of lower-case letters. */
    if (t->target->key_case != KEY_CASE_UNSET || !t->state.folded)
        return true;

    if (!unique && spec->folded) {
        sql *q = sql_new(t->a, t->q);
        sql_bind_template(q, "value", "{spelled}");
        sql_bind_sql(q, "group", "_hk");
        const db_rows *clash = task_query(t, q, FIRST_CLASH, err);
        if (!clash || clash->count > 0)
            return clash && hold_for_case(t, key_text(t->a, clash, 2),
                                          task_place(t, db_integer(clash, 0, 0)),
                                          key_text(t->a, clash, 3), db_integer(clash, 0, 1), err);
    }
    if (t->state.written == 0)
        return true;
    const db_rows *clash = task_query(t, t->q, STORED_CLASH, err);
    return clash && (clash->count == 0 ||
                     hold_for_case(t, key_text(t->a, clash, 1), "loaded before",
                                   key_text(t->a, clash, 2), db_integer(clash, 0, 0), err));
}

static const char *remedy(const task *t, const diff_spec *spec)
{
    if (!spec->historic)
        return "Deliver a corrected file, or add the column that tells the rows apart to \"child\".";
    if (t->job->source->order_by)
        return "They also have one \"order_by\" value. Deliver a corrected file, or add a "
               "column that tells them apart to \"order_by\".";
    if (t->target->kind == TARGET_SATELLITE && t->target->payload_count > 0)
        return "Deliver a corrected file. If they are successive changes, set \"order_by\"; if "
               "both hold at once, set \"multi_active = yes\".";
    return "Deliver a corrected file. If they are successive changes, set \"order_by\".";
}

bool duplicate_keys_check_payloads(task *t, const diff_spec *spec, dv_error *err)
{
    sql *q = sql_new(t->a, t->q);
    sql_bind_sql(q, "value", "_hd");
    sql_bind_sql(q, "group", "_hk, _order");
    const db_rows *clash = task_query(t, q, FIRST_CLASH, err);
    if (!clash || clash->count == 0)
        return clash != NULL;

    const source_key *key = &t->job->source->keys[spec->key];
    names parts = {0};
    for (size_t i = 0; i < key->part_count; i++)
        names_add(t->a, &parts, key->parts[i].column);
    sql_bind_list(q, "parts", parts, (names){0});
    sql_bind_number(q, "wanted", db_integer(clash, 0, 0));
    const db_rows *spelled = task_query(t, q, KEY_OF_LINE, err);
    if (!spelled)
        return false;
    error_set(err, DV_BAD_INPUT, "key \"%s\" has two different rows: %s and %s",
              key_text(t->a, spelled, 0), task_place(t, db_integer(clash, 0, 0)),
              task_place(t, db_integer(clash, 0, 1)));
    error_detail(err, "%s keeps one row at a time for each %s.", t->target->table,
                 names_join(t->a, parts, ", "));
    return error_hint(err, "%s", remedy(t, spec));
}
