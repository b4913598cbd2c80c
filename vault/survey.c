#include "vault/survey.h"

#include "vault/archive_guard.h"
#include "vault/intake.h"
#include "vault/schema.h"

bool survey_inbox(const warehouse *w, arena *a, inbox *box, const source *s, deliveries *out,
                  dv_error *err)
{
    *out = (deliveries){0};
    const deliveries *unseen = intake_unseen(w, a, box, (names){(const char *[]){s->name}, 1}, err);
    for (size_t i = 0; unseen && i < unseen->count; i++) {
        intake found;
        if (!intake_judge(w, a, s, &unseen->items[i], &found, err) && err->code != DV_NOT_READY)
            return false;
        if (!found.same)
            *ARENA_PUSH(a, out->items, out->count) = unseen->items[i];
    }
    return unseen != NULL;
}

bool survey_warehouse(const warehouse *w, arena *a, names *notes, dv_error *err)
{
    schema_review review;
    return archive_guard_check(w, a, err) && schema_look(w, a, &review, err) &&
           schema_allow(&review, err) && schema_gaps(w, a, false, notes, err);
}
