/* The verify command. */
#include "vault/verify/verify.h"
#include "cli/command/commands.h"
#include "cli/output/humanize.h"
#include "cli/output/print.h"

bool command_verify(session *s, dv_error *err)
{
    verify_result result = {0};
    if (!session_configure(s, (names){0}, err) || !session_connect(s, SERVER_IF_PRESENT, err))
        return false;
    const bool deep = options_have(&s->args, OPTION_DEEP);
    if (s->warehouse->conn && !verify_warehouse(s->warehouse, s->a, deep, &result, err))
        return false;
    json_t *findings = json_array();
    for (size_t i = 0; i < result.count; i++) {
        const finding *f = &result.findings[i];
        json_array_append_new(findings, EXPORT_OBJECT({"check", export_text(f->check)},
                                                      {"subject", export_text(f->subject)},
                                                      {"problem", export_text(f->problem)}));
        if (s->format == FORMAT_TEXT)
            print_problem(stdout, TONE_BAD, f->check,
                          arena_printf(s->a, "%s: %s", f->subject, f->problem), NULL, NULL);
    }
    session_set(s, "findings", findings);
    session_set(s, "files_checked", json_integer((json_int_t)result.files_checked));
    session_set(s, "targets_checked", json_integer((json_int_t)result.targets_checked));
    s->exit = result.count > 0 ? EXIT_FAILED : EXIT_DONE;
    if (!s->warehouse->exists && result.count == 0)
        session_say(s, SESSION_NOTHING_LOADED);
    else if (s->format == FORMAT_TEXT)
        session_say(s, "Checked %s and %s: %s.",
                    humanize_count(s->a, (int64_t)result.files_checked, "archived file"),
                    humanize_count(s->a, (int64_t)result.targets_checked, "target"),
                    result.count > 0 ? humanize_count(s->a, (int64_t)result.count, "problem")
                                     : "all is well");
    return true;
}
