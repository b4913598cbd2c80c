/* The guards that look at a batch as a whole. Each fills in `why` for the hold that it gives. */
#ifndef DV_VAULT_GUARDS_H
#define DV_VAULT_GUARDS_H

#include "vault/task.h"

typedef struct {
    hold_kind hold;
    dv_error why;
} verdict;

/* A batch that cannot simply follow the source's newest loaded one, which may be NULL. */
bool guards_check_order(const warehouse *w, arena *a, const batch *b, const batch *newest,
                        verdict *out, dv_error *err);

/* Too many rejects; and, given a job whose diffs are done, too many deletes. */
bool guards_check_counts(const warehouse *w, arena *a, const batch *b, const job *diffed,
                         verdict *out, dv_error *err);

/* The command that merges a late or corrected batch in. */
const char *guards_replay_command(arena *a, const batch *b);

#endif
