#include "vault/guards.h"

#include <inttypes.h>

#include "common/batch_state.h"

/* Below this, a share of the keys says little. */
enum { FEW_DELETES = 100 };

static const char LOADED_NAMESAKE[] =
    "SELECT batch_id FROM {ledger}.batches JOIN {ledger}.files USING (batch_id)\n"
    " WHERE source = $1 AND extract_dts = $2 AND status = 'loaded' \n"
    "   AND regexp_replace(name, '\\.gz$', '', 'i') IN\n"
    "       (SELECT regexp_replace(unnest($3::text[]), '\\.gz$', '', 'i'))\n"
    " ORDER BY batch_id DESC LIMIT 1";

static const char FIRST_REJECTS[] =
    "SELECT part, line_number, reason FROM {ledger}.rejects\n"
    " WHERE batch_id = $1 ORDER BY part, line_number LIMIT 3";

const char *guards_replay_command(arena *a, const batch *b)
{
    /* A date has a resolution of a second, and a modification time is finer. */
    return arena_printf(a, "\"dvload replay --from %s %s\"",
                        b->extract_dts % MICROSECONDS == 0 ? clock_brief(a, b->extract_dts)
                                                           : clock_iso(a, b->extract_dts),
                        b->source);
}

bool guards_check_order(const warehouse *w, arena *a, const batch *b, const batch *newest,
                        verdict *out, dv_error *err)
{
    *out = (verdict){0};
    const bool late = newest && batch_compare(b, newest) < 0;
    const bool may_repeat = newest && b->extract_dts == newest->extract_dts && !b->added &&
                            !model_source_at(w->model, b->source, b->extract_dts)->full;
    if (!late && !may_repeat)
        return true;
    names files = {0};
    for (size_t i = 0; i < b->file_count; i++)
        names_add(a, &files, b->files[i].name);
    const db_rows *namesake = warehouse_query(
        w, a, LOADED_NAMESAKE,
        DB_ARGS(b->source, clock_iso(a, b->extract_dts), db_array_text(a, files)), err);
    if (!namesake || (!late && namesake->count == 0))
        return namesake != NULL;

    const char *id = text_number(a, b->id);
    const char *replay = guards_replay_command(a, b);
    out->hold = late ? HOLD_LATE : HOLD_NAMESAKE;
    if (late)
        error_set(&out->why, DV_BAD_INPUT, "\"%s\" is late: it is of %s, and %s is already loaded",
                  b->files[0].name, clock_brief(a, b->extract_dts),
                  clock_brief(a, newest->extract_dts));
    else
        error_set(&out->why, DV_BAD_INPUT, "the delta \"%s\" was loaded before, with other bytes",
                  b->files[0].name);
    if (namesake->count == 0)
        error_hint(&out->why, "%s merges it in; \"dvload skip %s\" sets it aside.", replay, id);
    else
        error_hint(&out->why,
                   "%s puts it in the place of batch %s; %s\"dvload skip %s\" sets it aside.",
                   replay, db_text(namesake, 0, 0),
                   late ? "" : arena_printf(a, "\"dvload accept %s\" adds it; ", id), id);
    return true;
}

static bool exceeds(threshold limit, int64_t count, int64_t of)
{
    return (double)count * (limit.percent ? 100 : 1) >
           limit.amount * (limit.percent ? (double)of : 1);
}

/* When a tie moves, a satellite on a link deletes one key and inserts another. */
static const char *mass_delete(arena *a, const job *j)
{
    if (j->source->full && j->batch->rows_read == 0)
        return "has no rows, though a full extract stands for every key";
    for (const task *t = j->tasks; t < j->tasks + j->task_count; t++) {
        const bool of_ties = t->feed && t->target->parent &&
                             t->target->parent->kind == TARGET_LINK &&
                             t->feed->driving_key == NOT_FOUND;
        const int64_t lost = t->absent - (of_ties ? t->change.inserted : 0);
        if (lost > 0 &&
            (lost >= t->state.live ||
             (lost > FEW_DELETES && exceeds(j->source->max_deleted, lost, t->state.live))))
            return arena_printf(a, "would delete %" PRId64 " of the %" PRId64 " keys of %s",
                                t->absent, t->state.live, t->target->table);
    }
    return NULL;
}

static bool hold_for_rejects(const warehouse *w, arena *a, const batch *b, const char *deletes,
                             verdict *out, dv_error *err)
{
    const db_rows *first =
        warehouse_query(w, a, FIRST_REJECTS, DB_ARGS(text_number(a, b->id)), err);
    if (!first)
        return false;
    names examples = {0};
    for (size_t i = 0; i < first->count; i++)
        names_add(a, &examples,
                  arena_printf(a, "ine %s of \"%s\" %s", db_text(first, i, 1),
                               b->files[db_integer(first, i, 0)].name, db_text(first, i, 2)));
    out->hold = HOLD_REJECTS;
    error_set(&out->why, DV_BAD_INPUT, "l%s", examples.count > 0 ? examples.items[0] : "");
    buffer detail = {0};
    buffer_printf(&detail,
                  "%" PRId64 " of %" PRId64 " rows %s refused, more than \"max_rejects\" allows.",
                  b->rows_rejected, b->rows_read, b->rows_rejected == 1 ? "is" : "are");
    for (size_t i = 1; i < examples.count; i++)
        buffer_printf(&detail, " L%s.", examples.items[i]);
    if (deletes)
        buffer_printf(&detail, " The batch also %s.", deletes);
    error_detail(&out->why, "%s", buffer_finish(&detail, a));
    error_hint(&out->why,
               "\"dvload rejects --batch %" PRId64
               "\" shows them. Deliver a corrected file, or "
               "load the other rows with \"dvload accept %" PRId64 "\".",
               b->id, b->id);
    return true;
}

bool guards_check_counts(const warehouse *w, arena *a, const batch *b, const job *diffed,
                         verdict *out, dv_error *err)
{
    *out = (verdict){0};
    const char *deletes = diffed && !b->proven && !b->accepted ? mass_delete(a, diffed) : NULL;
    const bool forgiven = b->proven ? b->rows_rejected <= b->tolerated : b->accepted;
    if (!forgiven && exceeds(model_source_at(w->model, b->source, b->extract_dts)->max_rejects,
                             b->rows_rejected, b->rows_read))
        return hold_for_rejects(w, a, b, deletes, out, err);
    if (deletes) {
        out->hold = HOLD_DELETES;
        error_set(&out->why, DV_BAD_INPUT, "\"%s\" %s", b->files[0].name, deletes);
        error_detail(&out->why,
                     "The file may be cut short. A full extract may not delete every "
                     "key, nor more than \"max_deleted\".");
        error_hint(&out->why,
                   "Deliver the whole file. If it is right, load it with \"dvload accept "
                   "%" PRId64 "\"; \"dvload skip %" PRId64 "\" sets it aside.",
                   b->id, b->id);
    }
    return true;
}
