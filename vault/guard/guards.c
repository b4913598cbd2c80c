#include "vault/guard/guards.h"

#include <inttypes.h>

#include "common/base/compression.h"
#include "common/ledger/batch_state.h"
#include "stage/inbox/inbox.h"
#include "stage/inbox/pattern.h"
#include "vault/guard/delete_guards.h"

/* Clocks and time zones differ, and some senders date a file for the next working day. */
enum { DAYS_AHEAD = 2 };

/* For each guard that applies, a clause that follows the name of the batch's file. */
typedef struct {
    const char *of[HOLD_KINDS];
} signs;

/* What a guard's sign may mean, and what to do unless the batch is right. */
static const struct {
    const char *detail;
    const char *remedy;
} ADVICE[HOLD_KINDS] = {
    [HOLD_STALLED] = {"A later delivery has come, or has begun.", "Complete the delivery."},
    [HOLD_FUTURE_DATE] = {"Once it has loaded, every file of an earlier date is late.",
                          "If the date is wrong, skip it and deliver it with the right one."},
    [HOLD_REPEATED] =
        {"Only its modification time dates it, so it may be a new delivery, or an old "
         "one that was touched or copied.",
         "If it is old, skip it, and take other old files out of the inbox."},
    [HOLD_REJECTS] = {"", "Deliver a corrected file."},
    [HOLD_NOTHING_USABLE] = {"", "Deliver a corrected file."},
    [HOLD_MISSING_PART] = {"Nothing says that the delivery is complete.",
                           "Deliver the other parts."},
    [HOLD_DELETES] =
        {"The file may be cut short. A full extract may not delete every key, nor more "
         "than \"max_deleted\", or by default more than half of them.",
         "Deliver the whole file."},
    [HOLD_CUT_SHORT] = {"The file may be cut short.", "Deliver the whole file."},
    [HOLD_DELAYED_DELETES] = {"No key is deleted while a rejected row's key cannot be read.",
                              "Deliver a corrected file, or drop a footer with \"footer_lines\"."},
};

static const char REPEATED_BATCH[] =
    "SELECT batch_id\n"
    "  FROM (SELECT batch_id FROM {ledger}.files JOIN {ledger}.batches USING (batch_id)\n"
    "         WHERE name = $1 AND source = $2 AND extract_dts < $3\n"
    "         ORDER BY batch_id DESC LIMIT 1) b\n"
    " WHERE $4 = ARRAY(SELECT sha256 FROM {ledger}.files WHERE batch_id = b.batch_id ORDER BY part)";

/* The parts of the batch that this one replaces, which has the same arrival number. */
static const char REPLACED_PARTS[] =
    "SELECT name FROM {ledger}.files\n"
    " WHERE batch_id = (SELECT max(batch_id) FROM {ledger}.batches\n"
    "                    WHERE source = $1 AND extract_dts = $2 AND arrival = $3\n"
    "                      AND status = 'replaced' AND tolerated IS NOT NULL)\n"
    " ORDER BY part";

static const char LOADED_UNDER_SAME_NAME[] =
    "SELECT batch_id FROM {ledger}.batches JOIN {ledger}.files USING (batch_id)\n"
    " WHERE source = $1 AND extract_dts = $2 AND status = 'loaded' \n"
    "   AND regexp_replace(name, '" COMPRESSION_ENDING_REGEX
    "', '', 'i') IN\n"
    "       (SELECT regexp_replace(unnest($3::text[]), '" COMPRESSION_ENDING_REGEX
    "', '', 'i'))\n"
    " ORDER BY batch_id DESC LIMIT 1";

static const char PRUNED_SINCE[] =
    "SELECT max(extract_dts), bool_and(imported IS NOT NULL) FROM {ledger}.batches\n"
    " WHERE source = $1 AND extract_dts >= $2 AND status = 'loaded' AND pruned";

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

static bool is_future(instant date)
{
    return date > clock_now() + DAYS_AHEAD * ONE_DAY;
}

bool guards_is_stalled(const source *s, instant date, bool is_followed, const batch *newest)
{
    const bool is_late = batch_date_is_late(date, newest);
    return (is_followed || is_late) && !(s->guards_off & GUARD(HOLD_STALLED));
}

static bool hold_before_import(arena *a, const batch *b, const batch *end, verdict *out)
{
    error_set(&out->why, DV_BAD_INPUT,
              "\"%s\" is late: it is of %s, and the imported history of %s goes up to %s",
              b->files[0].name, clock_brief(a, b->extract_dts), end->imported,
              clock_brief(a, end->extract_dts));
    error_hint(&out->why,
               "\"dvload skip %s\" sets it aside. If it is newer than that history all the same, "
               "also load it with \"dvload run %s --file PATH --date DATE\" and a later date.",
               text_number(a, b->id), b->source);
    return true;
}

bool guards_check_order(const warehouse *w, arena *a, const batch *b, const batch *newest,
                        verdict *out, dv_error *err)
{
    *out = (verdict){0};
    if (!newest)
        return true;
    const bool late = batch_is_late(b, newest);
    const bool may_repeat = b->extract_dts == newest->extract_dts && !b->added &&
                            !model_source_at(w->model, b->source, b->extract_dts)->full;
    if (!late && !may_repeat)
        return true;
    names files = {0};
    for (size_t i = 0; i < b->file_count; i++)
        names_add(a, &files, b->files[i].name);
    const db_rows *same_name = warehouse_query(
        w, a, LOADED_UNDER_SAME_NAME,
        DB_ARGS(b->source, clock_iso(a, b->extract_dts), db_array_text(a, files)), err);
    if (!same_name)
        return false;
    if (!late && same_name->count == 0)
        return true;

    const char *id = text_number(a, b->id);
    const char *replay = guards_replay_command(a, b);
    out->hold = late ? HOLD_LATE : HOLD_REDELIVERY;
    if (late && newest->imported)
        return hold_before_import(a, b, newest, out);
    if (late)
        error_set(&out->why, DV_BAD_INPUT, "\"%s\" is late: it is of %s, and %s is already loaded",
                  b->files[0].name, clock_brief(a, b->extract_dts),
                  clock_brief(a, newest->extract_dts));
    else
        error_set(&out->why, DV_BAD_INPUT, "the delta \"%s\" was loaded before, with other %s",
                  b->files[0].name, b->file_count > 1 ? "bytes or parts" : "bytes");
    const db_rows *pruned =
        warehouse_query(w, a, PRUNED_SINCE, DB_ARGS(b->source, clock_iso(a, b->extract_dts)), err);
    if (!pruned)
        return false;
    if (db_text(pruned, 0, 0))
        error_hint(
            &out->why,
            "The source is %s up to %s, so no replay can merge it in. %s\"dvload skip %s\" sets it aside.",
            db_boolean(pruned, 0, 1) ? "imported" : "pruned",
            clock_brief(a, db_instant(pruned, 0, 0)),
            late ? "" : arena_printf(a, "\"dvload accept %s\" adds it; ", id), id);
    else if (is_future(newest->extract_dts) && late)
        error_hint(&out->why,
                   "If the later date is wrong, \"dvload replay --from %" PRId64
                   " --without %" PRId64
                   "\" takes that batch out. Otherwise %s merges this one in.",
                   newest->id, newest->id, replay);
    else if (same_name->count == 0 || b->added)
        error_hint(&out->why, "%s merges it in; \"dvload skip %s\" sets it aside.", replay, id);
    else
        error_hint(&out->why,
                   "%s puts it in the place of batch %s; %s\"dvload skip %s\" sets it aside.",
                   replay, db_text(same_name, 0, 0),
                   late ? "" : arena_printf(a, "\"dvload accept %s\" adds it; ", id), id);
    return true;
}

const char *guards_off_line(arena *a, const source *s, guard_set guards)
{
    if (guards == GUARD(HOLD_REJECTS))
        return "\"max_rejects = 100%\"";
    return arena_printf(a, "\"guards_off = %s\"",
                        names_join(a, batch_guard_names(a, s->guards_off | guards), ", "));
}

/* The hold does not lapse when the date comes near, since the date may be mistyped. */
static const char *future_date(arena *a, const batch *b)
{
    if (!is_future(b->extract_dts) && !(b->shown & GUARD(HOLD_FUTURE_DATE)))
        return NULL;
    return arena_printf(a, "is of %s, and came more than %d days ahead",
                        clock_brief(a, b->extract_dts), DAYS_AHEAD);
}

static bool is_dated_by_modification(arena *a, const source *s, const batch *b)
{
    return s->files && !b->one_off && !pattern_has_date(a, s->files);
}

static bool find_repeated(const warehouse *w, arena *a, const source *s, const batch *b,
                          const char **sign, dv_error *err)
{
    if (!is_dated_by_modification(a, s, b) || b->rows_read == 0)
        return true;
    names digests = {0};
    for (size_t i = 0; i < b->file_count; i++)
        names_add(a, &digests, b->files[i].sha256);
    const db_rows *same =
        warehouse_query(w, a, REPEATED_BATCH,
                        DB_ARGS(b->files[0].name, b->source, clock_iso(a, b->extract_dts),
                                db_array_text(a, digests)),
                        err);
    if (same && same->count > 0)
        *sign = arena_printf(a, "has the name and the bytes of batch %s", db_text(same, 0, 0));
    return same != NULL;
}

/* A marker for each file says nothing of the files that are yet to come. */
static bool has_marker_for_all(arena *a, const source *s, const batch *b)
{
    if (b->one_off || b->accepted & GUARD(HOLD_STALLED))
        return false;
    return pattern_covers_all_parts(a, s->done_marker);
}

static const char *missing_part(arena *a, const source *s, const batch *b, const batch *previous)
{
    if (b->file_count >= previous->file_count || !pattern_has_part(a, s->files))
        return NULL;
    if (has_marker_for_all(a, s, b) || inbox_counts_parts(a, s, b))
        return NULL;
    return arena_printf(a, "comes in %zu part%s, and the extract before it had %zu", b->file_count,
                        b->file_count == 1 ? "" : "s", previous->file_count);
}

/* A done marker is no proof that a correction is complete, since it may be the old batch's. */
static bool find_replaced_part(const warehouse *w, arena *a, const source *s, const batch *b,
                               const char **sign, dv_error *err)
{
    if (b->arrival == b->id || !pattern_has_part(a, s->files) || inbox_counts_parts(a, s, b))
        return true;
    const db_rows *parts = warehouse_query(
        w, a, REPLACED_PARTS,
        DB_ARGS(b->source, clock_iso(a, b->extract_dts), text_number(a, b->arrival)), err);
    for (size_t i = 0; parts && parts->count > b->file_count && i < parts->count; i++)
        if (!batch_shares_name(b, &(batch_file){.name = db_text(parts, i, 0)}, 1))
            *sign = arena_printf(a, "comes without \"%s\", a part of the batch that it replaces",
                                 db_text(parts, i, 0));
    return parts != NULL;
}

/* The signs that compare a full extract with the one before it. */
static bool compare_extracts(arena *a, const source *s, const batch *b, const batch *previous,
                             const job *diffed, signs *out, dv_error *err)
{
    if (!out->of[HOLD_MISSING_PART])
        out->of[HOLD_MISSING_PART] = missing_part(a, s, b, previous);
    if (!diffed)
        return true;
    return delete_guards_delayed_again(diffed, previous, &out->of[HOLD_DELAYED_DELETES], err);
}

static int64_t rows_wanted(const batch *b)
{
    return b->rows_read - b->rows_filtered;
}

static bool find_signs(const warehouse *w, arena *a, const batch *b, const batch *previous,
                       const job *diffed, signs *out, dv_error *err)
{
    const source *s = model_source_at(w->model, b->source, b->extract_dts);
    const bool tolerated = b->loaded_before && b->rows_rejected <= b->tolerated_rejects;
    if (!tolerated && model_exceeds(s->max_rejects, b->rows_rejected, rows_wanted(b)))
        out->of[HOLD_REJECTS] = "has more rejected rows than \"max_rejects\" allows";
    if (b->loaded_before)
        return true;
    out->of[HOLD_FUTURE_DATE] = future_date(a, b);
    if (b->rows_rejected > 0 && b->rows_rejected >= rows_wanted(b))
        out->of[HOLD_NOTHING_USABLE] = "has no row that can load";
    if (diffed)
        out->of[HOLD_DELETES] = delete_guards_too_many(diffed);
    if (!find_repeated(w, a, s, b, &out->of[HOLD_REPEATED], err) ||
        !find_replaced_part(w, a, s, b, &out->of[HOLD_MISSING_PART], err))
        return false;
    if (!previous)
        return true;
    if (diffed && !delete_guards_cut_short(diffed, previous, &out->of[HOLD_CUT_SHORT], err))
        return false;
    if (!s->full || !model_source_at(w->model, b->source, previous->extract_dts)->full)
        return true;
    return compare_extracts(a, s, b, previous, diffed, out, err);
}

/* Once a batch has loaded, an earlier accept counts only through tolerated_rejects. */
static guard_set guards_in_force(const source *s, const batch *b)
{
    return ~(s->guards_off | (b->loaded_before ? 0 : b->accepted));
}

/* Each as "7 of ...", to follow the word "line". */
static bool list_rejects(const warehouse *w, arena *a, const batch *b, names *out, dv_error *err)
{
    const db_rows *first =
        warehouse_query(w, a, FIRST_REJECTS, DB_ARGS(text_number(a, b->id)), err);
    for (size_t i = 0; first && i < first->count; i++)
        names_add(a, out,
                  arena_printf(a, "%s of \"%s\" %s", db_text(first, i, 1),
                               b->files[db_integer(first, i, 0)].name, db_text(first, i, 2)));
    return first != NULL;
}

/* The end of a hint that asks for a corrected file, where that file would not replace the batch. */
static const char *correction_advice(arena *a, const source *s, const batch *b)
{
    if (s->full || !is_dated_by_modification(a, s, b))
        return "";
    return " A delta without a date in its name is taken for a new one, so skip this batch once a "
           "corrected file is there.";
}

static void advise(arena *a, const source *s, const batch *b, const char *first, verdict *v)
{
    const char *id = text_number(a, b->id);
    const bool wants_correction =
        v->hold == HOLD_REJECTS || v->hold == HOLD_NOTHING_USABLE || v->hold == HOLD_CUT_SHORT;
    const char *last = wants_correction ? correction_advice(a, s, b) : "";
    if (v->guards == GUARD(HOLD_REJECTS)) {
        error_hint(
            &v->why,
            "%sDeliver a corrected file, or load the other rows with \"dvload accept %s\".%s",
            first, id, last);
        return;
    }
    error_hint(&v->why,
               "%s%s If it is right, load it with \"dvload accept %s\"; \"dvload skip %s\" sets it "
               "aside. If this is normal for the source, set %s.%s",
               first, ADVICE[v->hold].remedy, id, id, guards_off_line(a, s, v->guards), last);
}

/* The other guards come before the examples, since a long detail is shortened. */
static void explain(arena *a, const batch *b, const signs *found, names rejects, verdict *v)
{
    buffer detail = {0};
    size_t told = 0;
    if (v->hold == HOLD_REJECTS && rejects.count > 0) {
        error_set(&v->why, DV_BAD_INPUT, "line %s", rejects.items[told++]);
        buffer_printf(&detail,
                      "%" PRId64 " of %" PRId64
                      " rows %s rejected, more than \"max_rejects\" allows.",
                      b->rows_rejected, rows_wanted(b), b->rows_rejected == 1 ? "is" : "are");
    } else {
        error_set(&v->why, DV_BAD_INPUT, "\"%s\" %s", b->files[0].name, found->of[v->hold]);
        buffer_add_text(&detail, ADVICE[v->hold].detail);
    }
    for (unsigned hold = v->hold + 1; hold < HOLD_KINDS; hold++)
        if (v->guards & GUARD(hold))
            buffer_printf(&detail, " The batch also %s.", found->of[hold]);
    for (; told < rejects.count; told++)
        buffer_printf(&detail, " Line %s.", rejects.items[told]);
    const char *text = buffer_finish(&detail, a);
    error_detail(&v->why, "%s", text + strspn(text, " "));
}

static bool is_of_same_date(const batch *b, const batch *previous)
{
    return previous && previous->extract_dts == b->extract_dts &&
           !batch_shares_name(previous, b->files, b->file_count);
}

bool guards_check_content(const warehouse *w, arena *a, const batch *b, const batch *previous,
                          const job *diffed, verdict *out, dv_error *err)
{
    const guard_set on_rejects =
        GUARD(HOLD_REJECTS) | GUARD(HOLD_NOTHING_USABLE) | GUARD(HOLD_DELAYED_DELETES);
    const source *s = model_source_at(w->model, b->source, b->extract_dts);
    *out = (verdict){0};
    signs found = {0};
    if (!find_signs(w, a, b, previous, diffed, &found, err))
        return false;
    for (unsigned hold = HOLD_KINDS; hold-- > FIRST_GUARD;) {
        if (!found.of[hold] || !(guards_in_force(s, b) & GUARD(hold)))
            continue;
        out->hold = (hold_kind)hold;
        out->guards |= GUARD(hold);
    }
    if (out->hold == HOLD_NONE)
        return true;
    names rejects = {0};
    const char *first = "";
    if (out->guards & on_rejects) {
        if (!list_rejects(w, a, b, &rejects, err))
            return false;
        first = arena_printf(a, "\"dvload rejects --batch %" PRId64 "\" shows %s. ", b->id,
                             out->guards == GUARD(HOLD_REJECTS) ? "them" : "the rejected rows");
    } else if (out->guards & GUARD(HOLD_DELETES) && is_of_same_date(b, previous)) {
        first = "If the files of one date are one extract, join them with {part} and \"parts\". ";
    }
    explain(a, b, &found, rejects, out);
    advise(a, s, b, first, out);
    return true;
}

verdict guards_bad_input(const warehouse *w, arena *a, const batch *b, const dv_error *why)
{
    const source *s = model_source_at(w->model, b->source, b->extract_dts);
    verdict v = {.hold = HOLD_INPUT, .why = *why};
    error_hint(&v.why, "%s%s", why->hint, correction_advice(a, s, b));
    return v;
}

verdict guards_stalled(const warehouse *w, arena *a, const batch *b, const char *lacks)
{
    verdict v = {.hold = HOLD_STALLED, .guards = GUARD(HOLD_STALLED)};
    const signs found = {.of[HOLD_STALLED] = arena_printf(a, "waits for %s", lacks)};
    explain(a, b, &found, (names){0}, &v);
    advise(a, model_source_at(w->model, b->source, b->extract_dts), b, "", &v);
    return v;
}
