/* Notes which rows of a satellite, dimension or fact each transaction has changed, for
 * change_stream.h. A note has the rows' ids (change_key.h), and the reader looks them up as they
 * are by then. Of a row that leaves its table it also has the key, for the delete.
 *
 * Each target has a log, whose notes are numbered. Every note gives the target a new random mark,
 * and keeps the mark that it follows:
 *
 *   number  follows  batch  scan  hashes  former_keys
 *   1       m0       1      yes                        a first load: look for the batch's id
 *   2       m1       2            A B                  a load changed A, and added B
 *   3       m2                    A B     a b          its rollback
 *   dvload.targets: change_number 3, change_mark m3
 *
 * A cursor has a number and a mark, say 1 and m1. It can be followed if that is where the target
 * stands, or if the next note follows that mark. In another database, after a restore, and once
 * the notes are gone, neither holds.
 *
 * Call all of these in the transaction that changes the rows, under the lock for loading. They do
 * nothing for other kinds of target. */
#ifndef DV_VAULT_CHANGES_CHANGE_LOG_H
#define DV_VAULT_CHANGES_CHANGE_LOG_H

#include "vault/load/task.h"

bool change_log_covers(const target *t);

/* After the apply of a task that has a feed: notes what its diff has found. */
bool change_log_note_diff(const task *t, dv_error *err);

/* What an apply changes besides, as a SELECT of hash keys. In a dimension they stand for the
 * members' versions that the job's batch has written. */
bool change_log_note_hashes(const task *t, query_spec select, dv_error *err);

/* Before an apply removes rows of a dimension or fact, or spells their keys in another way. The
 * template is a condition on the row `c`. */
bool change_log_note_leaving(const task *t, query_spec condition, dv_error *err);

/* Before an undo removes or restores the rows of a table that meet the condition, a template for
 * `q`. The table is the target's own, or its before-images. Its parent must not be undone yet. */
bool change_log_note_undone(const warehouse *w, arena *a, const sql *q, const target *t,
                            const char *quoted, const char *condition, dv_error *err);

/* For a target that is filled in some other way than by a load. It notes no row that is gone. */
bool change_log_note_all(const warehouse *w, arena *a, const target *t, dv_error *err);

/* Forgets the target's notes, and with them every key in them. No earlier cursor is good after
 * that. It is for a table that is rebuilt, or has a key erased. */
bool change_log_restart(const warehouse *w, const target *t, dv_error *err);

/* Forgets the target's notes that were written before this time. */
bool change_log_trim(const warehouse *w, arena *a, const target *t, instant before, dv_error *err);

#endif
