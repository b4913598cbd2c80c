/* The guards that look at a batch as a whole. Each fills in `why` for the hold that it gives. */
#ifndef DV_VAULT_GUARD_GUARDS_H
#define DV_VAULT_GUARD_GUARDS_H

#include "vault/load/task.h"

typedef struct {
    hold_kind hold;
    dv_error why;
    guard_set guards; /* all that `why` tells of */
} verdict;

/* A batch that cannot simply follow the source's newest loaded one, which may be NULL. */
bool guards_check_order(const warehouse *w, arena *a, const batch *b, const batch *newest,
                        verdict *out, dv_error *err);

/* All the guards on a staged batch that are neither off nor accepted; those on deletes only given a
 * job whose diffs are done. `previous`, which may be NULL, is the batch that it follows. */
bool guards_check_content(const warehouse *w, arena *a, const batch *b, const batch *previous,
                          const job *diffed, verdict *out, dv_error *err);

/* The hold of a batch whose delivery `lacks` something, while a later one waits behind it. */
verdict guards_stalled(const warehouse *w, arena *a, const batch *b, const char *lacks);

/* The line of config that turns these guards off too. */
const char *guards_off_line(arena *a, const source *s, guard_set guards);

/* The command that merges a late or corrected batch in. */
const char *guards_replay_command(arena *a, const batch *b);

/* Of an incomplete delivery: whether a later one has come, or is `newest`, which may be NULL. */
bool guards_is_stalled(const source *s, instant date, bool is_followed, const batch *newest);

/* The hold for input that cannot be loaded. `why` comes from code that knows no batch, so its hint
 * is completed here. */
verdict guards_bad_input(const warehouse *w, arena *a, const batch *b, const dv_error *why);

#endif
