#include "vault/deletes.h"

#include <inttypes.h>
#include <stdlib.h>

#include "stage/last_keys.h"
#include "vault/versions.h"

/* Up to so many deletes, a share of the keys says little: any share, and one above a half. */
enum { FEW_DELETES = 100, VERY_FEW_DELETES = 10 };

/* When a tie moves, a satellite on a link deletes one key and inserts another. */
static int64_t keys_lost(const task *t)
{
    const bool of_ties = t->feed && t->target->parent && t->target->parent->kind == TARGET_LINK &&
                         t->feed->driving_key == NOT_FOUND;
    return t->absent - (of_ties ? t->change.inserted : 0);
}

static bool is_too_many(const source *s, int64_t lost, int64_t live)
{
    if (lost >= live)
        return true;
    const bool over_limit = model_exceeds(s->max_deleted, lost, live);
    if (s->max_deleted_is_set)
        return over_limit;
    return (over_limit && lost > FEW_DELETES) || (2 * lost > live && lost > VERY_FEW_DELETES);
}

static const char *describe_loss(const task *t)
{
    return arena_printf(t->job->a, "would delete %" PRId64 " of the %" PRId64 " keys of %s",
                        t->absent, t->state.live, t->target->table);
}

const char *deletes_too_many(const job *j)
{
    if (j->source->full && j->batch->rows_read == 0)
        return "has no rows, though a full extract stands for every key";
    for (const task *t = j->tasks; t < j->tasks + j->task_count; t++)
        if (keys_lost(t) > 0 && is_too_many(j->source, keys_lost(t), t->state.live))
            return describe_loss(t);
    return NULL;
}

static int by_text(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static size_t count_among(names keys, names sorted)
{
    size_t count = 0;
    for (size_t i = 0; i < keys.count; i++)
        count += bsearch(&keys.items[i], sorted.items, sorted.count, sizeof *sorted.items,
                         by_text) != NULL;
    return count;
}

/* Whether the task loses all the last keys of one of the previous files. Those that the target did
 * not take, as of rows with delete_when, do not count. */
static bool loses_file_end(const task *t, const batch *previous, bool *loses, dv_error *err)
{
    const size_t count = previous->last_keys.count;
    names *lists = ARENA_NEW(t->a, names, count);
    names all = {0};
    for (size_t i = 0; i < count; i++) {
        lists[i] =
            last_keys_read(t->a, previous->last_keys.items[i], t->job->source->keys[t->key].name);
        for (size_t k = 0; k < lists[i].count; k++)
            names_add(t->a, &all, lists[i].items[k]);
    }
    names absent = {0};
    names live = {0};
    *loses = false;
    if (all.count > 0 && !versions_absent_among(t, all, &absent, err))
        return false;
    if (absent.count == 0)
        return true;
    if (!versions_live_among(t, all, &live, err))
        return false;
    qsort(absent.items, absent.count, sizeof *absent.items, by_text);
    qsort(live.items, live.count, sizeof *live.items, by_text);
    for (size_t i = 0; i < count; i++) {
        const size_t lost = count_among(lists[i], absent);
        *loses |= lost > 0 && lost == count_among(lists[i], live);
    }
    return true;
}

bool deletes_cut_short(const job *j, const batch *previous, const char **sign, dv_error *err)
{
    *sign = NULL;
    /* The server says where the rows of a query end. */
    if (j->source->query)
        return true;
    const bool lost_line_end = previous->ends_line && !j->batch->ends_line;
    /* The row that was cut in two may be what keeps the deletes from being counted. */
    if (lost_line_end && j->batch->deletes_waiting)
        *sign = "ends in the middle of a line, and has a row whose key cannot be read";
    for (const task *t = j->tasks; !*sign && t < j->tasks + j->task_count; t++) {
        bool file_end = false;
        if (lost_line_end && t->absent > 0)
            *sign = arena_printf(j->a, "ends in the middle of a line, and %s", describe_loss(t));
        else if (keys_lost(t) > 0 && !loses_file_end(t, previous, &file_end, err))
            return false;
        if (file_end)
            *sign = arena_printf(j->a, "lacks the last %d keys of the file before it, and %s",
                                 LAST_KEY_COUNT, describe_loss(t));
    }
    return true;
}

bool deletes_delayed_again(const job *j, const batch *previous, const char **sign, dv_error *err)
{
    *sign = NULL;
    if (!j->deletes_wait || !previous->deletes_waiting)
        return true;
    for (const task *t = j->tasks; !*sign && t < j->tasks + j->task_count; t++) {
        if (!t->historic || t->state.live == 0)
            continue;
        /* A set of rows cannot shrink meanwhile either. */
        const int64_t waiting = t->target->multi_active ? 1 : versions_count_absent(t, err);
        if (waiting < 0)
            return false;
        if (waiting > 0)
            *sign =
                arena_printf(j->a, "would keep the deletes of %s waiting, as batch %" PRId64 " did",
                             t->target->table, previous->id);
    }
    return true;
}
