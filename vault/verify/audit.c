#include "vault/verify/audit.h"

#include <inttypes.h>

void audit_report(const audit *u, const char *check, const char *problem)
{
    *ARENA_PUSH(u->a, u->result->findings, u->result->count) =
        (finding){check, u->subject, arena_copy(u->a, problem)};
}

void audit_report_error(const audit *u, const char *check, dv_error *err)
{
    audit_report(
        u, check,
        arena_printf(u->a, "%s.%s%s%s%s%s", err->message, *err->detail ? " " : "", err->detail,
                     *err->hint ? " " : "", err->hint,
                     err->config_lines
                         ? " the lines that \"dvload replay --from start --dry-run\" prints."
                         : ""));
    *err = (dv_error){0};
}

void audit_tell(const audit *u, const char *check, const char *problem, int64_t count,
                const char *example)
{
    if (count == 1)
        audit_report(u, check, arena_printf(u->a, "%s: %s", problem, example));
    else if (count > 1)
        audit_report(
            u, check,
            arena_printf(u->a, "%s: %s, and %" PRId64 " more", problem, example, count - 1));
}

bool audit_apply(const audit *u, const sql *q, audit_rule rule, dv_error *err)
{
    sql *own = sql_new(u->a, q);
    sql_bind_template(own, "offenders", rule.select);
    const db_rows *found = sql_query(
        u->w->conn, own,
        "SELECT count(*), coalesce(min(_name), 'NULL') FROM ({offenders}) offenders(_name)",
        DB_NO_ARGS, err);
    if (!found)
        return false;
    audit_tell(u, rule.check, rule.problem, db_integer(found, 0, 0), db_text(found, 0, 1));
    return true;
}

bool audit_apply_all(const audit *u, const audit_rule *rules, size_t count, dv_error *err)
{
    for (size_t i = 0; i < count; i++)
        if (!audit_apply(u, u->q, rules[i], err))
            return false;
    return true;
}
