/* Whether the baseline is whole. */
#include "vault/baseline/baseline_file.h"
#include "vault/verify/audit.h"

static bool report_if_lost(const audit *u, dv_error *err)
{
    if (!baseline_is_lost(err))
        return false;
    audit_report_error(u, "baseline", err);
    return true;
}

bool audit_baseline(audit u, dv_error *err)
{
    baseline current;
    u.subject = arena_printf(u.a, "%s/" BASELINE_FOLDER, u.w->model->archive);
    if (!baseline_in_force(u.w, u.a, &current, err))
        return report_if_lost(&u, err);
    for (size_t i = 0; i < current.count; i++) {
        u.result->files_checked++;
        if (!baseline_file_read(u.a, u.w->model, &current.tables[i], NULL, err) &&
            !report_if_lost(&u, err))
            return false;
    }
    return true;
}
