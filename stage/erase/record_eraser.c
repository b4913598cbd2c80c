#include "stage/erase/record_eraser.h"

#include <ctype.h>

#include "stage/copy/record_context.h"
#include "stage/copy/row_encoder.h"

struct record_eraser {
    arena *a;
    const eraser_request *request;
    const row_plan *rows;
    eraser_findings *out;
    row_encoder *encoder;
    row_decoder decoder;
    key_finder *finder;
    db *conn; /* taken when the rules first need it */
    bool conn_is_sound;
    delivered_part *parts;
    arena *scratch; /* for one chunk */
};

/* A record that has an erased key, and what it must give afterwards. */
typedef struct {
    const record *record;
    size_t offset;
    row_fate fate;
    span *values;  /* by column of the layout */
    bool *unknown; /* likewise */
    value_edit *edits;
} found_record;

record_eraser *record_eraser_new(arena *a, const eraser_request *request, eraser_findings *out,
                                 dv_error *err)
{
    const file_plan *plan = request->plan;
    record_eraser *e = ARENA_NEW(a, record_eraser, 1);
    *e = (record_eraser){.a = a,
                         .request = request,
                         .rows = plan->rows,
                         .out = out,
                         .parts = ARENA_NEW(a, delivered_part, plan->most_parts)};
    out->site_is_found = ARENA_NEW(a, bool, plan->site_count);
    out->elsewhere = ARENA_NEW(a, int64_t, e->rows->delivered);
    e->encoder = row_encoder_new(e->rows, request->reader, request->part, NULL, err);
    e->finder = e->encoder ? key_finder_new(request->keys, err) : NULL;
    if (!e->finder) {
        record_eraser_free(e);
        return NULL;
    }
    row_encoder_use_notes(e->encoder, request->notes);
    e->decoder = row_encoder_decoder(e->encoder);
    return e;
}

void record_eraser_free(record_eraser *e)
{
    if (!e)
        return;
    if (e->conn)
        pool_give(e->rows->request->connections, e->conn, e->conn_is_sound);
    row_encoder_free(e->encoder);
    key_finder_free(e->finder);
}

const erased_key *record_eraser_search(const erased_keys *keys, key_finder *finder,
                                       const char *source_name, span text)
{
    for (const key_set *set = keys->sets; set < keys->sets + keys->count; set++) {
        const erased_key *key = key_sites_concern(set->sites, source_name)
                                    ? key_finder_search(finder, set, text)
                                    : NULL;
        if (key)
            return key;
    }
    return NULL;
}

/* A byte that is not UTF-8 stays such a byte, since it is why its record is rejected. */
void record_eraser_mask(span text, buffer *out)
{
    while (text.length > 0) {
        const size_t valid = text_valid_length(text.data, text.length);
        for (size_t i = 0; i < valid; i++) {
            const unsigned char c = (unsigned char)text.data[i];
            if (isalpha(c) || c >= 0xc0)
                buffer_add(out, "x", 1);
            else if (c < 0x80)
                buffer_add(out, isdigit(c) ? "9" : &text.data[i], 1);
        }
        if (valid == text.length)
            return;
        buffer_add(out, text.data[valid] ? "\xff" : "", 1);
        text = (span){text.data + valid + 1, text.length - valid - 1};
    }
}

static bool same_text(span x, span y)
{
    if (!x.data || !y.data)
        return x.data == y.data;
    return x.length == y.length && memcmp(x.data, y.data, x.length) == 0;
}

static span span_of(const char *text)
{
    return text && *text ? (span){text, strlen(text)} : (span){0};
}

static span copy_span(arena *a, span text)
{
    return text.data ? (span){arena_copy_bytes(a, text.data, text.length), text.length} : text;
}

static span finish_span(buffer *b, arena *a)
{
    const size_t length = b->length;
    return (span){buffer_finish(b, a), length};
}

static void count_key(record_eraser *e, const erased_key *key)
{
    *ARENA_PUSH(e->a, e->out->keys, e->out->key_count) = key;
}

static void add_edit(record_eraser *e, const record *r, size_t offset, span text, const char *note)
{
    if (same_text(r->raw, text) && text_equal(note, row_notes_find(e->request->notes, r->line)))
        return;
    text_edits *edits = &e->out->edits;
    *ARENA_PUSH(e->a, edits->items, edits->count) =
        (text_edit){offset, r->raw.length, copy_span(e->a, text), r->line, arena_copy(e->a, note)};
}

static const erased_key *search(const record_eraser *e, span text)
{
    return record_eraser_search(e->request->keys, e->finder, e->rows->source->name, text);
}

static void survey_values(const record_eraser *e, const span *values)
{
    if (e->request->survey)
        survey_count(e->request->survey, values, e->out->elsewhere);
}

/* The quick test that every record gets. */
static bool is_suspect(const record_eraser *e, const record *r, fingerprint fp)
{
    const file_plan *plan = e->request->plan;
    if (plan->derives_key || plan->lacks_key || row_notes_find(e->request->notes, r->line))
        return true;
    clean_records *clean = e->request->clean;
    const known_fingerprints *known = &e->request->known;
    if (known->slots && r->flaw == RECORD_SOUND && *fingerprint_file_slot(known, fp) != 0)
        return false;
    if (clean && clean_records_have(clean, fp))
        return false;
    const fields f = row_decoder_decode(e->decoder, r);
    if (f.outcome != FIELDS_OK)
        return f.outcome != FIELDS_BLANK && plan->site_count > 0;
    for (size_t i = 0; i < plan->site_count; i++)
        if (file_plan_match(&plan->sites[i], e->finder, f.values, f.native, e->parts))
            return true;
    survey_values(e, f.values);
    if (clean)
        clean_records_add(clean, fp);
    return false;
}

static bool run_rules(record_eraser *e, const chunk *c, dv_error *err)
{
    if (!e->rows->rules || c->count == 0)
        return true;
    if (!e->conn)
        e->conn = pool_take(e->rows->request->connections, err);
    if (!e->conn)
        return false;
    row_encoder_start_rules(e->encoder, c);
    for (size_t i = 0; i < c->count; i++)
        row_encoder_offer_to_rules(e->encoder, &c->records[i]);
    e->conn_is_sound = row_encoder_run_rules(e->encoder, e->conn, err);
    return e->conn_is_sound;
}

static row_fate fate_of(encoded_row row)
{
    if (row.outcome == ROW_SOUND)
        return FATE_LOADED;
    if (row.outcome == ROW_FILTERED)
        return FATE_FILTERED;
    return row.is_whole ? FATE_REJECTED : FATE_UNREADABLE;
}

static void set_value(const record_eraser *e, found_record *found, size_t column, span value)
{
    found->values[column] = value;
    if (column < e->rows->delivered)
        found->edits[column] = (value_edit){true, value};
}

/* Puts one part of the token in, also where the part's text has gone into other columns. */
static void replace_part(const record_eraser *e, const fitted_site *site, size_t part, span token,
                         encoded_values row, found_record *found)
{
    const span key = row.hashed[site->columns[part]];
    set_value(e, found, site->columns[part], token);
    for (size_t i = 0; i < e->rows->width; i++) {
        const value_type type = model_type(e->rows->source, e->rows->columns.items[i]);
        found->values[i] = column_roles_put_token(e->scratch, site->roles[i], type, row.hashed[i],
                                                  found->values[i], key, token);
        if (site->roles[i] == COLUMN_KEY_INPUT)
            set_value(e, found, i, found->values[i]);
    }
}

static void erase_site(const record_eraser *e, const fitted_site *site, const erased_key *key,
                       encoded_values row, found_record *found)
{
    for (size_t i = 0; i < e->rows->width; i++) {
        if (site->roles[i] != COLUMN_CLEARED && site->roles[i] != COLUMN_KEY_INPUT)
            continue;
        set_value(e, found, i, (span){0});
        found->unknown[i] = false;
    }
    for (size_t i = 0; i < key->token.count; i++)
        if (key->token.items[i] && site->columns[i] != NOT_FOUND)
            replace_part(e, site, i, span_of(key->token.items[i]), row, found);
}

static void copy_row(const record_eraser *e, encoded_values row, found_record *found)
{
    const size_t width = e->rows->width;
    found->values = ARENA_NEW(e->scratch, span, width);
    found->unknown = memcpy(ARENA_NEW(e->scratch, bool, width), row.unknown, width * sizeof(bool));
    found->edits = ARENA_NEW(e->scratch, value_edit, width);
    for (size_t i = 0; i < width; i++)
        found->values[i] = copy_span(e->scratch, row.values[i]);
}

/* For the row that was just read. False if it has no erased key. */
static bool erase_values(record_eraser *e, found_record *found)
{
    const file_plan *plan = e->request->plan;
    const encoded_values row = row_encoder_values(e->encoder);
    for (size_t i = 0; i < plan->site_count; i++) {
        const erased_key *key =
            file_plan_match(&plan->sites[i], e->finder, row.values, row.native, e->parts);
        if (!key)
            continue;
        if (!found->values)
            copy_row(e, row, found);
        erase_site(e, &plan->sites[i], key, row, found);
        e->out->site_is_found[i] = true;
        count_key(e, key);
    }
    return found->values != NULL;
}

/* By column: whether it is in a key that could be read from a rejected row. */
static bool *find_readable(const record_eraser *e, encoded_row row)
{
    bool *is_readable = ARENA_NEW(e->scratch, bool, e->rows->width);
    for (size_t k = 0; row.outcome == ROW_REJECTED && k < e->rows->source->key_count; k++)
        for (size_t i = 0; !row.traits[k].ghost && i < e->rows->lists[k].count; i++)
            if (e->rows->lists[k].columns[i] != NOT_FOUND)
                is_readable[e->rows->lists[k].columns[i]] = true;
    return is_readable;
}

static bool are_all_sites_readable(const record_eraser *e, const bool *is_readable)
{
    const file_plan *plan = e->request->plan;
    for (const fitted_site *site = plan->sites; site < plan->sites + plan->site_count; site++)
        for (size_t i = 0; i < site->site->columns.count; i++)
            if (site->columns[i] != NOT_FOUND && !is_readable[site->columns[i]])
                return false;
    return !plan->lacks_key;
}

/* A stray quote joins other keys' rows to the record. Those stay, and a line that is no row by
 * itself goes with the line before it. */
static span mask_lines(const record_eraser *e, const record *r)
{
    buffer out = {0};
    const char *copied = r->raw.data;
    bool masks = false;
    record rest = *r;
    for (record line; e->decoder.format->take_joined_row(&rest, &line);) {
        line.flaw = RECORD_SOUND;
        const bool goes_on = masks && row_decoder_decode(e->decoder, &line).outcome != FIELDS_OK;
        masks = goes_on || search(e, line.raw);
        if (!masks)
            continue;
        buffer_add(&out, copied, (size_t)(line.raw.data - copied));
        record_eraser_mask(line.raw, &out);
        copied = line.raw.data + line.raw.length;
    }
    buffer_add(&out, copied, (size_t)(r->raw.data + r->raw.length - copied));
    return finish_span(&out, e->scratch);
}

static void stand_in(record_eraser *e, encoded_row row, found_record found)
{
    const record *r = found.record;
    const bool *is_readable = find_readable(e, row);
    const bool has_key = !row.is_whole && erase_values(e, &found);
    if (!has_key && are_all_sites_readable(e, is_readable))
        return;
    const erased_key *word = has_key ? NULL : search(e, r->raw);
    if (!has_key && !word)
        return;
    if (word)
        count_key(e, word);
    const span *values = has_key ? found.values : row_encoder_values(e->encoder).values;
    row_note note = {.fate = FATE_UNREADABLE};
    for (size_t i = 0; i < e->rows->delivered; i++)
        if (is_readable[i] && !row.is_whole)
            *ARENA_PUSH(e->scratch, note.values, note.count) =
                (noted_value){e->rows->columns.items[i], values[i], false};
    const char *spelled = row_note_spell(e->scratch, note);
    if (r->flaw != RECORD_SOUND && e->decoder.format->take_joined_row) {
        add_edit(e, r, found.offset, mask_lines(e, r), spelled);
        return;
    }
    buffer masked = {0};
    record_eraser_mask(r->raw, &masked);
    add_edit(e, r, found.offset, finish_span(&masked, e->scratch), spelled);
}

/* True if the record is to be edited. One that only needs a stand-in gets it here. */
static bool judge(record_eraser *e, found_record *found)
{
    const encoded_row row = row_encoder_read(e->encoder, found->record);
    if (row.outcome == ROW_BLANK)
        return false;
    found->fate = fate_of(row);
    if (row.is_whole && erase_values(e, found)) {
        survey_values(e, found->values);
        return true;
    }
    if (row.is_whole)
        survey_values(e, row_encoder_values(e->encoder).values);
    if (!row.is_whole || e->request->plan->lacks_key)
        stand_in(e, row, *found);
    return false;
}

/* NULL if the edited record gives by itself what it should. */
static const char *note_for(const record_eraser *e, const found_record *found, const record *edited)
{
    const encoded_row row = row_encoder_read(e->encoder, edited);
    const encoded_values now = row_encoder_values(e->encoder);
    row_note note = {.fate = found->fate};
    const size_t count = e->rows->width - e->rows->source->constant_count;
    for (size_t i = 0; i < count; i++) {
        const span value = row.is_whole ? now.values[i] : (span){0};
        const bool is_unknown = row.is_whole && now.unknown[i];
        if (!same_text(value, found->values[i]) || is_unknown != found->unknown[i])
            *ARENA_PUSH(e->scratch, note.values, note.count) =
                (noted_value){e->rows->columns.items[i], found->values[i], found->unknown[i]};
    }
    if (row.is_whole && fate_of(row) == found->fate && note.count == 0)
        return NULL;
    return row_note_spell(e->scratch, note);
}

/* Edited records have the line 0, which has no note. */
static bool edit_records(record_eraser *e, const found_record *found, size_t count, dv_error *err)
{
    const chunk edited = {.records = ARENA_NEW(e->scratch, record, count), .count = count};
    for (size_t i = 0; i < count; i++) {
        buffer text = {0};
        e->request->editor->edit(reader_format_file(e->request->reader), found[i].record->raw,
                                 found[i].edits, &text);
        edited.records[i].raw = finish_span(&text, e->scratch);
    }
    if (!run_rules(e, &edited, err))
        return false;
    for (size_t i = 0; i < count; i++)
        add_edit(e, found[i].record, found[i].offset, edited.records[i].raw,
                 note_for(e, &found[i], &edited.records[i]));
    return true;
}

/* All at once, so that the memory for their look-ups is fetched meanwhile. */
static const fingerprint *fingerprint_records(const record_eraser *e, const chunk *c)
{
    const eraser_request *r = e->request;
    fingerprint *all = ARENA_NEW(e->scratch, fingerprint, c->count);
    for (size_t i = 0; (r->clean || r->known.slots) && i < c->count; i++) {
        all[i] = fingerprint_mix(fingerprint_of(c->records[i].raw), r->context);
        if (r->known.slots)
            __builtin_prefetch(&r->known.slots[fingerprint_file_home(&r->known, all[i])]);
        else
            __builtin_prefetch(clean_records_slot(r->clean, all[i]));
    }
    return all;
}

static bool take(record_eraser *e, const chunk *c, const size_t *offsets, dv_error *err)
{
    const fingerprint *fingerprints = fingerprint_records(e, c);
    chunk suspects = {0};
    size_t *suspect_offsets = NULL;
    for (size_t i = 0, count = 0; i < c->count; i++) {
        if (!is_suspect(e, &c->records[i], fingerprints[i]))
            continue;
        *ARENA_PUSH(e->scratch, suspects.records, suspects.count) = c->records[i];
        *ARENA_PUSH(e->scratch, suspect_offsets, count) = offsets[i];
    }
    if (!run_rules(e, &suspects, err))
        return false;
    found_record *found = NULL;
    size_t count = 0;
    for (size_t i = 0; i < suspects.count; i++) {
        found_record one = {.record = &suspects.records[i], .offset = suspect_offsets[i]};
        if (judge(e, &one))
            *ARENA_PUSH(e->scratch, found, count) = one;
    }
    return edit_records(e, found, count, err);
}

bool record_eraser_take(record_eraser *e, const chunk *c, const size_t *offsets, dv_error *err)
{
    e->scratch = arena_new();
    const bool ok = take(e, c, offsets, err);
    arena_free(e->scratch);
    return ok;
}
