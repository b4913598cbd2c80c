#include "vault/guard/delete_guards.h"

#include <inttypes.h>
#include <stdlib.h>

#include "stage/cdc/last_keys.h"
#include "vault/diff/diff.h"

/* By default, a share of the keys holds a batch only with more than FEW_DELETES, and a share above
 * a half only with more than VERY_FEW_DELETES. */
enum { FEW_DELETES = 100, VERY_FEW_DELETES = 10 };

static const char LIVE_AMONG[] =
    "SELECT encode(_hk, 'hex') FROM {current} v WHERE _hd IS NOT NULL AND _hk = ANY ({keys}::bytea[])";

static const char ABSENT_AMONG[] =
    "SELECT encode(_hk, 'hex') FROM {found} v WHERE _line IS NULL AND _hk = ANY ({keys}::bytea[])";

static const char SHRUNK_AMONG[] =
    "SELECT encode(v._hk, 'hex') FROM {found} v JOIN {current} c ON c._hk = v._hk\n"
    " WHERE v._size < c._size AND v._hk = ANY ({keys}::bytea[]) AND c._hk = ANY ({keys}::bytea[])";

static const char WRITTEN_AMONG[] =
    "SELECT encode(_hk, 'hex') FROM {changes} v WHERE _hk = ANY ({keys}::bytea[])";

static const char CHANGED_AMONG[] =
    "SELECT encode(_hk, 'hex') FROM {changes} v WHERE _before IS NOT NULL AND _hk = ANY ({keys}::bytea[])";

/* When a relationship moves, a satellite on a link deletes one key and inserts another. */
static int64_t keys_lost(const task *t)
{
    const bool on_link = t->feed && t->target->parent && t->target->parent->role_count > 0 &&
                         t->feed->driving_key == NOT_FOUND;
    return t->diff.absent - (on_link ? t->change.inserted : 0);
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
                        t->diff.absent, t->state.live, t->target->table);
}

const char *delete_guards_too_many(const job *j)
{
    if (j->source->full && j->batch->rows_read == 0)
        return "has no rows, though a full extract stands for every key";
    if (j->source->full && j->batch->rows_read == j->batch->rows_filtered)
        return "has no row that \"where\" lets through, though a full extract stands for every key";
    for (const task *t = j->tasks; t < j->tasks + j->task_count; t++)
        if (keys_lost(t) > 0 && is_too_many(j->source, keys_lost(t), t->state.live))
            return describe_loss(t);
    return NULL;
}

static int by_text(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

static bool is_among(const char *key, names sorted)
{
    return sorted.count > 0 && bsearch(&key, sorted.items, sorted.count, sizeof key, by_text);
}

/* Those of the hash keys, in hex, that the query selects from {keys}; sorted. */
static bool select_among(const task *t, query_spec select, names keys, names *out, dv_error *err)
{
    *out = (names){0};
    if (keys.count == 0)
        return true;
    names values = {0};
    for (size_t i = 0; i < keys.count; i++)
        names_add(t->a, &values, arena_printf(t->a, "\\x%s", keys.items[i]));
    sql *q = sql_new(t->a, select.q);
    sql_bind_literal(q, "keys", db_array_text(t->a, values));
    select.q = q;
    const char *text = query_render(t->a, select, err);
    if (!text)
        return false;
    const db_rows *rows = db_query(t->conn, t->a, text, DB_NO_ARGS, err);
    if (!rows)
        return false;
    *out = (names){rows->cells, rows->count};
    if (out->count > 0)
        qsort(out->items, out->count, sizeof *out->items, by_text);
    return true;
}

static const char *key_name(const task *t)
{
    return t->job->source->keys[t->diff.key].name;
}

/* What a batch does to the keys with which its files, and those before them, end. */
typedef struct {
    names live; /* stored and not deleted before it */
    names absent;
    names shrunk; /* their sets of rows */
} key_fates;

static void add_last_keys(const task *t, const batch *b, names *all)
{
    for (size_t i = 0; i < b->last_keys.count; i++) {
        const names lists[] = {last_keys_read(t->a, b, i, key_name(t)),
                               last_keys_read_first(t->a, b, i, key_name(t))};
        for (const names *list = lists; list < lists + COUNT_OF(lists); list++)
            for (size_t k = 0; k < list->count; k++)
                names_add(t->a, all, list->items[k]);
    }
}

static bool find_fates(const task *t, const batch *previous, key_fates *out, dv_error *err)
{
    names keys = {0};
    *out = (key_fates){0};
    add_last_keys(t, previous, &keys);
    if (!select_among(t, QUERY(t->q, ABSENT_AMONG, t->diff.found), keys, &out->absent, err))
        return false;
    if (t->target->multi_active &&
        !select_among(t, QUERY(t->q, SHRUNK_AMONG, t->diff.found, t->diff.current), keys,
                      &out->shrunk, err))
        return false;
    if (out->absent.count + out->shrunk.count < LAST_KEY_COUNT)
        return true;
    add_last_keys(t, t->job->batch, &keys);
    return select_among(t, QUERY(t->q, LIVE_AMONG, t->diff.current), keys, &out->live, err);
}

static bool ends_with_new_keys(names keys, size_t count, const key_fates *fates)
{
    for (size_t i = keys.count > count ? keys.count - count : 0; i < keys.count; i++)
        if (is_among(keys.items[i], fates->live))
            return false;
    return keys.count > 0;
}

/* Whether a file that ended with the keys `before`, and ends with `now`, has lost its end.
 *
 *   before   ... 997 998 999 1000 5        now   ... 849 850
 *
 * A key that stays shows that the end is there, unless it has lost rows. In a file that `repeats`
 * keys it may stay for an earlier row, as 5 does. Then only the key that now comes last
 * shows it. */
static bool has_lost_end(names before, names now, bool repeats, const key_fates *fates)
{
    const bool looks_further = repeats && now.count > 0 && !ends_with_new_keys(now, 1, fates);
    size_t lost = 0;
    for (size_t i = before.count; i-- > 0 && lost < LAST_KEY_COUNT;) {
        const char *key = before.items[i];
        if (!is_among(key, fates->live))
            continue;
        if (is_among(key, fates->absent) || is_among(key, fates->shrunk))
            lost++;
        else if (looks_further && !text_equal(key, now.items[now.count - 1]))
            lost = 0;
        else
            return false;
    }
    return lost == LAST_KEY_COUNT;
}

static bool loses_file_end(const task *t, const batch *previous, bool *loses, dv_error *err)
{
    key_fates fates;
    if (!find_fates(t, previous, &fates, err))
        return false;
    const bool repeats =
        previous->rows_read - previous->rows_filtered > t->state.live || previous->deletes_waiting;
    for (size_t i = 0; i < previous->last_keys.count; i++) {
        const names before = last_keys_read(t->a, previous, i, key_name(t));
        const names now = last_keys_read(t->a, t->job->batch, i, key_name(t));
        const bool moved = keys_lost(t) <= 0 && ends_with_new_keys(now, LAST_KEY_COUNT, &fates);
        if (moved)
            continue;
        const names newest = last_keys_read_first(t->a, previous, i, key_name(t));
        *loses |=
            has_lost_end(before, now, repeats, &fates) || has_lost_end(newest, now, false, &fates);
    }
    return true;
}

/* Whether the last row, which may be cut off, would be written. A new key of a full extract does
 * not count, since the next extract corrects it. */
static bool writes_unended_row(const task *t, bool *writes, dv_error *err)
{
    const source *s = t->job->source;
    if (!t->feed || t->diff.count == 0 || s->format.trailer || s->checksum_file)
        return true;
    names written;
    if (!select_among(t, QUERY(t->q, s->full ? CHANGED_AMONG : WRITTEN_AMONG, t->diff.changes),
                      last_keys_unended(t->a, t->job->batch, key_name(t)), &written, err))
        return false;
    *writes = written.count > 0;
    return true;
}

static bool judge_unended_line(const task *t, const char **sign, dv_error *err)
{
    arena *a = t->job->a;
    if (t->diff.absent > 0) {
        *sign = arena_printf(a, "ends in the middle of a line, and %s", describe_loss(t));
        return true;
    }
    bool writes = false;
    if (!writes_unended_row(t, &writes, err))
        return false;
    if (writes)
        *sign = arena_printf(a, "ends in the middle of a line, and would write that row to %s",
                             t->target->table);
    return true;
}

bool delete_guards_cut_short(const job *j, const batch *previous, const char **sign, dv_error *err)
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
        if (lost_line_end && !judge_unended_line(t, sign, err))
            return false;
        bool file_end = false;
        if (!*sign && t->diff.absent > 0 && !loses_file_end(t, previous, &file_end, err))
            return false;
        if (file_end)
            *sign = arena_printf(j->a, "lacks the last %d keys of the file before it, and %s",
                                 LAST_KEY_COUNT, describe_loss(t));
    }
    return true;
}

void delete_guards_hand_on(const job *j, batch *b, const batch *previous)
{
    const bool expected = previous && previous->ends_line;
    if (b->rows_read == 0)
        b->ends_line = expected;
    else if (!((b->accepted | j->source->guards_off) & GUARD(HOLD_CUT_SHORT)))
        b->ends_line |= expected;
    if (previous && b->deletes_waiting)
        last_keys_take_over(j->a, j->source, b, previous);
}

bool delete_guards_delayed_again(const job *j, const batch *previous, const char **sign,
                                 dv_error *err)
{
    *sign = NULL;
    if (!j->deletes_wait || !previous->deletes_waiting)
        return true;
    for (const task *t = j->tasks; !*sign && t < j->tasks + j->task_count; t++) {
        if (!t->diff.is_historic || t->state.live == 0)
            continue;
        /* A set of rows cannot shrink meanwhile either. */
        const int64_t waiting = t->target->multi_active ? 1 : diff_count_absent(t, err);
        if (waiting < 0)
            return false;
        if (waiting > 0)
            *sign =
                arena_printf(j->a, "would keep the deletes of %s waiting, as batch %" PRId64 " did",
                             t->target->table, previous->id);
    }
    return true;
}
