/* record -> fields, in the layout's order, with constants and derived values -> canonical and
 * binary forms of typed ones -> hashes. */
#include "stage/copy/row_encoder.h"

#include <stdlib.h>
#include <utf8proc.h>

#include "common/base/blank.h"
#include "stage/copy/key_cache.h"
#include "stage/copy/row_writer.h"
#include "stage/rules/rule_runner.h"

enum {
    QUOTED_BYTES = 60,
    OPEN_END_YEAR = 9999,
};

struct row_encoder {
    arena *a;
    const row_plan *plan;
    const size_t *positions;
    row_decoder decoder;
    hasher *hasher;
    key_cache *cache;
    const span *values; /* as the file has them */
    const bool *native; /* see fields; by the file's positions */
    const span *hashed; /* with the typed ones canonical */
    span *ordered;      /* room for those two */
    span *canonical;
    span *gathered;
    typed_value *typed;
    rule_runner *rules;     /* NULL if there are none */
    const record *records;  /* of the chunk that they were run for */
    rule_operand *operands; /* by column */
    bool *unknown;          /* by column: it is derived, and that failed for this row */
    uint8_t *hashes;
    key_traits *traits;
    buffer reason;
    const row_notes *notes;
    arena *note; /* holds the last one that was read */
};

row_encoder *row_encoder_new(const row_plan *plan, const reader *file, size_t part,
                             const size_t *positions, dv_error *err)
{
    hasher *h = hasher_new(plan->settings, err);
    if (!h)
        return NULL;
    arena *a = arena_new();
    row_encoder *e = ARENA_NEW(a, row_encoder, 1);
    *e = (row_encoder){.a = a,
                       .plan = plan,
                       .positions = positions,
                       .decoder = row_decoder_new(file),
                       .notes = reader_notes(file),
                       .hasher = h,
                       .cache = key_cache_new(plan->source->key_count, plan->hash_bytes),
                       .ordered = ARENA_NEW(a, span, plan->width),
                       .canonical = ARENA_NEW(a, span, plan->width),
                       .gathered = ARENA_NEW(a, span, plan->longest_list),
                       .typed = ARENA_NEW(a, typed_value, plan->typed_count),
                       .operands = ARENA_NEW(a, rule_operand, plan->width),
                       .unknown = ARENA_NEW(a, bool, plan->width),
                       .hashes = arena_alloc(a, plan->list_count, plan->hash_bytes),
                       .traits = ARENA_NEW(a, key_traits, plan->list_count)};
    if (plan->rules)
        e->rules = rule_runner_new(plan->rules, plan->request, part);
    return e;
}

void row_encoder_free(row_encoder *e)
{
    if (!e)
        return;
    for (size_t i = 0; i < e->plan->typed_count; i++) {
        buffer_free(&e->typed[i].canonical);
        buffer_free(&e->typed[i].binary);
    }
    buffer_free(&e->reason);
    arena_free(e->note);
    rule_runner_free(e->rules);
    key_cache_free(e->cache);
    hasher_free(e->hasher);
    row_decoder_free(e->decoder);
    arena_free(e->a);
}

static size_t position_of(const row_encoder *e, size_t column)
{
    return e->positions ? e->positions[column] : column;
}

static void take_values(row_encoder *e, const fields *f)
{
    const row_plan *plan = e->plan;
    e->values = f->values;
    e->native = f->native;
    if (e->positions || f->outcome == FIELDS_RAGGED || e->rules || plan->width > plan->delivered) {
        for (size_t i = 0; i < plan->delivered; i++) {
            const size_t at = position_of(e, i);
            e->ordered[i] = at < f->found || f->outcome == FIELDS_OK ? f->values[at] : (span){0};
        }
        for (size_t i = plan->delivered; i < plan->width; i++)
            e->ordered[i] = (span){0};
        for (size_t i = 0; i < plan->source->constant_count; i++)
            e->ordered[plan->constants[i].column] = plan->constants[i].value;
        e->values = e->ordered;
    }
    e->hashed = e->values;
}

/* A null word with quotes or blanks around it arrives as text. In a typed column it can only mean
 * NULL. */
static bool is_null_word(const file_format *format, span text)
{
    text = blank_trim(text);
    for (size_t i = 0; i < format->null_words.count; i++) {
        const char *word = format->null_words.items[i];
        if (strlen(word) == text.length && memcmp(word, text.data, text.length) == 0)
            return true;
    }
    return false;
}

static const typed_value *parse_type(row_encoder *e, size_t index)
{
    typed_value *v = &e->typed[index];
    const typed_plan *t = &e->plan->typed[index];
    const span text = e->values[t->column];
    v->canonical.length = v->binary.length = 0;
    if (!text.data)
        v->type_error = NULL;
    else if (e->native && t->column < e->plan->delivered && !t->is_derived &&
             e->native[position_of(e, t->column)])
        v->type_error = value_parse_native(t->format, text, &v->canonical, &v->binary);
    else
        v->type_error = value_parse(t->format, text, &v->canonical, &v->binary);
    if (v->type_error && !t->is_derived && is_null_word(&e->plan->source->format, text))
        v->type_error = NULL;
    return v;
}

/* The first typed column whose value does not fit, or NOT_FOUND. */
static size_t parse_types(row_encoder *e)
{
    const row_plan *plan = e->plan;
    size_t type_error = NOT_FOUND;
    if (plan->typed_count == 0)
        return type_error;
    e->hashed = memcpy(e->canonical, e->values, plan->width * sizeof(span));
    for (size_t i = plan->typed_count; i-- > 0;) {
        const typed_value *v = parse_type(e, i);
        e->canonical[plan->typed[i].column] = buffer_span(&v->canonical);
        type_error = v->type_error ? i : type_error;
    }
    return type_error;
}

static bool are_all_empty(const row_encoder *e, const column_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        const span value = list->columns[i] == NOT_FOUND ? (span){0} : e->hashed[list->columns[i]];
        if (value.data && blank_trim(value).length > 0)
            return false;
    }
    return list->count > 0;
}

/* Whether it has taken any constant away, after which the types must be parsed again. */
static bool drop_constants_of_empty_keys(row_encoder *e)
{
    bool dropped = false;
    for (size_t i = 0; i < e->plan->source->constant_count; i++) {
        const constant_plan *c = &e->plan->constants[i];
        if (are_all_empty(e, &c->beside)) {
            e->ordered[c->column] = (span){0};
            dropped = true;
        }
    }
    return dropped;
}

static void gather(row_encoder *e, const column_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        e->gathered[i] = list->columns[i] == NOT_FOUND ? (span){0} : e->hashed[list->columns[i]];
}

static key_traits hash_one_key(row_encoder *e, size_t key)
{
    const column_list *list = &e->plan->lists[key];
    uint8_t *out = e->hashes + key * e->plan->hash_bytes;
    gather(e, list);
    if (list->count == 1 && !e->plan->source->keys[key].is_grain)
        return key_cache_hash(e->cache, e->hasher, key, e->gathered[0], list->exact[0], out);
    return hash_key(e->hasher, e->gathered, list->exact, list->count, out);
}

static bool list_has(const column_list *list, size_t column)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->columns[i] == column)
            return true;
    return false;
}

/* Whether these are the file's first columns, and within the `found` that a record has. */
static bool leads(const row_encoder *e, const column_list *list, size_t found)
{
    size_t count = 0;
    size_t end = 0;
    for (size_t column = 0; column < e->plan->delivered; column++) {
        if (!list_has(list, column))
            continue;
        count++;
        end = position_of(e, column) >= end ? position_of(e, column) + 1 : end;
    }
    return end == count && end <= found;
}

static bool key_is_readable(const row_encoder *e, size_t key, const fields *f)
{
    const row_plan *plan = e->plan;
    if (!plan->source->keys[key].is_grain || f->outcome == FIELDS_BROKEN)
        return false;
    for (size_t i = 0; i < plan->typed_count; i++)
        if (e->typed[i].type_error && list_has(&plan->lists[key], plan->typed[i].column))
            return false;
    for (size_t i = 0; plan->rules && i < plan->rules->step_count; i++) {
        const rule_step *step = &plan->rules->steps[i];
        if (step->rule->kind == RULE_DERIVE && list_has(&plan->lists[key], step->column) &&
            (f->outcome != FIELDS_OK || e->unknown[step->column]))
            return false;
    }
    return f->outcome == FIELDS_OK || (f->is_one_row && leads(e, &plan->lists[key], f->found));
}

static encoded_row reject(row_encoder *e, const fields *f)
{
    const row_plan *plan = e->plan;
    memset(e->hashes, 0, plan->source->key_count * plan->hash_bytes);
    bool keys_sure = f->outcome == FIELDS_OK;
    for (size_t k = 0; k < plan->source->key_count; k++) {
        const bool readable = key_is_readable(e, k, f);
        e->traits[k] = readable ? hash_one_key(e, k) : (key_traits){.ghost = true};
        keys_sure &= readable || !plan->source->keys[k].is_grain;
    }
    buffer_add(&e->reason, "", 1);
    e->reason.length = 0;
    return (encoded_row){.outcome = ROW_REJECTED,
                         .keys = e->hashes,
                         .traits = e->traits,
                         .reason = e->reason.data,
                         .may_be_joined = f->may_be_joined,
                         .is_whole = f->outcome == FIELDS_OK,
                         .keys_sure = keys_sure};
}

/* NA, a dash or a spreadsheet's #DIV/0!; for a date also 0000-00-00 or 99999999. */
static bool is_placeholder(span text, value_type type)
{
    const bool time = type == TYPE_DATE || type == TYPE_TIMESTAMP;
    const char *telling = time || text.data[0] == '#' ? "12345678" : "0123456789";
    for (size_t i = 0; i < text.length; i++) {
        utf8proc_int32_t code = 0;
        (void)utf8proc_iterate((const utf8proc_uint8_t *)text.data + i,
                               (utf8proc_ssize_t)(text.length - i), &code);
        const bool foreign_digit = code > '9' && utf8proc_category(code) == UTF8PROC_CATEGORY_ND;
        if (foreign_digit || strchr(telling, text.data[i]))
            return false;
    }
    return true;
}

static void explain_type_error(row_encoder *e, size_t index)
{
    const typed_plan *t = &e->plan->typed[index];
    const span text = e->values[t->column];
    const size_t shown =
        text.length <= QUOTED_BYTES ? text.length : text_valid_length(text.data, QUOTED_BYTES);
    /* A query takes neither `null` nor `decimal_mark`. */
    const bool queried = e->plan->source->query != NULL;
    const char *type_error = e->typed[index].type_error;
    if (queried && strstr(type_error, "decimal_mark"))
        type_error = "is not a plain number; convert it in the query";
    buffer_printf(&e->reason, "has \"%.*s%s\" in %scolumn \"%s\", which %s", (int)shown, text.data,
                  shown < text.length ? "..." : "", t->is_derived ? "the derived " : "", t->name,
                  type_error);
    if (!t->is_derived && is_placeholder(text, t->format->type))
        buffer_printf(&e->reason, "; if it stands for no value, %s",
                      queried ? "have the query give NULL" : "list it under \"null\"");
}

static void explain_empty_key(row_encoder *e, const source_key *key)
{
    const char *separator = "";
    size_t count = 0;
    for (size_t i = 0; i < key->part_count; i++)
        count += !model_constant(e->plan->source, key->parts[i].column);
    buffer_printf(&e->reason, "has an empty key in column%s", count > 1 ? "s" : "");
    for (size_t i = 0; i < key->part_count; i++) {
        if (model_constant(e->plan->source, key->parts[i].column))
            continue;
        buffer_printf(&e->reason, "%s \"%s\"", separator, key->parts[i].column);
        separator = ",";
    }
}

/* False, with a reason, if the row has no place among its key's events. No version can start at a
 * dimension's open end, which a time zone may have moved to the day before. */
static bool check_order(row_encoder *e)
{
    const row_plan *plan = e->plan;
    for (size_t i = 0; i < plan->order_by.count; i++) {
        const size_t column = plan->order_by.columns[i];
        if (column != NOT_FOUND && e->hashed[column].data)
            continue;
        buffer_printf(&e->reason, "has no value in column \"%s\", which order_by names",
                      plan->source->order_columns.items[i]);
        return false;
    }
    const span value = e->hashed[plan->order_by.columns[0]];
    /* The canonical text starts with the year and a dash. */
    if (plan->dates_versions && strtol(value.data, NULL, 10) >= OPEN_END_YEAR) {
        buffer_printf(&e->reason,
                      "has the year 9999 in column \"%s\", which order_by names; in a dimension "
                      "that year is the open end, and no version can start there",
                      plan->source->order_by);
        return false;
    }
    return true;
}

/* False, with a reason, if the row must be rejected. */
static bool hash_row(row_encoder *e)
{
    const row_plan *plan = e->plan;
    const source *s = plan->source;
    for (size_t k = 0; k < s->key_count; k++) {
        e->traits[k] = hash_one_key(e, k);
        if (e->traits[k].ghost && s->keys[k].is_grain) {
            explain_empty_key(e, &s->keys[k]);
            return false;
        }
    }
    if (plan->order_by.count > 0 && !check_order(e))
        return false;
    for (size_t i = s->key_count; i < plan->list_count; i++) {
        gather(e, &plan->lists[i]);
        hash_diff(e->hasher, e->gathered, plan->lists[i].count, e->hashes + i * plan->hash_bytes);
    }
    return true;
}

row_decoder row_encoder_decoder(const row_encoder *e)
{
    return e->decoder;
}

void row_encoder_use_notes(row_encoder *e, const row_notes *notes)
{
    e->notes = notes;
}

encoded_values row_encoder_values(const row_encoder *e)
{
    return (encoded_values){e->values, e->hashed, e->unknown, e->native};
}

void row_encoder_start_rules(row_encoder *e, const chunk *c)
{
    e->records = c->records;
    rule_runner_start(e->rules, c->count);
}

void row_encoder_offer_to_rules(row_encoder *e, const record *r)
{
    const row_plan *plan = e->plan;
    const fields f = row_decoder_decode(e->decoder, r);
    if (f.outcome != FIELDS_OK)
        return;
    take_values(e, &f);
    for (size_t i = 0; i < plan->delivered; i++)
        e->operands[i].text = e->values[i];
    for (size_t i = 0; i < plan->typed_count; i++) {
        if (!plan->typed[i].feeds_rule)
            continue;
        const typed_value *v = parse_type(e, i);
        e->operands[plan->typed[i].column].binary = buffer_span(&v->binary);
        e->operands[plan->typed[i].column].is_unfit = v->type_error != NULL;
    }
    rule_runner_add(e->rules, (size_t)(r - e->records), e->operands);
}

bool row_encoder_run_rules(row_encoder *e, db *conn, dv_error *err)
{
    return rule_runner_run(e->rules, conn, err);
}

static void take_noted_values(row_encoder *e, row_note note)
{
    if (e->values != e->ordered)
        e->hashed = e->values = memcpy(e->ordered, e->values, e->plan->width * sizeof(span));
    for (size_t i = 0; i < note.count; i++) {
        const size_t column = names_find(e->plan->columns, note.values[i].column);
        if (column == NOT_FOUND)
            continue;
        e->ordered[column] = note.values[i].value;
        e->unknown[column] = note.values[i].is_unknown;
    }
}

/* A note stands in for the rules' verdict, and for the outcome of decoding. */
static rules_verdict follow_note(row_encoder *e, row_fate fate, fields *f)
{
    if (fate != FATE_UNREADABLE)
        *f = (fields){.outcome = FIELDS_OK};
    else if (f->outcome != FIELDS_RAGGED)
        f->outcome = FIELDS_BROKEN;
    if (fate == FATE_LOADED)
        return RULES_PASSED;
    if (fate == FATE_FILTERED)
        return RULES_FILTERED;
    buffer_add_text(&e->reason, "was rejected before an erasure removed its values");
    return RULES_REJECTED;
}

/* Takes the record's values, with the derived and noted ones. Gives the first typed column whose
 * value does not fit, or NOT_FOUND. */
static size_t take_row(row_encoder *e, const record *r, const fields *f, row_note note)
{
    const bool has_values = f->outcome == FIELDS_OK || f->outcome == FIELDS_RAGGED;
    take_values(e, has_values ? f : &(fields){.outcome = FIELDS_RAGGED});
    if (e->rules && f->outcome == FIELDS_OK)
        rule_runner_derive(e->rules, (size_t)(r - e->records), e->ordered, e->unknown);
    if (note.count > 0)
        take_noted_values(e, note);
    const size_t type_error = parse_types(e);
    if (drop_constants_of_empty_keys(e))
        parse_types(e);
    return type_error;
}

encoded_row row_encoder_read(row_encoder *e, const record *r)
{
    fields f = row_decoder_decode(e->decoder, r);
    const char *noted = e->notes ? row_notes_find(e->notes, r->line) : NULL;
    row_note note = {0};
    if (noted) {
        arena_free(e->note);
        e->note = arena_new();
        note = row_note_read(e->note, noted);
        memset(e->unknown, 0, e->plan->width * sizeof *e->unknown);
    } else if (f.outcome == FIELDS_BLANK) {
        return (encoded_row){.outcome = ROW_BLANK};
    }
    const size_t type_error = take_row(e, r, &f, note);
    rules_verdict verdict = RULES_PASSED;
    if (noted)
        verdict = follow_note(e, note.fate, &f);
    else if (e->rules && f.outcome == FIELDS_OK)
        verdict = rule_runner_judge(e->rules, (size_t)(r - e->records), row_encoder_is_delete(e),
                                    &e->reason);
    if (verdict == RULES_FILTERED)
        return (encoded_row){.outcome = ROW_FILTERED, .is_whole = true};
    if (verdict == RULES_REJECTED)
        return reject(e, &f);
    if (f.outcome != FIELDS_OK)
        buffer_add_text(&e->reason, f.reason);
    else if (type_error != NOT_FOUND)
        explain_type_error(e, type_error);
    else if (e->plan->depth < STAGE_HASH || hash_row(e))
        return (encoded_row){
            .outcome = ROW_SOUND, .keys = e->hashes, .traits = e->traits, .is_whole = true};
    return reject(e, &f);
}

bool row_encoder_is_delete(const row_encoder *e)
{
    const source *s = e->plan->source;
    if (e->plan->delete_column == NOT_FOUND || !e->hashed[e->plan->delete_column].data)
        return false;
    const span value = blank_trim(e->hashed[e->plan->delete_column]);
    const char *mark = s->delete_canonical ? s->delete_canonical : s->delete_value;
    return strlen(mark) == value.length && memcmp(mark, value.data, value.length) == 0;
}

bool row_encoder_write(const row_encoder *e, size_t part, int64_t line, copy_binary *to,
                       dv_error *err)
{
    const sound_row row = {e->plan, e->values, e->typed, e->hashes, e->traits};
    return row_writer_write(&row, part, line, to, err);
}
